/* The rules of a managed cluster's file that span several keys, and the values that follow from it.
 *
 * In a preview any value but a name may still be pending: it is then NULL or -1 here, and
 * value_is_given() tells it from one that was left out. */
#include "spec/draft.h"

#include <string.h>

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "spec/hints.h"

char *managed_prefix(const char *cluster, const char *part)
{
    g_autofree char *joined = g_strconcat(cluster, "-", part, NULL);

    return g_strdelimit(g_ascii_strdown(joined, -1), "_", '-');
}

static char *scale_set_id(const Draft *draft, const char *name)
{
    const char *subscription = draft->spec.azure.subscription;

    return g_strdup_printf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Compute/"
                           "virtualMachineScaleSets/%s",
                           subscription ? subscription : "-", draft->managed.resource_group, name);
}

/* `what` is the section's key. */
static bool refuse_key(Error **err, const Value *section, const char *what, const char *key,
                       const char *problem, const char *remedy)
{
    return refuse(err, value_find(section, key)->place, remedy, "%s.%s %s", what, key, problem);
}

/* Leaves `min` and `max` both set, to 0 if they are pending. */
static bool settle_counts(Counts *counts, int usual_min, const Value *written, const char *what,
                          Error **err)
{
    if (value_is_given(written, "nodes") &&
        (value_is_given(written, "min_nodes") || value_is_given(written, "max_nodes")))
        return refuse_key(
            err, written, what, "nodes", "stands beside min_nodes or max_nodes",
            "Give nodes for a fixed number, or the other two for one that follows demand.");
    if (counts->fixed > 0)
        counts->min = counts->max = counts->fixed;
    if (counts->min < 0)
        counts->min = usual_min;
    if (counts->max >= 0 && counts->min > counts->max)
        return refuse_key(err, written, what, "min_nodes", "is more than max_nodes",
                          "Lower it, or raise max_nodes.");
    counts->max = MAX(counts->max, counts->min);
    return true;
}

/* Pools */

/* The names in a list of host ranges, as a set. NULL if they are more than any pool has had. */
static GHashTable *expand_all(char *const *ranges)
{
    g_autoptr(GHashTable) set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t count = 0;

    for (; *ranges; ranges++) {
        g_auto(GStrv) names = hostlist_expand(*ranges, NULL);

        count += g_strv_length(names);
        if (count > (size_t)20 * POOL_MAX_NODES)
            return NULL;
        for (char **name = names; *name; name++)
            g_hash_table_add(set, g_ascii_strdown(*name, -1));
    }
    return g_steal_pointer(&set);
}

static bool name_nodes(PoolDraft *draft, const char *prefix, const Value *written, Error **err)
{
    PoolScale *scale = &draft->managed.scale;
    g_autoptr(GHashTable) retired = expand_all(draft->retired);
    g_autoptr(GHashTable) wanted = expand_all(draft->keep_alive);
    int named = 0, kept = 0;

    if (!retired || !wanted)
        return refuse_key(err, written, "pools", retired ? "keep_alive" : "retired",
                          "names too many nodes", "Name only this pool's.");
    scale->names = g_new0(char *, scale->max + 1);
    scale->keep_alive = g_new0(char *, scale->max + 1);
    for (int number = 1; named < scale->max; number++) {
        g_autofree char *name = g_strdup_printf("%s-%d", prefix, number);

        if (g_hash_table_contains(retired, name))
            continue;
        if (g_hash_table_remove(wanted, name))
            scale->keep_alive[kept++] = g_strdup(name);
        scale->names[named++] = g_steal_pointer(&name);
    }
    if (g_hash_table_size(wanted) == 0 || value_is_pending(written, "max_nodes") ||
        value_is_pending(written, "nodes") || value_is_pending(written, "retired"))
        return true;

    g_autofree char **strangers = (char **)g_hash_table_get_keys_as_array(wanted, NULL);
    g_autofree char *shown = hostlist_compress(strangers);
    g_autofree char *all = hostlist_compress(scale->names);
    g_autofree char *remedy = g_strdup_printf("Its nodes are %s.", all);

    return refuse(err, value_get(written, "keep_alive")->place, remedy,
                  "pools.keep_alive: pool %s has no node %.200s", draft->pool.name, shown);
}

static bool settle_kind(PoolDraft *draft, const Value *written, Error **err)
{
    ManagedPool *pool = &draft->managed;

    if (!value_get(written, "kind")) {
        pool->kind = POOL_HTC;
        for (int i = 0; POOL_KIND_NAMES[i]; i++) {
            if (g_ascii_strcasecmp(POOL_KIND_NAMES[i], draft->pool.name) == 0)
                pool->kind = (PoolKind)i;
        }
    }
    if (pool->spot && pool->kind == POOL_HPC && !value_is_pending(written, "kind"))
        return refuse_key(err, written, "pools", "spot",
                          "is not for an hpc pool, where one eviction ends a job on many nodes",
                          "Write \"kind: htc\", or remove it.");
    if (pool->max_price && !pool->spot && !value_is_pending(written, "spot"))
        return refuse_key(err, written, "pools", "max_price", "is for Spot VMs",
                          "Add \"spot: true\", or remove it.");
    return true;
}

static bool settle_pool(const Draft *cluster, PoolDraft *draft, const Value *written,
                        const Value *root, GHashTable *prefixes, Error **err)
{
    PoolSpec *pool = &draft->pool;
    g_autofree char *prefix = managed_prefix(cluster->spec.name, pool->name);
    g_autofree char *set = scale_set_id(cluster, prefix);
    const Value *name = value_get(written, "name");

    if (strlen(prefix) > LONGEST_PREFIX)
        return refuse(
            err, name->place, "Shorten the pool's name or the cluster's.",
            "\"%s\" is longer than the %d characters from which Azure can make host names", prefix,
            LONGEST_PREFIX);
    if (!value_is_given(written, "nodes") && !value_is_given(written, "max_nodes"))
        return refuse(
            err, written->place,
            "Add \"max_nodes:\" for one that follows the queue, or \"nodes:\" for a fixed one.",
            "pool %s does not say how many nodes it may have", pool->name);
    if (!check_unseen(prefixes, "pool", prefix + strlen(cluster->spec.name) + 1, name, err) ||
        !settle_kind(draft, written, err) ||
        !settle_counts(&draft->counts, 0, written, "pools", err) ||
        !recipe_settle(&draft->managed.recipe, written, &cluster->everywhere, root, err))
        return false;
    pool->managed = &draft->managed;
    pool->partition = g_strdup(pool->name);
    pool->image = g_strdup(draft->managed.recipe.image);
    text_append(&pool->scale_sets, set);
    draft->managed.scale.min = draft->counts.min;
    draft->managed.scale.max = draft->counts.max;
    return name_nodes(draft, prefix, written, err);
}

static bool settle_pools(const Draft *draft, const Value *root, Error **err)
{
    g_autoptr(GHashTable) prefixes = seen_new();

    for (unsigned i = 0; i < draft->spec.pools->len; i++) {
        if (!settle_pool(draft, draft->spec.pools->pdata[i],
                         value_entry(value_get(root, "pools"), i), root, prefixes, err))
            return false;
    }
    return true;
}

/* The scheduler and the login nodes */

static bool settle_heads(Draft *draft, const Value *root, Error **err)
{
    ManagedSpec *managed = &draft->managed;
    const Value *scheduler = value_get(root, "scheduler"), *login = value_get(root, "login");
    g_autofree char *set = managed_prefix(draft->spec.name, "login");

    managed->login_set = scale_set_id(draft, set);
    if (!recipe_settle(&managed->scheduler, scheduler, &draft->everywhere, root, err))
        return false;
    EACH (const MountSpec, mount, managed->scheduler.mounts) {
        if (mount->path && path_is_within(mount->path, DATA_FOLDER))
            return refuse(
                err, value_get(value_get(scheduler, "mounts") ? scheduler : root, "mounts")->place,
                "Mount it elsewhere, or only in the pools and on the login nodes.",
                "a mount at %s would collide with the scheduler's data disk", mount->path);
    }
    if (!login) {
        managed->login.os_disk_gb = 0;
        return true;
    }
    if (!settle_counts(&draft->logins, 1, login, "login", err))
        return false;
    managed->login_min = draft->logins.min;
    managed->login_max = MAX(draft->logins.max, 1);
    return recipe_settle(&managed->login, login, &draft->everywhere, root, err);
}

/* GROUP/NETWORK/SUBNET, as CycleCloud writes it, is in the cluster's subscription. */
static void complete_subnet(char **subnet, const char *subscription)
{
    if (!*subnet || **subnet == '/')
        return;

    g_auto(GStrv) parts = g_strsplit(*subnet, "/", 3);

    text_setf(subnet,
              "/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Network/virtualNetworks/%s/"
              "subnets/%s",
              subscription ? subscription : "-", parts[0], parts[1], parts[2]);
}

static bool settle_network(Draft *draft, const Value *written, Error **err)
{
    NetworkSpec *network = &draft->managed.network;
    const char *ours = value_get(written, "address_space")         ? "address_space"
                       : value_get(written, "nat") && network->nat ? "nat"
                       : network->bastion                          ? "bastion"
                       : network->peers[0]                         ? "peers"
                                                                   : NULL;

    if (network->login_from[0] && draft->managed.login_max == 0)
        return refuse_key(err, written, "network", "login_from",
                          "opens login nodes, and there are none",
                          "Add a login section, or remove it.");
    if (!value_is_given(written, "subnet"))
        return true;
    if (ours)
        return refuse_key(err, written, "network", ours, "is for a network that Pitcrew makes",
                          "Remove it or network.subnet: the site's own network is left as it is.");
    complete_subnet(&network->subnet, draft->spec.azure.subscription);
    network->nat = false;
    text_set(&network->address_space, NULL);
    return true;
}

static bool check_tags(const Value *tags, Error **err)
{
    g_autoptr(GHashTable) names = seen_new();

    if (tags && tags->keys->len > MOST_TAGS)
        return refuse(err, tags->place,
                      "Azure allows 50 on a resource, and Pitcrew needs the rest.",
                      "there are more than %d tags", MOST_TAGS);
    EACH (const Value, name, tags ? tags->keys : NULL) {
        if (!check_unseen(names, "tag", name->text, name, err))
            return false;
    }
    return true;
}

/* People */

static bool settle_users(const ManagedSpec *managed, const Value *list, Error **err)
{
    g_autoptr(GHashTable) seen = seen_new();

    for (unsigned i = 0; i < managed->users->len; i++) {
        UserSpec *user = managed->users->pdata[i];
        const Value *written = value_entry(list, i);
        g_autofree char *uid = g_strdup_printf("%d", user->uid);

        if (text_equal(user->name, managed->admin))
            return refuse(err, written->place, "Choose another name, or give the keys under admin.",
                          "%s is the administrators' account", user->name);
        if (!check_unseen(seen, "user", user->name, written, err) ||
            (user->uid > 0 && !check_unseen(seen, "uid", uid, written, err)))
            return false;
        user->uid = MAX(user->uid, 0);
    }
    return true;
}

static bool settle_people(const Draft *draft, const Value *root, Error **err)
{
    const ManagedSpec *managed = &draft->managed;
    const Value *admin = value_get(root, "admin"), *keys = value_find(admin, "keys");
    bool mounted = false;

    if (!managed->admin_keys[0] && !(keys && keys->kind == VALUE_PENDING))
        return refuse(err, (admin ? admin : root)->place,
                      "Under admin, add \"key_files:\" with the path of a .pub file, or \"keys:\" "
                      "with its line.",
                      "admin has no SSH key, so nobody could log in");
    EACH (const MountSpec, mount, draft->everywhere.mounts)
        mounted |= !mount->path || path_is_within(managed->homes, mount->path);
    if (!mounted)
        return refuse(err, value_get(root, "homes")->place,
                      "Choose a folder on one of the mounts at the top level.",
                      "homes: %s would be lost with each machine's disk", managed->homes);
    return settle_users(managed, value_get(root, "users"), err);
}

/* Slurm */

/* A choice that follows from the presence of a key, and needs it. */
typedef struct {
    const char *key;
    int choice;
} Implied;

static bool settle_choice(int *choice, const Value *slurm, const char *name,
                          const char *const *choices, Implied implied, Error **err)
{
    bool given = value_is_given(slurm, implied.key);

    if (given && !value_get(slurm, name))
        *choice = implied.choice;
    if (given && *choice != implied.choice)
        return refuse(err, value_find(slurm, implied.key)->place, "Remove one of the two.",
                      "slurm.%s is not used when slurm.%s is %s", implied.key, name,
                      choices[*choice]);
    if (!given && *choice == implied.choice)
        return refuse(err, value_get(slurm, name)->place, "Add it, or choose otherwise.",
                      "slurm.%s is missing, and slurm.%s is %s", implied.key, name,
                      choices[*choice]);
    return true;
}

static bool settle_slurm(SlurmSpec *slurm, const Value *written, Error **err)
{
    int source = value_get(written, "source") ? (int)slurm->source : FROM_DISTRIBUTION;
    int accounting = (int)slurm->accounting;

    if (!settle_choice(&source, written, "source", SLURM_SOURCE_NAMES,
                       (Implied){"repository", FROM_REPOSITORY}, err))
        return false;
    if (source == FROM_REPOSITORY && value_is_given(written, "packages"))
        return refuse_key(err, written, "slurm", "packages", "stands beside a repository",
                          "Remove one of the two.");
    if (!settle_choice(&source, written, "source", SLURM_SOURCE_NAMES,
                       (Implied){"packages", FROM_PACKAGES}, err) ||
        !settle_choice(&accounting, written, "accounting", ACCOUNTING_NAMES,
                       (Implied){"database", ACCOUNTING_MYSQL}, err))
        return false;
    if (slurm->repository_key && source != FROM_REPOSITORY)
        return refuse_key(err, written, "slurm", "repository_key", "has no repository",
                          "Add slurm.repository, or remove it.");
    slurm->source = (SlurmSource)source;
    slurm->accounting = (AccountingKind)accounting;
    return true;
}

/* Its nodes need not exist: a pool may shrink from under it, and grow again. */
static bool check_partition(const Spec *spec, const PartitionSpec *partition, const Value *written,
                            Error **err)
{
    bool only_options = !partition->pools[0] && !partition->nodes && !partition->is_default;

    if (only_options && (g_str_equal(partition->name, "all") || spec_pool(spec, partition->name)))
        return true;

    bool taken = !g_ascii_strcasecmp(partition->name, "all") ||
                 !g_ascii_strcasecmp(partition->name, "default");

    EACH (const PoolSpec, pool, spec->pools)
        taken |= g_ascii_strcasecmp(pool->name, partition->name) == 0;
    if (taken)
        return refuse(err, written->place,
                      "Choose another name: Slurm reserves \"default\", and \"all\" and each "
                      "pool's own partition can only be given options.",
                      "a partition cannot be called \"%s\"", partition->name);
    for (unsigned i = 0; partition->pools[i]; i++) {
        if (!spec_pool(spec, partition->pools[i]))
            return refuse(err, value_entry(value_get(written, "pools"), i)->place,
                          "Name one of the file's pools.", "partition %s: there is no pool \"%s\"",
                          partition->name, partition->pools[i]);
    }
    return true;
}

static bool claim_default(const char **holder, const char *name, const Value *written, Error **err)
{
    if (*holder)
        return refuse(err, value_get(written, "default")->place,
                      "Slurm has one default partition; keep one.",
                      "both %s and %s are the default", *holder, name);
    *holder = name;
    return true;
}

static bool settle_partitions(const Spec *spec, const Value *root, Error **err)
{
    const GPtrArray *partitions = spec->managed->slurm.partitions;
    g_autoptr(GHashTable) names = seen_new();
    const char *holder = NULL;

    for (unsigned i = 0; i < spec->pools->len; i++) {
        const PoolSpec *pool = spec->pools->pdata[i];

        if (pool->managed->is_default &&
            !claim_default(&holder, pool->name, value_entry(value_get(root, "pools"), i), err))
            return false;
    }
    for (unsigned i = 0; i < partitions->len; i++) {
        const PartitionSpec *partition = partitions->pdata[i];
        const Value *written = value_entry(value_get(value_get(root, "slurm"), "partitions"), i);

        if (!check_unseen(names, "partition", partition->name, written, err) ||
            !check_partition(spec, partition, written, err) ||
            (partition->is_default && !claim_default(&holder, partition->name, written, err)))
            return false;
    }
    if (!holder)
        ((PoolSpec *)spec->pools->pdata[0])->managed->is_default = true;
    return true;
}

static int64_t count_names(char *const *ranges)
{
    int64_t count = 0;

    for (; *ranges; ranges++)
        count += hostlist_count(*ranges);
    return count;
}

/* A few bytes of a range can stand for a great many names, so this comes before any is expanded. */
static bool check_ranges(const Draft *draft, const Value *root, Error **err)
{
    enum { MOST_NAMES = 1000000 };
    int64_t count = 0;

    EACH (const PoolDraft, pool, draft->spec.pools)
        count += count_names(pool->retired) + count_names(pool->keep_alive);
    EACH (const PartitionSpec, partition, draft->managed.slurm.partitions)
        count += count_names((char *[]){partition->nodes, NULL});
    return count <= MOST_NAMES ||
           refuse(err, root->place,
                  "Name only the cluster's nodes, and give a partition whole pools.",
                  "the host ranges of pools and partitions come to more than %d names", MOST_NAMES);
}

bool managed_settle(Draft *draft, const Value *root, Error **err)
{
    ManagedSpec *managed = &draft->managed;

    draft->spec.ssh.user = g_strdup("pitcrew");
    managed->unsettled = g_new0(char *, 1);
    managed->resource_group = draft->resource_group
                                  ? g_strdup(draft->resource_group)
                                  : g_strconcat("pitcrew-", draft->spec.name, NULL);
    return check_ranges(draft, root, err) && check_tags(value_get(root, "tags"), err) &&
           recipe_settle_everywhere(&draft->everywhere, root, err) &&
           settle_heads(draft, root, err) && settle_pools(draft, root, err) &&
           settle_network(draft, value_get(root, "network"), err) &&
           settle_people(draft, root, err) &&
           settle_slurm(&managed->slurm, value_get(root, "slurm"), err) &&
           settle_partitions(&draft->spec, root, err);
}

void managed_clear(Draft *draft)
{
    EACH (PoolDraft, pool, draft->spec.pools) {
        g_free(pool->pool.partition);
        g_free(pool->pool.image);
        g_strfreev(pool->pool.scale_sets);
        g_strfreev(pool->managed.scale.names);
        g_strfreev(pool->managed.scale.keep_alive);
    }
    g_free(draft->spec.ssh.user);
    g_free(draft->spec.ssh.key_file); /* these two are the daemon's to fill in */
    g_free(draft->spec.scheduler_host);
    g_free(draft->managed.resource_group);
    g_free(draft->managed.login_set);
    g_strfreev(draft->managed.unsettled);
}
