/* scale_view.h - managed pools and their nodes, as JSON */
#pragma once

#include "daemon/cluster.h"

/* Empty for an adopted cluster. docs/scaling.md has the keys. */
json_t *view_pools(const Cluster *cluster);

/* Adds each of the node's jobs that the array lacks. The node may be NULL. */
void view_add_jobs(json_t *jobs, const Node *node);
