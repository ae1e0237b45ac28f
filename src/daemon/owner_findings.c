/* Where a pool and its node array disagree. */
#include "daemon/owner.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "cyclecloud/records.h"
#include "daemon/findings.h"

static void compare_nodes(const World *world, const json_t *status, const PoolSpec *pool,
                          json_t *refusals, json_t *warnings)
{
    g_autoptr(GHashTable) joined = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) foreign = NULL, missed = NULL, kept = NULL;

    EACH (const Machine, machine, world->machines) {
        json_t *node = status_node_at(status, machine->instance->address);

        if (!text_equal(machine->set->pool, pool->name) || !node)
            continue;
        g_hash_table_add(joined, node);
        if (!node_is_of_array(node, pool->node_array))
            text_append(&foreign, machine_name(machine));
        if (json_is_true(record_get(node, "KeepAlive")))
            text_append(&kept, machine_name(machine));
    }
    JSON_EACH (node, json_at(status, "nodes")) {
        if (node_is_of_array(node, pool->node_array) && node_has_vm(node) &&
            record_text(node, "Name") && !g_hash_table_contains(joined, node))
            text_append(&missed, record_text(node, "Name"));
    }
    finding_add_nodes(refusals, foreign, "Correct the pool's node_array.",
                      "another node array has");
    finding_add_nodes(warnings, missed,
                      "If CycleCloud has made a new scale set, discover the cluster again.",
                      "the pool's scale sets do not have CycleCloud's");
    finding_add_nodes(warnings, kept, "They can be upgraded, but not replaced.",
                      "KeepAlive is set on");
}

void findings_of_array(const Cluster *cluster, const json_t *status, const PoolSpec *pool,
                       json_t *refusals, json_t *warnings)
{
    g_autoptr(Error) err = NULL;
    const json_t *array = owner_array(status, pool, &err);
    g_autofree char *image = attributes_image(json_at(array, "nodearray"));

    if (!array) {
        finding_add(refusals, err->remedy, "%s", err->cause);
        return;
    }
    if (image && image_kind(image) == IMAGE_INVALID)
        finding_add(warnings, "`pitcrew align` puts the pool's exact image in its place.",
                    "node array %s names the alias %s, which cannot be resolved", pool->node_array,
                    image);
    compare_nodes(cluster->world, status, pool, refusals, warnings);
}
