/* Restarts, upgrades of the scheduler and the login nodes, and the list of images. */
#include "cli/cli.h"

#include "cli/client.h"
#include "cli/output.h"
#include "common/text.h"

static gboolean workers, login, force, drain;
static char *family;

static void show_service(const json_t *service)
{
    if (text_equal(shown(service, "state"), "none")) {
        say("There has been no restart, and no upgrade of the scheduler or login nodes.");
        return;
    }
    say("%s %" G_GINT64_FORMAT ", asked for by %s: %s", shown(service, "kind"),
        json_int_at(service, "id"), shown(service, "asked_by"), shown(service, "state"));
    say("%s", shown(service, "why"));
}

static int status_of(const json_t *service, bool cancelling)
{
    const char *state = json_text_at(service, "state");

    if (text_equal(state, "done") || (cancelling && text_equal(state, "cancelled")))
        return EXIT_DONE;
    return text_equal(state, "rolled-back") ? EXIT_ROLLED_BACK : EXIT_FAILED;
}

static json_t *await_end(const Invocation *call, int64_t after, Error **err)
{
    for (;;) {
        g_autoptr(json_t) service = client_get_patiently(call->operands[0], "/service", err);

        if (!service || !follow_events(call, &after, err))
            return NULL;
        if (!json_bool_at(service, "live"))
            return g_steal_pointer(&service);
    }
}

static int ask(const Invocation *call, const char *path, Error **err)
{
    const Options *options = call->options;
    const char *cluster = call->operands[0];
    g_autoptr(json_t) body =
        json_pack("{so sb sb}", "image", json_text(options->image), "force", force, "drain", drain);
    int64_t after = 0;
    g_autoptr(json_t) reply = change_noting(call, path, body, show_changes, &after, err);
    bool begun = reply && !options->dry_run && !json_bool_at(reply, "needless");
    g_autoptr(json_t) service = begun && options->wait ? await_end(call, after, err) : NULL;

    if (*err)
        return EXIT_FAILED;
    if (service)
        json_object_update(reply, service);
    if (options->json)
        say_json(reply);
    else if (service)
        show_service(service);
    else if (begun)
        say("Follow it with `pitcrew service status %s`.", cluster);
    return service ? status_of(service, text_equal(call->verb, "cancel")) : EXIT_DONE;
}

static int command_restart(const Invocation *call, Error **err)
{
    if (workers && login) {
        error_set(err, ERR_INVALID, "Give neither to restart the whole cluster.",
                  "--workers and --login do not go together");
        return EXIT_USAGE;
    }
    return ask(call, workers ? "/restart/workers" : login ? "/restart/login" : "/restart", err);
}

static int command_upgrade_heads(const Invocation *call, Error **err)
{
    g_autofree char *path = g_strconcat("/upgrade/", call->verb, NULL);

    return ask(call, path, err);
}

static int command_service_cancel(const Invocation *call, Error **err)
{
    return ask(call, "/service/cancel", err);
}

static int command_service_status(const Invocation *call, Error **err)
{
    return look(call, "/service", show_service, err);
}

static void show_images(const json_t *reply)
{
    const char *gap = "";

    JSON_EACH (one, json_at(reply, "families")) {
        Table *table = table_new("  ", "VERSION\tSLURM\t\tUSED BY");

        say("%s%s", gap, shown(one, "family"));
        gap = "\n";
        JSON_EACH (version, json_at(one, "versions")) {
            g_auto(GStrv) users = json_strv_at(version, "used_by");
            g_autofree char *list = g_strjoinv(", ", users);
            g_autofree char *marks =
                g_strconcat(json_bool_at(version, "current") ? "Current " : "",
                            json_bool_at(version, "latest") ? "Latest " : "",
                            json_bool_at(version, "offered") ? "" : "Withdrawn", NULL);

            table_row(table, shown(version, "version"), shown(version, "slurm"), g_strchomp(marks),
                      list, NULL);
        }
        table_finish(table);
        if (json_at(one, "error"))
            say("  Its other versions are unknown: %s", shown(one, "error"));
    }
}

static int command_images(const Invocation *call, Error **err)
{
    g_autofree char *path = client_query("/images", "family", family);

    return look(call, path, show_images, err);
}

/* clang-format off */
#define FORCE SWITCH("force", &force, "End the jobs that the plan lists, instead of waiting for them")

static const GOptionEntry RESTART_FLAGS[] = {
    SWITCH("workers", &workers, "Only the compute nodes, a few at a time"),
    SWITCH("login", &login, "Only the login nodes"),
    FORCE,
    {0},
};
static const GOptionEntry LOGIN_FLAGS[] = {FORCE, {0}};
static const GOptionEntry SCHEDULER_FLAGS[] = {
    SWITCH("drain", &drain, "Wait for all jobs, even if they use none of its files"),
    FORCE,
    {0},
};
static const GOptionEntry IMAGE_FLAGS[] = {
    VALUE("family", &family, "IMAGE", "Also the versions of this one, which it does not run"),
    {0},
};

const Command HEAD_COMMANDS[] = {
    {"cluster restart", "CLUSTER", CHANGING, command_restart,
     "Restart all of it, its workers or its login nodes, once their jobs have ended", "lab --workers --wait", RESTART_FLAGS},
    {"upgrade scheduler", "CLUSTER", "image " CHANGING, command_upgrade_heads,
     "Move the scheduler to another image, keeping queue, accounts and homes", "lab --image 24.04.2026092501 --wait", SCHEDULER_FLAGS},
    {"upgrade login", "CLUSTER", "image " CHANGING, command_upgrade_heads,
     "Move the login nodes to another image, one at a time", "lab --image 24.04.2026092501 --wait", LOGIN_FLAGS},
    {"service status", "CLUSTER", "json", command_service_status,
     "Show where the latest restart, or upgrade of scheduler or login nodes, stands", "lab"},
    {"service cancel", "CLUSTER", CHANGING, command_service_cancel,
     "Call that off, or open a cluster that its failure has left closed", "lab"},
    {"images", "CLUSTER", "json", command_images,
     "List the versions of its images, with Current and Latest marked", "lab", IMAGE_FLAGS},
    {0},
};
/* clang-format on */
