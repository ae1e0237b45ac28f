#include "core/drain.h"

#include "common/text.h"
#include "core/pitstop.h"
#include "core/repair.h"

enum { LONGEST_REASON = 100 };

bool drain_may_begin(const World *world, const Machine *machine, Error **err)
{
    const PitStop *stop = world_stop(world, machine->vm_id);
    const Repair *repair = repair_of(world, machine->vm_id);
    const char *name = machine_name(machine);

    if (stop || repair)
        error_set(err, ERR_UNSAFE, "Wait for that to end; `pitcrew status` shows it.",
                  "cannot drain %s: it is in a pit stop (%s)", name,
                  repair ? repair->why : stop->why);
    else if (!machine->node->stays_up)
        error_set(err, ERR_UNSAFE, "`pitcrew doctor` says how to except it.",
                  "cannot drain %s: Slurm's power saving could delete it once it is closed", name);
    return !stop && !repair && machine->node->stays_up;
}

void drain_begin(Pass *pass, const Machine *machine, const char *who, const char *reason)
{
    g_autofree char *whole =
        g_strdup_printf("drained by %s%s%s", who, reason ? ": " : "", reason ? reason : "");
    Repair *repair = row_new(&REPAIR_ROW, 0, 0);

    repair->vm_id = g_strdup(machine->vm_id);
    repair->node = g_strdup(machine->node->name);
    repair->set = g_strdup(machine->set->id);
    repair->pool = g_strdup(machine->set->pool);
    repair->cause = CAUSE_REQUEST;
    repair->asked_by = g_strdup(who);
    repair->check = g_strdup("drain");
    repair->detail = g_strdup_printf("asked for by %s", who);
    repair->why = text_line(whole, LONGEST_REASON);
    repair->stage = STAGE_HELD;
    repair->closed = repair->told = true;
    repair->started_ms = repair->since_ms = pass->now_ms;
    world_add_row(pass->world, &repair->row);

    PitStop *stop = pitstop_begin(pass, machine, repair->row.id, PURPOSE_REPAIR,
                                  machine->instance->image, NULL);

    stop->faulty = stop->drained = true;
    stop->step = STEP_HELD;
    stop->outcome = OUTCOME_HELD;
    stop->ended_ms = pass->now_ms;
    text_set(&stop->why, repair->why);
    stop->complaint = closure_reason(whole, LONGEST_REASON);
    pass_note(pass, "drained", stop->node, "%s", stop->why);
}
