#include "core/probe.h"

#include "common/each.h"
#include "common/text.h"

enum { MOST_SUBMISSIONS = 4 };

static ProbeState submit_job(Probe *probe, const Effect *submit, Pass *pass, char **why)
{
    const char *refusal = g_hash_table_lookup(pass->world->refusals, submit->node);
    Effect effect = *submit;

    if (probe->submissions >= MOST_SUBMISSIONS) {
        text_setf(why, "the job could not be submitted: %s",
                  refusal ? refusal : "it never showed in the queue");
        return PROBE_FAILED;
    }
    probe->submissions++;
    probe->deadline_ms = pass->now_ms + pass->world->timing.probe_timeout_ms;
    effect.kind = DO_SUBMIT_PROBE;
    effect.name = probe->name;
    pass_emit(pass, &effect);
    text_set(why, "submitting a test job");
    return PROBE_ABSENT;
}

static bool runs_on(const Node *node, const char *job_name)
{
    EACH (const Job, job, node->jobs) {
        if (text_equal(job->name, job_name))
            return true;
    }
    return false;
}

ProbeState probe_next(Probe *probe, int64_t owner_id, const Effect *submit, Pass *pass, char **why)
{
    const World *world = pass->world;

    if (!probe->name) {
        probe->name =
            g_strdup_printf(PROBE_PREFIX "%" G_GINT64_FORMAT "-%d", owner_id, ++probe->serial);
        probe->submissions = 0;
    }
    const ProbeJob *job = snapshot_probe(world->slurm, probe->name);

    if (!job)
        return submit_job(probe, submit, pass, why);

    ProbeState state = job->state;

    text_set(why, job->detail);
    for (char *const *name = submit->list; *name && state != PROBE_FAILED; name++) {
        const Node *node = snapshot_node(world->slurm, *name);

        if (!node || node->drained || node->down) {
            /* A hook that fails on the new image drains the node and lets the job pass. */
            text_setf(why, "the job left %s out of service: %s", *name,
                      node ? node->reason : "gone");
            state = PROBE_FAILED;
        } else if (state == PROBE_PASSED &&
                   (runs_on(node, probe->name) || (node->occupied && node->jobs->len == 0))) {
            state = PROBE_RUNNING;
        } else if (state == PROBE_QUEUED && node->jobs->len > 0) {
            g_autofree char *jobs = node_describe_jobs(node);

            text_setf(why, "the test job waits for %s on %s", jobs, *name);
            /* Its time runs from when it can start. Half steps spare the disk. */
            if (probe->deadline_ms - pass->now_ms < world->timing.probe_timeout_ms / 2)
                probe->deadline_ms = pass->now_ms + world->timing.probe_timeout_ms;
        }
    }
    if (state < PROBE_PASSED && world->slurm->asked_ms >= probe->deadline_ms &&
        pass_may_blame(pass, world->slurm->asked_ms)) {
        text_setf(why, "the job did not finish in time: %s", job->detail);
        return PROBE_FAILED;
    }
    return state;
}

bool probe_has_started(const Probe *probe, const Pass *pass)
{
    const ProbeJob *job = probe->name ? snapshot_probe(pass->world->slurm, probe->name) : NULL;

    return job && job->state > PROBE_QUEUED;
}

bool probe_clear(Probe *probe, const char *node, Pass *pass)
{
    const ProbeJob *job = probe->name ? snapshot_probe(pass->world->slurm, probe->name) : NULL;

    if (job && job->state < PROBE_PASSED) {
        pass_emit(pass, &(Effect){DO_CANCEL_PROBE, .node = node, .name = probe->name});
        return false;
    }
    g_clear_pointer(&probe->name, g_free);
    return true;
}
