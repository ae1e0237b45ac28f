/* Adopting a cluster, and showing clusters of either kind. */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/rollout.h"
#include "daemon/findings.h"
#include "daemon/lifecycle.h"
#include "daemon/observe.h"
#include "daemon/visit.h"

#define SHOW_PATIENCE_MS (5 * SECOND_MS)

static json_t *pool_to_json(const World *world, const PoolSpec *pool)
{
    g_autofree char *budget = budget_format(pool->max_unavailable);
    json_t *nodes = json_array();

    EACH (const Machine, machine, world->machines) {
        if (text_equal(machine->set->pool, pool->name) && machine->node)
            json_array_append_new(nodes, json_pack("{ss ss ss ss so so}", "name",
                                                   machine->node->name, "vm_id", machine->vm_id,
                                                   "scale_set", machine->set->name, "instance_id",
                                                   machine->instance->instance_id, "address",
                                                   json_text(machine->instance->address), "image",
                                                   json_text(machine->instance->image)));
    }
    return json_pack("{ss ss so ss so}", "name", pool->name, "partition", pool->partition,
                     "scale_sets", json_strv(pool->scale_sets), "max_unavailable", budget, "nodes",
                     nodes);
}

static const char *kind_of(const Cluster *cluster)
{
    return cluster->definition ? "managed" : "adopted";
}

static void add_estate(json_t *reply, const Cluster *cluster)
{
    const ManagedSpec *managed = cluster->spec->managed;
    const Estate *estate = cluster->world->estate;
    g_autoptr(json_t) more = json_pack(
        "{ss ss si so so so so so}", "location", managed->location, "resource_group",
        managed->resource_group, "version", cluster->version, "why", json_text(estate->why),
        "created", json_time(estate->created_ms), "terminated", json_time(estate->ended_ms),
        "heads", estate->heads ? json_incref(estate->heads) : json_array(), "remains",
        estate->state == CLUSTER_TERMINATED ? lifecycle_remains(cluster) : json_array());

    json_object_update(reply, more);
    JSON_EACH (entry, json_at(reply, "pools")) {
        const ManagedPool *pool = spec_pool(cluster->spec, json_text_at(entry, "name"))->managed;
        g_autoptr(json_t) shape =
            json_pack("{ss ss ss sb si si}", "kind", POOL_KIND_NAMES[pool->kind], "size",
                      pool->recipe.size, "image", pool->recipe.image, "spot", pool->spot,
                      "min_nodes", pool->scale.min, "max_nodes", pool->scale.max);

        json_object_update(entry, shape);
    }
}

static json_t *cluster_to_json(const Cluster *cluster)
{
    const World *world = cluster->world;
    json_t *pools = json_array();

    EACH (const PoolSpec, pool, cluster->spec->pools)
        json_array_append_new(pools, pool_to_json(world, pool));
    return json_pack("{ss ss ss ss? so so}", "name", cluster->spec->name, "state",
                     CLUSTER_STATE_NAMES[estate_state(world->estate)], "kind", kind_of(cluster),
                     "scheduler", cluster->spec->scheduler_host, "slurm_version",
                     json_text(world->slurm ? world->slurm->version : NULL), "pools", pools);
}

json_t *api_cluster_list(Request *request, Error **err G_GNUC_UNUSED)
{
    json_t *list = json_array();

    EACH (const Cluster, cluster, request->daemon->clusters) {
        const World *world = cluster->world;

        json_array_append_new(
            list,
            json_pack("{ss ss ss si si ss?}", "name", cluster->spec->name, "state",
                      CLUSTER_STATE_NAMES[estate_state(world->estate)], "kind", kind_of(cluster),
                      "pools", (int)cluster->spec->pools->len, "nodes", (int)world->machines->len,
                      "upgrade", world->rollout ? rollout_state(world->rollout) : NULL));
    }
    return list;
}

/* What we made is known without Slurm, so it is shown whether or not that answers. */
json_t *api_cluster_show(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;

    /* A dashboard that polls must not spend the reads that Azure allows us. */
    bool afresh = request->role > ROLE_VIEWER;

    if (!cluster->definition)
        return (afresh ? observe_thoroughly(cluster, err) : request_await_machines(request, err))
                   ? cluster_to_json(cluster)
                   : NULL;
    if (afresh && !cluster_is_resting(cluster))
        observe_afresh(cluster, false, SHOW_PATIENCE_MS);

    json_t *reply = cluster_to_json(cluster);

    add_estate(reply, cluster);
    return reply;
}

/* Two budgets over one scale set would be no budget. */
static bool has_sets_to_itself(const Daemon *daemon, const Cluster *trial, Error **err)
{
    EACH (const Cluster, other, daemon->clusters) {
        EACH (const SetView, set,
              text_equal(other->spec->name, trial->spec->name) ? NULL : trial->world->sets) {
            if (world_set(other->world, set->id)) {
                error_set(err, ERR_UNSAFE, "Release that cluster first.",
                          "scale set %s is already in cluster %s", set->name, other->spec->name);
                return false;
            }
        }
    }
    return true;
}

static bool keeps_busy_pools(const Cluster *old, const Cluster *trial, Error **err)
{
    bool same = old->world->sets->len == trial->world->sets->len &&
                text_equal(old->spec->scheduler_host, trial->spec->scheduler_host);

    EACH (const SetView, was, old->world->sets) {
        const SetView *set = world_set(trial->world, was->id);

        same = same && set && text_equal(set->pool, was->pool) &&
               text_equal(set->partition, was->partition);
    }
    if (!same && world_is_busy(old->world))
        error_set(
            err, ERR_UNSAFE,
            "End the upgrade and resume any held node first. Other settings can be changed now.",
            "the pools and scheduler of %s cannot change while nodes are in our hands",
            old->spec->name);
    return same || !world_is_busy(old->world);
}

/* What would only stop an upgrade is a warning here. A mapping that cannot be trusted is not. */
static json_t *look_over(Cluster *trial, Error **err)
{
    g_autoptr(json_t) refusals = json_array();
    g_autoptr(json_t) warnings = json_array();

    if (!observe_thoroughly(trial, err))
        return NULL;
    EACH (const SetView, set, trial->world->sets)
        findings_of_set(set, warnings, warnings);
    EACH (const PoolSpec, pool, trial->spec->pools) {
        findings_of_mapping(trial->world, pool, refusals, warnings);
        findings_of_power_saving(trial->world, pool, NULL, warnings);
    }
    if (!finding_refuse(refusals, err))
        return NULL;
    json_t *reply = cluster_to_json(trial);

    json_object_set(reply, "warnings", warnings);
    return reply;
}

static Cluster *install(const Request *request, const Cluster *trial, Cluster *old, Error **err)
{
    Daemon *daemon = request->daemon;
    const char *text = json_text_at(request->input, "text"),
               *path = json_text_at(request->input, "path");
    g_autofree char *note =
        g_strdup_printf("%s %s it from %s", request->who, old ? "updated" : "adopted", path);

    if (old) {
        cluster_await_users(old, 0);
        old->leaving = false;
        if (!keeps_busy_pools(old, trial, err))
            return NULL;
    }
    Cluster *cluster = cluster_open(daemon, text, path, false, err);

    if (!cluster)
        return NULL;
    g_ptr_array_remove(daemon->clusters, old);
    g_ptr_array_add(daemon->clusters, cluster);
    store_begin(daemon->store);
    store_put_cluster(daemon->store, cluster->spec->name, path, text);
    store_add_event(daemon->store, cluster->spec->name, daemon_now_ms(), "adopted", NULL, note);
    daemon_commit(daemon);
    return cluster;
}

/* Installs the agent and pins each host key. */
static void greet_nodes(Cluster *cluster, json_t *warnings)
{
    g_autoptr(GHashTable) survey = survey_new();

    if (observe_thoroughly(cluster, NULL))
        survey_running(cluster, survey, 0);
    EACH (const Machine, machine, cluster->world->machines) {
        const Guest *guest = g_hash_table_lookup(survey, machine->vm_id);

        if (guest && guest->error)
            finding_add(warnings, guest->error->remedy, "%s: %s", machine_name(machine),
                        guest->error->cause);
    }
}

static json_t *adopt(Request *request, Error **err)
{
    g_autoptr(Cluster) trial = cluster_open(request->daemon, json_text_at(request->input, "text"),
                                            json_text_at(request->input, "path"), true, err);
    Cluster *old = trial ? daemon_cluster(request->daemon, trial->spec->name) : NULL;

    if (old && old->definition) {
        error_set(err, ERR_UNSAFE, "Give this one another name.",
                  "there is already a cluster named %s, which Pitcrew made", old->spec->name);
        return NULL;
    }
    if (!trial || !has_sets_to_itself(request->daemon, trial, err) ||
        (old && !keeps_busy_pools(old, trial, err)))
        return NULL;

    g_autoptr(json_t) reply = look_over(trial, err);

    if (!reply)
        return NULL;
    json_object_set_new(reply, "replaces", json_boolean(old != NULL));
    if (request->dry_run)
        return g_steal_pointer(&reply);

    Cluster *cluster = install(request, trial, old, err);

    if (!cluster)
        return NULL;
    json_object_set_new(reply, "unreached", json_array());
    greet_nodes(cluster, json_at(reply, "unreached"));
    return g_steal_pointer(&reply);
}

json_t *api_cluster_adopt(Request *request, Error **err)
{
    Daemon *daemon = request->daemon;
    const char *path = json_text_at(request->input, "path");

    if (!json_text_at(request->input, "text") || !path || !g_path_is_absolute(path)) {
        error_set(err, ERR_INVALID, NULL,
                  "the request needs the cluster file's \"text\" and absolute \"path\"");
        return NULL;
    }
    while (daemon->rearranging)
        task_wait();
    daemon->rearranging = true;

    json_t *reply = adopt(request, err);

    daemon->rearranging = false;
    return reply;
}
