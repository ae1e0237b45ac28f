#include "agent/setup/run.h"

#include <string.h>
#include <unistd.h>

#include "agent/setup/ensure.h"
#include "common/text.h"

enum { LAST_LINES = 20, LINE_CHARS = 300, MOST_CHANGES = 500, OUTPUT_LIMIT = 16 << 20 };

Run *run_new(const Node *node, const json_t *kit)
{
    Run *run = g_new(Run, 1);

    *run = (Run){node, kit, .deadline_us = g_get_monotonic_time() + 2 * MINUTE_MS * 1000,
                 .changes = json_array(), .texts = g_string_chunk_new(4096)};
    return run;
}

void run_free(Run *run)
{
    if (!run)
        return;
    json_decref(run->changes);
    json_decref(run->failure);
    g_free(run->slurm_version);
    g_string_chunk_free(run->texts);
    g_free(run);
}

const char *run_text(Run *run, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return g_string_chunk_insert(run->texts, text);
}

const char *run_path(Run *run, const char *path)
{
    return run_text(run, "%s%s", run->node->root, path);
}

bool run_change(Run *run, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *change = g_strdup_vprintf(format, args);
    va_end(args);
    if (!run->failure && json_array_size(run->changes) < MOST_CHANGES)
        json_array_append_new(run->changes, json_text(change));
    return !run->failure && !run->dry;
}

static json_t *last_lines(const char *output)
{
    g_autoptr(GPtrArray) all = lines_split(output);
    json_t *lines = json_array();

    for (unsigned i = MAX(all->len, LAST_LINES) - LAST_LINES; i < all->len; i++) {
        g_autofree char *line = text_line(all->pdata[i], LINE_CHARS);

        json_array_append_new(lines, json_text(line));
    }
    return lines;
}

void run_fail(Run *run, const char *output, const char *remedy, const char *cause_format, ...)
{
    va_list args;

    if (run->failure)
        return;
    va_start(args, cause_format);
    g_autofree char *cause = g_strdup_vprintf(cause_format, args);
    va_end(args);
    run->failure = json_pack("{ss? so so sn sn so sb}", "stage", run->stage, "cause",
                             json_text(cause), "remedy", json_text(remedy), "script", "status",
                             "lines", last_lines(output), "rejected", false);
}

void run_set_lines(Run *run, const char *output)
{
    json_object_set_new(run->failure, "lines", last_lines(output));
}

bool run_succeeded(const Run *run, Error **err)
{
    if (run->failure)
        error_set(err, ERR_FAILED, json_text_at(run->failure, "remedy"), "%s",
                  json_text_at(run->failure, "cause"));
    return !run->failure;
}

int64_t run_left_ms(const Run *run)
{
    return (run->deadline_us - g_get_monotonic_time()) / 1000;
}

bool run_pause(const Run *run, int64_t pause_ms)
{
    if (run->failure || run_left_ms(run) < pause_ms + SECOND_MS)
        return false;
    g_usleep(pause_ms * 1000);
    return true;
}

Outcome *run_program(const Run *run, Command command)
{
    static const char *const plain[] = {"LC_ALL=C", "SYSTEMD_COLORS=0", "SYSTEMD_PAGER=", NULL};
    int64_t left_ms = MAX(run_left_ms(run), 1);

    command.timeout_ms = command.timeout_ms ? MIN(command.timeout_ms, left_ms) : left_ms;
    command.output_limit = OUTPUT_LIMIT;
    if (!command.env)
        command.env = plain;
    return process_run(&command);
}

const char *run_ask(Run *run, const char *const *argv)
{
    g_autoptr(Outcome) outcome =
        run_program(run, (Command){argv, .timeout_ms = run->node->timeout_ms});

    return outcome->status == 0 ? run_text(run, "%s", g_strstrip(outcome->out->str)) : NULL;
}

void run_fail_with(Run *run, const Outcome *outcome, const char *remedy, const char *what)
{
    const char *output = run_text(run, "%s\n%s", outcome->out->str, outcome->err->str);

    if (outcome->problem)
        run_fail(run, output, remedy, "%s", outcome->problem);
    else
        run_fail(run, output, remedy, "%s exited with status %d", what, outcome->status);
}

void run_tool(Run *run, const char *const *argv)
{
    if (run->dry || run->failure)
        return;

    g_autoptr(Outcome) outcome = run_program(run, (Command){argv});
    g_autofree char *words = g_strjoinv(" ", (char **)argv);

    if (outcome->status != 0)
        run_fail_with(run, outcome, NULL, words);
}

bool run_has_tool(const char *name)
{
    g_autofree char *path = g_find_program_in_path(name);

    return path != NULL;
}

static const char *debt_path(Run *run, const char *debt)
{
    return run_text(run, SETUP_DIR "/owed/%s", debt);
}

void run_owe(Run *run, const char *debt)
{
    if (!run_owes(run, debt))
        memo_write(run, debt_path(run, debt), "");
}

bool run_owes(Run *run, const char *debt)
{
    return node_has(run->node, debt_path(run, debt));
}

void run_settle(Run *run, const char *debt)
{
    memo_remove(run, debt_path(run, debt));
}
