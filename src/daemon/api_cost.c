/* What a cluster costs, and committed plans. */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "daemon/cluster.h"
#include "daemon/cost.h"
#include "daemon/observe.h"

#define PATIENCE_MS (20 * SECOND_MS)
#define LOOK_AGAIN_MS 50

static json_t *usage_to_json(Usage usage)
{
    return json_pack("{sI so}", "vm_seconds",
                     (json_int_t)((usage.vm_ms + SECOND_MS / 2) / SECOND_MS), "cost",
                     money_json(usage.cost));
}

static json_t *use_to_json(const Meter *meter, Use use)
{
    return usage_to_json(meter_usage(meter, use));
}

static json_t *pool_to_json(const Meter *meter)
{
    const Reading *last = &meter->last;

    return json_pack("{so so sb si so so so so so so so so}", "name", json_text(meter->name),
                     "size", json_text(meter->size), "spot", meter->spot, "vms", last->vms[USE_ANY],
                     "price", money_json(last->price), "price_source", json_text(meter->source),
                     "hourly", money_json(money_times(last->price, last->vms[USE_ANY])), "spent",
                     money_json(meter_spent(meter)), "used", use_to_json(meter, USE_ANY), "covered",
                     use_to_json(meter, USE_COVERED), "lost_to_upgrades",
                     use_to_json(meter, USE_UPGRADE), "lost_to_repairs",
                     use_to_json(meter, USE_REPAIR));
}

static json_t *commitment_to_json(const Commitment *plan)
{
    if (!plan->active)
        return json_null();

    g_autofree char *term = duration_format(plan->terms.term_ms);
    g_autofree char *outcome = terms_outcome(&plan->terms, plan->currency);

    return json_pack("{ss sI so ss so so so so so}", "term", term, "term_seconds",
                     (json_int_t)(plan->terms.term_ms / SECOND_MS), "price",
                     money_json(plan->terms.price), "renewal", RENEWAL_NAMES[plan->terms.renewal],
                     "outcome", json_text(outcome), "ends", json_time(plan->ends_ms), "warned",
                     json_time(plan->warned_ms), "unused",
                     money_json(commitment_unused(plan, daemon_now_ms())), "asked_by",
                     json_text(plan->asked_by));
}

/* All that makes the figures less than they seem. */
static json_t *notes_of(const Cost *cost)
{
    json_t *notes = json_array();

    EACH (const Meter, meter, cost->ledger->meters) {
        g_autofree char *gaps = duration_format(meter->gaps_ms);

        if (meter->why)
            json_append_textf(notes, "The price of %s (%s) is %s: %s.", meter->name, meter->size,
                              meter->last.price == MONEY_UNKNOWN ? "unknown" : "the last one known",
                              meter->why);
        if (meter->gaps_ms > 0)
            json_append_textf(notes, "The VMs of %s went unseen for %s, which is estimated.",
                              meter->name, gaps);
    }
    for (char **pool = cost->unseen; pool && *pool; pool++)
        json_append_textf(notes, "The cloud does not list %s now, so its figures are behind.",
                          *pool);
    json_append_textf(notes, "Only VMs are priced: not disks, addresses, NAT, Bastion or traffic.");
    if (cost->ledger->plan->ends_ms)
        json_append_textf(notes, "A committed plan is no reservation. " PLAN_DISCLAIMER);
    return notes;
}

static bool awaits_prices(const Ledger *ledger)
{
    EACH (const Meter, meter, ledger->meters) {
        if (meter->pending)
            return true;
    }
    return false;
}

/* Just after a start, the sets have yet to be listed and the price list to answer. */
static void read_meters(Cluster *cluster)
{
    int64_t deadline_ms = daemon_now_ms() + PATIENCE_MS;

    for (cost_read(cluster); daemon_now_ms() < deadline_ms; cost_read(cluster)) {
        bool unlisted = cluster->cost->unseen && *cluster->cost->unseen && !cluster->passive &&
                        !observe_error(cluster);

        if (cluster->leaving || (!unlisted && !awaits_prices(cluster->cost->ledger)))
            return;
        task_pause(LOOK_AGAIN_MS);
    }
}

/* docs/cost.md has its fields. */
static json_t *cost_report(const Cluster *cluster)
{
    const Ledger *ledger = cluster->cost->ledger;
    const Commitment *plan = ledger->plan;
    Totals totals = ledger_totals(ledger);
    Money hourly_of_plan = plan->active ? terms_hourly(&plan->terms) : 0;
    Sum hourly = plan->active ? (Sum){hourly_of_plan, hourly_of_plan} : totals.hourly;
    json_t *pools = json_array();

    EACH (const Meter, meter, ledger->meters)
        json_array_append_new(pools, pool_to_json(meter));
    return json_pack("{ss ss so ss so so so so so so so so so so}", "cluster", cluster->spec->name,
                     "currency", cost_currency(cluster), "since", json_time(ledger->since_ms),
                     "plan", plan->active ? "committed" : "hourly", "hourly",
                     money_json(hourly.all), "hourly_at_least", money_json(hourly.known), "spent",
                     money_json(totals.spent.all), "spent_at_least", money_json(totals.spent.known),
                     "spent_on_plans", money_json(plan->charged), "lost_to_upgrades",
                     usage_to_json(totals.upgrades), "lost_to_repairs",
                     usage_to_json(totals.repairs), "pools", pools, "commitment",
                     commitment_to_json(plan), "notes", notes_of(cluster->cost));
}

static json_t *api_cost(Request *request, Error **err G_GNUC_UNUSED)
{
    read_meters(request->cluster);
    return cost_report(request->cluster);
}

/* Takes the changes. */
static json_t *plan_reply(const Cluster *cluster, json_t *changes)
{
    return json_pack("{ss ss so so}", "cluster", cluster->spec->name, "currency",
                     cost_currency(cluster), "changes", changes, "commitment",
                     commitment_to_json(cluster->cost->ledger->plan));
}

static void describe_end(json_t *changes, const Terms *terms, const char *currency)
{
    g_autofree char *outcome = terms_outcome(terms, currency);
    g_autofree char *notice = duration_format(terms_notice_ms(terms));

    json_append_textf(changes, "At the term's end %s. A warning comes %s before.", outcome, notice);
}

/* What the same term would cost by the hour, for comparison. */
static void describe_alternative(json_t *changes, const json_t *estimate, const Terms *terms)
{
    Money least = money_for(money_read(json_text_at(estimate, "hourly_min")), terms->term_ms);
    Money most = money_for(money_read(json_text_at(estimate, "hourly_max")), terms->term_ms);
    g_autofree char *low = money_brief(least);
    g_autofree char *high = money_brief(most);

    if (least != MONEY_UNKNOWN)
        json_append_textf(changes, "By the hour, that term would cost %s %s idle and %s full.", low,
                          json_text_at(estimate, "currency"), high);
}

static json_t *api_commit(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    Terms terms;

    if (json_is_number(json_at(request->input, "price"))) {
        error_set(err, ERR_INVALID, "Put it in quotes, as in \"900.50\".",
                  "the price must be a string, since JSON's numbers are not exact");
        return NULL;
    }
    if (!terms_parse(json_text_at(request->input, "term"), json_text_at(request->input, "price"),
                     json_text_at(request->input, "renewal"), &terms, err))
        return NULL;

    /* Only a dry run waits, so the real request acts on the state that let it through. */
    g_autoptr(json_t) estimate =
        request->dry_run ? cost_estimate(request->daemon, cluster->spec, cluster->world->estate)
                         : NULL;
    g_autofree char *currency = g_strdup(cost_currency(cluster));
    g_autofree char *term = duration_format(terms.term_ms);
    g_autofree char *price = money_format(terms.price);
    json_t *changes = json_array();

    json_append_textf(changes, "%s is committed for %s, and %s %s is charged for it at once.",
                      cluster->spec->name, term, price, currency);
    describe_alternative(changes, estimate, &terms);
    describe_end(changes, &terms, currency);
    json_append_textf(changes, "This cannot be undone. Until then the cluster cannot be scaled, "
                               "and ending early forfeits the rest of the price.");
    json_append_textf(changes, PLAN_DISCLAIMER);
    if (!request->dry_run) {
        Pass *pass = cost_begin(cluster);

        commitment_begin(cluster->cost->ledger->plan, pass, &terms, currency, request->who);
        cost_commit(cluster, pass);
    }
    return plan_reply(cluster, changes);
}

static json_t *api_renewal(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    Commitment *plan = cluster->cost->ledger->plan;
    Terms terms = plan->terms;

    if (!renewal_parse(json_text_at(request->input, "renewal"), &terms.renewal, err))
        return NULL;

    bool needless = terms.renewal == plan->terms.renewal;
    json_t *changes = json_array();

    if (needless)
        json_append_textf(changes, "That is already the renewal policy.");
    describe_end(changes, &terms, plan->currency);
    if (!request->dry_run && !needless) {
        Pass *pass = cost_begin(cluster);

        commitment_change_renewal(plan, pass, terms.renewal, request->who);
        cost_commit(cluster, pass);
    }
    json_t *reply = plan_reply(cluster, changes);

    json_object_set_new(reply, "needless", json_boolean(needless));
    return reply;
}

static json_t *api_forfeit(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_autoptr(json_t) changes = json_array();

    if (!cost_check_forfeit(cluster, json_bool_at(request->input, "forfeit"), changes, err))
        return NULL;
    json_append_textf(changes, "The cluster goes on by the hour.");
    if (!request->dry_run) {
        g_autofree char *why = g_strdup_printf("%s ended the plan", request->who);
        Pass *pass = cost_begin(cluster);

        commitment_forfeit(cluster->cost->ledger->plan, pass, why);
        cost_commit(cluster, pass);
    }
    return plan_reply(cluster, g_steal_pointer(&changes));
}

const Route COST_ROUTES[] = {
    {ROUTE_GET, "/clusters/*/cost", api_cost},
    {ROUTE_POST, "/clusters/*/commit", api_commit, ACTION_COMMIT},
    {ROUTE_POST, "/clusters/*/commit/renewal", api_renewal, ACTION_CHANGE_PLAN},
    {ROUTE_POST, "/clusters/*/commit/forfeit", api_forfeit, ACTION_CHANGE_PLAN},
    {0},
};
