#include "daemon/cost.h"

#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "daemon/census.h"
#include "daemon/cluster.h"
#include "daemon/lifecycle.h"

#define KEY "ledger"
#define READ_EVERY_MS (SECOND_MS / 2)
#define READ_PER_VM_MS INT64_C(2) /* a large cluster is read less often */
/* So that a restart is not taken for a gap. */
#define STORE_EVERY_MS (METER_GAP_MS / 3)

static Ledger *load(const Cluster *cluster, Error **err)
{
    g_autofree char *text = NULL;

    if (!store_value(cluster->daemon->store, cluster->spec->name, KEY, &text, err))
        return NULL;
    if (!text)
        return ledger_new(daemon_now_ms());

    g_autoptr(json_t) body = json_parse(text, strlen(text), "the stored ledger", err);

    return body ? ledger_from_json(body, err) : NULL;
}

Cost *cost_open(Cluster *cluster, Error **err)
{
    Ledger *ledger = load(cluster, err);

    if (!ledger)
        return NULL;

    Cost *cost = g_new(Cost, 1);

    *cost = (Cost){ledger, tariff_new(cluster->daemon->loop)};
    return cost;
}

void cost_close(Cost *cost)
{
    if (!cost)
        return;
    ledger_free(cost->ledger);
    tariff_free(cost->tariff);
    g_strfreev(cost->unseen);
    g_free(cost);
}

const char *cost_currency(const Cluster *cluster)
{
    const char *fixed = cluster->cost->ledger->currency;

    return fixed ? fixed : cluster->spec->prices.currency;
}

bool cost_is_committed(const Cluster *cluster)
{
    return cluster->cost && cluster->cost->ledger->plan->active;
}

void cost_commit(Cluster *cluster, Pass *pass)
{
    Cost *cost = cluster->cost;

    if (cost->ledger->plan->active)
        text_set(&cost->ledger->currency, cost->ledger->plan->currency);

    g_autoptr(json_t) body = ledger_to_json(cost->ledger);
    g_autofree char *text = json_format(body, false);

    store_begin(cluster->daemon->store);
    store_put_value(cluster->daemon->store, cluster->spec->name, KEY, text);
    cluster_store_effects(cluster, pass);
    daemon_commit(cluster->daemon);
    cost->stored_ms = pass->now_ms;
    pass_free(pass);
}

/* Amounts in two currencies cannot be added, so the first to be charged in stays. */
static void settle_currency(Ledger *ledger, const Spec *spec, GArray *counts)
{
    for (unsigned i = 0; i < counts->len; i++) {
        Count *count = &g_array_index(counts, Count, i);

        if (!ledger->currency && count->reading.price != MONEY_UNKNOWN)
            ledger->currency = g_strdup(spec->prices.currency);
        if (ledger->currency && !text_equal(ledger->currency, spec->prices.currency)) {
            count->reading.price = MONEY_UNKNOWN;
            count->source = NULL;
            count->why = "prices.currency is not the ledger's currency";
        }
    }
}

static bool has_vms(const Ledger *ledger)
{
    EACH (const Meter, meter, ledger->meters) {
        if (meter->last.vms[USE_ANY] > 0)
            return true;
    }
    return false;
}

void cost_read(Cluster *cluster)
{
    Cost *cost = cluster->cost;
    Ledger *ledger = cost->ledger;
    g_autoptr(Pass) pass = cluster_begin(cluster);
    g_auto(Census) census = census_take(cluster->spec, cluster->world, cost->tariff);
    bool deletion_was_owed = ledger->plan->deletion_owed;

    settle_currency(ledger, cluster->spec, census.counts);

    bool changed = ledger_read(ledger, census.counts, census.unseen, pass->now_ms);

    cost->read_ms = pass->now_ms;
    row_set_list(&cost->unseen, census.unseen);
    /* A restored plan may have been changed or ended since. */
    if (!cluster->doubt)
        commitment_next(ledger->plan, pass);
    if (changed || pass->effects->len > 0 || deletion_was_owed != ledger->plan->deletion_owed ||
        (has_vms(ledger) && pass->now_ms - cost->stored_ms >= STORE_EVERY_MS))
        cost_commit(cluster, g_steal_pointer(&pass));
}

void cost_tick(Cluster *cluster)
{
    const Cost *cost = cluster->cost;
    int64_t interval_ms = MAX(READ_EVERY_MS, READ_PER_VM_MS * cluster->world->machines->len);

    /* One that is leaving may have been dropped from the store already. */
    if (!cost || cluster->leaving || daemon_now_ms() - cost->read_ms < interval_ms)
        return;
    cost_read(cluster);
    if (cost->ledger->plan->deletion_owed)
        lifecycle_terminate(cluster, &(Termination){"the committed plan", .erase = true});
}

Pass *cost_begin(Cluster *cluster)
{
    Pass *pass = cluster_begin(cluster);

    ledger_catch_up(cluster->cost->ledger, pass->now_ms);
    return pass;
}

bool cost_check_forfeit(const Cluster *cluster, bool acknowledged, json_t *changes, Error **err)
{
    if (!cost_is_committed(cluster))
        return true;

    const Commitment *plan = cluster->cost->ledger->plan;
    g_autofree char *lost = money_brief(commitment_unused(plan, daemon_now_ms()));
    g_autofree char *end = clock_format(plan->ends_ms);

    if (!acknowledged) {
        error_set(err, ERR_UNSAFE, "Give --forfeit to accept that, or wait for the term's end.",
                  "the cluster is committed until %s, and ending that now forfeits %s %s", end,
                  lost, plan->currency);
        return false;
    }
    if (changes)
        json_append_textf(changes,
                          "The committed plan ends now and not at %s. That forfeits %s %s: "
                          "nothing is given back.",
                          end, lost, plan->currency);
    return true;
}

static bool same_article(const Article *a, const Article *b)
{
    return b && g_ascii_strcasecmp(a->size, b->size) == 0 && a->spot == b->spot &&
           a->min == b->min && a->max == b->max;
}

/* The name of one that the second list lacks or has otherwise; or NULL. */
static const char *first_changed(const GArray *articles, const GArray *others)
{
    for (unsigned i = 0; i < articles->len; i++) {
        const Article *article = &g_array_index(articles, Article, i);

        if (!same_article(article, article_named(others, article->name)))
            return article->name;
    }
    return NULL;
}

bool cost_check_spec(const Cluster *cluster, const Spec *wanted, Error **err)
{
    const char *currency = cluster->cost ? cluster->cost->ledger->currency : NULL;

    if (currency && !text_equal(wanted->prices.currency, currency) &&
        !text_equal(wanted->prices.currency, cluster->spec->prices.currency)) {
        error_set(err, ERR_INVALID, "Leave prices.currency as it is.",
                  "the cluster's costs have been counted in %s, and cannot go on in %s", currency,
                  wanted->prices.currency);
        return false;
    }
    if (!cost_is_committed(cluster))
        return true;

    g_autoptr(GArray) before = articles_of(cluster->spec, NULL);
    g_autoptr(GArray) after = articles_of(wanted, NULL);
    const char *name = first_changed(before, after);

    if (!name && !(name = first_changed(after, before)))
        return true;
    error_set(err, ERR_UNSAFE,
              "Wait for the term's end, or end it with `pitcrew cluster commit --forfeit`.",
              "the cluster is on a committed plan, so the number and size of the VMs of %s cannot "
              "change",
              name);
    return false;
}
