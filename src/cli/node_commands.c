/* pitcrew node ... */
#include "cli/cli.h"

#include "cli/client.h"
#include "cli/output.h"
#include "common/hostlist.h"
#include "common/text.h"

/* Follows the nodes' events until each has been reopened or held again. */
static int await_verdicts(const Invocation *call, json_t *reply, int64_t after, Error **err)
{
    g_auto(GStrv) names = json_strv_at(reply, "nodes");
    json_t *verdicts = json_object();
    int status = EXIT_DONE;

    json_object_set_new(reply, "verdicts", verdicts);
    while (json_object_size(verdicts) < g_strv_length(names)) {
        g_autoptr(json_t) events = next_events(call->operands[0], after, err);

        if (!events)
            return EXIT_FAILED;
        JSON_EACH (event, events) {
            const char *node = json_text_at(event, "node"), *kind = json_text_at(event, "kind");

            after = json_int_at(event, "id");
            if (!text_listed(names, node))
                continue;
            if (!call->options->json)
                show_event(event, false);
            if (text_equal(kind, "opened") || text_equal(kind, "held"))
                json_object_set_new(verdicts, node, json_text(kind));
            if (text_equal(kind, "held"))
                status = EXIT_FAILED;
        }
    }
    return status;
}

int command_node_resume(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    g_autoptr(json_t) body =
        json_pack("{so so}", "nodes", json_text(call->operands[1]), "waive", waivers_of(options));
    int64_t after = 0;
    g_autoptr(json_t) reply = change_noting(call, "/nodes/resume", body, show_changes, &after, err);
    int status = reply && options->wait && !options->dry_run
                     ? await_verdicts(call, reply, after, err)
                     : EXIT_DONE;

    if (reply && !*err && options->json)
        say_json(reply);
    else if (reply && !options->wait && !options->dry_run)
        say("Follow it with `pitcrew events %s --follow`.", call->operands[0]);
    return status;
}

int command_node_trust(const Invocation *call, Error **err)
{
    g_autoptr(json_t) body = json_pack("{so}", "nodes", json_text(call->operands[1]));
    g_autoptr(json_t) reply =
        change(call, call->operands[0], "/nodes/trust", body, show_changes, err);

    if (reply && call->options->json)
        say_json(reply);
    return EXIT_DONE;
}

/* Checks */

static bool has_finding(const json_t *check)
{
    const char *status = shown(check, "status"), *fault = json_text_at(check, "fault");

    return (fault && !text_equal(fault, "none")) ||
           (!text_equal(status, "pass") && !text_equal(status, "skip"));
}

/* Findings, and measurements. */
static void show_findings(const json_t *checks)
{
    JSON_EACH (check, checks) {
        if (has_finding(check) || json_number_value(json_at(check, "value")) > 0)
            say("  %s (%s): %s", shown(check, "name"), shown(check, "status"),
                shown(check, "detail"));
        if (has_finding(check) && json_at(check, "fault"))
            say("      fault: %s; action: %s", shown(check, "fault"), shown(check, "action"));
    }
}

static char *names_with(const json_t *checks, const char *status)
{
    g_auto(GStrv) names = g_new0(char *, 1);

    JSON_EACH (check, checks) {
        if (text_equal(shown(check, "status"), status))
            text_append(&names, shown(check, "name"));
    }
    return g_strjoinv(", ", names);
}

static bool is_unremarkable(const json_t *node)
{
    JSON_EACH (check, json_at(node, "checks")) {
        if (has_finding(check))
            return false;
    }
    return text_equal(shown(node, "result"), "pass");
}

/* Healthy nodes that passed the same checks share a line. */
static void show_checkup(const json_t *reply)
{
    g_autoptr(json_t) healthy = json_object();
    const char *passed = NULL;
    json_t *group = NULL;

    JSON_EACH (node, json_at(reply, "nodes")) {
        g_autofree char *names = names_with(json_at(node, "checks"), "pass");

        if (is_unremarkable(node)) {
            if (!json_object_get(healthy, names))
                json_object_set_new(healthy, names, json_pack("{s[]}", "nodes"));
            json_array_append(json_at(json_object_get(healthy, names), "nodes"),
                              json_at(node, "name"));
            continue;
        }
        g_autofree char *result = g_ascii_strup(shown(node, "result"), -1);

        say("%s: %s%s%s", shown(node, "name"), text_equal(result, "PASS") ? "pass" : result,
            json_at(node, "note") ? "; " : "", json_at(node, "note") ? shown(node, "note") : "");
        show_findings(json_at(node, "checks"));
        if (json_at(node, "repair") && !text_equal(result, "UNCHECKED"))
            say("  It is under repair: %s", shown(node, "repair"));
    }
    json_object_foreach (healthy, passed, group) {
        g_auto(GStrv) names = json_strv_at(group, "nodes");
        g_autofree char *range = hostlist_compress(names);

        say("%s: pass (%s)", range, passed);
    }
}

/* Pit stops on request */

static bool has_settled(const json_t *progress)
{
    JSON_EACH (repair, json_at(progress, "repairs")) {
        if (!json_at(repair, "ended") && !text_equal(shown(repair, "stage"), "held"))
            return false;
    }
    return !json_at(progress, "group") || json_at(progress, "group.ended");
}

/* A deep check that found a fault has failed, even if that was then repaired. */
static bool has_succeeded(const json_t *progress, bool cancelling)
{
    const json_t *group = json_at(progress, "group");

    JSON_EACH (repair, json_at(progress, "repairs")) {
        const char *result = shown(repair, "result");

        if (cancelling && text_equal(result, "withdrawn"))
            continue;
        if ((!text_equal(result, "repaired") && !text_equal(result, "replaced")) ||
            (group && json_array_size(json_at(repair, "done")) > 0))
            return false;
    }
    return !json_at(group, "failure");
}

static void show_results(const json_t *progress)
{
    say("%s", "");
    JSON_EACH (repair, json_at(progress, "repairs")) {
        say("%s: %s%s", shown(repair, "node"), json_at(repair, "ended") ? "" : "HELD; ",
            shown(repair, "why"));
        show_findings(json_at(repair, "checks"));
    }
    if (json_at(progress, "group"))
        say("Deep check: %s", shown(progress, "group.why"));
}

static char *progress_path(const json_t *reply)
{
    GString *path = g_string_new("/repairs/requested?ids=");

    JSON_EACH (id, json_at(reply, "ids"))
        g_string_append_printf(path, "%" JSON_INTEGER_FORMAT ",", json_integer_value(id));
    return g_string_free(g_string_truncate(path, path->len - 1), FALSE);
}

/* Shows the nodes' events until each repair has ended or is held. The events are read last, so
 * that none of those that led there is missed. */
static json_t *await_repairs(const Invocation *call, const json_t *reply, int64_t after,
                             Error **err)
{
    g_auto(GStrv) names = json_strv_at(reply, "nodes");
    g_autofree char *path = progress_path(reply);

    while (true) {
        g_autoptr(json_t) progress = client_get_patiently(call->operands[0], path, err);
        g_autoptr(json_t) events = progress ? next_events(call->operands[0], after, err) : NULL;

        if (!events)
            return NULL;
        JSON_EACH (event, events) {
            after = json_int_at(event, "id");
            if (!call->options->json &&
                (!json_at(event, "node") || text_listed(names, shown(event, "node"))))
                show_event(event, false);
        }
        if (has_settled(progress))
            return g_steal_pointer(&progress);
    }
}

static int request_repairs(const Invocation *call, const char *path, Error **err)
{
    const Options *options = call->options;
    g_autoptr(json_t) body = json_pack("{so}", "nodes", json_text(call->operands[1]));
    int64_t after = 0;
    g_autoptr(json_t) reply = change_noting(call, path, body, show_changes, &after, err);
    g_autoptr(json_t) progress =
        reply && options->wait && !options->dry_run ? await_repairs(call, reply, after, err) : NULL;

    if (*err)
        return EXIT_FAILED;
    if (progress)
        json_object_update(reply, progress);
    if (options->json)
        say_json(reply);
    else if (progress)
        show_results(progress);
    else if (!options->dry_run)
        say("Follow it with `pitcrew repair status %s`.", call->operands[0]);
    return !progress || has_succeeded(progress, text_equal(call->verb, "cancel")) ? EXIT_DONE
                                                                                  : EXIT_FAILED;
}

int command_node_repair(const Invocation *call, Error **err)
{
    g_autofree char *path = g_strconcat("/nodes/", call->verb, NULL);

    return request_repairs(call, path, err);
}

int command_node_check(const Invocation *call, Error **err)
{
    const Options *options = call->options;

    if (options->deep)
        return request_repairs(call, "/nodes/deep-check", err);

    g_autoptr(json_t) body =
        json_pack("{so sb}", "nodes", json_text(call->operands[1]), "dry_run", options->dry_run);
    g_autoptr(json_t) reply = client_call(call->operands[0], "/nodes/check", body, err);

    if (reply)
        (options->json ? say_json : options->dry_run ? show_changes : show_checkup)(reply);
    return options->dry_run || json_bool_at(reply, "healthy") ? EXIT_DONE : EXIT_FAILED;
}
