/* pitcrew keys, user, slurm and cluster reconfigure */
#include "cli/configure_commands.h"

#include <stdio.h>
#include <string.h>

#include "cli/client.h"
#include "cli/output.h"
#include "common/file.h"
#include "common/text.h"
#include "spec/managed_forms.h"

enum { MOST_FILE_BYTES = 1 << 20, POLL_US = 250000 };

static struct {
    gboolean sudo, is_default, whole;
    char *uid, *partition, *nodes, *pools;
    char *extra, *prolog, *epilog, *prolog_slurmctld, *epilog_slurmctld;
    char **lines, **unset, **options, **remove_partitions;
} own;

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

/* Takes the body, which is NULL if it could not be made. */
static int configure(const Invocation *call, const char *path, json_t *body, Error **err)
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

static int look(const Invocation *call, const char *path, void (*show)(const json_t *reply),
                Error **err)
{
    json_decref(view(call, path, show, err));
    return EXIT_DONE;
}

/* Keys and users */

static bool add_keys_of(const char *path, json_t *keys, Error **err)
{
    g_autofree char *text = file_read_text(path, MOST_FILE_BYTES, err);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

    if (text && (strstr(text, "PRIVATE KEY-----") || strstr(text, "PuTTY-User-Key-File"))) {
        error_set(err, ERR_INVALID,
                  "Give the matching .pub file; `ssh-keygen -y -f FILE` prints it.",
                  "%s holds a private key; expected a public one", path);
        return false;
    }
    if (text && strstr(text, "BEGIN SSH2 PUBLIC KEY")) {
        error_set(err, ERR_INVALID, "Convert it with `ssh-keygen -i -f FILE`.",
                  "%s has a key as PuTTY saves it, not as authorized_keys has it", path);
        return false;
    }
    for (int i = 0; lines[i]; i++) {
        if (!*g_strstrip(lines[i]) || *lines[i] == '#')
            continue;

        g_autofree char *key =
            form_read(&FORM_PUBLIC_KEY, &(Value){VALUE_TEXT, .text = lines[i]}, "key", NULL);

        if (!key) {
            error_set(err, ERR_INVALID,
                      "Give the whole line of a .pub file, which starts with ssh-ed25519, ssh-rsa "
                      "or ecdsa-sha2, and no options before it.",
                      "%s, line %d: that is not a public SSH key, or is cut short", path, i + 1);
            return false;
        }
        json_array_append_new(keys, json_text(key));
    }
    return text != NULL;
}

static json_t *body_with_keys(char *const *paths, Error **err)
{
    g_autoptr(json_t) keys = json_array();

    for (; *paths; paths++) {
        if (!add_keys_of(*paths, keys, err))
            return NULL;
    }
    return json_pack("{sO}", "public_keys", keys);
}

static int command_keys_set(const Invocation *call, Error **err)
{
    return configure(call, "/keys/set", body_with_keys(call->operands + 1, err), err);
}

static void show_keys(const json_t *reply)
{
    Table *table = table_new("", "ACCOUNT\tFINGERPRINT\tCOMMENT");

    JSON_EACH (key, json_at(reply, "public_keys"))
        table_row(table, shown(reply, "account"), shown(key, "fingerprint"), shown(key, "comment"),
                  NULL);
    table_finish(table);
}

static int command_keys_list(const Invocation *call, Error **err)
{
    return look(call, "/keys", show_keys, err);
}

static int command_user_add(const Invocation *call, Error **err)
{
    json_t *body = body_with_keys(call->operands + 2, err);

    json_object_set_new(body, "name", json_text(call->operands[1]));
    json_object_set_new(body, "uid", json_text(own.uid));
    json_object_set_new(body, "sudo", json_boolean(own.sudo));
    return configure(call, "/users/add", body, err);
}

static int command_user_revoke(const Invocation *call, Error **err)
{
    return configure(call, "/users/revoke", json_pack("{so}", "name", json_text(call->operands[1])),
                     err);
}

static void show_users(const json_t *reply)
{
    if (json_array_size(json_at(reply, "users")) == 0) {
        say("There are no login users.");
        return;
    }
    Table *table = table_new("", "USER\tUID\tSTATE\tSUDO\tKEYS\tHOME");

    JSON_EACH (user, json_at(reply, "users")) {
        g_autofree char *uid = g_strdup_printf("%d", (int)json_int_at(user, "uid"));
        g_autofree char *keys =
            g_strdup_printf("%zu", json_array_size(json_at(user, "public_keys")));

        table_row(table, shown(user, "name"), uid,
                  json_bool_at(user, "revoked") ? "revoked" : "active",
                  json_bool_at(user, "sudo") ? "yes" : "no", keys, shown(user, "home"), NULL);
    }
    table_finish(table);
}

static int command_user_list(const Invocation *call, Error **err)
{
    return look(call, "/users", show_users, err);
}

/* Slurm */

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

/* Unfolded, so that it can be saved and given back. */
static void show_text(const char *heading, const char *text)
{
    g_autofree char *clean = text_printable(text);

    if (text && heading)
        printf("\n%s:\n", heading);
    if (text)
        printf("%s\n", g_strchomp(clean));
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
        show_text(NULL, json_text_at(reply, "slurm_conf"));
        return;
    }
    Table *table = table_new("", "PARTITION\tSTATE\tNODES\tOPTIONS");

    say("Version %d, %s.", (int)json_int_at(reply, "version"),
        json_bool_at(reply, "in_force") ? "in force" : "not yet in force");
    JSON_EACH (partition, json_at(reply, "partitions"))
        table_row(table, shown(partition, "name"), partition_state(partition),
                  shown(partition, "nodes"), shown(partition, "options"), NULL);
    table_finish(table);
    show_text("Extra lines", json_text_at(reply, "extra"));
    show_text("Prolog", json_text_at(reply, "prolog"));
    show_text("Epilog", json_text_at(reply, "epilog"));
    show_text("PrologSlurmctld", json_text_at(reply, "prolog_slurmctld"));
    show_text("EpilogSlurmctld", json_text_at(reply, "epilog_slurmctld"));
    show_text("Problem", json_text_at(reply, "site_conf_problem"));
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

/* Machines */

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
    show_text("Problem", json_text_at(setup, "site_conf"));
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

static const GOptionEntry USER_FLAGS[] = {
    VALUE("uid", &own.uid, "N", "The UID that their files already bear; otherwise one is chosen"),
    SWITCH("sudo", &own.sudo, "Let them be root on every machine"),
    {0},
};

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

const Command CONFIGURE_COMMANDS[] = {
    {"cluster setup", "CLUSTER", "json", command_setup,
     "Show how each machine's set-up stands, and how long its stages took", "lab"},
    {"cluster reconfigure", "CLUSTER", CHANGING, command_reconfigure,
     "Push the stored configuration again, and report what had drifted", "lab"},
    {"keys set", "CLUSTER FILE...", CHANGING, command_keys_set,
     "Replace the administrators' SSH keys with those in the files",
     "lab admin1.pub admin2.pub --wait"},
    {"keys list", "CLUSTER", "json", command_keys_list, "List the administrators' SSH keys", "lab"},
    {"user add", "CLUSTER NAME KEY_FILE...", CHANGING, command_user_add,
     "Add a login user, or give one other keys", "lab user1 user1.pub --wait", USER_FLAGS},
    {"user list", "CLUSTER", "json", command_user_list, "List the login users", "lab"},
    {"user revoke", "CLUSTER NAME", CHANGING, command_user_revoke,
     "Shut a login user out, keeping their files", "lab user1 --wait"},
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
