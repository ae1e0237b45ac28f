#include "core/steady.h"

#include "common/clock.h"

enum { SLEW_DIVISOR = 10 };

Steady steady_start(Steady saved, bool same_boot, int64_t wall_ms, int64_t uptime_ms)
{
    /* How long a host was down, only the wall clock can tell. */
    int64_t now_ms =
        same_boot ? saved.now_ms + uptime_ms - saved.uptime_ms : MAX(saved.now_ms, wall_ms);

    return (Steady){ABS(now_ms - wall_ms) > DAY_MS ? wall_ms : now_ms, uptime_ms};
}

int64_t steady_read(Steady *steady, int64_t wall_ms, int64_t uptime_ms)
{
    int64_t now_ms = steady->now_ms + uptime_ms - steady->uptime_ms;
    int64_t slew_ms = uptime_ms / SLEW_DIVISOR - steady->uptime_ms / SLEW_DIVISOR;

    *steady = (Steady){CLAMP(wall_ms, now_ms - slew_ms, now_ms + slew_ms), uptime_ms};
    return steady->now_ms;
}
