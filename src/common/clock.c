#include "common/clock.h"

#include <string.h>
#include <time.h>

#include "common/clock_source.h"

static int64_t (*present_filter)(int64_t wall_ms);

void clock_filter(int64_t (*filter)(int64_t wall_ms))
{
    present_filter = filter;
}

int64_t clock_now_ms(void)
{
    int64_t wall_ms = g_get_real_time() / 1000;

    return present_filter ? present_filter(wall_ms) : wall_ms;
}

char *clock_format(int64_t time_ms)
{
    time_t seconds = time_ms / SECOND_MS;
    struct tm utc = {0};
    char text[64];

    gmtime_r(&seconds, &utc);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc);
    return g_strdup_printf("%s.%03dZ", text, (int)(time_ms % SECOND_MS));
}

static const struct {
    int64_t ms;
    const char *names[6];
} UNITS[] = {
    {DAY_MS, {"d", "day", "days"}},
    {HOUR_MS, {"h", "hr", "hrs", "hour", "hours"}},
    {MINUTE_MS, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND_MS, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms"}},
};

/* Reads one number with its unit and moves past it. Negative if there is none. */
static double read_term(const char **cursor)
{
    size_t digits = strspn(*cursor, "0123456789.");
    const char *unit = *cursor + digits + strspn(*cursor + digits, " ");
    size_t letters = strspn(unit, G_CSET_a_2_z);
    g_autofree char *number = g_strndup(*cursor, digits);
    g_autofree char *name = g_strndup(unit, letters);
    char *end = NULL;
    double value = g_ascii_strtod(number, &end);

    if (digits == 0 || *end)
        return -1;
    *cursor = unit + letters + strspn(unit + letters, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        if (g_strv_contains(UNITS[i].names, name))
            return value * (double)UNITS[i].ms;
    }
    return -1;
}

bool duration_parse(const char *text, int64_t *duration_ms, Error **err)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    const char *cursor = strcmp(lower, "0") == 0 ? "0s" : lower;
    double total_ms = 0;

    do {
        double term_ms = read_term(&cursor);

        if (term_ms < 0) {
            error_set(err, ERR_INVALID, "Give a number and a unit, such as 90s, 10m or 1h30m.",
                      "\"%.40s\" is not a duration", text);
            return false;
        }
        total_ms += term_ms;
    } while (*cursor);

    if (total_ms > 365 * DAY_MS) {
        error_set(err, ERR_INVALID, "Give at most 365d.", "\"%.40s\" is longer than a year", text);
        return false;
    }
    *duration_ms = (int64_t)(total_ms + 0.5); /* NOLINT(bugprone-incorrect-roundings): >= 0 */
    return true;
}

char *duration_format(int64_t duration_ms)
{
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(UNITS); i++) {
        long large = duration_ms / UNITS[i].ms;
        long small = duration_ms % UNITS[i].ms / UNITS[i + 1].ms;

        if (large <= 0)
            continue;
        if (small == 0 || UNITS[i].ms == SECOND_MS)
            return g_strdup_printf("%ld%s", large, UNITS[i].names[0]);
        return g_strdup_printf("%ld%s %ld%s", large, UNITS[i].names[0], small,
                               UNITS[i + 1].names[0]);
    }
    return duration_ms > 0 ? g_strdup_printf("%dms", (int)duration_ms) : g_strdup("0s");
}

struct timeval duration_timeval(int64_t duration_ms)
{
    duration_ms = MAX(duration_ms, 0);
    return (struct timeval){duration_ms / SECOND_MS, duration_ms % SECOND_MS * 1000};
}
