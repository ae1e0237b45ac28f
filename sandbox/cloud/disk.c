/* Managed disks. The hypervisor has their contents, under the resource's guid. */
#include "cloud/resource.h"

#include "cloud/words.h"

enum { MAX_DISK_GB = 32767 };

static bool admit_disk(const Call *call, json_t *body)
{
    int64_t size_gb = json_int_at(body, "properties.diskSizeGB");

    if (size_gb < 1 || size_gb > MAX_DISK_GB)
        return call_refuse_value(call, "disk.diskSizeGB");
    if (call->resource && size_gb < json_int_at(call->resource->body, "properties.diskSizeGB"))
        return call_refuse(call, 400, "BadRequest", "A disk cannot be made smaller.");
    if (!json_at(body, "sku.name"))
        document_put(body, "sku.name", json_string("Standard_LRS"));
    return true;
}

static void describe_disk(const Resource *disk, json_t *document)
{
    const char *user = resource_user(disk, NULL);

    if (user)
        document_put(document, "managedBy", json_string(user));
    document_put(document, "properties.diskState", json_string(user ? "Attached" : "Unattached"));
    document_put(document, "properties.uniqueId", json_string(disk->guid));
}

const ResourceType TYPE_DISK = {
    .name = "Microsoft.Compute/disks",
    .shape = "{" SHAPE_ENVELOPE "managedBy sku:{tier name:" SHAPE_DISK_SKU "} "
             "properties!:{creationData!:{createOption!:(Empty)} diskSizeGB!:int tier:text "
             "osType:(Linux|Windows) hyperVGeneration:(V1|V2) encryption burstingEnabled:bool "
             "diskIOPSReadWrite:int diskMBpsReadWrite:int publicNetworkAccess:(Enabled|Disabled) "
             "networkAccessPolicy:(AllowAll|AllowPrivate|DenyAll) provisioningState diskState "
             "uniqueId}}",
    .in_use_code = "OperationNotAllowed",
    .in_use_status = 409,
    .admit = admit_disk,
    .describe = describe_disk,
};
