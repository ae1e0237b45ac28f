/* The pit stop up to the wipe: every reason not to go ahead is looked for here. */
#include "core/pitstop_steps.h"

#include "common/text.h"
#include "core/folded.h"
#include "core/health.h"
#include "core/image.h"

/* An untouched node goes back as we found it. Any other must not take jobs unverified. */
static void give_up(Scene *scene, const char *check, const char *why)
{
    PitStop *stop = scene->stop;

    if (stop->touched || stop->suspect)
        pitstop_fail(stop, scene->pass, check, "%s", why);
    else
        stop_conclude(stop, scene->pass, OUTCOME_SKIPPED, "%s", why);
}

static bool is_mapped(const PitStop *stop, const Machine *machine)
{
    return machine && machine->node && text_equal(machine->node->name, stop->node);
}

/* Other people come first, for as long as we have changed nothing. */
static bool gives_way(Scene *scene)
{
    PitStop *stop = scene->stop;
    g_autofree char *why = NULL;

    if (stop->touched || stop->suspect || stop->purpose == PURPOSE_REPAIR ||
        stop->purpose == PURPOSE_REMOVE)
        return false;
    if (!is_mapped(stop, scene->machine))
        why = g_strdup("it no longer has that VM's address");
    else if (scene->node->unfamiliar)
        why = g_strdup_printf("its state is %s", scene->node->state);
    else if (!scene->node->stays_up)
        why = g_strdup("power saving could now take it");
    else
        why = closure_foreign_mark(&stop->closure, scene->node, scene->pass);
    if (why)
        stop_conclude(stop, scene->pass, OUTCOME_WITHDRAWN, "leaving it alone: %s", why);
    return why != NULL;
}

/* False while it is not both, having said what for. */
static bool closed_and_empty(Scene *scene)
{
    PitStop *stop = scene->stop;
    const World *world = scene->pass->world;

    if (!closure_is_shut(&stop->closure, scene->node) || !is_mapped(stop, scene->machine)) {
        const char *refusal = g_hash_table_lookup(world->refusals, stop->node);

        if (refusal)
            text_setf(&stop->why, "Slurm will not close it: %s", refusal);
        else if (!is_mapped(stop, scene->machine))
            text_set(&stop->why, "Slurm no longer has it at its VM's address");
        if (scene_troubled_for(scene, world->slurm->asked_ms, scene->timing->check_timeout_ms))
            give_up(scene, CHECK_IDENTITY, stop->why);
        return false;
    }
    stop->troubled_ms = 0;
    if (!node_is_empty(scene->node)) {
        g_autofree char *jobs = node_describe_jobs(scene->node);

        g_free(stop->why);
        stop->why = g_strconcat("waiting for ", jobs, NULL);
        return false;
    }
    return true;
}

void step_closing(Scene *scene)
{
    PitStop *stop = scene->stop;

    if (gives_way(scene) || !closed_and_empty(scene))
        return;
    if (stop->unplaced) {
        text_set(&stop->why, "closed and empty; waiting for its turn");
        return;
    }
    if (stop->purpose == PURPOSE_REMOVE) {
        stop_enter(stop, scene->pass, STEP_LEAVING, "closed and empty; powering it down");
        return;
    }
    if (stop->waits)
        return;
    if (stop->purpose == PURPOSE_REPAIR) {
        stop_begin_repair(scene);
        return;
    }
    if (stop->purpose == PURPOSE_VERIFY) {
        stop_enter(stop, scene->pass, STEP_BOOTING, "waiting for it to answer");
        return;
    }
    if (!stop->resources)
        stop->resources = g_strdup(scene->node->resources);
    stop_enter(stop, scene->pass, STEP_BASELINE, "closed and empty; recording its baseline");
}

void step_leaving(Scene *scene)
{
    if (scene->node && !node_is_empty(scene->node))
        stop_enter(scene->stop, scene->pass, STEP_CLOSING, "a job got onto it; waiting again");
}

static void enqueue(Scene *scene)
{
    stop_enter(scene->stop, scene->pass, STEP_QUEUED, "waiting for its turn in scale set %s",
               scene->machine->set->name);
}

/* What forbids wiping this guest, whatever the purpose. For g_free(). */
static char *objection(const Scene *scene, const Guest *guest)
{
    const World *world = scene->pass->world;
    const Health *health = health_find(world, scene->stop->vm_id);
    const char *boot_id = guest->error ? scene->stop->boot : guest->boot_id;

    if (guest->error && health && health->impostor)
        return g_strdup_printf("VM %s was the last to answer at its address", health->impostor);
    if (!guest->error && !text_equal(guest->vm_id, scene->stop->vm_id))
        return g_strdup_printf("VM %s answers at its address", guest->vm_id);
    if (boot_id && text_equal(boot_id, world->own_boot_id))
        return g_strdup("Pitcrew itself runs on it");
    if (boot_id && text_equal(boot_id, world->slurm->boot_id))
        return g_strdup("it is the scheduler");
    return NULL;
}

/* What may yet pass by itself. For g_free(). */
static char *trouble(const Scene *scene, const Guest *guest)
{
    const Check *check = guest_check(guest, CHECK_FAILED, scene->stop->waivers);

    if (guest->error)
        return g_strdup(guest->error->cause);
    if (guest->runs_jobs)
        return g_strdup("it has job steps that Slurm does not show");
    if (!check)
        check = guest_check(guest, CHECK_PENDING, scene->stop->waivers);
    return check ? g_strdup_printf("%s fails before the upgrade: %s", check->name, check->detail)
                 : NULL;
}

static void accept_baseline(Scene *scene, const Guest *guest)
{
    PitStop *stop = scene->stop;

    text_set(&stop->disk, guest->disk_id);
    /* What an earlier wipe or reboot has broken must not become the standard. */
    if (stop->purpose != PURPOSE_REPAIR || !stop->touched || !stop->disk_image) {
        text_set(&stop->disk_image, guest->image);
        row_set_list(&stop->mounts, guest->mounts);
        row_set_json(&stop->before, evidence_folded(guest));
    }
    if (stop->purpose == PURPOSE_UPGRADE)
        text_set(&stop->first_disk, guest->disk_id);

    if (stop->purpose == PURPOSE_REPAIR) {
        bool has_rebooted = stop->faulty && !stop->rungs && stop->remedy == REMEDY_REBOOT &&
                            stop->boot && !text_equal(stop->boot, guest->boot_id);

        text_set(&stop->boot, guest->boot_id);
        if (has_rebooted) {
            stop->remedy = REMEDY_NONE;
            stop_enter(stop, scene->pass, STEP_BOOTING, "it has been rebooted since; checking it");
        } else {
            enqueue(scene);
        }
    } else if (image_equal(guest->image, stop->image) &&
               image_equal(scene->machine->instance->image, stop->image))
        stop_enter(stop, scene->pass, STEP_CHECKING, "somebody else has put it on %s; checking it",
                   image_version(stop->image));
    else if (stop->rehearse && !text_listed(stop->waivers, CHECK_PROBE))
        stop_enter(stop, scene->pass, STEP_REHEARSING, "trying the probe job on the old image");
    else
        enqueue(scene);
}

/* What the queue will want to see can be fetched while the guest is asked. */
static void look_ahead(Scene *scene)
{
    const SetView *set = scene->machine->set;
    int64_t since_ms = scene->stop->since_ms;

    if (set->update)
        return;
    pass_has_model(scene->pass, set, since_ms);
    pass_has_listing(scene->pass, set, since_ms);
    if (scene->pass->world->slurm->asked_ms < since_ms)
        pass_emit(scene->pass, &(Effect){DO_LOOK_AT_SLURM});
}

/* What is left of a job on a dead GPU cannot be killed, and Slurm has given up on it. A node that
 * a person has merely drained is not suspect. */
static bool is_past_waiting(const Scene *scene, const Guest *guest)
{
    return scene->stop->faulty && scene->stop->suspect && !guest->error &&
           scene_troubled_for(scene, guest->asked_ms, scene->timing->outcome_grace_ms);
}

void step_baseline(Scene *scene)
{
    PitStop *stop = scene->stop;
    bool upgrading = stop->purpose == PURPOSE_UPGRADE;

    if (gives_way(scene))
        return;
    if (!scene->node || !node_is_empty(scene->node)) {
        stop_enter(stop, scene->pass, STEP_CLOSING, "a job got onto it; waiting again");
        return;
    }
    look_ahead(scene);

    const Guest *guest = pass_visit(
        scene->pass, scene->machine, stop->since_ms,
        &(Effect){.image = scene->machine->instance->image,
                  .flags = WITH_NEW_DISK_ID | (upgrading ? WITH_CHECKS | WITH_DEEP_CHECKS : 0)});

    if (!guest)
        return;

    /* The job that has just ended may have died of what its checks now show. */
    if (upgrading && !guest->error && text_equal(guest->vm_id, stop->vm_id)) {
        health_take(scene->pass, scene->machine, guest, stop->waivers);
        if (stop->purpose == PURPOSE_REPAIR)
            return;
    }
    g_autofree char *forbidden = objection(scene, guest);
    g_autofree char *wrong = forbidden ? NULL : trouble(scene, guest);
    bool stays_silent = scene_stays_silent(scene, guest);

    if (!guest->error && (forbidden || health_find(scene->pass->world, stop->vm_id)))
        health_note_identity(health_of(scene->pass, scene->machine), guest);
    /* Each visit makes a new mark, and this may be the last that it answers. */
    if (stop->purpose == PURPOSE_RESTORE && !guest->error && !forbidden)
        text_set(&stop->disk, guest->disk_id);
    if (forbidden) {
        give_up(scene, CHECK_IDENTITY, forbidden);
    } else if (!wrong || is_past_waiting(scene, guest)) {
        accept_baseline(scene, guest);
    } else if (!scene_troubled_for(scene, guest->asked_ms, scene->timing->outcome_grace_ms) ||
               (guest->error && !stays_silent)) {
        text_set(&stop->why, wrong);
    } else if (!upgrading && guest->error && guest->error->kind != ERR_UNSAFE) {
        /* That it does not answer may be the very reason for the rollback or the repair. */
        enqueue(scene);
    } else {
        give_up(scene, CHECK_IDENTITY, wrong);
    }
}

void step_rehearsing(Scene *scene)
{
    PitStop *stop = scene->stop;

    if (gives_way(scene))
        return;

    ProbeState state = scene_probe(scene);

    if (state == PROBE_PASSED)
        enqueue(scene);
    else if (state == PROBE_FAILED)
        stop_conclude(stop, scene->pass, OUTCOME_SKIPPED,
                      CHECK_PROBE " fails before the upgrade: %s", stop->why);
}

void step_queued(Scene *scene)
{
    PitStop *stop = scene->stop;
    const SetView *set = scene->machine->set;

    if (gives_way(scene) || !closed_and_empty(scene))
        return;
    if (scene->machine->instance->state == INSTANCE_CHANGING) {
        text_set(&stop->why, "Azure is busy with its VM");
        pass_has_listing(scene->pass, set, scene->pass->now_ms - scene->timing->guest_poll_ms);
        if (!set->update && set->listed_ms - stop->since_ms >= scene->timing->cloud_timeout_ms)
            give_up(scene, CHECK_CLOUD, "Azure has been busy with its VM for too long");
    } else if (!closure_is_settled(&stop->closure, scene->node, scene->pass)) {
        text_set(&stop->why, "giving Slurm time to save the closure");
    } else {
        text_setf(&stop->why, "waiting for its turn in scale set %s", set->name);
    }
}

bool pitstop_may_wipe(const PitStop *stop, const Pass *pass)
{
    const Machine *machine = world_machine(pass->world, stop->vm_id);

    if (stop->step != STEP_QUEUED || stop->order != ORDER_NONE || stop->probe.name ||
        !pass_sees_slurm_now(pass))
        return false;
    return is_mapped(stop, machine) && machine->instance->state != INSTANCE_CHANGING &&
           !machine->node->needs_shelter &&
           closure_is_settled(&stop->closure, machine->node, pass) && node_is_empty(machine->node);
}

void pitstop_request_sent(PitStop *stop, Pass *pass, bool reimage)
{
    static const char *const DOINGS[] = {
        [REMEDY_REBOOT] = "restarting", [REMEDY_REPLACE] = "deleting"};
    const Machine *machine = world_machine(pass->world, stop->vm_id);
    bool keeps_disk = stop->remedy == REMEDY_REBOOT || stop->remedy == REMEDY_REPLACE;

    stop->was_touched = stop->touched;
    stop->was_owed = stop->wipe_owed;
    stop->touched = stop->closure.takes_over = true;
    stop->wipe_owed |= !keeps_disk;
    stop->reimaging = reimage;
    stop->reimaged |= reimage;
    stop->daemon_started_ms = machine->node->daemon_started_ms;
    if (!reimage)
        stop->model_was_stale = !machine->instance->latest_model;
    if (keeps_disk)
        stop_enter(stop, pass, STEP_APPLYING, "%s instance %s of %s", DOINGS[stop->remedy],
                   machine->instance->instance_id, machine->set->name);
    else
        stop_enter(stop, pass, STEP_APPLYING, "%s instance %s of %s with %s",
                   reimage ? "reimaging" : "updating", machine->instance->instance_id,
                   machine->set->name, image_version(stop->image));
}

void pitstop_request_refused(PitStop *stop, Pass *pass)
{
    stop->touched = stop->was_touched;
    stop->wipe_owed = stop->was_owed;
    stop_enter(stop, pass, STEP_QUEUED, "Azure did not take the request");
}

void pitstop_request_ended(PitStop *stop, Pass *pass, int64_t when_ms, bool outcome_known,
                           const char *failure)
{
    const Machine *machine = world_machine(pass->world, stop->vm_id);

    stop->acted_ms = when_ms;
    stop->attempt += outcome_known;
    stop->requests++;
    stop->model_is_latest = machine && machine->instance->latest_model;
    text_set(&stop->cloud_failure, failure);
    if (stop->remedy && !text_listed(stop->rungs, REMEDY_NAMES[stop->remedy]))
        text_append(&stop->rungs, REMEDY_NAMES[stop->remedy]);
    if (failure)
        stop_enter(stop, pass, STEP_BOOTING, "Azure reports a failure; asking the guest: %s",
                   failure);
    else if (stop->remedy)
        stop_enter(stop, pass, STEP_BOOTING, "waiting for it to %s",
                   stop->removing ? "go" : "come back");
    else
        stop_enter(stop, pass, STEP_BOOTING, "latestModelApplied is %s; waiting for the guest",
                   stop->model_is_latest ? "true" : "false");
}
