#include "daemon/observe.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/log.h"
#include "common/text.h"
#include "core/rollout.h"
#include "core/scale.h"
#include "daemon/inquire.h"
#include "daemon/kit.h"

#define SLURM_TIMEOUT_MS (5 * MINUTE_MS)
#define EAGER_FOR_MS (2 * SECOND_MS)
#define HEAD_START_MS 500
#define RESOLVE_EVERY_MS (5 * MINUTE_MS)

enum { SLURM_OUTPUT_LIMIT = 128 << 20 };

/* After a failure nobody can hurry the next attempt, or a pass that wants it would spin. */
bool look_is_due(const Look *look, int64_t interval_ms, int64_t pause_ms, int64_t now_ms)
{
    if (look->busy || (look->failed && now_ms - look->answered_ms < pause_ms))
        return false;
    return look->wanted_ms > look->asked_ms ||
           now_ms - look->answered_ms >=
               (look->failed ? MIN(interval_ms, 10 * pause_ms) : interval_ms);
}

void look_begin(Look *look)
{
    look->busy = true;
    look->asked_ms = daemon_now_ms();
}

/* A trouble is logged when it begins or changes, not at every attempt. */
void look_end(Cluster *cluster, Look *look, Error **slot, const Error *err)
{
    bool routine = !err && !look->failed && look->wanted_ms <= look->settled_ms && look->settled_ms;

    look->busy = false;
    look->failed = err != NULL;
    look->settled_ms = look->asked_ms;
    look->answered_ms = daemon_now_ms();
    if (err && !cluster->closing && !(*slot && text_equal((*slot)->cause, err->cause)))
        log_warning("%s: %s", cluster->spec->name, err->cause);
    if (err) {
        error_free(*slot);
        *slot = error_copy(err);
    }
    (routine ? cluster_nudge : cluster_wake)(cluster);
}

static void on_model(ScaleSet *model, const Error *err, void *arg)
{
    SetWatch *watch = arg;

    if (model)
        world_see_model(watch->view, model, watch->model.asked_ms);
    look_end(watch->cluster, &watch->model, &watch->view->model_error, err);
}

static void on_instances(GPtrArray *instances, const Error *err, void *arg)
{
    SetWatch *watch = arg;
    World *world = watch->cluster->world;

    /* A new VM may have a name that used to resolve to another address, or to none. */
    EACH (const Instance, instance, watch->view->instances ? instances : NULL) {
        if (instance->state != INSTANCE_DELETING && !world_machine(world, instance->vm_id))
            watch->cluster->resolved_ms = 0;
    }
    if (instances)
        world_see_instances(world, watch->view, instances, watch->instances.asked_ms);
    look_end(watch->cluster, &watch->instances, &watch->view->list_error, err);
}

static bool has_name_to_resolve(const Node *node)
{
    return !node->powered_down && *node->address && !g_hostname_is_ip_address(node->address);
}

static bool has_new_names(const World *world, const Snapshot *snapshot)
{
    EACH (const Node, node, snapshot->nodes) {
        if (has_name_to_resolve(node) && !g_hash_table_contains(world->addresses, node->address))
            return true;
    }
    return false;
}

static Snapshot *read_reply(Cluster *cluster, const Outcome *outcome, Error **err)
{
    World *world = cluster->world;

    if (outcome->status != 0) {
        g_autofree char *why = outcome_describe(outcome);

        error_set(err, ERR_TRANSIENT,
                  outcome->status == 127
                      ? "Set scheduler.slurm_bin to the folder that has scontrol."
                      : "Check that slurmctld is running: `scontrol ping` on the scheduler.",
                  "Slurm does not answer on %s: %s", cluster->spec->scheduler_host, why);
        return NULL;
    }
    return slurm_read(cluster->sent, outcome->out->str, world->addresses, world->refusals, err);
}

static void ask_slurm(Cluster *cluster, const Snapshot *known);

static void on_slurm(const Outcome *outcome, const char *host_key, const Error *ssh_error,
                     void *arg)
{
    Cluster *cluster = arg;
    World *world = cluster->world;
    g_autoptr(Error) err = NULL;
    g_autoptr(Snapshot) snapshot = outcome ? read_reply(cluster, outcome, &err) : NULL;
    bool was_second_try = cluster->resolving_anew;

    if (ssh_error)
        err = error_new(ssh_error->kind, ssh_error->remedy, "the scheduler is out of reach: %s",
                        ssh_error->cause);
    if (outcome)
        cluster_meet_host(cluster, cluster->spec->scheduler_host, host_key);
    cluster->slurm_refused = snapshot && slurm_was_refused(cluster->sent);
    g_clear_pointer(&cluster->sent, slurm_exchange_free);

    /* Nodes cannot be mapped until their names are resolved, so ask again at once. */
    cluster->resolving_anew =
        snapshot && !world->estate && !was_second_try && has_new_names(world, snapshot);
    if (cluster->resolving_anew) {
        ask_slurm(cluster, snapshot);
        return;
    }
    if (snapshot) {
        snapshot->asked_ms = cluster->slurm.asked_ms;
        snapshot->taken_ms = daemon_now_ms();
        world_see_slurm(world, g_steal_pointer(&snapshot));
    } else {
        /* They were decided on a snapshot that is now of unknown age. */
        g_clear_pointer(&cluster->unsent, slurm_exchange_free);
    }
    world->slurm_current = !err && !cluster->unsent;
    look_end(cluster, &cluster->slurm, &world->slurm_error, err);
}

SlurmExchange *observe_slurm_writes(Cluster *cluster)
{
    if (!cluster->unsent)
        cluster->unsent =
            slurm_exchange_new(cluster->spec->slurm_bin, cluster->spec->take_over_reasons);
    cluster->world->slurm_current = false;
    cluster->slurm.wanted_ms = daemon_now_ms();
    return cluster->unsent;
}

void observe_run_on_scheduler(Cluster *cluster, GBytes *script, SshFn *done)
{
    const char *host = cluster->spec->scheduler_host;

    ssh_run(cluster->ssh,
            &(SshCall){.host = host,
                       .host_key = g_hash_table_lookup(cluster->host_keys, host),
                       .script = "exec /bin/sh -s",
                       .input = script,
                       .timeout_ms = SLURM_TIMEOUT_MS,
                       .output_limit = SLURM_OUTPUT_LIMIT,
                       .frequent = true},
            done, cluster);
}

static void ask_slurm(Cluster *cluster, const Snapshot *known)
{
    const Spec *spec = cluster->spec;
    const World *world = cluster->world;
    int64_t now_ms = daemon_now_ms();
    bool resolve_all = now_ms - cluster->resolved_ms >= RESOLVE_EVERY_MS;

    cluster->sent = cluster->unsent ? g_steal_pointer(&cluster->unsent)
                                    : slurm_exchange_new(spec->slurm_bin, spec->take_over_reasons);
    EACH (const Node, node, known && !world->estate ? known->nodes : NULL) {
        const char *address = g_hash_table_lookup(world->addresses, node->address);

        if (has_name_to_resolve(node) &&
            (resolve_all || !address || (!*address && !node->down && !node->silent)))
            slurm_resolve(cluster->sent, node->address);
    }
    if (resolve_all)
        cluster->resolved_ms = now_ms;
    EACH (const PitStop, stop, world->stops)
        slurm_watch(cluster->sent, stop->node);
    slurm_watch_queue(cluster->sent, rollout_queue(world->rollout, world));

    g_autoptr(GBytes) script = slurm_script(cluster->sent);

    look_begin(&cluster->slurm);
    observe_run_on_scheduler(cluster, script, on_slurm);
}

static bool has_head_start(const Look *look, int64_t now_ms)
{
    return look->busy && now_ms - look->asked_ms < HEAD_START_MS;
}

/* Asking about dozens of sets at once would open as many connections, and their answers would hold
 * up the loop and the API. So a look that nobody waits for lets another set's go ahead, unless that
 * is slow or this one is late. */
static bool waits_its_turn(const SetWatch *watch, const Look *look, int64_t now_ms)
{
    const Cluster *cluster = watch->cluster;

    if (watch->view->update || look->wanted_ms > look->asked_ms || look->failed ||
        now_ms - look->answered_ms >= 2 * cluster->world->timing.idle_poll_ms)
        return false;
    EACH (const SetWatch, other, cluster->watches) {
        if (has_head_start(look == &watch->model ? &other->model : &other->instances, now_ms))
            return true;
    }
    return false;
}

static void observe_set(Cluster *cluster, SetWatch *watch, int64_t now_ms)
{
    const Timing *timing = &cluster->world->timing;
    /* While the model may be making unproven instances, they are looked for often. */
    int64_t interval_ms = watch->view->update ? MIN(2 * timing->guest_poll_ms, timing->idle_poll_ms)
                                              : timing->idle_poll_ms;

    if (look_is_due(&watch->model, timing->idle_poll_ms, timing->slurm_poll_ms, now_ms) &&
        !waits_its_turn(watch, &watch->model, now_ms)) {
        look_begin(&watch->model);
        azure_get_set(cluster->azure, watch->view->id, on_model, watch);
    }
    if (look_is_due(&watch->instances, interval_ms, timing->slurm_poll_ms, now_ms) &&
        !waits_its_turn(watch, &watch->instances, now_ms)) {
        look_begin(&watch->instances);
        azure_list_instances(cluster->azure, watch->view->id, on_instances, watch);
    }
}

static bool node_is_ending(const Node *node)
{
    EACH (const Job, job, node->jobs) {
        if (!text_equal(job->state, "completing"))
            return false;
    }
    return !node_is_empty(node);
}

static bool is_eager(const Cluster *cluster, int64_t now_ms)
{
    const World *world = cluster->world;

    if (now_ms >= cluster->eager_until_ms || cluster->slurm.busy)
        return false;
    EACH (const PitStop, stop, world->stops) {
        const Node *node = snapshot_node(world->slurm, stop->node);

        if (node && node_is_ending(node))
            return true;
    }
    return false;
}

void observe(Cluster *cluster)
{
    const World *world = cluster->world;
    const Timing *timing = &world->timing;
    int64_t now_ms = daemon_now_ms();
    bool backing_off =
        cluster->slurm_refused && now_ms - cluster->slurm.answered_ms < timing->slurm_poll_ms;

    cluster->world->version = cluster->version;
    EACH (Machine, machine, world->machines) {
        if (machine->bound_name && !machine->node)
            machine->name_is_known = kits_name_is_known(cluster, machine);
    }
    if (is_eager(cluster, now_ms))
        cluster->slurm.wanted_ms = now_ms;
    if (!backing_off &&
        look_is_due(&cluster->slurm, world_slurm_interval_ms(world), timing->slurm_poll_ms, now_ms))
        ask_slurm(cluster, world->slurm);
    EACH (SetWatch, watch, cluster->watches)
        observe_set(cluster, watch, now_ms);
    inquire(cluster);
}

/* The hook runs while the job is still ending, so its nodes are looked at closely for a moment. */
void observe_job_ended(Cluster *cluster, const char *nodes, bool failed)
{
    const World *world = cluster->world;
    g_auto(GStrv) names = nodes ? hostlist_expand(nodes, NULL) : NULL;
    int64_t now_ms = daemon_now_ms();
    bool awaited = false;

    for (char **name = names; name && *name; name++) {
        const Machine *machine = world_machine_of_node(world, *name);
        Berth *berth = machine ? scale_berth(world, machine->vm_id) : NULL;

        /* No snapshot may have shown so short a job. */
        if (berth)
            berth->idle_since_ms = 0;
        awaited |= machine && world_stop(world, machine->vm_id);
    }
    if (awaited)
        cluster->eager_until_ms = now_ms + EAGER_FOR_MS;
    if (awaited || (failed && now_ms - cluster->slurm.asked_ms >= SECOND_MS))
        cluster->slurm.wanted_ms = now_ms;
    cluster_wake(cluster);
}

void observe_power_call(Cluster *cluster)
{
    cluster->slurm.wanted_ms = daemon_now_ms();
    cluster_wake(cluster);
}

const Error *observe_error(const Cluster *cluster)
{
    EACH (const SetView, set, cluster->world->sets) {
        if (set->model_error || set->list_error)
            return set->model_error ? set->model_error : set->list_error;
    }
    return cluster->world->slurm_error;
}

static bool is_settled(Look *look, int64_t since_ms)
{
    look->wanted_ms = MAX(look->wanted_ms, since_ms);
    return look->settled_ms >= since_ms;
}

bool observe_afresh(Cluster *cluster, bool thorough, int64_t patience_ms)
{
    int64_t since_ms = daemon_now_ms();

    if (thorough)
        cluster->resolved_ms = 0;
    cluster_wake(cluster);
    for (;;) {
        bool settled = is_settled(&cluster->slurm, since_ms);

        EACH (SetWatch, watch, cluster->watches) {
            settled &= is_settled(&watch->model, since_ms);
            settled &= is_settled(&watch->instances, since_ms);
        }
        if (settled || cluster_is_resting(cluster) || clock_now_ms() - since_ms >= patience_ms)
            return settled;
        task_wait();
    }
}

bool observe_thoroughly(Cluster *cluster, Error **err)
{
    bool settled = observe_afresh(cluster, true, 2 * SLURM_TIMEOUT_MS);
    const Error *error = observe_error(cluster);

    if (!settled && cluster_is_resting(cluster))
        error_set(err, ERR_UNSAFE, "`pitcrew status` says more.", "the cluster is %s",
                  CLUSTER_STATE_NAMES[estate_state(cluster->world->estate)]);
    else if (error && err)
        *err = error_copy(error);
    else if (!settled)
        error_set(err, ERR_TRANSIENT, "Run `pitcrew doctor`.",
                  "Azure or Slurm is taking too long to answer");
    return settled && !error;
}
