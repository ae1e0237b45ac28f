/* Rollouts at each pace, once the waves are at full width. */
#include "support/sim.h"

enum { NODES = 8 };

static bool is_draining(const Sim *sim, const SimNode *node)
{
    return node->marks.drained || sim_curfew_ms(sim, node) < INT64_MAX;
}

static int count_closed(const Sim *sim)
{
    int closed = 0;

    EACH (const SimNode, node, sim->nodes)
        closed += is_draining(sim, node);
    return closed;
}

static int count_at(const Sim *sim, Step step)
{
    int count = 0;

    EACH (const PitStop, stop, sim->world->stops)
        count += stop->step == step;
    return count;
}

/* All nodes but the canaries run a job that began an hour ago. Returns when it ends. */
static int64_t start_beside_job(Sim *sim, int idle_cores)
{
    int64_t end_ms = sim->now_ms + 3 * HOUR_MS;

    for (int i = CANARIES + 1; i <= (int)sim->nodes->len; i++) {
        sim_node(sim, i)->job_started_ms = sim->now_ms - HOUR_MS;
        sim_node(sim, i)->job_ends_ms = end_ms;
        sim_node(sim, i)->idle_cores = idle_cores;
    }
    sim_upgrade(sim);
    SIM_AWAIT(sim, sim->approved);
    sim_run(sim, MINUTE_MS);
    return end_ms;
}

static void assert_each_wiped_once(Sim *sim)
{
    assert_settles(sim, "done");
    EACH (const SimNode, node, sim->nodes)
        g_assert_cmpint(node->wipes, ==, 1);
}

static void test_wide_job(const void *data)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = NODES, .pace = GPOINTER_TO_INT(data)});
    int64_t end_ms = start_beside_job(sim, 0);

    g_assert_cmpint(count_closed(sim), ==, NODES - CANARIES);
    sim->setup.load = 100;
    sim_run(sim, end_ms + 10 * SECOND_MS - sim->now_ms);
    g_assert_cmpint(count_closed(sim), ==, 2);
    assert_each_wiped_once(sim);
    g_assert_cmpint(sim->world->rollout->peak_unavailable, ==, 2);
}

static void test_ending_job_keeps_its_place(void)
{
    g_autoptr(Sim) sim =
        sim_new((Setup){.nodes = NODES, .asks_approval = true, .ending_ms = 20 * SECOND_MS});

    sim_upgrade(sim);
    assert_settles(sim, "awaiting-approval");
    for (int i = CANARIES + 1; i <= NODES; i++) {
        sim_node(sim, i)->job_started_ms = sim->now_ms;
        sim_node(sim, i)->job_ends_ms = sim->now_ms + i * 30 * SECOND_MS;
    }
    sim_run(sim, 10 * SECOND_MS);
    g_assert_true(sim_command(sim, rollout_approve));
    for (int second = 0; second < 200; second++) {
        sim_run(sim, SECOND_MS);
        g_assert_cmpint(count_closed(sim), <=, 2);
    }
}

static void test_endless_queue(const void *data)
{
    Pace pace = GPOINTER_TO_INT(data);
    g_autoptr(Sim) sim = sim_new((Setup){
        .nodes = NODES, .budget = pace == PACE_WINDOW ? NODES : 2, .load = 100, .pace = pace});

    sim_upgrade(sim);
    assert_each_wiped_once(sim);
}

static void test_crashes(const void *data)
{
    Pace pace = GPOINTER_TO_INT(data);
    g_autoptr(Sim) sim =
        sim_new((Setup){.nodes = NODES, .budget = pace == PACE_WINDOW ? NODES : 2, .pace = pace});
    int64_t end_ms = start_beside_job(sim, 0);

    /* The job ends while the daemon is away. */
    sim->daemon_away_until_ms = end_ms + 10 * MINUTE_MS;
    sim_crash(sim, true);
    SIM_AWAIT(sim, sim->now_ms >= end_ms);
    g_assert_cmpint(sim_wipes(sim), ==, CANARIES);
    sim->crash_at_commit = EVERY_COMMIT;
    sim->crash_loses_effects = false;
    assert_each_wiped_once(sim);
}

static void test_short_jobs(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = NODES, .load = 100, .service_ms = HOUR_MS});

    sim_run(sim, MINUTE_MS);
    sim_upgrade(sim);
    SIM_AWAIT(sim, count_closed(sim) > 2 || !rollout_is_live(sim->world->rollout));
    g_assert_cmpstr(rollout_state(sim->world->rollout), ==, "done");
}

static void test_shared_nodes(void)
{
    static const int CLOSED[] = {[PACE_GENTLE] = 0, [PACE_BALANCED] = 2, [PACE_FAST] = 6};

    for (Pace pace = 0; pace < G_N_ELEMENTS(CLOSED); pace++) {
        g_autoptr(Sim) sim = sim_new((Setup){.nodes = NODES, .pace = pace});

        start_beside_job(sim, SIM_CORES / 2);
        g_assert_cmpint(count_closed(sim), ==, CLOSED[pace]);
        assert_each_wiped_once(sim);
    }
}

static void test_gentle_loses_patience(void)
{
    g_autoptr(Sim) sim =
        sim_new((Setup){.nodes = NODES, .pace = PACE_GENTLE, .max_wait_ms = HOUR_MS});

    start_beside_job(sim, 1);
    sim_run(sim, 58 * MINUTE_MS);
    g_assert_cmpint(count_closed(sim), ==, 0);
    sim_run(sim, 2 * MINUTE_MS);
    g_assert_cmpint(count_closed(sim), ==, 2);
    sim->setup.load = 100;
    assert_each_wiped_once(sim);
}

static void test_idle_node_goes_first(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = NODES});
    SimNode *freed = sim_node(sim, NODES);

    start_beside_job(sim, 1);
    g_assert_false(is_draining(sim, freed));
    freed->job_ends_ms = 0;
    g_assert_true(sim_await_step(sim, STEP_APPLYING) == freed);
    assert_each_wiped_once(sim);
}

static void test_window(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 16, .budget = 16, .pace = PACE_WINDOW});
    SimNode *late = sim_node(sim, 16);

    late->job_ends_ms = sim->now_ms + 5 * HOUR_MS;
    sim_upgrade(sim);
    sim_run(sim, 4 * HOUR_MS);
    g_assert_cmpint(sim_wipes(sim), ==, CANARIES);
    g_assert_cmpint(count_at(sim, STEP_CLOSING), ==, 0);
    g_assert_cmpint(sim_curfew_ms(sim, sim_node(sim, 3)), ==, sim->world->rollout->window_ms);
    sim_await_step(sim, STEP_APPLYING);
    g_assert_cmpint(count_at(sim, STEP_APPLYING), ==, 16 - CANARIES);
    assert_each_wiped_once(sim);
}

static void test_rollback_does_not_wait(const void *data)
{
    g_autoptr(Sim) sim = sim_new((Setup){.budget = 4, .pace = GPOINTER_TO_INT(data)});
    SimNode *busy = sim_node(sim, 1);

    sim_upgrade(sim);
    assert_settles(sim, "done");
    busy->job_ends_ms = sim->now_ms + 5 * HOUR_MS;
    busy->idle_cores = 1;
    g_assert_true(sim_command(sim, rollout_roll_back));
    sim_run(sim, HOUR_MS);
    g_assert_true(busy->marks.drained);
    g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 3);
    assert_settles(sim, "rolled-back");
}

static void test_pause(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = NODES});

    start_beside_job(sim, 0);
    g_assert_true(sim_command(sim, rollout_pause));
    assert_settles(sim, "paused");
    g_assert_cmpint(count_closed(sim), ==, 0);
}

static void test_cost(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 4, .service_ms = HOUR_MS});
    int64_t end_ms = start_beside_job(sim, SIM_CORES / 4), idle_ms = 0;
    int64_t before_ms = sim->world->rollout->lost_node_ms;
    int commits = sim->commits;

    /* Two nodes wait, a quarter idle, and nothing is written meanwhile. */
    sim_run(sim, end_ms - SECOND_MS - sim->now_ms);
    g_assert_cmpint(sim->commits, ==, commits);
    idle_ms = (sim->now_ms - sim->world->rollout->approved_ms) / 2;
    g_assert_cmpint(
        ABS(rollout_lost_node_ms(sim->world->rollout, sim->now_ms) - before_ms - idle_ms), <,
        MINUTE_MS);
    sim_crash(sim, true);
    while (rollout_is_live(sim->world->rollout) && !sim->breached) {
        sim_run(sim, SECOND_MS);
        EACH (const SimNode, node, sim->nodes)
            idle_ms += *node->marks.fences[0] ? SECOND_MS : 0;
    }
    g_assert_cmpint(before_ms, >, 0);
    g_assert_cmpint(ABS(sim->world->rollout->lost_node_ms - before_ms - idle_ms), <, MINUTE_MS);
}

static void add_for_pace(Pace pace, const char *promise, GTestDataFunc test)
{
    g_autofree char *path = g_strdup_printf("/core/paces/%s/%s", PACE_NAMES[pace], promise);

    g_test_add_data_func(path, GINT_TO_POINTER(pace), test);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (Pace pace = 0; PACE_NAMES[pace]; pace++) {
        if (pace != PACE_WINDOW)
            add_for_pace(pace, "reopens-the-surplus-when-a-wide-job-ends", test_wide_job);
        add_for_pace(pace, "ends-though-the-queue-never-does", test_endless_queue);
        add_for_pace(pace, "survives-crashes", test_crashes);
        add_for_pace(pace, "does-not-hold-up-a-rollback", test_rollback_does_not_wait);
    }
    g_test_add_func("/core/paces/short-jobs-see-no-churn", test_short_jobs);
    g_test_add_func("/core/paces/a-job-that-is-ending-frees-no-place",
                    test_ending_job_keeps_its_place);
    g_test_add_func("/core/paces/differ-in-how-many-shared-nodes-drain", test_shared_nodes);
    g_test_add_func("/core/paces/gentle-drains-after-its-wait", test_gentle_loses_patience);
    g_test_add_func("/core/paces/an-idle-node-never-waits-for-a-job", test_idle_node_goes_first);
    g_test_add_func("/core/paces/a-window-waits-for-its-last-node", test_window);
    g_test_add_func("/core/paces/a-pause-reopens-all-that-wait", test_pause);
    g_test_add_func("/core/paces/the-cost-is-counted-without-writes", test_cost);
    return g_test_run();
}
