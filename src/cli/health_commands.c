/* repair status, repair reset, jobs, node history and notify test. */
#include "cli/cli.h"

#include "cli/client.h"
#include "cli/output.h"
#include "common/text.h"
#include "core/image.h"
#include "report/repair_text.h"

#define WHEN "%F %T"

/* Repairs */

static void show_repairs(const char *heading, const json_t *repairs)
{
    if (json_array_size(repairs) > 0)
        say("\n%s:", heading);
    JSON_EACH (repair, repairs) {
        g_autofree char *time = local_time(repair, "started", WHEN);
        g_autofree char *reason = repair_reason(repair);

        say("  %s  %s  %s", time, shown(repair, "node"), reason);
        say("      [%s] %s", repair_state(repair), repair_why(repair));
    }
}

static void show_mode(const json_t *status)
{
    const char *mode = shown(status, "mode");

    if (text_equal(mode, "auto"))
        say("Mode: auto. Bad hosts are %s to Azure, and VMs are %s.",
            json_bool_at(status, "report") ? "reported" : "not reported",
            json_bool_at(status, "replace") ? "replaced as a last resort" : "never given up");
    else
        say("Mode: %s. Nodes are %s unless you ask; `repair.mode: auto` changes that.", mode,
            text_equal(mode, "off") ? "neither checked nor repaired"
                                    : "checked, but none is closed or repaired");
}

void show_breaker(const json_t *breaker, const char *cluster)
{
    g_autofree char *since = local_time(breaker, "since", WHEN);

    say("Breaker: OPEN since %s: %s", since, shown(breaker, "why"));
    say("  No node is repaired until you run `pitcrew repair reset %s`.", cluster);
}

static void show_messages(const json_t *webhooks)
{
    say(json_array_size(webhooks) ? "\nMessages:"
                                  : "\nMessages: none are sent; the cluster file has no `notify`.");
    JSON_EACH (webhook, webhooks) {
        g_autofree char *sent = local_time(webhook, "last_success", WHEN);

        say("  %s (%s): %d queued, %d given up, last sent %s", shown(webhook, "name"),
            shown(webhook, "format"), (int)json_int_at(webhook, "queued"),
            (int)json_int_at(webhook, "given_up"),
            json_at(webhook, "last_success") ? sent : "never");
        if (json_at(webhook, "last_error")) {
            g_autofree char *failed = local_time(webhook, "last_failure", WHEN);

            say("      last failed %s: %s", failed, shown(webhook, "last_error"));
        }
    }
}

static void show_repair_status(const json_t *status)
{
    show_mode(status);
    if (json_bool_at(status, "breaker.open"))
        show_breaker(json_at(status, "breaker"), shown(status, "cluster"));
    else
        say("Breaker: closed.");
    if (json_at(status, "group"))
        say("Deep check: %s", shown(status, "group.why"));
    if (json_array_size(json_at(status, "repairs")) == 0)
        say("No repair is under way.");
    show_repairs("Under way", json_at(status, "repairs"));
    if (json_array_size(json_at(status, "sick")) > 0)
        say("\nIn trouble, and not under repair:");
    JSON_EACH (node, json_at(status, "sick"))
        say("  %s  %s", shown(node, "node"), shown(node, "trouble"));
    show_repairs("Only observed", json_at(status, "observed"));
    show_repairs("Ended", json_at(status, "ended"));
    if (json_array_size(json_at(status, "lemons")) > 0)
        say("\nLemons, on which several users' jobs have failed while the checks passed:");
    JSON_EACH (node, json_at(status, "lemons")) {
        g_auto(GStrv) names = json_strv_at(node, "users");
        g_autofree char *users = g_strjoinv(", ", names);

        say("  %s  jobs of %s", shown(node, "node"), users);
    }
    show_messages(json_at(status, "messages"));
}

int command_repair_status(const Invocation *call, Error **err)
{
    return look(call, "/repairs", show_repair_status, err);
}

int command_repair_reset(const Invocation *call, Error **err)
{
    g_autoptr(json_t) body = json_object();
    g_autoptr(json_t) reply =
        change(call, call->operands[0], "/repairs/reset", body, show_changes, err);

    if (reply && call->options->json)
        say_json(reply);
    else if (reply && !json_bool_at(reply, "needless") && !call->options->dry_run)
        say("The breaker is closed.");
    return EXIT_DONE;
}

/* Failed jobs and history */

static char *job_verdict(const json_t *job)
{
    if (json_at(job, "culprit"))
        return g_strdup_printf("%s on %s", shown(job, "fault"), shown(job, "culprit"));
    return g_strdup(text_equal(shown(job, "step"), "diagnosing") ? "being diagnosed"
                                                                 : shown(job, "fault"));
}

static void show_jobs(const json_t *jobs)
{
    if (json_array_size(jobs) == 0) {
        say("No failed job has been seen.");
        return;
    }
    Table *table = table_new("", "TIME\tJOB\tUSER\tSTATE\tEXIT\tNODES\tFAULT\tWHAT BECAME OF IT");

    JSON_EACH (job, jobs) {
        g_autofree char *time = local_time(job, "time", WHEN), *verdict = job_verdict(job);

        table_row(table, time, shown(job, "job"), shown(job, "user"), shown(job, "state"),
                  shown(job, "exit_code"), shown(job, "nodes"), verdict, shown(job, "action"),
                  NULL);
    }
    table_finish(table);
}

int command_jobs(const Invocation *call, Error **err)
{
    g_autofree char *path = client_query("/jobs", "limit", call->options->limit);

    return look(call, path, show_jobs, err);
}

static char *describe_entry(const json_t *entry)
{
    const json_t *job = json_at(entry, "job"), *repair = json_at(entry, "repair"),
                 *upgrade = json_at(entry, "upgrade");

    if (job) {
        g_autofree char *verdict = job_verdict(job);

        return g_strdup_printf("%s of %s, %s (fault: %s); %s", shown(job, "job"),
                               shown(job, "user"), shown(job, "state"), verdict,
                               shown(job, "action"));
    }
    if (repair) {
        g_autofree char *reason = repair_reason(repair), *course = repair_course(repair);

        /* Only for a fault does the reason tell why it was held. */
        if (json_at(repair, "asked_by") &&
            !text_listed((char *[]){"repaired", "replaced", NULL}, shown(repair, "result")))
            return g_strdup_printf("%s (%s): %s", course, reason, repair_why(repair));
        return g_strdup_printf("%s (%s)", course, reason);
    }
    return g_strdup_printf("%s %s: %s%s%s",
                           text_equal(shown(upgrade, "purpose"), "restore") ? "back to" : "to",
                           image_version(json_text_at(upgrade, "image")),
                           shown(upgrade, json_at(upgrade, "result") ? "result" : "step"),
                           json_at(upgrade, "detail") ? ", after " : "",
                           json_at(upgrade, "detail") ? shown(upgrade, "detail") : "");
}

static void show_entries(const json_t *node)
{
    Table *table = table_new("  ", "TIME\tVM\tKIND\tWHAT");

    JSON_EACH (entry, json_at(node, "entries")) {
        const json_t *subject = json_at(entry, shown(entry, "kind"));
        g_autofree char *time = local_time(entry, "time", WHEN), *what = describe_entry(entry);
        g_autofree char *vm = g_strndup(shown(subject, "vm_id"), SHORT_VM_ID);

        if (json_at(subject, "node") && !text_equal(shown(subject, "node"), shown(node, "name")))
            text_setf(&what, "%s, as %s on host %s", what, shown(subject, "node"),
                      shown(subject, "host"));
        table_row(table, time, vm, shown(entry, "kind"), what, NULL);
    }
    table_finish(table);
}

static void show_history(const json_t *history)
{
    const char *gap = "";

    JSON_EACH (node, json_at(history, "nodes")) {
        say("%s%s", gap, shown(node, "name"));
        JSON_EACH (vm, json_at(node, "vms"))
            say("  %s VM %s%s%s%s", json_bool_at(vm, "present") ? "is" : "was", shown(vm, "vm_id"),
                json_at(vm, "host") ? " on host " : "",
                json_at(vm, "host") ? shown(vm, "host") : "",
                json_bool_at(vm, "lemon") ? ", a lemon" : "");
        if (json_array_size(json_at(node, "entries")) > 0)
            show_entries(node);
        else
            say("  It has had no repair, failed job or upgrade.");
        if (json_int_at(node, "omitted"))
            say("  And %d before these; raise --limit to see more.",
                (int)json_int_at(node, "omitted"));
        gap = "\n";
    }
}

int command_node_history(const Invocation *call, Error **err)
{
    g_autofree char *of_nodes = client_query("/nodes/history", "nodes", call->operands[1]);
    g_autofree char *path = client_query(of_nodes, "limit", call->options->limit);

    return look(call, path, show_history, err);
}

/* Messages */

int command_notify_test(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    g_autoptr(json_t) body =
        json_pack("{so sb}", "webhook", json_text(options->webhook), "dry_run", options->dry_run);
    g_autoptr(json_t) reply = client_call(call->operands[0], "/notify/test", body, err);
    int status = EXIT_DONE;

    if (reply)
        (options->json ? say_json : show_changes)(reply);
    JSON_EACH (result, json_at(reply, "webhooks")) {
        bool delivered = json_bool_at(result, "delivered");

        if (!delivered)
            status = EXIT_FAILED;
        if (options->json)
            continue;
        say("%s (%s): %s%s", shown(result, "name"), shown(result, "format"),
            delivered ? "accepted" : "FAILED: ", delivered ? "" : shown(result, "error"));
        if (json_at(result, "remedy"))
            say("  %s", shown(result, "remedy"));
    }
    return status;
}
