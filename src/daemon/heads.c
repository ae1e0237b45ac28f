/* Which heads there are, and when work on them begins. heads_work.c does it. */
#include "daemon/heads.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/rollout.h"
#include "daemon/amend.h"
#include "daemon/errand.h"
#include "daemon/heads_work.h"
#include "slurm/attached.h"

static bool concerns(ServiceKind kind, const Head *head)
{
    if (kind == SERVICE_RESTART_CLUSTER || kind == SERVICE_RESTART_WORKERS)
        return kind == SERVICE_RESTART_CLUSTER;
    return head->scheduler == (kind == SERVICE_UPGRADE_SCHEDULER);
}

char **heads_of(const Cluster *cluster, ServiceKind kind)
{
    const Estate *estate = cluster->world->estate;
    g_autoptr(GArray) heads = estate ? estate_heads(estate) : NULL;
    char **names = g_new0(char *, 1);

    for (unsigned i = 0; heads && i < heads->len; i++) {
        if (concerns(kind, &g_array_index(heads, Head, i)))
            text_append(&names, g_array_index(heads, Head, i).name);
    }
    return names;
}

bool heads_find(const Cluster *cluster, const char *name, Head *head)
{
    g_autoptr(GArray) heads = estate_heads(cluster->world->estate);

    for (unsigned i = 0; i < heads->len; i++) {
        *head = g_array_index(heads, Head, i);
        if (text_equal(head->name, name))
            return true;
    }
    return false;
}

bool heads_serve_files(const Cluster *cluster)
{
    EACH (const PoolSpec, pool, cluster->spec->pools) {
        EACH (const MountSpec, mount, pool->managed->recipe.mounts) {
            if (!mount->address)
                return true;
        }
    }
    return false;
}

static const char *defined_image(const Cluster *cluster, ServiceKind kind)
{
    const ManagedSpec *managed = cluster->spec->managed;

    return (kind == SERVICE_UPGRADE_SCHEDULER ? &managed->scheduler : &managed->login)->image;
}

/* The image of a head that is not on that one, or NULL. */
static const char *other_image(const Cluster *cluster, ServiceKind kind, const char *image)
{
    g_autoptr(GArray) heads = estate_heads(cluster->world->estate);

    for (unsigned i = 0; i < heads->len; i++) {
        const Head *head = &g_array_index(heads, Head, i);

        if (concerns(kind, head) && head->image && !image_equal(head->image, image))
            return head->image;
    }
    return NULL;
}

bool heads_define(Cluster *cluster, ServiceKind kind, const char *image, const char *who,
                  Error **err)
{
    bool scheduler = kind == SERVICE_UPGRADE_SCHEDULER;

    if (image_equal(defined_image(cluster, kind), image))
        return true;

    g_autoptr(json_t) definition = amend_begin(cluster);
    g_autofree char *why = g_strdup_printf(
        "put the %s on %s", scheduler ? "scheduler" : "login nodes", image_version(image));

    definition_set(definition, scheduler ? "scheduler.image" : "login.image", json_text(image));
    return amend(cluster, definition, who, why, err);
}

Service *heads_begin(Cluster *cluster, Pass *pass, ServiceKind kind, bool closes, const char *image,
                     const char *who)
{
    g_auto(GStrv) names = heads_of(cluster, kind);
    Service *service = service_begin(pass, kind, closes, names, who);

    if (image) {
        const char *other = other_image(cluster, kind, image);

        service->image = g_strdup(image);
        service->old_image = g_strdup(other ? other : defined_image(cluster, kind));
    }
    return service;
}

/* After a failure the next move is a person's: another try, or another image in the file. */
static bool awaits_a_person(const Service *last, ServiceKind kind, const char *image)
{
    if (!last || !last->failure)
        return false;
    if (last->kind == kind && last->image)
        return image_equal(image, last->image) || image_equal(image, last->old_image);
    return last->holds && kind != SERVICE_UPGRADE_SCHEDULER;
}

/* Slurm wants its controller upgraded first. */
static bool is_behind(const Cluster *cluster, ServiceKind *kind)
{
    const World *world = cluster->world;

    if (!world->estate || world->estate->state != CLUSTER_RUNNING)
        return false;
    for (*kind = SERVICE_UPGRADE_SCHEDULER; *kind <= SERVICE_UPGRADE_LOGIN; ++*kind) {
        const char *image = defined_image(cluster, *kind);

        if (image && !image_floats(image) && other_image(cluster, *kind, image))
            return !awaits_a_person(world->service, *kind, image);
    }
    return false;
}

bool heads_are_pending(const Cluster *cluster)
{
    ServiceKind kind = SERVICE_UPGRADE_SCHEDULER;

    return service_is_live(cluster->world->service) || is_behind(cluster, &kind);
}

static void catch_up(Cluster *cluster, ServiceKind kind)
{
    g_autoptr(json_t) history = amend_history(cluster, NULL);
    const char *who = json_text_at(json_array_get(history, json_array_size(history) - 1), "who");
    Pass *pass = cluster_begin(cluster);

    heads_begin(cluster, pass, kind,
                kind == SERVICE_UPGRADE_SCHEDULER && heads_serve_files(cluster),
                defined_image(cluster, kind), who ? who : "its file");
    cluster_commit(cluster, pass);
}

void heads_tick(Cluster *cluster)
{
    const World *world = cluster->world;
    ServiceKind kind = SERVICE_UPGRADE_SCHEDULER;

    if (cluster->leaving || cluster->servicing || !world->estate)
        return;
    if (!service_is_live(world->service) && !rollout_is_live(world->rollout) &&
        is_behind(cluster, &kind))
        catch_up(cluster, kind);
    heads_work_if_wanted(cluster);
}

json_t *heads_attached_jobs(Cluster *cluster, const char *name, Error **err)
{
    g_autofree char *output = errand_on_scheduler(cluster, SLURM_ATTACHED_SCRIPT, err);
    Head head = {0};

    if (!output)
        return NULL;
    return slurm_read_attached(output, name,
                               heads_find(cluster, name, &head) ? head.address : NULL);
}
