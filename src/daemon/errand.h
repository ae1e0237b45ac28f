/* errand.h - running a script as root on another machine
 *
 * A script that arrives cut short does nothing.
 */
#pragma once

#include "daemon/cluster.h"

/* As ssh_run(), but the script may have many lines. The call's own script and input are not used.
 */
void errand_start(Cluster *cluster, SshCall call, const char *script, SshFn *done, void *arg);

/* From a task: the script's output, for g_free(), without what a login script prints; or NULL
 * unless it has exited with 0. Slurm's commands are in its PATH, and none of the caller's Slurm
 * settings in its environment. */
char *errand_on_scheduler(Cluster *cluster, const char *script, Error **err);
