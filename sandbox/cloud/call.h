/* call.h - one request to Resource Manager, and the usual ways to answer it */
#pragma once

#include "cloud/jobs.h"
#include "cloud/records.h"

typedef struct {
    Cloud *cloud;
    Request *request;
    GHashTable *names; /* what stood for each {name} of the route */
    /* What the path names. Of these, only what a PUT is about to create may be missing. */
    char *id;                 /* of the set, VM, resource or group */
    const ResourceType *type; /* if the route is of resource.h's */
    Resource *group, *parent, *resource;
    ScaleSet *set;      /* if the route has {set} or {lone} */
    Instance *instance; /* if the route has {vm} or {lone} */
    Verb verb;          /* if the route is an action's */
    json_t *body;       /* an object, or NULL */
} Call;

const char *call_name(const Call *call, const char *name);

/* Answers with an error. Returns false, for the sake of checks. */
bool call_refuse(const Call *call, int status, const char *code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
bool call_refuse_value(const Call *call, const char *path);
bool call_refuse_change(const Call *call, const char *property);

/* Checks that answer the call if they fail: of a region, a resource's name, and the location and
 * tags in a write's body. */
bool call_check_region(const Call *call, const char *region);
bool call_check_name(const Call *call, const char *name);
bool call_check_envelope(const Call *call);

/* Whether a resource is in the group that the path names, if it names one. */
bool call_covers(const Call *call, const char *id);

/* Answers with the page of `items` that the request asks for, and takes them. Each has an "id".
 * The page is cut before `keep`, which may be NULL, is asked: so it can be empty and not be last.
 */
void call_reply_page(const Call *call, json_t *items, bool (*keep)(const json_t *item));

/* Where a link that is about to be handed out should point. */
const char *call_link_origin(const Call *call);
/* What proves that the cloud made a URL for `subject`, for g_free(). */
char *url_signature(const Cloud *cloud, const char *subject);

/* Adds an entry for an answered request to the cloud's calls, and returns it borrowed. */
json_t *calls_add(Cloud *cloud, const Request *request);
