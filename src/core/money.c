#include "core/money.h"

#include <inttypes.h>
#include <string.h>

#include "common/clock.h"

enum { DECIMALS = 6 };

static Money narrow(__int128 value)
{
    return value > INT64_MAX || value <= INT64_MIN ? MONEY_UNKNOWN : (Money)value;
}

Money money_read(const char *text)
{
    if (!text || !g_regex_match_simple("^\\d{1,40}(\\.\\d{1,40})?([eE][-+]?\\d{1,3})?\\z", text,
                                       G_REGEX_RAW, 0))
        return MONEY_UNKNOWN;

    const char *exponent = strpbrk(text, "eE");
    const char *end = exponent ? exponent : text + strlen(text);
    /* How many of the digits, with zeros after them, make up the whole millionths. */
    int64_t wanted = (int64_t)strspn(text, G_CSET_DIGITS) + DECIMALS +
                     (exponent ? g_ascii_strtoll(exponent + 1, NULL, 10) : 0);
    Money amount = 0;

    for (; wanted >= 0; wanted--) {
        text += *text == '.';

        int digit = text < end ? *text++ - '0' : 0;

        amount =
            wanted > 0 ? money_add(money_times(amount, 10), digit) : money_add(amount, digit >= 5);
    }
    return amount;
}

bool money_parse(const char *text, Money *amount, Error **err)
{
    if (text && g_regex_match_simple("^\\d{1,12}(\\.\\d{1,6})?\\z", text, G_REGEX_RAW, 0)) {
        *amount = money_read(text);
        return true;
    }
    error_set(err, ERR_INVALID,
              "Write it as 1250 or 1250.50: no currency, sign or comma, and at most 6 decimals.",
              "\"%.40s\" is not an amount of money", text ? text : "");
    return false;
}

Money money_add(Money a, Money b)
{
    return a == MONEY_UNKNOWN || b == MONEY_UNKNOWN ? MONEY_UNKNOWN : narrow((__int128)a + b);
}

Money money_times(Money amount, int64_t factor)
{
    if (factor == 0)
        return 0;
    return amount == MONEY_UNKNOWN ? MONEY_UNKNOWN : narrow((__int128)amount * factor);
}

Money money_share(Money amount, int64_t part, int64_t whole)
{
    if (part == 0)
        return 0;
    if (amount == MONEY_UNKNOWN)
        return MONEY_UNKNOWN;
    return narrow(((__int128)amount * part + whole / 2) / whole);
}

Money money_for(Money hourly, int64_t duration_ms)
{
    return money_share(hourly, duration_ms, HOUR_MS);
}

/* Rounds to a multiple of `step`. */
static char *format_rounded(Money amount, uint64_t step)
{
    if (amount == MONEY_UNKNOWN)
        return g_strdup("unknown");

    uint64_t size = ((uint64_t)ABS(amount) + step / 2) / step * step;
    char *text = g_strdup_printf("%s%" PRIu64 ".%06" PRIu64, amount < 0 && size > 0 ? "-" : "",
                                 size / MONEY_UNIT, size % MONEY_UNIT);

    for (char *last = text + strlen(text) - 1; *last == '0' && last[-2] != '.'; last--)
        *last = '\0';
    return text;
}

char *money_format(Money amount)
{
    return format_rounded(amount, 1);
}

char *money_brief(Money amount)
{
    bool small = amount > -MONEY_UNIT && amount < MONEY_UNIT;

    return format_rounded(amount, small ? MONEY_UNIT / 10000 : MONEY_UNIT / 100);
}

json_t *money_json(Money amount)
{
    g_autofree char *text = money_format(amount);

    return amount == MONEY_UNKNOWN ? json_null() : json_string(text);
}
