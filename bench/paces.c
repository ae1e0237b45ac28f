/* Replays every strategy on job logs, and holds the paces against their targets.
 * docs/figures.md has the method. Exits 1 if a target is missed. */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "common/clock.h"
#include "sim/replay.h"

#define TOLERANCE 1.02

static const char USAGE[] = "usage: bench-paces [--starts=20,30,40,50,60] LOG NODES CORES ...\n"
                            "LOG is a file, or synthetic:SEED\n";

enum { GENTLE, BALANCED, FAST, FAST_100, WINDOW, ONE, BATCHES, DRAIN_ALL };

static const struct {
    const char *label, *strategy;
    int budget_percent, max_wait_days;
    double deadline_limits; /* the time allowed, in longest time limits */
    const char *hours;
    bool announces;
} ROW[] = {
    {"gentle", "gentle", 25},
    {"balanced", "balanced", 25},
    {"fast", "fast", 25},
    {"fast at 100%", "fast", 100},
    {"window", "window", 100},
    {"one-at-a-time", "one-at-a-time", 25},
    {"batches", "batches", 25},
    {"drain-all", "drain-all", 100},
    {"gentle, 7 days", "gentle", 25, 7},
    {"by 1.5 limits", "balanced", 25, .deadline_limits = 1.5},
    {"by 3 limits", "balanced", 25, .deadline_limits = 3},
    {"gentle, nights", "gentle", 25, .hours = "22:00-06:00"},
    {"balanced, n.", "balanced", 25, .hours = "22:00-06:00"},
    {"fast, nights", "fast", 25, .hours = "22:00-06:00"},
    {"window, told", "window", 100, .announces = true},
};

enum { ROWS = G_N_ELEMENTS(ROW) };

typedef struct {
    double finish_h, lost, peak, added_wait_h, mixed_jobs;
} Mean;

typedef struct {
    char **starts; /* percentages of the time from the first submission to the last */
    double slowest_s, best_ratio;
    int missed, missed_deadlines;
} Bench;

static double log_uniform(GRand *rand, double from, double to)
{
    return exp(g_rand_double_range(rand, log(from), log(to)));
}

/* The seed also chooses the kind of site: how many jobs are small, how long, and how busy it is. */
static Trace *synthesize(unsigned seed, int nodes, int cores)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    double small_share = g_rand_double(rand), load = g_rand_double_range(rand, 0.6, 1.0);
    double longest_ms = log_uniform(rand, 4, 96) * HOUR_MS, work = 0;
    Trace *trace = g_new0(Trace, 1);

    trace->jobs = g_array_new(false, false, sizeof(TraceJob));
    trace->unused = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < 5000; i++) {
        TraceJob job = {.run_ms = (int64_t)log_uniform(rand, MINUTE_MS, longest_ms)};

        job.limit_ms = (int64_t)MIN(job.run_ms * log_uniform(rand, 1, 20), longest_ms);
        job.cores = g_rand_double(rand) < small_share
                        ? (int)log_uniform(rand, 1, cores + 1)
                        : cores * (int)log_uniform(rand, 1, nodes / 2.0 + 1);
        work += (double)job.cores * (double)job.run_ms;
        g_array_append_val(trace->jobs, job);
    }
    double gap_ms = work / trace->jobs->len / (load * nodes * cores);

    for (TraceJob *job = (TraceJob *)trace->jobs->data + 1;
         job < (TraceJob *)trace->jobs->data + trace->jobs->len; job++)
        job->submit_ms = job[-1].submit_ms - (int64_t)(gap_ms * log(1 - g_rand_double(rand)));
    return trace;
}

static Trace *load_trace(const char *name, int nodes, int cores, Error **err)
{
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;

    if (g_str_has_prefix(name, "synthetic:"))
        return synthesize((unsigned)g_ascii_strtoull(strchr(name, ':') + 1, NULL, 10), nodes,
                          cores);
    if (g_file_get_contents(name, &text, NULL, &error))
        return trace_parse(text, name, err);
    error_set(err, ERR_INVALID, NULL, "%s", error->message);
    return NULL;
}

/* The options' deadline counts from each start. */
static bool average(Bench *bench, const Trace *trace, ReplayOptions options, Mean *mean,
                    Error **err)
{
    double span_ms = (double)g_array_index(trace->jobs, TraceJob, trace->jobs->len - 1).submit_ms;
    double count = g_strv_length(bench->starts);
    int64_t allowed_ms = options.deadline_ms;

    for (char **start = bench->starts; *start; start++) {
        clock_t began = clock();

        options.start_ms = (int64_t)(span_ms * g_ascii_strtod(*start, NULL) / 100);
        options.deadline_ms = allowed_ms ? options.start_ms + allowed_ms : 0;
        g_autoptr(Replay) replay = replay_run(trace, &options, err);

        if (!replay)
            return false;
        bench->slowest_s = fmax(bench->slowest_s, (double)(clock() - began) / CLOCKS_PER_SEC);
        bench->missed_deadlines += allowed_ms && replay->finish_ms > allowed_ms;
        mean->finish_h += (double)replay->finish_ms / HOUR_MS / count;
        mean->lost += replay->lost_over_floor / count;
        mean->peak = fmax(mean->peak, replay->peak_unavailable);
        mean->added_wait_h += replay->added_wait_ms / HOUR_MS / count;
        mean->mixed_jobs += replay->mixed_jobs / count;
    }
    return true;
}

static void judge(Bench *bench, const char *what, double figure, double most)
{
    printf("%-44s %6.3f  (at most %.3f)  %s\n", what, figure, most,
           figure <= most ? "met" : "MISSED");
    bench->missed += figure > most;
}

static void judge_log(Bench *bench, const Mean *means)
{
    double finish = means[BALANCED].finish_h / means[BATCHES].finish_h;
    double lost = means[BALANCED].lost / means[BATCHES].lost;

    judge(bench, "gentle: lost / floor", means[GENTLE].lost, 1.05 * TOLERANCE);
    judge(bench, "balanced / batches: finish", finish, TOLERANCE);
    judge(bench, "balanced / batches: lost", lost, TOLERANCE);
    judge(bench, "fast at 100% / drain-all: finish",
          means[FAST_100].finish_h / means[DRAIN_ALL].finish_h, 1.05 * TOLERANCE);
    judge(bench, "fast at 100% / drain-all: lost", means[FAST_100].lost / means[DRAIN_ALL].lost,
          TOLERANCE);
    bench->best_ratio = fmin(bench->best_ratio, fmin(finish, lost));
}

static bool run_log(Bench *bench, const char *name, int nodes, int cores, Error **err)
{
    g_autoptr(Trace) trace = load_trace(name, nodes, cores, err);
    Mean mixed[ROWS] = {0}, apart[ROWS] = {0};

    if (!trace)
        return false;

    int64_t longest_ms = trace_longest_limit_ms(trace);

    printf("%s: %u jobs, %d nodes of %d cores\n%-14s %-42s| one image per job\n", name,
           trace->jobs->len, nodes, cores, "", "mixing allowed");
    printf("%-14s finish h    lost   peak   wait h   mixed  | finish h    lost   wait h\n", "");
    for (int row = 0; row < ROWS; row++) {
        ReplayOptions options = {
            .strategy = ROW[row].strategy,
            .nodes = nodes,
            .cores = cores,
            .service_ms = 10 * MINUTE_MS,
            .budget = MAX(nodes * ROW[row].budget_percent / 100, 1),
            .max_wait_ms = ROW[row].max_wait_days * DAY_MS,
            .origin_ms = trace->origin_ms,
            .deadline_ms = (int64_t)(ROW[row].deadline_limits * (double)longest_ms),
            .longest_limit_ms = longest_ms,
            .announces = ROW[row].announces,
        };
        Mean *with = &mixed[row], *without = &apart[row];

        if (!hours_parse(ROW[row].hours, &options.hours, err))
            return false;
        options.hours.zone = trace->zone ? trace->zone : zone_find("UTC");
        if (!average(bench, trace, options, without, err))
            return false;
        options.allow_mixed = true;
        if (!average(bench, trace, options, with, err))
            return false;
        printf("%-14s %8.1f %7.3f %6.0f %8.0f %7.0f  | %8.1f %7.3f %8.0f\n", ROW[row].label,
               with->finish_h, with->lost, with->peak, with->added_wait_h, with->mixed_jobs,
               without->finish_h, without->lost, without->added_wait_h);
    }
    judge_log(bench, mixed);
    putchar('\n');
    return true;
}

static int count_of(const char *text)
{
    guint64 count = 0;

    return g_ascii_string_to_unsigned(text, 10, 1, 100000, &count, NULL) ? (int)count : 0;
}

int main(int argc, char **argv)
{
    bool has_starts = argc > 1 && g_str_has_prefix(argv[1], "--starts=");
    g_auto(GStrv) starts =
        g_strsplit(has_starts ? strchr(argv[1], '=') + 1 : "20,30,40,50,60", ",", -1);
    Bench bench = {starts, .best_ratio = INFINITY};
    int first = 1 + has_starts;
    bool usable = *starts && argc > first && (argc - first) % 3 == 0;

    for (int i = first; usable && i < argc; i += 3)
        usable = count_of(argv[i + 1]) && count_of(argv[i + 2]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!usable) {
        fputs(USAGE, stderr);
        return 2;
    }
    for (int i = first; i < argc; i += 3) {
        g_autoptr(Error) err = NULL;

        if (!run_log(&bench, argv[i], count_of(argv[i + 1]), count_of(argv[i + 2]), &err)) {
            error_print("bench-paces", err);
            return 2;
        }
    }
    judge(&bench, "balanced / batches: the best of those", bench.best_ratio, 0.85 * TOLERANCE);
    judge(&bench, "deadlines missed", bench.missed_deadlines, 0);
    judge(&bench, "slowest replay: CPU seconds", bench.slowest_s, 2);
    return bench.missed > 0;
}
