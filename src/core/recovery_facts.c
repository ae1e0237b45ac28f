/* What Slurm and the cloud show of our own past doings. */
#include "core/recovery_parts.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "core/mapping.h"
#include "core/pitstop.h"
#include "core/repair.h"
#include "core/scale_parts.h"
#include "core/service.h"

/* The number in PREFIX + NUMBER + REST, or 0. */
static int64_t id_in(const char *text, const char *prefix, const char **rest)
{
    char *end = NULL;

    if (!g_str_has_prefix(text, prefix) || !g_ascii_isdigit(text[strlen(prefix)]))
        return 0;

    int64_t id = g_ascii_strtoll(text + strlen(prefix), &end, 10);

    *rest = end;
    return id < INT64_MAX / 2 ? id : 0;
}

static int64_t drain_id(const Node *node)
{
    const char *rest = "";
    int64_t id = id_in(node->reason, STOP_REASON, &rest);

    return g_str_has_prefix(rest, ": ") ? id : 0;
}

int64_t mark_closure_id(const Node *node)
{
    if (drain_id(node))
        return drain_id(node);
    EACH (const Reservation, reservation, node->reservations) {
        const char *rest = "";
        int64_t id = id_in(reservation->name, "pitcrew-", &rest);

        if (*rest == '-' && text_equal(rest + 1, node->name))
            return id;
    }
    return 0;
}

bool mark_is_a_rollouts(const Reservation *reservation)
{
    const char *rest = "";

    return id_in(reservation->name, "pitcrew-", &rest) &&
           (text_equal(rest, "-image") || text_equal(rest, "-gate") ||
            g_str_has_prefix(rest, "-curfew-"));
}

bool mark_closes_cluster(const World *world)
{
    return world->slurm && snapshot_has_reservation(world->slurm, CLUSTER_FENCE);
}

int64_t recovery_highest_id(const World *world)
{
    const char *rest = NULL;
    int64_t highest = 0;

    EACH (const Node, node, world->slurm->nodes)
        highest = MAX(highest, drain_id(node));
    EACH (const Reservation, reservation, world->slurm->reservations)
        highest = MAX(highest, id_in(reservation->name, "pitcrew-", &rest));
    EACH (const ProbeJob, probe, world->slurm->probes)
        highest = MAX(highest, id_in(probe->name, PROBE_PREFIX, &rest));
    return highest;
}

static const Repair *repair_above(const World *world, const PitStop *stop)
{
    const Repair *repair = repair_of(world, stop->vm_id);

    return repair && repair->row.id == stop->row.parent ? repair : NULL;
}

bool set_has_gone(const SetView *set)
{
    return set->list_error && set->list_error->kind == ERR_NOT_FOUND;
}

bool recovery_sees_all(const World *world)
{
    bool seen = world->slurm && !world->slurm_error;

    EACH (const SetView, set, world->sets)
        seen &= set_has_gone(set) ||
                (set->model && set->instances && !set->list_error && !set->model_error);
    return seen;
}

/* Short of that, nothing can be said to have changed. */
static bool is_seen(const World *world)
{
    return recovery_sees_all(world) && (!world->estate || g_hash_table_size(world->addresses) > 0);
}

bool stop_still_holds(const World *world, const PitStop *stop)
{
    const Node *node = snapshot_node(world->slurm, stop->node);
    const Repair *repair = repair_above(world, stop);

    return stop->step == STEP_HELD && (!repair || repair->stage == STAGE_HELD) &&
           (!is_seen(world) || (node && world_machine(world, stop->vm_id) &&
                                (node_reservation(node, stop->closure.fence) ||
                                 g_str_has_prefix(node->reason, stop->closure.tag))));
}

static bool serves(const World *world, const Machine *machine, const Node *node)
{
    const char *address = node ? mapping_address(world, node) : NULL;

    return address && !node->powering_up && !node_is_off(node) &&
           text_equal(address, machine->instance->address);
}

bool berth_still_stands(const World *world, const Berth *berth)
{
    const Machine *machine = world_machine(world, berth->vm_id);

    if (berth->step != BERTH_UP)
        return false;
    return !is_seen(world) ||
           (machine && serves(world, machine, snapshot_node(world->slurm, berth->node)));
}

const Node *machine_serves(const World *world, const Machine *machine)
{
    for (char **name = machine->set->scale->names; name && *name; name++) {
        const Node *node = snapshot_node(world->slurm, *name);

        if (serves(world, machine, node))
            return node;
    }
    return NULL;
}
