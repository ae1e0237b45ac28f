/* What a plan promises beyond safety: its times, and one image per job. It refuses a time that it
 * cannot keep, and warns where the cluster's set-up lets jobs mix images all the same. */
#include "daemon/plan.h"

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/image.h"
#include "core/pool.h"
#include "core/rollout_timetable.h"
#include "daemon/findings.h"

enum { MOST_NAMED = 10 };

static char *name_jobs(const GPtrArray *jobs)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < MIN(jobs->len, MOST_NAMED); i++) {
        const Job *job = jobs->pdata[i];

        g_string_append_printf(text, "%sjob %s of %s (time limit %s%s)", i ? ", " : "", job->id,
                               job->user, job->time_limit,
                               job->requeueable ? "" : ", cannot be requeued");
    }
    if (jobs->len > MOST_NAMED)
        g_string_append_printf(text, " and %u more", jobs->len - MOST_NAMED);
    return g_string_free(text, FALSE);
}

static char *remedy_for(const Plan *plan, const Timetable *timetable)
{
    const PlanOptions *options = &plan->options;
    bool window_fails = options->window_ms && timetable->window_ms > options->window_ms;
    int64_t time_ms = window_fails ? timetable->window_ms : timetable->certain_ms;
    GString *remedy = g_string_new(NULL);
    bool any_requeueable = false;

    EACH (const Job, job, timetable->jobs)
        any_requeueable |= job->requeueable;
    if (time_ms < INT64_MAX) {
        g_autofree char *time = timetable_format(time_ms + SECOND_MS);

        g_string_printf(remedy, "The earliest %s that is certain now is %s. ",
                        window_fails ? "window" : "finish", time);
    }
    if (timetable->jobs->len == 0)
        g_string_append(remedy, "Allow more time, more hours or a larger budget.");
    else
        g_string_append(remedy, "Shorten those limits, or leave their nodes out with --exclude.");
    if (any_requeueable && options->deadline_ms)
        g_string_append(remedy, plan->cluster->spec->long_jobs.requeue
                                    ? " There is no time for long_jobs.notice and grace."
                                    : " long_jobs.requeue would let Pitcrew requeue jobs.");
    return g_string_free(remedy, FALSE);
}

static void refuse_time(Plan *plan, const Timetable *timetable)
{
    const char *what = plan->options.window_ms ? "window" : "deadline";
    g_autofree char *remedy = remedy_for(plan, timetable);
    g_autofree char *jobs = name_jobs(timetable->jobs);
    g_autofree char *service = duration_format(plan->service_ms);

    if (timetable->jobs->len == 0) {
        finding_add(plan->refusals, remedy,
                    "the %s cannot be kept even if no job runs, with %s for each pit stop", what,
                    service);
        return;
    }
    g_autofree char *time = timetable_format(timetable->empty_by_ms);

    finding_add(plan->refusals, remedy, "the %s cannot be kept unless these end by %s: %s", what,
                time, jobs);
}

static json_t *describe_requeues(const Timetable *timetable, const LongJobs *terms)
{
    g_autofree char *notice = duration_format(terms->notice_ms);
    g_autofree char *grace = duration_format(terms->grace_ms);
    json_t *jobs = json_array();

    EACH (const Job, job, timetable->jobs)
        json_array_append_new(jobs, json_pack("{ss ss ss so ss sI}", "id", job->id, "user",
                                              job->user, "name", job->name, "nodes",
                                              json_text(job->nodes), "time_limit", job->time_limit,
                                              "start_ms", (json_int_t)job->start_ms));
    return json_pack("{so sI ss ss ss so}", "at", json_time(timetable->empty_by_ms), "at_ms",
                     (json_int_t)timetable->empty_by_ms, "notice", notice, "signal", terms->signal,
                     "grace", grace, "jobs", jobs);
}

static void judge_times(Plan *plan, const GPtrArray *nodes, int budget, json_t *document)
{
    const PlanOptions *options = &plan->options;
    const LongJobs *terms = &plan->cluster->spec->long_jobs;
    PaceRules rules = {
        .pace = options->pace,
        .budget = MAX(budget - pool_held(plan->cluster->world, options->pool->name), 1),
        .now_ms = daemon_now_ms(),
        .service_ms = plan->service_ms,
        .deadline_ms = options->deadline_ms,
        .window_ms = options->window_ms,
    };

    hours_parse(options->hours, &rules.hours, NULL);
    if (hours_next_fit_ms(&rules.hours, rules.now_ms, rules.service_ms) == INT64_MAX) {
        g_autofree char *service = duration_format(plan->service_ms);

        finding_add(plan->refusals, "Allow longer hours.",
                    "no span of --hours is long enough for a pit stop of %s", service);
        return;
    }
    g_autoptr(Timetable) timetable = timetable_new(&rules, nodes, options->soak_ms, terms);
    int64_t window_ms = options->window_ms ? options->window_ms : timetable->window_ms;

    json_object_set_new(document, "by", json_time(options->deadline_ms));
    if (options->pace == PACE_WINDOW && window_ms < INT64_MAX)
        json_object_set_new(document, "window", json_time(window_ms));
    if (!timetable->possible) {
        refuse_time(plan, timetable);
        return;
    }
    if (timetable->jobs->len > 0)
        json_object_set_new(document, "requeues", describe_requeues(timetable, terms));
    if ((options->deadline_ms || options->window_ms) && !options->auto_approve)
        finding_add(plan->warnings, "Approve promptly, or use --auto-approve.",
                    "the time allows nothing for the wait for your approval");
}

static void warn_of(Plan *plan, char *const *names, const char *remedy, const char *why)
{
    g_autofree char *range = names ? hostlist_compress(names) : NULL;

    if (range)
        finding_add(plan->warnings, remedy, "a job may still mix images on %s: %s", range, why);
}

/* Returns how many of the partition's nodes are powered down. */
static int judge_strangers(Plan *plan, GHashTable *pool_nodes, bool warn)
{
    g_auto(GStrv) asleep = NULL;
    g_auto(GStrv) strangers = NULL;

    EACH (const Node, node, plan->cluster->world->slurm->nodes) {
        if (text_listed(node->partitions, plan->options.pool->partition) &&
            !g_hash_table_contains(pool_nodes, node))
            text_append(node->powered_down || node->switched_off ? &asleep : &strangers,
                        node->name);
    }
    if (warn) {
        warn_of(plan, strangers, "Give the pool a partition of its own.",
                "they are in the partition, but not in the pool");
        warn_of(plan, asleep, "To be sure, keep them from powering up until the upgrade has ended.",
                "power saving can start them on the new image, for a job that also has old nodes");
    }
    return asleep ? (int)g_strv_length(asleep) : 0;
}

static void judge_mixing(Plan *plan, bool warn, json_t *document)
{
    g_autoptr(GHashTable) pool_nodes = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) reserved = NULL;
    g_auto(GStrv) left = NULL;
    const char *old_image = NULL;
    bool several = false;

    EACH (const Machine, machine, plan->cluster->world->machines) {
        if (!machine->node || !text_equal(machine->set->pool, plan->options.pool->name))
            continue;

        const char *image = plan_image_of(plan, machine);
        bool old = !plan_omits(plan, machine) && !image_equal(image, plan->target->image);
        g_autofree char *why = NULL;

        if (warn && old &&
            (plan_excuse(plan, machine) || pool_obstacle(plan->cluster->world, machine, false,
                                                         daemon_now_ms(), &why) == OBSTACLE_THEIRS))
            text_append(&left, machine->node->name);
        g_hash_table_add(pool_nodes, (Node *)machine->node);
        several |= old && old_image && !image_equal(image, old_image);
        old_image = old ? image : old_image;
        if (warn && node_exclusive_reservation(machine->node))
            text_append(&reserved, machine->node->name);
    }
    warn_of(plan, reserved,
            "Upgrade once that reservation is over, or keep them drained meanwhile.",
            "somebody else's reservation keeps them out of ours");
    warn_of(plan, left, "Keep them drained, or upgrade them soon.",
            "they keep the old image, and our reservation ends with the upgrade");
    if (warn && plan->options.window_ms)
        finding_add(plan->warnings, "Start shortly before the window, or use --allow-mixed.",
                    "the canaries are upgraded at once, so a job that needs them and other nodes "
                    "too waits until the window is over");
    if (warn && several)
        finding_add(plan->warnings, NULL,
                    "the pool has several old images, which a job may mix as it can now");
    json_object_set_new(document, "powered_down",
                        json_integer(judge_strangers(plan, pool_nodes, warn)));
}

void plan_promise(Plan *plan, const GPtrArray *nodes, int budget, json_t *document)
{
    if (nodes->len > 0)
        judge_times(plan, nodes, budget, document);
    judge_mixing(plan, nodes->len > 0 && !plan->options.allow_mixed, document);
}
