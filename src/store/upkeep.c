#include "store/upkeep.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "store/sql.h"

#define MAGIC "SQLite format 3"

enum { ROOM_BYTES = 1 << 20, ID_GAP = 1000000, LONGEST_FINDING = 200 };

static struct stat look(const Store *store, const char *suffix)
{
    g_autofree char *path = g_strconcat(store->path, suffix, NULL);
    struct stat status = {0};

    return stat(path, &status) == 0 ? status : (struct stat){0};
}

void sql_remember_files(Store *store)
{
    store->inode = look(store, "").st_ino;
    store->size = look(store, "").st_size;
    store->log_inode = look(store, "-wal").st_ino;
}

/* Through SQLite's own descriptor: closing another would drop its locks. */
static bool has_header(const Store *store)
{
    sqlite3_file *file = NULL;
    char magic[sizeof MAGIC] = "";

    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    return file->pMethods->xRead(file, magic, sizeof magic, 0) == SQLITE_OK &&
           memcmp(magic, MAGIC, sizeof magic) == 0;
}

void sql_check_files(Store *store)
{
    if (!store->inode || store->damage)
        return;

    struct stat now = look(store, "");

    store->moved = now.st_ino != store->inode || look(store, "-wal").st_ino != store->log_inode;
    if (store->moved)
        store->damage =
            error_new(ERR_FAILED, REMEDY_MISSING, "%s%s has been deleted or replaced while in use",
                      store->path, now.st_ino == store->inode ? "-wal" : "");
    else if (now.st_size < store->size)
        sql_damaged(store, "it has been cut short");
    else if (!has_header(store))
        sql_damaged(store, "its first page is overwritten or unreadable");
    store->size = now.st_size;
}

bool store_is_sound(Store *store, Error **err)
{
    sql_check_files(store);
    if (store->damage && err)
        *err = error_copy(store->damage);
    return !store->damage;
}

bool store_verify(Store *store, Error **err)
{
    g_autoptr(sqlite3_stmt) check = sql_prepare(store, "PRAGMA quick_check(1)", "");
    g_autoptr(sqlite3_stmt) rows = sql_prepare(store, "SELECT id, body FROM operations", "");

    if (sql_next(store, check) && !text_equal(sql_text(check, 0), "ok")) {
        const char *text = sql_text(check, 0), *last_line = strrchr(text, '\n');
        g_autofree char *finding = text_line(last_line ? last_line : text, LONGEST_FINDING);

        sql_damaged(store, "%s", finding);
    }
    while (sql_next(store, rows))
        json_decref(sql_body(store, rows, 1, sqlite3_column_int64(rows, 0)));
    return sql_report(store, err);
}

bool store_has_room(Store *store, Error **err)
{
    store_begin(store);
    sql_run(store,
            sql_prepare(store, "REPLACE INTO cluster_values VALUES ('', 'room', zeroblob(?))", "i",
                        (int64_t)ROOM_BYTES));
    if (!store_commit(store, err))
        return false;
    store_begin(store);
    store_put_value(store, "", "room", NULL);
    return store_commit(store, err);
}

Store *sql_copy(Store *store, const char *path, Error **err)
{
    g_autoptr(Store) copy = sql_connect(path, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);

    /* The exclusive mode spares it the files of a log, though it takes over the mode WAL. */
    sql_execute(copy, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY");

    sqlite3_backup *backup =
        copy->failure ? NULL : sqlite3_backup_init(copy->db, "main", store->db, "main");
    /* In one step, which is one reading, so the daemon's writes neither wait nor restart it. */
    bool done = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;

    if (sqlite3_backup_finish(backup) != SQLITE_OK || !done)
        sql_fail(copy);
    if (!sql_report(copy, err))
        return NULL;
    store_close(copy);
    copy = sql_connect(path, "", SQLITE_OPEN_READWRITE);
    sql_execute(copy, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY");
    return sql_report(copy, err) ? g_steal_pointer(&copy) : NULL;
}

Error *store_rescue(Store *store)
{
    if (!store->moved)
        return NULL;

    g_autofree char *log = g_strconcat(store->path, "-wal", NULL);
    g_autofree char *index = g_strconcat(store->path, "-shm", NULL);

    /* Only the log has gone, and we still have it open. */
    if (look(store, "").st_ino == store->inode &&
        sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_FULL, NULL, NULL) ==
            SQLITE_OK) {
        unlink(index);
        return error_new(ERR_FAILED, "All that it held has been saved.", "%s",
                         store->damage->cause);
    }
    g_autofree char *path =
        g_strdup_printf("%s.rescued-%" G_GINT64_FORMAT, store->path, clock_now_ms() / SECOND_MS);
    g_autoptr(Store) copy = sql_copy(store, path, NULL);
    g_autofree char *remedy = g_strdup_printf(
        "All that it held has been saved. To go on from there, move %s to %s.", path, store->path);

    if (!copy) {
        unlink(path);
        return NULL;
    }
    /* SQLite would apply our log to whichever file gets the name next. */
    if (look(store, "-wal").st_ino == store->log_inode) {
        unlink(log);
        unlink(index);
    }
    return error_new(ERR_FAILED, remedy, "%s", store->damage->cause);
}

int64_t store_serial(Store *store)
{
    int64_t serial = sql_number(
        store, sql_prepare(store, "SELECT seq FROM sqlite_sequence WHERE name = 'events'", ""));

    sql_report(store, NULL);
    return serial + 1;
}

int64_t store_skip_ids(Store *store, const char *cluster, int64_t used_id)
{
    int64_t stored_id =
        sql_number(store, sql_prepare(store, "SELECT max(id) FROM operations WHERE cluster = ?",
                                      "s", cluster));
    int64_t id = ((MAX(stored_id, used_id) + ID_GAP / 2) / ID_GAP + 1) * ID_GAP;

    sql_run(store, sql_prepare(store,
                               "INSERT INTO operations (cluster, id, kind, parent, retired, body, "
                               "written_ms) VALUES (?, ?, 'gap', 0, 1, '{}', ?)",
                               "sii", cluster, id, clock_now_ms()));
    return id;
}

void store_doubt(Store *store, const char *why, int64_t serial, int64_t now_ms)
{
    g_autoptr(json_t) clusters = store_clusters(store, NULL);

    sql_run(store,
            sql_prepare(store, "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'events'",
                        "i", serial));
    sql_execute(store, "DELETE FROM cluster_values WHERE key LIKE 'outbox %'");
    JSON_EACH (cluster, clusters) {
        const char *name = json_text_at(cluster, "name");

        store_put_value(store, name, STORE_DOUBT, why);
        store_skip_ids(store, name, 0);
        store_add_event(store, name, now_ms, "restored", NULL, why);
    }
}

void store_forget_callers(Store *store)
{
    sql_execute(store, "DELETE FROM cluster_values WHERE cluster = ''");
}
