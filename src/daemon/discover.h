/* discover.h - an adoption file for a cluster that CycleCloud has made
 *
 * Tags say which scale sets may be the cluster's, and private addresses then join CycleCloud's
 * nodes to their VMs, and those to Slurm's nodes. It only reads, and stores nothing.
 */
#pragma once

#include "daemon/daemon.h"

/* The file without its scheduler and pools, as JSON, from a request's body. */
json_t *discover_draft(const json_t *input, Error **err);

/* From a task. `scheduler` may be NULL.
 * Gives {"name","text","warnings","pools":[{"name","node_array","partition","image",
 * "scale_sets","nodes":[{"name","cyclecloud_name","address","scale_set","vm_id"}]}]}. */
json_t *discover(Daemon *daemon, json_t *draft, const char *scheduler, Error **err);
