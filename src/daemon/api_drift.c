/* Whether a pool's definition, its scale sets' models and its guests name one image. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/rollout.h"
#include "daemon/observe.h"
#include "daemon/tally.h"
#include "daemon/visit.h"

/* The cluster file's word if it has one, or else what the latest upgrade left behind. */
static char *pool_definition(const World *world, const PoolSpec *pool, const char **source)
{
    const Rollout *rollout = world->rollout;
    const SetView *set = world_set(world, pool->scale_sets[0]);
    char *defined = pool->image ? image_choose(pool->image, set->model->image, NULL) : NULL;

    *source = "the cluster file";
    if (defined)
        return defined;
    *source = "the latest upgrade";
    if (rollout && rollout->commits && text_equal(rollout->pool, pool->name))
        return g_strdup(rollout->image);
    *source = "the scale set's model";
    return g_strdup(set->model->image);
}

/* "latest" in a definition or a model matches any version: the guests are then held to each other.
 */
static bool follows(const char *image, const char *definition)
{
    g_autofree char *as_latest = image ? image_with_version(image, "latest") : NULL;
    g_autofree char *defined_as_latest =
        image_floats(definition) ? image_with_version(definition, "latest") : NULL;

    return image_equal(image, definition) || image_equal(as_latest, defined_as_latest);
}

static json_t *pool_drift(const World *world, const PoolSpec *pool, GHashTable *survey,
                          bool *drifted)
{
    const char *source = NULL;
    g_autofree char *definition = pool_definition(world, pool, &source);
    g_autoptr(Tally) guests = tally_new(), silent = tally_new();
    json_t *models = json_array();
    bool agrees = true;

    EACH (const SetView, set, world->sets) {
        if (!text_equal(set->pool, pool->name))
            continue;
        agrees &= follows(set->model->image, definition);
        json_array_append_new(models, json_pack("{ss so}", "scale_set", set->name, "image",
                                                json_text(set->model->image)));
    }
    EACH (const Machine, machine, world->machines) {
        const Guest *guest = g_hash_table_lookup(survey, machine->vm_id);
        bool answered = guest && !guest->error;
        const char *image =
            answered && !image_floats(guest->image) ? guest->image : machine->instance->image;

        if (!text_equal(machine->set->pool, pool->name))
            continue;
        agrees &= follows(image, definition);
        tally_add(guests, machine_name(machine), image ? image : "unknown");
        if (!answered)
            tally_add(silent, machine_name(machine),
                      guest ? guest->error->cause : "it is off, or being reimaged");
    }
    agrees &= g_hash_table_size(guests) <= 1;
    *drifted |= !agrees;
    return json_pack("{ss sb s{so ss} so so so}", "name", pool->name, "drifted", !agrees,
                     "definition", "image", json_text(definition), "source", source, "models",
                     models, "guests", tally_to_json(guests, "image"), "unconfirmed",
                     tally_to_json(silent, "why"));
}

json_t *api_drift(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_autoptr(GHashTable) survey = survey_new();
    bool drifted = false;

    if (!observe_thoroughly(cluster, err))
        return NULL;
    survey_running(cluster, survey, 0);

    json_t *pools = json_array();

    EACH (const PoolSpec, pool, cluster->spec->pools)
        json_array_append_new(pools, pool_drift(cluster->world, pool, survey, &drifted));
    return json_pack("{sb so}", "drifted", drifted, "pools", pools);
}
