#include "core/pool.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/image.h"
#include "core/pitstop.h"
#include "core/scale.h"

#define TRULY_IDLE_MS (5 * SECOND_MS)

G_GNUC_PRINTF(3, 4) static Obstacle because(Obstacle obstacle, char **why, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    *why = g_strdup_vprintf(format, args);
    va_end(args);
    return obstacle;
}

static Obstacle instance_obstacle(const Machine *machine, char **why)
{
    const Instance *instance = machine->instance;

    if (machine->ambiguity)
        return because(OBSTACLE_UNSAFE, why, "the mapping is ambiguous: %s", machine->ambiguity);
    if (instance->state == INSTANCE_CHANGING)
        return because(OBSTACLE_PASSING, why, "Azure is busy with its VM");
    if (!instance->running)
        return because(OBSTACLE_THEIRS, why, "its VM is not running");
    if (instance->protected_vm)
        return because(OBSTACLE_THEIRS, why, "its VM is protected from scale set actions");
    if (instance->own_model)
        return because(OBSTACLE_THEIRS, why, "its VM has a model of its own");
    if (!machine->node)
        return because(OBSTACLE_THEIRS, why, "no Slurm node has its address");
    return OBSTACLE_NONE;
}

Obstacle pool_obstacle(const World *world, const Machine *machine, bool take_over, int64_t now_ms,
                       char **why)
{
    const PitStop *stop = world_stop(world, machine->vm_id);
    const Berth *berth = scale_berth(world, machine->vm_id);
    const Node *node = machine->node;

    if (berth && berth->step == BERTH_CLOSING)
        return because(OBSTACLE_THEIRS, why, "it is being removed from its pool");
    /* A rollback, which takes over, is given even a held repair's node. */
    if (stop && stop->step == STEP_HELD && take_over && stop->purpose == PURPOSE_REPAIR &&
        !stop->closure.their_reason && stop->last_remedy)
        return because(OBSTACLE_REPAIR, why, "it is held: %s", stop->why);
    if (stop && stop->step == STEP_HELD)
        return because(OBSTACLE_THEIRS, why, "it is held: %s", stop->why);
    if (stop && stop->step == STEP_OPENED && stop->purpose == PURPOSE_REPAIR &&
        !stop->closure.their_reason)
        return because(OBSTACLE_REPAIR, why, "its repair has just ended");
    if (stop && stop->purpose == PURPOSE_REPAIR)
        return because(stop->closure.their_reason || breaker_is_open(world) ? OBSTACLE_THEIRS
                                                                            : OBSTACLE_REPAIR,
                       why, "it is being repaired: %s", stop->why);
    if (stop)
        return because(OBSTACLE_PASSING, why, "it is in a pit stop");

    Obstacle obstacle = instance_obstacle(machine, why);

    if (obstacle != OBSTACLE_NONE || !node)
        return obstacle;

    const Reservation *reservation = node_foreign_reservation(node, NULL, now_ms);

    if (!text_listed(node->partitions, machine->set->partition))
        return because(OBSTACLE_THEIRS, why, "it is not in partition %s", machine->set->partition);
    if ((node->drained || node->down) && !(take_over && node->reason_yields))
        return because(OBSTACLE_THEIRS, why, "it is %s (%s)", node->drained ? "drained" : "down",
                       node->reason);
    if (reservation)
        return because(OBSTACLE_THEIRS, why, "it is in reservation %s", reservation->name);
    if (!node->stays_up)
        return because(OBSTACLE_UNSAFE, why,
                       "Slurm's power saving could delete %s once it is closed", node->name);
    if (node->unfamiliar || (node->silent && !take_over))
        return because(OBSTACLE_PASSING, why, "its state is %s", node->state);
    return OBSTACLE_NONE;
}

typedef struct {
    Machine *machine;
    int64_t empty_by_ms;
} Ready;

static int compare_readiness(const void *left, const void *right)
{
    const Ready *a = left, *b = right;

    return (a->empty_by_ms > b->empty_by_ms) - (a->empty_by_ms < b->empty_by_ms);
}

/* The sort is stable, so machines that are alike stay in the world's order, by name. */
GPtrArray *pool_in_order(const World *world, const char *pool)
{
    g_autoptr(GArray) line = g_array_new(false, false, sizeof(Ready));
    GPtrArray *machines = g_ptr_array_new();

    EACH (Machine, machine, world->machines) {
        Ready ready = {machine, machine->node ? node_empty_by_ms(machine->node) : INT64_MAX};

        if (text_equal(machine->set->pool, pool))
            g_array_append_val(line, ready);
    }
    g_array_sort(line, compare_readiness);
    for (unsigned i = 0; i < line->len; i++)
        g_ptr_array_add(machines, g_array_index(line, Ready, i).machine);
    return machines;
}

int pool_budget(const World *world, const char *pool, Budget budget)
{
    int nodes = 0;

    EACH (const Machine, machine, world->machines)
        nodes += text_equal(machine->set->pool, pool) &&
                 (machine->node || world_stop(world, machine->vm_id));
    return budget_nodes(budget, nodes);
}

bool pool_stands_idle(const World *world, const Machine *machine)
{
    return machine->idle_since_ms &&
           world->slurm->asked_ms - machine->idle_since_ms >= TRULY_IDLE_MS;
}

bool pool_is_charged(const World *world, const PitStop *stop)
{
    bool may_run_jobs = stop->step == STEP_CLOSING || stop->step == STEP_OPENING;
    const Node *node = may_run_jobs ? pitstop_place(stop, world).node : NULL;

    return pitstop_uses_budget(stop) && !stop->waits && (!node || node_is_empty(node));
}

int pool_charged(const World *world, const char *pool)
{
    int charged = 0;

    EACH (const PitStop, stop, world->stops)
        charged += pool_is_charged(world, stop) && text_equal(stop->pool, pool);
    return charged;
}

int pool_closed(const World *world, const char *pool)
{
    int closed = 0;

    EACH (const PitStop, stop, world->stops)
        closed += text_equal(stop->pool, pool) && pitstop_uses_budget(stop);
    return closed;
}

int pool_held(const World *world, const char *pool)
{
    int held = 0;

    EACH (const PitStop, stop, world->stops)
        held += text_equal(stop->pool, pool) && stop->step == STEP_HELD && !stop->faulty;
    return held;
}

const char *pool_usual_image(const SetView *set, const char *except)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const char *usual = NULL;
    int most = 0;

    EACH (const Instance, instance, set->instances) {
        if (!instance->image || image_equal(instance->image, except))
            continue;

        int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, instance->image)) + 1;

        g_hash_table_insert(counts, instance->image, GINT_TO_POINTER(count));
        if (count > most) {
            most = count;
            usual = instance->image;
        }
    }
    return usual;
}

/* A model that already names the target was changed by hand, unless most instances follow it. */
const char *pool_fallback_image(const SetView *set, const char *target)
{
    const char *usual = pool_usual_image(set, NULL);

    return image_equal(set->model->image, target) && usual ? usual : set->model->image;
}
