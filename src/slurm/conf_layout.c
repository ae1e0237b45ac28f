/* Which nodes and partitions there are. */
#include "slurm/conf_parts.h"

#include <string.h>

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"

enum { SYSTEM_MIB = 1024, SYSTEM_PERCENT = 5 };

/* A guest sees less than its size's memory, and a node that registers with too little is drained.
 */
static int job_memory_mib(const VmSize *size)
{
    int kept = MAX(SYSTEM_MIB, size->memory_mib / 100 * SYSTEM_PERCENT);

    return MAX(size->memory_mib - kept, size->memory_mib / 2);
}

static char *shape_of(const ConfPool *pool)
{
    const VmSize *size = &pool->size;
    GString *shape = g_string_new(NULL);

    g_string_printf(shape, "CPUs=%d ThreadsPerCore=%d RealMemory=%d Features=%s", size->vcpus,
                    MAX(size->threads_per_core, 1), job_memory_mib(size), pool->name);
    if (size->gpus > 0)
        g_string_append_printf(shape, " Gres=gpu:%d", size->gpus);
    return g_string_free(shape, FALSE);
}

/* An MI300X shows eight render nodes, of which the first is the whole device. */
static char *gpu_files(const VmSize *size)
{
    g_autofree char *name = g_ascii_strup(size->name ? size->name : "", -1);
    bool amd = strstr(name, "MI300") != NULL;
    g_auto(GStrv) numbers = NULL;

    for (int i = 0; i < size->gpus; i++) {
        g_autofree char *number = g_strdup_printf("%d", amd ? 128 + 8 * i : i);

        text_append(&numbers, number);
    }
    g_autofree char *list = numbers ? g_strjoinv(",", numbers) : NULL;

    return list ? g_strdup_printf(size->gpus > 1 ? "%s[%s]" : "%s%s",
                                  amd ? "/dev/dri/renderD" : "/dev/nvidia", list)
                : NULL;
}

static GHashTable *name_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void add_names(GHashTable *set, char *const *names)
{
    for (; names && *names; names++)
        g_hash_table_add(set, g_strdup(*names));
}

static void add_range(GHashTable *set, const char *range)
{
    g_auto(GStrv) names = range ? hostlist_expand(range, NULL) : NULL;

    add_names(set, names);
}

static char *range_of(GHashTable *set)
{
    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(set, NULL);

    return hostlist_compress(names);
}

static void add_leaving_nodes(const ConfInput *input, const json_t *group, json_t *nodes)
{
    g_autoptr(GHashTable) names = name_set();

    add_range(names, json_text_at(group, "names"));
    for (size_t i = 0; i < input->pool_count; i++) {
        for (char *const *name = input->pools[i].nodes; name && *name; name++)
            g_hash_table_remove(names, *name);
    }
    for (char *const *name = input->empty_nodes; json_bool_at(group, "leaving") && name && *name;
         name++)
        g_hash_table_remove(names, *name);
    if (g_hash_table_size(names) == 0)
        return;

    g_autofree char *range = range_of(names);

    json_array_append_new(nodes, json_pack("{ss ss ss? sb}", "names", range, "shape",
                                           json_text_at(group, "shape"), "gpus",
                                           json_text_at(group, "gpus"), "leaving", true));
}

json_t *conf_nodes(const ConfInput *input)
{
    json_t *nodes = json_array();

    for (size_t i = 0; i < input->pool_count; i++) {
        const ConfPool *pool = &input->pools[i];

        if (!pool->nodes || !*pool->nodes)
            continue;

        g_autofree char *range = hostlist_compress(pool->nodes);
        g_autofree char *shape = shape_of(pool), *gpus = gpu_files(&pool->size);

        json_array_append_new(nodes, json_pack("{ss ss ss? sb ss}", "names", range, "shape", shape,
                                               "gpus", gpus, "leaving", false, "pool", pool->name));
    }
    JSON_EACH (group, json_at(input->earlier, "nodes"))
        add_leaving_nodes(input, group, nodes);
    return nodes;
}

char *conf_node_range(const json_t *nodes, bool only_leaving)
{
    g_autoptr(GHashTable) names = name_set();

    JSON_EACH (group, nodes) {
        if (!only_leaving || json_bool_at(group, "leaving"))
            add_range(names, json_text_at(group, "names"));
    }
    return range_of(names);
}

static bool sets_memory(const GPtrArray *settings)
{
    return conf_value(settings, "DefMemPerCPU") || conf_value(settings, "DefMemPerNode") ||
           conf_value(settings, "DefMemPerGPU");
}

/* Without a default, a job that asks for no memory takes all of its node's. */
static char *options_of(const PartitionSpec *spec, int memory_per_cpu, const GPtrArray *extra)
{
    g_autofree char *own = spec->options ? g_strjoinv(" ", spec->options) : g_strdup("");
    g_autoptr(GPtrArray) settings = conf_settings(own, "", NULL);

    if (memory_per_cpu == G_MAXINT || sets_memory(settings) || sets_memory(extra))
        return g_steal_pointer(&own);
    return g_strchomp(g_strdup_printf("DefMemPerCPU=%d %s", memory_per_cpu, own));
}

static json_t *partition_of(const ConfInput *input, const PartitionSpec *spec,
                            const GPtrArray *extra)
{
    g_autoptr(GHashTable) named = name_set(), members = name_set();
    int memory_per_cpu = G_MAXINT;

    add_range(named, spec->nodes);
    for (size_t i = 0; i < input->pool_count; i++) {
        const ConfPool *pool = &input->pools[i];
        bool whole = text_equal(spec->name, "all") || text_listed(spec->pools, pool->name);

        for (char *const *node = pool->nodes; node && *node; node++) {
            if (!whole && !g_hash_table_contains(named, *node))
                continue;
            g_hash_table_add(members, g_strdup(*node));
            memory_per_cpu =
                MIN(memory_per_cpu, job_memory_mib(&pool->size) / MAX(pool->size.vcpus, 1));
        }
    }
    g_autofree char *range = range_of(members);
    g_autofree char *options = options_of(spec, memory_per_cpu, extra);

    return json_pack("{ss ss sb sb sb ss}", "name", spec->name, "nodes", range, "live", *range != 0,
                     "default", spec->is_default, "leaving", false, "options", options);
}

static json_t *find(const json_t *partitions, const char *name)
{
    JSON_EACH (partition, partitions) {
        if (text_equal(json_text_at(partition, "name"), name))
            return partition;
    }
    return NULL;
}

static void add_leaving_partition(const ConfInput *input, const json_t *earlier, json_t *partitions)
{
    const char *name = json_text_at(earlier, "name");
    json_t *now = find(partitions, name);
    bool may_have_jobs = json_bool_at(earlier, "leaving")
                             ? !text_listed(input->empty_partitions, name)
                             : json_bool_at(earlier, "live");

    if (!may_have_jobs || json_bool_at(now, "live"))
        return;
    if (now)
        json_object_set_new(now, "leaving", json_true());
    else
        json_array_append_new(partitions,
                              json_pack("{ss ss sb sb sb ss}", "name", name, "nodes", "", "live",
                                        false, "default", false, "leaving", true, "options", ""));
}

/* For a partition that exists whether or not the site names it. */
static char **site_options(const ConfInput *input, const char *name)
{
    EACH (const PartitionSpec, spec, input->settings->partitions) {
        if (g_str_equal(spec->name, name))
            return spec->options;
    }
    return NULL;
}

json_t *conf_partitions(const ConfInput *input, const GPtrArray *extra)
{
    json_t *partitions = json_array();

    for (size_t i = 0; i < input->pool_count; i++) {
        char *pools[] = {(char *)input->pools[i].name, NULL};
        PartitionSpec own = {pools[0], pools, .options = site_options(input, pools[0]),
                             .is_default = input->pools[i].is_default};

        json_array_append_new(partitions, partition_of(input, &own, extra));
    }

    PartitionSpec all = {"all", .options = site_options(input, "all")};

    json_array_append_new(partitions, partition_of(input, &all, extra));
    EACH (const PartitionSpec, spec, input->settings->partitions) {
        if (!find(partitions, spec->name))
            json_array_append_new(partitions, partition_of(input, spec, extra));
    }
    JSON_EACH (earlier, json_at(input->earlier, "partitions"))
        add_leaving_partition(input, earlier, partitions);
    return partitions;
}
