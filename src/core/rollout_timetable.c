#include "core/rollout_timetable.h"

#include <stdlib.h>

#include "common/each.h"
#include "core/rollout.h"

typedef struct {
    const PaceRules *rules;
    const GPtrArray *nodes;
    int64_t soak_ms;
    bool ends_any_job; /* and not only those that can be requeued */
} Question;

static int compare_emptiness(const void *left, const void *right)
{
    const PaceNode *a = left, *b = right;

    return (a->empty_by_ms > b->empty_by_ms) - (a->empty_by_ms < b->empty_by_ms);
}

/* A canary also rehearses, and runs a job with its fellow. */
static int64_t approvable_ms(const Question *question, int64_t empty_ms)
{
    const PaceRules *rules = question->rules;
    int64_t service_ms = pace_service_ms(rules->service_ms);
    int64_t time_ms = MAX(rules->now_ms, empty_ms);

    for (int turn = 0; turn < (rules->budget < CANARIES ? CANARIES : 1); turn++) {
        if (time_ms < INT64_MAX)
            time_ms = hours_next_fit_ms(&rules->hours, time_ms, service_ms);
        if (time_ms < INT64_MAX)
            time_ms += service_ms * 3 / 2;
    }
    return time_ms < INT64_MAX ? time_ms + question->soak_ms : time_ms;
}

/* The timetable, but for its jobs, if they were ended at `cut_ms`. */
static Timetable reckon(const Question *question, int64_t cut_ms)
{
    PaceRules rules = *question->rules;
    int count = 0;
    g_autofree PaceNode *nodes = g_new0(PaceNode, question->nodes->len + 1);

    EACH (const Node, node, question->nodes) {
        int64_t *empty_by_ms = &nodes[count++].empty_by_ms;

        EACH (const Job, job, node->jobs) {
            bool cut = question->ends_any_job || job->requeueable;

            *empty_by_ms = MAX(*empty_by_ms, MIN(job_ends_by_ms(job), cut ? cut_ms : INT64_MAX));
        }
    }
    qsort(nodes, count, sizeof *nodes, compare_emptiness);

    int canaries = MIN(count, CANARIES), rest = count - canaries;
    Timetable timetable = {.certain_ms = INT64_MAX, .window_ms = INT64_MAX, .empty_by_ms = cut_ms};

    if (canaries > 0)
        rules.now_ms = approvable_ms(question, nodes[canaries - 1].empty_by_ms);
    if (rules.now_ms < INT64_MAX) {
        timetable.certain_ms = pace_certain_ms(&rules, nodes + canaries, rest, NULL);
        timetable.window_ms = pace_window_ms(&rules, nodes + canaries, rest);
    }
    timetable.possible = (!rules.deadline_ms || timetable.certain_ms <= rules.deadline_ms) &&
                         (!rules.window_ms || timetable.window_ms <= rules.window_ms);
    return timetable;
}

/* The latest cut, to the second, that makes it possible; or 0 if not even the earliest does. */
static int64_t latest_cut_ms(const Question *question, int64_t earliest_ms)
{
    int64_t too_late_ms = MAX(question->rules->deadline_ms, question->rules->window_ms) + 1;

    if (!reckon(question, earliest_ms).possible)
        return 0;
    while (too_late_ms - earliest_ms > SECOND_MS) {
        int64_t middle_ms = earliest_ms + (too_late_ms - earliest_ms) / 2;

        *(reckon(question, middle_ms).possible ? &earliest_ms : &too_late_ms) = middle_ms;
    }
    return earliest_ms;
}

static GPtrArray *jobs_beyond(const GPtrArray *nodes, int64_t time_ms, bool requeueable,
                              bool others)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *jobs = g_ptr_array_new();

    EACH (const Node, node, nodes) {
        EACH (Job, job, node->jobs) {
            if (job_ends_by_ms(job) > time_ms && (job->requeueable ? requeueable : others) &&
                g_hash_table_add(seen, job))
                g_ptr_array_add(jobs, job);
        }
    }
    return jobs;
}

Timetable *timetable_new(const PaceRules *rules, const GPtrArray *nodes, int64_t soak_ms,
                         const LongJobs *long_jobs)
{
    Question question = {rules, nodes, soak_ms};
    Timetable *timetable = g_new(Timetable, 1);
    bool may_requeue = rules->deadline_ms && long_jobs->requeue;
    int64_t soonest_ms = rules->now_ms + long_jobs->notice_ms + long_jobs->grace_ms;

    *timetable = reckon(&question, INT64_MAX);

    int64_t cut_ms = !timetable->possible && may_requeue ? latest_cut_ms(&question, soonest_ms) : 0;

    if (cut_ms)
        *timetable = reckon(&question, cut_ms);
    if (timetable->possible) {
        timetable->jobs = jobs_beyond(nodes, timetable->empty_by_ms, true, false);
        return timetable;
    }
    question.ends_any_job = true;
    cut_ms = latest_cut_ms(&question, rules->now_ms);
    timetable->empty_by_ms = cut_ms ? cut_ms : INT64_MAX;
    timetable->jobs =
        jobs_beyond(nodes, timetable->empty_by_ms, !may_requeue || cut_ms < soonest_ms, true);
    return timetable;
}

void timetable_free(Timetable *timetable)
{
    if (!timetable)
        return;
    g_ptr_array_unref(timetable->jobs);
    g_free(timetable);
}

char *timetable_format(int64_t time_ms)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(time_ms / SECOND_MS);

    return g_date_time_format(time, "%F %T UTC");
}
