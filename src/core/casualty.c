#include "core/casualty.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/message.h"
#include "core/pitstop.h"
#include "core/repair.h"

/* Slurm forgets a job five minutes after its end, by default. */
#define LONGEST_DIAGNOSIS_MS (3 * MINUTE_MS)
#define OUR_JOBS "pitcrew-"

enum { MOST_WRITES = 4 };

const char *const CASE_STEP_NAMES[] = {"diagnosing", "holding", "releasing",
                                       "waiting",    "settled", NULL};

static const Field FIELDS[] = {
    FIELD(Casualty, run, TEXT),
    FIELD(Casualty, job, TEXT),
    FIELD(Casualty, name, TEXT),
    FIELD(Casualty, user, TEXT),
    FIELD(Casualty, group, TEXT),
    FIELD(Casualty, partition, TEXT),
    FIELD(Casualty, state, TEXT),
    FIELD(Casualty, exit_code, TEXT),
    FIELD(Casualty, nodes, TEXT),
    FIELD(Casualty, log, TEXT),
    FIELD(Casualty, restarts, INT),
    FIELD(Casualty, started_ms, INT64),
    FIELD(Casualty, ended_ms, INT64),
    FIELD_OF(Casualty, step, CASE_STEP_NAMES),
    FIELD(Casualty, since_ms, INT64),
    FIELD(Casualty, attempts, INT),
    FIELD_OF(Casualty, blame, BLAME_NAMES),
    FIELD(Casualty, culprit, TEXT),
    FIELD(Casualty, finding, TEXT),
    FIELD(Casualty, action, TEXT),
    FIELD(Casualty, confirmed, BOOL),
    FIELD(Casualty, requeued, BOOL),
    FIELD(Casualty, told, BOOL),
    {0},
};

const RowType CASUALTY_ROW = {"casualty", sizeof(Casualty), FIELDS};

static bool has_failed(const JobRecord *job)
{
    return job->phase == JOB_FAILED || job->phase == JOB_EXHAUSTED;
}

/* Those of our machines that a host list names, borrowed. */
static GPtrArray *machines_of(const World *world, const char *nodes)
{
    g_auto(GStrv) names = nodes && *nodes ? hostlist_expand(nodes, NULL) : NULL;
    GPtrArray *machines = g_ptr_array_new();

    for (char **name = names; name && *name; name++) {
        Machine *machine = world_machine_of_node(world, *name);

        if (machine)
            g_ptr_array_add(machines, machine);
    }
    return machines;
}

static void copy_record(Casualty *casualty, const JobRecord *job)
{
    text_set(&casualty->name, job->name);
    text_set(&casualty->user, job->user);
    text_set(&casualty->group, job->group);
    text_set(&casualty->partition, job->partition);
    text_set(&casualty->state, job->state);
    text_set(&casualty->exit_code, job->exit_code);
    text_set(&casualty->nodes, job->nodes);
    text_set(&casualty->log, job->log);
    casualty->restarts = job->restarts;
    casualty->started_ms = job->start_ms;
    casualty->ended_ms = has_failed(job) ? job->end_ms : 0;
}

/* NULL if that run has a case already. */
static Casualty *open_case(Pass *pass, const JobRecord *job, const char *run)
{
    if (g_hash_table_contains(pass->world->casualties_by_run, run) ||
        (text_equal(job->user, "root") && job->name && g_str_has_prefix(job->name, OUR_JOBS)))
        return NULL;

    Casualty *casualty = row_new(&CASUALTY_ROW, 0, 0);

    casualty->run = g_strdup(run);
    casualty->job = g_strdup(job->id);
    casualty->since_ms = pass->now_ms;
    copy_record(casualty, job);
    world_add_row(pass->world, &casualty->row);
    return casualty;
}

static Casualty *open_failure(Pass *pass, const JobRecord *job)
{
    g_autofree char *run = g_strdup_printf("%s/%d", job->id, job->restarts);
    Casualty *casualty = open_case(pass, job, run);
    g_autoptr(GPtrArray) machines = casualty ? machines_of(pass->world, job->nodes) : NULL;

    EACH (const Machine, machine, machines)
        health_want(health_of(pass, machine), pass->now_ms, false);
    return casualty;
}

void casualty_hint(Pass *pass, const JobRecord *hint)
{
    if (pass->world->policy.mode != REPAIR_OFF)
        open_failure(pass, hint);
}

void casualties_rescue(Pass *pass, const Node *node, Blame blame, const char *finding)
{
    EACH (const Job, job, node->jobs) {
        /* Which run it is, only the next report will say; its start tells them apart. */
        g_autofree char *run = g_strdup_printf("%s@%" G_GINT64_FORMAT, job->id, job->start_ms);
        JobRecord record = {job->id,
                            job->name,
                            job->user,
                            .state = job->state,
                            .nodes = job->nodes,
                            .phase = JOB_RUNNING,
                            .start_ms = job->start_ms};
        Casualty *casualty =
            text_equal(job->state, "completing") ? NULL : open_case(pass, &record, run);

        if (!casualty)
            continue;
        casualty->blame = blame;
        casualty->culprit = g_strdup(node->name);
        casualty->finding = g_strdup(finding);
    }
}

static void enter(Casualty *casualty, Pass *pass, CaseStep step)
{
    casualty->step = step;
    casualty->since_ms = pass->now_ms;
    casualty->attempts = 0;
}

static char *explanation(const Casualty *casualty, const char *action)
{
    return g_strdup_printf("pitcrew: %s %s (%s); %s", casualty->culprit,
                           casualty->ended_ms ? "failed under this job" : "was failing",
                           casualty->finding, action);
}

G_GNUC_PRINTF(4, 5)
static void conclude(Casualty *casualty, Pass *pass, CaseStep step, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_free(casualty->action);
    casualty->action = g_strdup_vprintf(format, args);
    va_end(args);
    enter(casualty, pass, step);
    /* Users' own failures come by the thousand, and are no events. */
    if (casualty->culprit)
        pass_note(pass, casualty->requeued ? "requeued" : "job-lost", casualty->culprit,
                  "job %s of %s: %s", casualty->job, casualty->user, casualty->action);
}

/* Whether a check found the node at fault while the job ran, or just after; or found it so at its
 * last check, and none can be made now. */
static bool was_upset(const Casualty *casualty, const Health *health, bool checkable,
                      const World *world)
{
    if (!checkable && health->trouble && health->upset_ms == health->checked_ms)
        return true;
    return health->upset_ms && health->upset_ms >= casualty->started_ms &&
           health->upset_ms >= casualty->ended_ms - health_interval_ms(world);
}

/* An upgrade that waited for the job checks the node as soon as it is empty. */
static bool is_having_its_baseline(const World *world, const Machine *machine)
{
    const PitStop *stop = world_stop(world, machine->vm_id);

    return stop && stop->step == STEP_BASELINE && stop->purpose == PURPOSE_UPGRADE;
}

/* False while some node has yet to be checked. */
static bool find_culprit(Casualty *casualty, Pass *pass)
{
    const World *world = pass->world;
    g_autoptr(GPtrArray) machines = machines_of(world, casualty->nodes);
    bool awaited = false, all_pass = machines->len > 0;

    EACH (const Machine, machine, machines) {
        Health *health = health_of(pass, machine);
        bool checkable = health_can_check(world, machine);
        bool checked = health->checked_ms >= casualty->since_ms;

        if (was_upset(casualty, health, checkable, world)) {
            casualty->blame = health->upset_blame;
            casualty->culprit = g_strdup(health->node);
            casualty->finding = g_strdup(health->upset);
            return true;
        }
        health_want(health, casualty->since_ms, false);
        awaited |= (!checked || health_is_in_doubt(health)) &&
                   (checkable || is_having_its_baseline(world, machine));
        all_pass &= checked && !health->trouble;
    }
    if (awaited && pass->now_ms - casualty->since_ms < LONGEST_DIAGNOSIS_MS)
        return false;
    casualty->blame = all_pass ? BLAME_APPLICATION : BLAME_UNKNOWN;
    EACH (const Machine, machine, all_pass && casualty->confirmed ? machines : NULL)
        health_add_victim(health_of(pass, machine), casualty->user, pass);
    return true;
}

/* Why it is not to be requeued, or NULL. */
static const char *objection(const Casualty *casualty, const JobRecord *job, const World *world)
{
    if (!job)
        return "Slurm has forgotten it";
    if (job->restarts != casualty->restarts || job->start_ms != casualty->started_ms ||
        job->phase == JOB_QUEUED || job->phase == JOB_HELD)
        return "it has been requeued already";
    if (job->phase != JOB_FAILED && job->phase != JOB_RUNNING)
        return job->phase == JOB_EXHAUSTED ? "it ran out of time or memory"
               : job->phase == JOB_OVER    ? "it has ended"
                                           : "it does not end";
    if (world->policy.mode != REPAIR_AUTO)
        return "repair.mode is not auto";
    if (breaker_is_open(world))
        return "the breaker is open";
    if (!job->requeueable)
        return "it is interactive, or was submitted with --no-requeue";
    if (job->restarts >= world->policy.max_requeues)
        return "it has been restarted as often as repair.max_requeues allows";
    return NULL;
}

static void step_diagnosing(Casualty *casualty, const JobRecord *job, Pass *pass)
{
    bool overdue = pass->now_ms - casualty->since_ms >= LONGEST_DIAGNOSIS_MS;
    bool same_run = job && (casualty->ended_ms ? job->restarts == casualty->restarts
                                               : job->start_ms == casualty->started_ms);

    if (job && job->phase == JOB_ENDING && !overdue)
        return;
    if (same_run && !casualty->confirmed && (has_failed(job) || job->phase == JOB_RUNNING)) {
        /* One that has failed by itself meanwhile gets a case of its own. */
        if (casualty->culprit && has_failed(job)) {
            casualty->row.retired = true;
            return;
        }
        copy_record(casualty, job);
        casualty->confirmed = true;
    }
    if (!casualty->culprit && !find_culprit(casualty, pass))
        return;

    const char *why_not = casualty->culprit ? objection(casualty, job, pass->world) : NULL;

    if (!casualty->culprit) {
        conclude(casualty, pass, CASE_SETTLED, "left alone: %s",
                 casualty->blame == BLAME_APPLICATION ? "its nodes pass their checks"
                                                      : "no node is known to have caused it");
    } else if (!why_not) {
        enter(casualty, pass, CASE_HOLDING);
    } else {
        conclude(casualty, pass, CASE_SETTLED, "not requeued: %s", why_not);

        g_autofree char *comment = explanation(casualty, casualty->action);

        if (job && pass->world->policy.mode == REPAIR_AUTO)
            pass_emit(pass, &(Effect){DO_COMMENT_JOB, .name = casualty->job, .text = comment});
    }
}

static const char *refusal_of(const Casualty *casualty, const World *world)
{
    const char *refusal = g_hash_table_lookup(world->jobs->refusals, casualty->job);

    return refusal ? refusal : "Slurm did not do it";
}

static void step_holding(Casualty *casualty, const JobRecord *job, Pass *pass)
{
    bool unchanged = job && job->restarts == casualty->restarts &&
                     (job->phase == JOB_FAILED || job->phase == JOB_RUNNING);

    if (job && job->phase == JOB_HELD && casualty->attempts > 0) {
        enter(casualty, pass, CASE_RELEASING);
    } else if (unchanged && casualty->attempts < MOST_WRITES) {
        casualty->attempts++;
        pass_emit(pass, &(Effect){DO_HOLD_JOB, .name = casualty->job,
                                  .flags = (unsigned)casualty->restarts});
    } else if (unchanged) {
        conclude(casualty, pass, CASE_SETTLED, "not requeued: %s",
                 refusal_of(casualty, pass->world));
    } else if (!job || job->phase != JOB_ENDING) {
        conclude(casualty, pass, CASE_SETTLED, "not requeued: %s",
                 objection(casualty, job, pass->world));
    } else if (pass->now_ms - casualty->since_ms >= pass->world->timing.cloud_timeout_ms) {
        conclude(casualty, pass, CASE_SETTLED, "it does not end; it may need `scontrol release`");
    }
}

/* What it is to avoid from now on; or NULL, if it cannot do without the node. */
static char **nodes_to_avoid(const Casualty *casualty, const JobRecord *job, const World *world)
{
    g_auto(GStrv) required = *job->required ? hostlist_expand(job->required, NULL) : NULL;
    g_autoptr(GPtrArray) used = machines_of(world, casualty->nodes);
    g_auto(GStrv) avoided = *job->excluded ? hostlist_expand(job->excluded, NULL) : NULL;
    unsigned left = 0;

    text_append(&avoided, casualty->culprit);
    EACH (const Node, node, world->slurm->nodes)
        left +=
            text_listed(node->partitions, casualty->partition) && !text_listed(avoided, node->name);
    if (text_listed(required, casualty->culprit) || left < MAX(used->len, 1))
        return NULL;
    return g_steal_pointer(&avoided);
}

static void step_releasing(Casualty *casualty, const JobRecord *job, Pass *pass)
{
    g_auto(GStrv) avoided = job ? nodes_to_avoid(casualty, job, pass->world) : NULL;
    g_autofree char *action =
        avoided ? g_strdup_printf("requeued, to run without %s", casualty->culprit)
                : g_strdup_printf("requeued; it needs %s, so it waits for the repair",
                                  casualty->culprit);
    g_autofree char *comment = explanation(casualty, action);

    if (!job || job->phase != JOB_HELD) {
        casualty->requeued = true;
        conclude(casualty, pass, CASE_WAITING, "%s", action);
    } else if (casualty->attempts++ < MOST_WRITES) {
        pass_emit(pass, &(Effect){DO_RELEASE_JOB, .name = casualty->job, .list = avoided,
                                  .text = comment});
    } else {
        conclude(casualty, pass, CASE_SETTLED, "requeued, but still held: %s",
                 refusal_of(casualty, pass->world));
    }
}

/* Power saving would delete the job's other VMs, and Azure may have none to give back. Any job
 * starts a node's idle time anew. */
static void keep_survivors_awake(const Casualty *casualty, Pass *pass)
{
    const World *world = pass->world;
    int64_t every_ms = MAX(world->policy.check_gap_ms, world->timing.slurm_poll_ms);

    if (!world->slurm->power_saving || world->policy.mode != REPAIR_AUTO ||
        (casualty->step != CASE_WAITING && pass->now_ms - casualty->since_ms < every_ms))
        return;

    g_autoptr(GPtrArray) machines = machines_of(world, casualty->nodes);

    EACH (Machine, machine, machines->len > 1 ? machines : NULL) {
        const Node *node = machine->node;

        if (pass->now_ms - machine->woken_ms < every_ms || !node_is_empty(node) || node->drained ||
            node->down || node->powered_down || world_stop(world, machine->vm_id))
            continue;
        machine->woken_ms = pass->now_ms;
        pass_emit(pass, &(Effect){DO_KEEP_AWAKE, .name = machine->set->partition,
                                  .list = (char *[]){node->name, NULL}});
    }
}

static json_t *describe(const Casualty *casualty)
{
    return json_pack("{ss ss? ss? ss? ss? ss? ss? ss? ss?}", "id", casualty->job, "name",
                     casualty->name, "user", casualty->user, "group", casualty->group, "state",
                     casualty->state, "exit_code", casualty->exit_code, "nodes", casualty->nodes,
                     "log", casualty->log, "action", casualty->action);
}

static bool repair_will_tell(const World *world, const char *node)
{
    EACH (const Repair, repair, world->repairs) {
        if (!repair->told && text_equal(repair->node, node))
            return true;
    }
    return false;
}

static void tell(Casualty *casualty, Pass *pass)
{
    if (casualty->culprit && repair_will_tell(pass->world, casualty->culprit))
        return;

    g_autoptr(json_t) jobs = json_pack("[o]", describe(casualty));
    g_autofree char *title = g_strdup_printf("Job %s of %s %s", casualty->job, casualty->user,
                                             casualty->culprit ? "has lost a node" : "has failed");
    g_autofree char *text = casualty->culprit
                                ? g_strdup_printf("%s: %s", casualty->culprit, casualty->finding)
                                : g_strdup(casualty->action);

    casualty->told = true;
    message_send(pass,
                 &(Message){"job-failed", casualty->culprit ? SEVERITY_WARNING : SEVERITY_INFO,
                            title, text, casualty->partition, (char *[]){casualty->culprit, NULL},
                            jobs, casualty->culprit != NULL});
}

json_t *casualties_tell_of(Pass *pass, const char *node)
{
    const World *world = pass->world;

    EACH (const Casualty, casualty, world->casualties) {
        g_autoptr(GPtrArray) machines = casualty->step < CASE_WAITING && !casualty->row.retired
                                            ? machines_of(world, casualty->nodes)
                                            : NULL;

        if (machines && g_ptr_array_find(machines, world_machine_of_node(world, node), NULL))
            return NULL;
    }
    json_t *jobs = json_array();

    EACH (Casualty, casualty, world->casualties) {
        if (!casualty->told && !casualty->row.retired && text_equal(casualty->culprit, node)) {
            casualty->told = true;
            json_array_append_new(jobs, describe(casualty));
        }
    }
    return jobs;
}

/* For so long, the row keeps the run from counting as a new case. */
static bool is_still_seen(const Casualty *casualty, const JobRecord *job, const World *world)
{
    const Node *node = casualty->ended_ms ? NULL : snapshot_node(world->slurm, casualty->culprit);

    EACH (const Job, running, node ? node->jobs : NULL) {
        if (text_equal(running->id, casualty->job))
            return true;
    }
    return job && job->restarts == casualty->restarts && has_failed(job);
}

static void advance(Casualty *casualty, Pass *pass)
{
    const World *world = pass->world;
    const JobRecord *job = job_report_find(world->jobs, casualty->job);

    if (casualty->step == CASE_DIAGNOSING)
        step_diagnosing(casualty, job, pass);
    else if (casualty->step == CASE_HOLDING)
        step_holding(casualty, job, pass);
    else if (casualty->step == CASE_RELEASING)
        step_releasing(casualty, job, pass);
    else if (casualty->step == CASE_WAITING &&
             (!world->slurm->power_saving || !job || job->phase != JOB_QUEUED ||
              pass->now_ms - casualty->since_ms >= world->timing.cloud_timeout_ms))
        casualty->step = CASE_SETTLED;
    else if (casualty->step == CASE_SETTLED && casualty->told)
        casualty->row.retired = !is_still_seen(casualty, job, world);
}

bool casualty_needs_watching(const Casualty *casualty)
{
    return casualty->step != CASE_SETTLED && (casualty->culprit || !casualty->confirmed);
}

static bool knows_machines(const World *world)
{
    EACH (const SetView, set, world->sets) {
        if (!set->instances && !set->list_error)
            return false;
    }
    return world->slurm != NULL;
}

void casualties_next(Pass *pass)
{
    const World *world = pass->world;

    if (!world->jobs || !world->jobs_current || !knows_machines(world))
        return;
    EACH (const JobRecord, job, world->jobs->jobs) {
        Casualty *casualty = has_failed(job) ? open_failure(pass, job) : NULL;

        if (casualty)
            casualty->confirmed = true;
    }
    EACH (Casualty, casualty, world->casualties) {
        /* A report from before we heard of it may not show it, or may show an earlier run. */
        if (!casualty->confirmed && casualty->step == CASE_DIAGNOSING &&
            world->jobs->asked_ms < casualty->since_ms) {
            pass_emit(pass, &(Effect){DO_LOOK_AT_JOBS});
            continue;
        }
        advance(casualty, pass);
        if (casualty->step != CASE_SETTLED)
            keep_survivors_awake(casualty, pass);
        if (casualty->step >= CASE_WAITING && !casualty->told)
            tell(casualty, pass);
    }
}
