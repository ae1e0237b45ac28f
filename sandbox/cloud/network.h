/* network.h - the resources of Microsoft.Network, and the rules that Azure has for each
 *
 * They are records: no rule of a security group is enforced, and no gateway carries traffic.
 */
#pragma once

#include "cloud/resource.h"

/* network.c */
extern const ResourceType TYPE_NETWORK, TYPE_SUBNET, TYPE_PEERING;
/* Makes the group and the network of CLOUD_SITE_SUBNET. */
void network_add_site(Cloud *cloud);

/* network_devices.c */
extern const ResourceType TYPE_SECURITY_GROUP, TYPE_PUBLIC_ADDRESS, TYPE_NAT_GATEWAY, TYPE_BASTION,
    TYPE_INTERFACE;
/* Borrowed. */
const char *interface_address(const Resource *interface);
Resource *interface_subnet(const Resource *interface);

/* What a reference names, which must exist and be ready; or NULL, having answered. */
Resource *network_follow(const Call *call, const ResourceType *type, const json_t *reference);
/* The same as a check, which an absent reference passes. */
bool network_check_reference(const Call *call, const ResourceType *type, const json_t *reference);
/* The subnet, if it exists and has room for `count` more machines; or NULL, having answered. */
Resource *network_check_room(const Call *call, const json_t *reference, int count);
