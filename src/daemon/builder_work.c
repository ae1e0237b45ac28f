/* builder_work.c - what the builder's task does: a whole blueprint, up or down */
#include "daemon/builder_parts.h"

#include <string.h>

#include "common/each.h"
#include "common/log.h"
#include "common/text.h"
#include "core/image.h"
#include "core/image_reference.h"
#include "core/message.h"
#include "core/rollout.h"
#include "core/service.h"
#include "daemon/await.h"

/* A cluster that is in service stays Running, whatever becomes of a change to it. */
void builder_fail(Cluster *cluster, const Error *failure)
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

void builder_stall(Cluster *cluster, const Error *failure)
{
    Estate *estate = cluster->world->estate;
    g_autofree char *remedy = g_strdup_printf(
        "%s `pitcrew cluster %s` tries again.", failure->remedy ? failure->remedy : "",
        estate->state == CLUSTER_TERMINATING ? "terminate" : "apply");

    estate->stalled = true;
    builder_fail(cluster, &(Error){failure->kind, failure->cause, g_strchug(remedy)});
}

static bool is_called_off(const Cluster *cluster)
{
    return cluster->leaving || cluster->world->estate->state >= CLUSTER_TERMINATING;
}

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

void work_build(Cluster *cluster)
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
        builder_stall(cluster, err);
        return;
    }
    g_free(estate->drawn);
    estate->drawn = blueprint_digest(blueprint);
    estate->since_ms = daemon_now_ms();
    cluster->builder->heads_due_ms = 0;
    text_set(&estate->why, NULL);
    cluster_save(cluster, NULL, NULL);
}

void work_watch_heads(Cluster *cluster)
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
        builder_stall(cluster, failure);

    bool soon = !estate->stalled && (builder->login_short || (unseen && !estate->built));

    builder->heads_due_ms = daemon_now_ms() + (soon ? timing->guest_poll_ms : timing->idle_poll_ms);
}

void work_upgrade_a_pool(Cluster *cluster)
{
    g_autoptr(Error) err = NULL;

    if (!upgrades_start_next(cluster, &err) && err->kind != ERR_CONFLICT && !is_called_off(cluster))
        builder_stall(cluster, err);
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

void work_demolish(Cluster *cluster)
{
    Estate *estate = cluster->world->estate;
    g_autoptr(Error) err = NULL;

    stop_the_loop(cluster);
    step_settle(cluster);
    if (!clear_away(cluster, NULL, &err)) {
        if (!cluster->leaving)
            builder_stall(cluster, err);
        return;
    }
    forget_machines(cluster);
    estate->state = CLUSTER_TERMINATED;
    estate->ended_ms = daemon_now_ms();
    text_set(&estate->why, NULL);
    cluster_save(cluster, "terminated", "its machines and addresses have been released");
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
