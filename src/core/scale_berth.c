/* A berth's row, and its life from the moment that its node is up. */
#include "core/scale_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/message.h"

enum { DELETIONS_BEFORE_ALARM = 3, MOST_DOUBLINGS = 5 };

const char *const BERTH_STEP_NAMES[] = {"wanted",  "ordered",  "booting", "admitting", "up",
                                        "closing", "stopping", "spent",   "gone",      NULL};

static const Field FIELDS[] = {
    FIELD(Berth, set, TEXT),
    FIELD(Berth, node, TEXT),
    FIELD(Berth, vm_id, TEXT),
    FIELD_OF(Berth, step, BERTH_STEP_NAMES),
    FIELD(Berth, why, TEXT),
    FIELD(Berth, since_ms, INT64),
    FIELD(Berth, troubled_ms, INT64),
    FIELD(Berth, missing_ms, INT64),
    FIELD(Berth, order, INT64),
    FIELD(Berth, ended_ms, INT64),
    FIELD(Berth, refusal, TEXT),
    FIELD(Berth, may_yet_come, BOOL),
    FIELD(Berth, deletions, INT),
    FIELD(Berth, replaces, BOOL),
    FIELD(Berth, abandoned, BOOL),
    FIELD(Berth, wants_logs, BOOL),
    FIELD(Berth, doomed_jobs, LIST),
    FIELD(Berth, wanted_ms, INT64),
    FIELD(Berth, ordered_ms, INT64),
    FIELD(Berth, bound_ms, INT64),
    FIELD(Berth, answered_ms, INT64),
    FIELD(Berth, checked_ms, INT64),
    FIELD(Berth, up_ms, INT64),
    FIELD(Berth, boot, JSON),
    {0},
};

const RowType BERTH_ROW = {"berth", sizeof(Berth), FIELDS};

bool berth_is_in(const Berth *berth, const SetView *set)
{
    return !berth->row.retired && g_ascii_strcasecmp(berth->set, set->id) == 0;
}

bool berth_is_bound(const Berth *berth)
{
    return berth->step >= BERTH_BOOTING && berth->step < BERTH_SPENT;
}

bool berth_is_in_service(const Berth *berth)
{
    return berth->step == BERTH_UP || berth->step == BERTH_CLOSING;
}

void berth_enter(Berth *berth, Pass *pass, BerthStep step, const char *format, ...)
{
    va_list args;

    g_free(berth->why);
    va_start(args, format);
    berth->why = g_strdup_vprintf(format, args);
    va_end(args);
    berth->step = step;
    berth->since_ms = pass->now_ms;
    berth->troubled_ms = berth->idle_since_ms = 0;
    pass_note(pass, BERTH_STEP_NAMES[step], berth->node, "%s", berth->why);
    world_map_berth(pass->world, berth);
}

Berth *berth_new(Pass *pass, const SetView *set, const char *node)
{
    Berth *berth = row_new(&BERTH_ROW, 0, 0);

    berth->set = g_strdup(set->id);
    berth->node = g_strdup(node);
    berth->wanted_ms = pass->now_ms;
    world_add_row(pass->world, &berth->row);
    berth_enter(berth, pass, BERTH_WANTED, "waiting for its turn in scale set %s", set->name);
    return berth;
}

void berth_let_go(Berth *berth, Pass *pass, const char *why)
{
    if (berth->step == BERTH_ORDERED) {
        berth->abandoned = true;
        text_set(&berth->why, why);
        return;
    }
    berth->order = berth->ended_ms = 0;
    berth->row.retired = !berth->vm_id;
    berth_enter(berth, pass, berth->vm_id ? BERTH_SPENT : BERTH_GONE, "%s", why);
}

static bool is_spot(const SetView *set)
{
    return set->model && set->model->settings &&
           text_equal(g_hash_table_lookup(set->model->settings, "priority"), "Spot");
}

/* A listing can lag or lack a power state, and a restart passes through other power states. So a
 * node that has been up, and may run jobs, is lost only if the scheduler misses it too. */
bool berth_has_lost_vm(Berth *berth, Yard *yard)
{
    const SetView *set = yard->set;
    const Timing *timing = &yard->world->timing;
    const Machine *machine = world_machine(yard->world, berth->vm_id);
    const Node *node = snapshot_node(yard->world->slurm, berth->node);
    bool silent = berth->up_ms && node && (node->silent || node->down);

    if (machine && (machine->instance->running || machine->instance->state == INSTANCE_CHANGING)) {
        berth->missing_ms = 0;
        if (silent && !node_is_claimed(node) && !yard_stop(yard, berth->node))
            pass_has_listing(yard->pass, set, yard->pass->now_ms - 2 * timing->guest_poll_ms);
        return false;
    }
    if (!berth->missing_ms)
        berth->missing_ms = set->listed_ms;

    bool lasting = set->listed_ms - berth->missing_ms >= timing->outcome_grace_ms;

    if (berth->up_ms ? silent && (lasting || !machine) : lasting)
        return true;
    if (lasting)
        return false;
    pass_has_listing(yard->pass, set, yard->pass->now_ms - timing->guest_poll_ms);
    return false;
}

const char *yard_loss(const Yard *yard, const Berth *berth)
{
    if (is_spot(yard->set))
        return "Azure has evicted a Spot VM";
    return world_machine(yard->world, berth->vm_id) ? "somebody else has stopped a VM"
                                                    : "somebody else has deleted a VM";
}

/* A pit stop that has begun its work sees to its VM itself. */
bool berth_mourn(Berth *berth, Yard *yard, const Node *node)
{
    PitStop *stop = yard_stop(yard, berth->node);
    bool listed = world_machine(yard->world, berth->vm_id) != NULL;

    if ((stop && (stop->step != STEP_CLOSING || stop->removing)) ||
        (listed && node_is_claimed(node)) || !berth_has_lost_vm(berth, yard))
        return false;
    if (stop)
        pitstop_lose(stop, yard->pass, yard_loss(yard, berth));
    supply_lose(yard->supply, yard->pass, berth, yard_loss(yard, berth));
    return true;
}

static void step_up(Berth *berth, Yard *yard, const Node *node)
{
    Pass *pass = yard->pass;
    PitStop *stop = yard_stop(yard, berth->node);
    bool idle = !stop && node_is_empty(node) && !node_is_claimed(node) && !node->unfamiliar &&
                !node_foreign_reservation(node, NULL, pass->now_ms);

    if (!stop && (node_is_off(node) || node->powering_up))
        berth_let_go(berth, pass, "Slurm has powered it down");
    else if (berth_mourn(berth, yard, node))
        return;
    else if (!g_hash_table_contains(yard->names, berth->node))
        berth_enter(berth, pass, BERTH_CLOSING, "it is to be removed");
    else if (!idle)
        berth->idle_since_ms = 0;
    else if (!berth->idle_since_ms)
        berth->idle_since_ms = yard->world->slurm->asked_ms;
}

/* Whether the scheduler can no longer mean this VM by its node's name. */
static bool is_disowned(const Berth *berth, const World *world)
{
    const Node *node = snapshot_node(world->slurm, berth->node);

    return !berth->checked_ms || !node || (node_is_off(node) && node_is_empty(node)) ||
           (node->powering_up && berth->up_ms) || scale_berth_of_node(world, berth->node);
}

bool berth_is_to_go(const Berth *berth, const Pass *pass)
{
    const World *world = pass->world;
    const Machine *machine = world_machine(world, berth->vm_id);
    int64_t pause_ms = world->timing.outcome_grace_ms << MIN(berth->deletions / 2, MOST_DOUBLINGS);

    if (berth->step != BERTH_SPENT || !machine || berth->wants_logs || !pass_sees_slurm(pass) ||
        (berth->ended_ms && machine->set->listed_ms < berth->ended_ms + pause_ms))
        return false;
    return is_disowned(berth, world) &&
           (!berth->up_ms ||
            world->slurm->asked_ms - berth->since_ms >= world->timing.closure_settle_ms);
}

bool berth_may_delete(const Berth *berth, const Pass *pass)
{
    return pass_sees_slurm_now(pass) && berth_is_to_go(berth, pass);
}

void berth_request_ended(Berth *berth, Pass *pass, const char *failure)
{
    berth->order = 0;
    berth->ended_ms = pass->now_ms;
    text_set(&berth->refusal, failure);
    if (berth->step != BERTH_SPENT || !berth->deletions || !failure)
        return;
    text_setf(&berth->why, "its VM could not be deleted: %s", failure);
    if (berth->deletions == DELETIONS_BEFORE_ALARM)
        message_send(pass, &(Message){"scaling", SEVERITY_CRITICAL, "A VM cannot be deleted",
                                      berth->why, .nodes = (char *[]){berth->node, NULL}});
}

static void save_logs(Berth *berth, Yard *yard, Machine *machine)
{
    g_autofree char *name = g_strdup_printf("%s-%" G_GINT64_FORMAT, berth->node, berth->row.id);

    if (machine->visiting)
        return;
    if (machine->logs_asked_ms < berth->since_ms) {
        pass_emit(yard->pass, &(Effect){DO_SAVE_LOGS, .vm_id = berth->vm_id, .name = name});
        machine->visiting = true;
        return;
    }
    berth->wants_logs = false;
    text_set(&yard->supply->logs, machine->logs);
    pass_note(yard->pass, "logs", berth->node, "logs: %s", machine->logs);
}

/* A controller that is killed forgets its last few seconds, and may have a job on it by now. */
static bool is_back(const Berth *berth, const Yard *yard, const Node *node)
{
    const Machine *machine = world_machine(yard->world, berth->vm_id);

    return berth->up_ms && !berth->deletions && !berth->missing_ms && machine->instance->running &&
           node && !node_is_off(node) && !node->powering_up && !node->powering_down &&
           !scale_berth_of_node(yard->world, berth->node);
}

static void step_spent(Berth *berth, Yard *yard, const Node *node)
{
    Machine *machine = world_machine(yard->world, berth->vm_id);
    Pass *pass = yard->pass;

    if (!machine) {
        berth_enter(berth, pass, BERTH_GONE, "its VM has gone");
    } else if (berth->wants_logs) {
        save_logs(berth, yard, machine);
    } else if (is_back(berth, yard, node)) {
        berth_enter(berth, pass, BERTH_UP, "Slurm has it up after all");
    } else if (berth->ended_ms && !berth->refusal) {
        pass_has_listing(pass, yard->set,
                         MAX(berth->ended_ms, pass->now_ms - yard->world->timing.guest_poll_ms));
    }
}

static void step_gone(Berth *berth, Yard *yard)
{
    const Timing *timing = &yard->world->timing;
    int64_t age_ms = yard->set->listed_ms - berth->since_ms;

    if (!world_machine(yard->world, berth->vm_id))
        berth->row.retired = age_ms >= timing->boot_timeout_ms;
    else if (age_ms >= timing->outcome_grace_ms)
        berth_let_go(berth, yard->pass, "its VM is listed again");
}

void berth_next(Berth *berth, Yard *yard)
{
    const Node *node = snapshot_node(yard->world->slurm, berth->node);

    if (berth->step < BERTH_UP)
        boot_next(berth, yard);
    else if (berth->step == BERTH_SPENT)
        step_spent(berth, yard, node);
    else if (berth->step == BERTH_GONE)
        step_gone(berth, yard);
    else if (!node && !g_hash_table_contains(yard->names, berth->node))
        berth_let_go(berth, yard->pass, "Slurm no longer has its node");
    else if (!node)
        return;
    else if (berth->step == BERTH_UP)
        step_up(berth, yard, node);
    else if (berth->step == BERTH_CLOSING)
        berth_close(berth, yard, node);
    else
        berth_stop(berth, yard, node);
}
