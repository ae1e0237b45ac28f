/* fleet.h - the machines: the cloud's hypervisor, and the demo cluster's owner
 *
 * Like CycleCloud, it gives each VM of the demo cluster a Slurm name and tells Slurm about
 * it. A deleted VM's node stays in Slurm. The lowest such name goes to the next VM, which has a
 * new address. Only a VM with a deleted one's computer name gets its name and its address.
 * Machines that are ordered through the API are left to whoever ordered them.
 */
#pragma once

#include "host/machine.h"

typedef struct Fleet Fleet;

/* Borrows the history for life. */
Fleet *fleet_new(struct event_base *loop, bool cloud_init, int gpus, json_t *history);
/* Kills the machines. Calls in flight never complete, so free the cloud first. */
void fleet_free(Fleet *fleet);

Hypervisor *fleet_hypervisor(Fleet *fleet);

/* From now on another owner names the VMs that the cloud creates, and deals with Slurm. */
typedef const char *NameFn(void *owner, const char *vm_id);
void fleet_yield(Fleet *fleet, NameFn *name_vm, void *owner);

/* Nodes created before this are in Slurm's first configuration; later ones restart it. */
const Machine *fleet_start_scheduler(Fleet *fleet);

/* Borrowed. */
const GPtrArray *fleet_machines(const Fleet *fleet);
/* By machine_name(), computer name or vmId. */
Machine *fleet_find(const Fleet *fleet, const char *name, Error **err);
