/* The scheduler: it fills every open node, and is slow to notice that one has gone away. */
#include "parts.h"

#include <string.h>

#define SAVE_EVERY_MS (5 * SECOND_MS)
#define SLURMD_DELAY_MS (20 * SECOND_MS)
#define SILENT_AFTER_MS (100 * SECOND_MS)
#define DOWN_AFTER_MS (300 * SECOND_MS)
#define MIN_JOB_AGE_MS (300 * SECOND_MS)

typedef struct SimProbe {
    char name[48], fence[48];
    SimNode *nodes[3]; /* ends with NULL */
    ProbeState state;
    int64_t submitted_ms, ends_ms;
} SimProbe;

SimNode *slurm_node_named(const Sim *sim, const char *name)
{
    EACH (SimNode, node, sim->nodes) {
        if (text_equal(node->name, name))
            return node;
    }
    return NULL;
}

/* The empty name finds a free place. */
static char *fence_named(SimNode *node, const char *name)
{
    for (int i = 0; i < MOST_FENCES; i++) {
        if (text_equal(node->marks.fences[i], name))
            return node->marks.fences[i];
    }
    return NULL;
}

bool slurm_is_fenced(const Marks *marks)
{
    for (int i = 0; i < MOST_FENCES; i++) {
        if (*marks->fences[i])
            return true;
    }
    return false;
}

static void set_reason(SimNode *node, const char *reason)
{
    g_strlcpy(node->marks.reason, reason, sizeof node->marks.reason);
}

static void save(Sim *sim)
{
    EACH (SimNode, node, sim->nodes)
        node->saved_marks = node->marks;
    sim->slurm_saved_ms = sim->now_ms;
}

static void drain_for(Sim *sim, SimNode *node, const char *reason, bool overwrites)
{
    if (overwrites || !(node->marks.drained || node->marks.down)) {
        set_reason(node, reason);
        /* Nobody can respect a drain that was reworded before it could be seen. */
        node->their_drain &= node->their_drain_shown;
    }
    node->marks.drained = true;
    save(sim);
}

static void end_probe(Sim *sim, SimProbe *probe, ProbeState state)
{
    for (SimNode **node = probe->nodes; *node && probe->state == PROBE_RUNNING; node++) {
        (*node)->probe = NULL;
        (*node)->disk.probed |= state == PROBE_PASSED;
        if ((*node)->disk.flaw == FLAW_FAILED_EPILOG)
            drain_for(sim, *node, "Epilog error", false);
    }
    probe->state = state;
    probe->ends_ms = sim->now_ms;
}

static ProbeState probe_result(const Sim *sim, const SimProbe *probe)
{
    for (SimNode *const *node = probe->nodes; *node; node++) {
        Flaw flaw = (*node)->disk.flaw;

        if (!guest_is_up(sim, *node) || flaw == FLAW_FAILED_JOB ||
            (flaw == FLAW_FAILED_PAIR && probe->nodes[1]))
            return PROBE_FAILED;
    }
    return PROBE_PASSED;
}

static bool is_free(const SimNode *node)
{
    return node->joined && !node->marks.drained && !node->marks.down && !node->silent &&
           !node->job_ends_ms && !node->probe && node->marks.power == POWER_ON &&
           !node->marks.down_asked;
}

/* A job cannot start on a disk whose slurmd has yet to. */
static bool can_probe(const SimNode *node)
{
    return !node || (is_free(node) && node->slurmd_started_ms > node->up_ms);
}

static bool is_awaited(const Sim *sim, const SimNode *node)
{
    EACH (const SimProbe, probe, sim->probes) {
        if (probe->state == PROBE_QUEUED && probe->nodes[1] == node)
            return true;
    }
    return false;
}

static void tick_probes(Sim *sim)
{
    for (unsigned i = sim->probes->len; i-- > 0;) {
        SimProbe *probe = sim->probes->pdata[i];
        SimNode **nodes = probe->nodes;

        if (probe->state == PROBE_QUEUED && can_probe(nodes[0]) && can_probe(nodes[1])) {
            probe->state = PROBE_RUNNING;
            probe->ends_ms = sim->now_ms + sim_random(sim, 2, 8) * SECOND_MS;
            for (; *nodes; nodes++)
                (*nodes)->probe = probe;
            save(sim); /* it would not remember the job and forget the resume before it */
        } else if (probe->state == PROBE_RUNNING && sim->now_ms >= probe->ends_ms) {
            end_probe(sim, probe, probe_result(sim, probe));
        } else if (probe->state >= PROBE_PASSED && sim->now_ms >= probe->ends_ms + MIN_JOB_AGE_MS) {
            g_ptr_array_remove_index(sim->probes, i);
        }
    }
}

static void register_node(Sim *sim, SimNode *node)
{
    Marks *marks = &node->marks;

    if (node->joined && !marks->drained && !marks->down && !slurm_is_fenced(&node->marks) &&
        !sim->setup.managed) {
        marks->down = true;
        set_reason(node, "Node unexpectedly rebooted");
    } else if (sim->setup.slurm_24 ||
               (sim->setup.managed && (text_equal(marks->reason, "Not responding") ||
                                       g_str_has_prefix(marks->reason, "pitcrew stop")))) {
        marks->down = false;
    } else if (node->joined && marks->drained && !sim->setup.managed) {
        marks->down = true; /* with the reason that it has */
    }
    if (!node->joined)
        node->joined_ms = sim->now_ms;
    node->joined = true;
    node->slurmd_started_ms = node->up_ms + SLURMD_DELAY_MS;
    node->misregistered = node->disk.flaw == FLAW_LESS_MEMORY;
    if (node->misregistered)
        drain_for(sim, node, "Low RealMemory", sim->setup.slurm_24);
    save(sim);
}

static void miss_node(Sim *sim, SimNode *node)
{
    Marks *marks = &node->marks;

    node->silent |= sim->now_ms - node->heard_ms >= SILENT_AFTER_MS;
    if (marks->down || sim->now_ms - node->heard_ms < DOWN_AFTER_MS)
        return;
    marks->down = true;
    node->job_ends_ms = 0;
    if (!marks->drained)
        set_reason(node, "Not responding");
    else if (sim->setup.slurm_24)
        g_strlcat(marks->reason, " : Not responding", sizeof marks->reason);
    save(sim);
}

static void tick_node(Sim *sim, SimNode *node)
{
    if (guest_is_up(sim, node) && node->disk.flaw != FLAW_NO_SLURMD &&
        sim->now_ms >= node->up_ms + SLURMD_DELAY_MS &&
        (!sim->setup.managed || power_accepts(sim, node))) {
        if (node->slurmd_started_ms < node->up_ms)
            register_node(sim, node);
        node->heard_ms = sim->now_ms;
        node->silent = false;
    } else if (node->joined && node->marks.power == POWER_ON) {
        miss_node(sim, node);
    }
    if (node->job_ends_ms && sim->now_ms >= node->job_ends_ms) {
        node->job_ends_ms = 0;
        if (node->disk.flaw == FLAW_FAILED_EPILOG)
            drain_for(sim, node, "Epilog error", false);
    }
    if (is_free(node) && !node->their_reservation && !slurm_is_fenced(&node->marks) &&
        !is_awaited(sim, node)) {
        judge_user_job(sim, node);
        if (sim->setup.load && sim_random(sim, 1, 100) <= sim->setup.load) {
            int64_t end_ms = sim->now_ms + sim_random(sim, 10, 900) * SECOND_MS;

            node->job_ends_ms = end_ms <= sim_curfew_ms(sim, node) ? end_ms : 0;
            node->job_started_ms = sim->now_ms;
        }
    }
}

void slurm_tick(Sim *sim)
{
    if (sim->now_ms - sim->slurm_saved_ms >= SAVE_EVERY_MS)
        save(sim);
    tick_probes(sim);
    if (sim->setup.managed)
        power_tick(sim);
    EACH (SimNode, node, sim->nodes)
        tick_node(sim, node);
}

static const char *submit(Sim *sim, SimNode *node, const Effect *effect)
{
    if (!fence_named(node, effect->text))
        return "Requested reservation is invalid";

    SimProbe *probe = g_new0(SimProbe, 1);

    g_strlcpy(probe->name, effect->name, sizeof probe->name);
    g_strlcpy(probe->fence, effect->text, sizeof probe->fence);
    for (int i = 0; effect->list[i]; i++)
        probe->nodes[i] = slurm_node_named(sim, effect->list[i]);
    probe->state = PROBE_QUEUED;
    probe->submitted_ms = sim->now_ms;
    g_ptr_array_add(sim->probes, probe);
    return NULL;
}

static const char *unfence(Sim *sim, SimNode *node, const char *name)
{
    char *fence = fence_named(node, name);

    EACH (const SimProbe, probe, sim->probes) {
        if (probe->state == PROBE_RUNNING && text_equal(probe->fence, name))
            return "Requested reservation is in use";
    }
    if (!fence)
        return "Requested reservation is invalid";
    *fence = '\0';
    judge_sides(sim, node);
    return NULL;
}

static const char *write_drain(Sim *sim, SimNode *node, const Effect *effect)
{
    Marks *marks = &node->marks;
    bool closed = marks->drained || marks->down;

    if (closed && (!*effect->name || !g_str_has_prefix(marks->reason, effect->name)))
        return "its reason has just changed";
    if (effect->kind == DO_UNDRAIN && (!closed || node->misregistered))
        return "Invalid node state specified";
    judge_drain_write(sim, node);
    marks->drained = effect->kind == DO_DRAIN;
    if (marks->down && (effect->flags & WITH_REVIVAL)) {
        marks->down = false;
        node->silent = true;
        node->heard_ms = sim->now_ms;
    }
    if (marks->drained || !marks->down)
        set_reason(node, marks->drained ? effect->text : "");
    else if (g_str_has_prefix(marks->reason, "pitcrew"))
        set_reason(node, SET_DOWN_REASON);
    return NULL;
}

const char *slurm_write(Sim *sim, const Effect *effect)
{
    SimNode *node = slurm_node_named(sim, effect->node);

    if (effect->kind >= DO_SWITCH_ON)
        return power_write(sim, effect);
    if (effect->kind >= DO_RESERVE)
        return reservations_write(sim, effect);
    switch (effect->kind) {
    case DO_FENCE:
        if (fence_named(node, effect->name))
            return "Duplicate reservation name";
        g_strlcpy(fence_named(node, ""), effect->name, sizeof *node->marks.fences);
        return NULL;
    case DO_UNFENCE:
        return unfence(sim, node, effect->name);
    case DO_SUBMIT_PROBE:
        return submit(sim, node, effect);
    case DO_CANCEL_PROBE:
        EACH (SimProbe, probe, sim->probes) {
            if (probe->state < PROBE_PASSED && text_equal(probe->name, effect->name))
                end_probe(sim, probe, PROBE_FAILED);
        }
        return NULL;
    default:
        return write_drain(sim, node, effect);
    }
}

static void show_job(Snapshot *snapshot, Node *shown, const char *name, int64_t end_ms)
{
    Job *job = g_new(Job, 1);

    *job = (Job){g_strdup("7"),         g_strdup("user2"), g_strdup(name), g_strdup("running"),
                 g_strdup(shown->name), g_strdup("15:00"), end_ms};
    g_ptr_array_add(snapshot->jobs, job);
    g_ptr_array_add(shown->jobs, job);
    shown->occupied = true;
}

static void show_reservation(Snapshot *snapshot, Node *shown, const char *name, bool fences)
{
    Reservation *reservation = g_new(Reservation, 1);

    *reservation = (Reservation){g_strdup(name), 1, fences};
    g_ptr_array_add(snapshot->reservations, reservation);
    g_ptr_array_add(shown->reservations, reservation);
}

static void show_node(const Sim *sim, Snapshot *snapshot, const SimNode *node)
{
    const Marks *marks = &node->marks;
    Node *shown = snapshot_add_node(snapshot, node->name);

    shown->address = g_strdup(node->address);
    shown->state = g_strdup(node->silent ? "not_responding" : "idle");
    shown->resources = g_strdup("CPUs=96");
    text_append(&shown->partitions, "hpc");
    text_set(&shown->reason, marks->reason);
    shown->drained = marks->drained;
    shown->down = marks->down;
    shown->silent = node->silent;
    shown->misregistered = node->misregistered;
    shown->reason_yields =
        *marks->reason && !g_str_has_prefix(marks->reason, "pitcrew") &&
        (sim->their_reason_is_listed || !g_str_has_prefix(marks->reason, THEIR_REASON));
    shown->stays_up = node->quirk != QUIRK_POWER_SAVED;
    if (node->quirk == QUIRK_SHARED_ADDRESS)
        snapshot_add_node(snapshot, "twin")->address = g_strdup(node->address);
    shown->daemon_started_ms = sim_stop(sim, node) ? node->slurmd_started_ms : 0;
    shown->cores = SIM_CORES;
    power_show(node, shown);
    if (node->job_ends_ms && node->job_ends_ms - sim->now_ms < sim->setup.ending_ms) {
        shown->occupied = true;
    } else if (node->job_ends_ms) {
        show_job(snapshot, shown, "work", node->job_ends_ms);
        text_setf(&((Job *)shown->jobs->pdata[0])->id, "%d", node->number);
        ((Job *)shown->jobs->pdata[0])->start_ms = node->job_started_ms;
        shown->busy_cores = SIM_CORES - node->idle_cores;
    }
    if (node->probe)
        show_job(snapshot, shown, node->probe->name, node->probe->ends_ms + 10 * MINUTE_MS);
    if (node->their_reservation)
        show_reservation(snapshot, shown, "course", false);
    for (int i = 0; i < MOST_FENCES; i++) {
        if (*marks->fences[i])
            show_reservation(snapshot, shown, marks->fences[i], true);
    }
}

Snapshot *slurm_snapshot(Sim *sim)
{
    Snapshot *snapshot = snapshot_new();

    snapshot->boot_id = g_strdup(SCHEDULER_BOOT_ID);
    EACH (const SimNode, node, sim->nodes) {
        if (node->joined)
            show_node(sim, snapshot, node);
    }
    reservations_show(sim, snapshot);
    EACH (const SimProbe, probe, sim->probes) {
        ProbeJob *job = g_new(ProbeJob, 1);

        *job = (ProbeJob){g_strdup(probe->name), g_strdup("test job"), probe->state};
        g_ptr_array_add(snapshot->probes, job);
    }
    return snapshot;
}

/* The controller is killed, and starts again from what it last saved. */
void slurm_forget(Sim *sim)
{
    sim_log(sim, "* the controller forgets its last writes");
    EACH (SimNode, node, sim->nodes)
        node->marks = node->saved_marks;
    for (unsigned i = sim->probes->len; i-- > 0;) {
        const SimProbe *probe = sim->probes->pdata[i];

        if (probe->state == PROBE_QUEUED && probe->submitted_ms >= sim->slurm_saved_ms)
            g_ptr_array_remove_index(sim->probes, i);
    }
    sim->slurm_forgot_ms = sim->now_ms;
}

void admin_drain(Sim *sim, SimNode *node)
{
    if (!node->joined || node->their_drain)
        return;
    sim_log(sim, "* somebody drains %s", node->name);
    drain_for(sim, node, THEIR_REASON, true);
    node->their_drain = node->claimed = true;
    node->their_drain_shown = false;
}

void admin_resume(Sim *sim, SimNode *node)
{
    if (node->misregistered)
        return;
    sim_log(sim, "* somebody resumes %s", node->name);
    node->marks.drained = node->marks.down = node->their_drain = false;
    node->claimed = true;
    set_reason(node, "");
    save(sim);
}

void admin_reserve(Sim *sim, SimNode *node, bool reserved)
{
    sim_log(sim, "* somebody %s %s", reserved ? "reserves" : "releases", node->name);
    node->their_reservation = reserved;
    node->claimed = true;
}
