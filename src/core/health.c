#include "core/health.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/folded.h"
#include "core/maintenance.h"
#include "core/message.h"
#include "core/pitstop.h"
#include "core/recent.h"
#include "core/repair.h"
#include "core/service.h"

/* Check-ups share SSH's connections with pit stops, and must leave them room. */
enum { USUAL_ROUTINE_AT_ONCE = 8, MOST_ROUTINE_AT_ONCE = 40, MORE_IF_URGENT = 16 };
enum { LEMON_FACTOR = 3 };

#define USUAL_INTERVAL_MS (5 * MINUTE_MS)
/* Each check costs the daemon's host an SSH handshake. */
#define INTERVAL_PER_MACHINE_MS INT64_C(250)

static const Field FIELDS[] = {
    FIELD(Health, vm_id, TEXT),
    FIELD(Health, node, TEXT),
    FIELD(Health, pool, TEXT),
    FIELD(Health, host, TEXT),
    FIELD(Health, resource_name, TEXT),
    FIELD(Health, boot_id, TEXT),
    FIELD(Health, kernel_cursor, TEXT),
    FIELD(Health, impostor, TEXT),
    FIELD(Health, due_ms, INT64),
    FIELD(Health, wanted_ms, INT64),
    FIELD(Health, hurried, BOOL),
    FIELD(Health, checked_ms, INT64),
    FIELD(Health, checks, JSON),
    FIELD(Health, trouble, TEXT),
    FIELD(Health, waivers, LIST),
    FIELD(Health, told, TEXT),
    FIELD(Health, troubled_ms, INT64),
    FIELD(Health, upset_ms, INT64),
    FIELD(Health, upset, TEXT),
    FIELD_OF(Health, upset_blame, BLAME_NAMES),
    FIELD(Health, event, TEXT),
    FIELD(Health, attempts, JSON),
    FIELD(Health, victims, JSON),
    FIELD(Health, lemon, BOOL),
    FIELD(Health, missing_ms, INT64),
    FIELD(Health, their_reason, TEXT),
    {0},
};

const RowType HEALTH_ROW = {"health", sizeof(Health), FIELDS};

Health *health_find(const World *world, const char *vm_id)
{
    return g_hash_table_lookup(world->healths_by_vm, vm_id);
}

Health *health_of(Pass *pass, const Machine *machine)
{
    Health *health = machine->health;

    if (!health) {
        health = row_new(&HEALTH_ROW, 0, 0);
        health->vm_id = g_strdup(machine->vm_id);
        health->pool = g_strdup(machine->set->pool);
        world_add_row(pass->world, &health->row);
    }
    if (!health->node || (machine->node && !text_equal(health->node, machine->node->name)))
        text_set(&health->node, machine_name(machine));
    return health;
}

int64_t health_interval_ms(const World *world)
{
    if (world->policy.check_every_ms > 0)
        return world->policy.check_every_ms;
    return MAX(USUAL_INTERVAL_MS, world->machines->len * INTERVAL_PER_MACHINE_MS);
}

void health_note_identity(Health *health, const Guest *guest)
{
    bool is_itself = text_equal(guest->vm_id, health->vm_id);

    text_set(&health->impostor, is_itself ? NULL : guest->vm_id);
    if (is_itself)
        text_set(&health->boot_id, guest->boot_id);
}

void health_want(Health *health, int64_t since_ms, bool hurried)
{
    health->wanted_ms = MAX(health->wanted_ms, since_ms);
    health->hurried |= hurried;
}

bool health_lets_hook_drain(const World *world, const Machine *machine)
{
    return world->policy.mode == REPAIR_AUTO && !breaker_is_open(world) && machine->node &&
           machine->node->stays_up;
}

bool health_is_in_doubt(const Health *health)
{
    return health->troubled_ms && !health->told;
}

static int count_attempts(const Health *health, Remedy remedy, const Pass *pass)
{
    int count = 0;

    JSON_EACH (attempt, health->attempts) {
        count += text_equal(json_text_at(attempt, "remedy"), REMEDY_NAMES[remedy]) &&
                 pass->now_ms - json_int_at(attempt, "time_ms") < pass->world->policy.memory_ms;
    }
    return count;
}

void health_add_attempt(Health *health, Remedy remedy, Pass *pass)
{
    json_t *attempts = json_array();

    JSON_EACH (attempt, health->attempts) {
        if (pass->now_ms - json_int_at(attempt, "time_ms") < pass->world->policy.memory_ms)
            json_array_append(attempts, attempt);
    }
    json_array_append_new(attempts, json_pack("{ss sI}", "remedy", REMEDY_NAMES[remedy], "time_ms",
                                              (json_int_t)pass->now_ms));
    row_set_json(&health->attempts, attempts);
}

Remedy health_next_rung(const Health *health, Remedy least, const Pass *pass)
{
    static const struct {
        Remedy remedy;
        int most;
    } RUNGS[] = {{REMEDY_NONE, 2}, {REMEDY_REBOOT, 2}, {REMEDY_REIMAGE, 1}};

    for (size_t i = 0; i < G_N_ELEMENTS(RUNGS); i++) {
        if (RUNGS[i].remedy >= least &&
            count_attempts(health, RUNGS[i].remedy, pass) < RUNGS[i].most)
            return RUNGS[i].remedy;
    }
    return REMEDY_REPLACE;
}

static int compare_counts(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Users' own bugs reach every node, so a lemon must stand out from the rest of its pool. */
static int usual_victims(const Health *health, const Pass *pass)
{
    const World *world = pass->world;
    g_autofree int *counts = g_new0(int, world->healths->len);
    size_t others = 0;

    EACH (const Health, other, world->healths) {
        if (other != health && text_equal(other->pool, health->pool))
            counts[others++] = recent_count(other->victims, pass->now_ms, world->policy.memory_ms);
    }
    qsort(counts, others, sizeof *counts, compare_counts);
    return counts[others / 2];
}

void health_add_victim(Health *health, const char *user, Pass *pass)
{
    const RepairPolicy *policy = &pass->world->policy;
    int before = recent_count(health->victims, pass->now_ms, policy->memory_ms);

    row_set_json(&health->victims,
                 recent_add(health->victims, user, pass->now_ms, policy->memory_ms));

    int users = (int)json_object_size(health->victims);

    if (health->lemon || users == before || users < policy->lemon_users ||
        users < LEMON_FACTOR * usual_victims(health, pass))
        return;
    health->lemon = true;

    g_autofree char *title = g_strdup_printf("%s may be a lemon", health->node);
    g_autofree char *text = g_strdup_printf(
        "the jobs of %d users have failed on it, far more than on other nodes, yet its checks pass",
        users);

    pass_note(pass, "lemon", health->node, "%s", text);
    message_send(pass, &(Message){"lemon", SEVERITY_WARNING, title, text,
                                  world_machine(pass->world, health->vm_id)->set->partition,
                                  (char *[]){health->node, NULL}, .node_fault = true});
}

static void recover(Health *health)
{
    g_clear_pointer(&health->trouble, g_free);
    g_clear_pointer(&health->told, g_free);
    health->troubled_ms = 0;
}

static void note_upset(Health *health, const Check *check)
{
    health->upset_ms = health->checked_ms;
    health->upset_blame = check->blame;
    text_setf(&health->upset, "%s: %s", check->name, check->detail);
}

/* What a check-up amounts to; it has no name if all is well. *patience_ms is for how long it must
 * last to be believed. */
static Check diagnose(const World *world, const Machine *machine, const Guest *guest,
                      int64_t *patience_ms)
{
    const Node *node = machine->node;
    const Check *worst = guest->error ? NULL : guest_worst(guest, machine->health->waivers);
    bool shut_out = !world_stop(world, machine->vm_id) && closure_may_take_over(node);

    *patience_ms = MAX(world->policy.check_gap_ms, 1);
    if (guest->error) {
        /* While Slurm still hears from it, the trouble is ours and not the node's. */
        bool lost = (node->down || node->silent) && guest->error->kind == ERR_TRANSIENT;

        *patience_ms = world->timing.outcome_grace_ms;
        return (Check){CHECK_BOOT, guest->error->cause, CHECK_FAILED, BLAME_UNKNOWN,
                       lost && node->down ? REMEDY_REBOOT : REMEDY_INSPECT};
    }
    if (worst) {
        if (worst->blame == BLAME_HARDWARE)
            *patience_ms = 0;
        return *worst;
    }
    if (shut_out && !guest_check(guest, CHECK_PENDING, NULL))
        return (Check){"slurm", node->reason, CHECK_FAILED, BLAME_UNKNOWN, REMEDY_NONE};
    return (Check){0};
}

static void lapse_waivers(Health *health, const Guest *guest)
{
    char **kept = NULL;

    EACH (const Check, check, guest->checks) {
        if (check->status == CHECK_FAILED && text_listed(health->waivers, check->name))
            text_append(&kept, check->name);
    }
    g_strfreev(health->waivers);
    health->waivers = kept;
}

static void hear_checks(Pass *pass, const Machine *machine, Health *health, const Guest *guest)
{
    int64_t patience_ms = 0;
    Check finding = diagnose(pass->world, machine, guest, &patience_ms);

    health->checked_ms = guest->asked_ms;
    health->due_ms = guest->asked_ms + health_interval_ms(pass->world);
    health->hurried &= health->wanted_ms > health->checked_ms;
    row_set_json(&health->checks, guest->error ? NULL : evidence_folded(guest));
    if (!guest->error) {
        text_set(&health->kernel_cursor, guest->kernel_cursor);
        lapse_waivers(health, guest);
    }
    EACH (const Check, check, guest->checks) {
        if (check->blame == BLAME_HARDWARE && check->remedy == REMEDY_RERUN)
            note_upset(health, check);
    }
    if (!finding.name) {
        if (health->told)
            pass_note(pass, "recovered", health->node, "its checks pass again");
        recover(health);
        return;
    }
    g_autofree char *label = g_strconcat(finding.name, ": ", NULL);

    if (!health->troubled_ms || !health->trouble || !g_str_has_prefix(health->trouble, label)) {
        health->troubled_ms = guest->asked_ms;
        g_clear_pointer(&health->told, g_free);
    }
    text_setf(&health->trouble, "%s%s", label, finding.detail);
    if (guest->asked_ms - health->troubled_ms < patience_ms)
        return;
    if (finding.remedy >= REMEDY_REBOOT)
        note_upset(health, &finding);
    repair_fault(pass, machine, &finding, health->checks);
}

void health_take(Pass *pass, const Machine *machine, const Guest *guest, char *const *waivers)
{
    Health *health = pass->world->policy.mode == REPAIR_OFF ? NULL : health_of(pass, machine);

    if (!health || !machine->node || guest->asked_ms <= health->checked_ms)
        return;
    for (; waivers && *waivers; waivers++)
        text_append(&health->waivers, *waivers);
    health_note_identity(health, guest);
    hear_checks(pass, machine, health, guest);
}

bool health_can_check(const World *world, const Machine *machine)
{
    const PitStop *stop = world_stop(world, machine->vm_id);

    return machine->node && !machine->node->powered_down && machine->instance->running &&
           machine->instance->state != INSTANCE_CHANGING &&
           (!stop || (stop->step == STEP_CLOSING && pitstop_can_withdraw(stop)));
}

static void hear(Pass *pass, Machine *machine, Health *health)
{
    g_autoptr(Guest) guest = g_steal_pointer(&machine->checkup);

    if (!guest->error)
        health_note_identity(health, guest);
    if (!guest->error && health->impostor)
        guest->error = error_new(ERR_UNSAFE, NULL, "VM %s answers at its address", guest->vm_id);
    if (!guest->error) {
        text_set(&health->resource_name, guest->resource_name);
        if (guest->physical_host)
            text_set(&health->host, guest->physical_host);
    }
    /* What was asked before a pit stop ended says nothing of the node as it is now. */
    if ((machine->checkup_flags & WITH_CHECKS) && health_can_check(pass->world, machine) &&
        guest->asked_ms > health->checked_ms)
        hear_checks(pass, machine, health, guest);
    if (!guest->error && guest->events)
        maintenance_hear(pass, machine, guest);
}

/* A pit stop's checks are as good as our own. */
static void follow_stop(const Pass *pass, Health *health, const PitStop *stop)
{
    if (!stop || stop->outcome != OUTCOME_VERIFIED || health->checked_ms >= stop->ended_ms)
        return;

    g_autoptr(json_t) after = evidence_unfold(stop->after);

    health->checked_ms = stop->ended_ms;
    health->due_ms = stop->ended_ms + health_interval_ms(pass->world);
    row_set_json(&health->checks, json_incref(stop->after));
    if (json_text_at(after, "host"))
        text_set(&health->host, json_text_at(after, "host"));
    row_set_list(&health->waivers, stop->waivers);
    g_clear_pointer(&health->boot_id, g_free);
    g_clear_pointer(&health->impostor, g_free);
    recover(health);
}

static bool is_urgent(const Pass *pass, const Machine *machine, const Health *health)
{
    const RepairPolicy *policy = &pass->world->policy;
    const Node *node = machine->node;
    bool wanted = health->wanted_ms > health->checked_ms;
    bool alarming =
        !world_stop(pass->world, machine->vm_id) && (node->silent || closure_may_take_over(node));

    if (wanted && health->hurried)
        return true;
    if (policy->mode == REPAIR_OFF)
        return false;
    /* Its own Epilog has just found something. */
    if (alarming && !health->troubled_ms && g_str_has_prefix(node->reason, HOOK_REASON) &&
        pass->now_ms - health->checked_ms >= MIN(policy->check_gap_ms, SECOND_MS))
        return true;
    return pass->now_ms - health->checked_ms >= policy->check_gap_ms &&
           (wanted || health_is_in_doubt(health) ||
            (alarming && (!health->told || !health->checks)));
}

static bool is_due(const Pass *pass, const Health *health)
{
    return pass->world->policy.mode != REPAIR_OFF && pass->now_ms >= health->due_ms;
}

void health_visit(Pass *pass, Machine *machine, unsigned flags)
{
    machine->checking_up = true;
    machine->checkup_flags = flags;
    pass_emit(pass, &(Effect){DO_CHECK_UP, .vm_id = machine->vm_id, .flags = flags,
                              .image = machine->instance->image});
}

/* An idle cluster of thousands has a pass every 2 s, which must get round its nodes in time. */
static int routine_at_once(const World *world)
{
    int64_t needed = 3 * SECOND_MS * world->machines->len / health_interval_ms(world);

    return world->stops->len > 0 ? USUAL_ROUTINE_AT_ONCE
                                 : (int)CLAMP(needed, USUAL_ROUTINE_AT_ONCE, MOST_ROUTINE_AT_ONCE);
}

static void start_checkups(Pass *pass)
{
    const World *world = pass->world;
    unsigned flags = WITH_CHECKS | (maintenance_is_watched(world) ? WITH_EVENTS : 0);
    int under_way = 0, routine = routine_at_once(world);

    EACH (const Machine, machine, world->machines)
        under_way += machine->checking_up;
    EACH (Machine, machine, world->machines) {
        const Health *health = machine->health;

        if (!health || machine->checking_up || machine->checkup || !machine->node)
            continue;
        if (((under_way < routine + MORE_IF_URGENT && is_urgent(pass, machine, health)) ||
             (under_way < routine && is_due(pass, health))) &&
            health_can_check(world, machine)) {
            health_visit(pass, machine, flags);
            under_way++;
        }
    }
}

static void forget_departed(Pass *pass)
{
    const World *world = pass->world;
    unsigned present = 0;

    EACH (const SetView, set, world->sets) {
        if (!set->instances || set->list_error)
            return;
    }
    EACH (const Machine, machine, world->machines) {
        if (machine->health)
            machine->health->missing_ms = 0;
        present += machine->health != NULL;
    }
    EACH (Health, health, present < world->healths->len ? world->healths : NULL) {
        if (world_machine(world, health->vm_id))
            continue;
        if (!health->missing_ms)
            health->missing_ms = pass->now_ms;
        else if (!health->their_reason &&
                 pass->now_ms - health->missing_ms >= world->timing.boot_timeout_ms)
            health->row.retired = true;
    }
}

void health_next(Pass *pass)
{
    const World *world = pass->world;
    const RepairPolicy *policy = &world->policy;

    if (!pass_sees_slurm(pass)) {
        /* While nothing is under way, snapshots are rare. */
        EACH (const Machine, machine, world->machines) {
            const Health *health = machine->health;

            if (machine->checkup ||
                (health && health->hurried && health_can_check(world, machine))) {
                pass_emit(pass, &(Effect){DO_LOOK_AT_SLURM});
                break;
            }
        }
        if (!world->slurm || world->slurm_error || !world->slurm_current)
            return;
    }
    EACH (Machine, machine, world->machines) {
        Health *health = policy->mode == REPAIR_OFF && !machine->checkup ? machine->health
                                                                         : health_of(pass, machine);

        if (!health)
            continue;
        follow_stop(pass, health, world_stop(world, machine->vm_id));
        if (machine->checkup && pass_sees_slurm(pass))
            hear(pass, machine, health);
        if (health->lemon)
            health->lemon = recent_count(health->victims, pass->now_ms, policy->memory_ms) >=
                            policy->lemon_users;
    }
    /* With the scheduler away, every node would be found to have lost its mounts. */
    if (!world->service || world->service->step != SERVICE_SCHEDULER)
        start_checkups(pass);
    maintenance_next(pass);
    forget_departed(pass);
}
