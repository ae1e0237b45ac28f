/* blueprint.h - what a managed cluster is made of in the cloud, without I/O
 *
 * Resources come in the order in which they can be made; they are deleted in the reverse. Each
 * bears the cluster's id, and nothing without that id is ever changed or deleted. A subnet has no
 * tags, and is ours if its network is; a peering has the id in its name.
 */
#pragma once

#include "core/estate.h"
#include "core/world.h"
#include "spec/spec.h"

#define TAG_CLUSTER "pitcrew-cluster"
#define TAG_ID "pitcrew-id"
#define TAG_SHAPE "pitcrew-shape" /* digests of what we last wrote: TAGS-SETTINGS-WHOLE */

enum { SHAPE_PART = 8 }; /* characters in each of those */

/* In the order of making. */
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
    RESOURCE_KINDS,
} ResourceKind;

/* For people, and as the estate stores them. */
extern const char *const RESOURCE_KIND_NAMES[];

typedef struct {
    ResourceKind kind;
    char *id;
    json_t *body;     /* of the PUT that makes it */
    json_t *settings; /* the part of its "properties" that can change later, or NULL */
    char *gateway;    /* of a subnet: the id that our NAT gateway has, or would have */
} Resource;

/* blueprint.c */

/* An array of Resource that frees them. Of the estate it reads the id, the key and the sizes. */
GPtrArray *blueprint_draw(const Spec *spec, const Estate *estate);
/* The first of that kind, or the one with that id; or NULL. */
const Resource *blueprint_find(const GPtrArray *blueprint, ResourceKind kind);
const Resource *blueprint_get(const GPtrArray *blueprint, const char *id);
/* Changes whenever a resource would. */
char *blueprint_digest(const GPtrArray *blueprint);
/* Whether its set is one placement group. */
bool pool_is_one_fabric(const ManagedPool *pool);
/* "network lab-net" */
char *resource_title(ResourceKind kind, const char *id);
/* The network of a subnet or a peering. */
char *resource_parent(const char *id);

/* blueprint_step.c: what to do about a resource, given what the cloud has under its id */

typedef enum {
    VERDICT_DONE,
    VERDICT_MAKE,
    VERDICT_REVISE,
    VERDICT_WAIT,
    VERDICT_SCRAP, /* delete it; if it is wanted, because it never served */
    VERDICT_FOREIGN,
    VERDICT_LOST, /* the data disk is gone, and an empty one would only hide that */
} Verdict;

typedef struct {
    const json_t *found; /* NULL if it does not exist */
    bool ours;
    bool made;  /* it was once seen whole */
    bool built; /* the cluster has been in service */
} Sighting;

/* Whether deleting it would lose what is in it. Such are never deleted. */
bool resource_is_for_keeps(ResourceKind kind);
/* `bearer` is the resource, or for a subnet its network. */
bool resource_is_ours(ResourceKind kind, const json_t *bearer, const char *cluster_id);
Verdict resource_judge(const Resource *resource, const Sighting *sighting);
/* For one that is to go. It is foreign if deleting it would take others' resources with it. */
Verdict resource_judge_end(ResourceKind kind, const Sighting *sighting);

/* The site may attach one of its own instead. */
bool subnet_has_our_gateway(const Resource *subnet, const json_t *found);

/* The body that brings it up to date, and whether that is for a PUT or a PATCH. It keeps what
 * others have added: tags that are not among `our_tags`, security rules, a subnet's routes. */
json_t *resource_revise(const Resource *resource, const json_t *found, char *const *our_tags,
                        const char **method);

/* blueprint_needs.c */

/* The actions that making, running and deleting it takes: {SCOPE: [ACTION]}. */
json_t *blueprint_actions(const Spec *spec, const GPtrArray *blueprint);
/* The vCPUs that it takes at its least and its most: {QUOTA: {"least","most"}}, under the names
 * of the cloud's quotas in lower case. `sizes` is as in Estate. */
json_t *blueprint_quota(const Spec *spec, const json_t *sizes);
/* The same, for the machines that it has now. */
json_t *blueprint_quota_held(const Spec *spec, const World *world);
/* The range of a peer, or of another of its peers, that ours would overlap; or NULL. Borrowed. */
const char *blueprint_clash(const Spec *spec, const char *cluster_id, const json_t *peer);
/* A mount that some machines have and would lose, or get from elsewhere; or NULL. Borrowed. */
const MountSpec *blueprint_lost_mount(const Spec *before, const Spec *after);
/* False, with the remedy, if a cluster that has been built cannot change so in place. */
bool blueprint_allows(const Spec *before, const Spec *after, bool built, Error **err);
