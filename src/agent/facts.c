#include "agent/facts.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/mount.h"
#include "common/each.h"

static json_t *os_release(const Node *node)
{
    const char *path =
        node_has(node, "/etc/os-release") ? "/etc/os-release" : "/usr/lib/os-release";
    g_autofree char *text = node_read(node, path, NULL);
    g_autofree char *quoted = field_text(text, "PRETTY_NAME", '=');
    g_autofree char *name = quoted ? g_shell_unquote(quoted, NULL) : NULL;

    /* os-release(5) gives this default. */
    return json_text(name ? name : "Linux");
}

/* In the words of Azure's images and VM sizes. */
static const char *architecture(const char *machine)
{
    if (g_str_equal(machine, "x86_64"))
        return "x64";
    return g_str_equal(machine, "aarch64") ? "Arm64" : machine;
}

static bool add_system(json_t *facts, const Node *node, Error **err)
{
    g_autofree char *boot_id = node_read(node, "/proc/sys/kernel/random/boot_id", err);
    g_autofree char *memory = boot_id ? node_read(node, "/proc/meminfo", err) : NULL;
    struct utsname system;

    if (!memory)
        return false;
    uname(&system);
    json_object_set_new(facts, "boot_id", json_text(g_strstrip(boot_id)));
    json_object_set_new(facts, "hostname", json_text(system.nodename));
    json_object_set_new(facts, "os_release", os_release(node));
    json_object_set_new(facts, "kernel", json_text(system.release));
    json_object_set_new(facts, "architecture", json_text(architecture(system.machine)));
    json_object_set_new(facts, "cpus", json_integer(sysconf(_SC_NPROCESSORS_ONLN)));
    json_object_set_new(facts, "memory_mb",
                        json_integer(field_number(memory, "MemTotal", ':') / 1024));
    return true;
}

/* With cgroup v2, "slurmstepd infinity" keeps Slurm's scope alive for good. Any other counts:
 * a step that is starting has yet to put its job in its title. */
int facts_job_steps(const Node *node, Error **err)
{
    g_autoptr(GPtrArray) processes = node_processes(node, "slurmstepd", err);
    int steps = 0;

    if (!processes)
        return -1;
    EACH (const char, command_line, processes)
        steps += !g_str_has_suffix(command_line, " infinity");
    return steps;
}

static bool add_job_steps(json_t *facts, const Node *node, Error **err)
{
    int steps = facts_job_steps(node, err);

    json_object_set_new(facts, "job_steps", json_integer(steps));
    return steps >= 0;
}

static bool add_mounts(json_t *facts, const Node *node, Error **err)
{
    g_autoptr(GPtrArray) mounted = mounts_read(node, err);
    g_autoptr(GPtrArray) fstab = mounted ? mounts_read_fstab(node, err) : NULL;

    if (!fstab)
        return false;

    g_auto(GStrv) paths = mounts_network_paths(mounted, fstab);

    json_object_set_new(facts, "mounts", json_strv(paths));
    return true;
}

json_t *facts_read(const Node *node, Error **err)
{
    g_autoptr(json_t) facts = json_object();

    if (!add_system(facts, node, err) || !add_job_steps(facts, node, err) ||
        !add_mounts(facts, node, err))
        return NULL;
    return g_steal_pointer(&facts);
}

char *facts_slurm_version(const Node *node)
{
    static const char *const programs[] = {"slurmd", "slurmctld", "sinfo"};

    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        /* Without a slurm.conf, the commands would ask DNS for one. */
        bool can_ask =
            !g_str_equal(programs[i], "sinfo") || node_has(node, "/etc/slurm/slurm.conf");
        g_autofree char *path = can_ask ? g_find_program_in_path(programs[i]) : NULL;
        g_autofree char *said = path ? node_ask(node, ARGV(path, "-V"), NULL) : NULL;
        const char *space = said ? strchr(said, ' ') : NULL;

        if (space && g_ascii_isdigit(space[1]))
            return g_strndup(space + 1, strspn(space + 1, "0123456789."));
    }
    return NULL;
}
