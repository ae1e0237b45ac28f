/* A plan's forecast. It is advice: whatever goes wrong here, the plan stands without it.
 *
 * The replays run on a thread, on copies, so that the loop goes on however long they take.
 */
#include "daemon/plan.h"

#include "common/each.h"
#include "common/text.h"
#include "core/folded.h"
#include "core/image.h"
#include "core/pool.h"
#include "core/rollout.h"
#include "core/rollout_timetable.h"
#include "daemon/answer.h"
#include "sim/forecast.h"

#define QUEUE_TIMEOUT_MS (20 * SECOND_MS)
#define PATIENCE_MS (15 * SECOND_MS)

enum { QUEUE_OUTPUT_LIMIT = 4 << 20, BLINK_US = 50000 };

/* NULL if Slurm would not say. */
static GArray *fetch_queue(Cluster *cluster, const char *partition)
{
    const char *host = cluster->spec->scheduler_host;
    g_autoptr(GBytes) script =
        slurm_queue_script(cluster->spec->slurm_bin, partition, FORECAST_MOST_QUEUED);
    Answer answer = {0};

    ssh_run(cluster->ssh,
            &(SshCall){.host = host,
                       .host_key = g_hash_table_lookup(cluster->host_keys, host),
                       .script = "exec /bin/sh -s",
                       .input = script,
                       .timeout_ms = QUEUE_TIMEOUT_MS,
                       .output_limit = QUEUE_OUTPUT_LIMIT,
                       .frequent = true},
            answer_give_outcome, &answer);

    g_autoptr(Outcome) outcome = answer_await(&answer, NULL);

    return outcome && outcome->status == 0 ? slurm_read_queue(outcome->out->str) : NULL;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* From the baseline, which is taken once the node is empty, to its reopening. A canary rehearses
 * and waits for its fellow, so it is no guide. 0 if there was no other. */
static int64_t median_service_ms(const World *history, const char *pool)
{
    g_autoptr(GArray) times = g_array_new(false, false, sizeof(int64_t));

    EACH (const PitStop, stop, history->rollout ? history->stops : NULL) {
        const Member *member = rollout_member(history->rollout, stop->vm_id);
        g_autoptr(json_t) before = evidence_unfold(stop->before);
        const char *text = json_text_at(before, "time");
        g_autoptr(GDateTime) began = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;

        if (!began || !member || member->canary || !text_equal(stop->pool, pool) ||
            stop->purpose != PURPOSE_UPGRADE || stop->outcome != OUTCOME_VERIFIED)
            continue;

        int64_t time_ms = stop->ended_ms - g_date_time_to_unix(began) * SECOND_MS;

        if (time_ms >= SECOND_MS)
            g_array_append_val(times, time_ms);
    }
    g_array_sort(times, compare_times);
    return times->len ? g_array_index(times, int64_t, times->len / 2) : 0;
}

static int64_t measured_service_ms(const Plan *plan)
{
    const Cluster *cluster = plan->cluster;
    g_autoptr(World) history = world_new();

    return store_load_history(cluster->daemon->store, cluster->spec->name, 0, history, NULL)
               ? median_service_ms(history, plan->options.pool->name)
               : 0;
}

/* Which jobs a deadline would requeue, and when. */
static Timetable *timetable_of(const Plan *plan, const ForecastBasis *basis)
{
    PaceRules rules = {
        .pace = basis->pace,
        .budget = basis->budget,
        .now_ms = basis->now_ms,
        .service_ms = basis->service_ms,
        .deadline_ms = basis->deadline_ms,
        .window_ms = basis->window_ms,
        .hours = basis->hours,
    };

    return timetable_new(&rules, basis->upgrading, basis->soak_ms, &plan->cluster->spec->long_jobs);
}

/* NULL if no node needs a pit stop. */
static Forecast *prepare(const Plan *plan, const GArray *queue)
{
    const PlanOptions *options = &plan->options;
    const World *world = plan->cluster->world;
    g_autoptr(GPtrArray) machines = plan_machines(plan);
    g_autoptr(GPtrArray) upgrading = g_ptr_array_new();
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    int64_t now_ms = daemon_now_ms();

    EACH (const Machine, machine, machines) {
        const Node *node = machine->node;
        g_autofree char *why = NULL;

        if (!node || pool_obstacle(world, machine, false, now_ms, &why) == OBSTACLE_THEIRS)
            continue;
        if (!image_equal(plan_image_of(plan, machine), plan->target->image) &&
            !plan_excuse(plan, machine))
            g_ptr_array_add(upgrading, (Node *)node);
        else if (!node->drained && !node->down)
            g_ptr_array_add(others, (Node *)node);
    }
    if (upgrading->len == 0)
        return NULL;

    int budget = pool_budget(world, options->pool->name, options->budget) -
                 pool_held(world, options->pool->name);
    const Partition *partition = snapshot_partition(world->slurm, options->pool->partition);
    const char *cost = options->pool->cost_per_hour;
    ForecastBasis basis = {
        .upgrading = upgrading,
        .others = others,
        .queue = queue,
        .pace = options->pace,
        .budget = MAX(budget, 1),
        .now_ms = clock_now_ms(),
        .service_ms = plan->service_ms,
        .max_wait_ms = options->max_wait_ms,
        .cost_per_hour = cost ? g_ascii_strtod(cost, NULL) : 0,
        .canary = true,
        .soak_ms = options->soak_ms,
        .allow_mixed = options->allow_mixed,
        .deadline_ms = options->deadline_ms,
        .window_ms = options->window_ms,
        .longest_limit_ms = partition ? partition->longest_ms : 0,
    };

    hours_parse(options->hours, &basis.hours, NULL);

    g_autoptr(Timetable) timetable = timetable_of(plan, &basis);

    basis.requeued = timetable->possible ? timetable->jobs : NULL;
    basis.requeue_ms = timetable->empty_by_ms;
    return forecast_new(&basis);
}

typedef struct {
    Forecast *forecast;
    GAsyncQueue *answers;
} Work;

static json_t *no_forecast(const char *why)
{
    return json_pack("{so}", "unavailable", json_text(why));
}

static void *do_work(void *arg)
{
    g_autofree Work *work = arg;
    g_autoptr(Error) err = NULL;
    json_t *answer = forecast_run(work->forecast, &err);

    forecast_free(work->forecast);
    g_async_queue_push(work->answers, answer ? answer : no_forecast(err->cause));
    g_async_queue_unref(work->answers);
    return NULL;
}

static void drop_answer(void *answer)
{
    json_decref(answer);
}

/* Takes the forecast. A thread that is given up on cleans up after itself. */
static json_t *run_aside(Forecast *forecast)
{
    g_autoptr(GAsyncQueue) answers = g_async_queue_new_full(drop_answer);
    Work *work = g_new(Work, 1);
    int64_t until_ms = clock_now_ms() + PATIENCE_MS;

    *work = (Work){forecast, g_async_queue_ref(answers)};
    g_thread_unref(g_thread_new("forecast", do_work, work));

    json_t *answer = g_async_queue_timeout_pop(answers, BLINK_US);

    for (; !answer && clock_now_ms() < until_ms; answer = g_async_queue_try_pop(answers))
        task_wait();
    return answer ? answer : no_forecast("the replay was taking too long");
}

void plan_forecast(Plan *plan)
{
    g_autoptr(GArray) queue = fetch_queue(plan->cluster, plan->options.pool->partition);
    int64_t measured_ms = measured_service_ms(plan);

    plan->service_ms = measured_ms ? measured_ms : plan->cluster->spec->service_ms;

    Forecast *forecast = prepare(plan, queue);

    if (!forecast)
        return;
    plan->forecast = run_aside(forecast);

    g_autofree char *service = duration_format(plan->service_ms);
    g_autoptr(json_t) basis =
        json_pack("{ss sb so sb}", "service_time", service, "service_time_measured",
                  measured_ms != 0, "queued_jobs", queue ? json_integer(queue->len) : json_null(),
                  "queue_cut_short", queue && queue->len >= FORECAST_MOST_QUEUED);

    json_object_update(plan->forecast, basis);
}
