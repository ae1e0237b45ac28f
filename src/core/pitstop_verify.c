/* The pit stop after the wipe. Azure can report success and change nothing, or change the wrong
 * thing, so only the guest and the scheduler are believed. */
#include "core/pitstop_steps.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/folded.h"
#include "core/image.h"
#include "core/release.h"

enum { MOST_ATTEMPTS = 3, MOST_REQUESTS = 6, LEAST_BANDWIDTH_PERCENT = 90 };

bool scene_request_is_spent(Scene *scene, int64_t observed_ms)
{
    int64_t spent_ms = scene->stop->acted_ms + scene->timing->outcome_grace_ms;
    const Machine *machine = scene->machine;

    if (observed_ms < spent_ms || !pass_has_listing(scene->pass, machine->set, spent_ms))
        return false;
    if (machine->instance->state == INSTANCE_CHANGING)
        pass_has_listing(scene->pass, machine->set,
                         scene->pass->now_ms - scene->timing->guest_poll_ms);
    return machine->instance->state != INSTANCE_CHANGING;
}

void scene_try_again(Scene *scene, const char *why)
{
    PitStop *stop = scene->stop;

    if (stop->attempt < MOST_ATTEMPTS && stop->requests < MOST_REQUESTS)
        stop_enter(stop, scene->pass, STEP_QUEUED, "%s; trying again", why);
    else if (stop->cloud_failure)
        pitstop_fail(stop, scene->pass, CHECK_CLOUD, "%s", stop->cloud_failure);
    else
        pitstop_fail(stop, scene->pass, stop->remedy ? CHECK_CLOUD : CHECK_DISK,
                     "%s after %d requests", why, stop->requests);
}

static void see_silence(Scene *scene, const Guest *guest, bool lasting)
{
    PitStop *stop = scene->stop;
    bool restoring = stop->purpose == PURPOSE_RESTORE;
    bool model_applied = image_equal(scene->machine->instance->image, stop->image);
    /* A disk that never answered cannot show that it is still there. But the request has not
     * replaced it if the model was not applied, nor if that alone was not enough last time.
     * One that has answered gets its full time. */
    bool was_not_enough = stop->reimaged && !stop->reimaging &&
                          (stop->was_owed || scene_overdue(scene, guest->asked_ms));
    bool not_replaced = restoring && (!model_applied || was_not_enough);
    bool provisioning_failed =
        stop->cloud_failure && scene->machine->instance->state == INSTANCE_FAILED;

    if (lasting && (not_replaced || provisioning_failed) &&
        scene_request_is_spent(scene, guest->asked_ms)) {
        if (not_replaced)
            scene_try_again(scene, "the old image has not been restored");
        else
            pitstop_fail(stop, scene->pass, CHECK_BOOT,
                         "it does not answer, and Azure says that its provisioning failed");
    } else if (scene_overdue(scene, guest->asked_ms)) {
        g_autofree char *limit = duration_format(scene->timing->boot_timeout_ms);

        pitstop_fail(stop, scene->pass, CHECK_BOOT, "it did not answer within %s: %s", limit,
                     guest->error->cause);
    }
}

static void see_same_disk(Scene *scene, const Guest *guest)
{
    PitStop *stop = scene->stop;

    text_set(&stop->why, "it still answers from its old disk");
    if (!scene_request_is_spent(scene, guest->asked_ms)) {
        if (scene_overdue(scene, guest->asked_ms) &&
            scene->machine->instance->state == INSTANCE_CHANGING)
            pitstop_fail(stop, scene->pass, CHECK_CLOUD, "Azure never finished with its VM");
        return;
    }
    stop->wipe_owed = false;
    if (stop->purpose == PURPOSE_RESTORE && text_equal(guest->disk_id, stop->first_disk) &&
        image_equal(scene->machine->instance->image, stop->image))
        stop_enter(stop, scene->pass, STEP_CHECKING, "its disk was never replaced; checking it");
    else
        scene_try_again(scene, "its disk has not been replaced");
}

/* False, having failed the stop, unless this is the VM and the image that it should be. */
static bool is_as_expected(Scene *scene, const Guest *guest)
{
    PitStop *stop = scene->stop;
    g_autoptr(json_t) evidence = evidence_folded(guest);

    if (!json_equal(evidence, stop->after))
        row_set_json(&stop->after, g_steal_pointer(&evidence));
    if (!text_equal(guest->vm_id, stop->vm_id))
        pitstop_fail(stop, scene->pass, CHECK_IDENTITY, "VM %s answers at its address",
                     guest->vm_id);
    else if (!image_equal(guest->image, stop->image))
        pitstop_fail(stop, scene->pass, CHECK_IMAGE, "the guest runs %s, not %s", guest->image,
                     stop->image);
    return stop->step != STEP_SAVING_LOGS;
}

/* A disk that never answered may have booted late, and to apply the model may leave it in place. So
 * that proves nothing if we know no mark to compare, or if it was not enough last time. */
static bool may_be_old_disk(const PitStop *stop)
{
    return stop->purpose == PURPOSE_RESTORE && !stop->reimaging &&
           (!stop->disk || (stop->was_owed && stop->reimaged));
}

void step_booting(Scene *scene)
{
    PitStop *stop = scene->stop;
    bool keeps_disk = stop->purpose == PURPOSE_VERIFY ||
                      (stop->purpose == PURPOSE_REPAIR && stop->remedy != REMEDY_REIMAGE);

    if (stop->removing) {
        step_removing(scene);
        return;
    }
    const Guest *guest = pass_visit(scene->pass, scene->machine, stop->since_ms,
                                    &(Effect){.flags = stop->wipe_owed ? WITH_ANY_HOST_KEY : 0});

    if (!guest || stop_awaits_reboot(scene, guest))
        return;

    bool stays_silent = scene_stays_silent(scene, guest);

    if (guest->error) {
        see_silence(scene, guest, stays_silent);
        return;
    }
    bool ours = text_equal(guest->vm_id, stop->vm_id);

    if (ours && may_be_old_disk(stop)) {
        text_set(&stop->disk, guest->disk_id);
        stop->was_owed = false;
    }
    bool replaced = !text_equal(guest->disk_id, stop->disk);

    if (ours && !replaced && !keeps_disk) {
        see_same_disk(scene, guest);
        return;
    }
    if (ours && !replaced && stop->disk_image && !image_equal(guest->image, stop->disk_image)) {
        pitstop_fail(stop, scene->pass, CHECK_DISK,
                     "its metadata names %s, but it still has the disk of %s",
                     image_version(guest->image), image_version(stop->disk_image));
        return;
    }
    if (ours && replaced && stop->wipe_owed)
        pass_emit(scene->pass,
                  &(Effect){DO_PIN_KEY, .vm_id = stop->vm_id, .text = guest->host_key});
    if (ours) {
        stop->awaits_new_daemon =
            (replaced && stop->wipe_owed && !keeps_disk) || stop->remedy == REMEDY_REBOOT;
        stop->wipe_owed = false;
        text_set(&stop->disk, guest->disk_id);
        text_set(&stop->disk_image, guest->image);
    }
    if (is_as_expected(scene, guest))
        stop_enter(stop, scene->pass, STEP_CHECKING, "the guest reports %s%s; checking it",
                   image_version(guest->image),
                   stop->awaits_new_daemon && !keeps_disk ? " on a fresh disk" : "");
}

/* A check that passes, but with much less bandwidth than at the baseline. *detail is for g_free().
 */
static const Check *slowed_check(const PitStop *stop, const Guest *guest, char **detail)
{
    g_autoptr(json_t) baseline = evidence_unfold(stop->before);

    EACH (const Check, check, guest->checks) {
        JSON_EACH (before, json_at(baseline, "checks")) {
            double was = json_number_value(json_at(before, "value"));

            if (!text_equal(json_text_at(before, "name"), check->name) ||
                check->status != CHECK_PASSED || text_listed(stop->waivers, check->name) ||
                100 * check->bandwidth >= LEAST_BANDWIDTH_PERCENT * was)
                continue;
            *detail =
                g_strdup_printf("%.0f GB/s, where it reached %.0f before", check->bandwidth, was);
            return check;
        }
    }
    return NULL;
}

static void fail_check(Scene *scene, const Check *check, const char *detail)
{
    PitStop *stop = scene->stop;

    pitstop_fail(stop, scene->pass, check->name, "%s", detail);
    if (check->status == CHECK_FAILED) {
        stop->blame = check->blame;
        stop->called_for = check->remedy;
        text_set(&stop->category, check->category);
    }
}

/* The old image is no worse than it was, so only a new one is held to Slurm's rules. */
static bool suits_the_scheduler(Scene *scene, const Guest *guest)
{
    g_autofree char *why =
        scene->stop->purpose == PURPOSE_UPGRADE
            ? release_forbids_node(guest->slurm_version, scene->pass->world->slurm->version)
            : NULL;

    if (why)
        pitstop_fail(scene->stop, scene->pass, CHECK_RELEASE, "%s", why);
    return !why;
}

void step_checking(Scene *scene)
{
    PitStop *stop = scene->stop;
    const Guest *guest = pass_visit(scene->pass, scene->machine, stop->since_ms,
                                    &(Effect){.flags = WITH_CHECKS | WITH_DEEP_CHECKS,
                                              .image = stop->image,
                                              .text = stop->kernel,
                                              .list = stop->mounts});

    if (!guest)
        return;
    if (guest->error) {
        /* Provisioning may reboot it once more. */
        text_set(&stop->why, "it has stopped answering");
        if (scene_overdue(scene, guest->asked_ms))
            pitstop_fail(stop, scene->pass, CHECK_BOOT, "it stopped answering: %s",
                         guest->error->cause);
        return;
    }
    if (!is_as_expected(scene, guest) || !suits_the_scheduler(scene, guest))
        return;

    g_autofree char *slowness = NULL;
    const Check *worst = guest_worst(guest, stop->waivers);
    const Check *failed = worst ? worst : slowed_check(stop, guest, &slowness);
    const Check *check = failed ? failed : guest_check(guest, CHECK_PENDING, stop->waivers);
    const char *detail = slowness || !check ? slowness : check->detail;

    if (!failed)
        stop->troubled_ms = 0;
    if (!check)
        stop_enter(stop, scene->pass, STEP_REGISTERING,
                   "its checks pass; waiting for Slurm to see it");
    else if (scene_overdue(scene, guest->asked_ms) ||
             (failed &&
              scene_troubled_for(scene, guest->asked_ms, scene->timing->outcome_grace_ms)))
        fail_check(scene, check, detail);
    else
        text_setf(&stop->why, "%s %s: %s", check->name, failed ? "is failing" : "is pending",
                  detail);
}

/* How the scheduler's view of it differs from before, or NULL. For g_free(). */
static char *registration_change(const PitStop *stop, const Node *node)
{
    if (node->misregistered)
        return g_strdup_printf("Slurm refuses its registration (%s)", node->reason);
    if (stop->resources && !text_equal(stop->resources, node->resources) &&
        !text_listed(stop->waivers, CHECK_REGISTRATION))
        return g_strdup_printf("it had %s, and now has %s", stop->resources, node->resources);
    return NULL;
}

void step_registering(Scene *scene)
{
    PitStop *stop = scene->stop;
    const Node *node = scene->node;
    int64_t seen_ms = scene->pass->world->slurm->asked_ms;
    bool registered =
        node && !node->silent && node->daemon_started_ms &&
        !(stop->awaits_new_daemon && node->daemon_started_ms == stop->daemon_started_ms);
    g_autofree char *change = node ? registration_change(stop, node) : NULL;

    if (change && (registered || node->misregistered)) {
        text_set(&stop->why, change);
        if (scene_troubled_for(scene, seen_ms, scene->timing->outcome_grace_ms))
            pitstop_fail(stop, scene->pass, CHECK_REGISTRATION, "%s", change);
    } else if (registered) {
        g_clear_pointer(&stop->unprobed, g_free);
        stop_enter(stop, scene->pass, STEP_PROBING, "Slurm sees it as before; running a probe job");
    } else if (scene_overdue(scene, seen_ms)) {
        pitstop_fail(stop, scene->pass, CHECK_REGISTRATION, "its slurmd never registered");
    }
}

ProbeState scene_probe(Scene *scene)
{
    PitStop *stop = scene->stop;
    const Node *node = scene->node;
    char *nodes[] = {stop->node, NULL};
    /* Once the job is in, a drain in other words than ours is a finding, not a thing to lift. */
    bool may_lift =
        node && (!stop->probe.name || g_str_has_prefix(node->reason, stop->closure.tag));

    if (!node || (may_lift && !closure_admit_root(&stop->closure, node, scene->pass))) {
        const char *refusal = g_hash_table_lookup(scene->pass->world->refusals, stop->node);

        if (!scene_troubled_for(scene, scene->pass->world->slurm->asked_ms,
                                scene->timing->probe_timeout_ms))
            return PROBE_ABSENT;
        text_setf(&stop->why, "Slurm will not let it run a job: %s",
                  refusal ? refusal : "it does not stay resumed");
        return PROBE_FAILED;
    }
    stop->troubled_ms = 0;
    return probe_next(&stop->probe, stop->row.id,
                      &(Effect){.node = stop->node,
                                .set = stop->set,
                                .text = stop->closure.fence,
                                .list = nodes,
                                .flags = WITH_SITE_SCRIPT},
                      scene->pass, &stop->why);
}

void step_probing(Scene *scene)
{
    PitStop *stop = scene->stop;
    /* Only a drain is in the way: a job in our fence passes over other reservations. */
    g_autofree char *mark =
        stop->closure.their_reason && !probe_has_started(&stop->probe, scene->pass)
            ? closure_foreign_mark(&stop->closure, scene->node, scene->pass)
            : NULL;

    if (mark) {
        text_set(&stop->unprobed, mark);
        stop_enter(stop, scene->pass, STEP_READY, "no probe job can run: %s", mark);
    } else if (text_listed(stop->waivers, CHECK_PROBE)) {
        if (!scene->node || closure_admit_root(&stop->closure, scene->node, scene->pass) ||
            scene_overdue(scene, scene->pass->now_ms))
            stop_enter(stop, scene->pass, STEP_READY, "the probe job is waived");
    } else {
        ProbeState state = scene_probe(scene);

        if (state == PROBE_PASSED)
            stop_enter(stop, scene->pass, STEP_READY, "the probe job passed");
        else if (state == PROBE_FAILED)
            pitstop_fail(stop, scene->pass, CHECK_PROBE, "%s", stop->why);
    }
}
