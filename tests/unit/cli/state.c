#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "cli/cli.h"
#include "common/home.h"
#include "common/text.h"
#include "core/pitstop.h"
#include "store/tree.h"
#include "store/upkeep.h"

static const Command *find(const char *name)
{
    const Command *command = STATE_COMMANDS;

    while (!text_equal(command->name, name))
        command++;
    return command;
}

static int run(const char *name, char *file, bool dry_run)
{
    g_autoptr(Error) err = NULL;
    int status = find(name)->run(
        &(Invocation){name, (char *[]){file, NULL}, &(Options){.dry_run = dry_run}}, &err);

    return err ? error_exit_status(err) : status;
}

static void put_stop(Store *store, int64_t id, int64_t ended_ms)
{
    PitStop *stop = row_new(&PIT_STOP_ROW, id, 0);

    stop->vm_id = g_strdup_printf("vm-%d", (int)id);
    stop->ended_ms = ended_ms;
    store_put_row(store, "lab", &stop->row);
    row_free(stop);
}

/* Its latest pit stop has ended, and an earlier one has not. A token follows the backup. */
static void back_up_and_plan_restore(const char *home)
{
    g_autofree char *database = g_build_filename(home, STORE_FILE, NULL);
    g_autofree char *backup = g_build_filename(home, "backup", NULL);
    g_autoptr(Store) store = store_open(database, NULL);

    store_begin(store);
    store_put_cluster(store, "lab", "lab.yaml", "");
    put_stop(store, 1, 0);
    put_stop(store, 2, 1000);
    g_assert_true(store_commit(store, NULL));
    g_assert_cmpint(run("backup", "-", true), ==, EXIT_USAGE);
    g_assert_cmpint(run("backup", backup, false), ==, EXIT_DONE);
    store_begin(store);
    store_put_value(store, "", "credentials", "[{\"name\":\"later\",\"kind\":\"token\"}]");
    g_assert_true(store_commit(store, NULL));
    *(gboolean *)find("restore")->own_flags[0].arg_data = true; /* --keep-tokens */
    g_assert_cmpint(run("restore", backup, true), ==, EXIT_DONE);
}

static void test_warnings(void)
{
    if (g_test_subprocess()) {
        g_autofree char *home = g_dir_make_tmp(NULL, NULL);

        g_setenv("PITCREW_HOME", home, true);
        back_up_and_plan_restore(home);
        tree_remove(home);
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_passed();
    g_test_trap_assert_stdout("*Work is under way on lab.*stop working: later.*");
}

static bool enter_empty_var_lib(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", "/var/lib", "tmpfs", 0, NULL) == 0;
}

static void test_home_of_service(void)
{
    if (g_test_subprocess()) {
        g_unsetenv("PITCREW_HOME");
        g_assert_cmpint(g_mkdir_with_parents(HOME_OF_SERVICE, 0700), ==, 0);
        back_up_and_plan_restore(HOME_OF_SERVICE);
        return;
    }
    if (!enter_empty_var_lib()) {
        g_test_skip("it needs a mount namespace of its own");
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_passed();
    g_test_trap_assert_stdout("*The state in " HOME_OF_SERVICE " goes back*");
    umount("/var/lib");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/state/a-restore-warns-of-work-and-tokens-that-it-ends", test_warnings);
    g_test_add_func("/state/backup-and-restore-find-the-system-service", test_home_of_service);
    return g_test_run();
}
