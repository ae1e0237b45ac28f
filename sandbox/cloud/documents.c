#include "cloud/documents.h"

#include "cloud/instance.h"
#include "cloud/jobs.h"
#include "cloud/operation.h"
#include "cloud/scale_set.h"
#include "cloud/words.h"

static json_t *copy_at(const json_t *root, const char *path)
{
    return json_deep_copy(json_at(root, path));
}

static void add_etag(json_t *document, const Cloud *cloud, int revision)
{
    if (!cloud->settings.no_etags)
        json_object_set_new(document, "etag", json_textf("\"%d\"", revision));
}

static const char *set_state(const ScaleSet *set)
{
    if (set->deleting)
        return "Deleting";
    if (operation_is_running(set->operation))
        return set->ordered && set->revision == 1 ? "Creating" : "Updating";
    /* Azure shows how the latest operation ended. */
    return set->ordered && set->operation && set->operation->error ? "Failed" : "Succeeded";
}

json_t *set_document(const ScaleSet *set)
{
    const CloudSettings *settings = &set->cloud->settings;
    json_t *document = json_pack("{ss ss ss ss}", "name", set->name, "id", set->id, "type",
                                 SET_TYPE, "location", CLOUD_REGION);

    document_merge(document, set->model);
    document_put(document, "sku.capacity", json_integer(scale_set_capacity(set)));
    document_put(document, "properties.orchestrationMode",
                 json_string(settings_text(settings, "orchestration")));
    document_put(document, "properties.provisioningState", json_string(set_state(set)));
    document_put(document, "properties.uniqueId", json_string(set->unique_id));
    document_put(document, "properties.timeCreated", azure_time(set->created_ms));
    json_object_del(json_at(document, MODEL_PROFILE ".osProfile"), "customData");
    add_etag(document, set->cloud, set->revision);
    return document;
}

static const char *provisioning_state(const Instance *instance)
{
    if (instance->deleting)
        return "Deleting";
    switch (jobs_running(instance)) {
    case VERB_NONE:
        return instance->failure ? "Failed" : "Succeeded";
    case VERB_CREATE:
        return "Creating";
    default:
        return "Updating";
    }
}

static json_t *provisioning_status(const Instance *instance)
{
    const char *state = provisioning_state(instance);
    g_autofree char *lower = g_ascii_strdown(state, -1);
    json_t *status =
        json_pack("{so ss so so}", "code", json_textf("ProvisioningState/%s", lower), "level",
                  "Info", "displayStatus", json_textf("Provisioning %s", lower), "time",
                  azure_time(instance->changed_ms));

    if (same_name(state, "Failed")) {
        document_put(
            status, "code",
            json_textf("ProvisioningState/failed/%s", json_text_at(instance->failure, "code")));
        document_put(status, "level", json_string("Error"));
        document_put(status, "message", copy_at(instance->failure, "message"));
    }
    return status;
}

static json_t *power_status(const Instance *instance)
{
    static const char *const WORDS[] = {
        [POWER_STOPPED] = "stopped",         [POWER_STARTING] = "starting",
        [POWER_RUNNING] = "running",         [POWER_STOPPING] = "stopping",
        [POWER_DEALLOCATED] = "deallocated",
    };
    const char *word = WORDS[instance->power];

    return json_pack("{so ss so}", "code", json_textf("PowerState/%s", word), "level", "Info",
                     "displayStatus", json_textf("VM %s", word));
}

/* Azure was recorded calling the agent of a stopped VM ready. */
static json_t *agent_view(const Instance *instance)
{
    bool ready = !instance->disk.image->never_boots && !instance->disk_is_dud;

    return json_pack("{ss s[{ss ss ss}] s[]}", "vmAgentVersion", ready ? "2.11.1.4" : "Unknown",
                     "statuses", "code",
                     ready ? "ProvisioningState/succeeded" : "ProvisioningState/Unavailable",
                     "level", ready ? "Info" : "Warning", "displayStatus",
                     ready ? "Ready" : "Not Ready", "extensionHandlers");
}

json_t *instance_view_document(const Instance *instance)
{
    json_t *view =
        json_pack("{ss si si s[{ss}] ss s[oo]}", "placementGroupId", instance->set->unique_id,
                  "platformUpdateDomain", 0, "platformFaultDomain", 0, "disks", "name",
                  instance->disk_name, "hyperVGeneration", instance->disk.image->family->generation,
                  "statuses", provisioning_status(instance), power_status(instance));

    if (instance->power != POWER_DEALLOCATED) {
        document_put(view, "computerName", json_string(instance->computer_name));
        document_put(view, "vmAgent", agent_view(instance));
    }
    return view;
}

static json_t *storage_profile(const Instance *instance)
{
    json_t *storage = copy_at(instance->model, "profile.storageProfile");

    document_put(storage, "imageReference.exactVersion",
                 json_string(instance->model_image->version));
    document_put(storage, "osDisk.name", json_string(instance->disk_name));
    document_put(storage, "osDisk.managedDisk.id",
                 json_textf(SUBSCRIPTION_ID
                            "/resourceGroups/%s/providers/Microsoft.Compute/disks/%s",
                            instance->set->group, instance->disk_name));
    if (!json_at(storage, "dataDisks"))
        document_put(storage, "dataDisks", json_array());
    return storage;
}

static json_t *os_profile(const Instance *instance)
{
    json_t *profile = copy_at(instance->model, "profile.osProfile");

    json_object_del(profile, "computerNamePrefix");
    json_object_del(profile, "customData");
    document_put(profile, "computerName", json_string(instance->computer_name));
    return profile;
}

static const char *interface_name(const Instance *instance)
{
    return or_empty(json_text_at(model_interface(instance->set->model), "name"));
}

static json_t *interface_id(const Instance *instance)
{
    return json_textf("%s/networkInterfaces/%s", instance->id, interface_name(instance));
}

static json_t *instance_properties(const Instance *instance)
{
    json_t *properties =
        json_pack("{sb ss ss ss s{so} so so s{s[{so}]} so* so* so}", "latestModelApplied",
                  instance_is_current(instance), "modelDefinitionApplied",
                  instance->protected_from_actions ? "VirtualMachine" : "VirtualMachineScaleSet",
                  "provisioningState", provisioning_state(instance), "vmId", instance->vm_id,
                  "hardwareProfile", "vmSize", copy_at(instance->model, "size"), "storageProfile",
                  storage_profile(instance), "osProfile", os_profile(instance), "networkProfile",
                  "networkInterfaces", "id", interface_id(instance), "networkProfileConfiguration",
                  copy_at(instance->model, "profile.networkProfile"), "diagnosticsProfile",
                  copy_at(instance->model, "profile.diagnosticsProfile"), "timeCreated",
                  azure_time(instance->created_ms));

    if (instance->protected_from_scale_in || instance->protected_from_actions)
        document_put(properties, "protectionPolicy",
                     json_pack("{sb sb}", "protectFromScaleIn", instance->protected_from_scale_in,
                               "protectFromScaleSetActions", instance->protected_from_actions));
    return properties;
}

/* A Flexible set's members are ordinary VMs, of which its list says next to nothing. */
static json_t *flexible_member(const Instance *instance)
{
    g_autofree char *name = g_strdup_printf("%s_%.8s", instance->set->name, instance->vm_id);

    return json_pack("{ss so ss ss ss}", "name", name, "id",
                     json_textf(GROUP_ID "/providers/Microsoft.Compute/virtualMachines/%s", name),
                     "type", "Microsoft.Compute/virtualMachines", "location", CLOUD_REGION,
                     "instanceId", name);
}

json_t *instance_document(const Instance *instance, bool with_view)
{
    const Cloud *cloud = instance->set->cloud;

    if (cloud->settings.flexible)
        return flexible_member(instance);

    json_t *document =
        json_pack("{ss ss ss ss so* ss s{so ss} so}", "name", instance->name, "id", instance->id,
                  "type", SET_TYPE "/virtualMachines", "location", CLOUD_REGION, "tags",
                  copy_at(instance->set->model, "tags"), "instanceId", instance->instance_id, "sku",
                  "name", copy_at(instance->model, "size"), "tier", "Standard", "properties",
                  instance_properties(instance));

    if (with_view)
        document_put(document, "properties.instanceView", instance_view_document(instance));
    add_etag(document, cloud, instance->revision);
    return document;
}

static char *ip_configuration_id(const Instance *instance)
{
    return g_strdup_printf(
        "%s/networkInterfaces/%s/ipConfigurations/%s", instance->id, interface_name(instance),
        or_empty(json_text_at(model_ip_configuration(instance->set->model), "name")));
}

json_t *public_address_document(const Instance *instance)
{
    const char *name = or_empty(json_text_at(model_ip_configuration(instance->set->model),
                                             "properties.publicIPAddressConfiguration.name"));
    g_autofree char *owner = ip_configuration_id(instance);

    return json_pack("{ss so s{ss ss s{ss}}}", "name", name, "id",
                     json_textf("%s/publicIPAddresses/%s", owner, name), "properties",
                     "provisioningState", "Succeeded", "ipAddress", instance->public_address,
                     "ipConfiguration", "id", owner);
}

json_t *interface_document(const Instance *instance)
{
    const json_t *configuration = model_ip_configuration(instance->set->model);
    g_autofree char *id = ip_configuration_id(instance);
    json_t *address =
        json_pack("{so* ss s{ss ss ss ss sb so*}}", "name", copy_at(configuration, "name"), "id",
                  id, "properties", "provisioningState", "Succeeded", "privateIPAddress",
                  or_empty(instance->address), "privateIPAllocationMethod", "Dynamic",
                  "privateIPAddressVersion", "IPv4", "primary", true, "subnet",
                  copy_at(configuration, "properties.subnet"));

    if (instance->public_address) {
        g_autoptr(json_t) public = public_address_document(instance);

        document_put(address, "properties.publicIPAddress.id", copy_at(public, "id"));
    }
    return json_pack("{ss so s{ss sb s[o] s{ss}}}", "name", interface_name(instance), "id",
                     interface_id(instance), "properties", "provisioningState", "Succeeded",
                     "primary", true, "ipConfigurations", address, "virtualMachine", "id",
                     instance->id);
}

json_t *vm_document(const Instance *instance, bool with_view)
{
    const ScaleSet *set = instance->set;
    json_t *properties = copy_at(instance->model, "profile");
    json_t *document = json_pack("{ss ss ss ss so so}", "name", set->name, "id", set->id, "type",
                                 VM_TYPE, "location", CLOUD_REGION, "tags",
                                 copy_at(set->model, "tags"), "properties", properties);

    document_put(properties, "vmId", json_string(instance->vm_id));
    document_put(properties, "provisioningState", json_string(provisioning_state(instance)));
    document_put(properties, "timeCreated", azure_time(instance->created_ms));
    document_put(properties, "osProfile", os_profile(instance));
    document_put(properties, PROFILE_IMAGE ".exactVersion",
                 json_string(instance->model_image->version));
    if (with_view)
        document_put(properties, "instanceView", instance_view_document(instance));
    add_etag(document, set->cloud, set->revision);
    return document;
}
