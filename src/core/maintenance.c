#include "core/maintenance.h"

#include "common/each.h"
#include "common/text.h"
#include "core/pitstop.h"
#include "core/repair.h"

bool maintenance_is_watched(const World *world)
{
    return world->policy.mode == REPAIR_AUTO && world->policy.events_every_ms > 0;
}

static bool names(const CloudEvent *event, const Health *health)
{
    for (char **name = event->resources; health && health->resource_name && *name; name++) {
        if (g_ascii_strcasecmp(*name, health->resource_name) == 0)
            return true;
    }
    return false;
}

static void alert_neighbours(const World *world, const Machine *teller, const CloudEvent *event)
{
    EACH (Machine, machine, world->machines) {
        const Health *health = machine->health;

        if (machine != teller && names(event, health) && !text_equal(health->event, event->id) &&
            !world_stop(world, machine->vm_id))
            machine->events_hint = true;
    }
}

void maintenance_hear(Pass *pass, const Machine *machine, const Guest *guest)
{
    Health *health = health_of(pass, machine);
    Repair *repair = repair_of(pass->world, machine->vm_id);
    const CloudEvent *own = NULL;

    EACH (const CloudEvent, event, guest->events) {
        /* A pause of a few seconds harms no job. */
        if (text_equal(event->type, "Freeze"))
            continue;
        alert_neighbours(pass->world, machine, event);
        if (names(event, health) && (!own || text_equal(event->type, "Preempt")))
            own = event;
    }
    if (own && !text_equal(health->event, own->id))
        repair_event(pass, machine, own);
    else if (!own && repair && guest->asked_ms > repair->started_ms)
        g_clear_pointer(&repair->event, g_free);
}

static bool can_ask(const Machine *machine)
{
    return machine->node && machine->instance->running && !machine->checking_up &&
           !machine->checkup;
}

static void ask(Pass *pass, Machine *machine, unsigned flags)
{
    machine->events_hint = false;
    machine->events_asked_ms = pass->now_ms;
    health_visit(pass, machine, WITH_EVENTS | flags);
}

static void ask_in_turn(Pass *pass, SetView *set)
{
    const World *world = pass->world;
    unsigned count = world->machines->len;

    if (pass->now_ms - set->events_asked_ms < world->policy.events_every_ms)
        return;
    set->events_asked_ms = pass->now_ms;
    for (unsigned tried = 0; tried < count; tried++) {
        Machine *machine = world->machines->pdata[set->events_turn++ % count];
        const PitStop *stop = world_stop(world, machine->vm_id);

        if (machine->set == set && can_ask(machine) && !machine->node->silent &&
            !machine->node->down && (!stop || stop->step == STEP_CLOSING)) {
            ask(pass, machine, 0);
            return;
        }
    }
}

void maintenance_next(Pass *pass)
{
    const World *world = pass->world;

    if (!maintenance_is_watched(world))
        return;
    EACH (Machine, machine, world->machines) {
        const PitStop *stop = world_stop(world, machine->vm_id);
        const Repair *repair = stop && stop->waits ? repair_of(world, machine->vm_id) : NULL;
        bool awaited = (stop && stop->step == STEP_APPLYING) || (repair && repair->event);

        if (!can_ask(machine))
            continue;
        if (awaited && pass->now_ms - machine->events_asked_ms >= world->timing.guest_poll_ms)
            ask(pass, machine,
                pass_sees_slurm(pass) && closure_is_settled(&stop->closure, machine->node, pass) &&
                        node_is_empty(machine->node)
                    ? WITH_EVENT_APPROVAL
                    : 0);
        else if (machine->events_hint)
            ask(pass, machine, 0);
    }
    EACH (SetView, set, world->sets)
        ask_in_turn(pass, set);
}
