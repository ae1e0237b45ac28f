/* Beside CycleCloud: cluster discover, and align. */
#include "cli/cli.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/files.h"
#include "cli/output.h"
#include "common/file.h"
#include "common/home.h"
#include "common/text.h"
#include "spec/definition.h"

static struct {
    char *user, *password_file, *ca_file, *pin, *template, *cli;
    char *site, *name, *scheduler, *group, *ssh_user, *ssh_key;
    gboolean test, print;
} given;

/* clang-format off */
static const GOptionEntry DISCOVER_FLAGS[] = {
    VALUE("user", &given.user, "USER", "An account in CycleCloud"),
    VALUE("password-file", &given.password_file, "FILE", "Holds its password, on the daemon's host"),
    VALUE("ca-file", &given.ca_file, "FILE", "The server's own certificate, or that of its signer"),
    VALUE("pin", &given.pin, "sha256//HASH", "Trust the server by its public key instead"),
    VALUE("template", &given.template, "FILE", "The cluster's own template, for `pitcrew align`"),
    VALUE("cli", &given.cli, "FILE", "CycleCloud's CLI, if it is not in the daemon's PATH"),
    VALUE("site", &given.site, "FILE", "A file with the azure section to use (PITCREW_HOME/" DEFAULTS_FILE ")"),
    VALUE("ssh-user", &given.ssh_user, "USER", "An account with sudo on every node, unless that file has one"),
    VALUE("ssh-key", &given.ssh_key, "FILE", "Its private key"),
    VALUE("scheduler", &given.scheduler, "HOST", "Where Slurm's commands run (the scheduler node's address)"),
    VALUE("resource-group", &given.group, "GROUP", "Look for scale sets there, not in the whole subscription"),
    VALUE("name", &given.name, "NAME", "What to call the cluster (its name in CycleCloud)"),
    {0},
};

static const GOptionEntry ALIGN_FLAGS[] = {
    SWITCH("test", &given.test, "Then add one node and remove it; revert if CycleCloud refuses"),
    SWITCH("print", &given.print, "Only print the commands that would do it by hand"),
    {0},
};
/* clang-format on */

static json_t *whole_path(const char *path)
{
    g_autofree char *whole = path_absolute(path);

    return json_text(whole);
}

static json_t *read_site(Error **err)
{
    g_autofree char *home = home_of_daemon();
    g_autofree char *defaults = g_build_filename(home, DEFAULTS_FILE, NULL);
    const char *path = given.site ? given.site : defaults;

    if (!given.site && access(path, F_OK) != 0) {
        error_set(err, ERR_INVALID,
                  "Give --site with a file that has an azure section, as in docs/cyclecloud.md.",
                  "there is no %s to say how to reach Azure", path);
        return NULL;
    }
    g_autofree char *text = file_read_text(path, SPEC_MAX_BYTES, err);

    return text ? json_pack("{so so}", "text", json_text(text), "path", whole_path(path)) : NULL;
}

static void show_discovery(const json_t *found)
{
    JSON_EACH (pool, json_at(found, "pools")) {
        Table *table = table_new("  ", "SLURM\tCYCLECLOUD\tADDRESS\tSCALE SET\tVM ID");

        say("Node array %s, in partition %s, on image %s", shown(pool, "node_array"),
            shown(pool, "partition"), shown(pool, "image"));
        JSON_EACH (node, json_at(pool, "nodes"))
            table_row(table, shown(node, "name"), shown(node, "cyclecloud_name"),
                      shown(node, "address"), shown(node, "scale_set"), shown(node, "vm_id"), NULL);
        table_finish(table);
    }
    say_findings("Warning", json_at(found, "warnings"));
}

static int command_discover(const Invocation *call, Error **err)
{
    const char *out = call->options->out;

    if (!given.user || !given.password_file) {
        error_set(err, ERR_INVALID, "Give --user and --password-file.",
                  "CycleCloud needs an account");
        return EXIT_USAGE;
    }
    json_t *site = read_site(err);

    if (!site)
        return EXIT_USAGE;

    g_autoptr(json_t) body = json_pack(
        "{so so so so so so so so so so so so so so}", "url", json_text(call->operands[0]),
        "cluster", json_text(call->operands[1]), "user", json_text(given.user), "password_file",
        whole_path(given.password_file), "ca_file", whole_path(given.ca_file), "pin",
        json_text(given.pin), "template_file", whole_path(given.template), "cli",
        whole_path(given.cli), "site", site, "name", json_text(given.name), "scheduler",
        json_text(given.scheduler), "resource_group", json_text(given.group), "ssh_user",
        json_text(given.ssh_user), "ssh_key", whole_path(given.ssh_key));
    g_autoptr(json_t) found = client_request("/discover", body, err);

    if (!found || (out && !write_new_file(out, shown(found, "text"), err)))
        return EXIT_FAILED;
    if (call->options->json) {
        say_json(found);
    } else if (out) {
        show_discovery(found);
        say("Wrote %s. Next: pitcrew cluster adopt %s", out, out);
    } else {
        g_autofree char *printable = text_printable(json_text_at(found, "text"));

        say_aside(show_discovery, found);
        fputs(printable, stdout);
    }
    return EXIT_DONE;
}

static void show_alignment(const json_t *plan)
{
    show_changes(plan);
    /* Folded, they could not be pasted. */
    JSON_EACH (command, json_at(plan, "commands")) {
        g_autofree char *line = text_printable(json_string_value(command));

        printf("  %s\n", line);
    }
    say_findings("Warning", json_at(plan, "warnings"));
}

/* Gives the record once it has ended. */
static json_t *follow_alignment(const Invocation *call, int64_t after, Error **err)
{
    for (;;) {
        g_autoptr(json_t) record = client_get_patiently(call->operands[0], "/align", err);

        if (!record || !follow_events(call, &after, err))
            return NULL;
        if (json_at(record, "ended"))
            return g_steal_pointer(&record);
    }
}

static int command_align(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    const char *cluster = call->operands[0];
    g_autoptr(json_t) body = json_pack("{so sb sb}", "pool", json_text(options->pool), "test",
                                       given.test, "print", given.print);
    int64_t after = 0;
    g_autoptr(json_t) reply = change_noting(call, "/align", body, show_alignment, &after, err);

    if (json_at(reply, "started") && options->wait) {
        json_decref(reply);
        reply = follow_alignment(call, after, err);
    } else if (json_at(reply, "started") && !options->json) {
        say("It has begun. `pitcrew events %s --follow` shows how it goes.", cluster);
    }
    if (reply && options->json)
        say_json(reply);
    if (text_equal(shown(reply, "state"), "reverted"))
        return EXIT_ROLLED_BACK;
    if (text_equal(shown(reply, "state"), "failed"))
        return EXIT_FAILED;
    return json_at(reply, "commands") && !given.print && !options->dry_run ? EXIT_FAILED
                                                                           : EXIT_DONE;
}

/* clang-format off */
const Command CYCLECLOUD_COMMANDS[] = {
    {"cluster discover", "URL CLUSTER", "out json", command_discover,
     "Write the adoption file of a CycleCloud cluster",
     "https://cyclecloud.example ccw --user ops --password-file cc-password --ca-file cc.pem --out ccw.yaml",
     DISCOVER_FLAGS},
    {"align", "CLUSTER", "pool " CHANGING, command_align,
     "Give CycleCloud's node array the image that its pool runs", "ccw --test --wait", ALIGN_FLAGS},
    {0},
};
/* clang-format on */
