#include "cloud/cloud.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cloud/events.h"
#include "cloud/faults.h"
#include "cloud/identity.h"
#include "cloud/instance.h"
#include "cloud/jobs.h"
#include "cloud/listing.h"
#include "cloud/manager.h"
#include "cloud/metadata.h"
#include "cloud/network.h"
#include "cloud/operation.h"
#include "cloud/outside.h"
#include "cloud/scale_set.h"
#include "cloud/throttle.h"
#include "cloud/tls.h"
#include "cloud/webhook.h"
#include "cloud/words.h"
#include "common/each.h"

static void lone_vm_free(void *arg)
{
    LoneVm *vm = arg;

    g_free(vm->name);
    g_free(vm->vm_id);
    g_free(vm->address);
    g_free(vm);
}

/* The file is made anew, so that a secret never inherits an old file's permissions. */
static bool publish(const char *directory, const char *name, const char *text, mode_t mode,
                    Error **err)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);

    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);

    if (!written)
        error_set(err, ERR_FAILED, "Check that the folder exists and has room.",
                  "cannot write %s: %s", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return written;
}

static bool open_doors(Cloud *cloud, const CloudConfig *config, Error **err)
{
    const char *address = config->address;
    const char *directory = config->directory;
    g_autofree char *ca_pem = NULL;
    struct in_addr parsed;

    if (inet_pton(AF_INET, address, &parsed) != 1) {
        error_set(err, ERR_INVALID, "Give one such as 127.0.0.1.",
                  "\"%.40s\" is not an IPv4 address", address);
        return false;
    }
    cloud->tls = tls_context_new(address, &ca_pem, err);
    if (!cloud->tls)
        return false;
    cloud->manager = server_open(cloud->loop, address, config->https_port, cloud->tls,
                                 manager_serve, cloud, err);
    if (!cloud->manager)
        return false;
    cloud->metadata =
        server_open(cloud->loop, address, config->metadata_port, NULL, metadata_serve, cloud, err);
    if (!cloud->metadata)
        return false;
    cloud->outside = server_open(cloud->loop, address, 0, cloud->tls, outside_serve, cloud, err);
    if (!cloud->outside)
        return false;
    cloud->webhook = server_open(cloud->loop, "127.0.0.1", 0, NULL, webhook_serve, cloud, err);
    if (!cloud->webhook)
        return false;

    g_autofree char *webhook = webhook_url(cloud);

    return publish(directory, "webhook-url", webhook, 0600, err) &&
           publish(directory, "ca.pem", ca_pem, 0644, err) &&
           publish(directory, "client-secret", identity_client_secret(cloud->identity), 0600,
                   err) &&
           publish(directory, "federated-token", identity_federated_token(cloud->identity), 0600,
                   err);
}

Cloud *cloud_new(struct event_base *loop, const CloudConfig *config, Hypervisor *hypervisor,
                 Error **err)
{
    Cloud *cloud = g_new(Cloud, 1);

    *cloud = (Cloud){
        .loop = loop,
        .hypervisor = hypervisor,
        .identity = identity_new(cloud),
        .signing_key = random_text(64),
        .sets = g_ptr_array_new_with_free_func((GDestroyNotify)scale_set_free),
        .resources = g_ptr_array_new_with_free_func((GDestroyNotify)resource_free),
        .lone_vms = g_ptr_array_new_with_free_func(lone_vm_free),
        .operations =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)operation_free),
        .buckets = throttle_new(),
        .faults = faults_new(),
        .events = events_new(),
        .calls = json_array(),
        .reports = json_array(),
        .messages = json_array(),
    };
    settings_init(&cloud->settings);
    resource_put(cloud, &TYPE_GROUP, GROUP_ID, json_object());
    network_add_site(cloud);
    if (!open_doors(cloud, config, err))
        g_clear_pointer(&cloud, cloud_free);
    return cloud;
}

void cloud_free(Cloud *cloud)
{
    if (!cloud)
        return;
    server_close(cloud->manager);
    server_close(cloud->outside);
    server_close(cloud->metadata);
    server_close(cloud->webhook);
    SSL_CTX_free(cloud->tls);
    g_clear_pointer(&cloud->sampler, event_free);
    g_clear_pointer(&cloud->sweeper, event_free);
    g_ptr_array_unref(cloud->sets);
    g_ptr_array_unref(cloud->resources);
    g_ptr_array_unref(cloud->lone_vms);
    g_ptr_array_unref(cloud->faults);
    g_hash_table_unref(cloud->operations);
    g_hash_table_unref(cloud->buckets);
    g_ptr_array_unref(cloud->events);
    json_decref(cloud->calls);
    json_decref(cloud->reports);
    json_decref(cloud->messages);
    identity_free(cloud->identity);
    settings_clear(&cloud->settings);
    g_free(cloud->signing_key);
    g_free(cloud);
}

const char *cloud_url(const Cloud *cloud)
{
    return server_url(cloud->manager);
}

const char *cloud_metadata_url(const Cloud *cloud)
{
    return server_url(cloud->metadata);
}

void cloud_add_scale_set(Cloud *cloud, const char *name, int instances, bool gallery_image)
{
    ScaleSet *set = scale_set_add_demo(cloud, name, gallery_image);

    for (int i = 0; i < instances; i++)
        scale_set_grow(set, image_first(), NULL);
    set->revision = 1;
}

void cloud_tag_scale_set(Cloud *cloud, const char *name, const char *tag, const char *value)
{
    g_autofree char *id = g_strconcat(GROUP_ID "/providers/" SET_TYPE "/", name, NULL);

    json_object_set_new(json_at(scale_set_find(cloud, id)->model, "tags"), tag, json_text(value));
}

void cloud_add_vm(Cloud *cloud, const char *name, const char *vm_id, const char *address)
{
    LoneVm *vm = g_new(LoneVm, 1);

    *vm = (LoneVm){g_strdup(name), g_strdup(vm_id), g_strdup(address)};
    g_ptr_array_add(cloud->lone_vms, vm);
}

static Instance *find_by_vm_id(const Cloud *cloud, const char *vm_id)
{
    return instance_find(cloud, G_STRUCT_OFFSET(Instance, vm_id), vm_id);
}

bool cloud_delete_instance(Cloud *cloud, const char *vm_id)
{
    Instance *instance = find_by_vm_id(cloud, vm_id);

    if (instance)
        instance_delete(instance);
    return instance != NULL;
}

static void maintain_instance(Instance *instance)
{
    if (instance->parked)
        events_end_started(instance);
    else if (!instance->deleting)
        jobs_add(instance, &(Job){.verb = VERB_RESTART, .announced = true});
}

bool cloud_maintain_instance(Cloud *cloud, const char *vm_id, int64_t notice_ms)
{
    Instance *instance = find_by_vm_id(cloud, vm_id);

    if (instance)
        events_raise(instance, EVENT_MAINTENANCE, notice_ms, maintain_instance);
    return instance != NULL;
}

bool cloud_evict_instance(Cloud *cloud, const char *vm_id, int64_t notice_ms)
{
    Instance *instance = find_by_vm_id(cloud, vm_id);

    if (instance)
        events_raise(instance, EVENT_EVICTION, notice_ms, instance_evict);
    return instance != NULL;
}

bool cloud_set(Cloud *cloud, const char *name, const char *value, Error **err)
{
    if (!settings_change(&cloud->settings, name, value, err))
        return false;
    EACH (ScaleSet, set, cloud->sets)
        scale_set_follow_setting(set, name);
    listing_follow_setting(cloud);
    return true;
}

json_t *cloud_settings(const Cloud *cloud)
{
    return settings_describe(&cloud->settings);
}

json_t *cloud_calls(const Cloud *cloud)
{
    return json_deep_copy(cloud->calls);
}

static json_t *summarise_instance(const Instance *instance)
{
    return json_pack("{ss ss ss ss? ss ss sb si}", "instance_id", instance->instance_id, "vm_id",
                     instance->vm_id, "computer_name", instance->computer_name, "address",
                     instance->address, "image", instance->disk.image->version, "model_image",
                     instance->model_image->version, "latest_model_applied",
                     instance_is_current(instance), "disks_replaced", instance->disks_replaced);
}

static json_t *summarise_set(const ScaleSet *set)
{
    const json_t *reference = json_at(set->model, MODEL_IMAGE);
    g_autofree char *reference_name = reference_text(reference);
    json_t *instances = json_array();

    EACH (const Instance, instance, set->instances)
        json_array_append_new(instances, summarise_instance(instance));
    return json_pack("{ss ss ss ss so so}", "name", set->name, "id", set->id, "image",
                     reference_version(reference), "image_reference", reference_name, "etag",
                     json_textf("\"%d\"", set->revision), "instances", instances);
}

json_t *cloud_scale_sets(const Cloud *cloud)
{
    json_t *sets = json_array();

    EACH (const ScaleSet, set, cloud->sets) {
        if (!set->lone)
            json_array_append_new(sets, summarise_set(set));
    }
    return sets;
}
