#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#include "core/pitstop.h"
#include "core/rollout.h"
#include "store/store.h"
#include "support/disk.h"

#define SQL "'); DROP TABLE events; -- \"%s\" ?1"

typedef struct {
    char *folder, *path;
    Store *store;
} Rig;

static void reopen(Rig *rig)
{
    store_close(rig->store);
    rig->store = store_open(rig->path, NULL);
    g_assert_nonnull(rig->store);
}

static void set_up(Rig *rig, const void *data G_GNUC_UNUSED)
{
    rig->folder = scratch_new();
    rig->path = g_build_filename(rig->folder, "state.db", NULL);
    reopen(rig);
}

static void tear_down(Rig *rig, const void *data G_GNUC_UNUSED)
{
    store_close(rig->store);
    scratch_remove(rig->folder);
    g_free(rig->path);
}

static void tamper(const Rig *rig, const char *sql)
{
    sqlite3 *db = NULL;

    g_assert_cmpint(sqlite3_open(rig->path, &db), ==, SQLITE_OK);
    g_assert_cmpint(sqlite3_exec(db, sql, NULL, NULL, NULL), ==, SQLITE_OK);
    sqlite3_close(db);
}

static GBytes *contents(const Rig *rig)
{
    char *data = NULL;
    size_t size = 0;

    g_assert_true(g_file_get_contents(rig->path, &data, &size, NULL));
    return g_bytes_new_take(data, size);
}

/* Takes the row. */
static void save(const Rig *rig, const char *cluster, void *row)
{
    store_begin(rig->store);
    store_put_row(rig->store, cluster, row);
    g_assert_true(store_commit(rig->store, NULL));
    row_free(row);
}

static PitStop *stop_new(int64_t id, int64_t parent, bool retired)
{
    PitStop *stop = row_new(&PIT_STOP_ROW, id, parent);

    stop->vm_id = g_strdup_printf("vm-%d", (int)id);
    stop->row.retired = retired;
    return stop;
}

static World *load(const Rig *rig, const char *cluster)
{
    World *world = world_new();

    g_assert_true(store_load_world(rig->store, cluster, world, NULL));
    return world;
}

static void assert_events(const Rig *rig, EventQuery query, const char *expected)
{
    g_autoptr(json_t) events = store_events(rig->store, "demo", &query, NULL);
    g_autoptr(GString) texts = g_string_new(NULL);

    g_assert_nonnull(events);
    JSON_EACH (event, events)
        g_string_append(texts, json_text_at(event, "text"));
    g_assert_cmpstr(texts->str, ==, expected);
}

static void test_round_trip(Rig *rig, const void *data G_GNUC_UNUSED)
{
    PitStop *stop = stop_new(2, 1, false);

    stop->step = STEP_BOOTING;
    stop->touched = true;
    stop->attempt = 3;
    stop->deadline_ms = INT64_MAX;
    stop->why = g_strdup("é\n" SQL);
    stop->mounts = g_strsplit("/shared,/a b", ",", -1);
    stop->before = json_pack("{s[i]}", "checks", 1);

    g_autoptr(json_t) put = row_to_json(&stop->row);

    save(rig, "demo", row_new(&ROLLOUT_ROW, 1, 0));
    save(rig, "demo", stop_new(2, 1, false));
    save(rig, "demo", stop);
    save(rig, "other", stop_new(9, 0, false));
    reopen(rig);

    g_autoptr(World) world = load(rig, "demo");
    g_autoptr(json_t) got = row_to_json(&world_stop(world, "vm-2")->row);
    g_autoptr(GPtrArray) changed = world_changed_rows(world);

    g_assert_true(json_equal(put, got));
    g_assert_cmpuint(world->stops->len, ==, 1);
    g_assert_cmpint(world->last_id, ==, 2);
    g_assert_cmpuint(changed->len, ==, 0);
}

static void test_present_and_past(Rig *rig, const void *data G_GNUC_UNUSED)
{
    save(rig, "demo", row_new(&ROLLOUT_ROW, 1, 0));
    save(rig, "demo", stop_new(2, 1, true));
    save(rig, "demo", stop_new(3, 1, false));
    save(rig, "demo", row_new(&ROLLOUT_ROW, 4, 0));
    save(rig, "demo", stop_new(5, 4, true));

    g_autoptr(World) now = load(rig, "demo");
    g_autoptr(World) first = world_new();
    g_autoptr(World) none = world_new();

    g_assert_cmpint(now->rollout->row.id, ==, 4);
    g_assert_cmpuint(now->stops->len, ==, 1);
    g_assert_nonnull(world_stop(now, "vm-3"));
    g_assert_true(store_load_history(rig->store, "demo", 1, first, NULL));
    g_assert_cmpuint(first->stops->len, ==, 2);
    g_assert_true(store_load_history(rig->store, "demo", 2, none, NULL));
    g_assert_null(none->rollout);
}

static void assert_rows(const Rig *rig, RowQuery query, const char *expected)
{
    g_autoptr(json_t) rows = store_rows(rig->store, "demo", "note", &query, NULL);
    g_autoptr(GString) ids = g_string_new(NULL);

    g_assert_nonnull(rows);
    JSON_EACH (row, rows) {
        g_string_append_printf(ids, "%d/%d%s ", (int)json_int_at(row, "id"),
                               (int)json_int_at(row, "parent"),
                               json_bool_at(row, "retired") ? "r" : "");
    }
    g_assert_cmpstr(g_strchomp(ids->str), ==, expected);
}

typedef struct {
    Row row;
    char *vm_id, *node, *host, *job, *culprit;
} Note;

static void test_histories(Rig *rig, const void *data G_GNUC_UNUSED)
{
    static const Field fields[] = {FIELD(Note, vm_id, TEXT),   FIELD(Note, node, TEXT),
                                   FIELD(Note, host, TEXT),    FIELD(Note, job, TEXT),
                                   FIELD(Note, culprit, TEXT), {0}};
    static const RowType type = {"note", sizeof(Note), fields};

    for (int id = 1; id <= 6; id++) {
        Note *note = row_new(&type, id, id > 3);
        char **slots[] = {&note->vm_id, &note->node, &note->host, &note->job, &note->culprit};

        *slots[(id - 1) % 5] = g_strdup(SQL);
        note->row.retired = id == 5;
        save(rig, "demo", note);
    }
    save(rig, "demo", stop_new(7, 1, false));
    save(rig, "other", row_new(&type, 8, 1));
    assert_rows(rig, (RowQuery){.limit = 3}, "6/1 5/1r 4/1");
    assert_rows(rig, (RowQuery){.before_id = 4, .limit = 9}, "3/0 2/0 1/0");
    assert_rows(rig, (RowQuery){.id = 2, .limit = 9}, "2/0");
    assert_rows(rig, (RowQuery){.id = 7, .limit = 9}, "");
    assert_rows(rig, (RowQuery){.parent = 1, .limit = 9}, "6/1 5/1r 4/1");
    assert_rows(rig, (RowQuery){.parent = 1, .field = "vm_id", SQL, .limit = 9}, "6/1");
    assert_rows(rig, (RowQuery){.field = "vm_id", SQL, .limit = 9}, "6/1 1/0");
    assert_rows(rig, (RowQuery){.field = "node", SQL, .limit = 9}, "2/0");
    assert_rows(rig, (RowQuery){.field = "host", SQL, .limit = 9}, "3/0");
    assert_rows(rig, (RowQuery){.field = "job", SQL, .limit = 9}, "4/1");
    assert_rows(rig, (RowQuery){.field = "culprit", SQL, .limit = 9}, "5/1r");
    assert_rows(rig, (RowQuery){.field = "host", NULL, .limit = 9}, "");
}

static void assert_value(const Rig *rig, const char *cluster, const char *key, const char *expected)
{
    g_autofree char *value = NULL;

    g_assert_true(store_value(rig->store, cluster, key, &value, NULL));
    g_assert_cmpstr(value, ==, expected);
}

static void test_values(Rig *rig, const void *data G_GNUC_UNUSED)
{
    store_begin(rig->store);
    store_put_value(rig->store, "demo", "cursor", "old");
    store_put_value(rig->store, "demo", "cursor", SQL);
    store_put_value(rig->store, "demo", "removed", "1");
    store_put_value(rig->store, "demo", "removed", NULL);
    store_put_value(rig->store, "dropped", "cursor", "2");
    store_drop_cluster(rig->store, "dropped");
    g_assert_true(store_commit(rig->store, NULL));
    reopen(rig);
    assert_value(rig, "demo", "cursor", SQL);
    assert_value(rig, "demo", "removed", NULL);
    assert_value(rig, "dropped", "cursor", NULL);
}

static void test_failed_transaction(Rig *rig, const void *data G_GNUC_UNUSED)
{
    for (int reads = 0; reads <= 1; reads++) {
        g_autoptr(Error) err = NULL;

        store_begin(rig->store);
        store_add_event(rig->store, "demo", 1, "note", NULL, "before");
        store_put_host_key(rig->store, "demo", NULL, "key");
        if (reads)
            g_assert_null(store_clusters(rig->store, NULL));
        store_add_event(rig->store, "demo", 1, "note", NULL, "after");
        g_assert_false(store_commit(rig->store, &err));
        g_assert_nonnull(strstr(err->cause, "host_keys.machine"));
        assert_events(rig, (EventQuery){.limit = 9}, "");
    }
    save(rig, "demo", stop_new(1, 0, false));
}

static void test_uncommitted(Rig *rig, const void *data G_GNUC_UNUSED)
{
    store_begin(rig->store);
    store_add_event(rig->store, "demo", 1, "note", NULL, "lost");
    reopen(rig);
    assert_events(rig, (EventQuery){.limit = 9}, "");
}

static void assert_refused_untouched(const Rig *rig, const char *cause, const char *remedy)
{
    g_autoptr(GBytes) before = contents(rig);
    g_autoptr(Error) err = NULL;

    g_assert_null(store_open(rig->path, &err));
    g_assert_nonnull(strstr(err->cause, rig->path));
    g_assert_nonnull(strstr(err->cause, cause));
    g_assert_nonnull(strstr(err->remedy, remedy));

    g_autoptr(GBytes) after = contents(rig);

    g_assert_true(g_bytes_equal(before, after));
}

static void test_later_format(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_clear_pointer(&rig->store, store_close);
    tamper(rig, "PRAGMA journal_mode = DELETE; PRAGMA user_version = 99");
    assert_refused_untouched(rig, "format 99", "Install");
}

static void test_damaged_file(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_clear_pointer(&rig->store, store_close);
    g_assert_cmpint(truncate(rig->path, 5000), ==, 0);
    assert_refused_untouched(rig, "malformed", "backup");
    g_assert_true(g_file_set_contents(rig->path, "some other program's file", -1, NULL));
    assert_refused_untouched(rig, "not a database", "backup");
}

static void test_damaged_row(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autoptr(World) world = world_new();
    g_autoptr(Error) err = NULL;

    save(rig, "demo", stop_new(1, 0, false));
    tamper(rig, "UPDATE operations SET body = '{'");
    g_assert_false(store_load_world(rig->store, "demo", world, &err));
    g_assert_nonnull(strstr(err->cause, "row 1 of the table operations"));
}

static void test_paging(Rig *rig, const void *data G_GNUC_UNUSED)
{
    store_begin(rig->store);
    for (int i = 0; i < 5; i++) {
        const char *node = i % 2 ? NULL : "n1";

        store_add_event(rig->store, "demo", 100 + i, "note", node, (char[]){(char)('a' + i), '\0'});
        store_add_event(rig->store, "other", 100 + i, "note", node, "x");
    }
    g_assert_true(store_commit(rig->store, NULL));
    assert_events(rig, (EventQuery){.limit = 2}, "ab");
    assert_events(rig, (EventQuery){.after_id = 3, .limit = 2}, "cd");
    assert_events(rig, (EventQuery){.after_id = 9, .limit = 2}, "");
    assert_events(rig, (EventQuery){.after_id = -1, .limit = 2}, "de");
    assert_events(rig, (EventQuery){.from_ms = 101, .until_ms = 103, .limit = 9}, "bcd");
    assert_events(rig, (EventQuery){.after_id = -1, .limit = 2, .node = "n1"}, "ce");
    assert_events(rig, (EventQuery){.until_ms = 103, .limit = 9, .node = "n1"}, "ac");
    assert_events(rig, (EventQuery){.limit = 9, .node = "n2"}, "");
}

static void test_sql_text(Rig *rig, const void *data G_GNUC_UNUSED)
{
    store_begin(rig->store);
    store_put_cluster(rig->store, SQL, SQL, SQL);
    store_drop_cluster(rig->store, "' OR '' = '");
    store_add_event(rig->store, "demo", 1, SQL, SQL, SQL "\xff");
    g_assert_true(store_commit(rig->store, NULL));

    g_autoptr(json_t) clusters = store_clusters(rig->store, NULL);

    g_assert_cmpstr(json_text_at(json_array_get(clusters, 0), "name"), ==, SQL);
    assert_events(rig, (EventQuery){.limit = 9}, SQL "\xef\xbf\xbd");
}

static void test_release(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    save(rig, "demo", row_new(&ROLLOUT_ROW, 1, 0));
    save(rig, "demo", stop_new(2, 1, false));
    store_begin(rig->store);
    store_put_cluster(rig->store, "demo", "/a", "old");
    store_put_host_key(rig->store, "demo", "vm-2", "key");
    store_put_host_key(rig->store, "other", "vm-9", "old key");
    store_put_host_key(rig->store, "other", "vm-9", "new key");
    store_add_event(rig->store, "demo", 1, "note", NULL, "kept");
    store_drop_cluster(rig->store, "demo");
    store_put_cluster(rig->store, "demo", "/a", "new");
    g_assert_true(store_commit(rig->store, NULL));

    g_autoptr(World) world = load(rig, "demo");
    g_autoptr(World) history = world_new();

    g_assert_null(world->rollout);
    g_assert_cmpuint(world->stops->len, ==, 0);
    g_assert_cmpint(world->last_id, ==, 2);
    g_assert_true(store_load_host_keys(rig->store, "demo", keys, NULL));
    g_assert_cmpuint(g_hash_table_size(keys), ==, 0);
    g_assert_true(store_load_host_keys(rig->store, "other", keys, NULL));
    g_assert_cmpstr(g_hash_table_lookup(keys, "vm-9"), ==, "new key");
    g_assert_true(store_load_history(rig->store, "demo", 0, history, NULL));
    g_assert_cmpuint(history->stops->len, ==, 1);
    assert_events(rig, (EventQuery){.limit = 9}, "kept");
}

static void add(const char *path, void (*test)(Rig *, const void *))
{
    g_test_add(path, Rig, NULL, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("/store/a row comes back as it was", test_round_trip);
    add("/store/the world has what is under way and history has the rest", test_present_and_past);
    add("/store/a history is found by id, parent or field, newest first", test_histories);
    add("/store/a value lasts until it or its cluster is removed", test_values);
    add("/store/a failed transaction leaves nothing", test_failed_transaction);
    add("/store/nothing lasts without a commit", test_uncommitted);
    add("/store/a later format is refused untouched", test_later_format);
    add("/store/a damaged file is named and left alone", test_damaged_file);
    add("/store/a damaged row is an error", test_damaged_row);
    add("/store/events come in pages", test_paging);
    add("/store/text never becomes SQL", test_sql_text);
    add("/store/a cluster adopted again starts clean and keeps its history", test_release);
    return g_test_run();
}
