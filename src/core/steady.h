/* steady.h - the time that decisions go by
 *
 * Rows hold times of day, and safety rests on the spans between them: a closure must have stood,
 * and a request must have had time to show. If the wall clock is set forward such waits would be
 * cut short, and if it is set back nothing would fall due. So this clock advances with the host's
 * uptime, and closes any gap to the wall clock by running a tenth faster or slower.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The latest reading, and the uptime at which it was taken. */
typedef struct {
    int64_t now_ms, uptime_ms;
} Steady;

/* `saved` is the reading that went with the last commit, or all zeros. The clock goes on from
 * there, unless that is over a day from the wall clock, which would take too long to meet. */
Steady steady_start(Steady saved, bool same_boot, int64_t wall_ms, int64_t uptime_ms);

/* Never less than the reading before. */
int64_t steady_read(Steady *steady, int64_t wall_ms, int64_t uptime_ms);
