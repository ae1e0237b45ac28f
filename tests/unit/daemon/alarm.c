#include <glib.h>

#include "common/clock.h"
#include "daemon/alarm.h"

static void count(void *rings)
{
    ++*(int *)rings;
}

static void test_earliest(void)
{
    static const int64_t ORDERS[][2] = {{0, HOUR_MS}, {HOUR_MS, 0}, {0, 0}, {-5, HOUR_MS}};
    struct event_base *loop = event_base_new();
    int rings = 0;
    Alarm *alarm = alarm_new(loop, count, &rings);

    for (size_t i = 0; i < G_N_ELEMENTS(ORDERS); i++) {
        alarm_within(alarm, ORDERS[i][0]);
        alarm_within(alarm, ORDERS[i][1]);
        g_assert_cmpint(rings, ==, i);
        event_base_loop(loop, EVLOOP_NONBLOCK);
        g_assert_cmpint(rings, ==, i + 1);
        g_assert_cmpint(event_base_get_num_events(loop, EVENT_BASE_COUNT_ADDED), ==, 0);
    }
    alarm_free(alarm);
    event_base_free(loop);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/alarm/rings-once-at-the-earliest-time-asked", test_earliest);
    return g_test_run();
}
