/* heads.h - restarting the scheduler and the login nodes, and moving them to another image
 *
 * A task does this, one machine at a time, while the Service row is at their steps. As in a pit
 * stop, a request is on disk before it leaves, only the guest is believed, and a request is sent
 * again only once the guest has shown that the last had no effect.
 *
 * Azure cannot change a single VM's image, so the scheduler's VM is made anew, between the network
 * interface and the data disk that it had.
 */
#pragma once

#include "core/service.h"
#include "daemon/cluster.h"

/* From the loop: starts the task if there is work for it, and an upgrade if the definition names
 * an image that a head does not have. */
void heads_tick(Cluster *cluster);
/* Whether there is such an upgrade, under way or to come. */
bool heads_are_pending(const Cluster *cluster);

/* The names of those that it works on, in order. For g_strfreev(). */
char **heads_of(const Cluster *cluster, ServiceKind kind);
/* False if there is none of that name. Its texts last until the next wait. */
bool heads_find(const Cluster *cluster, const char *name, Head *head);
/* Whether jobs use files that the scheduler serves. */
bool heads_serve_files(const Cluster *cluster);

/* Begins it. `image` is NULL for a restart. The caller may add to the row before the commit. */
Service *heads_begin(Cluster *cluster, Pass *pass, ServiceKind kind, bool closes, const char *image,
                     const char *who);
/* Makes the definition name that image for the heads that the upgrade is of. */
bool heads_define(Cluster *cluster, ServiceKind kind, const char *image, const char *who,
                  Error **err);

/* From a task: the jobs that end with that login node, since their srun or salloc runs on it. An
 * array of {"id","user"}. */
json_t *heads_attached_jobs(Cluster *cluster, const char *name, Error **err);
