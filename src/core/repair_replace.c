/* The top of the ladder: telling the cloud of a bad host, and giving up the VM for another. */
#include "core/repair_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/scale.h"
#include "core/setqueue.h"

enum { MOST_REPORTS = 3 };

static void send_report(Repair *repair, const PitStop *stop, Machine *machine, Pass *pass)
{
    g_autoptr(json_t) body = json_pack("{ss? so ss?}", "category", stop->category, "description",
                                       json_text(stop->why), "host", repair->host);

    if (!repair->report)
        repair->report =
            g_strdup_printf("pitcrew-%s-%" G_GINT64_FORMAT, repair->vm_id, repair->row.id);
    repair->report_attempts++;
    repair->since_ms = pass->now_ms;
    machine->report.state = REPLY_AWAITED;
    pass_emit(pass, &(Effect){DO_REPORT_HOST, .vm_id = repair->vm_id, .name = repair->report,
                              .time_ms = repair->started_ms, .body = body});
}

/* True when it is over, either way. A report keeps its name, so Azure takes it only once. */
static bool report(Repair *repair, const PitStop *stop, Machine *machine, Pass *pass,
                   char **failure)
{
    Reply *reply = &machine->report;
    const Error *error = reply->error;
    bool arrived = reply->state == REPLY_ARRIVED;

    if (reply->state == REPLY_AWAITED)
        return false;
    if (!repair->host) {
        *failure = g_strdup("the node never told the name of its physical host");
    } else if (arrived && (!error || error->kind == ERR_CONFLICT)) {
        text_append(&repair->done, "report");
        pass_note(pass, "reported", repair->node, "host %s is reported to Azure, as %s",
                  repair->host, repair->report);
    } else if (repair->report_attempts >= MOST_REPORTS ||
               (error && error->kind != ERR_TRANSIENT && error->kind != ERR_UNKNOWN)) {
        *failure = g_strdup(error ? error->cause : "its outcome is unknown");
    } else {
        if (!repair->report ||
            pass->now_ms - repair->since_ms >= pass->world->timing.outcome_grace_ms) {
            reply_clear(reply);
            send_report(repair, stop, machine, pass);
        }
        return false;
    }
    reply_clear(reply);
    return true;
}

void repair_report(Repair *repair, PitStop *stop, Pass *pass)
{
    const RepairPolicy *policy = &pass->world->policy;
    Machine *machine = world_machine(pass->world, repair->vm_id);
    g_autofree char *failure = NULL;

    if (!machine || !repair_may_act(repair, pass->world) || !pass_has_model(pass, machine->set, 0))
        return;
    if (policy->report && !text_listed(repair->done, "report") &&
        !report(repair, stop, machine, pass, &failure))
        return;

    g_autofree char *doubt = pitstop_image_doubt(pass->world, machine);

    /* Unreported, the host would only go to the next VM, which may be ours. */
    if (failure) {
        repair_hold(repair, pass, "%s; its host could not be reported: %s", stop->why, failure);
    } else if (!policy->replace) {
        repair_hold(repair, pass, "%s; its VM is kept, until `pitcrew node replace`", stop->why);
    } else if (doubt) {
        repair_hold(repair, pass, "%s; a new VM might have another image: %s", stop->why, doubt);
    } else {
        pitstop_turn_to_repair(stop, pass, repair->row.id, REMEDY_REPLACE, REMEDY_NONE);
        stop->removing = true;
        repair_enter(repair, pass, STAGE_REMOVING, "giving up its VM for a new one");
    }
}

/* We have asked for its VM to be deleted, and it is not listed. */
void repair_remove(Repair *repair, PitStop *stop, Pass *pass)
{
    const SetView *set = world_set(pass->world, repair->set);

    if (!set || !pass_has_listing(pass, set, 0))
        return;
    /* Until it has quite gone, it counts towards the set's capacity. */
    EACH (const Instance, instance, set->instances) {
        if (text_equal(instance->vm_id, repair->vm_id) && pass->now_ms < stop->deadline_ms) {
            pass_has_listing(pass, set, pass->now_ms - pass->world->timing.guest_poll_ms);
            return;
        }
    }
    EACH (const Instance, instance, set->instances) {
        if (instance->vm_id)
            text_append(&repair->siblings, instance->vm_id);
    }
    text_append(&repair->siblings, repair->vm_id);
    text_append(&repair->done, "replace");
    g_clear_pointer(&stop->cloud_failure, g_free);
    stop->step = STEP_CLOSING;
    stop->faulty = stop->suspect = stop->waits = stop->removed = true;
    stop->regrow = !pass->world->owner_makes_vms && !set->scale;
    scale_replace(pass, repair->vm_id);
    text_set(&stop->why, "its VM has been deleted; waiting for a new one");
    repair_enter(repair, pass, STAGE_REPLACING, "%s", stop->why);
}

/* The new VM that has this node's name, or else one that has no other repair's. */
static const Machine *find_successor(const Repair *repair, const World *world)
{
    const Machine *found = NULL;

    EACH (const Machine, machine, world->machines) {
        bool awaited = false;

        if (machine->set != world_set(world, repair->set) || !machine->node ||
            text_listed(repair->siblings, machine->vm_id) || repair_of(world, machine->vm_id) ||
            world_stop(world, machine->vm_id))
            continue;
        if (text_equal(machine->node->name, repair->node))
            return machine;
        EACH (const Repair, other, world->repairs)
            awaited |=
                other->stage == STAGE_REPLACING && text_equal(other->node, machine->node->name);
        if (!awaited && machine->node->stays_up && !world->owner_makes_vms && !machine->set->scale)
            found = machine;
    }
    return found;
}

/* Until its own growth has been sent, a new VM is another repair's, if there is another. */
static bool may_have_grown(const Repair *repair, const PitStop *stop, const World *world)
{
    const SetUpdate *update = world_set(world, repair->set)->update;

    if (!stop->regrow ||
        (update && update->grows && update->row.parent == repair->row.id && update->attempt))
        return true;
    EACH (const Repair, other, world->repairs) {
        if (other != repair && other->stage == STAGE_REPLACING)
            return false;
    }
    return true;
}

static void let_go(PitStop *stop, Pass *pass)
{
    stop->removing = stop->removed = stop->regrow = stop->waits = false;
    pitstop_lose(stop, pass, "its VM has been deleted");
}

void repair_replace(Repair *repair, PitStop *stop, Pass *pass)
{
    const World *world = pass->world;
    const SetView *set = world_set(world, repair->set);
    const Machine *successor =
        may_have_grown(repair, stop, world) ? find_successor(repair, world) : NULL;
    bool late = set->listed_ms >=
                repair->since_ms + world->timing.cloud_timeout_ms + world->timing.boot_timeout_ms;

    /* It must be closed before it can take a job, so it is looked for often. */
    pass_has_listing(pass, set, pass->now_ms - world->timing.guest_poll_ms);
    if (successor) {
        repair->new_vm_id = g_strdup(successor->vm_id);
        stop->regrow = false;
        EACH (Repair, other, world->repairs) {
            if (other->stage == STAGE_REPLACING)
                text_append(&other->siblings, successor->vm_id);
        }
        if (text_equal(successor->node->name, stop->node)) {
            g_clear_pointer(&stop->failed_check, g_free);
            pitstop_move(stop, pass, successor);
        } else {
            let_go(stop, pass);
            stop = pitstop_begin(pass, successor, repair->row.id, PURPOSE_REPAIR,
                                 successor->instance->image, NULL);
            stop->faulty = stop->suspect = stop->waits = true;
        }
        text_set(&stop->complaint, "verifying a new VM");
        repair_enter(repair, pass, STAGE_VERIFYING, "instance %s has joined as %s",
                     successor->instance->instance_id, successor->node->name);
    } else if (set->scale && !text_listed(set->scale->names, stop->node)) {
        repair_end(repair, pass, CURE_GONE, "its VM has been deleted, and it has left its pool");
        let_go(stop, pass);
    } else if (stop->cloud_failure || late) {
        repair_end(repair, pass, CURE_GONE,
                   "its VM has been deleted, and the pool is one short: %s",
                   stop->cloud_failure ? stop->cloud_failure : "no new one has joined Slurm");
        repair_tell(repair, pass, SEVERITY_CRITICAL, "could not be replaced", NULL);
        let_go(stop, pass);
    }
}
