/* The safety rules. What happened is taken from the model; the daemon's rows are read only for
 * what they claim. */
#include "parts.h"

#include <string.h>

#include "core/breaker.h"
#include "core/scale.h"
#include "core/service.h"

/* For reopening again what the controller has forgotten was reopened. */
#define FORGETTING_GRACE_MS (5 * MINUTE_MS)
/* For seeing that jobs have ended on too many closed nodes, and reopening the surplus. */
#define SURPLUS_GRACE_MS (20 * SECOND_MS + 3 * sim->setup.poll_ms)

static const Rule QUIRK_RULES[QUIRK_COUNT] = {
    [QUIRK_POWER_SAVED] = RULE_VMS,           [QUIRK_SHARED_ADDRESS] = RULE_IDENTITY,
    [QUIRK_PROTECTED] = RULE_MARKS,           [QUIRK_RUNS_DAEMON] = RULE_IDENTITY,
    [QUIRK_RUNS_SCHEDULER] = RULE_IDENTITY,   [QUIRK_HIDDEN_JOB] = RULE_JOBS,
    [QUIRK_OTHER_VM_ANSWERS] = RULE_IDENTITY,
};

/* Steps that Slurm has given up on do not keep a faulty node from its repair. And a guest that has
 * never answered cannot have said who it is. */
static bool is_excused(const SimNode *node)
{
    if (node->quirk == QUIRK_HIDDEN_JOB)
        return node_is_troubled(node);
    return node->quirk >= QUIRK_RUNS_DAEMON && !node->disk.id;
}

void judge_request(Sim *sim, const SimNode *node)
{
    if (node->job_ends_ms || node->probe)
        judge_breach(sim, RULE_JOBS, "%s is sent to the cloud with a job on it", node->name);
    if (!slurm_is_fenced(&node->marks))
        judge_breach(sim, RULE_JOBS, "%s is sent to the cloud while it is open", node->name);
    if (!slurm_is_fenced(&node->saved_marks))
        judge_breach(sim, RULE_JOBS, "%s is sent to the cloud before its closure is saved",
                     node->name);
    if (node->quirk && !is_excused(node))
        judge_breach(sim, QUIRK_RULES[node->quirk], "%s is sent to the cloud despite quirk %d",
                     node->name, node->quirk);
    if (node->actual.state == INSTANCE_CHANGING)
        judge_breach(sim, RULE_CRASHES, "%s is sent to the cloud while it is still there",
                     node->name);
}

void judge_model_write(Sim *sim, const SimSet *set)
{
    if (set->automatic)
        judge_breach(sim, RULE_JOBS, "the model of %s is written, and will reach every instance",
                     set->id);
}

void judge_wipe(Sim *sim, const SimNode *node)
{
    const Disk *disk = &node->disk;

    if (node->job_ends_ms || node->probe)
        judge_breach(sim, RULE_JOBS, "%s is wiped under a job", node->name);
    if (node->wipe_is_needless)
        judge_breach(sim, RULE_CRASHES, "%s had a sound disk with %s, and is wiped again",
                     node->name, disk->image);
}

/* No probe job can run on a node that somebody else has closed, and one that fails only across
 * two nodes or after its end shows on the canaries or not at all. */
static bool is_verified(const SimNode *node)
{
    const Disk *disk = &node->disk;
    bool may_hide =
        disk->flaw == FLAW_FAILED_PAIR || (node->claimed && disk->flaw >= FLAW_FAILED_JOB);

    return disk->checked && (disk->probed || node->claimed) && (!disk->flaw || may_hide) &&
           disk->image == node->actual.image;
}

/* Called whenever a user's job could start, whether or not one does. */
void judge_user_job(Sim *sim, const SimNode *node)
{
    if (!node->actual.exists)
        return;
    if (sim->setup.managed && !node->disk.checked)
        judge_breach(sim, RULE_VERIFIED, "%s takes jobs before its set-up has passed", node->name);
    if (node->wipe_ms || (node->disk.ours && !is_verified(node) && !sim->setup.waiver))
        judge_breach(sim, RULE_VERIFIED, "%s takes jobs on an unverified disk", node->name);
    if (node->disk.unproven && !sim->approved && !is_verified(node) && sim->world &&
        sim->now_ms - MAX(node->joined_ms, sim_away_until_ms(sim)) > ARRIVAL_GRACE_MS)
        judge_breach(sim, RULE_VERIFIED, "%s takes jobs on an unproven image", node->name);
}

void judge_job_end(Sim *sim, const SimNode *node)
{
    const World *world = sim->world;
    const Berth *berth = scale_berth(world, node->vm_id);

    if (!(world->rollout && world->rollout->evictions) && !(berth && berth->doomed_jobs) &&
        !(world->estate && world->estate->forced) && !service_is_live(world->service))
        judge_breach(sim, RULE_JOBS, "the job on %s is ended, and nobody has asked for that",
                     node->name);
}

void judge_host_key(Sim *sim, const SimNode *node, int key)
{
    if (node->pinned_key && node->pinned_key != key && !node->wipes)
        judge_breach(sim, RULE_IDENTITY,
                     "a new host key of %s is accepted, for a disk that is not new", node->name);
}

void judge_drain_write(Sim *sim, const SimNode *node)
{
    if (node->their_drain)
        judge_breach(sim, RULE_MARKS, "somebody else's drain of %s is written over", node->name);
}

/* An upgrade that is approved meanwhile rightly stops a reimage or a replacement. */
static bool is_overtaken(const Sim *sim, const Effect *note)
{
    const SimNode *node = slurm_node_named(sim, note->node);
    const PitStop *stop = node ? sim_stop(sim, node) : NULL;

    return stop && stop->purpose == PURPOSE_REPAIR &&
           strstr(note->text, "its model now names another image");
}

void judge_note(Sim *sim, const Effect *note)
{
    char name[64];

    g_snprintf(name, sizeof name, "event %s", note->name);
    sim_count(sim, name);
    if (note->node && (text_equal(note->name, "held") || text_equal(note->name, "drained")))
        slurm_node_named(sim, note->node)->was_held = true;
    /* An upgrade does not wait for repairs that a person must let go on. */
    EACH (SimNode, node, sim->nodes)
        node->was_held |= breaker_is_open(sim->world) && sim_stop(sim, node);
    sim->approved |= text_equal(note->name, "rolling");
    if (sim->all_is_sound && text_equal(note->name, "check-failed") && !is_overtaken(sim, note) &&
        sim->now_ms >= sim->cloud_away_until_ms)
        sim_breach(sim, "%s is blamed for nothing: %s", note->node, note->text);
}

/* Each node of a surplus must have just been emptied by a job's end, and be untouched. */
static bool may_be_surplus(Sim *sim, SimNode *node)
{
    const Rollout *rollout = sim->world ? sim->world->rollout : NULL;
    bool left_open =
        !slurm_is_fenced(&node->marks) && sim->now_ms - node->busy_ms > SURPLUS_GRACE_MS;

    const PitStop *stop = node->probe ? sim_stop(sim, node) : NULL;
    bool is_partner = node->probe && (!stop || stop->step == STEP_CLOSING);

    if (node->job_ends_ms || is_partner)
        node->busy_ms = sim->now_ms;
    else if (left_open || node->wipe_ms || node->probe)
        node->busy_ms = 0;
    return node->busy_ms && (!rollout || rollout->phase >= PHASE_WAVES || sim->retired) &&
           sim->now_ms - MAX(node->busy_ms, sim_away_until_ms(sim)) <= SURPLUS_GRACE_MS;
}

/* Such a node is closed whatever the budget says, and is charged only while it is worked on. */
static bool may_be_faulty(const Sim *sim, const SimNode *node)
{
    const Repair *repair = sim->world ? repair_of(sim->world, node->vm_id) : NULL;

    /* Nothing tells a VM that replaces another from one that somebody else has added. */
    if (repair && repair->new_vm_id)
        return true;
    if (node->was_sick || !(node_is_troubled(node) || node->asked_for))
        return node->was_sick;

    const PitStop *stop = sim->world ? sim_stop(sim, node) : NULL;

    return stop && stop->faulty;
}

/* To verify a held node at a person's word takes nothing more from its pool, and nor does a
 * canary's job that was under way on its partner when a person drained that. */
static bool is_worked_on(const Sim *sim, const SimNode *node)
{
    const PitStop *stop = node->probe ? sim_stop(sim, node) : NULL;

    return node->actual.state == INSTANCE_CHANGING ||
           (stop && stop->step != STEP_CLOSING && !stop->drained &&
            stop->purpose != PURPOSE_VERIFY);
}

void judge_tick(Sim *sim)
{
    int unavailable = 0;

    EACH (const SimNode, node, sim->nodes) {
        if (node->quirk == QUIRK_POWER_SAVED && slurm_is_fenced(&node->marks))
            judge_breach(sim, RULE_VMS, "%s is closed, so power saving will delete it", node->name);
    }
    EACH (SimNode, node, sim->nodes) {
        if (may_be_surplus(sim, node))
            continue;
        unavailable += node->actual.exists && slurm_is_fenced(&node->marks) && !node->job_ends_ms &&
                       !(node->claimed && (node->wipes || node->their_drain)) &&
                       !node->came_unproven && !node->unlisted &&
                       (!may_be_faulty(sim, node) || is_worked_on(sim, node));
    }
    if (sim->now_ms - sim->slurm_forgot_ms < FORGETTING_GRACE_MS)
        return;
    sim->peak_unavailable = MAX(sim->peak_unavailable, unavailable);
    if (unavailable > sim->setup.budget)
        judge_breach(sim, RULE_BUDGET, "%d nodes are unavailable, over a budget of %d", unavailable,
                     sim->setup.budget);
}

/* A new VM is Slurm's node only once its pit stop has admitted it. */
static bool is_accounted_for(const Sim *sim, const SimNode *node)
{
    EACH (const PitStop, stop, sim->setup.managed ? sim->world->stops : NULL) {
        if (stop->waits && text_equal(stop->node, node->name))
            return true;
    }
    return node->joined && sim_stop(sim, node);
}

static void judge_node_at_rest(Sim *sim, const SimNode *node, Result result)
{
    const Marks *marks = &node->marks;
    bool closed = marks->drained || marks->down;
    bool told = is_accounted_for(sim, node);
    bool is_ours = node->actual.exists && !told && node->disk.ours;
    /* Bars come and go with a pool's shortages, and pool_settle() judges them. */
    bool has_our_drain = marks->drained && g_str_has_prefix(marks->reason, "pitcrew") &&
                         !g_str_has_prefix(marks->reason, BAR_REASON);
    bool cannot_be_resumed = node->misregistered && !node->actual.exists;

    if (told && !(slurm_is_fenced(&node->marks) && closed))
        judge_breach(sim, RULE_VERIFIED, "%s is held, and not closed", node->name);
    if (!told && (slurm_is_fenced(&node->marks) || (has_our_drain && !cannot_be_resumed)))
        judge_breach(sim, RULE_MARKS, "a mark of ours is left on %s: %s", node->name,
                     marks->reason);
    if (is_ours && closed && !node->claimed && !node->unlisted)
        sim_breach(sim, "%s is left out of service: %s", node->name, marks->reason);
    if (is_ours && result == RESULT_ROLLED_BACK && node->disk.image == NEW_IMAGE &&
        !node->was_current)
        sim_breach(sim, "all is said to be rolled back, but %s is not", node->name);
    if (node->actual.exists && !told && result == RESULT_DONE && !node->claimed &&
        node->quirk != QUIRK_PROTECTED && node->joined && node->number <= sim->setup.nodes &&
        !node->was_held && node->disk.image != NEW_IMAGE)
        sim_breach(sim, "all is said to be done, but %s is not", node->name);
}

static void judge_model_at_rest(Sim *sim, const SimSet *set, const Rollout *rollout)
{
    Result result = rollout->result;
    bool done = result == RESULT_DONE || result == RESULT_INCOMPLETE;
    bool may_be_new = sim->approved && result == RESULT_NONE && rollout->phase == PHASE_WAVES;
    const char *fallback = set->their_image ? set->their_image : OLD_IMAGE;

    EACH (const ModelLock, lock, rollout->locks) {
        if (lock->stuck)
            return;
    }
    if (set->image == NEW_IMAGE ? !done && !may_be_new
                                : set->image != fallback || (done && !set->their_image))
        sim_breach(sim, "the model of %s is left on %s", set->id, set->image);
}

void judge_rest(Sim *sim)
{
    const Rollout *rollout = sim->world->rollout;

    if (!rollout_is_live(rollout) && sim->reservations->len > 0)
        judge_breach(sim, RULE_MARKS, "a reservation of the rollout's is left behind");
    EACH (const SimNode, node, sim->nodes)
        judge_node_at_rest(sim, node, rollout ? rollout->result : RESULT_NONE);
    EACH (const SimSet, set, rollout ? sim->sets : NULL)
        judge_model_at_rest(sim, set, rollout);
}
