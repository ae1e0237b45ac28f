/* Things that go wrong only when two meet, of the kind that the simulation turns up. */
#include "core/drain.h"
#include "support/parts.h"
#include "support/pools.h"

static void test_impostor_falls_silent(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    node->quirk = QUIRK_OTHER_VM_ANSWERS;
    sim_run(sim, 6 * MINUTE_MS);
    sim_crash(sim, true);
    guest_hang(sim, node, 100 * DAY_MS);
    SIM_AWAIT(sim, sim_stop(sim, node));
    settle(sim);
    g_assert_true(node->reboots == 0 && node->wipes == 0);
}

static void test_hidden_job_on_drained_node(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);
    Pass *pass = daemon_begin(sim);

    node->quirk = QUIRK_HIDDEN_JOB;
    drain_begin(pass, world_machine(sim->world, node->vm_id), "user1", NULL);
    daemon_commit(sim, pass);
    sim_run(sim, MINUTE_MS);
    request(sim, 1, REMEDY_REBOOT);
    settle(sim);
    g_assert_cmpint(node->reboots, ==, 0);
}

/* The judge looks at both sides whenever a node is reopened. */
static void test_refused_rollback_keeps_side(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 2, .budget = 1, .separates = true});

    sim_upgrade(sim);
    assert_settles(sim, "done");
    g_assert_true(sim_command(sim, rollout_roll_back));
    SIM_AWAIT(sim, sim_count_on(sim, OLD_IMAGE) == 1);
    sim->disk_mishap = MISHAP_DENIED;
    sim->disk_mishaps = 1;
    assert_settles(sim, "failed");
}

static void test_slow_snapshot_settles_nothing(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});

    sim_upgrade(sim);

    const SimNode *node = sim_await_step(sim, STEP_QUEUED);

    SIM_AWAIT(sim, snapshot_node(sim->world->slurm, node->name)->drained);

    const Closure *closure = &sim_stop(sim, node)->closure;
    Snapshot *snapshot = sim->world->slurm;
    const Node *seen = snapshot_node(snapshot, node->name);
    g_autoptr(Pass) pass = daemon_begin(sim);

    snapshot->asked_ms = closure->fenced_ms + SECOND_MS;
    snapshot->taken_ms = closure->fenced_ms + MINUTE_MS;
    g_assert_false(closure_is_settled(closure, seen, pass));
    snapshot->asked_ms = snapshot->taken_ms;
    g_assert_true(closure_is_settled(closure, seen, pass));
}

static void test_node_leaves_while_replaced(void)
{
    g_autoptr(Sim) sim = managed((Setup){.min_nodes = 4, .policy.replace = true});

    SIM_AWAIT(sim, count_up(sim) == 4 && world_machine_of_node(sim->world, "hpc-4"));
    request(sim, 4, REMEDY_REPLACE);
    SIM_AWAIT(sim, ((Repair *)sim->world->repairs->pdata[0])->stage == STAGE_REPLACING);
    retire(sim, 4);
    sim_run(sim, 20 * MINUTE_MS);
    g_assert_cmpuint(sim->world->repairs->len, ==, 0);
    g_assert_cmpint(told(sim, "request"), ==, 0);
}

static void test_late_model_write(void)
{
    for (unsigned seed = 0; seed < 8; seed++) {
        g_autoptr(Sim) sim = sim_new((Setup){.seed = seed});

        sim->late_requests = 1;
        sim_upgrade(sim);
        SIM_AWAIT(sim, !sim->late_requests);
        sim_crash(sim, false);
        g_assert_true(sim_command(sim, rollout_cancel));
        assert_settles(sim, "cancelled");
    }
}

static void test_their_drain_ends_unseen(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    guest_hang(sim, node, 2 * HOUR_MS);
    SIM_AWAIT(sim, sim_stop(sim, node));
    admin_drain(sim, node);
    sim_run(sim, 10 * MINUTE_MS);
    g_assert_cmpint(node->reboots, ==, 0);
    admin_resume(sim, node);
    settle(sim);
    g_assert_true(node->reboots == 1 && is_open(sim, node));
}

static void test_withdrawn_while_down(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 1});
    SimNode *node = sim_node(sim, 1);

    node->job_ends_ms = sim->now_ms + HOUR_MS;
    sim_upgrade(sim);
    SIM_AWAIT(sim, node->marks.drained);
    guest_hang(sim, node, DAY_MS);
    assert_settles(sim, "paused");
    sim_run(sim, 10 * MINUTE_MS);
    g_assert_cmpstr(node->marks.reason, ==, "Not responding");
}

static void test_deletion_hides_growth(void)
{
    g_autoptr(Sim) sim = watched((Setup){.policy.replace = true});

    request(sim, 1, REMEDY_REPLACE);
    SIM_AWAIT(sim, sim->growths);
    cloud_delete(sim, sim_node(sim, 2));
    settle(sim);
    g_assert_true(sim->growths == 1 && sim_node(sim, 5)->disk.probed);
}

static void test_reworded_drain_outlasts_the_upgrade(void)
{
    g_autoptr(Sim) sim = watched((Setup){.flaw = FLAW_LESS_MEMORY, .slurm_24 = true});

    sim_upgrade(sim);
    SimNode *node = sim_await_step(sim, STEP_APPLYING);

    admin_drain(sim, node);
    assert_settles(sim, "rolled-back");
    sim_crash(sim, true);
    sim_run(sim, HOUR_MS);
    g_assert_true(node->marks.drained && g_str_has_prefix(node->marks.reason, "Low RealMemory"));
    g_assert_null(sim_stop(sim, node));
}

/* The guest is out of reach just as the patience for its job steps ends. */
static void test_visit_is_lost(void)
{
    for (int64_t after_ms = 100 * SECOND_MS; after_ms < 130 * SECOND_MS;
         after_ms += 5 * SECOND_MS) {
        g_autoptr(Sim) sim = watched((Setup){0});
        SimNode *node = sim_node(sim, 1);

        node->quirk = QUIRK_HIDDEN_JOB;
        request(sim, 1, REMEDY_REBOOT);
        sim_await_step(sim, STEP_BASELINE);
        sim_run(sim, after_ms);
        node->unallocated = true;
        sim_run(sim, 30 * SECOND_MS);
        node->unallocated = false;
        settle(sim);
        g_assert_cmpint(node->reboots, ==, 0);
    }
}

static void test_late_order_then_refusal(void)
{
    for (unsigned seed = 0; seed < 8; seed++) {
        g_autoptr(Sim) sim = managed((Setup){.seed = seed});

        sim->late_requests = 1;
        submit(sim, 1, MINUTE_MS);
        SIM_AWAIT(sim, !sim->late_requests);
        sim->model_mishap = MISHAP_DENIED;
        sim->model_mishaps = 1;
        wind_down(sim);
    }
}

/* Applying the old model changes only what its metadata says. */
static void test_silent_through_a_rollback(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 1, .reading = WIPES_NEVER});
    SimNode *node = sim_node(sim, 1);

    sim_upgrade(sim);
    assert_settles(sim, "done");
    guest_hang(sim, node, 2 * HOUR_MS);
    g_assert_true(sim_command(sim, rollout_roll_back));
    sim_run(sim, 3 * HOUR_MS);
    sim_order_verify(sim, node);
    sim_settle(sim);
    g_assert_false(sim->breached);
    g_assert_true(node->disk.image == OLD_IMAGE || sim_stop(sim, node));
}

/* Forward, a guest that is booting would be overdue. Back, nothing would happen for hours. */
static void test_clock_is_set(void)
{
    for (int sign = -1; sign <= 1; sign += 2) {
        g_autoptr(Sim) sim = sim_new((Setup){0});
        int64_t began_ms = sim->now_ms;

        sim->all_is_sound = true;
        sim_upgrade(sim);
        sim_await_step(sim, STEP_BOOTING)->up_ms += 5 * MINUTE_MS;
        sim->clock_error_ms = sign * 5 * HOUR_MS;
        sim_run(sim, 3 * MINUTE_MS);
        sim_crash(sim, true);
        assert_settles(sim, "done");
        g_assert_cmpint(sim->now_ms - began_ms, <, HOUR_MS);
    }
}

/* The upgrade has never seen the first node's disk, and a repair has marked the second's anew. */
static void test_silent_with_another_mark(void)
{
    for (int repaired = 0; repaired <= 1; repaired++) {
        g_autoptr(Sim) sim = sim_new((Setup){.nodes = 2, .reading = WIPES_NEVER});

        sim_upgrade(sim);
        SIM_AWAIT(sim, ((SimSet *)sim->sets->pdata[0])->image == NEW_IMAGE && sim->approved);

        SimNode *node = repaired ? sim_node(sim, 1) : cloud_add(sim, sim->sets->pdata[0]);

        assert_settles(sim, "done");
        SIM_AWAIT(sim, node->joined);
        if (repaired)
            request(sim, 1, REMEDY_REBOOT);
        settle(sim);
        guest_hang(sim, node, DAY_MS);
        g_assert_true(sim_command(sim, rollout_roll_back));
        SIM_AWAIT(sim, node->actual.image == OLD_IMAGE);
        node->up_ms = sim->now_ms;
        assert_settles(sim, "rolled-back");
        g_assert_true(node->disk.image == OLD_IMAGE);
    }
}

static void test_reworded_down(void)
{
    g_autoptr(Sim) sim = watched((Setup){.slurm_24 = true});
    SimNode *node = sim_node(sim, 1);

    admin_drain(sim, node);
    node->marks.drained = false;
    node->marks.down = true;
    sim_run(sim, MINUTE_MS);
    node->marks.drained = true;
    g_strlcpy(node->marks.reason, "Low RealMemory", sizeof node->marks.reason);
    sim_run(sim, HOUR_MS);
    g_assert_true(node->marks.drained && !sim_stop(sim, node) && !sim->breached);
}

static void test_reworded_drain_outlasts_the_vm(void)
{
    g_autoptr(Sim) sim = watched((Setup){.slurm_24 = true});
    SimNode *node = sim_node(sim, 1);

    admin_drain(sim, node);
    sim_run(sim, MINUTE_MS);
    g_strlcpy(node->marks.reason, "Low RealMemory", sizeof node->marks.reason);
    cloud_delete(sim, node);
    sim_run(sim, HOUR_MS);
    g_strlcpy(node->vm_id, "vm-later", sizeof node->vm_id);
    node->actual.exists = true;
    sim_run(sim, HOUR_MS);
    g_assert_true(node->marks.drained && !sim_stop(sim, node) && !sim->breached);
    admin_resume(sim, node);
    sim_run(sim, 10 * MINUTE_MS);
    g_assert_null(health_find(sim->world, "vm-1"));
}

static void test_reason_is_listed_later(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *node = sim_node(sim, 1);

    admin_drain(sim, node);
    sim_run(sim, 10 * MINUTE_MS);
    g_assert_null(sim_stop(sim, node));
    sim->their_reason_is_listed = true;
    node->their_drain = false;
    sim_run(sim, HOUR_MS);
    g_assert_true(is_open(sim, node));
}

static void test_visits_lost_round_an_outage(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 1});
    SimNode *node = sim_node(sim, 1);

    sim->disk_mishap = MISHAP_FAILS_LATE;
    sim->disk_mishaps = 1;
    sim_upgrade(sim);
    SIM_AWAIT(sim, node->wipes);
    node->up_ms = sim->now_ms + DAY_MS;
    SIM_AWAIT(sim, sim_stop(sim, node)->silent_ms);
    sim->daemon_away_until_ms = sim->now_ms + 10 * MINUTE_MS;
    node->up_ms = sim->daemon_away_until_ms + MINUTE_MS;
    sim_crash(sim, true);
    assert_settles(sim, "done");
}

static void test_growth_lands_before_its_retry(void)
{
    g_autoptr(Sim) sim = watched((Setup){.policy.replace = true});
    const SetView *set = sim->world->sets->pdata[0];

    sim->model_mishap = MISHAP_REQUEST_LOST;
    sim->model_mishaps = 1;
    request(sim, 1, REMEDY_REPLACE);
    SIM_AWAIT(sim, set->update && set->update->grows && set->update->attempt == 2);
    g_assert_cmpint(sim->growths, ==, 0);
    cloud_resize(sim, sim->sets->pdata[0], 4);
    cloud_delete(sim, sim_node(sim, 2));
    settle(sim);
    g_assert_cmpint(sim->growths, ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/coincidences/a-silent-impostor-is-not-forgotten",
                    test_impostor_falls_silent);
    g_test_add_func("/core/coincidences/a-drain-excuses-no-hidden-job",
                    test_hidden_job_on_drained_node);
    g_test_add_func("/core/coincidences/a-refused-rollback-mixes-no-images",
                    test_refused_rollback_keeps_side);
    g_test_add_func("/core/coincidences/a-slow-snapshot-settles-no-closure",
                    test_slow_snapshot_settles_nothing);
    g_test_add_func("/core/coincidences/no-repair-waits-for-a-removed-node",
                    test_node_leaves_while_replaced);
    g_test_add_func("/core/coincidences/setting-the-clock-neither-fails-nor-stalls",
                    test_clock_is_set);
    g_test_add_func("/core/coincidences/a-late-write-leaves-no-unproven-model",
                    test_late_model_write);
    g_test_add_func("/core/coincidences/a-drain-that-ends-unseen-holds-up-no-repair",
                    test_their_drain_ends_unseen);
    g_test_add_func("/core/coincidences/a-node-that-goes-down-keeps-no-reason-of-ours",
                    test_withdrawn_while_down);
    g_test_add_func("/core/coincidences/a-deletion-by-others-repeats-no-growth",
                    test_deletion_hides_growth);
    g_test_add_func("/core/coincidences/no-repair-lifts-a-drain-that-slurm-has-reworded",
                    test_reworded_drain_outlasts_the_upgrade);
    g_test_add_func("/core/coincidences/a-lost-visit-excuses-no-hidden-job", test_visit_is_lost);
    g_test_add_func("/core/coincidences/a-late-order-makes-no-stranger",
                    test_late_order_then_refusal);
    g_test_add_func("/core/coincidences/a-silent-node-does-not-pass-for-rolled-back",
                    test_silent_through_a_rollback);
    g_test_add_func("/core/coincidences/an-unknown-disk-does-not-pass-for-a-fresh-one",
                    test_silent_with_another_mark);
    g_test_add_func("/core/coincidences/no-repair-lifts-a-down-that-slurm-has-reworded",
                    test_reworded_down);
    g_test_add_func("/core/coincidences/a-reworded-drain-outlasts-its-vm",
                    test_reworded_drain_outlasts_the_vm);
    g_test_add_func("/core/coincidences/a-reason-may-be-listed-after-its-drain",
                    test_reason_is_listed_later);
    g_test_add_func("/core/coincidences/an-outage-is-no-silence-of-the-guest",
                    test_visits_lost_round_an_outage);
    g_test_add_func("/core/coincidences/a-conflict-with-our-own-growth-repeats-none",
                    test_growth_lands_before_its_retry);
    return g_test_run();
}
