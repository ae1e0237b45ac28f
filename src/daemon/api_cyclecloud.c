/* Beside CycleCloud: discovering a cluster, and aligning a node array. */
#include "daemon/api.h"

#include "core/rollout.h"
#include "daemon/align.h"
#include "daemon/discover.h"
#include "daemon/observe.h"

/* It sends a file of the daemon's host to a server, so it is the admin's. */
static json_t *api_discover(Request *request, Error **err)
{
    if (request->role < ROLE_ADMIN) {
        error_set(err, ERR_DENIED, NULL, "this needs the role admin");
        return NULL;
    }
    g_autoptr(json_t) draft = discover_draft(request->input, err);

    return draft ? discover(request->daemon, draft, json_text_at(request->input, "scheduler"), err)
                 : NULL;
}

static const PoolSpec *choose_pool(const Request *request, Error **err)
{
    const Spec *spec = request->cluster->spec;
    const Rollout *rollout = request->cluster->world->rollout;
    const char *name = json_text_at(request->input, "pool");

    if (!name && spec->pools->len == 1)
        return spec->pools->pdata[0];
    if (!name && rollout)
        name = rollout->pool;

    const PoolSpec *pool = name ? spec_pool(spec, name) : NULL;

    if (!pool)
        error_set(err, ERR_INVALID, "Give --pool with one that `pitcrew cluster show` lists.",
                  name ? "the cluster has no pool \"%s\"" : "the cluster has several pools%s",
                  name ? name : "");
    return pool;
}

static bool may_align(const Request *request, Error **err)
{
    if (!request->cluster->spec->cyclecloud.cluster)
        error_set(err, ERR_INVALID,
                  "If CycleCloud owns it, adopt what `pitcrew cluster discover` writes.",
                  "the file of cluster %s has no cyclecloud section", request->cluster->spec->name);
    else if (align_is_under_way(request->cluster))
        error_set(err, ERR_CONFLICT, "`pitcrew events --follow` shows its progress.",
                  "an alignment is already under way");
    else
        return request_may(request, ACTION_ALIGN, err);
    return false;
}

static json_t *api_align(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    const PoolSpec *pool = may_align(request, err) ? choose_pool(request, err) : NULL;
    g_autoptr(json_t) kept = NULL;
    g_autoptr(json_t) plan = pool && observe_thoroughly(cluster, err)
                                 ? align_plan(cluster, pool, json_bool_at(request->input, "test"),
                                              json_bool_at(request->input, "print"), &kept, err)
                                 : NULL;

    if (!plan || request->dry_run || json_bool_at(plan, "needless"))
        return g_steal_pointer(&plan);
    /* Planning has waited, and something else may have begun meanwhile. */
    if (!may_align(request, err) || !align_begin(cluster, plan, kept, err))
        return NULL;
    return g_steal_pointer(&plan);
}

static json_t *api_alignment(Request *request, Error **err)
{
    json_t *record = align_record(request->cluster);

    if (!record)
        error_set(err, ERR_NOT_FOUND, NULL, "the cluster has had no alignment");
    return record;
}

const Route CYCLECLOUD_ROUTES[] = {
    {ROUTE_POST, "/discover", api_discover},
    {ROUTE_GET, "/clusters/*/align", api_alignment},
    {ROUTE_POST, "/clusters/*/align", api_align, ACTION_ALIGN},
    {0},
};
