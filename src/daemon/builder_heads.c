/* builder_heads.c - keeping track of the scheduler and the login nodes */
#include "daemon/builder_parts.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "core/image_reference.h"
#include "daemon/await.h"

enum { MOST_LOGIN_TRIES = 3 };

/* It goes on to command lines and into /etc/hosts. */
static const char *address_at(const json_t *root, const char *path)
{
    const char *text = json_text_at(root, path);

    return text && g_hostname_is_ip_address(text) ? text : NULL;
}

static const json_t *known_head(const Estate *estate, const char *vm_id)
{
    JSON_EACH (head, estate->heads) {
        if (text_equal(json_text_at(head, "vm_id"), vm_id))
            return head;
    }
    return NULL;
}

static char *scheduler_address(Cluster *cluster, const char *vm_id, Error **err)
{
    const char *known = json_text_at(known_head(cluster->world->estate, vm_id), "address");

    if (known)
        return g_strdup(known);

    g_autofree char *id = builder_resource_id(cluster, RESOURCE_INTERFACE);
    g_autoptr(json_t) interface = await_get(cluster->azure, id, err);
    const char *address =
        address_at(json_array_get(json_at(interface, "properties.ipConfigurations"), 0),
                   "properties.privateIPAddress");

    if (interface && !address)
        error_set(err, ERR_TRANSIENT, NULL, "the scheduler's interface has no address");
    return g_strdup(address);
}

/* A VM that is not there, or is not ours, is no head. */
static bool see_scheduler(Cluster *cluster, json_t *heads, Error **err)
{
    g_autofree char *id = builder_resource_id(cluster, RESOURCE_SCHEDULER);
    g_autoptr(Error) failure = NULL;
    g_autoptr(json_t) vm = await_get(cluster->azure, id, &failure);

    if (failure && failure->kind != ERR_NOT_FOUND) {
        error_set(err, failure->kind, failure->remedy, "%s", failure->cause);
        return false;
    }
    if (!resource_is_ours(RESOURCE_SCHEDULER, vm, cluster->world->estate->id) ||
        !json_text_at(vm, "properties.vmId"))
        return true;

    g_autofree char *vm_id = g_ascii_strdown(json_text_at(vm, "properties.vmId"), -1);
    g_autofree char *image =
        image_from_reference(json_at(vm, "properties.storageProfile.imageReference"));
    g_autofree char *address = scheduler_address(cluster, vm_id, err);

    if (address)
        json_array_append_new(heads, json_pack("{sb ss so ss so}", "scheduler", true, "name",
                                               strrchr(id, '/') + 1, "vm_id", json_text(vm_id),
                                               "address", address, "image", json_text(image)));
    return address != NULL;
}

static const char *public_address(const json_t *addresses, const Instance *instance)
{
    g_autofree char *mark = g_strconcat("/virtualMachines/", instance->instance_id, "/", NULL);

    JSON_EACH (address, addresses) {
        const char *id = json_text_at(address, "id");

        if (id && strcasestr(id, mark))
            return address_at(address, "properties.ipAddress");
    }
    return NULL;
}

/* A VM keeps its name for life, and a new one takes the lowest number that is free. */
static char *login_name(const Cluster *cluster, const Instance *instance, char ***taken)
{
    char *name =
        g_strdup(json_text_at(known_head(cluster->world->estate, instance->vm_id), "name"));

    if (name)
        return name;
    for (int number = 1; !name || text_listed(*taken, name); number++)
        text_setf(&name, "%s-login-%d", cluster->spec->name, number);
    text_append(taken, name);
    return name;
}

static bool is_head(const Estate *estate, const Instance *instance)
{
    return instance->address && instance->state != INSTANCE_DELETING &&
           (instance->state == INSTANCE_READY || known_head(estate, instance->vm_id));
}

static bool see_login(Cluster *cluster, json_t *heads, Error **err)
{
    const Estate *estate = cluster->world->estate;
    const ManagedSpec *managed = cluster->spec->managed;

    if (managed->login_max == 0 || !estate_has_made(estate, managed->login_set))
        return true;

    g_autofree char *path = g_strconcat(managed->login_set, "/publicipaddresses", NULL);
    g_autoptr(GPtrArray) instances = await_instances(cluster->azure, managed->login_set, err);
    bool public = instances && *managed->network.login_from;
    g_autoptr(json_t) addresses = public ? await_list(cluster->azure, path, NULL, err) : NULL;
    g_auto(GStrv) taken = NULL;

    if (!instances || (public && !addresses))
        return false;
    EACH (const Instance, instance, instances) {
        if (is_head(estate, instance) && known_head(estate, instance->vm_id))
            text_append(&taken, json_text_at(known_head(estate, instance->vm_id), "name"));
    }
    EACH (const Instance, instance, instances) {
        if (!is_head(estate, instance))
            continue;

        g_autofree char *name = login_name(cluster, instance, &taken);

        json_array_append_new(
            heads, json_pack("{ss ss ss so so ss}", "name", name, "vm_id", instance->vm_id,
                             "address", instance->address, "public_address",
                             json_text(public_address(addresses, instance)), "image",
                             json_text(instance->image), "instance_id", instance->instance_id));
    }
    return true;
}

bool builder_see_heads(Cluster *cluster, Error **err)
{
    Estate *estate = cluster->world->estate;
    g_autoptr(json_t) heads = json_array();

    if (!see_scheduler(cluster, heads, err) || !see_login(cluster, heads, err))
        return false;
    if (!json_equal(heads, estate->heads))
        row_set_json(&estate->heads, g_steal_pointer(&heads));
    cluster_find_scheduler(cluster);
    cluster_save(cluster, NULL, NULL);
    return true;
}

static bool change_login(Cluster *cluster, const AzureRequest *request, Error **err)
{
    Estate *estate = cluster->world->estate;

    if (estate->login_tries >= 2 * MOST_LOGIN_TRIES) {
        error_set(err, ERR_FAILED, "The activity log of their scale set says why.",
                  "the login nodes have failed to start %d times", MOST_LOGIN_TRIES);
        return false;
    }
    estate->login_tries++;
    cluster_save(cluster, "building", request->what);
    return await_change(cluster->azure, request,
                        daemon_now_ms() + cluster->world->timing.cloud_timeout_ms, err);
}

/* Those that never started, and then the newest of those beyond the most. */
static json_t *unwanted_instances(const Estate *estate, const GPtrArray *instances, int most)
{
    json_t *ids = json_array();
    int kept = 0;

    EACH (const Instance, instance, instances) {
        bool stillborn = instance->state == INSTANCE_FAILED && !known_head(estate, instance->vm_id);

        if (instance->state != INSTANCE_DELETING && (stillborn || ++kept > most))
            json_array_append_new(ids, json_text(instance->instance_id));
    }
    return ids;
}

bool login_upkeep(Cluster *cluster, Error **err)
{
    Estate *estate = cluster->world->estate;
    const ManagedSpec *managed = cluster->spec->managed;
    int heads = MAX((int)json_array_size(estate->heads) - 1, 0);

    cluster->builder->login_short = heads < managed->login_min || heads > managed->login_max;
    if (!cluster->builder->login_short) {
        estate->login_tries = 0;
        return true;
    }

    g_autoptr(json_t) set = await_get(cluster->azure, managed->login_set, err);
    g_autoptr(GPtrArray) instances =
        set ? await_instances(cluster->azure, managed->login_set, err) : NULL;

    if (!instances || !resource_is_ours(RESOURCE_LOGIN_SET, set, estate->id))
        return instances != NULL;

    g_autoptr(json_t) unwanted =
        json_pack("{so}", "instanceIds", unwanted_instances(estate, instances, managed->login_max));
    g_autoptr(json_t) growth = json_pack("{s{si}}", "sku", "capacity", managed->login_min);
    g_autofree char *delete = g_strconcat(managed->login_set, "/delete", NULL);

    if (json_array_size(json_at(unwanted, "instanceIds")) > 0)
        return change_login(
            cluster, &(AzureRequest){"remove login nodes", "POST", delete, .body = unwanted}, err);
    if (json_int_at(set, "sku.capacity") < managed->login_min)
        return change_login(cluster,
                            &(AzureRequest){"add login nodes", "PATCH", managed->login_set,
                                            .body = growth, .if_match = json_text_at(set, "etag")},
                            err);
    return true;
}
