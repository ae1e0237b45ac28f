/* pitcrew project ... */
#include "cli/cli.h"

#include <stdlib.h>

#include "cli/client.h"
#include "cli/files.h"
#include "cli/output.h"
#include "common/text.h"
#include "project/project.h"

/* Links are followed if it exists. */
static char *absolute(const char *path)
{
    char *real = realpath(path, NULL);
    char *whole = real ? g_strdup(real) : path_absolute(path);

    free(real);
    return whole;
}

static int command_init(const Invocation *call, Error **err)
{
    g_autofree char *folder = absolute(call->operands[0]);
    g_autoptr(json_t) reply = json_pack("{so}", "folder", json_text(folder));

    if (!project_init(folder, err))
        return EXIT_FAILED;
    if (call->options->json)
        say_json(reply);
    else
        say("Made %s. Put scripts in specs/default/cluster-init/scripts, and then name the folder "
            "under `projects` in a cluster file.",
            folder);
    return EXIT_DONE;
}

static void show_upload(const json_t *record, bool dry_run)
{
    const char *outcome = json_text_at(record, "outcome");

    say_lines("Warning: ", json_at(record, "warnings"));
    say("Version %s of %s %s %s.", shown(record, "version"), shown(record, "name"),
        text_equal(outcome, "unchanged") ? "is" : (dry_run ? "would be" : "has been"), outcome);
}

static int command_upload(const Invocation *call, Error **err)
{
    g_autofree char *path = absolute(call->operands[0] ? call->operands[0] : ".");
    g_autofree char *folder =
        g_str_has_suffix(path, "/project.ini") ? g_path_get_dirname(path) : g_strdup(path);
    g_autoptr(json_t) body =
        json_pack("{so sb}", "folder", json_text(folder), "dry_run", call->options->dry_run);
    g_autoptr(json_t) record = client_request("/projects", body, err);

    if (record && call->options->json)
        say_json(record);
    else if (record)
        show_upload(record, call->options->dry_run);
    return EXIT_DONE;
}

static void show_projects(const json_t *reply)
{
    if (json_array_size(json_at(reply, "projects")) == 0) {
        say("No project has been uploaded.");
        return;
    }
    Table *table = table_new("", "PROJECT\tVERSION\tSPECS\tSIZE\tUPLOADED\tBY\tUSED");

    JSON_EACH (record, json_at(reply, "projects")) {
        g_auto(GStrv) names = json_strv_at(record, "specs");
        g_autofree char *specs = g_strjoinv(",", names);
        g_autofree char *size = g_format_size(json_int_at(record, "bytes"));
        g_autofree char *time = local_time(record, "time", "%F %R");

        table_row(table, shown(record, "name"), shown(record, "version"), specs, size, time,
                  shown(record, "who"), json_bool_at(record, "in_use") ? "yes" : "no", NULL);
    }
    table_finish(table);
}

static int command_list(const Invocation *call, Error **err)
{
    g_autoptr(json_t) reply = client_request("/projects", NULL, err);

    if (reply)
        (call->options->json ? say_json : show_projects)(reply);
    return EXIT_DONE;
}

const Command PROJECT_COMMANDS[] = {
    {"project init", "FOLDER", "json", command_init, "Make the folder of a new CycleCloud project",
     "tools"},
    {"project upload", "[FOLDER]", "dry-run json", command_upload,
     "Check a project, and keep that version for clusters to use", "tools"},
    {"project list", "", "json", command_list, "List the projects and their versions", ""},
    {0},
};
