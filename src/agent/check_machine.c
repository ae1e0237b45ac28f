/* check_machine.c - processors, memory and local disks */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>

#include "agent/check.h"
#include "agent/expected.h"
#include "agent/mount.h"
#include "common/each.h"

/* A disk is full below both, so that neither a huge nor a tiny one is called so wrongly. */
enum { FULL_BELOW_MB = 100, FULL_BELOW_PERCENT = 5 };

/* Besides the root: where cloud-init, Azure's agent and the HPC images mount temporary disks. */
static const char *const DISKS[] = {
    "/", "/var", "/tmp", "/mnt", "/mnt/resource", "/mnt/nvme", "/mnt/resource_nvme"};

Verdict check_cpu(const CheckInput *input)
{
    VmSize size = vm_size_find(input->vm_size);

    if (!size.cores)
        return verdict(CHECK_SKIP, "no count is known for this size");

    g_autoptr(Error) err = NULL;
    g_autofree char *text = node_read(input->node, "/proc/cpuinfo", &err);
    g_autoptr(GPtrArray) lines = lines_split(text);
    g_autoptr(GPtrArray) findings = findings_new();
    int online = 0;

    EACH (const char, line, lines)
        online += g_str_has_prefix(line, "processor");
    if (online == 0)
        return verdict_doubt("%s", err ? err->cause : "/proc/cpuinfo lists no processor");

    g_autofree char *summary = g_strdup_printf("%d of %d cores are online", online, size.cores);

    if (online < size.cores)
        findings_add(findings, BLAME_HARDWARE, ACTION_REBOOT, "HpcGenericFailure", "%s", summary);
    return verdict_from(findings, summary);
}

Verdict check_memory(const CheckInput *input)
{
    VmSize size = vm_size_find(input->vm_size);
    g_autoptr(Error) err = NULL;
    g_autofree char *text = node_read(input->node, "/proc/meminfo", &err);
    g_autoptr(GPtrArray) findings = findings_new();
    int64_t total_mb = field_number(text, "MemTotal", ':') / 1024;
    int64_t corrupted_kb = field_number(text, "HardwareCorrupted", ':');
    int64_t least_mb = (int64_t)size.memory_mb * (100 - size.memory_slack_percent) / 100;

    if (total_mb == 0)
        return verdict_doubt("%s", err ? err->cause : "/proc/meminfo has no MemTotal");
    if (total_mb < least_mb)
        findings_add(findings, BLAME_HARDWARE, ACTION_REBOOT, "HpcGenericFailure",
                     "%" PRId64 " MB; expected at least %" PRId64, total_mb, least_mb);
    if (corrupted_kb > 0)
        findings_add(findings, BLAME_HARDWARE, ACTION_WATCH, NULL,
                     "the kernel has set aside %" PRId64 " kB as corrupted", corrupted_kb);

    g_autofree char *summary = g_strdup_printf("%" PRId64 " MB%s", total_mb,
                                               least_mb ? "" : "; none is known for this size");

    return verdict_from(findings, summary);
}

static void judge_space(const Node *node, const char *path, GPtrArray *findings)
{
    g_autofree char *real = node_path(node, path);
    struct statvfs usage;

    if (statvfs(real, &usage) < 0) {
        findings_add_doubt(findings, "%s: %s", path, strerror(errno));
        return;
    }
    uint64_t free_mb = (uint64_t)usage.f_bavail * usage.f_frsize >> 20;

    /* A reboot frees nothing, and a job may be to blame: this is for a person. */
    if (free_mb < FULL_BELOW_MB && usage.f_bavail * 100 < usage.f_blocks * FULL_BELOW_PERCENT)
        findings_add(findings, BLAME_SOFTWARE, ACTION_INSPECT, NULL,
                     "%s is full: %" PRIu64 " MB are left", path, free_mb);
    else if (usage.f_files > 0 && usage.f_favail == 0)
        findings_add(findings, BLAME_SOFTWARE, ACTION_INSPECT, NULL, "%s has no inode left", path);
}

static void judge_disk(const Node *node, const Mount *mount, const GPtrArray *fstab,
                       GPtrArray *findings)
{
    bool by_design = mount_has_option(mounts_find(fstab, mount->path), "ro") ||
                     g_strv_contains(ARGV("squashfs", "erofs", "iso9660"), mount->type);

    /* Newer kernels mark ext4 so after an error, and leave it "rw". */
    if (!mount_has_option(mount, "ro") && !mount_has_option(mount, "emergency_ro"))
        judge_space(node, mount->path, findings);
    else if (!by_design)
        findings_add(findings, BLAME_UNKNOWN, ACTION_REBOOT, NULL,
                     "%s is read-only, as after a disk error", mount->path);
}

Verdict check_disks(const CheckInput *input)
{
    const Node *node = input->node;
    int wanted = vm_size_find(input->vm_size).nvme_disks;
    g_autoptr(Error) err = NULL;
    g_autoptr(GPtrArray) mounted = mounts_read(node, &err);
    g_autoptr(GPtrArray) fstab = mounted ? mounts_read_fstab(node, &err) : NULL;
    g_autoptr(GPtrArray) nvme = node_glob(node, "/sys/block/nvme*n1");
    g_autoptr(GPtrArray) findings = findings_new();
    g_autoptr(GString) paths = g_string_new(NULL);

    if (!fstab)
        return verdict_doubt("%s", err->cause);
    for (size_t i = 0; i < G_N_ELEMENTS(DISKS); i++) {
        const Mount *mount = mounts_find(mounted, DISKS[i]);

        if (!mount || mount_is_network(mount) || g_str_equal(mount->type, "autofs"))
            continue;
        judge_disk(node, mount, fstab, findings);
        list_append(paths, ", ", "%s", mount->path);
    }
    if ((int)nvme->len < wanted)
        findings_add(findings, BLAME_HARDWARE, ACTION_REBOOT, "HpcGenericFailure",
                     "%u of %d NVMe disks are present", nvme->len, wanted);
    if (paths->len == 0 && findings->len == 0)
        return verdict(CHECK_SKIP, "no local disk is mounted");
    return verdict_from(findings, g_string_prepend(paths, "in order: ")->str);
}
