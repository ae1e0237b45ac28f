/* A managed pool: power saving as slurmctld's power_save.c has it, a queue that wakes nodes, and a
 * scale set that runs short. A node's name passes from one SimNode to the next with admission. */
#include "parts.h"

#include "common/hostlist.h"

#define RESUME_TIMEOUT_MS (45 * MINUTE_MS)
#define SUSPEND_TIMEOUT_MS (30 * SECOND_MS)
#define MAKING_MS (90 * SECOND_MS)

enum { VCPUS = 120 };

void power_lay_out(Sim *sim)
{
    for (int number = 1; number <= sim->setup.nodes; number++) {
        SimNode *node = g_new0(SimNode, 1);

        g_snprintf(node->name, sizeof node->name, "hpc-%d", number);
        node->number = number;
        node->set = sim->sets->pdata[0];
        node->joined = true;
        node->marks.power = POWER_OFF;
        g_ptr_array_add(sim->nodes, node);
        text_append(&sim->scale.names, node->name);
    }
    sim->scale.max = sim->setup.nodes;
    sim->scale.min = sim->setup.min_nodes;
    sim->scale.idle_ms = sim->setup.idle_ms ? sim->setup.idle_ms : 5 * MINUTE_MS;
    sim->quota = sim->stock = G_MAXINT;
}

static bool is_closed(const SimNode *node)
{
    return node->marks.drained || node->marks.down || slurm_is_fenced(&node->marks) ||
           node->their_reservation || node->marks.down_asked;
}

static void requeue(Sim *sim, SimNode *node)
{
    sim->queued += node->job_ends_ms != 0;
    node->job_ends_ms = 0;
    node->configuring = false;
}

static void enter(Sim *sim, SimNode *node, Power power)
{
    node->marks.power = power;
    node->marks.power_ms = sim->now_ms;
    node->marks.up_asked = node->marks.down_asked = false;
    node->silent = power == POWER_RISING;
    if (power != POWER_ON && !sim->calls_go_unheard)
        daemon_hear_power_call(sim);
}

static void tick_power(Sim *sim, SimNode *node)
{
    Marks *marks = &node->marks;
    int64_t age_ms = sim->now_ms - marks->power_ms;

    if (node->configuring)
        node->job_ends_ms = sim->now_ms + sim->job_ms;
    if (marks->power == POWER_OFF && (marks->up_asked || node->configuring)) {
        enter(sim, node, POWER_RISING);
    } else if (marks->power == POWER_ON && marks->down_asked && !node->job_ends_ms) {
        marks->drained = node->their_drain = false;
        node->unlisted = sim->retired >> node->number & 1;
        enter(sim, node, POWER_FALLING);
    } else if (marks->power == POWER_FALLING && age_ms > SUSPEND_TIMEOUT_MS) {
        marks->power = POWER_OFF;
        node->misregistered = false;
    } else if (marks->power == POWER_RISING && age_ms > RESUME_TIMEOUT_MS) {
        sim->resume_timeouts++;
        marks->drained = node->their_drain = false;
        marks->down = true;
        g_strlcpy(marks->reason, "ResumeTimeout reached", sizeof marks->reason);
        requeue(sim, node);
        enter(sim, node, POWER_OFF);
    }
}

static void allocate(Sim *sim, Power power)
{
    EACH (SimNode, node, sim->nodes) {
        if (sim->queued == 0 || !node->joined || node->marks.power != power || is_closed(node) ||
            node->job_ends_ms || node->probe || (node->silent && power == POWER_ON) ||
            node->unlisted)
            continue;
        sim->queued--;
        node->job_started_ms = sim->now_ms;
        node->job_ends_ms = sim->now_ms + sim->job_ms;
        node->configuring = power != POWER_ON;
        if (power == POWER_ON)
            judge_user_job(sim, node);
    }
}

void power_tick(Sim *sim)
{
    allocate(sim, POWER_ON);
    allocate(sim, POWER_RISING);
    allocate(sim, POWER_OFF);
    EACH (SimNode, node, sim->nodes) {
        if (node->joined)
            tick_power(sim, node);
    }
}

/* Slurm passes over a node that booted before it was asked for. */
bool power_accepts(Sim *sim, SimNode *node)
{
    if (!node->disk.admitted)
        return false;
    if (node->marks.power == POWER_RISING && node->made_ms >= node->marks.power_ms) {
        node->marks.power = POWER_ON;
        node->configuring &= node->disk.flaw == FLAW_LESS_MEMORY; /* Slurm starts nothing on it */
        node->job_started_ms = sim->now_ms;
        judge_user_job(sim, node);
    }
    return node->marks.power == POWER_ON;
}

static void hand_on(Sim *sim, SimNode *from, SimNode *to)
{
    unsigned place = 0;

    if (from->job_ends_ms && !from->configuring && from->actual.exists)
        judge_breach(sim, RULE_JOBS, "another VM becomes %s while a job runs on it", from->name);
    g_strlcpy(to->name, from->name, sizeof to->name);
    to->number = from->number;
    to->joined = true;
    to->marks = from->marks;
    to->saved_marks = from->saved_marks;
    to->silent = from->silent;
    to->heard_ms = from->heard_ms;
    to->job_ends_ms = from->job_ends_ms;
    to->configuring = from->configuring;
    to->unlisted = from->unlisted;
    to->their_drain = from->their_drain;
    to->claimed = from->claimed;
    to->was_sick = from->was_sick;
    from->marks = from->saved_marks = (Marks){0};
    from->joined = from->configuring = from->their_drain = from->disk.admitted = false;
    from->job_ends_ms = from->number = 0;
    *from->name = '\0';
    g_ptr_array_find(sim->nodes, to, &place);
    sim->nodes->pdata[place] = from;
    sim->nodes->pdata[to->number - 1] = to;
}

void power_admit(Sim *sim, SimNode *vm)
{
    const Machine *machine = world_machine(sim->world, vm->vm_id);

    if (!machine || !machine->bound_name || vm->disk.admitted)
        return;

    SimNode *holder = slurm_node_named(sim, machine->bound_name);

    if (!slurm_is_fenced(&holder->marks) && !vm->disk.checked)
        judge_breach(sim, RULE_VERIFIED, "%s is admitted before its checks have passed",
                     holder->name);
    if (holder != vm && sim->now_ms < sim->names_lag_until_ms)
        sim_breach(sim, "%s is admitted before its name resolves", holder->name);
    if (holder != vm)
        hand_on(sim, holder, vm);
    vm->disk.admitted = true;
}

static void power_down(SimNode *node)
{
    Marks *marks = &node->marks;

    if (marks->power == POWER_FALLING)
        return;
    if (marks->power == POWER_OFF || marks->down)
        marks->power = POWER_ON;
    marks->down_asked = true;
}

static void give_up(Sim *sim, SimNode *node)
{
    if (node->job_ends_ms && !node->configuring && guest_is_up(sim, node) && node->disk.admitted)
        judge_breach(sim, RULE_JOBS, "%s is set down under a job", node->name);
    requeue(sim, node);
    node->marks.down = true;
    power_down(node);
}

static bool write_power(Sim *sim, SimNode *node, const Effect *effect)
{
    Marks *marks = &node->marks;
    bool closed = marks->drained || marks->down;

    if (closed && (!*effect->name || !g_str_has_prefix(marks->reason, effect->name)))
        return false;
    if (effect->kind == DO_POWER_DOWN) {
        if (!node->job_ends_ms)
            power_down(node);
        return !node->job_ends_ms;
    }
    if ((effect->kind == DO_BAR && marks->power != POWER_OFF && marks->power != POWER_FALLING) ||
        (effect->kind == DO_UNBAR && marks->power != POWER_OFF))
        return false;
    judge_drain_write(sim, node);
    g_strlcpy(marks->reason, effect->text ? effect->text : "", sizeof marks->reason);
    if (effect->kind == DO_GIVE_UP) {
        give_up(sim, node);
    } else if (effect->kind == DO_BAR) {
        marks->drained = true;
        requeue(sim, node);
    } else {
        marks->drained = marks->down = false;
    }
    return true;
}

const char *power_write(Sim *sim, const Effect *effect)
{
    g_auto(GStrv) waking = effect->node ? hostlist_expand(effect->node, NULL) : NULL;
    bool done = waking != NULL;

    for (char **name = waking; name && *name; name++) {
        Marks *marks = &slurm_node_named(sim, *name)->marks;

        marks->up_asked |= marks->power == POWER_OFF;
    }
    for (char *const *name = effect->list; name && *name; name++)
        done |= write_power(sim, slurm_node_named(sim, *name), effect);
    return done ? NULL : "their state has just changed";
}

void power_show(const SimNode *node, Node *shown)
{
    const Marks *marks = &node->marks;

    shown->powered_down = marks->power == POWER_OFF;
    shown->powering_up = marks->power == POWER_RISING || marks->up_asked;
    shown->switched_off = marks->power == POWER_FALLING;
    shown->powering_down = shown->switched_off || marks->down_asked;
    shown->unfamiliar = shown->powering_up || shown->powering_down;
}

void admin_power_down(Sim *sim, SimNode *node)
{
    sim_log(sim, "* somebody powers %s down", node->name);
    power_down(node);
}

/* As Azure may, it gives the lowest id that is free. */
static void number_instance(const Sim *sim, SimNode *vm)
{
    for (int id = 0, taken = true; taken; id++) {
        g_snprintf(vm->instance_id, sizeof vm->instance_id, "%d", id);
        taken = false;
        EACH (const SimNode, other, sim->nodes)
            taken |= other != vm && other->actual.exists &&
                     text_equal(other->instance_id, vm->instance_id);
    }
}

SimNode *power_make_vm(Sim *sim)
{
    SimSet *set = sim->sets->pdata[0];
    SimNode *vm = cloud_add(sim, set);

    vm->number = 0;
    *vm->name = '\0';
    vm->made_ms = sim->now_ms;
    vm->disk.flaw = sim->boot_flaw ? sim->boot_flaw : vm->disk.flaw;
    number_instance(sim, vm);
    return vm;
}

Error *power_grow(Sim *sim, SimSet *set, int capacity, const char **failure)
{
    int present = cloud_capacity(sim, set), running = 0;

    sim->growths++;
    if (capacity <= present)
        judge_breach(sim, RULE_VMS, "%s has %d instances, and is given a capacity of %d", set->id,
                     present, capacity);
    if (capacity > sim->quota)
        return error_new(
            ERR_FAILED, NULL,
            "OperationNotAllowed: it results in exceeding approved Cores quota. Current "
            "Limit: %d, Current Usage: %d, Additional Required: %d",
            sim->quota * VCPUS, present * VCPUS, (capacity - present) * VCPUS);
    EACH (const SimNode, node, sim->nodes)
        running += node->actual.exists && !node->unallocated;
    for (int i = present; i < capacity; i++) {
        SimNode *vm = power_make_vm(sim);

        vm->ordered = true;
        sim->vms_made++;
        if (vm->came_unproven)
            judge_breach(sim, RULE_VERIFIED,
                         "a node boots on an image that has not passed the canary");
        if (running++ >= sim->stock) {
            vm->unallocated = vm->will_fail = true;
            *failure = "AllocationFailed: there is not enough capacity for the size";
        }
    }
    set->busy_until_ms = sim->now_ms + MAKING_MS;
    return NULL;
}

void judge_removal(Sim *sim, const SimNode *vm)
{
    if (!vm->ordered)
        judge_breach(sim, RULE_VMS, "%s is deleted, and is not ours", vm->vm_id);
    if (vm->job_ends_ms && !vm->configuring)
        judge_breach(sim, RULE_JOBS, "%s is deleted under a job", vm->name);
    if (vm->joined && vm->marks.power == POWER_ON && !is_closed(vm) && !vm->silent)
        judge_breach(sim, RULE_JOBS, "%s is deleted while Slurm would give it a job", vm->name);
}
