#include "core/ledger.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"

#define START_MS (20000 * DAY_MS)

typedef struct {
    World *world;
    Ledger *ledger;
    int64_t now_ms;
    Count count;
    char **unseen;
    GString *told; /* the kinds of the messages sent */
    json_t *stored;
} Rig;

static void set_up(Rig *rig, const void *data G_GNUC_UNUSED)
{
    *rig = (Rig){.world = world_new(),
                 .ledger = ledger_new(START_MS),
                 .now_ms = START_MS,
                 .count = {"hpc", "Standard_HB120rs_v3", .reading.price = 2 * MONEY_UNIT},
                 .told = g_string_new(NULL)};
    world_add_row(rig->world, row_new(&ESTATE_ROW, 0, 0));
    rig->world->estate->state = CLUSTER_RUNNING;
    rig->stored = ledger_to_json(rig->ledger);
}

static void tear_down(Rig *rig, const void *data G_GNUC_UNUSED)
{
    world_free(rig->world);
    ledger_free(rig->ledger);
    g_string_free(rig->told, true);
    json_decref(rig->stored);
}

static void store(Rig *rig, Pass *pass)
{
    EACH (const Effect, effect, pass->effects) {
        if (effect->kind == DO_TELL)
            g_string_append_printf(rig->told, "%s ", json_text_at(effect->body, "kind"));
    }
    row_set_json(&rig->stored, ledger_to_json(rig->ledger));
}

static void tick(Rig *rig)
{
    g_autoptr(GArray) counts = g_array_new(false, false, sizeof(Count));
    g_autoptr(Pass) pass = pass_new(rig->world, rig->now_ms);

    g_array_append_vals(counts, &rig->count, rig->count.name != NULL);

    bool changed = ledger_read(rig->ledger, counts, rig->unseen, rig->now_ms);

    commitment_next(rig->ledger->plan, pass);
    if (changed || pass->effects->len > 0)
        store(rig, pass);
}

static void run(Rig *rig, int vms, int64_t duration_ms)
{
    rig->count.reading.vms[USE_ANY] = vms;
    for (tick(rig); duration_ms > 0; duration_ms -= 10 * MINUTE_MS) {
        rig->now_ms += MIN(duration_ms, 10 * MINUTE_MS);
        tick(rig);
    }
}

static void crash(Rig *rig, int64_t away_ms)
{
    ledger_free(rig->ledger);
    rig->ledger = ledger_from_json(rig->stored, NULL);
    rig->now_ms += away_ms;
}

static Pass *begin_change(Rig *rig)
{
    ledger_catch_up(rig->ledger, rig->now_ms);
    return pass_new(rig->world, rig->now_ms);
}

/* For a term of 4 days at 100, so the warning comes with a day to go. */
static void commit(Rig *rig, const char *renewal)
{
    g_autoptr(Pass) pass = begin_change(rig);
    Terms terms;

    g_assert_true(terms_parse("4d", "100", renewal, &terms, NULL));
    commitment_begin(rig->ledger->plan, pass, &terms, "USD", "user1");
    store(rig, pass);
}

static const Meter *meter_of(const Rig *rig)
{
    return rig->ledger->meters->pdata[0];
}

#define assert_spent(rig, text)                                                                    \
    g_assert_cmpint(ledger_totals((rig)->ledger).spent.all, ==, money_read(text))
#define assert_told(rig, kinds) g_assert_cmpstr((rig)->told->str, ==, kinds)

static void test_hours(Rig *rig, const void *data G_GNUC_UNUSED)
{
    run(rig, 3, HOUR_MS);
    rig->count.reading.vms[USE_UPGRADE] = 2;
    run(rig, 4, HOUR_MS / 2);
    rig->count.reading = (Reading){{[USE_REPAIR] = 1}, 10 * MONEY_UNIT};
    run(rig, 1, 2 * HOUR_MS);

    Totals totals = ledger_totals(rig->ledger);

    assert_spent(rig, "30");
    g_assert_cmpint(totals.hourly.all, ==, 10 * MONEY_UNIT);
    g_assert_cmpint(totals.upgrades.vm_ms, ==, HOUR_MS);
    g_assert_cmpint(totals.upgrades.cost, ==, 2 * MONEY_UNIT);
    g_assert_cmpint(totals.repairs.vm_ms, ==, 2 * HOUR_MS);
    g_assert_cmpint(totals.repairs.cost, ==, 20 * MONEY_UNIT);
}

static void test_unknown_price(Rig *rig, const void *data G_GNUC_UNUSED)
{
    rig->count.reading.price = MONEY_UNKNOWN;
    run(rig, 0, HOUR_MS);
    assert_spent(rig, "0");
    run(rig, 2, HOUR_MS);
    assert_spent(rig, "unknown");
    g_assert_cmpint(ledger_totals(rig->ledger).hourly.all, ==, MONEY_UNKNOWN);
    g_assert_cmpint(ledger_totals(rig->ledger).spent.known, ==, 0);

    rig->count.reading.price = 3 * MONEY_UNIT;
    run(rig, 2, 0);
    assert_spent(rig, "6");
    rig->count.reading.price = MONEY_UNKNOWN;
    run(rig, 2, HOUR_MS);
    assert_spent(rig, "12");
}

static void test_gap(Rig *rig, const void *data G_GNUC_UNUSED)
{
    run(rig, 2, 0);
    crash(rig, HOUR_MS);
    rig->unseen = (char *[]){"hpc", NULL};
    run(rig, 0, HOUR_MS);
    assert_spent(rig, "0");
    rig->unseen = NULL;
    run(rig, 4, 0);
    assert_spent(rig, "12");
    g_assert_cmpint(meter_of(rig)->gaps_ms, ==, 2 * HOUR_MS);
}

static void test_clock_set_back(Rig *rig, const void *data G_GNUC_UNUSED)
{
    run(rig, 1, HOUR_MS);
    rig->now_ms -= HOUR_MS / 2;
    run(rig, 1, HOUR_MS);
    assert_spent(rig, "3");
}

static void test_pool_goes(Rig *rig, const void *data G_GNUC_UNUSED)
{
    run(rig, 1, HOUR_MS);
    rig->count.size = "STANDARD_HB120RS_V3";
    run(rig, 1, HOUR_MS);
    rig->count.name = "unused";
    run(rig, 0, HOUR_MS);
    g_assert_cmpuint(rig->ledger->meters->len, ==, 2);
    rig->count.name = NULL;
    run(rig, 0, HOUR_MS);
    g_assert_cmpuint(rig->ledger->meters->len, ==, 1);
    assert_spent(rig, "4");
}

static void test_goes_hourly(Rig *rig, const void *data G_GNUC_UNUSED)
{
    run(rig, 1, HOUR_MS);
    commit(rig, "Hourly");
    run(rig, 1, 3 * DAY_MS - 1);
    assert_told(rig, "");
    assert_spent(rig, "102");
    run(rig, 1, 1);
    assert_told(rig, "plan-ending ");
    run(rig, 1, DAY_MS + HOUR_MS);
    assert_told(rig, "plan-ending plan-ended ");
    assert_spent(rig, "104");
    g_assert_false(rig->ledger->plan->active || rig->ledger->plan->deletion_owed);
}

static void test_renews(Rig *rig, const void *data G_GNUC_UNUSED)
{
    rig->count.reading.price = MONEY_UNKNOWN;
    commit(rig, "renew");
    run(rig, 5, 5 * DAY_MS);
    assert_told(rig, "plan-ending plan-renewed ");
    assert_spent(rig, "200");

    crash(rig, 8 * DAY_MS);
    run(rig, 5, 11 * HOUR_MS);
    assert_spent(rig, "200");
    run(rig, 5, HOUR_MS);
    assert_told(rig, "plan-ending plan-renewed plan-ending plan-renewed ");
    assert_spent(rig, "400");
    g_assert_cmpint(rig->ledger->plan->ends_ms, ==, START_MS + 16 * DAY_MS);
}

static void test_deletes_after_warning(Rig *rig, const void *data G_GNUC_UNUSED)
{
    commit(rig, "delete");
    crash(rig, 30 * DAY_MS);
    run(rig, 0, 12 * HOUR_MS - 1);
    assert_told(rig, "plan-ending ");
    g_assert_false(rig->ledger->plan->deletion_owed);
    run(rig, 0, 1);
    crash(rig, 0);
    g_assert_true(rig->ledger->plan->deletion_owed);
    rig->world->estate->deleting = true;
    tick(rig);
    g_assert_false(rig->ledger->plan->deletion_owed);
}

static void test_late_change_of_policy(Rig *rig, const void *data G_GNUC_UNUSED)
{
    commit(rig, "hourly");
    run(rig, 0, 4 * DAY_MS - 1);

    g_autoptr(Pass) pass = begin_change(rig);

    commitment_change_renewal(rig->ledger->plan, pass, RENEWAL_DELETE, "user1");
    run(rig, 0, 11 * HOUR_MS);
    assert_told(rig, "plan-ending plan-ending ");
    run(rig, 0, HOUR_MS);
    g_assert_true(rig->ledger->plan->deletion_owed);
}

static void test_forfeit(Rig *rig, const void *data G_GNUC_UNUSED)
{
    commit(rig, "delete");
    run(rig, 1, DAY_MS);
    g_assert_cmpint(commitment_unused(rig->ledger->plan, rig->now_ms), ==, 75 * MONEY_UNIT);
    rig->world->estate->state = CLUSTER_TERMINATING;
    run(rig, 1, HOUR_MS);
    run(rig, 0, 5 * DAY_MS);
    assert_told(rig, "plan-forfeited ");
    assert_spent(rig, "102");
    g_assert_false(rig->ledger->plan->deletion_owed);
}

static void test_bad_terms(void)
{
    static const char *const CASES[][3] = {
        {NULL, "1", "renew"}, {"30d", NULL, "renew"}, {"30d", "1", NULL},     {"30", "1", "renew"},
        {"0", "1", "renew"},  {"400d", "1", "renew"}, {"30d", "-1", "renew"}, {"30d", "1", "never"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Error) err = NULL;
        Terms terms;

        g_assert_false(terms_parse(CASES[i][0], CASES[i][1], CASES[i][2], &terms, &err));
        g_assert_cmpint(err->kind, ==, ERR_INVALID);
    }
}

/* Against a bill that is added up minute by minute. Prices are whole millionths a minute. */
static void check_history(Rig *rig, GRand *rand)
{
    const char *renewal = NULL;
    int64_t ends_ms = 0, stored_ms = rig->now_ms;
    Money bill = 0;
    Reading *reading = &rig->count.reading;

    reading->price = 60;
    for (int minute = 0; minute < 10 * 24 * 60; minute++, rig->now_ms += MINUTE_MS) {
        if (ends_ms == rig->now_ms && text_equal(renewal, "renew")) {
            ends_ms += 4 * DAY_MS;
            bill += 100 * MONEY_UNIT;
        }
        if (g_rand_int_range(rand, 0, 50) == 0)
            crash(rig, 0);
        if (g_rand_int_range(rand, 0, 100) == 0)
            reading->vms[USE_ANY] = g_rand_int_range(rand, 0, 1000);
        if (g_rand_int_range(rand, 0, 500) == 0)
            reading->price = INT64_C(60) * g_rand_int_range(rand, 0, 500000);
        tick(rig);
        g_assert_cmpint(ledger_totals(rig->ledger).spent.all, ==, bill);
        if (rig->now_ms - stored_ms >= METER_GAP_MS - MINUTE_MS) {
            row_set_json(&rig->stored, ledger_to_json(rig->ledger));
            stored_ms = rig->now_ms;
        }
        if (ends_ms <= rig->now_ms && g_rand_int_range(rand, 0, 2000) == 0) {
            commit(rig, renewal = g_rand_boolean(rand) ? "renew" : "hourly");
            ends_ms = rig->now_ms + 4 * DAY_MS;
            bill += 100 * MONEY_UNIT;
        }
        if (ends_ms <= rig->now_ms)
            bill += reading->price / 60 * reading->vms[USE_ANY];
    }
}

static void test_any_history(void)
{
    for (unsigned seed = 1; seed <= 4; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        Rig rig;

        set_up(&rig, NULL);
        check_history(&rig, rand);
        tear_down(&rig, NULL);
    }
}

#define ADD(name, test) g_test_add("/ledger/" name, Rig, NULL, set_up, test, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("each-hour-is-charged-at-the-price-of-its-time", test_hours);
    ADD("unpriced-hours-are-unknown-until-there-is-a-price", test_unknown_price);
    ADD("a-gap-is-charged-at-the-mean-and-owned-up-to", test_gap);
    ADD("no-time-is-charged-twice", test_clock_set_back);
    ADD("a-pool-that-has-gone-keeps-its-spend", test_pool_goes);
    ADD("a-plan-covers-its-term-warns-and-goes-hourly", test_goes_hourly);
    ADD("terms-follow-each-other-however-long-the-daemon-was-away", test_renews);
    ADD("nothing-is-deleted-before-a-warning-has-stood", test_deletes_after_warning);
    ADD("a-changed-policy-gets-its-own-warning", test_late_change_of_policy);
    ADD("terminating-forfeits-the-plan-and-its-policy", test_forfeit);
    g_test_add_func("/ledger/bad-terms-are-refused", test_bad_terms);
    g_test_add_func("/ledger/any-history-with-crashes-matches-a-bill-by-the-minute",
                    test_any_history);
    return g_test_run();
}
