/* Opening a database: what is refused, how a new one is made, and how an old one is migrated. */
#include "store/sql.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"

/* MIGRATIONS[n] takes a database from version n to n + 1. Released ones never change. */
static const char *const MIGRATIONS[] = {
    "CREATE TABLE clusters ("
    "    name TEXT PRIMARY KEY, path TEXT NOT NULL, text TEXT NOT NULL);"
    /* step, attempt and deadline_ms repeat the body, for people with the sqlite3 shell. The
     * columns from vm_id to culprit repeat it for store_rows(). */
    "CREATE TABLE operations ("
    "    cluster TEXT NOT NULL, id INTEGER NOT NULL, kind TEXT NOT NULL, parent INTEGER NOT NULL,"
    "    step TEXT, attempt INTEGER, deadline_ms INTEGER, retired INTEGER NOT NULL,"
    "    vm_id TEXT, node TEXT, host TEXT, job TEXT, culprit TEXT,"
    "    body TEXT NOT NULL, PRIMARY KEY (cluster, id));"
    "CREATE INDEX operations_present ON operations (cluster, kind, id) WHERE retired = 0;"
    "CREATE INDEX operations_by_kind ON operations (cluster, kind, id);"
    "CREATE INDEX operations_by_parent ON operations (cluster, parent, kind, id);"
    "CREATE INDEX operations_by_vm_id ON operations (cluster, vm_id, kind, id) WHERE vm_id NOTNULL;"
    "CREATE INDEX operations_by_node ON operations (cluster, node, kind, id) WHERE node NOTNULL;"
    "CREATE INDEX operations_by_host ON operations (cluster, host, kind, id) WHERE host NOTNULL;"
    "CREATE INDEX operations_by_job ON operations (cluster, job, kind, id) WHERE job NOTNULL;"
    "CREATE INDEX operations_by_culprit ON operations (cluster, culprit, kind, id)"
    "    WHERE culprit NOTNULL;"
    "CREATE TABLE cluster_values ("
    "    cluster TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,"
    "    PRIMARY KEY (cluster, key));"
    "CREATE TABLE host_keys ("
    "    cluster TEXT NOT NULL, machine TEXT NOT NULL, key TEXT NOT NULL,"
    "    PRIMARY KEY (cluster, machine));"
    "CREATE TABLE events ("
    "    id INTEGER PRIMARY KEY AUTOINCREMENT, cluster TEXT NOT NULL, time_ms INTEGER NOT NULL,"
    "    kind TEXT NOT NULL, node TEXT, text TEXT NOT NULL);"
    "CREATE INDEX events_by_cluster ON events (cluster, id);",

    "CREATE TABLE definitions ("
    "    cluster TEXT NOT NULL, version INTEGER NOT NULL, time_ms INTEGER NOT NULL,"
    "    who TEXT NOT NULL, why TEXT NOT NULL, body TEXT NOT NULL,"
    "    PRIMARY KEY (cluster, version));",

    /* For retention. Rows from before it count as written now. */
    "ALTER TABLE operations ADD COLUMN written_ms INTEGER;"
    "UPDATE operations SET written_ms = 1000 * strftime('%s');",

    "CREATE INDEX events_by_node ON events (cluster, node, id) WHERE node NOTNULL;",
};

bool sql_knows_format(Store *store, Error **err)
{
    int64_t version = sql_number(store, sql_prepare(store, "PRAGMA user_version", ""));

    if (!sql_report(store, err))
        return false;
    if (version >= 0 && version <= (int64_t)G_N_ELEMENTS(MIGRATIONS))
        return true;
    error_set(err, ERR_FAILED, "Install that release, or a later one.",
              "%s was written by a later release of Pitcrew (format %d; this one knows up to %d)",
              store->path, (int)version, (int)G_N_ELEMENTS(MIGRATIONS));
    return false;
}

static bool migrate(Store *store, Error **err)
{
    int64_t version = sql_number(store, sql_prepare(store, "PRAGMA user_version", ""));

    for (; version < (int64_t)G_N_ELEMENTS(MIGRATIONS); version++) {
        g_autofree char *stamp = g_strdup_printf("PRAGMA user_version = %d", (int)version + 1);

        store_begin(store);
        sql_execute(store, MIGRATIONS[version]);
        sql_execute(store, stamp);
        if (!store_commit(store, err))
            return false;
    }
    return sql_report(store, err);
}

/* It gets its name only when it is whole, so an empty database is always a damaged one. */
static bool create(const char *path, Error **err)
{
    g_autofree char *draft = g_strconcat(path, ".new", NULL);

    if (sql_exists(path, "-wal")) {
        error_set(err, ERR_FAILED, REMEDY_MISSING, "%s is missing, though its -wal file is there",
                  path);
        return false;
    }
    unlink(draft);

    Store *store = sql_connect(draft, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);

    sql_execute(store, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = FULL");

    bool made = migrate(store, err);

    store_close(store);
    if (made && rename(draft, path) != 0) {
        error_set(err, ERR_FAILED, REMEDY_UNWRITABLE, "cannot make %s: %s", path,
                  g_strerror(errno));
        made = false;
    }
    unlink(draft);
    return made;
}

static bool is_ours(Store *store, Error **err)
{
    if (sql_number(store, sql_prepare(store, "PRAGMA application_id", "")) == BACKUP_ID) {
        error_set(err, ERR_FAILED, "Move it elsewhere, and give it to `pitcrew restore`.",
                  "%s is a backup, not a database in use", store->path);
        return false;
    }
    if (sql_number(store, sql_prepare(store, "PRAGMA user_version", "")) == 0)
        sql_damaged(store, "it is not a database of Pitcrew's");
    return sql_report(store, err);
}

Store *store_open_to_read(const char *path, Error **err)
{
    struct stat status;
    bool had_log = sql_exists(path, "-wal");

    if (stat(path, &status) != 0) {
        error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_FAILED,
                  "Set PITCREW_HOME to the daemon's folder, and run this as its user.",
                  "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    /* SQLite would take it for a new one, and delete its log. */
    if (status.st_size == 0) {
        error_set(err, ERR_FAILED, REMEDY_DAMAGED, "%s is damaged: it is empty", path);
        return NULL;
    }

    /* Only a connection that may write removes the empty log that looking makes. */
    g_autoptr(Store) store = sql_connect(path, "", SQLITE_OPEN_READWRITE);

    sql_keep_log(store, had_log);
    return sql_knows_format(store, err) && is_ours(store, err) ? g_steal_pointer(&store) : NULL;
}

static bool may_write(const char *path, Error **err)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *log = g_strconcat(path, "-wal", NULL);

    for (const char *const *file = (const char *[]){folder, path, log, NULL}; *file; file++) {
        if (access(*file, R_OK | W_OK) != 0 && errno != ENOENT) {
            error_set(err, ERR_FAILED, REMEDY_UNWRITABLE, "cannot write %s: %s", *file,
                      g_strerror(errno));
            return false;
        }
    }
    return true;
}

Store *store_open(const char *path, Error **err)
{
    bool in_memory = text_equal(path, ":memory:");

    if (!in_memory && (!may_write(path, err) || (!sql_exists(path, "") && !create(path, err))))
        return NULL;

    g_autoptr(Store) store =
        in_memory ? sql_connect(path, "", SQLITE_OPEN_READWRITE) : store_open_to_read(path, err);

    if (!store)
        return NULL;
    sql_execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                       "PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -512");
    if (!migrate(store, err))
        return NULL;
    sql_keep_log(store, false);
    if (!in_memory)
        sql_remember_files(store);
    return g_steal_pointer(&store);
}

void store_close(Store *store)
{
    if (!store)
        return;
    /* What is damaged is left as it was found. */
    if (store->damage && store->inode)
        sql_keep_log(store, true);
    sqlite3_close(store->db);
    error_free(store->failure);
    error_free(store->damage);
    g_free(store->path);
    g_free(store);
}
