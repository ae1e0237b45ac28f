/* supervisor.h - the process that hosts the cloud, the machines and the daemon
 *
 * It runs inside the enclosure and keeps everything in memory: a sandbox does not outlive it.
 */
#pragma once

#include "cloud/cloud.h"
#include "cyclecloud/standin.h"
#include "host/fleet.h"
#include "host/keeper.h"

typedef struct {
    const char *layers; /* from images_ensure() */
    int nodes;          /* 0 for no cluster */
    int scale_sets;
    int gpus;           /* on each node */
    const char *repair; /* the mode that was asked for, or NULL */
    bool gallery, cloud_init, cyclecloud;
    char *const *settings; /* NAME=VALUE for the cloud, or NULL */
} SandboxConfig;

typedef struct {
    json_t *history;
    Fleet *fleet;
    Cloud *cloud;
    Keeper *keeper;
    StandIn *cyclecloud; /* or NULL */
} Supervisor;

/* An EnclosedFn for a SandboxConfig. Runs until it is asked to shut down. */
int supervisor_run(const void *arg);
