/* VMs outside any set. Each is kept as a hidden set of one, whose profile is the VM's properties,
 * so that jobs, events and metadata treat it as they do any instance. */
#include "cloud/api.h"

#include "cloud/documents.h"
#include "cloud/network.h"
#include "cloud/operation.h"
#include "cloud/profile.h"
#include "cloud/scale_set.h"
#include "cloud/shape.h"
#include "cloud/sizes.h"
#include "cloud/words.h"
#include "common/each.h"

#define DATA_DISKS MODEL_PROFILE ".storageProfile.dataDisks"
#define INTERFACES MODEL_PROFILE ".networkProfile.networkInterfaces"

static const char VM_SHAPE[] =
    "{" SHAPE_MACHINE_ENVELOPE "properties!:{" SHAPE_PROFILE "hardwareProfile!:{vmSize!:text} "
    "osProfile!:{" SHAPE_OS_PROFILE
    "computerName!:text} storageProfile!:{" SHAPE_IMAGE SHAPE_OS_DISK "dataDisks:[{" SHAPE_DISK
    "lun!:int createOption!:(Attach|Empty) toBeDetached:bool}]} "
    "networkProfile!:{networkInterfaces!:[{id!:text properties:{primary:bool "
    "deleteOption:(Delete|Detach)}}]} additionalCapabilities vmId provisioningState}}";

/* Azure lets a VM's size, disks and interfaces change. The sandbox does not. */
static const char *const FIXED[] = {"storageProfile.imageReference",
                                    "osProfile.customData",
                                    "osProfile.adminUsername",
                                    "osProfile.computerName",
                                    "osProfile.linuxConfiguration.ssh",
                                    "priority",
                                    "hardwareProfile",
                                    NULL};

static void reply_vm(const Call *call, int status, const ScaleSet *set)
{
    bool with_view = same_name(request_query(call->request, "$expand"), "instanceView");

    reply_json(call->request, status, vm_document(set->instances->pdata[0], with_view));
}

void api_get_vm(const Call *call)
{
    reply_vm(call, 200, call->set);
}

void api_list_vms(const Call *call)
{
    json_t *list = json_array();

    EACH (const ScaleSet, set, call->cloud->sets) {
        if (set->lone && call_covers(call, set->id))
            json_array_append_new(list, vm_document(set->instances->pdata[0], false));
    }
    call_reply_page(call, list, NULL);
}

static json_t *proposed_model(const Call *call)
{
    json_t *model = call->set ? json_deep_copy(call->set->model) : json_pack("{s{}}", "tags");
    g_autoptr(json_t) patch = json_pack("{s{sO*}}", "properties", "virtualMachineProfile",
                                        json_at(call->body, "properties"));

    document_merge(model, patch);
    json_object_del(json_at(model, MODEL_IMAGE), "exactVersion");
    if (json_at(call->body, "tags"))
        document_put(model, "tags", json_deep_copy(json_at(call->body, "tags")));
    document_put(model, "sku.name",
                 json_text(json_text_at(model, MODEL_PROFILE ".hardwareProfile.vmSize")));
    return model;
}

static bool check_interface(const Call *call, const json_t *interfaces)
{
    if (json_array_size(interfaces) != 1)
        return call_refuse(call, 400, "InvalidParameter", "In the sandbox a VM has one interface.");

    const Resource *interface =
        network_follow(call, &TYPE_INTERFACE, json_array_get(interfaces, 0));
    const char *user = interface ? resource_user(interface, NULL) : NULL;

    if (user)
        return call_refuse(call, 400, "NicInUse", "Network interface %s is used by %s.",
                           interface->id, user);
    return interface != NULL;
}

static char *disk_id(const Call *call, const char *name)
{
    return g_strconcat(call->group->id, "/providers/Microsoft.Compute/disks/", name, NULL);
}

/* Names a disk that is to be made with the VM, and gives it its id. */
static bool name_new_disk(const Call *call, json_t *disk, const char *role)
{
    g_autofree char *suffix = random_text(32);

    if (!json_at(disk, "name"))
        document_put(disk, "name", json_textf("%s_%s_%s", call_name(call, "lone"), role, suffix));

    g_autofree char *id = disk_id(call, json_text_at(disk, "name"));

    if (resource_find(call->cloud, &TYPE_DISK, id))
        return call_refuse(call, 409, "ConflictingUserInput",
                           "Disk %s already exists. Only CreateOption.Attach is supported.", id);
    document_put(disk, "managedDisk.id", json_string(id));
    return call_check_name(call, json_text_at(disk, "name"));
}

static bool check_attachable(const Call *call, const char *id)
{
    const Resource *disk = resource_find(call->cloud, &TYPE_DISK, id);

    if (!disk)
        return call_refuse(call, 404, "NotFound", "Disk %s is not found.", or_empty(id));
    if (operation_is_running(disk->operation) || resource_user(disk, NULL))
        return call_refuse(call, 409, "OperationNotAllowed",
                           "Disk %s is busy, or attached to another VM.", id);
    return true;
}

static bool check_data_disks(const Call *call, const json_t *disks)
{
    uint64_t luns = 0;

    JSON_EACH (disk, disks) {
        int64_t lun = json_int_at(disk, "lun");
        bool attach = same_name(json_text_at(disk, "createOption"), "Attach");

        if (lun < 0 || lun > 63 || luns >> lun & 1)
            return call_refuse_value(call, "dataDisk.lun");
        luns |= UINT64_C(1) << lun;
        if (!attach && json_int_at(disk, "diskSizeGB") < 1)
            return call_refuse_value(call, "dataDisk.diskSizeGB");
        if (attach ? !check_attachable(call, json_text_at(disk, "managedDisk.id"))
                   : !name_new_disk(call, disk, "disk"))
            return false;
    }
    return true;
}

/* As on Azure, such a disk has its VM's tags. */
static void make_disk(Cloud *cloud, const json_t *model, const json_t *disk)
{
    const char *id = json_text_at(disk, "managedDisk.id");
    const char *sku = json_text_at(disk, "managedDisk.storageAccountType");
    json_int_t size_gb = json_int_at(disk, "diskSizeGB");

    if (!resource_find(cloud, &TYPE_DISK, id))
        resource_put(cloud, &TYPE_DISK, id,
                     json_pack("{so s{ss} s{sI s{ss}}}", "tags",
                               json_deep_copy(json_at(model, "tags")), "sku", "name",
                               sku ? sku : "Premium_LRS", "properties", "diskSizeGB",
                               size_gb ? size_gb : IMAGE_GB, "creationData", "createOption",
                               json_text_at(disk, "createOption")));
}

static void create_vm(const Call *call, json_t *model)
{
    json_t *os_disk = json_at(model, MODEL_PROFILE ".storageProfile.osDisk");

    if (!call_check_name(call, call_name(call, "lone")) || !profile_check(call, model) ||
        !profile_check_image(call, json_at(model, MODEL_IMAGE)) ||
        !check_interface(call, json_at(model, INTERFACES)) ||
        !name_new_disk(call, os_disk, "OsDisk_1") ||
        !check_data_disks(call, json_at(model, DATA_DISKS)) || !quota_check(call, model, 1))
        return;
    make_disk(call->cloud, model, os_disk);
    JSON_EACH (disk, json_at(model, DATA_DISKS))
        make_disk(call->cloud, model, disk);

    ScaleSet *set = scale_set_add(call->cloud, call->id, json_incref(model));

    set->lone = true;
    api_link_operation(call, operation_start(call->cloud, &set->operation));
    scale_set_grow(set, scale_set_image(set), set->operation);
    reply_vm(call, 201, set);
}

/* Whether two lists have the same ids at `path`, in order. */
static bool same_attachments(const json_t *a, const json_t *b, const char *path)
{
    for (size_t i = 0; i < json_array_size(a); i++) {
        if (!same_name(json_text_at(json_array_get(a, i), path),
                       json_text_at(json_array_get(b, i), path)))
            return false;
    }
    return json_array_size(a) == json_array_size(b);
}

/* Only the tags change. */
static void update_vm(const Call *call, const json_t *model)
{
    json_t *old = call->set->model;

    if (!profile_check_unchanged(call, model, FIXED))
        return;
    if (!same_attachments(json_at(old, DATA_DISKS), json_at(model, DATA_DISKS), "managedDisk.id") ||
        !same_attachments(json_at(old, INTERFACES), json_at(model, INTERFACES), "id")) {
        call_refuse_change(call, "dataDisks or networkInterfaces");
        return;
    }
    if (!api_start_operation(call))
        return;
    json_object_set(old, "tags", json_at(model, "tags"));
    call->set->revision++;
    reply_vm(call, 200, call->set);
}

void api_write_vm(const Call *call)
{
    if (!profile_check_precondition(call) || !shape_check(call, VM_SHAPE, call->set != NULL) ||
        !call_check_envelope(call))
        return;

    g_autoptr(json_t) model = proposed_model(call);

    if (call->set)
        update_vm(call, model);
    else
        create_vm(call, model);
}
