/* backup, restore and cluster recover. The first two work on the home's files, so they need no
 * daemon, and no secret crosses the API. */
#include "cli/cli.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/output.h"
#include "common/clock.h"
#include "common/each.h"
#include "common/home.h"
#include "common/text.h"
#include "core/pitstop.h"
#include "core/rollout.h"
#include "core/service.h"
#include "store/claim.h"
#include "store/restore.h"
#include "store/tree.h"
#include "store/upkeep.h"

#define PATIENCE_MS (5 * MINUTE_MS)

static gboolean keep_tokens, forced;

/* Of the items that are of that kind; of all, if it is NULL. */
static char **names_in(const json_t *items, const char *kind)
{
    char **names = g_new0(char *, 1);

    JSON_EACH (item, items) {
        if (json_text_at(item, "name") && (!kind || text_equal(json_text_at(item, "kind"), kind)))
            text_append(&names, json_text_at(item, "name"));
    }
    return names;
}

static char **clusters_of(Store *store)
{
    g_autoptr(json_t) clusters = store ? store_clusters(store, NULL) : NULL;

    return names_in(clusters, NULL);
}

static char **tokens_of(Store *store)
{
    g_autofree char *text = NULL;

    if (store)
        store_value(store, "", "credentials", &text, NULL);

    g_autoptr(json_t) credentials = text ? json_loads(text, 0, NULL) : NULL;

    return names_in(credentials, "token");
}

static json_t *describe(const Backup *backup, const char *path)
{
    g_auto(GStrv) clusters = clusters_of(backup->store);

    return json_pack("{so so so so sI sI}", "file", json_text(path), "taken_at",
                     json_time(backup->taken_ms), "host", json_text(backup->host), "clusters",
                     json_strv(clusters), "files", (json_int_t)backup->files, "bytes",
                     (json_int_t)lseek(backup->fd, 0, SEEK_END));
}

static int command_backup(const Invocation *call, Error **err)
{
    const char *path = call->operands[0];
    g_autofree char *home = home_of_daemon();

    if (text_equal(path, "-")) {
        error_set(err, ERR_INVALID, "Name a file, and then copy that.",
                  "a backup cannot go to standard output");
        return EXIT_USAGE;
    }
    if (call->options->dry_run) {
        g_autoptr(json_t) reply = json_pack("{so}", "file", json_text(path));

        if (!backup_may_write(home, path, err))
            return EXIT_FAILED;
        if (call->options->json)
            say_json(reply);
        else
            say("The state in %s would be saved in %s. This was a dry run.", home, path);
        return EXIT_DONE;
    }
    g_autoptr(Backup) backup =
        backup_write(home, path, clock_now_ms(), err) ? backup_open(path, err) : NULL;

    if (!backup)
        return EXIT_FAILED;

    g_autoptr(json_t) reply = describe(backup, path);
    g_autofree char *size = g_format_size((guint64)json_int_at(reply, "bytes"));
    int64_t clusters = (int64_t)json_array_size(json_at(reply, "clusters"));

    if (call->options->json)
        say_json(reply);
    else
        say("Saved %d cluster%s and %d file%s in %s (%s). It holds secrets: keep it private.",
            (int)clusters, plural(clusters), (int)backup->files, plural(backup->files), path, size);
    return EXIT_DONE;
}

/* The names in the first list and not in the second, if there are any, go where %s is. */
static void say_of_others(json_t *changes, char *const *names, char *const *but, const char *format)
{
    g_auto(GStrv) others = NULL;

    for (; *names; names++) {
        if (!text_listed(but, *names))
            text_append(&others, *names);
    }
    g_autofree char *list = others ? g_strjoinv(", ", others) : NULL;

    if (list)
        json_append_textf(changes, format, list);
}

static bool is_at_work(Store *store, const char *cluster)
{
    g_autoptr(World) world = world_new();

    store_load_world(store, cluster, world, NULL);
    EACH (const PitStop, stop, world->stops) {
        if (!stop->ended_ms)
            return true;
    }
    return (world->rollout && !world->rollout->ended_ms) ||
           (world->service && !world->service->ended_ms);
}

static json_t *plan_restore(const char *home, const Backup *backup)
{
    g_autofree char *path = g_build_filename(home, STORE_FILE, NULL);
    g_autofree char *taken = clock_format(backup->taken_ms);
    g_autoptr(Store) present = store_open_to_read(path, NULL);
    g_auto(GStrv) clusters = clusters_of(backup->store);
    g_auto(GStrv) present_clusters = clusters_of(present);
    g_auto(GStrv) tokens = tokens_of(backup->store);
    g_auto(GStrv) present_tokens = tokens_of(present);
    json_t *changes = json_array();

    json_append_textf(changes, "The state in %s goes back to %s, as it was on %s.", home, taken,
                      backup->host);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        json_append_textf(changes, "The present database is kept aside, in that folder.");
    for (char **name = present_clusters; *name; name++) {
        if (is_at_work(present, *name))
            json_append_textf(changes,
                              "Work is under way on %s. It stops where it stands, and closed "
                              "nodes stay closed.",
                              *name);
    }
    say_of_others(changes, present_clusters, clusters,
                  "Not in the backup, so forgotten, though their VMs run on: %s.");
    say_of_others(changes, clusters, NULL,
                  "Only watched, until `pitcrew cluster recover` is run for each: %s.");
    if (keep_tokens) {
        say_of_others(changes, tokens, NULL,
                      "These tokens work again, even if they were revoked since: %s.");
        say_of_others(changes, present_tokens, tokens,
                      "These tokens are not in the backup, and stop working: %s.");
    } else {
        say_of_others(changes, tokens, present_tokens,
                      "These tokens may have been revoked, and come back only with "
                      "--keep-tokens: %s.");
    }
    if (!text_equal(backup->host, g_get_host_name()))
        json_append_textf(changes, "Make sure that no daemon still runs on %s.", backup->host);
    return changes;
}

/* Or root would leave files that the daemon cannot read. */
static bool become_owner(const char *home, Error **err)
{
    struct stat status;

    if (geteuid() != 0 || stat(home, &status) != 0 || status.st_uid == 0)
        return true;
    return (setgroups(0, NULL) == 0 && setgid(status.st_gid) == 0 && setuid(status.st_uid) == 0) ||
           tree_failed("become the owner of", home, err);
}

/* By the daemon, or by us if there is none. */
static bool see_installed(const char *home, bool *by_daemon, Error **err)
{
    for (int64_t until_ms = clock_now_ms() + PATIENCE_MS; clock_now_ms() < until_ms;
         g_usleep(100000)) {
        int claim = claim_take(home, NULL);

        *by_daemon = claim < 0;
        if (claim >= 0) {
            bool installed = restore_install(home, err);

            close(claim);
            return installed;
        }
        if (!restore_is_staged(home))
            return true;
    }
    error_set(err, ERR_UNKNOWN, "See its log. It finishes the restore when it next starts.",
              "the daemon in %s has not taken up the backup", home);
    return false;
}

static void show_recovery(const json_t *plan)
{
    show_changes(plan);
    JSON_EACH (obstacle, json_at(plan, "obstacles"))
        say("Obstacle: %s", json_string_value(obstacle));
}

static bool compare_clusters(const Invocation *call, json_t *reply, Error **err)
{
    g_autoptr(json_t) body = json_pack("{sb}", "dry_run", true);
    json_t *plans = json_object();

    json_object_set_new(reply, "recoveries", plans);
    JSON_EACH (cluster, json_at(reply, "clusters")) {
        json_t *plan = client_call(json_string_value(cluster), "/recover", body, err);

        if (!plan)
            return false;
        json_object_set_new(plans, json_string_value(cluster), plan);
        if (!call->options->json) {
            say("\n`pitcrew cluster recover %s` would find and do this:",
                json_string_value(cluster));
            show_recovery(plan);
        }
    }
    return true;
}

static bool restore(const Invocation *call, const char *home, const Backup *backup, json_t *reply,
                    Error **err)
{
    g_autofree char *aside = restore_stage(home, backup, keep_tokens, clock_now_ms(), err);
    bool by_daemon = false;

    if (!aside || !see_installed(home, &by_daemon, err))
        return false;

    g_autoptr(json_t) answer = by_daemon ? client_get_patiently(NULL, "", err) : NULL;
    bool set_aside = g_file_test(aside, G_FILE_TEST_EXISTS);

    if (by_daemon && !answer)
        return false;
    json_object_set_new(reply, "aside", json_text(set_aside ? aside : NULL));
    if (!call->options->json && set_aside)
        say("What was replaced is in %s.", aside);
    if (!call->options->json)
        say(by_daemon ? "Restored." : "Restored. Start the daemon next.");
    return !by_daemon || !call->options->wait || compare_clusters(call, reply, err);
}

static int command_restore(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    g_autofree char *home = home_of_daemon();
    g_autoptr(Backup) backup = backup_open(call->operands[0], err);

    umask(077);
    if (!backup || !become_owner(home, err))
        return EXIT_FAILED;

    g_autoptr(json_t) reply = describe(backup, call->operands[0]);

    json_object_set_new(reply, "changes", plan_restore(home, backup));
    show_beforehand(options, show_changes, reply);
    if (!options->dry_run && !(confirm(options, err) && restore(call, home, backup, reply, err)))
        return EXIT_FAILED;
    if (options->json)
        say_json(reply);
    return EXIT_DONE;
}

static int command_recover(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    g_autoptr(json_t) body = json_pack("{sb}", "force", forced);
    g_autoptr(json_t) reply = change(call, call->operands[0], "/recover", body, show_recovery, err);

    if (reply && options->json)
        say_json(reply);
    else if (reply && !options->dry_run && !json_bool_at(reply, "needless"))
        say("Work on %s goes on.", call->operands[0]);
    return EXIT_DONE;
}

/* clang-format off */
static const GOptionEntry RESTORE_FLAGS[] = {
    SWITCH("keep-tokens", &keep_tokens, "Take the backup's API tokens, even those revoked since"),
    {0},
};
static const GOptionEntry RECOVER_FLAGS[] = {
    SWITCH("force", &forced, "Go on in spite of the obstacles"),
    {0},
};

const Command STATE_COMMANDS[] = {
    {"backup", "FILE", "dry-run yes json", command_backup,
     "Save the daemon's state and keys in one private file", "/srv/backups/pitcrew.backup"},
    {"restore", "FILE", "wait dry-run yes json", command_restore,
     "Go back to a backup; clusters are then only watched", "/srv/backups/pitcrew.backup --wait", RESTORE_FLAGS},
    {"cluster recover", "CLUSTER", CHANGING, command_recover,
     "After a restore, show what has changed since, and let work go on", "prod --dry-run", RECOVER_FLAGS},
    {0},
};
/* clang-format on */
