/* builder_parts.h - what the files behind builder.h share. All of it is for tasks. */
#pragma once

#include "daemon/builder.h"

struct Builder {
    bool busy;
    int holds;
    int version;  /* of the definition that these two are from */
    char *digest; /* of its blueprint */
    int64_t heads_due_ms;
    bool login_short; /* the login nodes are not yet as many as they should be */
};

/* builder_work.c */

/* These two also from the loop. They tell people; a stalled builder then waits for builder_retry().
 */
void builder_fail(Cluster *cluster, const Error *failure);
void builder_stall(Cluster *cluster, const Error *failure);

void work_build(Cluster *cluster);
void work_watch_heads(Cluster *cluster);
void work_upgrade_a_pool(Cluster *cluster);
void work_demolish(Cluster *cluster);

/* builder_step.c */

bool step_ensure(Cluster *cluster, const Resource *resource, Error **err);
/* Succeeds if nothing of ours is left under that id. */
bool step_delete(Cluster *cluster, ResourceKind kind, const char *id, Error **err);
/* Waits for a resource that we may have asked for, unanswered, to appear. */
void step_settle(Cluster *cluster);
/* Notes in the estate why the resource is still there. */
void step_keep(Cluster *cluster, const char *id, const char *why);

/* builder_heads.c */

/* One step towards a number of login nodes within the bounds. Sets Builder.login_short. */
bool login_upkeep(Cluster *cluster, Error **err);

/* builder_upgrades.c */

/* From the loop: takes note of what the latest upgrade has done. */
void upgrades_follow(Cluster *cluster);
bool upgrades_are_due(const Cluster *cluster);
bool upgrades_start_next(Cluster *cluster, Error **err);
