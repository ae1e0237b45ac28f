/* Taking a node that is up out of its pool: a pit stop closes and empties it, and Slurm powers it
 * down. One that is merely idle needs only the last. */
#include "core/scale_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/repair.h"

char **scale_lingering(const World *world, const char *pool, char *const *names)
{
    g_autoptr(GHashTable) staying = g_hash_table_new(g_str_hash, g_str_equal);
    char **lingering = NULL;

    for (; names && *names; names++)
        g_hash_table_add(staying, *names);
    EACH (const Berth, berth, world->berths) {
        if (!berth_is_in_service(berth) || g_hash_table_contains(staying, berth->node))
            continue;

        const SetView *set = world_set(world, berth->set);

        if (set && text_equal(set->pool, pool))
            text_append(&lingering, berth->node);
    }
    return lingering;
}

/* A pool that is being terminated has nothing left to protect. */
static bool has_room(const Yard *yard)
{
    return estate_is_emptying(yard->world->estate, yard->set->pool) ||
           repair_has_room(yard->world, yard->set);
}

static void end_doomed_jobs(Berth *berth, Yard *yard, const Node *node)
{
    const Estate *estate = yard->world->estate;
    bool forced = estate_state(estate) >= CLUSTER_TERMINATING && estate->forced;
    Pass *pass = yard->pass;

    if (pass->now_ms - berth->troubled_ms < yard->world->timing.slurm_poll_ms)
        return;
    EACH (const Job, job, node->jobs) {
        if ((forced || text_listed(berth->doomed_jobs, job->id)) &&
            !text_equal(job->state, "completing")) {
            pass_emit(pass, &(Effect){DO_END_JOB, .name = job->id, .time_ms = job->start_ms});
            berth->troubled_ms = pass->now_ms;
        }
    }
}

/* A node that runs jobs costs the budget nothing, so it is closed at once, without a place. */
static void begin_removal(Berth *berth, Yard *yard, const Node *node)
{
    const Machine *machine = world_machine(yard->world, berth->vm_id);
    bool busy = !node_is_empty(node);

    if (!machine || !machine->node || world_stop(yard->world, berth->vm_id))
        return;
    if (busy || has_room(yard))
        pitstop_begin(yard->pass, machine, berth->row.id, PURPOSE_REMOVE, machine->instance->image,
                      NULL)
            ->unplaced = busy;
    else
        text_set(&berth->why, "it is to be removed; waiting for a place in the budget");
}

/* Once it is empty it needs a place, or goes back to work until there is one. */
static void follow_removal(Berth *berth, Yard *yard, const Node *node, PitStop *stop)
{
    text_set(&berth->why, stop->why);
    if (stop->step == STEP_LEAVING)
        berth_enter(berth, yard->pass, BERTH_STOPPING, "Slurm is asked to power it down");
    else if (stop->step != STEP_CLOSING)
        return;
    else if (stop->unplaced && node_is_empty(node) && has_room(yard))
        stop->unplaced = false;
    else if (stop->unplaced && node_is_empty(node))
        stop->order = ORDER_WITHDRAW;
    else if (closure_is_shut(&stop->closure, node))
        end_doomed_jobs(berth, yard, node);
}

/* One that cannot be reopened as it was goes all the same, and its name gets a new VM. */
static bool is_reprieved(Berth *berth, Yard *yard, PitStop *removal)
{
    if (!g_hash_table_contains(yard->names, berth->node))
        return false;
    g_clear_pointer(&berth->doomed_jobs, g_strfreev);
    if (!removal || removal->step >= STEP_HELD)
        berth_enter(berth, yard->pass, BERTH_UP, "it is to stay after all");
    else if (pitstop_can_withdraw(removal))
        removal->order = ORDER_WITHDRAW;
    else
        return false;
    return true;
}

void berth_close(Berth *berth, Yard *yard, const Node *node)
{
    PitStop *stop = yard_stop(yard, berth->node);
    PitStop *removal = stop && stop->purpose == PURPOSE_REMOVE ? stop : NULL;

    if (berth_mourn(berth, yard, node) || is_reprieved(berth, yard, removal))
        return;
    if ((removal || !stop) && node_is_off(node) && node_is_empty(node))
        berth_enter(berth, yard->pass, BERTH_STOPPING, "it is powered down already");
    else if (!stop)
        begin_removal(berth, yard, node);
    else if (stop->step == STEP_HELD || (!removal && stop->step == STEP_CLOSING))
        pitstop_turn_to_removal(stop, yard->pass, berth->row.id);
    else if (removal)
        follow_removal(berth, yard, node, removal);
    else
        text_set(&berth->why, "waiting for its pit stop to end");
}

/* Slurm does not power a node down under a job, so one that slips in here comes to no harm. */
void berth_stop(Berth *berth, Yard *yard, const Node *node)
{
    PitStop *stop = yard_stop(yard, berth->node);
    bool stays = g_hash_table_contains(yard->names, berth->node);

    if (node_is_off(node) || node->powering_up) {
        if (stop)
            pitstop_lose(stop, yard->pass, "it has left its pool");
        berth_let_go(berth, yard->pass, "Slurm has powered it down");
    } else if (!node_is_empty(node) ||
               (stop ? stop->step != STEP_LEAVING : stays && node_is_claimed(node))) {
        berth_enter(berth, yard->pass, stop ? BERTH_CLOSING : BERTH_UP, "it is in use after all");
    } else if (!node->powering_down) {
        yard_write(yard, DO_POWER_DOWN, node, NULL);
    }
}
