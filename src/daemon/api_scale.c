/* Scaling, draining and the queue. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "core/drain.h"
#include "core/pitstop.h"
#include "core/scale.h"
#include "daemon/errand.h"
#include "daemon/named.h"
#include "daemon/observe.h"
#include "daemon/resize.h"
#include "daemon/scale_view.h"
#include "slurm/roster.h"

enum { MOST_QUEUED = 100000, MOST_QUEUE_READERS = 2 };

static json_t *api_scale_retry(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    const char *pool = json_text_at(request->input, "pool");

    if (pool && !request_pool(request, err))
        return NULL;

    g_autoptr(Pass) pass = cluster_begin(cluster);
    json_t *changes = json_array();

    EACH (const SetView, set, cluster->world->sets) {
        Supply *supply = scale_supply(cluster->world, set);

        if (!supply_is_halted(supply, pass->now_ms) || (pool && !text_equal(pool, set->pool)))
            continue;
        json_append_textf(changes, "Pool %s will start nodes again at once. Its last trouble: %s",
                          set->pool, supply->detail);
        if (!request->dry_run)
            supply_reset(supply, pass, request->who);
    }
    bool needless = json_array_size(changes) == 0;

    if (needless)
        json_append_textf(changes, "Nothing keeps %s from starting nodes.",
                          pool ? pool : "any pool");
    if (!request->dry_run)
        cluster_commit(cluster, g_steal_pointer(&pass));
    return json_pack("{so sb}", "changes", changes, "needless", needless);
}

static const Machine *find_running(const Request *request, const char *name, Error **err)
{
    const World *world = request->cluster->world;

    if (world_machine_of_node(world, name) || !world->estate || !snapshot_node(world->slurm, name))
        return named_machine(request, name, err);
    error_set(err, ERR_UNSAFE,
              "To keep it from starting, drain it with scontrol; Pitcrew leaves that mark alone.",
              "%s is not up", name);
    return NULL;
}

static void describe_drain(json_t *plan, const Machine *machine)
{
    g_autofree char *jobs = node_is_empty(machine->node) ? NULL : node_describe_jobs(machine->node);

    json_append_textf(json_at(plan, "changes"),
                      "%s will take no new job, and keep its VM, until `pitcrew node resume`.",
                      machine->node->name);
    if (jobs)
        json_append_textf(json_at(plan, "changes"), "  It goes on running %s.", jobs);
    view_add_jobs(json_at(plan, "jobs"), machine->node);
}

static json_t *api_node_drain(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    const char *reason = json_text_at(request->input, "reason");
    g_auto(GStrv) names = request_nodes(request, err);
    g_autoptr(GPtrArray) machines = g_ptr_array_new();
    g_autoptr(json_t) plan =
        json_pack("{s[] s[] s{} so}", "changes", "jobs", "vms", "nodes", json_strv(names));

    if (!names || !observe_thoroughly(cluster, err))
        return NULL;
    for (char **name = names; *name; name++) {
        const Machine *machine = find_running(request, *name, err);
        const PitStop *stop = machine ? world_stop(cluster->world, machine->vm_id) : NULL;

        if (stop && stop->step == STEP_HELD) {
            json_append_textf(json_at(plan, "changes"), "%s is closed already: %s", *name,
                              stop->why);
            continue;
        }
        if (!machine || !drain_may_begin(cluster->world, machine, err))
            return NULL;
        describe_drain(plan, machine);
        json_object_set_new(json_at(plan, "vms"), *name, json_text(machine->vm_id));
        g_ptr_array_add(machines, (void *)machine);
    }
    json_object_set_new(plan, "needless", json_boolean(machines->len == 0));
    if (!request->dry_run) {
        Pass *pass = cluster_begin(cluster);

        EACH (const Machine, machine, machines)
            drain_begin(pass, machine, request->who, reason && *reason ? reason : NULL);
        cluster_commit(cluster, pass);
    }
    return g_steal_pointer(&plan);
}

static bool feeds(const World *world, const SetView *set, char *const *partitions)
{
    for (char **name = set->scale->names; *name; name++) {
        const Node *node = snapshot_node(world->slurm, *name);

        for (char *const *partition = partitions; node && *partition; partition++) {
            if (text_listed(node->partitions, *partition))
                return true;
        }
    }
    return false;
}

/* What keeps the pools behind these partitions from getting VMs, or null. */
static json_t *explain_wait(const World *world, const char *list)
{
    g_auto(GStrv) partitions = g_strsplit(list, ",", -1);

    EACH (const SetView, set, world->sets) {
        const Supply *supply = set->scale ? scale_supply(world, set) : NULL;

        if (supply && supply->reason && feeds(world, set, partitions))
            return json_textf("pool %s: %s", set->pool, supply->reason);
    }
    return json_null();
}

static void add_notes(const World *world, json_t *jobs)
{
    g_autoptr(json_t) notes = json_object();

    JSON_EACH (job, jobs) {
        const char *partition = json_text_at(job, "partition");
        bool waits = partition && text_equal(json_text_at(job, "state"), "pending");

        if (waits && !json_object_get(notes, partition))
            json_object_set_new(notes, partition, explain_wait(world, partition));
        json_object_set(job, "note", waits ? json_object_get(notes, partition) : json_null());
    }
}

static json_t *api_queue(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    ClusterState state = estate_state(cluster->world->estate);
    g_autofree char *mark = g_strdelimit(g_uuid_string_random(), "-", 'x');
    g_autofree char *script = roster_script(mark);
    int64_t limit = MOST_QUEUED;

    if (!request_number(request, "limit", &limit, err))
        return NULL;
    if (state == CLUSTER_CREATING || state == CLUSTER_TERMINATED)
        return json_array();

    /* However many watch the queue, they leave SSH's connections to pit stops. */
    while (cluster->queue_readers >= MOST_QUEUE_READERS)
        task_wait();
    cluster->queue_readers++;

    g_autofree char *output = errand_on_scheduler(cluster, script, err);

    cluster->queue_readers--;
    tasks_wake(request->daemon->tasks);

    json_t *jobs =
        output ? roster_read(output, mark, (size_t)CLAMP(limit, 1, MOST_QUEUED), err) : NULL;

    add_notes(cluster->world, jobs);
    return jobs;
}

const Route SCALE_ROUTES[] = {
    {ROUTE_POST, "/clusters/*/scale", api_scale, ACTION_SCALE},
    {ROUTE_POST, "/clusters/*/scale/retry", api_scale_retry, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/drain", api_node_drain, ACTION_NODES},
    {ROUTE_GET, "/clusters/*/queue", api_queue},
    {0},
};
