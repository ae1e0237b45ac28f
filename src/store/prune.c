#include "store/prune.h"

#include "common/text.h"
#include "store/sql.h"

typedef struct {
    int64_t from_ms, until_ms;
} Span;

/* In both tables the rowid rises with every write, so the old entries come first. */
struct Sweep {
    Store *store;
    int64_t before_ms;
    int64_t event, operation; /* the last rowids that were looked at */
    bool events_done;
    GHashTable *upgrades; /* cluster → array of Span */
};

Sweep *sweep_new(Store *store, int64_t before_ms)
{
    Sweep *sweep = g_new(Sweep, 1);

    *sweep = (Sweep){.store = store,
                     .before_ms = before_ms,
                     .upgrades = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                       (GDestroyNotify)g_array_unref)};
    return sweep;
}

void sweep_free(Sweep *sweep)
{
    if (!sweep)
        return;
    g_hash_table_unref(sweep->upgrades);
    g_free(sweep);
}

static GArray *read_upgrades(Store *store, const char *cluster)
{
    GArray *spans = g_array_new(false, false, sizeof(Span));
    g_autoptr(sqlite3_stmt) rows =
        sql_prepare(store,
                    "SELECT id, body FROM operations INDEXED BY operations_by_kind "
                    "WHERE cluster = ? AND kind = 'rollout'",
                    "s", cluster);

    while (sql_next(store, rows)) {
        g_autoptr(json_t) body = sql_body(store, rows, 1, sqlite3_column_int64(rows, 0));
        int64_t ended_ms = json_int_at(body, "ended_ms");
        Span span = {json_int_at(body, "started_ms"), ended_ms ? ended_ms : INT64_MAX};

        g_array_append_val(spans, span);
    }
    if (!sql_report(store, NULL))
        g_array_append_vals(spans, &(Span){0, INT64_MAX}, 1);
    return spans;
}

bool sweep_spares(Sweep *sweep, const char *cluster, int64_t time_ms)
{
    GArray *spans = g_hash_table_lookup(sweep->upgrades, cluster);

    if (!spans) {
        spans = read_upgrades(sweep->store, cluster);
        g_hash_table_insert(sweep->upgrades, g_strdup(cluster), spans);
    }
    for (unsigned i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);

        if (time_ms >= span->from_ms && time_ms <= span->until_ms)
            return true;
    }
    return false;
}

/* These two are true if they have met anything old. */
static bool prune_events(Sweep *sweep)
{
    Store *store = sweep->store;
    g_autoptr(sqlite3_stmt) rows = sql_prepare(
        store, "SELECT id, cluster, time_ms FROM events WHERE id > ? ORDER BY id LIMIT ?", "ii",
        sweep->event, (int64_t)PRUNE_BATCH);
    bool met_old = false;

    while (sql_next(store, rows)) {
        int64_t time_ms = sqlite3_column_int64(rows, 2);

        sweep->event = sqlite3_column_int64(rows, 0);
        met_old |= time_ms < sweep->before_ms;
        if (time_ms < sweep->before_ms && !sweep_spares(sweep, sql_text(rows, 1), time_ms))
            sql_run(store,
                    sql_prepare(store, "DELETE FROM events WHERE id = ?", "i", sweep->event));
    }
    return met_old;
}

/* A row also retires when its cluster is released, and its VM may then be met again. */
static bool saw_its_vm_go(const char *kind, const json_t *body)
{
    return (text_equal(kind, "berth") && text_equal(json_text_at(body, "step"), "gone")) ||
           (text_equal(kind, "health") && json_int_at(body, "missing_ms"));
}

/* A VM that was missed may have been listed again, as when its scale set came back to a pool. */
static bool is_still_known(Store *store, const char *cluster, const char *vm_id)
{
    return sql_number(store,
                      sql_prepare(store,
                                  "SELECT count(*) FROM operations INDEXED BY operations_by_vm_id "
                                  "WHERE cluster = ? AND vm_id = ? AND retired = 0",
                                  "ss", cluster, vm_id)) > 0;
}

static void drop_operation(Sweep *sweep)
{
    Store *store = sweep->store;
    g_autoptr(sqlite3_stmt) row =
        sql_prepare(store, "SELECT cluster, kind, vm_id, id, body FROM operations WHERE rowid = ?",
                    "i", sweep->operation);
    g_autoptr(json_t) body =
        sql_next(store, row) ? sql_body(store, row, 4, sqlite3_column_int64(row, 3)) : NULL;

    if (body && saw_its_vm_go(sql_text(row, 1), body) &&
        !is_still_known(store, sql_text(row, 0), sql_text(row, 2)))
        store_put_host_key(store, sql_text(row, 0), sql_text(row, 2), NULL);
    sql_run(store,
            sql_prepare(store, "DELETE FROM operations WHERE rowid = ?", "i", sweep->operation));
}

static bool prune_operations(Sweep *sweep)
{
    Store *store = sweep->store;
    g_autoptr(sqlite3_stmt) rows = sql_prepare(
        store,
        "SELECT rowid, written_ms < ?2, retired AND kind NOT IN ('rollout', 'service') "
        "AND (kind = 'set-update' OR NOT EXISTS (SELECT 1 FROM operations AS up "
        "    WHERE up.cluster = it.cluster AND up.id = it.parent AND up.kind = 'rollout')) "
        "AND id < (SELECT max(id) FROM operations AS other WHERE other.cluster = it.cluster) "
        "FROM operations AS it WHERE rowid > ?1 ORDER BY rowid LIMIT ?3",
        "iii", sweep->operation, sweep->before_ms, (int64_t)PRUNE_BATCH);
    bool met_old = false;

    while (sql_next(store, rows)) {
        bool old = sqlite3_column_int(rows, 1), may_go = sqlite3_column_int(rows, 2);

        sweep->operation = sqlite3_column_int64(rows, 0);
        met_old |= old;
        if (old && may_go)
            drop_operation(sweep);
    }
    return met_old;
}

bool sweep_step(Sweep *sweep)
{
    if (sweep->events_done)
        return prune_operations(sweep);
    sweep->events_done = !prune_events(sweep);
    return true;
}
