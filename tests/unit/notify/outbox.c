#include <string.h>

#include "support/sample.h"

/* Takes the message. */
static void add(Outbox *outbox, const Webhook *webhook, json_t *message, int64_t now_ms)
{
    g_assert_true(outbox_add(outbox, webhook, message, now_ms));
    json_decref(message);
}

/* Gives the number of messages that went. */
static int64_t deliver_if_due(Outbox *outbox, const Webhook *webhook, int64_t now_ms)
{
    if (outbox_due_ms(outbox, webhook) > now_ms)
        return 0;

    int64_t count = letter_count(outbox_begin_attempt(outbox, webhook, now_ms));

    outbox_succeed(outbox, now_ms);
    return count;
}

static void test_routing(void)
{
    static char *hpc[] = {"hpc", NULL}, *ml[] = {"ml", NULL}, *other[] = {"other", NULL};
    static const struct {
        const char *name;
        Webhook webhook;
        const char *kind, *severity, *partition;
        bool node_fault;
        int jobs; /* of the message's two; -1 if it is not sent */
    } cases[] = {
        {"a node's fault", {0}, "node-fault", "info", "hpc", true, 2},
        {"too mild", {.severity = SEVERITY_CRITICAL}, "node-fault", "warning", "hpc", true, -1},
        {"just severe enough", {.severity = SEVERITY_WARNING}, "x", "warning", "hpc", true, 2},
        {"a user's bug", {0}, "job-failed", "critical", "hpc", false, -1},
        {"every job, however mild",
         {.severity = SEVERITY_CRITICAL, .jobs = TELL_ALL_JOBS},
         "job-failed",
         "info",
         "hpc",
         false,
         2},
        {"a job that a node killed", {0}, "job-failed", "warning", "hpc", true, 2},
        {"no jobs", {.jobs = TELL_NO_JOBS}, "job-failed", "critical", "hpc", true, -1},
        {"a fault without its jobs", {.jobs = TELL_NO_JOBS}, "node-fault", "info", "hpc", true, 0},
        {"its partition", {.partitions = hpc}, "x", "info", "gpu,hpc", true, 2},
        {"another partition", {.partitions = hpc}, "x", "critical", "hpc2", true, -1},
        {"the whole cluster", {.partitions = hpc}, "x", "info", NULL, true, 2},
        {"its group's job alone", {.groups = ml}, "node-fault", "info", "hpc", true, 1},
        {"other groups' jobs", {.groups = other}, "node-fault", "critical", "hpc", true, -1},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) message = sample_message(cases[i].kind, cases[i].severity);

        json_object_set_new(message, "partition", json_text(cases[i].partition));
        json_object_set_new(message, "node_fault", json_boolean(cases[i].node_fault));
        sample_add_job(message, 1, "cfd");
        sample_add_job(message, 2, "ml");

        g_autoptr(json_t) notice = notice_for(&cases[i].webhook, message);
        int jobs = notice ? (int)json_array_size(json_at(notice, "jobs")) : -1;

        if (jobs != cases[i].jobs)
            g_error("%s: got %d jobs; expected %d", cases[i].name, jobs, cases[i].jobs);
    }
}

static void test_grouping(void)
{
    g_autoptr(Outbox) outbox = outbox_new();
    const Webhook *webhook = &WEBHOOK;
    int64_t now_ms = START_MS;

    g_assert_cmpint(outbox_due_ms(outbox, webhook), ==, OUTBOX_NEVER);
    add(outbox, webhook, sample_message("a", "info"), now_ms);
    add(outbox, webhook, sample_message("b", "warning"), now_ms + 29 * SECOND_MS);
    g_assert_cmpint(deliver_if_due(outbox, webhook, now_ms + 30 * SECOND_MS - 1), ==, 0);
    g_assert_cmpint(deliver_if_due(outbox, webhook, now_ms + 30 * SECOND_MS), ==, 2);

    now_ms += 35 * SECOND_MS;
    add(outbox, webhook, sample_message("c", "info"), now_ms);
    add(outbox, webhook, sample_message("d", "critical"), now_ms);
    g_assert_cmpint(deliver_if_due(outbox, webhook, now_ms), ==, 2);
    add(outbox, webhook, sample_message("e", "critical"), now_ms + 10 * SECOND_MS);
    g_assert_cmpint(outbox_due_ms(outbox, webhook), ==, now_ms + 30 * SECOND_MS);
}

static void test_full_letter(void)
{
    g_autoptr(Outbox) outbox = outbox_new();

    for (int i = 0; i < 50; i++)
        add(outbox, &WEBHOOK, sample_message("mild", "info"), START_MS);
    add(outbox, &WEBHOOK, sample_message("grave", "critical"), START_MS);
    g_assert_cmpstr(json_text_at(letter_foremost(outbox->gathering), "kind"), ==, "grave");
    g_assert_cmpint(json_int_at(outbox->gathering, "omitted.mild"), ==, 51 - LETTER_MOST_NOTICES);
}

static void test_storm(void)
{
    static const int64_t spans_ms[] = {10 * SECOND_MS, 10 * MINUTE_MS, HOUR_MS};
    static const int most_letters[] = {1, 4, 6};

    for (size_t i = 0; i < G_N_ELEMENTS(spans_ms); i++) {
        g_autoptr(Outbox) outbox = outbox_new();
        int64_t told = 0, end_ms = START_MS + spans_ms[i];
        int letters = 1;

        for (int task = 0; task < 10000; task++) {
            int64_t now_ms = START_MS + spans_ms[i] * task / 10000;

            add(outbox, &WEBHOOK, sample_failed_job(task), now_ms);

            int64_t went = deliver_if_due(outbox, &WEBHOOK, now_ms);

            told += went;
            letters += went > 0;
        }

        g_autoptr(json_t) stored = row_to_json(&outbox->row);
        g_autofree char *text = json_format(stored, false);

        g_assert_cmpuint(strlen(text), <, 4096);
        g_assert_cmpint(letters, <=, most_letters[i]);
        /* Other news does not wait for the storm. */
        add(outbox, &WEBHOOK, sample_message("node-fault", "warning"), end_ms);
        g_assert_cmpint(told + deliver_if_due(outbox, &WEBHOOK, end_ms + 30 * SECOND_MS), ==,
                        10001);
        /* Nor does a job that fails after it. */
        add(outbox, &WEBHOOK, sample_failed_job(1), end_ms + 5 * MINUTE_MS);
        g_assert_cmpint(deliver_if_due(outbox, &WEBHOOK, end_ms + 6 * MINUTE_MS), ==, 1);
    }
}

static void test_unlike_jobs(void)
{
    g_autoptr(Outbox) outbox = outbox_new();
    json_t *others = sample_failed_job(3);

    json_object_set_new(json_array_get(json_at(others, "jobs"), 0), "user", json_string("user2"));
    add(outbox, &WEBHOOK, sample_failed_job(1), START_MS);
    add(outbox, &WEBHOOK, others, START_MS);
    add(outbox, &WEBHOOK, sample_failed_job(2), START_MS);
    g_assert_cmpuint(json_array_size(json_at(outbox->gathering, "notices")), ==, 2);
    g_assert_cmpstr(json_text_at(letter_foremost(outbox->gathering), "title"), ==,
                    "2 jobs of user1 failed alike");
}

static void test_retries(void)
{
    static const struct {
        ErrorKind kind;
        int attempts;
        int64_t least_ms;
    } cases[] = {{ERR_TRANSIENT, OUTBOX_MOST_ATTEMPTS, 7 * HOUR_MS},
                 {ERR_INVALID, OUTBOX_MOST_ATTEMPTS, 7 * HOUR_MS},
                 {ERR_FAILED, OUTBOX_MOST_REFUSALS, 4 * MINUTE_MS}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Outbox) outbox = outbox_new();
        g_autoptr(json_t) lost = NULL;
        int64_t now_ms = START_MS;
        int attempts = 0;

        add(outbox, &WEBHOOK, sample_message("first", "critical"), now_ms);
        for (; !lost; attempts++) {
            now_ms = MAX(now_ms, outbox_due_ms(outbox, &WEBHOOK));
            g_assert_cmpint(letter_count(outbox_begin_attempt(outbox, &WEBHOOK, now_ms)), ==, 1);
            add(outbox, &WEBHOOK, sample_message("later", "info"), now_ms);
            lost = outbox_fail(outbox, &(Error){cases[i].kind, "no"}, 0, now_ms);
        }
        g_assert_cmpint(attempts, ==, cases[i].attempts);
        g_assert_cmpint(now_ms - START_MS, >=, cases[i].least_ms);
        g_assert_cmpint(outbox->given_up, ==, 1);
        g_assert_cmpint(outbox_count(outbox), ==, attempts);
    }
}

static Outbox *restart(Outbox *outbox)
{
    g_autoptr(json_t) body = row_to_json(&outbox->row);
    Outbox *again = outbox_new();

    g_assert_true(row_from_json(&again->row, body, NULL));
    outbox_free(outbox);
    return again;
}

/* Gives the number of messages that it delivered. */
static int64_t attempt_at_random(Outbox *outbox, const Webhook *webhook, GRand *rand,
                                 int64_t now_ms)
{
    int64_t count = letter_count(outbox_begin_attempt(outbox, webhook, now_ms));
    int64_t retry_after_ms = g_rand_int_range(rand, 0, 20) * SECOND_MS;
    int fate = g_rand_int_range(rand, 0, 10);

    if (fate > 2) {
        outbox_succeed(outbox, now_ms);
        return count;
    }
    if (fate > 0) { /* otherwise the daemon dies before it hears */
        Error err = {fate == 1 ? ERR_FAILED : ERR_TRANSIENT, "no"};

        json_decref(outbox_fail(outbox, &err, retry_after_ms, now_ms));
        g_assert_cmpint(outbox_due_ms(outbox, webhook), >=, now_ms + retry_after_ms);
    }
    return 0;
}

static void test_any_traffic(void)
{
    static const char *const severities[] = {"info", "warning", "critical"};

    for (guint32 seed = 0; seed < 20; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
        g_autoptr(Outbox) outbox = outbox_new();
        Webhook webhook = WEBHOOK;
        int64_t now_ms = START_MS, added = 0, told = 0;

        webhook.max_per_hour = 1 + (int)(seed * seed / 4);
        webhook.group_for_ms = g_rand_int_range(rand, 0, 3) * 10 * SECOND_MS;
        for (; added < 600 || outbox_count(outbox) > 0; outbox = restart(outbox)) {
            int64_t due_ms = outbox_due_ms(outbox, &webhook);
            int64_t next_ms = now_ms + g_rand_int_range(rand, 0, 40 * SECOND_MS);

            if (added < 600 && next_ms < due_ms) {
                int sort = g_rand_int_range(rand, 0, 4);

                add(outbox, &webhook,
                    sort < 3 ? sample_message("x", severities[sort]) : sample_failed_job(1),
                    next_ms);
                now_ms = next_ms;
                added++;
                continue;
            }
            now_ms = MAX(now_ms, due_ms);
            if (!outbox->sealed)
                g_array_append_val(times, now_ms);
            told += attempt_at_random(outbox, &webhook, rand, now_ms);
        }
        g_assert_cmpint(told + outbox->given_up, ==, added);
        g_assert_cmpint(times->len, >, webhook.max_per_hour);
        for (guint i = (guint)webhook.max_per_hour; i < times->len; i++)
            g_assert_cmpint(g_array_index(times, int64_t, i) -
                                g_array_index(times, int64_t, i - webhook.max_per_hour),
                            >=, HOUR_MS);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/outbox/a-webhook-hears-what-it-asked-for", test_routing);
    g_test_add_func("/outbox/messages-gather-but-a-critical-one-goes-at-once", test_grouping);
    g_test_add_func("/outbox/a-full-letter-counts-the-least-important", test_full_letter);
    g_test_add_func("/outbox/ten-thousand-failed-tasks-make-a-handful", test_storm);
    g_test_add_func("/outbox/only-jobs-that-failed-alike-are-merged", test_unlike_jobs);
    g_test_add_func("/outbox/retries-end", test_retries);
    g_test_add_func("/outbox/no-message-goes-uncounted-and-no-hour-over-its-limit",
                    test_any_traffic);
    return g_test_run();
}
