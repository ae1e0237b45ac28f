/* The hook's own script writes, and the daemon's own scripts read. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "slurm/hook_spool.h"
#include "support/reply.h"
#include "support/scratch.h"

#define JOB                                                                                        \
    "env -i SLURM_JOB_NODELIST='n[1-2]' SLURM_JOB_USER=ann SLURM_JOB_GROUP=lab "                   \
    "SLURM_JOB_PARTITION=hpc "
#define FAILED JOB "SLURM_JOB_EXIT_CODE=3840 SLURM_JOB_EXIT_CODE2=15:0 "

/* With files so small that two lines fill one. */
static Scratch *spool_new(void)
{
    Scratch *folder = scratch_new();
    g_autofree char *writer = spool_writer(folder);
    g_autofree char *size = g_strdup_printf("%d", SPOOL_FILE_BYTES);
    g_autofree char *small = swapped(writer, size, "60");

    scratch_write(folder, "hook", small);
    scratch_expect(folder, "touch ended", "");
    return folder;
}

static SpoolBatch *fetch(const Scratch *folder, int64_t cursor)
{
    g_autofree char *script = spool_fetcher(folder, cursor);
    g_autoptr(Outcome) outcome = scratch_run(folder, script);
    SpoolBatch *batch = spool_read_batch(outcome->out->str, outcome->out->len, cursor);

    g_assert_cmpint(outcome->status, ==, 0);
    g_assert_nonnull(batch);
    return batch;
}

static const JobRecord *job_of(const JobReport *report)
{
    return report->jobs->pdata[0];
}

/* The ids up to the end, with "gap" where there is one. */
static void expect_ids(const Scratch *folder, int64_t *cursor, const char *want)
{
    g_autoptr(GString) ids = g_string_new(NULL);

    for (int64_t last = -1; last != *cursor;) {
        g_autoptr(SpoolBatch) batch = fetch(folder, last = *cursor);

        g_assert_cmpint(batch->unreadable, ==, 0);
        g_string_append(ids, batch->gap ? "gap " : "");
        EACH (const JobReport, report, batch->reports)
            g_string_append_printf(ids, "%s ", job_of(report)->id);
        *cursor = batch->cursor;
    }
    if (!g_pattern_match_simple(want, ids->str))
        g_assert_cmpstr(ids->str, ==, want);
}

static void fail_jobs(const Scratch *folder, int first, int last)
{
    g_autofree char *script = g_strdup_printf(
        "for id in $(seq %d %d); do " FAILED "SLURM_JOB_ID=$id /bin/sh hook; done", first, last);

    scratch_expect(folder, script, "");
}

static void test_record(void)
{
    g_autoptr(Scratch) folder = spool_new();

    scratch_expect(folder,
                   JOB "SLURM_JOB_ID=6 SLURM_JOB_EXIT_CODE=0 /bin/sh hook; " FAILED
                       "SLURM_JOB_ID=7 SLURM_JOB_NAME='a b' SLURM_JOB_RESTART_COUNT=2 "
                       "SLURM_JOB_STDOUT=/out SLURM_JOB_END_TIME=9 /bin/sh hook; cat ended",
                   "ok n[1-2]\nfailed n[1-2]\n");

    g_autoptr(SpoolBatch) batch = fetch(folder, 0);
    const JobRecord *job = job_of(batch->reports->pdata[0]);
    g_autofree char *got = g_strdup_printf(
        "%s|%s|%s|%s|%s|%s|%s|%s|%d|%" PRId64, job->id, job->name, job->user, job->group,
        job->partition, job->exit_code, job->nodes, job->log, job->restarts, job->end_ms);

    g_assert_cmpuint(batch->reports->len, ==, 1);
    g_assert_cmpstr(got, ==, "7|a b|ann|lab|hpc|15:0|n[1-2]|/out|2|9000");
    g_assert_cmpstr(job->state, ==, "failed"); /* as an inquiry spells it */
    scratch_expect(folder, JOB "SLURM_JOB_ID=100 /bin/sh hook; cat ended", "ok n[1-2]\n");
}

static void test_ids(void)
{
    g_autoptr(Scratch) folder = spool_new();
    int64_t cursor = 0;

    scratch_expect(folder,
                   FAILED
                   "SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=0 /bin/sh hook; " FAILED
                   "SLURM_JOB_ID=13 SLURM_HET_JOB_ID=12 SLURM_HET_JOB_OFFSET=1 /bin/sh hook",
                   "");
    expect_ids(folder, &cursor, "7_0 12+1 ");
}

static void test_rotation(void)
{
    g_autoptr(Scratch) folder = spool_new();
    int64_t cursor = 0;

    expect_ids(folder, &cursor, "");
    fail_jobs(folder, 1, 5);
    expect_ids(folder, &cursor, "1 2 3 4 5 ");
    fail_jobs(folder, 6, 8);
    expect_ids(folder, &cursor, "6 7 8 ");
    fail_jobs(folder, 9, 50);
    scratch_expect(folder, "ls failed.* | wc -l", "16\n");
    expect_ids(folder, &cursor, "gap 21 22 * 49 50 ");
}

static void test_writers_at_once(void)
{
    g_autoptr(Scratch) folder = spool_new();
    int64_t cursor = 0;

    scratch_expect(
        folder, "for id in $(seq 10); do " FAILED "SLURM_JOB_ID=7 /bin/sh hook & done; wait", "");
    expect_ids(folder, &cursor, "7 7 7 7 7 7 7 7 7 7 ");
}

static void test_hostile_names(void)
{
    g_autoptr(Scratch) folder = spool_new();
    int64_t cursor = 0;

    for (int round = 0; round < 12; round++) {
        g_autofree char *noise = hostile_text();
        g_autofree char *name = g_strconcat(noise, "\n1\t1\t9\t0\t1:0\tn9\tu\tg\tp\tl\tn", NULL);
        g_autofree char *quoted = g_shell_quote(name);
        g_autofree char *script = g_strdup_printf(
            FAILED "SLURM_JOB_ID=7 SLURM_JOB_NAME=%s SLURM_JOB_STDOUT=%s %s hook; test ! -e ran",
            quoted, quoted, round % 2 ? "/bin/sh" : "/bin/bash --posix");

        scratch_expect(folder, script, "");
        expect_ids(folder, &cursor, "7 ");
    }
}

static void test_listener(void)
{
    g_autoptr(Scratch) folder = spool_new();
    g_autofree char *listener = spool_listener(folder, 60000);
    bool failed = false;

    /* The pipeline ends only when tail has. */
    scratch_write(folder, "listen", listener);
    scratch_expect(folder,
                   "echo ok old >ended; touch heard; { "
                   "until grep -q " SPOOL_LISTENING " heard; do sleep 0.02; done; " FAILED
                   "SLURM_JOB_ID=1 /bin/sh hook; until grep -q failed heard; do sleep 0.02; done; "
                   "} | sh listen | cat >heard; cat heard",
                   "\n" SPOOL_LISTENING "\nfailed n[1-2]\n");
    g_assert_cmpstr(spool_read_end("failed n[1-2]", &failed), ==, "n[1-2]");
    g_assert_true(failed);
    g_assert_cmpstr(spool_read_end("ok n1", &failed), ==, "n1");
    g_assert_false(failed);
    g_assert_null(spool_read_end("ok $(n1)", &failed));
    g_assert_null(spool_read_end("Welcome", &failed));
}

/* However it is damaged or cut, each whole line is taken or counted, and no other. */
static void test_damage(void)
{
    static const char HEAD[] = "Welcome\n@spool 500\n";
    static const char LINE[] = "9\t0\t7\t0\t15:0\tn[1-2]\tann\tlab\thpc\t/out\tname\n";

    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(HEAD);
        int lines = 0, damaged = g_random_int_range(0, 4), end = 0;

        for (int i = 0; i < 4; i++)
            g_string_append(text, LINE);
        for (int i = 0; i < damaged; i++)
            text->str[g_random_int_range(strlen(HEAD), (int)text->len)] =
                (char)g_random_int_range(0, round % 2 ? 12 : 256);
        g_string_truncate(text, g_random_int_range(strlen(HEAD), (int)text->len + 1));
        for (size_t i = strlen(HEAD); i < text->len; i++) {
            lines += text->str[i] == '\n';
            end = text->str[i] == '\n' ? (int)(i + 1 - strlen(HEAD)) : end;
        }
        g_autoptr(SpoolBatch) batch = spool_read_batch(text->str, text->len, 500);

        g_assert_cmpint(batch->cursor, ==, 500 + end);
        g_assert_cmpint(batch->reports->len + batch->unreadable, ==, lines);
        g_assert_cmpint(batch->unreadable, <=, 2 * (int64_t)damaged);
        EACH (const JobReport, report, batch->reports)
            g_assert_true(g_utf8_validate(job_of(report)->name, -1, NULL));
    }
    g_assert_null(spool_read_batch("\n@spool 5", strlen("\n@spool 5"), 0));
}

static void test_endless_line(void)
{
    g_autofree char *line = g_strnfill(SPOOL_BATCH_BYTES, 'x');
    g_autofree char *text = g_strconcat("\n@spool 5\n", line, NULL);
    g_autoptr(SpoolBatch) batch = spool_read_batch(text, strlen(text), 5);

    g_assert_cmpint(batch->cursor, ==, 5 + SPOOL_BATCH_BYTES);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_random_set_seed(1);
    signal(SIGPIPE, SIG_IGN);
    g_test_add_func("/spool/every job rings, and a failed one is kept", test_record);
    g_test_add_func("/spool/parts of a job have the ids that squeue gives them", test_ids);
    g_test_add_func("/spool/a cursor survives rotation, or tells of the gap", test_rotation);
    g_test_add_func("/spool/hooks at once lose nothing", test_writers_at_once);
    g_test_add_func("/spool/a job's name forges no line", test_hostile_names);
    g_test_add_func("/spool/the listener tells what is new, and ends with its input",
                    test_listener);
    g_test_add_func("/spool/damage costs only its own line", test_damage);
    g_test_add_func("/spool/a line without end is got past", test_endless_line);
    return g_test_run();
}
