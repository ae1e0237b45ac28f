/* builder_upgrades.c - keeping each pool's image and its upgrades in step
 *
 * A pool's image in the definition is the one that its model rests on. One that a file asks for
 * waits in the estate for its turn, and stays there until its upgrade has ended.
 */
#include "daemon/builder_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/rollout.h"
#include "core/service.h"
#include "daemon/amend.h"
#include "daemon/api.h"
#include "daemon/heads.h"

static void define_image(Cluster *cluster, const char *pool, const char *image, const char *reason)
{
    g_autoptr(json_t) definition = amend_begin(cluster);
    g_autofree char *path = g_strdup_printf("pools.%s.image", pool);
    g_autofree char *why =
        g_strdup_printf("put pool %s on %s, %s", pool, image_version(image), reason);
    const PoolSpec *spec = spec_pool(cluster->spec, pool);
    bool usual = image_equal(json_text_at(definition, "image"), image);

    if (!spec || image_equal(spec->managed->recipe.image, image))
        return;
    definition_set(definition, path, usual ? NULL : json_text(image));
    amend(cluster, definition, "pitcrew", why, NULL);
}

static void follow_model(Cluster *cluster)
{
    const Rollout *rollout = cluster->world->rollout;
    const ModelLock *lock = rollout ? each_at(rollout->locks, 0) : NULL;

    if (!lock || image_floats(lock->resting))
        return;

    g_autofree char *reason =
        g_strdup_printf("following upgrade %" G_GINT64_FORMAT, rollout->row.id);
    g_autofree char *mark = g_strconcat(reason, " to ", lock->resting, NULL);

    if (text_equal(mark, cluster->world->estate->followed))
        return;
    text_set(&cluster->world->estate->followed, mark);
    define_image(cluster, rollout->pool, lock->resting, reason);
}

static void drop_first(Estate *estate)
{
    json_t *rest = json_copy(estate->upgrades);

    json_array_remove(rest, 0);
    row_set_json(&estate->upgrades, rest);
}

void upgrades_follow(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;
    const Rollout *rollout = cluster->world->rollout;
    const json_t *first = json_array_get(estate->upgrades, 0);

    follow_model(cluster);
    if (!first || !rollout || rollout_is_live(rollout) ||
        rollout->row.id <= json_int_at(first, "after") ||
        !text_equal(rollout->pool, json_text_at(first, "pool")) ||
        !image_equal(rollout->image, json_text_at(first, "image")))
        return;
    /* What went wrong in one pool is not tried on the next. */
    if (rollout->result == RESULT_DONE)
        drop_first(estate);
    else
        row_set_json(&estate->upgrades, NULL);
    cluster_save(cluster, NULL, NULL);
}

/* Slurm's rules want the controller upgraded before the nodes. */
bool upgrades_are_due(const Cluster *cluster)
{
    const World *world = cluster->world;

    return json_array_size(world->estate->upgrades) > 0 && !rollout_is_live(world->rollout) &&
           !service_is_live(world->service) && !heads_are_pending(cluster) &&
           !cluster->daemon->rearranging;
}

bool upgrades_start_next(Cluster *cluster, Error **err)
{
    Estate *estate = cluster->world->estate;
    g_autoptr(json_t) first = json_incref(json_array_get(estate->upgrades, 0));
    g_autoptr(json_t) input = json_pack("{sO sO sb}", "pool", json_at(first, "pool"), "image",
                                        json_at(first, "image"), "auto_approve", true);
    Request request = {.daemon = cluster->daemon,
                       .cluster = cluster,
                       .input = input,
                       .who = json_text_at(first, "who"),
                       .role = ROLE_ADMIN};
    g_autoptr(json_t) plan = api_upgrade_plan(&request, err);

    if (!plan)
        return false;
    if (json_array_get(estate->upgrades, 0) != first || !upgrades_are_due(cluster))
        return true;
    json_object_set(input, "plan", plan);

    g_autoptr(json_t) started = api_upgrade_start(&request, err);

    if (text_equal(json_text_at(started, "state"), "nothing-to-do") &&
        json_array_get(estate->upgrades, 0) == first) {
        drop_first(estate);
        define_image(cluster, json_text_at(first, "pool"), json_text_at(first, "image"),
                     "which it already has");
        cluster_save(cluster, NULL, NULL);
    }
    return started != NULL;
}
