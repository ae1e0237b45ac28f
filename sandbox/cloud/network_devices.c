/* What is attached to a network: security groups, public addresses, gateways and interfaces. */
#include "cloud/network.h"

#include "cloud/address.h"
#include "cloud/words.h"
#include "common/text.h"

enum { FIRST_PRIORITY = 100, LAST_PRIORITY = 4096, BASTION_LONGEST_PREFIX = 26 };

/* The properties of a body's first IP configuration. */
static json_t *ip_configuration(const json_t *body)
{
    return json_at(json_array_get(json_at(body, "properties.ipConfigurations"), 0), "properties");
}

/* A rule gives each of its four ends as one value or as a list, but not as both. */
static bool check_rule_ends(const Call *call, const json_t *rule)
{
    static const char *const ENDS[][2] = {
        {"sourceAddressPrefix", "sourceAddressPrefixes"},
        {"destinationAddressPrefix", "destinationAddressPrefixes"},
        {"sourcePortRange", "sourcePortRanges"},
        {"destinationPortRange", "destinationPortRanges"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(ENDS); i++) {
        const json_t *list = json_at(rule, ENDS[i][1]);

        if ((json_at(rule, ENDS[i][0]) != NULL) == (json_array_size(list) > 0))
            return call_refuse(call, 400, "SecurityRuleParametersMissing",
                               "A security rule needs exactly one of %s and %s.", ENDS[i][0],
                               ENDS[i][1]);
        JSON_EACH (item, list) {
            if (!g_ascii_isxdigit(*json_string_value(item)) ||
                !g_regex_match_simple("^[0-9a-f.:/-]+\\z", json_string_value(item), 0, 0))
                return call_refuse(call, 400, "SecurityRuleParameterContainsUnsupportedValue",
                                   "%s cannot have '*' or a service tag.", ENDS[i][1]);
        }
    }
    return true;
}

static bool admit_security_group(const Call *call, json_t *body)
{
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

    JSON_EACH (entry, json_at(body, "properties.securityRules")) {
        const json_t *rule = json_at(entry, "properties");
        int64_t priority = json_int_at(rule, "priority");
        bool inbound = same_name(json_text_at(rule, "direction"), "Inbound");

        if (priority < FIRST_PRIORITY || priority > LAST_PRIORITY)
            return call_refuse(call, 400, "SecurityRuleInvalidPriority",
                               "A rule's priority must be from 100 to 4096.");
        if (!g_hash_table_add(places, GINT_TO_POINTER(inbound ? priority : -priority)))
            return call_refuse(call, 400, "SecurityRuleConflict",
                               "Rules cannot have the same priority and direction.");
        if (!call_check_name(call, json_text_at(entry, "name")) || !check_rule_ends(call, rule))
            return false;
    }
    return true;
}

static bool admit_public_address(const Call *call, json_t *body)
{
    const Resource *old = call->resource;

    if (!same_name(json_text_at(body, "properties.publicIPAllocationMethod"), "Static"))
        return call_refuse(call, 400, "StandardAndStandardV2SkuPublicIPAddressesMustBeStatic",
                           "A Standard public address must be allocated statically.");

    g_autofree char *address = old ? g_strdup(json_text_at(old->body, "properties.ipAddress"))
                                   : address_new_public(call->cloud);

    document_put(body, "properties.ipAddress", json_string(address));
    return true;
}

/* An absent reference passes. */
static bool check_public_address_free(const Call *call, const json_t *reference)
{
    if (!reference)
        return true;

    const Resource *address = network_follow(call, &TYPE_PUBLIC_ADDRESS, reference);
    const char *user = address ? resource_user(address, call->id) : NULL;

    if (user)
        return call_refuse(call, 400, "PublicIPAddressInUse", "Public address %s is in use by %s.",
                           address->id, user);
    return address != NULL;
}

static bool admit_nat_gateway(const Call *call, json_t *body)
{
    JSON_EACH (reference, json_at(body, "properties.publicIpAddresses")) {
        if (!check_public_address_free(call, reference))
            return false;
    }
    return true;
}

static bool admit_bastion(const Call *call, json_t *body)
{
    const json_t *configuration = ip_configuration(body);
    const Resource *subnet = network_follow(call, &TYPE_SUBNET, json_at(configuration, "subnet"));
    const char *sku = json_text_at(body, "sku.name");

    if (!subnet || !check_public_address_free(call, json_at(configuration, "publicIPAddress")))
        return false;
    if (!text_equal(subnet->name, "AzureBastionSubnet") ||
        subnet_range(subnet).prefix_length > BASTION_LONGEST_PREFIX)
        return call_refuse(call, 400, "InvalidBastionSubnet",
                           "Bastion needs a subnet named AzureBastionSubnet, /26 or larger.");
    if (json_bool_at(body, "properties.enableTunneling") && (!sku || same_name(sku, "Basic")))
        return call_refuse(call, 400, "BastionFeatureNotAllowedForSku",
                           "Tunneling needs the Standard or Premium sku.");
    document_put(body, "properties.dnsName", json_string("bastion.invalid"));
    return true;
}

const char *interface_address(const Resource *interface)
{
    return json_text_at(ip_configuration(interface->body), "privateIPAddress");
}

Resource *interface_subnet(const Resource *interface)
{
    return resource_find(interface->cloud, &TYPE_SUBNET,
                         json_text_at(ip_configuration(interface->body), "subnet.id"));
}

/* An interface keeps its address for as long as it stays in its subnet. */
static bool assign_address(const Call *call, json_t *configuration)
{
    const Resource *old = call->resource;
    const json_t *reference = json_at(configuration, "subnet");
    bool stays = old && same_name(interface_subnet(old)->id, json_text_at(reference, "id"));
    bool fixed = same_name(json_text_at(configuration, "privateIPAllocationMethod"), "Static");
    const char *wanted = fixed ? json_text_at(configuration, "privateIPAddress") : NULL;

    if (stays && (!fixed || text_equal(wanted, interface_address(old)))) {
        document_put(configuration, "privateIPAddress", json_string(interface_address(old)));
        return true;
    }
    if (old && resource_user(old, NULL))
        return call_refuse(call, 400, "NicInUse", "The sandbox cannot readdress a VM.");

    const Resource *subnet = network_check_room(call, reference, 1);

    if (!subnet)
        return false;
    if (fixed)
        return subnet_address_is_free(subnet, wanted) ||
               call_refuse(call, 400, "PrivateIPAddressInUse",
                           "Address '%s' is in use, reserved, or outside subnet %s.",
                           or_empty(wanted), subnet->name);

    g_autoptr(GPtrArray) addresses = subnet_free_addresses(subnet, 1);

    document_put(configuration, "privateIPAddress", json_string(addresses->pdata[0]));
    document_put(configuration, "privateIPAllocationMethod", json_string("Dynamic"));
    return true;
}

static bool admit_interface(const Call *call, json_t *body)
{
    json_t *configuration = ip_configuration(body);

    if (json_array_size(json_at(body, "properties.ipConfigurations")) != 1)
        return call_refuse(call, 400, "InvalidRequestFormat",
                           "In the sandbox an interface has exactly one IP configuration.");
    json_object_del(json_at(body, "properties"), "virtualMachine");
    document_put(configuration, "primary", json_true());
    return network_check_reference(call, &TYPE_SECURITY_GROUP,
                                   json_at(body, "properties.networkSecurityGroup")) &&
           check_public_address_free(call, json_at(configuration, "publicIPAddress")) &&
           assign_address(call, configuration);
}

static void describe_interface(const Resource *interface, json_t *document)
{
    const char *user = resource_user(interface, NULL);

    if (user)
        document_put(document, "properties.virtualMachine.id", json_string(user));
}

const ResourceType TYPE_SECURITY_GROUP = {
    .name = "Microsoft.Network/networkSecurityGroups",
    .shape = "{" SHAPE_ENVELOPE "properties:{flushConnection:bool provisioningState "
             "securityRules:[{id name!:text type etag properties!:{description:text "
             "protocol!:(Tcp|Udp|Icmp|Esp|Ah|*) access!:(Allow|Deny) priority!:int "
             "direction!:(Inbound|Outbound) sourceAddressPrefix:text sourceAddressPrefixes:[text] "
             "destinationAddressPrefix:text destinationAddressPrefixes:[text] "
             "sourcePortRange:text sourcePortRanges:[text] destinationPortRange:text "
             "destinationPortRanges:[text] provisioningState}}]}}",
    .in_use_code = "InUseNetworkSecurityGroupCannotBeDeleted",
    .in_use_status = 400,
    .admit = admit_security_group,
};

/* The Basic sku, which was the default, has been retired. */
const ResourceType TYPE_PUBLIC_ADDRESS = {
    .name = "Microsoft.Network/publicIPAddresses",
    .shape = "{" SHAPE_ENVELOPE "sku!:{name!:(Standard|StandardV2) tier:(Regional|Global)} "
             "properties!:{publicIPAllocationMethod:(Static|Dynamic) idleTimeoutInMinutes:int "
             "publicIPAddressVersion:(IPv4) dnsSettings ipTags ipAddress provisioningState}}",
    .in_use_code = "PublicIPAddressCannotBeDeleted",
    .in_use_status = 400,
    .admit = admit_public_address,
};

const ResourceType TYPE_NAT_GATEWAY = {
    .name = "Microsoft.Network/natGateways",
    .shape = "{" SHAPE_ENVELOPE "sku!:{name!:(Standard|StandardV2)} properties:{"
             "idleTimeoutInMinutes:int publicIpAddresses:[" SHAPE_REFERENCE "] provisioningState}}",
    .in_use_code = "InUseNatGatewayCannotBeDeleted",
    .in_use_status = 400,
    .admit = admit_nat_gateway,
};

const ResourceType TYPE_BASTION = {
    .name = "Microsoft.Network/bastionHosts",
    .shape = "{" SHAPE_ENVELOPE "sku:{name:(Basic|Standard|Premium)} properties!:{"
             "ipConfigurations!:[{id name!:text type etag properties!:{subnet!:" SHAPE_REFERENCE
             " publicIPAddress!:" SHAPE_REFERENCE " privateIPAllocationMethod:(Dynamic)}}] "
             "enableTunneling:bool enableIpConnect:bool enableFileCopy:bool disableCopyPaste:bool "
             "enableShareableLink:bool scaleUnits:int dnsName provisioningState}}",
    .admit = admit_bastion,
};

const ResourceType TYPE_INTERFACE = {
    .name = "Microsoft.Network/networkInterfaces",
    .shape = "{" SHAPE_ENVELOPE "properties!:{ipConfigurations!:[{id name!:text type etag "
             "properties!:{subnet!:" SHAPE_REFERENCE " publicIPAddress:" SHAPE_REFERENCE
             " privateIPAddress:text privateIPAllocationMethod:(Static|Dynamic) primary:bool "
             "privateIPAddressVersion:(IPv4)}}] networkSecurityGroup:" SHAPE_REFERENCE
             " enableAcceleratedNetworking:bool enableIPForwarding:bool dnsSettings "
             "virtualMachine provisioningState}}",
    .in_use_code = "NicInUse",
    .in_use_status = 400,
    .admit = admit_interface,
    .describe = describe_interface,
};
