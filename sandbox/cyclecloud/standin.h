/* standin.h - a stand-in for a CycleCloud server, which owns the demo cluster
 *
 * It serves the documented REST API over TLS, and the two calls behind the CLI's export and import.
 * It makes and deletes the VMs of one scale set. What runs on the machines, from jetpack to
 * azslurmd, is in the recipe's folder `cyclecloud`. No CycleCloud server was at hand: this follows
 * its documentation and the source of its Slurm project.
 */
#pragma once

#include "cloud/cloud.h"

#define STANDIN_SET "demo-hpc-a"
#define STANDIN_SETTING "cyclecloud-mismatch"

typedef struct {
    const char *address, *scheduler_address;
    const char *directory; /* gets the folder `cyclecloud`, for what a site would have */
    const char *recipe;
    int nodes; /* to begin with; the array may have twice as many, and two more */
    bool gallery;
} StandInConfig;

typedef struct StandIn StandIn;

/* Lays out the cluster's files, before any machine boots. */
StandIn *standin_new(struct event_base *loop, Cloud *cloud, const StandInConfig *config,
                     Error **err);
void standin_free(StandIn *server);

/* The node that a VM of its scale set is, as the cloud creates it; borrowed while the VM exists.
 * One that somebody else has asked for gets the first free name. `arg` is the StandIn. */
const char *standin_name_vm(void *arg, const char *vm_id);
/* Once the scale set exists: tags it, and appends a `cyclecloud` section to the cluster file. */
bool standin_take_over(StandIn *server, const char *cluster_file, Error **err);

/* STANDIN_SETTING: "unless-model" accepts an array's new image if the scale set's model already
 * names it; "always" refuses it for as long as the set has instances. */
bool standin_set(StandIn *server, const char *value, Error **err);
