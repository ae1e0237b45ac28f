#include "cloud/prices.h"

#include <string.h>

#include "cloud/sizes.h"
#include "cloud/words.h"
#include "common/text.h"

/* The digits of a price must reach the client as they are, so each is held as a marked string
 * until the reply is text. */
#define MARK "#price#"

static void add_row(json_t *rows, const Size *size, const char *sku_suffix,
                    const char *product_suffix, const char *type, const char *price)
{
    g_autofree char *sku = g_strconcat(size->name + strlen("Standard_"), sku_suffix, NULL);
    json_t *row = json_pack(
        "{ss si so so ss ss ss ss so ss ss ss ss sb ss}", "currencyCode", "USD", "tierMinimumUnits",
        0, "retailPrice", json_textf(MARK "%s", price), "unitPrice", json_textf(MARK "%s", price),
        "armRegionName", CLOUD_REGION, "effectiveStartDate", "2025-01-01T00:00:00Z", "meterName",
        g_strdelimit(sku, "_", ' '), "skuName", sku, "productName",
        json_textf("Virtual Machines %s Series%s", size->family, product_suffix), "serviceName",
        "Virtual Machines", "serviceFamily", "Compute", "unitOfMeasure", "1 Hour", "type", type,
        "isPrimaryMeterRegion", true, "armSkuName", size->name);

    if (text_equal(type, "Reservation"))
        document_put(row, "reservationTerm", json_string("1 Year"));
    json_array_append_new(rows, row);
}

static json_t *all_rows(void)
{
    json_t *rows = json_array();

    for (const Size *size = SIZES; size->name; size++) {
        if (!size->price)
            continue;
        add_row(rows, size, "", " Windows", "Consumption", "77.7");
        add_row(rows, size, "", " Windows", "DevTestConsumption", "66.6");
        add_row(rows, size, " Low Priority", "", "Consumption", "0.0055");
        add_row(rows, size, " Spot", " Windows", "Consumption", "44.4");
        add_row(rows, size, "", "", "Reservation", "3333.0");
        add_row(rows, size, " Spot", "", "Consumption", size->spot_price);
        add_row(rows, size, "", "", "Consumption", size->price);
    }
    return rows;
}

/* Keeps the rows that pass "FIELD eq 'VALUE' and ...". False if the filter is anything else. */
static bool apply_filter(json_t *rows, const char *filter)
{
    g_auto(GStrv) terms = g_strsplit(or_empty(filter), " and ", -1);

    for (char **term = terms; *term; term++) {
        g_auto(GStrv) parts =
            g_regex_split_simple("^(\\w+) eq '([^']*)'\\z", *term, G_REGEX_RAW, 0);

        if (g_strv_length(parts) < 3)
            return false;

        const char *field = text_equal(parts[1], "priceType") ? "type" : parts[1];

        for (size_t i = json_array_size(rows); i-- > 0;) {
            const char *value = json_text_at(json_array_get(rows, i), field);

            if (!text_equal(value, parts[2]))
                json_array_remove(rows, i);
        }
    }
    return true;
}

static json_t *next_link(const Cloud *cloud, const char *filter, size_t skip)
{
    g_autofree char *url = cloud_prices_url(cloud);
    g_autofree char *escaped = g_uri_escape_string(or_empty(filter), NULL, FALSE);

    return json_textf("%s?$filter=%s&$skip=%zu", url, escaped, skip);
}

static void reply_with_numbers(Request *request, const json_t *page)
{
    g_autofree char *marked = json_format(page, false);
    g_autoptr(GRegex) mark = g_regex_new("\"" MARK "([0-9.]+)\"", 0, 0, NULL);
    g_autofree char *text = g_regex_replace(mark, marked, -1, 0, "\\1", 0, NULL);

    reply_text(request, 200, "application/json", text);
}

void prices_serve(const Cloud *cloud, Request *request)
{
    const char *filter = request_query(request, "$filter");
    const char *currency = request_query(request, "currencyCode");
    size_t skip = g_ascii_strtoull(or_empty(request_query(request, "$skip")), NULL, 10);
    g_autoptr(json_t) rows = all_rows();

    if (!apply_filter(rows, filter) || (currency && !strstr(currency, "USD"))) {
        reply_json(request, 400,
                   json_pack("{s{ss ss}}", "Error", "Code", "BadRequest", "Message",
                             "The sandbox takes only USD, and terms with eq joined by and."));
        return;
    }
    json_t *items = json_array();

    for (; skip < json_array_size(rows) && (int)json_array_size(items) < cloud->settings.page_size;
         skip++)
        json_array_append(items, json_array_get(rows, skip));

    g_autoptr(json_t) page =
        json_pack("{ss ss ss so so? si}", "BillingCurrency", "USD", "CustomerEntityId", "Default",
                  "CustomerEntityType", "Retail", "Items", items, "NextPageLink",
                  skip < json_array_size(rows) ? next_link(cloud, filter, skip) : NULL, "Count",
                  (int)json_array_size(items));

    reply_with_numbers(request, page);
}

char *cloud_prices_url(const Cloud *cloud)
{
    return g_strconcat(server_url(cloud->outside), PRICES_PATH, NULL);
}
