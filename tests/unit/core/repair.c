/* Nodes fall sick, and jobs fail. PITCREW_SEEDS=N runs more of the random histories. */
#include "support/repairs.h"

#include <stdlib.h>

static void test_ladder(void)
{
    for (Remedy cure = REMEDY_REBOOT; cure <= REMEDY_REPLACE; cure++) {
        g_autoptr(Sim) sim = watched((Setup){.load = 50});
        SimNode *node = sim_node(sim, 2);

        node_sicken(sim, node, cure);
        settle(sim);
        g_assert_cmpint(node->reboots, ==, 1);
        g_assert_cmpint(node->wipes, ==, cure >= REMEDY_REIMAGE);
        g_assert_true(node->actual.exists && !node->reports);
        g_assert_cmpint(is_open(sim, node), ==, cure < REMEDY_REPLACE);
        g_assert_cmpint(told(sim, "node-fault"), ==, cure < REMEDY_REPLACE ? 1 : 2);
    }
}

static void test_replacement_through_crashes(void)
{
    for (int mode = 0; mode < 2; mode++) {
        g_autoptr(Sim) calm = watched((Setup){.policy.replace = true});
        int first = calm->commits;

        node_sicken(calm, sim_node(calm, 2), REMEDY_REPLACE);
        SIM_AWAIT(calm, calm->growths && repairs_rest(calm));
        for (int commit = first + 1 + mode; commit <= calm->commits; commit += 3) {
            g_autoptr(Sim) sim = watched((Setup){.policy.replace = true});
            SimNode *node = sim_node(sim, 2);

            sim->crash_at_commit = commit;
            sim->crash_loses_effects = mode;
            node_sicken(sim, node, REMEDY_REPLACE);
            settle(sim);
            g_assert_true(node->reboots == 1 && node->wipes == 1 && node->reports >= 1);
            g_assert_true(sim->deletions == 1 && sim->growths == 1 && !node->actual.exists);
            g_assert_true(sim_node(sim, 5)->disk.probed && is_open(sim, sim_node(sim, 5)));
            g_assert_cmpuint(sim->world->stops->len, ==, 0);
        }
    }
}

static void test_no_surprising_image(void)
{
    g_autoptr(Sim) sim = watched((Setup){.policy.replace = true});
    SimNode *node = sim_node(sim, 1);

    cloud_change_model(sim, node->set, THIRD_IMAGE);
    node_sicken(sim, node, REMEDY_REIMAGE);
    settle(sim);
    g_assert_true(node->reboots == 1 && node->wipes == 0 && node->actual.exists);
    g_assert_cmpint(sim_stop(sim, node)->step, ==, STEP_HELD);
}

static void test_job_is_waited_for(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    node->job_ends_ms = sim->now_ms + 2 * HOUR_MS;
    node_sicken(sim, node, REMEDY_REBOOT);
    SIM_AWAIT(sim, node->marks.drained);
    sim_run(sim, MINUTE_MS);
    g_assert_cmpint(told(sim, "node-fault"), ==, 1);
    admin_resume(sim, node);
    sim_run(sim, HOUR_MS);
    g_assert_true(node->marks.drained && node->reboots == 0);
    settle(sim);
    g_assert_true(node->reboots == 1 && is_open(sim, node));
}

static void test_old_event(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    sim->setup.policy.mode = sim->world->policy.mode = REPAIR_OBSERVE;
    node_log_xid(sim, node);
    settle(sim);
    sim->setup.policy.mode = REPAIR_AUTO;
    sim_crash(sim, true);
    settle(sim);
    g_assert_true(node->reboots == 0 && told(sim, "node-fault") == 1);

    node_log_xid(sim, node);
    settle(sim);
    sim_crash(sim, true);
    settle(sim);
    g_assert_true(node->reboots == 1 && is_open(sim, node));
}

static void test_reboots_are_capped(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    for (int i = 0; i < 6; i++) {
        node_sicken(sim, node, REMEDY_REBOOT);
        settle(sim);
    }
    g_assert_true(node->reboots == 2 && node->wipes == 1);
    g_assert_cmpint(sim_stop(sim, node)->step, ==, STEP_HELD);
}

static void test_failed_reboot_call(void)
{
    static const Mishap MISHAPS[] = {MISHAP_THROTTLED, MISHAP_REQUEST_LOST, MISHAP_DOES_NOTHING,
                                     MISHAP_FAILS, MISHAP_DENIED};

    for (size_t i = 0; i < G_N_ELEMENTS(MISHAPS); i++) {
        g_autoptr(Sim) sim = watched((Setup){.policy.replace = true});
        SimNode *node = sim_node(sim, 1);

        sim->disk_mishap = MISHAPS[i];
        sim->disk_mishaps = 1000;
        node_sicken(sim, node, REMEDY_REBOOT);
        settle(sim);
        g_assert_cmpint(sim_stop(sim, node)->fault, ==, FAULT_CLOUD);
        g_assert_cmpint(sim->disk_mishaps, >=, 990);
        g_assert_true(node->actual.exists && !node->reports && !node->wipes);
    }
}

static void test_administrators_drain(void)
{
    for (int early = 0; early <= 1; early++) {
        g_autoptr(Sim) sim = watched((Setup){0});
        SimNode *node = sim_node(sim, 1);

        node_sicken(sim, node, REMEDY_REBOOT);
        if (!early)
            sim_await_step(sim, STEP_BOOTING);
        admin_drain(sim, node);
        settle(sim);
        g_assert_cmpint(node->reboots, ==, !early);
        g_assert_true(node->marks.drained && g_str_has_prefix(node->marks.reason, "bad fan"));
    }
}

static void test_lost_node(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    guest_hang(sim, node, 100 * DAY_MS);
    node->was_sick = true;
    SIM_AWAIT(sim, node->reboots);
    settle(sim);
    g_assert_true(node->reboots == 1 && is_open(sim, node));
}

static void test_breaker(void)
{
    g_autoptr(Sim) sim = watched((Setup){.nodes = 6});

    EACH (SimNode, node, sim->nodes) {
        node->job_ends_ms = sim->now_ms + HOUR_MS;
        node_log_xid(sim, node);
    }
    sim_run(sim, 3 * HOUR_MS);
    g_assert_true(breaker_is_open(sim->world) && told(sim, "breaker") == 1);
    g_assert_cmpuint(sim->world->stops->len, ==, 2);

    node_sicken(sim, sim_node(sim, 6), REMEDY_REBOOT);
    sim_reset_breaker(sim);
    settle(sim);
    EACH (const SimNode, node, sim->nodes)
        g_assert_true(node->reboots == (node->number == 6) && is_open(sim, node));
}

static void test_requeue(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);
    SimJob *killed = job_fail(sim, node, "user1"), *refusing = job_fail(sim, node, "user1");
    SimJob *worn = job_fail(sim, node, "user1"), *buggy = job_fail(sim, sim_node(sim, 2), "user2");

    refusing->no_requeue = true;
    worn->restarts = POLICY.max_requeues;
    node_sicken(sim, node, REMEDY_REBOOT);
    settle(sim);
    g_assert_true(killed->phase == JOB_QUEUED && killed->restarts == 1 && killed->avoids_node);
    g_assert_true(refusing->phase == JOB_FAILED && worn->phase == JOB_FAILED &&
                  buggy->phase == JOB_FAILED);
    g_assert_true(told(sim, "node-fault") == 1 && told(sim, "job-failed") == 1);
    g_assert_cmpuint(sim->world->casualties->len, ==, 0);
}

static void test_requeue_through_crashes(void)
{
    for (int commit = 1; commit <= 24; commit++) {
        g_autoptr(Sim) sim = watched((Setup){0});
        SimJob *job = job_fail(sim, sim_node(sim, 1), "user1");

        sim->crash_at_commit = sim->commits + (commit + 1) / 2;
        sim->crash_loses_effects = commit % 2;
        node_sicken(sim, sim_node(sim, 1), REMEDY_REBOOT);
        sim_run(sim, 4 * MINUTE_MS);
        g_assert_true(job->phase == JOB_QUEUED && job->restarts == 1);
    }
}

static void test_no_storm(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    int before = sim->checkups;

    for (int task = 0; task < 10000; task++) {
        job_fail(sim, sim_node(sim, 1 + task % 4), "user1");
        if (task % 1000 == 0)
            sim_run(sim, 6 * SECOND_MS);
    }
    sim_run(sim, 70 * SECOND_MS);
    g_assert_cmpint(sim->checkups - before, <=, 4 * 5);
    g_assert_cmpint(told(sim, "job-failed"), ==, 10000);
    g_assert_true(sim->world->stops->len == 0 && !told(sim, "lemon") && !told(sim, "node-fault"));
}

static void test_lemon(void)
{
    static const char *const USERS[] = {"user1", "user2", "user3"};

    for (int everywhere = 0; everywhere <= 1; everywhere++) {
        g_autoptr(Sim) sim = watched((Setup){0});

        for (size_t i = 0; i < G_N_ELEMENTS(USERS); i++) {
            for (int number = everywhere ? 4 : 1; number > 0; number--)
                job_fail(sim, sim_node(sim, number), USERS[i]);
            sim_run(sim, 2 * MINUTE_MS);
        }
        g_assert_cmpint(health_find(sim->world, "vm-1")->lemon, ==, !everywhere);
        g_assert_true(told(sim, "lemon") == !everywhere && sim->world->stops->len == 0);
    }
}

static void disturb(Sim *sim)
{
    SimNode *node = sim_node(sim, sim_random(sim, 1, (int)sim->nodes->len));
    bool heads = sim_random(sim, 0, 1);

    switch (sim_random(sim, 0, 10)) {
    case 0:
        sim->crash_at_commit = sim->commits + sim_random(sim, 1, 20);
        sim->crash_loses_effects = heads;
        break;
    case 1:
        *(heads ? &sim->slurm_away_until_ms : &sim->cloud_away_until_ms) =
            sim->now_ms + sim_random(sim, 1, 600) * SECOND_MS;
        break;
    case 2:
        *(heads ? &sim->disk_mishap : &sim->model_mishap) = sim_random(sim, 1, MISHAP_FAILS_LATE);
        *(heads ? &sim->disk_mishaps : &sim->model_mishaps) = sim_random(sim, 1, 3);
        break;
    case 3:
        slurm_forget(sim);
        break;
    case 4:
        if (node->actual.exists && node->marks.drained)
            admin_resume(sim, node);
        break;
    case 5:
        if (!sim->world->rollout)
            sim_upgrade(sim);
        break;
    case 6:
        job_fail(sim, node, "user1");
        break;
    case 7:
        node_log_xid(sim, node);
        break;
    default:
        node_sicken(sim, node, sim_random(sim, REMEDY_REBOOT, REMEDY_REPLACE));
    }
}

static void meet_trouble(unsigned seed)
{
    g_autoptr(Sim) sim = watched((Setup){.seed = seed,
                                         .nodes = 3 + (int)(seed % 5),
                                         .budget = 1 + (int)(seed % 3),
                                         .load = seed % 4 ? 20 : 0,
                                         .slurm_24 = seed % 2,
                                         .listing_lag_ms = seed % 7 ? 0 : 30 * SECOND_MS,
                                         .policy.replace = seed % 5 > 1});

    for (int left = sim_random(sim, 1, 12); left > 0; left--) {
        disturb(sim);
        sim_run(sim, sim_random(sim, 1, 900) * SECOND_MS);
    }
    if (sim->world->rollout)
        sim_command(sim, rollout_cancel);
    SIM_AWAIT(sim, !rollout_is_live(sim->world->rollout));
    /* A repair has no place while nodes that an upgrade holds fill the budget. */
    if (pool_held(sim->world, "hpc") >= sim->setup.budget)
        return;
    settle(sim);
    EACH (const SimNode, node, sim->nodes) {
        if (node->actual.exists && node->cured_by && is_open(sim, node) &&
            !breaker_is_open(sim->world))
            sim_breach(sim, "%s is sick, and open", node->name);
        if (node->actual.exists && !sim_stop(sim, node) && *node->marks.fences[0])
            sim_breach(sim, "%s is left closed", node->name);
    }
    EACH (const SimJob, job, sim->jobs)
        g_assert_true(job->phase != JOB_HELD && job->restarts <= 1);
}

static void test_any_trouble(void)
{
    const char *seeds = g_getenv("PITCREW_SEEDS"), *first_seed = g_getenv("PITCREW_FIRST_SEED");
    unsigned first = first_seed ? (unsigned)strtoul(first_seed, NULL, 10) : 1;

    for (unsigned seed = first; seed < first + (seeds ? strtoul(seeds, NULL, 10) : 12); seed++) {
        g_test_message("seed %u", seed);
        meet_trouble(seed);
    }
}

static void test_interval(void)
{
    static const struct {
        int machines;
        int64_t set_ms, used_ms;
    } cases[] = {{0, -1, 5 * MINUTE_MS},
                 {1200, -1, 5 * MINUTE_MS},
                 {4800, -1, 20 * MINUTE_MS},
                 {4800, MINUTE_MS, MINUTE_MS}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) machines = g_ptr_array_new();
        World world = {.machines = machines, .policy.check_every_ms = cases[i].set_ms};

        g_ptr_array_set_size(machines, cases[i].machines);
        g_assert_cmpint(health_interval_ms(&world), ==, cases[i].used_ms);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/repair/climbs-no-higher-than-it-must", test_ladder);
    g_test_add_func("/core/repair/replaces-once-through-crashes", test_replacement_through_crashes);
    g_test_add_func("/core/repair/never-changes-the-image", test_no_surprising_image);
    g_test_add_func("/core/repair/waits-for-a-job-even-if-resumed", test_job_is_waited_for);
    g_test_add_func("/core/repair/an-old-event-never-acts", test_old_event);
    g_test_add_func("/core/repair/reboots-are-capped", test_reboots_are_capped);
    g_test_add_func("/core/repair/a-failed-reboot-call-ends", test_failed_reboot_call);
    g_test_add_func("/core/repair/an-administrators-drain-stays", test_administrators_drain);
    g_test_add_func("/core/repair/a-lost-node-is-rebooted", test_lost_node);
    g_test_add_func("/core/repair/a-reset-breaker-acts-on-no-stale-fault", test_breaker);
    g_test_add_func("/core/repair/requeues-only-what-a-node-killed", test_requeue);
    g_test_add_func("/core/repair/requeues-once-through-crashes", test_requeue_through_crashes);
    g_test_add_func("/core/repair/a-failing-array-is-no-storm", test_no_storm);
    g_test_add_func("/core/repair/a-lemon-must-stand-out", test_lemon);
    g_test_add_func("/core/repair/routine-checks-thin-out-unless-set", test_interval);
    g_test_add_func("/core/repair/no-trouble-breaks-a-safety-rule", test_any_trouble);
    return g_test_run();
}
