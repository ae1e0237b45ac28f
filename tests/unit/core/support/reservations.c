/* The scheduler's part in a rollout's reservations and in ending long jobs. */
#include "parts.h"

static SimReservation *reservation_named(const Sim *sim, const char *name)
{
    EACH (SimReservation, reservation, sim->reservations) {
        if (text_equal(reservation->name, name))
            return reservation;
    }
    return NULL;
}

static bool holds(const SimReservation *reservation, const SimNode *node)
{
    return reservation->nodes >> node->number & 1;
}

bool sim_is_set_apart(const Sim *sim, const SimNode *node)
{
    EACH (const SimReservation, reservation, sim->reservations) {
        if (!reservation->start_ms && holds(reservation, node))
            return true;
    }
    return false;
}

int64_t sim_curfew_ms(const Sim *sim, const SimNode *node)
{
    int64_t curfew_ms = INT64_MAX;

    EACH (const SimReservation, reservation, sim->reservations) {
        if (reservation->start_ms && reservation->end_ms > sim->now_ms && holds(reservation, node))
            curfew_ms = MIN(curfew_ms, reservation->start_ms);
    }
    return curfew_ms;
}

static const char *reserve(Sim *sim, const Effect *effect)
{
    SimReservation *reservation = reservation_named(sim, effect->name);

    if (sim->refuses_reservations)
        return "Access/permission denied";
    if (!reservation) {
        reservation = g_new0(SimReservation, 1);
        g_strlcpy(reservation->name, effect->name, sizeof reservation->name);
        reservation->start_ms = effect->time_ms;
        reservation->end_ms = effect->time_ms ? effect->time_ms + effect->flags * MINUTE_MS
                                              : sim->now_ms + 1000 * DAY_MS;
        g_ptr_array_add(sim->reservations, reservation);
    }
    reservation->nodes = 0;
    EACH (const SimNode, node, sim->nodes) {
        g_assert_cmpint(node->number, <, 64);
        reservation->nodes |= (uint64_t)text_listed(effect->list, node->name) << node->number;
    }
    return NULL;
}

/* A job's id is its node's number. Its comment makes a repeated write do nothing. */
static void write_to_job(Sim *sim, const Effect *effect)
{
    SimNode *node = sim_node(sim, (int)g_ascii_strtoll(effect->name, NULL, 10));

    if (!node->job_ends_ms || node->job_started_ms != effect->time_ms)
        return;
    if (effect->kind == DO_WARN_JOB && !effect->text) {
        node->warned_ms = 0;
    } else if (effect->kind == DO_WARN_JOB && !node->warned_ms) {
        node->warned_ms = sim->now_ms;
    } else if (effect->kind == DO_SIGNAL_JOB && node->signals != effect->flags) {
        node->signals = effect->flags;
        node->signalled_ms = sim->now_ms;
    } else if (effect->kind == DO_EVICT_JOB || effect->kind == DO_END_JOB) {
        judge_job_end(sim, node);
        node->evicted_ms = sim->now_ms;
        node->job_ends_ms = 0;
        node->configuring = false;
    }
}

const char *reservations_write(Sim *sim, const Effect *effect)
{
    if (effect->kind == DO_RESERVE)
        return reserve(sim, effect);
    if (effect->kind != DO_UNRESERVE)
        write_to_job(sim, effect);
    else if (sim->refuses_reservations)
        return "Requested reservation is in use";
    else
        g_ptr_array_remove(sim->reservations, reservation_named(sim, effect->name));
    return NULL;
}

void reservations_show(const Sim *sim, Snapshot *snapshot)
{
    EACH (const SimReservation, reservation, sim->reservations) {
        Reservation *shown = g_new(Reservation, 1);

        *shown = (Reservation){
            g_strdup(reservation->name),         reservation->start_ms,
            .end_ms = reservation->end_ms,       .maintenance = reservation->start_ms != 0,
            .exclusive = !reservation->start_ms, .separates = !reservation->start_ms};
        g_ptr_array_add(snapshot->reservations, shown);
        EACH (const SimNode, node, sim->nodes) {
            if (node->joined && holds(reservation, node)) {
                g_ptr_array_add(snapshot_node(snapshot, node->name)->reservations, shown);
                shown->nodes++;
            }
        }
    }
    if (sim->wide_job) {
        WideJob *job = g_new(WideJob, 1);

        *job = (WideJob){g_strdup("99"), g_strdup("user1"), sim->wide_job};
        g_ptr_array_add(snapshot->wide_jobs, job);
    }
}

static bool has_our_doing_alone(const Sim *sim, const SimNode *node)
{
    return node->actual.exists && node->joined && node->number <= sim->setup.nodes &&
           !node->marks.drained && !node->marks.down && node->marks.power == POWER_ON &&
           !node->marks.down_asked;
}

/* A node that we have just reopened must share no side with an open node on another image. */
void judge_sides(Sim *sim, const SimNode *node)
{
    const Rollout *rollout = sim->world ? sim->world->rollout : NULL;

    if (!rollout || !rollout_is_live(rollout) || !rollout->separates || rollout->ending ||
        sim->refuses_reservations || !node->wipes || !has_our_doing_alone(sim, node))
        return;
    EACH (const SimNode, other, sim->nodes) {
        /* A managed node lacks a machine while it powers up or down, when jobs may mix images. */
        bool may_be_unseen =
            !world_machine_of_node(sim->world, other->name) &&
            (sim->setup.managed ||
             sim->now_ms - MAX(other->joined_ms, sim_away_until_ms(sim)) <= ARRIVAL_GRACE_MS);

        if (has_our_doing_alone(sim, other) && !may_be_unseen && !slurm_is_fenced(&other->marks) &&
            (other->disk.image == NEW_IMAGE) != (node->disk.image == NEW_IMAGE) &&
            sim_is_set_apart(sim, other) == sim_is_set_apart(sim, node))
            sim_breach(sim, "a job could mix the images of %s and %s", node->name, other->name);
    }
}
