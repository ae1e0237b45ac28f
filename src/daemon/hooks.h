/* hooks.h - a cluster's hooks, as the API, the doctor and a release need them.
 *
 * All are for tasks.
 */
#pragma once

#include "daemon/cluster.h"

/* {"installed","intact","following","epilog","epilog_slurmctld","problems":[{"cause","remedy"}]} */
json_t *hooks_status(Cluster *cluster, Error **err);

/* Installs or removes them, and gives {"changes":[...]}: what is done, or would be. With `force`,
 * nodes that cannot be asked are taken on trust. */
typedef struct {
    bool installing, dry_run, force;
    bool if_any; /* unless we follow the spool, a slurm.conf that cannot be read has none of ours */
    const char *who;
} HookOrder;

json_t *hooks_change(Cluster *cluster, const HookOrder *order, Error **err);
