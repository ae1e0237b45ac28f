/* resize.h - giving a managed pool another number of nodes
 *
 * That is only a change of the definition. The loop starts what is then lacking, and closes,
 * empties and removes the nodes that have lost their names.
 */
#pragma once

#include "daemon/api.h"
#include "spec/spec.h"

Handler api_scale;

/* The pool that the request names, or the cluster's only one. */
const PoolSpec *request_pool(const Request *request, Error **err);
