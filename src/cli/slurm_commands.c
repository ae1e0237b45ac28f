/* pitcrew slurm ... */
#include "cli/configure_commands.h"

#include "cli/output.h"
#include "common/file.h"

static struct {
    gboolean is_default, whole;
    char *partition, *nodes, *pools;
    char *extra, *prolog, *epilog, *prolog_slurmctld, *epilog_slurmctld;
    char **lines, **unset, **options, **remove_partitions;
} own;

static bool add_file(json_t *body, const char *key, const char *path, Error **err)
{
    g_autofree char *text = path ? file_read_text(path, MOST_FILE_BYTES, err) : NULL;

    if (text)
        json_object_set_new(body, key, json_text(text));
    return text || !path;
}

static bool add_partition(json_t *body, Error **err)
{
    g_auto(GStrv) pools = own.pools ? g_strsplit(own.pools, ",", -1) : NULL;

    if (!own.partition && (own.nodes || pools || own.options || own.is_default)) {
        error_set(err, ERR_INVALID, "Add --partition NAME.",
                  "--members, --pools, --option and --default describe a partition");
        return false;
    }
    if (own.partition)
        json_object_set_new(body, "partition",
                            json_pack("{so so so so so?}", "name", json_text(own.partition),
                                      "nodes", json_text(own.nodes), "pools", json_strv(pools),
                                      "options", json_strv(own.options), "default",
                                      own.is_default ? json_true() : NULL));
    return true;
}

static int command_slurm_set(const Invocation *call, Error **err)
{
    g_autoptr(json_t) body =
        json_pack("{so so so}", "lines", json_strv(own.lines), "unset", json_strv(own.unset),
                  "remove_partitions", json_strv(own.remove_partitions));

    if (!add_file(body, "extra", own.extra, err) || !add_file(body, "prolog", own.prolog, err) ||
        !add_file(body, "epilog", own.epilog, err) ||
        !add_file(body, "prolog_slurmctld", own.prolog_slurmctld, err) ||
        !add_file(body, "epilog_slurmctld", own.epilog_slurmctld, err) || !add_partition(body, err))
        return EXIT_USAGE;
    return configure(call, "/slurm/set", g_steal_pointer(&body), err);
}

static bool read_version(const char *text, int64_t *version, Error **err)
{
    if (g_ascii_string_to_signed(text + (*text == 'v'), 10, 1, G_MAXINT, version, NULL))
        return true;
    error_set(err, ERR_INVALID, "`pitcrew slurm history` lists them.",
              "\"%s\" is not the number of a version", text);
    return false;
}

static int command_slurm_revert(const Invocation *call, Error **err)
{
    int64_t version = 0;

    if (!read_version(call->operands[1], &version, err))
        return EXIT_USAGE;
    return configure(call, "/slurm/revert", json_pack("{si}", "version", (int)version), err);
}

static const char *partition_state(const json_t *partition)
{
    if (json_bool_at(partition, "leaving"))
        return "not live; has jobs left";
    if (!json_bool_at(partition, "live"))
        return "not live";
    return json_bool_at(partition, "default") ? "live, default" : "live";
}

static void show_slurm(const json_t *reply)
{
    if (own.whole) {
        say_text(NULL, json_text_at(reply, "slurm_conf"));
        return;
    }
    Table *table = table_new("", "PARTITION\tSTATE\tNODES\tOPTIONS");

    say("Version %d, %s.", (int)json_int_at(reply, "version"),
        json_bool_at(reply, "in_force") ? "in force" : "not yet in force");
    JSON_EACH (partition, json_at(reply, "partitions"))
        table_row(table, shown(partition, "name"), partition_state(partition),
                  shown(partition, "nodes"), shown(partition, "options"), NULL);
    table_finish(table);
    say_text("Extra lines", json_text_at(reply, "extra"));
    say_text("Prolog", json_text_at(reply, "prolog"));
    say_text("Epilog", json_text_at(reply, "epilog"));
    say_text("PrologSlurmctld", json_text_at(reply, "prolog_slurmctld"));
    say_text("EpilogSlurmctld", json_text_at(reply, "epilog_slurmctld"));
    say_text("Problem", json_text_at(reply, "site_conf_problem"));
}

static int command_slurm_show(const Invocation *call, Error **err)
{
    return look(call, "/slurm", show_slurm, err);
}

static void show_history(const json_t *reply)
{
    JSON_EACH (version, json_at(reply, "versions")) {
        g_autofree char *time = local_time(version, "time", "%F %T");

        say("Version %d, %s: %s %s", (int)json_int_at(version, "version"), time,
            shown(version, "who"), shown(version, "why"));
        say_lines("  ", json_at(version, "changes"));
    }
}

static int command_slurm_history(const Invocation *call, Error **err)
{
    return look(call, "/slurm/history", show_history, err);
}

static void show_diff(const json_t *reply)
{
    if (json_array_size(json_at(reply, "changes")) == 0)
        say("Their Slurm settings are the same.");
    show_changes(reply);
}

static int command_slurm_diff(const Invocation *call, Error **err)
{
    int64_t from = 0, to = 0;

    if (!read_version(call->operands[1], &from, err) ||
        (call->operands[2] && !read_version(call->operands[2], &to, err)))
        return EXIT_USAGE;

    g_autofree char *path = g_strdup_printf(
        to ? "/slurm/diff?from=%d&to=%d" : "/slurm/diff?from=%d", (int)from, (int)to);

    return look(call, path, show_diff, err);
}

static const GOptionEntry SHOW_FLAGS[] = {
    SWITCH("conf", &own.whole, "Print the whole of slurm.conf"),
    {0},
};

static const GOptionEntry SET_FLAGS[] = {
    VALUES("line", &own.lines, "KEY=VALUE", "Add an extra line, in place of any with that key"),
    VALUES("unset", &own.unset, "KEY", "Remove an extra line"),
    VALUE("extra", &own.extra, "FILE", "Replace all the extra lines"),
    VALUE("prolog", &own.prolog, "FILE",
          "Run this on a node before each job; an empty file removes it"),
    VALUE("epilog", &own.epilog, "FILE", "Likewise, after each job"),
    VALUE("prolog-slurmctld", &own.prolog_slurmctld, "FILE", "Likewise, on the scheduler"),
    VALUE("epilog-slurmctld", &own.epilog_slurmctld, "FILE", "Likewise, on the scheduler"),
    VALUE("partition", &own.partition, "NAME", "Add or replace a partition"),
    VALUE("pools", &own.pools, "POOL,...", "It has all nodes of these pools"),
    VALUE("members", &own.nodes, "NODES", "It has these nodes"),
    VALUES("option", &own.options, "KEY=VALUE", "It has this setting, such as MaxTime=8:00:00"),
    SWITCH("default", &own.is_default, "It takes the jobs that name no partition"),
    VALUES("remove-partition", &own.remove_partitions, "NAME", "Remove one, once it has no jobs"),
    {0},
};

const Command SLURM_COMMANDS[] = {
    {"slurm show", "CLUSTER", "json", command_slurm_show,
     "Show the partitions, the extra lines and the scripts", "lab", SHOW_FLAGS},
    {"slurm set", "CLUSTER", CHANGING, command_slurm_set,
     "Change Slurm's configuration, without touching running jobs",
     "lab --partition short --pools hpc --option MaxTime=1:00:00 --wait", SET_FLAGS},
    {"slurm history", "CLUSTER", "json", command_slurm_history,
     "List the changes to Slurm's configuration", "lab"},
    {"slurm diff", "CLUSTER FROM [TO]", "json", command_slurm_diff,
     "Compare the Slurm settings of a version with another's, or the latest", "lab 3"},
    {"slurm revert", "CLUSTER VERSION", CHANGING, command_slurm_revert,
     "Go back to the Slurm settings of an earlier version", "lab 3 --wait"},
    {0},
};
