#include "daemon/resize.h"

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/scale.h"
#include "daemon/amend.h"
#include "daemon/await.h"
#include "daemon/cost.h"
#include "daemon/observe.h"
#include "daemon/scale_view.h"

enum { MOST_NODES = 100000 };

typedef struct {
    const Request *request;
    char *pool;
    bool fixed;     /* its definition gives one number of nodes, and not two */
    int min, max;   /* that it is to have */
    char **leaving; /* the names that it loses */
    json_t *definition, *plan;
    Spec *spec; /* of that definition */
} Resize;

static void resize_clear(Resize *resize)
{
    g_free(resize->pool);
    g_strfreev(resize->leaving);
    json_decref(resize->definition);
    json_decref(resize->plan);
    g_clear_pointer(&resize->spec, spec_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Resize, resize_clear)

const PoolSpec *request_pool(const Request *request, Error **err)
{
    const Spec *spec = request->cluster->spec;
    const char *name = json_text_at(request->input, "pool");
    const char *remove = json_text_at(request->input, "remove");
    g_auto(GStrv) nodes = remove && !name ? hostlist_expand(remove, NULL) : NULL;
    g_auto(GStrv) pools = NULL;

    EACH (const PoolSpec, pool, spec->pools) {
        if (name ? text_equal(pool->name, name)
                 : spec->pools->len == 1 ||
                       (nodes && *nodes && text_listed(pool->managed->scale.names, *nodes)))
            return pool;
        text_append(&pools, pool->name);
    }
    g_autofree char *all = pools ? g_strjoinv(", ", pools) : g_strdup("none");
    g_autofree char *remedy = g_strdup_printf("Give --pool with one of: %s.", all);

    if (name)
        error_set(err, ERR_INVALID, remedy, "cluster %s has no pool named %s", spec->name, name);
    else if (remove)
        error_set(err, ERR_INVALID, "`pitcrew status` lists the nodes.", "no pool has %s", remove);
    else
        error_set(err, ERR_INVALID, remedy, "cluster %s has several pools", spec->name);
    return NULL;
}

/* Leaves *count as it is if the request has none. */
static bool read_count(const Request *request, const char *key, int *count, Error **err)
{
    const json_t *value = json_at(request->input, key);
    gint64 number = json_is_integer(value) ? json_integer_value(value) : -1;

    if (!value)
        return true;
    if (json_is_string(value))
        g_ascii_string_to_signed(json_string_value(value), 10, 0, MOST_NODES, &number, NULL);
    if (number < 0 || number > MOST_NODES) {
        error_set(err, ERR_INVALID, "Give the new total, such as 16.",
                  "the number of nodes must be a whole number from 0 to %d", MOST_NODES);
        return false;
    }
    *count = (int)number;
    return true;
}

static bool read_names(Resize *resize, const PoolScale *scale, const char *range, Error **err)
{
    g_auto(GStrv) names = hostlist_expand(range, err);

    for (char **name = names; name && *name; name++) {
        if (!text_listed(scale->names, *name)) {
            error_set(err, ERR_INVALID,
                      "`pitcrew status` lists the nodes. Scale one pool at a time.",
                      "pool %s has no node named %s", resize->pool, *name);
            return false;
        }
        if (!text_listed(resize->leaving, *name))
            text_append(&resize->leaving, *name);
    }
    if (names && !resize->leaving)
        error_set(err, ERR_INVALID, "Give names or a range, such as hpc-[1-4].",
                  "no node was named");
    return resize->leaving != NULL;
}

/* Those that a dry run showed, if there was one: by now others might be chosen. */
static bool choose_leaving(Resize *resize, const PoolScale *scale, Error **err)
{
    json_t *shown = json_at(resize->request->input, "vms"), *entry = NULL;
    const char *name = NULL;
    int count = scale->max - resize->max;

    if (!shown) {
        resize->leaving = scale_choose_leavers(resize->request->cluster->world, scale, count);
        return true;
    }
    json_object_foreach (shown, name, entry) {
        if (text_listed(scale->names, name))
            text_append(&resize->leaving, name);
    }
    if (resize->leaving && (int)g_strv_length(resize->leaving) == count)
        return true;
    error_set(err, ERR_UNSAFE, "Run the command again, to see the new plan.",
              "pool %s has changed since the plan was shown", resize->pool);
    return false;
}

static bool read_wish(Resize *resize, const PoolScale *scale, Error **err)
{
    const json_t *input = resize->request->input;
    const char *remove = json_text_at(input, "remove");
    g_autofree char *path = g_strdup_printf("pools.%s.nodes", resize->pool);
    bool has_total = json_at(input, "total");

    resize->fixed = definition_get(resize->request->cluster->definition, path);

    if (remove ? has_total : !has_total && !json_at(input, "min_nodes")) {
        error_set(err, ERR_INVALID, "Give --nodes with the new total, or --remove with names.",
                  remove ? "both a total and names were given" : "no new size was given");
        return false;
    }
    if (remove && !read_names(resize, scale, remove, err))
        return false;
    resize->max = scale->max - (remove ? (int)g_strv_length(resize->leaving) : 0);
    if (!read_count(resize->request, "total", &resize->max, err))
        return false;
    resize->min = resize->fixed ? resize->max : MIN(scale->min, resize->max);
    if (!read_count(resize->request, "min_nodes", &resize->min, err))
        return false;
    if (resize->max == 0) {
        error_set(err, ERR_UNSAFE,
                  resize->fixed
                      ? "To be rid of it, take it out of the cluster file and apply that. With "
                        "--min-nodes 0 it runs only while it has jobs."
                      : "To be rid of it, take it out of the cluster file and apply that.",
                  "pool %s must keep one node", resize->pool);
        return false;
    }
    if (resize->min > resize->max) {
        error_set(err, ERR_INVALID, "Raise its total too, with --nodes.",
                  "pool %s would keep %d nodes up, and have only %d", resize->pool, resize->min,
                  resize->max);
        return false;
    }
    return remove || resize->max >= scale->max || choose_leaving(resize, scale, err);
}

static void set_key(Resize *resize, const char *key, json_t *value)
{
    g_autofree char *path = g_strdup_printf("pools.%s.%s", resize->pool, key);

    definition_set(resize->definition, path, value);
}

static json_t *as_ranges(char *const *names)
{
    g_autofree char *range = names && *names ? hostlist_compress(names) : NULL;

    return range ? json_pack("[s]", range) : NULL;
}

/* Names after the last that stays need not be retired, and come back when the pool grows. */
static void retire_names(Resize *resize, const PoolScale *scale)
{
    g_autofree char *path = g_strdup_printf("pools.%s.retired", resize->pool);
    g_auto(GStrv) retired = NULL, kept = NULL;
    const char *last = NULL;

    for (char **name = scale->names; *name; name++)
        last = text_listed(resize->leaving, *name) ? last : *name;
    JSON_EACH (range, definition_get(resize->definition, path)) {
        g_auto(GStrv) names = hostlist_expand(json_string_value(range), NULL);

        for (char **name = names; name && *name; name++)
            text_append(&retired, *name);
    }
    for (char **name = resize->leaving; *name; name++) {
        if (hostlist_compare(*name, last) < 0)
            text_append(&retired, *name);
    }
    for (char **name = scale->keep_alive; *name; name++) {
        if (text_listed(resize->leaving, *name))
            json_append_textf(json_at(resize->plan, "warnings"),
                              "%s is a keep-alive node, and is removed all the same.", *name);
        else
            text_append(&kept, *name);
    }
    set_key(resize, "retired", as_ranges(retired));
    set_key(resize, "keep_alive", as_ranges(kept));
}

static bool redefine(Resize *resize, const PoolScale *scale, Error **err)
{
    bool fixed = resize->fixed && resize->min == resize->max;

    resize->definition = amend_begin(resize->request->cluster);
    set_key(resize, "nodes", fixed ? json_integer(resize->max) : NULL);
    set_key(resize, "min_nodes", fixed || resize->min == 0 ? NULL : json_integer(resize->min));
    set_key(resize, "max_nodes", fixed ? NULL : json_integer(resize->max));
    if (resize->leaving)
        retire_names(resize, scale);
    resize->spec = definition_spec(resize->definition, err);
    return resize->spec != NULL;
}

static char *describe_bounds(int min, int max)
{
    return min == max ? g_strdup_printf("%d", max) : g_strdup_printf("%d–%d", min, max);
}

static void describe_joiners(Resize *resize, const ManagedPool *before)
{
    const PoolScale *after = &spec_pool(resize->spec, resize->pool)->managed->scale;
    g_autofree char *range = hostlist_compress(after->names + before->scale.max);

    json_append_textf(json_at(resize->plan, "changes"), "%s will join its scale set%s.", range,
                      before->kind == POOL_HTC ? "" : ", and so the same fabric");
    EACH (const PartitionSpec, partition, resize->spec->managed->slurm.partitions) {
        g_auto(GStrv) named = partition->nodes ? hostlist_expand(partition->nodes, NULL) : NULL;
        g_auto(GStrv) left_out = NULL;
        bool has_some = false;

        for (int i = 0; i < after->max && !text_listed(partition->pools, resize->pool); i++) {
            has_some |= text_listed(named, after->names[i]);
            if (i >= before->scale.max && !text_listed(named, after->names[i]))
                text_append(&left_out, after->names[i]);
        }
        g_autofree char *missing = has_some && left_out ? hostlist_compress(left_out) : NULL;

        if (missing)
            json_append_textf(json_at(resize->plan, "warnings"),
                              "Partition %s names its nodes, and so leaves out %s.",
                              partition->name, missing);
    }
}

static json_t *job_ids(const Node *node)
{
    json_t *ids = json_array();

    EACH (const Job, job, node ? node->jobs : NULL)
        json_array_append_new(ids, json_text(job->id));
    return ids;
}

static void describe_leavers(Resize *resize)
{
    const World *world = resize->request->cluster->world;
    json_t *changes = json_at(resize->plan, "changes"), *jobs = json_at(resize->plan, "jobs");
    bool force = json_bool_at(resize->request->input, "force");
    g_auto(GStrv) running = NULL, off = NULL;

    for (char **name = resize->leaving; *name; name++) {
        const Node *node = snapshot_node(world->slurm, *name);

        text_append(scale_berth_of_node(world, *name) ? &running : &off, *name);
        json_object_set_new(json_at(resize->plan, "vms"), *name, job_ids(node));
        view_add_jobs(jobs, node);
    }
    g_autofree char *running_range = running ? hostlist_compress(running) : NULL;
    g_autofree char *off_range = off ? hostlist_compress(off) : NULL;

    if (off)
        json_append_textf(changes, "%s: powered down, and will only leave Slurm.", off_range);
    if (running)
        json_append_textf(changes,
                          "%s: will be closed and, once empty, deleted with everything on the "
                          "local disks.",
                          running_range);
    JSON_EACH (job, jobs)
        json_append_textf(changes, "  It %s job %s of %s on %s (time limit %s).",
                          force ? "ENDS, or requeues," : "waits for", json_text_at(job, "id"),
                          json_text_at(job, "user"), json_text_at(job, "nodes"),
                          json_text_at(job, "time_limit"));
}

static void describe(Resize *resize, const ManagedPool *before)
{
    g_autofree char *from = describe_bounds(before->scale.min, before->scale.max);
    g_autofree char *to = describe_bounds(resize->min, resize->max);
    bool needless = text_equal(from, to);
    json_t *changes = json_at(resize->plan, "changes");

    json_object_update_new(resize->plan,
                           json_pack("{ss si si so sb}", "pool", resize->pool, "min_nodes",
                                     resize->min, "max_nodes", resize->max, "leaving",
                                     json_strv(resize->leaving), "needless", needless));
    if (needless) {
        json_append_textf(changes, "Pool %s has %s nodes already.", resize->pool, to);
        return;
    }
    json_append_textf(changes, "Pool %s goes from %s to %s nodes.", resize->pool, from, to);
    if (resize->max > before->scale.max)
        describe_joiners(resize, before);
    if (resize->leaving)
        describe_leavers(resize);
    json_append_textf(changes, "Its other nodes are not restarted.");
}

/* How many more VMs the quota allows, or -1 if that is unknown. */
static int count_available(const Cluster *cluster, const ManagedPool *pool, const json_t *usages)
{
    VmSize size;

    if (!estate_size(cluster->world->estate, pool->recipe.size, &size) || size.vcpus <= 0)
        return -1;

    g_autofree char *family = g_ascii_strdown(size.family ? size.family : "", -1);
    const char *quotas[] = {pool->spot ? "lowprioritycores" : "cores", pool->spot ? "" : family};
    int64_t least = G_MAXINT;

    for (size_t i = 0; i < G_N_ELEMENTS(quotas); i++) {
        const json_t *quota = json_object_get(usages, quotas[i]);

        if (quota)
            least = MIN(least, (json_int_at(quota, "limit") - json_int_at(quota, "used")));
    }
    return least == G_MAXINT ? -1 : (int)(MAX(least, 0) / size.vcpus);
}

/* Nodes that are to be up at once must fit. A ceiling may be higher than today's quota. */
static bool check_quota(Resize *resize, const ManagedPool *before, const json_t *usages,
                        Error **err)
{
    const Cluster *cluster = resize->request->cluster;
    json_t *warnings = json_at(resize->plan, "warnings");
    int available = count_available(cluster, before, usages), vms = 0;

    if (resize->min <= before->scale.min && resize->max <= before->scale.max)
        return true;
    EACH (const Machine, machine, cluster->world->machines)
        vms += text_equal(machine->set->pool, resize->pool);
    if (available < 0) {
        json_append_textf(warnings, "Azure did not say how much quota is free.");
        return true;
    }
    json_object_set_new(resize->plan, "available", json_integer(available));
    if (resize->min > before->scale.min && resize->min - vms > available) {
        g_autofree char *remedy =
            g_strdup_printf("Scale to at most %d, or ask Azure for more quota.", vms + available);

        error_set(err, ERR_CONFLICT, remedy,
                  "pool %s needs %d more of %s, and the quota has only %d available", resize->pool,
                  resize->min - vms, before->recipe.size, available);
        return false;
    }
    if (resize->max - vms > available)
        json_append_textf(warnings,
                          "The quota has only %d available of %s, so for now the pool can reach "
                          "%d nodes.",
                          available, before->recipe.size, vms + available);
    return true;
}

/* Only jobs that the dry run listed are ended, if there was one. */
static void doom_jobs(const Resize *resize)
{
    Cluster *cluster = resize->request->cluster;
    const json_t *shown = json_at(resize->request->input, "vms");
    Pass *pass = cluster_begin(cluster);

    for (char **name = resize->leaving; *name; name++) {
        Berth *berth = scale_berth_of_node(cluster->world, *name);

        JSON_EACH (id, json_object_get(shown ? shown : json_at(resize->plan, "vms"), *name)) {
            if (berth && json_is_string(id))
                text_append(&berth->doomed_jobs, json_string_value(id));
        }
    }
    cluster_commit(cluster, pass);
}

static bool carry_out(const Resize *resize, Error **err)
{
    const Request *request = resize->request;
    g_autofree char *bounds = describe_bounds(resize->min, resize->max);
    g_autofree char *why = g_strdup_printf("scaled pool %s to %s nodes", resize->pool, bounds);

    if (!amend(request->cluster, resize->definition, request->who, why, err))
        return false;
    if (resize->leaving && json_bool_at(request->input, "force"))
        doom_jobs(resize);
    return true;
}

static void add_cost(Resize *resize, const PoolScale *before)
{
    bool by_floor = resize->max == before->max;
    json_t *cost =
        cost_of_scaling(resize->request->cluster, resize->pool,
                        by_floor ? before->min : before->max, by_floor ? resize->min : resize->max);
    const char *when = by_floor                    ? " That is without jobs."
                       : resize->min < resize->max ? " That is when it is full."
                                                   : "";

    json_append_textf(json_at(resize->plan, "changes"), "%s%s", json_text_at(cost, "text"), when);
    json_object_set_new(resize->plan, "cost", cost);
}

json_t *api_scale(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_auto(Resize) resize = {request};

    if (!request_pool(request, err))
        return NULL;

    g_autoptr(json_t) usages = await_usages(cluster->azure, cluster->spec->managed->location, NULL);

    /* From the last wait to the amendment nothing can change. */
    if (!observe_thoroughly(cluster, err) || !request_may(request, ACTION_SCALE, err))
        return NULL;

    const PoolSpec *pool = request_pool(request, err);

    if (!pool)
        return NULL;

    const ManagedPool *before = pool->managed;

    resize.pool = g_strdup(pool->name);
    resize.plan = json_pack("{s[] s[] s[] s{} sn sn}", "changes", "warnings", "jobs", "vms",
                            "available", "cost");
    if (!read_wish(&resize, &before->scale, err) || !redefine(&resize, &before->scale, err) ||
        !check_quota(&resize, before, usages, err))
        return NULL;
    describe(&resize, before);
    if (json_bool_at(resize.plan, "needless"))
        return g_steal_pointer(&resize.plan);
    if (!request->dry_run && !carry_out(&resize, err))
        return NULL;
    add_cost(&resize, &before->scale);
    return g_steal_pointer(&resize.plan);
}
