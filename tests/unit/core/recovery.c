/* The model's daemon is given back the disk that it had at some earlier moment. */
#include "core/recovery.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "support/parts.h"
#include "support/pools.h"

enum { SEEDS = 30, ID_GAP = 1000000 };

/* The daemon goes on with an empty disk, so it must not crash before the restore. */
static Storage *back_up(Sim *sim)
{
    Storage *backup = sim->storage;

    sim->storage = storage_new();
    return backup;
}

/* All at once, and with no pass, as for a cluster that is only watched. */
static void look(Sim *sim)
{
    World *world = sim->world;
    Snapshot *snapshot = slurm_snapshot(sim);

    for (unsigned i = 0; i < sim->sets->len; i++) {
        SetView *set = world->sets->pdata[i];

        world_see_model(set, cloud_model(sim, sim->sets->pdata[i]), sim->now_ms);
        world_see_instances(world, set, cloud_listing(sim, sim->sets->pdata[i]), sim->now_ms);
    }
    EACH (const SimNode, node, sim->nodes)
        g_hash_table_insert(world->addresses, g_strdup(node->name), g_strdup(node->address));
    snapshot->asked_ms = snapshot->taken_ms = sim->now_ms;
    world_see_slurm(world, snapshot);
}

/* Takes the backup. The daemon is then away until the cloud has finished what it was doing. */
static void put_back(Sim *sim, Storage *backup)
{
    storage_free(sim->storage);
    sim->storage = backup;
    sim->daemon_away_until_ms = sim->now_ms + 30 * MINUTE_MS;
    sim_crash(sim, true);
    sim_run(sim, 29 * MINUTE_MS);
    sim->world->last_id += ID_GAP;
    look(sim);
}

static void recover(Sim *sim)
{
    Pass *pass = daemon_begin(sim);

    /* On a person's word. */
    EACH (SimNode, node, sim->nodes)
        node->pinned_key = node->disk.serial;
    recovery_forget(pass);
    daemon_commit(sim, pass);
    look(sim);
    g_assert_cmpint(recovery_highest_id(sim->world), <, sim->world->last_id);
    pass = daemon_begin(sim);
    recovery_take_over(pass, "user1");
    daemon_commit(sim, pass);
}

static bool says(const json_t *sentences, const char *words)
{
    JSON_EACH (sentence, sentences) {
        if (strstr(json_string_value(sentence), words))
            return true;
    }
    return false;
}

static void assert_survey(const World *world, const char *change, const char *obstacle)
{
    g_autoptr(json_t) changes = json_array(), obstacles = json_array();

    recovery_survey(world, changes, obstacles);
    g_assert_true(!change || says(changes, change));
    g_assert_true(obstacle ? says(obstacles, obstacle) : json_array_size(obstacles) == 0);
}

/* Gives the number of nodes that were found closed. */
static int restore_in_an_upgrade(unsigned seed)
{
    g_autoptr(Sim) sim = sim_new((Setup){.seed = seed, .nodes = 6, .separates = seed % 2});
    int held = 0;

    sim_upgrade(sim);
    sim_run(sim, sim_random(sim, 0, 15 * 60) * SECOND_MS);

    Storage *backup = back_up(sim);

    sim_run(sim, sim_random(sim, 0, 15 * 60) * SECOND_MS);
    put_back(sim, backup);

    int requests = sim->disk_requests, etag = ((SimSet *)sim->sets->pdata[0])->etag;

    recover(sim);
    sim_run(sim, HOUR_MS);
    g_assert_cmpint(sim->reservations->len, ==, 0);
    EACH (const SimNode, node, sim->nodes) {
        const PitStop *stop = sim_stop(sim, node);

        g_assert_cmpint(slurm_is_fenced(&node->marks), ==, stop && stop->step == STEP_HELD);
        held += stop != NULL;
    }
    EACH (const SimNode, node, sim->nodes)
        sim_order_verify(sim, node);
    SIM_AWAIT(sim, sim->world->stops->len == 0);
    EACH (const SimNode, node, sim->nodes)
        g_assert_false(slurm_is_fenced(&node->marks) || node->marks.drained);
    g_assert_cmpint(sim->disk_requests, ==, requests);
    g_assert_cmpint(((SimSet *)sim->sets->pdata[0])->etag, ==, etag);
    g_assert_false(sim->breached);
    return held;
}

static void test_upgrades(void)
{
    int held = 0;

    for (unsigned seed = 1; seed <= SEEDS; seed++)
        held += restore_in_an_upgrade(seed);
    g_assert_cmpint(held, >, SEEDS / 4);
}

static void test_lost_vm(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.budget = 1});
    Storage *backup = back_up(sim);

    sim_upgrade(sim);

    SimNode *node = sim_await_step(sim, STEP_CHECKING);
    g_autofree char *held = g_strconcat(node->name, ": closed by Pitcrew. Held", NULL);
    g_autofree char *lost = g_strconcat(node->name, ": closed by Pitcrew, and its VM cannot", NULL);

    put_back(sim, backup);
    assert_survey(sim->world, held, NULL);
    cloud_delete(sim, node);
    sim_run(sim, 30 * SECOND_MS);
    look(sim);
    assert_survey(sim->world, lost, NULL);
}

/* A pool with one VM at its backup, and three busy ones at the restore. */
static Sim *grown_pool(char *const *leaving)
{
    Sim *sim = managed((Setup){.min_nodes = 1});
    Pass *pass = NULL;

    SIM_AWAIT(sim, count_up(sim) == 1 && !scale_is_busy(sim->world));
    pass = daemon_begin(sim);
    sim->world->estate->built = true;
    daemon_commit(sim, pass);

    Storage *backup = back_up(sim);

    submit(sim, 3, DAY_MS);
    SIM_AWAIT(sim, count_up(sim) == 3 && !scale_is_busy(sim->world));
    put_back(sim, backup);
    row_set_list(&sim->world->estate->leaving_pools, leaving);
    return sim;
}

static void test_later_vms(void)
{
    g_autoptr(Sim) sim = grown_pool(NULL);
    int made = sim->vms_made;

    assert_survey(sim->world, "hpc-[2-3]: on a VM that the journal did not have", NULL);
    recover(sim);
    sim_run(sim, HOUR_MS);
    g_assert_cmpint(count_up(sim), ==, 3);
    g_assert_cmpint(sim->world->berths->len, ==, 3);
    g_assert_cmpint(sim->vms_made, ==, made);
    g_assert_cmpint(sim->deletions, ==, 0);
    g_assert_false(sim->breached);
}

static void test_leaving_pool(void)
{
    g_autoptr(Sim) sim = grown_pool((char *[]){"hpc", NULL});

    assert_survey(sim->world, "The removal of pool hpc is called off", NULL);
    recover(sim);
    g_assert_false(estate_is_emptying(sim->world->estate, "hpc"));
}

static void test_pool_that_has_left(void)
{
    g_autoptr(Sim) sim = grown_pool(NULL);
    g_autoptr(Pass) pass = daemon_begin(sim);
    SetView *set = world_add_set(sim->world, "old-set", "old", "old");

    set->list_error = error_new(ERR_TRANSIENT, NULL, "no answer");
    g_assert_false(recovery_sees_all(sim->world));
    set->list_error->kind = ERR_NOT_FOUND;
    g_assert_true(recovery_sees_all(sim->world));
    assert_survey(sim->world, NULL, "Scale set old-set no longer exists");

    row_set_list(&sim->world->estate->leaving_pools, (char *[]){"old", NULL});
    assert_survey(sim->world, "It is taken on", NULL);
    recovery_forget(pass);
    g_assert_true(estate_is_emptying(sim->world->estate, "old"));
}

static void test_unbuilt(void)
{
    static const struct {
        ClusterState state;
        bool built;
        size_t obstacles;
    } CASES[] = {
        {CLUSTER_CREATING, false, 1},    {CLUSTER_FAILED, false, 1},     {CLUSTER_RUNNING, true, 0},
        {CLUSTER_TERMINATING, false, 0}, {CLUSTER_TERMINATED, false, 0},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(World) world = world_new();
        g_autoptr(json_t) changes = json_array(), obstacles = json_array();

        world_add_row(world, row_new(&ESTATE_ROW, 0, 0));
        world->estate->state = CASES[i].state;
        world->estate->built = CASES[i].built;
        recovery_survey_journal(world, changes, obstacles);
        g_assert_cmpuint(json_array_size(obstacles), ==, CASES[i].obstacles);
    }
}

static void test_heads(void)
{
    const struct {
        HeadTerms terms;
        const char *obstacle;
    } cases[] = {
        {{NEW_IMAGE, NEW_IMAGE, 2}, NULL},
        {{OLD_IMAGE, NEW_IMAGE, 2}, "scheduler runs"},
        {{NEW_IMAGE, OLD_IMAGE, 2}, "login-2 runs"},
        {{NEW_IMAGE, NEW_IMAGE, 1}, "It has 2 login nodes"},
    };
    g_autoptr(json_t) heads = json_pack("[{sb ss ss} {ss ss} {ss ss}]", "scheduler", true, "name",
                                        "scheduler", "image", NEW_IMAGE, "name", "login-1", "image",
                                        NEW_IMAGE, "name", "login-2", "image", NEW_IMAGE);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) obstacles = json_array();

        recovery_survey_heads(&(Estate){.heads = heads}, &cases[i].terms, obstacles);
        g_assert_true(cases[i].obstacle ? says(obstacles, cases[i].obstacle)
                                        : json_array_size(obstacles) == 0);
    }
}

static void test_request_is_called_off(void)
{
    g_autoptr(Sim) sim = sim_new((Setup){.budget = 1});
    Storage *backup = back_up(sim);

    sim_upgrade(sim);

    const SimNode *node = sim_await_step(sim, STEP_BOOTING);

    put_back(sim, backup);
    recover(sim);
    request(sim, node->number, REMEDY_REBOOT);

    g_autoptr(Pass) pass = daemon_begin(sim);

    g_assert_false(repair_withdraw(repair_of(sim->world, node->vm_id), pass, "user1", true, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/recovery/no moment of an upgrade is taken up again", test_upgrades);
    g_test_add_func("/recovery/a closed node without a VM is not said to be held", test_lost_vm);
    g_test_add_func("/recovery/later VMs are taken on with their jobs", test_later_vms);
    g_test_add_func("/recovery/a pool's removal is called off", test_leaving_pool);
    g_test_add_func("/recovery/unless the pool has gone", test_pool_that_has_left);
    g_test_add_func("/recovery/a cluster that was being created is an obstacle", test_unbuilt);
    g_test_add_func("/recovery/so is a head that would be replaced or deleted", test_heads);
    g_test_add_func("/recovery/a node that was found closed is never reopened unverified",
                    test_request_is_called_off);
    return g_test_run();
}
