/* api_lifecycle.h - what the files behind LIFECYCLE_ROUTES share */
#pragma once

#include "daemon/api.h"

Handler api_cluster_apply, api_cluster_terminate, api_cluster_delete;

/* The definition in a request's "text". Without a "path", the file is taken to lie in the daemon's
 * home. */
json_t *request_definition(const Request *request, Error **err);
/* For the journal. Borrowed. */
const char *request_source(const Request *request);
