/* Transactions, and all that is no row: clusters, definitions, host keys, values and events. */
#include "store/sql.h"

#include <string.h>

void store_begin(Store *store)
{
    store->in_transaction = true;
    sql_execute(store, "BEGIN IMMEDIATE");
}

bool store_commit(Store *store, Error **err)
{
    sql_check_files(store);
    if (store->damage && !store->failure)
        store->failure = error_copy(store->damage);
    sql_execute(store, "COMMIT");
    if (store->failure)
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    store->in_transaction = false;
    return sql_report(store, err);
}

void store_put_cluster(Store *store, const char *name, const char *path, const char *text)
{
    sql_run(store,
            sql_prepare(store, "REPLACE INTO clusters VALUES (?, ?, ?)", "sss", name, path, text));
}

void store_drop_cluster(Store *store, const char *name)
{
    sql_run(store, sql_prepare(store, "DELETE FROM clusters WHERE name = ?", "s", name));
    sql_run(store, sql_prepare(store, "DELETE FROM host_keys WHERE cluster = ?", "s", name));
    sql_run(store, sql_prepare(store, "DELETE FROM cluster_values WHERE cluster = ?", "s", name));
    sql_run(store, sql_prepare(
                       store, "UPDATE operations SET retired = 1 WHERE cluster = ? AND retired = 0",
                       "s", name));
}

void store_erase_cluster(Store *store, const char *name)
{
    store_drop_cluster(store, name);
    sql_run(store, sql_prepare(store, "DELETE FROM definitions WHERE cluster = ?", "s", name));
    sql_run(store, sql_prepare(store, "DELETE FROM operations WHERE cluster = ?", "s", name));
    sql_run(store, sql_prepare(store, "DELETE FROM events WHERE cluster = ?", "s", name));
}

void store_add_definition(Store *store, const char *cluster, int version, int64_t time_ms,
                          const char *who, const char *why, const json_t *definition)
{
    g_autofree char *text = json_format(definition, false);

    sql_run(store, sql_prepare(store, "INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?)", "siisss",
                               cluster, (int64_t)version, time_ms, who, why, text));
}

void store_put_host_key(Store *store, const char *cluster, const char *machine, const char *key)
{
    sql_run(store,
            key ? sql_prepare(store, "REPLACE INTO host_keys VALUES (?, ?, ?)", "sss", cluster,
                              machine, key)
                : sql_prepare(store, "DELETE FROM host_keys WHERE cluster = ? AND machine = ?",
                              "ss", cluster, machine));
}

void store_put_value(Store *store, const char *cluster, const char *key, const char *value)
{
    sql_run(store,
            value ? sql_prepare(store, "REPLACE INTO cluster_values VALUES (?, ?, ?)", "sss",
                                cluster, key, value)
                  : sql_prepare(store, "DELETE FROM cluster_values WHERE cluster = ? AND key = ?",
                                "ss", cluster, key));
}

void store_add_event(Store *store, const char *cluster, int64_t time_ms, const char *kind,
                     const char *node, const char *text)
{
    sql_run(store, sql_prepare(store, "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", "sisss",
                               cluster, time_ms, kind, node, text));
}

json_t *store_clusters(Store *store, Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        sql_prepare(store,
                    "SELECT name, path, text, (SELECT max(version) FROM definitions "
                    "WHERE cluster = name) FROM clusters ORDER BY name",
                    "");
    g_autoptr(json_t) clusters = json_array();

    while (sql_next(store, rows)) {
        json_array_append_new(
            clusters, json_pack("{so so so si}", "name", json_text(sql_text(rows, 0)), "path",
                                json_text(sql_text(rows, 1)), "text", json_text(sql_text(rows, 2)),
                                "version", sqlite3_column_int(rows, 3)));
    }
    return sql_report(store, err) ? g_steal_pointer(&clusters) : NULL;
}

json_t *store_definitions(Store *store, const char *cluster, Error **err)
{
    g_autoptr(sqlite3_stmt) rows = sql_prepare(
        store,
        "SELECT version, time_ms, who, why FROM definitions WHERE cluster = ? ORDER BY version",
        "s", cluster);
    g_autoptr(json_t) versions = json_array();

    while (sql_next(store, rows)) {
        json_array_append_new(
            versions, json_pack("{si so so so}", "version", sqlite3_column_int(rows, 0), "time",
                                json_time(sqlite3_column_int64(rows, 1)), "who",
                                json_text(sql_text(rows, 2)), "why", json_text(sql_text(rows, 3))));
    }
    return sql_report(store, err) ? g_steal_pointer(&versions) : NULL;
}

json_t *store_definition(Store *store, const char *cluster, int version, Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        sql_prepare(store, "SELECT body FROM definitions WHERE cluster = ? AND version = ?", "si",
                    cluster, (int64_t)version);
    const char *text = sql_next(store, rows) ? sql_text(rows, 0) : "";

    return sql_report(store, err) ? json_parse(text, strlen(text), "a stored definition", err)
                                  : NULL;
}

bool store_load_host_keys(Store *store, const char *cluster, GHashTable *keys, Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        sql_prepare(store, "SELECT machine, key FROM host_keys WHERE cluster = ?", "s", cluster);

    while (sql_next(store, rows))
        g_hash_table_insert(keys, g_strdup(sql_text(rows, 0)), g_strdup(sql_text(rows, 1)));
    return sql_report(store, err);
}

bool store_value(Store *store, const char *cluster, const char *key, char **value, Error **err)
{
    g_autoptr(sqlite3_stmt) rows =
        sql_prepare(store, "SELECT value FROM cluster_values WHERE cluster = ? AND key = ?", "ss",
                    cluster, key);
    bool found = sql_next(store, rows);

    if (!sql_report(store, err))
        return false;
    *value = found ? g_strdup(sql_text(rows, 0)) : NULL;
    return true;
}

json_t *store_events(Store *store, const char *cluster, const EventQuery *query, Error **err)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT * FROM (SELECT id, time_ms, kind, node, text FROM events INDEXED BY %s "
        "cluster = ?2 AND id > ?3 AND time_ms BETWEEN ?4 AND ?5 ORDER BY id %s LIMIT ?6) "
        "ORDER BY id",
        query->node ? "events_by_node WHERE node = ?1 AND" : "events_by_cluster WHERE",
        query->after_id < 0 ? "DESC" : "ASC");
    g_autoptr(sqlite3_stmt) rows =
        sql_prepare(store, sql, "ssiiii", query->node, cluster, query->after_id, query->from_ms,
                    query->until_ms ? query->until_ms : INT64_MAX, (int64_t)query->limit);
    g_autoptr(json_t) events = json_array();

    while (sql_next(store, rows)) {
        json_array_append_new(
            events, json_pack("{sI so so so so}", "id", (json_int_t)sqlite3_column_int64(rows, 0),
                              "time", json_time(sqlite3_column_int64(rows, 1)), "kind",
                              json_text(sql_text(rows, 2)), "node", json_text(sql_text(rows, 3)),
                              "text", json_text(sql_text(rows, 4))));
    }
    return sql_report(store, err) ? g_steal_pointer(&events) : NULL;
}
