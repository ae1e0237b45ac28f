#include "azure/prices.h"

#include <string.h>

#include "azure/price_page.h"
#include "azure/url.h"
#include "common/clock.h"
#include "http/http.h"

#define FRESH_MS (6 * HOUR_MS)
#define RETRY_MS (5 * MINUTE_MS)
#define TIMEOUT_MS (15 * SECOND_MS)

enum { MOST_PAGES = 20 };

struct Prices {
    Http *http;
    char *url, *currency;
    GHashTable *entries; /* "LOCATION SIZE" → Entry */
};

typedef struct {
    Prices *prices;
    Money regular, spot;
    char *failure;
    bool answered;
    int64_t asked_ms;

    Transfer *transfer; /* these: of the attempt under way */
    int pages;
    Offers offers;
} Entry;

static void entry_free(void *arg)
{
    Entry *entry = arg;

    if (entry->transfer)
        http_cancel(entry->transfer);
    g_free(entry->failure);
    g_free(entry);
}

Prices *prices_new(struct event_base *loop, const char *url, const char *currency,
                   const char *ca_file)
{
    Prices *prices = g_new(Prices, 1);

    *prices = (Prices){http_new(loop, ca_file, TIMEOUT_MS), g_strdup(url), g_strdup(currency),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free)};
    return prices;
}

void prices_free(Prices *prices)
{
    if (!prices)
        return;
    g_hash_table_unref(prices->entries);
    http_free(prices->http);
    g_free(prices->url);
    g_free(prices->currency);
    g_free(prices);
}

static void on_page(const HttpReply *reply, void *arg);

static void fetch(Entry *entry, const char *url)
{
    entry->pages++;
    entry->transfer = http_send(entry->prices->http, &(HttpRequest){"GET", url}, on_page, entry);
}

/* Why the attempt has failed, or NULL. */
static char *read_page(Entry *entry, const HttpReply *reply)
{
    if (reply->err)
        return g_strdup(reply->err->cause);
    if (reply->status != 200)
        return g_strdup_printf("the price list answered with status %d", reply->status);

    g_autofree char *link = NULL;

    if (!price_page_read(reply->body->str, entry->prices->currency, entry->asked_ms, &entry->offers,
                         &link))
        return g_strdup("the answer is not a price list");
    if (!link)
        return NULL;

    g_autofree char *next = url_follow(entry->prices->url, link);

    if (!next || entry->pages == MOST_PAGES)
        return g_strdup("the price list goes on at another host, or for too long");
    fetch(entry, next);
    return NULL;
}

static void on_page(const HttpReply *reply, void *arg)
{
    Entry *entry = arg;

    entry->transfer = NULL;
    g_free(entry->failure);
    entry->failure = read_page(entry, reply);
    if (entry->transfer)
        return;
    entry->answered = true;
    if (!entry->failure) {
        entry->regular = entry->offers.regular.price;
        entry->spot = entry->offers.spot.price;
    }
}

static void ask(Entry *entry, const char *location, const char *size, int64_t now_ms)
{
    g_autofree char *filter =
        g_strdup_printf("serviceName eq 'Virtual Machines' and armRegionName eq '%s' and "
                        "armSkuName eq '%s'",
                        location, size);
    g_autofree char *escaped = g_uri_escape_string(filter, NULL, false);
    g_autofree char *url =
        g_strdup_printf("%s?api-version=2023-01-01-preview&currencyCode=%%27%s%%27&$filter=%s",
                        entry->prices->url, entry->prices->currency, escaped);

    entry->asked_ms = now_ms;
    entry->pages = 0;
    entry->offers = NO_OFFERS;
    fetch(entry, url);
}

/* So that it stays one value in the filter. */
static bool is_plain(const char *name)
{
    return name && *name && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")];
}

Quote prices_quote(Prices *prices, const char *location, const char *size, int64_t now_ms)
{
    if (!is_plain(location) || !is_plain(size))
        return (Quote){MONEY_UNKNOWN, MONEY_UNKNOWN, .failure = "that is no region and size"};

    g_autofree char *key = g_strconcat(location, " ", size, NULL);
    Entry *entry = g_hash_table_lookup(prices->entries, key);

    if (!entry) {
        entry = g_new(Entry, 1);
        *entry = (Entry){prices, MONEY_UNKNOWN, MONEY_UNKNOWN};
        g_hash_table_insert(prices->entries, g_steal_pointer(&key), entry);
    }
    if (!entry->transfer &&
        (!entry->answered || now_ms - entry->asked_ms >= (entry->failure ? RETRY_MS : FRESH_MS)))
        ask(entry, location, size, now_ms);
    return (Quote){entry->regular, entry->spot, !entry->answered, entry->failure};
}
