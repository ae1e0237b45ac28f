/* Proving an image on two nodes before the rest get it.
 *
 * Canaries stay closed at their gate until a job has run across two nodes, for some faults show
 * only then. With a budget of one, the first is tried with a node that is still in service on the
 * old image, as users' jobs would try it, and the second with the first.
 */
#include "core/rollout_parts.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/health.h"
#include "core/image.h"
#include "core/pool.h"
#include "core/scale.h"

static bool is_at_work_behind_gate(const Rollout *rollout, const PitStop *stop)
{
    return rollout_owns(rollout, stop) && stop->gated && !pitstop_is_parked(stop);
}

/* A node in service to share the job: on the same image if possible, then in the same set. */
static const Machine *choose_partner(const Rollout *rollout, const PitStop *stop, const Pass *pass)
{
    g_autoptr(GPtrArray) machines = pool_in_order(pass->world, rollout->pool);
    const Machine *partner = NULL;
    int best = -1;

    EACH (const Machine, machine, machines) {
        const PitStop *other = world_stop(pass->world, machine->vm_id);
        const Node *node = machine->node;
        int score = 2 * image_equal(machine->instance->image, stop->image) +
                    (machine->set == world_set(pass->world, stop->set));

        if (!node || (other && other->step != STEP_OPENED) || node->drained || node->down ||
            node->silent || node->unfamiliar ||
            node_foreign_reservation(node, NULL, pass->now_ms) ||
            !text_listed(node->partitions, machine->set->partition))
            continue;
        if (stop->purpose == PURPOSE_RESTORE &&
            image_equal(machine->instance->image, rollout->image))
            continue;
        if (score > best) {
            best = score;
            partner = machine;
        }
    }
    return partner;
}

static PitStop *ready_stop_of(const Rollout *rollout, const World *world, const char *node)
{
    EACH (PitStop, stop, world->stops) {
        if (text_equal(stop->node, node) && is_at_work_behind_gate(rollout, stop) &&
            stop->step == STEP_READY && stop->order == ORDER_NONE && !stop->missing_ms)
            return stop;
    }
    return NULL;
}

static void begin_pair(Rollout *rollout, Pass *pass)
{
    PitStop *ready[CANARIES] = {NULL};

    EACH (PitStop, stop, pass->world->stops) {
        if (!is_at_work_behind_gate(rollout, stop))
            continue;
        if (stop->step != STEP_READY || stop->order != ORDER_NONE || stop->missing_ms)
            return;
        if (!ready[0] || !ready[1])
            ready[ready[0] ? 1 : 0] = stop;
    }
    if (!ready[0])
        return;

    const Machine *partner = ready[1] ? NULL : choose_partner(rollout, ready[0], pass);
    char *nodes[] = {ready[0]->node,
                     ready[1]  ? ready[1]->node
                     : partner ? partner->node->name
                               : NULL,
                     NULL};

    if (text_listed(rollout->waivers, CHECK_PAIR) || !nodes[1]) {
        ready[0]->gated = false;
        pass_note(pass, "pair", nodes[0], "no job across two nodes: %s",
                  nodes[1] ? "it is waived" : "no other node is in service");
        return;
    }
    row_set_list(&rollout->pair_nodes, nodes);
    pass_note(pass, "pair", NULL, "running a job across %s and %s", nodes[0], nodes[1]);
}

static bool is_on(const World *world, const char *node_name, const char *image)
{
    const Machine *machine = world_machine_of_node(world, node_name);

    return machine && image_equal(machine->instance->image, image);
}

/* A partner that somebody has closed, reserved or removed says nothing about the image. */
static bool has_lost_partner(const Rollout *rollout, const Pass *pass)
{
    const Node *node = snapshot_node(pass->world->slurm, rollout->pair_nodes[1]);

    if (ready_stop_of(rollout, pass->world, rollout->pair_nodes[1]))
        return false;
    return !node || !world_machine_of_node(pass->world, node->name) || node->drained ||
           node->down || node_foreign_reservation(node, NULL, pass->now_ms);
}

static void follow_pair(Rollout *rollout, Pass *pass)
{
    const World *world = pass->world;
    char **nodes = rollout->pair_nodes;
    PitStop *stops[] = {ready_stop_of(rollout, world, nodes[0]),
                        ready_stop_of(rollout, world, nodes[1])};
    g_autofree char *why = NULL;

    if (!stops[0] || has_lost_partner(rollout, pass)) {
        g_clear_pointer(&rollout->pair_nodes, g_strfreev);
        return;
    }
    /* The site's own job may rightly fail across two images. */
    bool alike = is_on(world, nodes[1], stops[0]->image);
    ProbeState state = probe_next(&rollout->pair, rollout->row.id,
                                  &(Effect){.node = nodes[0],
                                            .set = stops[0]->set,
                                            .text = stops[0]->closure.fence,
                                            .list = nodes,
                                            .flags = alike ? WITH_SITE_SCRIPT : 0},
                                  pass, &why);

    if (state == PROBE_PASSED) {
        pass_note(pass, "pair", NULL, "the job across %s and %s passed", nodes[0], nodes[1]);
        rollout->paired |= alike && image_equal(stops[0]->image, rollout->image);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(stops) && stops[i]; i++) {
        if (state == PROBE_FAILED)
            pitstop_fail(stops[i], pass, CHECK_PAIR, "with %s: %s", nodes[1 - i], why);
        else if (state == PROBE_PASSED)
            stops[i]->gated = false;
        else
            text_setf(&stops[i]->why, "in a job with %s: %s", nodes[1 - i], why);
    }
    if (state >= PROBE_PASSED)
        g_clear_pointer(&rollout->pair_nodes, g_strfreev);
}

/* Somebody else may claim a canary while it waits at the gate. */
static void park_claimed(const Rollout *rollout, Pass *pass)
{
    EACH (PitStop, stop, pass->world->stops) {
        const Node *node = snapshot_node(pass->world->slurm, stop->node);

        if (node && is_at_work_behind_gate(rollout, stop) && stop->step == STEP_READY)
            stop->unprobed = closure_foreign_mark(&stop->closure, node, pass);
    }
}

void canary_run_pair(Rollout *rollout, Pass *pass)
{
    /* A canary that somebody else has closed can run no job. It waits for the others' word. */
    bool word_is_in =
        rollout->paired || rollout->halt == HALT_CANCELLED || rollout->phase != PHASE_CANARY;

    if (!probe_has_started(&rollout->pair, pass))
        park_claimed(rollout, pass);
    EACH (PitStop, stop, pass->world->stops) {
        if (rollout_owns(rollout, stop) && !is_at_work_behind_gate(rollout, stop) && word_is_in &&
            (rollout->phase != PHASE_ROLLBACK || stop->purpose == PURPOSE_RESTORE))
            stop->gated = false;
    }
    if (!rollout->pair_nodes && probe_clear(&rollout->pair, "", pass))
        begin_pair(rollout, pass);
    if (rollout->pair_nodes)
        follow_pair(rollout, pass);
}

static void await_approval(Rollout *rollout, Pass *pass, const char *why)
{
    rollout_enter(rollout, pass, PHASE_APPROVAL, why);
    rollout->idle = !rollout->auto_approve;
}

/* A reservation may last for weeks, and its node is still charged to the budget. */
static void pause_if_parked(Rollout *rollout, Pass *pass)
{
    const World *world = pass->world;

    if (pool_closed(world, rollout->pool) < pool_budget(world, rollout->pool, rollout->budget))
        return;
    EACH (const PitStop, stop, world->stops) {
        if (!rollout_owns(rollout, stop) || !pitstop_is_parked(stop) || !pitstop_uses_budget(stop))
            continue;

        g_autofree char *trouble =
            g_strdup_printf("canary %s cannot be tested, and the budget allows no other: %s",
                            stop->node, stop->unprobed);

        rollout_halt(rollout, pass, HALT_PAUSED, trouble);
    }
}

void canary_next(Rollout *rollout, Pass *pass)
{
    const World *world = pass->world;
    int proven = members_in_state(rollout, world, MEMBER_UPGRADED), under_way = 0, working = 0;
    bool tested = rollout->paired || text_listed(rollout->waivers, CHECK_PAIR);

    EACH (const PitStop, stop, world->stops) {
        bool released = rollout_owns(rollout, stop) && !stop->gated;

        under_way +=
            is_at_work_behind_gate(rollout, stop) || (released && stop->step == STEP_READY);
        working += released && pitstop_is_working(stop);
    }
    int wanted = MAX(CANARIES - proven, !tested && under_way == 0) - under_way;
    Admission admission =
        members_admit(rollout, pass, MEMBER_WAITING, rollout->pair_nodes ? 0 : wanted);

    if (under_way + working + admission.started == 0 && wanted > 0 && admission.remaining > 0)
        pause_if_parked(rollout, pass);
    if (rollout->halt != HALT_NONE)
        return;
    text_setf(&rollout->why, "trying %s on the first nodes", image_version(rollout->image));
    if (under_way + working + admission.started > 0 || (wanted > 0 && admission.remaining > 0))
        return;
    if (wanted > 0 && scale_owes_canaries(world, rollout->pool)) {
        text_set(&rollout->why, "starting nodes to serve as canaries");
        return;
    }

    if (proven == 0 && members_in_state(rollout, world, MEMBER_CURRENT) == 0) {
        /* Only a person may put an image that nothing has run into the model. */
        rollout->auto_approve &= rollout->members->len == 0 && world->supplies->len == 0;
        await_approval(rollout, pass, "no node could serve as a canary, so the image is untested");
    } else if (rollout->soak_ms > 0 && proven > 0) {
        g_autofree char *length = duration_format(rollout->soak_ms);
        g_autofree char *why = g_strdup_printf("the canaries run users' jobs for %s", length);

        rollout_enter(rollout, pass, PHASE_SOAK, why);
    } else {
        await_approval(rollout, pass,
                       proven > 0 ? "the canary passed" : "no node needs a pit stop");
    }
}

/* What has gone wrong with a soaking canary, or NULL. *sure is cleared while we do not know. */
static char *soak_failure(const Rollout *rollout, Machine *machine, Pass *pass, bool *sure)
{
    const Node *node = machine->node;
    int64_t end_ms = rollout->since_ms + rollout->soak_ms;

    if (node && (node->drained || node->down) && node->reason_yields)
        return g_strdup_printf("it went out of service (%s)", node->reason);
    if (pass->now_ms < end_ms)
        return NULL;

    const Guest *guest = pass_visit(
        pass, machine, end_ms,
        &(Effect){.flags = WITH_CHECKS, .image = rollout->image, .text = rollout->kernel});
    const Check *check = guest ? guest_check(guest, CHECK_FAILED, rollout->waivers) : NULL;

    if (guest && !check)
        check = guest_check(guest, CHECK_PENDING, rollout->waivers);
    if (guest && !guest->error && !check)
        return NULL;
    *sure = false;
    if (!guest || guest->asked_ms < end_ms + pass->world->timing.outcome_grace_ms)
        return NULL;
    return check ? g_strdup_printf("%s: %s", check->name, check->detail)
                 : g_strdup(guest->error->cause);
}

void canary_soak(Rollout *rollout, Pass *pass)
{
    bool sure = pass->now_ms >= rollout->since_ms + rollout->soak_ms;
    const Node *closed = NULL;

    EACH (const Member, member, rollout->members) {
        Machine *machine = world_machine(pass->world, member->vm_id);
        const PitStop *stop = world_stop(pass->world, member->vm_id);
        const Health *health = health_find(pass->world, member->vm_id);
        /* A repair may have taken it since, and would hide that. */
        bool upset = health && health->upset_ms >= rollout->since_ms;

        if (!machine || member->state != MEMBER_UPGRADED ||
            (stop && stop->step != STEP_OPENED && !upset))
            continue;

        g_autofree char *failure =
            upset ? g_strdup(health->upset) : soak_failure(rollout, machine, pass, &sure);

        if (failure) {
            g_autofree char *trouble =
                g_strdup_printf("%s failed during the soak: %s", member->name, failure);

            rollout_turn_round(rollout, pass, true, trouble);
            rollout->blames_only_nodes = false;
            return;
        }
        if (machine->node && (machine->node->drained || machine->node->down))
            closed = machine->node;
    }
    if (sure && closed) {
        g_autofree char *why =
            g_strdup_printf("the soak is over, but somebody has closed canary %s (%s)",
                            closed->name, closed->reason);

        rollout->auto_approve = false;
        await_approval(rollout, pass, why);
    } else if (sure) {
        await_approval(rollout, pass, "the canary passed, and so did the soak");
    }
}
