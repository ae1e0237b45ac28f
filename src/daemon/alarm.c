#include "daemon/alarm.h"

#include <glib.h>

#include "common/clock.h"

#define NEVER G_MAXINT64

struct Alarm {
    struct event *timer;
    int64_t due_us; /* on the monotonic clock */
    AlarmFn *ring;
    void *arg;
};

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Alarm *alarm = arg;

    alarm->due_us = NEVER;
    alarm->ring(alarm->arg);
}

Alarm *alarm_new(struct event_base *loop, AlarmFn *ring, void *arg)
{
    Alarm *alarm = g_new(Alarm, 1);

    *alarm = (Alarm){evtimer_new(loop, on_timer, alarm), NEVER, ring, arg};
    return alarm;
}

void alarm_free(Alarm *alarm)
{
    if (!alarm)
        return;
    event_free(alarm->timer);
    g_free(alarm);
}

void alarm_within(Alarm *alarm, int64_t delay_ms)
{
    struct timeval delay = duration_timeval(MAX(delay_ms, 0));
    int64_t due_us = g_get_monotonic_time() + MAX(delay_ms, 0) * 1000;

    if (due_us >= alarm->due_us)
        return;
    alarm->due_us = due_us;
    evtimer_add(alarm->timer, &delay);
}
