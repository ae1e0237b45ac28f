/* Random clusters meet random trouble; the judge must find nothing, and all must come to rest.
 *
 * PITCREW_SEEDS=N runs N seeds and PITCREW_FIRST_SEED=N starts elsewhere. With --verbose, each
 * prints its whole journal. See docs/faults.md.
 */
#include <stdlib.h>

#include "support/pools.h"
#include "support/trouble.h"

enum { USUAL_SEEDS = 1000, MOST_DISTURBANCES = 16, MOST_DECISIONS = 12 };

/* Beside each kind of trouble and of mishap, the usual seeds must bring about all of these. */
static const char *const REQUIRED[] = {
    "crashes in a commit",
    "crashes after a commit",
    "replies lost",
    "replies late",
    "writes late",
    "stale instances listed",
    "disks wiped",
    "VMs restarted",
    "VMs replaced",
    "VMs scaled down",
    "trouble amid an upgrade and a repair",
    "trouble amid an upgrade and scaling",
    "trouble amid a repair and scaling",
    "trouble amid all three",
    "event done",
    "event rolled-back",
    "event cancelled",
    "event repaired",
    "event replaced",
    "event held",
    "event reclosed",
    "event up",
    NULL,
};

static const char *program;

static unsigned setting(const char *name, unsigned usual)
{
    return g_getenv(name) ? (unsigned)strtoul(g_getenv(name), NULL, 10) : usual;
}

static bool one_in(GRand *rand, int odds)
{
    return g_rand_int_range(rand, 0, odds) == 0;
}

static Setup random_setup(unsigned seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(~seed);
    Setup setup = {.seed = seed};

    setup.managed = one_in(rand, 3);
    setup.nodes = g_rand_int_range(rand, 1, one_in(rand, 4) ? 9 : 5);
    setup.sets = setup.managed ? 1 : g_rand_int_range(rand, 1, 3);
    setup.budget = g_rand_int_range(rand, 1, 4);
    setup.load = !setup.managed && one_in(rand, 2) ? g_rand_int_range(rand, 1, 101) : 0;
    setup.spot = one_in(rand, 3);
    setup.min_nodes = g_rand_int_range(rand, 0, setup.nodes + 1);
    setup.idle_ms = g_rand_int_range(rand, 1, 5) * MINUTE_MS;

    setup.flaw = one_in(rand, 4) ? g_rand_int_range(rand, 1, FLAW_COUNT) : FLAW_NONE;
    setup.reading = g_rand_int_range(rand, 0, WIPES_NEVER + 1);
    setup.listing_lag_ms = one_in(rand, 3) ? g_rand_int_range(rand, 5, 60) * SECOND_MS : 0;
    setup.slurm_24 = one_in(rand, 2);

    setup.separates = one_in(rand, 2);
    setup.asks_approval = one_in(rand, 3);
    setup.soak_ms = one_in(rand, 4) ? 5 * MINUTE_MS : 0;
    setup.pace = g_rand_int_range(rand, 0, PACE_WINDOW + 1);
    setup.service_ms = one_in(rand, 2) ? MINUTE_MS : 0;
    setup.max_wait_ms = g_rand_int_range(rand, 1, 30) * MINUTE_MS;
    /* A window needs the whole pool, which may grow. */
    if (setup.pace == PACE_WINDOW)
        setup.budget = 100;

    if (!one_in(rand, 3)) {
        setup.policy = POLICY;
        setup.policy.report = setup.policy.replace = one_in(rand, 2);
        setup.policy.check_gap_ms = MINUTE_MS;
        setup.policy.events_every_ms = setup.spot && one_in(rand, 2) ? 20 * SECOND_MS : 0;
    }
    /* These two cost several times as much as all the rest. */
    setup.poll_ms = one_in(rand, 16) ? 0 : 30 * SECOND_MS;
    setup.stores_each_commit = one_in(rand, 32);
    return setup;
}

static void describe(Sim *sim)
{
    const Setup *setup = &sim->setup;

    sim_log(sim, "%d %s nodes in %d sets, minimum %d, budget %d, load %d, pace %s, repairs %s",
            setup->nodes, setup->managed ? "managed" : "adopted", setup->sets, setup->min_nodes,
            setup->budget, setup->load, PACE_NAMES[setup->pace], setup->policy.mode ? "on" : "off");
    sim_log(sim, "flaw %d, reading %d, lag %d s, polls %d s%s", setup->flaw, setup->reading,
            (int)(setup->listing_lag_ms / SECOND_MS), (int)(setup->poll_ms / SECOND_MS),
            setup->slurm_24 ? ", Slurm 24" : "");
}

/* Races hide just after a commit, so half the disturbances come there. */
static void await_moment(Sim *sim)
{
    int64_t end_ms = sim->now_ms + sim_random(sim, 1, 400) * SECOND_MS;
    int commits = sim_random(sim, 0, 1) ? sim->commits + sim_random(sim, 1, 15) : G_MAXINT;

    SIM_AWAIT(sim, sim->now_ms >= end_ms || sim->commits >= commits);
    sim_run(sim, sim_random(sim, 0, 2000));
}

static void count_overlap(const Sim *sim)
{
    bool upgrade = rollout_is_live(sim->world->rollout);
    bool repair = sim->world->repairs->len > 0;
    bool scaling = scale_is_busy(sim->world);

    if (upgrade && repair && scaling)
        sim_count(sim, "trouble amid all three");
    else if (upgrade && repair)
        sim_count(sim, "trouble amid an upgrade and a repair");
    else if (upgrade && scaling)
        sim_count(sim, "trouble amid an upgrade and scaling");
    else if (repair && scaling)
        sim_count(sim, "trouble amid a repair and scaling");
}

static bool has_work(const Sim *sim)
{
    return sim->world->stops->len > 0 || sim->world->repairs->len > 0 ||
           breaker_is_open(sim->world) || rollout_is_live(sim->world->rollout);
}

/* A held node gets one more chance. After that its VM is given up. */
static void see_to_held_nodes(Sim *sim)
{
    EACH (SimNode, node, sim->nodes) {
        const PitStop *stop = sim_stop(sim, node);

        if (!stop || stop->step != STEP_HELD || !node->actual.exists)
            continue;
        if (node->was_resumed || node->disk.flaw || node->cured_by)
            cloud_delete(sim, node);
        else
            sim_order_verify(sim, node);
        node->was_resumed = true;
    }
}

static void see_to_upgrade(Sim *sim, bool impatient)
{
    if (impatient)
        sim_command(sim, rollout_cancel);
    else if (sim_random(sim, 0, 4) == 0)
        sim_command(sim, rollout_roll_back);
    else if (!sim_command(sim, rollout_approve))
        sim_command(sim, rollout_resume);
}

/* A person does what is asked of them, until nothing is left. */
static void conclude(Sim *sim)
{
    for (int round = 0; round < MOST_DECISIONS; round++) {
        sim_settle(sim);
        if (sim->breached || !has_work(sim))
            return;
        if (breaker_is_open(sim->world))
            sim_reset_breaker(sim);
        else if (rollout_is_live(sim->world->rollout))
            see_to_upgrade(sim, round >= MOST_DECISIONS / 2);
        see_to_held_nodes(sim);
    }
    sim_give_up(sim, "a person's decisions to end it all");
}

static bool boots_a_flawed_disk(const Sim *sim)
{
    EACH (const SimNode, node, sim->nodes) {
        if (node->actual.exists && node->ordered && node->disk.flaw && !node->disk.admitted)
            return true;
    }
    return false;
}

static void run_seed(unsigned seed, GHashTable *counts)
{
    Setup setup = random_setup(seed);
    bool harmless = seed % 5 == 0;

    setup.counts = counts;
    setup.flaw = harmless ? FLAW_NONE : setup.flaw;

    g_autoptr(Sim) sim = sim_new(setup);

    sim->replay =
        g_strdup_printf("PITCREW_FIRST_SEED=%u PITCREW_SEEDS=1 %s --verbose", seed, program);
    sim->all_is_sound = harmless;
    describe(sim);
    if (!harmless && !setup.managed && sim_random(sim, 0, 5) == 0) {
        SimNode *node = sim_node(sim, sim_random(sim, 1, setup.nodes));

        node->quirk = sim_random(sim, 1, QUIRK_COUNT - 1);
        sim_log(sim, "* %s has quirk %d", node->name, node->quirk);
    }
    if (sim_random(sim, 0, 2))
        sim_upgrade(sim);
    for (int left = sim_random(sim, 1, MOST_DISTURBANCES); left > 0 && !sim->breached; left--) {
        await_moment(sim);
        count_overlap(sim);
        (harmless ? trouble_annoy : trouble_disturb)(sim);
    }
    await_moment(sim);
    sim_run(sim, sim_random(sim, 0, 600) * SECOND_MS);
    trouble_cease(sim);
    /* A sick node that somebody had drained is repaired after its next check. */
    if (setup.managed)
        sim_run(sim, sim->world ? sim->world->policy.check_every_ms : 0);
    conclude(sim);
    if (setup.managed && !sim->breached) {
        /* The pool may have been left on a flawed image, which no VM would boot from. */
        sim->setup.flaw = FLAW_NONE;
        SIM_AWAIT(sim, !boots_a_flawed_disk(sim));
        trouble_cease(sim);
        pool_settle(sim);
    }
    sim_count(sim, sim->breached ? "seeds failed" : "seeds passed");
}

static void require(GHashTable *counts, const char *name)
{
    if (g_hash_table_contains(counts, name))
        return;
    g_printerr("no seed has brought about any %s\n", name);
    g_test_fail();
}

static void print_counts(GHashTable *counts)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(counts), (GCompareFunc)g_strcmp0);

    for (const GList *name = names; name; name = name->next)
        g_test_message("%10" G_GINT64_FORMAT " %s",
                       *(int64_t *)g_hash_table_lookup(counts, name->data), (char *)name->data);
}

static void test_seeds(void)
{
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    unsigned first = setting("PITCREW_FIRST_SEED", 1);
    unsigned count = setting("PITCREW_SEEDS", USUAL_SEEDS);

    g_assert_cmpuint(count, >, 0);
    for (unsigned i = 0; i < count; i++)
        run_seed(first + i, counts);
    print_counts(counts);
    if (count < USUAL_SEEDS)
        return;
    for (unsigned i = 0; trouble_name(i); i++)
        require(counts, trouble_name(i));
    for (Mishap mishap = MISHAP_NONE + 1; mishap < MISHAP_COUNT; mishap++)
        require(counts, MISHAP_NAMES[mishap]);
    for (const char *const *name = REQUIRED; *name; name++)
        require(counts, *name);
}

int main(int argc, char **argv)
{
    program = argv[0];
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/simulation/no-trouble-breaks-a-rule-and-all-comes-to-rest", test_seeds);
    return g_test_run();
}
