#include "daemon/drift.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/message.h"
#include "core/rollout.h"
#include "cyclecloud/records.h"
#include "daemon/observe.h"
#include "daemon/owner.h"
#include "daemon/plan.h"
#include "daemon/tally.h"

#define THE_FILE "the cluster file"

static const char *model_image(const Cluster *cluster, const PoolSpec *pool)
{
    const SetView *set = world_set(cluster->world, pool->scale_sets[0]);

    return set && set->model ? set->model->image : NULL;
}

static char *filed_image(const Cluster *cluster, const PoolSpec *pool)
{
    return pool->image ? image_choose(pool->image, model_image(cluster, pool), NULL) : NULL;
}

static json_t *definition_new(const char *image, const char *source)
{
    return json_pack("{so so sn sn}", "image", json_text(image), "source", json_text(source),
                     "named", "doubt");
}

/* The cluster file's word if it has one, or else what the latest upgrade left behind. */
static json_t *own_definition(const Cluster *cluster, const PoolSpec *pool)
{
    const Rollout *rollout = cluster->world->rollout;
    g_autofree char *filed = filed_image(cluster, pool);

    if (filed)
        return definition_new(filed, THE_FILE);
    if (rollout && rollout->commits && text_equal(rollout->pool, pool->name))
        return definition_new(rollout->image, "the latest upgrade");
    return definition_new(model_image(cluster, pool), "the scale set's model");
}

/* `known` is the array's image if we have just read it. At first it is presumed to be the model's.
 */
static char *presume(Cluster *cluster, const PoolSpec *pool, const char *known)
{
    g_autofree char *key = g_strconcat("array-image/", pool->name, NULL);
    char *image = known ? g_strdup(known) : owner_recall(cluster, key);

    if (!image)
        image = g_strdup(model_image(cluster, pool));
    owner_remember(cluster, key, image);
    return image;
}

static json_t *unreadable_definition(Cluster *cluster, const PoolSpec *pool, const char *alias)
{
    g_autofree char *filed = filed_image(cluster, pool);
    g_autofree char *presumed = presume(cluster, pool, NULL);
    json_t *definition =
        filed ? definition_new(filed, THE_FILE) : definition_new(presumed, "presumed");

    json_object_set_new(
        definition, "doubt",
        alias ? json_textf("node array %s names the alias %s, which cannot be resolved: only "
                           "CycleCloud knows what it stands for",
                           pool->node_array, alias)
        : cluster->spec->cyclecloud.url
            ? json_textf("CycleCloud shows no image for node array %s", pool->node_array)
            : json_textf("node array %s cannot be read without access to CycleCloud",
                         pool->node_array));
    json_object_set_new(definition, "named", json_text(alias));
    return definition;
}

/* Beside a model that names a version, "latest" is what the array's next scale set would get. */
static char *resolve(Cluster *cluster, const PoolSpec *pool, const char *image, Error **err)
{
    const char *model = model_image(cluster, pool);

    if (!image_floats(image) || !model || image_floats(model))
        return g_strdup(image);

    g_autoptr(ImageInfo) info = plan_look_up(cluster, image, pool->scale_sets[0], err);

    return info ? g_strdup(info->image) : NULL;
}

static json_t *array_definition(Cluster *cluster, const PoolSpec *pool, const json_t *status,
                                Error **err)
{
    const json_t *array = status ? owner_array(status, pool, err) : NULL;
    g_autofree char *named = attributes_image(json_at(array, "nodearray"));

    if (status && !array)
        return NULL;
    if (!named || image_kind(named) == IMAGE_INVALID)
        return unreadable_definition(cluster, pool, named);

    g_autofree char *image = resolve(cluster, pool, named, err);
    g_autofree char *source = g_strconcat("node array ", pool->node_array, NULL);
    json_t *definition = image ? definition_new(image, source) : NULL;

    if (definition) {
        json_object_set_new(definition, "named", json_text(named));
        g_free(presume(cluster, pool, image));
    }
    return definition;
}

/* "latest" in a definition or a model matches any version: the guests are then held to each other.
 */
static bool follows(const char *image, const char *definition)
{
    g_autofree char *as_latest = image ? image_with_version(image, "latest") : NULL;
    g_autofree char *defined_as_latest =
        definition && image_floats(definition) ? image_with_version(definition, "latest") : NULL;

    return image_equal(image, definition) || image_equal(as_latest, defined_as_latest);
}

static bool all_follow(const json_t *entries, const char *definition)
{
    JSON_EACH (entry, entries) {
        if (!follows(json_text_at(entry, "image"), definition))
            return false;
    }
    return true;
}

static bool is_uniform(const json_t *pool, const char *image)
{
    return all_follow(json_at(pool, "models"), image) &&
           all_follow(json_at(pool, "guests"), image) &&
           json_array_size(json_at(pool, "guests")) <= 1;
}

static json_t *observed_images(const World *world, const PoolSpec *pool, GHashTable *survey)
{
    g_autoptr(Tally) guests = tally_new(), silent = tally_new();
    json_t *models = json_array();

    EACH (const SetView, set, world->sets) {
        if (text_equal(set->pool, pool->name) && set->model)
            json_array_append_new(models, json_pack("{ss so}", "scale_set", set->name, "image",
                                                    json_text(set->model->image)));
    }
    EACH (const Machine, machine, world->machines) {
        const Guest *guest = survey ? g_hash_table_lookup(survey, machine->vm_id) : NULL;
        bool answered = guest && !guest->error;
        const char *image =
            answered && !image_floats(guest->image) ? guest->image : machine->instance->image;

        if (!text_equal(machine->set->pool, pool->name))
            continue;
        tally_add(guests, machine_name(machine), image ? image : "unknown");
        if (survey && !answered)
            tally_add(silent, machine_name(machine),
                      guest ? guest->error->cause : "it is off, or being reimaged");
    }
    return json_pack("{ss so so so}", "name", pool->name, "models", models, "guests",
                     tally_to_json(guests, "image"), "unconfirmed", tally_to_json(silent, "why"));
}

/* Takes the definition. */
static json_t *pool_drift(const Cluster *cluster, const PoolSpec *pool, json_t *definition,
                          GHashTable *survey)
{
    const Spec *spec = cluster->spec;
    json_t *drift = observed_images(cluster->world, pool, survey);
    g_autofree char *filed = filed_image(cluster, pool);
    bool as_defined = is_uniform(drift, json_text_at(definition, "image"));
    bool as_filed = !filed || is_uniform(drift, filed);
    json_t *remedy = json_null();

    if (spec->cyclecloud.cluster && is_uniform(drift, model_image(cluster, pool))) {
        if (!as_filed)
            remedy =
                json_textf("The cluster file gives this pool the image %s. Upgrade to that, or "
                           "correct the file and adopt it again.",
                           filed);
        else if (!as_defined)
            remedy = json_textf("A new scale set would get the array's image. `pitcrew align %s "
                                "--pool %s` changes that to the model's.",
                                spec->name, pool->name);
    }
    json_object_set_new(drift, "drifted", json_boolean(!as_defined || !as_filed));
    json_object_set_new(drift, "definition", definition);
    json_object_set_new(drift, "remedy", remedy);
    return drift;
}

json_t *drift_report(Cluster *cluster, GHashTable *survey, Error **err)
{
    const Spec *spec = cluster->spec;
    g_autoptr(json_t) status = NULL;
    g_autoptr(json_t) pools = json_array();
    bool drifted = false;

    if (spec->cyclecloud.url && !(status = owner_status(cluster, err)))
        return NULL;
    EACH (const PoolSpec, pool, spec->pools) {
        json_t *definition = spec->cyclecloud.cluster ? array_definition(cluster, pool, status, err)
                                                      : own_definition(cluster, pool);
        json_t *drift = definition ? pool_drift(cluster, pool, definition, survey) : NULL;

        if (!drift)
            return NULL;
        drifted |= json_bool_at(drift, "drifted");
        json_array_append_new(pools, drift);
    }
    return json_pack("{sb sO}", "drifted", drifted, "pools", pools);
}

static char *images_of(const json_t *entries)
{
    g_auto(GStrv) images = NULL;

    JSON_EACH (entry, entries) {
        const char *image = json_text_at(entry, "image");

        if (image && !text_listed(images, image))
            text_append(&images, image);
    }
    return images ? g_strjoinv(" and ", images) : g_strdup("none");
}

/* It names no nodes, so it stays the same while they come and go. */
static char *describe(const json_t *drift)
{
    g_autofree char *models = images_of(json_at(drift, "models"));
    g_autofree char *guests = images_of(json_at(drift, "guests"));
    const char *image = json_text_at(drift, "definition.image");

    return g_strdup_printf("Definition (%s): %s. Scale sets: %s. Guests: %s.",
                           json_text_at(drift, "definition.source"), image ? image : "unknown",
                           models, guests);
}

static void tell_of(Cluster *cluster, const json_t *drift)
{
    const PoolSpec *pool = spec_pool(cluster->spec, json_text_at(drift, "name"));
    g_autofree char *key = g_strconcat("drift/", pool->name, NULL);
    g_autofree char *told = owner_recall(cluster, key);
    g_autofree char *news = json_bool_at(drift, "drifted") ? describe(drift) : NULL;
    const char *remedy = json_text_at(drift, "remedy");

    if (text_equal(told, news))
        return;

    Pass *pass = cluster_begin(cluster);
    g_autofree char *title =
        g_strdup_printf("The images of pool %s have drifted apart", pool->name);
    g_autofree char *text =
        news ? g_strjoin(" ", news, remedy ? remedy : "`pitcrew drift` names the nodes.", NULL)
             : NULL;

    if (text) {
        pass_note(pass, "drift", NULL, "pool %s has drifted. %s", pool->name, text);
        message_send(pass, &(Message){"drift", SEVERITY_WARNING, title, text, pool->partition});
    } else {
        pass_note(pass, "drift", NULL, "pool %s no longer has any drift", pool->name);
    }
    cluster_commit(cluster, pass);
    owner_remember(cluster, key, news);
}

void drift_watch(Cluster *cluster)
{
    if (rollout_is_live(cluster->world->rollout))
        return;
    EACH (const PoolSpec, pool, cluster->spec->pools)
        g_free(presume(cluster, pool, NULL));

    g_autoptr(json_t) report = observe_error(cluster) ? NULL : drift_report(cluster, NULL, NULL);

    JSON_EACH (drift, rollout_is_live(cluster->world->rollout) ? NULL : json_at(report, "pools"))
        tell_of(cluster, drift);
}
