/* Listing and showing clusters, of either kind. */
#include "daemon/api_clusters.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/rollout.h"
#include "daemon/lifecycle.h"
#include "daemon/observe.h"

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

json_t *cluster_to_json(const Cluster *cluster)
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
