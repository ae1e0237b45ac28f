#include "host/disks.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/files.h"
#include "host/layout.h"

/* Whatever size was ordered: a file system's journal and tables grow with it, and take memory. */
#define DISK_BYTES ((off_t)2 << 30)

enum { ATTACH_TRIES = 100 };

struct Disks {
    GHashTable *devices; /* id -> the descriptor that keeps its device alive */
};

static void close_device(void *device)
{
    close(GPOINTER_TO_INT(device));
}

Disks *disks_new(void)
{
    Disks *disks = g_new(Disks, 1);

    disks->devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_device);
    return disks;
}

void disks_free(Disks *disks)
{
    if (!disks)
        return;
    g_hash_table_unref(disks->devices);
    g_free(disks);
}

/* Returns the device's descriptor, or -1 with errno set: to EBUSY if somebody else was quicker. */
static int attach(int control, int contents, const char *link)
{
    struct loop_config config = {.fd = (unsigned)contents, .info.lo_flags = LO_FLAGS_AUTOCLEAR};
    int number = ioctl(control, LOOP_CTL_GET_FREE);

    if (number < 0)
        return -1;

    g_autofree char *path = g_strdup_printf("/dev/loop%d", number);
    int device = open(path, O_RDWR | O_CLOEXEC);

    if (device >= 0 && (ioctl(device, LOOP_CONFIGURE, &config) != 0 || symlink(path, link) != 0)) {
        close(device);
        return -1;
    }
    return device;
}

static int make_device(const char *link, Error **err)
{
    int contents = memfd_create("disk", MFD_CLOEXEC);
    int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    int device = -1, tries = 0;

    if (control >= 0 && ftruncate(contents, DISK_BYTES) == 0) {
        do
            device = attach(control, contents, link);
        while (device < 0 && (errno == EBUSY || errno == ENXIO) && ++tries < ATTACH_TRIES);
    }
    if (device < 0)
        system_error(err, "set up", "a loop device for a data disk");
    if (control >= 0)
        close(control);
    if (contents >= 0)
        close(contents);
    return device;
}

static char *link_of(const char *id)
{
    return g_build_filename(RUN_DIRECTORY, "disks", id, NULL);
}

char *disks_provide(Disks *disks, const char *id, Error **err)
{
    g_autofree char *link = link_of(id);

    if (!g_hash_table_contains(disks->devices, id)) {
        int device = make_device(link, err);

        if (device < 0)
            return NULL;
        g_hash_table_insert(disks->devices, g_strdup(id), GINT_TO_POINTER(device));
    }
    return g_steal_pointer(&link);
}

void disks_delete(Disks *disks, const char *id)
{
    g_autofree char *link = link_of(id);

    if (g_hash_table_remove(disks->devices, id))
        unlink(link);
}
