/* Creating a managed cluster, and following the work on it. */
#include "daemon/api_lifecycle.h"

#include "common/each.h"
#include "common/text.h"
#include "daemon/findings.h"
#include "daemon/lifecycle.h"
#include "spec/definition.h"

json_t *request_definition(const Request *request, Error **err)
{
    const char *home = request->daemon->home;
    g_autofree char *usual = g_build_filename(home, "cluster.yaml", NULL);
    const char *path = json_text_at(request->input, "path");
    SpecFile file = {json_text_at(request->input, "text"), path ? path : usual};

    if (file.text && g_path_is_absolute(file.path))
        return definition_read_at_home(file, home, err);
    error_set(err, ERR_INVALID, NULL,
              "the request needs the cluster file's \"text\", and its \"path\" must be absolute");
    return NULL;
}

const char *request_source(const Request *request)
{
    const char *path = json_text_at(request->input, "path");

    return path ? path : "a file sent to the API";
}

static bool name_is_free(const Daemon *daemon, const char *name, Error **err)
{
    const Cluster *other = daemon_cluster(daemon, name);

    if (!other)
        return true;
    error_set(err, ERR_UNSAFE,
              !other->definition ? "Give this one another name."
              : other->world->estate->state >= CLUSTER_TERMINATING
                  ? "Give this one another name, or delete that one's record first."
                  : "To change it, use `pitcrew cluster apply`.",
              "there is already a cluster named %s, which is %s", name,
              CLUSTER_STATE_NAMES[estate_state(other->world->estate)]);
    return false;
}

static json_t *create(Request *request, const json_t *definition, Error **err)
{
    Daemon *daemon = request->daemon;

    if (!name_is_free(daemon, json_text_at(definition, "name"), err))
        return NULL;

    g_autoptr(Preflight) preflight = preflight_run(daemon, NULL, definition, err);

    if (!preflight ||
        (!request->dry_run && !finding_refuse(json_at(preflight->report, "refusals"), err)) ||
        !kits_prepare(daemon, preflight->spec, request->dry_run,
                      json_at(preflight->report, "changes"), err))
        return NULL;
    if (request->dry_run)
        return json_incref(preflight->report);

    const Cluster *cluster =
        lifecycle_begin(daemon, preflight, request->who, request_source(request), err);

    return cluster ? lifecycle_progress(cluster) : NULL;
}

static json_t *api_cluster_create(Request *request, Error **err)
{
    Daemon *daemon = request->daemon;
    Standing nothing_yet = {.state = CLUSTER_CREATING, .managed = true};
    g_autoptr(json_t) definition =
        action_is_available(ACTION_APPLY, &nothing_yet, request->role, err)
            ? request_definition(request, err)
            : NULL;

    if (!definition)
        return NULL;
    if (request->dry_run)
        return create(request, definition, err);
    while (daemon->rearranging)
        task_wait();
    daemon->rearranging = true;

    json_t *reply = create(request, definition, err);

    daemon->rearranging = false;
    return reply;
}

static json_t *api_cluster_build(Request *request, Error **err)
{
    if (request->cluster->definition)
        return lifecycle_progress(request->cluster);
    error_set(err, ERR_NOT_FOUND, NULL, "cluster %s is adopted, so Pitcrew builds nothing for it",
              request->name);
    return NULL;
}

const Route LIFECYCLE_ROUTES[] = {
    {ROUTE_POST, "/managed-clusters", api_cluster_create, ACTION_APPLY},
    {ROUTE_GET, "/clusters/*/build", api_cluster_build},
    {ROUTE_POST, "/clusters/*/apply", api_cluster_apply, ACTION_APPLY},
    {ROUTE_POST, "/clusters/*/terminate", api_cluster_terminate, ACTION_TERMINATE},
    {ROUTE_POST, "/clusters/*/delete", api_cluster_delete, ACTION_DELETE},
    {0},
};
