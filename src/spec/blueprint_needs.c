/* blueprint_needs.c - the permissions and quota that a cluster takes, and what cannot change */
#include "spec/blueprint.h"

#include <arpa/inet.h>

#include "common/each.h"
#include "common/text.h"

#define NETWORK "Microsoft.Network/"
#define COMPUTE "Microsoft.Compute/"
#define MAKE "read write delete"
#define JOIN MAKE " join/action"
#define RUN_SET                                                                                    \
    MAKE " delete/action manualUpgrade/action reimage/action restart/action "                      \
         "networkInterfaces/read virtualMachines/read virtualMachines/instanceView/read "          \
         "virtualMachines/retrieveBootDiagnosticsData/action"

static const struct {
    const char *type, *verbs;
} ACTIONS[RESOURCE_KINDS] = {
    [RESOURCE_GROUP] = {"Microsoft.Resources/subscriptions/resourceGroups", "read"},
    [RESOURCE_SECURITY_GROUP] = {NETWORK "networkSecurityGroups", JOIN},
    [RESOURCE_ADDRESS] = {NETWORK "publicIPAddresses", JOIN},
    [RESOURCE_NAT] = {NETWORK "natGateways", JOIN},
    [RESOURCE_NETWORK] = {NETWORK "virtualNetworks", MAKE},
    [RESOURCE_SUBNET] = {NETWORK "virtualNetworks/subnets", JOIN},
    [RESOURCE_PEERING] = {NETWORK "virtualNetworks",
                          "peer/action virtualNetworkPeerings/read virtualNetworkPeerings/write "
                          "virtualNetworkPeerings/delete"},
    [RESOURCE_DISK] = {COMPUTE "disks", "read write"},
    [RESOURCE_INTERFACE] = {NETWORK "networkInterfaces", JOIN},
    [RESOURCE_SCHEDULER] = {COMPUTE "virtualMachines", MAKE " restart/action"},
    [RESOURCE_LOGIN_SET] = {COMPUTE "virtualMachineScaleSets", RUN_SET},
    [RESOURCE_POOL_SET] = {COMPUTE "virtualMachineScaleSets", RUN_SET},
    [RESOURCE_BASTION] = {NETWORK "bastionHosts", MAKE},
};

static void need(json_t *scopes, const char *scope, ResourceKind kind, const char *verbs)
{
    g_auto(GStrv) words = g_strsplit(verbs, " ", -1);
    g_auto(GStrv) actions = NULL;

    JSON_EACH (action, json_object_get(scopes, scope))
        text_append(&actions, json_string_value(action));
    for (char **verb = words; *verb; verb++) {
        g_autofree char *action = g_strconcat(ACTIONS[kind].type, "/", *verb, NULL);

        if (!text_listed(actions, action))
            text_append(&actions, action);
    }
    json_object_set_new(scopes, scope, json_strv(actions));
}

json_t *blueprint_actions(const Spec *spec, const GPtrArray *blueprint)
{
    const ManagedSpec *managed = spec->managed;
    const char *group = blueprint_find(blueprint, RESOURCE_GROUP)->id;
    json_t *scopes = json_object();

    EACH (const Resource, resource, blueprint)
        need(scopes, group, resource->kind, ACTIONS[resource->kind].verbs);
    if (*managed->network.login_from)
        need(scopes, group, RESOURCE_LOGIN_SET, "publicIPAddresses/read");
    for (char **peer = managed->network.peers; *peer; peer++)
        need(scopes, *peer, RESOURCE_PEERING, ACTIONS[RESOURCE_PEERING].verbs);
    if (managed->network.subnet)
        need(scopes, managed->network.subnet, RESOURCE_SUBNET, "read join/action");
    if (managed->data_disk)
        need(scopes, managed->data_disk, RESOURCE_DISK, ACTIONS[RESOURCE_DISK].verbs);
    return scopes;
}

static void count(json_t *quota, const char *name, json_int_t least, json_int_t most)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    const json_t *so_far = json_object_get(quota, key);

    json_object_set_new(quota, key,
                        json_pack("{sI sI}", "least", json_int_at(so_far, "least") + least, "most",
                                  json_int_at(so_far, "most") + most));
}

/* Spot VMs have one quota for all sizes, and count against no other. */
static void count_machines(json_t *quota, const json_t *sizes, const char *name, bool spot,
                           int least, int most)
{
    JSON_EACH (size, most > 0 ? sizes : NULL) {
        int64_t vcpus = json_int_at(size, "quota_vcpus");

        if (g_ascii_strcasecmp(json_text_at(size, "name"), name) != 0)
            continue;
        count(quota, spot ? "lowPriorityCores" : "cores", least * vcpus, most * vcpus);
        if (!spot && json_text_at(size, "family"))
            count(quota, json_text_at(size, "family"), least * vcpus, most * vcpus);
    }
}

json_t *blueprint_quota(const Spec *spec, const json_t *sizes)
{
    const ManagedSpec *managed = spec->managed;
    json_t *quota = json_object();

    count_machines(quota, sizes, managed->scheduler.size, false, 1, 1);
    count_machines(quota, sizes, managed->login.size, false, managed->login_min,
                   managed->login_max);
    EACH (const PoolSpec, spec_of_pool, spec->pools) {
        const ManagedPool *pool = spec_of_pool->managed;

        count_machines(quota, sizes, pool->recipe.size, pool->spot, pool->scale.min,
                       pool->scale.max);
    }
    return quota;
}

json_t *blueprint_quota_held(const Spec *spec, const World *world)
{
    const ManagedSpec *managed = spec->managed;
    const json_t *sizes = world->estate->sizes;
    json_t *quota = json_object();

    JSON_EACH (head, world->estate->heads) {
        const Recipe *recipe =
            json_bool_at(head, "scheduler") ? &managed->scheduler : &managed->login;

        if (recipe->size)
            count_machines(quota, sizes, recipe->size, false, 1, 1);
    }
    EACH (const PoolSpec, pool, spec->pools) {
        const SetView *set = world_set(world, pool->scale_sets[0]);
        int machines = set && set->instances ? (int)set->instances->len : 0;

        count_machines(quota, sizes, pool->managed->recipe.size, pool->managed->spot, machines,
                       machines);
    }
    return quota;
}

/* False for anything but an IPv4 range. */
static bool read_range(const char *text, uint32_t *start, guint64 *bits)
{
    g_auto(GStrv) parts = g_strsplit(text ? text : "", "/", 2);
    struct in_addr address = {0};

    if (g_strv_length(parts) != 2 || inet_pton(AF_INET, parts[0], &address) != 1)
        return false;
    *start = ntohl(address.s_addr);
    return g_ascii_string_to_unsigned(parts[1], 10, 0, 32, bits, NULL);
}

static const char *overlapping(const char *ours, const json_t *space)
{
    uint32_t our_start = 0, start = 0;
    guint64 our_bits = 0, bits = 0;

    JSON_EACH (range,
               read_range(ours, &our_start, &our_bits) ? json_at(space, "addressPrefixes") : NULL) {
        if (read_range(json_string_value(range), &start, &bits) &&
            (uint64_t)(start ^ our_start) >> (32 - MIN(bits, our_bits)) == 0)
            return json_string_value(range);
    }
    return NULL;
}

const char *blueprint_clash(const Spec *spec, const char *cluster_id, const json_t *peer)
{
    const char *ours = spec->managed->network.address_space;
    const char *range = overlapping(ours, json_at(peer, "properties.addressSpace"));

    JSON_EACH (peering, json_at(peer, "properties.virtualNetworkPeerings")) {
        if (!range && !resource_is_ours(RESOURCE_PEERING, peering, cluster_id))
            range = overlapping(ours, json_at(peering, "properties.remoteAddressSpace"));
    }
    return range;
}

static const MountSpec *lost_from(const Recipe *old, const Recipe *new)
{
    EACH (const MountSpec, was, old->mounts) {
        bool stays = false;

        EACH (const MountSpec, mount, new->mounts)
            stays |= text_equal(mount->path, was->path) &&
                     text_equal(mount->address, was->address) &&
                     text_equal(mount->export, was->export);
        if (!stays)
            return was;
    }
    return NULL;
}

/* The scheduler has every cluster-wide mount. */
const MountSpec *blueprint_lost_mount(const Spec *before, const Spec *after)
{
    const ManagedSpec *old = before->managed, *new = after->managed;
    const MountSpec *lost = lost_from(&old->scheduler, &new->scheduler);

    if (!lost && old->login_max > 0 && new->login_max > 0)
        lost = lost_from(&old->login, &new->login);
    EACH (const PoolSpec, pool, after->pools) {
        const PoolSpec *was = spec_pool(before, pool->name);

        if (!lost && was)
            lost = lost_from(&was->managed->recipe, &pool->managed->recipe);
    }
    return lost;
}

static bool alike(const char *a, const char *b)
{
    return g_ascii_strcasecmp(a ? a : "", b ? b : "") == 0;
}

/* The key of the first such change, or NULL. */
static const char *change_of_foundation(const Spec *before, const Spec *after, bool built)
{
    const ManagedSpec *old = before->managed, *new = after->managed;
    const struct {
        const char *key;
        bool same;
    } facts[] = {
        {"azure.subscription", alike(before->azure.subscription, after->azure.subscription)},
        {"azure.location", alike(old->location, new->location)},
        {"azure.resource_group", alike(old->resource_group, new->resource_group)},
        {"network.subnet", alike(old->network.subnet, new->network.subnet)},
        {"network.address_space", alike(old->network.address_space, new->network.address_space)},
        {"scheduler.data_disk", alike(old->data_disk, new->data_disk)},
        {"scheduler.data_disk_gb", old->data_disk_gb == new->data_disk_gb},
        {"scheduler.size", !built || alike(old->scheduler.size, new->scheduler.size)},
        {"ssh.port", !built || before->ssh.port == after->ssh.port},
        {"homes", !built || text_equal(old->homes, new->homes)},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        if (!facts[i].same)
            return facts[i].key;
    }
    return NULL;
}

static const char *change_of_login(const ManagedSpec *old, const ManagedSpec *new)
{
    if (old->login_max == 0 || new->login_max == 0)
        return NULL;
    if (!alike(old->login.size, new->login.size))
        return "size";
    return !*old->network.login_from != !*new->network.login_from ? "having public addresses"
                                                                  : NULL;
}

static const char *change_of_pool(const ManagedPool *old, const ManagedPool *new)
{
    if (!alike(old->recipe.size, new->recipe.size))
        return "size";
    if (old->kind != new->kind)
        return "kind";
    if (old->spot != new->spot)
        return "spot";
    return text_equal(old->max_price, new->max_price) ? NULL : "max_price";
}

bool blueprint_allows(const Spec *before, const Spec *after, bool built, Error **err)
{
    const char *key = change_of_foundation(before, after, built);

    if (key) {
        error_set(
            err, ERR_UNSAFE,
            "Put it back, or create another cluster. That can take over this one's homes: see "
            "scheduler.data_disk.",
            "%s cannot change in a cluster that exists", key);
        return false;
    }
    if (built && (key = change_of_login(before->managed, after->managed))) {
        error_set(err, ERR_UNSAFE, "Apply the file without `login`, and then with it.",
                  "the login nodes' %s cannot change in place", key);
        return false;
    }
    EACH (const PoolSpec, pool, built ? after->pools : NULL) {
        const PoolSpec *old = spec_pool(before, pool->name);

        if (old && (key = change_of_pool(old->managed, pool->managed))) {
            error_set(err, ERR_UNSAFE,
                      "Give the pool another name. The old one then goes once its jobs have ended.",
                      "pools.%s.%s cannot change in place", pool->name, key);
            return false;
        }
    }
    return true;
}
