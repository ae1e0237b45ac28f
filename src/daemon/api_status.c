#include "daemon/api_status.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/image.h"
#include "core/scale.h"
#include "core/service.h"
#include "daemon/api.h"
#include "daemon/doubt.h"
#include "daemon/health_view.h"
#include "daemon/json_writer.h"
#include "daemon/kit.h"
#include "daemon/observe.h"
#include "daemon/progress.h"
#include "daemon/scale_view.h"

#define PATIENCE_MS (5 * SECOND_MS)

enum { USUAL_ENTRY_BYTES = 400 };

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

static void write_entry(GString *out, const World *world, const Entry *entry)
{
    static const Instance NO_INSTANCE;
    static const Node NO_NODE;
    const char *vm_id = entry->machine ? entry->machine->vm_id : NULL;
    const Instance *instance = vm_id ? entry->machine->instance : &NO_INSTANCE;
    const Node *node = entry->node ? entry->node : &NO_NODE;
    const PitStop *stop = world_stop(world, vm_id);
    const Health *health = vm_id ? entry->machine->health : NULL;
    const Repair *repair = vm_id ? repair_of(world, vm_id) : NULL;

    if (stop && stop->step == STEP_OPENED)
        stop = NULL;

    g_string_append(out, out->str[out->len - 1] == '[' ? "{" : ",{");
    json_write_text(out, "name", entry->name);
    json_write_text(out, "pool", entry->set->pool);
    json_write_text(out, "vm_id", vm_id);
    json_write_text(out, "image", vm_id ? image_version(instance->image) : NULL);
    json_write_text(out, "image_reference", instance->image);
    json_write_text(out, "slurm_state", node->state);
    json_write_text(out, "scale_set", entry->set->name);
    json_write_text(out, "instance_id", instance->instance_id);
    json_write_text(out, "address", instance->address);
    json_write_int(out, "jobs", node->jobs ? (int)node->jobs->len : 0);
    json_write_int(out, "cores", node->cores);
    json_write_int(out, "busy_cores", node->busy_cores);
    json_write_int(out, "gpus", node->gpus);
    json_write_text(out, "pit_stop", stop ? STEP_NAMES[stop->step] : NULL);
    json_write_bool(out, "drained", stop && stop->drained);
    json_write_text(out, "note", note_on(entry, stop, repair, health));
    json_write_text(out, "health", vm_id ? health_result(health, stop) : NULL);
    json_write_text(out, "repair", repair ? STAGE_NAMES[repair->stage] : NULL);
    json_write_bool(out, "lemon", health && health->lemon);
    json_write_text(out, "host", health ? health->host : NULL);
    if (entry->set->scale) {
        json_write_text(out, "power", entry->berth ? BERTH_STEP_NAMES[entry->berth->step] : "off");
        json_write_value(out, "boot", entry->berth ? entry->berth->boot : NULL);
    }
    g_string_append_c(out, '}');
}

static int compare_names(const void *a, const void *b)
{
    return hostlist_compare(a, b);
}

/* Every name that the pool has, or still has a VM for; each with its latest VM. */
static void write_managed_nodes(GString *out, const World *world, const SetView *set)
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

        write_entry(out, world, &entry);
    }
}

static void write_nodes(GString *out, const World *world)
{
    g_string_append(out, ",\"nodes\":[");
    EACH (const Machine, machine, world->machines) {
        Entry entry = {machine_name(machine), machine->set, machine, machine->node};

        if (!machine->set->scale)
            write_entry(out, world, &entry);
    }
    EACH (const SetView, set, world->sets) {
        if (set->scale)
            write_managed_nodes(out, world, set);
    }
    g_string_append_c(out, ']');
}

static json_t *list_problems(const Cluster *cluster, const Error *error, bool stale)
{
    const World *world = cluster->world;
    json_t *problems = json_array();

    /* The status gives its cause and remedy as `why` and `remedy`. */
    if (cluster->doubt)
        json_append_textf(problems,
                          "nothing is scaled, upgraded or repaired until the cluster is recovered");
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

static void write_new(GString *out, const char *key, json_t *value)
{
    json_write_value(out, key, value);
    json_decref(value);
}

GBytes *status_text(Cluster *cluster, bool stale)
{
    const World *world = cluster->world;
    const Estate *estate = world->estate;
    const Error *error = estate_state(estate) == CLUSTER_RUNNING ? observe_error(cluster) : NULL;
    g_autoptr(Error) doubt = doubt_error(cluster);
    GString *out = g_string_sized_new((gsize)world->machines->len * USUAL_ENTRY_BYTES);

    g_string_append_c(out, '{');
    json_write_text(out, "name", cluster->spec->name);
    json_write_text(out, "state", CLUSTER_STATE_NAMES[estate_state(estate)]);
    json_write_bool(out, "managed", estate != NULL);
    json_write_bool(out, "only_watched", doubt != NULL);
    json_write_text(out, "why", doubt ? doubt->cause : estate ? estate->why : NULL);
    json_write_text(out, "remedy", doubt ? doubt->remedy : estate ? estate->remedy : NULL);
    json_write_text(out, "slurm_version", world->slurm ? world->slurm->version : NULL);
    write_new(out, "problems", list_problems(cluster, error, stale));
    write_nodes(out, world);
    write_new(out, "pools", view_pools(cluster));
    write_new(out, "machines", estate ? kits_status(cluster) : json_array());
    write_new(out, "upgrade", world->rollout ? progress_summary(world) : NULL);
    json_write_text(out, "repair_mode", REPAIR_MODE_NAMES[cluster->spec->repair.mode]);
    write_new(out, "breaker", breaker_view(world));
    write_new(out, "service", service_summary(world->service));
    g_string_append_c(out, '}');
    return g_string_free_to_bytes(out);
}

/* Waits only if the request asks for `fresh`. */
json_t *api_status(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    bool stale = estate_state(cluster->world->estate) == CLUSTER_RUNNING &&
                 text_equal(json_text_at(request->input, "fresh"), "true") &&
                 !observe_afresh(cluster, false, PATIENCE_MS);
    g_autoptr(GBytes) text = status_text(cluster, stale);

    return json_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), "the status", err);
}
