/* SQLite's first call to the disk fails, then its second, and so on until none is left. */
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#include "core/pitstop.h"
#include "store/upkeep.h"
#include "support/disk.h"

enum { COMMITS = 3 };

/* How many commits were said to be done. Each has a row, an event and a value. */
static int work(const char *path, Error **err)
{
    g_autoptr(Store) store = store_open(path, err);

    for (int done = 0; store; done++) {
        g_autoptr(World) world = world_new();

        if (done == COMMITS || !store_load_world(store, "demo", world, err))
            return done;
        g_assert_cmpint(world->stops->len, ==, done);

        PitStop *stop = row_new(&PIT_STOP_ROW, done + 1, 0);

        stop->vm_id = g_strdup_printf("vm-%d", done);
        store_begin(store);
        store_put_row(store, "demo", &stop->row);
        store_add_event(store, "demo", 1, "note", NULL, stop->vm_id);
        store_put_value(store, "demo", "last", stop->vm_id);
        row_free(stop);
        if (!store_commit(store, err))
            return done;
    }
    return 0;
}

/* A commit that was said to have failed may be there too, but only whole. */
static void assert_nothing_lost(const char *path, int done)
{
    g_autoptr(Store) store = store_open(path, NULL);
    g_autoptr(World) world = world_new();

    g_assert_nonnull(store);
    g_assert_true(store_verify(store, NULL) && store_load_world(store, "demo", world, NULL));

    g_autoptr(json_t) events = store_events(store, "demo", &(EventQuery){.limit = 9}, NULL);

    g_assert_cmpint(world->stops->len, >=, done);
    g_assert_cmpint(world->stops->len, <=, done + 1);
    g_assert_cmpint(json_array_size(events), ==, world->stops->len);
}

static void test_every_call(const void *lasting)
{
    int refusals = 0;

    for (int call = 1;; call++) {
        char *folder = scratch_new();
        g_autofree char *path = g_build_filename(folder, STORE_FILE, NULL);
        g_autoptr(Error) err = NULL;

        disk_fail_at(call, lasting != NULL);

        int done = work(path, &err);
        bool failed = disk_mend();

        g_assert_true((done < COMMITS) == (err != NULL));
        g_assert_true(!err || (strstr(err->cause, path) && err->remedy));
        refusals += err != NULL;
        assert_nothing_lost(path, done);
        scratch_remove(folder);
        if (!failed)
            break;
    }
    g_assert_cmpint(refusals, >, 50);
}

static bool note(Store *store, Error **err)
{
    store_begin(store);
    store_add_event(store, "demo", 1, "note", NULL, "text");
    return store_commit(store, err);
}

static void assert_stops(Store *store, const char *cause)
{
    g_autoptr(Error) err = NULL;

    g_assert_false(note(store, &err));
    g_assert_nonnull(strstr(err->cause, cause));
    g_assert_false(store_is_sound(store, NULL));
}

static void test_deleted(const void *suffix)
{
    char *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, STORE_FILE, NULL);
    g_autofree char *victim = g_strconcat(path, suffix, NULL);

    store_close(store_open(path, NULL));

    Store *store = store_open(path, NULL);

    g_assert_true(note(store, NULL));
    unlink(victim);
    assert_stops(store, "deleted or replaced");

    g_autoptr(Error) rescue = store_rescue(store);
    const char *moved = strstr(rescue->remedy, "move ");
    g_autofree char *saved = moved ? g_strndup(moved + 5, strcspn(moved + 5, " ")) : g_strdup(path);

    store_close(store);
    store = store_open(saved, NULL);
    g_assert_cmpint(store_serial(store), ==, 2);
    store_close(store);
    scratch_remove(folder);
}

static void test_cut_in_use(void)
{
    char *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, STORE_FILE, NULL);
    Store *store = store_open(path, NULL);

    g_assert_true(note(store, NULL));
    g_assert_cmpint(truncate(path, 8192), ==, 0);
    assert_stops(store, "is damaged");
    store_close(store);
    scratch_remove(folder);
}

static char *digest(const char *path, const char *suffix)
{
    g_autofree char *whole = g_strconcat(path, suffix, NULL);
    g_autofree char *bytes = NULL;
    gsize size = 0;

    return g_file_get_contents(whole, &bytes, &size, NULL)
               ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (guchar *)bytes, size)
               : NULL;
}

/* After a crash of the later release, its format is named only in the log. */
static void test_later_release(const void *crashed)
{
    char *folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, STORE_FILE, NULL);
    g_autoptr(Error) err = NULL;
    sqlite3 *db = NULL;

    store_close(store_open(path, NULL));
    sqlite3_open(path, &db);
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, crashed != NULL, NULL);
    g_assert_cmpint(sqlite3_exec(db, "PRAGMA user_version = 99", NULL, NULL, NULL), ==, SQLITE_OK);
    sqlite3_close(db);

    g_autofree char *file = digest(path, ""), *log = digest(path, "-wal");

    g_assert_true((log != NULL) == (crashed != NULL));
    g_assert_null(store_open(path, &err));
    g_assert_nonnull(strstr(err->cause, "later release"));

    g_autofree char *file_after = digest(path, ""), *log_after = digest(path, "-wal");

    g_assert_cmpstr(file, ==, file_after);
    g_assert_cmpstr(log, ==, log_after);
    scratch_remove(folder);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/faults/any one call may fail", NULL, test_every_call);
    g_test_add_data_func("/faults/the disk may fail for good at any call", "", test_every_call);
    g_test_add_data_func("/faults/a deleted database is rescued", "", test_deleted);
    g_test_add_data_func("/faults/a deleted log is rescued", "-wal", test_deleted);
    g_test_add_func("/faults/one that is cut short takes no more", test_cut_in_use);
    g_test_add_data_func("/faults/a later release's is untouched", NULL, test_later_release);
    g_test_add_data_func("/faults/so is the log of its crash", "", test_later_release);
    return g_test_run();
}
