/* The pit stop's frame: its row, its orders, its closure and its endings. */
#include "core/pitstop_steps.h"

#include "common/text.h"
#include "core/image.h"
#include "core/shelter.h"

const char *const STEP_NAMES[] = {"closing",  "baseline", "rehearsing",  "queued",
                                  "applying", "booting",  "checking",    "registering",
                                  "probing",  "ready",    "saving-logs", "leaving",
                                  "held",     "opening",  "opened",      NULL};
const char *const PURPOSE_NAMES[] = {"upgrade", "restore", "verify", "repair", "remove", NULL};
const char *const OUTCOME_NAMES[] = {"none", "verified", "withdrawn", "skipped",
                                     "held", "gone",     NULL};
const char *const FAULT_NAMES[] = {"none", "image", "node", "cloud", "unknown", NULL};
static const char *const ORDER_NAMES[] = {"none", "withdraw", "restore", "verify", NULL};

static const Field FIELDS[] = {
    FIELD(PitStop, node, TEXT),
    FIELD(PitStop, vm_id, TEXT),
    FIELD(PitStop, set, TEXT),
    FIELD(PitStop, pool, TEXT),
    FIELD_OF(PitStop, purpose, PURPOSE_NAMES),
    FIELD(PitStop, image, TEXT),
    FIELD(PitStop, fallback, TEXT),
    FIELD(PitStop, kernel, TEXT),
    FIELD(PitStop, waivers, LIST),
    FIELD(PitStop, rehearse, BOOL),
    FIELD(PitStop, suspect, BOOL),
    FIELD(PitStop, gated, BOOL),
    FIELD(PitStop, detained, BOOL),
    FIELD(PitStop, unplaced, BOOL),
    FIELD_OF(PitStop, order, ORDER_NAMES),
    FIELD_OF(PitStop, remedy, REMEDY_NAMES),
    FIELD_OF(PitStop, last_remedy, REMEDY_NAMES),
    FIELD(PitStop, rungs, LIST),
    FIELD(PitStop, complaint, TEXT),
    FIELD(PitStop, faulty, BOOL),
    FIELD(PitStop, waits, BOOL),
    FIELD(PitStop, drained, BOOL),
    FIELD(PitStop, in_line, BOOL),
    FIELD(PitStop, removing, BOOL),
    FIELD(PitStop, removed, BOOL),
    FIELD(PitStop, regrow, BOOL),
    FIELD(PitStop, boot, TEXT),
    FIELD_OF(PitStop, blame, BLAME_NAMES),
    FIELD_OF(PitStop, called_for, REMEDY_NAMES),
    FIELD(PitStop, category, TEXT),
    FIELD_OF(PitStop, step, STEP_NAMES),
    FIELD(PitStop, why, TEXT),
    FIELD(PitStop, started_ms, INT64),
    FIELD(PitStop, since_ms, INT64),
    FIELD(PitStop, deadline_ms, INT64),
    FIELD(PitStop, ended_ms, INT64),
    FIELD(PitStop, emptied_ms, INT64),
    FIELD(PitStop, troubled_ms, INT64),
    FIELD(PitStop, silent_ms, INT64),
    FIELD(PitStop, missing_ms, INT64),
    CLOSURE_FIELDS(PitStop, closure),
    PROBE_FIELDS(PitStop, probe),
    FIELD(PitStop, resources, TEXT),
    FIELD(PitStop, mounts, LIST),
    FIELD(PitStop, first_disk, TEXT),
    FIELD(PitStop, daemon_started_ms, INT64),
    FIELD(PitStop, awaits_new_daemon, BOOL),
    FIELD(PitStop, disk, TEXT),
    FIELD(PitStop, disk_image, TEXT),
    FIELD(PitStop, touched, BOOL),
    FIELD(PitStop, wipe_owed, BOOL),
    FIELD(PitStop, was_touched, BOOL),
    FIELD(PitStop, was_owed, BOOL),
    FIELD(PitStop, reimaging, BOOL),
    FIELD(PitStop, reimaged, BOOL),
    FIELD(PitStop, attempt, INT),
    FIELD(PitStop, requests, INT),
    FIELD(PitStop, acted_ms, INT64),
    FIELD(PitStop, cloud_failure, TEXT),
    FIELD(PitStop, model_was_stale, BOOL),
    FIELD(PitStop, model_is_latest, BOOL),
    FIELD_OF(PitStop, outcome, OUTCOME_NAMES),
    FIELD(PitStop, unprobed, TEXT),
    FIELD(PitStop, failed_check, TEXT),
    FIELD(PitStop, failure, TEXT),
    FIELD(PitStop, hold_check, TEXT),
    FIELD(PitStop, hold, TEXT),
    FIELD(PitStop, failure_heard, BOOL),
    FIELD_OF(PitStop, fault, FAULT_NAMES),
    FIELD(PitStop, logs, LIST),
    FIELD(PitStop, before, JSON),
    FIELD(PitStop, at_failure, JSON),
    FIELD(PitStop, after, JSON),
    {0},
};

const RowType PIT_STOP_ROW = {"pit-stop", sizeof(PitStop), FIELDS};

static void enter(PitStop *stop, Pass *pass, Step step, const char *why)
{
    const Timing *timing = &pass->world->timing;

    /* Only straight after its baseline may the queue go by what was observed during it. */
    if (step == STEP_BASELINE)
        stop->emptied_ms = pass->now_ms;
    else if (step != STEP_QUEUED || stop->step != STEP_BASELINE)
        stop->emptied_ms = 0;
    stop->step = step;
    stop->since_ms = pass->now_ms;
    stop->troubled_ms = 0;
    stop->deadline_ms =
        pass->now_ms + (step == STEP_BOOTING ? timing->boot_timeout_ms : timing->check_timeout_ms);
    text_set(&stop->why, why);
    pass_note(pass, STEP_NAMES[step], stop->node, "%s", why);
}

void stop_enter(PitStop *stop, Pass *pass, Step step, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *why = g_strdup_vprintf(format, args);
    va_end(args);
    enter(stop, pass, step, why);
}

void stop_conclude(PitStop *stop, Pass *pass, StopOutcome outcome, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *why = g_strdup_vprintf(format, args);
    va_end(args);
    stop->outcome = outcome;
    stop->order = ORDER_NONE;
    stop->gated = false;
    stop->ended_ms = pass->now_ms;
    enter(stop, pass, outcome == OUTCOME_HELD ? STEP_HELD : STEP_OPENING, why);
}

bool scene_overdue(const Scene *scene, int64_t observed_ms)
{
    return observed_ms >= scene->stop->deadline_ms && pass_may_blame(scene->pass, observed_ms);
}

bool scene_troubled_for(const Scene *scene, int64_t observed_ms, int64_t duration_ms)
{
    if (!scene->stop->troubled_ms)
        scene->stop->troubled_ms = observed_ms;
    return observed_ms - scene->stop->troubled_ms >= duration_ms &&
           pass_may_blame(scene->pass, observed_ms);
}

bool scene_stays_silent(const Scene *scene, const Guest *guest)
{
    PitStop *stop = scene->stop;

    if (!guest->error || stop->silent_ms < stop->since_ms)
        stop->silent_ms = guest->error ? guest->asked_ms : 0;
    return guest->error && guest->asked_ms - stop->silent_ms >= scene->timing->outcome_grace_ms &&
           pass_may_blame(scene->pass, guest->asked_ms);
}

void pitstop_enlist(PitStop *stop, World *world)
{
    g_ptr_array_add(world->stops, stop);
    g_hash_table_insert(world->stops_by_vm, stop->vm_id, stop);
}

PitStop *pitstop_begin(Pass *pass, const Machine *machine, int64_t parent, Purpose purpose,
                       const char *image, const char *fallback)
{
    static const char *const INTENTS[] = {"upgrade it to", "roll it back to", "verify it on"};
    PitStop *stop = row_new(&PIT_STOP_ROW, ++pass->world->last_id, parent);

    g_assert(machine->node && !world_stop(pass->world, machine->vm_id));
    stop->node = g_strdup(machine->node->name);
    stop->vm_id = g_strdup(machine->vm_id);
    stop->set = g_strdup(machine->set->id);
    stop->pool = g_strdup(machine->set->pool);
    stop->purpose = purpose;
    stop->image = g_strdup(image);
    stop->fallback = g_strdup(fallback);
    stop->started_ms = pass->now_ms;
    stop->place = (Place){(Machine *)machine, machine->node};
    stop->placed_at = pass->world->mappings;
    closure_init(&stop->closure, stop->row.id, stop->node);
    stop->closure.takes_over = purpose != PURPOSE_UPGRADE;
    pitstop_enlist(stop, pass->world);
    if (purpose == PURPOSE_REPAIR)
        stop_enter(stop, pass, STEP_CLOSING, "closing it to new jobs");
    else if (purpose == PURPOSE_REMOVE)
        stop_enter(stop, pass, STEP_CLOSING, "closing it to new jobs, to remove it");
    else
        stop_enter(stop, pass, STEP_CLOSING, "closing it to new jobs, to %s %s", INTENTS[purpose],
                   image_version(image));
    return stop;
}

static bool is_clouds_doing(const char *check)
{
    return text_equal(check, CHECK_CLOUD) || text_equal(check, CHECK_IMAGE) ||
           text_equal(check, CHECK_DISK) || text_equal(check, CHECK_IDENTITY);
}

void pitstop_fail(PitStop *stop, Pass *pass, const char *check, const char *format, ...)
{
    bool can_restore = stop->purpose != PURPOSE_RESTORE && stop->fallback;
    va_list args;

    va_start(args, format);
    g_autofree char *detail = g_strdup_vprintf(format, args);
    va_end(args);
    /* What could not even begin has given no reason to keep the node from work. */
    if ((stop->purpose == PURPOSE_RESTORE || stop->remedy) && !stop->failure &&
        pitstop_can_withdraw(stop)) {
        stop->removing = false;
        stop_conclude(stop, pass, OUTCOME_SKIPPED, "%s: %s",
                      stop->remedy ? "nothing was done to it" : "it could not be rolled back",
                      detail);
        return;
    }
    text_set(can_restore ? &stop->failed_check : &stop->hold_check, check);
    text_set(can_restore ? &stop->failure : &stop->hold, detail);
    if (can_restore)
        row_set_json(&stop->at_failure, g_steal_pointer(&stop->after));
    stop->gated = stop->waits = stop->in_line = false;
    /* Only a check can blame hardware; but a node that does not come back may well be its victim.
     */
    if (!text_equal(check, CHECK_BOOT)) {
        stop->blame = BLAME_UNKNOWN;
        g_clear_pointer(&stop->category, g_free);
    }
    stop->called_for = is_clouds_doing(check) ? REMEDY_INSPECT : REMEDY_REBOOT;
    pass_note(pass, "check-failed", stop->node, "%s failed on %s: %s", check,
              image_version(stop->image), detail);
    enter(stop, pass, STEP_SAVING_LOGS, "saving its logs");
}

static void turn_round(Scene *scene)
{
    PitStop *stop = scene->stop;
    bool intact = stop->first_disk && text_equal(stop->disk, stop->first_disk) && !stop->wipe_owed;

    if (stop->purpose != PURPOSE_RESTORE)
        text_set(&stop->image, stop->fallback);
    stop->purpose = PURPOSE_RESTORE;
    stop->order = ORDER_NONE;
    stop->outcome = OUTCOME_NONE;
    stop->attempt = stop->requests = 0;
    /* What failed across two nodes is tried across two again, to tell image from node. */
    stop->gated = text_equal(stop->failed_check, CHECK_PAIR);
    g_clear_pointer(&stop->kernel, g_free);
    g_clear_pointer(&stop->hold_check, g_free);
    g_clear_pointer(&stop->hold, g_free);

    if (intact && image_equal(scene->machine->instance->image, stop->image))
        enter(stop, scene->pass, STEP_CHECKING, "its disk was never replaced; checking it");
    else
        stop_enter(stop, scene->pass, STEP_QUEUED, "restoring %s", image_version(stop->image));
}

static void hold(Scene *scene)
{
    PitStop *stop = scene->stop;
    bool fails_on_both = stop->failure && !is_clouds_doing(stop->hold_check);
    const char *verdict = "the rollback failed";

    if (stop->purpose == PURPOSE_REPAIR) {
        stop_end_repair(scene);
        return;
    }
    if (stop->purpose == PURPOSE_VERIFY)
        verdict = stop->faulty ? "it still fails; try `pitcrew node reboot`" : "it still fails";
    else if (fails_on_both)
        verdict = "the node is at fault: it also fails on the old image";
    if (stop->purpose != PURPOSE_VERIFY)
        stop->fault = fails_on_both ? FAULT_NODE : FAULT_UNKNOWN;
    stop_conclude(stop, scene->pass, OUTCOME_HELD, "%s (%s: %s)", verdict, stop->hold_check,
                  stop->hold);
}

static void step_saving_logs(Scene *scene)
{
    PitStop *stop = scene->stop;
    Machine *machine = scene->machine;
    unsigned saved = stop->logs ? g_strv_length(stop->logs) : 0;

    if (machine->visiting)
        return;
    if (machine->logs_asked_ms < stop->since_ms) {
        g_autofree char *name =
            g_strdup_printf("%s-%" G_GINT64_FORMAT "-%u", stop->node, stop->row.id, saved + 1);

        pass_emit(scene->pass, &(Effect){DO_SAVE_LOGS, .vm_id = stop->vm_id, .name = name,
                                         .flags = stop->wipe_owed ? WITH_ANY_HOST_KEY : 0});
        machine->visiting = true;
        return;
    }
    text_append(&stop->logs, machine->logs);
    pass_note(scene->pass, "logs", stop->node, "logs: %s", machine->logs);

    if (stop->hold)
        hold(scene);
    else
        turn_round(scene);
}

static void step_ready(Scene *scene)
{
    PitStop *stop = scene->stop;
    const char *version = image_version(stop->image);

    if (pitstop_is_parked(stop) && scene->node) {
        g_autofree char *mark = closure_foreign_mark(&stop->closure, scene->node, scene->pass);

        if (!mark)
            enter(stop, scene->pass, STEP_REGISTERING, "a probe job can run on it now");
    }
    if (stop->gated || stop->detained)
        return;
    if (stop->purpose == PURPOSE_RESTORE && stop->failure) {
        stop->fault = is_clouds_doing(stop->failed_check) ? FAULT_CLOUD : FAULT_IMAGE;
        stop_conclude(stop, scene->pass, OUTCOME_VERIFIED, "it passes on %s again, so %s at fault",
                      version, stop->fault == FAULT_CLOUD ? "Azure was" : "the new image is");
    } else if (stop->unprobed) {
        stop_conclude(stop, scene->pass, OUTCOME_VERIFIED, "its checks pass on %s, but %s", version,
                      stop->unprobed);
    } else {
        stop_conclude(stop, scene->pass, OUTCOME_VERIFIED, "verified on %s", version);
    }
}

/* A node whose VM is gone stays closed until the scheduler has noticed, or jobs would be sent to
 * nothing. Then our marks go, so that the next VM with that name does not inherit them. */
static bool would_take_jobs_for_nothing(const Scene *scene)
{
    const Node *node = scene->node;

    return scene->stop->outcome == OUTCOME_GONE && node && !node->down && !node->silent &&
           !node->powered_down && !node->switched_off &&
           !world_machine_of_node(scene->pass->world, node->name) &&
           !scene_overdue(scene, scene->pass->world->slurm->asked_ms);
}

/* An untouched node that went silent under our drain would stay down with our reason, which neither
 * Slurm nor a repair takes back. Resumed, it is still given no job, and goes down as Slurm's. */
static bool reopen(const Scene *scene)
{
    const PitStop *stop = scene->stop;
    bool revives = stop->outcome == OUTCOME_VERIFIED ||
                   (stop->outcome != OUTCOME_GONE && scene->node && scene->node->silent);

    return closure_open(&stop->closure, stop->node, revives, scene->pass);
}

static void step_opening(Scene *scene)
{
    PitStop *stop = scene->stop;
    Pass *pass = scene->pass;
    const char *refusal = g_hash_table_lookup(pass->world->refusals, stop->node);

    if (would_take_jobs_for_nothing(scene))
        return;
    if (reopen(scene)) {
        stop->step = STEP_OPENED;
        stop->since_ms = pass->now_ms;
        pass_note(pass, "opened", stop->node, "%s",
                  stop->outcome == OUTCOME_GONE ? "removed our marks"
                  : stop->closure.their_reason  ? "left as somebody else closed it"
                                                : "back in service");
    } else if (!refusal || !scene_overdue(scene, pass->world->slurm->asked_ms)) {
        return;
    } else if (stop->outcome == OUTCOME_GONE) {
        /* A node whose last registration was bad cannot be resumed, and there is no VM to hold. */
        stop->row.retired = true;
        pass_note(pass, "opened", stop->node, "Slurm will not remove our marks: %s", refusal);
    } else {
        stop->fault = FAULT_UNKNOWN;
        stop_conclude(stop, pass, OUTCOME_HELD, "Slurm will not reopen it: %s", refusal);
    }
}

static void step_opened(Scene *scene)
{
    PitStop *stop = scene->stop;
    const World *world = scene->pass->world;

    if (!reopen(scene))
        stop->since_ms = scene->pass->now_ms;
    else if (world->slurm->asked_ms - stop->since_ms >= scene->timing->closure_settle_ms)
        stop->row.retired = true;
}

static void verify_again(Scene *scene)
{
    PitStop *stop = scene->stop;

    stop->purpose = PURPOSE_VERIFY;
    stop->remedy = REMEDY_NONE;
    stop->removing = false;
    stop->order = ORDER_NONE;
    stop->outcome = OUTCOME_NONE;
    stop->closure.takes_over = true;
    text_set(&stop->image, scene->machine->instance->image);
    g_clear_pointer(&stop->fallback, g_free);
    g_clear_pointer(&stop->cloud_failure, g_free);
    stop_enter(stop, scene->pass, STEP_BOOTING, "verifying it again, on %s",
               image_version(stop->image));
}

/* Somebody may have worked on an empty node. One that has run jobs all along cannot be probed. */
static void end_drain(Scene *scene)
{
    scene->stop->drained = false;
    if (scene->node && !node_is_empty(scene->node))
        stop_conclude(scene->stop, scene->pass, OUTCOME_WITHDRAWN, "reopening it untouched");
    else
        verify_again(scene);
}

/* Orders wait while the cloud is acting, and until we know what it did. */
static void obey(Scene *scene)
{
    PitStop *stop = scene->stop;
    bool can_turn =
        stop->step == STEP_QUEUED || (stop->step >= STEP_CHECKING && stop->step <= STEP_READY);

    if (stop->step == STEP_HELD) {
        if (stop->order == ORDER_VERIFY && stop->drained)
            end_drain(scene);
        else if (stop->order == ORDER_VERIFY)
            verify_again(scene);
        else if (stop->order == ORDER_RESTORE &&
                 (stop->purpose == PURPOSE_RESTORE || stop->fallback))
            turn_round(scene);
        stop->order = ORDER_NONE;
    } else if (stop->order == ORDER_WITHDRAW) {
        if (pitstop_can_withdraw(stop))
            stop_conclude(stop, scene->pass, OUTCOME_WITHDRAWN, "reopening it untouched");
        stop->order = ORDER_NONE;
    } else if (stop->order == ORDER_RESTORE) {
        if (stop->purpose == PURPOSE_RESTORE || !stop->fallback || stop->outcome != OUTCOME_NONE)
            stop->order = ORDER_NONE;
        else if (pitstop_can_withdraw(stop))
            stop_conclude(stop, scene->pass, OUTCOME_WITHDRAWN, "reopening it untouched");
        else if (can_turn)
            turn_round(scene);
    }
}

/* One listing can lag, so a VM is gone only when a later one agrees. */
static void miss_machine(Scene *scene, const SetView *set)
{
    PitStop *stop = scene->stop;

    if (!stop->missing_ms)
        stop->missing_ms = set->listed_ms;
    text_set(&stop->why, "Azure no longer lists its VM");

    int64_t sure_ms = stop->missing_ms + scene->timing->outcome_grace_ms;

    if (scene->pass->now_ms >= sure_ms && pass_has_listing(scene->pass, set, sure_ms))
        pitstop_lose(stop, scene->pass, "somebody else has deleted its VM");
}

void pitstop_lose(PitStop *stop, Pass *pass, const char *why)
{
    stop_conclude(stop, pass, OUTCOME_GONE, "%s", why);
}

/* Once it has been closed, staying so matters more. */
static bool awaits_shelter(Scene *scene)
{
    PitStop *stop = scene->stop;
    const char *refusal = g_hash_table_lookup(scene->pass->world->refusals, SHELTER_SUBJECT);

    if (!scene->node->needs_shelter || stop->touched || stop->closure.fenced_ms)
        return false;
    text_setf(&stop->why, "it is not yet safe from power saving%s%s", refusal ? ": " : "",
              refusal ? refusal : "");
    return true;
}

static void keep_closed(Scene *scene)
{
    static const char *const DOINGS[] = {"upgrading to", "rolling back to", "verifying"};
    const PitStop *stop = scene->stop;
    /* A probe job cannot run under a drain, and Slurm lifts one as it powers the node down. */
    bool fence_only = stop->step == STEP_REHEARSING || stop->step == STEP_PROBING ||
                      stop->step == STEP_LEAVING || (stop->step == STEP_READY && !stop->unprobed);
    g_autofree char *reason = NULL;

    if (!scene->node || stop->step >= STEP_OPENING || awaits_shelter(scene))
        return;
    if (fence_only) {
        closure_fence(&stop->closure, scene->node, scene->pass);
        return;
    }
    if (stop->step == STEP_HELD && !stop->drained)
        reason = g_strdup("held, see pitcrew status");
    else if (stop->purpose == PURPOSE_REPAIR)
        reason = g_strdup(stop->complaint);
    else if (stop->purpose == PURPOSE_REMOVE)
        reason = g_strdup("scaling down");
    else
        reason = g_strconcat(DOINGS[stop->purpose], " ", image_version(stop->image), NULL);
    closure_shut(&stop->closure, scene->node, reason, scene->pass);
}

static void take_step(Scene *scene)
{
    static void (*const STEPS[])(Scene *) = {
        [STEP_CLOSING] = step_closing,
        [STEP_BASELINE] = step_baseline,
        [STEP_REHEARSING] = step_rehearsing,
        [STEP_QUEUED] = step_queued,
        [STEP_BOOTING] = step_booting,
        [STEP_CHECKING] = step_checking,
        [STEP_REGISTERING] = step_registering,
        [STEP_PROBING] = step_probing,
        [STEP_READY] = step_ready,
        [STEP_SAVING_LOGS] = step_saving_logs,
        [STEP_LEAVING] = step_leaving,
        [STEP_OPENING] = step_opening,
        [STEP_OPENED] = step_opened,
    };
    PitStop *stop = scene->stop;
    bool probing = stop->step == STEP_REHEARSING || stop->step == STEP_PROBING;

    if ((probing || probe_clear(&stop->probe, stop->node, scene->pass)) && STEPS[stop->step])
        STEPS[stop->step](scene);
}

static void note_lost_closure(const Scene *scene)
{
    const PitStop *stop = scene->stop;
    const Node *node = scene->node;

    if (!node || !stop->closure.fenced_ms || stop->step >= STEP_OPENING)
        return;
    if (!node_reservation(node, stop->closure.fence))
        pass_note(scene->pass, "reclosed", stop->node, "its reservation has gone; making it again");
    else if (stop->step == STEP_HELD && !closure_is_shut(&stop->closure, node) &&
             !g_hash_table_contains(scene->pass->world->refusals, stop->node))
        pass_note(scene->pass, "reclosed", stop->node,
                  "it is held, so it is drained again; use `pitcrew node resume`");
}

Place pitstop_place(const PitStop *stop, const World *world)
{
    if (stop->placed_at != world->mappings) {
        PitStop *memo = (PitStop *)stop;
        Machine *machine = world_machine(world, stop->vm_id);
        bool mapped = machine && machine->node && text_equal(machine->node->name, stop->node);

        memo->place =
            (Place){machine, mapped ? machine->node : snapshot_node(world->slurm, stop->node)};
        memo->placed_at = world->mappings;
    }
    return stop->place;
}

void pitstop_next(PitStop *stop, Pass *pass)
{
    const World *world = pass->world;
    Place place = pitstop_place(stop, world);
    const SetView *set = place.machine ? NULL : world_set(world, stop->set);
    Scene scene = {stop, pass, &world->timing, place.machine, place.node};

    if (!pass_sees_slurm(pass))
        return;
    note_lost_closure(&scene);
    closure_observe(&stop->closure, scene.node, pass);
    /* Nothing is tried while its VM is out of sight, so no trouble can be said to last. */
    if (!scene.machine)
        stop->troubled_ms = stop->silent_ms = 0;

    if (stop->step >= STEP_OPENING) {
        take_step(&scene);
    } else if (scene.machine) {
        stop->missing_ms = 0;
        obey(&scene);
        take_step(&scene);
    } else if (set && pass_has_listing(pass, set, 0) && stop->step != STEP_APPLYING &&
               !stop->removed && !(stop->removing && stop->step == STEP_BOOTING)) {
        miss_machine(&scene, set);
    }
    keep_closed(&scene);
}

bool pitstop_uses_budget(const PitStop *stop)
{
    bool closed_anyway = pitstop_is_parked(stop) && stop->closure.their_reason;

    if (stop->faulty && (stop->step == STEP_HELD || (stop->waits && !stop->in_line)))
        return false;
    if (stop->purpose == PURPOSE_REMOVE && stop->unplaced)
        return false;
    return stop->step != STEP_OPENED && stop->outcome != OUTCOME_GONE && !closed_anyway;
}

bool pitstop_is_parked(const PitStop *stop)
{
    return stop->step == STEP_READY && stop->gated && stop->unprobed;
}

bool pitstop_is_working(const PitStop *stop)
{
    return stop->step != STEP_HELD && stop->step != STEP_OPENED;
}

bool pitstop_can_withdraw(const PitStop *stop)
{
    return stop->step <= STEP_QUEUED && !stop->touched && !stop->suspect;
}
