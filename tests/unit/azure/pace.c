#include "azure/pace.h"
#include "common/clock.h"

static const CloudAccess published = {
    .list_interval_ms = 6000,
    .read_interval_ms = 5000,
    .write_interval_ms = 15000,
    .poll_interval_ms = 4000,
};

static int burst(Pace *pace, Lane lane, const char *resource, int64_t now_ms)
{
    int count = 0;

    for (; pace_wait_ms(pace, lane, resource, now_ms) == 0; count++)
        pace_spend(pace, lane, resource, now_ms);
    return count;
}

static void test_buckets(void)
{
    static const struct {
        Lane lane;
        int first, full;
        int64_t interval_ms;
    } cases[] = {
        {LANE_READ, 9, 29, 5000},
        {LANE_LIST, 7, 24, 6000},
        {LANE_WRITE, 3, 10, 15000},
        {LANE_POLL, 1, 1, 4000},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Pace) pace = pace_new(&published, 0);

        g_assert_cmpint(burst(pace, cases[i].lane, "hpc", 0), ==, cases[i].first);
        g_assert_cmpint(pace_wait_ms(pace, cases[i].lane, "HPC", 0), ==, cases[i].interval_ms);
        g_assert_cmpint(pace_wait_ms(pace, cases[i].lane, "gpu", 0), ==, 0);
        g_assert_cmpint(burst(pace, cases[i].lane, "hpc", HOUR_MS), ==, cases[i].full);
    }
}

static void test_retime(void)
{
    g_autoptr(Pace) pace = pace_new(&published, 0);
    CloudAccess slower = published;

    slower.list_interval_ms = 60000;
    burst(pace, LANE_LIST, "hpc", 0);
    pace_retime(pace, &slower, 0);
    g_assert_cmpint(pace_wait_ms(pace, LANE_LIST, "hpc", 0), ==, 60000);
    g_assert_cmpint(burst(pace, LANE_LIST, "gpu", 0), ==, 7);
    g_assert_cmpint(pace_wait_ms(pace, LANE_LIST, "gpu", 0), ==, 60000);
}

static void test_hold(void)
{
    g_autoptr(Pace) pace = pace_new(&published, 0);

    pace_hold(pace, LANE_LIST, "hpc", 9000, 0);
    pace_hold(pace, LANE_LIST, "hpc", 10, 0);
    g_assert_cmpint(pace_wait_ms(pace, LANE_LIST, "hpc", 1000), ==, 8000);
    g_assert_cmpint(pace_wait_ms(pace, LANE_READ, "hpc", 1000), ==, 0);
    pace_hold(pace, LANE_LIST, NULL, 500, 1000);
    g_assert_cmpint(pace_held_ms(pace, LANE_READ, "gpu", 1000), ==, 500);
    g_assert_cmpint(pace_wait_ms(pace, LANE_WRITE, "gpu", 1000), ==, 0);
}

typedef struct {
    double tokens, capacity, per_minute;
} Meter;

static void meter_refill(Meter *meter, int64_t elapsed_ms)
{
    meter->tokens = MIN(meter->capacity, meter->tokens + meter->per_minute * elapsed_ms / 60000);
}

/* Azure's side is counted here in tokens, from its published table. */
static void test_greedy_callers(void)
{
    enum { SETS = 60 };
    g_autoptr(GRand) rand = g_rand_new_with_seed(7);
    g_autoptr(Pace) pace = pace_new(&published, 0);
    Meter sets[SETS], subscription = {1080, 1080, 360};
    int sent = 0;

    for (int i = 0; i < SETS; i++)
        sets[i] = (Meter){30, 30, 10};
    for (int64_t now_ms = 0; now_ms < 20 * MINUTE_MS; now_ms += 50) {
        int set = g_rand_int_range(rand, 0, SETS);
        g_autofree char *name = g_strdup_printf("set%d", set);
        int count = burst(pace, LANE_LIST, name, now_ms);

        for (int i = 0; i < SETS; i++)
            meter_refill(&sets[i], 50);
        meter_refill(&subscription, 50);
        sets[set].tokens -= count;
        subscription.tokens -= count;
        sent += count;
        g_assert_cmpfloat(MIN(sets[set].tokens, subscription.tokens), >=, 0);
    }
    g_assert_cmpint(sent, >, 20 * 350); /* and little of the allowance is wasted */
}

/* Resource Manager's bucket refills fastest, so it is the first to notice requests that bunch. */
static void test_late_arrivals(void)
{
    enum { STEP_MS = 10, LONGEST_STALL_MS = 1500 };
    g_autoptr(GRand) rand = g_rand_new_with_seed(7);
    g_autoptr(Pace) pace = pace_new(&published, -HOUR_MS);
    Meter manager = {250, 250, 25 * 60};
    int64_t stalled_until_ms = LONGEST_STALL_MS;
    int on_the_way = 0;

    for (int64_t now_ms = 0; now_ms < MINUTE_MS; now_ms += STEP_MS) {
        for (int i = 0; i < 10; i++) {
            g_autofree char *name = g_strdup_printf("operation%d", g_rand_int_range(rand, 0, 500));

            on_the_way += burst(pace, LANE_POLL, name, now_ms);
        }
        meter_refill(&manager, STEP_MS);
        if (now_ms < stalled_until_ms)
            continue;
        manager.tokens -= on_the_way;
        on_the_way = 0;
        g_assert_cmpfloat(manager.tokens, >=, 0);
        stalled_until_ms = now_ms + g_rand_int_range(rand, 0, LONGEST_STALL_MS);
    }
    g_assert_cmpfloat(manager.tokens, <, 100);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/pace/buckets-start-low-and-fill-to-four-fifths", test_buckets);
    g_test_add_func("/pace/new-intervals-apply-to-what-is-already-spent", test_retime);
    g_test_add_func("/pace/a-hold-stops-only-what-it-names", test_hold);
    g_test_add_func("/pace/greedy-callers-stay-inside-published-limits", test_greedy_callers);
    g_test_add_func("/pace/requests-that-arrive-together-stay-inside-them-too", test_late_arrivals);
    return g_test_run();
}
