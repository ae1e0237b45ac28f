/* Bad images, bad nodes, a bad cloud, and crashes. */
#include "support/sim.h"

static const struct BadImage {
    const char *name;
    Flaw flaw;
    const char *check;
} BAD_IMAGES[] = {
    {"does-not-boot", FLAW_NO_BOOT, CHECK_BOOT},
    {"fails-a-check", FLAW_FAILED_CHECK, "systemd"},
    {"never-finishes-booting", FLAW_ENDLESS_BOOT, "systemd"},
    {"has-no-slurmd", FLAW_NO_SLURMD, CHECK_REGISTRATION},
    {"has-less-memory", FLAW_LESS_MEMORY, CHECK_REGISTRATION},
    {"fails-jobs", FLAW_FAILED_JOB, CHECK_PROBE},
    {"drains-after-each-job", FLAW_FAILED_EPILOG, CHECK_PROBE},
    {"fails-across-two-nodes", FLAW_FAILED_PAIR, CHECK_PAIR},
};

static void test_bad_image(const void *data)
{
    const struct BadImage *bad = data;

    for (int variant = 0; variant < 4; variant++) {
        g_autoptr(Sim) sim = sim_new((Setup){.flaw = bad->flaw,
                                             .budget = variant == 1 ? 1 : 2,
                                             .slurm_24 = variant == 2,
                                             .reading = variant == 3 ? WIPES_NEVER : 0});

        sim_upgrade(sim);
        SimNode *canary = sim_await_step(sim, STEP_SAVING_LOGS);

        g_assert_cmpstr(sim_stop(sim, canary)->failed_check, ==, bad->check);
        SIM_AWAIT(sim, sim_stop(sim, canary)->outcome != OUTCOME_NONE);
        g_assert_cmpint(sim_stop(sim, canary)->fault, ==, FAULT_IMAGE);
        assert_settles(sim, "rolled-back");
        g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 4);
        g_assert_cmpint(sim_wipes(sim), ==, 2 * sim->setup.budget);
        g_assert_cmpuint(sim->world->stops->len, ==, 0);
    }
}

static SimNode *hold_a_canary(Sim *sim)
{
    SimNode *node = sim_node(sim, 1);

    node->flaw_on_any = FLAW_FAILED_CHECK;
    sim_upgrade(sim);
    assert_settles(sim, "stopped");
    g_assert_cmpint(sim_stop(sim, node)->step, ==, STEP_HELD);
    g_assert_cmpint(sim_stop(sim, node)->fault, ==, FAULT_NODE);
    return node;
}

static void test_node_at_fault(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 5});
    SimNode *held = hold_a_canary(sim);

    g_assert_true(sim_command(sim, rollout_resume));
    sim_settle(sim);
    g_assert_false(rollout_is_live(sim->world->rollout));
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 4);
    g_assert_cmpint(held->wipes, ==, 2);
    g_assert_true(held->marks.drained);
}

static void test_held_node_fills_budget(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.budget = 1});

    hold_a_canary(sim);
    g_assert_true(sim_command(sim, rollout_resume));
    assert_settles(sim, "stopped");
    g_assert_cmpint(sim_wipes(sim), ==, 2);
}

static void test_verify_held_node(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});
    SimNode *held = hold_a_canary(sim);

    sim_order_verify(sim, held);
    assert_settles(sim, "stopped");
    g_assert_cmpint(sim_stop(sim, held)->step, ==, STEP_HELD);

    held->disk.flaw = held->flaw_on_any = FLAW_NONE;
    sim_order_verify(sim, held);
    SIM_AWAIT(sim, !sim_stop(sim, held) || !sim->world->rollout->idle);
    g_assert_cmpstr(rollout_state(sim->world->rollout), ==, "stopped");
    assert_settles(sim, "stopped");
    g_assert_null(sim_stop(sim, held));
    g_assert_cmpint(held->wipes, ==, 2);
    g_assert_true(sim_command(sim, rollout_resume));
    assert_settles(sim, "done");
}

static void test_failure_in_a_wave(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 8});
    SimNode *odd = sim_node(sim, 3);

    odd->flaw_on_new = FLAW_FAILED_JOB;
    sim_upgrade(sim);
    assert_settles(sim, "stopped");
    g_assert_true(odd->disk.image == OLD_IMAGE && !odd->marks.drained);
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), >=, 3);
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), <=, 4);
    g_assert_true(odd->set->image == OLD_IMAGE);

    odd->flaw_on_new = FLAW_NONE;
    g_assert_true(sim_command(sim, rollout_resume));
    assert_settles(sim, "done");
}

static void test_quirks(void)
{
    for (Quirk quirk = 1; quirk < QUIRK_COUNT; quirk++) {
        g_autoptr(Sim) sim = sim_new((Setup){0});

        g_test_message("quirk %d", quirk);
        sim_node(sim, 1)->quirk = quirk;
        sim_upgrade(sim);
        assert_settles(sim, quirk == QUIRK_PROTECTED ? "done" : "paused");
        g_assert_cmpint(sim_node(sim, 1)->wipes, ==, 0);
    }
}

static void test_faulty_beforehand(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 5});

    sim_node(sim, 4)->disk.flaw = FLAW_FAILED_CHECK;
    sim_upgrade(sim);
    assert_settles(sim, "incomplete");
    g_assert_cmpint(sim_node(sim, 4)->wipes, ==, 0);
    g_assert_cmpint(sim_count_on(sim, NEW_IMAGE), ==, 4);
}

static void test_waivers(void)
{
    static const struct {
        Flaw flaw;
        const char *waiver, *state;
    } CASES[] = {
        {FLAW_FAILED_CHECK, "systemd", "done"},    {FLAW_FAILED_PAIR, CHECK_PAIR, "done"},
        {FLAW_NONE, CHECK_PROBE, "done"},          {FLAW_FAILED_JOB, "systemd", "rolled-back"},
        {FLAW_NO_BOOT, CHECK_BOOT, "rolled-back"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Sim) sim = sim_new((Setup){.flaw = CASES[i].flaw, .waiver = CASES[i].waiver});

        sim_upgrade(sim);
        assert_settles(sim, CASES[i].state);
    }
}

static void test_rollback_of_hung_node(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){0});

    sim_upgrade(sim);
    assert_settles(sim, "done");
    guest_hang(sim, sim_node(sim, 1), DAY_MS);
    sim_run(sim, 10 * MINUTE_MS);
    g_assert_true(sim_command(sim, rollout_roll_back));
    assert_settles(sim, "rolled-back");
    g_assert_false(sim_node(sim, 1)->marks.down || sim_node(sim, 1)->marks.drained);
}

static void test_late_boot_is_not_a_restore(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = 1, .reading = WIPES_NEVER});
    SimNode *node = sim_node(sim, 1);

    sim_upgrade(sim);
    SIM_AWAIT(sim, node->wipes);
    guest_hang(sim, node, DAY_MS);
    SIM_AWAIT(sim, node->actual.image == OLD_IMAGE);
    node->up_ms = sim->now_ms;
    assert_settles(sim, "rolled-back");
    g_assert_true(node->disk.image == OLD_IMAGE);
}

static void test_failed_rollback(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.flaw = FLAW_FAILED_CHECK});

    sim_upgrade(sim);
    sim_await_step(sim, STEP_BOOTING);
    sim->disk_mishap = MISHAP_FAILS;
    sim->disk_mishaps = 100;
    assert_settles(sim, "failed");
    g_assert_cmpuint(sim->world->stops->len, ==, 2);
    g_assert_cmpint(sim->disk_requests, <=, 1 + 2 * 3);

    sim->disk_mishaps = 0;
    g_assert_true(sim_command(sim, rollout_roll_back));
    assert_settles(sim, "rolled-back");
    g_assert_cmpint(sim_count_on(sim, OLD_IMAGE), ==, 4);
    g_assert_cmpuint(sim->world->stops->len, ==, 0);
}

static const struct BadCloud {
    const char *name;
    const char *state;
    int wipes;
    Mishap disk_mishap, model_mishap;
    int times;
    Setup setup;
} BAD_CLOUDS[] = {
    {"that-applies-only-the-model", "done", 4, .setup.reading = WIPES_NEVER},
    {"that-wipes-at-every-update", "done", 4, .setup.reading = WIPES_ALWAYS},
    {"whose-listings-lag", "done", 4, .setup.listing_lag_ms = 55 * SECOND_MS},
    {"whose-listings-take-minutes", "done", 4, .setup.listing_takes_ms = 150 * SECOND_MS},
    {"that-once-does-nothing-and-lists-slowly", "done", 4, MISHAP_DOES_NOTHING, 0, 1,
     .setup.listing_takes_ms = 150 * SECOND_MS},
    {"that-throttles", "done", 4, MISHAP_THROTTLED, MISHAP_THROTTLED, 3},
    {"that-loses-requests", "done", 4, MISHAP_REQUEST_LOST, MISHAP_REQUEST_LOST, 2},
    {"that-loses-every-reply", "done", 4, MISHAP_REPLY_LOST, MISHAP_REPLY_LOST, 100},
    {"that-loses-replies-and-lags", "done", 4, MISHAP_REPLY_LOST, 0, 100,
     .setup.listing_lag_ms = 55 * SECOND_MS},
    {"that-once-does-nothing", "done", 4, MISHAP_DOES_NOTHING, MISHAP_DOES_NOTHING, 1},
    {"that-always-does-nothing", "rolled-back", 0, MISHAP_DOES_NOTHING, 0, 100},
    {"that-fails-once", "done", 4, MISHAP_FAILS, MISHAP_FAILS, 1},
    {"that-always-fails", "rolled-back", 0, MISHAP_FAILS, 0, 100},
    {"that-fails-having-done-the-work", "done", 4, MISHAP_FAILS_LATE, MISHAP_FAILS_LATE, 100},
    {"that-keeps-the-old-image", "rolled-back", 4, MISHAP_KEEPS_OLD_IMAGE, 0, 1},
    {"that-denies-updates", "rolled-back", 0, MISHAP_DENIED, 0, 100},
    {"that-denies-the-model", "rolled-back", 0, 0, MISHAP_DENIED, 100},
};

static void test_bad_cloud(const void *data)
{
    const struct BadCloud *bad = data;
    g_autoptr(Sim) sim = sim_new(bad->setup);

    sim->disk_mishap = bad->disk_mishap;
    sim->model_mishap = bad->model_mishap;
    sim->disk_mishaps = sim->model_mishaps = bad->times;
    sim_upgrade(sim);
    assert_settles(sim, bad->state);
    g_assert_cmpint(sim_wipes(sim), ==, bad->wipes);
    g_assert_cmpuint(sim->world->stops->len, ==, 0);
}

/* An outage that outlasts every deadline must not be taken for a fault of the image. */
static void test_long_outage(const void *of_slurm)
{
    for (Step step = STEP_CLOSING; step <= STEP_READY; step++) {
        g_autoptr(Sim) sim = sim_new((Setup){.nodes = 3});

        sim_upgrade(sim);
        sim_await_step(sim, step);
        *(of_slurm ? &sim->slurm_away_until_ms : &sim->cloud_away_until_ms) =
            sim->now_ms + 90 * MINUTE_MS;
        g_test_message("at %s", STEP_NAMES[step]);
        assert_settles(sim, "paused");
        g_assert_true(sim_command(sim, rollout_resume));
        assert_settles(sim, "done");
        g_assert_cmpint(sim_wipes(sim), ==, 3);
    }
}

static void test_long_absence(void)
{
    int commit = 1;

    for (int crashes = 1; crashes > 0; commit++) {
        g_autoptr(Sim) sim = sim_new((Setup){.nodes = 2});

        sim->crash_at_commit = commit;
        sim->crash_loses_effects = commit % 2;
        sim->daemon_away_until_ms = sim->now_ms + 80 * MINUTE_MS;
        sim_upgrade(sim);
        assert_settles(sim, "done");
        g_assert_cmpint(sim_wipes(sim), ==, 2);
        crashes = sim->crashes;
    }
    g_assert_cmpint(commit, >, 30);
}

static int run_with_crash(Flaw flaw, int commit, bool loses_effects)
{
    g_autoptr(Sim) sim = sim_new((Setup){.nodes = flaw ? 2 : 3, .flaw = flaw});

    sim->crash_at_commit = commit;
    sim->crash_loses_effects = loses_effects;
    sim_upgrade(sim);
    assert_settles(sim, flaw ? "rolled-back" : "done");
    g_assert_cmpint(sim_wipes(sim), ==, flaw ? 4 : 3);
    g_assert_cmpuint(sim->world->stops->len, ==, 0);
    return sim->crashes;
}

static void test_crash_at_any_commit(const void *data)
{
    Flaw flaw = GPOINTER_TO_INT(data);
    int commit = 1;

    while (run_with_crash(flaw, commit, true) + run_with_crash(flaw, commit, false) > 0)
        commit++;
    g_assert_cmpint(commit, >, 50);
}

static void test_crash_at_every_commit(void)
{
    g_assert_cmpint(run_with_crash(FLAW_NONE, EVERY_COMMIT, false), >, 50);
    g_assert_cmpint(run_with_crash(FLAW_FAILED_JOB, EVERY_COMMIT, false), >, 50);
}

static void add_case(const char *prefix, const char *name, const void *data, GTestDataFunc test)
{
    g_autofree char *path = g_strconcat("/core/failures/", prefix, name, NULL);

    g_test_add_data_func(path, data, test);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(BAD_IMAGES); i++)
        add_case("rolls-back-an-image-that-", BAD_IMAGES[i].name, &BAD_IMAGES[i], test_bad_image);
    for (size_t i = 0; i < G_N_ELEMENTS(BAD_CLOUDS); i++)
        add_case("copes-with-a-cloud-", BAD_CLOUDS[i].name, &BAD_CLOUDS[i], test_bad_cloud);
    g_test_add_func("/core/failures/holds-a-faulty-node-and-can-go-on", test_node_at_fault);
    g_test_add_func("/core/failures/charges-held-nodes-to-the-budget", test_held_node_fills_budget);
    g_test_add_func("/core/failures/reopens-a-held-node-once-it-passes", test_verify_held_node);
    g_test_add_func("/core/failures/a-failure-in-a-wave-halts", test_failure_in_a_wave);
    g_test_add_func("/core/failures/never-wipes-a-vm-that-is-unsafe-to-wipe", test_quirks);
    g_test_add_func("/core/failures/skips-a-node-that-is-faulty-beforehand",
                    test_faulty_beforehand);
    g_test_add_func("/core/failures/a-waiver-excuses-only-its-check", test_waivers);
    g_test_add_func("/core/failures/rolls-back-a-node-that-has-hung", test_rollback_of_hung_node);
    g_test_add_func("/core/failures/a-late-boot-is-not-taken-for-a-restore",
                    test_late_boot_is_not_a_restore);
    g_test_add_func("/core/failures/a-failed-rollback-can-be-tried-again", test_failed_rollback);
    add_case("pauses-for-a-long-outage-of-", "slurm", "", test_long_outage);
    add_case("pauses-for-a-long-outage-of-", "the-cloud", NULL, test_long_outage);
    g_test_add_func("/core/failures/goes-on-after-a-long-absence", test_long_absence);
    add_case("survives-a-crash-at-any-commit-of-", "an-upgrade", NULL, test_crash_at_any_commit);
    add_case("survives-a-crash-at-any-commit-of-", "a-rollback", GINT_TO_POINTER(FLAW_FAILED_CHECK),
             test_crash_at_any_commit);
    g_test_add_func("/core/failures/survives-a-crash-at-every-commit", test_crash_at_every_commit);
    return g_test_run();
}
