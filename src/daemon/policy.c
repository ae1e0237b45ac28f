/* Who may call which route.
 *
 * A route with an action needs that action's role. Any other is the admin's unless it is listed
 * here, so a new route is closed until somebody has thought about it. Nothing is listed that runs
 * new site code as root, or reads the daemon's files.
 */
#include "daemon/routes.h"

#include "common/text.h"

static const struct {
    RouteMethod method;
    const char *path;
    Role role;
} GRANTS[] = {
    {ROUTE_GET, "/routes", ROLE_VIEWER},
    {ROUTE_GET, "/session", ROLE_VIEWER},
    {ROUTE_POST, "/session", ROLE_VIEWER},
    {ROUTE_POST, "/session/end", ROLE_VIEWER},
    {ROUTE_GET, "/stream", ROLE_VIEWER},
    {ROUTE_GET, "/metrics", ROLE_VIEWER},
    {ROUTE_GET, "/projects", ROLE_VIEWER},
    {ROUTE_GET, "/clusters", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/actions", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/build", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/cost", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/events", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/images", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/jobs", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/keys", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/nodes/detail", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/nodes/gpus", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/nodes/history", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/partitions", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/queue", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/repairs", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/repairs/requested", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/report", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/service", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/setup", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/status", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/upgrade", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/upgrade/record", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/upgrade/timeline", ROLE_VIEWER},
    {ROUTE_GET, "/clusters/*/users", ROLE_VIEWER},

    /* These change nothing, but visit many machines or show logs or the site's scripts. */
    {ROUTE_GET, "/clusters/*/align", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/clone", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/definition", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/doctor", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/drift", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/hooks", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/nodes/logs", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/slurm", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/slurm/diff", ROLE_OPERATOR},
    {ROUTE_GET, "/clusters/*/slurm/history", ROLE_OPERATOR},
    {ROUTE_POST, "/clusters/*/upgrade/plan", ROLE_OPERATOR},

    {ROUTE_POST, "/clusters/*/notify/test", ROLE_OPERATOR},
};

Role route_role(const Route *route)
{
    if (route->action != ACTION_NONE)
        return action_role(route->action);
    for (size_t i = 0; i < G_N_ELEMENTS(GRANTS); i++) {
        if (GRANTS[i].method == route->method && text_equal(GRANTS[i].path, route->path))
            return GRANTS[i].role;
    }
    return ROLE_ADMIN;
}
