/* once.h - acting once for each idempotency key
 *
 * A key is on disk before its request is handled. So after a crash a repeat is not handled again;
 * it is told that the outcome is unknown. The latest ONCE_KEYS_KEPT are remembered.
 */
#pragma once

#include "daemon/api.h"

enum { ONCE_KEYS_KEPT = 1000, ONCE_LONGEST_KEY = 200 };

/* From a task. A repeat gets the first reply, with "repeated": true. So does a dry run, which
 * otherwise uses up no key; nor does a request that is refused. */
json_t *once(const char *key, const char *path, Handler *handle, Request *request, Error **err);
