/* The daemon and its clusters, for Prometheus.
 *
 * It reads only what is in memory. No label names a node or a job, so the number of series does not
 * grow with a cluster.
 */
#include "daemon/front.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/image.h"
#include "core/repair.h"
#include "core/rollout.h"
#include "daemon/cluster.h"
#include "daemon/health_view.h"

typedef enum {
    BUILD,
    STARTED,
    REQUESTS,
    STREAMS,
    CLUSTER_STATE,
    ONLY_WATCHED,
    OBSERVED,
    FAILING,
    NODES,
    BY_IMAGE,
    BY_HEALTH,
    LEMONS,
    CORES,
    BUSY_CORES,
    GPUS,
    JOBS,
    PIT_STOPS,
    HELD,
    REPAIRS,
    BREAKER,
    UPGRADE_STATE,
    UPGRADE_WAITS,
    UPGRADE_NODES,
    FAMILY_COUNT,
} Family;

/* clang-format off */
static const struct {
    const char *name, *help;
} FAMILIES[] = {
    [BUILD]         = {"build_info", "The daemon's version."},
    [STARTED]       = {"start_time_seconds", "When the daemon started."},
    [REQUESTS]      = {"http_requests_total", "API requests answered, by door and class of status."},
    [STREAMS]       = {"event_streams", "Event streams that are open."},
    [CLUSTER_STATE] = {"cluster_state", "1 for the state that the cluster is in."},
    [ONLY_WATCHED]  = {"only_watched", "1 if all work waits for `cluster recover`, after a restore."},
    [OBSERVED]      = {"observation_timestamp_seconds", "When Slurm, or the stalest scale set, was last seen."},
    [FAILING]       = {"observation_failing", "1 if the latest look at Slurm, or at a scale set, failed."},
    [NODES]         = {"nodes", "VMs by what Slurm says of their nodes."},
    [BY_IMAGE]      = {"nodes_by_image", "VMs by the version of their image."},
    [BY_HEALTH]     = {"nodes_by_health", "VMs by the result of their latest check."},
    [LEMONS]        = {"lemons", "Nodes that pass their checks and yet fail many users' jobs."},
    [CORES]         = {"cores", "Cores of nodes that have a VM."},
    [BUSY_CORES]    = {"busy_cores", "Cores that jobs hold."},
    [GPUS]          = {"gpus", "GPUs of nodes that have a VM."},
    [JOBS]          = {"running_jobs", "Jobs that hold nodes."},
    [PIT_STOPS]     = {"pit_stops", "Nodes that Pitcrew has closed, by step."},
    [HELD]          = {"held_nodes", "Nodes that are held closed for a person."},
    [REPAIRS]       = {"repairs", "Repairs under way."},
    [BREAKER]       = {"breaker_open", "1 if too many faults have stopped repairs."},
    [UPGRADE_STATE] = {"upgrade_state", "1 for the state of the latest upgrade."},
    [UPGRADE_WAITS] = {"upgrade_needs_person", "1 if an upgrade can do no more by itself."},
    [UPGRADE_NODES] = {"upgrade_nodes", "The latest upgrade's VMs, by state."},
};
/* clang-format on */

/* For each family, the text of a series' labels → its value. */
typedef struct {
    json_t *series[FAMILY_COUNT];
    const char *cluster; /* the first label of what is added, or NULL */
} Sheet;

static void add_label(GString *labels, const char *name, const char *value)
{
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (const char *at = value; *at; at++) {
        if (strchr("\"\\\n", *at))
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *at == '\n' ? 'n' : *at);
    }
    g_string_append_c(labels, '"');
}

/* Adds to a series. Its labels' names and values follow. */
G_GNUC_NULL_TERMINATED static void add(Sheet *sheet, Family family, int64_t amount, ...)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    va_list args;

    if (sheet->cluster)
        add_label(labels, "cluster", sheet->cluster);
    va_start(args, amount);
    for (const char *name = NULL; (name = va_arg(args, const char *));)
        add_label(labels, name, va_arg(args, const char *));
    va_end(args);

    json_t *sum = json_object_get(sheet->series[family], labels->str);

    if (sum)
        json_integer_set(sum, json_integer_value(sum) + amount);
    else
        json_object_set_new(sheet->series[family], labels->str, json_integer(amount));
}

static const char *const NODE_STATES[] = {"idle", "busy", "drained", "down", "unmapped", NULL};

static const char *state_of(const Node *node)
{
    if (!node)
        return "unmapped";
    if (node->down || node->silent)
        return "down";
    if (node->drained)
        return "drained";
    return node_is_empty(node) ? "idle" : "busy";
}

static void add_machine(Sheet *sheet, const World *world, const Machine *machine)
{
    const Health *health = health_find(world, machine->vm_id);
    const Node *node = machine->node;
    const char *pool = machine->set->pool, *image = machine->instance->image;

    add(sheet, NODES, 1, "pool", pool, "state", state_of(node), NULL);
    add(sheet, BY_IMAGE, 1, "pool", pool, "image", image ? image_version(image) : "unknown", NULL);
    add(sheet, BY_HEALTH, 1, "pool", pool, "health",
        health_result(health, world_stop(world, machine->vm_id)), NULL);
    if (health && health->lemon)
        add(sheet, LEMONS, 1, NULL);
    if (node) {
        add(sheet, CORES, node->cores, "pool", pool, NULL);
        add(sheet, BUSY_CORES, node->busy_cores, "pool", pool, NULL);
        add(sheet, GPUS, node->gpus, "pool", pool, NULL);
    }
}

static void add_observations(Sheet *sheet, const World *world)
{
    int64_t listed_ms = G_MAXINT64;
    bool failing = false;

    EACH (const SetView, set, world->sets) {
        listed_ms = MIN(listed_ms, set->listed_ms);
        failing |= set->model_error || set->list_error;
    }
    add(sheet, FAILING, failing, "source", "azure", NULL);
    add(sheet, FAILING, world->slurm_error != NULL, "source", "slurm", NULL);
    if (listed_ms > 0 && listed_ms < G_MAXINT64)
        add(sheet, OBSERVED, listed_ms / SECOND_MS, "source", "azure", NULL);
    if (world->slurm) {
        add(sheet, OBSERVED, world->slurm->taken_ms / SECOND_MS, "source", "slurm", NULL);
        add(sheet, JOBS, world->slurm->jobs->len, NULL);
    }
}

static void add_work(Sheet *sheet, const World *world)
{
    const Rollout *rollout = world->rollout;
    int held = 0, repairs = 0;

    EACH (const PitStop, stop, world->stops) {
        held += stop->step == STEP_HELD;
        if (stop->step != STEP_OPENED)
            add(sheet, PIT_STOPS, 1, "step", STEP_NAMES[stop->step], NULL);
    }
    EACH (const Repair, repair, world->repairs)
        repairs += repair->stage != STAGE_ENDED;
    add(sheet, HELD, held, NULL);
    add(sheet, REPAIRS, repairs, NULL);
    add(sheet, BREAKER, breaker_is_open(world), NULL);
    add(sheet, UPGRADE_WAITS, rollout_is_live(rollout) && rollout->idle, NULL);
    if (!rollout)
        return;
    add(sheet, UPGRADE_STATE, 1, "state", rollout_state(rollout), NULL);
    EACH (const Member, member, rollout->members)
        add(sheet, UPGRADE_NODES, 1, "state", MEMBER_STATE_NAMES[member->state], NULL);
}

static void add_cluster(Sheet *sheet, const Cluster *cluster)
{
    const World *world = cluster->world;

    sheet->cluster = cluster->spec->name;
    for (ClusterState state = CLUSTER_CREATING; state <= CLUSTER_TERMINATED; state++)
        add(sheet, CLUSTER_STATE, state == estate_state(world->estate), "state",
            CLUSTER_STATE_NAMES[state], NULL);
    add(sheet, ONLY_WATCHED, cluster->doubt != NULL, NULL);
    EACH (const SetView, set, world->sets) {
        for (const char *const *state = NODE_STATES; *state; state++)
            add(sheet, NODES, 0, "pool", set->pool, "state", *state, NULL);
    }
    add(sheet, LEMONS, 0, NULL);
    EACH (const Machine, machine, world->machines)
        add_machine(sheet, world, machine);
    add_observations(sheet, world);
    add_work(sheet, world);
}

static void add_door(Sheet *sheet, const Door *door, const char *name)
{
    add(sheet, REQUESTS, door->by_class[2], "door", name, "class", "2xx", NULL);
    add(sheet, REQUESTS, door->by_class[4], "door", name, "class", "4xx", NULL);
    add(sheet, REQUESTS, door->by_class[5], "door", name, "class", "5xx", NULL);
}

static void write_family(GString *out, Family family, json_t *series)
{
    const char *name = FAMILIES[family].name, *labels = NULL;
    json_t *value = NULL;

    g_string_append_printf(out, "# HELP pitcrew_%s %s\n# TYPE pitcrew_%s %s\n", name,
                           FAMILIES[family].help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
    json_object_foreach (series, labels, value)
        g_string_append_printf(out, "pitcrew_%s%s%s%s %" JSON_INTEGER_FORMAT "\n", name,
                               *labels ? "{" : "", labels, *labels ? "}" : "",
                               json_integer_value(value));
}

GBytes *metrics_text(const Api *api)
{
    Sheet sheet = {0};
    GString *out = g_string_new(NULL);

    for (Family family = 0; family < FAMILY_COUNT; family++)
        sheet.series[family] = json_object();
    add(&sheet, BUILD, 1, "version", PITCREW_VERSION, NULL);
    add(&sheet, STARTED, api->opened_ms / SECOND_MS, NULL);
    add(&sheet, STREAMS, feed_readers(api->feed), NULL);
    add_door(&sheet, &api->local, "socket");
    add_door(&sheet, &api->remote, "tcp");
    EACH (const Cluster, cluster, api->daemon->clusters)
        add_cluster(&sheet, cluster);
    for (Family family = 0; family < FAMILY_COUNT; family++) {
        write_family(out, family, sheet.series[family]);
        json_decref(sheet.series[family]);
    }
    return g_string_free_to_bytes(out);
}
