/* The rollout's frame: its row, its phases and its endings. */
#include "core/rollout_parts.h"

#include <limits.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/pool.h"

#define SETTLING "making sure that Slurm has saved every reopening, and Azure lists no new instance"

static const char *const PHASE_NAMES[] = {"canary",  "soaking",      "awaiting-approval",
                                          "rolling", "rolling-back", NULL};
static const char *const HALT_NAMES[] = {"none", "paused", "stopped", "cancelled", NULL};
static const char *const RESULT_NAMES[] = {"none",      "done",   "incomplete", "rolled-back",
                                           "cancelled", "failed", NULL};

static const Field FIELDS[] = {
    FIELD(Rollout, pool, TEXT),
    FIELD(Rollout, image, TEXT),
    FIELD(Rollout, kernel, TEXT),
    FIELD(Rollout, budget.amount, INT),
    FIELD(Rollout, budget.percent, BOOL),
    FIELD_OF(Rollout, pace, PACE_NAMES),
    FIELD(Rollout, max_wait_ms, INT64),
    FIELD(Rollout, service_ms, INT64),
    FIELD(Rollout, deadline_ms, INT64),
    FIELD(Rollout, window_ms, INT64),
    FIELD(Rollout, hours, TEXT),
    FIELD(Rollout, separates, BOOL),
    FIELD(Rollout, long_jobs.notice_ms, INT64),
    FIELD(Rollout, long_jobs.signal, TEXT),
    FIELD(Rollout, long_jobs.grace_ms, INT64),
    FIELD(Rollout, evict_ms, INT64),
    FIELD(Rollout, auto_approve, BOOL),
    FIELD(Rollout, soak_ms, INT64),
    FIELD(Rollout, waivers, LIST),
    FIELD(Rollout, excluded, LIST),
    FIELD(Rollout, ticket, TEXT),
    FIELD(Rollout, asked_by, TEXT),
    FIELD(Rollout, plan, JSON),
    {"step", offsetof(Rollout, phase), FIELD_ENUM, PHASE_NAMES},
    FIELD_OF(Rollout, halt, HALT_NAMES),
    FIELD_OF(Rollout, result, RESULT_NAMES),
    FIELD(Rollout, idle, BOOL),
    FIELD(Rollout, why, TEXT),
    FIELD(Rollout, trouble, TEXT),
    FIELD(Rollout, intrusion, TEXT),
    FIELD(Rollout, started_ms, INT64),
    FIELD(Rollout, since_ms, INT64),
    FIELD(Rollout, ended_ms, INT64),
    PROBE_FIELDS(Rollout, pair),
    FIELD(Rollout, pair_nodes, LIST),
    FIELD(Rollout, paired, BOOL),
    FIELD(Rollout, approved_by, TEXT),
    FIELD(Rollout, approved_ms, INT64),
    FIELD(Rollout, commits, BOOL),
    FIELD(Rollout, wave_size, INT),
    FIELD(Rollout, wave_left, INT),
    FIELD(Rollout, skips, INT),
    FIELD(Rollout, turned_by_fault, BOOL),
    FIELD(Rollout, blames_only_nodes, BOOL),
    FIELD(Rollout, reservations, LIST),
    FIELD(Rollout, refusal, TEXT),
    FIELD(Rollout, starved, TEXT),
    FIELD(Rollout, announced, BOOL),
    FIELD(Rollout, window_floats, BOOL),
    FIELD(Rollout, deadline_lost, BOOL),
    FIELD(Rollout, evictions, JSON),
    FIELD(Rollout, lost_node_ms, INT64),
    FIELD(Rollout, losing_since_ms, INT64),
    FIELD(Rollout, losing, INT),
    FIELD(Rollout, peak_unavailable, INT),
    {0},
};

const RowType ROLLOUT_ROW = {"rollout", sizeof(Rollout), FIELDS};

void rollout_install(Rollout *rollout, World *world)
{
    rollout->members = g_ptr_array_new_with_free_func(row_free);
    rollout->locks = g_ptr_array_new_with_free_func(row_free);
    rollout->members_by_vm = g_hash_table_new(g_str_hash, g_str_equal);
    rollout_free(world->rollout);
    world->rollout = rollout;
}

void rollout_add_child(Rollout *rollout, Row *child)
{
    if (child->type == &MEMBER_ROW)
        g_hash_table_insert(rollout->members_by_vm, ((Member *)child)->vm_id, child);
    g_ptr_array_add(child->type == &MEMBER_ROW ? rollout->members : rollout->locks, child);
}

void rollout_free(Rollout *rollout)
{
    if (!rollout)
        return;
    g_clear_pointer(&rollout->requests, g_hash_table_unref);
    g_clear_pointer(&rollout->evictions_sent, g_hash_table_unref);
    g_clear_pointer(&rollout->members_by_vm, g_hash_table_unref);
    g_clear_pointer(&rollout->members, g_ptr_array_unref);
    g_clear_pointer(&rollout->locks, g_ptr_array_unref);
    row_free(rollout);
}

bool rollout_is_live(const Rollout *rollout)
{
    return rollout && rollout->result == RESULT_NONE;
}

ModelLock *rollout_lock(const Rollout *rollout, const SetView *set)
{
    EACH (ModelLock, lock, rollout_is_live(rollout) ? rollout->locks : NULL) {
        if (set_has_id(set, lock->set))
            return lock;
    }
    return NULL;
}

Member *rollout_member(const Rollout *rollout, const char *vm_id)
{
    return rollout ? g_hash_table_lookup(rollout->members_by_vm, vm_id) : NULL;
}

bool rollout_owns(const Rollout *rollout, const PitStop *stop)
{
    return stop->row.parent == rollout->row.id;
}

int rollout_working(const Rollout *rollout, const World *world)
{
    int working = 0;

    EACH (const PitStop, stop, world->stops)
        working += rollout_owns(rollout, stop) && pitstop_is_working(stop);
    return working;
}

const char *rollout_state(const Rollout *rollout)
{
    static const char *const HALTING[] = {NULL, "pausing", "stopping", "cancelling"};

    if (rollout->result != RESULT_NONE)
        return RESULT_NAMES[rollout->result];
    if (rollout->halt != HALT_NONE)
        return (rollout->idle && rollout->halt != HALT_CANCELLED ? HALT_NAMES
                                                                 : HALTING)[rollout->halt];
    return PHASE_NAMES[rollout->phase];
}

void rollout_enter(Rollout *rollout, Pass *pass, Phase phase, const char *why)
{
    rollout->phase = phase;
    rollout->since_ms = pass->now_ms;
    rollout->idle = false;
    text_set(&rollout->why, why);
    pass_note(pass, PHASE_NAMES[phase], NULL, "%s", why);
}

void rollout_halt(Rollout *rollout, Pass *pass, Halt halt, const char *trouble)
{
    if (halt <= rollout->halt)
        return;
    rollout->halt = halt;
    rollout->idle = false;
    text_set(&rollout->trouble, trouble);
    text_set(&rollout->why, trouble);
    pass_note(pass, rollout_state(rollout), NULL, "%s", trouble);
}

void rollout_turn_round(Rollout *rollout, Pass *pass, bool by_fault, const char *trouble)
{
    rollout->turned_by_fault = rollout->blames_only_nodes = by_fault;
    rollout->commits = rollout->paired = false;
    rollout->halt = HALT_NONE;
    rollout->result = RESULT_NONE;
    rollout->ended_ms = 0;
    text_set(&rollout->trouble, trouble);
    rollout_enter(rollout, pass, PHASE_ROLLBACK, trouble);
}

/* From here on every node must come up with the kernel that the canaries did. */
void rollout_prove(Rollout *rollout, Pass *pass, const char *who)
{
    g_autofree char *why = g_strdup_printf("approved by %s", who);

    EACH (const Member, member, rollout->members) {
        if (!rollout->kernel && member->canary && member->state == MEMBER_UPGRADED)
            rollout->kernel = g_strdup(member->kernel);
    }
    text_set(&rollout->approved_by, who);
    rollout->approved_ms = pass->now_ms;
    rollout->commits = true;
    rollout->wave_left = FIRST_WAVE;
    rollout->wave_size = rollout->pace == PACE_WINDOW ? INT_MAX : FIRST_WAVE;
    rollout_enter(rollout, pass, PHASE_WAVES, why);
}

static void lock_model(Rollout *rollout, const SetView *set, Pass *pass)
{
    ModelLock *lock = row_new(&MODEL_LOCK_ROW, ++pass->world->last_id, rollout->row.id);
    const char *fallback = pool_fallback_image(set, rollout->image);
    bool usable = !image_floats(fallback) && !image_equal(fallback, rollout->image);

    lock->set = g_strdup(set->id);
    lock->fallback = g_strdup(fallback);
    lock->resting = g_strdup(fallback);
    lock->old_image = g_strdup(usable ? fallback : pool_usual_image(set, rollout->image));
    lock->expected = g_strdup(set->model->image);
    lock->settings_hash = g_strdup(set->model->settings_hash);
    rollout_add_child(rollout, &lock->row);
}

void rollout_begin(Rollout *rollout, Pass *pass)
{
    g_autofree char *why =
        g_strdup_printf("%s asked for upgrade %" G_GINT64_FORMAT ": pool %s to %s",
                        rollout->asked_by, rollout->row.id, rollout->pool, rollout->image);

    rollout_install(rollout, pass->world);
    rollout->started_ms = pass->now_ms;
    EACH (const SetView, set, pass->world->sets) {
        if (text_equal(set->pool, rollout->pool))
            lock_model(rollout, set, pass);
    }
    members_enrol(rollout, pass);
    rollout_enter(rollout, pass, PHASE_CANARY, why);
}

/* Halts if somebody else has changed a model, or if we cannot. */
static void watch_models(Rollout *rollout, Pass *pass)
{
    EACH (ModelLock, lock, rollout->locks) {
        const SetView *set = world_set(pass->world, lock->set);
        g_autofree char *trouble = model_lock_watch(lock, set, rollout->image, pass);

        if (trouble) {
            rollout->commits = false;
            text_set(&rollout->intrusion, trouble);
            pass_note(pass, "model", NULL, "%s", trouble);
        } else if (lock->stuck) {
            trouble = g_strdup_printf("the model of %s cannot be set to %s: %s", set->name,
                                      image_version(lock->resting), lock->stuck);
        }
        if (trouble && rollout->phase != PHASE_ROLLBACK)
            rollout_halt(rollout, pass, HALT_PAUSED, trouble);
    }
}

/* The plan has read them, but their zone may have left this host since. */
static void watch_hours(Rollout *rollout, Pass *pass)
{
    g_autoptr(Error) err = NULL;
    Hours hours;

    if (rollout->hours && rollout->halt == HALT_NONE && rollout->phase != PHASE_ROLLBACK &&
        !hours_parse(rollout->hours, &hours, &err)) {
        g_autofree char *trouble =
            g_strdup_printf("its hours can no longer be read: %s", err->cause);

        rollout_halt(rollout, pass, HALT_PAUSED, trouble);
    }
}

/* False until everything has been seen once. Pauses if something stays out of sight. */
static bool has_sight(Rollout *rollout, Pass *pass)
{
    const World *world = pass->world;
    const Error *error = world->slurm_error;
    bool seen = true;

    EACH (const ModelLock, lock, rollout->locks) {
        const SetView *set = world_set(world, lock->set);

        seen &= pass_has_model(pass, set, 0);
        seen &= pass_has_listing(pass, set, 0);
        error = error ? error : set->list_error ? set->list_error : set->model_error;
    }
    if (!error) {
        rollout->blind_ms = 0;
        return seen && pass_sees_slurm(pass);
    }
    if (!rollout->blind_ms)
        rollout->blind_ms = pass->now_ms;
    if (rollout->halt == HALT_NONE)
        text_set(&rollout->why, error->cause);
    if (pass->now_ms - rollout->blind_ms >= world->timing.blind_timeout_ms) {
        rollout_halt(rollout, pass, HALT_PAUSED, error->cause);
        /* Nothing can come to rest without Slurm, and a person must not wait for that. */
        rollout->idle |= world->slurm_error != NULL;
    }
    return seen && pass_sees_slurm(pass);
}

/* That a held node is verified again does not set a rollout in motion that had come to a stop. */
static bool is_second_chance(const Rollout *rollout, const PitStop *stop)
{
    return rollout->idle && (rollout->halt == HALT_PAUSED || rollout->halt == HALT_FAILED) &&
           stop->purpose == PURPOSE_VERIFY && !stop->fallback && stop->ended_ms;
}

/* Nothing of ours is in motion, and every reopening has been saved by the scheduler. */
static bool is_quiet(const Rollout *rollout, Pass *pass)
{
    bool quiet = !rollout->pair.name;

    EACH (const PitStop, stop, pass->world->stops)
        quiet &= !rollout_owns(rollout, stop) || stop->step == STEP_HELD ||
                 is_second_chance(rollout, stop) ||
                 (stop->step == STEP_READY && stop->detained && rollout->refusal &&
                  (rollout->halt == HALT_PAUSED || rollout->halt == HALT_FAILED)) ||
                 (rollout->phase == PHASE_CANARY && pitstop_is_parked(stop));
    EACH (const ModelLock, lock, rollout->locks) {
        quiet &= image_equal(lock->resting, rollout->commits ? rollout->image : lock->fallback) &&
                 model_lock_is_quiet(lock, world_set(pass->world, lock->set), pass);
    }
    return quiet;
}

static const ModelLock *stuck_lock(const Rollout *rollout)
{
    EACH (const ModelLock, lock, rollout->locks) {
        if (lock->stuck)
            return lock;
    }
    return NULL;
}

static void add_count(GString *text, int count, const char *what)
{
    if (count > 0)
        g_string_append_printf(text, ", %d %s", count, what);
}

/* It ends only once Slurm has nothing more of ours. */
static bool has_tidied_up(Rollout *rollout)
{
    rollout->ending = true;
    if (!rollout->reservations && evictions_are_over(rollout))
        return true;
    rollout->idle = false;
    text_set(&rollout->why, "removing its marks from Slurm");
    return false;
}

static void finish(Rollout *rollout, Pass *pass, Result result)
{
    if (!has_tidied_up(rollout))
        return;

    const World *world = pass->world;
    const ModelLock *stuck = stuck_lock(rollout);
    g_autoptr(GString) why = g_string_new(NULL);
    int upgraded = members_in_state(rollout, world, MEMBER_UPGRADED);

    g_string_printf(why, "%d node%s on %s",
                    upgraded + members_in_state(rollout, world, MEMBER_CURRENT),
                    upgraded + members_in_state(rollout, world, MEMBER_CURRENT) == 1 ? "" : "s",
                    image_version(rollout->image));
    add_count(why,
              members_in_state(rollout, world, MEMBER_WAITING) +
                  members_in_state(rollout, world, MEMBER_EXCUSED),
              "on the old image");
    add_count(why, members_in_state(rollout, world, MEMBER_SKIPPED), "skipped");
    add_count(why, members_in_state(rollout, world, MEMBER_HELD), "held");
    if (stuck)
        g_string_append_printf(why, "; the model of %s could not be put back to %s: %s",
                               world_set(world, stuck->set)->name, stuck->resting, stuck->stuck);
    if (!rollout->commits)
        members_tell_of_unproven(rollout, pass);
    rollout->result = stuck ? RESULT_FAILED : result;
    rollout->ended_ms = pass->now_ms;
    text_set(&rollout->why, why->str);
    pass_note(pass, RESULT_NAMES[rollout->result], NULL, "%s", why->str);
}

/* Waves grow, each waiting for the last, until they are as wide as the budget. */
static void roll(Rollout *rollout, Pass *pass)
{
    const World *world = pass->world;
    int width = pool_budget(world, rollout->pool, rollout->budget);

    if (rollout->wave_size < width && rollout->wave_left <= 0 &&
        rollout_working(rollout, world) == 0)
        rollout->wave_left = rollout->wave_size *= WAVE_GROWTH;

    bool at_full_width = rollout->wave_size >= width;
    Admission admission =
        members_admit(rollout, pass, MEMBER_WAITING, at_full_width ? INT_MAX : rollout->wave_left);

    rollout->wave_left = MAX(rollout->wave_left - admission.started, 0);
    if (rollout->halt != HALT_NONE)
        return;
    if (admission.remaining == 0 && rollout_working(rollout, world) == 0)
        text_set(&rollout->why, SETTLING);
    else if (rollout->pace == PACE_WINDOW)
        text_set(&rollout->why, "all together, once they are empty");
    else if (at_full_width)
        text_setf(&rollout->why, "up to %d at a time", width);
    else
        text_setf(&rollout->why, "a wave of %d", rollout->wave_size);
    if (admission.remaining == 0 && is_quiet(rollout, pass) &&
        members_in_state(rollout, world, MEMBER_ARRIVED) == 0)
        finish(rollout, pass,
               members_in_state(rollout, world, MEMBER_SKIPPED) ? RESULT_INCOMPLETE : RESULT_DONE);
}

static bool has_failed_to_restore(const Rollout *rollout, const World *world)
{
    EACH (const PitStop, stop, world->stops) {
        if (rollout_owns(rollout, stop) && stop->step == STEP_HELD && stop->fault != FAULT_NODE)
            return true;
    }
    EACH (const Member, member, rollout->members) {
        const Machine *machine = world_machine(world, member->vm_id);

        if (machine && member->state != MEMBER_CURRENT && member->state != MEMBER_HELD &&
            image_equal(machine->instance->image, rollout->image))
            return true;
    }
    return false;
}

static void roll_back(Rollout *rollout, Pass *pass)
{
    const World *world = pass->world;
    Admission admission = members_admit(rollout, pass, MEMBER_UPGRADED, INT_MAX);
    bool no_room =
        pool_held(world, rollout->pool) >= pool_budget(world, rollout->pool, rollout->budget);

    if (rollout->halt == HALT_NONE)
        text_set(&rollout->why, admission.remaining > 0 || rollout_working(rollout, world) > 0
                                    ? rollout->trouble
                                    : SETTLING);
    if ((admission.remaining > 0 && !no_room) ||
        members_in_state(rollout, world, MEMBER_ARRIVED) > 0 || !is_quiet(rollout, pass))
        return;
    if (rollout->blames_only_nodes && members_in_state(rollout, world, MEMBER_HELD) > 0) {
        /* Nothing is known against the image, so the canary can be tried again elsewhere. */
        rollout->phase = PHASE_CANARY;
        rollout_halt(rollout, pass, HALT_FAILED,
                     "a canary is held: the node is at fault, not the image");
    } else {
        finish(rollout, pass,
               has_failed_to_restore(rollout, world) ? RESULT_FAILED : RESULT_ROLLED_BACK);
    }
}

static void give_orders(Rollout *rollout, Pass *pass)
{
    EACH (PitStop, stop, pass->world->stops) {
        if (!rollout_owns(rollout, stop) || stop->outcome != OUTCOME_NONE)
            continue;
        if (rollout->phase == PHASE_ROLLBACK && stop->purpose != PURPOSE_RESTORE && stop->fallback)
            stop->order = ORDER_RESTORE;
        else if (rollout->halt != HALT_NONE && pitstop_can_withdraw(stop))
            stop->order = ORDER_WITHDRAW;
    }
}

static void stand_still(Rollout *rollout, Pass *pass)
{
    bool was_idle = rollout->idle;

    /* Once it has ended, nobody would close an unproven instance that is still booting. */
    rollout->idle =
        is_quiet(rollout, pass) && (rollout->halt != HALT_CANCELLED ||
                                    members_in_state(rollout, pass->world, MEMBER_ARRIVED) == 0);
    text_set(&rollout->why, rollout->trouble);
    if (rollout->idle && rollout->halt == HALT_CANCELLED)
        finish(rollout, pass, RESULT_CANCELLED);
    else if (rollout->idle && !was_idle)
        pass_note(pass, rollout_state(rollout), NULL, "%s", rollout->trouble);
}

static void advance(Rollout *rollout, Pass *pass)
{
    switch (rollout->phase) {
    case PHASE_CANARY:
        canary_next(rollout, pass);
        break;
    case PHASE_SOAK:
        canary_soak(rollout, pass);
        break;
    case PHASE_APPROVAL:
        if (rollout->auto_approve)
            rollout_prove(rollout, pass, "--auto-approve");
        else
            rollout->idle = true;
        break;
    case PHASE_WAVES:
        roll(rollout, pass);
        break;
    case PHASE_ROLLBACK:
        roll_back(rollout, pass);
        break;
    }
}

void rollout_next(Rollout *rollout, Pass *pass)
{
    /* Held nodes outlive the rollout, and their members go on following them. */
    members_follow(rollout, pass);
    if (!rollout_is_live(rollout))
        return;

    watch_models(rollout, pass);
    watch_hours(rollout, pass);
    if (has_sight(rollout, pass)) {
        members_enrol(rollout, pass);
        members_close_arrivals(rollout, pass);
        canary_run_pair(rollout, pass);
        rollout->ending = false;
        if (rollout->halt == HALT_NONE)
            advance(rollout, pass);
        else
            stand_still(rollout, pass);
        rollout_look_ahead(rollout, pass);
        evictions_next(rollout, pass);
        reservations_keep(rollout, pass);
        rollout_account(rollout, pass);
    }
    give_orders(rollout, pass);
    EACH (ModelLock, lock, rollout->locks)
        text_set(&lock->resting, rollout->commits ? rollout->image : lock->fallback);
}
