#include "store/prune.h"

#include "common/clock.h"
#include "core/health.h"
#include "core/rollout.h"

static void put(Store *store, void *row, bool retired)
{
    ((Row *)row)->retired = retired;
    store_put_row(store, "demo", row);
    row_free(row);
}

static void put_stop(Store *store, int64_t id, int64_t parent, bool retired)
{
    PitStop *stop = row_new(&PIT_STOP_ROW, id, parent);

    stop->vm_id = g_strdup_printf("vm-%d", (int)id);
    put(store, stop, retired);
}

static void put_health(Store *store, int64_t id, const char *vm_id, int64_t missing_ms)
{
    Health *health = row_new(&HEALTH_ROW, id, 0);

    health->vm_id = g_strdup(vm_id);
    health->missing_ms = missing_ms;
    put(store, health, true);
    store_put_host_key(store, "demo", vm_id, "key");
}

/* An upgrade from 1000 to 1999, amid an event each millisecond and many pit stops. */
static Store *history(void)
{
    Store *store = store_open(":memory:", NULL);
    Rollout *rollout = row_new(&ROLLOUT_ROW, 1, 0);

    rollout->started_ms = 1000;
    rollout->ended_ms = 1999;
    store_begin(store);
    put(store, rollout, true);
    put_stop(store, 2, 1, true);
    put_stop(store, 3, 0, false);
    put_health(store, 4, "gone", 1);
    put_health(store, 5, "released", 0);
    for (int i = 1; i <= 3000; i++) {
        store_add_event(store, "demo", i, "note", NULL, "text");
        put_stop(store, 5 + i, 0, true);
    }
    store_add_event(store, "other", 1500, "note", NULL, "text");
    store_put_value(store, "demo", "ledger", "{}");
    g_assert_true(store_commit(store, NULL));
    return store;
}

static int prune(Store *store, int64_t before_ms)
{
    g_autoptr(Sweep) sweep = sweep_new(store, before_ms);
    int steps = 0;

    for (bool more = true; more; steps++) {
        store_begin(store);
        more = sweep_step(sweep);
        g_assert_true(store_commit(store, NULL));
    }
    return steps;
}

static size_t count_events(Store *store, const char *cluster, int64_t from_ms, int64_t until_ms)
{
    g_autoptr(json_t) events =
        store_events(store, cluster, &(EventQuery){0, from_ms, until_ms, 9999}, NULL);

    return json_array_size(events);
}

static size_t count_stops(Store *store)
{
    g_autoptr(json_t) rows =
        store_rows(store, "demo", "pit-stop", &(RowQuery){.limit = 9999}, NULL);

    return json_array_size(rows);
}

static void test_young(void)
{
    g_autoptr(Store) store = history();

    prune(store, 501);
    g_assert_cmpint(count_events(store, "demo", 0, 0), ==, 2500);
    g_assert_cmpint(count_stops(store), ==, 3002);
    g_assert_cmpint(prune(store, 501), ==, 2);
}

static void test_old(void)
{
    g_autoptr(Store) store = history();
    g_autoptr(World) world = world_new(), record = world_new();
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *ledger = NULL;

    g_assert_cmpint(prune(store, clock_now_ms() + DAY_MS), >=, 6000 / PRUNE_BATCH);
    g_assert_cmpint(count_events(store, "demo", 1000, 1999), ==, 1000);
    g_assert_cmpint(count_events(store, "demo", 0, 0), ==, 1000);
    g_assert_cmpint(count_events(store, "other", 0, 0), ==, 0);

    /* The upgrade's, the one under way, and the one with the highest id. */
    g_assert_cmpint(count_stops(store), ==, 3);
    g_assert_true(store_load_history(store, "demo", 1, record, NULL));
    g_assert_true(record->rollout && record->stops->len == 1);
    g_assert_true(store_load_world(store, "demo", world, NULL));
    g_assert_cmpint(world->last_id, ==, 3005);
    g_assert_cmpint(world->stops->len, ==, 1);

    g_assert_true(store_load_host_keys(store, "demo", keys, NULL));
    g_assert_true(g_hash_table_size(keys) == 1 && g_hash_table_contains(keys, "released"));
    g_assert_true(store_value(store, "demo", "ledger", &ledger, NULL) && ledger);
}

static void test_returned(void)
{
    g_autoptr(Store) store = store_open(":memory:", NULL);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    store_begin(store);
    put_health(store, 1, "vm-3", 1);
    put_health(store, 2, "gone", 1);
    put_stop(store, 3, 0, false);
    g_assert_true(store_commit(store, NULL));
    prune(store, clock_now_ms() + DAY_MS);
    g_assert_true(store_load_host_keys(store, "demo", keys, NULL));
    g_assert_true(g_hash_table_size(keys) == 1 && g_hash_table_contains(keys, "vm-3"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/prune/what is young stays, and is hardly looked at", test_young);
    g_test_add_func("/prune/what is old goes in small steps, but for upgrades", test_old);
    g_test_add_func("/prune/a VM that has come back keeps its host key", test_returned);
    return g_test_run();
}
