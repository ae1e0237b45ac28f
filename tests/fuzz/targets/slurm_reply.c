/* What our scripts print on the scheduler. In an input, "@@" stands for an exchange's mark. */
#include "fuzz/fuzz.h"
#include "slurm/attached.h"
#include "slurm/conf.h"
#include "slurm/exchange.h"
#include "slurm/hook_spool.h"
#include "slurm/jobs.h"
#include "slurm/roster.h"

#define MARK "@@"

static GHashTable *texts_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static bool try_snapshot(const char *text)
{
    Error *err = NULL;
    g_autoptr(SlurmExchange) exchange = slurm_exchange_new(NULL, (char *[]){"NHC:*", NULL});
    g_autoptr(GHashTable) addresses = texts_new();
    g_autoptr(GHashTable) refusals = texts_new();

    text_set(&exchange->mark, MARK);

    g_autoptr(Snapshot) snapshot = slurm_read(exchange, text, addresses, refusals, &err);

    if (!expect_outcome(snapshot, &err))
        return false;
    EACH (const Node, node, snapshot->nodes) {
        g_assert_true(snapshot_node(snapshot, node->name) == node);
        g_assert_true(node->jobs->len == 0 || !node_is_empty(node));
        g_assert_true(node->gpus >= 0 && node->busy_cores <= node->cores);
        expect_line(node->reason);
        expect_line(node->state);
    }
    EACH (const Job, job, snapshot->jobs)
        expect_line(job->name);
    return true;
}

static void expect_plain_jobs(const JobReport *report)
{
    EACH (const JobRecord, job, report->jobs) {
        expect_line(job->id);
        expect_line(job->name);
        expect_line(job->user);
        expect_line(job->log);
        g_assert_true(job->start_ms >= 0 && job->end_ms >= 0 && job->restarts >= 0);
    }
}

/* An inquiry keeps its mark to itself, but for its script. */
static char *mark_of(const JobInquiry *inquiry)
{
    g_autoptr(GBytes) bytes = job_inquiry_script(inquiry);
    g_autofree char *script = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    const char *mark = strstr(script, "mark=") + strlen("mark=");

    return g_strndup(mark, strcspn(mark, "\n"));
}

static bool try_inquiry(const char *text)
{
    Error *err = NULL;
    g_autoptr(JobInquiry) inquiry = job_inquiry_new(NULL);
    g_autofree char *mark = mark_of(inquiry);
    g_auto(GStrv) parts = g_strsplit(text, MARK, -1);
    g_autofree char *marked = g_strjoinv(mark, parts);
    g_autoptr(JobReport) report = job_inquiry_read(inquiry, marked, &err);

    if (!expect_outcome(report, &err))
        return false;
    expect_plain_jobs(report);
    return report->jobs->len > 0;
}

static bool try_spool(Input input)
{
    g_autoptr(SpoolBatch) batch = spool_read_batch(input.text, input.length, 1);
    bool failed = false;

    expect_line(spool_read_end(input.text, &failed));
    if (!batch)
        return false;
    g_assert_cmpint(batch->cursor, >=, 0);
    EACH (const JobReport, report, batch->reports)
        expect_plain_jobs(report);
    return batch->reports->len > 0;
}

static bool try_lists(const char *text)
{
    Error *err = NULL;
    g_autoptr(GArray) queue = slurm_read_queue(text);
    g_autoptr(json_t) roster = roster_read(text, "@", 5, &err);
    g_autoptr(json_t) attached = slurm_read_attached(text, "login", "10.0.0.5");
    g_autoptr(ConfSurvey) survey = conf_survey_read(text);

    expect_outcome(roster, &err);
    expect_outcome(conf_trial_read(text, &err), &err);
    return queue->len > 0 || json_array_size(roster) > 0 || json_array_size(attached) > 0 || survey;
}

bool fuzz_slurm_reply(Input input)
{
    bool accepted = try_snapshot(input.text);

    accepted |= try_inquiry(input.text);
    accepted |= try_spool(input);
    accepted |= try_lists(input.text);
    return accepted;
}
