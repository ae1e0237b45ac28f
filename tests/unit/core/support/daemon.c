/* The daemon's part: observe, decide, record, act. A call lands some time after it is made, and
 * is answered some time after that. A crash may come between any two of these. */
#include "parts.h"

#include <stdlib.h>

#include "core/steady.h"

enum { MOST_PASSES_AT_ONCE = 40, MOST_EXCHANGES_IN_A_ROW = 100, MOST_SETS = 4 };
enum { LONGEST_CALL_S = 60 };

static const Timing TIMING = {
    .slurm_poll_ms = 5 * SECOND_MS,
    .idle_poll_ms = MINUTE_MS,
    .guest_poll_ms = 10 * SECOND_MS,
    .closure_settle_ms = 6 * SECOND_MS,
    .outcome_grace_ms = 2 * MINUTE_MS,
    .cloud_timeout_ms = HOUR_MS,
    .boot_timeout_ms = 20 * MINUTE_MS,
    .check_timeout_ms = 15 * MINUTE_MS,
    .probe_timeout_ms = 10 * MINUTE_MS,
    .blind_timeout_ms = 30 * MINUTE_MS,
};

typedef struct {
    bool busy, failed, wanted;
    int64_t asked_ms, answered_ms;
} Look;

typedef struct {
    EffectKind kind;
    Pass *orders; /* holds its effect; or, for Slurm, all the writes */
    int set;
    SimNode *node;
    int64_t asked_ms, due_ms;
    bool landed, orphaned;

    Snapshot *snapshot;
    GPtrArray *refusals; /* one for each write: a text, or NULL */
    JobReport *jobs;
    ScaleSet *model;
    GPtrArray *instances;
    Guest *guest;
    Reply reply;
} Call;

/* What a crash erases. */
typedef struct {
    Look slurm, jobs, models[MOST_SETS], listings[MOST_SETS];
    Pass *unsent, *job_writes;
    bool refused;
    int64_t timer_ms;
    int passes_at_once, exchanges_in_a_row;
} Memory;

typedef struct Daemon {
    Memory memory;
    GPtrArray *calls;
    Timing timing;
    Steady clock, saved_clock;
    int64_t read_ms;                  /* the clock's latest reading */
    int64_t booted_ms, saved_boot_ms; /* of its host */
} Daemon;

/* As in the daemon, no two readings are the same. The core sees only this time. */
static int64_t read_clock(Sim *sim)
{
    Daemon *daemon = sim->daemon;
    int64_t uptime_ms = ++sim->now_ms - daemon->booted_ms;
    int64_t now_ms = steady_read(&daemon->clock, sim->now_ms + sim->clock_error_ms, uptime_ms);

    daemon->read_ms = MAX(now_ms, daemon->read_ms + 1);
    return daemon->read_ms;
}

static void call_free(void *item)
{
    Call *call = item;

    pass_free(call->orders);
    snapshot_free(call->snapshot);
    g_clear_pointer(&call->refusals, g_ptr_array_unref);
    job_report_free(call->jobs);
    scale_set_free(call->model);
    g_clear_pointer(&call->instances, g_ptr_array_unref);
    guest_free(call->guest);
    reply_clear(&call->reply);
    g_free(call);
}

static Call *make_call(Sim *sim, EffectKind kind, int set, int64_t delay_ms)
{
    Call *call = g_new0(Call, 1);

    call->kind = kind;
    call->set = set;
    call->asked_ms = read_clock(sim);
    call->due_ms = sim->now_ms + delay_ms + sim_random(sim, 50, 600);
    if (kind == DO_LIST_INSTANCES)
        call->due_ms += sim->setup.listing_takes_ms;
    g_ptr_array_add(sim->daemon->calls, call);
    return call;
}

static void land_exchange(Sim *sim, Call *call)
{
    call->refusals = g_ptr_array_new();
    EACH (const Effect, effect, call->orders ? call->orders->effects : NULL)
        g_ptr_array_add(call->refusals, (char *)slurm_write(sim, effect));
    call->snapshot = slurm_snapshot(sim);
}

static void land_in_cloud(Sim *sim, Call *call, const Effect *effect)
{
    SimSet *set = sim->sets->pdata[call->set];

    if (sim->now_ms < sim->cloud_away_until_ms)
        call->reply.error = error_new(ERR_TRANSIENT, NULL, "Azure does not answer");
    else if (call->kind == DO_READ_MODEL)
        call->model = cloud_model(sim, set);
    else if (call->kind == DO_LIST_INSTANCES)
        call->instances = cloud_listing(sim, set);
    else if (call->kind == DO_REPORT_HOST)
        call->reply = cloud_report(sim, call->node);
    else if (effect)
        call->reply =
            effect->kind == DO_POLL ? cloud_poll(sim, effect->text) : cloud_write(sim, set, effect);
}

/* Whatever the call did stays done. */
static void lose_reply(Call *call)
{
    g_autoptr(Error) err = error_new(call->kind >= DO_REPORT_HOST ? ERR_UNKNOWN : ERR_TRANSIENT,
                                     NULL, "the connection was reset");

    g_clear_pointer(&call->snapshot, snapshot_free);
    g_clear_pointer(&call->refusals, g_ptr_array_unref);
    g_clear_pointer(&call->jobs, job_report_free);
    g_clear_pointer(&call->model, scale_set_free);
    g_clear_pointer(&call->instances, g_ptr_array_unref);
    if (call->guest) {
        guest_free(call->guest);
        call->guest = guest_from_error(err);
    }
    reply_clear(&call->reply);
    call->reply.error = g_steal_pointer(&err);
}

static void disturb_reply(Sim *sim, Call *call)
{
    if (sim->lost_replies > 0 && sim_random(sim, 0, 2) == 0) {
        sim->lost_replies--;
        sim_count(sim, "replies lost");
        sim_log(sim, "* the reply to a call of kind %d is lost", call->kind);
        lose_reply(call);
    } else if (sim->late_replies > 0 && sim_random(sim, 0, 2) == 0) {
        int seconds = sim_random(sim, 2, LONGEST_CALL_S);

        sim->late_replies--;
        sim_count(sim, "replies late");
        sim_log(sim, "* the reply to a call of kind %d is %d s late", call->kind, seconds);
        call->due_ms += seconds * SECOND_MS;
        if (call->kind == DO_LOOK_AT_SLURM)
            sim->slurm_late_until_ms = call->due_ms;
    }
}

/* The daemon's call times out, and Azure gets the request after that. */
static void hold_up_request(Sim *sim, Call *call)
{
    Call *late = g_new(Call, 1);
    int seconds = sim_random(sim, 2, LONGEST_CALL_S);

    sim->late_requests--;
    sim_count(sim, "writes late");
    sim_log(sim, "* a write is given up on, and arrives %d s later", seconds);
    *late = (Call){call->kind, g_steal_pointer(&call->orders), call->set,
                   .due_ms = sim->now_ms + seconds * SECOND_MS, .orphaned = true};
    g_ptr_array_add(sim->daemon->calls, late);
    lose_reply(call);
}

static void land(Sim *sim, Call *call)
{
    const Effect *effect = call->orders ? each_at(call->orders->effects, 0) : NULL;

    call->landed = true;
    call->due_ms = sim->now_ms + sim_random(sim, 50, 600);
    if (sim->late_requests > 0 && call->kind >= DO_SET_IMAGE && call->kind <= DO_GROW &&
        !call->orphaned) {
        hold_up_request(sim, call);
        return;
    }
    if (call->kind == DO_LOOK_AT_SLURM && sim->now_ms >= sim->slurm_away_until_ms)
        land_exchange(sim, call);
    else if (call->kind == DO_LOOK_AT_JOBS && sim->now_ms >= sim->slurm_away_until_ms)
        call->jobs = slurm_inquire(sim, call->orders);
    else if (call->kind == DO_LOOK_AT_SLURM || call->kind == DO_LOOK_AT_JOBS)
        call->reply.error = error_new(ERR_TRANSIENT, NULL, "Slurm does not answer");
    else if ((call->kind == DO_VISIT || call->kind == DO_CHECK_UP) && effect)
        call->guest = guest_visit(sim, call->node, effect->flags);
    else if (call->kind != DO_SAVE_LOGS)
        land_in_cloud(sim, call, effect);
    if (call->guest && call->guest->error)
        call->due_ms += sim_random(sim, 0, 10) * SECOND_MS;
    disturb_reply(sim, call);
}

static void end_look(Sim *sim, Look *look, Error **slot, const Error *err)
{
    look->busy = false;
    look->failed = err != NULL;
    look->answered_ms = ++sim->now_ms;
    if (err) {
        error_free(*slot);
        *slot = error_copy(err);
    }
}

static void answer_exchange(Sim *sim, Call *call)
{
    Memory *memory = &sim->daemon->memory;
    World *world = sim->world;

    memory->refused = false;
    for (unsigned i = 0; call->refusals && i < call->refusals->len; i++) {
        const Effect *effect = call->orders->effects->pdata[i];
        const char *refusal = call->refusals->pdata[i];
        const char *subject = effect->node ? effect->node : effect->name;

        memory->refused |= refusal != NULL;
        if (refusal)
            g_hash_table_insert(world->refusals, g_strdup(subject), g_strdup(refusal));
        else
            g_hash_table_remove(world->refusals, subject);
    }
    if (call->snapshot) {
        call->snapshot->asked_ms = call->asked_ms;
        call->snapshot->taken_ms = read_clock(sim);
        world_see_slurm(world, g_steal_pointer(&call->snapshot));
    } else {
        g_clear_pointer(&memory->unsent, pass_free);
    }
    world->slurm_current = !call->reply.error && !memory->unsent;
    end_look(sim, &memory->slurm, &world->slurm_error, call->reply.error);
}

static void answer_visit(Sim *sim, Call *call)
{
    Machine *machine = world_machine(sim->world, call->node->vm_id);

    if (call->guest && !call->guest->error && !call->node->pinned_key)
        call->node->pinned_key = (int)strtol(call->guest->host_key, NULL, 10);
    if (!machine)
        return;
    if (call->guest)
        call->guest->asked_ms = call->asked_ms;
    if (call->kind == DO_CHECK_UP) {
        sim->checkups++;
        machine->checking_up = false;
        guest_free(machine->checkup);
        machine->checkup = g_steal_pointer(&call->guest);
        return;
    }
    if (call->kind == DO_REPORT_HOST) {
        reply_clear(&machine->report);
        machine->report = (Reply){REPLY_ARRIVED, g_steal_pointer(&call->reply.error)};
        return;
    }
    machine->visiting = false;
    if (call->guest) {
        guest_free(machine->guest);
        machine->guest = g_steal_pointer(&call->guest);
    } else {
        text_set(&machine->logs, "saved");
        machine->logs_asked_ms = call->asked_ms;
    }
}

static void answer_inquiry(Sim *sim, Call *call)
{
    Memory *memory = &sim->daemon->memory;
    g_autoptr(Error) err = NULL;

    sim->world->jobs_current = call->jobs && !memory->job_writes;
    if (call->jobs) {
        call->jobs->asked_ms = call->asked_ms;
        world_see_jobs(sim->world, g_steal_pointer(&call->jobs));
    }
    end_look(sim, &memory->jobs, &err, call->reply.error);
}

static void answer(Sim *sim, Call *call)
{
    Memory *memory = &sim->daemon->memory;
    SetView *set = sim->world->sets->pdata[call->set];

    if (call->kind == DO_LOOK_AT_SLURM) {
        answer_exchange(sim, call);
    } else if (call->kind == DO_LOOK_AT_JOBS) {
        answer_inquiry(sim, call);
    } else if (call->node) {
        answer_visit(sim, call);
    } else if (call->kind == DO_READ_MODEL) {
        if (call->model)
            world_see_model(set, g_steal_pointer(&call->model), call->asked_ms);
        end_look(sim, &memory->models[call->set], &set->model_error, call->reply.error);
    } else if (call->kind == DO_LIST_INSTANCES) {
        if (call->instances)
            world_see_instances(sim->world, set, g_steal_pointer(&call->instances), call->asked_ms);
        end_look(sim, &memory->listings[call->set], &set->list_error, call->reply.error);
    } else {
        reply_clear(&set->reply);
        set->reply = call->reply;
        set->reply.state = REPLY_ARRIVED;
        call->reply = (Reply){REPLY_NONE};
    }
    memory->timer_ms = sim->now_ms;
}

/* Reads of one thing are paced by the cloud's rate limits. */
static Call *look_if_due(Sim *sim, Look *look, EffectKind kind, int set, int64_t interval_ms)
{
    int64_t waited_ms = sim->now_ms - look->answered_ms;
    int64_t pace_ms = kind == DO_LOOK_AT_SLURM || kind == DO_LOOK_AT_JOBS
                          ? 0
                          : look->asked_ms + 5 * SECOND_MS - sim->now_ms;

    if (look->busy || (look->failed && waited_ms < sim->daemon->timing.slurm_poll_ms) ||
        (!look->wanted && waited_ms < interval_ms))
        return NULL;

    Call *call = make_call(sim, kind, set, MAX(pace_ms, 0));

    *look = (Look){.busy = true, .asked_ms = sim->now_ms};
    return call;
}

static void observe_slurm(Sim *sim)
{
    Memory *memory = &sim->daemon->memory;
    bool at_once = sim->now_ms - memory->slurm.answered_ms < SECOND_MS;

    if (memory->refused &&
        sim->now_ms - memory->slurm.answered_ms < sim->daemon->timing.slurm_poll_ms)
        return;

    Call *call =
        look_if_due(sim, &memory->slurm, DO_LOOK_AT_SLURM, 0, world_slurm_interval_ms(sim->world));

    if (!call)
        return;
    call->orders = g_steal_pointer(&memory->unsent);
    memory->exchanges_in_a_row = at_once ? memory->exchanges_in_a_row + 1 : 0;
    if (memory->exchanges_in_a_row > MOST_EXCHANGES_IN_A_ROW)
        judge_breach(sim, RULE_ENDS, "Slurm is given no rest");
}

static void observe(Sim *sim)
{
    Memory *memory = &sim->daemon->memory;

    Call *inquiry =
        sim->setup.policy.mode == REPAIR_OFF
            ? NULL
            : look_if_due(sim, &memory->jobs, DO_LOOK_AT_JOBS, 0, sim->setup.policy.check_gap_ms);

    if (inquiry)
        inquiry->orders = g_steal_pointer(&memory->job_writes);
    observe_slurm(sim);
    for (int i = 0; i < sim->setup.sets; i++) {
        const SetView *set = sim->world->sets->pdata[i];

        look_if_due(sim, &memory->models[i], DO_READ_MODEL, i, sim->daemon->timing.idle_poll_ms);
        look_if_due(sim, &memory->listings[i], DO_LIST_INSTANCES, i,
                    set->update ? 2 * sim->daemon->timing.guest_poll_ms
                                : sim->daemon->timing.idle_poll_ms);
    }
}

static SimNode *node_of(const Sim *sim, const char *vm_id)
{
    EACH (SimNode, node, sim->nodes) {
        if (text_equal(node->vm_id, vm_id))
            return node;
    }
    return NULL;
}

static void want(Look *look)
{
    look->wanted |= !look->busy;
}

static void act(Sim *sim, const Effect *effect)
{
    Memory *memory = &sim->daemon->memory;
    unsigned set = 0;

    if (effect->set)
        g_ptr_array_find(sim->world->sets, world_set(sim->world, effect->set), &set);
    if (effect->kind == DO_LOOK_AT_SLURM) {
        want(&memory->slurm);
    } else if (effect->kind == DO_LOOK_AT_JOBS) {
        want(&memory->jobs);
    } else if (effect->kind >= DO_HOLD_JOB && effect->kind <= DO_KEEP_AWAKE) {
        memory->job_writes = memory->job_writes ? memory->job_writes : pass_new(NULL, 0);
        pass_emit(memory->job_writes, effect);
        memory->jobs.wanted = true;
        sim->world->jobs_current = false;
    } else if (effect->kind == DO_READ_MODEL) {
        want(&memory->models[set]);
    } else if (effect->kind == DO_LIST_INSTANCES) {
        want(&memory->listings[set]);
    } else if (effect->kind >= DO_FENCE && effect->kind <= DO_UNBAR) {
        memory->unsent = memory->unsent ? memory->unsent : pass_new(NULL, 0);
        pass_emit(memory->unsent, effect);
        memory->slurm.wanted = true;
        sim->world->slurm_current = false;
    } else if (effect->kind > DO_TELL) {
        Call *call =
            make_call(sim, effect->kind, (int)set, effect->kind == DO_POLL ? 4 * SECOND_MS : 0);

        call->orders = pass_new(NULL, 0);
        pass_emit(call->orders, effect);
        call->node = node_of(sim, effect->vm_id);
        if (effect->kind == DO_GROW)
            sim->grown_ms = sim->now_ms;
        if (!call->node && effect->kind != DO_POLL)
            ((SimSet *)sim->sets->pdata[set])->next_write_ms = sim->now_ms + 15 * SECOND_MS;
    }
}

static void pin_key(Sim *sim, SimNode *node, int key)
{
    judge_host_key(sim, node, key);
    node->pinned_key = key;
}

static bool needs_record(const Pass *pass, const GPtrArray *rows)
{
    EACH (const Effect, effect, pass->effects) {
        if (effect->kind <= DO_TELL)
            return true;
    }
    return rows->len > 0;
}

static void record(Sim *sim, const Pass *pass, GPtrArray *rows)
{
    storage_commit(sim, rows);
    sim->daemon->saved_clock = sim->daemon->clock;
    sim->daemon->saved_boot_ms = sim->daemon->booted_ms;
    EACH (const Effect, effect, pass->effects) {
        if (effect->kind == DO_PIN_KEY)
            pin_key(sim, node_of(sim, effect->vm_id), (int)strtol(effect->text, NULL, 10));
        if (effect->kind == DO_NOTE) {
            sim_log(sim, "%s %s: %s", effect->node ? effect->node : "-", effect->name,
                    effect->text);
            judge_note(sim, effect);
        }
        if (effect->kind == DO_TELL)
            sim_log(sim, "told: %s", json_text_at(effect->body, "kind"));
    }
    world_mark_saved(sim->world, rows);
}

Pass *daemon_begin(Sim *sim)
{
    return pass_new(sim->world, read_clock(sim));
}

void daemon_commit(Sim *sim, Pass *pass)
{
    Memory *memory = &sim->daemon->memory;
    g_autoptr(GPtrArray) rows = world_changed_rows(sim->world);
    bool changed = needs_record(pass, rows);

    if (changed && sim->crash_in_commit && --sim->crash_in_commit == 0) {
        sim_count(sim, "crashes in a commit");
        sim_log(sim, "* a commit is cut short");
        pass_free(pass);
        sim_crash(sim, sim->crash_loses_effects);
        return;
    }
    if (changed)
        record(sim, pass, rows);
    EACH (const Effect, effect, pass->effects)
        act(sim, effect);
    pass_free(pass);
    observe(sim);
    memory->passes_at_once = changed ? memory->passes_at_once + 1 : 0;
    if (memory->passes_at_once > MOST_PASSES_AT_ONCE)
        judge_breach(sim, RULE_ENDS, "passes spin");
    if (!changed)
        return;
    memory->timer_ms = sim->now_ms;
    if (++sim->commits == sim->crash_at_commit || sim->crash_at_commit == EVERY_COMMIT) {
        sim_count(sim, "crashes after a commit");
        sim_crash(sim, sim->crash_loses_effects);
    }
}

/* The real timer ticks every second. Only a write that waits for its turn can tell. */
static void on_timer(Sim *sim)
{
    Pass *pass = daemon_begin(sim);
    Memory *memory = &sim->daemon->memory;

    int64_t poll_ms = sim->daemon->timing.slurm_poll_ms;

    memory->timer_ms = memory->slurm.answered_ms + poll_ms;
    if (memory->timer_ms <= sim->now_ms)
        memory->timer_ms = sim->now_ms + MAX(sim->setup.poll_ms, SECOND_MS);
    for (int i = 0; i < sim->setup.sets; i++) {
        SetView *set = sim->world->sets->pdata[i];

        int64_t next_write_ms = ((SimSet *)sim->sets->pdata[i])->next_write_ms;

        set->can_write = sim->now_ms >= next_write_ms;
        if (!set->can_write)
            memory->timer_ms = MIN(memory->timer_ms, next_write_ms);
    }
    sim->world->version = sim->version;
    EACH (Machine, machine, sim->world->machines)
        machine->name_is_known = sim->now_ms >= sim->names_lag_until_ms;
    if (world_is_busy(sim->world) || sim->setup.policy.mode != REPAIR_OFF || sim->setup.managed) {
        pass_run(pass);
        EACH (SimNode, node, pass_sees_slurm(pass) ? sim->nodes : NULL) {
            const Node *seen = snapshot_node(sim->world->slurm, node->name);

            node->their_drain_shown |= seen && text_equal(seen->reason, node->marks.reason);
        }
    }
    daemon_commit(sim, pass);
}

static Call *first_call(const Daemon *daemon)
{
    Call *first = NULL;

    EACH (Call, call, daemon->calls) {
        if (!first || call->due_ms < first->due_ms)
            first = call;
    }
    return first;
}

int64_t daemon_next_ms(const Sim *sim)
{
    const Call *call = first_call(sim->daemon);

    return MIN(sim->daemon->memory.timer_ms, call ? call->due_ms : INT64_MAX);
}

void daemon_step(Sim *sim)
{
    Call *call = first_call(sim->daemon);

    if (!call || call->due_ms > sim->now_ms) {
        on_timer(sim);
    } else if (!call->landed) {
        land(sim, call);
    } else {
        if (!call->orphaned)
            answer(sim, call);
        g_ptr_array_remove(sim->daemon->calls, call);
    }
}

void daemon_hear_power_call(Sim *sim)
{
    Memory *memory = &sim->daemon->memory;

    sim->called_ms = sim->now_ms;
    if (sim->now_ms < sim->daemon_away_until_ms)
        return;
    memory->slurm.wanted = true;
    memory->timer_ms = sim->now_ms;
}

bool daemon_sees_all(const Sim *sim)
{
    EACH (const SetView, set, sim->world->sets) {
        if (!set->model || !set->instances)
            return false;
    }
    return sim->world->slurm != NULL;
}

static void load_world(Sim *sim)
{
    Daemon *daemon = sim->daemon;

    daemon->read_ms = 0;
    daemon->clock =
        steady_start(daemon->saved_clock, daemon->saved_boot_ms == daemon->booted_ms,
                     sim->now_ms + sim->clock_error_ms, sim->now_ms - daemon->booted_ms);
    sim->world = world_new();
    sim->world->timing = daemon->timing;
    sim->world->own_boot_id = g_strdup(DAEMON_BOOT_ID);
    sim->world->policy = sim->setup.policy;
    EACH (const SimSet, set, sim->sets)
        world_add_set(sim->world, set->id, "hpc", "hpc")->budget.amount = sim->setup.budget;
    if (sim->crashes)
        storage_load(sim);
    if (sim->setup.managed)
        world_scale_set(sim->world->sets->pdata[0], &sim->scale);
    if (sim->setup.managed && !sim->world->estate) {
        world_add_row(sim->world, row_new(&ESTATE_ROW, 0, 0));
        sim->world->estate->state = CLUSTER_RUNNING;
    }
}

static void forget(Sim *sim)
{
    pass_free(sim->daemon->memory.unsent);
    pass_free(sim->daemon->memory.job_writes);
    sim->daemon->memory =
        (Memory){.timer_ms = MAX(sim->now_ms + 2 * SECOND_MS, sim->daemon_away_until_ms)};
    world_free(sim->world);
}

void sim_crash(Sim *sim, bool loses_effects)
{
    GPtrArray *calls = sim->daemon->calls;

    if (sim->crash_at_commit != EVERY_COMMIT)
        sim_log(sim, "* the daemon crashes; its calls %s", loses_effects ? "are lost" : "land");
    sim->crashes++;
    if (loses_effects)
        g_ptr_array_set_size(calls, 0);
    EACH (Call, call, calls)
        call->orphaned = true;
    forget(sim);
    load_world(sim);
}

void sim_reboot_host(Sim *sim)
{
    sim_log(sim, "* the daemon's host reboots");
    sim->daemon->booted_ms = sim->now_ms;
    sim->daemon_away_until_ms = MAX(sim->daemon_away_until_ms, sim->now_ms + MINUTE_MS);
    sim_crash(sim, true);
}

void daemon_start(Sim *sim)
{
    g_assert_cmpint(sim->setup.sets, <=, MOST_SETS);
    sim->daemon = g_new0(Daemon, 1);
    sim->daemon->calls = g_ptr_array_new_with_free_func(call_free);
    sim->daemon->timing = TIMING;
    if (sim->setup.poll_ms)
        sim->daemon->timing.slurm_poll_ms = sim->daemon->timing.guest_poll_ms = sim->setup.poll_ms;
    sim->daemon->booted_ms = sim->now_ms - DAY_MS;
    sim->storage = storage_new();
    load_world(sim);
}

void daemon_free(Sim *sim)
{
    forget(sim);
    g_ptr_array_unref(sim->daemon->calls);
    storage_free(sim->storage);
    g_free(sim->daemon);
}
