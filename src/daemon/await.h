/* await.h - calls to Azure, for tasks
 *
 * Each waits for its answer, so anything may have changed when it returns. The caller keeps the
 * Azure alive meanwhile, as a request does by being one of its cluster's users.
 */
#pragma once

#include "azure/resource.h"

bool await_sign_in(Azure *azure, Error **err);

/* A write waits for its turn and is sent once. The result is JSON's null if the reply was empty.
 * `ticket` may be NULL; *ticket is for g_free(), and NULL if there is nothing to follow. */
json_t *await_request(Azure *azure, const AzureRequest *request, char **ticket, Error **err);
/* ERR_NOT_FOUND if there is no such resource. */
json_t *await_get(Azure *azure, const char *id, Error **err);
json_t *await_list(Azure *azure, const char *path, const char *query, Error **err);

/* One look at an operation. If it has finished badly, *finished is true and there is an error. */
bool await_poll(Azure *azure, const char *ticket, bool *finished, Error **err);
/* A write, followed to its end. ERR_UNKNOWN if that has not come by the deadline. */
bool await_change(Azure *azure, const AzureRequest *request, int64_t deadline_ms, Error **err);

/* As in azure.h. */
ImageInfo *await_image(Azure *azure, const char *image, const char *location, Error **err);
GPtrArray *await_instances(Azure *azure, const char *set_id, Error **err);

/* The versions of the image that the region can use, newest first. For g_strfreev(). */
char **await_image_versions(Azure *azure, const char *image, const char *location, Error **err);
/* The region's SKUs, for azure_size_among(). On Azure that is megabytes. */
json_t *await_skus(Azure *azure, const char *location, Error **err);
/* {"cores":{"limit","used"}, "lowprioritycores":…, FAMILY:…}, with keys in lower case. */
json_t *await_usages(Azure *azure, const char *location, Error **err);
