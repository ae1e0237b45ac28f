/* storage.c - the scheduler's data disk and exports, and everybody's mounts
 *
 * A disk is formatted only if blkid finds nothing at all on it. A mount that is in use is never
 * taken away.
 */
#include <arpa/inet.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/mount.h"
#include "agent/setup/install.h"
#include "agent/setup/stages.h"
#include "agent/setup/unit.h"
#include "common/each.h"
#include "common/text.h"

#define DEBT_EXPORTS "exports"
#define DISK_REMEDY "Check the disk at LUN 0 of the scheduler. Nothing on it has been changed."

enum { BLKID_FOUND_NOTHING = 2, SHORTEST_PREFIX = 8, LONGEST_PREFIX = 29 };

/* As Azure's udev rules name LUN 0, on SCSI and on NVMe. */
static const char *const DISK_NAMES[] = {"/dev/disk/azure/scsi1/lun0",
                                         "/dev/disk/azure/data/by-lun/0"};

static const char *disk_find(const Run *run)
{
    for (size_t i = 0; i < G_N_ELEMENTS(DISK_NAMES); i++) {
        if (node_has(run->node, DISK_NAMES[i]))
            return DISK_NAMES[i];
    }
    return NULL;
}

static bool is_mounted(const Run *run, const char *path)
{
    g_autoptr(GPtrArray) mounted = mounts_read(run->node, NULL);

    return mounts_find(mounted, path) != NULL;
}

static bool is_bind(const json_t *mount)
{
    return text_equal(json_text_at(mount, "type"), "bind");
}

/* With octal escapes, as fstab and exports have them. */
static const char *escaped(Run *run, const char *text)
{
    g_autoptr(GString) field = g_string_new(NULL);

    for (; *text; text++)
        g_string_append_printf(
            field, (guchar)*text <= ' ' || strchr("\\#\"", *text) ? "\\%03o" : "%c", *text);
    return run_text(run, "%s", field->str);
}

static void ensure_formatted(Run *run, const char *disk)
{
    g_autoptr(Outcome) probe =
        run_program(run, (Command){ARGV("blkid", "-p", "-o", "export", disk)});
    g_autofree char *type = field_text(probe->out->str, "TYPE", '=');

    /* blkid has the same status for a disk that it could not open, but then it says so. */
    if (probe->status == BLKID_FOUND_NOTHING && probe->err->len == 0) {
        if (run_change(run, "format the blank data disk"))
            run_tool(run, ARGV("mkfs.ext4", "-q", "-L", "pitcrew-data", disk));
    } else if (probe->status != 0) {
        run_fail_with(run, probe, DISK_REMEDY, "blkid");
    } else if (!text_equal(type, "ext4")) {
        run_fail(run, probe->out->str, DISK_REMEDY,
                 "the data disk holds %s; expected ext4 or nothing",
                 type ? type : "a partition table");
    }
}

void stage_disk(Run *run)
{
    if (is_mounted(run, KIT_DATA))
        return;
    while (!disk_find(run) && !run->dry && run_pause(run, 500))
        continue;
    if (!disk_find(run))
        run_fail(run, NULL, "Check that the image has Azure's udev rules.",
                 "the data disk did not appear as %s or %s", DISK_NAMES[0], DISK_NAMES[1]);
    else
        ensure_formatted(run, disk_find(run));
}

/* With nofail, a machine whose server is away still boots far enough to be visited. Binds are left
 * to pitcrew-boot.service: systemd would make one of the bare folder if the data disk were late. */
static char *fstab_lines(Run *run)
{
    GString *lines = g_string_new(NULL);
    const char *disk = disk_find(run);

    if (kit_has_role(run->kit, "scheduler"))
        g_string_append_printf(lines, "%s " KIT_DATA " ext4 defaults,nofail 0 2\n",
                               disk ? disk : DISK_NAMES[0]);
    JSON_EACH (mount, json_at(run->kit, "mounts")) {
        const char *options = kit_text(mount, "options", "");

        g_string_append_printf(lines, "%s %s %s %s,%s,nofail 0 0\n",
                               escaped(run, json_text_at(mount, "source")),
                               escaped(run, json_text_at(mount, "path")),
                               is_bind(mount) ? "none" : json_text_at(mount, "type"),
                               *options && !is_bind(mount) ? escaped(run, options) : "defaults",
                               is_bind(mount) ? "bind,noauto" : "_netdev");
    }
    return g_string_free(lines, FALSE);
}

static void refuse_rivals(Run *run, const char *fstab, const GPtrArray *wanted)
{
    g_autofree char *rest = block_set(fstab, "", BLOCK_LAST);
    g_autoptr(GPtrArray) others = mounts_parse(rest);

    EACH (const Mount, other, others) {
        if (mounts_find(wanted, other->path))
            run_fail(run, NULL,
                     "Remove it from the image or cloud-init, or from the cluster's file.",
                     "/etc/fstab already has a mount at %s, of %s", other->path, other->source);
    }
}

/* One that is no longer wanted but is busy stays until the next boot. */
static void unmount_outdated(Run *run, const char *fstab, const GPtrArray *wanted)
{
    g_autofree char *block = block_get(fstab);
    g_autoptr(GPtrArray) earlier = mounts_parse(block);

    for (unsigned i = earlier->len; i-- > 0;) {
        const Mount *old = earlier->pdata[i], *next = mounts_find(wanted, old->path);

        if ((next && g_str_equal(old->source, next->source)) || g_str_equal(old->path, KIT_DATA) ||
            !is_mounted(run, old->path) || !run_change(run, "unmount %s", old->path))
            continue;

        g_autoptr(Outcome) outcome = run_program(run, (Command){ARGV("umount", old->path)});

        if (outcome->status != 0 && next)
            run_fail_with(run, outcome, "Reconfigure again when no job uses it.",
                          run_text(run, "umount %s", old->path));
    }
}

static bool is_same_folder(Run *run, const char *one, const char *other)
{
    struct stat a, b;

    return stat(run_path(run, one), &a) == 0 && stat(run_path(run, other), &b) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* A server that is merely slow gives no answer, and is left to come back. */
static bool is_stale(Run *run, const Mount *entry)
{
    if (g_str_equal(entry->type, "none"))
        return !is_same_folder(run, entry->source, entry->path);
    if (!mount_is_network(entry))
        return false;

    g_autoptr(Outcome) outcome =
        run_program(run, (Command){ARGV("stat", "-f", run_path(run, entry->path)),
                                   .timeout_ms = run->node->timeout_ms});

    return strstr(outcome->err->str, "Stale") != NULL;
}

/* A server may still be starting, so its mounts are tried until the deadline. */
static void mount_patiently(Run *run, const Mount *entry)
{
    g_autoptr(Outcome) outcome = NULL;
    int64_t pause_ms = 250;

    do {
        outcome_free(outcome);
        outcome = run_program(run, (Command){ARGV("mount", entry->path), .timeout_ms = MINUTE_MS});
        /* Given nofail, mount may exit with 0 and have done nothing. */
        if (is_mounted(run, entry->path))
            return;
        pause_ms = MIN(pause_ms * 2, 5 * SECOND_MS);
    } while (mount_is_network(entry) && run_pause(run, pause_ms));
    run_fail(run, outcome->problem ? outcome->problem : outcome->err->str,
             "Check that its server is up, and exports it to this subnet.", "cannot mount %s at %s",
             entry->source, entry->path);
}

static void ensure_client(Run *run, const Mount *entry)
{
    if (g_str_equal(entry->type, "nfs") && !run_has_tool("mount.nfs"))
        install(run, "an NFS client", (Packages){ARGV("nfs-common"), ARGV("nfs-utils")});
    if (g_str_equal(entry->type, "lustre") && !run_has_tool("mount.lustre"))
        run_fail(run, NULL,
                 "Use an image with one that matches its kernel, as Azure's HPC images do.",
                 "%s needs a Lustre client, and the image has none", entry->path);
}

static void ensure_mounted(Run *run, const Mount *entry)
{
    bool mounted = is_mounted(run, entry->path);

    if (mounted && !is_stale(run, entry))
        return;
    ensure_client(run, entry);
    if (g_str_equal(entry->type, "none"))
        ensure_folder(run, entry->source, 0, NULL);
    if (!run_change(run, "mount %s", entry->path))
        return;
    if (mounted)
        run_tool(run, ARGV("umount", "--lazy", entry->path));
    ensure_folder(run, entry->path, 0, NULL);
    if (!run->failure)
        mount_patiently(run, entry);
}

/* A mount inside another must come after it, and the data disk before all. */
static int compare_depth(const void *a, const void *b)
{
    const Mount *first = *(Mount *const *)a, *second = *(Mount *const *)b;
    int by_kind = g_str_equal(second->type, "ext4") - g_str_equal(first->type, "ext4");

    return by_kind ? by_kind : strcmp(first->path, second->path);
}

void stage_mounts(Run *run)
{
    const char *fstab = memo_read(run, "/etc/fstab");
    g_autofree char *lines = fstab_lines(run);
    g_autoptr(GPtrArray) wanted = mounts_parse(lines);

    refuse_rivals(run, fstab, wanted);
    unmount_outdated(run, fstab, wanted);
    ensure_block(run, "/etc/fstab", lines, BLOCK_LAST, DEBT_SYSTEMD);
    g_ptr_array_sort(wanted, compare_depth);
    EACH (const Mount, entry, wanted)
        ensure_mounted(run, entry);
}

/* The one that the cloud has put this machine in, as a CIDR. */
static const char *own_subnet(Run *run)
{
    const char *address = kit_text(run->kit, "address", "");
    const char *said = run_ask(run, ARGV("ip", "-o", "-4", "address", "show", "to", address));
    const char *slash = said ? strchr(said, '/') : NULL;
    uint64_t bits = slash ? g_ascii_strtoull(slash + 1, NULL, 10) : 0;
    struct in_addr network;

    if (bits < SHORTEST_PREFIX || bits > LONGEST_PREFIX ||
        inet_pton(AF_INET, address, &network) != 1) {
        run_fail(run, said, "Use an image that has iproute2, and leave its address to DHCP.",
                 "cannot tell which subnet %s is in", address);
        return "";
    }
    network.s_addr &= htonl(UINT32_MAX << (32 - bits));
    return run_text(run, "%s/%d", inet_ntoa(network), (int)bits);
}

/* With `mountpoint`, the bare folder on the OS disk is never exported in the data disk's place. */
void stage_exports(Run *run)
{
    const char *subnet = NULL;
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(GPtrArray) folders = g_ptr_array_new();

    JSON_EACH (mount, json_at(run->kit, "mounts")) {
        if (!is_bind(mount))
            continue;
        subnet = subnet ? subnet : own_subnet(run);
        g_ptr_array_add(folders, (char *)json_text_at(mount, "source"));
        g_string_append_printf(
            lines, "%s %s(rw,sync,no_root_squash,no_subtree_check,mountpoint=" KIT_DATA ")\n",
            escaped(run, json_text_at(mount, "source")), subnet);
    }
    /* Before its package starts it. The usual eight threads are for a few clients. */
    ensure_file(
        run, (File){"/etc/nfs.conf.d/pitcrew.conf", folders->len ? "[nfsd]\nthreads=64\n" : NULL});
    if (folders->len > 0 && !run_has_tool("exportfs"))
        install(run, "an NFS server", (Packages){ARGV("nfs-kernel-server"), ARGV("nfs-utils")});
    ensure_file(run, (File){"/etc/exports.d/pitcrew.exports", folders->len ? lines->str : NULL,
                            .debt = DEBT_EXPORTS});
    if (folders->len > 0)
        unit_ensure_running(run, "nfs-server");

    const char *exported = folders->len > 0 ? run_ask(run, ARGV("exportfs", "-s")) : NULL;

    EACH (const char, folder, folders) {
        if ((!exported || !strstr(exported, escaped(run, folder))) &&
            run_change(run, "export %s", folder))
            run_owe(run, DEBT_EXPORTS);
    }
    if (run_owes(run, DEBT_EXPORTS))
        run_tool(run, ARGV("exportfs", "-ra"));
    run_settle(run, DEBT_EXPORTS);
}
