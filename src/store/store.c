#include "store/store.h"

#include <sqlite3.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

struct Store {
    sqlite3 *db;
    char *path;
    Error *failure; /* the first since the last commit */
    bool in_transaction;
};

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
};

static void note_failure(Store *store)
{
    int code = sqlite3_errcode(store->db);
    const char *remedy = code == SQLITE_CORRUPT || code == SQLITE_NOTADB
                             ? "The file is damaged. Restore the state folder from a backup."
                         : code == SQLITE_BUSY
                             ? "End the other program that has it open."
                             : "Check the disk's space and the file's permissions.";

    if (!store->failure)
        store->failure = error_new(ERR_FAILED, remedy, "cannot use %s: %s", store->path,
                                   sqlite3_errmsg(store->db));
}

/* Within a transaction the failure is kept, or the commit would save half of it. */
static bool report(Store *store, Error **err)
{
    if (!store->failure)
        return true;
    if (err)
        *err = error_copy(store->failure);
    if (!store->in_transaction)
        g_clear_pointer(&store->failure, error_free);
    return false;
}

static void execute(Store *store, const char *sql)
{
    if (!store->failure && sqlite3_exec(store->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        note_failure(store);
}

/* `types` has an s for each text that follows, and an i for each int64_t. */
static sqlite3_stmt *prepare(Store *store, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL);
    va_list args;

    va_start(args, types);
    for (int i = 0; types[i] && status == SQLITE_OK; i++) {
        if (types[i] == 's')
            status = sqlite3_bind_text(statement, i + 1, va_arg(args, const char *), -1,
                                       SQLITE_TRANSIENT);
        else
            status = sqlite3_bind_int64(statement, i + 1, va_arg(args, int64_t));
    }
    va_end(args);
    if (status != SQLITE_OK)
        note_failure(store);
    return statement;
}

static bool next_row(Store *store, sqlite3_stmt *statement)
{
    int status = store->failure ? SQLITE_DONE : sqlite3_step(statement);

    if (status != SQLITE_ROW && status != SQLITE_DONE)
        note_failure(store);
    return status == SQLITE_ROW;
}

/* Takes the statement. */
static void run(Store *store, sqlite3_stmt *statement)
{
    next_row(store, statement);
    sqlite3_finalize(statement);
}

/* Takes the statement, and gives the first column of its first row. */
static int64_t number(Store *store, sqlite3_stmt *statement)
{
    int64_t value = next_row(store, statement) ? sqlite3_column_int64(statement, 0) : 0;

    sqlite3_finalize(statement);
    return value;
}

static const char *text_column(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}

static bool migrate(Store *store, Error **err)
{
    int64_t version = number(store, prepare(store, "PRAGMA user_version", ""));

    if (version < 0 || version > (int64_t)G_N_ELEMENTS(MIGRATIONS)) {
        error_set(err, ERR_FAILED, "Install that release, or a later one.",
                  "%s was written by a later release of Pitcrew (format %d)", store->path,
                  (int)version);
        return false;
    }
    execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    for (; version < (int64_t)G_N_ELEMENTS(MIGRATIONS); version++) {
        g_autofree char *stamp = g_strdup_printf("PRAGMA user_version = %d", (int)version + 1);

        store_begin(store);
        execute(store, MIGRATIONS[version]);
        execute(store, stamp);
        if (!store_commit(store, err))
            return false;
    }
    return report(store, err);
}

Store *store_open(const char *path, Error **err)
{
    g_autoptr(Store) store = g_new0(Store, 1);

    store->path = g_strdup(path);
    if (sqlite3_open(path, &store->db) != SQLITE_OK)
        note_failure(store);
    sqlite3_busy_timeout(store->db, 10 * SECOND_MS);
    return migrate(store, err) ? g_steal_pointer(&store) : NULL;
}

void store_close(Store *store)
{
    if (!store)
        return;
    sqlite3_close(store->db);
    error_free(store->failure);
    g_free(store->path);
    g_free(store);
}

void store_begin(Store *store)
{
    store->in_transaction = true;
    execute(store, "BEGIN IMMEDIATE");
}

bool store_commit(Store *store, Error **err)
{
    execute(store, "COMMIT");
    if (store->failure)
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    store->in_transaction = false;
    return report(store, err);
}

void store_put_cluster(Store *store, const char *name, const char *path, const char *text)
{
    run(store, prepare(store, "REPLACE INTO clusters VALUES (?, ?, ?)", "sss", name, path, text));
}

void store_drop_cluster(Store *store, const char *name)
{
    run(store, prepare(store, "DELETE FROM clusters WHERE name = ?", "s", name));
    run(store, prepare(store, "DELETE FROM host_keys WHERE cluster = ?", "s", name));
    run(store, prepare(store, "DELETE FROM cluster_values WHERE cluster = ?", "s", name));
    run(store, prepare(store, "UPDATE operations SET retired = 1 WHERE cluster = ? AND retired = 0",
                       "s", name));
}

void store_erase_cluster(Store *store, const char *name)
{
    store_drop_cluster(store, name);
    run(store, prepare(store, "DELETE FROM definitions WHERE cluster = ?", "s", name));
    run(store, prepare(store, "DELETE FROM operations WHERE cluster = ?", "s", name));
    run(store, prepare(store, "DELETE FROM events WHERE cluster = ?", "s", name));
}

void store_add_definition(Store *store, const char *cluster, int version, int64_t time_ms,
                          const char *who, const char *why, const json_t *definition)
{
    g_autofree char *text = json_format(definition, false);

    run(store, prepare(store, "INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?)", "siisss",
                       cluster, (int64_t)version, time_ms, who, why, text));
}

void store_put_row(Store *store, const char *cluster, const Row *row)
{
    g_autoptr(json_t) body = row_to_json(row);
    g_autofree char *text = json_format(body, false);

    run(store,
        prepare(store, "REPLACE INTO operations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                "sisisiiissssss", cluster, row->id, row->type->kind, row->parent,
                json_text_at(body, "step"), json_int_at(body, "attempt"),
                json_int_at(body, "deadline_ms"), (int64_t)row->retired,
                json_text_at(body, "vm_id"), json_text_at(body, "node"), json_text_at(body, "host"),
                json_text_at(body, "job"), json_text_at(body, "culprit"), text));
}

void store_put_host_key(Store *store, const char *cluster, const char *machine, const char *key)
{
    run(store, key ? prepare(store, "REPLACE INTO host_keys VALUES (?, ?, ?)", "sss", cluster,
                             machine, key)
                   : prepare(store, "DELETE FROM host_keys WHERE cluster = ? AND machine = ?", "ss",
                             cluster, machine));
}

void store_put_value(Store *store, const char *cluster, const char *key, const char *value)
{
    run(store, value ? prepare(store, "REPLACE INTO cluster_values VALUES (?, ?, ?)", "sss",
                               cluster, key, value)
                     : prepare(store, "DELETE FROM cluster_values WHERE cluster = ? AND key = ?",
                               "ss", cluster, key));
}

void store_add_event(Store *store, const char *cluster, int64_t time_ms, const char *kind,
                     const char *node, const char *text)
{
    run(store, prepare(store, "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", "sisss", cluster,
                       time_ms, kind, node, text));
}

json_t *store_clusters(Store *store, Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(store,
                "SELECT name, path, text, (SELECT max(version) FROM definitions "
                "WHERE cluster = name) FROM clusters ORDER BY name",
                "");
    g_autoptr(json_t) clusters = json_array();

    while (next_row(store, rows)) {
        json_array_append_new(clusters,
                              json_pack("{so so so si}", "name", json_text(text_column(rows, 0)),
                                        "path", json_text(text_column(rows, 1)), "text",
                                        json_text(text_column(rows, 2)), "version",
                                        sqlite3_column_int(rows, 3)));
    }
    return report(store, err) ? g_steal_pointer(&clusters) : NULL;
}

json_t *store_definitions(Store *store, const char *cluster, Error **err)
{
    g_autoptr(sqlite3_stmt) rows = prepare(
        store,
        "SELECT version, time_ms, who, why FROM definitions WHERE cluster = ? ORDER BY version",
        "s", cluster);
    g_autoptr(json_t) versions = json_array();

    while (next_row(store, rows)) {
        json_array_append_new(versions,
                              json_pack("{si so so so}", "version", sqlite3_column_int(rows, 0),
                                        "time", json_time(sqlite3_column_int64(rows, 1)), "who",
                                        json_text(text_column(rows, 2)), "why",
                                        json_text(text_column(rows, 3))));
    }
    return report(store, err) ? g_steal_pointer(&versions) : NULL;
}

json_t *store_definition(Store *store, const char *cluster, int version, Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(store, "SELECT body FROM definitions WHERE cluster = ? AND version = ?", "si",
                cluster, (int64_t)version);
    const char *text = next_row(store, rows) ? text_column(rows, 0) : "";

    return report(store, err) ? json_parse(text, strlen(text), "a stored definition", err) : NULL;
}

bool store_load_host_keys(Store *store, const char *cluster, GHashTable *keys, Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(store, "SELECT machine, key FROM host_keys WHERE cluster = ?", "s", cluster);

    while (next_row(store, rows))
        g_hash_table_insert(keys, g_strdup(text_column(rows, 0)), g_strdup(text_column(rows, 1)));
    return report(store, err);
}

bool store_value(Store *store, const char *cluster, const char *key, char **value, Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(store, "SELECT value FROM cluster_values WHERE cluster = ? AND key = ?", "ss",
                cluster, key);
    bool found = next_row(store, rows);

    if (!report(store, err))
        return false;
    *value = found ? g_strdup(text_column(rows, 0)) : NULL;
    return true;
}

/* Each query names its index: with no statistics, SQLite would sooner walk a whole history in the
 * order of its ids than sort a few rows. */
#define SELECT_ROWS "SELECT kind, id, parent, body, retired FROM operations "

static json_t *body_column(sqlite3_stmt *rows, Error **err)
{
    const char *text = text_column(rows, 3);

    return json_parse(text ? text : "", (size_t)sqlite3_column_bytes(rows, 3), "a stored operation",
                      err);
}

static bool load_rows(Store *store, sqlite3_stmt *rows, World *world, Error **err)
{
    while (next_row(store, rows)) {
        g_autoptr(json_t) body = body_column(rows, err);

        if (!body || !world_load_row(world, text_column(rows, 0), sqlite3_column_int64(rows, 1),
                                     sqlite3_column_int64(rows, 2), body, err))
            return false;
    }
    return report(store, err);
}

static int64_t latest_rollout(Store *store, const char *cluster, bool or_retired)
{
    return number(store, prepare(store,
                                 "SELECT max(id) FROM operations WHERE cluster = ? AND kind = "
                                 "'rollout' AND retired <= ?",
                                 "si", cluster, (int64_t)or_retired));
}

bool store_load_world(Store *store, const char *cluster, World *world, Error **err)
{
    g_autoptr(sqlite3_stmt) rows = prepare(
        store,
        SELECT_ROWS
        "INDEXED BY operations_present WHERE cluster = ?1 AND retired = 0 AND "
        "(kind NOT IN ('rollout', 'member', 'model-lock') OR id = ?2 OR (parent = ?2 AND ?2 > 0)) "
        "ORDER BY id",
        "si", cluster, latest_rollout(store, cluster, false));

    world->last_id = number(
        store, prepare(store, "SELECT max(id) FROM operations WHERE cluster = ?", "s", cluster));
    return load_rows(store, rows, world, err);
}

bool store_load_history(Store *store, const char *cluster, int64_t rollout_id, World *world,
                        Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(store,
                SELECT_ROWS
                "WHERE cluster = ?1 AND id = ?2 AND kind = 'rollout' UNION ALL " SELECT_ROWS
                "INDEXED BY operations_by_parent WHERE cluster = ?1 AND parent = ?2 "
                "AND kind != 'set-update' AND EXISTS (SELECT 1 FROM operations WHERE cluster = ?1 "
                "AND id = ?2 AND kind = 'rollout') ORDER BY id",
                "si", cluster, rollout_id ? rollout_id : latest_rollout(store, cluster, true));

    return load_rows(store, rows, world, err);
}

static char *rows_sql(const RowQuery *query)
{
    static char *const fields[] = {"vm_id", "node", "host", "job", "culprit", NULL};
    GString *sql = g_string_new(SELECT_ROWS);

    g_assert(!query->field || text_listed(fields, query->field));
    if (!query->id)
        g_string_append_printf(sql, "INDEXED BY operations_by_%s ",
                               query->field    ? query->field
                               : query->parent ? "parent"
                                               : "kind");
    g_string_append(sql, "WHERE cluster = ?1 AND kind = ?2 AND id < ?3");
    if (query->id)
        g_string_append(sql, " AND id = ?4");
    if (query->parent)
        g_string_append(sql, " AND parent = ?5");
    if (query->field)
        g_string_append_printf(sql, " AND %s = ?6", query->field);
    g_string_append(sql, " ORDER BY id DESC LIMIT ?7");
    return g_string_free(sql, FALSE);
}

json_t *store_rows(Store *store, const char *cluster, const char *kind, const RowQuery *query,
                   Error **err)
{
    g_autofree char *sql = rows_sql(query);
    g_autoptr(sqlite3_stmt) rows = prepare(
        store, sql, "ssiiisi", cluster, kind, query->before_id ? query->before_id : INT64_MAX,
        query->id, query->parent, query->text, (int64_t)query->limit);
    g_autoptr(json_t) bodies = json_array();

    while (next_row(store, rows)) {
        json_t *body = body_column(rows, err);

        if (!body)
            return NULL;
        json_object_set_new(body, "id", json_integer(sqlite3_column_int64(rows, 1)));
        json_object_set_new(body, "parent", json_integer(sqlite3_column_int64(rows, 2)));
        json_object_set_new(body, "retired", json_boolean(sqlite3_column_int(rows, 4)));
        json_array_append_new(bodies, body);
    }
    return report(store, err) ? g_steal_pointer(&bodies) : NULL;
}

#define SELECT_EVENTS                                                                              \
    "SELECT id, time_ms, kind, node, text FROM events "                                            \
    "WHERE cluster = ?1 AND id > ?2 AND time_ms BETWEEN ?3 AND ?4 ORDER BY id"

json_t *store_events(Store *store, const char *cluster, const EventQuery *query, Error **err)
{
    const char *sql = query->after_id < 0 ? "SELECT * FROM (" SELECT_EVENTS
                                            " DESC LIMIT ?5) ORDER BY id"
                                          : SELECT_EVENTS " LIMIT ?5";
    g_autoptr(sqlite3_stmt) rows =
        prepare(store, sql, "siiii", cluster, query->after_id, query->from_ms,
                query->until_ms ? query->until_ms : INT64_MAX, (int64_t)query->limit);
    g_autoptr(json_t) events = json_array();

    while (next_row(store, rows)) {
        json_array_append_new(events, json_pack("{sI so so so so}", "id",
                                                (json_int_t)sqlite3_column_int64(rows, 0), "time",
                                                json_time(sqlite3_column_int64(rows, 1)), "kind",
                                                json_text(text_column(rows, 2)), "node",
                                                json_text(text_column(rows, 3)), "text",
                                                json_text(text_column(rows, 4))));
    }
    return report(store, err) ? g_steal_pointer(&events) : NULL;
}
