/* What goes wrong in scaling, as it has for other tools. PITCREW_SEEDS=N runs more of the random
 * histories. */
#include <stdlib.h>
#include <string.h>

#include "core/shortage.h"
#include "support/pools.h"

#define assert_says(text, part) g_assert_nonnull(strstr(text, part))

static int count_barred(const Sim *sim, const char *reason)
{
    int count = 0;

    EACH (const SimNode, node, sim->nodes)
        count += (node->marks.drained || node->marks.down) && strstr(node->marks.reason, reason);
    return count;
}

static void test_vm_of_node_that_is_off(void)
{
    g_autoptr(Sim) sim = managed((Setup){.idle_ms = -1});
    SimNode *stranger = power_make_vm(sim);

    sim_run(sim, 2 * MINUTE_MS);
    submit(sim, 2, MINUTE_MS);
    wind_down(sim);
    sim->daemon_away_until_ms = sim->now_ms + HOUR_MS;
    sim_crash(sim, true);
    admin_power_down(sim, sim_node(sim, 1));
    wind_down(sim);
    g_assert_true(!sim_node(sim, 1)->actual.exists && sim_node(sim, 2)->actual.exists);
    g_assert_true(stranger->actual.exists && text_listed(supply(sim)->strangers, stranger->vm_id));
}

static void test_deletion_that_fails(void)
{
    g_autoptr(Sim) sim = managed((Setup){0});

    sim->disk_mishap = MISHAP_FAILS;
    sim->disk_mishaps = 4;
    submit(sim, 1, MINUTE_MS);
    wind_down(sim);
    g_assert_cmpint(count_vms(sim), ==, 0);
    g_assert_cmpint(told(sim, "scaling"), >=, 1);
}

static void test_failed_customisation(void)
{
    g_autoptr(Sim) sim = managed((Setup){0});

    sim->boot_flaw = FLAW_FAILED_CHECK;
    submit(sim, 1, MINUTE_MS);
    SIM_AWAIT(sim, count_barred(sim, "pitcrew: boot failed (setup") == 4);
    g_assert_true(sim->queued == 1 && count_up(sim) == 0);
    g_assert_cmpint(json_int_at(supply(sim)->script, "status"), ==, 7);
    sim->boot_flaw = FLAW_NONE;
    wind_down(sim);
    g_assert_true(!supply(sim)->reason && !supply(sim)->script);
}

static void test_stock_out(void)
{
    g_autoptr(Sim) sim = managed((Setup){0});

    sim->stock = 0;
    submit(sim, 3, MINUTE_MS);
    SIM_AWAIT(sim, count_barred(sim, "pitcrew: Azure is out of") == 4);
    sim_run(sim, 3 * HOUR_MS);
    g_assert_false(supply(sim)->stopped);
    g_assert_cmpint(sim->growths, <=, 20);
    g_assert_cmpint(told(sim, "scaling"), ==, 1);
    sim->stock = G_MAXINT;
    wind_down(sim);
    g_assert_true(!supply(sim)->reason && sim->resume_timeouts == 0);
}

static void test_lagging_listings(void)
{
    g_autoptr(Sim) sim = managed((Setup){.listing_lag_ms = 8 * MINUTE_MS, .idle_ms = MINUTE_MS});

    for (int round = 0; round < 4; round++) {
        submit(sim, 2, MINUTE_MS);
        wind_down(sim);
    }
    g_assert_true(sim->vms_made == 8 && told(sim, "scaling") == 0);
}

static void test_wrong_listings(void)
{
    for (int mode = 0; mode < 4; mode++) {
        g_autoptr(Sim) sim = managed((Setup){.min_nodes = 3, .spot = mode & 2});

        submit(sim, 2, 2 * HOUR_MS);
        SIM_AWAIT(sim, count_up(sim) == 3);
        *(mode & 1 ? &sim->hides_power : &sim->hides_vms) = true;
        sim_run(sim, HOUR_MS);
        sim->hides_power = sim->hides_vms = false;
        wind_down(sim);
        g_assert_true(sim->vms_made == 3 && sim->deletions == 0 && told(sim, "scaling") == 0);
    }
}

static void test_loss_after_lost_reply(void)
{
    g_autoptr(Sim) sim = managed((Setup){.nodes = 8, .idle_ms = -1});

    submit(sim, 1, MINUTE_MS);
    wind_down(sim);
    sim->model_mishap = MISHAP_REPLY_LOST;
    sim->model_mishaps = 1;
    submit(sim, 5, MINUTE_MS);
    SIM_AWAIT(sim, sim->vms_made == 5);
    cloud_delete(sim, sim_node(sim, 1));
    wind_down(sim);
    g_assert_true(!supply(sim)->strangers && sim->vms_made <= 6);
}

static void test_hung_boots(void)
{
    static const Flaw FLAWS[] = {FLAW_NO_BOOT, FLAW_ENDLESS_BOOT, FLAW_NO_SLURMD,
                                 FLAW_FAILED_CHECK};

    for (size_t i = 0; i < G_N_ELEMENTS(FLAWS); i++) {
        g_autoptr(Sim) sim = managed((Setup){0});

        sim->boot_flaw = FLAWS[i];
        submit(sim, 1, MINUTE_MS);
        SIM_AWAIT(sim, supply(sim)->stopped);
        sim_crash(sim, true);
        sim_run(sim, 2 * HOUR_MS);
        g_assert_true(sim->vms_made == 3 && count_vms(sim) == 0 && sim->queued == 1);
        g_assert_cmpint(count_barred(sim, "stopped after 3 failed boots"), ==, 4);
        sim->boot_flaw = FLAW_NONE;
        sim->version++;
        wind_down(sim);
    }
}

static void test_names_resolve_first(void)
{
    g_autoptr(Sim) sim = managed((Setup){0});

    sim->names_lag_until_ms = sim->now_ms + 15 * MINUTE_MS;
    submit(sim, 2, MINUTE_MS);
    wind_down(sim);
    g_assert_cmpint(sim->vms_made, ==, 2);
}

static void test_job_without_vm(void)
{
    for (int spot = 0; spot < 2; spot++) {
        g_autoptr(Sim) sim = managed((Setup){.spot = spot});

        submit(sim, 1, 5 * HOUR_MS);
        SIM_AWAIT(sim, count_up(sim) == 1);
        sim_run(sim, MINUTE_MS);
        cloud_delete(sim, sim_node(sim, 1));
        sim->job_ms = MINUTE_MS;
        SIM_AWAIT(sim, !sim_node(sim, 1)->job_ends_ms);
        assert_says(sim_node(sim, 1)->marks.reason,
                    spot ? "Azure has evicted a Spot VM" : "somebody else has deleted a VM");
        wind_down(sim);
        g_assert_cmpint(sim->vms_made, ==, 2);
    }
}

static void test_quota(void)
{
    g_autoptr(Sim) sim = managed((Setup){.nodes = 8});

    sim->quota = 3;
    submit(sim, 5, 2 * HOUR_MS);
    SIM_AWAIT(sim, count_up(sim) == 3 && count_barred(sim, "pitcrew: no quota left") == 5);
    g_assert_cmpint(sim->queued, ==, 2);
    assert_says(supply(sim)->detail, "Current Limit: 360");
    sim->quota = 8;
    sim_run(sim, 30 * MINUTE_MS);
    g_assert_true(count_up(sim) == 5 && !supply(sim)->reason);
}

static void test_reading_refusals(void)
{
    const char *figures =
        "Cores quota. Current Limit: 100, Current Usage: 20, Additional Required: 320";

    g_assert_cmpint(shortage_of(figures), ==, SHORTAGE_QUOTA);
    g_assert_cmpint(shortage_of("ZonalAllocationFailed"), ==, SHORTAGE_STOCK);
    g_assert_cmpint(shortage_of("InternalError"), ==, SHORTAGE_NONE);
    g_assert_cmpint(shortage_allows(figures, 8), ==, 2);
    g_assert_cmpint(shortage_allows("quota", 9), ==, 4);
}

static void live_and_shrink(Sim *sim)
{
    submit(sim, 3, 10 * MINUTE_MS);
    SIM_AWAIT(sim, count_up(sim) == 3);
    retire(sim, 2);
    wind_down(sim);
    g_assert_true(sim->vms_made == 3 && sim->deletions == 3 && told(sim, "scaling") == 0);
}

static void test_crashes(void)
{
    g_autoptr(Sim) calm = managed((Setup){0});
    int first = calm->commits + 1;

    live_and_shrink(calm);
    for (int commit = first; commit <= calm->commits; commit++) {
        g_autoptr(Sim) sim = managed((Setup){0});

        sim->crash_at_commit = commit;
        sim->crash_loses_effects = commit % 2;
        live_and_shrink(sim);
    }
}

static void disturb(Sim *sim)
{
    int number = sim_random(sim, 2, sim->setup.nodes);
    SimNode *node = sim_node(sim, number);
    int64_t until_ms = sim->now_ms + sim_random(sim, 1, 15) * MINUTE_MS;

    switch (sim_random(sim, 0, 15)) {
    case 0:
        sim_crash(sim, sim_random(sim, 0, 1));
        break;
    case 1:
        sim->daemon_away_until_ms = until_ms;
        sim_crash(sim, true);
        break;
    case 2:
        sim->cloud_away_until_ms = until_ms;
        break;
    case 3:
        sim->slurm_away_until_ms = until_ms;
        break;
    case 4:
        sim->quota = sim_random(sim, 0, 9);
        break;
    case 5:
        sim->stock = sim_random(sim, 0, 9);
        break;
    case 6:
        sim->boot_flaw = sim->boot_flaw ? FLAW_NONE : (Flaw)sim_random(sim, 1, FLAW_NO_SLURMD);
        break;
    case 7:
        sim->model_mishap = sim->disk_mishap = (Mishap)sim_random(sim, 1, MISHAP_COUNT - 1);
        sim->model_mishaps = sim_random(sim, 0, 2);
        sim->disk_mishaps = sim_random(sim, 0, 2);
        break;
    case 8:
        if (node->actual.exists)
            cloud_delete(sim, node);
        break;
    case 9:
        if (node->marks.power == POWER_ON)
            admin_power_down(sim, node);
        break;
    case 10:
        (node->unlisted ? restore : retire)(sim, number);
        break;
    default:
        submit(sim, sim_random(sim, 1, 6), sim_random(sim, 5, 1200) * SECOND_MS);
    }
}

static unsigned count_seeds(unsigned usual)
{
    const char *seeds = g_getenv("PITCREW_SEEDS");

    return seeds ? (unsigned)strtoul(seeds, NULL, 10) : usual;
}

static void test_upgrades_under_load(void)
{
    for (unsigned seed = 1; seed <= count_seeds(6) && !g_test_failed(); seed++) {
        Flaw flaw = seed % 3 ? FLAW_NONE : FLAW_FAILED_CHECK;
        g_autoptr(Sim) sim =
            managed((Setup){.seed = seed, .nodes = 6, .idle_ms = MINUTE_MS, .flaw = flaw});

        for (int i = 0; i < 12; i++) {
            if (i == 3)
                sim_upgrade(sim);
            if (sim_random(sim, 0, 3) == 0)
                sim_crash(sim, sim_random(sim, 0, 1));
            submit(sim, sim_random(sim, 0, 4), sim_random(sim, 5, 900) * SECOND_MS);
            sim_run(sim, sim_random(sim, 0, 600) * SECOND_MS);
        }
        assert_settles(sim, flaw ? "rolled-back" : "done");
        wind_down(sim);
        g_assert_cmpint(count_vms(sim), ==, 0);
    }
}

static void run_history(unsigned seed)
{
    g_autoptr(Sim) sim = managed((Setup){.seed = seed,
                                         .nodes = 6,
                                         .budget = 6,
                                         .min_nodes = (int)seed % 3,
                                         .idle_ms = (1 + seed % 4) * MINUTE_MS,
                                         .listing_lag_ms = seed % 5 ? 0 : MINUTE_MS,
                                         .slurm_24 = seed % 2});

    for (int i = 0; i < 25 && !sim->breached; i++) {
        disturb(sim);
        sim_run(sim, sim_random(sim, 0, 400) * SECOND_MS);
    }
    sim->quota = sim->stock = G_MAXINT;
    sim->boot_flaw = FLAW_NONE;
    sim_run(sim, HOUR_MS);
    sim->version++;
    wind_down(sim);
    if (count_vms(sim) != sim->scale.min)
        sim_breach(sim, "%d VMs are left, for a minimum of %d", count_vms(sim), sim->scale.min);
}

static void test_histories(void)
{
    for (unsigned seed = 1; seed <= count_seeds(15) && !g_test_failed(); seed++)
        run_history(seed);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/shortages/a-vm-that-slurm-has-off-goes-only-if-ours",
                    test_vm_of_node_that_is_off);
    g_test_add_func("/core/shortages/a-failed-deletion-is-tried-again", test_deletion_that_fails);
    g_test_add_func("/core/shortages/no-job-starts-after-a-failed-script",
                    test_failed_customisation);
    g_test_add_func("/core/shortages/a-stock-out-passes-by-itself", test_stock_out);
    g_test_add_func("/core/shortages/lagging-listings-are-no-boot-failures", test_lagging_listings);
    g_test_add_func("/core/shortages/a-wrong-listing-costs-no-running-node", test_wrong_listings);
    g_test_add_func("/core/shortages/a-growth-in-doubt-is-not-repeated",
                    test_loss_after_lost_reply);
    g_test_add_func("/core/shortages/hung-boots-stop-the-spending", test_hung_boots);
    g_test_add_func("/core/shortages/names-resolve-before-admission", test_names_resolve_first);
    g_test_add_func("/core/shortages/no-job-stays-running-without-a-vm", test_job_without_vm);
    g_test_add_func("/core/shortages/quota-is-used-up-and-explained", test_quota);
    g_test_add_func("/core/shortages/azures-refusals-are-understood", test_reading_refusals);
    g_test_add_func("/core/shortages/a-crash-at-any-commit-repeats-nothing", test_crashes);
    g_test_add_func("/core/shortages/random-histories-end-at-the-minimum", test_histories);
    g_test_add_func("/core/shortages/upgrades-end-while-nodes-come-and-go",
                    test_upgrades_under_load);
    return g_test_run();
}
