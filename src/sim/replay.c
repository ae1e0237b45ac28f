/* The rollout's side of a replay: who decides when, and what it costs. */
#include "sim/replay.h"

#include "common/each.h"
#include "common/text.h"
#include "core/pace.h"
#include "core/rollout.h"
#include "sim/replay_farm.h"

#define POLL_MS (5 * SECOND_MS)

enum { MOST_NODES = 1000000, MOST_CORES = 100000 };

typedef enum { GENTLE, BALANCED, FAST, WINDOW, ONE_AT_A_TIME, BATCHES, DRAIN_ALL } Strategy;

const char *const STRATEGY_NAMES[] = {"gentle",        "balanced", "fast",      "window",
                                      "one-at-a-time", "batches",  "drain-all", NULL};

typedef struct {
    const ReplayOptions *options;
    Strategy strategy;
    Farm *farm;
    Replay *replay;
    int *waiting, waiting_count; /* the nodes that have yet to be serviced */
    PaceNode *facts;             /* of each of those */
    int64_t *since_ms;           /* when each node was closed, or its service began */
    GQueue in_service;           /* nodes, first back first */
    int64_t look_ms;             /* when the strategy next decides */
    int wave, wave_left; /* nodes; 0 for the canaries, and the budget or more at full width */
    int64_t approved_ms; /* when the waves began; INT64_MAX until that is known */
    int64_t window_ms;   /* once it is announced, in real time */
} Roll;

static void add_span(Roll *roll, int node, SpanKind kind, int64_t from_ms, int64_t to_ms)
{
    int64_t start_ms = roll->options->start_ms;
    Span span = {node, kind, MAX(from_ms - start_ms, 0), MIN(to_ms, roll->farm->now_ms) - start_ms};

    if (roll->replay->spans && span.to_ms > span.from_ms)
        g_array_append_val(roll->replay->spans, span);
}

/* A pace lives in real time, for the sake of the hours. 0 and INT64_MAX keep their meanings. */
static int64_t real_ms(const Roll *roll, int64_t time_ms)
{
    return time_ms && time_ms < INT64_MAX ? time_ms + roll->options->origin_ms : time_ms;
}

static int64_t trace_ms(const Roll *roll, int64_t time_ms)
{
    return time_ms && time_ms < INT64_MAX ? time_ms - roll->options->origin_ms : time_ms;
}

static void gather_facts(Roll *roll)
{
    const Farm *farm = roll->farm;
    int cores = roll->options->cores;

    for (int i = 0; i < roll->waiting_count; i++) {
        const Host *host = &farm->hosts[roll->waiting[i]];
        const Run *last = host->last;

        roll->facts[i] = (PaceNode){
            .closed = host->closed,
            .jobs = (int)host->runs->len,
            .cores = cores,
            .busy_cores = cores - host->free_cores,
            .empty_by_ms = last ? real_ms(roll, last->due_ms) : 0,
            .ran_ms = last ? farm->now_ms - last->start_ms : 0,
            .job = last ? last->number : 0,
            .planned_ms = real_ms(roll, host->planned_ms),
            .curfew_ms = real_ms(roll, host->curfew_ms),
        };
    }
}

static int compare_deadlines(const void *left, const void *right)
{
    const PaceNode *a = *(PaceNode *const *)left, *b = *(PaceNode *const *)right;

    return (a->empty_by_ms > b->empty_by_ms) - (a->empty_by_ms < b->empty_by_ms);
}

/* The baselines: so many nodes draining or in service, earliest deadline first, none reopened. */
static void decide_in_batches(Roll *roll, int width)
{
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    int room = width - (int)roll->in_service.length;

    for (PaceNode *node = roll->facts; node < roll->facts + roll->waiting_count; node++) {
        if (node->closed)
            node->move = node->jobs ? MOVE_CLOSE : MOVE_SERVICE;
        else
            g_ptr_array_add(open, node);
        room -= node->closed;
    }
    if (room > 0)
        g_ptr_array_sort(open, compare_deadlines);
    EACH (PaceNode, node, open) {
        if (room-- > 0)
            node->move = node->jobs ? MOVE_CLOSE : MOVE_SERVICE;
    }
}

/* The first poll at or after this time. */
static int64_t poll_from_ms(const Roll *roll, int64_t time_ms)
{
    int64_t late_ms = (time_ms - roll->options->start_ms) % POLL_MS;

    return time_ms == INT64_MAX || !late_ms ? time_ms : time_ms + POLL_MS - late_ms;
}

static PaceRules rules_of(const Roll *roll)
{
    static const Pace PACES[] = {PACE_GENTLE, PACE_BALANCED, PACE_FAST, PACE_WINDOW};
    const ReplayOptions *options = roll->options;

    return (PaceRules){
        .pace = PACES[roll->strategy],
        .budget = options->budget,
        .unavailable = (int)roll->in_service.length,
        .now_ms = options->origin_ms + roll->farm->now_ms,
        .began_ms = options->origin_ms + MIN(roll->approved_ms, roll->farm->now_ms),
        .max_wait_ms = options->max_wait_ms,
        .service_ms = options->service_ms,
        .deadline_ms = real_ms(roll, options->deadline_ms),
        .window_ms = roll->window_ms,
        .hours = options->hours,
        .starved_nodes = farm_starved_nodes(roll->farm),
        .longest_limit_ms = options->longest_limit_ms,
        .window_or_sooner = !options->window_ms,
        .curfews = true,
    };
}

/* Whether the canaries or a growing wave are still under way. Each waits for the last. */
static bool follow_waves(Roll *roll)
{
    const ReplayOptions *options = roll->options;
    int64_t now_ms = roll->farm->now_ms;

    if (roll->wave >= options->budget || roll->wave_left > 0 || roll->in_service.length > 0)
        return roll->wave < options->budget;
    if (roll->approved_ms == INT64_MAX)
        roll->approved_ms = now_ms + options->soak_ms;
    if (roll->approved_ms <= now_ms)
        roll->wave_left = roll->wave =
            roll->strategy == WINDOW ? options->budget : MAX(roll->wave * WAVE_GROWTH, FIRST_WAVE);
    return roll->wave < options->budget;
}

static int closed_first(const void *left, const void *right)
{
    const PaceNode *a = *(PaceNode *const *)left, *b = *(PaceNode *const *)right;

    if (!a->jobs != !b->jobs)
        return a->jobs ? 1 : -1;
    return a->closed != b->closed ? b->closed - a->closed : compare_deadlines(left, right);
}

/* A wave closes no more than its size, and gives up a busy node for an idle one. Out of hours, the
 * nodes that it had closed wait under a curfew. */
static void choose_wave(Roll *roll, const PaceRules *rules)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    int room = MIN(roll->wave_left, rules->budget - rules->unavailable);
    int64_t opens_ms = hours_next_fit_ms(&rules->hours, rules->now_ms, rules->service_ms);

    for (int i = 0; room > 0 && i < roll->waiting_count; i++)
        g_ptr_array_add(order, &roll->facts[i]);
    g_ptr_array_sort(order, closed_first);
    EACH (PaceNode, node, order) {
        if (opens_ms == rules->now_ms && room-- > 0) {
            node->move = node->jobs ? MOVE_CLOSE : MOVE_SERVICE;
            roll->wave_left -= node->move == MOVE_SERVICE;
        } else if (opens_ms > rules->now_ms && (node->closed || node->curfew_ms == opens_ms)) {
            node->move = MOVE_RESTRICT;
            node->curfew_ms = opens_ms;
        }
    }
}

/* Returns when to look again. */
static int64_t decide_wave(Roll *roll, const PaceRules *rules)
{
    bool approved = roll->approved_ms <= roll->farm->now_ms;

    choose_wave(roll, rules);

    int64_t wake_ms = pace_keep_deadline(rules, roll->facts, roll->waiting_count);

    for (PaceNode *node = roll->facts; node < roll->facts + roll->waiting_count; node++) {
        if (node->move == MOVE_OPEN && rules->window_ms > rules->now_ms) {
            node->move = MOVE_RESTRICT;
            node->curfew_ms = rules->window_ms;
        }
        /* The deadline has no more time for waves to grow. */
        if (approved && node->due_ms && node->due_ms <= rules->now_ms) {
            roll->wave = rules->budget;
            wake_ms = rules->now_ms + 1;
        }
    }
    return approved ? wake_ms : MIN(wake_ms, real_ms(roll, roll->approved_ms));
}

static void decide_by_pace(Roll *roll)
{
    bool in_waves = follow_waves(roll);
    PaceRules rules = rules_of(roll);

    if (!in_waves && rules.pace == PACE_WINDOW && roll->options->announces && !rules.window_ms) {
        int64_t window_ms = pace_window_ms(&rules, roll->facts, roll->waiting_count);

        rules.window_ms = roll->window_ms = window_ms < INT64_MAX ? window_ms : 0;
    }
    int64_t wake_ms = in_waves ? decide_wave(roll, &rules)
                               : pace_decide(&rules, roll->facts, roll->waiting_count);

    roll->look_ms = poll_from_ms(roll, trace_ms(roll, wake_ms));
}

/* Returns whether anything was done. */
static bool make_move(Roll *roll, int node, const PaceNode *facts)
{
    const Host *host = &roll->farm->hosts[node];
    bool closed = facts->move == MOVE_CLOSE || facts->move == MOVE_SERVICE;
    int64_t now_ms = roll->farm->now_ms, curfew_ms = trace_ms(roll, facts->curfew_ms);

    if (facts->move != MOVE_SERVICE && closed == host->closed && curfew_ms == host->curfew_ms)
        return false;
    if (host->closed || host->curfew_ms)
        add_span(roll, node, host->closed ? SPAN_CLOSED : SPAN_CURFEW, roll->since_ms[node],
                 now_ms);
    roll->since_ms[node] = now_ms;
    farm_set_access(roll->farm, node, closed, curfew_ms);
    return true;
}

/* Likewise. */
static bool make_moves(Roll *roll)
{
    int kept = 0, standing = 0;
    bool moved = false;

    for (int i = 0; i < roll->waiting_count; i++) {
        const PaceNode *facts = &roll->facts[i];
        int node = roll->waiting[i];

        moved |= make_move(roll, node, facts);
        if (facts->move == MOVE_SERVICE)
            g_queue_push_tail(&roll->in_service, GINT_TO_POINTER(node));
        else
            roll->waiting[kept++] = node;
        standing += facts->move == MOVE_CLOSE && facts->jobs == 0;
    }
    roll->waiting_count = kept;
    roll->replay->peak_unavailable =
        MAX(roll->replay->peak_unavailable, standing + (int)roll->in_service.length);
    return moved;
}

static int64_t next_back_ms(const Roll *roll)
{
    const GList *first = roll->in_service.head;

    return first ? roll->since_ms[GPOINTER_TO_INT(first->data)] + roll->options->service_ms
                 : INT64_MAX;
}

static void bring_back(Roll *roll)
{
    while (next_back_ms(roll) <= roll->farm->now_ms) {
        int node = GPOINTER_TO_INT(g_queue_pop_head(&roll->in_service));

        add_span(roll, node, SPAN_SERVICE, roll->since_ms[node], roll->farm->now_ms);
        roll->farm->hosts[node].renewed = true;
        farm_set_access(roll->farm, node, false, 0);
    }
}

/* A baseline has every advantage: it acts at once, and ahead of the scheduler. */
static void step_baseline(Roll *roll)
{
    const ReplayOptions *options = roll->options;

    gather_facts(roll);
    decide_in_batches(roll, roll->strategy == ONE_AT_A_TIME ? 1
                            : roll->strategy == BATCHES     ? options->budget
                                                            : options->nodes);
    make_moves(roll);
    farm_schedule(roll->farm);
    roll->look_ms = INT64_MAX;
}

/* A pace comes after the scheduler, at the next poll. Polls that would see no news are skipped. */
static void step_pace(Roll *roll)
{
    int64_t now_ms = roll->farm->now_ms;

    farm_schedule(roll->farm);
    roll->look_ms = MIN(roll->look_ms, poll_from_ms(roll, now_ms));
    if (roll->look_ms > now_ms)
        return;
    gather_facts(roll);
    decide_by_pace(roll);
    if (make_moves(roll))
        roll->look_ms = now_ms + POLL_MS;
    farm_schedule(roll->farm);
}

static void run_until(Farm *farm, int64_t end_ms)
{
    while (farm_next_ms(farm) < end_ms) {
        farm_advance(farm, farm_next_ms(farm));
        farm_schedule(farm);
    }
}

/* False if it came to a standstill, which would be our fault but must not end a daemon. */
static bool roll_out(Roll *roll)
{
    Farm *farm = roll->farm;
    int64_t now_ms = roll->look_ms = roll->options->start_ms;

    for (;;) {
        farm_advance(farm, now_ms);
        bring_back(roll);
        farm->two_images = roll->waiting_count > 0 || roll->in_service.length > 0;
        if (!farm->two_images)
            break;
        (roll->strategy <= WINDOW ? step_pace : step_baseline)(roll);

        now_ms = MIN(MIN(farm_next_ms(farm), next_back_ms(roll)), roll->look_ms);
        if (now_ms == INT64_MAX)
            return false;
        roll->replay->lost_core_ms +=
            (double)farm->closed_idle_cores * (double)(now_ms - farm->now_ms);
    }
    roll->replay->finish_ms = now_ms - roll->options->start_ms;
    return true;
}

static bool measure(Farm *farm, Strategy strategy, Replay *replay)
{
    const ReplayOptions *options = farm->options;
    g_autofree int *waiting = g_new(int, options->nodes);
    g_autofree PaceNode *facts = g_new(PaceNode, options->nodes);
    g_autofree int64_t *since_ms = g_new0(int64_t, options->nodes);
    Roll roll = {options, strategy, farm, replay, waiting, 0, facts, since_ms, G_QUEUE_INIT};

    roll.wave = options->canary ? 0 : options->budget;
    roll.wave_left = CANARIES;
    roll.approved_ms = options->canary ? INT64_MAX : options->start_ms;
    roll.window_ms = real_ms(&roll, options->window_ms);

    for (int i = 0; i < options->nodes; i++) {
        farm->hosts[i].renewed = options->exempt && options->exempt[i];
        if (!farm->hosts[i].renewed)
            waiting[roll.waiting_count++] = i;
    }
    double floor_ms = (double)roll.waiting_count * options->cores * (double)options->service_ms;

    if (!roll_out(&roll))
        return false;
    replay->lost_over_floor = floor_ms > 0 ? replay->lost_core_ms / floor_ms : 0;
    for (unsigned i = 0; farm->job_spans && i < farm->job_spans->len; i++) {
        const Span *span = &g_array_index(farm->job_spans, Span, i);

        add_span(&roll, span->node, SPAN_JOB, span->from_ms, span->to_ms);
    }
    g_clear_pointer(&farm->job_spans, g_array_unref);
    return true;
}

static double total_wait_ms(Farm *farm)
{
    g_clear_pointer(&farm->job_spans, g_array_unref);
    farm_schedule(farm);
    run_until(farm, INT64_MAX);
    return farm->wait_ms;
}

static bool has_place(const RunningJob *job, int nodes)
{
    for (unsigned i = 0; i < job->nodes->len; i++) {
        if (g_array_index(job->nodes, int, i) < 0 || g_array_index(job->nodes, int, i) >= nodes)
            return false;
    }
    return job->nodes->len > 0;
}

static bool check_options(const ReplayOptions *options, Error **err)
{
    if (options->nodes < 1 || options->nodes > MOST_NODES || options->cores < 1 ||
        options->cores > MOST_CORES) {
        error_set(err, ERR_INVALID, "Give 1 to 1,000,000 nodes of 1 to 100,000 cores.",
                  "%d nodes of %d cores cannot be replayed", options->nodes, options->cores);
        return false;
    }
    if (options->budget < 1 || options->service_ms < 1 || options->start_ms < 0) {
        error_set(err, ERR_INVALID, NULL,
                  "a replay needs a budget and a service time above 0, and a start of 0 or later");
        return false;
    }
    if (hours_next_fit_ms(&options->hours, options->origin_ms + options->start_ms,
                          options->service_ms) == INT64_MAX) {
        error_set(err, ERR_INVALID, "Allow longer hours.",
                  "no span of the hours is as long as a pit stop");
        return false;
    }
    for (unsigned i = 0; options->running && i < options->running->len; i++) {
        if (!has_place(&g_array_index(options->running, RunningJob, i), options->nodes)) {
            error_set(err, ERR_INVALID, NULL, "a running job is not on the cluster's nodes");
            return false;
        }
    }
    return true;
}

Replay *replay_run(const Trace *trace, const ReplayOptions *options, Error **err)
{
    Strategy strategy = 0;

    while (STRATEGY_NAMES[strategy] && !text_equal(STRATEGY_NAMES[strategy], options->strategy))
        strategy++;
    if (!STRATEGY_NAMES[strategy]) {
        error_set(err, ERR_INVALID,
                  "Choose gentle, balanced, fast, window, one-at-a-time, batches or drain-all.",
                  "there is no strategy \"%.40s\"", options->strategy);
        return NULL;
    }
    if (!check_options(options, err))
        return NULL;

    g_autoptr(Replay) replay = g_new0(Replay, 1);
    g_autoptr(Farm) farm = farm_new(trace, options);

    replay->spans = options->keep_spans ? g_array_new(false, false, sizeof(Span)) : NULL;
    run_until(farm, options->start_ms);
    if (!measure(farm, strategy, replay)) {
        error_set(err, ERR_FAILED, NULL, "the replay of %s came to a standstill",
                  options->strategy);
        return NULL;
    }
    replay->mixed_jobs = farm->mixed_jobs;
    replay->jobs_too_large = farm->jobs_too_large;
    if (!options->skip_added_wait) {
        g_autoptr(Farm) undisturbed = farm_new(trace, options);

        replay->added_wait_ms = total_wait_ms(farm) - total_wait_ms(undisturbed);
    }
    return g_steal_pointer(&replay);
}

void replay_free(Replay *replay)
{
    if (!replay)
        return;
    g_clear_pointer(&replay->spans, g_array_unref);
    g_free(replay);
}
