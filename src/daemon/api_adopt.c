/* Adopting a cluster, or adopting it again from a changed file. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "daemon/api_clusters.h"
#include "daemon/findings.h"
#include "daemon/observe.h"
#include "daemon/visit.h"

/* Two budgets over one scale set would be no budget. */
static bool has_sets_to_itself(const Daemon *daemon, const Cluster *trial, Error **err)
{
    EACH (const Cluster, other, daemon->clusters) {
        EACH (const SetView, set,
              text_equal(other->spec->name, trial->spec->name) ? NULL : trial->world->sets) {
            if (world_set(other->world, set->id)) {
                error_set(err, ERR_UNSAFE, "Release that cluster first.",
                          "scale set %s is already in cluster %s", set->name, other->spec->name);
                return false;
            }
        }
    }
    return true;
}

static bool keeps_busy_pools(const Cluster *old, const Cluster *trial, Error **err)
{
    bool same = old->world->sets->len == trial->world->sets->len &&
                text_equal(old->spec->scheduler_host, trial->spec->scheduler_host);

    EACH (const SetView, was, old->world->sets) {
        const SetView *set = world_set(trial->world, was->id);

        same = same && set && text_equal(set->pool, was->pool) &&
               text_equal(set->partition, was->partition);
    }
    if (!same && world_is_busy(old->world))
        error_set(
            err, ERR_UNSAFE,
            "End the upgrade and resume any held node first. Other settings can be changed now.",
            "the pools and scheduler of %s cannot change while nodes are in our hands",
            old->spec->name);
    return same || !world_is_busy(old->world);
}

/* What would only stop an upgrade is a warning here. A mapping that cannot be trusted is not. */
static json_t *look_over(Cluster *trial, Error **err)
{
    g_autoptr(json_t) refusals = json_array();
    g_autoptr(json_t) warnings = json_array();

    if (!observe_thoroughly(trial, err))
        return NULL;
    EACH (const SetView, set, trial->world->sets)
        findings_of_set(set, warnings, warnings);
    EACH (const PoolSpec, pool, trial->spec->pools) {
        findings_of_mapping(trial->world, pool, refusals, warnings);
        findings_of_power_saving(trial->world, pool, NULL, warnings);
    }
    if (!finding_refuse(refusals, err))
        return NULL;
    json_t *reply = cluster_to_json(trial);

    json_object_set(reply, "warnings", warnings);
    return reply;
}

static Cluster *install(const Request *request, const Cluster *trial, Cluster *old, Error **err)
{
    Daemon *daemon = request->daemon;
    const char *text = json_text_at(request->input, "text"),
               *path = json_text_at(request->input, "path");
    g_autofree char *note =
        g_strdup_printf("%s %s it from %s", request->who, old ? "updated" : "adopted", path);

    if (old) {
        cluster_await_users(old, 0);
        old->leaving = false;
        if (!keeps_busy_pools(old, trial, err))
            return NULL;
    }
    Cluster *cluster = cluster_open(daemon, text, path, false, err);

    if (!cluster)
        return NULL;
    g_ptr_array_remove(daemon->clusters, old);
    g_ptr_array_add(daemon->clusters, cluster);
    store_begin(daemon->store);
    store_put_cluster(daemon->store, cluster->spec->name, path, text);
    store_add_event(daemon->store, cluster->spec->name, daemon_now_ms(), "adopted", NULL, note);
    daemon_commit(daemon);
    return cluster;
}

/* Installs the agent and pins each host key. */
static void greet_nodes(Cluster *cluster, json_t *warnings)
{
    g_autoptr(GHashTable) survey = survey_new();

    if (observe_thoroughly(cluster, NULL))
        survey_running(cluster, survey, 0);
    EACH (const Machine, machine, cluster->world->machines) {
        const Guest *guest = g_hash_table_lookup(survey, machine->vm_id);

        if (guest && guest->error)
            finding_add(warnings, guest->error->remedy, "%s: %s", machine_name(machine),
                        guest->error->cause);
    }
}

static json_t *adopt(Request *request, Error **err)
{
    g_autoptr(Cluster) trial = cluster_open(request->daemon, json_text_at(request->input, "text"),
                                            json_text_at(request->input, "path"), true, err);
    Cluster *old = trial ? daemon_cluster(request->daemon, trial->spec->name) : NULL;

    if (old && old->definition) {
        error_set(err, ERR_UNSAFE, "Give this one another name.",
                  "there is already a cluster named %s, which Pitcrew made", old->spec->name);
        return NULL;
    }
    if (!trial || !has_sets_to_itself(request->daemon, trial, err) ||
        (old && !keeps_busy_pools(old, trial, err)))
        return NULL;

    g_autoptr(json_t) reply = look_over(trial, err);

    if (!reply)
        return NULL;
    json_object_set_new(reply, "replaces", json_boolean(old != NULL));
    if (request->dry_run)
        return g_steal_pointer(&reply);

    Cluster *cluster = install(request, trial, old, err);

    if (!cluster)
        return NULL;
    json_object_set_new(reply, "unreached", json_array());
    greet_nodes(cluster, json_at(reply, "unreached"));
    return g_steal_pointer(&reply);
}

json_t *api_cluster_adopt(Request *request, Error **err)
{
    Daemon *daemon = request->daemon;
    const char *path = json_text_at(request->input, "path");

    if (!json_text_at(request->input, "text") || !path || !g_path_is_absolute(path)) {
        error_set(err, ERR_INVALID, NULL,
                  "the request needs the cluster file's \"text\" and absolute \"path\"");
        return NULL;
    }
    while (daemon->rearranging)
        task_wait();
    daemon->rearranging = true;

    json_t *reply = adopt(request, err);

    daemon->rearranging = false;
    return reply;
}
