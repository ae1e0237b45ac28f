/* reply.h - Azure's JSON for scale sets, instances and operations, as plain data
 *
 * Pure, and safe with any JSON or NULL. Names and addresses that go on to command lines and
 * URLs are checked here.
 */
#pragma once

#include "common/json.h"
#include "core/cloud.h"

ScaleSet *reply_scale_set(const json_t *body, Error **err);

/* An array of Instance that frees them, without addresses. It leaves out the members of a
 * Flexible set, and instances that Azure has not given a vmId because they have no machine. */
GPtrArray *reply_instances(const json_t *items, Error **err);

/* Instance id → primary private address, from a set's network interfaces. */
GHashTable *reply_addresses(const json_t *items);

/* Reads an Azure-AsyncOperation status. *failure is set if it finished badly. */
bool reply_operation(const json_t *body, bool *finished, char **failure, Error **err);

/* Whether the text at `path` is `word`, in any case. */
bool reply_says(const json_t *root, const char *path, const char *word);
