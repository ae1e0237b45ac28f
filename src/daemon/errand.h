/* errand.h - running a script as root on another machine, from a task
 *
 * Each gives the script's output, for g_free(), or NULL unless it has exited with 0. A script that
 * arrives cut short does nothing, and what a login script prints is left out.
 */
#pragma once

#include "daemon/cluster.h"

/* `machine` is what its host key is pinned under. */
char *errand_run(Cluster *cluster, const char *address, const char *machine, const char *script,
                 Error **err);
/* Slurm's commands are in its PATH, and none of the caller's Slurm settings in its environment. */
char *errand_on_scheduler(Cluster *cluster, const char *script, Error **err);
