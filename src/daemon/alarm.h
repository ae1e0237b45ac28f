/* alarm.h - a timer that many may ask for, and that goes off at the earliest time asked
 *
 * Setting a libevent timer again takes it back, even once it has expired, so one that is set at
 * every change can starve. An alarm is only ever brought forward.
 */
#pragma once

#include <event2/event.h>
#include <stdint.h>

typedef struct Alarm Alarm;
typedef void AlarmFn(void *arg);

Alarm *alarm_new(struct event_base *loop, AlarmFn *ring, void *arg);
void alarm_free(Alarm *alarm);

/* It goes off once, within that time, and not before the loop has polled. */
void alarm_within(Alarm *alarm, int64_t delay_ms);
