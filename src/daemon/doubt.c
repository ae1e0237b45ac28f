#include "daemon/doubt.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/recovery.h"
#include "daemon/align.h"
#include "daemon/builder.h"
#include "daemon/cost.h"
#include "daemon/errand.h"
#include "daemon/observe.h"
#include "store/upkeep.h"

enum { MOST_ROUNDS = 5 };

Error *doubt_error(const Cluster *cluster)
{
    g_autofree char *remedy = g_strdup_printf(
        "`pitcrew cluster recover %s` shows what has changed since, and lets work go on.",
        cluster->spec->name);

    return cluster->doubt ? error_new(ERR_UNSAFE, remedy, "%s is only being watched: %s",
                                      cluster->spec->name, cluster->doubt)
                          : NULL;
}

bool doubt_allows(const Cluster *cluster, Action action, Error **err)
{
    bool allowed = !cluster->doubt || action == ACTION_NONE || action == ACTION_TRUST ||
                   action == ACTION_APPLY || action == ACTION_USERS || action == ACTION_KEYS ||
                   action == ACTION_PROJECTS;

    if (!allowed && err)
        *err = doubt_error(cluster);
    return allowed;
}

/* Which VM a managed node is on, only the machines' own tables of hosts still say. */
static bool read_hosts(Cluster *cluster, Error **err)
{
    g_autofree char *output = errand_on_scheduler(cluster, "cat /etc/hosts", err);
    g_auto(GStrv) lines = g_strsplit(output ? output : "", "\n", -1);

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit_set(*line, " \t", -1);

        for (int i = 1; *words && g_hostname_is_ip_address(*words) && words[i]; i++)
            g_hash_table_insert(cluster->world->addresses, g_strdup(words[i]), g_strdup(*words));
    }
    return output != NULL;
}

/* A scale set that has gone since the backup must not hide the others. */
static bool observe_what_is_left(Cluster *cluster, Error **err)
{
    g_autoptr(Error) failure = NULL;

    if (observe_thoroughly(cluster, &failure) ||
        (failure->kind == ERR_NOT_FOUND && recovery_sees_all(cluster->world)))
        return true;
    if (err)
        *err = g_steal_pointer(&failure);
    return false;
}

static bool look(Cluster *cluster, Error **err)
{
    if (!cluster->world->estate)
        return observe_what_is_left(cluster, err);
    g_hash_table_remove_all(cluster->world->addresses);
    return builder_see_heads(cluster, err) && observe_what_is_left(cluster, err) &&
           read_hosts(cluster, err);
}

typedef struct {
    Cluster *cluster;
    json_t *keys; /* vmId → the key that it presents, where that is not the pinned one */
    char **names;
    int pending;
} Scan;

typedef struct {
    Scan *scan;
    char *vm_id, *name;
} Knock;

static void on_knocked(const Outcome *outcome G_GNUC_UNUSED, const char *host_key,
                       const Error *err G_GNUC_UNUSED, void *arg)
{
    g_autofree Knock *knock = arg;
    g_autofree char *vm_id = knock->vm_id, *name = knock->name;
    Scan *scan = knock->scan;

    if (host_key && !text_equal(host_key, g_hash_table_lookup(scan->cluster->host_keys, vm_id))) {
        json_object_set_new(scan->keys, vm_id, json_text(host_key));
        text_append(&scan->names, name);
    }
    scan->pending--;
    cluster_wake(scan->cluster);
}

static void knock(Scan *scan, const char *vm_id, const char *name, const char *address)
{
    if (!vm_id || !address || !g_hash_table_contains(scan->cluster->host_keys, vm_id))
        return;

    Knock *knock = g_new(Knock, 1);

    *knock = (Knock){scan, g_strdup(vm_id), g_strdup(name)};
    scan->pending++;
    ssh_run(scan->cluster->ssh,
            &(SshCall){.host = address, .script = "true", .timeout_ms = MINUTE_MS}, on_knocked,
            knock);
}

/* Our own later reimages have changed them, but only a person can vouch for that. */
static void find_new_keys(Cluster *cluster, json_t *keys, json_t *changes)
{
    const Estate *estate = cluster->world->estate;
    g_autoptr(GArray) heads = estate ? estate_heads(estate) : NULL;
    Scan scan = {cluster, keys};

    EACH (const Machine, machine, cluster->world->machines) {
        if (machine->instance->running)
            knock(&scan, machine->vm_id, machine_name(machine), machine->instance->address);
    }
    for (unsigned i = 0; heads && i < heads->len; i++) {
        const Head *head = &g_array_index(heads, Head, i);

        knock(&scan, head->vm_id, head->name, head->address);
    }
    while (scan.pending > 0)
        task_wait();

    g_auto(GStrv) names = scan.names;
    g_autofree char *range = names ? hostlist_compress(names) : NULL;

    if (range)
        json_append_textf(
            changes, "%s: a new SSH host key, as after a reimage. It is accepted on your word.",
            range);
}

static bool may_be_deleted(const Cluster *cluster)
{
    const Commitment *plan = cluster->cost->ledger->plan;

    return plan->deletion_owed || (plan->active && plan->terms.renewal == RENEWAL_DELETE);
}

static void survey_definition(const Cluster *cluster, json_t *changes, json_t *obstacles)
{
    const ManagedSpec *managed = cluster->spec->managed;
    HeadTerms terms = {managed->scheduler.image, managed->login.image, managed->login_max};

    json_append_textf(changes,
                      "Its machines are brought into line with definition %d. If its users, keys "
                      "or Slurm settings have changed since, apply its present file first.",
                      cluster->version);
    if (may_be_deleted(cluster))
        json_append_textf(changes, "Its plan was to end in its deletion, and may have been changed "
                                   "since. It will go back to the hourly plan instead.");
    recovery_survey_heads(cluster->world->estate, &terms, obstacles);
}

/* {"changes","obstacles","keys"}. False in *seen if Slurm or Azure is out of sight. */
static json_t *survey(Cluster *cluster, bool *seen)
{
    json_t *changes = json_array(), *obstacles = json_array(), *keys = json_object();
    g_autoptr(json_t) about_keys = json_array();
    g_autoptr(Error) err = NULL;

    *seen = !cluster_is_resting(cluster) && look(cluster, &err);
    if (*seen) {
        find_new_keys(cluster, keys, about_keys);
        recovery_survey(cluster->world, changes, obstacles);
        json_array_extend(changes, about_keys);
    } else {
        recovery_survey_journal(cluster->world, changes, obstacles);
    }
    if (err)
        json_append_textf(obstacles, "It cannot be compared with the world: %s. %s", err->cause,
                          err->remedy ? err->remedy : "");
    if (align_is_under_way(cluster))
        json_append_textf(changes, "A node array was being aligned. That is ended, not resumed; "
                                   "see in CycleCloud which image it names.");
    if (cluster->spec->managed)
        survey_definition(cluster, changes, obstacles);
    if (json_array_size(changes) == 0 && !err)
        json_append_textf(changes, "Nothing was under way, and nothing is seen to differ.");
    return json_pack("{so so so}", "changes", changes, "obstacles", obstacles, "keys", keys);
}

static bool may_go_on(const Request *request, const json_t *plan, Error **err)
{
    const json_t *shown = json_at(request->input, "keys");
    const char *obstacle = json_string_value(json_array_get(json_at(plan, "obstacles"), 0));

    if (obstacle && !json_bool_at(request->input, "force")) {
        error_set(err, ERR_UNSAFE, obstacle, "%s is not fit to go on, unless by --force",
                  request->cluster->spec->name);
        return false;
    }
    if (shown && !json_equal(shown, json_at(plan, "keys"))) {
        error_set(err, ERR_UNSAFE, "Run this again.",
                  "host keys have changed since they were shown");
        return false;
    }
    return true;
}

static void forget(Cluster *cluster, json_t *keys, const char *who)
{
    Commitment *plan = cluster->cost->ledger->plan;
    Pass *pass = cluster_begin(cluster);
    const char *vm_id = NULL;
    json_t *key = NULL;

    json_object_foreach (keys, vm_id, key)
        pass_emit(pass, &(Effect){DO_PIN_KEY, .vm_id = vm_id, .text = json_string_value(key)});
    recovery_forget(pass);
    cluster_commit(cluster, pass);
    kits_distrust(cluster);
    align_give_up(cluster, "Pitcrew's state was restored");
    if (!may_be_deleted(cluster))
        return;
    pass = cluster_begin(cluster);
    plan->deletion_owed = false;
    if (plan->active)
        commitment_change_renewal(plan, pass, RENEWAL_HOURLY, who);
    cost_commit(cluster, pass);
}

/* A row with the id of a mark that is still about would take that for its own. */
static void skip_used_ids(Cluster *cluster)
{
    World *world = cluster->world;
    int64_t used_id = recovery_highest_id(world);

    if (used_id <= world->last_id)
        return;
    store_begin(cluster->daemon->store);
    world->last_id = store_skip_ids(cluster->daemon->store, cluster->spec->name, used_id);
    daemon_commit(cluster->daemon);
}

static bool take_over(Cluster *cluster, const char *who, Error **err)
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        /* Forgotten berths leave their machines only when the world is next mapped. */
        if (!observe_what_is_left(cluster, err))
            return false;
        skip_used_ids(cluster);

        Pass *pass = cluster_begin(cluster);
        bool asked = recovery_take_over(pass, who);

        cluster_commit(cluster, pass);
        if (!asked)
            return true;
    }
    error_set(err, ERR_FAILED,
              "See `scontrol show reservation` and `squeue -u root`, and run this again. --force "
              "leaves them.",
              "Slurm keeps reservations or test jobs of ours");
    return false;
}

static void believe(Cluster *cluster, const json_t *plan, const char *who)
{
    Daemon *daemon = cluster->daemon;
    g_autoptr(Pass) pass = cluster_begin(cluster);

    JSON_EACH (change, json_at(plan, "changes"))
        pass_note(pass, "recovery", NULL, "%s", json_string_value(change));
    JSON_EACH (obstacle, json_at(plan, "obstacles"))
        pass_note(pass, "recovery", NULL, "passed over by force: %s", json_string_value(obstacle));
    pass_note(pass, "recovered", NULL, "%s let work go on", who);
    store_begin(daemon->store);
    store_put_value(daemon->store, cluster->spec->name, STORE_DOUBT, NULL);
    cluster_store_effects(cluster, pass);
    daemon_commit(daemon);
    g_clear_pointer(&cluster->doubt, g_free);
    cluster->passive = false;
    cluster_wake(cluster);
}

static json_t *recover(const Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    bool seen = false, force = json_bool_at(request->input, "force");
    g_autoptr(json_t) plan = survey(cluster, &seen);

    if (request->dry_run)
        return g_steal_pointer(&plan);
    if (!may_go_on(request, plan, err))
        return NULL;
    forget(cluster, json_at(plan, "keys"), request->who);
    if (seen && !take_over(cluster, request->who, force ? NULL : err) && !force)
        return NULL;
    believe(cluster, plan, request->who);
    return g_steal_pointer(&plan);
}

static json_t *api_recover(Request *request, Error **err)
{
    Daemon *daemon = request->daemon;

    while (daemon->rearranging && !request->cluster->leaving)
        task_wait();
    if (request->cluster->leaving) {
        error_set(err, ERR_CONFLICT, "Try again when that has finished.",
                  "the cluster is being adopted or released");
        return NULL;
    }
    if (!request->cluster->doubt)
        return json_pack("{s[s] s[] s{} sb}", "changes", "It is not waiting after a restore.",
                         "obstacles", "keys", "needless", true);
    daemon->rearranging = true;

    json_t *reply = recover(request, err);

    daemon->rearranging = false;
    return reply;
}

const Route RECOVERY_ROUTES[] = {
    {ROUTE_POST, "/clusters/*/recover", api_recover},
    {0},
};
