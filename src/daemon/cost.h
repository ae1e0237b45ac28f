/* cost.h - a cluster's ledger: its meters and its committed plan; and what a change would cost
 *
 * Only VMs are priced. The ledger is stored when a reading or the plan changes, and every few
 * minutes while anything runs. It outlasts termination, and goes with the cluster's record.
 */
#pragma once

#include "core/ledger.h"
#include "daemon/tariff.h"

#define PLAN_DISCLAIMER "This is Pitcrew's own ledger, for chargeback. It buys nothing from Azure."

typedef struct Cost {
    Ledger *ledger;
    Tariff *tariff;
    char **unseen; /* the pools that the last reading could not see */
    int64_t read_ms, stored_ms;
} Cost;

/* With whatever the store has. */
Cost *cost_open(Cluster *cluster, Error **err);
void cost_close(Cost *cost);

/* From the cluster's timer, in every state. Reads the meters and advances the plan. */
void cost_tick(Cluster *cluster);
/* The same, however recent the last reading is. */
void cost_read(Cluster *cluster);

/* A change to the plan is made in a pass, between these two. The commit frees it. */
Pass *cost_begin(Cluster *cluster);
void cost_commit(Cluster *cluster, Pass *pass);

const char *cost_currency(const Cluster *cluster);
bool cost_is_committed(const Cluster *cluster);
/* For terminate and delete: refuses to end a committed plan unless the forfeit is `acknowledged`.
 * Changes nothing; the plan ends by itself once the cluster is terminating. If that would forfeit
 * anything, a line that says so is added to `changes`, which may be NULL. */
bool cost_check_forfeit(const Cluster *cluster, bool acknowledged, json_t *changes, Error **err);
/* For apply: refuses to change the number or size of VMs under a committed plan, or the
 * currency once anything has been priced. */
bool cost_check_spec(const Cluster *cluster, const Spec *wanted, Error **err);

/* The rest are for tasks, and may wait some seconds for prices. Amounts are as money_json() has
 * them, and "text" says it all in a sentence. */

/* What a managed cluster would cost for an hour, at its smallest and its largest. `estate` may be
 * NULL; it gives the cloud's spelling of sizes.
 * {"currency","hourly_min","hourly_max","text",
 *  "lines":[{"name","size","spot","price","min","max"}]} */
json_t *cost_estimate(Daemon *daemon, const Spec *spec, const Estate *estate);
/* The same for a pool that goes from one number of nodes to another.
 * {"currency","price","hourly_before","hourly_after","hourly_change","text"} */
json_t *cost_of_scaling(Cluster *cluster, const char *pool, int nodes_before, int nodes_after);
