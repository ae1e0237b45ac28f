/* Where a cluster stands. Nothing in it depends on the clock, so it changes only with the cluster.
 */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/image.h"
#include "core/scale.h"
#include "core/service.h"
#include "daemon/health_view.h"
#include "daemon/kit.h"
#include "daemon/observe.h"
#include "daemon/progress.h"
#include "daemon/scale_view.h"

#define PATIENCE_MS (5 * SECOND_MS)

/* Any of the last three may be NULL. */
typedef struct {
    const char *name;
    const SetView *set;
    const Machine *machine;
    const Node *node;
    const Berth *berth;
} Entry;

static const char *note_on(const Entry *entry, const PitStop *stop, const Repair *repair,
                           const Health *health)
{
    const Node *node = entry->node;

    if (repair)
        return repair->why;
    if (stop)
        return stop->why;
    if (entry->berth && entry->berth->step != BERTH_UP)
        return entry->berth->why;
    if (node && (node->drained || node->down))
        return node->reason;
    if (entry->machine && entry->machine->ambiguity)
        return entry->machine->ambiguity;
    return health ? health->trouble : NULL;
}

static json_t *entry_status(const World *world, const Entry *entry)
{
    static const Instance NO_INSTANCE;
    static const Node NO_NODE;
    const char *vm_id = entry->machine ? entry->machine->vm_id : NULL;
    const Instance *instance = vm_id ? entry->machine->instance : &NO_INSTANCE;
    const Node *node = entry->node ? entry->node : &NO_NODE;
    const PitStop *stop = world_stop(world, vm_id);
    const Health *health = vm_id ? health_find(world, vm_id) : NULL;
    const Repair *repair = vm_id ? repair_of(world, vm_id) : NULL;

    if (stop && stop->step == STEP_OPENED)
        stop = NULL;

    json_t *status = json_pack(
        "{so ss so so so so ss so so si si si si so sb so so so sb so}", "name",
        json_text(entry->name), "pool", entry->set->pool, "vm_id", json_text(vm_id), "image",
        json_text(vm_id ? image_version(instance->image) : NULL), "image_reference",
        json_text(instance->image), "slurm_state", json_text(node->state), "scale_set",
        entry->set->name, "instance_id", json_text(instance->instance_id), "address",
        json_text(instance->address), "jobs", node->jobs ? (int)node->jobs->len : 0, "cores",
        node->cores, "busy_cores", node->busy_cores, "gpus", node->gpus, "pit_stop",
        json_text(stop ? STEP_NAMES[stop->step] : NULL), "drained", stop && stop->drained, "note",
        json_text(note_on(entry, stop, repair, health)), "health",
        json_text(vm_id ? health_result(health) : NULL), "repair",
        json_text(repair ? STAGE_NAMES[repair->stage] : NULL), "lemon", health && health->lemon,
        "host", json_text(health ? health->host : NULL));

    if (entry->set->scale)
        json_object_update_new(
            status, json_pack("{ss sO?}", "power",
                              entry->berth ? BERTH_STEP_NAMES[entry->berth->step] : "off", "boot",
                              entry->berth ? entry->berth->boot : NULL));
    return status;
}

static int compare_names(const void *a, const void *b)
{
    return hostlist_compare(a, b);
}

/* Every name that the pool has, or still has a VM for; each with its latest VM. */
static void add_managed_nodes(const World *world, const SetView *set, json_t *nodes)
{
    g_autoptr(GHashTable) berths = g_hash_table_new(g_str_hash, g_str_equal);

    for (char **name = set->scale->names;
         *name && estate_state(world->estate) != CLUSTER_TERMINATED; name++)
        g_hash_table_insert(berths, *name, NULL);
    EACH (Berth, berth, world->berths) {
        if (berth_is_in(berth, set) && berth->step != BERTH_GONE && !berth->abandoned)
            g_hash_table_insert(berths, berth->node, berth);
    }
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(berths), compare_names);

    for (const GList *name = names; name; name = name->next) {
        const Berth *berth = g_hash_table_lookup(berths, name->data);
        Entry entry = {name->data, set, world_machine(world, berth ? berth->vm_id : NULL),
                       snapshot_node(world->slurm, name->data), berth};

        json_array_append_new(nodes, entry_status(world, &entry));
    }
}

static json_t *list_nodes(const World *world)
{
    json_t *nodes = json_array();

    EACH (const Machine, machine, world->machines) {
        Entry entry = {machine_name(machine), machine->set, machine, machine->node};

        if (!machine->set->scale)
            json_array_append_new(nodes, entry_status(world, &entry));
    }
    EACH (const SetView, set, world->sets) {
        if (set->scale)
            add_managed_nodes(world, set, nodes);
    }
    return nodes;
}

static json_t *list_problems(const World *world, const Error *error, bool stale)
{
    json_t *problems = json_array();

    EACH (const PitStop, stop, world->stops) {
        const Node *node = snapshot_node(world->slurm, stop->node);

        if (node && !node->stays_up && stop->step != STEP_OPENED)
            json_append_textf(problems,
                              "%s is closed, and Slurm's power saving could now give up its VM",
                              node->name);
    }
    EACH (const Supply, supply, world->supplies) {
        for (char **vm_id = supply->strangers; vm_id && *vm_id; vm_id++) {
            const Machine *machine = world_machine(world, *vm_id);

            if (machine)
                json_append_textf(problems,
                                  "Pitcrew did not make instance %s of %s, and neither uses nor "
                                  "deletes it",
                                  machine->instance->instance_id, machine->set->name);
        }
    }
    if (error)
        json_append_textf(problems, "%s", error->cause);
    if (error || stale)
        json_append_textf(problems, "some of this is from earlier observations");
    return problems;
}

static json_t *service_summary(const Service *service)
{
    if (!service)
        return json_null();
    return json_pack("{ss so sb sb}", "kind", SERVICE_KIND_NAMES[service->kind], "why",
                     json_text(service->why), "live", service_is_live(service), "holds_cluster",
                     service->holds);
}

/* Waits only if the request asks for `fresh`. */
json_t *api_status(Request *request, Error **err G_GNUC_UNUSED)
{
    Cluster *cluster = request->cluster;
    const World *world = cluster->world;
    bool watched = estate_state(world->estate) == CLUSTER_RUNNING;
    bool stale = watched && text_equal(json_text_at(request->input, "fresh"), "true") &&
                 !observe_afresh(cluster, false, PATIENCE_MS);
    const Estate *estate = world->estate;
    json_t *upgrade = world->rollout ? progress_to_json(world) : NULL;

    json_object_del(upgrade, "nodes");
    return json_pack("{ss ss sb so so so so so so so so? ss so so}", "name", cluster->spec->name,
                     "state", CLUSTER_STATE_NAMES[estate_state(estate)], "managed", estate != NULL,
                     "why", json_text(estate ? estate->why : NULL), "remedy",
                     json_text(estate ? estate->remedy : NULL), "slurm_version",
                     json_text(world->slurm ? world->slurm->version : NULL), "problems",
                     list_problems(world, watched ? observe_error(cluster) : NULL, stale), "nodes",
                     list_nodes(world), "pools", view_pools(cluster), "machines",
                     estate ? kits_status(cluster) : json_array(), "upgrade", upgrade,
                     "repair_mode", REPAIR_MODE_NAMES[cluster->spec->repair.mode], "breaker",
                     breaker_view(world), "service", service_summary(world->service));
}
