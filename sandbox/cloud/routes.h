/* routes.h - every request that Resource Manager understands */
#pragma once

#include "cloud/call.h"
#include "cloud/throttle.h"

typedef struct {
    const char *method;
    const char *pattern; /* "{name}" stands for one segment and "..." for any number */
    void (*handle)(const Call *call);
    const char *action; /* the permission that it needs, or NULL */
    Policy policy;
    Verb verb;
    const ResourceType *type; /* of what it is about, if that is of resource.h's */
} Route;

/* NULL if there is none. Otherwise `names`, which owns its strings, has the route's names. */
const Route *route_find(const Request *request, GHashTable *names);
/* The api-versions that the route's provider knows, or NULL if any will do. */
const char *const *route_versions(const Route *route);
/* Every permission that some route needs, as strings for g_free(). */
GPtrArray *route_actions(void);
