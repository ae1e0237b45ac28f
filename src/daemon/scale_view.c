#include "daemon/scale_view.h"

#include "common/each.h"
#include "common/text.h"
#include "core/scale.h"

static json_t *view_shortage(const Supply *supply)
{
    if (!supply || !supply->reason)
        return json_null();
    return json_pack("{so so so so so so sb sO?}", "reason", json_text(supply->reason), "detail",
                     json_text(supply->detail), "node", json_text(supply->node), "logs",
                     json_text(supply->logs), "since", json_time(supply->troubled_ms), "retry",
                     json_time(supply->stopped ? 0 : supply->retry_ms), "stopped", supply->stopped,
                     "script", supply->script);
}

static json_t *view_pool(const Cluster *cluster, const SetView *set)
{
    const World *world = cluster->world;
    const PoolSpec *pool = spec_pool(cluster->spec, set->pool);
    const Supply *supply = scale_supply(world, set);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    int up = 0, starting = 0, stopping = 0, leaving = 0;

    for (char **name = set->scale->names; *name; name++)
        g_hash_table_add(names, *name);
    EACH (const Berth, berth, world->berths) {
        if (!berth_is_in(berth, set) || berth->step == BERTH_GONE)
            continue;
        if (!g_hash_table_contains(names, berth->node))
            leaving++;
        else if (berth->step > BERTH_UP || berth->abandoned)
            stopping++;
        else if (berth->step == BERTH_UP)
            up++;
        else
            starting++;
    }
    return json_pack("{ss so si si si si si si so sO? so}", "name", set->pool, "size",
                     json_text(pool ? pool->managed->recipe.size : NULL), "min_nodes",
                     set->scale->min, "max_nodes", set->scale->max, "up", up, "starting", starting,
                     "stopping", stopping, "leaving", leaving, "strangers",
                     json_strv(supply ? supply->strangers : NULL), "boot",
                     supply ? supply->boot : NULL, "shortage", view_shortage(supply));
}

json_t *view_pools(const Cluster *cluster)
{
    json_t *pools = json_array();

    EACH (const SetView, set, cluster->world->sets) {
        if (set->scale)
            json_array_append_new(pools, view_pool(cluster, set));
    }
    return pools;
}

void view_add_jobs(json_t *jobs, const Node *node)
{
    EACH (const Job, job, node ? node->jobs : NULL) {
        bool listed = false;

        JSON_EACH (other, jobs)
            listed |= text_equal(json_text_at(other, "id"), job->id);
        if (!listed)
            json_array_append_new(jobs, json_pack("{ss ss ss ss ss}", "id", job->id, "user",
                                                  job->user, "name", job->name, "nodes", job->nodes,
                                                  "time_limit", job->time_limit));
    }
}
