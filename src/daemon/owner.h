/* owner.h - the CycleCloud server that owns an adopted cluster
 *
 * Upgrades and repairs need only Slurm and Azure. The server is asked what its node arrays name, to
 * change that, and to terminate a node. Its watch is a short task that the cluster's timer starts:
 * one step of an alignment if there is one, or else a look for drift.
 */
#pragma once

#include "daemon/cluster.h"

/* From the cluster's timer. Does nothing unless CycleCloud is the owner. */
void owner_watch(Cluster *cluster);

/* DO_DELETE, by way of CycleCloud. As azure_delete(), but there is never a ticket. */
void owner_delete(Cluster *cluster, const Effect *effect, AzureTicketFn *done, void *arg);

/* As in findings.h: where the pool and its node array disagree. */
void findings_of_array(const Cluster *cluster, const json_t *status, const PoolSpec *pool,
                       json_t *refusals, json_t *warnings);

/* The rest is for tasks. */

/* As cyclecloud_call(). */
json_t *owner_ask(Daemon *daemon, const CycleCloudAccess *access, const char *path,
                  const json_t *body, Error **err);
/* For records.h. */
json_t *owner_status(Cluster *cluster, Error **err);
/* The entry of the pool's array. Borrowed. */
json_t *owner_array(const json_t *status, const PoolSpec *pool, Error **err);
/* By their NodeIds, which are never reused. */
bool owner_terminate(Cluster *cluster, json_t *ids, Error **err);

/* Whether CycleCloud's CLI is installed here. */
bool owner_has_cli(const Cluster *cluster);
/* These two run it. The parameters may hold secrets. */
json_t *owner_export(Cluster *cluster, Error **err);
bool owner_import(Cluster *cluster, const char *section, const char *template_path,
                  const char *parameters_path, Error **err);

/* Small things that outlast the daemon. NULL if there is none, or to forget one. */
char *owner_recall(const Cluster *cluster, const char *key);
void owner_remember(Cluster *cluster, const char *key, const char *value);
