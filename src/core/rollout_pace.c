/* The rollout's side of pace.h: what it is told, what comes of its answer, and the cost. */
#include "core/rollout_parts.h"

#include <limits.h>

#include "common/each.h"
#include "common/text.h"
#include "core/pool.h"
#include "core/rollout_timetable.h"

enum { WHOLE_NODE = 1000 };

static PaceNode facts_of(const Rollout *rollout, const Node *node, bool closed, int64_t now_ms)
{
    const Job *last = node_last_job(node);
    PaceNode facts = {
        .closed = closed,
        .jobs = MAX((int)node->jobs->len, node->occupied),
        .cores = node->cores,
        .busy_cores = node->busy_cores,
        .empty_by_ms = last ? job_ends_by_ms(last) : node->occupied,
        .ran_ms = last && last->start_ms ? MAX(now_ms - last->start_ms, 0) : 0,
        .job = last ? g_str_hash(last->id) : 0,
        .planned_ms = node->planned_ms,
    };

    if (last && rollout->evictions) {
        facts.empty_by_ms = 0;
        EACH (const Job, job, node->jobs)
            facts.empty_by_ms = MAX(facts.empty_by_ms, evictions_end_ms(rollout, job, now_ms));
    }
    /* A job that is ending gives back its cores, and then leaves the list, before its node is
     * empty. The first is no reason to reopen the node; at the second it needs its place. */
    if (closed && facts.jobs == 1 && facts.busy_cores == 0)
        facts.busy_cores = facts.cores;
    if (closed && !last)
        facts.jobs = 0;
    return facts;
}

/* It has a place in the budget, or will take one without asking. */
static bool has_place(const PitStop *stop)
{
    return pitstop_uses_budget(stop) && !stop->unplaced;
}

static bool is_undecided(const Rollout *rollout, const PitStop *stop, const World *world)
{
    const Machine *machine = pitstop_place(stop, world).machine;

    return rollout_owns(rollout, stop) && stop->step == STEP_CLOSING && !stop->gated &&
           stop->purpose ==
               (rollout->phase == PHASE_ROLLBACK ? PURPOSE_RESTORE : PURPOSE_UPGRADE) &&
           stop->order == ORDER_NONE && pitstop_can_withdraw(stop) && machine && machine->node;
}

static int64_t longest_limit_ms(const Snapshot *slurm)
{
    int64_t longest_ms = 0;

    EACH (const Partition, partition, slurm->partitions) {
        if (!partition->longest_ms)
            return 0;
        longest_ms = MAX(longest_ms, partition->longest_ms);
    }
    return longest_ms;
}

/* All but `unavailable`. */
static PaceRules rules_of(const Rollout *rollout, const Pass *pass)
{
    const World *world = pass->world;
    PaceRules rules = {
        .pace = rollout->pace,
        .budget = pool_budget(world, rollout->pool, rollout->budget),
        .now_ms = pass->now_ms,
        .began_ms = rollout->approved_ms,
        .max_wait_ms = rollout->max_wait_ms,
        .service_ms = pace_service_ms(rollout->service_ms),
        .starved_nodes = rollout->starved_nodes,
    };

    /* A bad image must not wait for a cheap or an allowed moment, nor stop the whole pool. */
    if (rollout->phase == PHASE_ROLLBACK) {
        rules.pace = rollout->pace == PACE_FAST ? PACE_FAST : PACE_BALANCED;
        return rules;
    }
    /* The rollout is paused if they can no longer be read. */
    if (rollout->hours)
        hours_parse(rollout->hours, &rules.hours, NULL);
    rules.window_ms = rollout->window_ms;
    rules.window_or_sooner = rollout->window_floats;
    rules.longest_limit_ms = longest_limit_ms(world->slurm);
    rules.curfews = true;
    if (!rollout->deadline_lost)
        rules.deadline_ms = rollout->deadline_ms;
    else if (rules.pace != PACE_WINDOW)
        rules.pace = PACE_FAST;
    return rules;
}

/* A time that has passed unused must not take the pool by surprise, nor one that jobs have since
 * made impossible leave it idle. So another is set. The earliest is rounded up to a minute. */
static void announce_window(Rollout *rollout, Pass *pass, PaceRules *rules, const PaceNode *nodes,
                            int count)
{
    int64_t window_ms = pace_window_ms(rules, nodes, count);

    rollout->announced = true;
    if (rollout->window_ms <= pass->now_ms || window_ms - MINUTE_MS >= rollout->window_ms) {
        rules->window_ms = rollout->window_ms = window_ms < INT64_MAX ? window_ms : 0;
        rules->window_or_sooner = rollout->window_floats = true;
    }
    g_autofree char *time = timetable_format(rollout->window_ms);

    pass_note(pass, "window", NULL, "%d nodes go together %s%s%s", count,
              rollout->window_ms ? "at " : "once the last job has ended, which has no time limit",
              rollout->window_ms ? time : "",
              rollout->window_ms && rollout->window_floats ? ", or as soon as all are empty" : "");
}

PaceNode *rollout_pace(Rollout *rollout, Pass *pass, const GPtrArray *candidates, int *overdrawn)
{
    const World *world = pass->world;
    PaceNode *nodes = g_new(PaceNode, candidates->len + world->stops->len + 1), *next = nodes;
    g_autoptr(GPtrArray) undecided = g_ptr_array_new();
    PaceRules rules = rules_of(rollout, pass);
    int held = rules.deadline_ms ? pool_held(world, rollout->pool) : 0;

    EACH (const Machine, machine, candidates) {
        int64_t curfew_ms = rollout_member(rollout, machine->vm_id)->curfew_ms;
        /* One that is only between two jobs is cheap to close, but worth no other's place. */
        bool between_jobs = node_is_empty(machine->node) && !pool_stands_idle(world, machine) &&
                            !(curfew_ms && curfew_ms <= pass->now_ms);

        *next = between_jobs && rules.pace != PACE_FAST
                    ? (PaceNode){.jobs = 1, .cores = 1, .busy_cores = 1}
                    : facts_of(rollout, machine->node, false, pass->now_ms);
        next++->curfew_ms = curfew_ms;
    }
    EACH (PitStop, stop, world->stops) {
        if (is_undecided(rollout, stop, world)) {
            g_ptr_array_add(undecided, stop);
            *next++ =
                facts_of(rollout, pitstop_place(stop, world).machine->node, true, pass->now_ms);
        } else {
            rules.unavailable += has_place(stop) && text_equal(stop->pool, rollout->pool);
        }
    }
    /* The deadline cannot count on the places of held nodes. */
    if (held < rules.budget) {
        rules.budget -= held;
        rules.unavailable -= held;
    }
    if (rules.pace == PACE_WINDOW && !rollout->announced && next > nodes)
        announce_window(rollout, pass, &rules, nodes, (int)(next - nodes));
    pace_decide(&rules, nodes, (int)(next - nodes));

    next = nodes + candidates->len;
    EACH (PitStop, stop, undecided) {
        const PaceNode *node = next++;

        stop->unplaced = node->move != MOVE_SERVICE;
        if (node->move == MOVE_OPEN || node->move == MOVE_RESTRICT) {
            stop->order = ORDER_WITHDRAW;
            rollout_member(rollout, stop->vm_id)->curfew_ms = node->curfew_ms;
        }
    }
    *overdrawn = rules.pace == PACE_WINDOW ? 0 : rules.unavailable - rules.budget;
    return nodes;
}

/* A node that is reopened gets a curfew, or jobs that always end out of hours would keep it. */
bool rollout_keep_hours(Rollout *rollout, Pass *pass)
{
    if (!rollout->hours)
        return true;

    PaceRules rules = rules_of(rollout, pass);
    int64_t next_ms = hours_next_fit_ms(&rules.hours, pass->now_ms, rules.service_ms);

    if (next_ms == pass->now_ms)
        return true;
    EACH (PitStop, stop, pass->world->stops) {
        if (rollout_owns(rollout, stop) && stop->purpose == PURPOSE_UPGRADE &&
            stop->step == STEP_CLOSING && pitstop_can_withdraw(stop)) {
            stop->order = ORDER_WITHDRAW;
            rollout_member(rollout, stop->vm_id)->curfew_ms = next_ms < INT64_MAX ? next_ms : 0;
        }
    }
    return false;
}

/* Only once not even pit stops without any margin could keep it, if jobs run to their limits. */
static void watch_deadline(Rollout *rollout, Pass *pass, const PaceRules *rules,
                           const GPtrArray *members, const PaceNode *nodes)
{
    int rounds = ((int)members->len + rules->budget - 1) / rules->budget;
    int64_t last_ms =
        hours_last_fit_ms(&rules->hours, rules->deadline_ms - rules->service_ms, rules->service_ms);
    g_autofree char *cause = NULL;

    if (pass->now_ms > rules->deadline_ms && rollout_working(rollout, pass->world) > 0)
        cause = g_strdup("it has passed");
    else if (rounds > 0 && pass->now_ms + (rounds - 1) * rules->service_ms > last_ms)
        cause = g_strdup_printf("too little time is left for %u nodes", members->len);
    for (unsigned i = 0; i < members->len && !cause; i++) {
        const Member *member = members->pdata[i];

        if (nodes[i].empty_by_ms > last_ms) {
            g_autofree char *jobs =
                node_describe_jobs(world_machine(pass->world, member->vm_id)->node);

            cause = g_strdup_printf("%s has %s", member->name, jobs);
        }
    }
    if (!cause)
        return;
    rollout->deadline_lost = true;
    pass_note(pass, "deadline-lost", NULL,
              "the deadline can no longer be promised: %s; going on as fast as can be", cause);
}

/* Those that have yet to be taken into service. */
static GPtrArray *members_to_come(const Rollout *rollout, const World *world)
{
    GPtrArray *members = g_ptr_array_new();

    EACH (Member, member, rollout->members) {
        const Machine *machine = world_machine(world, member->vm_id);
        const PitStop *stop = world_stop(world, member->vm_id);

        if (member->state == MEMBER_WAITING && !member->claimed && machine && machine->node &&
            (!stop || stop->step == STEP_CLOSING || stop->step >= STEP_OPENING))
            g_ptr_array_add(members, member);
    }
    return members;
}

/* Waves stop growing, and go at full width, when the deadline has no more time for it. */
static void set_early_curfews(Rollout *rollout, const PaceRules *rules, const GPtrArray *members,
                              PaceNode *nodes)
{
    bool before_window = rollout->window_ms > rules->now_ms;

    if (!before_window)
        pace_keep_deadline(rules, nodes, (int)members->len);
    for (unsigned i = 0; i < members->len; i++) {
        Member *member = members->pdata[i];

        if (before_window || nodes[i].move == MOVE_RESTRICT)
            member->curfew_ms = before_window ? rollout->window_ms : nodes[i].curfew_ms;
        if (rollout->phase == PHASE_WAVES &&
            (rollout->deadline_lost || (nodes[i].due_ms && nodes[i].due_ms <= rules->now_ms)))
            rollout->wave_size = INT_MAX;
    }
}

static void explain_rest(Rollout *rollout, const Pass *pass)
{
    PaceRules rules = rules_of(rollout, pass);
    int64_t next_ms = hours_next_fit_ms(&rules.hours, pass->now_ms, rules.service_ms);

    if (next_ms == pass->now_ms || next_ms == INT64_MAX || rollout->ending ||
        rollout_working(rollout, pass->world) > 0)
        return;

    g_autofree char *time = timetable_format(next_ms);

    text_setf(&rollout->why, "waiting for the allowed hours, from %s", time);
}

void rollout_look_ahead(Rollout *rollout, Pass *pass)
{
    if (rollout->hours && rollout_is_live(rollout) && rollout->halt == HALT_NONE &&
        (rollout->phase == PHASE_CANARY || rollout->phase == PHASE_WAVES))
        explain_rest(rollout, pass);
    if (!(rollout->deadline_ms || rollout->window_ms) || !rollout_is_live(rollout) ||
        rollout->phase == PHASE_ROLLBACK || rollout->halt == HALT_CANCELLED)
        return;

    PaceRules rules = rules_of(rollout, pass);
    g_autoptr(GPtrArray) members = members_to_come(rollout, pass->world);
    g_autofree PaceNode *nodes = g_new0(PaceNode, members->len + 1);
    PaceNode *next = nodes;

    EACH (const Member, member, members) {
        *next =
            facts_of(rollout, world_machine(pass->world, member->vm_id)->node, false, pass->now_ms);
        next++->curfew_ms = member->curfew_ms;
    }
    if (rules.deadline_ms)
        watch_deadline(rollout, pass, &rules, members, nodes);
    if (rollout->halt == HALT_NONE &&
        (rollout->phase != PHASE_WAVES || rollout->wave_size < rules.budget))
        set_early_curfews(rollout, &rules, members, nodes);
}

void rollout_drop_unplaced(Rollout *rollout, const World *world)
{
    EACH (PitStop, stop, world->stops) {
        if (rollout_owns(rollout, stop) && stop->unplaced && stop->step == STEP_CLOSING)
            stop->order = ORDER_WITHDRAW;
    }
}

static int idle_cores_share(const Node *node)
{
    return node->cores ? WHOLE_NODE * MAX(node->cores - node->busy_cores, 0) / node->cores : 0;
}

static int idle_share(const PitStop *stop, const World *world)
{
    const Node *node = pitstop_place(stop, world).node;

    if (!pitstop_uses_budget(stop))
        return 0;
    if (pool_is_charged(world, stop))
        return WHOLE_NODE;
    return idle_cores_share(node);
}

/* The row keeps the rate of loss, so it is written only when that changes, and time for which the
 * daemon was away is counted too. */
int64_t rollout_lost_node_ms(const Rollout *rollout, int64_t now_ms)
{
    return rollout->lost_node_ms +
           rollout->losing * MAX(now_ms - rollout->losing_since_ms, 0) / WHOLE_NODE;
}

void rollout_account(Rollout *rollout, Pass *pass)
{
    const World *world = pass->world;
    int losing = 0, surplus = 0;

    EACH (const PitStop, stop, world->stops) {
        if (!rollout_owns(rollout, stop) || !rollout_is_live(rollout))
            continue;
        losing += idle_share(stop, world);
        surplus += stop->unplaced && pool_is_charged(world, stop) &&
                   (stop->order != ORDER_NONE || stop->step != STEP_CLOSING);
    }
    EACH (const Member, member, rollout->members) {
        const Machine *machine = member->curfew_ms ? world_machine(world, member->vm_id) : NULL;
        const PitStop *stop = machine ? world_stop(world, member->vm_id) : NULL;

        if (machine && machine->node && !(stop && pitstop_uses_budget(stop)))
            losing += idle_cores_share(machine->node);
    }
    rollout->peak_unavailable =
        MAX(rollout->peak_unavailable, pool_charged(world, rollout->pool) - surplus);
    if (losing == rollout->losing)
        return;
    rollout->lost_node_ms = rollout_lost_node_ms(rollout, pass->now_ms);
    rollout->losing = losing;
    rollout->losing_since_ms = pass->now_ms;
}
