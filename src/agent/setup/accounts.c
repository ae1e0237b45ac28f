/* accounts.c - Slurm's accounts and people's, with the same numbers on every machine
 *
 * sshd reads people's keys from a folder that only root can write, and not from their homes, so
 * nobody keeps a way in that the cluster's definition does not list. That rule covers the members
 * of one group, which the daemon's own account is never in and which nobody ever leaves.
 */
#include <string.h>

#include "agent/setup/stages.h"
#include "agent/setup/unit.h"
#include "common/accounts.h"
#include "common/each.h"
#include "common/text.h"

#define GROUP "pitcrew-users"
#define KEYS_DIR "/etc/ssh/pitcrew-keys"
#define DEBT_SSHD "sshd"

enum { FIRST_PERSON_ID = 1000 };

typedef struct {
    const char *name, *home, *shell;
    uid_t uid;
} Wanted;

/* One field of a group's entry, or NULL if there is no such group. */
static const char *group_field(Run *run, const char *key, unsigned index)
{
    const char *entry = run_ask(run, ARGV("getent", "group", "--", key));
    g_auto(GStrv) fields = g_strsplit(entry ? entry : "", ":", -1);

    return index < g_strv_length(fields) ? run_text(run, "%s", fields[index]) : NULL;
}

/* Who else has that UID, as a sentence; or NULL. */
static const char *uid_clash(Run *run, const char *name, uid_t uid, Account found)
{
    Account rival =
        found.name && found.uid == uid ? found : account_find(run, run_text(run, "%u", uid));

    return rival.name && !g_str_equal(rival.name, name)
               ? run_text(run, "%s should have the UID %u, which is %s's", name, uid, rival.name)
               : NULL;
}

static bool is_system_account(Account account)
{
    return account.name && account.uid < FIRST_PERSON_ID;
}

/* A person named like a group such as `docker` would get all that the group may do. */
static const char *person_clash(Run *run, const char *name, uid_t uid, Account found)
{
    if (found.name && found.uid == uid)
        return NULL;
    if (is_system_account(found))
        return run_text(run, "%s is one of the image's system accounts", name);

    const char *gid = group_field(run, name, 2);

    if (gid && g_ascii_strtoull(gid, NULL, 10) < FIRST_PERSON_ID)
        return run_text(run, "%s is one of the image's system groups", name);
    return uid_clash(run, name, uid, found);
}

const char *accounts_clash(Run *run, const json_t *user)
{
    const char *name = json_text_at(user, "name");

    return person_clash(run, name, json_int_at(user, "uid"), account_find(run, name));
}

static void ensure_account(Run *run, Wanted wanted, Account found)
{
    const char *id = run_text(run, "%u", wanted.uid);

    if (found.name && found.uid == wanted.uid &&
        (!wanted.home || g_str_equal(found.home, wanted.home)))
        return;
    if (!run_change(run, "%s the account %s", found.name ? "amend" : "add", wanted.name))
        return;

    const char *home = wanted.home ? wanted.home : found.name ? found.home : "/nonexistent";

    /* --non-unique: an image may have a group of that number, which is no reason to fail. */
    run_tool(run, ARGV(group_field(run, wanted.name, 0) ? "groupmod" : "groupadd", "--non-unique",
                       "--gid", id, wanted.name));
    if (found.name)
        run_tool(run, ARGV("usermod", "--uid", id, "--gid", id, "--home", home, wanted.name));
    else
        run_tool(run,
                 ARGV("useradd", "--uid", id, "--gid", id, "--home-dir", home, "--no-create-home",
                      "--no-log-init", "--shell", wanted.shell, "--password", "*", wanted.name));
}

/* Before their packages are installed, which then take the accounts as they find them. */
static void ensure_service_account(Run *run, const char *name, uid_t uid, const char *const *units)
{
    Account found = account_find(run, name);
    const char *clash = uid_clash(run, name, uid, found);

    if (clash)
        run_fail(run, NULL, "Use an image in which that UID is free.", "%s", clash);
    /* usermod refuses an account that has processes. */
    for (; found.name && found.uid != uid && *units; units++)
        unit_ensure_stopped(run, *units);
    ensure_account(run, (Wanted){name, NULL, "/usr/sbin/nologin", uid}, found);
}

static void ensure_sshd_rule(Run *run)
{
    if (!group_field(run, GROUP, 0) && run_change(run, "add the group " GROUP))
        run_tool(run, ARGV("groupadd", "--system", GROUP));
    /* Not a file in sshd_config.d, which AlmaLinux 8's sshd does not read. */
    ensure_block(run, "/etc/ssh/sshd_config",
                 "Match Group " GROUP "\n"
                 "    AuthorizedKeysFile " KEYS_DIR "/%u\n"
                 "    AuthorizedKeysCommand none\n"
                 "    AuthenticationMethods publickey\n"
                 "Match all\n",
                 BLOCK_LAST, DEBT_SSHD);
    if (!run_owes(run, DEBT_SSHD))
        return;
    /* An sshd that reloads a bad file exits, and the machine is lost to us. */
    run_tool(run, ARGV("sshd", "-t"));
    run_tool(run,
             ARGV("systemctl", "try-reload-or-restart", unit_exists(run, "ssh") ? "ssh" : "sshd"));
    run_settle(run, DEBT_SSHD);
}

/* Under another name until it is whole. After that it is its owner's, and is left alone. */
static void ensure_home(Run *run, const Wanted *user, const char *homes)
{
    const char *draft = run_path(run, run_text(run, "%s/.%s.new", homes, user->name));

    if (node_has(run->node, user->home))
        return;
    ensure_folder(run, homes, 0, NULL);
    if (!run_change(run, "make %s", user->home))
        return;
    run_tool(run, ARGV("mkdir", "-p", draft));
    if (node_has(run->node, "/etc/skel"))
        run_tool(run, ARGV("cp", "-RT", run_path(run, "/etc/skel"), draft));
    run_tool(run, ARGV("chmod", "700", draft));
    run_tool(run, ARGV("chown", "-hR", run_text(run, "%u:%u", user->uid, user->uid), draft));
    run_tool(run, ARGV("mv", "-T", draft, run_path(run, user->home)));
}

/* `members` are those of our group, between commas. */
static void ensure_person(Run *run, const json_t *user, const char *members)
{
    const char *name = json_text_at(user, "name"),
               *homes = kit_text(run->kit, "homes", "/shared/home");
    Wanted wanted = {name, run_text(run, "%s/%s", homes, name), "/bin/bash",
                     json_int_at(user, "uid")};
    Account found = account_find(run, name);
    const char *clash = person_clash(run, name, wanted.uid, found);

    /* Nobody ever leaves a kit, so revoking has to be the way out of a clash. */
    if (clash && json_bool_at(user, "revoked"))
        return;
    if (clash)
        run_fail(run, NULL, "Revoke that user, and add the person under another name.", "%s",
                 clash);
    ensure_account(run, wanted, found);
    if (kit_has_role(run->kit, "scheduler"))
        ensure_home(run, &wanted, homes);
    if (!strstr(members, run_text(run, ",%s,", name)) && run_change(run, "add %s to " GROUP, name))
        run_tool(run, ARGV("gpasswd", "--add", name, GROUP));
}

static void ensure_access(Run *run)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) sudoers = g_string_new(NULL);
    g_autoptr(GPtrArray) present = node_glob(run->node, KEYS_DIR "/*");

    ensure_folder(run, KEYS_DIR, 0755, NULL);
    JSON_EACH (user, json_at(run->kit, "users")) {
        const char *name = json_text_at(user, "name"), *path = run_text(run, KEYS_DIR "/%s", name);
        g_auto(GStrv) keys = json_strv_at(user, "keys");
        g_autofree char *lines = g_strjoinv("\n", keys);

        if (json_bool_at(user, "revoked"))
            continue;
        g_hash_table_add(kept, (char *)path);
        ensure_file(run, (File){path, run_text(run, "%s\n", lines)});
        /* A later stage refuses such a name. The image's daemon must not get root meanwhile. */
        if (json_bool_at(user, "sudo") && !is_system_account(account_find(run, name)))
            g_string_append_printf(sudoers, "\"%s\" ALL=(ALL) NOPASSWD: ALL\n", name);
    }
    EACH (const char, path, present) {
        if (!g_hash_table_contains(kept, path))
            ensure_file(run, (File){path});
    }
    ensure_file(run,
                (File){"/etc/sudoers.d/" GROUP, sudoers->len ? sudoers->str : NULL, .mode = 0440});
}

/* Early, so that a bad mount or account cannot keep a removed key alive. */
void stage_keys(Run *run)
{
    ensure_access(run);
    ensure_sshd_rule(run);
}

void stage_accounts(Run *run)
{
    ensure_service_account(run, "slurm", SLURM_UID, ARGV("slurmctld", "slurmdbd"));
    ensure_service_account(run, "munge", MUNGE_UID, ARGV("munge"));

    g_autofree char *members = g_strconcat(",", group_field(run, GROUP, 3), ",", NULL);

    JSON_EACH (user, json_at(run->kit, "users"))
        ensure_person(run, user, members);
}
