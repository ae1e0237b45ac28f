#include "cloud/order.h"

#include "cloud/address.h"
#include "cloud/network.h"
#include "cloud/scale_set.h"
#include "cloud/sizes.h"
#include "common/text.h"

/* NULL for a member of a set. */
static const Resource *interface_of(const Instance *instance)
{
    const json_t *list = json_at(instance->model, "profile.networkProfile.networkInterfaces");

    return resource_find(instance->set->cloud, &TYPE_INTERFACE,
                         json_text_at(json_array_get(list, 0), "id"));
}

static const Resource *subnet_of(const Instance *instance)
{
    const ScaleSet *set = instance->set;

    if (set->lone)
        return interface_subnet(interface_of(instance));
    return resource_find(set->cloud, &TYPE_SUBNET,
                         json_text_at(model_ip_configuration(set->model), "properties.subnet.id"));
}

void order_assign_addresses(Instance *instance)
{
    const ScaleSet *set = instance->set;

    if (set->lone) {
        instance->address = g_strdup(interface_address(interface_of(instance)));
        return;
    }
    g_autoptr(GPtrArray) addresses = subnet_free_addresses(subnet_of(instance), 1);

    g_assert(addresses->len == 1);
    instance->address = g_strdup(addresses->pdata[0]);
    if (json_at(model_ip_configuration(set->model), "properties.publicIPAddressConfiguration"))
        instance->public_address = address_new_public(set->cloud);
}

void order_place(const Instance *instance)
{
    const Cloud *cloud = instance->set->cloud;
    const json_t *os = json_at(instance->model, "profile.osProfile");
    const Size *size = size_find(json_text_at(instance->model, "size"));
    g_autoptr(GArray) disks = g_array_new(FALSE, FALSE, sizeof(DiskOrder));
    g_auto(GStrv) keys = NULL;

    JSON_EACH (key, json_at(os, "linuxConfiguration.ssh.publicKeys")) {
        g_autofree char *line = g_strdup(json_text_at(key, "keyData"));

        text_append(&keys, g_strchomp(line));
    }
    JSON_EACH (entry, json_at(instance->model, "profile.storageProfile.dataDisks")) {
        const Resource *disk =
            resource_find(cloud, &TYPE_DISK, json_text_at(entry, "managedDisk.id"));
        DiskOrder order = {disk->guid, (int)json_int_at(entry, "lun"),
                           (int)json_int_at(disk->body, "properties.diskSizeGB")};

        g_array_append_val(disks, order);
    }
    MachineOrder order = {
        .vm_id = instance->vm_id,
        .computer_name = instance->computer_name,
        .resource_name = instance->name,
        .address = instance->address,
        .prefix_length = subnet_range(subnet_of(instance)).prefix_length,
        .admin_user = json_text_at(os, "adminUsername"),
        .admin_keys = (const char *const *)keys,
        .custom_data = json_text_at(os, "customData"),
        .size = size->name,
        .cpus = size->cpus,
        .memory_mb = size->memory_gb * 1024,
        .gpus = size->gpus,
        .rdma = size->rdma,
        .data_disks = (const DiskOrder *)disks->data,
        .data_disk_count = (int)disks->len,
    };

    cloud->hypervisor->order(cloud->hypervisor, &order);
}
