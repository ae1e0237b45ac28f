#include "core/moment.h"

#include <string.h>

#include "common/clock.h"

#define DIGITS "0123456789"

static const char FORMS[] = "Give a duration such as 36h, a time of day such as 06:00, or a date "
                            "and time such as \"2026-12-26 06:00\", with a zone if you like.";

/* Reads a number of so many digits. */
static int read_number(const char **cursor, size_t fewest, size_t most)
{
    size_t digits = strspn(*cursor, DIGITS);
    int number = 0;

    if (digits < fewest || digits > most)
        return -1;
    while (digits-- > 0)
        number = 10 * number + *(*cursor)++ - '0';
    return number;
}

static bool skip(const char **cursor, char character)
{
    if (**cursor != character)
        return false;
    ++*cursor;
    return true;
}

bool moment_skip_word(const char **cursor, const char *word)
{
    const char *start = *cursor + strspn(*cursor, " ");
    size_t length = strlen(word);

    if (g_ascii_strncasecmp(start, word, length) != 0 || g_ascii_isalpha(start[length]))
        return false;
    *cursor = start + length;
    return true;
}

int moment_read_minute(const char **cursor)
{
    const char *at = *cursor;
    int hour = read_number(&at, 1, 2), minute = skip(&at, ':') ? read_number(&at, 2, 2) : 0;
    bool am = moment_skip_word(&at, "am"), pm = !am && moment_skip_word(&at, "pm");

    if (hour < 0 || minute < 0 || minute > 59 || 60 * hour + minute > DAY_MINUTES ||
        ((am || pm) && (hour < 1 || hour > 12)))
        return -1;
    *cursor = at;
    return 60 * (am || pm ? hour % 12 + 12 * pm : hour) + minute;
}

int moment_read_weekday(const char **cursor)
{
    static const char *const DAYS[] = {"mondays", "tuesdays",  "wednesdays", "thursdays",
                                       "fridays", "saturdays", "sundays"};
    size_t letters = strspn(*cursor, G_CSET_a_2_z G_CSET_A_2_Z);

    for (int day = 0; day < 7 && letters >= 3; day++) {
        if (g_ascii_strncasecmp(*cursor, DAYS[day], letters) == 0) {
            *cursor += letters;
            return day;
        }
    }
    return -1;
}

char *moment_tidy(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *tidy = g_string_new(NULL);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);

        if (g_unichar_isspace(character))
            character = ' ';
        else if (g_unichar_type(character) == G_UNICODE_DASH_PUNCTUATION)
            character = '-';
        g_string_append_unichar(tidy, character);
    }
    return g_strstrip(g_string_free(tidy, false));
}

/* What was written. Days count from 1970-01-01, a Thursday. */
typedef struct {
    enum { ANY_DAY, ON_DATE, ON_WEEKDAY, AFTER_DAYS } kind;
    int day;
    int64_t time_of_day_ms;
    const char *zone; /* or NULL */
} Written;

static bool read_date(const char **cursor, int *day)
{
    enum { JULIAN_1970 = 719163 };
    const char *at = *cursor;
    int year = read_number(&at, 4, 4), month = skip(&at, '-') ? read_number(&at, 1, 2) : -1;
    int day_of_month = skip(&at, '-') ? read_number(&at, 1, 2) : -1;
    GDate date = {0};

    if (year < 1 || month < 1 || day_of_month < 1 || !g_date_valid_dmy(day_of_month, month, year))
        return false;
    g_date_set_dmy(&date, day_of_month, month, year);
    *day = (int)g_date_get_julian(&date) - JULIAN_1970;
    *cursor = at;
    return true;
}

static void read_day(const char **cursor, Written *written)
{
    bool tomorrow = moment_skip_word(cursor, "tomorrow");

    if (tomorrow || moment_skip_word(cursor, "today"))
        *written = (Written){AFTER_DAYS, tomorrow};
    else if (read_date(cursor, &written->day))
        written->kind = ON_DATE;
    else if ((written->day = moment_read_weekday(cursor)) >= 0)
        written->kind = ON_WEEKDAY;
}

static bool read_time_of_day(const char **cursor, int64_t *time_ms)
{
    const char *start = *cursor;
    int minute = moment_read_minute(cursor);
    int second = skip(cursor, ':') ? read_number(cursor, 2, 2) : 0;

    if (skip(cursor, '.'))
        *cursor += strspn(*cursor, DIGITS);
    *time_ms = minute * MINUTE_MS + second * SECOND_MS;
    /* A bare number could be a duration. */
    return minute >= 0 && second >= 0 && second < 60 && *cursor - start > 2 &&
           start[strspn(start, DIGITS)] != '.';
}

static bool read_written(const char *at, Written *written)
{
    read_day(&at, written);
    if (written->kind == ON_DATE && g_ascii_toupper(*at) == 'T')
        at++;
    at += strspn(at, " ");
    if ((written->kind == ANY_DAY || g_ascii_isdigit(*at)) &&
        !read_time_of_day(&at, &written->time_of_day_ms))
        return false;
    at += strspn(at, " ");
    written->zone = *at ? at : NULL;
    return true;
}

/* As a wall clock shows it, in milliseconds from the start of 1970. */
static int64_t wall_time_ms(const Written *written, int64_t wall_now_ms)
{
    int64_t today = wall_now_ms / DAY_MS;
    int64_t day = written->kind == ON_DATE      ? written->day
                  : written->kind == AFTER_DAYS ? today + written->day
                  : written->kind == ON_WEEKDAY ? today + (written->day + 7 - (today + 3) % 7) % 7
                                                : today;
    int64_t wall_ms = day * DAY_MS + written->time_of_day_ms;

    if (wall_ms <= wall_now_ms && (written->kind == ANY_DAY || written->kind == ON_WEEKDAY))
        wall_ms += written->kind == ANY_DAY ? DAY_MS : 7 * DAY_MS;
    return wall_ms;
}

static bool read_wall_time(const char *text, int64_t now_ms, int64_t *time_ms, Error **err)
{
    Written written = {0};

    if (!read_written(text, &written)) {
        error_set(err, ERR_INVALID, FORMS, "\"%.60s\" is not a time", text);
        return false;
    }
    GTimeZone *zone = zone_find(written.zone);

    if (!zone) {
        error_set(err, ERR_INVALID, "A zone is written as Europe/Berlin, UTC or +01:00.",
                  "\"%.60s\" is not a time: \"%.40s\" is no time of day or zone", text,
                  written.zone);
        return false;
    }
    int64_t wall_ms = wall_time_ms(&written, now_ms + zone_offset_ms(zone, now_ms));
    int64_t before_ms = wall_ms - zone_offset_ms(zone, wall_ms - DAY_MS);
    int64_t after_ms = wall_ms - zone_offset_ms(zone, wall_ms + DAY_MS);
    bool before_holds = before_ms + zone_offset_ms(zone, before_ms) == wall_ms;
    bool after_holds = after_ms + zone_offset_ms(zone, after_ms) == wall_ms;

    if (before_ms != after_ms && before_holds == after_holds) {
        error_set(err, ERR_INVALID, "Give another time, or add an offset such as +01:00.",
                  "\"%.60s\" %s, since the clocks change then", text,
                  before_holds ? "comes twice" : "never comes");
        return false;
    }
    *time_ms = before_holds ? before_ms : after_ms;
    return true;
}

bool moment_parse(const char *text, int64_t now_ms, int64_t *time_ms, Error **err)
{
    g_autofree char *tidy = moment_tidy(text);
    const char *duration = tidy;
    int64_t found_ms = 0;

    if (!moment_skip_word(&duration, "in"))
        skip(&duration, '+');
    if (duration_parse(duration, &found_ms, NULL))
        found_ms += now_ms;
    else if (!read_wall_time(tidy, now_ms, &found_ms, err))
        return false;

    if (found_ms <= now_ms || found_ms > now_ms + 365 * DAY_MS) {
        error_set(err, ERR_INVALID, "Give a time within the coming year.", "\"%.60s\" is %s", tidy,
                  found_ms <= now_ms ? "not in the future" : "more than a year away");
        return false;
    }
    *time_ms = found_ms;
    return true;
}
