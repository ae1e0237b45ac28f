/* An upgrade's record, as plain text for a change ticket. */
#include "cli/cli.h"

#include "cli/output.h"
#include "common/hostlist.h"
#include "common/text.h"

static void add_deed(Table *table, const json_t *record, const char *label, const char *time,
                     const char *who)
{
    g_autofree char *when = local_time(record, time, "%F %T %Z");
    g_autofree char *line = who && json_at(record, who)
                                ? g_strdup_printf("%s, by %s", when, shown(record, who))
                                : g_strdup(when);

    table_row(table, label, line, NULL);
}

static void show_heading(const json_t *record)
{
    Table *table = table_new("  ", NULL);
    g_auto(GStrv) waivers = json_strv_at(record, "waivers");
    g_auto(GStrv) left = json_strv_at(record, "still_on_old_image");
    g_autofree char *waived = g_strjoinv(", ", waivers);
    g_autofree char *range = hostlist_compress(left);

    say("Upgrade %d of cluster %s, pool %s", (int)json_int_at(record, "id"),
        shown(record, "cluster"), shown(record, "pool"));
    table_row(table, "Ticket", shown(record, "ticket"), NULL);
    table_row(table, "Image", shown(record, "image"), NULL);
    table_row(table, "Result", shown(record, "state"), NULL);
    if (json_at(record, "trouble"))
        table_row(table, "Cause", shown(record, "trouble"), NULL);
    add_deed(table, record, "Asked", "started_at", "asked_by");
    add_deed(table, record, "Approved", "approved_at", "approved_by");
    add_deed(table, record, "Ended", "ended_at", NULL);
    table_row(table, "Max unavailable", shown(record, "plan.options.max_unavailable"), NULL);
    table_row(table, "Pace", shown(record, "pace"), NULL);
    if (json_at(record, "hours"))
        table_row(table, "Hours", shown(record, "hours"), NULL);
    if (json_at(record, "window"))
        add_deed(table, record, "Window", "window", NULL);
    if (json_at(record, "by"))
        add_deed(table, record, "Deadline", "by", NULL);
    table_row(table, "Jobs across images",
              json_bool_at(record, "allow_mixed") ? "allowed" : "not allowed", NULL);
    JSON_EACH (job, json_at(record, "long_jobs")) {
        g_autofree char *line = g_strdup_printf("%s of %s: %s", shown(job, "id"),
                                                shown(job, "user"), shown(job, "step"));

        table_row(table, "Long job", line, NULL);
    }
    table_row(table, "Waivers", *waived ? waived : "none", NULL);
    JSON_EACH (change, json_at(record, "plan.pending_changes"))
        table_row(table, "Came along", shown(change, "change"), NULL);
    table_row(table, "Still on the old image", *range ? range : "none", NULL);
    table_finish(table);
}

static void show_evidence(const char *label, const json_t *evidence)
{
    g_autoptr(GString) passed = g_string_new(NULL);

    if (!evidence)
        return;
    JSON_EACH (check, json_at(evidence, "checks")) {
        if (text_equal(shown(check, "status"), "pass"))
            g_string_append_printf(passed, " %s", shown(check, "name"));
    }
    say("  %-7s %s", label, shown(evidence, "image"));
    say("          %s, kernel %s", shown(evidence, "os_release"), shown(evidence, "kernel"));
    say("          passed:%s", passed->len ? passed->str : " none");
    JSON_EACH (check, json_at(evidence, "checks")) {
        if (text_equal(shown(check, "status"), "fail") ||
            text_equal(shown(check, "status"), "pending"))
            say("          %s failed: %s", shown(check, "name"), shown(check, "detail"));
    }
}

static void show_stop(const json_t *stop)
{
    g_autofree char *from = local_time(stop, "started_at", "%F %T");
    g_autofree char *to = local_time(stop, "ended_at", "%F %T");

    say("  Pit stop %d, %s to %s: %s", (int)json_int_at(stop, "id"), from, to,
        shown(stop, "summary"));
    if (json_at(stop, "latest_model_applied"))
        say("          latestModelApplied was %s, then %s",
            json_bool_at(stop, "latest_model_applied.before") ? "true" : "false",
            json_bool_at(stop, "latest_model_applied.after") ? "true" : "false");
    if (json_at(stop, "failure"))
        say("          %s failed: %s", shown(stop, "failure.check"), shown(stop, "failure.detail"));
    if (json_at(stop, "held_for"))
        say("          it was held for %s: %s", shown(stop, "held_for.check"),
            shown(stop, "held_for.detail"));
    if (json_at(stop, "at_fault"))
        say("          at fault: %s", shown(stop, "at_fault"));
    if (json_at(stop, "not_probed"))
        say("          no probe job ran: %s", shown(stop, "not_probed"));
    say_lines("          logs: ", json_at(stop, "logs"));
}

void show_record(const json_t *record)
{
    show_heading(record);
    show_outcome(record);
    JSON_EACH (node, json_at(record, "nodes")) {
        const char *state =
            text_equal(shown(node, "state"), "waiting") ? "on the old image" : shown(node, "state");

        say("\n%s (VM %s)%s: %s%s%s", shown(node, "name"), shown(node, "vm_id"),
            json_bool_at(node, "canary") ? ", a canary" : "", state,
            json_at(node, "note") ? "; " : "", json_at(node, "note") ? shown(node, "note") : "");
        show_evidence("Before", json_at(node, "before"));
        show_evidence("After", json_at(node, "after"));
        JSON_EACH (stop, json_at(node, "pit_stops"))
            show_stop(stop);
    }
    say("\nDecisions");
    JSON_EACH (event, json_at(record, "events")) {
        if (!json_at(event, "node") || text_equal(shown(event, "kind"), "waived"))
            show_event(event, true);
    }
}
