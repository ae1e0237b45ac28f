/* What begins a repair, and what keeps one from beginning. */
#include "core/repair_parts.h"

#include "common/clock.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/casualty.h"
#include "core/folded.h"
#include "core/image.h"
#include "core/rollout.h"
#include "core/service.h"

#define DELETE_BY_HAND "delete its instance in Azure, after which Pitcrew removes its marks."

enum { LONGEST_COMPLAINT = 100 };

static Repair *repair_new(Pass *pass, const Machine *machine, Cause cause, const Check *finding)
{
    Repair *repair = row_new(&REPAIR_ROW, 0, 0);
    const Health *health = health_of(pass, machine);

    repair->vm_id = g_strdup(machine->vm_id);
    repair->node = g_strdup(machine_name(machine));
    repair->set = g_strdup(machine->set->id);
    repair->pool = g_strdup(machine->set->pool);
    repair->host = g_strdup(health->host);
    repair->cause = cause;
    repair->check = g_strdup(finding->name);
    repair->detail = g_strdup(finding->detail);
    repair->category = g_strdup(finding->category);
    repair->blame = finding->blame;
    repair->remedy = finding->remedy;
    repair->first = evidence_unfold(health->checks);
    repair->started_ms = repair->since_ms = pass->now_ms;
    world_add_row(pass->world, &repair->row);
    return repair;
}

void repair_close(Repair *repair, Pass *pass, const Machine *machine, Remedy remedy)
{
    PitStop *stop = world_stop(pass->world, machine->vm_id);
    g_autofree char *complaint = g_strdup_printf("%s: %s", repair->check, repair->detail);
    bool requested = repair->cause == CAUSE_REQUEST;

    if (!stop)
        stop = pitstop_begin(pass, machine, repair->row.id, PURPOSE_REPAIR,
                             machine->instance->image, NULL);
    repair->closed = true;
    stop->faulty |= !requested;
    stop->suspect |= !requested;
    stop->removing = requested && remedy == REMEDY_REPLACE;
    pitstop_turn_to_repair(stop, pass, repair->row.id, remedy,
                           repair->cause == CAUSE_FAULT ? REMEDY_REIMAGE : REMEDY_NONE);
    stop->detained = repair->row.parent != 0;
    stop->blame = repair->blame;
    stop->called_for = remedy;
    text_set(&stop->category, repair->category);
    text_set(&stop->hold_check, repair->check);
    text_set(&stop->hold, repair->detail);
    text_set(&stop->boot, health_of(pass, machine)->boot_id);
    g_free(stop->complaint);
    stop->complaint = closure_reason(complaint, LONGEST_COMPLAINT);
    repair->stage = stop->removing ? STAGE_REMOVING : STAGE_WORKING;
    text_set(&repair->why, complaint);
    if (!requested)
        pass_note(pass, "repair", repair->node, "%s", complaint);
}

/* Why no pit stop of a repair's can be made here, or NULL. For g_free(). */
static char *obstacle(const Machine *machine)
{
    if (!machine->node)
        return g_strdup("it has no node in Slurm");
    if (!machine->node->stays_up)
        return g_strdup("Slurm's power saving could delete it once it is closed");
    if (machine->instance->protected_vm)
        return g_strdup("its VM is protected from scale set actions");
    if (!machine->instance->running)
        return g_strdup("its VM is not running");
    return NULL;
}

/* The same, for one that nobody has asked for. */
static char *restraint(const World *world, const Machine *machine, Blame blame)
{
    const Node *node = machine->node;
    const PitStop *stop = world_stop(world, machine->vm_id);

    if (world->policy.mode != REPAIR_AUTO)
        return g_strdup("repair.mode is not auto");
    if (!stop && node && (node->drained || node->down) && !closure_may_take_over(node))
        return g_strdup_printf("somebody else has closed it (%s)", node->reason);
    if (blame != BLAME_HARDWARE && repair_image_is_unproven(world, machine->instance->image))
        return g_strdup("its image is unproven, and a repair could hide the image's fault");
    return obstacle(machine);
}

static void observe(Repair *repair, Pass *pass, const char *would, const char *reason)
{
    if (reason)
        repair_end(repair, pass, CURE_OBSERVED, "%s: %s. Pitcrew would close it and %s it, but %s",
                   repair->check, repair->detail, would, reason);
    else
        repair_end(repair, pass, CURE_OBSERVED, "%s: %s. A person should look at it", repair->check,
                   repair->detail);
}

/* A request that has yet to touch the node gives way to what the node needs. */
static void supersede(Pass *pass, const Machine *machine)
{
    Repair *earlier = repair_of(pass->world, machine->vm_id);

    if (earlier)
        repair_end(earlier, pass, CURE_WITHDRAWN, "something more pressing has happened to it");
}

void repair_fault(Pass *pass, const Machine *machine, const Check *finding, json_t *evidence)
{
    World *world = pass->world;
    Health *health = health_of(pass, machine);
    bool actionable = finding->remedy != REMEDY_INSPECT;
    g_autofree char *reason = actionable ? restraint(world, machine, finding->blame) : NULL;
    g_autofree char *key = g_strdup_printf("%s %s", finding->name, REMEDY_NAMES[finding->remedy]);
    Remedy rung = health_next_rung(health, finding->remedy, pass);

    if (actionable && !reason) {
        breaker_count(pass, machine, finding->name);
        /* One that its Epilog has drained is ours to look after in any case. */
        if (breaker_is_open(world) && !g_str_has_prefix(machine->node->reason, HOOK_REASON))
            reason = g_strdup("the breaker is open");
    }
    if ((reason || !actionable) && text_equal(health->told, key))
        return;
    text_set(&health->told, key);
    if (actionable && !reason)
        supersede(pass, machine);

    Repair *repair = repair_new(pass, machine, CAUSE_FAULT, finding);

    row_set_json(&repair->first, evidence_unfold(evidence));
    if (reason || !actionable) {
        observe(repair, pass, rung == REMEDY_NONE ? "verify" : REMEDY_NAMES[rung], reason);
        repair->told = breaker_is_open(world);
        return;
    }
    if (rung == REMEDY_NONE)
        health_add_attempt(health, rung, pass);
    repair_close(repair, pass, machine, rung);
}

void repair_event(Pass *pass, const Machine *machine, const CloudEvent *event)
{
    const PitStop *stop = world_stop(pass->world, machine->vm_id);
    bool evicted = text_equal(event->type, "Preempt");
    bool is_ours = stop && (stop->step != STEP_CLOSING || !pitstop_can_withdraw(stop));
    g_autofree char *when = event->not_before_ms ? clock_format(event->not_before_ms) : NULL;
    g_autofree char *detail =
        g_strdup_printf("Azure has announced a %s, for %s", event->type, when ? when : "now");
    g_autofree char *reason = restraint(pass->world, machine, BLAME_HARDWARE);

    /* Others, under a repair, have their jobs rescued for as long as it lasts. */
    if (evicted && machine->node && (is_ours || reason))
        casualties_rescue(pass, machine->node, BLAME_NONE, detail);
    /* It is closed already, and this may be our own restart. */
    if (!is_ours || stop->step == STEP_APPLYING)
        text_set(&health_of(pass, machine)->event, event->id);
    if (is_ours)
        return;
    if (!reason)
        supersede(pass, machine);

    Repair *repair = repair_new(pass, machine, evicted ? CAUSE_EVICTION : CAUSE_MAINTENANCE,
                                &(Check){evicted ? "eviction" : "maintenance", detail});

    if (reason) {
        observe(repair, pass, "later verify", reason);
        return;
    }
    repair->event = g_strdup(event->id);
    repair->event_ms = MAX(event->not_before_ms, pass->now_ms);
    repair_close(repair, pass, machine, REMEDY_NONE);
}

/* A repair ends by reopening the node on the image that it has. */
static bool is_on_doubtful_image(const World *world, const Machine *machine, const PitStop *stop)
{
    const Rollout *rollout = world->rollout;
    const char *image = machine->instance->image;

    if (repair_image_is_unproven(world, image) ||
        (stop->purpose == PURPOSE_RESTORE && !image_equal(image, stop->image)))
        return true;
    return rollout && stop->row.parent == rollout->row.id && !rollout->commits &&
           image_equal(image, rollout->image);
}

static bool is_on_abandoned_image(const World *world, const Machine *machine)
{
    const Rollout *rollout = world->rollout;
    const Member *member = rollout_member(rollout, machine->vm_id);

    return member && member->state != MEMBER_CURRENT && rollout->phase == PHASE_ROLLBACK &&
           image_equal(machine->instance->image, rollout->image);
}

/* Why a held node must stay as it is, or NULL. For g_free(). */
static char *hold_obstacle(const World *world, const Machine *machine, const PitStop *stop,
                           Remedy remedy, const char **advice)
{
    bool by_upgrade = !repair_of(world, machine->vm_id);

    if (by_upgrade && is_on_doubtful_image(world, machine, stop)) {
        *advice = "`pitcrew upgrade rollback` tries the old image again, and `pitcrew node resume` "
                  "verifies it as it is. Or " DELETE_BY_HAND;
        return g_strdup_printf("an upgrade holds it on %s, which is in doubt",
                               image_version(machine->instance->image));
    }
    if (!stop->drained && is_on_abandoned_image(world, machine)) {
        *advice = "`pitcrew node resume` verifies it as it is, and `pitcrew upgrade rollback` then "
                  "gives it the old image. Or " DELETE_BY_HAND;
        return g_strdup_printf("it is held on %s, from which its pool has been rolled back",
                               image_version(machine->instance->image));
    }
    if (text_equal(stop->failed_check, CHECK_PAIR) && remedy != REMEDY_REPLACE) {
        *advice = "Use `pitcrew node replace`. Or run such a job yourself, and then `pitcrew node "
                  "resume --waive " CHECK_PAIR "`.";
        return g_strdup("it failed a job across two nodes, which checks on one cannot rule out");
    }
    if (by_upgrade && (remedy == REMEDY_NONE || service_is_live(world->service))) {
        *advice = "`pitcrew node resume` checks it in depth, and reopens it if it passes.";
        return g_strdup_printf("an upgrade holds it (%s)", stop->why);
    }
    return NULL;
}

bool repair_may_request(const Pass *pass, const Machine *machine, Remedy remedy, Error **err)
{
    const PitStop *stop = world_stop(pass->world, machine->vm_id);
    const Repair *repair = repair_of(pass->world, machine->vm_id);
    bool held = stop && stop->step == STEP_HELD && (!repair || repair->stage == STAGE_HELD);
    g_autofree char *why = obstacle(machine);
    const char *advice = "`pitcrew doctor` and `pitcrew status` say more.";

    if (!why && held) {
        why = hold_obstacle(pass->world, machine, stop, remedy, &advice);
    } else if (!why && (repair || stop)) {
        why = g_strdup_printf("it is in a pit stop (%s)", repair ? repair->why : stop->why);
        advice = "Wait for that to end; `pitcrew status` shows it.";
    }
    if (!why && remedy >= REMEDY_REIMAGE && (why = pitstop_image_doubt(pass->world, machine)))
        advice = held ? "That could change its image. Bring it back with `pitcrew node reboot` or "
                        "`node resume`, and then upgrade it. Or " DELETE_BY_HAND
                      : "That could change its image. Use `pitcrew upgrade` to choose one.";
    if (why)
        error_set(err, ERR_UNSAFE, advice, "cannot %s %s: %s",
                  remedy == REMEDY_NONE ? "check" : REMEDY_NAMES[remedy], machine_name(machine),
                  why);
    return !why;
}

/* The pit stop goes to a repair with its closure, and the upgrade's record keeps a copy. */
static void take_from_upgrade(PitStop *stop, World *world)
{
    PitStop *copy = row_new(&PIT_STOP_ROW, ++world->last_id, stop->row.parent);
    g_autoptr(json_t) body = row_to_json(&stop->row);

    row_from_json(&copy->row, body, NULL);
    copy->row.retired = true;
    g_ptr_array_add(world->stops, copy);
    stop->suspect = true;
}

static Repair *request(Pass *pass, const Machine *machine, Remedy remedy, int64_t group,
                       const char *who)
{
    g_autofree char *detail = g_strdup_printf("asked for by %s", who);
    PitStop *held = world_stop(pass->world, machine->vm_id);
    Repair *holder = repair_of(pass->world, machine->vm_id);

    if (holder)
        repair_end(holder, pass, CURE_WITHDRAWN, "%s; %s has taken it up", holder->why, who);
    else if (held)
        take_from_upgrade(held, pass->world);

    Repair *repair = repair_new(
        pass, machine, CAUSE_REQUEST,
        &(Check){(char *)(remedy ? REMEDY_NAMES[remedy] : "deep check"), detail, .remedy = remedy});

    repair->row.parent = group;
    repair->asked_by = g_strdup(who);
    repair->why = g_strdup("waiting for a place in the budget");
    repair->told = true;
    pass_note(pass, "requested", repair->node, "%s: %s", repair->check, detail);
    if (held)
        repair_close(repair, pass, machine, remedy);
    return repair;
}

Repair *repair_request(Pass *pass, const Machine *machine, Remedy remedy, const char *who)
{
    return request(pass, machine, remedy, 0, who);
}

Repair *repair_request_check(Pass *pass, const Machine *machine, int64_t group, const char *who)
{
    return request(pass, machine, REMEDY_NONE, group, who);
}

bool repair_withdraw(Repair *repair, Pass *pass, const char *who, bool dry_run, Error **err)
{
    PitStop *stop = repair->closed ? world_stop(pass->world, repair->vm_id) : NULL;

    if (repair->cause != CAUSE_REQUEST ||
        (repair->closed && !(stop && pitstop_can_withdraw(stop)))) {
        error_set(err, ERR_UNSAFE, "It is reopened once it has been verified.",
                  "%s is past the point at which it could be reopened as it was", repair->node);
        return false;
    }
    if (dry_run)
        return true;
    if (stop) {
        stop->order = ORDER_WITHDRAW;
        stop->removing = false;
        pass_note(pass, "requested", repair->node, "%s has called it off", who);
    } else {
        repair_end(repair, pass, CURE_WITHDRAWN, "%s has called it off", who);
    }
    return true;
}
