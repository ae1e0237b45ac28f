/* Reading and writing a set's model. A write makes the whole new model, checks it, and only then
 * puts it in place. */
#include "cloud/api.h"

#include "cloud/deletion.h"
#include "cloud/documents.h"
#include "cloud/network.h"
#include "cloud/operation.h"
#include "cloud/profile.h"
#include "cloud/scale_set.h"
#include "cloud/shape.h"
#include "cloud/sizes.h"
#include "cloud/words.h"
#include "common/each.h"
#include "common/text.h"

#define MODEL_PREFIX MODEL_PROFILE ".osProfile.computerNamePrefix"
#define ONE_GROUP "properties.singlePlacementGroup"

enum { PLACEMENT_GROUP_CAPACITY = 100 };

/* The sandbox's sets have no data disks or extensions, so those are not here. */
static const char SET_SHAPE[] =
    "{" SHAPE_MACHINE_ENVELOPE "sku!:{name!:text tier:text capacity:int} properties!:{"
    "orchestrationMode:(Uniform|Flexible) overprovision:bool singlePlacementGroup:bool "
    "platformFaultDomainCount:int doNotRunExtensionsOnOverprovisionedVMs:bool zoneBalance:bool "
    "upgradePolicy!:{mode!:(Manual|Automatic|Rolling) rollingUpgradePolicy "
    "automaticOSUpgradePolicy:{enableAutomaticOSUpgrade:bool disableAutomaticRollback:bool}} "
    "automaticRepairsPolicy:{enabled:bool gracePeriod:text repairAction:text} scaleInPolicy "
    "spotRestorePolicy additionalCapabilities provisioningState uniqueId timeCreated "
    "virtualMachineProfile!:{" SHAPE_PROFILE "osProfile!:{" SHAPE_OS_PROFILE
    "computerNamePrefix!:text} storageProfile!:{" SHAPE_IMAGE SHAPE_OS_DISK "} "
    "networkProfile!:{networkInterfaceConfigurations!:[{name!:text properties!:{primary:bool "
    "enableAcceleratedNetworking:bool enableIPForwarding:bool disableTcpStateTracking:bool "
    "dnsSettings networkSecurityGroup:" SHAPE_REFERENCE " ipConfigurations!:[{name!:text "
    "properties!:{subnet!:" SHAPE_REFERENCE " primary:bool privateIPAddressVersion:(IPv4) "
    "publicIPAddressConfiguration:{name!:text sku:{name:(Standard) tier:text} properties:{"
    "idleTimeoutInMinutes:int publicIPAddressVersion:(IPv4) dnsSettings ipTags}}}}]}}]}}}}";

static void reply_set(const Call *call, int status, const ScaleSet *set)
{
    json_t *document = set_document(set);

    if (json_at(document, "etag"))
        reply_header(call->request, "ETag", "%s", json_text_at(document, "etag"));
    reply_json(call->request, status, document);
}

void api_get_set(const Call *call)
{
    reply_set(call, 200, call->set);
}

void api_list_sets(const Call *call)
{
    json_t *list = json_array();

    EACH (const ScaleSet, set, call->cloud->sets) {
        if (!set->lone && call_covers(call, set->id))
            json_array_append_new(list, set_document(set));
    }
    call_reply_page(call, list, NULL);
}

/* A PUT merges too: Azure was recorded keeping what one left out. */
static json_t *proposed_model(const Call *call)
{
    static const char *const READ_ONLY[] = {"provisioningState", "uniqueId", "timeCreated",
                                            "orchestrationMode"};
    json_t *model = call->set ? json_deep_copy(call->set->model)
                              : json_pack("{s{} s{sb sb}}", "tags", "properties",
                                          "singlePlacementGroup", true, "overprovision", true);
    g_autoptr(json_t) patch =
        json_pack("{sO* sO* sO*}", "tags", json_at(call->body, "tags"), "sku",
                  json_at(call->body, "sku"), "properties", json_at(call->body, "properties"));

    if (json_at(patch, "tags"))
        json_object_del(model, "tags");
    document_merge(model, patch);
    for (size_t i = 0; i < G_N_ELEMENTS(READ_ONLY); i++)
        json_object_del(json_at(model, "properties"), READ_ONLY[i]);
    json_object_del(json_at(model, "sku"), "capacity");
    json_object_del(json_at(model, MODEL_IMAGE), "exactVersion");
    return model;
}

static bool check_body(const Call *call)
{
    const json_t *capacity = json_at(call->body, "sku.capacity");
    const char *orchestration = json_text_at(call->body, "properties.orchestrationMode");

    if ((!call->set || call->set->ordered) && !shape_check(call, SET_SHAPE, call->set != NULL))
        return false;
    if (!call_check_envelope(call))
        return false;
    if (orchestration &&
        !same_name(orchestration, settings_text(&call->cloud->settings, "orchestration")))
        return call_refuse_change(call, "orchestrationMode");
    if (capacity && (!json_is_integer(capacity) || json_integer_value(capacity) < 0 ||
                     json_integer_value(capacity) > MAX_CAPACITY))
        return call_refuse_value(call, "sku.capacity");
    return true;
}

static bool check_model(const Call *call, const json_t *model)
{
    const char *mode = json_text_at(model, "properties.upgradePolicy.mode");

    if (!json_is_object(json_at(model, "tags")))
        return call_refuse_value(call, "tags");
    if (!json_text_at(model, "sku.name"))
        return call_refuse_value(call, "sku.name");
    if (!same_name(mode, "Manual") && !same_name(mode, "Automatic") && !same_name(mode, "Rolling"))
        return call_refuse_value(call, "upgradePolicy.mode");
    if (!json_is_object(json_at(model, MODEL_IMAGE)))
        return call_refuse_value(call, "imageReference");
    if (call->set &&
        !json_equal(json_at(model, MODEL_PREFIX), json_at(call->set->model, MODEL_PREFIX)))
        return call_refuse_change(call, "computerNamePrefix");
    return true;
}

static bool check_image_change(const Call *call, const json_t *from, const json_t *to)
{
    bool gallery = reference_is_gallery(to);

    if (gallery != reference_is_gallery(from) || (gallery && json_at(to, "publisher")))
        return call_refuse(call, 409, "OperationNotAllowed",
                           "The Image type for a Virtual Machine Scale Set may not be changed.");
    if (gallery)
        return !json_at(to, "version") || call_refuse_value(call, "imageReference.version");
    if (!same_name(json_text_at(from, "publisher"), json_text_at(to, "publisher")))
        return call_refuse_change(call, "imageReference.publisher");
    if (call->cloud->settings.sku_change_refused &&
        !same_name(json_text_at(from, "sku"), json_text_at(to, "sku")))
        return call_refuse_change(call, "imageReference.sku");
    return true;
}

static bool check_network(const Call *call, const json_t *model, int growth)
{
    const json_t *subnet = json_at(model_ip_configuration(model), "properties.subnet");
    const json_t *interface = model_interface(model);
    const char *old_subnet =
        call->set ? json_text_at(model_ip_configuration(call->set->model), "properties.subnet.id")
                  : NULL;

    if (!json_bool_at(interface, "properties.primary"))
        return call_refuse(call, 400, "InvalidParameter", "One network interface must be primary.");
    if (old_subnet && !same_name(old_subnet, json_text_at(subnet, "id")))
        return call_refuse_change(call, "subnet");
    return network_check_reference(call, &TYPE_SECURITY_GROUP,
                                   json_at(interface, "properties.networkSecurityGroup")) &&
           network_check_room(call, subnet, MAX(growth, 0));
}

/* What is asked only of sets that are made through the API. */
static bool check_order(const Call *call, const json_t *model, int growth)
{
    static const char *const FIXED[] = {"osProfile.adminUsername", "priority", "evictionPolicy",
                                        NULL};
    int capacity = growth + (call->set ? scale_set_capacity(call->set) : 0);

    if (call->set && !profile_check_unchanged(call, model, FIXED))
        return false;
    if (call->set && json_bool_at(model, ONE_GROUP) && !json_bool_at(call->set->model, ONE_GROUP))
        return call_refuse_change(call, "singlePlacementGroup");
    if (json_bool_at(model, ONE_GROUP) && capacity > PLACEMENT_GROUP_CAPACITY)
        return call_refuse(call, 400, "InvalidParameter",
                           "A set with singlePlacementGroup holds at most 100 VMs.");
    if (json_at(model, MODEL_PROFILE ".storageProfile.osDisk.deleteOption"))
        return call_refuse(call, 400, "InvalidParameter",
                           "osDisk.deleteOption is only for Flexible scale sets.");
    return profile_check(call, model) && check_network(call, model, growth);
}

static void create_set(const Call *call)
{
    g_autoptr(json_t) model = proposed_model(call);
    int capacity = (int)json_int_at(call->body, "sku.capacity");

    if (!call_check_name(call, call_name(call, "set")) || !check_model(call, model) ||
        !check_order(call, model, capacity) ||
        !profile_check_image(call, json_at(model, MODEL_IMAGE)) ||
        !quota_check(call, model, capacity))
        return;

    ScaleSet *set = scale_set_add(call->cloud, call->id, g_steal_pointer(&model));

    api_link_operation(call, operation_start(call->cloud, &set->operation));
    for (int i = 0; i < capacity; i++)
        scale_set_grow(set, scale_set_image(set), set->operation);
    reply_set(call, 201, set);
}

static void update_set(const Call *call)
{
    ScaleSet *set = call->set;
    g_autoptr(json_t) model = proposed_model(call);
    const json_t *from = json_at(set->model, MODEL_IMAGE);
    const json_t *to = json_at(model, MODEL_IMAGE);
    int growth = json_at(call->body, "sku.capacity")
                     ? (int)json_int_at(call->body, "sku.capacity") - scale_set_capacity(set)
                     : 0;

    if (!check_model(call, model) || !check_image_change(call, from, to))
        return;
    if ((growth > 0 || !json_equal(from, to)) && !profile_check_image(call, to))
        return;
    if ((set->ordered && !check_order(call, model, growth)) || !quota_check(call, model, growth))
        return;

    Operation *operation = api_start_operation(call);

    if (!operation)
        return;
    if (growth < 0)
        scale_set_shrink(set, scale_set_capacity(set) + growth, operation);
    scale_set_write_model(set, g_steal_pointer(&model), operation);
    for (int i = 0; i < growth; i++)
        scale_set_grow(set, scale_set_image(set), operation);
    reply_set(call, 200, call->set);
}

void api_write_set(const Call *call)
{
    if (!profile_check_precondition(call) || !check_body(call))
        return;
    if (call->set)
        update_set(call);
    else
        create_set(call);
}

void api_delete_set(const Call *call)
{
    if (call->set->deleting)
        api_link_operation(call, call->set->operation);
    else if (api_start_operation(call))
        deletion_begin_set(call->set);
    else
        return;
    call->request->status = 202;
}
