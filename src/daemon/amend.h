/* amend.h - a managed cluster's stored definition, and changing it
 *
 * Every change is a numbered version, with who made it and why. An amendment is on disk when it
 * returns; the loops then bring the cloud and the machines into line.
 *
 * cluster->spec keeps its address and gets new contents. What the old contents pointed to stays
 * readable until the cluster is closed, so a task may finish with a pointer that it took before a
 * wait. A pool may have gone by then, though: look it up again before acting on it.
 */
#pragma once

#include "daemon/cluster.h"
#include "spec/definition.h"

/* A copy of the definition, to edit. Do not wait between this and amend(), or a change that
 * another request made meanwhile is undone. */
json_t *amend_begin(const Cluster *cluster);

/* Does not wait. An invalid definition is refused, and an unchanged one makes no version. `why`
 * follows `who` in the journal: "added user user1". Only `apply` may add or remove a pool. */
bool amend(Cluster *cluster, const json_t *definition, const char *who, const char *why,
           Error **err);

/* [{"version","time","who","why"}], oldest first. */
json_t *amend_history(const Cluster *cluster, Error **err);
/* ERR_NOT_FOUND if there is no such version. The latest is cluster->version. */
json_t *amend_version(const Cluster *cluster, int version, Error **err);
