/* What a cluster that is yet to be, or a change to one, would cost. */
#include "daemon/cost.h"

#include "daemon/cluster.h"

static json_t *estimate_text(Money least, Money most, const char *currency, const GString *unpriced)
{
    g_autofree char *low = money_format(least);
    g_autofree char *high = money_format(most);

    if (unpriced->len > 0 && least == MONEY_UNKNOWN)
        return json_textf("The hourly cost is unknown: there is no price for %s.", unpriced->str);
    if (unpriced->len > 0)
        return json_textf("Its VMs cost %s %s an hour at least. The most is unknown: there is no "
                          "price for %s.",
                          low, currency, unpriced->str);
    if (least == most)
        return json_textf("Its VMs cost %s %s an hour.", low, currency);
    return json_textf("Its VMs cost from %s %s an hour when idle to %s when full.", low, currency,
                      high);
}

json_t *cost_estimate(Daemon *daemon, const Spec *spec, const Estate *estate)
{
    g_autoptr(Tariff) tariff = tariff_new(daemon->loop);
    g_autoptr(GArray) articles = articles_of(spec, estate);
    g_autoptr(GString) unpriced = g_string_new(NULL);
    json_t *lines = json_array();
    Money least = 0, most = 0;

    /* All are asked for before any is waited for. */
    for (unsigned i = 0; i < articles->len; i++)
        tariff_price(tariff, spec, &g_array_index(articles, Article, i));
    for (unsigned i = 0; i < articles->len; i++) {
        const Article *article = &g_array_index(articles, Article, i);
        Money price = tariff_await(tariff, spec, article);

        least = money_add(least, money_times(price, article->min));
        most = money_add(most, money_times(price, article->max));
        if (price == MONEY_UNKNOWN)
            g_string_append_printf(unpriced, "%s%s (%s)", unpriced->len > 0 ? ", " : "",
                                   article->name, article->size);
        json_array_append_new(lines, json_pack("{ss ss sb so si si}", "name", article->name, "size",
                                               article->size, "spot", article->spot, "price",
                                               money_json(price), "min", article->min, "max",
                                               article->max));
    }
    return json_pack("{ss so so so so}", "currency", spec->prices.currency, "hourly_min",
                     money_json(least), "hourly_max", money_json(most), "text",
                     estimate_text(least, most, spec->prices.currency, unpriced), "lines", lines);
}

json_t *cost_of_scaling(Cluster *cluster, const char *pool, int nodes_before, int nodes_after)
{
    const Spec *spec = cluster->spec;
    g_autoptr(Tariff) tariff = tariff_new(cluster->daemon->loop);
    g_autoptr(GArray) articles = articles_of(spec, cluster->world->estate);
    const Article *article = article_named(articles, pool);
    Money price = article ? tariff_await(tariff, spec, article) : MONEY_UNKNOWN;
    Money before = money_times(price, nodes_before), after = money_times(price, nodes_after);
    Money change = money_times(price, nodes_after - nodes_before);
    g_autofree char *from = money_format(before);
    g_autofree char *to = money_format(after);
    g_autofree char *by = money_format(change);
    json_t *text =
        price == MONEY_UNKNOWN
            ? json_textf("The change in cost is unknown: there is no price for %s.", pool)
            : json_textf("The hourly cost of %s goes from %s to %s %s (%s%s).", pool, from, to,
                         spec->prices.currency, change >= 0 ? "+" : "", by);

    return json_pack("{ss so so so so so}", "currency", spec->prices.currency, "price",
                     money_json(price), "hourly_before", money_json(before), "hourly_after",
                     money_json(after), "hourly_change", money_json(change), "text", text);
}
