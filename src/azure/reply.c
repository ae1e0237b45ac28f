#include "azure/reply.h"

#include <arpa/inet.h>
#include <string.h>

#include "azure/fault.h"
#include "azure/profile.h"
#include "azure/url.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/image_reference.h"

#define NOT_AZURE "Check that azure.cloud or azure.endpoints names Azure Resource Manager."

enum { LONGEST_FIELD = 2000 };

bool reply_says(const json_t *root, const char *path, const char *word)
{
    const char *text = json_text_at(root, path);

    return text && g_ascii_strcasecmp(text, word) == 0;
}

static char *copy_at(const json_t *root, const char *path)
{
    const char *text = json_text_at(root, path);

    return text && *text ? text_line(text, LONGEST_FIELD) : NULL;
}

static InstanceState state_of(const json_t *properties)
{
    if (reply_says(properties, "provisioningState", "Succeeded"))
        return INSTANCE_READY;
    if (reply_says(properties, "provisioningState", "Failed") ||
        reply_says(properties, "provisioningState", "Canceled"))
        return INSTANCE_FAILED;
    if (reply_says(properties, "provisioningState", "Deleting"))
        return INSTANCE_DELETING;
    return INSTANCE_CHANGING;
}

ScaleSet *reply_scale_set(const json_t *body, Error **err)
{
    const json_t *properties = json_at(body, "properties");
    const json_t *storage = json_at(properties, "virtualMachineProfile.storageProfile");
    InstanceState state = state_of(properties);

    if (!json_is_object(properties) || !json_text_at(body, "id") ||
        !json_text_at(body, "location")) {
        error_set(err, ERR_FAILED, NOT_AZURE, "the reply does not describe a scale set");
        return NULL;
    }

    ScaleSet *set = g_new(ScaleSet, 1);

    *set = (ScaleSet){
        .id = g_strdup(json_text_at(body, "id")),
        .location = g_strdup(json_text_at(body, "location")),
        .size = copy_at(body, "sku.name"),
        .etag = copy_at(body, "etag"),
        .upgrade_mode = copy_at(properties, "upgradePolicy.mode"),
        .flexible = reply_says(properties, "orchestrationMode", "Flexible"),
        .automatic_os_upgrade = json_bool_at(
            properties, "upgradePolicy.automaticOSUpgradePolicy.enableAutomaticOSUpgrade"),
        .automatic_repairs = json_bool_at(properties, "automaticRepairsPolicy.enabled"),
        .overprovision = json_bool_at(properties, "overprovision"),
        .ephemeral_os_disk = json_at(storage, "osDisk.diffDiskSettings.option") != NULL,
        .spot = reply_says(properties, "virtualMachineProfile.priority", "Spot"),
        .capacity = (int)CLAMP(json_int_at(body, "sku.capacity"), 0, G_MAXINT),
        .updating = state == INSTANCE_CHANGING || state == INSTANCE_DELETING,
        .image = image_from_reference(json_at(storage, "imageReference")),
        .settings_hash = profile_hash(body),
        .settings = profile_of_set(body),
    };
    return set;
}

static char *pinned_image(const json_t *reference)
{
    g_autofree char *image = image_from_reference(reference);
    char *pinned = image_floats(image)
                       ? image_with_version(image, json_text_at(reference, "exactVersion"))
                       : NULL;

    return pinned ? pinned : g_steal_pointer(&image);
}

static bool is_running(const json_t *view)
{
    JSON_EACH (status, json_at(view, "statuses")) {
        if (reply_says(status, "code", "PowerState/running"))
            return true;
    }
    return false;
}

static Instance *instance_from(const json_t *item)
{
    const json_t *properties = json_at(item, "properties");
    const json_t *view = json_at(properties, "instanceView");
    char *given_name = copy_at(properties, "osProfile.computerName");
    Instance *instance = g_new(Instance, 1);

    *instance = (Instance){
        .vm_id = g_ascii_strdown(json_text_at(properties, "vmId"), -1),
        .instance_id = copy_at(item, "instanceId"),
        .computer_name = given_name ? given_name : copy_at(view, "computerName"),
        .image = pinned_image(json_at(properties, "storageProfile.imageReference")),
        .generation = copy_at(view, "hyperVGeneration"),
        .state = state_of(properties),
        .running = is_running(view),
        .latest_model = json_bool_at(properties, "latestModelApplied"),
        .own_model = reply_says(properties, "modelDefinitionApplied", "VirtualMachine"),
        .protected_vm = json_bool_at(properties, "protectionPolicy.protectFromScaleSetActions"),
        .settings = profile_of_instance(item),
    };
    return instance;
}

static bool is_vm_id(const char *text)
{
    size_t length = 0;

    while (text && (g_ascii_isalnum(text[length]) || (length > 0 && text[length] == '-')))
        length++;
    return length > 0 && length <= 64 && !text[length];
}

static bool is_left_out(const json_t *item)
{
    const char *instance_id = json_text_at(item, "instanceId");
    const json_t *properties = json_at(item, "properties");

    /* A Flexible set's members go by their names. */
    if (instance_id && !url_is_instance_id(instance_id) && reply_says(item, "name", instance_id))
        return true;
    return !json_at(properties, "vmId") && json_at(properties, "provisioningState") &&
           state_of(properties) != INSTANCE_READY;
}

static gboolean differs_from(void *key, void *value, void *settings)
{
    return !text_equal(value, g_hash_table_lookup(settings, key));
}

/* They are most of an instance's size, and a set's instances nearly always have the same. */
static void share_settings(Instance *instance, const Instance *other)
{
    if (!other || g_hash_table_size(instance->settings) != g_hash_table_size(other->settings) ||
        g_hash_table_find(instance->settings, differs_from, other->settings))
        return;
    g_hash_table_unref(instance->settings);
    instance->settings = g_hash_table_ref(other->settings);
}

GPtrArray *reply_instances(const json_t *items, Error **err)
{
    g_autoptr(GPtrArray) instances = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);

        if (is_left_out(item))
            continue;
        if (!url_is_instance_id(json_text_at(item, "instanceId")) ||
            !is_vm_id(json_text_at(item, "properties.vmId"))) {
            error_set(err, ERR_FAILED, NOT_AZURE,
                      "entry %zu in the list of instances lacks a usable instanceId or vmId",
                      i + 1);
            return NULL;
        }

        g_autoptr(Instance) instance = instance_from(item);

        /* Pages overlap when the set changes between them. */
        if (g_hash_table_contains(seen, instance->vm_id))
            continue;
        share_settings(instance, each_at(instances, instances->len - 1));
        g_hash_table_add(seen, instance->vm_id);
        g_ptr_array_add(instances, g_steal_pointer(&instance));
    }
    return g_steal_pointer(&instances);
}

static bool is_address(const char *text)
{
    struct in6_addr unused;

    return text &&
           (inet_pton(AF_INET, text, &unused) == 1 || inet_pton(AF_INET6, text, &unused) == 1);
}

static const char *primary_address(const json_t *interface)
{
    const json_t *configurations = json_at(interface, "properties.ipConfigurations");
    const json_t *chosen = json_array_get(configurations, 0);

    JSON_EACH (configuration, configurations) {
        if (json_bool_at(configuration, "properties.primary"))
            chosen = configuration;
    }
    return json_text_at(chosen, "properties.privateIPAddress");
}

static char *owner_of(const json_t *interface)
{
    static const char marker[] = "/virtualMachines/";
    const char *machine = json_text_at(interface, "properties.virtualMachine.id");
    const char *id = machine ? machine : json_text_at(interface, "id");
    const char *owner = NULL;

    /* The last one, since a resource group may have that name too. */
    while (id && (id = strcasestr(id, marker)))
        owner = ++id + strlen(marker) - 1;
    return owner ? g_strndup(owner, strcspn(owner, "/")) : NULL;
}

GHashTable *reply_addresses(const json_t *items)
{
    GHashTable *addresses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    JSON_EACH (interface, items) {
        const json_t *primary = json_at(interface, "properties.primary");
        const char *address = primary_address(interface);
        g_autofree char *owner = owner_of(interface);

        if (!url_is_instance_id(owner) || !is_address(address))
            continue;
        if (json_is_true(primary) || !g_hash_table_contains(addresses, owner))
            g_hash_table_replace(addresses, g_steal_pointer(&owner), g_strdup(address));
    }
    return addresses;
}

bool reply_operation(const json_t *body, bool *finished, char **failure, Error **err)
{
    bool canceled = reply_says(body, "status", "Canceled");
    bool failed = canceled || reply_says(body, "status", "Failed");

    if (!json_text_at(body, "status")) {
        error_set(err, ERR_FAILED, NOT_AZURE, "the reply does not give the operation's status");
        return false;
    }

    g_autofree char *why = failed ? fault_describe(json_at(body, "error")) : NULL;

    *finished = failed || reply_says(body, "status", "Succeeded");
    *failure = failed
                   ? g_strdup_printf("the operation %s: %s", canceled ? "was canceled" : "failed",
                                     why ? why : "Azure gave no reason")
                   : NULL;
    return true;
}
