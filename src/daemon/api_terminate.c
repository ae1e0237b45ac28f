/* Terminating a managed cluster, and deleting the record of one. Neither deletes any storage. */
#include "daemon/api_lifecycle.h"

#include "common/each.h"
#include "common/text.h"
#include "core/rollout.h"
#include "daemon/cost.h"
#include "daemon/lifecycle.h"
#include "daemon/observe.h"
#include "spec/blueprint.h"

static json_t *running_jobs(const World *world)
{
    json_t *jobs = json_array();

    EACH (const Job, job, world->slurm && world->estate->built ? world->slurm->jobs : NULL)
        json_array_append_new(jobs, json_pack("{so so so so so}", "id", json_text(job->id), "user",
                                              json_text(job->user), "name", json_text(job->name),
                                              "nodes", json_text(job->nodes), "time_limit",
                                              json_text(job->time_limit)));
    return jobs;
}

/* Force ends the jobs that were shown, so one that has started since stops it. */
static bool were_shown(const json_t *jobs, const json_t *shown, Error **err)
{
    JSON_EACH (job, shown ? jobs : NULL) {
        bool listed = false;

        JSON_EACH (entry, shown)
            listed |= text_equal(json_text_at(entry, "id"), json_text_at(job, "id"));
        if (!listed) {
            error_set(err, ERR_CONFLICT, "Run this again, to see the jobs that it would end now.",
                      "job %s of %s has started meanwhile", json_text_at(job, "id"),
                      json_text_at(job, "user"));
            return false;
        }
    }
    return true;
}

static void describe_jobs(const World *world, bool force, const json_t *jobs, json_t *changes)
{
    if (world->slurm_error)
        json_append_textf(changes,
                          force ? "Any running job will be ended, unlisted, as %s."
                                : "No node goes until Slurm can say that it is empty, and %s.",
                          world->slurm_error->cause);
    else if (!force)
        json_append_textf(changes, "No more jobs start, and each node goes once it is empty.");
    JSON_EACH (job, jobs)
        json_append_textf(changes, "Job %s (%s) of %s, on %s, will be %s (time limit %s).",
                          json_text_at(job, "id"), json_text_at(job, "name"),
                          json_text_at(job, "user"), json_text_at(job, "nodes"),
                          force ? "ENDED" : "waited for", json_text_at(job, "time_limit"));
    if (rollout_is_live(world->rollout))
        json_append_textf(changes, "The upgrade of pool %s will be cancelled.",
                          world->rollout->pool);
}

static void describe_resources(const Estate *estate, json_t *changes)
{
    for (int kind = RESOURCE_KINDS - 1; kind >= 0; kind--) {
        JSON_EACH (entry, resource_is_for_keeps(kind) ? NULL : estate->resources) {
            g_autofree char *title = resource_title(kind, json_text_at(entry, "id"));

            if (text_equal(json_text_at(entry, "kind"), RESOURCE_KIND_NAMES[kind]))
                json_append_textf(changes, "The %s will be deleted.", title);
        }
    }
}

static json_t *end(Request *request, bool erase, Error **err)
{
    Cluster *cluster = request->cluster;
    const World *world = cluster->world;
    const Estate *estate = world->estate;
    Termination order = {request->who, json_bool_at(request->input, "force"), erase};

    if (estate->built)
        observe_thoroughly(cluster, NULL);

    bool over = estate->state == CLUSTER_TERMINATED;
    g_autoptr(json_t) jobs = running_jobs(world);
    g_autoptr(json_t) changes = json_array();

    if (!cost_check_forfeit(cluster, json_bool_at(request->input, "forfeit"), changes, err) ||
        (order.force && !were_shown(jobs, json_at(request->input, "jobs"), err)))
        return NULL;
    if (!request->dry_run) {
        lifecycle_terminate(cluster, &order);
        return lifecycle_progress(cluster);
    }
    if (estate->built)
        describe_jobs(world, order.force || estate->forced, jobs, changes);
    if (!over)
        describe_resources(estate, changes);
    if (erase)
        json_append_textf(changes,
                          "The record of cluster %s will be removed for good, with its "
                          "history, its costs and its definition.",
                          request->name);
    return json_pack("{ss sO sO so sb}", "name", request->name, "changes", changes, "jobs", jobs,
                     "remains", lifecycle_remains(cluster), "needless", over && !erase);
}

json_t *api_cluster_terminate(Request *request, Error **err)
{
    return end(request, false, err);
}

json_t *api_cluster_delete(Request *request, Error **err)
{
    const char *typed = json_text_at(request->input, "confirm");

    if ((typed || !request->dry_run) && !text_equal(typed, request->name)) {
        error_set(err, ERR_INVALID, NULL, "nothing was deleted, as the name %s was not typed",
                  request->name);
        return NULL;
    }
    if (request->cluster->definition)
        return end(request, true, err);

    json_t *reply = api_cluster_release(request, err);

    json_object_set_new(reply, "released", json_true());
    return reply;
}
