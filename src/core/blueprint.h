/* blueprint.h - what a managed cluster is made of in the cloud, without I/O
 *
 * Resources come in the order in which they can be made; they are deleted in the reverse. Each
 * bears the cluster's id, and nothing without that id is ever changed or deleted.
 */
#pragma once

#include "core/estate.h"
#include "spec/spec.h"

#define TAG_CLUSTER "pitcrew-cluster"
#define TAG_ID "pitcrew-id"
#define TAG_SHAPE "pitcrew-shape" /* a digest of what we last wrote, less image and capacity */

typedef enum {
    RESOURCE_GROUP,
    RESOURCE_SECURITY_GROUP,
    RESOURCE_ADDRESS,
    RESOURCE_NAT,
    RESOURCE_NETWORK,
    RESOURCE_SUBNET,
    RESOURCE_PEERING,
    RESOURCE_DISK,
    RESOURCE_INTERFACE,
    RESOURCE_SCHEDULER,
    RESOURCE_LOGIN_SET,
    RESOURCE_POOL_SET,
    RESOURCE_BASTION,
    RESOURCE_OS_DISK, /* the scheduler's, which comes and goes with it */
} ResourceKind;

extern const char *const RESOURCE_KIND_NAMES[];

typedef struct {
    ResourceKind kind;
    char *id;
    json_t *body;   /* of the PUT that makes it */
    json_t *update; /* of the PATCH that brings it up to date; NULL if the PUT does that too */
} Resource;

/* An array of Resource that frees them. `public_key` is the daemon's. */
GPtrArray *blueprint_draw(const Spec *spec, const char *cluster_id, const char *public_key);
/* The first of that kind, or NULL. */
const Resource *blueprint_find(const GPtrArray *blueprint, ResourceKind kind);
