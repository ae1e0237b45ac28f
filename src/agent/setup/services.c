/* services.c - slurmctld and slurmd
 *
 * Jobs outlive a restart of either. A controller that will not run with a kit's files gets back the
 * last ones that it did run with.
 */
#include <string.h>
#include <sys/stat.h>

#include "agent/setup/stages.h"
#include "agent/setup/unit.h"
#include "common/each.h"

#define ACCEPTED_FILE SETUP_DIR "/accepted.json"
#define CONTROLLER_PATIENCE_MS (2 * MINUTE_MS)

typedef struct {
    const char *path;
    off_t size;
} LogMark;

static LogMark log_mark(Run *run, const char *daemon)
{
    const char *path = run_text(run, SLURM_LOGS "/%s.log", daemon);
    struct stat status;

    return (LogMark){path, stat(run_path(run, path), &status) == 0 ? status.st_size : 0};
}

/* Puts the errors that a daemon has logged since the mark in place of a failure's lines. A daemon
 * that dies of them leaves none in the journal, unless it had yet to open its log. */
static void explain_failure(Run *run, const char *daemon, LogMark mark)
{
    const char *tail = run->failure ? memo_read_tail(run, mark.path) : NULL;

    if (!tail)
        return;

    off_t added = log_mark(run, daemon).size - mark.size, length = (off_t)strlen(tail);
    g_autoptr(GPtrArray) lines = lines_split(tail + length - CLAMP(added, 0, length));
    g_autoptr(GString) errors = g_string_new(NULL);

    EACH (const char, line, lines) {
        const char *text = strstr(line, "] ");

        if (text && (g_str_has_prefix(text, "] error: ") || g_str_has_prefix(text, "] fatal: ")))
            g_string_append_printf(errors, "%s\n", text + strlen("] "));
    }
    if (errors->len > 0)
        run_set_lines(run, errors->str);
}

/* scontrol tries a closed port for a long while, so each try is cut short to look at the unit. */
static void await_controller(Run *run)
{
    int64_t give_up_us = g_get_monotonic_time() + CONTROLLER_PATIENCE_MS * 1000;

    for (int64_t try_ms = SECOND_MS; !run->failure; try_ms = MIN(try_ms * 2, 10 * SECOND_MS)) {
        g_autoptr(Outcome) ping =
            run_program(run, (Command){ARGV("scontrol", "ping"), .timeout_ms = try_ms});

        if (strstr(ping->out->str, "is UP"))
            return;
        if (!unit_is_active(run, "slurmctld") || g_get_monotonic_time() > give_up_us ||
            !run_pause(run, 100))
            run_fail(run, unit_journal(run, "slurmctld"), "See " SLURM_LOGS " on the scheduler.",
                     "slurmctld does not run");
    }
}

static void run_controller(Run *run)
{
    LogMark mark = log_mark(run, "slurmctld");

    unit_open_gate(run, "slurmctld");

    bool started = unit_ensure_running(run, "slurmctld");

    if (!started && run_owes(run, DEBT_RECONFIGURE) && run_change(run, "reconfigure slurmctld")) {
        run_tool(run, ARGV("scontrol", "reconfigure"));
        started = true;
    }
    if (started)
        await_controller(run);
    explain_failure(run, "slurmctld", mark);
    run_settle(run, DEBT_RECONFIGURE);
}

/* A project may call Slurm, so a new disk's controller is started first. It may also bring what the
 * controller needs, such as job_submit.lua, so only the last stage insists. */
void stage_controller(Run *run)
{
    if (run->dry || json_array_size(json_at(run->kit, "projects")) == 0 ||
        unit_gate_is_open(run, "slurmctld"))
        return;
    run_controller(run);
    g_clear_pointer(&run->failure, json_decref);
}

static void restore_accepted_files(Run *run)
{
    g_autoptr(json_t) accepted = memo_read_json(run->node, ACCEPTED_FILE);

    if (!accepted || json_equal(accepted, json_at(run->kit, "files")))
        return;

    g_autoptr(json_t) rejection = g_steal_pointer(&run->failure);

    files_apply(run, accepted);
    run_owe(run, "slurmctld");
    run_controller(run);
    /* If it fails with those too, the new files were not the trouble. */
    if (run->failure)
        return;
    json_object_set_new(rejection, "rejected", json_true());
    json_object_set_new(
        rejection, "cause",
        json_string("slurmctld rejected the new configuration, and has the old one back"));
    json_object_set_new(rejection, "remedy", json_string("Correct the lines that it names."));
    run->failure = g_steal_pointer(&rejection);
}

static void ensure_controller(Run *run)
{
    if (run->failure)
        return;
    run_controller(run);
    if (run->failure && !run->dry)
        restore_accepted_files(run);
    else if (json_at(run->kit, "files"))
        memo_write_json(run, ACCEPTED_FILE, json_at(run->kit, "files"));
}

static void ensure_slurmd(Run *run)
{
    LogMark mark = log_mark(run, "slurmd");

    if (!unit_ensure_running(run, "slurmd") && run_owes(run, DEBT_RECONFIGURE) &&
        run_change(run, "reconfigure slurmd"))
        run_tool(run, ARGV("systemctl", "reload", "slurmd"));
    explain_failure(run, "slurmd", mark);
    run_settle(run, DEBT_RECONFIGURE);
}

void stage_services(Run *run)
{
    unit_ensure_enabled(run, BOOT_UNIT);
    /* Only forgets a failure at boot, which this run has made good. */
    if (run_ask(run, ARGV("systemctl", "is-failed", BOOT_UNIT)))
        unit_ensure_stopped(run, BOOT_UNIT);
    if (kit_has_role(run->kit, "scheduler"))
        ensure_controller(run);
    else
        unit_ensure_stopped(run, "slurmctld");
    if (unit_gate_is_open(run, "slurmd"))
        ensure_slurmd(run);
    else
        unit_ensure_stopped(run, "slurmd");
}

/* The image's own, without their quotes. */
static const char *usual_options(Run *run)
{
    const char *text = memo_read(run, "/etc/default/slurmd");
    g_autofree char *options =
        field_text(text ? text : memo_read(run, "/etc/sysconfig/slurmd"), "SLURMD_OPTIONS", '=');

    return run_text(run, "%s", options ? g_strdelimit(options, "\"'", ' ') : "");
}

/* slurmctld waits for a node that booted after it was resumed, which this VM may not have; -b says
 * that it did. At any later start, that would end the node's jobs. */
void services_admit(Run *run)
{
    bool first = !unit_gate_is_open(run, "slurmd");

    if (first)
        memo_write(run, FIRST_START_FILE,
                   run_text(run, "SLURMD_OPTIONS=-b %s\n", usual_options(run)));
    unit_open_gate(run, "slurmd");
    ensure_slurmd(run);

    /* Even after a failure. */
    g_autoptr(Run) cleanup = run_new(run->node, run->kit);

    memo_remove(cleanup, FIRST_START_FILE);
    if (first && run->failure)
        memo_remove(cleanup, unit_gate(cleanup, "slurmd"));
}
