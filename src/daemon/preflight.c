#include "daemon/preflight.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "daemon/await.h"
#include "daemon/cost.h"
#include "daemon/findings.h"
#include "spec/blueprint.h"
#include "spec/definition.h"

#define PERMISSIONS "/providers/Microsoft.Authorization/permissions"
#define MAKE_GROUPS "Microsoft.Resources/subscriptions/resourceGroups/write"

enum { PLACEMENT_GROUP_VMS = 100 };

typedef struct {
    Preflight *result;
    const Cluster *cluster;
    const Estate *estate; /* NULL with the cluster */
    Azure *azure;
    const char *id, *location;
    json_t *refusals, *warnings;
    GHashTable *images; /* as named → ImageInfo */
    GPtrArray *blueprint;
    bool group_exists;
} Inspection;

void preflight_free(Preflight *preflight)
{
    if (!preflight)
        return;
    json_decref(preflight->definition);
    spec_free(preflight->spec);
    json_decref(preflight->sizes);
    json_decref(preflight->report);
    g_free(preflight);
}

/* Images and sizes */

static const ImageInfo *look_up_image(Inspection *inspection, const char *image, Error **err)
{
    ImageInfo *info = g_hash_table_lookup(inspection->images, image);

    if (!info && (info = await_image(inspection->azure, image, inspection->location, err)))
        g_hash_table_insert(inspection->images, g_strdup(image), info);
    return info;
}

/* A model that said "latest" would give new nodes an image that no canary has tried. */
static bool pin_image(Inspection *inspection, json_t *section, Error **err)
{
    const char *image = json_text_at(section, "image");

    if (!image || !image_floats(image))
        return true;

    const ImageInfo *info = look_up_image(inspection, image, err);

    if (info)
        json_object_set_new(section, "image", json_text(info->image));
    return info != NULL;
}

static bool pin_images(Inspection *inspection, Error **err)
{
    Preflight *result = inspection->result;
    json_t *definition = result->definition;

    JSON_EACH (pool, json_at(definition, "pools")) {
        if (!pin_image(inspection, pool, err))
            return false;
    }
    return pin_image(inspection, definition, err) &&
           pin_image(inspection, json_at(definition, "scheduler"), err) &&
           pin_image(inspection, json_at(definition, "login"), err) &&
           (result->spec = definition_spec(definition, err));
}

/* The list of SKUs is long, so it is fetched only for a size that is new to the cluster. */
static const json_t *look_up_size(Inspection *inspection, json_t **skus, const char *name,
                                  Error **err)
{
    json_t *sizes = inspection->result->sizes;

    JSON_EACH (size, sizes) {
        if (g_ascii_strcasecmp(json_text_at(size, "name"), name) == 0)
            return size;
    }
    if (!*skus && !(*skus = await_skus(inspection->azure, inspection->location, err)))
        return NULL;

    json_t *size = azure_size_among(*skus, name, inspection->location, err);

    if (size)
        json_array_append_new(sizes, size);
    return size;
}

static bool lacks(const char *list, const char *word)
{
    return list && *list && word && !strcasestr(list, word);
}

/* Gives the size. */
static const json_t *check_recipe(Inspection *inspection, json_t **skus, const char *whose,
                                  const Recipe *recipe, Error **err)
{
    const json_t *size = look_up_size(inspection, skus, recipe->size, err);
    const ImageInfo *image = size ? look_up_image(inspection, recipe->image, err) : NULL;

    if (!image)
        return NULL;
    if (lacks(json_text_at(size, "generations"), image->generation) ||
        lacks(json_text_at(size, "architecture"), image->architecture))
        finding_add(inspection->refusals, "Choose another image or size.",
                    "%s: %s cannot boot %s, which is of another generation or architecture", whose,
                    recipe->size, recipe->image);
    if (recipe->os_disk_gb && recipe->os_disk_gb < image->disk_gb)
        finding_add(inspection->refusals, "Raise os_disk_gb, or leave it out.",
                    "%s: the image needs an OS disk of %d GB", whose, image->disk_gb);
    if (image->deprecation)
        finding_add(inspection->warnings, "Choose a later version.", "%s: its image is marked %s",
                    whose, image->deprecation);
    return size;
}

static bool check_pool(Inspection *inspection, json_t **skus, const PoolSpec *pool, Error **err)
{
    g_autofree char *whose = g_strconcat("pool ", pool->name, NULL);
    const Recipe *recipe = &pool->managed->recipe;
    const json_t *size = check_recipe(inspection, skus, whose, recipe, err);

    if (size && pool->managed->kind == POOL_GPU && json_int_at(size, "gpus") == 0)
        finding_add(inspection->refusals, "Choose an N-series size, or another kind.",
                    "%s is of the kind gpu, and %s has no GPU", whose, recipe->size);
    if (size && pool->managed->kind == POOL_HPC && !json_bool_at(size, "infiniband"))
        finding_add(inspection->warnings, NULL, "%s is of the kind hpc, and %s has no InfiniBand",
                    whose, recipe->size);
    if (pool_is_one_fabric(pool->managed) && pool->managed->scale.max > PLACEMENT_GROUP_VMS)
        finding_add(inspection->warnings, "Azure's support can raise that limit.",
                    "%s is one placement group, which by default holds %d VMs", whose,
                    PLACEMENT_GROUP_VMS);
    return size != NULL;
}

static bool check_machines(Inspection *inspection, Error **err)
{
    const Spec *spec = inspection->result->spec;
    const ManagedSpec *managed = spec->managed;
    g_autoptr(json_t) skus = NULL;
    const json_t *size = check_recipe(inspection, &skus, "the scheduler", &managed->scheduler, err);

    if (size && !managed->data_disk && !json_bool_at(size, "premium_disks"))
        finding_add(inspection->refusals, "Choose a size with an s in its name.",
                    "the scheduler: %s cannot have a premium data disk", managed->scheduler.size);
    if (!size || (managed->login_max > 0 &&
                  !check_recipe(inspection, &skus, "the login nodes", &managed->login, err)))
        return false;
    EACH (const PoolSpec, pool, spec->pools) {
        if (!check_pool(inspection, &skus, pool, err))
            return false;
    }
    return true;
}

/* Resources */

/* Succeeds with *found NULL if there is no such resource. */
static bool find(const Inspection *inspection, const char *id, json_t **found, Error **err)
{
    g_autoptr(Error) failure = NULL;

    *found = await_get(inspection->azure, id, &failure);
    if (*found || failure->kind == ERR_NOT_FOUND)
        return true;
    *err = g_steal_pointer(&failure);
    return false;
}

static void list_resource(const Inspection *inspection, const char *kind, const char *id,
                          const char *action)
{
    json_array_append_new(json_at(inspection->result->report, "resources"),
                          json_pack("{ss ss ss ss}", "kind", kind, "name", strrchr(id, '/') + 1,
                                    "id", id, "action", action));
}

static void refuse_foreign(const Inspection *inspection, const Resource *resource)
{
    g_autofree char *title = resource_title(resource->kind, resource->id);
    g_autofree char *take_over =
        g_strdup_printf("To take over its files, set scheduler.data_disk to %s. Otherwise choose "
                        "another name or azure.resource_group.",
                        resource->id);

    finding_add(inspection->refusals,
                resource->kind == RESOURCE_DISK ? take_over
                                                : "Choose another name or azure.resource_group.",
                "%s exists, and is not this cluster's", title);
}

static bool check_resource(Inspection *inspection, const Resource *resource, Error **err)
{
    const Estate *estate = inspection->estate;
    ResourceKind kind = resource->kind;
    bool tagged = kind != RESOURCE_SUBNET && kind != RESOURCE_PEERING;
    bool made = estate && estate_has_made(estate, resource->id);
    g_autoptr(json_t) found = NULL;

    if (tagged && (kind == RESOURCE_GROUP || inspection->group_exists) &&
        !find(inspection, resource->id, &found, err))
        return false;

    bool ours = found && estate && resource_is_ours(kind, found, estate->id);

    if (kind == RESOURCE_GROUP)
        inspection->group_exists = found != NULL;
    else if (found && !ours)
        refuse_foreign(inspection, resource);
    /* An empty disk in its place would look like a cluster that had lost every file. */
    if (kind == RESOURCE_DISK && made && !found)
        finding_add(inspection->refusals, "Restore it under the same name, with its tags.",
                    "the data disk %s is gone", resource->id);
    list_resource(inspection, RESOURCE_KIND_NAMES[kind], resource->id,
                  ours || (made && !tagged) ? "keep"
                  : found                   ? "use"
                                            : "create");
    return true;
}

/* One of the site's own, which the file names under that key. */
static bool check_given(Inspection *inspection, ResourceKind kind, const char *key, const char *id,
                        Error **err)
{
    g_autoptr(json_t) found = NULL;

    if (!id)
        return true;
    if (!find(inspection, id, &found, err))
        return false;
    if (!found) {
        error_set(err, ERR_INVALID, "Check its id, and that this identity may read it.",
                  "%s: there is no %s %s", key, RESOURCE_KIND_NAMES[kind], id);
        return false;
    }
    if (!inspection->estate && json_text_at(found, "managedBy"))
        finding_add(inspection->refusals, "Terminate the cluster that has it first.",
                    "%s: the disk is attached to %s", key, json_text_at(found, "managedBy"));

    const char *clash = kind == RESOURCE_NETWORK
                            ? blueprint_clash(inspection->result->spec, inspection->id, found)
                            : NULL;

    if (clash)
        finding_add(inspection->refusals, "Choose another network.address_space.",
                    "%s: %s or one of its peers has %s, which overlaps the cluster's addresses",
                    key, strrchr(id, '/') + 1, clash);
    list_resource(inspection, RESOURCE_KIND_NAMES[kind], id, "use");
    return true;
}

static bool check_resources(Inspection *inspection, Error **err)
{
    const ManagedSpec *managed = inspection->result->spec->managed;

    EACH (const Resource, resource, inspection->blueprint) {
        if (!check_resource(inspection, resource, err))
            return false;
    }
    if (!inspection->estate && !managed->network.subnet && !*managed->network.peers &&
        !inspection->result->spec->ssh.jump_host)
        finding_add(inspection->warnings,
                    "Unless it has another route, add the daemon's network to network.peers.",
                    "the daemon must reach the machines at their private addresses, and the new "
                    "network has no peer");
    for (char **peer = managed->network.peers; *peer; peer++) {
        if (!check_given(inspection, RESOURCE_NETWORK, "network.peers", *peer, err))
            return false;
    }
    JSON_EACH (entry, inspection->estate ? inspection->estate->resources : NULL) {
        if (!blueprint_get(inspection->blueprint, json_text_at(entry, "id")))
            list_resource(inspection, json_text_at(entry, "kind"), json_text_at(entry, "id"),
                          "delete");
    }
    return check_given(inspection, RESOURCE_SUBNET, "network.subnet", managed->network.subnet,
                       err) &&
           check_given(inspection, RESOURCE_DISK, "scheduler.data_disk", managed->data_disk, err);
}

/* Permissions and quota. If Azure will not tell of these, its answer to the real request will. */

static void check_scope(const Inspection *inspection, const char *scope, const json_t *actions)
{
    json_t *missing = json_at(inspection->result->report, "missing_permissions");
    g_autofree char *path = g_strconcat(scope, PERMISSIONS, NULL);
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) roles = await_list(inspection->azure, path, NULL, &err);

    if (!roles)
        finding_add(inspection->warnings, NULL, "permissions were not checked: %s", err->cause);
    JSON_EACH (action, roles ? actions : NULL) {
        if (azure_allows(roles, json_string_value(action)))
            continue;
        json_array_append_new(missing, json_pack("{ss sO}", "scope", scope, "action", action));
        finding_add(inspection->refusals, NULL, "this identity lacks %s on %s",
                    json_string_value(action), scope);
    }
}

/* A group that is yet to be made will have its subscription's roles. */
static void check_permissions(const Inspection *inspection)
{
    const char *group = blueprint_find(inspection->blueprint, RESOURCE_GROUP)->id, *scope = NULL;
    g_autofree char *subscription = resource_parent(group);
    g_autoptr(json_t) scopes = blueprint_actions(inspection->result->spec, inspection->blueprint);
    json_t *actions = NULL;

    json_object_foreach (scopes, scope, actions) {
        bool inherited = !inspection->group_exists && text_equal(scope, group);

        if (inherited)
            json_array_append_new(actions, json_text(MAKE_GROUPS));
        check_scope(inspection, inherited ? subscription : scope, actions);
    }
}

static void judge_quota(const Inspection *inspection, const char *name, const json_t *need,
                        int64_t free)
{
    static const char REMEDY[] = "Ask Azure for more quota, or choose fewer or other machines.";
    json_int_t least = json_int_at(need, "least"), most = json_int_at(need, "most");

    json_array_append_new(json_at(inspection->result->report, "quota"),
                          json_pack("{ss sI sI sI}", "name", name, "least", least, "most", most,
                                    "free", (json_int_t)free));
    if (least > free)
        finding_add(inspection->refusals, REMEDY,
                    "quota %s has %d vCPUs free, and the cluster needs %d at its smallest", name,
                    (int)free, (int)least);
    else if (most > free)
        finding_add(inspection->warnings, REMEDY,
                    "quota %s has %d vCPUs free, so the cluster cannot grow to its %d", name,
                    (int)free, (int)most);
}

/* What the cluster's own machines take up counts as free for it. */
static void check_quota(const Inspection *inspection)
{
    const Preflight *result = inspection->result;
    const Cluster *cluster = inspection->cluster;
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) usages = await_usages(inspection->azure, inspection->location, &err);
    g_autoptr(json_t) needs = blueprint_quota(result->spec, result->sizes);
    g_autoptr(json_t) held = cluster ? blueprint_quota_held(cluster->spec, cluster->world) : NULL;
    const char *name = NULL;
    json_t *need = NULL;

    if (!usages)
        finding_add(inspection->warnings, NULL, "quota was not checked: %s", err->cause);
    json_object_foreach (needs, name, need) {
        const json_t *usage = json_object_get(usages, name);

        if (usage)
            judge_quota(inspection, name, need,
                        MAX(json_int_at(usage, "limit") - json_int_at(usage, "used"), 0) +
                            json_int_at(json_object_get(held, name), "least"));
    }
}

static bool inspect(Inspection *inspection, Daemon *daemon, Error **err)
{
    Preflight *result = inspection->result;
    Estate to_be = {.id = (char *)inspection->id, .public_key = "", .sizes = result->sizes};

    if (!pin_images(inspection, err) || !check_machines(inspection, err))
        return false;
    inspection->blueprint = blueprint_draw(result->spec, &to_be);
    if (!check_resources(inspection, err))
        return false;
    check_permissions(inspection);
    check_quota(inspection);
    json_object_set_new(result->report, "cost", cost_estimate(daemon, result->spec, &to_be));
    return true;
}

Preflight *preflight_run(Daemon *daemon, const Cluster *cluster, const json_t *definition,
                         Error **err)
{
    g_autoptr(Spec) given = definition_spec(definition, err);

    if (!given)
        return NULL;

    g_autoptr(Preflight) result = g_new0(Preflight, 1);
    const Estate *estate = cluster ? cluster->world->estate : NULL;

    result->definition = json_deep_copy(definition);
    result->sizes = estate ? json_copy(estate->sizes) : json_array();
    result->report =
        json_pack("{ss ss ss s[] s[] s[] s[] s[] s[]}", "name", given->name, "location",
                  given->managed->location, "resource_group", given->managed->resource_group,
                  "resources", "missing_permissions", "quota", "changes", "warnings", "refusals");

    /* A client of its own, so that new credentials are tried before they are stored. */
    Inspection inspection = {
        .result = result,
        .cluster = cluster,
        .estate = estate,
        .azure = azure_new(daemon->loop, &given->azure),
        .id = estate ? estate->id : "ID",
        .location = given->managed->location,
        .refusals = json_at(result->report, "refusals"),
        .warnings = json_at(result->report, "warnings"),
        .images =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)image_info_free),
    };
    bool seen = inspect(&inspection, daemon, err);

    azure_free(inspection.azure);
    g_hash_table_unref(inspection.images);
    g_clear_pointer(&inspection.blueprint, g_ptr_array_unref);
    return seen ? g_steal_pointer(&result) : NULL;
}
