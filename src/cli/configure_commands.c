/* Following a stored change to the machines: cluster setup and cluster reconfigure. */
#include "cli/configure_commands.h"

#include "cli/client.h"
#include "cli/output.h"
#include "common/text.h"

enum { POLL_US = 250000 };

static void show_preview(const json_t *preview)
{
    if (json_bool_at(preview, "needless"))
        say("There is nothing to change.");
    show_changes(preview);
}

static bool tell_of_troubles(const json_t *setup, bool aloud)
{
    bool troubled = false;

    JSON_EACH (machine, json_at(setup, "machines")) {
        if (!json_bool_at(machine, "in_service") || !json_at(machine, "detail"))
            continue;
        troubled = true;
        if (aloud)
            say("%s does not have it yet: %s", shown(machine, "name"), shown(machine, "detail"));
    }
    return troubled;
}

static char *describe_progress(const json_t *setup)
{
    int ready = 0, all = 0;

    JSON_EACH (machine, json_at(setup, "machines")) {
        all += json_bool_at(machine, "in_service");
        ready += json_bool_at(machine, "in_service") && !json_at(machine, "detail");
    }
    if (all == 0)
        return g_strdup("No machine is up. Any that boots will have the change.");
    return g_strdup_printf("%d of %d machine%s up to date.", ready, all,
                           all == 1 ? " is" : "s are");
}

/* The daemon does the work whether or not anybody waits, also after a crash. */
int await_machines(const Invocation *call, json_t *reply, bool may_be_undone, Error **err)
{
    g_autoptr(json_t) setup = NULL;
    g_autofree char *said = NULL;
    bool aloud = !call->options->json;

    while (!json_bool_at(setup, "settled")) {
        g_usleep(setup ? POLL_US : 0);
        json_decref(setup);
        if (!(setup = client_get_patiently(call->operands[0], "/setup", err)))
            return EXIT_FAILED;

        g_autofree char *progress = describe_progress(setup);

        if (aloud && !text_equal(progress, said))
            say("%s", progress);
        text_set(&said, progress);
    }
    bool undone = may_be_undone && !json_bool_at(reply, "needless") &&
                  json_int_at(setup, "undone.version") >= json_int_at(reply, "version");

    json_object_set(reply, "machines", json_at(setup, "machines"));
    json_object_set_new(reply, "undone",
                        json_text(undone ? json_text_at(setup, "undone.cause") : NULL));
    if (undone && aloud)
        say("The change was undone: %s", shown(setup, "undone.cause"));
    if (undone)
        return EXIT_ROLLED_BACK;
    return tell_of_troubles(setup, aloud) ? EXIT_FAILED : EXIT_DONE;
}

int configure(const Invocation *call, const char *path, json_t *body, Error **err)
{
    const Options *options = call->options;
    g_autoptr(json_t) owned = body;
    g_autoptr(json_t) reply =
        body ? change(call, call->operands[0], path, body, show_preview, err) : NULL;
    int status = EXIT_DONE;

    if (!reply)
        return EXIT_FAILED;
    if (options->wait && !options->dry_run)
        status = await_machines(call, reply, g_str_has_prefix(path, "/slurm"), err);
    else if (!options->json && !options->dry_run && !json_bool_at(reply, "needless"))
        say("Stored as version %d. `pitcrew cluster setup %s` shows which machines have it.",
            (int)json_int_at(reply, "version"), call->operands[0]);
    if (options->json && !*err)
        say_json(reply);
    return status;
}

static void show_setup(const json_t *setup)
{
    Table *table = table_new("", "MACHINE\tSET-UP\tDETAIL");

    JSON_EACH (machine, json_at(setup, "machines")) {
        g_autoptr(GString) stages = g_string_new(NULL);

        JSON_EACH (stage, json_at(machine, "stages"))
            g_string_append_printf(stages, "%s%s %.1fs", stages->len ? ", " : "",
                                   shown(stage, "name"), (double)json_int_at(stage, "ms") / 1000);
        table_row(table, shown(machine, "name"), shown(machine, "state"),
                  json_at(machine, "detail") ? shown(machine, "detail") : stages->str, NULL);
    }
    table_finish(table);
    say_text("Problem", json_text_at(setup, "site_conf"));
}

static int command_setup(const Invocation *call, Error **err)
{
    return look(call, "/setup", show_setup, err);
}

static bool tell_of_failures(const json_t *reply, bool aloud)
{
    bool failed = json_at(reply, "site_conf") != NULL;

    if (failed && aloud)
        say("Problem: %s", shown(reply, "site_conf"));
    JSON_EACH (machine, json_at(reply, "machines")) {
        failed |= json_at(machine, "failure") != NULL;
        if (aloud && json_at(machine, "failure"))
            say("%s: %s", shown(machine, "name"), shown(machine, "failure"));
    }
    return failed;
}

static void show_drift(const json_t *preview)
{
    bool drifted = json_array_size(json_at(preview, "changes")) > 0;

    say(drifted ? "These have drifted:" : "No drift was found.");
    show_changes(preview);
    tell_of_failures(preview, true);
}

static int command_reconfigure(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    g_autoptr(json_t) body = json_object();
    g_autoptr(json_t) reply =
        change(call, call->operands[0], "/reconfigure", body, show_drift, err);
    size_t count = json_array_size(json_at(reply, "changes"));

    if (reply && options->json)
        say_json(reply);
    if (!reply || options->dry_run)
        return EXIT_DONE;
    if (!options->json)
        say(count ? "Made %zu change%s." : "Nothing was changed.", count, plural((int64_t)count));
    return tell_of_failures(reply, !options->json) ? EXIT_FAILED : EXIT_DONE;
}

const Command CONFIGURE_COMMANDS[] = {
    {"cluster setup", "CLUSTER", "json", command_setup,
     "Show how each machine's set-up stands, and how long its stages took", "lab"},
    {"cluster reconfigure", "CLUSTER", CHANGING, command_reconfigure,
     "Push the stored configuration again, and report what had drifted", "lab"},
    {0},
};
