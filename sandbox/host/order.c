#include "host/order.h"

#include <unistd.h>

#include "host/files.h"

static bool write_admin(const MachineOrder *order, const char *folder, Error **err)
{
    g_autofree char *name_file = g_build_filename(folder, "admin", NULL);
    g_autofree char *keys_file = g_build_filename(folder, "authorized_keys", NULL);
    g_autoptr(GString) keys = g_string_new(NULL);

    for (const char *const *key = order->admin_keys; *key; key++)
        g_string_append_printf(keys, "%s\n", *key);
    return file_write(name_file, order->admin_user, 0600, err) &&
           file_write(keys_file, keys->str, 0600, err);
}

/* It may be compressed, so it is not text. */
static bool write_user_data(const char *base64, const char *folder, Error **err)
{
    g_autofree char *path = g_build_filename(folder, "user-data", NULL);
    gsize length = 0;
    g_autofree char *bytes = (char *)g_base64_decode(base64, &length);

    return g_file_set_contents(path, bytes, (gssize)length, NULL) ||
           system_error(err, "write", path);
}

static bool write_size(const MachineOrder *order, const char *folder, Error **err)
{
    g_autofree char *cpu_file = g_build_filename(folder, "cpuinfo", NULL);
    g_autofree char *memory_file = g_build_filename(folder, "meminfo", NULL);
    g_autoptr(GString) cpus = g_string_new(NULL);
    long long total_kb = order->memory_mb * 1024LL, free_kb = total_kb / 10 * 9;
    g_autofree char *memory =
        g_strdup_printf("MemTotal: %lld kB\nMemFree: %lld kB\nMemAvailable: %lld kB\n"
                        "Buffers: 0 kB\nCached: 0 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n",
                        total_kb, free_kb, free_kb);

    for (int i = 0; i < order->cpus; i++)
        g_string_append_printf(cpus, "processor\t: %d\nphysical id\t: 0\ncore id\t\t: %d\n\n", i,
                               i);
    return file_write(cpu_file, cpus->str, 0644, err) && file_write(memory_file, memory, 0644, err);
}

static bool link_disk(const DiskOrder *disk, const char *folder, Disks *disks, Error **err)
{
    g_autofree char *device = disks_provide(disks, disk->id, err);
    g_autofree char *link = g_strdup_printf("%s/lun%d", folder, disk->lun);

    return device && (symlink(device, link) == 0 || system_error(err, "create", link));
}

bool order_write(const MachineOrder *order, const char *folder, Disks *disks, Error **err)
{
    if (!tree_remove(folder, err))
        return false;
    if (g_mkdir_with_parents(folder, 0755) != 0)
        return system_error(err, "create", folder);
    for (int i = 0; i < order->data_disk_count; i++) {
        if (!link_disk(&order->data_disks[i], folder, disks, err))
            return false;
    }
    return write_admin(order, folder, err) && write_size(order, folder, err) &&
           (!order->custom_data || write_user_data(order->custom_data, folder, err));
}
