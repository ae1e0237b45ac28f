#include "host/machine.h"

#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "host/cgroup.h"
#include "host/child.h"
#include "host/files.h"
#include "host/history.h"
#include "host/layout.h"
#include "host/order.h"

enum { NSPAWN_REBOOT_STATUS = 133, SETTLE_POLL_MS = 20 };

struct Machine {
    struct event_base *loop;
    json_t *history;
    MachineSpec spec;
    GStringChunk *strings; /* holds the spec's strings and the paths */
    const char *folder, *cgroup, *console;
    char *name, *version;
    Hardware *hardware;

    Child *container; /* NULL while it is off */
    bool wants_boot;
    int64_t earliest_boot_ms;
    struct event *settle_timer;
    MachineFn *done; /* the call in flight, or NULL */
    void *done_arg;
    Error *failure;
};

static void rename_in_history(const Machine *machine)
{
    JSON_EACH (entry, machine->history) {
        if (text_equal(json_text_at(entry, "vm_id"), machine->spec.vm_id) &&
            text_equal(json_text_at(entry, "node"), machine->spec.name))
            json_object_set_new(entry, "node", json_text(machine->name));
    }
}

/* A new disk has the computer name again, but people go on using the name that they know. */
const char *machine_name(Machine *machine)
{
    g_autofree char *path = g_build_filename(machine->folder, "disk/files/etc/hostname", NULL);
    g_autofree char *found = NULL;

    if (machine->spec.role == ROLE_ORDERED && g_file_get_contents(path, &found, NULL, NULL) &&
        *g_strstrip(found) && !text_equal(found, machine->spec.computer_name) &&
        !text_equal(found, machine->name)) {
        text_set(&machine->name, found);
        rename_in_history(machine);
    }
    return machine->name;
}

static json_t *describe(Machine *machine)
{
    return json_pack("{s:s, s:o, s:o}", "vm_id", machine->spec.vm_id, "node",
                     json_text(machine_name(machine)), "version", json_text(machine->version));
}

static void record(Machine *machine, const char *event)
{
    history_add(machine->history, event, describe(machine));
}

/* The job of each slurmstepd, which titles itself "slurmstepd: [JOB.STEP]"; 0 until it has. */
static json_t *list_job_steps(const Machine *machine)
{
    g_autoptr(GArray) pids = cgroup_processes(machine->cgroup);
    json_t *jobs = json_array();

    for (unsigned i = 0; i < pids->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", g_array_index(pids, int, i));
        g_autofree char *title = NULL;

        if (!g_file_get_contents(path, &title, NULL, NULL))
            continue;
        if (g_str_has_prefix(title, "slurmstepd: ["))
            json_array_append_new(jobs,
                                  json_integer(g_ascii_strtoll(strchr(title, '[') + 1, NULL, 10)));
        else if (g_str_has_suffix(title, "/slurmstepd"))
            json_array_append_new(jobs, json_integer(0));
    }
    return jobs;
}

static void cut_power(Machine *machine, const char *by)
{
    json_t *details = describe(machine), *jobs = list_job_steps(machine);

    json_object_set_new(details, "job_steps", json_integer((json_int_t)json_array_size(jobs)));
    json_object_set_new(details, "jobs", jobs);
    json_object_set_new(details, "by", json_string(by));
    cgroup_kill(machine->cgroup);
    history_add(machine->history, "stopped", details);
    /* Slurm sees a reboot when the boot time, which it works out to a second early, is later
     * than the node's last answer. No real machine is quick enough to slip through. */
    machine->earliest_boot_ms = (clock_now_ms() / SECOND_MS + 2) * SECOND_MS;
}

static void settle_soon(Machine *machine)
{
    struct timeval pause = duration_timeval(SETTLE_POLL_MS);

    evtimer_add(machine->settle_timer, &pause);
}

static void on_container_ended(int status, void *arg)
{
    Machine *machine = arg;

    machine->container = NULL;
    machine->wants_boot = status == NSPAWN_REBOOT_STATUS;
    cut_power(machine, "guest");
    settle_soon(machine);
}

static bool power_on(Machine *machine, Error **err)
{
    static const char *const roles[] = {"scheduler", "node", "cloud-init-node", "ordered"};
    static const char *const env[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "TERM=dumb", NULL};
    static const char script[] = RUN_DIRECTORY "/layers/recipe/boot-machine";
    const MachineSpec *spec = &machine->spec;
    g_autofree char *address = g_strdup_printf("%s/%d", spec->address, spec->prefix_length);
    const char *argv[] = {
        "unshare", "--mount",        "--net",           script, spec->vm_id, spec->computer_name,
        address,   machine->version, roles[spec->role], NULL};
    ChildSpec child = {
        .argv = argv,
        .env = (char **)env,
        .log = machine->console,
        .cgroup = machine->cgroup,
        .zero_uptime = true,
    };

    if (!hardware_boot(machine->hardware, err) || !file_write(machine->console, "", 0600, err))
        return false;
    if (g_mkdir_with_parents(machine->cgroup, 0755) != 0)
        return system_error(err, "create", machine->cgroup);
    machine->container = child_start(machine->loop, &child, on_container_ended, machine, err);
    if (!machine->container)
        return false;
    record(machine, "started");
    return true;
}

static bool replace_disk(Machine *machine, const char *version, Error **err)
{
    const char *number = g_str_has_prefix(version, "bare-") ? strchr(version, '-') + 1 : version;
    g_autofree char *layer = g_build_filename(RUN_DIRECTORY, "layers", number, NULL);
    g_autofree char *disk = g_build_filename(machine->folder, "disk", NULL);
    bool had_disk = machine->version != NULL;

    if (access(layer, F_OK) != 0)
        return system_error(err, "find image", version);
    if (!tree_remove(disk, err))
        return false;
    text_set(&machine->version, version);
    hardware_take_new_disk(machine->hardware);
    if (had_disk)
        record(machine, "disk-replaced");
    return true;
}

static bool is_settled(const Machine *machine)
{
    if (machine->container)
        return true;
    if (machine->wants_boot && clock_now_ms() < machine->earliest_boot_ms)
        return false;
    return cgroup_is_empty(machine->cgroup);
}

/* Once no process of the last boot is left: boots if that is wanted, and ends the call in flight.
 */
static void on_settle(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Machine *machine = arg;

    if (!is_settled(machine)) {
        settle_soon(machine);
        return;
    }
    g_autoptr(Error) failure = g_steal_pointer(&machine->failure);
    MachineFn *done = machine->done;

    if (!machine->container && !failure && cgroup_remove(machine->cgroup, &failure) &&
        machine->wants_boot)
        power_on(machine, &failure);
    machine->wants_boot = false;
    machine->done = NULL;
    if (failure)
        log_warning("%s: %s", machine->spec.name, failure->cause);
    if (done)
        done(failure ? failure->cause : NULL, machine->done_arg);
}

static void begin_call(Machine *machine, MachineFn *done, void *arg)
{
    machine->done = done;
    machine->done_arg = arg;
    machine->wants_boot = false;
    settle_soon(machine);
}

void machine_take_order(Machine *machine, const MachineOrder *order, Disks *disks)
{
    g_autofree char *folder = g_build_filename(machine->folder, "order", NULL);

    g_clear_pointer(&machine->failure, error_free);
    order_write(order, folder, disks, &machine->failure);
}

void machine_start(Machine *machine, const char *version, MachineFn *done, void *arg)
{
    Error **err = &machine->failure;

    begin_call(machine, done, arg);
    if (*err)
        return;
    if (machine->container)
        error_set(err, ERR_CONFLICT, NULL, "the machine is already on");
    else if (!version && !machine->version)
        error_set(err, ERR_FAILED, NULL, "the machine has no disk");
    else
        machine->wants_boot = !version || replace_disk(machine, version, err);
}

void machine_stop(Machine *machine, MachineFn *done, void *arg)
{
    begin_call(machine, done, arg);
    if (!machine->container)
        return;
    cut_power(machine, "cloud");
    g_clear_pointer(&machine->container, child_kill);
}

static const char *keep_path(Machine *machine, const char *folder, const char *name,
                             const char *suffix)
{
    g_autofree char *path = g_strconcat(folder, "/", name, suffix, NULL);

    return g_string_chunk_insert(machine->strings, path);
}

Machine *machine_new(struct event_base *loop, const MachineSpec *spec, json_t *history)
{
    Machine *machine = g_new0(Machine, 1);
    GStringChunk *strings = g_string_chunk_new(512);
    g_autofree char *consoles = state_path("consoles");

    machine->loop = loop;
    machine->history = history;
    machine->strings = strings;
    machine->spec = (MachineSpec){
        .vm_id = g_string_chunk_insert(strings, spec->vm_id),
        .name = g_string_chunk_insert(strings, spec->name),
        .computer_name = g_string_chunk_insert(strings, spec->computer_name),
        .address = g_string_chunk_insert(strings, spec->address),
        .prefix_length = spec->prefix_length,
        .role = spec->role,
        .devices = spec->devices,
    };
    machine->name = g_strdup(spec->name);
    machine->folder = keep_path(machine, RUN_DIRECTORY "/machines", spec->vm_id, "");
    machine->cgroup = keep_path(machine, CGROUP_DIRECTORY, spec->vm_id, "");
    machine->console = keep_path(machine, consoles, spec->name, ".log");
    machine->hardware = hardware_new(keep_path(machine, machine->folder, "hardware", ""),
                                     spec->vm_id, spec->devices);
    machine->settle_timer = evtimer_new(loop, on_settle, machine);
    record(machine, "created");
    return machine;
}

void machine_delete(Machine *machine)
{
    g_autoptr(Error) err = NULL;

    record(machine, "deleted");
    if (!tree_remove(machine->folder, &err))
        log_warning("%s", err->cause);
}

void machine_free(Machine *machine)
{
    if (!machine)
        return;
    cgroup_kill(machine->cgroup);
    g_clear_pointer(&machine->container, child_kill);
    event_free(machine->settle_timer);
    hardware_free(machine->hardware);
    error_free(machine->failure);
    g_string_chunk_free(machine->strings);
    g_free(machine->name);
    g_free(machine->version);
    g_free(machine);
}

char *machine_console(const Machine *machine)
{
    char *text = NULL;

    return g_file_get_contents(machine->console, &text, NULL, NULL) ? text : g_strdup("");
}

const MachineSpec *machine_spec(const Machine *machine)
{
    return &machine->spec;
}

const char *machine_version(const Machine *machine)
{
    return machine->version;
}

bool machine_is_on(const Machine *machine)
{
    return machine->container || machine->wants_boot;
}

/* Services pass through init.scope as they start, but systemd is the oldest process there. */
int machine_init_pid(const Machine *machine)
{
    g_autofree char *scope = g_build_filename(machine->cgroup, "payload", "init.scope", NULL);
    g_autoptr(GArray) pids = cgroup_processes(scope);

    return machine->container && pids->len > 0 ? g_array_index(pids, int, 0) : 0;
}

void machine_record_fault(Machine *machine, const char *kind, const char *argument)
{
    json_t *details = describe(machine);

    json_object_set_new(details, "kind", json_text(kind));
    json_object_set_new(details, "argument", json_text(argument));
    history_add(machine->history, "fault", details);
}

Hardware *machine_hardware(const Machine *machine)
{
    return machine->hardware;
}
