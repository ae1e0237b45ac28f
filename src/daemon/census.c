#include "daemon/census.h"

#include "common/each.h"
#include "common/text.h"

typedef struct {
    Census census;
    const Spec *spec;
    Tariff *tariff;
} Taker;

/* Good until the next call. */
static Reading *reading_of(Taker *taker, const Article *article)
{
    GArray *counts = taker->census.counts;

    for (unsigned i = 0; i < counts->len; i++) {
        Count *count = &g_array_index(counts, Count, i);

        if (text_equal(count->name, article->name) && count->spot == article->spot &&
            g_ascii_strcasecmp(count->size, article->size) == 0)
            return &count->reading;
    }
    Price price = tariff_price(taker->tariff, taker->spec, article);
    Count count = {article->name, article->size, article->spot, {.price = price.hourly},
                   price.source,  price.why,     price.pending};

    g_array_append_val(counts, count);
    return &g_array_index(counts, Count, counts->len - 1).reading;
}

/* Every pool gets its line, even while it has no VMs. */
static void count_heads(Taker *taker, const Estate *estate)
{
    g_autoptr(GArray) articles = articles_of(taker->spec, estate);
    g_autoptr(GArray) heads = estate_heads(estate);

    for (unsigned i = 0; i < articles->len; i++)
        reading_of(taker, &g_array_index(articles, Article, i));
    for (unsigned i = 0; i < heads->len && estate->state != CLUSTER_TERMINATED; i++) {
        bool scheduler = g_array_index(heads, Head, i).scheduler;
        const Article *article = article_named(articles, scheduler ? "scheduler" : "login");

        if (article)
            reading_of(taker, article)->vms[USE_ANY]++;
    }
}

static void count_set(Taker *taker, const World *world, const SetView *set)
{
    const ScaleSet *model = set->model;
    const PoolSpec *pool = spec_pool(taker->spec, set->pool);

    if (!model || !model->size || !set->instances || set->list_error) {
        if (!text_listed(taker->census.unseen, set->pool))
            text_append(&taker->census.unseen, set->pool);
        return;
    }
    Article article = {set->pool, model->size, model->location, model->spot,
                       pool ? pool->cost_per_hour : NULL};

    reading_of(taker, &article);
    /* A VM keeps its size until a changed model is applied to it. */
    EACH (const Instance, instance, set->instances) {
        const char *size = g_hash_table_lookup(instance->settings, "sku.name");

        article.size = size ? size : model->size;
        reading_add(reading_of(taker, &article), world, instance);
    }
}

Census census_take(const Spec *spec, const World *world, Tariff *tariff)
{
    Taker taker = {{g_array_new(false, false, sizeof(Count))}, spec, tariff};
    const Estate *estate = world->estate;
    bool has_sets = !estate || (estate->built && estate->state != CLUSTER_TERMINATED);

    /* The price list needs the cloud's own spelling of the sizes. */
    if (estate && estate->sizes)
        count_heads(&taker, estate);
    EACH (const SetView, set, has_sets ? world->sets : NULL)
        count_set(&taker, world, set);
    return taker.census;
}

void census_clear(Census *census)
{
    g_array_unref(census->counts);
    g_strfreev(census->unseen);
}
