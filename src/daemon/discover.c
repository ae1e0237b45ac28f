#include "daemon/discover.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "cyclecloud/records.h"
#include "daemon/await.h"
#include "daemon/findings.h"
#include "daemon/observe.h"
#include "daemon/owner.h"
#include "spec/definition.h"

#define DRAFT_PATH "/discovered"
#define SETS_TYPE "/providers/Microsoft.Compute/virtualMachineScaleSets"

typedef struct {
    const Spec *spec;
    Azure *azure;
    const json_t *status;
    json_t *sets_by_array; /* {ARRAY: [ID...]} */
    GHashTable *joined;    /* CycleCloud's node records whose VMs have been found */
    json_t *warnings;
} Search;

/* Nobody has seen the text, so a place in it would only mislead. */
static Spec *parse_draft(const json_t *draft, Error **err)
{
    g_autofree char *text = definition_to_yaml(draft, NULL);
    Spec *spec = spec_parse(text, DRAFT_PATH, err);

    if (!spec && err && g_str_has_prefix((*err)->cause, DRAFT_PATH) && strstr((*err)->cause, ": "))
        text_set(&(*err)->cause, strstr((*err)->cause, ": ") + 2);
    return spec;
}

/* The ways in are checked as they will be read, beside stand-ins for what is yet to be found. */
static Spec *parse_access(const json_t *draft, Error **err)
{
    g_autoptr(json_t) whole = json_deep_copy(draft);

    json_object_set_new(whole, "scheduler", json_pack("{ss}", "host", "unknown"));
    json_object_set_new(whole, "pools",
                        json_pack("[{ss s[s]}]", "name", "unknown", "scale_sets", "unknown"));
    json_object_set_new(json_at(whole, "azure"), "resource_group", json_string("unknown"));
    return parse_draft(whole, err);
}

static void assign(Search *search, const char *array, const char *set_id)
{
    const char *name = record_text(status_array(search->status, array), "name");

    if (name && !json_object_get(search->sets_by_array, name))
        json_object_set_new(search->sets_by_array, name, json_array());
    if (name)
        json_array_append_new(json_object_get(search->sets_by_array, name), json_text(set_id));
}

/* `tagged` is as tags_array() gives it. Where it names an array, the addresses must agree. */
static bool join_set(Search *search, const char *set_id, const char *tagged, Error **err)
{
    g_autoptr(GPtrArray) instances = await_instances(search->azure, set_id, err);
    const char *array = *tagged ? tagged : NULL;

    EACH (const Instance, instance, instances) {
        json_t *node = status_node_at(search->status, instance->address);

        if (!node_has_vm(node))
            continue;
        if (!array)
            array = record_text(node, "Template");
        if (!node_is_of_array(node, array) || !g_hash_table_add(search->joined, node)) {
            error_set(err, ERR_UNSAFE,
                      "Two clusters may have one name and one range of addresses. Give "
                      "--resource-group, to look in that alone.",
                      "the VM at %s in %s cannot be told to be CycleCloud's node %s",
                      instance->address, set_id, record_text(node, "Name"));
            return false;
        }
    }
    assign(search, array, set_id);
    return instances != NULL;
}

static char **unjoined_nodes(const Search *search)
{
    char **names = NULL;

    JSON_EACH (node, json_at(search->status, "nodes")) {
        if (node_has_vm(node) && status_array(search->status, record_text(node, "Template")) &&
            !g_hash_table_contains(search->joined, node) && record_text(node, "Name"))
            text_append(&names, record_text(node, "Name"));
    }
    return names;
}

/* CycleCloud documents its tags on VMs only. A set that cannot be read is somebody else's. */
static bool join_by_vm_tags(Search *search, const char *set_id, Error **err)
{
    g_auto(GStrv) wanted = unjoined_nodes(search);
    g_autofree char *path = g_strconcat(set_id, "/virtualMachines", NULL);
    g_autoptr(json_t) vms = wanted ? await_list(search->azure, path, NULL, NULL) : NULL;
    const char *tagged =
        tags_array(json_at(json_array_get(vms, 0), "tags"), search->spec->cyclecloud.cluster);

    return !tagged || join_set(search, set_id, tagged, err);
}

static bool find_sets(Search *search, const char *group, Error **err)
{
    const char *cluster = search->spec->cyclecloud.cluster;
    g_autofree char *escaped = g_uri_escape_string(group ? group : "", NULL, FALSE);
    g_autofree char *path = g_strconcat("/subscriptions/", search->spec->azure.subscription,
                                        group ? "/resourceGroups/" : "", escaped, SETS_TYPE, NULL);
    g_autoptr(json_t) sets = await_list(search->azure, path, NULL, err);

    JSON_EACH (set, sets) {
        const char *id = json_text_at(set, "id"),
                   *tagged = tags_array(json_at(set, "tags"), cluster);

        if (id && tagged && !join_set(search, id, tagged, err))
            return false;
    }
    JSON_EACH (set, sets) {
        const char *id = json_text_at(set, "id");

        if (id && !tags_array(json_at(set, "tags"), cluster) && !join_by_vm_tags(search, id, err))
            return false;
    }
    return sets != NULL;
}

static char *plain_name(const char *name)
{
    return g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_", '-');
}

static json_t *draft_pools(const Search *search)
{
    g_auto(GStrv) strays = unjoined_nodes(search);
    g_autofree char *names = strays ? g_strjoinv(", ", strays) : NULL;
    json_t *pools = json_array();

    JSON_EACH (array, json_at(search->status, "nodearrays")) {
        const char *name = record_text(array, "name");
        const char *partition = record_text(array, "nodearray.Configuration.slurm.partition");
        json_t *sets = name ? json_object_get(search->sets_by_array, name) : NULL;
        g_autofree char *pool = name ? plain_name(name) : NULL;

        if (sets)
            json_array_append_new(pools, json_pack("{ss ss ss sO}", "name", pool, "node_array",
                                                   name, "partition", partition ? partition : pool,
                                                   "scale_sets", sets));
        else if (name)
            finding_add(search->warnings, "Discover again when it has nodes.",
                        "node array %s has no scale set at present, so it is left out", name);
    }
    if (names)
        finding_add(search->warnings, "They are left alone.",
                    "no scale set with the cluster's tags has the VM of %s", names);
    return pools;
}

static json_t *search_azure(Daemon *daemon, const Spec *spec, const json_t *status,
                            const char *group, json_t *warnings, Error **err)
{
    g_autoptr(json_t) sets_by_array = json_object();
    g_autoptr(GHashTable) joined = g_hash_table_new(NULL, NULL);
    Search search = {spec,    azure_new(daemon->loop, &spec->azure), status, sets_by_array, joined,
                     warnings};
    bool searched = find_sets(&search, group, err);

    azure_free(search.azure);
    if (searched && json_object_size(sets_by_array) == 0)
        error_set(err, ERR_NOT_FOUND,
                  "Start a node in each array that Pitcrew is to look after, and check the "
                  "subscription and what the daemon's identity may read.",
                  "no scale set in %s has the tags of cluster %s",
                  group ? group : spec->azure.subscription, spec->cyclecloud.cluster);
    return searched && json_object_size(sets_by_array) ? draft_pools(&search) : NULL;
}

/* Slurm has the last word on the partition. NULL if none has the pool's nodes, as with login nodes.
 */
static const char *partition_of(const World *world, const json_t *pool)
{
    const char *named = json_text_at(pool, "partition"), *other = NULL;

    EACH (const Machine, machine, world->machines) {
        if (!text_equal(machine->set->pool, json_text_at(pool, "name")) || !machine->node)
            continue;
        if (text_listed(machine->node->partitions, named))
            return named;
        if (machine->node->partitions && !other)
            other = machine->node->partitions[0];
    }
    return other ? other : snapshot_partition(world->slurm, named) ? named : NULL;
}

static json_t *describe_pool(const World *world, const json_t *status, const json_t *pool)
{
    const json_t *array = status_array(status, json_text_at(pool, "node_array"));
    g_autofree char *image = attributes_image(json_at(array, "nodearray"));
    json_t *found = json_deep_copy(pool), *nodes = json_array();

    EACH (const Machine, machine, world->machines) {
        const char *address = machine->instance->address;

        if (text_equal(machine->set->pool, json_text_at(pool, "name")))
            json_array_append_new(
                nodes,
                json_pack("{so so so ss ss}", "name",
                          json_text(machine->node ? machine->node->name : NULL), "cyclecloud_name",
                          json_text(record_text(status_node_at(status, address), "Name")),
                          "address", json_text(address), "scale_set", machine->set->name, "vm_id",
                          machine->vm_id));
    }
    json_object_set_new(found, "image", json_text(image));
    json_object_set_new(found, "nodes", nodes);
    return found;
}

/* Leaves in the draft the pools that Slurm knows, and describes them. */
static json_t *ask_slurm(Daemon *daemon, json_t *draft, const json_t *status, json_t *warnings,
                         Error **err)
{
    g_autoptr(Spec) valid = parse_draft(draft, err);
    g_autofree char *text = definition_to_yaml(draft, NULL);
    g_autoptr(Cluster) trial = valid ? cluster_open(daemon, text, DRAFT_PATH, true, err) : NULL;
    g_autoptr(json_t) kept = json_array();
    g_autoptr(json_t) found = json_array();

    if (!trial || !observe_thoroughly(trial, err))
        return NULL;
    JSON_EACH (pool, json_at(draft, "pools")) {
        const char *partition = partition_of(trial->world, pool);

        if (!partition) {
            finding_add(warnings, NULL, "no Slurm partition has node array %s, so it is left out",
                        json_text_at(pool, "node_array"));
            continue;
        }
        json_object_set_new(pool, "partition", json_text(partition));
        json_array_append(kept, pool);
        json_array_append_new(found, describe_pool(trial->world, status, pool));
    }
    json_object_set(draft, "pools", kept);
    if (json_array_size(kept) > 0)
        return g_steal_pointer(&found);
    error_set(err, ERR_NOT_FOUND, "Check that --scheduler is this cluster's.",
              "Slurm knows none of the cluster's scale sets");
    return NULL;
}

static char *write_file(const json_t *draft, const Spec *spec)
{
    g_autoptr(GHashTable) comments = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *head =
        g_strdup_printf("CycleCloud's cluster %s, as `pitcrew cluster discover` found it.\n"
                        "docs/cluster-file.md describes the keys.",
                        spec->cyclecloud.cluster);

    g_hash_table_insert(comments, "", head);
    g_hash_table_insert(comments, "pools",
                        "An array that has been empty gets a new scale set: discover again then.");
    return definition_to_yaml(draft, comments);
}

json_t *discover(Daemon *daemon, json_t *draft, const char *scheduler, Error **err)
{
    g_autoptr(Spec) spec = parse_access(draft, err);
    g_autoptr(json_t) status =
        spec ? owner_ask(daemon, &spec->cyclecloud, STATUS_PATH, NULL, err) : NULL;
    g_autoptr(json_t) warnings = json_array();
    const char *host = scheduler ? scheduler : record_text(status_scheduler(status), "PrivateIp");

    if (status && !host)
        error_set(err, ERR_NOT_FOUND, "Start the cluster, or give --scheduler.",
                  "CycleCloud shows no running scheduler in cluster %s", spec->cyclecloud.cluster);
    if (!status || !host)
        return NULL;

    json_t *pools = search_azure(daemon, spec, status, json_text_at(draft, "azure.resource_group"),
                                 warnings, err);

    if (!pools)
        return NULL;
    json_object_set_new(draft, "scheduler", json_pack("{so}", "host", json_text(host)));
    json_object_set_new(draft, "pools", pools);

    json_t *found = ask_slurm(daemon, draft, status, warnings, err);
    g_autofree char *text = found ? write_file(draft, spec) : NULL;

    return found ? json_pack("{ss so sO so}", "name", spec->name, "text", json_text(text),
                             "warnings", warnings, "pools", found)
                 : NULL;
}
