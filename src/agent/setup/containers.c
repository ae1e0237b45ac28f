/* containers.c - Pyxis and Enroot
 *
 * After the projects, which may install either, or put a file system on the local disks.
 */
#include <string.h>

#include "agent/mount.h"
#include "agent/setup/install.h"
#include "agent/setup/stages.h"

#define PLUGSTACK_FILE SLURM_ETC "/plugstack.conf"

/* Where its packages, its Makefile and CycleCloud put it. */
static const char *pyxis_find(Run *run)
{
    static const char *const folders[] = {"/usr/lib/*/slurm*", "/usr/lib*/slurm",
                                          "/usr/local/lib*/slurm", "/opt/pyxis"};

    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autoptr(GPtrArray) found =
            node_glob(run->node, run_text(run, "%s/spank_pyxis.so", folders[i]));

        if (found->len > 0)
            return run_text(run, "%s", (char *)found->pdata[0]);
    }
    return NULL;
}

/* The fastest local disk. Azure's temporary one is /mnt on Ubuntu, and /mnt/resource on AlmaLinux.
 */
static const char *scratch_find(const Run *run)
{
    static const char *const places[] = {"/nvme", "/mnt/nvme", "/mnt/resource_nvme",
                                         "/mnt/resource", "/mnt"};
    g_autoptr(GPtrArray) mounted = mounts_read(run->node, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const Mount *mount = mounts_find(mounted, places[i]);

        if (mount && !mount_is_network(mount))
            return places[i];
    }
    return "/var/tmp";
}

static void ensure_enroot(Run *run)
{
    const char *scratch = run_text(run, "%s/enroot", scratch_find(run));

    if (!run_has_tool("enroot"))
        install(run, "Enroot",
                (Packages){ARGV("enroot", "enroot+caps"), ARGV("enroot", "enroot+caps")});
    ensure_folder(run, scratch, 01777, NULL);
    /* First, since Enroot keeps the first value that it reads. */
    ensure_block(run, "/etc/enroot/enroot.conf",
                 run_text(run,
                          "ENROOT_RUNTIME_PATH %s/run-$(id -u)\n"
                          "ENROOT_CACHE_PATH %s/cache-$(id -u)\n"
                          "ENROOT_DATA_PATH %s/data-$(id -u)\n"
                          "ENROOT_TEMP_PATH %s\n",
                          scratch, scratch, scratch, scratch),
                 BLOCK_FIRST, NULL);
}

void stage_containers(Run *run)
{
    if (!json_bool_at(run->kit, "slurm.containers")) {
        ensure_block(run, PLUGSTACK_FILE, "", BLOCK_LAST, DEBT_RECONFIGURE);
        return;
    }
    if (kit_has_role(run->kit, "compute"))
        ensure_enroot(run);
    if (!pyxis_find(run))
        install(run, "Pyxis",
                (Packages){ARGV("nvslurm-plugin-pyxis"), ARGV("nvslurm-plugin-pyxis")});

    const char *plugin = pyxis_find(run);

    if (!plugin && !run->dry)
        run_fail(run, NULL, "Put spank_pyxis.so in Slurm's plugin folder, or in /opt/pyxis.",
                 "cannot find Pyxis");

    /* Loading it twice is an error, and an image may already name it. */
    g_autoptr(GPtrArray) others = node_glob(run->node, SLURM_ETC "/plugstack.conf.d/*pyxis*");
    g_autofree char *rest = block_set(memo_read(run, PLUGSTACK_FILE), "", BLOCK_LAST);
    bool named =
        strstr(rest, "spank_pyxis") || (others->len > 0 && strstr(rest, "plugstack.conf.d"));

    ensure_block(run, PLUGSTACK_FILE,
                 plugin && !named ? run_text(run, "required %s\n", plugin) : "", BLOCK_LAST,
                 DEBT_RECONFIGURE);
}
