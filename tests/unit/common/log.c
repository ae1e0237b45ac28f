#include "common/log.h"

#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

/* `offset` is added to the inode that JOURNAL_STREAM names. */
static void log_three_lines(int offset)
{
    struct stat status;

    g_assert_cmpint(fstat(STDERR_FILENO, &status), ==, 0);

    g_autofree char *stream =
        g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino + offset);

    g_setenv("JOURNAL_STREAM", stream, TRUE);
    g_setenv("PITCREW_DEBUG", "ssh", TRUE);
    log_info("one");
    log_warning("two\n<0>forged");
    log_debug("ssh", "three");
}

static void test_journal(void)
{
    if (g_test_subprocess()) {
        log_three_lines(0);
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_stderr("<6>one\n<4>two <0>forged\n<7>ssh: three\n");
}

static void test_other_stream(void)
{
    if (g_test_subprocess()) {
        log_three_lines(1);
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_stderr("2*Z info: one\n2*Z warning: two <0>forged\n2*Z ssh: three\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/log/journald-gets-priorities-and-no-times", test_journal);
    g_test_add_func("/log/an-inherited-journal-stream-changes-nothing", test_other_stream);
    return g_test_run();
}
