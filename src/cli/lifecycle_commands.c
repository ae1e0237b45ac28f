/* create, apply, terminate and delete. */
#include "cli/cli.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/configure_commands.h"
#include "cli/files.h"
#include "cli/output.h"
#include "common/text.h"

static gboolean force, forfeit;
static char *typed_name;

/* What is shown beforehand */

static void show_resources(const json_t *report)
{
    Table *table = table_new("  ", NULL);

    say("Cluster %s in %s, resource group %s", shown(report, "name"), shown(report, "location"),
        shown(report, "resource_group"));
    JSON_EACH (resource, json_at(report, "resources"))
        table_row(table, shown(resource, "action"), shown(resource, "kind"),
                  shown(resource, "name"), NULL);
    table_finish(table);
}

static void show_needs(const json_t *report)
{
    Table *table = table_new("  ", "QUOTA\tSMALLEST\tLARGEST\tFREE");

    say("\nvCPUs that it needs");
    JSON_EACH (quota, json_at(report, "quota")) {
        g_autofree char *least = g_strdup_printf("%d", (int)json_int_at(quota, "least"));
        g_autofree char *most = g_strdup_printf("%d", (int)json_int_at(quota, "most"));
        g_autofree char *free = g_strdup_printf("%d", (int)json_int_at(quota, "free"));

        table_row(table, shown(quota, "name"), least, most, free, NULL);
    }
    table_finish(table);
    say("\n%s Disks and the network cost extra.", shown(report, "cost.text"));
    say_findings("Warning", json_at(report, "warnings"));
    say_findings("Refused", json_at(report, "refusals"));
}

static void show_creation(const json_t *report)
{
    show_resources(report);
    show_changes(report);
    show_needs(report);
}

static void show_difference(const json_t *report)
{
    if (json_array_size(json_at(report, "changes")) == 0) {
        say("The file is what cluster %s already has.", shown(report, "name"));
        say_findings("Refused", json_at(report, "refusals"));
        return;
    }
    show_changes(report);
    show_needs(report);
}

static void show_remains(const json_t *reply)
{
    if (json_array_size(json_at(reply, "remains")) == 0)
        return;

    Table *table = table_new("  ", NULL);

    say("\nKept:");
    JSON_EACH (item, json_at(reply, "remains"))
        table_row(table, shown(item, "kind"), shown(item, "name"),
                  json_bool_at(item, "costs") ? "still costs money" : "free", shown(item, "note"),
                  NULL);
    table_finish(table);
}

static void show_ending(const json_t *preview)
{
    if (json_bool_at(preview, "needless"))
        say("Cluster %s is already terminated.", shown(preview, "name"));
    show_changes(preview);
    show_remains(preview);
}

/* Waiting */

/* Whether the upgrade in the reply is one that the file asked for, and has not gone through. */
static bool upgrade_fell_short(const json_t *progress, int64_t earlier_upgrade)
{
    const json_t *upgrade = json_at(progress, "upgrade");

    return json_int_at(upgrade, "id") > earlier_upgrade &&
           (json_bool_at(upgrade, "needs_person") ||
            (json_bool_at(upgrade, "ended") && !text_equal(shown(upgrade, "state"), "done")));
}

/* Until the work is done or needs a person. Gives the last progress, which for a cluster that has
 * gone meanwhile says "Deleted". */
static json_t *follow(const Invocation *call, json_t *first, int64_t after_event,
                      int64_t earlier_upgrade, Error **err)
{
    const char *name = call->operands[0];

    for (;;) {
        g_autoptr(Error) failure = NULL;
        g_autoptr(json_t) progress = client_get_patiently(name, "/build", &failure);

        if (progress)
            follow_events(call, &after_event, &failure);
        if (failure && failure->kind == ERR_NOT_FOUND && text_equal(call->verb, "delete"))
            return json_pack("{ss ss sb sO}", "name", name, "state", "Deleted", "done", true,
                             "remains", json_at(first, "remains"));
        if (failure) {
            *err = g_steal_pointer(&failure);
            return NULL;
        }
        if (json_bool_at(progress, "done") || json_bool_at(progress, "stalled") ||
            upgrade_fell_short(progress, earlier_upgrade))
            return g_steal_pointer(&progress);
    }
}

static void show_standing(const Invocation *call, const json_t *progress)
{
    const char *name = shown(progress, "name");
    bool deleting = text_equal(call->verb, "delete");

    if (deleting && text_equal(shown(progress, "state"), "Terminated")) {
        say("The record of cluster %s is being removed.", name);
        return;
    }
    if (text_equal(call->verb, "apply"))
        say("Cluster %s %s version %d of its definition.", name,
            call->options->wait ? "has" : "is moving to", (int)json_int_at(progress, "version"));
    else
        say("Cluster %s is %s.", name, shown(progress, "state"));
    if (!json_bool_at(progress, "done"))
        say("Follow the work with `pitcrew events %s --follow`.", name);
    else if (text_equal(call->verb, "create"))
        say("Log in with `pitcrew connect %s`.", name);
    if (!deleting)
        show_remains(progress);
}

static int judge_outcome(const Invocation *call, const json_t *progress, int64_t earlier_upgrade,
                         Error **err)
{
    if (json_bool_at(progress, "stalled")) {
        error_set(err, ERR_FAILED, json_text_at(progress, "remedy"), "cluster %s is %s: %s",
                  shown(progress, "name"), shown(progress, "state"), shown(progress, "why"));
        return EXIT_FAILED;
    }
    if (!upgrade_fell_short(progress, earlier_upgrade))
        return EXIT_DONE;
    if (!call->options->json)
        show_progress(shown(progress, "name"), json_at(progress, "upgrade"), false);
    return text_equal(shown(progress, "upgrade.state"), "rolled-back") ? EXIT_ROLLED_BACK
                                                                       : EXIT_FAILED;
}

static int conclude(const Invocation *call, json_t *reply, int64_t after_event, Error **err)
{
    const Options *options = call->options;

    if (options->dry_run || json_bool_at(reply, "needless") || json_bool_at(reply, "released")) {
        if (options->json)
            say_json(reply);
        return EXIT_DONE;
    }
    const json_t *upgrade = json_array_get(json_at(reply, "upgrades"), 0);
    int64_t earlier = upgrade ? json_int_at(upgrade, "after") : G_MAXINT64;
    Invocation about = {.verb = call->verb,
                        .operands = (char *[]){(char *)shown(reply, "name"), NULL},
                        .options = options};
    g_autoptr(json_t) progress =
        options->wait ? follow(&about, reply, after_event, earlier, err) : json_incref(reply);

    if (!progress)
        return EXIT_FAILED;

    int status = judge_outcome(call, progress, earlier, err);

    if (status == EXIT_DONE && options->wait && text_equal(call->verb, "apply"))
        status = await_machines(&about, reply, true, err);
    if (options->json && !*err)
        say_json(progress);
    else if (status == EXIT_DONE)
        show_standing(call, progress);
    return status;
}

/* The commands */

/* As change(), but nobody is asked to go ahead with what would be refused. */
static int submit(const Invocation *call, const char *name, bool exists, json_t *body, Error **err)
{
    const Options *options = call->options;
    g_autofree char *path =
        exists ? g_strdup_printf("/clusters/%s/apply", name) : g_strdup("/managed-clusters");
    void (*show)(const json_t *) = exists ? show_difference : show_creation;
    int64_t after_event = 0;

    json_object_set_new(body, "dry_run", json_true());

    g_autoptr(json_t) report = client_request(path, body, err);
    bool refused = json_array_size(json_at(report, "refusals")) > 0;
    bool stops = refused || options->dry_run || json_bool_at(report, "needless");

    if (!report || (exists && !latest_event(name, &after_event, err)))
        return EXIT_FAILED;
    if (json_bool_at(report, "repeated"))
        return conclude(call, report, after_event, err);
    if (options->json && stops)
        say_json(report);
    else
        show_beforehand(options, show, report);
    if (stops)
        return refused ? EXIT_UNSAFE : EXIT_DONE;
    json_object_del(body, "dry_run");

    g_autoptr(json_t) reply = confirm(options, err) ? client_request(path, body, err) : NULL;

    return reply ? conclude(call, reply, after_event, err) : EXIT_FAILED;
}

static int command_create_or_apply(const Invocation *call, Error **err)
{
    g_autoptr(Spec) spec = NULL;
    g_autoptr(json_t) body = read_cluster_file(call->operands[0], &spec, err);

    if (body && spec->managed)
        return submit(call, spec->name, text_equal(call->verb, "apply"), body, err);
    if (body)
        error_set(err, ERR_INVALID, "Use `pitcrew cluster adopt`.",
                  "%s describes a cluster that others have made", call->operands[0]);
    return EXIT_USAGE;
}

static int command_terminate(const Invocation *call, Error **err)
{
    g_autoptr(json_t) body = json_pack("{sb sb}", "force", force, "forfeit", forfeit);
    int64_t after_event = 0;
    g_autoptr(json_t) reply =
        change_noting(call, "/terminate", body, show_ending, &after_event, err);

    return reply ? conclude(call, reply, after_event, err) : EXIT_FAILED;
}

static char *ask_for_name(const char *name)
{
    char line[256] = "";

    fprintf(stderr, "To delete it, type its name (%s): ", name);
    if (!fgets(line, sizeof line, stdin) || !isatty(STDIN_FILENO))
        fputc('\n', stderr);
    return g_strdup(g_strstrip(line));
}

/* Typing the name is the question here, and --yes does not answer it. */
static int command_delete(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    const char *name = call->operands[0];
    g_autoptr(json_t) body =
        json_pack("{sb sb sb so*}", "force", force, "forfeit", forfeit, "dry_run", true, "confirm",
                  typed_name ? json_text(typed_name) : NULL);
    g_autoptr(json_t) preview = client_call(name, "/delete", body, err);
    int64_t after_event = 0;

    if (json_bool_at(preview, "repeated"))
        return conclude(call, preview, after_event, err);
    if (!preview || !latest_event(name, &after_event, err))
        return EXIT_FAILED;
    if (!options->json)
        show_ending(preview);
    else if (!options->dry_run && !typed_name)
        say_aside(show_ending, preview);
    if (options->dry_run && !options->json)
        say("This was a dry run; nothing was changed.");
    if (options->dry_run)
        return conclude(call, preview, after_event, err);

    g_autofree char *typed = typed_name ? g_strdup(typed_name) : ask_for_name(name);

    if (!text_equal(typed, name)) {
        error_set(err, ERR_INVALID, "Type it when asked, or give it with --confirm.",
                  "nothing was deleted, as the name %s was not typed", name);
        return EXIT_USAGE;
    }
    json_object_del(body, "dry_run");
    json_object_set_new(body, "confirm", json_text(typed));
    json_object_set(body, "jobs", json_at(preview, "jobs"));

    g_autoptr(json_t) reply = client_call(name, "/delete", body, err);

    if (json_bool_at(reply, "released") && !options->json)
        say("Cluster %s was adopted, so it has been released and goes on running.", name);
    return reply ? conclude(call, reply, after_event, err) : EXIT_FAILED;
}

/* clang-format off */
static const GOptionEntry DELETE_FLAGS[] = {
    VALUE("confirm", &typed_name, "CLUSTER", "Its name, instead of typing it when asked"),
    SWITCH("force", &force, "Do not wait for running jobs, but list them and end them"),
    SWITCH("forfeit", &forfeit, "End a committed plan early, and accept the forfeit"),
    {0},
};

const Command LIFECYCLE_COMMANDS[] = {
    {"cluster create", "FILE", CHANGING, command_create_or_apply,
     "Make a cluster from a file", "lab.yaml --wait"},
    {"cluster apply", "FILE", CHANGING, command_create_or_apply,
     "Show how a file differs from its cluster, and change the cluster to match", "lab.yaml --wait"},
    {"cluster terminate", "CLUSTER", CHANGING, command_terminate,
     "Release its machines and addresses, and keep its storage and record", "lab --wait",
     DELETE_FLAGS + 1},
    {"cluster delete", "CLUSTER", CHANGING, command_delete,
     "Terminate it and remove its record, but never its storage", "lab --confirm lab --wait",
     DELETE_FLAGS},
    {0},
};
/* clang-format on */
