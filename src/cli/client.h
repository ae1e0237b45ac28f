/* client.h - calling the daemon's API over its socket */
#pragma once

#include "common/json.h"

/* `cluster` may be NULL; `path` follows it. A body makes it a POST. A daemon that is not there
 * gives ERR_TRANSIENT, and one that goes away mid-call ERR_UNKNOWN. */
json_t *client_call(const char *cluster, const char *path, const json_t *body, Error **err);
/* The same for any path, which follows /api/v1. */
json_t *client_request(const char *path, const json_t *body, Error **err);

/* The path with one more parameter, unless that has no value. For g_free(). */
char *client_query(const char *path, const char *name, const char *value);

/* Later POSTs carry this idempotency key, if it is not NULL. Borrows it. */
void client_use_key(const char *key);

/* A GET that outlasts a restart of the daemon. */
json_t *client_get_patiently(const char *cluster, const char *path, Error **err);
