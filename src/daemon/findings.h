/* findings.h - what is wrong with a pool for an upgrade, whatever the image
 *
 * Adoption, the doctor and the plan all ask this, and differ in what they make of the answer.
 */
#pragma once

#include "daemon/cluster.h"

/* Appends {"cause","remedy"}. The remedy may be NULL. */
void finding_add(json_t *list, const char *remedy, const char *cause_format, ...)
    G_GNUC_PRINTF(3, 4);

/* The cause is `what` and then the names, as a host range. NULL names add nothing. */
void finding_add_nodes(json_t *list, char **names, const char *remedy, const char *what);
/* True if the list is empty; otherwise its first finding becomes ERR_UNSAFE. */
bool finding_refuse(const json_t *refusals, Error **err);

/* `warnings` may be NULL. Each needs every observation to have succeeded once. */
void findings_of_set(const SetView *set, json_t *refusals, json_t *warnings);
void findings_of_mapping(const World *world, const PoolSpec *pool, json_t *refusals,
                         json_t *warnings);
void findings_of_power_saving(const World *world, const PoolSpec *pool, char *const *excluded,
                              json_t *refusals);
/* After observe_with_probe_trials(). */
void findings_of_probe(const World *world, const PoolSpec *pool, json_t *refusals);

/* From a task: observe_thoroughly(), also asking Slurm whether it would take our probe jobs. */
bool observe_with_probe_trials(Cluster *cluster, Error **err);

/* The accounts in the text of a passwd file that are ordinary people's, but for our own. */
char **ordinary_accounts(const char *passwd, unsigned own_uid);
