/* Faults of hardware, the cloud's part in curing them, and the jobs that fail. */
#include "parts.h"

#include <stdlib.h>

#define MIN_JOB_AGE_MS (300 * SECOND_MS)

void node_sicken(Sim *sim, SimNode *node, Remedy cured_by)
{
    sim_log(sim, "* %s falls sick until a %s", node->name, REMEDY_NAMES[cured_by]);
    node->cured_by = MAX(node->cured_by, cured_by);
    node->was_sick = node->disk.doubtful = true;
}

void node_log_xid(Sim *sim, SimNode *node)
{
    sim_log(sim, "* %s logs a fatal Xid", node->name);
    node->xid = ++sim->last_serial;
    node->was_sick = node->disk.doubtful = true;
}

bool node_is_troubled(const SimNode *node)
{
    return node->was_sick || node->disk.flaw || node->disk.doubtful || node->flaw_on_any ||
           node->preempt_ms;
}

void sickness_announce(const Sim *sim, const SimNode *node, json_t *report)
{
    json_t *events = json_array();

    EACH (const SimNode, other, sim->nodes) {
        if (other->preempt_ms && other->actual.exists && other->set == node->set)
            json_array_append_new(events,
                                  json_pack("{ss ss s[s] sI}", "id", other->vm_id, "type",
                                            "Preempt", "resources", other->vm_id, "not_before_ms",
                                            (json_int_t)other->preempt_ms));
    }
    json_object_set_new(report, "resource_name", json_string(node->vm_id));
    json_object_set_new(report, "events", events);
}

void node_treat(SimNode *node, Remedy remedy)
{
    node->xid = 0;
    if (node->cured_by <= remedy)
        node->cured_by = REMEDY_NONE;
}

void sickness_check(const Sim *sim, const SimNode *node, json_t *report)
{
    const Health *health = health_find(sim->world, node->vm_id);
    int cursor = health && health->kernel_cursor ? (int)strtol(health->kernel_cursor, NULL, 10) : 0;

    json_object_set_new(report, "kernel_cursor", json_textf("%d", MAX(cursor, node->xid)));
    json_object_set_new(report, "physical_host", json_textf("host-%d", node->number));
    if (node->cured_by || node->xid > cursor)
        json_array_append_new(json_at(report, "checks"),
                              json_pack("{ss ss ss ss ss}", "name", "gpu", "status", "fail",
                                        "detail", "a GPU is lost", "fault", "hardware", "action",
                                        "reboot"));
}

void cloud_restart(Sim *sim, SimNode *node, int64_t done_ms)
{
    node->reboots++;
    node->up_ms = done_ms + sim_random(sim, -20, 90) * SECOND_MS;
    node_treat(node, REMEDY_REBOOT);
}

int cloud_capacity(const Sim *sim, const SimSet *set)
{
    int capacity = 0;

    EACH (const SimNode, node, sim->nodes)
        capacity += node->set == set && node->actual.exists;
    return capacity;
}

void cloud_resize(Sim *sim, SimSet *set, int capacity)
{
    if (capacity != cloud_capacity(sim, set) + 1)
        judge_breach(sim, RULE_VMS, "%s has %d instances, and is given a capacity of %d", set->id,
                     cloud_capacity(sim, set), capacity);
    if (++sim->growths > sim->removals)
        judge_breach(sim, RULE_CRASHES, "%s grows by more than we have deleted", set->id);
    cloud_add(sim, set)->was_sick = true;
}

Reply cloud_report(Sim *sim, SimNode *node)
{
    if (!sim->setup.policy.report || !node->was_sick)
        sim_breach(sim, "the host of %s is reported", node->name);
    return (Reply){.error = node->reports++ ? error_new(ERR_CONFLICT, NULL, "it exists") : NULL};
}

SimJob *job_fail(Sim *sim, SimNode *node, const char *user)
{
    SimJob *job = g_new(SimJob, 1);

    *job = (SimJob){.node = node, .user = user, .phase = JOB_FAILED, .ended_ms = sim->now_ms};
    g_snprintf(job->id, sizeof job->id, "%u", 100 + sim->jobs->len);
    g_ptr_array_add(sim->jobs, job);
    return job;
}

static void write_job(Sim *sim, const Effect *effect)
{
    SimJob *job = effect->kind == DO_KEEP_AWAKE
                      ? NULL
                      : each_at(sim->jobs, strtol(effect->name, NULL, 10) - 100);

    if (job && effect->kind == DO_HOLD_JOB && job->phase == JOB_FAILED &&
        job->restarts == (int)effect->flags) {
        if (job->no_requeue || !job->node->was_sick)
            judge_breach(sim, RULE_JOBS, "job %s is requeued", job->id);
        job->phase = JOB_HELD;
        job->restarts++;
    } else if (job && effect->kind == DO_RELEASE_JOB && job->phase == JOB_HELD) {
        job->phase = JOB_QUEUED;
        job->avoids_node = text_listed(effect->list, job->node->name);
    }
}

JobReport *slurm_inquire(Sim *sim, const Pass *writes)
{
    JobReport *report = job_report_new();

    EACH (const Effect, effect, writes ? writes->effects : NULL)
        write_job(sim, effect);
    EACH (const SimJob, job, sim->jobs) {
        if (job->phase == JOB_FAILED && sim->now_ms - job->ended_ms >= MIN_JOB_AGE_MS)
            continue;

        JobRecord *record = job_report_add(report, job->id);

        record->user = g_strdup(job->user);
        record->partition = g_strdup("hpc");
        record->nodes = g_strdup(job->node->name);
        record->required = g_strdup("");
        record->excluded = g_strdup("");
        record->phase = job->phase;
        record->requeueable = !job->no_requeue;
        record->restarts = job->restarts;
        record->start_ms = job->ended_ms - MINUTE_MS;
        record->end_ms = job->ended_ms;
    }
    return report;
}
