#include "core/actions.h"

const char *const ROLE_NAMES[] = {"viewer", "operator", "admin", NULL};

enum {
    CREATING = 1 << CLUSTER_CREATING,
    RUNNING = 1 << CLUSTER_RUNNING,
    FAILED = 1 << CLUSTER_FAILED,
    ALIVE = CREATING | RUNNING | FAILED,
    ALWAYS = ALIVE | 1 << CLUSTER_TERMINATING | 1 << CLUSTER_TERMINATED,
};

enum {
    MANAGED = 1 << 0, /* only on a cluster that we made */
    ADOPTED = 1 << 1, /* only on one that we did not */
    HOURLY = 1 << 2,
    LOGIN = 1 << 3,      /* needs login nodes */
    NO_UPGRADE = 1 << 4, /* may be under way */
    NO_SERVICE = 1 << 5,
    DESTRUCTIVE = 1 << 6,
    COMMITTED = 1 << 7,
    OPEN = 1 << 8, /* not while it is held */
    NO_ALIGNMENT = 1 << 9,
    ALONE = NO_UPGRADE | NO_SERVICE,
};

/* Whatever runs the site's code as root, or decides who may log in, is the admin's. Actions that
 * may overlap work through pit stops, and so share one budget. */
/* clang-format off */
static const struct {
    const char *name, *title;
    unsigned states;
    Role role;
    unsigned terms;
} TABLE[ACTION_COUNT] = {
    [ACTION_NONE]              = {"view",              "Look",                        ALWAYS,             ROLE_VIEWER,   0},
    [ACTION_KEYS]              = {"keys",              "Replace the SSH keys",        ALWAYS,             ROLE_ADMIN,    MANAGED},
    [ACTION_USERS]             = {"users",             "Add or revoke a login user",  ALIVE,              ROLE_ADMIN,    MANAGED},
    [ACTION_PROJECTS]          = {"projects",          "Upload a project",            ALWAYS,             ROLE_ADMIN,    MANAGED},
    [ACTION_UPGRADE]           = {"upgrade",           "Upgrade a pool's image",      RUNNING,            ROLE_ADMIN,    ALONE | OPEN | NO_ALIGNMENT},
    [ACTION_STEER_UPGRADE]     = {"steer-upgrade",     "Steer an upgrade",            RUNNING,            ROLE_OPERATOR, 0},
    [ACTION_UPGRADE_LOGIN]     = {"upgrade-login",     "Upgrade the login nodes",     RUNNING,            ROLE_ADMIN,    MANAGED | LOGIN | NO_SERVICE | OPEN},
    [ACTION_UPGRADE_SCHEDULER] = {"upgrade-scheduler", "Upgrade the scheduler",       RUNNING,            ROLE_ADMIN,    MANAGED | ALONE},
    [ACTION_SLURM]             = {"slurm",             "Configure Slurm",             RUNNING,            ROLE_ADMIN,    MANAGED | NO_SERVICE},
    [ACTION_APPLY]             = {"apply",             "Apply a cluster file",        ALIVE,              ROLE_ADMIN,    MANAGED | NO_SERVICE},
    [ACTION_SCALE]             = {"scale",             "Scale",                       RUNNING,            ROLE_OPERATOR, MANAGED | HOURLY | NO_SERVICE},
    [ACTION_COMMIT]            = {"commit",            "Commit to a term",            CREATING | RUNNING, ROLE_ADMIN,    MANAGED | HOURLY},
    [ACTION_CHANGE_PLAN]       = {"change-plan",       "Change or forfeit the plan",  ALIVE,              ROLE_ADMIN,    MANAGED | COMMITTED},
    [ACTION_NODES]             = {"nodes",             "Act on named nodes",          RUNNING,            ROLE_OPERATOR, 0},
    [ACTION_TRUST]             = {"trust",             "Accept a changed host key",   ALIVE,              ROLE_ADMIN,    0},
    [ACTION_RESTART_WORKERS]   = {"restart-workers",   "Restart all workers",         RUNNING,            ROLE_OPERATOR, ALONE | OPEN},
    [ACTION_RESTART_LOGIN]     = {"restart-login",     "Restart the login nodes",     RUNNING,            ROLE_OPERATOR, MANAGED | LOGIN | NO_SERVICE | OPEN},
    [ACTION_RESTART_CLUSTER]   = {"restart",           "Restart the whole cluster",   RUNNING,            ROLE_OPERATOR, MANAGED | ALONE},
    [ACTION_RECONFIGURE]       = {"reconfigure",       "Reconfigure",                 ALIVE,              ROLE_OPERATOR, MANAGED | NO_SERVICE},
    [ACTION_HOOKS]             = {"hooks",             "Install or remove the hooks", RUNNING,            ROLE_ADMIN,    ADOPTED},
    [ACTION_ALIGN]             = {"align",             "Align CycleCloud's image",    RUNNING,            ROLE_ADMIN,    ADOPTED | NO_UPGRADE},
    [ACTION_CLONE]             = {"clone",             "Clone",                       ALWAYS,             ROLE_OPERATOR, MANAGED},
    [ACTION_RELEASE]           = {"release",           "Release",                     ALWAYS,             ROLE_ADMIN,    ADOPTED | DESTRUCTIVE},
    [ACTION_TERMINATE]         = {"terminate",         "Terminate",                   ALWAYS,             ROLE_ADMIN,    MANAGED | DESTRUCTIVE},
    [ACTION_DELETE]            = {"delete",            "Delete",                      ALWAYS,             ROLE_ADMIN,    DESTRUCTIVE},
};

static const char *const STATE_REMEDIES[] = {
    [CLUSTER_CREATING] = "Wait until `pitcrew status` shows it running.",
    [CLUSTER_FAILED] = "`pitcrew status` says why; `pitcrew cluster apply` tries again.",
    [CLUSTER_TERMINATING] = "`pitcrew cluster clone` prints a file for another like it.",
    [CLUSTER_TERMINATED] = "`pitcrew cluster clone` prints a file for another like it.",
};
/* clang-format on */

const char *action_name(Action action)
{
    return TABLE[action].name;
}

const char *action_title(Action action)
{
    return TABLE[action].title;
}

Role action_role(Action action)
{
    return TABLE[action].role;
}

bool action_is_destructive(Action action)
{
    return TABLE[action].terms & DESTRUCTIVE;
}

/* The most lasting reason comes first. */
static Error *refusal(Action action, const Standing *standing, Role role)
{
    unsigned terms = TABLE[action].terms;

    if (role < TABLE[action].role)
        return error_new(ERR_DENIED, NULL, "this needs the role %s",
                         ROLE_NAMES[TABLE[action].role]);
    if ((terms & MANAGED) && !standing->managed)
        return error_new(ERR_UNSAFE, "Use the tools that made it.",
                         "the cluster is adopted, so this is left to its owner");
    if ((terms & ADOPTED) && standing->managed)
        return error_new(ERR_UNSAFE,
                         action == ACTION_RELEASE ? "Use `pitcrew cluster terminate` or `delete`."
                                                  : "Pitcrew already looks after that here.",
                         "this is only for adopted clusters, and Pitcrew made this one");
    if (!(TABLE[action].states & 1U << standing->state))
        return error_new(ERR_UNSAFE, STATE_REMEDIES[standing->state], "the cluster is %s",
                         CLUSTER_STATE_NAMES[standing->state]);
    if ((terms & HOURLY) && standing->committed)
        return error_new(ERR_UNSAFE, "`pitcrew cost` shows when its term ends.",
                         "the cluster is on a committed plan");
    if ((terms & COMMITTED) && !standing->committed)
        return error_new(ERR_UNSAFE, "Give --term, --price and --renewal to commit to one.",
                         "the cluster has no committed plan");
    if ((terms & LOGIN) && !standing->has_login)
        return error_new(ERR_UNSAFE, "Add `login` to its file, and apply that.",
                         "the cluster has no login nodes");
    if ((terms & OPEN) && standing->held)
        return error_new(ERR_UNSAFE,
                         "Try that again, or open the cluster with `pitcrew service cancel`.",
                         "the cluster is closed, since work on its scheduler has failed");
    if ((terms & NO_ALIGNMENT) && standing->aligning)
        return error_new(ERR_UNSAFE, "Wait for it; `pitcrew events --follow` shows its progress.",
                         "the alignment of a node array is under way");
    if ((terms & NO_SERVICE) && standing->service)
        return error_new(ERR_UNSAFE, "Wait for it, or call it off with `pitcrew service cancel`.",
                         "%s is under way", standing->service);
    if ((terms & NO_UPGRADE) && standing->upgrade)
        return error_new(ERR_UNSAFE, "Wait for it, or end it with `pitcrew upgrade cancel`.",
                         "%s is under way", standing->upgrade);
    return NULL;
}

bool action_is_available(Action action, const Standing *standing, Role role, Error **err)
{
    g_autoptr(Error) reason = refusal(action, standing, role);
    bool available = !reason;

    if (reason && err)
        *err = g_steal_pointer(&reason);
    return available;
}
