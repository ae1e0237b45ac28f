#include "daemon/releases.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/release.h"

static char *key_of(const char *image)
{
    g_autofree char *folded = g_ascii_strdown(image, -1);

    return g_strconcat("slurm of ", folded, NULL);
}

char *releases_of_image(const Cluster *cluster, const char *image)
{
    g_autofree char *key = image ? key_of(image) : NULL;
    char *version = NULL;

    if (key)
        store_value(cluster->daemon->store, cluster->spec->name, key, &version, NULL);
    return version;
}

/* Machines that differ within a release do not make it write at every visit. */
void releases_note(Cluster *cluster, const Guest *guest)
{
    if (cluster->trial || guest->error || !guest->slurm_version || !guest->image ||
        image_floats(guest->image))
        return;

    g_autofree char *known = releases_of_image(cluster, guest->image);
    g_autofree char *key = key_of(guest->image);

    if (known && !releases_differ(known, guest->slurm_version))
        return;
    store_begin(cluster->daemon->store);
    store_put_value(cluster->daemon->store, cluster->spec->name, key, guest->slurm_version);
    daemon_commit(cluster->daemon);
}

static char *objection_of_users(const Cluster *cluster, const char *who, const char *image,
                                const char *controller)
{
    g_autofree char *version = releases_of_image(cluster, image);
    g_autofree char *why = release_forbids_node(version, controller);

    return why ? g_strdup_printf("%s would be left behind: %s", who, why) : NULL;
}

char *releases_objection(const Cluster *cluster, bool scheduler, const char *version,
                         const char *controller)
{
    if (!scheduler)
        return release_forbids_node(version, controller);

    char *why = release_forbids_controller(version, controller);

    if (!why && cluster->spec->managed->login_max > 0)
        why = objection_of_users(cluster, "the login nodes", cluster->spec->managed->login.image,
                                 version);
    EACH (const PoolSpec, pool, cluster->spec->pools) {
        g_autofree char *who = g_strconcat("pool ", pool->name, NULL);

        why = why ? why : objection_of_users(cluster, who, pool->managed->recipe.image, version);
    }
    return why;
}
