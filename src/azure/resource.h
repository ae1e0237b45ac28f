/* resource.h - requests about any resource, by its id
 *
 * The rules of azure.h hold. The API version follows from the id.
 */
#pragma once

#include "azure/azure.h"
#include "common/json.h"

typedef struct {
    const char *what;   /* follows "cannot" in errors: "create network lab-net" */
    const char *method; /* NULL means GET; any other is a write */
    const char *path;   /* an id, with whatever follows it */
    const char *query;  /* more than the API version, escaped; or NULL */
    const json_t *body;
    const char *if_match;
    bool if_absent; /* ERR_CONFLICT if it exists, where its provider looks */
    bool list;      /* follow every page, and reply with one array of the items */
} AzureRequest;

/* Both are borrowed, and may be NULL. A ticket is for azure_poll(). */
typedef void AzureReplyFn(json_t *body, const char *ticket, const Error *err, void *arg);
/* Before a write, ask azure_write_delay_ms() about its path. */
void azure_request(Azure *azure, const AzureRequest *request, AzureReplyFn *done, void *arg);

const char *azure_subscription(const Azure *azure);

/* Reading replies. These are pure, and safe with any JSON or NULL. */

/* From a list of SKUs: that size as Estate keeps it, or an error that suggests another. */
json_t *azure_size_among(const json_t *skus, const char *size, const char *region, Error **err);
/* From a list of permissions. */
bool azure_allows(const json_t *roles, const char *action);
