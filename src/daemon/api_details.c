/* What the console's pages show beyond a cluster's status: one node, the partitions, the file. */
#include "daemon/routes.h"

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/folded.h"
#include "core/health.h"
#include "core/scale.h"
#include "daemon/cluster.h"
#include "daemon/glance.h"
#include "daemon/health_view.h"
#include "daemon/named.h"
#include "daemon/timeline.h"
#include "spec/definition.h"

enum { REPAIRS_SEARCHED = 200 };

static json_t *jobs_on(const Node *node)
{
    json_t *jobs = json_array();

    EACH (const Job, job, node ? node->jobs : NULL)
        json_array_append_new(
            jobs, json_pack("{so so so so so so so so}", "id", json_text(job->id), "user",
                            json_text(job->user), "name", json_text(job->name), "state",
                            json_text(job->state), "nodes", json_text(job->nodes), "time_limit",
                            json_text(job->time_limit), "started", json_time(job->start_ms),
                            "ends_by", json_time(job->end_ms)));
    return jobs;
}

/* Known for a managed cluster's nodes only. */
static json_t *boot_stages(const World *world, const Machine *machine)
{
    EACH (const Berth, berth, world->berths) {
        if (text_equal(berth->vm_id, machine->vm_id) && berth->boot)
            return json_incref(json_at(berth->boot, "stages"));
    }
    return json_array();
}

/* What the check of that name has found, be it only an application's fault; or NULL. */
static const char *xid_in(const json_t *evidence)
{
    JSON_EACH (check, json_at(evidence, "checks")) {
        if (text_equal(json_text_at(check, "name"), "xid") && json_at(check, "fault"))
            return json_text_at(check, "detail");
    }
    return NULL;
}

/* Each Xid that called for something has a repair, even one that was only observed. The repair may
 * be named after another check, as when a GPU is lost. */
static json_t *xids_of(const Cluster *cluster, const Machine *machine, Error **err)
{
    RowQuery query = {.field = "vm_id", .text = machine->vm_id, .limit = REPAIRS_SEARCHED};
    g_autoptr(json_t) repairs =
        store_rows(cluster->daemon->store, cluster->spec->name, "repair", &query, err);
    json_t *xids = repairs ? json_array() : NULL;

    JSON_EACH (repair, repairs) {
        const char *text = text_equal(json_text_at(repair, "check"), "xid")
                               ? json_text_at(repair, "detail")
                               : xid_in(json_at(repair, "first"));

        if (text)
            json_array_append_new(xids, json_pack("{so so}", "time",
                                                  json_time(json_int_at(repair, "started_ms")),
                                                  "text", json_text(text)));
    }
    return xids;
}

static json_t *node_detail(Request *request, Error **err)
{
    const World *world = request->cluster->world;
    const Machine *machine = named_in_query(request, err);
    json_t *xids = machine ? xids_of(request->cluster, machine, err) : NULL;

    if (!xids)
        return NULL;

    const Health *health = health_find(world, machine->vm_id);

    return json_pack("{so so? so so so so}", "name", json_text(machine_name(machine)), "evidence",
                     health_evidence(health, world_stop(world, machine->vm_id)), "stages",
                     boot_stages(world, machine), "jobs", jobs_on(machine->node), "partitions",
                     json_strv(machine->node ? machine->node->partitions : NULL), "xids", xids);
}

static json_t *partition_view(const Snapshot *slurm, const Partition *partition)
{
    g_autofree char **names = g_new0(char *, slurm->nodes->len + 1);
    int count = 0, cores = 0, busy_cores = 0;

    EACH (const Node, node, slurm->nodes) {
        if (text_listed(node->partitions, partition->name)) {
            names[count++] = node->name;
            cores += node->cores;
            busy_cores += node->busy_cores;
        }
    }
    g_autofree char *range = hostlist_compress(names);

    return json_pack("{so so si si si}", "name", json_text(partition->name), "nodes",
                     json_text(range), "node_count", count, "cores", cores, "busy_cores",
                     busy_cores);
}

static json_t *list_partitions(Request *request, Error **err G_GNUC_UNUSED)
{
    const Snapshot *slurm = request->cluster->world->slurm;
    json_t *partitions = json_array();

    EACH (const Partition, partition, slurm ? slurm->partitions : NULL)
        json_array_append_new(partitions, partition_view(slurm, partition));
    return partitions;
}

/* A cluster file names the files that hold secrets, and holds none. */
static json_t *show_definition(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    g_autofree char *text =
        cluster->definition ? definition_to_yaml(cluster->definition, NULL) : NULL;
    g_autoptr(json_t) stored = text ? json_array() : store_clusters(request->daemon->store, err);

    JSON_EACH (item, stored) {
        if (text_equal(json_text_at(item, "name"), cluster->spec->name))
            text_set(&text, json_text_at(item, "text"));
    }
    return stored ? json_pack("{so}", "text", json_text(text)) : NULL;
}

const Route DETAIL_ROUTES[] = {
    {ROUTE_GET, "/clusters/*/definition", show_definition},
    {ROUTE_GET, "/clusters/*/partitions", list_partitions},
    {ROUTE_GET, "/clusters/*/nodes/detail", node_detail},
    {ROUTE_GET, "/clusters/*/nodes/gpus", api_node_gpus},
    {ROUTE_GET, "/clusters/*/nodes/logs", api_node_logs},
    {ROUTE_GET, "/clusters/*/upgrade/timeline", api_upgrade_timeline},
    {0},
};
