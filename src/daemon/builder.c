/* builder.c - when the builder works, and the states that a cluster goes through */
#include "daemon/builder_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/scale.h"
#include "daemon/amend.h"
#include "daemon/heads.h"
#include "daemon/lifecycle.h"
#include "daemon/observe.h"

Builder *builder_new(void)
{
    return g_new0(Builder, 1);
}

void builder_free(Builder *builder)
{
    if (builder)
        g_free(builder->digest);
    g_free(builder);
}

GPtrArray *builder_blueprint(const Cluster *cluster)
{
    return blueprint_draw(cluster->spec, cluster->world->estate);
}

char *builder_resource_id(const Cluster *cluster, ResourceKind kind)
{
    g_autoptr(GPtrArray) blueprint = builder_blueprint(cluster);
    const Resource *resource = blueprint_find(blueprint, kind);

    return resource ? g_strdup(resource->id) : NULL;
}

static bool is_drawn(const Cluster *cluster)
{
    Builder *builder = cluster->builder;

    if (builder->version != cluster->version) {
        g_autoptr(GPtrArray) blueprint = builder_blueprint(cluster);

        g_free(builder->digest);
        builder->digest = blueprint_digest(blueprint);
        builder->version = cluster->version;
        builder->heads_due_ms = 0;
    }
    return text_equal(builder->digest, cluster->world->estate->drawn);
}

bool builder_is_done(const Cluster *cluster)
{
    const Estate *estate = cluster->world->estate;
    const Builder *builder = cluster->builder;
    g_autoptr(Error) setup = NULL;

    if (estate->state != CLUSTER_RUNNING)
        return estate->state == CLUSTER_TERMINATED && !estate->deleting;
    if (!is_drawn(cluster) || estate->why || builder->login_short || builder->heads_due_ms == 0)
        return false;
    if (json_array_size(estate->upgrades) > 0 || heads_are_pending(cluster) ||
        (estate->leaving_pools && *estate->leaving_pools))
        return false;
    return kits_heads_ready(cluster, &setup) || setup->kind != ERR_TRANSIENT;
}

static void say_why(Cluster *cluster, const char *why)
{
    Estate *estate = cluster->world->estate;

    if (text_equal(estate->why, why))
        return;
    text_set(&estate->why, why);
    text_set(&estate->remedy, NULL);
    cluster_save(cluster, NULL, NULL);
}

typedef struct {
    Cluster *cluster;
    void (*run)(Cluster *cluster);
} Shift;

static void work(void *arg)
{
    g_autofree Shift *shift = arg;
    Cluster *cluster = shift->cluster;

    shift->run(cluster);
    cluster->builder->busy = false;
    cluster->users--;
    cluster_wake(cluster);
}

static void start(Cluster *cluster, void (*run)(Cluster *cluster))
{
    Shift *shift = g_new(Shift, 1);

    *shift = (Shift){cluster, run};
    cluster->builder->busy = true;
    cluster->users++;
    task_start(cluster->daemon->tasks, work, shift);
}

/* Why the pool's set cannot go yet, for g_free(); or NULL. */
static char *what_remains(Cluster *cluster, const char *pool)
{
    const World *world = cluster->world;
    int machines = 0;

    EACH (SetWatch, watch, cluster_is_resting(cluster) ? NULL : cluster->watches) {
        const SetView *set = watch->view;

        if ((pool && !text_equal(set->pool, pool)) ||
            (set->list_error && set->list_error->kind == ERR_NOT_FOUND))
            continue;
        watch->instances.wanted_ms = MAX(watch->instances.wanted_ms, world->estate->since_ms);
        if (set->listed_ms < world->estate->since_ms || !set->instances)
            return g_strdup_printf("looking at scale set %s", set->name);
        if (set->instances->len == 0 && !scale_is_done(world, set))
            return g_strdup_printf("waiting for a change to scale set %s", set->name);
        machines += (int)set->instances->len;
    }
    if (machines > 0 && world->slurm_error)
        return g_strdup_printf("cannot tell whether jobs are running, as %s",
                               world->slurm_error->cause);
    return machines > 0
               ? g_strdup_printf("waiting for %d node%s to finish %s jobs and go", machines,
                                 machines == 1 ? "" : "s", machines == 1 ? "its" : "their")
               : NULL;
}

/* Nothing may be left that would call back with the pool's watch. */
static bool is_quiet(const Cluster *cluster, const char *pool)
{
    EACH (const SetWatch, watch, cluster->watches) {
        if (text_equal(watch->view->pool, pool) &&
            (watch->model.busy || watch->instances.busy || watch->view->update ||
             watch->view->reply.state == REPLY_AWAITED))
            return false;
    }
    return true;
}

/* Once it has left the definition, its set is no longer in the blueprint, and so is deleted. */
static void drop_leaving_pool(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;
    g_autofree char *pool = g_strdup(estate->leaving_pools[0]);
    g_autofree char *remains = what_remains(cluster, pool);
    g_autofree char *why =
        g_strdup_printf("removing pool %s: %s", pool, remains ? remains : "it is empty");

    say_why(cluster, why);
    if (remains || !is_quiet(cluster, pool))
        return;

    g_autoptr(json_t) definition = amend_begin(cluster);
    g_autofree char *path = g_strconcat("pools.", pool, NULL);
    g_autofree char *deed = g_strconcat("removed the emptied pool ", pool, NULL);
    g_autoptr(Error) err = NULL;

    definition_set(definition, path, NULL);
    row_set_list(&estate->leaving_pools, estate->leaving_pools + 1);
    if (!amend(cluster, definition, "pitcrew", deed, &err))
        builder_stall(cluster, err);
}

/* What keeps a cluster whose resources all exist from running: ERR_TRANSIENT while there is hope.
 */
static Error *what_is_awaited(Cluster *cluster)
{
    const World *world = cluster->world;
    Estate *estate = world->estate;
    int64_t waited_ms = daemon_now_ms() - estate->since_ms;
    Error *err = NULL;

    if (!estate->built) {
        if ((int)json_array_size(estate->heads) <= cluster->spec->managed->login_min)
            return error_new(waited_ms < world->timing.boot_timeout_ms ? ERR_TRANSIENT : ERR_FAILED,
                             "See their scale set in Azure.",
                             "waiting for the login nodes to appear");
        if (!kits_heads_ready(cluster, &err))
            return err;
        estate->built = true;
        estate->since_ms = daemon_now_ms();
        waited_ms = 0;
    }

    const Error *trouble = observe_error(cluster);
    bool seen = world->slurm != NULL;

    EACH (const SetView, set, world->sets)
        seen &= set->model && set->instances;
    if (trouble && waited_ms >= world->timing.check_timeout_ms)
        return error_new(ERR_FAILED, trouble->remedy, "%s", trouble->cause);
    return seen && !trouble ? NULL : error_new(ERR_TRANSIENT, NULL, "waiting for Slurm to answer");
}

/* A set-up that failed is tried again by itself, so a Failed cluster may yet come good. */
static void await_service(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;
    g_autoptr(Error) awaited = what_is_awaited(cluster);

    if (!awaited) {
        estate->state = CLUSTER_RUNNING;
        text_set(&estate->why, NULL);
        text_set(&estate->remedy, NULL);
        cluster_save(cluster, "running", "its heads are set up, and Slurm answers");
    } else if (estate->state == CLUSTER_CREATING && awaited->kind == ERR_TRANSIENT) {
        say_why(cluster, awaited->cause);
    } else if (estate->state == CLUSTER_CREATING) {
        builder_fail(cluster, awaited);
    }
}

static void tend_living(Cluster *cluster)
{
    const Estate *estate = cluster->world->estate;

    upgrades_follow(cluster);

    bool drawn = is_drawn(cluster), free = !estate->stalled && !estate->heads_in_service;

    if (!drawn && free)
        start(cluster, work_build);
    else if ((drawn || estate->built) && daemon_now_ms() >= cluster->builder->heads_due_ms)
        start(cluster, work_watch_heads);
    else if (free && estate->leaving_pools && *estate->leaving_pools)
        drop_leaving_pool(cluster);
    else if (free && estate->state != CLUSTER_RUNNING)
        await_service(cluster);
    else if (free && upgrades_are_due(cluster))
        start(cluster, work_upgrade_a_pool);
    else if (free)
        say_why(cluster, NULL);
}

void builder_tick(Cluster *cluster)
{
    const Builder *builder = cluster->builder;
    const Estate *estate = cluster->world->estate;

    if (!builder || builder->busy || builder->holds > 0 || cluster->leaving)
        return;
    if (estate->state < CLUSTER_TERMINATING) {
        tend_living(cluster);
    } else if (estate->state == CLUSTER_TERMINATING && !estate->stalled) {
        g_autofree char *remains = estate->forced ? NULL : what_remains(cluster, NULL);

        if (remains)
            say_why(cluster, remains);
        else
            start(cluster, work_demolish);
    } else if (estate->state == CLUSTER_TERMINATED && estate->deleting) {
        lifecycle_erase(cluster);
    }
}

void builder_retry(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;

    if (estate->state == CLUSTER_FAILED)
        estate->state = CLUSTER_CREATING;
    estate->stalled = false;
    estate->login_tries = 0;
    estate->since_ms = daemon_now_ms();
    text_set(&estate->drawn, NULL);
    text_set(&estate->why, NULL);
    text_set(&estate->remedy, NULL);
    kits_retry(cluster);
    cluster_wake(cluster);
}

void builder_hold(Cluster *cluster)
{
    cluster->builder->holds++;
    while (cluster->builder->busy)
        task_wait();
}

void builder_release(Cluster *cluster)
{
    cluster->builder->holds--;
    cluster_wake(cluster);
}
