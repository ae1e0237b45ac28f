#include "pools.h"

#include "parts.h"

Sim *managed(Setup setup)
{
    setup.managed = true;

    Sim *sim = sim_new(setup);

    sim_run(sim, 3 * MINUTE_MS);
    return sim;
}

void submit(Sim *sim, int count, int64_t duration_ms)
{
    sim_log(sim, "* %d jobs are submitted", count);
    sim->queued += count;
    sim->job_ms = duration_ms;
}

static void set_retired(Sim *sim, int number, bool retired)
{
    PoolScale *scale = &sim->scale;
    bool fixed = scale->min == scale->max;

    sim_log(sim, "* hpc-%d %s the pool", number, retired ? "leaves" : "joins");
    sim->retired = (sim->retired & ~(UINT64_C(1) << number)) | (uint64_t)retired << number;
    sim_node(sim, number)->unlisted &= retired;
    g_clear_pointer(&scale->names, g_strfreev);
    for (int i = 1; i <= sim->setup.nodes; i++) {
        if (!(sim->retired >> i & 1))
            text_append(&scale->names, sim_node(sim, i)->name);
    }
    scale->max = (int)g_strv_length(scale->names);
    scale->min = fixed ? scale->max : MIN(scale->min, scale->max);
    sim->version++;
    world_scale_set(sim->world->sets->pdata[0], scale);
}

void retire(Sim *sim, int number)
{
    set_retired(sim, number, true);
    sim_node(sim, number)->unlisted = sim_node(sim, number)->marks.power != POWER_ON;
}

void restore(Sim *sim, int number)
{
    set_retired(sim, number, false);
}

int count_vms(const Sim *sim)
{
    int count = 0;

    EACH (const SimNode, node, sim->nodes)
        count += node->actual.exists && node->ordered;
    return count;
}

int count_up(const Sim *sim)
{
    int count = 0;

    EACH (const SimNode, node, sim->nodes)
        count += node->joined && node->marks.power == POWER_ON && guest_is_up(sim, node) &&
                 !node->marks.down;
    return count;
}

bool queue_is_empty(const Sim *sim)
{
    EACH (const SimNode, node, sim->nodes) {
        if (node->job_ends_ms)
            return false;
    }
    return sim->queued == 0;
}

Supply *supply(const Sim *sim)
{
    return each_at(sim->world->supplies, 0);
}

static bool is_still(const Sim *sim)
{
    EACH (const SimNode, node, sim->nodes) {
        if (node->actual.exists && sim->now_ms < node->up_ms)
            return false;
    }
    return queue_is_empty(sim) && sim->now_ms >= sim_away_until_ms(sim) &&
           !world_is_busy(sim->world) && !supply_is_halted(supply(sim), sim->now_ms);
}

void pool_settle(Sim *sim)
{
    int64_t quiet_ms = MAX(sim->scale.idle_ms, 0) + 7 * MINUTE_MS;

    for (int64_t since_ms = sim->now_ms, moved_ms = since_ms;
         sim->now_ms - moved_ms < quiet_ms && sim_may_wait(sim, since_ms, "the pool to rest");
         sim_step(sim))
        moved_ms = is_still(sim) ? moved_ms : sim->now_ms;
    if (count_vms(sim) != count_up(sim))
        sim_breach(sim, "%d VMs are left for %d nodes", count_vms(sim), count_up(sim));
    EACH (const SimNode, node, sim->nodes) {
        const Marks *marks = &node->marks;
        bool is_ours = !node->their_drain && !(sim->retired >> node->number & 1) &&
                       !(marks->down && g_str_has_prefix(marks->reason, THEIR_REASON));
        bool closed = (marks->drained || marks->down) && is_ours;

        if (closed || slurm_is_fenced(marks))
            judge_breach(sim, RULE_MARKS, "%s is left closed: %s", node->name, marks->reason);
        if (node->joined && marks->power == POWER_ON && !node->actual.exists && is_ours)
            sim_breach(sim, "%s is left up without a VM", node->name);
    }
}

void wind_down(Sim *sim)
{
    pool_settle(sim);
    g_assert_false(sim->breached);
}
