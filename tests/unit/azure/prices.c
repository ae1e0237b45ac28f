#include "azure/prices.h"

#include <signal.h>
#include <string.h>

#include "common/clock.h"
#include "http/support/server.h"

#define NOW_MS (20500 * DAY_MS) /* in February 2026 */
#define ASK "GET /prices?api-version=*&currencyCode=%27USD%27&$filter=*eastus*Standard_F2s_v2%27"
#define ROW_OF(price, sku, product, type, unit, currency, since)                                   \
    "{'retailPrice':" price ",'skuName':'F2s v2" sku "','productName':'FSv2 Series" product        \
    "','type':'" type "','unitOfMeasure':'" unit "','currencyCode':'" currency                     \
    "','effectiveStartDate':'" since "-01-01T00:00:00Z'}"
#define ROW(price, sku, product) ROW_OF(price, sku, product, "Consumption", "1 Hour", "USD", "2025")
#define PAGE(rows) "{'Items':[" rows "],'NextPageLink':null}"

typedef struct {
    struct event_base *loop;
    Server *server, *neighbour;
    Prices *prices;
} Rig;

static void set_up(Rig *rig, const void *data G_GNUC_UNUSED)
{
    rig->loop = event_base_new();
    rig->server = scripted_server_new(rig->loop, false);
    rig->server->neighbour = rig->neighbour = scripted_server_new(rig->loop, false);

    g_autofree char *url = g_strconcat(rig->server->url, "/prices", NULL);

    rig->prices = prices_new(rig->loop, url, "USD", NULL);
}

static void tear_down(Rig *rig, const void *data G_GNUC_UNUSED)
{
    prices_free(rig->prices);
    scripted_server_free(rig->server);
    scripted_server_free(rig->neighbour);
    event_base_loop(rig->loop, EVLOOP_NONBLOCK);
    event_base_free(rig->loop);
}

static Quote quote_at(Rig *rig, int64_t now_ms)
{
    return prices_quote(rig->prices, "eastus", "Standard_F2s_v2", now_ms);
}

#define AWAIT(rig, now_ms, condition)                                                              \
    for (quote = quote_at(rig, now_ms); !(condition); quote = quote_at(rig, now_ms))               \
    event_base_loop((rig)->loop, EVLOOP_ONCE)

static void test_choice(Rig *rig, const void *data G_GNUC_UNUSED)
{
    /* clang-format off */
    static const Exchange PAGES[] = {
        {ASK, 200, "{'Items':[" ROW("0.0846", "", "") "],'NextPageLink':'{self}/prices?$skip=1'}"},
        {"GET /prices?$skip=1", 200, PAGE(
            ROW("1.692E-2", " Spot", "") ","
            ROW("1", "", " Windows") ","
            ROW("2", " Spot", " Windows") ","
            ROW("3", " Low Priority", "") ","
            ROW("4", "", " Cloud Services") ","
            ROW("-5", "", "") ","
            ROW_OF("6", "", "", "Reservation", "1 Hour", "USD", "2025") ","
            ROW_OF("7", "", "", "Consumption", "1/Month", "USD", "2025") ","
            ROW_OF("8", "", "", "Consumption", "1 Hour", "EUR", "2025") ","
            ROW_OF("9", "", "", "Consumption", "1 Hour", "USD", "2024") ","
            ROW_OF("10", "", "", "Consumption", "1 Hour", "USD", "2027") ",{},7")},
        {0}};
    /* clang-format on */
    Quote quote;

    rig->server->script = PAGES;
    AWAIT(rig, NOW_MS, !quote.pending);
    g_assert_cmpstr(quote.failure, ==, NULL);
    g_assert_cmpint(quote.regular, ==, 84600);
    g_assert_cmpint(quote.spot, ==, 16920);
    g_assert_null(server_header(rig->server, 0, "authorization"));
}

static const Exchange *const ANSWERS = SCRIPT({ASK, 200, PAGE(ROW("1", "", ""))}, {ASK, 429, "{}"},
                                              {ASK, 200, PAGE(ROW("2", "", ""))});

static void test_refreshing(Rig *rig, const void *data G_GNUC_UNUSED)
{
    Quote quote;

    rig->server->script = ANSWERS;
    AWAIT(rig, NOW_MS, !quote.pending);
    g_assert_cmpint(quote.spot, ==, MONEY_UNKNOWN);
    quote_at(rig, NOW_MS + 6 * HOUR_MS - 1);
    AWAIT(rig, NOW_MS + 6 * HOUR_MS, quote.failure);
    g_assert_cmpint(quote.regular, ==, MONEY_UNIT);
    AWAIT(rig, NOW_MS + 6 * HOUR_MS + 5 * MINUTE_MS, !quote.failure);
    g_assert_cmpint(quote.regular, ==, 2 * MONEY_UNIT);
}

static void test_bad_answer(Rig *rig, const void *data)
{
    Quote quote;

    rig->server->fallback = data;
    AWAIT(rig, NOW_MS, !quote.pending);
    g_assert_nonnull(quote.failure);
    g_assert_cmpint(quote.regular, ==, MONEY_UNKNOWN);
    g_assert_cmpuint(rig->neighbour->seen->len, ==, 0);
}

static void test_odd_size(Rig *rig, const void *data G_GNUC_UNUSED)
{
    Quote quote = prices_quote(rig->prices, "eastus", "it's large", NOW_MS);

    g_assert_false(quote.pending);
    g_assert_cmpint(quote.regular, ==, MONEY_UNKNOWN);
}

#define ADD(name, data, test) g_test_add("/prices/" name, Rig, data, set_up, test, tear_down)
#define LINKED(link) "{'Items':[" ROW("1", "", "") "],'NextPageLink':'" link "'}"

int main(int argc, char **argv)
{
    static const Exchange PORTAL = {"*", 200, "<html>Sign in \\"};
    static const Exchange ELSEWHERE = {"*", 200, LINKED("{other}/prices")};
    static const Exchange ENDLESS = {"*", 200, LINKED("{self}/prices")};
    static const Exchange DROPPED = {"*", DROP};

    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    ADD("only-todays-linux-rows-count", NULL, test_choice);
    ADD("a-failed-refresh-leaves-the-last-price", NULL, test_refreshing);
    ADD("unknown/after-a-page-that-is-no-list", &PORTAL, test_bad_answer);
    ADD("unknown/after-a-link-to-another-host", &ELSEWHERE, test_bad_answer);
    ADD("unknown/after-endless-pages", &ENDLESS, test_bad_answer);
    ADD("unknown/after-a-dropped-connection", &DROPPED, test_bad_answer);
    ADD("unknown/for-a-size-that-would-break-the-filter", NULL, test_odd_size);
    return g_test_run();
}
