#include "daemon/tariff.h"

#include "azure/prices.h"
#include "common/each.h"
#include "common/text.h"

enum { LOOK_AGAIN_MS = 20 };

struct Tariff {
    struct event_base *loop;
    Prices *retail;
    char *settings; /* that it was made with */
};

Tariff *tariff_new(struct event_base *loop)
{
    Tariff *tariff = g_new0(Tariff, 1);

    tariff->loop = loop;
    return tariff;
}

void tariff_free(Tariff *tariff)
{
    if (!tariff)
        return;
    prices_free(tariff->retail);
    g_free(tariff->settings);
    g_free(tariff);
}

/* A spec can be amended. */
static Prices *retail_of(Tariff *tariff, const Spec *spec)
{
    g_autofree char *settings =
        g_strjoin(" ", spec->prices.url, spec->prices.currency, spec->azure.ca_file, NULL);

    if (!text_equal(settings, tariff->settings)) {
        prices_free(tariff->retail);
        tariff->retail =
            prices_new(tariff->loop, spec->prices.url, spec->prices.currency, spec->azure.ca_file);
        text_set(&tariff->settings, settings);
    }
    return tariff->retail;
}

static const char *table_price(const Spec *spec, const Article *article)
{
    g_autofree char *size = g_ascii_strdown(article->size, -1);
    g_autofree char *key = g_strconcat(size, article->spot ? "/spot" : NULL, NULL);

    return spec->prices.table ? g_hash_table_lookup(spec->prices.table, key) : NULL;
}

Price tariff_price(Tariff *tariff, const Spec *spec, const Article *article)
{
    const char *listed = table_price(spec, article);

    if (article->own_price)
        return (Price){money_read(article->own_price), .source = "pool"};
    if (listed)
        return (Price){money_read(listed), .source = "table"};
    if (!spec->prices.url)
        return (Price){MONEY_UNKNOWN, .why = "prices.table lacks it, and there is no prices.url"};

    Quote quote =
        prices_quote(retail_of(tariff, spec), article->location, article->size, daemon_now_ms());
    Money hourly = article->spot ? quote.spot : quote.regular;

    if (hourly != MONEY_UNKNOWN)
        return (Price){hourly, .source = "retail"};
    if (quote.pending)
        return (Price){hourly, .why = "the price list has yet to answer", .pending = true};
    return (Price){hourly, .why = quote.failure ? quote.failure : "the price list lacks it"};
}

Money tariff_await(Tariff *tariff, const Spec *spec, const Article *article)
{
    while (tariff_price(tariff, spec, article).pending)
        task_pause(LOOK_AGAIN_MS);
    return tariff_price(tariff, spec, article).hourly;
}

static void add_article(GArray *articles, const Spec *spec, const Estate *estate, Article article)
{
    VmSize size;

    article.location = spec->managed->location;
    /* The price list knows a size in one spelling only. Sizes are few, so interning is cheap, and
     * spares the caller the estate's changing under it. */
    if (estate && estate_size(estate, article.size, &size))
        article.size = g_intern_string(size.name);
    g_array_append_val(articles, article);
}

GArray *articles_of(const Spec *spec, const Estate *estate)
{
    const ManagedSpec *managed = spec->managed;
    GArray *articles = g_array_new(false, false, sizeof(Article));

    add_article(articles, spec, estate,
                (Article){"scheduler", managed->scheduler.size, .min = 1, .max = 1});
    if (managed->login_max > 0)
        add_article(articles, spec, estate,
                    (Article){"login", managed->login.size, .min = managed->login_min,
                              .max = managed->login_max});
    EACH (const PoolSpec, pool, spec->pools)
        add_article(articles, spec, estate,
                    (Article){pool->name, pool->managed->recipe.size, .spot = pool->managed->spot,
                              .own_price = pool->cost_per_hour, .min = pool->managed->scale.min,
                              .max = pool->managed->scale.max});
    return articles;
}

const Article *article_named(const GArray *articles, const char *name)
{
    for (unsigned i = 0; i < articles->len; i++) {
        if (text_equal(g_array_index(articles, Article, i).name, name))
            return &g_array_index(articles, Article, i);
    }
    return NULL;
}
