/* Finishing by a deadline.
 *
 * Counting back from it, time is cut into rounds, each of which can service a budget's worth of
 * nodes. The nodes that stay busy longest get the last rounds, and a node's round is its curfew.
 * Rounds depend only on the rules, so curfews stand still. Any node that empties sooner goes
 * sooner, which can only help: with pit stops of one length, no order beats first come, first
 * served.
 */
#include "core/pace_parts.h"

#include "common/each.h"

/* What a round needs of the hours: its margin too, if they are long enough. */
static int64_t fit_of(const PaceRules *rules)
{
    int64_t fit_ms = round_ms(pace_service_ms(rules->service_ms));

    return hours_next_fit_ms(&rules->hours, rules->now_ms, fit_ms) < INT64_MAX
               ? fit_ms
               : pace_service_ms(rules->service_ms);
}

/* The starts of so many rounds, the last first. Those that are past are given as now. One more
 * round is kept in hand, for a node that loses its place to another. For g_free(). */
static int64_t *plan_rounds(const PaceRules *rules, int rounds)
{
    int64_t *starts_ms = g_new0(int64_t, rounds + 1);
    int64_t time_ms = rules->deadline_ms, length_ms = round_ms(pace_service_ms(rules->service_ms));
    int64_t fit_ms = fit_of(rules);

    for (int round = -1; round < rounds; round++) {
        if (time_ms > rules->now_ms)
            time_ms = hours_last_fit_ms(&rules->hours, time_ms - length_ms, fit_ms);
        starts_ms[MAX(round, 0)] = MAX(time_ms, rules->now_ms);
    }
    return starts_ms;
}

static int compare_times(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* A curfew counts as a job that may yet come. */
static int busy_longest_first(const void *left, const void *right)
{
    const PaceNode *a = *(PaceNode *const *)left, *b = *(PaceNode *const *)right;
    int order = compare_times(MAX(b->empty_by_ms, b->curfew_ms), MAX(a->empty_by_ms, a->curfew_ms));

    return order ? order : compare_times(b->empty_by_ms, a->empty_by_ms);
}

static GPtrArray *in_order_of_rounds(const PaceNode *nodes, int count)
{
    GPtrArray *order = g_ptr_array_sized_new(count);

    for (int i = count; i-- > 0;) {
        if (nodes[i].move != MOVE_SERVICE)
            g_ptr_array_add(order, (PaceNode *)&nodes[i]);
    }
    g_ptr_array_sort(order, busy_longest_first);
    return order;
}

/* Where there are many rounds, neighbours share the curfew of their earliest while they can. */
static int64_t shared_curfew_ms(const int64_t *starts_ms, int rounds, int round, int64_t after_ms)
{
    int group = 1;

    while (group * MOST_CURFEWS < rounds)
        group *= 2;
    while (group > 1 && starts_ms[round | (group - 1)] <= after_ms)
        group /= 2;
    return starts_ms[round | (group - 1)];
}

/* Its round has come. If it is empty and has no place, the budget forbids us to keep it closed, so
 * it waits for the next round under a curfew. */
static void call_in(Line *line, PaceNode *node)
{
    const PaceRules *rules = line->rules;
    int64_t length_ms = round_ms(line->service_ms);
    int64_t next_ms = rules->now_ms + 1;

    next_ms += ((rules->deadline_ms - next_ms) % length_ms + length_ms) % length_ms;
    if (!line_is_in_hours(line))
        line_restrict(line, node, line->opens_ms);
    else if (node->jobs > 0)
        node->move = MOVE_CLOSE;
    else
        line_restrict(line, node, next_ms);
}

void deadline_keep(Line *line)
{
    const PaceRules *rules = line->rules;
    g_autoptr(GPtrArray) order = in_order_of_rounds(line->nodes, line->count);
    int budget = MAX(rules->budget, 1), rounds = ((int)order->len + budget - 1) / budget, rank = 0;
    g_autofree int64_t *starts_ms = plan_rounds(rules, rounds + rounds / 4);

    EACH (PaceNode, node, order) {
        int round = rank++ / budget;

        node->due_ms = starts_ms[round];
        if (node->move == MOVE_CLOSE)
            continue;
        if (node->due_ms <= rules->now_ms)
            call_in(line, node);
        else if (node->curfew_ms > rules->now_ms && node->curfew_ms <= node->due_ms)
            line_restrict(line, node, node->curfew_ms);
        else
            line_restrict(
                line, node,
                shared_curfew_ms(starts_ms, rounds, round, MAX(rules->now_ms, node->empty_by_ms)));
    }
}

int64_t pace_keep_deadline(const PaceRules *rules, PaceNode *nodes, int count)
{
    Line line = line_of(rules, nodes, count);

    if (rules->deadline_ms)
        deadline_keep(&line);
    return line_end(&line);
}

int64_t pace_window_ms(const PaceRules *rules, const PaceNode *nodes, int count)
{
    int64_t empty_ms = rules->now_ms;

    for (int i = 0; i < count; i++)
        empty_ms = MAX(empty_ms, nodes[i].empty_by_ms);
    /* It is a time that people will be told. */
    if (empty_ms > rules->now_ms && empty_ms < INT64_MAX)
        empty_ms += (MINUTE_MS - empty_ms % MINUTE_MS) % MINUTE_MS;
    return hours_next_fit_ms(&rules->hours, empty_ms, fit_of(rules));
}

static int64_t after_ms(int64_t time_ms, int64_t length_ms)
{
    return time_ms == INT64_MAX ? time_ms : time_ms + length_ms;
}

static int64_t window_certain_ms(const PaceRules *rules, const PaceNode *nodes, int count,
                                 bool *late)
{
    int64_t length_ms = round_ms(pace_service_ms(rules->service_ms));
    int64_t start_ms = MAX(pace_window_ms(rules, nodes, count), rules->window_ms);
    int64_t due_ms = rules->window_ms ? rules->window_ms : INT64_MAX;

    if (rules->deadline_ms)
        due_ms = MIN(due_ms,
                     hours_last_fit_ms(&rules->hours, rules->deadline_ms - length_ms, length_ms));
    for (int i = 0; late && i < count; i++)
        late[i] = nodes[i].empty_by_ms > MAX(due_ms, rules->now_ms);
    return after_ms(hours_next_fit_ms(&rules->hours, start_ms, pace_service_ms(rules->service_ms)),
                    length_ms);
}

/* In a round that is past, only a job that outlasts the last round too is to blame. */
static void find_late(const PaceRules *rules, const GPtrArray *order, const PaceNode *nodes,
                      bool *late)
{
    int budget = MAX(rules->budget, 1), rank = 0;
    g_autofree int64_t *starts_ms = plan_rounds(rules, (int)order->len / budget + 1);

    EACH (const PaceNode, node, order) {
        int64_t due_ms = starts_ms[rank++ / budget];

        late[node - nodes] = rules->deadline_ms &&
                             node->empty_by_ms > (due_ms > rules->now_ms ? due_ms : starts_ms[0]);
    }
}

int64_t pace_certain_ms(const PaceRules *rules, const PaceNode *nodes, int count, bool *late)
{
    if (count == 0)
        return rules->now_ms;
    if (rules->pace == PACE_WINDOW)
        return window_certain_ms(rules, nodes, count, late);

    g_autofree PaceNode *bare = g_new0(PaceNode, count);

    for (int i = 0; i < count; i++)
        bare[i].empty_by_ms = nodes[i].empty_by_ms;

    g_autoptr(GPtrArray) order = in_order_of_rounds(bare, count);
    int budget = MAX(rules->budget, 1);
    g_autofree int64_t *free_ms = g_new0(int64_t, budget);
    int64_t length_ms = round_ms(pace_service_ms(rules->service_ms)), fit_ms = fit_of(rules),
            back_ms = 0;

    for (int place = 0; place < budget; place++)
        free_ms[place] = rules->now_ms + (place < budget - rules->unavailable ? 0 : length_ms);
    for (int i = 0; i < count; i++) {
        const PaceNode *node = order->pdata[count - 1 - i];
        int64_t ready_ms = MAX(node->empty_by_ms, free_ms[i % budget]);

        back_ms = after_ms(hours_next_fit_ms(&rules->hours, ready_ms, fit_ms), length_ms);
        free_ms[i % budget] = back_ms;
    }
    if (late)
        find_late(rules, order, bare, late);
    return after_ms(hours_next_fit_ms(&rules->hours, back_ms, fit_ms), length_ms);
}
