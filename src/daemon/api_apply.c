/* Applying a file to a managed cluster.
 *
 * What could harm a job is not stored as the file has it. A pool keeps its image until an upgrade
 * has changed it, and stays in the definition until it is empty. */
#include "daemon/api_lifecycle.h"

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/image.h"
#include "core/rollout.h"
#include "daemon/amend.h"
#include "daemon/builder.h"
#include "daemon/cost.h"
#include "daemon/findings.h"
#include "daemon/lifecycle.h"
#include "daemon/observe.h"

typedef struct {
    const Cluster *cluster;
    const Spec *wanted;
    json_t *next; /* the definition to store */
    json_t *changes, *refusals;
    json_t *upgrades; /* these two as in Estate */
    char **leaving;
    const char *who;
} Amendment;

static void keep_image(Amendment *amendment, const PoolSpec *old)
{
    g_autofree char *path = g_strdup_printf("pools.%s.image", old->name);

    definition_set(amendment->next, path, json_text(old->managed->recipe.image));
}

static void queue_upgrade(Amendment *amendment, const PoolSpec *old, const char *image)
{
    const World *world = amendment->cluster->world;
    /* An upgrade to that image may be under way, and then counts as this one. */
    int64_t after = rollout_is_live(world->rollout) ? world->rollout->row.id - 1 : world->last_id;

    keep_image(amendment, old);
    json_array_append_new(amendment->upgrades,
                          json_pack("{ss ss so sI}", "pool", old->name, "image", image, "who",
                                    json_text(amendment->who), "after", (json_int_t)after));
    json_append_textf(amendment->changes,
                      "Pool %s moves to %s by an upgrade, canary first, without harm to jobs.",
                      old->name, image_version(image));
}

static void dismiss_pool(Amendment *amendment, const PoolSpec *old)
{
    const Cluster *cluster = amendment->cluster;
    const Rollout *rollout = cluster->world->rollout;
    g_autofree char *path = g_strconcat("pools.", old->name, NULL);
    json_t *entry = json_deep_copy(definition_get(cluster->definition, path));

    json_object_del(entry, "default");
    definition_set(amendment->next, path, entry);
    keep_image(amendment, old);
    text_append(&amendment->leaving, old->name);
    json_append_textf(
        amendment->changes,
        "Pool %s takes no more jobs, and is removed once its running ones have ended.", old->name);
    if (rollout_is_live(rollout) && text_equal(rollout->pool, old->name))
        finding_add(amendment->refusals, "Wait for it, or end it with `pitcrew upgrade cancel`.",
                    "pool %s cannot go while it is being upgraded", old->name);
}

/* Slurm would end the jobs of a node that left its configuration. */
static void check_names(const Amendment *amendment, const PoolSpec *old, const PoolSpec *new)
{
    const Snapshot *slurm = amendment->cluster->world->slurm;
    g_auto(GStrv) lost = NULL;

    for (char **name = old->managed->scale.names; *name; name++) {
        const Node *node = snapshot_node(slurm, *name);

        if (!text_listed(new->managed->scale.names, *name) &&
            (!slurm || (node && (!node->powered_down || node->powering_up || node->occupied))))
            text_append(&lost, *name);
    }
    g_autofree char *range = lost ? hostlist_compress(lost) : NULL;

    if (range)
        finding_add(amendment->refusals,
                    "Shrink the pool with `pitcrew cluster scale`, which waits for jobs.",
                    "the file leaves out %s, which may be up", range);
}

/* The model has the image as soon as the canary has passed. */
static bool is_being_upgraded(const World *world, const PoolSpec *pool)
{
    return rollout_is_live(world->rollout) && text_equal(world->rollout->pool, pool->name) &&
           image_equal(world->rollout->image, pool->managed->recipe.image);
}

static void check_mounts(const Amendment *amendment)
{
    const Spec *old = amendment->cluster->spec;
    const World *world = amendment->cluster->world;
    const MountSpec *lost = blueprint_lost_mount(old, amendment->wanted);

    if (!lost)
        return;

    g_autofree char *folder = g_strconcat(lost->path, "/", NULL);
    g_autofree char *homes = g_strconcat(old->managed->homes, "/", NULL);

    json_append_textf(amendment->changes,
                      "%s loses its present source. The files there%s are not copied.", lost->path,
                      g_str_has_prefix(homes, folder) ? ", EVERYBODY'S HOMES among them," : "");
    if (!world->slurm || world->slurm_error || world->slurm->jobs->len > 0)
        finding_add(amendment->refusals,
                    "Drain the nodes with `pitcrew node drain`, and apply it once they are empty.",
                    "%s cannot be taken away or moved while jobs may be running", lost->path);
}

static void spare_jobs(Amendment *amendment)
{
    check_mounts(amendment);
    EACH (const PoolSpec, old, amendment->cluster->spec->pools) {
        const PoolSpec *new = spec_pool(amendment->wanted, old->name);

        if (!new) {
            dismiss_pool(amendment, old);
            continue;
        }
        check_names(amendment, old, new);
        if (!image_equal(old->managed->recipe.image, new->managed->recipe.image) ||
            is_being_upgraded(amendment->cluster->world, new))
            queue_upgrade(amendment, old, new->managed->recipe.image);
    }
}

static void describe_heads(const Amendment *amendment)
{
    const ManagedSpec *old = amendment->cluster->spec->managed, *new = amendment->wanted->managed;

    if (!image_equal(old->scheduler.image, new->scheduler.image))
        json_append_textf(amendment->changes,
                          "The scheduler moves to %s first, once no job depends on it. The queue, "
                          "the accounting data and the homes are kept.",
                          image_version(new->scheduler.image));
    if (old->login_max > 0 && new->login_max > 0 &&
        !image_equal(old->login.image, new->login.image))
        json_append_textf(amendment->changes,
                          "The login nodes move to %s one at a time, which ends their sessions.",
                          image_version(new->login.image));
    if (new->login_max < (int)json_array_size(amendment->cluster->world->estate->heads) - 1)
        json_append_textf(amendment->changes,
                          "Login nodes beyond %d are deleted, with their sessions and any srun or "
                          "salloc in them.",
                          new->login_max);
}

static bool boots_differently(const Recipe *old, const Recipe *new)
{
    return old->os_disk_gb != new->os_disk_gb || !text_equal(old->cloud_init, new->cloud_init);
}

static void describe_first_boots(const Amendment *amendment)
{
    const Spec *old = amendment->cluster->spec, *new = amendment->wanted;
    bool differs = boots_differently(&old->managed->scheduler, &new->managed->scheduler) ||
                   (old->managed->login_max > 0 &&
                    boots_differently(&old->managed->login, &new->managed->login));

    EACH (const PoolSpec, pool, new->pools) {
        const PoolSpec *was = spec_pool(old, pool->name);

        differs |= was && boots_differently(&was->managed->recipe, &pool->managed->recipe);
    }
    if (differs)
        json_append_textf(amendment->changes,
                          "Machines that exist keep their cloud_init and OS disk until their next "
                          "image; new ones get these at once.");
}

static void describe_difference(const Cluster *cluster, const Preflight *preflight)
{
    json_t *changes = json_at(preflight->report, "changes");
    g_auto(GStrv) lines = definition_diff(cluster->definition, preflight->definition);

    for (char **line = lines; *line; line++)
        json_array_append_new(changes, json_text(*line));
    JSON_EACH (resource, json_at(preflight->report, "resources")) {
        const char *action = json_text_at(resource, "action");

        if (text_equal(action, "create") || text_equal(action, "delete"))
            json_append_textf(changes, "The %s %s will be %sd.", json_text_at(resource, "kind"),
                              json_text_at(resource, "name"), action);
    }
    if (cluster->world->estate->stalled || cluster->world->estate->state == CLUSTER_FAILED)
        json_append_textf(changes, "What failed will be tried again (%s).",
                          cluster->world->estate->why);
}

static bool store(const Request *request, const Amendment *amendment, Error **err)
{
    Cluster *cluster = request->cluster;
    Estate *estate = cluster->world->estate;
    g_autofree char *why = g_strconcat("applied ", request_source(request), NULL);
    g_autoptr(json_t) tidy = definition_tidy(amendment->next, err);

    if (!tidy)
        return false;
    row_set_json(&estate->upgrades, json_incref(amendment->upgrades));
    row_set_list(&estate->leaving_pools, amendment->leaving);
    builder_retry(cluster);
    if (!amend(cluster, tidy, request->who, why, err))
        return false;
    cluster_save(cluster, NULL, NULL);
    return true;
}

static bool is_unchanged(const Request *request, int version, Error **err)
{
    if (request->cluster->version == version)
        return request_may(request, ACTION_APPLY, err);
    error_set(err, ERR_CONFLICT, "Run this again.", "somebody changed cluster %s meanwhile",
              request->name);
    return false;
}

static json_t *apply(Request *request, const Preflight *preflight, int version, Error **err)
{
    Cluster *cluster = request->cluster;
    Estate *estate = cluster->world->estate;
    g_autoptr(json_t) next = json_deep_copy(preflight->definition);
    g_autoptr(json_t) upgrades = json_array();
    json_t *report = preflight->report;
    Amendment amendment = {.cluster = cluster,
                           .wanted = preflight->spec,
                           .next = next,
                           .changes = json_at(report, "changes"),
                           .refusals = json_at(report, "refusals"),
                           .upgrades = upgrades,
                           .who = request->who};

    describe_difference(cluster, preflight);
    if (estate->built) {
        describe_heads(&amendment);
        describe_first_boots(&amendment);
        spare_jobs(&amendment);
    }
    g_auto(GStrv) leaving = amendment.leaving;

    if ((!request->dry_run && !finding_refuse(amendment.refusals, err)) ||
        !kits_prepare(request->daemon, preflight->spec, request->dry_run, amendment.changes, err) ||
        !is_unchanged(request, version, err) || !cost_check_spec(cluster, preflight->spec, err))
        return NULL;
    json_object_set_new(
        report, "needless",
        json_boolean(json_array_size(amendment.changes) == 0 && builder_is_done(cluster)));
    if (request->dry_run)
        return json_incref(report);
    row_set_json(&estate->sizes, json_incref(preflight->sizes));
    return store(request, &amendment, err) ? lifecycle_progress(cluster) : NULL;
}

static bool may_become(const Cluster *cluster, const json_t *definition, Error **err)
{
    g_autoptr(Spec) wanted = definition_spec(definition, err);

    if (wanted && !text_equal(wanted->name, cluster->spec->name)) {
        error_set(err, ERR_INVALID, NULL, "the file is of cluster %s, not %s", wanted->name,
                  cluster->spec->name);
        return false;
    }
    return wanted && blueprint_allows(cluster->spec, wanted, cluster->world->estate->built, err);
}

json_t *api_cluster_apply(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    int version = cluster->version;
    g_autoptr(json_t) definition = request_definition(request, err);

    if (!definition)
        return NULL;
    definition_keep_people(definition, cluster->definition);

    g_autoptr(Preflight) preflight = may_become(cluster, definition, err)
                                         ? preflight_run(request->daemon, cluster, definition, err)
                                         : NULL;

    if (preflight && !cluster_is_resting(cluster))
        observe_thoroughly(cluster, NULL);
    return preflight && is_unchanged(request, version, err)
               ? apply(request, preflight, version, err)
               : NULL;
}
