/* A managed pool follows its queue, its bounds and its administrator. */
#include <string.h>

#include "core/drain.h"
#include "support/parts.h"
#include "support/pools.h"

static void test_follows_queue(void)
{
    g_autoptr(Sim) sim = managed((Setup){.nodes = 6});

    g_assert_cmpint(count_vms(sim), ==, 0);
    submit(sim, 4, 10 * MINUTE_MS);
    SIM_AWAIT(sim, count_up(sim) == 4);
    SIM_AWAIT(sim, queue_is_empty(sim));
    g_assert_cmpint(json_int_at(supply(sim)->boot, "ms"), >, 90 * SECOND_MS);
    sim_run(sim, 4 * MINUTE_MS);
    g_assert_cmpint(count_up(sim), >, 0);
    wind_down(sim);
    g_assert_true(count_vms(sim) == 0 && sim->vms_made == 4 && sim->growths == 1);
}

/* One job a second is the worst case: the first is served before the second is known. */
static void test_batches(void)
{
    for (int each = 1; each <= 64; each *= 64) {
        g_autoptr(Sim) sim = managed((Setup){.nodes = 64});

        for (int count = 0; count < 64; count += each) {
            submit(sim, each, HOUR_MS);
            sim_run(sim, SECOND_MS);
        }
        SIM_AWAIT(sim, count_up(sim) == 64);
        g_assert_cmpint(sim->growths, <=, each == 1 ? 2 : 1);
    }
}

static void test_bounds(void)
{
    g_autoptr(Sim) sim = managed((Setup){.nodes = 5, .min_nodes = 2});

    text_append(&sim->scale.keep_alive, "hpc-5");
    restore(sim, 5);
    submit(sim, 9, 10 * MINUTE_MS);
    wind_down(sim);
    g_assert_true(count_up(sim) == 2 && sim->vms_made == 5 && sim_node(sim, 5)->actual.exists);
}

static void test_never_idle(void)
{
    g_autoptr(Sim) sim = managed((Setup){.idle_ms = -1});

    submit(sim, 2, MINUTE_MS);
    sim_run(sim, 2 * HOUR_MS);
    g_assert_true(count_up(sim) == 2 && sim->deletions == 0);
}

static void test_call_goes_unheard(void)
{
    g_autoptr(Sim) sim = managed((Setup){0});

    sim->calls_go_unheard = true;
    submit(sim, 1, MINUTE_MS);
    sim_run(sim, 20 * SECOND_MS);
    g_assert_cmpint(count_vms(sim), ==, 1);
}

static void test_their_drain(void)
{
    g_autoptr(Sim) sim = managed((Setup){0});

    submit(sim, 1, MINUTE_MS);
    SIM_AWAIT(sim, count_up(sim) == 1);
    admin_drain(sim, sim_node(sim, 1));
    admin_drain(sim, sim_node(sim, 2));
    sim->quota = 1;
    submit(sim, 2, MINUTE_MS);
    sim_run(sim, HOUR_MS);
    sim->quota = G_MAXINT;
    wind_down(sim);
    g_assert_true(count_vms(sim) == 1 && sim_node(sim, 1)->actual.exists);
    g_assert_true(sim_node(sim, 1)->marks.drained && sim_node(sim, 2)->marks.drained);
}

static void test_scale_down_waits(void)
{
    g_autoptr(Sim) sim = managed((Setup){.min_nodes = 4});

    SIM_AWAIT(sim, count_up(sim) == 4);
    sim_node(sim, 1)->job_ends_ms = sim->now_ms + HOUR_MS;
    sim_node(sim, 3)->job_ends_ms = sim->now_ms + 3 * HOUR_MS;
    sim_node(sim, 4)->job_ends_ms = sim->now_ms + 2 * HOUR_MS;
    sim_run(sim, MINUTE_MS);

    g_auto(GStrv) chosen = scale_choose_leavers(sim->world, &sim->scale, 2);

    g_assert_true(text_equal(chosen[0], "hpc-2") && text_equal(chosen[1], "hpc-1") && !chosen[2]);
    retire(sim, 1);
    retire(sim, 2);
    sim_run(sim, 50 * MINUTE_MS);
    g_assert_true(sim_node(sim, 1)->job_ends_ms && !sim_node(sim, 2)->actual.exists);
    g_assert_nonnull(strstr(scale_berth_of_node(sim->world, "hpc-1")->why, "job 1 of user2"));
    wind_down(sim);
    g_assert_true(count_vms(sim) == 2 && sim->vms_made == 4 && !sim_node(sim, 1)->evicted_ms);
}

static void test_scale_down_is_undone(void)
{
    g_autoptr(Sim) sim = managed((Setup){.min_nodes = 4});

    submit(sim, 4, HOUR_MS);
    SIM_AWAIT(sim, count_up(sim) == 4);
    retire(sim, 4);
    SIM_AWAIT(sim, sim_node(sim, 4)->marks.drained);
    restore(sim, 4);
    wind_down(sim);
    g_assert_true(count_up(sim) == 4 && sim->deletions == 0);
}

static void test_scale_down_keeps_the_budget(void)
{
    for (int busy = 0; busy < 2; busy++) {
        g_autoptr(Sim) sim = managed((Setup){.nodes = 8, .min_nodes = 8, .budget = 1});

        SIM_AWAIT(sim, count_up(sim) == 8);
        submit(sim, busy ? 8 : 0, HOUR_MS);
        sim_run(sim, MINUTE_MS);
        for (int number = 2; number <= 8; number++)
            retire(sim, number);
        sim_run(sim, MINUTE_MS);
        g_assert_true(!busy ||
                      (sim_node(sim, 2)->marks.drained && sim_node(sim, 8)->marks.drained));
        wind_down(sim);
        g_assert_true(count_vms(sim) == 1 && sim->peak_unavailable == 1);
    }
}

static void test_held_node_is_not_reopened_by_scaling(void)
{
    g_autoptr(Sim) sim = managed((Setup){.min_nodes = 4});

    submit(sim, 4, HOUR_MS);
    SIM_AWAIT(sim, count_up(sim) == 4);
    retire(sim, 4);
    SIM_AWAIT(sim, sim_node(sim, 4)->marks.drained);
    sim_stop(sim, sim_node(sim, 4))->suspect = true;
    restore(sim, 4);
    wind_down(sim);
    g_assert_true(count_up(sim) == 4 && sim->deletions == 1 && sim->vms_made == 5);
}

static void test_former_node_is_woken(void)
{
    g_autoptr(Sim) sim = managed((Setup){0});

    retire(sim, 1);
    sim_node(sim, 1)->unlisted = false;
    submit(sim, 1, MINUTE_MS);
    sim_run(sim, 2 * SECOND_MS);
    sim_node(sim, 1)->unlisted = true;
    wind_down(sim);
    g_assert_true(sim->resume_timeouts == 0 && sim->vms_made == 1);
}

static void test_terminating(void)
{
    for (int forced = 0; forced < 2; forced++) {
        g_autoptr(Sim) sim = managed((Setup){.min_nodes = 3});

        submit(sim, 2, 2 * HOUR_MS);
        SIM_AWAIT(sim, count_up(sim) == 3);
        sim->setup.budget = 4;
        sim->world->estate->state = CLUSTER_TERMINATING;
        sim->world->estate->forced = forced;
        sim_run(sim, HOUR_MS);
        g_assert_cmpint(count_vms(sim), ==, forced ? 0 : 2);
        g_assert_cmpstr(sim_node(sim, 4)->marks.reason, ==, "pitcrew: its pool is being removed");
        SIM_AWAIT(sim, scale_is_done(sim->world, sim->world->sets->pdata[0]));
        g_assert_true(count_vms(sim) == 0 && sim->vms_made == 3);
    }
}

static void test_upgrade_of_sleeping_pool(void)
{
    g_autoptr(Sim) sim = managed((Setup){.nodes = 8});

    sim_upgrade(sim);
    assert_settles(sim, "done");
    g_assert_true(sim->vms_made == 2 && sim_wipes(sim) == 2);
    submit(sim, 8, HOUR_MS);
    SIM_AWAIT(sim, count_up(sim) == 8);
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 8);
}

/* The model breaches if a VM is made from an image that has not been approved. */
static void test_boots_during_rollout(void)
{
    for (Flaw flaw = FLAW_NONE; flaw <= FLAW_FAILED_CHECK; flaw += FLAW_FAILED_CHECK) {
        g_autoptr(Sim) sim = managed((Setup){.nodes = 8, .min_nodes = 2, .flaw = flaw});

        SIM_AWAIT(sim, count_up(sim) == 2);
        sim_upgrade(sim);
        sim_await_step(sim, STEP_APPLYING);
        submit(sim, 4, 20 * MINUTE_MS);
        assert_settles(sim, flaw ? "rolled-back" : "done");
        g_assert_cmpint(sim->vms_made, >=, 6);
        g_assert_cmpint(sim_count_on(sim, flaw ? NEW_IMAGE : OLD_IMAGE), ==, 0);
        wind_down(sim);
    }
}

static void test_repairs(void)
{
    for (Remedy cure = REMEDY_REBOOT; cure <= REMEDY_REPLACE; cure++) {
        RepairPolicy policy = POLICY;

        policy.report = policy.replace = true;

        g_autoptr(Sim) sim = managed((Setup){.min_nodes = 4, .policy = policy});

        wind_down(sim);

        SimNode *sick = sim_node(sim, 2);

        node_sicken(sim, sick, cure);
        SIM_AWAIT(sim, sim_stop(sim, sick));
        wind_down(sim);
        g_assert_true(count_up(sim) == 4 && sim_node(sim, 2)->disk.probed);
        g_assert_cmpint(sim->vms_made, ==, cure == REMEDY_REPLACE ? 5 : 4);
        g_assert_cmpint(sick->actual.exists, ==, cure != REMEDY_REPLACE);
    }
}

static void drain(Sim *sim, SimNode *node)
{
    Pass *pass = daemon_begin(sim);
    const Machine *machine = world_machine(sim->world, node->vm_id);

    node->was_sick = true;
    g_assert_true(drain_may_begin(sim->world, machine, NULL));
    drain_begin(pass, machine, "user1", "loose \"cable\"");
    g_assert_false(drain_may_begin(sim->world, machine, NULL));
    daemon_commit(sim, pass);
}

static void test_drain(void)
{
    for (int mode = 0; mode < 4; mode++) {
        bool busy = mode & 1;
        g_autoptr(Sim) sim = mode & 2 ? managed((Setup){0}) : watched((Setup){0});

        if (sim->setup.managed) {
            submit(sim, 1, MINUTE_MS);
            SIM_AWAIT(sim, world_machine_of_node(sim->world, "hpc-1"));
        }
        SimNode *node = sim_node(sim, 1);

        node->job_ends_ms = sim->now_ms + (busy ? 9 * HOUR_MS : MINUTE_MS);
        drain(sim, node);
        sim_crash(sim, true);
        sim_run(sim, HOUR_MS);
        g_assert_true(node->actual.exists && node->marks.drained);
        g_assert_nonnull(strstr(node->marks.reason, "drained by user1: loose  cable"));
        sim_order_verify(sim, node);
        SIM_AWAIT(sim, is_open(sim, node) && sim->world->repairs->len == 0);
        g_assert_true(node->disk.probed == !busy && !!node->job_ends_ms == busy);
        g_assert_true(node->reboots == 0 && !strstr(sim->journal->str, "told:"));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/scale/scaling-down-keeps-the-budget", test_scale_down_keeps_the_budget);
    g_test_add_func("/core/scale/a-doubtful-leaver-is-never-reopened",
                    test_held_node_is_not_reopened_by_scaling);
    g_test_add_func("/core/scale/nodes-come-with-jobs-and-go-when-idle", test_follows_queue);
    g_test_add_func("/core/scale/64-nodes-take-two-writes-at-most", test_batches);
    g_test_add_func("/core/scale/the-minimum-and-keep-alive-nodes-stay", test_bounds);
    g_test_add_func("/core/scale/an-idle-time-of-never-keeps-nodes", test_never_idle);
    g_test_add_func("/core/scale/a-lost-resume-call-only-delays", test_call_goes_unheard);
    g_test_add_func("/core/scale/other-peoples-drains-stay-with-their-vms", test_their_drain);
    g_test_add_func("/core/scale/down-takes-those-that-empty-first-and-waits",
                    test_scale_down_waits);
    g_test_add_func("/core/scale/up-again-keeps-a-closing-node", test_scale_down_is_undone);
    g_test_add_func("/core/scale/no-job-waits-for-a-removed-node", test_former_node_is_woken);
    g_test_add_func("/core/scale/termination-waits-for-jobs-unless-forced", test_terminating);
    g_test_add_func("/core/scale/a-sleeping-pool-needs-only-canaries",
                    test_upgrade_of_sleeping_pool);
    g_test_add_func("/core/scale/a-boot-in-a-rollout-gets-a-proven-image",
                    test_boots_during_rollout);
    g_test_add_func("/core/scale/repairs-climb-the-whole-ladder", test_repairs);
    g_test_add_func("/core/scale/a-drain-lasts-until-it-is-resumed", test_drain);
    return g_test_run();
}
