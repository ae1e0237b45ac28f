#include "core/pace_parts.h"

#include <limits.h>

#include "common/each.h"

const char *const PACE_NAMES[] = {"balanced", "gentle", "fast", "window", NULL};

enum {
    ANY = 0,
    CLOSED = 1 << 0, /* or on its way there, under a curfew */
    EMPTY = 1 << 1,
    BUSY = 1 << 2,
    FILLED = 1 << 3,    /* by one job, so that closing it idles no core */
    SHARED = 1 << 4,    /* busy in any other way */
    SETTLED = 1 << 5,   /* its last job has outlasted a pit stop, so closing it is no churn */
    CURFEW = 1 << 6,    /* that is yet to come */
    UNPLANNED = 1 << 7, /* no wide job is to start on it before a pit stop would be over */
};

static unsigned traits_of(const Line *line, const PaceNode *node)
{
    int64_t now_ms = line->rules->now_ms;
    bool filled = node->jobs == 1 && node->cores > 0 && node->busy_cores >= node->cores;
    bool coming = node->curfew_ms > now_ms;
    /* A deadline gives every node a curfew, which singles out none before it comes. */
    bool closed = node->closed || (node->curfew_ms && !(coming && line->rules->deadline_ms));
    unsigned traits = (closed ? CLOSED : 0) | (coming ? CURFEW : 0);

    /* A later start is not worth sparing: the node may well be back by then. */
    if (closed || !node->planned_ms || node->planned_ms >= now_ms + line->service_ms)
        traits |= UNPLANNED;
    if (node->jobs == 0)
        return traits | EMPTY;
    return traits | BUSY | (filled ? FILLED : SHARED) |
           (node->ran_ms >= line->service_ms ? SETTLED : 0);
}

/* Earliest time limit first, and the nodes of one job side by side. */
static int compare_deadlines(const void *left, const void *right)
{
    const PaceNode *a = *(PaceNode *const *)left, *b = *(PaceNode *const *)right;

    if (a->empty_by_ms != b->empty_by_ms)
        return a->empty_by_ms < b->empty_by_ms ? -1 : 1;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return (a > b) - (a < b);
}

/* The first so many of the nodes that have all these traits and no move yet. */
static GPtrArray *choose(const Line *line, unsigned traits, int most)
{
    GPtrArray *chosen = g_ptr_array_new();

    for (PaceNode *node = line->nodes; most > 0 && node < line->nodes + line->count; node++) {
        if (node->move == MOVE_OPEN && (traits_of(line, node) & traits) == traits)
            g_ptr_array_add(chosen, node);
    }
    if (most > 0 && (int)chosen->len > most) {
        g_ptr_array_sort(chosen, compare_deadlines);
        g_ptr_array_set_size(chosen, most);
    }
    return chosen;
}

/* Returns how many got the move. */
static int give(const Line *line, Move move, unsigned traits, int most)
{
    g_autoptr(GPtrArray) chosen = choose(line, traits, most);

    EACH (PaceNode, node, chosen)
        node->move = move;
    return (int)chosen->len;
}

Line line_of(const PaceRules *rules, PaceNode *nodes, int count)
{
    Line line = {rules, nodes, count, pace_service_ms(rules->service_ms), .wake_ms = INT64_MAX};
    int64_t end_ms = hours_end_ms(&rules->hours, rules->now_ms);

    line.opens_ms = hours_next_fit_ms(&rules->hours, rules->now_ms, line.service_ms);
    /* Hours that prove too short for a pit stop must not stop the rollout for good. */
    if (line.opens_ms == INT64_MAX)
        line.opens_ms = hours_next_start_ms(&rules->hours, rules->now_ms);
    line_wake_at(&line, line.opens_ms);
    if (end_ms < INT64_MAX) {
        line_wake_at(&line, end_ms - line.service_ms + 1);
        line_wake_at(&line, end_ms);
    }
    for (int i = 0; i < count; i++)
        nodes[i].due_ms = 0;
    return line;
}

void line_restrict(Line *line, PaceNode *node, int64_t curfew_ms)
{
    const PaceRules *rules = line->rules;
    int64_t bites_ms = rules->longest_limit_ms ? curfew_ms - rules->longest_limit_ms : 0;

    /* It must be in place by then, however long the daemon takes to look again. */
    bites_ms -= line->service_ms;
    if (bites_ms > rules->now_ms && !node->curfew_ms) {
        line_wake_at(line, bites_ms);
    } else if (rules->curfews) {
        node->move = MOVE_RESTRICT;
        node->curfew_ms = curfew_ms;
    }
    line_wake_at(line, curfew_ms);
}

int64_t line_end(Line *line)
{
    for (PaceNode *node = line->nodes; node < line->nodes + line->count; node++) {
        if (node->move != MOVE_RESTRICT)
            node->curfew_ms = 0;
        if (node->jobs > 0)
            line_wake_at(line, line->rules->now_ms + line->service_ms - node->ran_ms);
    }
    return line->wake_ms;
}

static void decide_window(Line *line)
{
    const PaceRules *rules = line->rules;
    bool empty = true, closed = true;

    for (int i = 0; i < line->count; i++) {
        empty &= line->nodes[i].jobs == 0;
        closed &= line->nodes[i].closed;
    }
    /* Once begun early, it goes on though a job slipped in before the nodes were closed. */
    bool early = rules->window_or_sooner && (empty || closed);
    int64_t start_ms = early ? line->opens_ms : MAX(rules->window_ms, line->opens_ms);

    if (start_ms <= rules->now_ms)
        give(line, empty && closed ? MOVE_SERVICE : MOVE_CLOSE, ANY, INT_MAX);
    for (int i = 0; i < line->count; i++) {
        line->nodes[i].due_ms = rules->deadline_ms ? rules->window_ms : 0;
        if (start_ms > rules->now_ms)
            line_restrict(line, &line->nodes[i], start_ms);
    }
}

/* Whether to take only what comes for nothing. A deadline has its own means to be met. */
static bool is_patient(Line *line)
{
    const PaceRules *rules = line->rules;
    int64_t ends_ms =
        rules->began_ms + (rules->max_wait_ms ? rules->max_wait_ms : PACE_MAX_WAIT_MS);

    if (rules->pace == PACE_FAST || rules->starved_nodes)
        return false;
    if (rules->deadline_ms && rules->curfews)
        return true;
    if (rules->pace != PACE_GENTLE)
        return false;
    line_wake_at(line, ends_ms);
    return rules->now_ms < ends_ms;
}

/* Lets short jobs use the spare cores of draining nodes, for as long again as the last job has run.
 * Its limit would be too long a wait, since most jobs end far sooner. */
static void fill_draining_nodes(Line *line)
{
    int64_t now_ms = line->rules->now_ms;

    for (PaceNode *node = line->nodes; node < line->nodes + line->count; node++) {
        if (node->move != MOVE_CLOSE || !(traits_of(line, node) & SHARED))
            continue;

        int64_t left_ms = MIN(node->ran_ms, node->empty_by_ms - now_ms);
        int64_t grain_ms = line->service_ms;

        /* The further off, the rounder, so that there are few times. */
        while (4 * grain_ms <= left_ms)
            grain_ms *= 2;
        if (node->curfew_ms <= now_ms && left_ms >= 2 * line->service_ms)
            node->curfew_ms = (now_ms + left_ms) / grain_ms * grain_ms;
        if (node->curfew_ms > now_ms)
            line_restrict(line, node, node->curfew_ms);
    }
}

/* Empty nodes that have no place yet keep the turns that they were given out of hours. */
static void keep_turns(Line *line)
{
    g_autoptr(GPtrArray) waiting = choose(line, EMPTY | CURFEW, INT_MAX);

    EACH (PaceNode, node, waiting)
        line_restrict(line, node, node->curfew_ms);
}

static void decide_in_hours(Line *line)
{
    const PaceRules *rules = line->rules;
    bool patient = is_patient(line);
    unsigned spared = rules->pace == PACE_FAST || rules->starved_nodes ? ANY : UNPLANNED;
    int room = rules->budget - rules->unavailable;

    /* An empty node that finds no place is surplus, and stays open or is reopened. */
    room -= give(line, MOVE_SERVICE, EMPTY | CLOSED, room);
    room -= give(line, MOVE_SERVICE, EMPTY | spared, room);

    if (rules->pace == PACE_FAST) {
        give(line, MOVE_CLOSE, BUSY, INT_MAX);
        keep_turns(line);
        return;
    }
    /* A filled node is caught at its job's end for nothing, so the budget only limits churn. */
    int filled = give(line, MOVE_CLOSE, FILLED | SETTLED | spared, INT_MAX), draining = 0;

    if (!patient) {
        /* What a drain has cost so far would be wasted by reopening. */
        draining = give(line, MOVE_CLOSE, SHARED | SETTLED | CLOSED, INT_MAX);
        room -= give(line, MOVE_CLOSE, BUSY | CLOSED, room);
    }
    room -= give(line, MOVE_CLOSE, FILLED | CLOSED, room);
    room -= give(line, MOVE_CLOSE, FILLED | spared, room);
    /* Draining a shared node idles its other cores. So no more than the budget drain, and they wait
     * while filled nodes can keep it busy, by when they may have emptied by themselves. */
    if (!patient)
        room -= give(line, MOVE_CLOSE, SHARED | spared,
                     room - draining - MAX(filled - rules->budget, 0));
    /* Where short wide jobs follow one another, every node is always planned for. */
    if (room == rules->budget && filled + draining == 0) {
        room -= give(line, MOVE_SERVICE, EMPTY, room);
        room -= give(line, MOVE_CLOSE, patient ? FILLED : BUSY, room);
    }
    if (rules->curfews && !rules->starved_nodes)
        fill_draining_nodes(line);

    /* A job that waits for the new image is worth as many drains as it is wide. */
    int wanted = rules->starved_nodes - (rules->budget - room) - filled - draining;

    wanted -= give(line, MOVE_CLOSE, BUSY | CLOSED, wanted);
    give(line, MOVE_CLOSE, BUSY, wanted);
}

/* Nothing stays closed. But jobs that always end by day would never give up their nodes, so some
 * get curfews for the coming hours: under `fast`, as many as those can take; otherwise a budget's
 * worth, once the first hours have shown what comes free by itself. */
static void decide_out_of_hours(Line *line)
{
    const PaceRules *rules = line->rules;
    const Hours *hours = &rules->hours;
    int64_t length_ms = round_ms(line->service_ms), rounds = 1;
    int64_t first_ms = hours_next_fit_ms(hours, rules->began_ms, line->service_ms);
    int64_t end_ms = hours_end_ms(hours, line->opens_ms);

    if (is_patient(line))
        return;
    if (rules->pace == PACE_FAST)
        rounds = (end_ms - line->opens_ms) / length_ms;
    else if (first_ms == line->opens_ms)
        return;

    int places = (int)CLAMP(rounds, 1, MOST_CURFEWS) * rules->budget, rank = 0;
    static const unsigned IN_TURN[] = {CURFEW, CLOSED, ANY};

    for (size_t i = 0; i < G_N_ELEMENTS(IN_TURN); i++) {
        g_autoptr(GPtrArray) more = choose(line, IN_TURN[i], places - rank);

        g_ptr_array_sort(more, compare_deadlines);
        EACH (PaceNode, node, more) {
            int64_t curfew_ms = line->opens_ms + rank++ / rules->budget * length_ms;
            bool stands = node->curfew_ms > rules->now_ms &&
                          (rules->pace != PACE_FAST || node->curfew_ms < end_ms);

            line_restrict(line, node, stands ? node->curfew_ms : curfew_ms);
        }
    }
}

int64_t pace_decide(const PaceRules *rules, PaceNode *nodes, int count)
{
    Line line = line_of(rules, nodes, count);

    for (int i = 0; i < count; i++)
        nodes[i].move = MOVE_OPEN;
    if (rules->pace == PACE_WINDOW) {
        decide_window(&line);
        return line_end(&line);
    }
    (line_is_in_hours(&line) ? decide_in_hours : decide_out_of_hours)(&line);
    if (rules->deadline_ms)
        deadline_keep(&line);
    return line_end(&line);
}
