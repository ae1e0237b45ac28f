/* actions.h - what may be done to a cluster, when, and by whom
 *
 * One table decides, for the API and so for everything that calls it.
 */
#pragma once

#include "core/estate.h"

/* In the order of a menu: destructive ones last. */
typedef enum {
    ACTION_NONE, /* only looks */
    ACTION_KEYS,
    ACTION_USERS,
    ACTION_PROJECTS,
    ACTION_UPGRADE,
    ACTION_STEER_UPGRADE,
    ACTION_UPGRADE_LOGIN,
    ACTION_UPGRADE_SCHEDULER,
    ACTION_SLURM,
    ACTION_APPLY,
    ACTION_SCALE,
    ACTION_COMMIT,
    ACTION_CHANGE_PLAN,
    ACTION_NODES,
    ACTION_TRUST,
    ACTION_RESTART_WORKERS,
    ACTION_RESTART_LOGIN,
    ACTION_RESTART_CLUSTER,
    ACTION_RECONFIGURE,
    ACTION_HOOKS,
    ACTION_ALIGN,
    ACTION_CLONE,
    ACTION_RELEASE,
    ACTION_TERMINATE,
    ACTION_DELETE,
    ACTION_COUNT,
} Action;

typedef enum { ROLE_VIEWER, ROLE_OPERATOR, ROLE_ADMIN } Role;

extern const char *const ROLE_NAMES[];

/* All that the table depends on. */
typedef struct {
    ClusterState state;
    bool managed, committed, has_login;
    bool held;           /* closed, since work on its scheduler has failed */
    bool aligning;       /* CycleCloud's node array is being changed */
    const char *upgrade; /* "upgrade 12, which root started", or NULL if none is under way */
    const char *service; /* likewise for work on the login nodes, the scheduler or all of it */
} Standing;

const char *action_name(Action action);
const char *action_title(Action action);
/* The least role that may ask for it. */
Role action_role(Action action);
bool action_is_destructive(Action action);

/* False with the reason, as ERR_DENIED for the role and ERR_UNSAFE for anything else. */
bool action_is_available(Action action, const Standing *standing, Role role, Error **err);
