/* Where things stand: status, events and the record. */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "daemon/health_view.h"
#include "daemon/observe.h"
#include "daemon/progress.h"

#define STATUS_PATIENCE_MS (5 * SECOND_MS)
#define LONGEST_WAIT_MS (30 * SECOND_MS)

enum { USUAL_EVENTS = 100, MOST_EVENTS = 100000 };

static json_t *machine_status(const World *world, const Machine *machine)
{
    const PitStop *stop = world_stop(world, machine->vm_id);
    const Health *health = health_find(world, machine->vm_id);
    const Repair *repair = repair_of(world, machine->vm_id);
    const Node *node = machine->node;
    const char *note = node && (node->drained || node->down) ? node->reason : machine->ambiguity;

    if (stop && stop->step == STEP_OPENED)
        stop = NULL;
    if (repair)
        note = repair->why;
    else if (stop)
        note = stop->why;
    else if (!note && health)
        note = health->trouble;
    return json_pack(
        "{so ss ss ss so so ss ss so si so so ss so sb so}", "name",
        json_text(machine_name(machine)), "pool", machine->set->pool, "vm_id", machine->vm_id,
        "image", image_version(machine->instance->image), "image_reference",
        json_text(machine->instance->image), "slurm_state", json_text(node ? node->state : NULL),
        "scale_set", machine->set->name, "instance_id", machine->instance->instance_id, "address",
        json_text(machine->instance->address), "jobs", node ? (int)node->jobs->len : 0, "pit_stop",
        json_text(stop ? STEP_NAMES[stop->step] : NULL), "note", json_text(note), "health",
        health_result(health), "repair", json_text(repair ? STAGE_NAMES[repair->stage] : NULL),
        "lemon", health && health->lemon, "host", json_text(health ? health->host : NULL));
}

json_t *api_status(Request *request, Error **err G_GNUC_UNUSED)
{
    Cluster *cluster = request->cluster;
    const World *world = cluster->world;
    bool fresh = observe_afresh(cluster, false, STATUS_PATIENCE_MS);
    const Error *error = observe_error(cluster);
    json_t *nodes = json_array(), *problems = json_array(), *upgrade = NULL;

    EACH (const Machine, machine, world->machines)
        json_array_append_new(nodes, machine_status(world, machine));
    EACH (const PitStop, stop, world->stops) {
        const Node *node = snapshot_node(world->slurm, stop->node);

        if (node && !node->stays_up && stop->step != STEP_OPENED)
            json_append_textf(problems,
                              "%s is closed, and Slurm's power saving could now give up its VM",
                              node->name);
    }
    if (error)
        json_append_textf(problems, "%s", error->cause);
    if (error || !fresh)
        json_append_textf(problems, "some of this is from earlier observations");
    if (world->rollout) {
        upgrade = progress_to_json(world);
        json_object_del(upgrade, "nodes");
    }
    return json_pack("{ss ss so so so so? ss so}", "name", cluster->spec->name, "state", "Running",
                     "slurm_version", json_text(world->slurm ? world->slurm->version : NULL),
                     "problems", problems, "nodes", nodes, "upgrade", upgrade, "repair_mode",
                     REPAIR_MODE_NAMES[cluster->spec->repair.mode], "breaker", breaker_view(world));
}

json_t *api_events(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    int64_t after = -1, limit = USUAL_EVENTS, wait_ms = 0;

    if (!request_number(request, "after", &after, err) ||
        !request_number(request, "limit", &limit, err) ||
        !request_number(request, "wait_ms", &wait_ms, err))
        return NULL;

    EventQuery query = {.after_id = after, .limit = (int)MIN(limit, MOST_EVENTS)};

    for (int64_t until_ms = clock_now_ms() + MIN(wait_ms, LONGEST_WAIT_MS);; task_wait()) {
        g_autoptr(json_t) events =
            store_events(request->daemon->store, cluster->spec->name, &query, err);

        if (!events || json_array_size(events) > 0 || clock_now_ms() >= until_ms ||
            cluster->leaving || request->daemon->stopping)
            return g_steal_pointer(&events);
    }
}

json_t *api_upgrade_record(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    Store *store = request->daemon->store;
    g_autoptr(World) history = world_new();
    int64_t id = 0;

    if (!request_number(request, "id", &id, err) ||
        !store_load_history(store, cluster->spec->name, id, history, err))
        return NULL;
    if (!history->rollout) {
        error_set(err, ERR_NOT_FOUND, "`pitcrew events` gives the number of each upgrade.",
                  "cluster %s has had no %supgrade", cluster->spec->name, id ? "such " : "");
        return NULL;
    }
    EventQuery query = {.from_ms = history->rollout->started_ms,
                        .until_ms = history->rollout->ended_ms,
                        .limit = G_MAXINT};
    json_t *events = store_events(store, cluster->spec->name, &query, err);
    json_t *record = events ? record_to_json(history, cluster->world) : NULL;

    if (record) {
        json_object_set_new(record, "cluster", json_text(cluster->spec->name));
        json_object_set_new(record, "events", events);
    }
    return record;
}
