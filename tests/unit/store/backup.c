#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/restore.h"
#include "store/tree.h"
#include "store/upkeep.h"
#include "support/disk.h"

#define SECRET "the private key of lab"

typedef struct {
    char *folder, *home, *database, *backup;
} Rig;

static void put_file(const char *home, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(home, name, NULL);
    g_autofree char *above = g_path_get_dirname(path);

    g_mkdir_with_parents(above, 0700);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void assert_file(const char *home, const char *name, const char *expected)
{
    g_autofree char *path = g_build_filename(home, name, NULL);
    g_autofree char *text = NULL;

    g_file_get_contents(path, &text, NULL, NULL);
    g_assert_cmpstr(text, ==, expected);
}

static void put_state(const Rig *rig, const char *tokens)
{
    g_autoptr(Store) store = store_open(rig->database, NULL);

    store_begin(store);
    store_put_cluster(store, "lab", "lab.yaml", "");
    store_put_value(store, "lab", "age", tokens);
    store_put_value(store, "", "credentials", tokens);
    g_assert_true(store_commit(store, NULL));
}

static void assert_value(const char *home, const char *cluster, const char *key, const char *text)
{
    g_autofree char *path = g_build_filename(home, STORE_FILE, NULL);
    g_autoptr(Store) store = store_open(path, NULL);
    g_autofree char *value = NULL;

    g_assert_true(store && store_value(store, cluster, key, &value, NULL));
    g_assert_cmpstr(value, ==, text);
}

/* A backup of the state [1], in a home that has gone on to [2]. */
static void set_up(Rig *rig, const void *data G_GNUC_UNUSED)
{
    rig->folder = scratch_new();
    rig->home = g_build_filename(rig->folder, "a home?%", NULL);
    rig->database = g_build_filename(rig->home, STORE_FILE, NULL);
    rig->backup = g_build_filename(rig->folder, "backup", NULL);
    put_file(rig->home, "keys/lab", SECRET);
    put_file(rig->home, "projects/tools/1.0.json", "");
    put_file(rig->home, "defaults.yaml", "old");
    put_file(rig->home, "ssh/scratch", "scratch");
    put_state(rig, "[1]");
    g_assert_true(backup_write(rig->home, rig->backup, 1000, NULL));
    put_state(rig, "[2]");
    put_file(rig->home, "defaults.yaml", "new");
    put_file(rig->home, "keys/later", "later");
}

static void tear_down(Rig *rig, const void *data G_GNUC_UNUSED)
{
    scratch_remove(rig->folder);
    g_free(rig->home);
    g_free(rig->database);
    g_free(rig->backup);
}

static char *restore(const Rig *rig, const char *home, bool keep_tokens, Error **err)
{
    g_autoptr(Backup) backup = backup_open(rig->backup, err);
    g_autofree char *aside = backup ? restore_stage(home, backup, keep_tokens, 2000, err) : NULL;

    return aside && restore_install(home, err) ? g_steal_pointer(&aside) : NULL;
}

static void test_in_place(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autofree char *aside = restore(rig, rig->home, false, NULL);

    assert_value(rig->home, "lab", "age", "[1]");
    assert_value(rig->home, "", "credentials", "[2]");
    assert_value(rig->home, "lab", STORE_DOUBT,
                 "the state was restored from a backup of 1970-01-01T00:00:01.000Z");
    assert_file(rig->home, "defaults.yaml", "old");
    assert_file(rig->home, "keys/later", "later");
    assert_value(aside, "lab", "age", "[2]");
    assert_file(aside, "defaults.yaml", "new");
}

static void test_logs_elsewhere(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autofree char *logs = g_build_filename(rig->home, "logs", NULL);
    char elsewhere[] = "/dev/shm/pitcrew-test-XXXXXX";
    struct stat here, there;

    if (stat(rig->home, &here) != 0 || stat("/dev/shm", &there) != 0 ||
        here.st_dev == there.st_dev || !g_mkdtemp(elsewhere)) {
        g_test_skip("there is no second filesystem");
        return;
    }
    g_assert_cmpint(symlink(elsewhere, logs), ==, 0);
    put_file(rig->home, "logs/lab/node.log", "old");
    g_assert_true(backup_write(rig->home, rig->backup, 1000, NULL));
    put_file(rig->home, "logs/lab/node.log", "new");

    g_autofree char *aside = restore(rig, rig->home, false, NULL);

    g_assert_nonnull(aside);
    assert_file(elsewhere, "lab/node.log", "old");
    assert_file(aside, "logs/lab/node.log", "new");
    tree_remove(elsewhere);
}

static void test_pieces(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autofree char *path = g_build_filename(rig->home, "defaults.yaml", NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    struct stat status = {0};

    while (text->len < 3 << 20)
        g_string_append_printf(text, "%zu\n", text->len);
    put_file(rig->home, "defaults.yaml", text->str);
    g_assert_true(backup_write(rig->home, rig->backup, 1000, NULL));
    unlink(path);

    g_autofree char *aside = restore(rig, rig->home, false, NULL);

    g_assert_nonnull(aside);
    assert_file(rig->home, "defaults.yaml", text->str);
    g_assert_true(stat(path, &status) == 0 && (status.st_mode & 0777) == 0640);
}

static void test_new_home(Rig *rig, const void *keep_tokens)
{
    g_autofree char *home = g_build_filename(rig->folder, "elsewhere", NULL);
    g_autofree char *aside = restore(rig, home, keep_tokens != NULL, NULL);
    g_autofree char *key = g_build_filename(home, "keys/lab", NULL);
    g_autofree char *database = g_build_filename(home, STORE_FILE, NULL);
    g_autofree char *bytes = NULL;
    g_autoptr(Store) store = store_open(database, NULL);
    g_autoptr(World) world = world_new();
    struct stat status;
    gsize size = 0;

    assert_file(home, "keys/lab", SECRET);
    assert_file(home, "projects/tools/1.0.json", "");
    assert_file(home, "ssh/scratch", NULL);
    assert_value(home, "", "credentials", keep_tokens ? "[1]" : NULL);
    g_assert_true(store_load_world(store, "lab", world, NULL));
    g_assert_cmpint(world->last_id, ==, 1000000);
    g_assert_true(stat(key, &status) == 0 && !(status.st_mode & 077));
    g_assert_true(stat(rig->backup, &status) == 0 && !(status.st_mode & 077));
    g_assert_true(g_file_get_contents(database, &bytes, &size, NULL));
    g_assert_null(memmem(bytes, size, SECRET, strlen(SECRET)));
}

static void assert_refused(const Rig *rig, const char *cause)
{
    g_autoptr(Error) err = NULL;

    g_assert_null(restore(rig, rig->home, false, &err));
    g_assert_cmpint(err->kind, ==, ERR_INVALID);
    g_assert_nonnull(strstr(err->cause, cause));
    g_assert_false(restore_is_staged(rig->home));
    assert_value(rig->home, "lab", "age", "[2]");
}

static void test_spoiled(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    g_autofree char *bytes = NULL;
    gsize size = 0;

    g_assert_true(g_file_get_contents(rig->backup, &bytes, &size, NULL));
    for (int i = 0; i < 20; i++) {
        int at = i ? g_rand_int_range(rand, 0, (int)size - 100) : 0;

        g_assert_true(g_file_set_contents(rig->backup, bytes, at, NULL));
        assert_refused(rig, "lost its end");
        bytes[at] ^= 4;
        g_assert_true(g_file_set_contents(rig->backup, bytes, (gssize)size, NULL));
        assert_refused(rig, "checksum");
        bytes[at] ^= 4;
    }
}

/* As another program might have made it, with a good checksum. */
static void forge(const Rig *rig, const char *sql)
{
    g_autoptr(Backup) backup = backup_open(rig->backup, NULL);
    g_autofree char *bytes = NULL;
    sqlite3 *db = NULL;
    gsize size = 0;

    g_assert_cmpint(truncate(rig->backup, backup->size), ==, 0);
    sqlite3_open(rig->backup, &db);
    g_assert_cmpint(sqlite3_exec(db, sql, NULL, NULL, NULL), ==, SQLITE_OK);
    sqlite3_close(db);
    g_assert_true(g_file_get_contents(rig->backup, &bytes, &size, NULL));

    g_autofree char *hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (guchar *)bytes, size);
    g_autoptr(GString) whole = g_string_new_len(bytes, (gssize)size);

    g_string_append_printf(whole, "\npitcrew backup, sha256 %s\n", hash);
    g_assert_true(g_file_set_contents(rig->backup, whole->str, (gssize)whole->len, NULL));
}

static void test_foreign(Rig *rig, const void *data G_GNUC_UNUSED)
{
    forge(rig, "INSERT INTO backup_files VALUES ('keys/../../../escaped', 0, 0, 'x')");
    assert_refused(rig, "no home has");
    assert_file(rig->folder, "escaped", NULL);
    forge(rig, "PRAGMA user_version = 99");
    assert_refused(rig, "later release");
}

static void test_misplaced(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autoptr(Error) overwriting = NULL, opening = NULL;

    g_assert_false(backup_write(rig->home, rig->database, 1, &overwriting));
    g_assert_nonnull(strstr(overwriting->cause, "is no backup"));
    g_assert_null(store_open(rig->backup, &opening));
    g_assert_nonnull(strstr(opening->remedy, "pitcrew restore"));
}

/* Whichever call fails, there is a good backup, and the home is wholly old or wholly restored. */
static void test_failing_disk(Rig *rig, const void *data G_GNUC_UNUSED)
{
    for (int call = 1;; call += 3) {
        g_autoptr(Error) err = NULL;

        put_state(rig, "[1]");
        disk_fail_at(call, true);
        g_assert_true(backup_write(rig->home, rig->backup, 1000, &err) == !err);
        if (!disk_mend())
            break;

        g_autoptr(Backup) backup = backup_open(rig->backup, NULL);

        g_assert_nonnull(backup);
    }
    for (int call = 1;; call += 3) {
        g_autoptr(Error) err = NULL;

        put_state(rig, "[2]");
        disk_fail_at(call, true);

        g_autofree char *aside = restore(rig, rig->home, false, &err);
        bool failed = disk_mend(), restored = aside || restore_is_staged(rig->home);

        g_assert_true(!aside == (err != NULL));
        g_assert_true(restore_install(rig->home, NULL));
        assert_value(rig->home, "lab", "age", restored ? "[1]" : "[2]");
        if (!failed)
            break;
    }
}

#define ADD(name, data, test) g_test_add("/backup/" name, Rig, data, set_up, test, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    disk_fail_at(0, false);
    ADD("a restore keeps what it replaces, and the present tokens", NULL, test_in_place);
    ADD("a large file comes back whole, and the group may read the defaults", NULL, test_pieces);
    ADD("its logs may be on another filesystem", NULL, test_logs_elsewhere);
    ADD("it is enough for a new home, which gets no tokens", NULL, test_new_home);
    ADD("unless they are asked for", "", test_new_home);
    ADD("one that is cut or altered is refused", NULL, test_spoiled);
    ADD("so is a later one, or one that reaches out of the home", NULL, test_foreign);
    ADD("it neither replaces a database nor serves as one", NULL, test_misplaced);
    ADD("the disk may fail at any point", NULL, test_failing_disk);
    return g_test_run();
}
