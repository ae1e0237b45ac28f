/* Virtual networks, their subnets and their peerings. */
#include "cloud/network.h"

#include "cloud/address.h"
#include "cloud/operation.h"
#include "cloud/words.h"
#include "common/each.h"
#include "common/text.h"

#define SITE_GROUP SUBSCRIPTION_ID "/resourceGroups/site-network"
#define SPACE "properties.addressSpace.addressPrefixes"
#define REMOTE "properties.remoteVirtualNetwork"
/* From this api-version on, a network's PUT that has no "subnets" leaves them alone. */
#define SUBNETS_KEPT_SINCE "2023-09-01"

#define SUBNET_PROPERTIES                                                                          \
    "properties!:{addressPrefix:text addressPrefixes:[text] defaultOutboundAccess:bool "           \
    "networkSecurityGroup:" SHAPE_REFERENCE " natGateway:" SHAPE_REFERENCE " delegations "         \
    "serviceEndpoints privateEndpointNetworkPolicies:text privateLinkServiceNetworkPolicies:text " \
    "provisioningState}"

enum { LONGEST_PREFIX = 29 };

Resource *network_follow(const Call *call, const ResourceType *type, const json_t *reference)
{
    const char *id = or_empty(json_text_at(reference, "id"));
    Resource *resource = resource_find(call->cloud, type, id);

    if (!resource) {
        call_refuse(call, 400, "InvalidResourceReference",
                    "Resource %s referenced by resource %s was not found.", id, call->id);
        return NULL;
    }
    if (resource->deleting || resource_root(resource)->deleting ||
        operation_is_running(resource->operation)) {
        call_refuse(call, 400, "ReferencedResourceNotProvisioned",
                    "Cannot proceed, because resource %s used by resource %s is not in Succeeded "
                    "state.",
                    id, call->id);
        return NULL;
    }
    return resource;
}

bool network_check_reference(const Call *call, const ResourceType *type, const json_t *reference)
{
    return !reference || network_follow(call, type, reference);
}

Resource *network_check_room(const Call *call, const json_t *reference, int count)
{
    Resource *subnet = network_follow(call, &TYPE_SUBNET, reference);
    g_autoptr(GPtrArray) addresses = subnet ? subnet_free_addresses(subnet, count) : NULL;

    if (!subnet || (int)addresses->len == count)
        return subnet;
    call_refuse(call, 400, "SubnetIsFull",
                "Subnet %s with address prefix %s does not have enough capacity for %d IP "
                "addresses.",
                subnet->name, subnet_prefix(subnet->body), count);
    return NULL;
}

static bool read_range(const Call *call, const char *text, Range *range)
{
    return range_parse(text, range) ||
           call_refuse(call, 400, "InvalidCIDRNotation",
                       "The address prefix '%s' in resource %s is not valid CIDR notation.",
                       or_empty(text), call->id);
}

/* Whether any range of a network's address space is in that relation to `range`. */
static bool space_has(const json_t *network, bool (*relation)(Range, Range), Range range)
{
    JSON_EACH (prefix, json_at(network, SPACE)) {
        Range own = {0};

        if (range_parse(json_string_value(prefix), &own) && relation(own, range))
            return true;
    }
    return false;
}

static bool check_subnet_unused(const Call *call, const Resource *subnet, const char *code)
{
    const char *user = subnet ? resource_user(subnet, NULL) : NULL;

    return !user || call_refuse(call, 400, code, "Subnet %s is in use by %s.", subnet->name, user);
}

/* `siblings` are the network's subnets, with their names; the subnet may be among them. */
static bool check_subnet(const Call *call, const char *id, const json_t *subnet,
                         const json_t *network, const json_t *siblings)
{
    const Resource *old = resource_find(call->cloud, &TYPE_SUBNET, id);
    Range range = {0};

    if (!read_range(call, subnet_prefix(subnet), &range))
        return false;
    if (range.prefix_length > LONGEST_PREFIX || !space_has(network, range_holds, range))
        return call_refuse(call, 400, "NetcfgSubnetRangeOutsideVnet",
                           "Subnet %s is smaller than /29, or outside its network's range.", id);
    JSON_EACH (sibling, siblings) {
        Range other = {0};

        if (sibling != subnet && !same_name(json_text_at(sibling, "id"), id) &&
            range_parse(subnet_prefix(sibling), &other) && ranges_overlap(range, other))
            return call_refuse(call, 400, "NetcfgSubnetRangesOverlap", "Subnet %s overlaps '%s'.",
                               id, json_text_at(sibling, "name"));
    }
    if (old && !text_equal(subnet_prefix(old->body), subnet_prefix(subnet)) &&
        !check_subnet_unused(call, old, "InUseSubnetCannotBeUpdated"))
        return false;
    return network_check_reference(call, &TYPE_SECURITY_GROUP,
                                   json_at(subnet, "properties.networkSecurityGroup")) &&
           network_check_reference(call, &TYPE_NAT_GATEWAY,
                                   json_at(subnet, "properties.natGateway"));
}

static bool admit_subnet(const Call *call, json_t *body)
{
    g_autoptr(json_t) siblings = resource_children(call->parent, &TYPE_SUBNET);

    return check_subnet(call, call->id, body, call->parent->body, siblings);
}

static char *subnet_id(const char *network_id, const json_t *subnet)
{
    return g_strconcat(network_id, "/subnets/", json_text_at(subnet, "name"), NULL);
}

/* Whether it is a subnet of the network that the list leaves out. */
static bool is_dropped(const Resource *resource, const char *network_id, const json_t *subnets)
{
    JSON_EACH (subnet, subnets) {
        if (same_name(json_text_at(subnet, "name"), resource->name))
            return false;
    }
    return resource->type == &TYPE_SUBNET && id_is_within(resource->id, network_id);
}

static bool admit_network(const Call *call, json_t *body)
{
    bool kept = g_strcmp0(request_query(call->request, "api-version"), SUBNETS_KEPT_SINCE) >= 0;
    Range range = {0};

    JSON_EACH (prefix, json_at(body, SPACE)) {
        if (!read_range(call, json_string_value(prefix), &range))
            return false;
    }
    if (!json_at(body, "properties.subnets") && call->resource && kept)
        document_put(body, "properties.subnets", resource_children(call->resource, &TYPE_SUBNET));

    const json_t *subnets = json_at(body, "properties.subnets");

    JSON_EACH (subnet, subnets) {
        g_autofree char *id = subnet_id(call->id, subnet);

        if (!call_check_name(call, json_text_at(subnet, "name")) ||
            !check_subnet(call, id, subnet, body, subnets))
            return false;
    }
    EACH (const Resource, resource, call->cloud->resources) {
        if (is_dropped(resource, call->id, subnets) &&
            !check_subnet_unused(call, resource, TYPE_SUBNET.in_use_code))
            return false;
    }
    return true;
}

/* Moves the subnets out of the body, into resources of their own. */
static void network_written(Resource *network)
{
    Cloud *cloud = network->cloud;
    g_autoptr(json_t) subnets = json_incref(json_at(network->body, "properties.subnets"));

    json_object_del(json_at(network->body, "properties"), "subnets");
    json_object_del(json_at(network->body, "properties"), "virtualNetworkPeerings");
    for (unsigned i = cloud->resources->len; i-- > 0;) {
        if (is_dropped(cloud->resources->pdata[i], network->id, subnets))
            resource_remove(cloud->resources->pdata[i]);
    }
    JSON_EACH (subnet, subnets) {
        g_autofree char *id = subnet_id(network->id, subnet);

        resource_put(cloud, &TYPE_SUBNET, id,
                     json_pack("{sO}", "properties", json_at(subnet, "properties")));
    }
}

static void describe_network(const Resource *network, json_t *document)
{
    document_put(document, "properties.subnets", resource_children(network, &TYPE_SUBNET));
    document_put(document, "properties.virtualNetworkPeerings",
                 resource_children(network, &TYPE_PEERING));
}

static bool admit_peering(const Call *call, json_t *body)
{
    const Resource *remote = network_follow(call, &TYPE_NETWORK, json_at(body, REMOTE));

    if (!remote)
        return false;
    JSON_EACH (prefix, json_at(remote->body, SPACE)) {
        Range range = {0};

        if (range_parse(json_string_value(prefix), &range) &&
            space_has(call->parent->body, ranges_overlap, range))
            return call_refuse(call, 400, "VnetAddressSpacesOverlap",
                               "Networks %s and %s cannot be peered: their ranges overlap.",
                               call->parent->id, remote->id);
    }
    return true;
}

static void describe_peering(const Resource *peering, json_t *document)
{
    const char *remote_id = json_text_at(peering->body, REMOTE ".id");
    const char *state =
        resource_find(peering->cloud, NULL, remote_id) ? "Initiated" : "Disconnected";

    EACH (const Resource, other, peering->cloud->resources) {
        if (other->type == &TYPE_PEERING && id_is_within(other->id, remote_id) &&
            id_is_within(peering->id, json_text_at(other->body, REMOTE ".id")))
            state = "Connected";
    }
    document_put(document, "properties.peeringState", json_string(state));
}

const ResourceType TYPE_NETWORK = {
    .name = "Microsoft.Network/virtualNetworks",
    .shape = "{" SHAPE_ENVELOPE "properties!:{addressSpace!:{addressPrefixes!:[text]} "
             "dhcpOptions:{dnsServers:[text]} enableDdosProtection:bool enableVmProtection:bool "
             "subnets:[{id name!:text type etag " SUBNET_PROPERTIES "}] virtualNetworkPeerings "
             "provisioningState}}",
    .in_use_code = "InUseSubnetCannotBeDeleted",
    .in_use_status = 400,
    .admit = admit_network,
    .written = network_written,
    .describe = describe_network,
};

const ResourceType TYPE_SUBNET = {
    .name = "Microsoft.Network/virtualNetworks/subnets",
    .shape = "{id name:text type etag " SUBNET_PROPERTIES "}",
    .in_use_code = "InUseSubnetCannotBeDeleted",
    .in_use_status = 400,
    .child = true,
    .admit = admit_subnet,
};

const ResourceType TYPE_PEERING = {
    .name = "Microsoft.Network/virtualNetworks/virtualNetworkPeerings",
    .shape = "{id name:text type etag properties!:{remoteVirtualNetwork!:" SHAPE_REFERENCE
             " allowVirtualNetworkAccess:bool allowForwardedTraffic:bool allowGatewayTransit:bool "
             "useRemoteGateways:bool peeringState provisioningState}}",
    .child = true,
    .admit = admit_peering,
    .describe = describe_peering,
};

void network_add_site(Cloud *cloud)
{
    resource_put(cloud, &TYPE_GROUP, SITE_GROUP, json_object());
    resource_put(cloud, &TYPE_NETWORK,
                 SITE_GROUP "/providers/Microsoft.Network/virtualNetworks/site",
                 json_pack("{s{s{s[s]} s[{ss s{ss}}]}}", "properties", "addressSpace",
                           "addressPrefixes", "10.78.0.0/16", "subnets", "name", "hpc",
                           "properties", "addressPrefix", "10.78.1.0/24"));
}
