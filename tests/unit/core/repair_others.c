/* Repairs beside upgrades, people's requests and one another. */
#include "support/repairs.h"

#include <string.h>

static void test_during_rollout(void)
{
    g_autoptr(Sim) sim = watched((Setup){.nodes = 6, .pace = PACE_FAST});
    SimNode *node = sim_node(sim, 6);

    node->job_ends_ms = sim->now_ms + 3 * HOUR_MS;
    sim_upgrade(sim);
    SIM_AWAIT(sim, node->marks.drained);
    node_sicken(sim, node, REMEDY_REBOOT);
    SIM_AWAIT(sim, node->reboots);
    g_assert_cmpint(node->wipes, ==, 0);
    settle(sim);
    assert_settles(sim, "done");
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 6);
}

static void kill_job_on_closed_node(int64_t delay_ms)
{
    g_autoptr(Sim) sim = watched((Setup){.nodes = 6, .pace = PACE_FAST});
    SimNode *node = sim_node(sim, 6);

    node->job_ends_ms = sim->now_ms + 3 * HOUR_MS;
    sim_upgrade(sim);
    SIM_AWAIT(sim, sim_count_on(sim, NEW_IMAGE) == 5 && sim->world->stops->len == 1);
    sim_run(sim, delay_ms);
    node_sicken(sim, node, REMEDY_REBOOT);
    node->job_ends_ms = 0;

    const SimJob *job = job_fail(sim, node, "user1");

    SIM_AWAIT(sim, node->reboots || is_open(sim, node));
    g_assert_cmpint(node->reboots, ==, 1);
    settle(sim);
    g_assert_cmpint(job->phase, ==, JOB_QUEUED);
}

/* Whether the diagnosis or the baseline comes first depends on the moment. */
static void test_job_killed_on_closed_node(void)
{
    for (int seconds = 0; seconds < 12; seconds++)
        kill_job_on_closed_node(seconds * SECOND_MS);
}

static void test_sick_canary(void)
{
    g_autoptr(Sim) sim = watched((Setup){.nodes = 6, .soak_ms = HOUR_MS, .policy.replace = true});

    sim_upgrade(sim);
    SIM_AWAIT(sim, sim->world->rollout->phase == PHASE_SOAK && sim->world->stops->len == 0);
    EACH (SimNode, node, sim->nodes) {
        if (node->disk.image == NEW_IMAGE)
            node_sicken(sim, node, REMEDY_REIMAGE);
    }
    assert_settles(sim, "rolled-back");
    g_assert_true(sim_count_on(sim, OLD_IMAGE) == 6 && sim->world->stops->len == 0);
    EACH (const SimNode, node, sim->nodes)
        g_assert_true(!node->reboots && !node->reports);
}

static void test_failing_requests(void)
{
    for (int denied = 0; denied <= 1; denied++) {
        g_autoptr(Sim) sim = watched((Setup){.nodes = 6});

        sim->disk_mishap = MISHAP_DENIED;
        sim->disk_mishaps = denied ? 1000 : 0;
        for (int number = 1; number <= 6; number++) {
            sim_node(sim, number)->flaw_on_any = FLAW_FAILED_CHECK;
            request(sim, number, REMEDY_REIMAGE);
        }
        settle(sim);
        g_assert_cmpuint(sim->world->stops->len, ==, denied ? 0 : 2);
    }
}

static void test_model_changes_before_deletion(void)
{
    g_autoptr(Sim) sim = watched((Setup){.policy.replace = true});
    SimNode *node = sim_node(sim, 1);

    node->job_ends_ms = sim->now_ms + HOUR_MS;
    request(sim, 1, REMEDY_REPLACE);
    cloud_change_model(sim, node->set, THIRD_IMAGE);
    settle(sim);
    g_assert_true(node->actual.exists && is_open(sim, node));
}

static void test_failed_probe_blames_no_host(void)
{
    g_autoptr(Sim) sim = watched((Setup){.policy.replace = true});
    SimNode *node = sim_node(sim, 1);

    node->flaw_on_any = node->disk.flaw = FLAW_FAILED_JOB;
    node_log_xid(sim, node);
    settle(sim);
    g_assert_true(node->actual.exists && !node->reports && !is_open(sim, node));
}

static void test_two_replacements(void)
{
    for (unsigned seed = 0; seed < 8; seed++) {
        g_autoptr(Sim) sim = watched((Setup){.seed = seed, .nodes = 6, .policy.replace = true});

        request(sim, 1, REMEDY_REPLACE);
        request(sim, 2, REMEDY_REPLACE);
        settle(sim);
        g_assert_true(sim->deletions == 2 && sim->growths == 2);
        g_assert_true(sim_node(sim, 7)->disk.probed && sim_node(sim, 8)->disk.probed);
    }
}

static void test_request_under_a_drain(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    node_sicken(sim, node, REMEDY_REPLACE);
    settle(sim);
    admin_drain(sim, node);
    node->cured_by = REMEDY_REBOOT;
    request(sim, 1, REMEDY_REBOOT);
    settle(sim);
    g_assert_true(node->reboots == 2 && !sim_stop(sim, node));
    g_assert_cmpstr(node->marks.reason, ==, "bad fan");
}

static void test_own_host(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    node->quirk = QUIRK_RUNS_DAEMON;
    sim_run(sim, 6 * MINUTE_MS);
    guest_hang(sim, node, 100 * DAY_MS);
    SIM_AWAIT(sim, sim_stop(sim, node));
    settle(sim);
    g_assert_true(node->reboots == 0 && node->wipes == 0);
}

static SimNode *hold_in_an_upgrade(Sim *sim)
{
    SimNode *node = sim_node(sim, 1);

    node->flaw_on_any = FLAW_FAILED_CHECK;
    sim_upgrade(sim);
    assert_settles(sim, "stopped");
    g_assert_cmpint(sim_stop(sim, node)->step, ==, STEP_HELD);
    return node;
}

static void assert_refused(Sim *sim, const SimNode *node, Remedy remedy, const char *advice)
{
    g_autoptr(Error) err = NULL;

    g_assert_false(repair_may_request(&(Pass){.world = sim->world},
                                      world_machine(sim->world, node->vm_id), remedy, &err));
    g_assert_nonnull(strstr(err->remedy, advice));
}

static void test_held_by_an_upgrade(void)
{
    for (Remedy remedy = REMEDY_REBOOT; remedy <= REMEDY_REPLACE; remedy++) {
        g_autoptr(Sim) sim = watched((Setup){.policy.replace = true});
        SimNode *node = hold_in_an_upgrade(sim);

        node->flaw_on_any = FLAW_NONE;
        if (remedy == REMEDY_REBOOT)
            node->disk.flaw = FLAW_NONE;
        request(sim, 1, remedy);
        settle(sim);
        g_assert_cmpuint(sim->world->stops->len, ==, 0);
        g_assert_cmpint(node->reboots, ==, remedy == REMEDY_REBOOT);
        g_assert_cmpint(node->wipes, ==, 2 + (remedy == REMEDY_REIMAGE));
        g_assert_cmpint(sim->deletions, ==, remedy == REMEDY_REPLACE);
        g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 4);

        g_assert_true(sim_command(sim, rollout_resume));
        assert_settles(sim, "done");
        g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 4);
    }
}

static void test_held_and_not_cured(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = hold_in_an_upgrade(sim);

    request(sim, 1, REMEDY_REBOOT);
    settle(sim);
    g_assert_true(node->reboots == 1 && sim_stop(sim, node)->step == STEP_HELD);
    g_assert_true(sim_command(sim, rollout_resume));
    assert_settles(sim, "done");
    assert_refused(sim, node, REMEDY_REIMAGE, "delete its instance");
}

static void test_held_and_model_changes(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = hold_in_an_upgrade(sim);

    g_assert_true(sim_command(sim, rollout_cancel));
    assert_settles(sim, "cancelled");
    request(sim, 1, REMEDY_REIMAGE);
    cloud_change_model(sim, node->set, THIRD_IMAGE);
    settle(sim);
    g_assert_true(node->wipes == 2 && sim_stop(sim, node)->step == STEP_HELD);
}

static void test_held_on_the_new_image(void)
{
    g_autoptr(Sim) sim = watched((Setup){.budget = 1, .flaw = FLAW_FAILED_CHECK});

    sim_upgrade(sim);

    const SimNode *node = sim_await_step(sim, STEP_CHECKING);

    sim->disk_mishap = MISHAP_DENIED;
    sim->disk_mishaps = 1000;
    assert_settles(sim, "failed");
    for (Remedy remedy = REMEDY_REBOOT; remedy <= REMEDY_REPLACE; remedy++)
        assert_refused(sim, node, remedy, "upgrade rollback");
    sim->disk_mishaps = 0;
    g_assert_true(sim_command(sim, rollout_roll_back));
    assert_settles(sim, "rolled-back");
}

static void test_upgrade_straight_after(void)
{
    g_autoptr(Sim) sim = watched((Setup){.flaw = FLAW_FAILED_CHECK});
    const SimNode *node = sim_node(sim, 4);

    request(sim, 4, REMEDY_REBOOT);
    sim_await_step(sim, STEP_OPENED);
    sim_upgrade(sim);
    assert_settles(sim, "rolled-back");
    g_assert_cmpint(node->wipes, ==, 0);
    g_assert_cmpstr(rollout_member(sim->world->rollout, node->vm_id)->note, ==, NULL);
}

static void test_held_through_a_rollback(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    sim_upgrade(sim);
    assert_settles(sim, "done");
    request(sim, 1, REMEDY_REBOOT);
    SIM_AWAIT(sim, node->reboots);
    node->disk.flaw = FLAW_FAILED_JOB;
    settle(sim);
    g_assert_true(sim_command(sim, rollout_roll_back));
    assert_settles(sim, "failed");
    assert_refused(sim, node, REMEDY_REBOOT, "upgrade rollback");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/repair/goes-before-an-upgrade", test_during_rollout);
    g_test_add_func("/core/repair/requeues-a-job-that-an-upgrade-waited-for",
                    test_job_killed_on_closed_node);
    g_test_add_func("/core/repair/a-sick-canary-fails-the-soak", test_sick_canary);
    g_test_add_func("/core/repair/failing-requests-spare-the-pool", test_failing_requests);
    g_test_add_func("/core/repair/deletes-no-vm-that-it-cannot-replace",
                    test_model_changes_before_deletion);
    g_test_add_func("/core/repair/only-a-check-blames-a-host", test_failed_probe_blames_no_host);
    g_test_add_func("/core/repair/two-replacements-make-two-vms", test_two_replacements);
    g_test_add_func("/core/repair/a-request-leaves-the-askers-drain", test_request_under_a_drain);
    g_test_add_func("/core/repair/never-restarts-our-own-host", test_own_host);
    g_test_add_func("/core/repair/takes-over-an-upgrades-hold", test_held_by_an_upgrade);
    g_test_add_func("/core/repair/holds-what-it-took-over-and-did-not-cure",
                    test_held_and_not_cured);
    g_test_add_func("/core/repair/a-skipped-reimage-reopens-no-held-node",
                    test_held_and_model_changes);
    g_test_add_func("/core/repair/leaves-a-failed-image-to-the-rollback",
                    test_held_on_the_new_image);
    g_test_add_func("/core/repair/leaves-no-note-on-a-later-upgrade", test_upgrade_straight_after);
    g_test_add_func("/core/repair/reopens-no-node-on-an-abandoned-image",
                    test_held_through_a_rollback);
    return g_test_run();
}
