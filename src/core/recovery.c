/* Ending what a restored journal had under way, and taking over what is really there. */
#include "core/recovery_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/casualty.h"
#include "core/drain.h"
#include "core/group_check.h"
#include "core/repair.h"
#include "core/rollout.h"
#include "core/scale_parts.h"
#include "core/service.h"
#include "core/shelter.h"

#define ENDED "ended by a restore of Pitcrew's state"

static void forget_rollout(Rollout *rollout, Pass *pass)
{
    if (!rollout_is_live(rollout))
        return;
    rollout->halt = HALT_CANCELLED;
    rollout->result = RESULT_CANCELLED;
    rollout->losing = 0;
    rollout->ended_ms = pass->now_ms;
    row_set_list(&rollout->reservations, NULL);
    row_set_json(&rollout->evictions, NULL);
    g_clear_pointer(&rollout->pair.name, g_free);
    text_set(&rollout->why, ENDED);
    text_set(&rollout->trouble, ENDED);
    pass_note(pass, "cancelled", NULL, ENDED);
}

static void forget_stops(Pass *pass)
{
    const World *world = pass->world;

    EACH (PitStop, stop, world->stops) {
        stop->order = ORDER_NONE;
        stop->row.retired = !stop_still_holds(world, stop);
        if (stop->row.retired && !stop->ended_ms) {
            stop->ended_ms = pass->now_ms;
            text_set(&stop->why, ENDED);
        }
    }
    EACH (Repair, repair, world->repairs) {
        const PitStop *stop = world_stop(world, repair->vm_id);

        repair->row.retired = !stop || stop->row.retired || stop->row.parent != repair->row.id;
        if (repair->row.retired && repair->stage != STAGE_ENDED) {
            repair->stage = STAGE_ENDED;
            repair->cure = CURE_WITHDRAWN;
            repair->ended_ms = pass->now_ms;
            text_set(&repair->why, ENDED);
        }
    }
}

static void end_service(Service *service, const Pass *pass)
{
    service->step = SERVICE_ENDED;
    service->ended_ms = pass->now_ms;
    service->cancelled = true;
    text_set(&service->why, ENDED);
}

/* A pool that was leaving may have been put back since. One that has gone only leaves the books. */
static void forget_wishes(Estate *estate, const World *world)
{
    g_auto(GStrv) gone = NULL;

    EACH (const SetView, set, world->sets) {
        if (set_has_gone(set) && text_listed(estate->leaving_pools, set->pool))
            text_append(&gone, set->pool);
    }
    row_set_list(&estate->leaving_pools, gone);
    row_set_json(&estate->upgrades, NULL);
    estate->heads_in_service = false;
}

void recovery_forget(Pass *pass)
{
    World *world = pass->world;

    forget_rollout(world->rollout, pass);
    forget_stops(pass);
    EACH (const SetView, set, world->sets) {
        if (set->update)
            set->update->row.retired = true;
    }
    EACH (Casualty, casualty, world->casualties)
        casualty->row.retired = true;
    EACH (Berth, berth, world->berths)
        berth->row.retired = !berth_still_stands(world, berth);
    if (world->group)
        world->group->row.retired = true;
    if (service_is_live(world->service))
        end_service(world->service, pass);
    if (world->shelter) {
        g_clear_pointer(&world->shelter->gate, g_free);
        row_set_list(&world->shelter->switched_off, NULL);
        row_set_list(&world->shelter->switched_on, NULL);
    }
    if (world->estate)
        forget_wishes(world->estate, world);
}

static void give_berth(Pass *pass, Machine *machine)
{
    const Node *node = machine_serves(pass->world, machine);

    if (!node || scale_berth_of_node(pass->world, node->name))
        return;

    Berth *berth = berth_new(pass, machine->set, node->name);

    berth->vm_id = g_strdup(machine->vm_id);
    berth->bound_ms = berth->up_ms = pass->now_ms;
    g_hash_table_insert(pass->world->berths_by_vm, berth->vm_id, berth);
    berth_enter(berth, pass, BERTH_UP, "it was found in service after a restore");
}

static void closure_clear(Closure *closure)
{
    g_clear_pointer(&closure->fence, g_free);
    g_clear_pointer(&closure->tag, g_free);
}

/* The closure changes hands as it stands, so the node is never open in between. */
static void hold(Pass *pass, const Machine *machine, int64_t id, const char *who)
{
    drain_begin(pass, machine, who, "found closed after a restore");

    PitStop *stop = world_stop(pass->world, machine->vm_id);

    stop->touched = true; /* for all that we know */
    closure_clear(&stop->closure);
    closure_init(&stop->closure, id, machine->node->name);
}

static void take_over_nodes(Pass *pass, const char *who)
{
    EACH (const Node, node, pass->world->slurm->nodes) {
        const Machine *machine = world_machine_of_node(pass->world, node->name);
        int64_t id = mark_closure_id(node);
        Closure closure = {0};

        if (id && machine && !world_stop(pass->world, machine->vm_id)) {
            hold(pass, machine, id, who);
        } else if (id && !machine && node->powered_down) {
            closure_init(&closure, id, node->name);
            closure_open(&closure, node->name, false, pass);
            closure_clear(&closure);
        }
    }
}

static void take_over_fence(Pass *pass, const char *who)
{
    World *world = pass->world;
    bool fenced = mark_closes_cluster(world);

    if (fenced && !world->service) {
        Service *service = row_new(&SERVICE_ROW, 0, 0);

        service->kind = SERVICE_RESTART_CLUSTER;
        service->asked_by = g_strdup(who);
        service->started_ms = pass->now_ms;
        world_add_row(world, &service->row);
        end_service(service, pass);
    }
    if (!world->service)
        return;
    world->service->holds = fenced;
    if (fenced) {
        world->service->closes = true;
        text_set(&world->service->failure, "the cluster was found closed after a restore");
    }
}

static bool is_unfinished(const ProbeJob *probe)
{
    return probe->state == PROBE_QUEUED || probe->state == PROBE_RUNNING;
}

bool recovery_take_over(Pass *pass, const char *who)
{
    World *world = pass->world;
    bool asked = false;

    EACH (Machine, machine, world->machines) {
        if (machine->set->scale && !scale_berth(world, machine->vm_id))
            give_berth(pass, machine);
    }
    take_over_nodes(pass, who);
    take_over_fence(pass, who);
    EACH (const ProbeJob, probe, world->slurm->probes) {
        if (is_unfinished(probe))
            pass_emit(pass, &(Effect){DO_CANCEL_PROBE, .node = probe->name, .name = probe->name});
    }
    EACH (const Reservation, reservation, world->slurm->reservations) {
        if (mark_is_a_rollouts(reservation))
            pass_emit(pass, &(Effect){DO_UNRESERVE, .name = reservation->name});
    }
    EACH (const Effect, effect, pass->effects)
        asked |= effect->kind != DO_NOTE;
    return asked;
}
