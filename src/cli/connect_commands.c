/* pitcrew connect and ssh-config */
#include "cli/cli.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/files.h"
#include "cli/output.h"
#include "common/home.h"
#include "common/text.h"
#include "ssh/client_config.h"

/* After ours, so that they add only what we leave open: usual keys, and the way to the jump host.
 */
#define USUAL_CONFIG "Match all\nInclude ~/.ssh/config /etc/ssh/ssh_config\n"

static char *user, *identity, *known_hosts;
static gboolean direct;

static char *path_at_home(const json_t *access, const char *suffix)
{
    g_autofree char *home = home_path();

    return g_strconcat(home, "/access/", json_text_at(access, "cluster"), suffix, NULL);
}

/* By a rename, as another ssh may be reading it. */
static bool write_at_home(const char *path, const char *text, Error **err)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GError) error = NULL;

    g_mkdir_with_parents(folder, 0700);
    if (!g_file_set_contents(path, text, -1, &error))
        error_set(err, ERR_FAILED, NULL, "%s", error->message);
    return !error;
}

/* Also writes the file of host keys that it names. */
static char *make_config(const json_t *access, Error **err)
{
    const char *account = user ? user : json_text_at(access, "account");
    bool as_daemon = !identity && text_equal(account, json_text_at(access, "own_account"));
    g_autofree char *key_file =
        path_absolute(as_daemon ? json_text_at(access, "own_key_file") : identity);
    g_autofree char *keys_path =
        known_hosts ? path_absolute(known_hosts) : path_at_home(access, ".known_hosts");
    g_autofree char *keys = client_config_known_hosts(access);

    if (key_file && !g_file_test(key_file, G_FILE_TEST_EXISTS)) {
        error_set(err, ERR_INVALID, "Give the file of a private key.", "there is no file %s",
                  key_file);
        return NULL;
    }
    if (known_hosts ? !write_file(keys_path, keys, "--known-hosts", err)
                    : !write_at_home(keys_path, keys, err))
        return NULL;
    return client_config_text(access, &(ClientSettings){account, key_file, keys_path, direct}, err);
}

static int command_ssh_config(const Invocation *call, Error **err)
{
    g_autoptr(json_t) access = client_call(call->operands[0], "/access", NULL, err);
    g_autofree char *config =
        access && client_config_machine(access, NULL, err) ? make_config(access, err) : NULL;

    if (!config)
        return EXIT_FAILED;
    json_object_set_new(access, "config", json_text(config));
    if (call->options->json)
        say_json(access);
    else
        fputs(config, stdout);
    return EXIT_DONE;
}

/* Named for who logs in how, so that two at once do not swap accounts. */
static char *write_config(const json_t *access, Error **err)
{
    g_autofree char *ours = make_config(access, err);
    g_autofree char *key_file = path_absolute(identity);
    g_autofree char *who =
        g_strconcat(user ? user : "", direct ? " direct\n" : "\n", key_file, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, who, -1);
    g_autofree char *suffix = g_strdup_printf(".%.12s.config", hash);
    g_autofree char *path = path_at_home(access, suffix);
    g_autofree char *text = ours ? g_strconcat(ours, USUAL_CONFIG, NULL) : NULL;

    return text && write_at_home(path, text, err) ? g_steal_pointer(&path) : NULL;
}

static int command_connect(const Invocation *call, Error **err)
{
    unsigned leading = g_strv_length(call->operands) - call->trailing;

    if (leading < 1 || leading > 2) {
        error_set(err, ERR_INVALID, "Put -- before a command: pitcrew connect lab -- squeue --me",
                  "`pitcrew connect` takes a cluster and at most one node");
        return EXIT_USAGE;
    }
    g_autoptr(json_t) access = client_call(call->operands[0], "/access", NULL, err);
    const json_t *machine =
        access ? client_config_machine(access, leading == 2 ? call->operands[1] : NULL, err) : NULL;
    g_autofree char *config = machine ? write_config(access, err) : NULL;
    g_auto(GStrv) argv = g_strsplit("ssh -F", " ", -1);

    if (!config)
        return EXIT_FAILED;
    text_append(&argv, config);
    text_append(&argv, "--");
    text_append(&argv, json_text_at(machine, "name"));
    for (char **word = call->operands + leading; *word; word++)
        text_append(&argv, *word);
    execvp(argv[0], argv);
    error_set(err, ERR_FAILED, "Install OpenSSH's client.", "cannot run ssh: %s",
              g_strerror(errno));
    return EXIT_FAILED;
}

#define WHO_FLAGS                                                                                  \
    VALUE("user", &user, "NAME", "Log in as this user, not as the administrator"),                 \
        VALUE("identity", &identity, "FILE", "Use this private key, not your usual ones"),         \
        SWITCH("direct", &direct, "Do not go through a login node")

static const GOptionEntry CONNECT_FLAGS[] = {WHO_FLAGS, {0}};
static const GOptionEntry CONFIG_FLAGS[] = {
    WHO_FLAGS,
    VALUE("known-hosts", &known_hosts, "FILE", "Write the host keys to this file, replacing it"),
    {0},
};

const Command CONNECT_COMMANDS[] = {
    {"connect", "CLUSTER [NODE] [COMMAND...]", "", command_connect,
     "Log in to the login node or another machine, or run the command after -- there",
     "lab --user user1 -- sbatch job.sh", CONNECT_FLAGS},
    {"ssh-config", "CLUSTER", "json", command_ssh_config,
     "Print entries for ~/.ssh/config, for ssh, scp and VS Code",
     "lab --user user1 >~/.ssh/lab.config", CONFIG_FLAGS},
    {0},
};
