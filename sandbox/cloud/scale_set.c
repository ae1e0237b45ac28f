#include "cloud/scale_set.h"

#include <string.h>

#include "cloud/address.h"
#include "cloud/faults.h"
#include "cloud/instance.h"
#include "cloud/jobs.h"
#include "cloud/listing.h"
#include "cloud/network.h"
#include "cloud/words.h"
#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"

enum { ROLLING_BATCH_PERCENT = 20 };

static const char *const SET_SETTINGS[] = {"upgrade-mode", "auto-repairs", "auto-os-upgrade",
                                           "boot-diagnostics"};

static json_t *os_profile_new(const char *set_name)
{
    g_autoptr(GString) prefix = g_string_new(NULL);

    for (const char *c = set_name; *c; c++) {
        if (g_ascii_isalnum(*c))
            g_string_append_c(prefix, *c);
    }
    return json_pack("{ss ss s{sb sb} s[]}", "computerNamePrefix", prefix->str, "adminUsername",
                     "azureuser", "linuxConfiguration", "disablePasswordAuthentication", true,
                     "provisionVMAgent", true, "secrets");
}

static json_t *storage_profile_new(bool gallery_image)
{
    const Image *image = image_first();

    return json_pack("{s{ss ss ss s{ss} si} so}", "osDisk", "osType", "Linux", "createOption",
                     "FromImage", "caching", "ReadWrite", "managedDisk", "storageAccountType",
                     "Premium_LRS", "diskSizeGB", 30, "imageReference",
                     reference_new(gallery_image, image->family, image->version));
}

static json_t *network_profile_new(void)
{
    json_t *address = json_pack("{ss s{s{ss} ss}}", "name", "ipconfig", "properties", "subnet",
                                "id", SUBNET_ID, "privateIPAddressVersion", "IPv4");

    return json_pack("{s[{ss s{sb s[o]}}]}", "networkInterfaceConfigurations", "name", "nic",
                     "properties", "primary", true, "ipConfigurations", address);
}

static json_t *model_new(const char *name, bool gallery_image)
{
    json_t *model =
        json_pack("{s{} s{ss ss} s{sb sb}}", "tags", "sku", "name", VM_SIZE, "tier", "Standard",
                  "properties", "singlePlacementGroup", true, "overprovision", false);

    document_put(model, MODEL_PROFILE ".osProfile", os_profile_new(name));
    document_put(model, MODEL_PROFILE ".storageProfile", storage_profile_new(gallery_image));
    document_put(model, MODEL_PROFILE ".networkProfile", network_profile_new());
    return model;
}

ScaleSet *scale_set_add(Cloud *cloud, const char *id, json_t *model)
{
    const char *group = id + strlen(SUBSCRIPTION_ID "/resourceGroups/");
    ScaleSet *set = g_new(ScaleSet, 1);

    *set = (ScaleSet){
        .cloud = cloud,
        .name = g_path_get_basename(id),
        .id = g_strdup(id),
        .unique_id = g_uuid_string_random(),
        .group = g_strndup(group, strcspn(group, "/")),
        .ordered = true,
        .model = model,
        .revision = 1,
        .created_ms = clock_now_ms(),
        .instances = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free),
    };
    g_ptr_array_add(cloud->sets, set);
    return set;
}

ScaleSet *scale_set_add_demo(Cloud *cloud, const char *name, bool gallery_image)
{
    g_autofree char *id = g_strconcat(GROUP_ID "/providers/" SET_TYPE "/", name, NULL);
    ScaleSet *set = scale_set_add(cloud, id, model_new(name, gallery_image));

    set->ordered = false;
    for (size_t i = 0; i < G_N_ELEMENTS(SET_SETTINGS); i++)
        scale_set_follow_setting(set, SET_SETTINGS[i]);
    return set;
}

void scale_set_free(ScaleSet *set)
{
    listing_forget(set);
    g_ptr_array_unref(set->instances);
    g_queue_clear(&set->freed_ids);
    json_decref(set->model);
    g_free(set->name);
    g_free(set->id);
    g_free(set->unique_id);
    g_free(set->group);
    g_free(set);
}

ScaleSet *scale_set_find(const Cloud *cloud, const char *id)
{
    EACH (ScaleSet, set, cloud->sets) {
        if (same_name(set->id, id))
            return set;
    }
    return NULL;
}

bool model_is_spot(const json_t *model)
{
    const char *priority = json_text_at(model, MODEL_PROFILE ".priority");

    return priority && !same_name(priority, "Regular");
}

json_t *model_interface(const json_t *model)
{
    return json_array_get(
        json_at(model, MODEL_PROFILE ".networkProfile.networkInterfaceConfigurations"), 0);
}

json_t *model_ip_configuration(const json_t *model)
{
    return json_array_get(json_at(model_interface(model), "properties.ipConfigurations"), 0);
}

void scale_set_follow_setting(ScaleSet *set, const char *name)
{
    const char *value = settings_text(&set->cloud->settings, name);
    json_t *on = json_boolean(text_equal(value, "on"));

    if (text_equal(name, "upgrade-mode")) {
        document_put(set->model, "properties.upgradePolicy.mode", json_string(value));
    } else if (text_equal(name, "auto-repairs")) {
        document_put(set->model, "properties.automaticRepairsPolicy.enabled", on);
    } else if (text_equal(name, "auto-os-upgrade")) {
        document_put(set->model,
                     "properties.upgradePolicy.automaticOSUpgradePolicy.enableAutomaticOSUpgrade",
                     on);
    } else if (text_equal(name, "boot-diagnostics")) {
        document_put(set->model, MODEL_PROFILE "." PROFILE_DIAGNOSTICS, on);
        EACH (Instance, instance, set->instances)
            document_put(instance->model, "profile." PROFILE_DIAGNOSTICS, on);
    }
}

static bool has_mode(const ScaleSet *set, const char *mode)
{
    return same_name(json_text_at(set->model, "properties.upgradePolicy.mode"), mode);
}

void scale_set_write_model(ScaleSet *set, json_t *model, Operation *operation)
{
    bool new_image = !json_equal(json_at(set->model, MODEL_IMAGE), json_at(model, MODEL_IMAGE));

    json_decref(set->model);
    set->model = model;
    set->revision++;
    EACH (Instance, instance, set->instances) {
        instance->due = !has_mode(set, "Manual") && !instance->protected_from_actions &&
                        !instance_is_current(instance);
    }
    scale_set_roll(set, operation);
    if (new_image && scale_set_room(set, 1) > 0 &&
        faults_take(set->cloud, FAULT_SCALE_OUT_ON_MODEL_CHANGE))
        scale_set_grow(set, scale_set_image(set), NULL);
}

void scale_set_roll(ScaleSet *set, Operation *operation)
{
    int room = has_mode(set, "Rolling")
                   ? MAX(1, scale_set_capacity(set) * ROLLING_BATCH_PERCENT / 100)
                   : G_MAXINT;

    EACH (const Instance, instance, set->instances)
        room -= jobs_running(instance) != VERB_NONE;
    EACH (Instance, instance, set->instances) {
        if (instance->due && !instance->deleting && room-- > 0) {
            instance->due = false;
            jobs_add(instance, &(Job){.verb = VERB_UPGRADE, .operation = operation});
        }
    }
}

const Image *scale_set_image(const ScaleSet *set)
{
    return reference_resolve(json_at(set->model, MODEL_IMAGE), &set->cloud->settings);
}

json_t *scale_set_instance_model(const ScaleSet *set)
{
    return json_pack("{ss so}", "size", json_text_at(set->model, "sku.name"), "profile",
                     json_deep_copy(json_at(set->model, MODEL_PROFILE)));
}

int scale_set_capacity(const ScaleSet *set)
{
    int capacity = 0;

    EACH (const Instance, instance, set->instances)
        capacity += !instance->deleting;
    return capacity;
}

int scale_set_room(const ScaleSet *set, int wanted)
{
    const char *id = json_text_at(model_ip_configuration(set->model), "properties.subnet.id");

    if (set->deleting)
        return 0;
    if (!set->ordered)
        return wanted;

    g_autoptr(GPtrArray) addresses =
        subnet_free_addresses(resource_find(set->cloud, &TYPE_SUBNET, id), wanted);

    return (int)addresses->len;
}

/* 0, 3, 4, 11, 13, ...: with gaps, and soon past the digits of base 36. */
static int next_number(ScaleSet *set)
{
    static const int OFFSETS[] = {0, 3, 4, 11};
    enum { PERIOD = 13, PER_PERIOD = G_N_ELEMENTS(OFFSETS) };

    if (set->cloud->settings.ids_reused && !g_queue_is_empty(&set->freed_ids))
        return GPOINTER_TO_INT(g_queue_pop_tail(&set->freed_ids));

    int index = set->ids_issued++;

    return index / PER_PERIOD * PERIOD + OFFSETS[index % PER_PERIOD];
}

static int by_number(const void *a, const void *b)
{
    return (*(Instance *const *)a)->number - (*(Instance *const *)b)->number;
}

void scale_set_grow(ScaleSet *set, const Image *image, Operation *operation)
{
    Instance *instance = instance_new(set, next_number(set), image);

    g_ptr_array_add(set->instances, instance);
    g_ptr_array_sort(set->instances, by_number);
    /* A write that has an operation has already counted. */
    set->revision += !operation;
    jobs_add(instance, &(Job){.verb = VERB_CREATE, .operation = operation});
}

void scale_set_shrink(ScaleSet *set, int capacity, Operation *operation)
{
    for (unsigned i = set->instances->len; i-- > 0 && scale_set_capacity(set) > capacity;) {
        Instance *instance = set->instances->pdata[i];

        if (!instance->deleting && !instance->protected_from_scale_in &&
            !instance->protected_from_actions)
            jobs_add(instance, &(Job){.verb = VERB_DELETE, .operation = operation});
    }
}

Instance *scale_set_instance(const ScaleSet *set, const char *instance_id)
{
    EACH (Instance, instance, set->instances) {
        if (text_equal(instance->instance_id, instance_id))
            return instance;
    }
    return NULL;
}

void scale_set_forget(ScaleSet *set, Instance *instance)
{
    g_queue_push_tail(&set->freed_ids, GINT_TO_POINTER(instance->number));
    g_ptr_array_remove(set->instances, instance);
}
