/* moment.h - points in time, times of day and days, as people write them */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/zone.h"

enum { DAY_MINUTES = 24 * 60 };

/* The TIME of --by and --at, which must be after `now_ms` and within a year of it:
 *
 *   36h, in 2 days                         from now
 *   2026-12-26T06:00, 2026-12-26 06:00:30  a date alone is the start of that day
 *   06:00, 10pm, Sat 06:00, tomorrow 6am   the next such time
 *
 * All but the first may end in a zone. Without one they are in this process's, and a time that
 * daylight saving skips or repeats is refused. */
bool moment_parse(const char *text, int64_t now_ms, int64_t *time_ms, Error **err);

/* Each of these moves the cursor past what it has read, or returns -1 and leaves it. */

/* "22:00", "22", "10pm", "10:30 PM" or "24:00", as minutes from midnight. */
int moment_read_minute(const char **cursor);
/* "Mon", "tues" or "Wednesday"; Monday is 0. */
int moment_read_weekday(const char **cursor);

/* Moves past this whole word, in any case, if it is there. */
bool moment_skip_word(const char **cursor, const char *word);
/* Trimmed, with plain spaces and hyphens for typeset ones. For g_free(). */
char *moment_tidy(const char *text);
