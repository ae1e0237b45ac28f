/* Other people, and the scheduler itself, act on the cluster during a rollout. */
#include "support/repairs.h"

static void test_drained_beforehand(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});

    admin_drain(sim, sim_node(sim, 1));
    admin_reserve(sim, sim_node(sim, 2), true);
    sim_upgrade(sim);
    sim_settle(sim);
    g_assert_false(rollout_is_live(sim->world->rollout));
    g_assert_cmpint(sim_node(sim, 1)->wipes + sim_node(sim, 2)->wipes, ==, 0);
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 2);
}

static void test_drained_at_each_step(void)
{
    for (Step step = STEP_CLOSING; step <= STEP_READY; step++) {
        g_autoptr(Sim) sim = sim_new((Setup){.slurm_24 = step % 2});

        g_test_message("at %s", STEP_NAMES[step]);
        sim_upgrade(sim);
        SimNode *node = sim_await_step(sim, step);

        admin_drain(sim, node);
        sim_settle(sim);
        g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, step <= STEP_QUEUED ? 3 : 4);
        g_assert_cmpuint(sim->world->stops->len, ==, 0);
        g_assert_true(node->marks.drained && g_str_has_prefix(node->marks.reason, "bad fan"));
    }
}

/* It cannot be told from a health check that the job set off. */
static void test_drained_under_a_test_job(void)
{
    for (int across_two = 0; across_two <= 1; across_two++) {
        g_autoptr(Sim) sim = sim_new((Setup){0});
        SimNode *node = sim_node(sim, 1);

        sim_upgrade(sim);
        SIM_AWAIT(sim, node->wipes && node->probe &&
                           (!across_two || sim_stop(sim, node)->step == STEP_READY));
        admin_drain(sim, node);
        assert_settles(sim, "rolled-back");
        g_assert_cmpstr(node->marks.reason, ==, "bad fan");
    }
}

static void test_reworded_drain(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.flaw = FLAW_LESS_MEMORY, .slurm_24 = true});

    sim_upgrade(sim);
    SimNode *node = sim_await_step(sim, STEP_APPLYING);

    admin_drain(sim, node);
    assert_settles(sim, "rolled-back");
    g_assert_true(node->their_drain && node->marks.drained);
    g_assert_true(g_str_has_prefix(node->marks.reason, "Low RealMemory"));
}

static void test_resumed_too_early(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.load = 100});

    sim_upgrade(sim);
    SimNode *node = sim_await_step(sim, STEP_CHECKING);

    admin_resume(sim, node);
    sim_run(sim, 10 * SECOND_MS);
    g_assert_true(node->marks.drained);
    assert_settles(sim, "done");
}

static void test_reserved_canary(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.budget = 1});

    sim_upgrade(sim);
    SimNode *canary = sim_await_step(sim, STEP_APPLYING);

    admin_reserve(sim, canary, true);
    assert_settles(sim, "paused");
    admin_reserve(sim, canary, false);
    SIM_AWAIT(sim, !sim_stop(sim, canary));
    g_assert_true(canary->disk.probed);
    g_assert_true(sim_command(sim, rollout_resume));
    assert_settles(sim, "done");
}

static void test_forgetful_controller(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.load = 100});

    sim_upgrade(sim);
    for (int64_t end_ms = sim->now_ms + HOUR_MS; sim->now_ms < end_ms && !sim->breached;) {
        sim_run(sim, sim_random(sim, 1, 12000));
        slurm_forget(sim);
    }
    assert_settles(sim, "done");
    g_assert_cmpint(sim_wipes(sim), ==, 4);
}

static void test_forgotten_reopening(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 1});
    SimNode *node = sim_node(sim, 1);

    sim_upgrade(sim);
    sim_await_step(sim, STEP_OPENED);
    g_strlcpy(node->saved_marks.fences[0], sim_stop(sim, node)->closure.fence,
              sizeof *node->saved_marks.fences);
    slurm_forget(sim);
    assert_settles(sim, "done");
}

static SimNode *add_while_unproven(Sim *sim)
{
    SimSet *set = sim->sets->pdata[0];

    sim_upgrade(sim);
    SIM_AWAIT(sim, set->image == NEW_IMAGE);
    return cloud_add(sim, set);
}

static void test_unproven_arrival(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.asks_approval = true});
    SimNode *added = add_while_unproven(sim);

    SIM_AWAIT(sim, added->joined);
    assert_settles(sim, "awaiting-approval");
    g_assert_true(added->disk.checked && added->disk.probed);
    g_assert_cmpint(added->wipes, ==, 0);
}

static void test_unproven_arrival_on_bad_image(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.flaw = FLAW_FAILED_JOB});

    add_while_unproven(sim);
    assert_settles(sim, "rolled-back");
    g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 5);
}

static void test_arrival_listed_late(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.listing_lag_ms = 110 * SECOND_MS});
    SimSet *set = sim->sets->pdata[0];

    sim_run(sim, 110 * SECOND_MS - sim->now_ms % (110 * SECOND_MS));
    add_while_unproven(sim);
    g_assert_true(sim_command(sim, rollout_roll_back));
    assert_settles(sim, "rolled-back");
    g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 5);
    g_assert_true(set->image == OLD_IMAGE);
}

static void test_arrival_outlasts_cancel(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});
    SimNode *added = add_while_unproven(sim);

    added->up_ms = sim->now_ms + 15 * MINUTE_MS;
    g_assert_true(sim_command(sim, rollout_cancel));
    assert_settles(sim, "cancelled");
    g_assert_true(added->disk.checked && added->disk.probed);
}

static void test_arrival_joins_late(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.asks_approval = true});
    SimNode *added = add_while_unproven(sim);

    added->up_ms = sim->now_ms + 2 * HOUR_MS;
    SIM_AWAIT(sim, added->joined);
    assert_settles(sim, "awaiting-approval");
    g_assert_true(added->disk.checked && added->disk.probed);
}

static void test_arrivals(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.asks_approval = true});
    SimSet *set = sim->sets->pdata[0];

    sim_upgrade(sim);
    assert_settles(sim, "awaiting-approval");
    SimNode *early = cloud_add(sim, set);

    g_assert_true(sim_command(sim, rollout_approve));
    sim_await_step(sim, STEP_APPLYING);
    SimNode *late = cloud_add(sim, set);

    assert_settles(sim, "done");
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 6);
    g_assert_cmpint(early->wipes, ==, 1);
    g_assert_cmpint(late->wipes, ==, 0);
}

static void test_deleted_at_each_step(void)
{
    for (Step step = STEP_CLOSING; step <= STEP_READY; step++) {
        g_autoptr(Sim) sim = sim_new((Setup){0});

        g_test_message("at %s", STEP_NAMES[step]);
        sim_upgrade(sim);
        cloud_delete(sim, sim_await_step(sim, step));
        sim_settle(sim);
        /* A test job can fail before any listing shows why. */
        if (step == STEP_REHEARSING || step >= STEP_REGISTERING)
            continue;
        assert_settles(sim, "done");
        g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 3);
    }
}

static void test_deleted_while_misregistered(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.flaw = FLAW_LESS_MEMORY});
    SimNode *node = sim_node(sim, 1);

    sim_upgrade(sim);
    SIM_AWAIT(sim, node->misregistered);
    cloud_delete(sim, node);
    assert_settles(sim, "rolled-back");
}

static void test_changed_model(const void *image)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 6});
    SimSet *set = sim->sets->pdata[0];

    sim_upgrade(sim);
    SIM_AWAIT(sim, sim->approved);
    sim_await_step(sim, STEP_APPLYING);
    sim_run(sim, 5 * SECOND_MS);
    cloud_change_model(sim, set, image);
    assert_settles(sim, "paused");
    g_assert_true(set->image == (image ? image : OLD_IMAGE));
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 4);
    g_assert_true(sim_command(sim, rollout_resume));
    assert_settles(sim, "done");
    g_assert_true(set->image == NEW_IMAGE);
}

static void test_automatic_mode(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});

    sim_upgrade(sim);
    ((SimSet *)sim->sets->pdata[0])->automatic = true;
    assert_settles(sim, "rolled-back");
    g_assert_cmpint(sim_wipes(sim), ==, 0);
}

static void test_arrival_never_joins(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});

    add_while_unproven(sim)->up_ms = sim->now_ms + 100 * DAY_MS;
    g_assert_true(sim_command(sim, rollout_cancel));
    assert_settles(sim, "cancelled");
    g_assert_cmpint(told(sim, "unproven"), ==, 1);
}

static void test_model_changed_after_the_end(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimSet *set = sim->sets->pdata[0];

    sim_upgrade(sim);
    assert_settles(sim, "done");
    cloud_change_model(sim, set, THIRD_IMAGE);
    SIM_AWAIT(sim, text_equal(world_set(sim->world, set->id)->model->image, THIRD_IMAGE));
    g_assert_true(sim_command(sim, rollout_roll_back));
    assert_settles(sim, "rolled-back");
    g_assert_true(set->image == THIRD_IMAGE && sim_count_on(sim, OLD_IMAGE) == 4);
}

static void test_zone_has_gone(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});

    sim_upgrade(sim);
    text_set(&sim->world->rollout->hours, "22:00-06:00 Nowhere/Land");
    assert_settles(sim, "paused");
    g_assert_cmpint(sim_wipes(sim), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/others/claimed-nodes-are-left-alone", test_drained_beforehand);
    g_test_add_func("/core/others/a-drain-at-any-step-is-kept", test_drained_at_each_step);
    g_test_add_func("/core/others/a-drain-under-a-test-job-is-a-finding",
                    test_drained_under_a_test_job);
    g_test_add_func("/core/others/a-drain-that-slurm-rewords-is-kept", test_reworded_drain);
    g_test_add_func("/core/others/an-early-resume-lets-no-job-in", test_resumed_too_early);
    g_test_add_func("/core/others/a-reserved-canary-is-tested-once-released", test_reserved_canary);
    g_test_add_func("/core/others/forgotten-writes-are-made-again", test_forgetful_controller);
    g_test_add_func("/core/others/a-forgotten-reopening-is-made-again", test_forgotten_reopening);
    g_test_add_func("/core/others/an-unproven-arrival-is-verified", test_unproven_arrival);
    g_test_add_func("/core/others/an-unproven-arrival-is-rolled-back-too",
                    test_unproven_arrival_on_bad_image);
    g_test_add_func("/core/others/an-arrival-that-is-listed-late-is-found",
                    test_arrival_listed_late);
    g_test_add_func("/core/others/a-cancel-waits-for-an-unproven-arrival",
                    test_arrival_outlasts_cancel);
    g_test_add_func("/core/others/arrivals-end-up-on-the-new-image", test_arrivals);
    g_test_add_func("/core/others/a-vm-may-vanish-at-any-step", test_deleted_at_each_step);
    g_test_add_func("/core/others/a-vanished-vm-that-cannot-be-resumed-holds-nothing-up",
                    test_deleted_while_misregistered);
    g_test_add_data_func("/core/others/a-changed-image-pauses", THIRD_IMAGE, test_changed_model);
    g_test_add_data_func("/core/others/a-changed-setting-pauses", NULL, test_changed_model);
    g_test_add_func("/core/others/an-automatic-model-is-never-written", test_automatic_mode);
    g_test_add_func("/core/others/an-unproven-vm-is-verified-however-late-it-joins",
                    test_arrival_joins_late);
    g_test_add_func("/core/others/an-unproven-vm-that-is-left-behind-is-named",
                    test_arrival_never_joins);
    g_test_add_func("/core/others/a-late-rollback-keeps-their-image",
                    test_model_changed_after_the_end);
    g_test_add_func("/core/others/hours-whose-zone-has-gone-pause", test_zone_has_gone);
    return g_test_run();
}
