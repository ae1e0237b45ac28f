/* pitcrew simulate: every strategy against one log of jobs. It needs no daemon. */
#include "cli/cli.h"

#include "cli/files.h"
#include "cli/output.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/settings.h"
#include "sim/chart.h"

enum { MOST_NODES = 100000, MOST_CORES = 10000 };

typedef struct {
    const char *name; /* of the log */
    Trace *trace;
    ReplayOptions options;
    GPtrArray *replays; /* in the order of STRATEGY_NAMES */
} Simulation;

static void simulation_clear(Simulation *simulation)
{
    trace_free(simulation->trace);
    g_ptr_array_unref(simulation->replays);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Simulation, simulation_clear)

static bool read_count(const char *flag, const char *text, int most, int *count, Error **err)
{
    guint64 number = 0;

    if (!g_ascii_string_to_unsigned(text, 10, 1, most, &number, NULL)) {
        error_set(err, ERR_INVALID, NULL, "%s takes a whole number from 1 to %d, not \"%.40s\"",
                  flag, most, text);
        return false;
    }
    *count = (int)number;
    return true;
}

static bool read_cluster(const Options *given, ReplayOptions *options, Error **err)
{
    Budget budget = {0};

    if (!given->trace || !given->nodes || !given->cores) {
        error_set(err, ERR_INVALID, "See `pitcrew simulate --help`.",
                  "`pitcrew simulate` needs --trace, --nodes and --cores");
        return false;
    }
    if (!read_count("--nodes", given->nodes, MOST_NODES, &options->nodes, err) ||
        !read_count("--cores", given->cores, MOST_CORES, &options->cores, err) ||
        !duration_parse(given->service ? given->service : "10m", &options->service_ms, err) ||
        !budget_parse(given->max_unavailable ? given->max_unavailable : "25%", &budget, err))
        return false;
    if (options->service_ms < SECOND_MS) {
        error_set(err, ERR_INVALID, "Give the time that one node is away, such as 10m.",
                  "--service is less than a second");
        return false;
    }
    options->budget = MIN(budget_nodes(budget, options->nodes), options->nodes);
    options->allow_mixed = given->allow_mixed;
    options->keep_spans = given->html != NULL;
    return true;
}

/* From the first submission to the last. */
static int64_t span_ms(const Trace *trace)
{
    return g_array_index(trace->jobs, TraceJob, trace->jobs->len - 1).submit_ms;
}

static bool read_start(const char *text, const Trace *trace, int64_t *start_ms, Error **err)
{
    char *unit = NULL;
    double percent = g_ascii_strtod(text, &unit);

    if (unit != text && text_equal(unit, "%") && percent >= 0 && percent <= 100)
        *start_ms = (int64_t)((double)span_ms(trace) * percent / 100);
    else if (!duration_parse(text, start_ms, NULL))
        error_set(err, ERR_INVALID,
                  "Give 0% to 100% of the log's span, or a time after its first job, such as 36h.",
                  "--start cannot be \"%.40s\"", text);
    return !*err;
}

/* The log is of the past, so a deadline can only be a time after the start. */
static bool read_timetable(const Options *given, const Trace *trace, ReplayOptions *options,
                           Error **err)
{
    if (given->by &&
        (!duration_parse(given->by, &options->deadline_ms, NULL) || !options->deadline_ms)) {
        error_set(err, ERR_INVALID, "Give the time from the rollout's start, such as 72h.",
                  "--by cannot be \"%.40s\" in a simulation", given->by);
        return false;
    }
    if (!hours_parse(given->hours, &options->hours, err))
        return false;
    if (!options->hours.names_zone)
        options->hours.zone = trace->zone ? trace->zone : zone_find("UTC");
    options->deadline_ms += given->by ? options->start_ms : 0;
    options->origin_ms = trace->origin_ms;
    options->longest_limit_ms = trace_longest_limit_ms(trace);
    return true;
}

static bool load_trace(Simulation *simulation, const char *path, Error **err)
{
    g_autofree char *text = file_read_text(path, TRACE_MAX_BYTES, err);

    simulation->name = text_equal(path, "-") ? "standard input" : path;
    simulation->trace = text ? trace_parse(text, simulation->name, err) : NULL;
    for (unsigned i = 0; simulation->trace && i < simulation->trace->jobs->len; i++) {
        TraceJob *job = &g_array_index(simulation->trace->jobs, TraceJob, i);

        if (job->cores == 0)
            job->cores = MIN(job->nodes, MOST_NODES + 1) * simulation->options.cores;
    }
    return simulation->trace != NULL;
}

static int jobs_too_large(const Simulation *simulation)
{
    return ((const Replay *)simulation->replays->pdata[0])->jobs_too_large;
}

static bool run_replays(Simulation *simulation, Error **err)
{
    for (const char *const *strategy = STRATEGY_NAMES; *strategy; strategy++) {
        ReplayOptions options = simulation->options;

        options.strategy = *strategy;
        /* Here a window is a baseline, which knows no hours. */
        if (text_equal(*strategy, "window"))
            options.hours = (Hours){0};

        Replay *replay = replay_run(simulation->trace, &options, err);

        if (!replay)
            return false;
        g_ptr_array_add(simulation->replays, replay);
    }
    return true;
}

static int jobs_without_limit(const Trace *trace)
{
    int count = 0;

    for (unsigned i = 0; i < trace->jobs->len; i++)
        count += g_array_index(trace->jobs, TraceJob, i).limit_ms == 0;
    return count;
}

static void note_timetable(const Simulation *simulation, json_t *notes)
{
    const ReplayOptions *options = &simulation->options;
    int64_t allowed_ms = options->deadline_ms - options->start_ms;

    if (options->deadline_ms || options->hours.count)
        json_append_textf(notes, "Only gentle, balanced and fast heed --by and --hours.");
    for (unsigned i = 0; options->deadline_ms && !text_equal(STRATEGY_NAMES[i], "window"); i++) {
        int64_t late_ms = ((const Replay *)simulation->replays->pdata[i])->finish_ms - allowed_ms;
        g_autofree char *late = duration_format(late_ms);

        if (late_ms > 0)
            json_append_textf(notes, "The deadline is missed by %s under %s.", late,
                              STRATEGY_NAMES[i]);
    }
}

/* What a reader needs in order to trust the figures, in sentences. */
static json_t *notes_of(const Simulation *simulation)
{
    const ReplayOptions *options = &simulation->options;
    g_autoptr(json_t) unused = trace_unused_to_json(simulation->trace);
    g_autofree char *span = duration_format(span_ms(simulation->trace));
    g_autofree char *start = duration_format(options->start_ms);
    g_autofree char *service = duration_format(options->service_ms);
    int jobs = (int)simulation->trace->jobs->len, too_large = jobs_too_large(simulation);
    int unlimited = jobs_without_limit(simulation->trace);
    json_t *notes = json_array();

    json_append_textf(notes, "The log has %d job%s over %s. The rollout starts after %s.", jobs,
                      plural(jobs), span, start);
    json_append_textf(notes, "Service takes %s a node, and the budget is %d node%s.", service,
                      options->budget, plural(options->budget));
    if (options->start_ms > span_ms(simulation->trace))
        json_append_textf(notes, "No job is submitted after the rollout starts.");
    JSON_EACH (item, unused)
        json_append_textf(notes, "Not used, %d row%s (first on line %d): %s.",
                          (int)json_int_at(item, "rows"), plural(json_int_at(item, "rows")),
                          (int)json_int_at(item, "first_line"), shown(item, "why"));
    if (too_large > 0)
        json_append_textf(notes, "Left out, %d job%s: too large for this cluster.", too_large,
                          plural(too_large));
    if (unlimited > 0)
        json_append_textf(notes, "The log gives no time limit for %d job%s.", unlimited,
                          plural(unlimited));
    note_timetable(simulation, notes);
    json_append_textf(notes, "Lost is idle time on closed or restricted nodes, over the floor of "
                             "nodes x service time. Added wait is summed over all jobs.");
    json_append_textf(notes, options->allow_mixed
                                 ? "A job may span both images."
                                 : "Each job keeps to one image; --allow-mixed lifts that.");
    return notes;
}

static json_t *report_of(const Simulation *simulation)
{
    const ReplayOptions *options = &simulation->options;
    json_t *strategies = json_object();

    for (unsigned i = 0; i < simulation->replays->len; i++) {
        const Replay *replay = simulation->replays->pdata[i];

        json_object_set_new(
            strategies, STRATEGY_NAMES[i],
            json_pack("{sf sf si sf si}", "finish_hours", (double)replay->finish_ms / HOUR_MS,
                      "lost_over_floor", replay->lost_over_floor, "peak_unavailable",
                      replay->peak_unavailable, "added_wait_hours", replay->added_wait_ms / HOUR_MS,
                      "mixed_jobs", replay->mixed_jobs));
    }
    return json_pack("{so si si so sf si sb so}", "strategies", strategies, "jobs",
                     (int)simulation->trace->jobs->len, "jobs_too_large",
                     jobs_too_large(simulation), "unused_rows",
                     trace_unused_to_json(simulation->trace), "start_hours",
                     (double)options->start_ms / HOUR_MS, "budget", options->budget, "allow_mixed",
                     options->allow_mixed, "notes", notes_of(simulation));
}

static void show_report(const Simulation *simulation, const json_t *report)
{
    Table *table =
        table_new("", "STRATEGY\tFINISH\tLOST\tPEAK UNAVAILABLE\tADDED WAIT\tMIXED JOBS");

    for (unsigned i = 0; i < simulation->replays->len; i++) {
        const Replay *replay = simulation->replays->pdata[i];
        g_autofree char *finish = g_strdup_printf("%.1f h", (double)replay->finish_ms / HOUR_MS);
        g_autofree char *lost = g_strdup_printf("%.2fx", replay->lost_over_floor);
        g_autofree char *peak = g_strdup_printf("%d", replay->peak_unavailable);
        g_autofree char *wait = g_strdup_printf("%.1f h", replay->added_wait_ms / HOUR_MS);
        g_autofree char *mixed = g_strdup_printf("%d", replay->mixed_jobs);

        table_row(table, STRATEGY_NAMES[i], finish, lost, peak, wait, mixed, NULL);
    }
    table_finish(table);
    say("%s", "");
    say_lines("", json_at(report, "notes"));
}

static bool save_page(const Simulation *simulation, const json_t *report, const char *path,
                      Error **err)
{
    const ReplayOptions *options = &simulation->options;
    g_autofree Chart *charts = g_new(Chart, simulation->replays->len);
    g_auto(GStrv) notes = json_strv_at(report, "notes");
    g_autofree char *log = g_path_get_basename(simulation->name);
    g_autofree char *title =
        g_strdup_printf("Rollouts on %d node%s of %d core%s, under %s", options->nodes,
                        plural(options->nodes), options->cores, plural(options->cores), log);

    for (unsigned i = 0; i < simulation->replays->len; i++)
        charts[i] = (Chart){STRATEGY_NAMES[i], simulation->replays->pdata[i]};

    g_autofree char *page =
        chart_page(title, notes, charts, simulation->replays->len, options->nodes);

    return write_file(path, page, "--html", err);
}

int command_simulate(const Invocation *call, Error **err)
{
    const Options *given = call->options;
    g_auto(Simulation)
        simulation = {.replays = g_ptr_array_new_with_free_func((GDestroyNotify)replay_free)};

    if (!read_cluster(given, &simulation.options, err) ||
        !load_trace(&simulation, given->trace, err) ||
        !read_start(given->start ? given->start : "30%", simulation.trace,
                    &simulation.options.start_ms, err) ||
        !read_timetable(given, simulation.trace, &simulation.options, err) ||
        !run_replays(&simulation, err))
        return EXIT_FAILED;

    g_autoptr(json_t) report = report_of(&simulation);

    if (given->html && !save_page(&simulation, report, given->html, err))
        return EXIT_FAILED;
    if (given->json)
        say_json(report);
    else
        show_report(&simulation, report);
    return EXIT_DONE;
}
