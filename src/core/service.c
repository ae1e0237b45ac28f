#include "core/service.h"

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/message.h"
#include "core/pitstop.h"
#include "core/pool.h"
#include "core/repair.h"

#define EVERY_NODE "ALL"

const char *const SERVICE_KIND_NAMES[] = {"upgrade-scheduler", "upgrade-login", "restart-login",
                                          "restart-workers",   "restart",       NULL};
static const char *const TITLES[] = {"an upgrade of the scheduler", "an upgrade of the login nodes",
                                     "a restart of the login nodes", "a restart of the workers",
                                     "a restart of the whole cluster"};
static const char *const SERVICE_STEP_NAMES[] = {"closing", "scheduler", "login", "workers",
                                                 "opening", "ended",     NULL};

static const Field FIELDS[] = {
    FIELD_OF(Service, kind, SERVICE_KIND_NAMES),
    FIELD(Service, asked_by, TEXT),
    FIELD(Service, image, TEXT),
    FIELD(Service, old_image, TEXT),
    FIELD(Service, controller, TEXT),
    FIELD(Service, closes, BOOL),
    FIELD(Service, blind, BOOL),
    FIELD(Service, doomed, LIST),
    FIELD_OF(Service, step, SERVICE_STEP_NAMES),
    FIELD(Service, why, TEXT),
    FIELD(Service, started_ms, INT64),
    FIELD(Service, since_ms, INT64),
    FIELD(Service, ended_ms, INT64),
    FIELD(Service, fenced_ms, INT64),
    FIELD(Service, blind_ms, INT64),
    FIELD(Service, inherits, BOOL),
    FIELD(Service, holds, BOOL),
    FIELD(Service, cancelled, BOOL),
    FIELD(Service, turned, BOOL),
    FIELD(Service, trouble, TEXT),
    FIELD(Service, failure, TEXT),
    FIELD(Service, heads, LIST),
    FIELD(Service, touched, LIST),
    FIELD(Service, vm_id, TEXT),
    FIELD(Service, mark, TEXT),
    FIELD(Service, requests, INT),
    FIELD(Service, sent_ms, INT64),
    FIELD(Service, converting, BOOL),
    FIELD(Service, waiting, LIST),
    FIELD(Service, repairs, LIST),
    FIELD(Service, missed, LIST),
    FIELD(Service, restarted, INT),
    {0},
};

const RowType SERVICE_ROW = {"service", sizeof(Service), FIELDS};

static bool takes_step(const Service *service, ServiceStep step)
{
    ServiceKind kind = service->kind;
    bool whole = kind == SERVICE_RESTART_CLUSTER;

    if (step == SERVICE_CLOSING || step == SERVICE_OPENING)
        return service->closes;
    if (step == SERVICE_ENDED)
        return true;
    if (service->cancelled || service->failure)
        return false;
    if (step == SERVICE_SCHEDULER)
        return whole || kind == SERVICE_UPGRADE_SCHEDULER;
    if (step == SERVICE_LOGIN)
        return kind == SERVICE_UPGRADE_LOGIN || (service->heads && *service->heads);
    return whole || kind == SERVICE_RESTART_WORKERS;
}

static void end(Service *service, Pass *pass)
{
    g_autofree char *missed = service->missed ? hostlist_compress(service->missed) : NULL;
    g_autofree char *title = NULL;
    const char *state = service_state(service);

    if (service->failure || service->trouble)
        text_set(&service->why, service->failure ? service->failure : service->trouble);
    else if (missed)
        text_setf(&service->why, "%d restarted, but not %s; see `pitcrew status`",
                  service->restarted, missed);
    else
        text_set(&service->why,
                 service->cancelled ? "it was called off" : "all is back in service");
    service->ended_ms = pass->now_ms;
    title = g_strdup_printf("%s has ended: %s", TITLES[service->kind], state);
    pass_note(pass, "service", NULL, "%s; %s", title, service->why);
    message_send(pass, &(Message){"service",
                                  service->failure             ? SEVERITY_CRITICAL
                                  : service->trouble || missed ? SEVERITY_WARNING
                                                               : SEVERITY_INFO,
                                  title, service->why});
}

static void enter(Service *service, Pass *pass, ServiceStep step)
{
    static const char *const DOINGS[] = {"closing the cluster to new jobs", "next is the scheduler",
                                         "next are the login nodes", "restarting the workers",
                                         "opening the cluster"};

    while (!takes_step(service, step))
        step++;
    service->step = step;
    service->since_ms = pass->now_ms;
    if (step == SERVICE_ENDED) {
        end(service, pass);
        return;
    }
    EACH (const Machine, machine, step == SERVICE_WORKERS ? pass->world->machines : NULL) {
        if (machine->node && machine->instance->running)
            text_append(&service->waiting, machine->vm_id);
    }
    text_set(&service->why, DOINGS[step]);
    pass_note(pass, "service", NULL, "%s", service->why);
}

Service *service_begin(Pass *pass, ServiceKind kind, bool closes, char *const *heads,
                       const char *who)
{
    const Service *last = pass->world->service;
    Service *service = row_new(&SERVICE_ROW, 0, 0);

    service->kind = kind;
    service->controller = g_strdup(pass->world->slurm ? pass->world->slurm->version
                                   : last             ? last->controller
                                                      : NULL);
    service->inherits = last && last->holds;
    service->closes = closes || service->inherits;
    world_add_row(pass->world, &service->row);
    service->asked_by = g_strdup(who);
    service->started_ms = pass->now_ms;
    row_set_list(&service->heads, heads);
    pass_note(pass, "service", NULL, "%s asked for %s", who, TITLES[kind]);
    enter(service, pass, SERVICE_CLOSING);
    return service;
}

void service_advance(Service *service, Pass *pass)
{
    enter(service, pass, service->step + 1);
}

static void hold(Service *service, Pass *pass, const char *why)
{
    service->holds = true;
    text_setf(&service->failure,
              "%s. The cluster stays closed: try again, or open it with `pitcrew service cancel`",
              why);
    enter(service, pass, SERVICE_ENDED);
}

void service_fail(Service *service, Pass *pass, const char *why)
{
    bool touched = service->touched && *service->touched;

    if (service->closes && service->step == SERVICE_SCHEDULER && (touched || service->inherits)) {
        hold(service, pass, why);
    } else {
        text_set(&service->failure, why);
        enter(service, pass, SERVICE_OPENING);
    }
}

static unsigned count(char **list)
{
    return list ? g_strv_length(list) : 0;
}

static bool is_ours(const Service *service, const Repair *repair)
{
    return repair->cause == CAUSE_REQUEST && repair->row.id > service->row.id &&
           text_listed(service->repairs, repair->vm_id);
}

static void withdraw_reboots(Service *service, Pass *pass, const char *who)
{
    row_set_list(&service->doomed, NULL);
    row_set_list(&service->waiting, NULL);
    EACH (Repair, repair, pass->world->repairs) {
        if (is_ours(service, repair))
            repair_withdraw(repair, pass, who, false, NULL);
    }
}

void service_cancel(Service *service, Pass *pass, const char *who)
{
    service->cancelled = true;
    pass_note(pass, "service", NULL, "%s called off %s", who, TITLES[service->kind]);
    withdraw_reboots(service, pass, who);
    if (service->step == SERVICE_CLOSING || service->holds)
        enter(service, pass, SERVICE_OPENING);
    if (service->holds)
        text_set(&service->failure, "it failed, and the cluster has been opened as it was");
    service->holds = false;
}

void service_claim_fence(const Service *service, Snapshot *snapshot)
{
    EACH (Reservation, reservation, service && service->closes ? snapshot->reservations : NULL)
        reservation->ours |= text_equal(reservation->name, CLUSTER_FENCE);
}

/* Slurm can forget it, and somebody may have edited it, so every pass asserts it. */
static bool keep_fence(Service *service, Pass *pass)
{
    Snapshot *slurm = pass->world->slurm;
    bool stands = true;

    EACH (const Node, node, slurm->nodes) {
        const Reservation *fence = node_reservation(node, CLUSTER_FENCE);

        stands &= fence && fence->fences;
    }
    if (stands) {
        service->fenced_ms = service->fenced_ms ? service->fenced_ms : slurm->taken_ms;
        return slurm->taken_ms - service->fenced_ms >= pass->world->timing.closure_settle_ms;
    }
    service->fenced_ms = 0;
    if (snapshot_has_reservation(slurm, CLUSTER_FENCE))
        pass_emit(pass, &(Effect){DO_UNFENCE, .node = EVERY_NODE, .name = CLUSTER_FENCE});
    pass_emit(pass, &(Effect){DO_FENCE, .node = EVERY_NODE, .name = CLUSTER_FENCE});
    return false;
}

static void end_doomed_jobs(const Service *service, const Node *node, Pass *pass)
{
    EACH (const Job, job, node->jobs) {
        if (text_listed(service->doomed, job->id) && !text_equal(job->state, "completing"))
            pass_emit(pass, &(Effect){DO_END_JOB, .name = job->id, .time_ms = job->start_ms});
    }
}

static bool is_overdue(const Service *service, const Pass *pass)
{
    return pass->now_ms - service->since_ms >= pass->world->timing.check_timeout_ms;
}

static void step_closing(Service *service, Pass *pass, bool closed)
{
    const World *world = pass->world;
    const char *refusal = g_hash_table_lookup(world->refusals, EVERY_NODE);
    const Node *last = NULL;

    if (!closed) {
        if (refusal)
            text_setf(&service->why, "Slurm will not close the cluster: %s", refusal);
        if (refusal && is_overdue(service, pass))
            service_fail(service, pass, service->why);
        return;
    }
    EACH (const Node, node, world->slurm->nodes) {
        end_doomed_jobs(service, node, pass);
        if (!node_is_empty(node) && (!last || node_empty_by_ms(node) > node_empty_by_ms(last)))
            last = node;
    }
    if (last) {
        g_autofree char *jobs = node_describe_jobs(last);

        text_setf(&service->why, "waiting for %s, on %s", jobs, last->name);
        return;
    }
    EACH (const PitStop, stop, world->stops) {
        if (pitstop_is_working(stop) && !stop->waits) {
            text_setf(&service->why, "waiting for the pit stop of %s", stop->node);
            return;
        }
    }
    if (pass_sees_slurm_now(pass))
        service_advance(service, pass);
}

static void follow_reboots(Service *service, Pass *pass)
{
    const World *world = pass->world;
    g_autoptr(GPtrArray) under_way = g_ptr_array_new();

    EACH (const Repair, repair, world->repairs) {
        if (!is_ours(service, repair))
            continue;

        const PitStop *stop = world_stop(world, repair->vm_id);
        const Node *node = snapshot_node(world->slurm, repair->node);
        bool called_off = repair->stage == STAGE_ENDED && (service->cancelled || service->failure);

        if (repair->stage < STAGE_HELD)
            g_ptr_array_add(under_way, repair->vm_id);
        else if (repair->cure == CURE_REPAIRED || repair->cure == CURE_REPLACED)
            service->restarted++;
        else if (repair->cure != CURE_GONE && !called_off)
            text_append(&service->missed, repair->node);
        if (pass_sees_slurm(pass) && stop && stop->step == STEP_CLOSING &&
            closure_is_shut(&stop->closure, node))
            end_doomed_jobs(service, node, pass);
    }
    g_ptr_array_add(under_way, NULL);
    row_set_list(&service->repairs, under_way->len > 1 ? (char **)under_way->pdata : NULL);
}

/* False if it has yet to have its turn. */
static bool ask_for_reboot(Service *service, Pass *pass, const Machine *machine)
{
    const PitStop *stop = world_stop(pass->world, machine->vm_id);
    g_autoptr(Error) refusal = NULL;

    if (stop && stop->step != STEP_HELD)
        return false;
    /* A repair would end by reopening it. */
    if (stop && stop->drained)
        refusal = error_new(ERR_UNSAFE, NULL, "it stays as it is: %s", stop->why);
    if (!refusal && repair_may_request(pass, machine, REMEDY_REBOOT, &refusal)) {
        repair_request(pass, machine, REMEDY_REBOOT, service->asked_by);
        text_append(&service->repairs, machine->vm_id);
    } else {
        pass_note(pass, "skipped", machine_name(machine), "%s", refusal->cause);
        text_append(&service->missed, machine_name(machine));
    }
    return true;
}

/* They take their turns in the budget by themselves, in the order in which they are asked for,
 * and the rest are called off if one fails. */
static void start_reboots(Service *service, Pass *pass)
{
    const World *world = pass->world;
    g_auto(GStrv) asked = g_steal_pointer(&service->waiting);
    g_autoptr(GHashTable) waiting = g_hash_table_new(g_str_hash, g_str_equal);

    for (char **vm_id = asked; vm_id && *vm_id; vm_id++)
        g_hash_table_add(waiting, *vm_id);
    EACH (const SetView, set, asked ? world->sets : NULL) {
        g_autoptr(GPtrArray) machines = pool_in_order(world, set->pool);

        EACH (const Machine, machine, machines) {
            if (g_hash_table_remove(waiting, machine->vm_id) &&
                !ask_for_reboot(service, pass, machine))
                text_append(&service->waiting, machine->vm_id);
        }
    }
}

static bool has_no_room(const World *world)
{
    EACH (const SetView, set, world->sets) {
        if (pool_held(world, set->pool) >= repair_budget(world, set))
            return true;
    }
    return false;
}

static void step_workers(Service *service, Pass *pass)
{
    const World *world = pass->world;

    EACH (const SetView, set, world->sets) {
        if (!pass_has_listing(pass, set, 0))
            return;
    }
    start_reboots(service, pass);
    if (count(service->repairs) + count(service->waiting) == 0) {
        service_advance(service, pass);
    } else if (!service->failure && has_no_room(world)) {
        text_set(&service->failure, "held nodes use up the whole budget; see `pitcrew status`");
        withdraw_reboots(service, pass, "Pitcrew");
    } else {
        text_setf(&service->why, "%d restarted, %u to go", service->restarted,
                  count(service->repairs) + count(service->waiting));
    }
}

/* As after a pit stop, the fence must stay away for as long as Slurm takes to save that. */
static void step_opening(Service *service, Pass *pass)
{
    const World *world = pass->world;
    const char *refusal = g_hash_table_lookup(world->refusals, EVERY_NODE);

    if (snapshot_has_reservation(world->slurm, CLUSTER_FENCE)) {
        service->fenced_ms = pass->now_ms;
        if (refusal)
            text_setf(&service->why, "Slurm will not remove %s: %s", CLUSTER_FENCE, refusal);
        pass_emit(pass, &(Effect){DO_UNFENCE, .node = EVERY_NODE, .name = CLUSTER_FENCE});
    } else if (world->slurm->asked_ms - MAX(service->fenced_ms, service->since_ms) >=
               world->timing.closure_settle_ms) {
        service_advance(service, pass);
    }
}

/* These steps cannot end without Slurm, and while one lasts, nothing may bring Slurm back. */
static void give_up_if_blind(Service *service, Pass *pass)
{
    const World *world = pass->world;
    bool needs_slurm = service->step == SERVICE_CLOSING || service->step == SERVICE_WORKERS ||
                       service->step == SERVICE_OPENING;

    if (!needs_slurm || !world->slurm_error) {
        service->blind_ms = 0;
        return;
    }
    service->blind_ms = service->blind_ms ? service->blind_ms : pass->now_ms;
    if (!service->cancelled && pass->now_ms - service->blind_ms < world->timing.blind_timeout_ms)
        return;
    withdraw_reboots(service, pass, "Pitcrew");
    if (service->closes)
        hold(service, pass, world->slurm_error->cause);
    else
        service_fail(service, pass, world->slurm_error->cause);
}

void service_next(Service *service, Pass *pass)
{
    const World *world = pass->world;

    if (!service_is_live(service) && !(service && service->holds))
        return;
    if (estate_state(world->estate) >= CLUSTER_TERMINATING) {
        service->cancelled = true;
        service->holds = false;
        enter(service, pass, SERVICE_ENDED);
        return;
    }
    /* No job starts while Slurm is away, and what was asked for may be what brings it back. */
    if (service->step == SERVICE_CLOSING && service->blind && world->slurm_error)
        service_advance(service, pass);
    /* A reboot that has ended is there for one pass only. */
    if (service->step == SERVICE_WORKERS)
        follow_reboots(service, pass);
    give_up_if_blind(service, pass);
    if (!pass_sees_slurm(pass))
        return;

    bool closed = service->closes && service->step != SERVICE_OPENING && keep_fence(service, pass);

    if (service->step == SERVICE_CLOSING)
        step_closing(service, pass, closed);
    else if (service->step == SERVICE_WORKERS)
        step_workers(service, pass);
    else if (service->step == SERVICE_OPENING)
        step_opening(service, pass);
}

bool service_is_live(const Service *service)
{
    return service && service->step != SERVICE_ENDED;
}

bool service_has_cluster(const Service *service)
{
    return service && service->closes && !service->blind && service->step > SERVICE_CLOSING &&
           service->step < SERVICE_OPENING;
}

bool service_has_head(const World *world, const char *name)
{
    const Service *service = world->service;

    return service && (service->step == SERVICE_SCHEDULER || service->step == SERVICE_LOGIN) &&
           service->mark && service->heads && text_equal(*service->heads, name);
}

const char *service_state(const Service *service)
{
    if (service->step != SERVICE_ENDED)
        return SERVICE_STEP_NAMES[service->step];
    if (service->failure)
        return "failed";
    if (service->cancelled)
        return "cancelled";
    if (service->turned)
        return "rolled-back";
    return service->missed ? "incomplete" : "done";
}

char *service_describe(const Service *service)
{
    return g_strdup_printf("%s, which %s asked for,", TITLES[service->kind], service->asked_by);
}
