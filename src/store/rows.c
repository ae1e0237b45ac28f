/* The table of operations: every row of a World, present and past. */
#include "store/sql.h"

#include "common/clock.h"
#include "common/text.h"

void store_put_row(Store *store, const char *cluster, const Row *row)
{
    g_autoptr(json_t) body = row_to_json(row);
    g_autofree char *text = json_format(body, false);

    sql_run(store,
            sql_prepare(
                store,
                "REPLACE INTO operations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                "sisisiiissssssi", cluster, row->id, row->type->kind, row->parent,
                json_text_at(body, "step"), json_int_at(body, "attempt"),
                json_int_at(body, "deadline_ms"), (int64_t)row->retired,
                json_text_at(body, "vm_id"), json_text_at(body, "node"), json_text_at(body, "host"),
                json_text_at(body, "job"), json_text_at(body, "culprit"), text, clock_now_ms()));
}

/* Each query names its index: with no statistics, SQLite would sooner walk a whole history in the
 * order of its ids than sort a few rows. */
#define SELECT_ROWS "SELECT kind, id, parent, body, retired FROM operations "

static bool load_rows(Store *store, sqlite3_stmt *rows, World *world, Error **err)
{
    while (sql_next(store, rows)) {
        int64_t id = sqlite3_column_int64(rows, 1);
        g_autoptr(json_t) body = sql_body(store, rows, 3, id);
        g_autoptr(Error) misfit = NULL;

        if (body && !world_load_row(world, sql_text(rows, 0), id, sqlite3_column_int64(rows, 2),
                                    body, &misfit))
            sql_damaged(store, "row %" G_GINT64_FORMAT " of the table operations: %s", id,
                        misfit->cause);
    }
    return sql_report(store, err);
}

static int64_t latest_rollout(Store *store, const char *cluster, bool or_retired)
{
    return sql_number(store,
                      sql_prepare(store,
                                  "SELECT max(id) FROM operations WHERE cluster = ? AND kind = "
                                  "'rollout' AND retired <= ?",
                                  "si", cluster, (int64_t)or_retired));
}

bool store_load_world(Store *store, const char *cluster, World *world, Error **err)
{
    g_autoptr(sqlite3_stmt) rows = sql_prepare(
        store,
        SELECT_ROWS "INDEXED BY operations_present WHERE cluster = ?1 AND retired = 0 AND "
                    "kind NOT IN ('rollout', 'member', 'model-lock') UNION ALL " SELECT_ROWS
                    "WHERE cluster = ?1 AND id = ?2 AND kind = 'rollout' UNION ALL " SELECT_ROWS
                    "INDEXED BY operations_by_parent WHERE cluster = ?1 AND parent = ?2 AND "
                    "?2 > 0 AND kind IN ('member', 'model-lock') AND retired = 0 ORDER BY id",
        "si", cluster, latest_rollout(store, cluster, false));

    world->last_id =
        sql_number(store, sql_prepare(store, "SELECT max(id) FROM operations WHERE cluster = ?",
                                      "s", cluster));
    return load_rows(store, rows, world, err);
}

bool store_load_history(Store *store, const char *cluster, int64_t rollout_id, World *world,
                        Error **err)
{
    g_autoptr(sqlite3_stmt) rows = sql_prepare(
        store,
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
    g_autoptr(sqlite3_stmt) rows = sql_prepare(
        store, sql, "ssiiisi", cluster, kind, query->before_id ? query->before_id : INT64_MAX,
        query->id, query->parent, query->text, (int64_t)query->limit);
    g_autoptr(json_t) bodies = json_array();

    while (sql_next(store, rows)) {
        json_t *body = sql_body(store, rows, 3, sqlite3_column_int64(rows, 1));

        if (!body)
            break;
        json_object_set_new(body, "id", json_integer(sqlite3_column_int64(rows, 1)));
        json_object_set_new(body, "parent", json_integer(sqlite3_column_int64(rows, 2)));
        json_object_set_new(body, "retired", json_boolean(sqlite3_column_int(rows, 4)));
        json_array_append_new(bodies, body);
    }
    return sql_report(store, err) ? g_steal_pointer(&bodies) : NULL;
}
