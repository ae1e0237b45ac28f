#include "daemon/owner.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/process.h"
#include "common/text.h"
#include "cyclecloud/client.h"
#include "cyclecloud/records.h"
#include "daemon/align.h"
#include "daemon/answer.h"
#include "daemon/drift.h"

#define CLI_TIMEOUT_MS (5 * MINUTE_MS)

enum { CLI_OUTPUT_LIMIT = 16 << 20 };

static void on_reply(json_t *reply, const Error *err, void *arg)
{
    answer_give(arg, reply, err);
}

json_t *owner_ask(Daemon *daemon, const CycleCloudAccess *access, const char *path,
                  const json_t *body, Error **err)
{
    Answer answer = {0};

    if (!access->url) {
        error_set(err, ERR_DENIED, "Give cyclecloud.url, a user and a password file.",
                  "Pitcrew has no access to CycleCloud, which owns the cluster");
        return NULL;
    }
    g_autoptr(CycleCloudCall) call =
        cyclecloud_call(daemon->loop, access, path, body, on_reply, &answer, err);

    return call ? answer_await(&answer, err) : NULL;
}

json_t *owner_status(Cluster *cluster, Error **err)
{
    return owner_ask(cluster->daemon, &cluster->spec->cyclecloud, STATUS_PATH, NULL, err);
}

json_t *owner_array(const json_t *status, const PoolSpec *pool, Error **err)
{
    json_t *array = status_array(status, pool->node_array);

    if (!array)
        error_set(err, ERR_NOT_FOUND,
                  "Set the pool's node_array, or run `pitcrew cluster discover`.",
                  "CycleCloud has no node array %s, for pool %s", pool->node_array, pool->name);
    return array;
}

bool owner_terminate(Cluster *cluster, json_t *ids, Error **err)
{
    g_autoptr(json_t) order = json_pack("{sO}", "ids", ids);

    g_assert(json_array_size(ids) > 0);

    g_autoptr(json_t) reply =
        owner_ask(cluster->daemon, &cluster->spec->cyclecloud, "nodes/terminate", order, err);

    return reply && reply_terminated(reply, json_array_size(ids), err);
}

static const char *cli_of(const Cluster *cluster)
{
    return cluster->spec->cyclecloud.cli ? cluster->spec->cyclecloud.cli : "cyclecloud";
}

bool owner_has_cli(const Cluster *cluster)
{
    g_autofree char *path = g_find_program_in_path(cli_of(cluster));

    return path != NULL;
}

static void on_exit_of_cli(const Outcome *outcome, void *arg)
{
    g_autofree char *why = outcome->status == 0 ? NULL : outcome_describe(outcome);
    g_autoptr(Error) err =
        why ? error_new(ERR_FAILED,
                        "Run `cyclecloud initialize` as the daemon's user, or check "
                        "that it still signs in.",
                        "CycleCloud's CLI failed: %s", why)
            : NULL;

    answer_give(arg, err ? NULL : json_text(outcome->out->str), err);
}

/* Its output, as a string. */
static json_t *run_cli(Cluster *cluster, const char *const *argv, Error **err)
{
    Answer answer = {0};

    process_start(
        cluster->daemon->loop,
        &(Command){.argv = argv, .timeout_ms = CLI_TIMEOUT_MS, .output_limit = CLI_OUTPUT_LIMIT},
        on_exit_of_cli, &answer);
    return answer_await(&answer, err);
}

json_t *owner_export(Cluster *cluster, Error **err)
{
    const char *argv[] = {cli_of(cluster), "export_parameters", cluster->spec->cyclecloud.cluster,
                          NULL};
    g_autoptr(json_t) output = run_cli(cluster, argv, err);

    if (!output)
        return NULL;

    /* The parser's own error would quote the text. */
    g_autoptr(json_t) parameters =
        json_parse(json_string_value(output), json_string_length(output), "the export", NULL);

    if (json_is_object(parameters))
        return g_steal_pointer(&parameters);
    error_set(err, ERR_FAILED, "Run it as the daemon's user, to see what it prints.",
              "`cyclecloud export_parameters` did not print a JSON object");
    return NULL;
}

bool owner_import(Cluster *cluster, const char *section, const char *template_path,
                  const char *parameters_path, Error **err)
{
    const char *name = cluster->spec->cyclecloud.cluster;
    const char *argv[] = {
        cli_of(cluster), "import_cluster", name, "-c", section, "-f", template_path, "-p",
        parameters_path, "--force",        NULL};
    g_autoptr(json_t) output = run_cli(cluster, argv, err);

    return output != NULL;
}

char *owner_recall(const Cluster *cluster, const char *key)
{
    char *value = NULL;

    store_value(cluster->daemon->store, cluster->spec->name, key, &value, NULL);
    return value;
}

void owner_remember(Cluster *cluster, const char *key, const char *value)
{
    g_autofree char *known = owner_recall(cluster, key);

    if (text_equal(known, value))
        return;
    store_begin(cluster->daemon->store);
    store_put_value(cluster->daemon->store, cluster->spec->name, key, value);
    daemon_commit(cluster->daemon);
}

static void start_task(Cluster *cluster, TaskFn *run, void *arg)
{
    cluster->users++;
    task_start(cluster->daemon->tasks, run, arg);
}

static void end_task(Cluster *cluster)
{
    cluster->users--;
    cluster_wake(cluster);
}

typedef struct {
    Cluster *cluster;
    char *array;
    char **addresses;
    AzureTicketFn *done;
    void *arg;
} Deletion;

static bool add_node_id(json_t *ids, const json_t *node, const Deletion *deletion,
                        const char *address, Error **err)
{
    if (!node_is_of_array(node, deletion->array) || !record_text(node, "NodeId"))
        error_set(err, ERR_FAILED, "Compare `pitcrew cluster show` with CycleCloud's nodes.",
                  "no node of CycleCloud's array %s has the address %s", deletion->array, address);
    else if (json_is_true(record_get(node, "KeepAlive")))
        error_set(err, ERR_FAILED, "Turn that off in CycleCloud first.",
                  "somebody has set KeepAlive on the node at %s", address);
    else
        return json_array_append(ids, record_get(node, "NodeId")) == 0;
    return false;
}

static bool terminate_addresses(const Deletion *deletion, Error **err)
{
    g_autoptr(json_t) status = owner_status(deletion->cluster, err);
    g_autoptr(json_t) ids = json_array();

    for (char **address = deletion->addresses; status && *address; address++) {
        if (!add_node_id(ids, status_node_at(status, *address), deletion, *address, err))
            return false;
    }
    return status && owner_terminate(deletion->cluster, ids, err);
}

static void delete_nodes(void *arg)
{
    g_autofree Deletion *deletion = arg;
    g_autoptr(Error) err = NULL;

    terminate_addresses(deletion, &err);
    deletion->done(NULL, err, deletion->arg);
    g_free(deletion->array);
    g_strfreev(deletion->addresses);
    end_task(deletion->cluster);
}

void owner_delete(Cluster *cluster, const Effect *effect, AzureTicketFn *done, void *arg)
{
    const SetView *set = world_set(cluster->world, effect->set);
    Deletion *deletion = g_new(Deletion, 1);

    *deletion = (Deletion){cluster, g_strdup(spec_pool(cluster->spec, set->pool)->node_array), NULL,
                           done, arg};
    EACH (const Instance, instance, set->instances) {
        if (text_listed(effect->list, instance->instance_id))
            text_append(&deletion->addresses, instance->address ? instance->address : "(none)");
    }
    g_assert(deletion->addresses); /* the pass has just read this listing */
    start_task(cluster, delete_nodes, deletion);
}

static void watch(void *arg)
{
    Cluster *cluster = arg;
    const Timing *timing = &cluster->world->timing;

    if (!align_step(cluster))
        drift_watch(cluster);
    cluster->owner_due_ms = daemon_now_ms() + (align_is_under_way(cluster) ? timing->guest_poll_ms
                                                                           : timing->idle_poll_ms);
    cluster->owner_busy = false;
    end_task(cluster);
}

void owner_watch(Cluster *cluster)
{
    bool seen = true;

    EACH (const SetView, set, cluster->world->sets)
        seen &= (set->model && set->instances) || set->model_error || set->list_error;
    if (!cluster->spec->cyclecloud.cluster || cluster->passive || cluster->leaving || !seen ||
        cluster->owner_busy || daemon_now_ms() < cluster->owner_due_ms)
        return;
    cluster->owner_busy = true;
    start_task(cluster, watch, cluster);
}
