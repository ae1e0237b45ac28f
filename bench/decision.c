/* Times one decision over a busy pool in mid-rollout, at several sizes: the pace alone, and the
 * whole pass around it. docs/figures.md has the method. Exits 1 if the target is missed. */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "common/each.h"
#include "common/text.h"
#include "core/health.h"
#include "core/rollout.h"

#define NOW_MS INT64_C(1800000000000)
#define OLD_IMAGE "maker:hpc:gen2:1.0.0"
#define NEW_IMAGE "maker:hpc:gen2:2.0.0"

enum { JOBS_PER_NODE = 10, SET_SIZE = 1000, ROUNDS = 9, TARGET_NODES = 10000, TARGET_MS = 50 };

static double cpu_ms(void)
{
    return 1000.0 * (double)clock() / CLOCKS_PER_SEC;
}

static void add_node(Snapshot *snapshot, const Instance *instance, GRand *rand)
{
    Node *node = snapshot_add_node(snapshot, instance->computer_name);

    node->address = g_strdup(instance->address);
    node->stays_up = node->occupied = true;
    node->cores = 16;
    node->busy_cores = JOBS_PER_NODE;
    text_append(&node->partitions, "hpc");
    for (int i = 0; i < JOBS_PER_NODE; i++) {
        Job *job = g_new(Job, 1);

        *job = (Job){g_strdup_printf("%u", snapshot->jobs->len),
                     g_strdup("user1"),
                     .state = g_strdup("running"),
                     .time_limit = g_strdup("3-00:00:00"),
                     .end_ms = NOW_MS + g_rand_int_range(rand, 1, 4320) * MINUTE_MS,
                     .start_ms = NOW_MS - g_rand_int_range(rand, 1, 600) * MINUTE_MS};
        g_ptr_array_add(snapshot->jobs, job);
        g_ptr_array_add(node->jobs, job);
    }
}

static void add_set(World *world, Snapshot *snapshot, int size, GRand *rand)
{
    g_autofree char *id = g_strdup_printf("/sets/set%u", world->sets->len);
    SetView *set = world_add_set(world, id, "hpc", "hpc");
    GPtrArray *instances = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    ScaleSet *model = g_new(ScaleSet, 1);

    for (int i = 0; i < size; i++) {
        unsigned number = snapshot->nodes->len;
        Instance *instance = g_new(Instance, 1);

        *instance = (Instance){g_strdup_printf("vm-%u", number),
                               g_strdup_printf("%d", i),
                               g_strdup_printf("hpc-%u", number),
                               g_strdup_printf("10.0.%u.%u", number / 256, number % 256),
                               g_strdup(OLD_IMAGE),
                               .running = true};
        g_ptr_array_add(instances, instance);
        add_node(snapshot, instance, rand);
    }
    *model = (ScaleSet){.upgrade_mode = g_strdup("Manual"), .image = g_strdup(OLD_IMAGE)};
    world_see_model(set, model, NOW_MS);
    world_see_instances(world, set, instances, NOW_MS);
}

/* Every node is busy, and the waves have just reached full width. */
static World *make_world(int nodes, Pace pace)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    World *world = world_new();
    g_autoptr(Pass) pass = pass_new(world, NOW_MS);
    Snapshot *snapshot = snapshot_new();
    Rollout *rollout = row_new(&ROLLOUT_ROW, ++world->last_id, 0);

    for (int left = nodes; left > 0; left -= SET_SIZE)
        add_set(world, snapshot, MIN(left, SET_SIZE), rand);
    snapshot->asked_ms = snapshot->taken_ms = NOW_MS;
    world_see_slurm(world, snapshot);
    world->slurm_current = true;
    world->timing.check_timeout_ms = HOUR_MS;
    world->policy = (RepairPolicy){REPAIR_OBSERVE, 5 * MINUTE_MS, 30 * SECOND_MS};
    health_next(pass);
    rollout->pool = g_strdup("hpc");
    rollout->image = g_strdup(NEW_IMAGE);
    rollout->asked_by = g_strdup("user1");
    rollout->budget = (Budget){25, true};
    rollout->pace = pace;
    rollout_begin(rollout, pass);
    rollout->phase = PHASE_WAVES;
    rollout->approved_ms = NOW_MS;
    rollout->wave_size = nodes;
    return world;
}

/* Runs a pass and closes what it asks to. Returns the time that the pass took. */
static double run_pass(World *world)
{
    g_autoptr(Pass) pass = pass_new(world, NOW_MS);
    double began_ms = cpu_ms();

    pass_run(pass);
    double took_ms = cpu_ms() - began_ms;

    EACH (const Effect, effect, pass->effects) {
        Node *node = snapshot_node(world->slurm, effect->node);

        if (effect->kind == DO_DRAIN) {
            node->drained = true;
            text_set(&node->reason, effect->text);
        } else if (effect->kind == DO_FENCE) {
            Reservation *fence = g_new(Reservation, 1);

            *fence = (Reservation){g_strdup(effect->name), NOW_MS, true};
            g_ptr_array_add(world->slurm->reservations, fence);
            g_ptr_array_add(node->reservations, fence);
        }
    }
    return took_ms;
}

/* The best of several rounds, of the slowest of six passes: choosing, closing, waiting, and the
 * three that reopen everything after a pause. */
static double time_pass(int nodes, Pace pace, unsigned *closed)
{
    double best_ms = INFINITY;

    for (int round = 0; round < ROUNDS / 3; round++) {
        g_autoptr(World) world = make_world(nodes, pace);
        double slowest_ms = 0;

        for (int i = 0; i < 3; i++)
            slowest_ms = fmax(slowest_ms, run_pass(world));
        world->rollout->halt = HALT_PAUSED;
        for (int i = 0; i < 3; i++)
            slowest_ms = fmax(slowest_ms, run_pass(world));
        best_ms = fmin(best_ms, slowest_ms);
        *closed = world->slurm->reservations->len;
    }
    return best_ms;
}

/* With a deadline, which is its slowest case. */
static double time_pace(int count)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    g_autofree PaceNode *nodes = g_new(PaceNode, count);
    double began_ms = 0;

    for (int i = 0; i < count; i++)
        nodes[i] = (PaceNode){false, JOBS_PER_NODE, 16, JOBS_PER_NODE, g_rand_int(rand), HOUR_MS};
    began_ms = cpu_ms();
    for (int round = 0; round < ROUNDS; round++)
        pace_decide(
            &(PaceRules){PACE_BALANCED, count / 4, .deadline_ms = 90 * DAY_MS, .curfews = true},
            nodes, count);
    return (cpu_ms() - began_ms) / ROUNDS;
}

int main(void)
{
    bool met = true;

    puts(" nodes    jobs  pace alone ms  balanced pass ms (closed)  fast pass ms (closed)");
    for (int nodes = TARGET_NODES / 4; nodes <= 2 * TARGET_NODES; nodes *= 2) {
        unsigned closed[2] = {0};
        double balanced_ms = time_pass(nodes, PACE_BALANCED, &closed[0]);
        double fast_ms = time_pass(nodes, PACE_FAST, &closed[1]);

        printf("%6d %7d %14.2f %17.1f (%6u) %13.1f (%6u)\n", nodes, nodes * JOBS_PER_NODE,
               time_pace(nodes), balanced_ms, closed[0], fast_ms, closed[1]);
        met &= nodes != TARGET_NODES || fmax(balanced_ms, fast_ms) < TARGET_MS;
    }
    printf("a pass over %d nodes in under %d ms: %s\n", TARGET_NODES, TARGET_MS,
           met ? "met" : "MISSED");
    return !met;
}
