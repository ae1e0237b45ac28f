/* pitcrew upgrade ... */
#include "cli/cli.h"

#include <string.h>

#include "cli/client.h"
#include "cli/files.h"
#include "cli/output.h"
#include "common/file.h"

enum { MOST_PLAN_BYTES = 30 << 20 };

static json_t *plan_request(const Options *options)
{
    return json_pack("{so so so so sb so so so so so so so so so sb}", "image",
                     json_text(options->image), "pool", json_text(options->pool), "max_unavailable",
                     json_text(options->max_unavailable), "pace", json_text(options->pace),
                     "auto_approve", options->auto_approve, "soak", json_text(options->soak),
                     "ticket", json_text(options->ticket), "expect_kernel",
                     json_text(options->expect_kernel), "exclude", json_text(options->exclude),
                     "waive", waivers_of(options), "max_wait", json_text(options->max_wait), "by",
                     json_text(options->by), "at", json_text(options->at), "hours",
                     json_text(options->hours), "allow_mixed", options->allow_mixed);
}

static bool is_refused(const json_t *plan)
{
    return json_array_size(json_at(plan, "refusals")) > 0;
}

static bool save_plan(const json_t *plan, const char *path, Error **err)
{
    g_autofree char *text = json_format(plan, true);
    g_autofree char *lines = g_strconcat(text, "\n", NULL);

    return write_file(path, lines, "--out", err);
}

int command_upgrade_plan(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    g_autoptr(json_t) request = plan_request(options);
    g_autoptr(json_t) plan = client_call(call->operands[0], "/upgrade/plan", request, err);

    if (!plan || (options->out && !is_refused(plan) && !save_plan(plan, options->out, err)))
        return EXIT_FAILED;
    (options->json ? say_json : show_plan)(plan);
    if (options->out && !options->json && !is_refused(plan))
        say("Saved. Start it with `pitcrew upgrade start %s --plan %s`.", call->operands[0],
            options->out);
    return is_refused(plan) ? EXIT_UNSAFE : EXIT_DONE;
}

/* The saved plan, made again as things are now. Who approves and which ticket it is under may
 * still be said; anything else would make it another plan. */
static json_t *renew_plan(const Invocation *call, Error **err)
{
    const Options *options = call->options;

    if (options->image || options->pool || options->max_unavailable || options->pace ||
        options->soak || options->expect_kernel || options->exclude || options->waive ||
        options->max_wait || options->by || options->at || options->hours || options->allow_mixed) {
        error_set(err, ERR_INVALID, "Give the other options to `pitcrew upgrade plan`.",
                  "a saved plan takes only --auto-approve and --ticket");
        return NULL;
    }
    g_autofree char *text = file_read_text(options->plan, MOST_PLAN_BYTES, err);
    json_t *saved = text ? json_parse(text, strlen(text), options->plan, err) : NULL;
    g_autoptr(json_t) body = saved ? json_pack("{so sb}", "plan", saved, "dry_run", true) : NULL;

    if (options->auto_approve)
        json_object_set_new(json_at(saved, "options"), "auto_approve", json_true());
    if (options->ticket)
        json_object_set_new(json_at(saved, "options"), "ticket", json_text(options->ticket));
    return body ? client_call(call->operands[0], "/upgrade/start", body, err) : NULL;
}

static int report_or_watch(const Invocation *call, const json_t *reply, int64_t after_event,
                           Error **err)
{
    if (call->options->wait && !call->options->dry_run && json_at(reply, "id"))
        return watch_upgrade(call, after_event, err);
    if (call->options->json)
        say_json(reply);
    else if (!call->options->dry_run)
        say("The upgrade's state is now %s. Follow it with `pitcrew upgrade watch %s`.",
            shown(reply, "state"), call->operands[0]);
    return EXIT_DONE;
}

int command_upgrade_start(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    const char *cluster = call->operands[0];
    g_autoptr(json_t) request = plan_request(options);
    g_autoptr(json_t) plan =
        options->plan ? renew_plan(call, err) : client_call(cluster, "/upgrade/plan", request, err);
    bool stops_here = is_refused(plan) || options->dry_run || json_bool_at(plan, "nothing_to_do");
    int64_t after_event = 0;

    if (!plan)
        return EXIT_FAILED;
    if (!options->json)
        show_plan(plan);
    else if (stops_here)
        say_json(plan);
    else if (!options->yes)
        say_aside(show_plan, plan);
    if (stops_here)
        return is_refused(plan) ? EXIT_UNSAFE : EXIT_DONE;
    if (!confirm(options, err) || !latest_event(cluster, &after_event, err))
        return EXIT_FAILED;

    g_autoptr(json_t) body = json_pack("{sO}", "plan", plan);
    g_autoptr(json_t) reply = client_call(cluster, "/upgrade/start", body, err);

    return reply ? report_or_watch(call, reply, after_event, err) : EXIT_FAILED;
}

int command_upgrade_control(const Invocation *call, Error **err)
{
    g_autofree char *path = g_strconcat("/upgrade/", call->verb, NULL);
    g_autoptr(json_t) body =
        json_pack("{so so sb}", "max_unavailable", json_text(call->options->max_unavailable),
                  "waive", waivers_of(call->options), "allow_mixed", call->options->allow_mixed);
    int64_t after_event = 0;
    g_autoptr(json_t) reply = change_noting(call, path, body, show_changes, &after_event, err);

    return reply ? report_or_watch(call, reply, after_event, err) : EXIT_FAILED;
}

int command_upgrade_status(const Invocation *call, Error **err)
{
    g_autoptr(json_t) progress = client_call(call->operands[0], "/upgrade", NULL, err);

    if (progress && call->options->json)
        say_json(progress);
    else if (progress)
        show_progress(call->operands[0], progress, true);
    return EXIT_DONE;
}

int command_upgrade_watch(const Invocation *call, Error **err)
{
    int64_t after_event = 0;

    return latest_event(call->operands[0], &after_event, err)
               ? watch_upgrade(call, after_event, err)
               : EXIT_FAILED;
}

int command_upgrade_record(const Invocation *call, Error **err)
{
    g_autofree char *path = client_query("/upgrade/record", "id", call->options->id);

    return look(call, path, show_record, err);
}
