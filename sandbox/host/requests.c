#include "host/requests.h"

#include <limits.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "host/layout.h"
#include "host/supervisor.h"

/* What Azure gives. */
enum { MAINTENANCE_NOTICE_MS = 15 * MINUTE_MS, EVICTION_NOTICE_MS = 30 * SECOND_MS };

typedef json_t *RequestFn(Supervisor *supervisor, char *const *arguments, Error **err);

static json_t *done_if(bool succeeded)
{
    return succeeded ? json_object() : NULL;
}

static json_t *list_calls(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                          Error **err G_GNUC_UNUSED)
{
    return cloud_calls(supervisor->cloud);
}

static json_t *list_reports(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                            Error **err G_GNUC_UNUSED)
{
    return cloud_reports(supervisor->cloud);
}

static json_t *list_events(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                           Error **err G_GNUC_UNUSED)
{
    return cloud_events(supervisor->cloud);
}

static json_t *list_messages(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                             Error **err G_GNUC_UNUSED)
{
    return cloud_messages(supervisor->cloud);
}

static json_t *list_history(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                            Error **err G_GNUC_UNUSED)
{
    EACH (Machine, machine, fleet_machines(supervisor->fleet))
        machine_name(machine);
    return json_incref(supervisor->history);
}

static json_t *add_truth(json_t *instance, Machine *machine)
{
    json_object_set_new(instance, "node", json_text(machine_name(machine)));
    json_object_set_new(instance, "version", json_text(machine_version(machine)));
    json_object_set_new(instance, "physical_host",
                        json_string(hardware_physical_host(machine_hardware(machine))));
    json_object_set_new(instance, "running", json_boolean(machine_is_on(machine)));
    return instance;
}

/* In the shape of a scale set, so that one query reads both. */
static json_t *describe_lone_vm(Machine *machine)
{
    const MachineSpec *spec = machine_spec(machine);
    json_t *instance = json_pack("{s:s, s:s, s:s}", "vm_id", spec->vm_id, "computer_name",
                                 spec->computer_name, "address", spec->address);

    return json_pack("{s:n, s:[o]}", "name", "instances", add_truth(instance, machine));
}

/* The cloud's account of each instance, with the truth about its machine added. */
static json_t *list_vms(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                        Error **err G_GNUC_UNUSED)
{
    json_t *sets = cloud_scale_sets(supervisor->cloud);
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);

    JSON_EACH (set, sets) {
        JSON_EACH (instance, json_at(set, "instances")) {
            Machine *machine = fleet_find(supervisor->fleet, json_text_at(instance, "vm_id"), NULL);

            if (!machine)
                continue;
            add_truth(instance, machine);
            g_hash_table_add(members, machine);
        }
    }
    EACH (Machine, machine, fleet_machines(supervisor->fleet)) {
        if (machine_spec(machine)->role == ROLE_ORDERED && !g_hash_table_contains(members, machine))
            json_array_append_new(sets, describe_lone_vm(machine));
    }
    return sets;
}

static json_t *list_settings(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                             Error **err G_GNUC_UNUSED)
{
    return cloud_settings(supervisor->cloud);
}

static json_t *change_setting(Supervisor *supervisor, char *const *arguments, Error **err)
{
    if (text_equal(arguments[0], STANDIN_SETTING))
        return done_if(standin_set(supervisor->cyclecloud, arguments[1], err));
    return done_if(cloud_set(supervisor->cloud, arguments[0], arguments[1], err));
}

static json_t *locate_machine(Supervisor *supervisor, char *const *arguments, Error **err)
{
    const Machine *machine = fleet_find(supervisor->fleet, arguments[0], err);

    return machine ? json_pack("{s:b, s:i}", "running", machine_is_on(machine), "init_pid",
                               machine_init_pid(machine))
                   : NULL;
}

static json_t *fault_cloud(Supervisor *supervisor, char *const *arguments, Error **err)
{
    return done_if(cloud_fault(supervisor->cloud, arguments, err));
}

/* No word leaves the default. */
static bool read_notice(const char *seconds, int64_t *notice_ms, Error **err)
{
    guint64 number = 0;

    if (!seconds)
        return true;
    if (!g_ascii_string_to_unsigned(seconds, 10, 0, 7 * DAY_MS / SECOND_MS, &number, NULL)) {
        error_set(err, ERR_INVALID, "Give a whole number, up to a week's.",
                  "\"%.40s\" is not a number of seconds", seconds);
        return false;
    }
    *notice_ms = (int64_t)number * SECOND_MS;
    return true;
}

static bool fault_instance(Cloud *cloud, const MachineSpec *spec, const char *kind,
                           const char *argument, Error **err)
{
    bool evict = text_equal(kind, "evict");
    int64_t notice_ms = evict ? EVICTION_NOTICE_MS : MAINTENANCE_NOTICE_MS;
    bool is_instance = false;

    if (!read_notice(argument, &notice_ms, err))
        return false;
    if (text_equal(kind, "vanish"))
        is_instance = cloud_delete_instance(cloud, spec->vm_id);
    else if (evict)
        is_instance = cloud_evict_instance(cloud, spec->vm_id, notice_ms);
    else
        is_instance = cloud_maintain_instance(cloud, spec->vm_id, notice_ms);
    if (!is_instance)
        error_set(err, ERR_INVALID, NULL, "%s is not an instance of a scale set", spec->name);
    return is_instance;
}

/* The result's "restart" lists the units through which the guest will notice the change. */
static json_t *fault_node(Supervisor *supervisor, char *const *arguments, Error **err)
{
    const char *kind = arguments[1], *argument = arguments[2];
    Machine *machine = fleet_find(supervisor->fleet, arguments[0], err);
    g_autoptr(json_t) units = NULL;

    if (!machine)
        return NULL;
    if (text_equal(kind, "maintenance") || text_equal(kind, "evict") ||
        (text_equal(kind, "vanish") && !argument)) {
        if (!fault_instance(supervisor->cloud, machine_spec(machine), kind, argument, err))
            return NULL;
    } else {
        units = hardware_fault(machine_hardware(machine), kind, argument, err);
        if (!units)
            return NULL;
    }
    machine_record_fault(machine, kind, argument);
    return json_pack("{s:O*}", "restart", machine_init_pid(machine) ? units : NULL);
}

static json_t *start_daemon(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                            Error **err)
{
    return done_if(keeper_start(supervisor->keeper, err));
}

static json_t *kill_daemon(Supervisor *supervisor, char *const *arguments G_GNUC_UNUSED,
                           Error **err G_GNUC_UNUSED)
{
    keeper_kill(supervisor->keeper);
    return json_object();
}

json_t *requests_answer(char *const *words, void *arg, Error **err)
{
    static const struct {
        const char *verb;
        unsigned fewest, most; /* arguments */
        RequestFn *answer;
    } requests[] = {
        {"calls", 0, 0, list_calls},        {"reports", 0, 0, list_reports},
        {"events", 0, 0, list_events},      {"messages", 0, 0, list_messages},
        {"history", 0, 0, list_history},    {"vms", 0, 0, list_vms},
        {"settings", 0, 0, list_settings},  {"set", 2, 2, change_setting},
        {"locate", 1, 1, locate_machine},   {"fault-cloud", 1, UINT_MAX, fault_cloud},
        {"fault-node", 2, 3, fault_node},   {"start-daemon", 0, 0, start_daemon},
        {"kill-daemon", 0, 0, kill_daemon},
    };
    unsigned count = g_strv_length((char **)words) - 1;

    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        if (text_equal(words[0], requests[i].verb) && count >= requests[i].fewest &&
            count <= requests[i].most)
            return requests[i].answer(arg, words + 1, err);
    }
    error_set(err, ERR_INVALID, "See '" PROGRAM " --help'.",
              "the sandbox has no request \"%s\" with %u arguments", words[0], count);
    return NULL;
}
