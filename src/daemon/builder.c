/* builder.c - when the builder works, and the states that a cluster goes through */
#include "daemon/builder_parts.h"

#include <string.h>

#include "common/each.h"
#include "common/log.h"
#include "common/text.h"
#include "core/image.h"
#include "core/image_reference.h"
#include "core/message.h"
#include "core/rollout.h"
#include "core/scale.h"
#include "daemon/amend.h"
#include "daemon/await.h"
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

/* A cluster that is in service stays Running, whatever becomes of a change to it. */
static void fail(Cluster *cluster, const Error *failure)
{
    Estate *estate = cluster->world->estate;
    Pass *pass = cluster_begin(cluster);
    g_autofree char *title = g_strdup_printf("Cluster %s needs attention", cluster->spec->name);

    if (estate->state == CLUSTER_CREATING)
        estate->state = CLUSTER_FAILED;
    text_set(&estate->why, failure->cause);
    text_set(&estate->remedy, failure->remedy);
    pass_note(pass, "build-failed", NULL, "%s", failure->cause);
    message_send(pass, &(Message){"build-failed", SEVERITY_CRITICAL, title, failure->cause});
    cluster_commit(cluster, pass);
}

static void stall(Cluster *cluster, const Error *failure)
{
    Estate *estate = cluster->world->estate;
    g_autofree char *remedy = g_strdup_printf(
        "%s `pitcrew cluster %s` tries again.", failure->remedy ? failure->remedy : "",
        estate->state == CLUSTER_TERMINATING ? "terminate" : "apply");

    estate->stalled = true;
    fail(cluster, &(Error){failure->kind, failure->cause, g_strchug(remedy)});
}

static bool is_called_off(const Cluster *cluster)
{
    return cluster->leaving || cluster->world->estate->state >= CLUSTER_TERMINATING;
}

/* Tasks */

/* These cost nothing, and the site's storage may have come to depend on them. */
static bool may_stay(ResourceKind kind)
{
    return kind == RESOURCE_SUBNET || kind == RESOURCE_NETWORK || kind == RESOURCE_SECURITY_GROUP;
}

/* The gateway costs money, and cannot go while a subnet has it. */
static void detach_gateway(Cluster *cluster, const char *subnet)
{
    g_autoptr(GPtrArray) blueprint = builder_blueprint(cluster);
    const Resource *drawn = blueprint_get(blueprint, subnet);
    g_autoptr(json_t) found = drawn ? await_get(cluster->azure, subnet, NULL) : NULL;
    const char *method = NULL;

    if (!drawn || !subnet_has_our_gateway(drawn, found))
        return;

    g_autoptr(json_t) body = resource_revise(drawn, found, NULL, &method);

    json_object_del(json_at(body, "properties"), "natGateway");
    await_change(cluster->azure,
                 &(AzureRequest){"detach the NAT gateway", method, subnet, .body = body},
                 daemon_now_ms() + cluster->world->timing.cloud_timeout_ms, NULL);
}

/* Deletes what we have made that is not in the blueprint, which may be NULL. One failure does not
 * keep the rest from going. */
static bool clear_away(Cluster *cluster, const GPtrArray *blueprint, Error **err)
{
    g_autoptr(json_t) resources = json_incref(cluster->world->estate->resources);

    for (int kind = RESOURCE_KINDS - 1; kind >= 0; kind--) {
        JSON_EACH (entry, resource_is_for_keeps(kind) ? NULL : resources) {
            const char *id = json_text_at(entry, "id");
            g_autoptr(Error) failure = NULL;

            if (!text_equal(json_text_at(entry, "kind"), RESOURCE_KIND_NAMES[kind]) ||
                blueprint_get(blueprint, id) || step_delete(cluster, kind, id, &failure))
                continue;

            bool stays =
                may_stay(kind) && (failure->kind == ERR_UNSAFE || strstr(failure->cause, "InUse"));

            if (stays)
                step_keep(cluster, id, failure->cause);
            else if (!*err)
                *err = g_steal_pointer(&failure);
            if (stays && kind == RESOURCE_SUBNET)
                detach_gateway(cluster, id);
        }
    }
    return !*err;
}

static void note_tag_names(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;
    g_autoptr(GList) names = g_hash_table_get_keys(cluster->spec->managed->tags);

    for (const GList *name = names; name; name = name->next) {
        if (!text_listed(estate->tag_names, name->data))
            text_append(&estate->tag_names, name->data);
    }
}

static void build(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;
    g_autoptr(GPtrArray) blueprint = builder_blueprint(cluster);
    g_autoptr(Error) err = NULL;
    int version = cluster->version;

    note_tag_names(cluster);
    EACH (const Resource, resource, blueprint) {
        if (!step_ensure(cluster, resource, &err))
            break;
        /* The scheduler can be set up while the rest is made. */
        if (resource->kind == RESOURCE_SCHEDULER && !estate->built)
            builder_see_heads(cluster, NULL);
    }
    if (!err)
        clear_away(cluster, blueprint, &err);
    if (is_called_off(cluster) || version != cluster->version)
        return;
    if (err) {
        stall(cluster, err);
        return;
    }
    g_free(estate->drawn);
    estate->drawn = blueprint_digest(blueprint);
    estate->since_ms = daemon_now_ms();
    cluster->builder->heads_due_ms = 0;
    text_set(&estate->why, NULL);
    cluster_save(cluster, NULL, NULL);
}

static void watch_heads(Cluster *cluster)
{
    const Timing *timing = &cluster->world->timing;
    Builder *builder = cluster->builder;
    const Estate *estate = cluster->world->estate;
    g_autoptr(Error) unseen = NULL, failure = NULL;

    if (!builder_see_heads(cluster, &unseen)) {
        log_warning("%s: %s", cluster->spec->name, unseen->cause);
    } else if (!estate->stalled && !estate->heads_in_service && !is_called_off(cluster)) {
        if (!json_bool_at(json_array_get(estate->heads, 0), "scheduler"))
            failure = error_new(ERR_FAILED, "Another can be made on the same data disk.",
                                "the scheduler's VM is gone");
        else
            login_upkeep(cluster, &failure);
    }
    if (failure && failure->kind == ERR_FAILED && !is_called_off(cluster))
        stall(cluster, failure);

    bool soon = !estate->stalled && (builder->login_short || (unseen && !estate->built));

    builder->heads_due_ms = daemon_now_ms() + (soon ? timing->guest_poll_ms : timing->idle_poll_ms);
}

static void upgrade_a_pool(Cluster *cluster)
{
    g_autoptr(Error) err = NULL;

    if (!upgrades_start_next(cluster, &err) && err->kind != ERR_CONFLICT && !is_called_off(cluster))
        stall(cluster, err);
}

/* No pass will run again, so whatever was under way ends here. */
static void stop_the_loop(Cluster *cluster)
{
    World *world = cluster->world;
    const GPtrArray *lists[] = {world->stops,      world->repairs, world->healths,
                                world->casualties, world->berths,  world->supplies};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        EACH (Row, row, lists[i])
            row->retired = true;
    }
    EACH (SetView, set, world->sets) {
        if (set->update)
            set->update->row.retired = true;
    }
    if (service_is_live(world->service)) {
        world->service->step = SERVICE_ENDED;
        world->service->cancelled = true;
        world->service->ended_ms = daemon_now_ms();
        text_set(&world->service->why, "the cluster was terminated");
    }
    if (world->group)
        ((Row *)world->group)->retired = true;
    if (rollout_is_live(world->rollout)) {
        world->rollout->result = RESULT_CANCELLED;
        world->rollout->ended_ms = daemon_now_ms();
        world->rollout->losing = 0;
        text_set(&world->rollout->why, "the cluster was terminated");
    }
    world->estate->built = false;
    cluster_save(cluster, NULL, NULL);
    spool_follow(cluster->spool, false);
}

static void forget_machines(Cluster *cluster)
{
    World *world = cluster->world;

    row_set_json(&world->estate->heads, NULL);
    EACH (SetView, set, world->sets)
        world_see_instances(world, set, g_ptr_array_new(), daemon_now_ms());
}

static void demolish(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;
    g_autoptr(Error) err = NULL;

    stop_the_loop(cluster);
    step_settle(cluster);
    if (!clear_away(cluster, NULL, &err)) {
        if (!cluster->leaving)
            stall(cluster, err);
        return;
    }
    forget_machines(cluster);
    estate->state = CLUSTER_TERMINATED;
    estate->ended_ms = daemon_now_ms();
    text_set(&estate->why, NULL);
    cluster_save(cluster, "terminated", "its machines and addresses have been released");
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

/* The loop's side */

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
        stall(cluster, err);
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
        fail(cluster, awaited);
    }
}

static void tend_living(Cluster *cluster)
{
    const Estate *estate = cluster->world->estate;

    upgrades_follow(cluster);

    bool drawn = is_drawn(cluster), free = !estate->stalled && !estate->heads_in_service;

    if (!drawn && free)
        start(cluster, build);
    else if ((drawn || estate->built) && daemon_now_ms() >= cluster->builder->heads_due_ms)
        start(cluster, watch_heads);
    else if (free && estate->leaving_pools && *estate->leaving_pools)
        drop_leaving_pool(cluster);
    else if (free && estate->state != CLUSTER_RUNNING)
        await_service(cluster);
    else if (free && upgrades_are_due(cluster))
        start(cluster, upgrade_a_pool);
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
            start(cluster, demolish);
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

static bool write_image(Cluster *cluster, const Resource *set, Error **err)
{
    static const char PATH[] = "properties.virtualMachineProfile.storageProfile.imageReference";
    g_autoptr(json_t) found = await_get(cluster->azure, set->id, err);
    g_autofree char *present = image_from_reference(json_at(found, PATH));
    g_autofree char *wanted = image_from_reference(json_at(set->body, PATH));
    g_autoptr(json_t) body =
        json_pack("{s{s{s{sO}}}}", "properties", "virtualMachineProfile", "storageProfile",
                  "imageReference", json_at(set->body, PATH));
    AzureRequest request = {"change the login nodes' image", "PATCH", set->id, .body = body};

    return found && (image_equal(present, wanted) ||
                     await_change(cluster->azure, &request,
                                  daemon_now_ms() + cluster->world->timing.cloud_timeout_ms, err));
}

bool builder_ensure(Cluster *cluster, ResourceKind kind, Error **err)
{
    g_autoptr(GPtrArray) blueprint = builder_blueprint(cluster);
    const Resource *resource = blueprint_find(blueprint, kind);

    return !resource || (step_ensure(cluster, resource, err) &&
                         (kind != RESOURCE_LOGIN_SET || write_image(cluster, resource, err)));
}

bool builder_delete(Cluster *cluster, ResourceKind kind, Error **err)
{
    g_autofree char *id = builder_resource_id(cluster, kind);

    g_assert(!resource_is_for_keeps(kind));
    return !id || step_delete(cluster, kind, id, err);
}
