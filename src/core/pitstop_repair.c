/* The pit stop of a repair: its ladder, and the proof that a reboot or a deletion has happened. */
#include "core/pitstop_steps.h"

#include "common/text.h"
#include "core/image.h"
#include "core/rollout.h"

void pitstop_turn_to_repair(PitStop *stop, Pass *pass, int64_t parent, Remedy remedy,
                            Remedy last_remedy)
{
    const Machine *machine = world_machine(pass->world, stop->vm_id);

    stop->row.parent = parent;
    stop->purpose = PURPOSE_REPAIR;
    stop->remedy = remedy;
    stop->last_remedy = last_remedy;
    stop->order = ORDER_NONE;
    stop->outcome = OUTCOME_NONE;
    stop->attempt = stop->requests = 0;
    stop->gated = stop->detained = stop->unplaced = stop->rehearse = stop->drained = false;
    stop->closure.takes_over = true;
    stop->waits = stop->faulty;
    stop->step = STEP_CLOSING;
    stop->since_ms = pass->now_ms;
    if (machine)
        text_set(&stop->image, machine->instance->image);
    g_clear_pointer(&stop->fallback, g_free);
    g_clear_pointer(&stop->kernel, g_free);
    g_clear_pointer(&stop->cloud_failure, g_free);
}

void pitstop_turn_to_restore(PitStop *stop, Pass *pass, int64_t parent, const char *image)
{
    stop->faulty = stop->in_line = stop->removing = false;
    pitstop_turn_to_repair(stop, pass, parent, REMEDY_NONE, REMEDY_NONE);
    stop->purpose = PURPOSE_RESTORE;
    text_set(&stop->image, image);
    g_clear_pointer(&stop->hold_check, g_free);
    g_clear_pointer(&stop->hold, g_free);
    stop_enter(stop, pass, STEP_CLOSING, "rolling it back to %s", image_version(image));
}

void pitstop_turn_to_removal(PitStop *stop, Pass *pass, int64_t parent)
{
    bool unplaced = stop->unplaced;

    /* Whatever held it has not been cleared up. */
    stop->suspect |= stop->step == STEP_HELD;
    stop->in_line = stop->removing = false;
    pitstop_turn_to_repair(stop, pass, parent, REMEDY_NONE, REMEDY_NONE);
    stop->purpose = PURPOSE_REMOVE;
    stop->unplaced = unplaced;
    stop_enter(stop, pass, STEP_CLOSING, "it is to be removed instead");
}

void pitstop_move(PitStop *stop, Pass *pass, const Machine *machine)
{
    g_hash_table_remove(pass->world->stops_by_vm, stop->vm_id);
    text_set(&stop->vm_id, machine->vm_id);
    g_hash_table_insert(pass->world->stops_by_vm, stop->vm_id, stop);
    stop->placed_at = 0;
    stop->removing = stop->removed = stop->wipe_owed = false;
    g_clear_pointer(&stop->disk, g_free);
    g_clear_pointer(&stop->disk_image, g_free);
    row_set_json(&stop->after, NULL);
    pitstop_turn_to_repair(stop, pass, stop->row.parent, REMEDY_NONE, REMEDY_NONE);
}

/* Reports conflict on which image a reimage gives an instance that lags behind its model. */
char *pitstop_image_doubt(const World *world, const Machine *machine)
{
    const ModelLock *lock = rollout_lock(world->rollout, machine->set);
    const ScaleSet *model = machine->set->model;
    const char *named = lock ? lock->resting : model ? model->image : NULL;

    if (!named)
        return g_strdup("its scale set's model has not been seen");
    if (image_floats(named) || !image_equal(named, machine->instance->image))
        return g_strdup_printf("it runs %s, and its scale set's model names %s",
                               image_version(machine->instance->image), image_version(named));
    return NULL;
}

void stop_begin_repair(Scene *scene)
{
    PitStop *stop = scene->stop;

    if (stop->remedy == REMEDY_REIMAGE &&
        !pass_has_model(scene->pass, scene->machine->set, stop->since_ms))
        return;

    g_autofree char *doubt = stop->remedy == REMEDY_REIMAGE
                                 ? pitstop_image_doubt(scene->pass->world, scene->machine)
                                 : NULL;

    if (!stop->resources && !scene->node->misregistered)
        stop->resources = g_strdup(scene->node->resources);
    if (doubt) {
        pass_note(scene->pass, "skipped", stop->node, "no reimage: %s", doubt);
        stop->remedy = REMEDY_REPLACE;
    }
    if (stop->remedy == REMEDY_NONE)
        stop_enter(stop, scene->pass, STEP_BOOTING, "closed and empty; checking it as it is");
    else if (stop->remedy != REMEDY_REPLACE || stop->removing)
        stop_enter(stop, scene->pass, STEP_BASELINE, "closed and empty; preparing to %s it",
                   REMEDY_NAMES[stop->remedy]);
    else if (stop->faulty || stop->suspect)
        stop_enter(stop, scene->pass, STEP_SAVING_LOGS, "saving its logs");
    else
        stop_conclude(stop, scene->pass, OUTCOME_SKIPPED, "it was not reimaged: %s", doubt);
}

bool stop_awaits_reboot(Scene *scene, const Guest *guest)
{
    PitStop *stop = scene->stop;

    if (stop->remedy != REMEDY_REBOOT || guest->error || !stop->boot ||
        !text_equal(guest->boot_id, stop->boot))
        return false;
    text_set(&stop->why, "it has not gone down yet");
    if (scene_request_is_spent(scene, guest->asked_ms))
        scene_try_again(scene, "it has not rebooted");
    else if (scene_overdue(scene, guest->asked_ms))
        pitstop_fail(stop, scene->pass, CHECK_CLOUD, "Azure never finished with its VM");
    return true;
}

/* Reached only while the VM is still listed. */
void step_removing(Scene *scene)
{
    if (scene_request_is_spent(scene, scene->pass->now_ms))
        scene_try_again(scene, "its VM has not been deleted");
    else if (scene_overdue(scene, scene->pass->now_ms))
        pitstop_fail(scene->stop, scene->pass, CHECK_CLOUD, "Azure never finished with its VM");
}

void stop_end_repair(Scene *scene)
{
    PitStop *stop = scene->stop;
    Remedy next = MAX(MAX(stop->remedy + 1, REMEDY_REBOOT), stop->called_for);
    g_autofree char *tried = stop->rungs ? g_strjoinv(" and a ", stop->rungs) : NULL;

    stop->faulty = stop->suspect = true;
    stop->removing = false;
    if (stop->called_for >= REMEDY_REBOOT && next <= stop->last_remedy) {
        pitstop_turn_to_repair(stop, scene->pass, stop->row.parent, next, stop->last_remedy);
        stop_enter(stop, scene->pass, STEP_CLOSING, "the next thing to try is a %s",
                   REMEDY_NAMES[next]);
        return;
    }
    stop->fault = text_equal(stop->hold_check, CHECK_CLOUD) ? FAULT_CLOUD : FAULT_NODE;
    if (tried && stop->fault == FAULT_NODE)
        stop_conclude(stop, scene->pass, OUTCOME_HELD, "it fails after a %s (%s: %s)", tried,
                      stop->hold_check, stop->hold);
    else
        stop_conclude(stop, scene->pass, OUTCOME_HELD, "%s: %s", stop->hold_check, stop->hold);
}
