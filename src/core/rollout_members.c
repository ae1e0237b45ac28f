/* Who is in a rollout, what has become of each, and whose turn is next. */
#include "core/rollout_parts.h"

#include <limits.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/folded.h"
#include "core/image.h"
#include "core/message.h"
#include "core/pool.h"
#include "core/scale.h"

enum { MOST_SKIPS = 3 };

const char *const MEMBER_STATE_NAMES[] = {"waiting",    "upgraded", "current", "arrived",
                                          "left-alone", "skipped",  "held",    NULL};

static const Field FIELDS[] = {
    FIELD(Member, vm_id, TEXT),
    FIELD(Member, name, TEXT),
    FIELD(Member, set, TEXT),
    FIELD(Member, old_image, TEXT),
    {"step", offsetof(Member, state), FIELD_ENUM, MEMBER_STATE_NAMES},
    FIELD(Member, note, TEXT),
    FIELD(Member, disk, TEXT),
    FIELD(Member, kernel, TEXT),
    FIELD(Member, canary, BOOL),
    FIELD(Member, at_large, BOOL),
    FIELD(Member, claimed, BOOL),
    FIELD(Member, arrived_ms, INT64),
    FIELD(Member, stalled_ms, INT64),
    FIELD(Member, heard_ms, INT64),
    FIELD(Member, curfew_ms, INT64),
    FIELD(Member, baseline, JSON),
    {0},
};

const RowType MEMBER_ROW = {"member", sizeof(Member), FIELDS};

static void enrol(Rollout *rollout, const Machine *machine, Pass *pass)
{
    Member *member = row_new(&MEMBER_ROW, ++pass->world->last_id, rollout->row.id);
    const char *image = machine->instance->image;
    bool arrived = pass->now_ms > rollout->started_ms;
    bool on_target = image_equal(image, rollout->image);

    member->vm_id = g_strdup(machine->vm_id);
    member->name = g_strdup(machine_name(machine));
    member->set = g_strdup(machine->set->id);
    member->arrived_ms = arrived ? pass->now_ms : 0;
    member->old_image =
        g_strdup(on_target ? rollout_lock(rollout, machine->set)->old_image : image);
    if (!on_target)
        member->state = MEMBER_WAITING;
    else if (!arrived)
        member->state = MEMBER_CURRENT;
    else
        member->state = rollout->approved_ms ? MEMBER_UPGRADED : MEMBER_ARRIVED;
    rollout_add_child(rollout, &member->row);
    if (arrived && !machine->set->scale)
        pass_note(pass, "arrived", member->name, "somebody else has added instance %s to %s, on %s",
                  machine->instance->instance_id, machine->set->name, image_version(image));
}

void members_enrol(Rollout *rollout, Pass *pass)
{
    EACH (const Machine, machine, pass->world->machines) {
        Member *member = rollout_member(rollout, machine->vm_id);

        if (!member && rollout_lock(rollout, machine->set))
            enrol(rollout, machine, pass);
        else if (member && machine->node && !text_equal(member->name, machine->node->name))
            text_set(&member->name, machine->node->name);
    }
}

void members_reconsider(Rollout *rollout, const World *world)
{
    EACH (Member, member, rollout->members) {
        const Machine *machine = world_machine(world, member->vm_id);

        if (!machine || member->state != MEMBER_SKIPPED)
            continue;
        member->stalled_ms = 0;
        member->at_large = false;
        if (!image_equal(machine->instance->image, rollout->image))
            member->state = MEMBER_WAITING;
        else
            member->state = member->disk || !member->arrived_ms ? MEMBER_UPGRADED : MEMBER_ARRIVED;
    }
}

int members_in_state(const Rollout *rollout, const World *world, MemberState state)
{
    int count = 0;

    EACH (const Member, member, rollout->members)
        count += member->state == state && world_machine(world, member->vm_id);
    return count;
}

static void hear_failure(Rollout *rollout, PitStop *stop, Pass *pass)
{
    g_autofree char *trouble =
        g_strdup_printf("%s failed %s on %s: %s", stop->node, stop->failed_check,
                        image_version(rollout->image), stop->failure);

    stop->failure_heard = true;
    if (rollout->phase == PHASE_WAVES) {
        rollout->commits = false;
        rollout_halt(rollout, pass, HALT_FAILED, trouble);
    } else if (rollout->phase != PHASE_ROLLBACK) {
        rollout_turn_round(rollout, pass, true, trouble);
    }
}

/* One odd node should not halt a thousand overnight; several suggest something wider. */
static void skip(Rollout *rollout, Member *member, const char *why, Pass *pass)
{
    member->state = MEMBER_SKIPPED;
    text_set(&member->note, why);
    if (rollout->phase == PHASE_ROLLBACK)
        return;
    if (++rollout->skips >= MOST_SKIPS || rollout->phase == PHASE_CANARY) {
        g_autofree char *trouble = g_strdup_printf("%s%s could not be started: %s", member->name,
                                                   rollout->skips > 1 ? ", like others," : "", why);

        rollout_halt(rollout, pass, HALT_PAUSED, trouble);
    }
}

static void note_verdict(Member *member, const PitStop *stop)
{
    text_setf(&member->note, "%s%s%s", stop->why, stop->logs ? "; logs: " : "",
              stop->logs ? stop->logs[0] : "");
}

static void hear_outcome(Rollout *rollout, Member *member, const PitStop *stop, Pass *pass)
{
    g_autoptr(json_t) after = evidence_unfold(stop->after);

    member->heard_ms = stop->ended_ms;
    if (stop->failure && stop->fault != FAULT_NODE && stop->outcome != OUTCOME_GONE)
        rollout->blames_only_nodes = false;

    switch (stop->outcome) {
    case OUTCOME_VERIFIED:
        member->state = image_equal(stop->image, rollout->image) ? MEMBER_UPGRADED : MEMBER_WAITING;
        g_clear_pointer(&member->note, g_free);
        if (stop->failure || stop->unprobed)
            note_verdict(member, stop);
        text_set(&member->disk, stop->disk);
        text_set(&member->kernel, json_text_at(after, "kernel"));
        break;
    case OUTCOME_HELD:
        member->state = MEMBER_HELD;
        note_verdict(member, stop);
        rollout->blames_only_nodes &= stop->fault == FAULT_NODE;
        if (rollout_is_live(rollout) && rollout->phase != PHASE_ROLLBACK && !stop->failure)
            rollout_halt(rollout, pass, HALT_FAILED, stop->why);
        break;
    case OUTCOME_SKIPPED:
        skip(rollout, member, stop->why, pass);
        break;
    default:
        /* Its place in the wave is free again. */
        rollout->wave_left += stop->purpose == PURPOSE_UPGRADE;
        member->canary &= stop->touched;
        break;
    }
}

/* From here on it is like any member that a repair has. */
static void lose_to_repair(const Rollout *rollout, Member *member, const PitStop *stop)
{
    member->state = image_equal(stop->image, rollout->image) ? MEMBER_UPGRADED : MEMBER_WAITING;
    g_clear_pointer(&member->note, g_free);
}

void members_follow(Rollout *rollout, Pass *pass)
{
    EACH (PitStop, stop, pass->world->stops) {
        Member *member = rollout_member(rollout, stop->vm_id);

        if (member && member->state == MEMBER_HELD && stop->purpose == PURPOSE_REPAIR)
            lose_to_repair(rollout, member, stop);
        /* A repair marks the disk anew, and a rollback must know it again. */
        if (member && member->state == MEMBER_UPGRADED && stop->disk &&
            image_equal(stop->disk_image, rollout->image) && !text_equal(member->disk, stop->disk))
            text_set(&member->disk, stop->disk);
        if (!member || !rollout_owns(rollout, stop))
            continue;
        if (stop->failure && !stop->failure_heard)
            hear_failure(rollout, stop, pass);
        if (stop->outcome != OUTCOME_NONE && member->heard_ms != stop->ended_ms)
            hear_outcome(rollout, member, stop, pass);
    }
}

static PitStop *start(Rollout *rollout, Member *member, const Machine *machine, Purpose purpose,
                      Pass *pass)
{
    bool restoring = purpose == PURPOSE_RESTORE;
    PitStop *stop = pitstop_begin(pass, machine, rollout->row.id, purpose,
                                  restoring ? member->old_image : rollout->image,
                                  restoring ? NULL : member->old_image);

    stop->waivers = g_strdupv(rollout->waivers);
    stop->disk = g_strdup(member->disk);
    stop->disk_image = member->disk || restoring ? g_strdup(rollout->image) : NULL;
    stop->kernel = restoring ? NULL : g_strdup(rollout->kernel);
    stop->gated = !restoring && rollout->phase != PHASE_WAVES;
    stop->rehearse = stop->gated && purpose == PURPOSE_UPGRADE;
    member->canary |= stop->gated;
    member->stalled_ms = 0;
    g_clear_pointer(&member->note, g_free);
    return stop;
}

/* The time for which we could not see it does not count. */
static bool has_stalled(Member *member, Pass *pass)
{
    const World *world = pass->world;

    if (!member->stalled_ms)
        member->stalled_ms = pass->now_ms;
    return world->slurm->asked_ms - MAX(member->stalled_ms, world->slurm_sighted_ms) >=
           world->timing.boot_timeout_ms;
}

/* These may be faulty, so they are closed whatever the budget says, and even while halted. */
void members_close_arrivals(Rollout *rollout, Pass *pass)
{
    EACH (Member, member, rollout->members) {
        bool is_unproven = member->state == MEMBER_ARRIVED ||
                           (member->state == MEMBER_SKIPPED && member->at_large);
        const Machine *machine = is_unproven ? world_machine(pass->world, member->vm_id) : NULL;
        bool undo = rollout->phase == PHASE_ROLLBACK && member->old_image;

        if (!machine || world_stop(pass->world, member->vm_id))
            continue;
        if (machine->node && machine->node->stays_up) {
            member->state = MEMBER_ARRIVED;
            member->at_large = false;
            start(rollout, member, machine, undo ? PURPOSE_RESTORE : PURPOSE_VERIFY, pass)
                ->suspect = true;
        } else if (member->state == MEMBER_ARRIVED && has_stalled(member, pass)) {
            member->state = MEMBER_SKIPPED;
            member->at_large = true;
            text_set(&member->note,
                     machine->node
                         ? "it has the unproven image, and power saving forbids closing it"
                         : "it has the unproven image, and never joined Slurm");
            pass_note(pass, "skipped", member->name, "%s", member->note);
        }
    }
}

void members_tell_of_unproven(const Rollout *rollout, Pass *pass)
{
    g_auto(GStrv) names = NULL;
    const char *partition = NULL;

    EACH (const Member, member, rollout->members) {
        const Machine *machine = world_machine(pass->world, member->vm_id);

        if (member->at_large && machine && image_equal(machine->instance->image, rollout->image)) {
            text_append(&names, member->name);
            partition = machine->set->partition;
        }
    }
    if (!names)
        return;

    g_autofree char *list = g_strjoinv(", ", names);
    g_autofree char *text =
        g_strdup_printf("The upgrade has ended, and could not close %s. Nothing keeps jobs off %s "
                        "there. Delete each such instance in Azure, or give it the old image.",
                        list, image_version(rollout->image));

    pass_note(pass, "skipped", NULL, "%s", text);
    message_send(pass, &(Message){"unproven", SEVERITY_CRITICAL,
                                  "VMs are left on an unproven image", text, partition, names});
}

/* Whether the member can start now. *later says whether it is worth waiting for if not. */
static bool is_fit(Rollout *rollout, Member *member, const Machine *machine, Pass *pass,
                   bool *later)
{
    g_autofree char *why = NULL;
    bool restoring = member->state == MEMBER_UPGRADED;
    Obstacle obstacle = pool_obstacle(pass->world, machine, restoring, pass->now_ms, &why);

    if (obstacle == OBSTACLE_THEIRS && member->arrived_ms && !machine->node)
        obstacle = OBSTACLE_PASSING;
    /* A managed pool's node comes and goes within deadlines of its own. */
    if (machine->set->scale && !machine->node) {
        bool ours = scale_berth(pass->world, machine->vm_id) != NULL;

        obstacle = ours ? OBSTACLE_REPAIR : OBSTACLE_THEIRS;
        text_set(&why, ours ? "it is powering up or down" : "somebody else has made its VM");
    }
    *later = obstacle != OBSTACLE_NONE && obstacle != OBSTACLE_THEIRS;
    /* A pit stop speaks for itself while it lasts, and a note of it would outlive it. */
    if (obstacle == OBSTACLE_THEIRS || member->claimed)
        text_set(&member->note, obstacle == OBSTACLE_THEIRS ? why : NULL);
    else if (why && !world_stop(pass->world, machine->vm_id))
        text_set(&member->note, why);
    member->claimed = obstacle == OBSTACLE_THEIRS;

    /* By name, so that it also holds for a VM that was not there when the plan was made. */
    if (!restoring && text_listed(rollout->excluded, machine_name(machine))) {
        member->state = MEMBER_EXCUSED;
        text_set(&member->note, "it is excluded");
        return *later = false;
    }
    if (restoring && !member->old_image) {
        skip(rollout, member, "it has no old image to go back to", pass);
        return *later = false;
    }
    if (obstacle == OBSTACLE_UNSAFE)
        rollout_halt(rollout, pass, HALT_PAUSED, why);
    else if (obstacle != OBSTACLE_PASSING)
        member->stalled_ms = 0;
    else if (has_stalled(member, pass))
        skip(rollout, member, why, pass);
    return obstacle == OBSTACLE_NONE;
}

/* The untouched stop with the longest wait ahead, if that is longer than `beyond_ms`. */
static PitStop *slowest_stop(const Rollout *rollout, const World *world, int64_t beyond_ms)
{
    PitStop *slowest = NULL;

    EACH (PitStop, stop, world->stops) {
        const Node *node = snapshot_node(world->slurm, stop->node);
        /* Past `closing`, the only job on it is our own rehearsal. */
        int64_t empty_by_ms = node && stop->step == STEP_CLOSING ? node_empty_by_ms(node) : 0;

        if (rollout_owns(rollout, stop) && pitstop_can_withdraw(stop) && !stop->unplaced &&
            stop->order == ORDER_NONE && empty_by_ms > beyond_ms) {
            beyond_ms = empty_by_ms;
            slowest = stop;
        }
    }
    return slowest;
}

static int count_leaving(const Rollout *rollout, const World *world)
{
    int leaving = 0;

    EACH (const PitStop, stop, world->stops)
        leaving += rollout_owns(rollout, stop) && !stop->unplaced &&
                   (stop->order == ORDER_WITHDRAW || stop->step == STEP_OPENING);
    return leaving;
}

/* Reopens nodes that have yet to be touched: when the budget is overdrawn, and when they wait for
 * long jobs while others stand idle. The idle ones start once the budget is really free. */
static void make_room(Rollout *rollout, Pass *pass, int overdrawn, int standing_idle)
{
    int leaving = count_leaving(rollout, pass->world);

    for (int i = leaving; i < MAX(overdrawn, 0) + standing_idle; i++) {
        PitStop *stop =
            slowest_stop(rollout, pass->world, i < overdrawn ? -1 : pass->now_ms + MINUTE_MS);

        if (!stop)
            return;
        stop->order = ORDER_WITHDRAW;
    }
}

/* Jobs across nodes often work only within one scale set, so canaries are sought in one. */
static void prefer_canary_set(const Rollout *rollout, const World *world, GPtrArray *candidates)
{
    const Machine *first = each_at(candidates, 0);
    const SetView *set = first ? first->set : NULL;
    unsigned place = 0;

    EACH (const Member, member, rollout->members) {
        if (member->canary &&
            (member->state == MEMBER_UPGRADED || world_stop(world, member->vm_id)) &&
            member->state != MEMBER_HELD)
            set = world_set(world, member->set);
    }
    for (unsigned i = 0; i < candidates->len && place < 2; i++) {
        const Machine *machine = each_at(candidates, i);

        if (machine && machine->set == set)
            g_ptr_array_insert(candidates, (int)place++, g_ptr_array_remove_index(candidates, i));
    }
}

/* Every node that is closed has its place at once, so no job's end can overdraw the budget. */
static int admit_with_care(Rollout *rollout, Pass *pass, const GPtrArray *candidates,
                           Purpose purpose, int most)
{
    const World *world = pass->world;
    int room =
        pool_budget(world, rollout->pool, rollout->budget) - pool_closed(world, rollout->pool);
    int started = 0, standing_idle = 0;
    bool at_head = true;

    rollout_drop_unplaced(rollout, world);
    if (!rollout_keep_hours(rollout, pass))
        most = 0;
    EACH (const Machine, machine, candidates) {
        if (rollout->halt == HALT_NONE && started < MIN(most, room)) {
            start(rollout, rollout_member(rollout, machine->vm_id), machine, purpose, pass);
            started++;
            continue;
        }
        /* Only those at the head of the line would get a place that is freed. */
        at_head = at_head && pool_stands_idle(world, machine);
        standing_idle += at_head;
    }
    make_room(rollout, pass, -room, standing_idle);
    return started;
}

static int admit_at_pace(Rollout *rollout, Pass *pass, const GPtrArray *candidates, Purpose purpose)
{
    int started = 0, overdrawn = 0;
    g_autofree PaceNode *nodes = rollout_pace(rollout, pass, candidates, &overdrawn);

    for (unsigned i = 0; i < candidates->len && rollout->halt == HALT_NONE; i++) {
        const Machine *machine = candidates->pdata[i];
        Member *member = rollout_member(rollout, machine->vm_id);

        if (nodes[i].move == MOVE_OPEN || nodes[i].move == MOVE_RESTRICT) {
            member->curfew_ms = nodes[i].curfew_ms;
            continue;
        }
        start(rollout, member, machine, purpose, pass)->unplaced = nodes[i].move == MOVE_CLOSE;
        started++;
    }
    make_room(rollout, pass, overdrawn, 0);
    return started;
}

Admission members_admit(Rollout *rollout, Pass *pass, MemberState state, int most)
{
    const World *world = pass->world;
    g_autoptr(GPtrArray) machines = pool_in_order(world, rollout->pool);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    int budget = pool_budget(world, rollout->pool, rollout->budget);
    Purpose purpose = state == MEMBER_UPGRADED ? PURPOSE_RESTORE : PURPOSE_UPGRADE;
    Admission admission = {0};

    EACH (Machine, machine, machines) {
        Member *member = rollout_member(rollout, machine->vm_id);
        const PitStop *stop = world_stop(world, machine->vm_id);
        bool later = false;

        if (!member || member->state != state)
            continue;
        if (stop && rollout_owns(rollout, stop))
            later = stop->step >= STEP_OPENING;
        else if (is_fit(rollout, member, machine, pass, &later))
            g_ptr_array_add(candidates, machine);
        admission.remaining += later;
    }
    if (rollout->phase == PHASE_CANARY)
        prefer_canary_set(rollout, world, candidates);

    if (most == INT_MAX)
        admission.started = admit_at_pace(rollout, pass, candidates, purpose);
    else
        admission.started = admit_with_care(rollout, pass, candidates, purpose, most);
    admission.remaining += (int)candidates->len - admission.started;

    if (admission.remaining > 0 && rollout->phase != PHASE_ROLLBACK &&
        pool_held(world, rollout->pool) >= budget)
        rollout_halt(rollout, pass, HALT_FAILED, "held nodes use up the whole budget");
    return admission;
}
