/* How far the machines have come with their configuration, and pushing it again. */
#include "daemon/api_configure.h"

#include "common/each.h"
#include "common/text.h"
#include "daemon/amend.h"
#include "daemon/builder.h"
#include "daemon/kit_parts.h"

enum { LONGEST_CHANGE = 300, MOST_CHANGES = 100 };

json_t *configure_amend(Request *request, const json_t *definition, json_t *changes,
                        const char *why, Error **err)
{
    Cluster *cluster = request->cluster;
    g_autoptr(json_t) reply = json_pack("{so}", "changes", changes);
    g_autoptr(json_t) tidy = definition_tidy(definition, err);

    if (!tidy)
        return NULL;
    json_object_set_new(reply, "needless", json_boolean(json_equal(tidy, cluster->definition)));
    if (!request->dry_run && !amend(cluster, tidy, request->who, why, err))
        return NULL;
    json_object_set_new(reply, "version", json_integer(cluster->version));
    return g_steal_pointer(&reply);
}

bool configure_is_ours(const Request *request, Error **err)
{
    if (!request->cluster->spec->managed)
        error_set(err, ERR_UNSAFE, "Use the tools that made it.",
                  "the cluster is adopted, so its configuration is left to its owner");
    return request->cluster->spec->managed != NULL;
}

static bool is_settled(const Kits *kits)
{
    const KitHost *scheduler = kit_scheduler(kits);

    if (estate_state(kits->cluster->world->estate) == CLUSTER_TERMINATED)
        return true;
    if (kits->error)
        return kits->error->kind != ERR_TRANSIENT;
    if (!scheduler)
        return true;
    if (!kits->table_is_complete && kits->cluster->world->estate->state == CLUSTER_RUNNING)
        return false;
    EACH (const KitHost, host, kits->hosts) {
        g_autofree char *hash = kit_hash(kits, host);

        if (hash && kit_is_tended(kits, host) && !host->absence &&
            kit_state(kits, host) < SETUP_FAILED)
            return false;
    }
    return true;
}

static json_t *api_setup(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    const Kits *kits = cluster->kits;

    if (!configure_is_ours(request, err))
        return NULL;
    kits_tend(cluster);
    return json_pack("{si sb so so? ss?}", "version", cluster->version, "settled", is_settled(kits),
                     "machines", kits_status(cluster), "undone",
                     kit_recall(request->daemon, cluster->spec->name, KIT_UNDONE), "site_conf",
                     kits->site_problem);
}

typedef struct {
    Cluster *cluster;
    int *pending;
    json_t *result;
} Mending;

static void on_mended(const json_t *report, const Error *err, void *arg)
{
    g_autofree Mending *mending = arg;
    json_t *drifted = json_at(mending->result, "drifted");
    g_autoptr(Error) failure =
        json_at(report, "failure") ? kit_failure(json_at(report, "failure")) : error_copy(err);

    JSON_EACH (change, json_at(report, "changes")) {
        g_autofree char *line = text_line(json_string_value(change), LONGEST_CHANGE);

        if (json_array_size(drifted) < MOST_CHANGES)
            json_array_append_new(drifted, json_string(line));
    }
    json_object_set_new(mending->result, "failure", json_text(failure ? failure->cause : NULL));
    --*mending->pending;
    cluster_wake(mending->cluster);
}

/* Gives what keeps a machine from being sent its kit, or NULL. */
static const char *hindrance(const Kits *kits, const KitHost *host)
{
    g_autofree char *hash = kit_hash(kits, host);

    if (kits->error)
        return kits->error->cause;
    if (!hash)
        return "it waits for the scheduler's set-up";
    if (kit_target(kits, host).host_key)
        return NULL;
    return host->absence ? host->absence->cause : "it has not answered yet";
}

static void mend_all(Cluster *cluster, bool the_scheduler, bool dry_run, json_t *results)
{
    Kits *kits = cluster->kits;
    int pending = 0;

    kit_list_hosts(kits);
    kit_refresh(kits);
    EACH (const KitHost, host, kits->hosts) {
        if ((host->role == KIT_SCHEDULER) != the_scheduler || !kit_is_tended(kits, host))
            continue;

        const char *why_not = hindrance(kits, host);
        json_t *result =
            json_pack("{ss s[] ss?}", "name", host->name, "drifted", "failure", why_not);
        Target target = kit_target(kits, host);

        json_array_append_new(results, result);
        if (why_not)
            continue;

        Mending *mending = g_new(Mending, 1);

        *mending = (Mending){cluster, &pending, result};
        pending++;
        kit_deliver(cluster, host->vm_id, &target, dry_run ? "drift" : "mend", on_mended, mending);
    }
    while (pending > 0)
        task_wait();
}

static json_t *describe_drift(const json_t *results)
{
    json_t *lines = json_array();

    JSON_EACH (result, results) {
        JSON_EACH (change, json_at(result, "drifted"))
            json_append_textf(lines, "%s: %s", json_text_at(result, "name"),
                              json_string_value(change));
    }
    return lines;
}

static void journal_drift(Cluster *cluster, const json_t *results)
{
    Pass *pass = cluster_begin(cluster);

    JSON_EACH (result, results) {
        g_auto(GStrv) changes = json_strv_at(result, "drifted");
        g_autofree char *all = g_strjoinv("; ", changes);

        if (*all)
            pass_note(pass, "reconfigured", json_text_at(result, "name"), "had to %s", all);
    }
    cluster_commit(cluster, pass);
}

static json_t *api_reconfigure(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;

    if (estate_state(cluster->world->estate) == CLUSTER_RUNNING)
        request_await_machines(request, NULL);
    if (!request_may(request, ACTION_RECONFIGURE, err))
        return NULL;

    json_t *results = json_array();

    if (!request->dry_run)
        kit_slurm_survey_now(cluster->kits);
    mend_all(cluster, true, request->dry_run, results);
    mend_all(cluster, false, request->dry_run, results);
    if (!request->dry_run) {
        journal_drift(cluster, results);
        kits_retry(cluster);
        builder_retry(cluster);
    }
    return json_pack("{so so ss?}", "changes", describe_drift(results), "machines", results,
                     "site_conf", cluster->kits->site_problem);
}

const Route CONFIGURE_ROUTES[] = {
    {ROUTE_GET, "/clusters/*/setup", api_setup},
    {ROUTE_POST, "/clusters/*/reconfigure", api_reconfigure, ACTION_RECONFIGURE},
    {ROUTE_GET, "/clusters/*/access", api_access},
    {ROUTE_GET, "/clusters/*/keys", api_keys},
    {ROUTE_POST, "/clusters/*/keys/set", api_keys_set, ACTION_KEYS},
    {ROUTE_GET, "/clusters/*/users", api_users},
    {ROUTE_POST, "/clusters/*/users/add", api_user_add, ACTION_USERS},
    {ROUTE_POST, "/clusters/*/users/revoke", api_user_revoke, ACTION_USERS},
    {ROUTE_GET, "/clusters/*/slurm", api_slurm},
    {ROUTE_GET, "/clusters/*/slurm/history", api_slurm_history},
    {ROUTE_GET, "/clusters/*/slurm/diff", api_slurm_diff},
    {ROUTE_POST, "/clusters/*/slurm/set", api_slurm_set, ACTION_SLURM},
    {ROUTE_POST, "/clusters/*/slurm/revert", api_slurm_revert, ACTION_SLURM},
    {0},
};
