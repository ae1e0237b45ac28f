#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files.h"
#include "cli/output.h"
#include "store/tree.h"

static void test_written_in_place(void)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *fifo = g_build_filename(folder, "fifo", NULL);
    g_autofree char *link = g_build_filename(folder, "link", NULL);
    char got[8] = "";

    g_assert_cmpint(mkfifo(fifo, 0600), ==, 0);
    g_assert_cmpint(symlink(fifo, link), ==, 0);

    int reader = open(fifo, O_RDONLY | O_NONBLOCK);

    g_assert_true(write_file(fifo, "one", "--out", NULL) && write_file(link, "two", "--out", NULL));
    g_assert_cmpint(read(reader, got, sizeof got - 1), ==, 6);
    g_assert_cmpstr(got, ==, "onetwo");
    close(reader);
    tree_remove(folder);
}

static void test_unwritable(void)
{
    g_autoptr(Error) err = NULL;

    g_assert_false(write_file("/dev/full", "text", "--html", &err));
    g_assert_cmpstr(err->cause, ==, "cannot write /dev/full: No space left on device");
    g_assert_true(g_str_has_prefix(err->remedy, "Give --html "));
}

static bool prints_whole(int fd)
{
    int saved = dup(STDOUT_FILENO);

    g_assert_cmpint(saved, >=, 0);
    fflush(stdout);
    dup2(fd, STDOUT_FILENO);
    say("text");

    bool whole = output_finish(NULL);

    dup2(saved, STDOUT_FILENO);
    clearerr(stdout);
    close(saved);
    close(fd);
    return whole;
}

static void test_lost_output(void)
{
    int ends[2] = {0};

    signal(SIGPIPE, SIG_IGN);
    g_assert_cmpint(pipe(ends), ==, 0);
    close(ends[0]);
    g_assert_true(prints_whole(ends[1]));
    g_assert_true(prints_whole(open("/dev/null", O_WRONLY)));
    g_assert_false(prints_whole(open("/dev/full", O_WRONLY)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/files/a-link-or-a-pipe-is-written-through", test_written_in_place);
    g_test_add_func("/files/a-failed-write-names-the-option", test_unwritable);
    g_test_add_func("/files/lost-output-is-a-failure-unless-its-reader-left", test_lost_output);
    return g_test_run();
}
