/* The table of routes, and what their handlers share. */
#include "daemon/routes.h"

#include <string.h>

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "daemon/doubt.h"
#include "daemon/front.h"
#include "daemon/observe.h"

static const Route ROUTES[] = {
    {ROUTE_GET, "/stream"},
    {ROUTE_GET, "/metrics"},
    {ROUTE_GET, "/clusters", api_cluster_list},
    {ROUTE_POST, "/clusters", api_cluster_adopt},
    {ROUTE_GET, "/clusters/*", api_cluster_show},
    {ROUTE_GET, "/clusters/*/actions", api_actions},
    {ROUTE_POST, "/clusters/*/release", api_cluster_release, ACTION_RELEASE},
    {ROUTE_GET, "/clusters/*/status", api_status},
    {ROUTE_GET, "/clusters/*/drift", api_drift},
    {ROUTE_GET, "/clusters/*/events", api_events},
    {ROUTE_GET, "/clusters/*/doctor", api_doctor},
    {ROUTE_GET, "/clusters/*/upgrade", api_upgrade_status},
    {ROUTE_GET, "/clusters/*/upgrade/record", api_upgrade_record},
    {ROUTE_POST, "/clusters/*/upgrade/plan", api_upgrade_plan},
    {ROUTE_POST, "/clusters/*/upgrade/start", api_upgrade_start, ACTION_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/pause", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/resume", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/approve", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/rollback", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/cancel", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/nodes/resume", api_node_resume, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/trust", api_node_trust, ACTION_TRUST},
    {ROUTE_POST, "/clusters/*/nodes/check", api_node_check, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/deep-check", api_node_check_deeply, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/reboot", api_node_repair, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/reimage", api_node_repair, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/replace", api_node_repair, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/cancel", api_node_cancel, ACTION_NODES},
    {ROUTE_GET, "/clusters/*/nodes/history", api_node_history},
    {ROUTE_GET, "/clusters/*/repairs", api_repair_status},
    {ROUTE_GET, "/clusters/*/repairs/requested", api_repairs_requested},
    {ROUTE_POST, "/clusters/*/repairs/reset", api_repair_reset, ACTION_NODES},
    {ROUTE_GET, "/clusters/*/jobs", api_jobs},
    {ROUTE_GET, "/clusters/*/report", api_report},
    {ROUTE_POST, "/clusters/*/notify/test", api_notify_test},
    {ROUTE_GET, "/clusters/*/hooks", api_hooks_status},
    {ROUTE_POST, "/clusters/*/hooks/install", api_hooks_install, ACTION_HOOKS},
    {ROUTE_POST, "/clusters/*/hooks/remove", api_hooks_remove, ACTION_HOOKS},
    {0},
};

static const Route *const TABLES[] = {
    ROUTES,        LIFECYCLE_ROUTES, CLONE_ROUTES, CONFIGURE_ROUTES,  PROJECT_ROUTES,
    SCALE_ROUTES,  HEAD_ROUTES,      COST_ROUTES,  CYCLECLOUD_ROUTES, ACCESS_ROUTES,
    DETAIL_ROUTES, RECOVERY_ROUTES,  NULL};

const Route *const *const ROUTE_TABLES = TABLES;

static Cluster *find_cluster(Daemon *daemon, const char *name, Error **err)
{
    Cluster *cluster = NULL;

    while ((cluster = daemon_cluster(daemon, name)) && cluster->leaving)
        task_wait();
    if (!cluster)
        error_set(err, ERR_NOT_FOUND, "`pitcrew cluster list` shows the clusters.",
                  "there is no cluster named \"%s\"", name);
    return cluster;
}

static const Route *route_at(RouteMethod method, const char *path)
{
    for (const Route *const *table = TABLES; *table; table++) {
        for (const Route *route = *table; route->path; route++) {
            if (route->method == method && text_equal(route->path, path))
                return route;
        }
    }
    return NULL;
}

const Route *route_find(RouteMethod method, const char *path, char **name)
{
    g_auto(GStrv) words = g_strsplit(path, "/", 4);

    if (g_strv_length(words) < 3)
        return route_at(method, path);
    if (!(*name = g_uri_unescape_string(words[2], NULL)))
        return NULL;
    text_set(&words[2], "*");

    g_autofree char *shape = g_strjoinv("/", words);
    const Route *route = route_at(method, shape);

    return route ? route : route_at(method, path);
}

static void journal(const Request *request, const Route *route, const char *cluster)
{
    Daemon *daemon = request->daemon;
    g_autofree char *text =
        g_strdup_printf("%s asked for %s%s", request->who, route->path + strlen("/clusters/*/"),
                        json_bool_at(request->input, "force") ? ", by force" : "");

    store_begin(daemon->store);
    store_add_event(daemon->store, cluster, daemon_now_ms(), "asked", NULL, text);
    daemon_commit(daemon);
}

json_t *route_carry_out(Request *request, Error **err)
{
    const Route *route = request->route;

    if (!g_str_has_prefix(route->path, "/clusters/*"))
        return route->handle(request, err);
    if (!(request->cluster = find_cluster(request->daemon, request->name, err)) ||
        !request_may(request, route->action, err))
        return NULL;
    if (route->action != ACTION_NONE && route->method == ROUTE_POST && !request->dry_run)
        journal(request, route, request->name);
    request->cluster->users++;

    json_t *result = route->handle(request, err);

    if (request->cluster && --request->cluster->users <= 1 && request->cluster->leaving)
        tasks_wake(request->daemon->tasks);
    return result;
}

bool request_number(const Request *request, const char *name, int64_t *value, Error **err)
{
    const char *text = json_text_at(request->input, name);

    if (!text || g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, value, NULL))
        return true;
    error_set(err, ERR_INVALID, NULL, "%s must be a whole number, not \"%.40s\"", name, text);
    return false;
}

char **request_nodes(const Request *request, Error **err)
{
    const char *text = json_text_at(request->input, "nodes");
    g_auto(GStrv) names = hostlist_expand(text ? text : "", err);
    g_autofree char *once_each = names ? hostlist_compress(names) : NULL;

    if (once_each && *once_each)
        return hostlist_expand(once_each, err);
    if (names)
        error_set(err, ERR_INVALID, "Give names or a range, such as hpc-[1-4].",
                  "no node was named");
    return NULL;
}

bool request_await_machines(const Request *request, Error **err)
{
    const World *world = request->cluster->world;
    bool seen = world->slurm != NULL;

    EACH (const SetView, set, world->sets)
        seen &= set->instances != NULL;
    return seen || observe_thoroughly(request->cluster, err);
}
