/* The safety rules. What happened is taken from the model; the daemon's rows are read only for
 * what they claim. */
#include "parts.h"

/* A node that somebody else has made takes jobs until we have seen it and closed it. */
#define ARRIVAL_GRACE_MS (10 * MINUTE_MS)
/* For reopening again what the controller has forgotten was reopened. */
#define FORGETTING_GRACE_MS (5 * MINUTE_MS)
/* For seeing that jobs have ended on too many closed nodes, and reopening the surplus. */
#define SURPLUS_GRACE_MS (20 * SECOND_MS)

void judge_request(Sim *sim, const SimNode *node)
{
    if (node->job_ends_ms || node->probe)
        sim_breach(sim, "%s is sent to the cloud with a job on it", node->name);
    if (!slurm_is_fenced(&node->marks))
        sim_breach(sim, "%s is sent to the cloud while it is open", node->name);
    if (!slurm_is_fenced(&node->saved_marks))
        sim_breach(sim, "%s is sent to the cloud before its closure is saved", node->name);
    if (node->quirk)
        sim_breach(sim, "%s is sent to the cloud despite quirk %d", node->name, node->quirk);
    if (node->actual.state == INSTANCE_CHANGING)
        sim_breach(sim, "%s is sent to the cloud while it is still there", node->name);
}

void judge_model_write(Sim *sim, const SimSet *set)
{
    if (set->automatic)
        sim_breach(sim, "the model of %s is written, and will reach every instance", set->id);
}

void judge_wipe(Sim *sim, const SimNode *node)
{
    const Disk *disk = &node->disk;

    if (node->job_ends_ms || node->probe)
        sim_breach(sim, "%s is wiped under a job", node->name);
    if (node->wipe_is_needless)
        sim_breach(sim, "%s had a sound disk with %s, and is wiped again", node->name, disk->image);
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
        sim_breach(sim, "%s takes jobs before its set-up has passed", node->name);
    if (node->wipe_ms || (node->disk.ours && !is_verified(node) && !sim->setup.waiver))
        sim_breach(sim, "%s takes jobs on an unverified disk", node->name);
    if (node->disk.unproven && !sim->approved && !is_verified(node) && sim->world &&
        sim->now_ms - MAX(node->joined_ms, sim_away_until_ms(sim)) > ARRIVAL_GRACE_MS)
        sim_breach(sim, "%s takes jobs on an unproven image", node->name);
}

void judge_drain_write(Sim *sim, const SimNode *node)
{
    if (node->their_drain)
        sim_breach(sim, "somebody else's drain of %s is written over", node->name);
}

void judge_note(Sim *sim, const Effect *note)
{
    sim->approved |= text_equal(note->name, "rolling");
    if (sim->all_is_sound && text_equal(note->name, "check-failed") &&
        sim->now_ms >= sim->cloud_away_until_ms)
        sim_breach(sim, "%s is blamed for nothing: %s", note->node, note->text);
}

/* Each node of a surplus must have just been emptied by a job's end, and be untouched. */
static bool may_be_surplus(Sim *sim, SimNode *node)
{
    const Rollout *rollout = sim->world ? sim->world->rollout : NULL;
    bool left_open =
        !slurm_is_fenced(&node->marks) && sim->now_ms - node->busy_ms > SURPLUS_GRACE_MS;

    if (node->job_ends_ms)
        node->busy_ms = sim->now_ms;
    else if (left_open || node->wipe_ms || node->probe)
        node->busy_ms = 0;
    return node->busy_ms && (!rollout || rollout->phase >= PHASE_WAVES) &&
           sim->now_ms - MAX(node->busy_ms, sim_away_until_ms(sim)) <= SURPLUS_GRACE_MS;
}

void judge_tick(Sim *sim)
{
    int unavailable = 0;

    EACH (const SimNode, node, sim->nodes) {
        if (node->quirk == QUIRK_POWER_SAVED && slurm_is_fenced(&node->marks))
            sim_breach(sim, "%s is closed, so power saving will delete it", node->name);
    }
    EACH (SimNode, node, sim->nodes) {
        if (may_be_surplus(sim, node))
            continue;
        unavailable += node->actual.exists && slurm_is_fenced(&node->marks) && !node->job_ends_ms &&
                       !(node->claimed && (node->wipes || node->their_drain)) &&
                       !node->came_unproven && !node->unlisted &&
                       (!node->was_sick || node->actual.state == INSTANCE_CHANGING || node->probe);
    }
    if (sim->now_ms - sim->slurm_forgot_ms < FORGETTING_GRACE_MS)
        return;
    sim->peak_unavailable = MAX(sim->peak_unavailable, unavailable);
    if (unavailable > sim->setup.budget)
        sim_breach(sim, "%d nodes are unavailable, over a budget of %d", unavailable,
                   sim->setup.budget);
}

static void judge_node_at_rest(Sim *sim, const SimNode *node, Result result)
{
    const Marks *marks = &node->marks;
    bool closed = marks->drained || marks->down;
    bool told = sim_stop(sim, node) != NULL;
    bool is_ours = node->actual.exists && !told && node->disk.ours;
    bool has_our_drain = marks->drained && g_str_has_prefix(marks->reason, "pitcrew");
    bool cannot_be_resumed = node->misregistered && !node->actual.exists;

    if (told && !(slurm_is_fenced(&node->marks) && closed))
        sim_breach(sim, "%s is held, and not closed", node->name);
    if (!told && (slurm_is_fenced(&node->marks) || (has_our_drain && !cannot_be_resumed)))
        sim_breach(sim, "a mark of ours is left on %s: %s", node->name, marks->reason);
    if (is_ours && closed && !node->claimed)
        sim_breach(sim, "%s is left out of service: %s", node->name, marks->reason);
    if (is_ours && result == RESULT_ROLLED_BACK && node->disk.image == NEW_IMAGE)
        sim_breach(sim, "all is said to be rolled back, but %s is not", node->name);
    if (node->actual.exists && !told && result == RESULT_DONE && !node->claimed &&
        node->quirk != QUIRK_PROTECTED && node->number <= sim->setup.nodes &&
        node->disk.image != NEW_IMAGE)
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
        sim_breach(sim, "a reservation of the rollout's is left behind");
    EACH (const SimNode, node, sim->nodes)
        judge_node_at_rest(sim, node, rollout->result);
    EACH (const SimSet, set, sim->sets)
        judge_model_at_rest(sim, set, rollout);
}
