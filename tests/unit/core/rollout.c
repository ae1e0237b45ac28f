/* Rollouts of a good image, and what people may do to them. */
#include "support/sim.h"

#include <string.h>

static Sim *start(Setup setup)
{
    Sim *sim = sim_new(setup);

    sim_upgrade(sim);
    return sim;
}

static int count_working(const Sim *sim)
{
    int working = 0;

    EACH (const PitStop, stop, sim->world->stops)
        working += pitstop_is_working(stop);
    return working;
}

static void await_wave(Sim *sim)
{
    SIM_AWAIT(sim, sim->approved);
    sim_await_step(sim, STEP_APPLYING);
}

static void test_rehearsal_is_no_long_job(void)
{
    g_autoptr(Sim) sim = start((Setup){.nodes = 6, .asks_approval = true});

    assert_settles(sim, "awaiting-approval");
    g_assert_cmpint(sim_node(sim, 1)->wipes + sim_node(sim, 2)->wipes, ==, 2);
}

static void test_wipes_once(void)
{
    g_autoptr(Sim) sim = start((Setup){.nodes = 8, .load = 100});

    assert_settles(sim, "done");
    EACH (const SimNode, node, sim->nodes) {
        g_assert_true(node->disk.image == NEW_IMAGE);
        g_assert_cmpint(node->wipes, ==, 1);
    }
}

static void test_waves(void)
{
    static const int WAVES[] = {2, 2, 8, 32}; /* the first is the canaries */
    g_autoptr(Sim) sim = start((Setup){.nodes = 48, .budget = 40});
    int upgraded = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(WAVES); i++) {
        sim_await_step(sim, STEP_APPLYING);
        g_assert_cmpint(count_working(sim), ==, WAVES[i]);
        g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, upgraded);
        upgraded += WAVES[i];
        SIM_AWAIT(sim, sim_count_on(sim, NEW_IMAGE) == upgraded);
        sim_await_step(sim, STEP_OPENED);
    }
    assert_settles(sim, "done");
    g_assert_cmpint(sim->disk_requests, ==, G_N_ELEMENTS(WAVES) + 1);
}

static void test_no_barrier(void)
{
    g_autoptr(Sim) sim = start((Setup){.nodes = 12, .budget = 3});

    SIM_AWAIT(sim, sim_count_on(sim, NEW_IMAGE) == 4);
    SimNode *slow = sim_node(sim, 5);

    SIM_AWAIT(sim, slow->wipes);
    slow->up_ms += 15 * MINUTE_MS;
    SIM_AWAIT(sim, sim_stop(sim, sim_node(sim, 8)));
    g_assert_cmpint(sim_stop(sim, slow)->step, <=, STEP_BOOTING);
    assert_settles(sim, "done");
    g_assert_cmpint(sim->peak_unavailable, ==, 3);
}

static void test_idle_first(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});

    sim_node(sim, 1)->job_ends_ms = sim_node(sim, 3)->job_ends_ms = sim->now_ms + HOUR_MS;
    sim_upgrade(sim);
    sim_await_step(sim, STEP_APPLYING);
    g_assert_nonnull(sim_stop(sim, sim_node(sim, 2)));
    g_assert_nonnull(sim_stop(sim, sim_node(sim, 4)));

    SIM_AWAIT(sim, sim_stop(sim, sim_node(sim, 1)));
    sim_run(sim, MINUTE_MS);
    g_assert_nonnull(strstr(sim_stop(sim, sim_node(sim, 1))->why, "job 1 of user2"));
    assert_settles(sim, "done");
}

static void test_gives_up_long_wait(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 3, .budget = 1});
    SimNode *first = sim_node(sim, 1), *freed = sim_node(sim, 3);

    EACH (SimNode, node, sim->nodes)
        node->job_ends_ms = sim->now_ms + HOUR_MS + node->number * MINUTE_MS;
    sim_upgrade(sim);
    SIM_AWAIT(sim, first->marks.drained);
    freed->job_ends_ms = 0;
    g_assert_true(sim_await_step(sim, STEP_APPLYING) == freed);
    g_assert_true(first->job_ends_ms && !first->marks.drained);
    assert_settles(sim, "done");
}

static void test_budget_of_one(void)
{
    g_autoptr(Sim) sim = start((Setup){.budget = 1, .load = 50});

    assert_settles(sim, "done");
    g_assert_cmpint(sim->peak_unavailable, ==, 1);
    g_assert_true(sim->world->rollout->paired);
}

static void test_single_node(void)
{
    g_autoptr(Sim) sim = start((Setup){.nodes = 1});

    assert_settles(sim, "done");
}

static void test_several_sets(void)
{
    g_autoptr(Sim) sim = start((Setup){.nodes = 9, .sets = 3, .budget = 3, .asks_approval = true});

    assert_settles(sim, "awaiting-approval");
    g_assert_cmpint(sim_node(sim, 1)->wipes + sim_node(sim, 4)->wipes, ==, 2);
    g_assert_true(sim_command(sim, rollout_approve));
    assert_settles(sim, "done");
    g_assert_cmpint(sim_wipes(sim), ==, 9);
}

static void test_approval(void)
{
    g_autoptr(Sim) sim = start((Setup){.asks_approval = true});

    g_assert_false(sim_command(sim, rollout_approve));
    assert_settles(sim, "awaiting-approval");
    sim_run(sim, HOUR_MS);
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 2);
    g_assert_true(sim_command(sim, rollout_approve));
    assert_settles(sim, "done");
}

static void test_soak(void)
{
    g_autoptr(Sim) sim = start((Setup){.soak_ms = HOUR_MS, .load = 10});

    SIM_AWAIT(sim, sim->world->rollout->phase == PHASE_SOAK);
    sim_run(sim, 59 * MINUTE_MS);
    g_assert_false(sim->approved);
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 2);
    assert_settles(sim, "done");
}

static void test_failed_soak(void)
{
    g_autoptr(Sim) sim = start((Setup){.soak_ms = HOUR_MS});
    SimNode *canary = sim_node(sim, 1);

    SIM_AWAIT(sim, sim->world->rollout->phase == PHASE_SOAK);
    sim_run(sim, 10 * MINUTE_MS);
    canary->disk.flaw = FLAW_FAILED_EPILOG;
    canary->job_ends_ms = sim->now_ms + MINUTE_MS;
    assert_settles(sim, "rolled-back");
    g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 4);
}

static void test_pause(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 6});
    SimNode *busy = sim_node(sim, 4);

    for (int i = 4; i <= 6; i++)
        sim_node(sim, i)->job_ends_ms = sim->now_ms + 2 * HOUR_MS;
    sim_upgrade(sim);
    await_wave(sim);
    g_assert_true(busy->marks.drained);
    g_assert_true(sim_command(sim, rollout_pause));
    assert_settles(sim, "paused");
    g_assert_false(busy->marks.drained);
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 3);
    g_assert_true(sim_command(sim, rollout_resume));
    assert_settles(sim, "done");
}

static void test_cancel(void)
{
    g_autoptr(Sim) sim = start((Setup){.nodes = 6});

    await_wave(sim);
    g_assert_true(sim_command(sim, rollout_cancel));
    assert_settles(sim, "cancelled");
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 4);
    g_assert_false(sim_command(sim, rollout_resume));
}

static void test_rollback_at_each_step(void)
{
    for (Step step = STEP_CLOSING; step <= STEP_OPENED; step++) {
        if (step >= STEP_SAVING_LOGS && step <= STEP_HELD)
            continue;

        g_autoptr(Sim) sim = start((Setup){.nodes = 3});

        sim_await_step(sim, step);
        g_assert_true(sim_command(sim, rollout_roll_back));
        assert_settles(sim, "rolled-back");
        g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 3);
        g_assert_cmpint(sim_wipes(sim), ==, step <= STEP_QUEUED ? 0 : 4);
    }
}

static void test_rollback_midway(void)
{
    g_autoptr(Sim) sim = start((Setup){.nodes = 6, .load = 20});

    await_wave(sim);
    g_assert_true(sim_command(sim, rollout_roll_back));
    assert_settles(sim, "rolled-back");
    g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 6);
    g_assert_cmpint(sim_wipes(sim), <=, 8);
}

static void test_rollback_after_the_end(void)
{
    g_autoptr(Sim) sim = start((Setup){0});

    assert_settles(sim, "done");
    sim_crash(sim, true);
    cloud_add(sim, sim->sets->pdata[0]);
    sim_run(sim, 10 * MINUTE_MS);
    g_assert_true(sim_command(sim, rollout_roll_back));
    assert_settles(sim, "rolled-back");
    g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 5);
    g_assert_false(sim_command(sim, rollout_roll_back));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/rollout/wipes-each-node-of-a-busy-pool-once", test_wipes_once);
    g_test_add_func("/core/rollout/keeps-a-canary-that-is-rehearsing",
                    test_rehearsal_is_no_long_job);
    g_test_add_func("/core/rollout/grows-in-waves-of-2-8-and-32", test_waves);
    g_test_add_func("/core/rollout/has-no-barrier-at-full-width", test_no_barrier);
    g_test_add_func("/core/rollout/takes-idle-nodes-first", test_idle_first);
    g_test_add_func("/core/rollout/gives-up-a-long-wait-for-an-idle-node", test_gives_up_long_wait);
    g_test_add_func("/core/rollout/keeps-to-a-budget-of-one", test_budget_of_one);
    g_test_add_func("/core/rollout/upgrades-a-pool-of-one", test_single_node);
    g_test_add_func("/core/rollout/spans-sets-with-canaries-in-one", test_several_sets);
    g_test_add_func("/core/rollout/waits-for-approval", test_approval);
    g_test_add_func("/core/rollout/soaks-before-it-goes-on", test_soak);
    g_test_add_func("/core/rollout/turns-round-if-the-soak-fails", test_failed_soak);
    g_test_add_func("/core/rollout/a-pause-reopens-untouched-nodes", test_pause);
    g_test_add_func("/core/rollout/a-cancel-finishes-what-it-began", test_cancel);
    g_test_add_func("/core/rollout/rolls-back-from-every-step", test_rollback_at_each_step);
    g_test_add_func("/core/rollout/rolls-back-midway", test_rollback_midway);
    g_test_add_func("/core/rollout/rolls-back-after-the-end", test_rollback_after_the_end);
    return g_test_run();
}
