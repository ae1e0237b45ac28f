/* money.h - amounts, as whole millionths of a currency's unit
 *
 * Whatever is worked out from an unknown amount is unknown, and so is a result that overflows.
 */
#pragma once

#include "common/json.h"

typedef int64_t Money;

#define MONEY_UNIT INT64_C(1000000)
#define MONEY_UNKNOWN INT64_MIN

/* What a person wrote: "12", "0.096". No sign or separator, at most 12 digits and 6 decimals. */
bool money_parse(const char *text, Money *amount, Error **err);
/* The digits of a JSON number, such as "1.5E-05", rounded to a millionth. Unknown if they are
 * anything else, or negative. NULL is unknown. */
Money money_read(const char *text);

Money money_add(Money a, Money b);
Money money_times(Money amount, int64_t factor);
/* To the nearest millionth. A part of 0 is 0, even of an unknown amount. `whole` is positive. */
Money money_share(Money amount, int64_t part, int64_t whole);
/* What that much time costs. */
Money money_for(Money hourly, int64_t duration_ms);

/* Exact, with at least two decimals: "12.50", "0.096", or "unknown". For g_free(). */
char *money_format(Money amount);
/* For people: rounded to two decimals, or below one unit to four. */
char *money_brief(Money amount);
/* money_format() as a string, since readers make floats of JSON's numbers; or null. */
json_t *money_json(Money amount);
