/* A berth's way from the order to the scheduler. A slow cloud is never held against the node. */
#include "core/scale_parts.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/shortage.h"

#define CHECK_SETUP "setup"

void berth_order_sent(Berth *berth, Pass *pass, int64_t order)
{
    berth->order = order;
    berth->ordered_ms = pass->now_ms;
    berth_enter(berth, pass, BERTH_ORDERED, "waiting for Azure to make its VM");
}

void berth_order_refused(Berth *berth, Pass *pass, const char *refusal)
{
    berth->step = BERTH_WANTED;
    if (berth->abandoned)
        berth_let_go(berth, pass, "it is no longer wanted");
    else
        supply_fall_short(supply_of(pass, world_set(pass->world, berth->set)), pass, berth,
                          refusal);
}

static void bind(Berth *berth, const Machine *machine, Pass *pass)
{
    berth->vm_id = g_strdup(machine->vm_id);
    berth->bound_ms = pass->now_ms;
    g_hash_table_insert(pass->world->berths_by_vm, berth->vm_id, berth);
    berth_enter(berth, pass, BERTH_BOOTING, "it is instance %s of %s, on %s",
                machine->instance->instance_id, machine->set->name,
                image_version(machine->instance->image));
    if (berth->abandoned)
        berth_let_go(berth, pass, "its VM has come too late");
}

/* Orders are filled in turn, so that no node gets a VM that booted before it was wanted. */
static Berth *first_unfilled(const Yard *yard)
{
    EACH (Berth, berth, yard->berths) {
        if (berth->step == BERTH_ORDERED && berth->ordered_ms <= yard->set->listed_ms)
            return berth;
    }
    return NULL;
}

/* A listing that was asked for just before an order may yet show what came of it. */
static bool has_open_order(const Yard *yard)
{
    EACH (const Berth, berth, yard->berths) {
        if (berth->step == BERTH_ORDERED)
            return true;
    }
    return false;
}

void boot_bind(Yard *yard)
{
    Supply *supply = yard->supply;
    g_auto(GStrv) strangers = NULL;

    EACH (const Instance, instance, yard->set->instances) {
        const Machine *machine = world_machine(yard->world, instance->vm_id);

        if (!machine || scale_berth(yard->world, machine->vm_id))
            continue;

        Berth *berth = first_unfilled(yard);

        if (text_listed(supply->strangers, machine->vm_id)) {
            text_append(&strangers, machine->vm_id);
        } else if (berth) {
            bind(berth, machine, yard->pass);
        } else if (!has_open_order(yard)) {
            text_append(&strangers, machine->vm_id);
            pass_note(yard->pass, "stranger", NULL,
                      "somebody else has added instance %s to %s; it is left alone",
                      instance->instance_id, yard->set->name);
        }
    }
    row_set_list(&supply->strangers, strangers);
}

/* The capacity counts instances that no listing shows yet. */
static bool all_are_listed(const Yard *yard)
{
    int listed = 0;

    EACH (const Machine, machine, yard->world->machines) {
        const Berth *berth = scale_berth(yard->world, machine->vm_id);

        listed += machine->set == yard->set && !(berth && berth->step == BERTH_GONE);
    }
    return yard->set->model->capacity <= listed;
}

static void step_ordered(Berth *berth, Yard *yard)
{
    const SetView *set = yard->set;
    const Timing *timing = &yard->world->timing;
    Pass *pass = yard->pass;

    pass_has_listing(
        pass, set,
        MAX(MAX(berth->ordered_ms, berth->ended_ms), pass->now_ms - timing->guest_poll_ms));
    if (!berth->ended_ms || set->listed_ms < berth->ended_ms ||
        !pass_has_model(pass, set, berth->ended_ms))
        return;

    int64_t waited_ms = set->listed_ms - berth->ended_ms;
    bool graced = waited_ms >= timing->outcome_grace_ms;
    bool hopeless = berth->refusal
                        ? graced || (all_are_listed(yard) && !berth->may_yet_come)
                        : waited_ms >= timing->cloud_timeout_ms || (graced && all_are_listed(yard));

    if (!berth->abandoned && (berth->refusal || hopeless))
        supply_fall_short(yard->supply, pass, berth,
                          berth->refusal ? berth->refusal : "it took the order, and made no VM");
    if (hopeless) {
        berth->step = BERTH_GONE;
        berth->row.retired = true;
    }
}

static void fail(Berth *berth, Yard *yard, const char *check, const char *detail)
{
    berth->wants_logs = true;
    supply_fail_boot(yard->supply, yard->pass, berth, check, detail);
}

/* Whether the cloud has done its part. */
static bool is_made(Berth *berth, Yard *yard, const Machine *machine)
{
    const Instance *instance = machine ? machine->instance : NULL;
    bool failed = instance && instance->state == INSTANCE_FAILED;
    Pass *pass = yard->pass;

    if (instance && !failed && instance->running && instance->address) {
        berth->missing_ms = 0;
        return true;
    }
    pass_has_listing(pass, yard->set,
                     MAX(berth->ended_ms, pass->now_ms - yard->world->timing.guest_poll_ms));
    if (!berth->ended_ms || yard->set->listed_ms < berth->ended_ms)
        return false;
    if (shortage_of(berth->refusal))
        supply_fall_short(yard->supply, pass, berth, berth->refusal);
    else if (failed)
        fail(berth, yard, CHECK_BOOT,
             berth->refusal ? berth->refusal : "Azure says that its provisioning failed");
    else if (berth_has_lost_vm(berth, yard))
        supply_lose(yard->supply, pass, berth, yard_loss(yard, berth));
    return false;
}

static void hear_silence(Berth *berth, Yard *yard, const Guest *guest)
{
    const char *why = guest->error ? guest->error->cause : "another VM answers at its address";

    text_setf(&berth->why, "waiting for it to answer: %s", why);
    if (guest->asked_ms - berth->bound_ms >= yard->world->timing.boot_timeout_ms &&
        pass_may_blame(yard->pass, guest->asked_ms))
        fail(berth, yard, CHECK_BOOT, why);
}

/* Whether set-up and the checks have passed. A script that has failed will not think better of it;
 * a device may just be slow. */
static bool hear_checks(Berth *berth, Yard *yard, const Guest *guest)
{
    const Timing *timing = &yard->world->timing;
    const Check *failed = guest_worst(guest, NULL);
    const Check *check = failed ? failed : guest_check(guest, CHECK_PENDING, NULL);
    bool final = false;

    berth->answered_ms = berth->answered_ms ? berth->answered_ms : guest->asked_ms;
    if (!check)
        return true;
    EACH (const Check, other, guest->checks) {
        if (text_equal(other->name, CHECK_SETUP) && other->status <= CHECK_PENDING) {
            check = other;
            final = other->status == CHECK_FAILED;
        }
    }
    if (check->status != CHECK_FAILED)
        berth->troubled_ms = 0;
    else if (!berth->troubled_ms)
        berth->troubled_ms = guest->asked_ms;

    bool late =
        guest->asked_ms - berth->answered_ms >= timing->check_timeout_ms ||
        (berth->troubled_ms && guest->asked_ms - berth->troubled_ms >= timing->outcome_grace_ms);

    if (final || (late && pass_may_blame(yard->pass, guest->asked_ms)))
        fail(berth, yard, check->name, check->detail);
    else
        text_setf(&berth->why, "%s %s: %s", check->name,
                  check->status == CHECK_FAILED ? "is failing" : "is pending", check->detail);
    return false;
}

static void add_stage(Berth *berth, const char *name, int64_t took_ms)
{
    json_array_append_new(json_at(berth->boot, "stages"),
                          json_pack("{ss sI}", "name", name, "ms", (json_int_t)MAX(took_ms, 0)));
}

/* What the guest's own stages leave unexplained went on copying the agent, and on the checks. */
static void time_boot(Berth *berth, const Guest *guest)
{
    int64_t rest_ms = berth->checked_ms - berth->answered_ms;

    row_set_json(&berth->boot, json_pack("{ss s[]}", "node", berth->node, "stages"));
    add_stage(berth, "order", berth->ordered_ms - berth->wanted_ms);
    add_stage(berth, "vm", berth->answered_ms - berth->ordered_ms);
    EACH (const SetupStage, stage, guest->stages) {
        add_stage(berth, stage->name, stage->took_ms);
        rest_ms -= stage->took_ms;
    }
    add_stage(berth, "checks", rest_ms);
}

static void come_up(Berth *berth, Yard *yard)
{
    g_autofree char *taken = duration_format(yard->pass->now_ms - berth->wanted_ms);

    berth->up_ms = yard->pass->now_ms;
    row_set_json(&berth->boot, json_deep_copy(berth->boot));
    add_stage(berth, "registration", berth->up_ms - berth->checked_ms);
    json_object_set_new(berth->boot, "ms", json_integer(berth->up_ms - berth->wanted_ms));
    row_set_json(&yard->supply->boot, json_incref(berth->boot));
    berth_enter(berth, yard->pass, BERTH_UP, "it came up in %s", taken);
    supply_succeed(yard->supply, yard->pass, berth);
}

static void step_booting(Berth *berth, Yard *yard, Machine *machine)
{
    Pass *pass = yard->pass;
    const Guest *guest =
        pass_visit(pass, machine, berth->bound_ms,
                   &(Effect){.flags = WITH_CHECKS, .image = machine->instance->image});

    if (!guest)
        return;
    if (guest->error || !text_equal(guest->vm_id, berth->vm_id)) {
        hear_silence(berth, yard, guest);
        return;
    }
    if (!hear_checks(berth, yard, guest))
        return;
    if (!machine->name_is_known) {
        text_set(&berth->why, "waiting for the other machines to learn its name");
        return;
    }
    berth->checked_ms = pass->now_ms;
    time_boot(berth, guest);
    if (berth->replaces)
        come_up(berth, yard);
    else
        berth_enter(berth, pass, BERTH_ADMITTING, "its checks pass; waiting for Slurm to see it");
}

/* From then on it may have a job, whatever a listing says. */
static bool has_registered(const Node *node)
{
    return !node->powering_up && !node->silent && !node->misregistered;
}

static void step_admitting(Berth *berth, Yard *yard, Machine *machine, const Node *node)
{
    Pass *pass = yard->pass;
    int64_t seen_ms = yard->world->slurm->asked_ms;

    if (node->misregistered) {
        fail(berth, yard, CHECK_REGISTRATION, node->reason);
    } else if (seen_ms - berth->since_ms >= yard->world->timing.check_timeout_ms &&
               pass_may_blame(yard->pass, seen_ms)) {
        fail(berth, yard, CHECK_REGISTRATION, "its slurmd never registered");
    } else {
        pass_visit(
            pass, machine, berth->since_ms,
            &(Effect){.flags = WITH_CHECKS | WITH_ADMISSION, .image = machine->instance->image});
    }
}

/* Whether its node still waits for it. If not, it is let go. */
static bool is_awaited(Berth *berth, Yard *yard, const Node *node)
{
    Pass *pass = yard->pass;
    bool leaves = !g_hash_table_contains(yard->names, berth->node);

    if (berth->replaces) {
        if (!leaves && yard_stop(yard, berth->node))
            return true;
        berth_let_go(berth, pass, "its repair has ended");
    } else if (!node) {
        berth_let_go(berth, pass, "Slurm no longer has its node");
    } else if (!node_is_off(node)) {
        if (!leaves || !node_is_empty(node) || berth->step == BERTH_ADMITTING)
            return true;
        yard_give_up(yard, node, "it is being removed");
        berth_let_go(berth, pass, "it is no longer wanted");
    } else if (node->down && node->reason_yields && berth->vm_id &&
               pass_may_blame(yard->pass, pass->now_ms)) {
        /* Slurm's patience has ended before ours. */
        fail(berth, yard, CHECK_BOOT, berth->why);
    } else {
        berth_let_go(berth, pass, "Slurm no longer waits for it");
    }
    return false;
}

void boot_next(Berth *berth, Yard *yard)
{
    const Node *node = snapshot_node(yard->world->slurm, berth->node);
    Machine *machine = world_machine(yard->world, berth->vm_id);

    if (!berth->abandoned && !is_awaited(berth, yard, node))
        return;
    if (berth->step == BERTH_ORDERED)
        step_ordered(berth, yard);
    else if (berth->step == BERTH_ADMITTING && has_registered(node))
        come_up(berth, yard);
    else if (berth->step == BERTH_WANTED || !is_made(berth, yard, machine))
        return;
    else if (berth->step == BERTH_BOOTING)
        step_booting(berth, yard, machine);
    else
        step_admitting(berth, yard, machine, node);
}
