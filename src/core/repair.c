/* The repair's frame: its row, its place in the budget, its messages and its endings. */
#include "core/repair_parts.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/casualty.h"
#include "core/folded.h"
#include "core/group_check.h"
#include "core/image.h"
#include "core/message.h"
#include "core/pool.h"
#include "core/rollout.h"
#include "core/service.h"

/* A message waits a little for the job that the fault has killed, so that one says it all. */
#define ENDING_JOBS_MS (15 * SECOND_MS)
#define LONGEST_SILENCE_MS (45 * SECOND_MS)

const char *const CAUSE_NAMES[] = {"fault", "maintenance", "eviction", "request", NULL};
const char *const STAGE_NAMES[] = {"working",   "reporting", "removing", "replacing",
                                   "verifying", "held",      "ended",    NULL};
const char *const CURE_NAMES[] = {"none",      "repaired", "replaced", "observed",
                                  "withdrawn", "gone",     NULL};

static const Field FIELDS[] = {
    FIELD(Repair, vm_id, TEXT),
    FIELD(Repair, node, TEXT),
    FIELD(Repair, set, TEXT),
    FIELD(Repair, pool, TEXT),
    FIELD(Repair, host, TEXT),
    FIELD_OF(Repair, cause, CAUSE_NAMES),
    FIELD(Repair, asked_by, TEXT),
    FIELD(Repair, check, TEXT),
    FIELD(Repair, detail, TEXT),
    FIELD(Repair, category, TEXT),
    FIELD_OF(Repair, blame, BLAME_NAMES),
    FIELD_OF(Repair, remedy, REMEDY_NAMES),
    FIELD(Repair, first, JSON),
    FIELD(Repair, final, JSON),
    FIELD_OF(Repair, stage, STAGE_NAMES),
    FIELD_OF(Repair, cure, CURE_NAMES),
    FIELD(Repair, why, TEXT),
    FIELD(Repair, done, LIST),
    FIELD(Repair, started_ms, INT64),
    FIELD(Repair, since_ms, INT64),
    FIELD(Repair, ended_ms, INT64),
    FIELD(Repair, calm_ms, INT64),
    FIELD(Repair, closed, BOOL),
    FIELD(Repair, told, BOOL),
    FIELD(Repair, event, TEXT),
    FIELD(Repair, event_ms, INT64),
    FIELD(Repair, report, TEXT),
    FIELD(Repair, report_attempts, INT),
    FIELD(Repair, siblings, LIST),
    FIELD(Repair, new_vm_id, TEXT),
    PROBE_FIELDS(Repair, trial),
    {0},
};

const RowType REPAIR_ROW = {"repair", sizeof(Repair), FIELDS};

Repair *repair_of(const World *world, const char *vm_id)
{
    EACH (Repair, repair, world->repairs) {
        if (repair->stage != STAGE_ENDED &&
            (text_equal(repair->vm_id, vm_id) || text_equal(repair->new_vm_id, vm_id)))
            return repair;
    }
    return NULL;
}

G_GNUC_PRINTF(5, 0)
static void enter(Repair *repair, Pass *pass, Stage stage, const char *kind, const char *format,
                  va_list args)
{
    g_autofree char *why = g_strdup_vprintf(format, args);

    repair->stage = stage;
    repair->since_ms = pass->now_ms;
    text_set(&repair->why, why);
    if (kind)
        pass_note(pass, kind, repair->node, "%s", why);
}

void repair_enter(Repair *repair, Pass *pass, Stage stage, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    enter(repair, pass, stage, STAGE_NAMES[stage], format, args);
    va_end(args);
}

void repair_end(Repair *repair, Pass *pass, Cure cure, const char *format, ...)
{
    va_list args;

    repair->cure = cure;
    repair->ended_ms = pass->now_ms;
    va_start(args, format);
    enter(repair, pass, STAGE_ENDED,
          cure == CURE_REPAIRED && !repair->done ? "verified" : CURE_NAMES[cure], format, args);
    va_end(args);
}

void repair_hold(Repair *repair, Pass *pass, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    enter(repair, pass, STAGE_HELD, repair->stage == STAGE_REPORTING ? "held" : NULL, format, args);
    va_end(args);
    if (repair->told && !repair->row.parent)
        repair_tell(repair, pass, SEVERITY_CRITICAL, "is held, and needs a person", NULL);
    /* Or a request for a whole pool could leave all of it held, a budget's worth at a time. */
    EACH (Repair, other,
          repair->cause == CAUSE_REQUEST && !repair->row.parent ? pass->world->repairs : NULL) {
        if (!other->closed && other->stage != STAGE_ENDED && !other->row.parent &&
            text_equal(other->pool, repair->pool))
            repair_end(other, pass, CURE_WITHDRAWN, "not begun, since %s has failed", repair->node);
    }
}

void repair_tell(const Repair *repair, Pass *pass, Severity severity, const char *title,
                 json_t *jobs)
{
    const SetView *set = world_set(pass->world, repair->set);
    g_autofree char *heading = g_strdup_printf("%s %s", repair->node, title);
    g_autofree char *text =
        repair->told || repair->stage >= STAGE_HELD
            ? g_strdup(repair->why)
            : g_strdup_printf(
                  "%s: %s. It is closed to new jobs, and is reopened once it is verified.",
                  repair->check, repair->detail);

    message_send(
        pass, &(Message){repair->cause == CAUSE_FAULT ? "node-fault" : CAUSE_NAMES[repair->cause],
                         severity, heading, text, set ? set->partition : NULL,
                         (char *[]){repair->node, NULL}, jobs, true});
}

static bool is_ending(const Job *job)
{
    return text_equal(job->state, "completing");
}

/* A job that has left this node may still be ending on others. */
static bool victims_may_follow(const Snapshot *slurm, const Node *node)
{
    EACH (const Job, job, node && node->jobs->len > 0 ? node->jobs : slurm->jobs) {
        if (is_ending(job))
            return true;
    }
    return false;
}

/* NULL until they are known. */
static json_t *killed_jobs(Repair *repair, const Node *node, Pass *pass)
{
    const World *world = pass->world;

    if (world->policy.mode == REPAIR_OFF)
        return json_array();
    if (!repair->calm_ms && world->slurm->asked_ms >= repair->started_ms &&
        (!victims_may_follow(world->slurm, node) ||
         pass->now_ms - repair->started_ms >= ENDING_JOBS_MS))
        repair->calm_ms = pass->now_ms;
    if (repair->calm_ms && world->jobs && world->jobs->asked_ms >= repair->calm_ms)
        return casualties_tell_of(pass, repair->node);
    if (repair->calm_ms)
        pass_emit(pass, &(Effect){DO_LOOK_AT_JOBS});
    return NULL;
}

/* A dead GPU often hangs a job without failing it. */
static void add_running_jobs(json_t *jobs, const Node *node)
{
    EACH (const Job, job, node ? node->jobs : NULL) {
        bool listed = is_ending(job) || g_str_has_prefix(job->name, PROBE_PREFIX);

        JSON_EACH (other, jobs)
            listed |= text_equal(json_text_at(other, "id"), job->id);
        if (!listed)
            json_array_append_new(jobs,
                                  json_pack("{ss ss ss ss ss ss}", "id", job->id, "name", job->name,
                                            "user", job->user, "state", job->state, "nodes",
                                            job->nodes, "action", "it is still running, or hung"));
    }
}

static bool rescues_jobs(const Repair *repair, const World *world)
{
    return repair->cause == CAUSE_EVICTION ||
           (repair->blame == BLAME_HARDWARE && world->policy.requeue_hung_jobs &&
            repair_may_act(repair, world));
}

static void tell_first(Repair *repair, Pass *pass)
{
    static const char *const TITLES[] = {"has a fault", "is due for maintenance",
                                         "is being evicted"};
    const Node *node = snapshot_node(pass->world->slurm, repair->node);
    bool grave = repair->blame == BLAME_HARDWARE || repair->remedy >= REMEDY_REBOOT;
    g_autoptr(json_t) jobs = killed_jobs(repair, node, pass);

    if (!jobs && pass->now_ms - repair->started_ms < LONGEST_SILENCE_MS)
        return;
    if (!jobs)
        jobs = json_array();
    add_running_jobs(jobs, node);
    repair_tell(repair, pass, grave ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                repair->blame == BLAME_HARDWARE ? "has a hardware fault" : TITLES[repair->cause],
                jobs);
    repair->told = true;
}

bool repair_may_act(const Repair *repair, const World *world)
{
    return repair->cause != CAUSE_FAULT ||
           (world->policy.mode == REPAIR_AUTO && !breaker_is_open(world));
}

bool repair_image_is_unproven(const World *world, const char *image)
{
    const Rollout *rollout = world->rollout;

    return rollout_is_live(rollout) && !rollout->approved_ms && rollout->phase != PHASE_ROLLBACK &&
           image_equal(image, rollout->image);
}

int repair_budget(const World *world, const SetView *set)
{
    const Rollout *rollout = world->rollout;
    bool rolling = rollout_is_live(rollout) && text_equal(rollout->pool, set->pool);

    if (service_has_cluster(world->service))
        return (int)world->machines->len;
    return pool_budget(world, set->pool, rolling ? rollout->budget : set->budget);
}

bool repair_has_room(const World *world, const SetView *set)
{
    int taken = 0;

    EACH (const PitStop, stop, world->stops)
        taken += text_equal(stop->pool, set->pool) && pitstop_uses_budget(stop) && !stop->waits &&
                 !stop->unplaced;
    return taken < repair_budget(world, set);
}

/* Says what it waits for, unless that is a job or a place. */
static bool is_postponed(const Repair *repair, PitStop *stop, const Pass *pass)
{
    const World *world = pass->world;

    if (repair->event && pass->now_ms < repair->event_ms + world->timing.cloud_timeout_ms)
        text_set(&stop->why, "waiting for Azure to do what it has announced");
    else if (!repair_may_act(repair, world))
        text_set(&stop->why,
                 breaker_is_open(world) ? "the breaker is open" : "repair.mode is not auto");
    else if (repair->cause == CAUSE_FAULT && repair_image_is_unproven(world, stop->image))
        text_set(&stop->why,
                 "its image is unproven; waiting for the upgrade to be approved or rolled back");
    else if (stop->closure.their_reason && repair->cause != CAUSE_REQUEST)
        text_setf(&stop->why, "somebody else has closed it too (%s)", stop->closure.their_reason);
    else
        return false;
    return true;
}

void repair_place(const Repair *repair, PitStop *stop, Pass *pass)
{
    const Machine *machine = world_machine(pass->world, stop->vm_id);

    /* What has not been sent to the cloud is stopped with the rest. */
    if ((stop->step == STEP_BASELINE || stop->step == STEP_QUEUED) &&
        is_postponed(repair, stop, pass)) {
        stop->step = STEP_CLOSING;
        stop->waits = true;
    }
    if (!stop->waits)
        return;
    stop->in_line = machine && machine->node && closure_is_shut(&stop->closure, machine->node) &&
                    node_is_empty(machine->node) && !is_postponed(repair, stop, pass);
    if (stop->in_line && repair_has_room(pass->world, machine->set))
        stop->waits = stop->in_line = false;
    else if (stop->in_line)
        text_set(&stop->why, "closed and empty; waiting for a place in the budget");
}

static void count_rungs(Repair *repair, const PitStop *stop, Pass *pass)
{
    Health *health = health_find(pass->world, repair->vm_id);
    const char *rung = REMEDY_NAMES[stop->remedy];

    if (stop->remedy < REMEDY_REBOOT || stop->removing || stop->step != STEP_BOOTING ||
        stop->acted_ms < repair->started_ms || text_listed(repair->done, rung))
        return;
    text_append(&repair->done, rung);
    if (health && repair->cause == CAUSE_FAULT)
        health_add_attempt(health, stop->remedy, pass);
}

static void hear_outcome(Repair *repair, const PitStop *stop, Pass *pass)
{
    g_autofree char *done = repair->done ? g_strjoinv(", ", repair->done) : NULL;

    row_set_json(&repair->final, evidence_unfold(stop->after));
    if (stop->outcome == OUTCOME_VERIFIED && repair->new_vm_id) {
        repair_end(repair, pass, CURE_REPLACED,
                   "%s: VM %s has taken its place as %s, and is verified", done, repair->new_vm_id,
                   stop->node);
        if (repair->cause == CAUSE_FAULT)
            repair_tell(repair, pass, SEVERITY_WARNING, "has been replaced", NULL);
    } else if (stop->outcome == OUTCOME_VERIFIED) {
        repair_end(repair, pass, CURE_REPAIRED, "%s%s%s", done ? done : "", done ? ": " : "",
                   stop->why);
    } else if (stop->outcome != OUTCOME_HELD) {
        repair_end(repair, pass, stop->outcome == OUTCOME_GONE ? CURE_GONE : CURE_WITHDRAWN, "%s",
                   stop->why);
    } else if (repair->stage == STAGE_WORKING && repair->cause == CAUSE_FAULT &&
               stop->purpose == PURPOSE_REPAIR && stop->fault == FAULT_NODE &&
               stop->blame == BLAME_HARDWARE && stop->called_for >= REMEDY_REBOOT) {
        repair_enter(repair, pass, STAGE_REPORTING, "its hardware is at fault");
    } else {
        repair_hold(repair, pass, "%s", stop->why);
    }
}

static void follow(Repair *repair, PitStop *stop, Pass *pass)
{
    const Node *node = snapshot_node(pass->world->slurm, stop->node);

    if (node && stop->waits && !node_is_empty(node) && rescues_jobs(repair, pass->world)) {
        g_autofree char *finding = g_strdup_printf("%s: %s", repair->check, repair->detail);

        casualties_rescue(pass, node, repair->blame, finding);
    }
    repair_place(repair, stop, pass);
    count_rungs(repair, stop, pass);
    if (stop->outcome == OUTCOME_NONE) {
        if (repair->stage == STAGE_HELD)
            repair->stage = repair->new_vm_id ? STAGE_VERIFYING : STAGE_WORKING;
        text_set(&repair->why, stop->why);
    } else if (stop->step == STEP_OPENED || stop->row.retired ||
               (stop->step == STEP_HELD && repair->stage != STAGE_HELD)) {
        hear_outcome(repair, stop, pass);
    }
}

static void await_room(Repair *repair, Pass *pass)
{
    const World *world = pass->world;
    const Machine *machine = world_machine(world, repair->vm_id);
    const SetView *set = world_set(world, repair->set);

    if (!set || !pass_has_listing(pass, set, 0))
        return;
    if (!machine || !machine->node || !machine->node->stays_up)
        repair_end(repair, pass, CURE_WITHDRAWN, "it can no longer be closed safely");
    else if (!world_stop(world, repair->vm_id) && repair_has_room(world, set))
        repair_close(repair, pass, machine, repair->remedy);
}

/* The image may be what is wrong with it. */
static bool yield_to_rollback(Repair *repair, PitStop *stop, Pass *pass)
{
    const World *world = pass->world;
    const Rollout *rollout = world->rollout;
    const Member *member = rollout_is_live(rollout) ? rollout_member(rollout, stop->vm_id) : NULL;
    const Machine *machine = world_machine(world, stop->vm_id);

    if (!member || !machine || rollout->phase != PHASE_ROLLBACK || rollout->halt != HALT_NONE ||
        member->state != MEMBER_UPGRADED || !member->old_image || repair->cause != CAUSE_FAULT ||
        !(stop->waits || stop->step == STEP_HELD) || stop->closure.their_reason)
        return false;
    stop->in_line = stop->waits;
    if (repair_has_room(world, machine->set)) {
        pitstop_turn_to_restore(stop, pass, rollout->row.id, member->old_image);
        repair_end(repair, pass, CURE_WITHDRAWN, "%s: %s; left to the rollback", repair->check,
                   repair->detail);
    }
    return true;
}

static void advance(Repair *repair, Pass *pass)
{
    PitStop *stop = world_stop(pass->world, repair->new_vm_id ? repair->new_vm_id : repair->vm_id);

    if (!repair->closed)
        await_room(repair, pass);
    else if (!stop || stop->row.parent != repair->row.id)
        repair_end(repair, pass, CURE_WITHDRAWN, "its pit stop has ended");
    else if (yield_to_rollback(repair, stop, pass))
        return;
    else if (repair->stage == STAGE_REPLACING)
        repair_replace(repair, stop, pass);
    else if (repair->stage == STAGE_REPORTING && stop->step == STEP_HELD)
        repair_report(repair, stop, pass);
    else if (repair->stage == STAGE_REMOVING && stop->removing && stop->step == STEP_BOOTING &&
             !world_machine(pass->world, stop->vm_id))
        repair_remove(repair, stop, pass);
    else
        follow(repair, stop, pass);
}

void repairs_next(Pass *pass)
{
    if (!pass_sees_slurm(pass))
        return;
    EACH (Repair, repair, pass->world->repairs) {
        if (repair->stage != STAGE_ENDED)
            advance(repair, pass);
        if (!repair->told)
            tell_first(repair, pass);
        /* A group check reads its repairs until it ends. */
        repair->row.retired =
            repair->stage == STAGE_ENDED && repair->told &&
            !(pass->world->group && repair->row.parent == pass->world->group->row.id);
    }
}
