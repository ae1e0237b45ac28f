/* The clock that decisions go by, while the wall clock is set. */
#include "core/steady.h"

#include "common/clock.h"

#define NOON_MS INT64_C(1800000000000)

static void test_follows_the_wall(void)
{
    Steady steady = steady_start((Steady){0}, false, NOON_MS, HOUR_MS);

    for (int64_t passed_ms = 0; passed_ms < DAY_MS; passed_ms = 3 * passed_ms + 1)
        g_assert_cmpint(steady_read(&steady, NOON_MS + passed_ms, HOUR_MS + passed_ms), ==,
                        NOON_MS + passed_ms);
}

/* Readings a millisecond apart must slew as well as rare ones. */
static void test_slews(void)
{
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int64_t step_ms = 1; step_ms <= SECOND_MS; step_ms *= 10) {
            Steady steady = {NOON_MS, 0};
            int64_t set_ms = NOON_MS + sign * MINUTE_MS;

            for (int64_t up_ms = step_ms; up_ms <= 11 * MINUTE_MS; up_ms += step_ms)
                g_assert_cmpint(steady_read(&steady, set_ms + up_ms, up_ms), ==,
                                NOON_MS + up_ms + sign * MIN(up_ms / 10, MINUTE_MS));
        }
    }
}

static void test_restarts(void)
{
    static const struct {
        bool same_boot;
        int64_t wall_ms, uptime_ms, expected_ms;
    } CASES[] = {
        {true, HOUR_MS, DAY_MS + SECOND_MS, SECOND_MS},
        {true, -HOUR_MS, DAY_MS + SECOND_MS, SECOND_MS},
        {true, 2 * DAY_MS, DAY_MS + SECOND_MS, 2 * DAY_MS},
        {false, HOUR_MS, MINUTE_MS, HOUR_MS},
        {false, -HOUR_MS, MINUTE_MS, 0},
        {false, MINUTE_MS, HOUR_MS, MINUTE_MS},
        {false, -2 * DAY_MS, MINUTE_MS, -2 * DAY_MS},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Steady steady = steady_start((Steady){NOON_MS, DAY_MS}, CASES[i].same_boot,
                                     NOON_MS + CASES[i].wall_ms, CASES[i].uptime_ms);

        g_assert_cmpint(steady.now_ms - NOON_MS, ==, CASES[i].expected_ms);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/steady/is-the-wall-clock-while-nobody-sets-that", test_follows_the_wall);
    g_test_add_func("/core/steady/meets-a-set-clock-at-a-tenth", test_slews);
    g_test_add_func("/core/steady/goes-on-across-a-restart", test_restarts);
    return g_test_run();
}
