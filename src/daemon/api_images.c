/* The images that a cluster runs, and the other versions of each. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "daemon/await.h"
#include "daemon/cluster.h"
#include "daemon/releases.h"

/* `uses` is [{"user","image"}], with each pair once. */
static void add_use(json_t *uses, const char *user, const char *image)
{
    JSON_EACH (use, uses) {
        if (text_equal(json_text_at(use, "user"), user) &&
            image_equal(json_text_at(use, "image"), image))
            return;
    }
    if (image)
        json_array_append_new(uses, json_pack("{ss ss}", "user", user, "image", image));
}

/* What machines run; or, where none is up, what the next one would. */
static json_t *uses_of(const Cluster *cluster)
{
    const World *world = cluster->world;
    g_autoptr(GArray) heads = world->estate ? estate_heads(world->estate) : NULL;
    json_t *uses = json_array();

    for (unsigned i = 0; heads && i < heads->len; i++) {
        const Head *head = &g_array_index(heads, Head, i);

        add_use(uses, head->scheduler ? "scheduler" : "login", head->image);
    }
    EACH (const SetView, set, world->sets) {
        const ManagedPool *managed = spec_pool(cluster->spec, set->pool)
                                         ? spec_pool(cluster->spec, set->pool)->managed
                                         : NULL;

        EACH (const Instance, instance, set->instances)
            add_use(uses, set->pool, instance->image);
        if (!set->instances || set->instances->len == 0)
            add_use(uses, set->pool,
                    set->model ? set->model->image
                    : managed  ? managed->recipe.image
                               : NULL);
    }
    return uses;
}

static char *family_of(const char *image)
{
    char *family = image_with_version(image, "latest");

    return family ? family : g_strdup(image);
}

static json_t *version_to_json(const Cluster *cluster, const json_t *uses, const char *image,
                               bool latest, bool offered)
{
    g_autofree char *slurm = releases_of_image(cluster, image);
    json_t *users = json_array();

    JSON_EACH (use, uses) {
        if (image_equal(json_text_at(use, "image"), image))
            json_array_append(users, json_at(use, "user"));
    }
    return json_pack("{ss ss sb sb sb so so}", "version", image_version(image), "image", image,
                     "latest", latest, "offered", offered, "current", json_array_size(users) > 0,
                     "used_by", users, "slurm", json_text(slurm));
}

static json_t *family_to_json(Cluster *cluster, const json_t *uses, const char *family,
                              const char *location)
{
    g_autoptr(Error) err = NULL;
    bool versioned = image_floats(family);
    g_auto(GStrv) offered =
        versioned ? await_image_versions(cluster->azure, family, location, &err) : NULL;
    /* A gallery can leave its newest version out of "latest". */
    g_autoptr(ImageInfo) latest =
        offered ? await_image(cluster->azure, family, location, NULL) : NULL;
    g_auto(GStrv) listed = g_strdupv(offered);
    json_t *versions = json_array();

    for (char **version = offered; version && *version; version++) {
        g_autofree char *image = image_with_version(family, *version);

        json_array_append_new(versions,
                              version_to_json(cluster, uses, image,
                                              latest && image_equal(image, latest->image), true));
    }
    JSON_EACH (use, uses) {
        const char *image = json_text_at(use, "image");
        g_autofree char *its_family = family_of(image);

        if (!image_equal(its_family, family) || text_listed(listed, image_version(image)))
            continue;
        text_append(&listed, image_version(image));
        json_array_append_new(versions, version_to_json(cluster, uses, image, false,
                                                        !offered || image_floats(image)));
    }
    return json_pack("{ss so so}", "family", family, "versions", versions, "error",
                     json_text(err ? err->cause : NULL));
}

json_t *api_images(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    const char *other = json_text_at(request->input, "family");
    g_auto(GStrv) families = NULL;

    if (other && image_kind(other) == IMAGE_INVALID) {
        error_set(err, ERR_INVALID, "Give a URN, such as publisher:offer:sku:latest, or an id.",
                  "\"%.200s\" is not an image", other);
        return NULL;
    }
    if (!cluster->spec->managed && !request_await_machines(request, err))
        return NULL;

    const SetView *set = each_at(cluster->world->sets, 0);
    g_autofree char *location = g_strdup(cluster->spec->managed ? cluster->spec->managed->location
                                         : set->model           ? set->model->location
                                                                : NULL);
    g_autoptr(json_t) uses = uses_of(cluster);
    g_autoptr(json_t) wanted = json_copy(uses);
    json_t *list = json_array();

    add_use(wanted, "", other);
    JSON_EACH (use, location ? wanted : NULL) {
        g_autofree char *family = family_of(json_text_at(use, "image"));
        g_autofree char *folded = g_ascii_strdown(family, -1);

        if (text_listed(families, folded))
            continue;
        text_append(&families, folded);
        json_array_append_new(list, family_to_json(cluster, uses, family, location));
    }
    return json_pack("{so}", "families", list);
}
