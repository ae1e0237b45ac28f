/* Restarts of the workers run against the model. The fence around the whole cluster is tried on a
 * world of two nodes that is changed by hand. */
#include "core/service.h"

#include <string.h>

#include "core/drain.h"
#include "support/parts.h"
#include "support/repairs.h"

static void restart_workers(Sim *sim)
{
    Pass *pass = daemon_begin(sim);

    /* So that the judge finds a cause. */
    EACH (SimNode, node, sim->nodes)
        node->was_sick = true;
    service_begin(pass, SERVICE_RESTART_WORKERS, false, NULL, "root");
    daemon_commit(sim, pass);
}

static const char *await_end(Sim *sim)
{
    SIM_AWAIT(sim, !service_is_live(sim->world->service) && repairs_rest(sim));
    return service_state(sim->world->service);
}

static void test_each_worker_restarts_once(void)
{
    for (unsigned seed = 1; seed <= 6; seed++) {
        g_autoptr(Sim) sim = watched((Setup){seed, .nodes = 8, .load = 30});

        restart_workers(sim);
        sim->crash_at_commit = seed % 3 ? sim->commits + (int)seed * 7 : EVERY_COMMIT;
        g_assert_cmpstr(await_end(sim), ==, "done");
        g_assert_cmpint(sim->world->service->restarted, ==, 8);
        EACH (const SimNode, node, sim->nodes)
            g_assert_true(node->reboots == 1 && node->wipes == 0 && is_open(sim, node));
    }
}

static void test_a_long_job_holds_up_only_its_node(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    SimNode *busy = sim_node(sim, 1);

    busy->job_ends_ms = sim->now_ms + 5 * HOUR_MS;
    sim_run(sim, 2 * MINUTE_MS);
    restart_workers(sim);
    SIM_AWAIT(sim, sim->world->service->restarted == 3);
    g_assert_true(busy->job_ends_ms > sim->now_ms && busy->reboots == 0);

    Pass *pass = daemon_begin(sim);

    service_cancel(sim->world->service, pass, "root");
    daemon_commit(sim, pass);
    g_assert_cmpstr(await_end(sim), ==, "cancelled");
    g_assert_true(busy->reboots == 0 && is_open(sim, busy));
}

static void test_a_failure_stops_it(void)
{
    g_autoptr(Sim) sim = watched((Setup){.nodes = 12});

    restart_workers(sim);
    SIM_AWAIT(sim, sim_node(sim, 1)->reboots);
    node_sicken(sim, sim_node(sim, 1), REMEDY_REPLACE);
    SIM_AWAIT(sim, !service_is_live(sim->world->service));
    g_assert_cmpstr(service_state(sim->world->service), ==, "incomplete");
    g_assert_true(text_listed(sim->world->service->missed, "hpc-12"));
    g_assert_cmpint(sim_node(sim, 12)->reboots, ==, 0);
}

typedef struct {
    World *world;
    int64_t now_ms;
    bool fenced;
    const char *job; /* on the second node, or NULL */
    int ended;       /* requests to end it */
} Rig;

/* Observes, and carries out what a pass then asks for. */
static void turn(Rig *rig)
{
    Snapshot *snapshot = snapshot_new();
    Node *nodes[] = {snapshot_add_node(snapshot, "a"), snapshot_add_node(snapshot, "b")};

    snapshot->asked_ms = snapshot->taken_ms = rig->now_ms += 4 * SECOND_MS;
    if (rig->fenced) {
        Reservation *fence = g_new(Reservation, 1);

        *fence = (Reservation){g_strdup("pitcrew-cluster"), 1, true};
        g_ptr_array_add(snapshot->reservations, fence);
        g_ptr_array_add(nodes[0]->reservations, fence);
        g_ptr_array_add(nodes[1]->reservations, fence);
    }
    if (rig->job) {
        Job *job = g_new(Job, 1);

        *job = (Job){g_strdup(rig->job), g_strdup("user1"), .state = g_strdup("running"),
                     .time_limit = g_strdup("1:00:00")};
        g_ptr_array_add(snapshot->jobs, job);
        g_ptr_array_add(nodes[1]->jobs, job);
    }
    world_see_slurm(rig->world, snapshot);
    rig->world->slurm_current = true;

    g_autoptr(Pass) pass = pass_new(rig->world, rig->now_ms);

    service_next(rig->world->service, pass);
    EACH (const Effect, effect, pass->effects) {
        rig->fenced = effect->kind == DO_FENCE || (rig->fenced && effect->kind != DO_UNFENCE);
        rig->ended += effect->kind == DO_END_JOB;
    }
}

static void turns(Rig *rig)
{
    for (int i = 0; i < 6; i++)
        turn(rig);
}

static Service *upgrade_scheduler(Rig *rig, bool closes)
{
    g_autoptr(Pass) pass = pass_new(rig->world, rig->now_ms);

    rig->world->timing = (Timing){.closure_settle_ms = 6 * SECOND_MS, .check_timeout_ms = HOUR_MS};
    return service_begin(pass, SERVICE_UPGRADE_SCHEDULER, closes, NULL, "root");
}

static void test_the_scheduler_waits_for_jobs_behind_a_settled_fence(void)
{
    g_autoptr(World) world = world_new();
    Rig rig = {world, HOUR_MS, .job = "7"};
    Service *service = upgrade_scheduler(&rig, true);

    text_append(&service->doomed, "6");
    turns(&rig);
    g_assert_true(rig.fenced && rig.ended == 0);
    g_assert_nonnull(strstr(service->why, "job 7 of user1 (running, time limit 1:00:00)"));

    rig.job = "6";
    turn(&rig);
    g_assert_cmpint(rig.ended, ==, 1);

    /* Slurm forgets the fence just as the last job ends. */
    rig.job = NULL;
    rig.fenced = false;
    turn(&rig);
    turn(&rig);
    g_assert_true(rig.fenced && service->step == SERVICE_CLOSING);
    turns(&rig);
    g_assert_cmpint(service->step, ==, SERVICE_SCHEDULER);

    g_autoptr(Pass) pass = pass_new(world, rig.now_ms);

    service_advance(service, pass);
    turns(&rig);
    g_assert_cmpstr(service_state(service), ==, "done");
    g_assert_false(rig.fenced);
}

static void test_a_failed_scheduler_keeps_the_cluster_closed(void)
{
    for (int retry = 0; retry < 2; retry++) {
        g_autoptr(World) world = world_new();
        Rig rig = {world, HOUR_MS};
        Service *service = upgrade_scheduler(&rig, true);
        g_autoptr(Pass) pass = pass_new(world, rig.now_ms);

        turns(&rig);
        text_append(&service->touched, "lab-scheduler");
        service_fail(service, pass, "its mounts are missing");
        rig.fenced = false;
        turns(&rig);
        g_assert_true(rig.fenced && !service_is_live(service));
        if (retry) {
            service = upgrade_scheduler(&rig, false);
            turns(&rig);
            service_advance(service, pass);
        } else {
            service_cancel(service, pass, "root");
        }
        turns(&rig);
        g_assert_cmpstr(service_state(service), ==, retry ? "done" : "failed");
        g_assert_false(rig.fenced);
    }
}

static void test_an_untouched_scheduler_keeps_nothing_closed(void)
{
    g_autoptr(World) world = world_new();
    Rig rig = {world, HOUR_MS};
    Service *service = upgrade_scheduler(&rig, true);
    g_autoptr(Pass) pass = pass_new(world, rig.now_ms);

    turns(&rig);
    service_fail(service, pass, "Azure refuses");
    turns(&rig);
    g_assert_cmpstr(service_state(service), ==, "failed");
    g_assert_false(rig.fenced || service->holds);
}

static void pass_blindly(Rig *rig, int64_t later_ms)
{
    g_autoptr(Pass) pass = pass_new(rig->world, rig->now_ms += later_ms);

    if (!rig->world->slurm_error)
        rig->world->slurm_error = error_new(ERR_TRANSIENT, NULL, "Slurm does not answer");
    service_next(rig->world->service, pass);
}

static void test_it_ends_without_slurm(void)
{
    for (int cancel = 0; cancel < 2; cancel++) {
        g_autoptr(World) world = world_new();
        Rig rig = {world, HOUR_MS, .job = "7"};
        Service *service = upgrade_scheduler(&rig, true);
        g_autoptr(Pass) pass = pass_new(world, rig.now_ms);

        world->timing.blind_timeout_ms = 10 * MINUTE_MS;
        turns(&rig);
        pass_blindly(&rig, SECOND_MS);
        pass_blindly(&rig, 9 * MINUTE_MS);
        g_assert_true(service_is_live(service));
        if (cancel)
            service_cancel(service, pass, "root");
        pass_blindly(&rig, cancel ? SECOND_MS : MINUTE_MS);
        g_assert_true(!service_is_live(service) && service->holds);
    }
}

static void test_a_drain_is_kept(void)
{
    g_autoptr(Sim) sim = watched((Setup){0});
    const SimNode *node = sim_node(sim, 1);
    Pass *pass = daemon_begin(sim);

    drain_begin(pass, world_machine(sim->world, node->vm_id), "user1", NULL);
    daemon_commit(sim, pass);
    restart_workers(sim);
    g_assert_cmpstr(await_end(sim), ==, "incomplete");
    g_assert_cmpint(sim->world->service->restarted, ==, 3);
    g_assert_true(node->reboots == 0 && sim_stop(sim, node)->drained);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/service/each-worker-restarts-once-through-crashes",
                    test_each_worker_restarts_once);
    g_test_add_func("/service/a-long-job-holds-up-only-its-node",
                    test_a_long_job_holds_up_only_its_node);
    g_test_add_func("/service/a-failure-stops-a-restart", test_a_failure_stops_it);
    g_test_add_func("/service/the-scheduler-waits-for-jobs-behind-a-settled-fence",
                    test_the_scheduler_waits_for_jobs_behind_a_settled_fence);
    g_test_add_func("/service/a-failed-scheduler-keeps-the-cluster-closed",
                    test_a_failed_scheduler_keeps_the_cluster_closed);
    g_test_add_func("/service/an-untouched-scheduler-keeps-nothing-closed",
                    test_an_untouched_scheduler_keeps_nothing_closed);
    g_test_add_func("/service/it-ends-without-slurm", test_it_ends_without_slurm);
    g_test_add_func("/service/a-drained-worker-stays-drained", test_a_drain_is_kept);
    return g_test_run();
}
