#include "agent/setup/unit.h"

#include "agent/setup/ensure.h"

static bool has_property(Run *run, const char *unit, const char *name, const char *const *values)
{
    const char *value =
        run_ask(run, ARGV("systemctl", "show", "--value", "--property", name, unit));

    return value && g_strv_contains(values, value);
}

bool unit_exists(Run *run, const char *unit)
{
    return has_property(run, unit, "LoadState", ARGV("loaded"));
}

bool unit_is_active(Run *run, const char *unit)
{
    return has_property(run, unit, "ActiveState", ARGV("active", "reloading"));
}

const char *unit_journal(Run *run, const char *unit)
{
    return run_ask(run, ARGV("journalctl", "--boot", "--output=cat", "--lines=20",
                             run_text(run, "_SYSTEMD_UNIT=%s.service", unit)));
}

void units_reload(Run *run)
{
    if (!run_owes(run, DEBT_SYSTEMD))
        return;
    run_tool(run, ARGV("systemctl", "daemon-reload"));
    run_settle(run, DEBT_SYSTEMD);
}

void unit_ensure_enabled(Run *run, const char *unit)
{
    if (!run_ask(run, ARGV("systemctl", "is-enabled", unit)) && run_change(run, "enable %s", unit))
        run_tool(run, ARGV("systemctl", "enable", "--no-reload", unit));
}

/* Also lifts systemd's limit on how often it may be started. */
static void forget_failure(Run *run, const char *unit)
{
    if (!run->dry)
        outcome_free(run_program(run, (Command){ARGV("systemctl", "reset-failed", unit)}));
}

bool unit_ensure_running(Run *run, const char *unit)
{
    units_reload(run);
    unit_ensure_enabled(run, unit);

    bool active = unit_is_active(run, unit);
    const char *verb = active ? "restart" : "start";

    if ((active && !run_owes(run, unit)) || !run_change(run, "%s %s", verb, unit))
        return false;
    forget_failure(run, unit);

    g_autoptr(Outcome) outcome = run_program(run, (Command){ARGV("systemctl", verb, unit)});

    /* A unit whose condition fails is passed over without an error. */
    if (outcome->status != 0 || !unit_is_active(run, unit)) {
        const char *journal = unit_journal(run, unit);

        run_fail(run, journal && *journal ? journal : outcome->err->str,
                 run_text(run, "See \"systemctl status %s\" on the machine.", unit),
                 "%s did not start", unit);
    }
    run_settle(run, unit);
    return true;
}

void unit_ensure_stopped(Run *run, const char *unit)
{
    if (has_property(run, unit, "ActiveState", ARGV("failed")))
        forget_failure(run, unit);
    else if (has_property(run, unit, "ActiveState", ARGV("active", "activating")) &&
             run_change(run, "stop %s", unit))
        run_tool(run, ARGV("systemctl", "stop", unit));
}

const char *unit_gate(Run *run, const char *unit)
{
    return run_text(run, SETUP_DIR "/open/%s", unit);
}

bool unit_gate_is_open(Run *run, const char *unit)
{
    return node_has(run->node, unit_gate(run, unit));
}

void unit_open_gate(Run *run, const char *unit)
{
    if (!unit_gate_is_open(run, unit))
        memo_write(run, unit_gate(run, unit), "");
}
