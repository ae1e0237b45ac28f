/* resource.h - resource groups, and the resources that are only records: networks and disks
 *
 * A resource refers to another by an "id" somewhere in its body. Nothing else records who uses
 * what, so the two cannot disagree. A child, such as a subnet, is a resource of its own whose id
 * continues its parent's.
 */
#pragma once

#include "cloud/call.h"

/* For shapes: what any resource's body may have, and a reference to another. */
#define SHAPE_ENVELOPE "id name:text type etag location:text tags zones:[text] "
#define SHAPE_REFERENCE "{id!:text}"
#define SHAPE_DISK_SKU                                                                             \
    "(Standard_LRS|StandardSSD_LRS|StandardSSD_ZRS|Premium_LRS|Premium_ZRS|PremiumV2_LRS|"         \
    "UltraSSD_LRS)"

struct ResourceType {
    const char *name;  /* "Microsoft.Network/virtualNetworks/subnets" */
    const char *shape; /* of a PUT's body */
    /* How deleting one that is in use is refused. NULL: references do not hold it. */
    const char *in_use_code;
    int in_use_status;
    bool child;

    /* These may be NULL. */

    /* Checks the body that the call's resource is to have, and completes it; or answers. */
    bool (*admit)(const Call *call, json_t *body);
    /* Runs once the resource has that body. */
    void (*written)(Resource *resource);
    /* Adds what is derived to the resource's document. */
    void (*describe)(const Resource *resource, json_t *document);
};

struct Resource {
    Cloud *cloud;
    const ResourceType *type;
    char *id, *guid;
    const char *name; /* the end of the id */
    json_t *body;     /* {"tags","sku","zones","properties"} */
    int revision;
    Operation *operation; /* the latest; borrowed */
    bool deleting;
};

extern const ResourceType TYPE_GROUP, TYPE_DISK;

/* Makes the resource if there is none, and gives it the body, which it takes. */
Resource *resource_put(Cloud *cloud, const ResourceType *type, const char *id, json_t *body);
void resource_free(Resource *resource);
/* Removes it at once, with its children. A disk's contents are deleted. */
void resource_remove(Resource *resource);

/* Ids ignore case. NULL if there is none of that type; any type will do if that is NULL. */
Resource *resource_find(const Cloud *cloud, const ResourceType *type, const char *id);
/* The resource that a child belongs to, or else itself. */
Resource *resource_root(Resource *resource);
/* Whether `id` continues `outer_id`. */
bool id_is_within(const char *id, const char *outer_id);
/* The id of something, other than `except`, that refers to the resource or to a child of it.
 * Borrowed; NULL if it is not in use. */
const char *resource_user(const Resource *resource, const char *except);

json_t *resource_document(const Resource *resource);
/* The documents of the children of one type. */
json_t *resource_children(const Resource *parent, const ResourceType *type);
