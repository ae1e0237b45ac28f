/* blueprint.c - the resources, and the bodies that make them */
#include "spec/blueprint.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "core/image_reference.h"

const char *const RESOURCE_KIND_NAMES[] = {"resource group",    "security group",
                                           "public address",    "NAT gateway",
                                           "network",           "subnet",
                                           "peering",           "data disk",
                                           "network interface", "scheduler VM",
                                           "login scale set",   "scale set",
                                           "Bastion host",      NULL};

typedef struct {
    const Spec *spec;
    const ManagedSpec *managed;
    const Estate *estate;
    char *group;
    GPtrArray *resources;
} Drawing;

static void resource_free(void *item)
{
    Resource *resource = item;

    g_free(resource->id);
    g_free(resource->gateway);
    json_decref(resource->body);
    json_decref(resource->settings);
    g_free(resource);
}

static char *digest_of(const json_t *value)
{
    char *text = value ? json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text ? text : "", -1);

    free(text);
    return g_strndup(sum, SHAPE_PART);
}

static json_t *link_to(const char *id)
{
    return json_pack("{ss}", "id", id);
}

/* These take the id and the body. */
static Resource *add_bare(Drawing *drawing, ResourceKind kind, char *id, json_t *body)
{
    Resource *resource = g_new0(Resource, 1);

    resource->kind = kind;
    resource->id = id;
    resource->body = body;
    g_ptr_array_add(drawing->resources, resource);
    return resource;
}

static char *id_of(const Drawing *drawing, const char *type, const char *suffix)
{
    return g_strdup_printf("%s/providers/Microsoft.%s/%s-%s", drawing->group, type,
                           drawing->spec->name, suffix);
}

static Resource *add(Drawing *drawing, ResourceKind kind, const char *type, const char *suffix,
                     json_t *body)
{
    return add_bare(drawing, kind, id_of(drawing, type, suffix), body);
}

/* A set's capacity is no part of its shape: that is for the queue to say. */
static void stamp(const Drawing *drawing, Resource *resource)
{
    json_t *tags = json_object();
    GHashTableIter site_tags;
    void *name = NULL, *value = NULL;

    g_hash_table_iter_init(&site_tags, drawing->managed->tags);
    while (g_hash_table_iter_next(&site_tags, &name, &value))
        json_object_set_new(tags, name, json_text(value));
    json_object_set_new(tags, TAG_CLUSTER, json_text(drawing->spec->name));
    json_object_set_new(tags, TAG_ID, json_text(drawing->estate->id));

    g_autoptr(json_t) whole = json_pack("[O? s?]", json_at(resource->body, "properties"),
                                        json_text_at(resource->body, "sku.name"));
    g_autofree char *of_tags = digest_of(tags), *of_settings = digest_of(resource->settings),
                    *of_whole = digest_of(whole);

    json_object_set_new(tags, TAG_SHAPE, json_textf("%s-%s-%s", of_tags, of_settings, of_whole));
    json_object_set_new(resource->body, "tags", tags);
    json_object_set_new(resource->body, "location", json_text(drawing->managed->location));
}

/* Azure's own default rules keep the internet out. */
static const char *draw_security_group(Drawing *drawing)
{
    char **sources = drawing->managed->network.login_from;
    json_t *rules = json_array();

    if (*sources)
        json_array_append_new(
            rules, json_pack("{ss s{si ss ss ss so ss ss so}}", "name", "pitcrew-ssh", "properties",
                             "priority", 1000, "direction", "Inbound", "access", "Allow",
                             "protocol", "Tcp", "sourceAddressPrefixes", json_strv(sources),
                             "sourcePortRange", "*", "destinationAddressPrefix", "*",
                             "destinationPortRange", json_textf("%d", drawing->spec->ssh.port)));

    Resource *group = add(drawing, RESOURCE_SECURITY_GROUP, "Network/networkSecurityGroups", "nsg",
                          json_pack("{s{so}}", "properties", "securityRules", rules));

    group->settings = json_deep_copy(json_at(group->body, "properties"));
    return group->id;
}

static const char *draw_address(Drawing *drawing, const char *suffix)
{
    return add(drawing, RESOURCE_ADDRESS, "Network/publicIPAddresses", suffix,
               json_pack("{s{ss} s{ss}}", "sku", "name", "Standard", "properties",
                         "publicIPAllocationMethod", "Static"))
        ->id;
}

/* Machines get the lower half of the space, and Bastion the /26 that follows. The rest is left for
 * the site, as NetApp Files and Lustre want subnets of their own. */
static json_t *subnet_range(const char *space, bool bastion)
{
    g_auto(GStrv) parts = g_strsplit(space, "/", 2);
    int half = (int)g_ascii_strtoll(parts[1], NULL, 10) + 1;
    struct in_addr start = {0};
    char text[INET_ADDRSTRLEN];

    inet_pton(AF_INET, parts[0], &start);
    if (bastion)
        start.s_addr = htonl(ntohl(start.s_addr) + (UINT32_C(1) << (32 - half)));
    return json_textf("%s/%d", inet_ntop(AF_INET, &start, text, sizeof text), bastion ? 26 : half);
}

static Resource *draw_subnet(Drawing *drawing, const char *network, bool bastion)
{
    return add_bare(
        drawing, RESOURCE_SUBNET,
        g_strconcat(network, "/subnets/", bastion ? "AzureBastionSubnet" : "machines", NULL),
        json_pack("{s{so}}", "properties", "addressPrefix",
                  subnet_range(drawing->managed->network.address_space, bastion)));
}

static void draw_peering(Drawing *drawing, const char *from, const char *to)
{
    g_autofree char *lower = g_ascii_strdown(to, -1);
    g_autoptr(json_t) remote = link_to(lower);
    g_autofree char *digest = digest_of(remote);

    add_bare(drawing, RESOURCE_PEERING,
             g_strdup_printf("%s/virtualNetworkPeerings/pitcrew-%s-%s", from, drawing->estate->id,
                             digest),
             json_pack("{s{so sb}}", "properties", "remoteVirtualNetwork", link_to(to),
                       "allowVirtualNetworkAccess", true));
}

static void draw_bastion(Drawing *drawing, const char *network)
{
    const char *address = draw_address(drawing, "bastion-ip");
    const char *subnet = draw_subnet(drawing, network, true)->id;

    /* The Standard tier, because `az network bastion ssh` needs tunnels. */
    add(drawing, RESOURCE_BASTION, "Network/bastionHosts", "bastion",
        json_pack("{s{ss} s{sb sb s[{ss s{so so}}]}}", "sku", "name", "Standard", "properties",
                  "enableTunneling", true, "enableIpConnect", true, "ipConfigurations", "name",
                  "ip", "properties", "subnet", link_to(subnet), "publicIPAddress",
                  link_to(address)));
}

/* Subnets are resources of their own, since a second PUT of a network deletes those that it leaves
 * out. Gives the machines' subnet. */
static const char *draw_network(Drawing *drawing)
{
    const NetworkSpec *wanted = &drawing->managed->network;
    const char *network = add(drawing, RESOURCE_NETWORK, "Network/virtualNetworks", "net",
                              json_pack("{s{s{s[s]}}}", "properties", "addressSpace",
                                        "addressPrefixes", wanted->address_space))
                              ->id;
    Resource *subnet = draw_subnet(drawing, network, false);
    json_t *properties = json_at(subnet->body, "properties");

    subnet->gateway = id_of(drawing, "Network/natGateways", "nat");
    json_object_set_new(properties, "networkSecurityGroup", link_to(draw_security_group(drawing)));
    if (wanted->nat) {
        json_t *body = json_pack("{s{ss} s{s[o]}}", "sku", "name", "Standard", "properties",
                                 "publicIpAddresses", link_to(draw_address(drawing, "nat-ip")));

        json_object_set_new(
            properties, "natGateway",
            link_to(add(drawing, RESOURCE_NAT, "Network/natGateways", "nat", body)->id));
    }
    for (char **peer = wanted->peers; *peer; peer++) {
        draw_peering(drawing, network, *peer);
        draw_peering(drawing, *peer, network);
    }
    if (wanted->bastion)
        draw_bastion(drawing, network);
    return subnet->id;
}

static json_t *custom_data(const Recipe *recipe)
{
    const char *text = recipe->cloud_init ? recipe->cloud_init : "";
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));

    return json_text(encoded);
}

/* What a VM and a scale set's profile have in common. */
static json_t *draw_machine(const Drawing *drawing, const Recipe *recipe, const char *name_key,
                            const char *name)
{
    const char *user = drawing->spec->ssh.user;
    json_t *machine = json_pack(
        "{s{so s{ss ss s{ss}}} s{ss ss s{sb s{s[{so ss}]}}} s{s{sb}}}", "storageProfile",
        "imageReference", image_to_reference(recipe->image), "osDisk", "createOption", "FromImage",
        "caching", "ReadWrite", "managedDisk", "storageAccountType", "StandardSSD_LRS", "osProfile",
        name_key, name, "adminUsername", user, "linuxConfiguration",
        "disablePasswordAuthentication", true, "ssh", "publicKeys", "path",
        json_textf("/home/%s/.ssh/authorized_keys", user), "keyData", drawing->estate->public_key,
        "diagnosticsProfile", "bootDiagnostics", "enabled", true);

    if (recipe->os_disk_gb)
        json_object_set_new(json_at(machine, "storageProfile.osDisk"), "diskSizeGB",
                            json_integer(recipe->os_disk_gb));
    if (recipe->cloud_init)
        json_object_set_new(json_at(machine, "osProfile"), "customData", custom_data(recipe));
    return machine;
}

/* Azure refuses it for a size that lacks it. */
static bool is_accelerated(const Drawing *drawing, const Recipe *recipe)
{
    VmSize size = {0};

    return estate_size(drawing->estate, recipe->size, &size) && size.accelerated_network;
}

static const char *draw_data_disk(Drawing *drawing)
{
    if (drawing->managed->data_disk)
        return drawing->managed->data_disk;
    return add(drawing, RESOURCE_DISK, "Compute/disks", "data",
               json_pack("{s{ss} s{s{ss} si}}", "sku", "name", "Premium_LRS", "properties",
                         "creationData", "createOption", "Empty", "diskSizeGB",
                         drawing->managed->data_disk_gb))
        ->id;
}

static void draw_scheduler(Drawing *drawing, const char *subnet)
{
    const Recipe *recipe = &drawing->managed->scheduler;
    const char *disk = draw_data_disk(drawing);
    const char *interface =
        add(drawing, RESOURCE_INTERFACE, "Network/networkInterfaces", "scheduler-nic",
            json_pack("{s{sb s[{ss s{so ss}}]}}", "properties", "enableAcceleratedNetworking",
                      is_accelerated(drawing, recipe), "ipConfigurations", "name", "ip",
                      "properties", "subnet", link_to(subnet), "privateIPAllocationMethod",
                      "Dynamic"))
            ->id;
    g_autofree char *name = g_strconcat(drawing->spec->name, "-scheduler", NULL);
    json_t *vm = draw_machine(drawing, recipe, "computerName", name);

    json_object_set_new(vm, "hardwareProfile", json_pack("{ss}", "vmSize", recipe->size));
    json_object_set_new(json_at(vm, "storageProfile.osDisk"), "deleteOption", json_text("Delete"));
    json_object_set_new(json_at(vm, "storageProfile"), "dataDisks",
                        json_pack("[{si ss ss ss so}]", "lun", 0, "createOption", "Attach",
                                  "caching", "None", "deleteOption", "Detach", "managedDisk",
                                  link_to(disk)));
    json_object_set_new(vm, "networkProfile",
                        json_pack("{s[{ss s{sb ss}}]}", "networkInterfaces", "id", interface,
                                  "properties", "primary", true, "deleteOption", "Detach"));
    add(drawing, RESOURCE_SCHEDULER, "Compute/virtualMachines", "scheduler",
        json_pack("{so}", "properties", vm));
}

/* Gives the set's profile. */
static json_t *draw_set(Drawing *drawing, ResourceKind kind, const char *id, const Recipe *recipe,
                        const char *subnet, bool one_fabric)
{
    json_t *profile = draw_machine(drawing, recipe, "computerNamePrefix", strrchr(id, '/') + 1);
    int capacity = kind == RESOURCE_LOGIN_SET ? drawing->managed->login_min : 0;
    Resource *set =
        add_bare(drawing, kind, g_strdup(id),
                 json_pack("{s{ss si} s{ss sb sb s{ss} so}}", "sku", "name", recipe->size,
                           "capacity", capacity, "properties", "orchestrationMode", "Uniform",
                           "overprovision", false, "singlePlacementGroup", one_fabric,
                           "upgradePolicy", "mode", "Manual", "virtualMachineProfile", profile));

    json_object_set_new(profile, "networkProfile",
                        json_pack("{s[{ss s{sb sb s[{ss s{sb so}}]}}]}",
                                  "networkInterfaceConfigurations", "name", "nic", "properties",
                                  "primary", true, "enableAcceleratedNetworking",
                                  is_accelerated(drawing, recipe), "ipConfigurations", "name", "ip",
                                  "properties", "primary", true, "subnet", link_to(subnet)));
    set->settings = json_pack("{s{s{so}}}", "virtualMachineProfile", "osProfile", "customData",
                              custom_data(recipe));
    if (recipe->os_disk_gb)
        json_object_set_new(json_at(set->settings, "virtualMachineProfile"), "storageProfile",
                            json_pack("{s{si}}", "osDisk", "diskSizeGB", recipe->os_disk_gb));
    return profile;
}

static void draw_login(Drawing *drawing, const char *subnet)
{
    const ManagedSpec *managed = drawing->managed;
    const json_t *profile =
        draw_set(drawing, RESOURCE_LOGIN_SET, managed->login_set, &managed->login, subnet, false);
    json_t *interface = json_at(
        json_array_get(json_at(profile, "networkProfile.networkInterfaceConfigurations"), 0),
        "properties");

    if (!*managed->network.login_from)
        return;
    json_object_set_new(
        json_at(json_array_get(json_at(interface, "ipConfigurations"), 0), "properties"),
        "publicIPAddressConfiguration",
        json_pack("{ss s{ss}}", "name", "public", "sku", "name", "Standard"));
    /* The site's subnet is not ours to open, so the rule goes on the interfaces. */
    if (managed->network.subnet)
        json_object_set_new(interface, "networkSecurityGroup",
                            link_to(draw_security_group(drawing)));
}

/* InfiniBand reaches across one placement group only. Of the GPU sizes, the ND ones have it. */
bool pool_is_one_fabric(const ManagedPool *pool)
{
    return pool->kind == POOL_HPC ||
           (pool->kind == POOL_GPU &&
            g_ascii_strncasecmp(pool->recipe.size, "Standard_ND", strlen("Standard_ND")) == 0);
}

static void draw_pool(Drawing *drawing, const PoolSpec *spec, const char *subnet)
{
    const ManagedPool *pool = spec->managed;
    json_t *profile = draw_set(drawing, RESOURCE_POOL_SET, spec->scale_sets[0], &pool->recipe,
                               subnet, pool_is_one_fabric(pool));

    if (!pool->spot)
        return;
    json_object_set_new(profile, "priority", json_text("Spot"));
    json_object_set_new(profile, "evictionPolicy", json_text("Delete"));
    json_object_set_new(profile, "billingProfile",
                        json_pack("{sf}", "maxPrice",
                                  pool->max_price ? g_ascii_strtod(pool->max_price, NULL) : -1));
}

static int by_kind(const void *a, const void *b)
{
    return (int)(*(Resource *const *)a)->kind - (int)(*(Resource *const *)b)->kind;
}

GPtrArray *blueprint_draw(const Spec *spec, const Estate *estate)
{
    const ManagedSpec *managed = spec->managed;
    Drawing drawing = {spec, managed, estate,
                       g_strdup_printf("/subscriptions/%s/resourceGroups/%s",
                                       spec->azure.subscription, managed->resource_group),
                       g_ptr_array_new_with_free_func(resource_free)};

    add_bare(&drawing, RESOURCE_GROUP, drawing.group, json_object());

    const char *subnet = managed->network.subnet ? managed->network.subnet : draw_network(&drawing);

    draw_scheduler(&drawing, subnet);
    if (managed->login_max > 0)
        draw_login(&drawing, subnet);
    EACH (const PoolSpec, pool, spec->pools)
        draw_pool(&drawing, pool, subnet);
    EACH (Resource, resource, drawing.resources) {
        if (resource->kind != RESOURCE_SUBNET && resource->kind != RESOURCE_PEERING)
            stamp(&drawing, resource);
    }
    g_ptr_array_sort(drawing.resources, by_kind);
    return drawing.resources;
}

const Resource *blueprint_find(const GPtrArray *blueprint, ResourceKind kind)
{
    EACH (const Resource, resource, blueprint) {
        if (resource->kind == kind)
            return resource;
    }
    return NULL;
}

const Resource *blueprint_get(const GPtrArray *blueprint, const char *id)
{
    EACH (const Resource, resource, blueprint) {
        if (g_ascii_strcasecmp(resource->id, id) == 0)
            return resource;
    }
    return NULL;
}

char *blueprint_digest(const GPtrArray *blueprint)
{
    g_autoptr(json_t) bodies = json_object();

    EACH (const Resource, resource, blueprint)
        json_object_set(bodies, resource->id, resource->body);
    return digest_of(bodies);
}

char *resource_parent(const char *id)
{
    g_autofree char *collection = g_path_get_dirname(id);

    return g_path_get_dirname(collection);
}

char *resource_title(ResourceKind kind, const char *id)
{
    g_autofree char *parent = resource_parent(id);

    if (kind == RESOURCE_PEERING)
        return g_strconcat("peering in ", strrchr(parent, '/') + 1, NULL);
    return g_strconcat(RESOURCE_KIND_NAMES[kind], " ", strrchr(id, '/') + 1, NULL);
}
