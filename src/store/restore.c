#include "store/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "store/claim.h"
#include "store/sql.h"
#include "store/tree.h"

#define STAGED "restoring"
#define ASIDE "aside" /* in that: a link that names the folder for what is replaced */

/* Leaves nothing in the log, since the database is moved without it. */
static bool commit_whole(Store *store, Error **err)
{
    if (!store_commit(store, err))
        return false;
    sql_execute(store, "PRAGMA wal_checkpoint(TRUNCATE)");
    return sql_report(store, err);
}

static bool cast_doubt(const char *home, const char *draft, const Backup *backup, bool keep_tokens,
                       int64_t now_ms, Error **err)
{
    g_autofree char *path = g_build_filename(draft, STORE_FILE, NULL);
    g_autofree char *taken = clock_format(backup->taken_ms);
    g_autofree char *why = g_strdup_printf("the state was restored from a backup of %s", taken);
    g_autoptr(Store) store = store_open(path, err);
    g_auto(Note) note = note_read(home);

    if (!store)
        return false;
    store_begin(store);
    store_doubt(store, why, note.serial, now_ms);
    if (!keep_tokens)
        store_forget_callers(store);
    return commit_whole(store, err);
}

static char *name_aside(const char *home, int64_t now_ms)
{
    for (int64_t seconds = now_ms / SECOND_MS;; seconds++) {
        g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(seconds);
        g_autofree char *name = g_date_time_format(time, "replaced-%Y%m%dT%H%M%SZ");
        g_autofree char *path = g_build_filename(home, name, NULL);

        if (access(path, F_OK) != 0)
            return g_steal_pointer(&name);
    }
}

static bool publish(const char *home, const char *draft, const char *aside, Error **err)
{
    g_autofree char *link = g_build_filename(draft, ASIDE, NULL);
    g_autofree char *staged = g_build_filename(home, STAGED, NULL);
    int fd = open(draft, O_RDONLY | O_CLOEXEC);
    bool saved = (fd >= 0 && symlink(aside, link) == 0 && syncfs(fd) == 0) ||
                 tree_failed("save", draft, err);

    if (fd >= 0)
        close(fd);
    return saved && tree_move(draft, staged, err);
}

char *restore_stage(const char *home, const Backup *backup, bool keep_tokens, int64_t now_ms,
                    Error **err)
{
    g_autofree char *draft = g_build_filename(home, STAGED ".XXXXXX", NULL);
    g_autofree char *aside = name_aside(home, now_ms);

    if (restore_is_staged(home)) {
        error_set(err, ERR_CONFLICT, "Start the daemon, which finishes that one, and try again.",
                  "another restore is under way in %s/" STAGED, home);
        return NULL;
    }
    if (g_mkdir_with_parents(home, 0700) != 0 || !g_mkdtemp(draft)) {
        tree_failed("write in", home, err);
        return NULL;
    }
    if (backup_unpack(backup, draft, err) &&
        cast_doubt(home, draft, backup, keep_tokens, now_ms, err) &&
        publish(home, draft, aside, err))
        return g_build_filename(home, aside, NULL);
    tree_remove(draft);
    return NULL;
}

bool restore_is_staged(const char *home)
{
    return sql_exists(home, "/" STAGED);
}

/* The tokens and idempotency keys of the state that goes, as far as that can be read. */
static bool carry_callers(const char *from, const char *to, Error **err)
{
    g_autoptr(Store) old = store_open_to_read(from, NULL);
    g_autoptr(Store) store = old ? store_open(to, err) : NULL;

    if (!store)
        return !old;

    g_autoptr(sqlite3_stmt) rows = sql_prepare(
        old, "SELECT key, value FROM cluster_values WHERE cluster = '' AND key != 'room'", "");

    store_begin(store);
    while (sql_next(old, rows)) {
        g_autoptr(json_t) legible = json_loads(sql_text(rows, 1), 0, NULL);

        if (legible)
            sql_run(store,
                    sql_prepare(store, "INSERT OR IGNORE INTO cluster_values VALUES ('', ?, ?)",
                                "ss", sql_text(rows, 0), sql_text(rows, 1)));
    }
    return commit_whole(store, err);
}

static bool move(const char *from, const char *to, const char *name, Error **err)
{
    g_autofree char *source = g_build_filename(from, name, NULL);
    g_autofree char *target = g_build_filename(to, name, NULL);

    return tree_move(source, target, err);
}

static bool is_same(const char *home, const char *staged, const char *name)
{
    g_autofree char *old_path = g_build_filename(home, name, NULL);
    g_autofree char *new_path = g_build_filename(staged, name, NULL);
    g_autofree char *old = NULL, *new = NULL;
    gsize old_size = 0, new_size = 0;

    return g_file_get_contents(old_path, &old, &old_size, NULL) &&
           g_file_get_contents(new_path, &new, &new_size, NULL) && old_size == new_size &&
           memcmp(old, new, old_size) == 0;
}

/* Files that the backup lacks stay, such as later logs, and the keys of later clusters. */
static bool install_files(const char *home, const char *staged, const char *aside, Error **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    if (!tree_list(staged, "", names, err))
        return false;
    EACH (const char, name, names) {
        if (!g_str_has_prefix(name, STORE_FILE) && !is_same(home, staged, name) &&
            !(move(home, aside, name, err) && move(staged, home, name, err)))
            return false;
    }
    return true;
}

/* The old database goes before its log, so that it is never read without that. */
static bool install_database(const char *home, const char *staged, const char *aside, Error **err)
{
    g_autofree char *old = g_build_filename(home, STORE_FILE, NULL);
    g_autofree char *new = g_build_filename(staged, STORE_FILE, NULL);

    if (!carry_callers(old, new, err) || !move(home, aside, STORE_FILE, err) ||
        !move(home, aside, STORE_FILE "-wal", err) || !move(home, aside, STORE_FILE "-shm", err))
        return false;
    note_write(home, 0, NULL);
    return move(staged, home, STORE_FILE, err);
}

bool restore_install(const char *home, Error **err)
{
    g_autofree char *staged = g_build_filename(home, STAGED, NULL);
    g_autofree char *link = g_build_filename(staged, ASIDE, NULL);
    g_autofree char *name = g_file_read_link(link, NULL);
    g_autofree char *aside = g_build_filename(home, name, NULL);

    if (name && sql_exists(staged, "/" STORE_FILE) &&
        !(install_files(home, staged, aside, err) && install_database(home, staged, aside, err)))
        return false;
    tree_remove(staged);
    return !restore_is_staged(home) || tree_failed("remove", staged, err);
}
