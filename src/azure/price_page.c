#include "azure/price_page.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"

/* Parses JSON with each number as a string of its digits, so that none becomes a float. */
static json_t *parse_exactly(const char *text)
{
    g_autoptr(GString) quoted = g_string_new(NULL);
    bool in_string = false;

    while (*text) {
        bool number = !in_string && (*text == '-' || g_ascii_isdigit(*text));
        size_t length = number ? strspn(text, G_CSET_DIGITS "+-.eE") : 1;

        if (in_string && *text == '\\' && text[1])
            length = 2;
        in_string ^= *text == '"';
        g_string_append(quoted, number ? "\"" : "");
        g_string_append_len(quoted, text, (gssize)length);
        g_string_append(quoted, number ? "\"" : "");
        text += length;
    }
    return json_parse(quoted->str, quoted->len, "the price list", NULL);
}

static bool mentions(const json_t *row, const char *field, const char *words)
{
    const char *text = json_text_at(row, field);

    return text && strcasestr(text, words);
}

/* A size also has rows for Windows, Cloud Services, low priority, reservations and other dates. */
static void consider(Offers *offers, const json_t *row, const char *currency, const char *now)
{
    Offer *offer = mentions(row, "skuName", "Spot") ? &offers->spot : &offers->regular;
    const char *since = json_text_at(row, "effectiveStartDate");
    Offer candidate = {money_read(json_text_at(row, "retailPrice"))};

    g_strlcpy(candidate.since, since ? since : "", sizeof candidate.since);
    if (!text_equal(json_text_at(row, "type"), "Consumption") ||
        !text_equal(json_text_at(row, "unitOfMeasure"), "1 Hour") ||
        !text_equal(json_text_at(row, "currencyCode"), currency) ||
        mentions(row, "productName", "Windows") || mentions(row, "productName", "Cloud") ||
        mentions(row, "skuName", "Low Priority"))
        return;
    if (candidate.price != MONEY_UNKNOWN && strcmp(candidate.since, now) <= 0 &&
        strcmp(candidate.since, offer->since) >= 0)
        *offer = candidate;
}

bool price_page_read(const char *text, const char *currency, int64_t now_ms, Offers *offers,
                     char **link)
{
    g_autoptr(json_t) page = parse_exactly(text);
    g_autofree char *now = clock_format(now_ms);
    const char *next = json_text_at(page, "NextPageLink");

    if (!json_is_array(json_at(page, "Items")))
        return false;
    JSON_EACH (row, json_at(page, "Items"))
        consider(offers, row, currency, now);
    *link = next && *next ? g_strdup(next) : NULL;
    return true;
}
