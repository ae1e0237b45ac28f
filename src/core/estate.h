/* estate.h - where a managed cluster stands, and what it has in the cloud besides its pools */
#pragma once

#include "core/row.h"

typedef enum {
    CLUSTER_CREATING,
    CLUSTER_RUNNING,
    CLUSTER_FAILED,
    CLUSTER_TERMINATING,
    CLUSTER_TERMINATED,
} ClusterState;

extern const char *const CLUSTER_STATE_NAMES[];

/* What the cloud says of a VM size. */
typedef struct {
    const char *name, *family; /* in the cloud's own spelling */
    int vcpus, threads_per_core, memory_mib, gpus;
    bool infiniband;
} VmSize;

/* The scheduler or a login node. */
typedef struct {
    bool scheduler;
    const char *name; /* CLUSTER-scheduler, CLUSTER-login-N */
    const char *vm_id, *address, *public_address, *image;
    const char *instance_id; /* of a login node */
} Head;

typedef struct {
    Row row;
    ClusterState state;
    char *why; /* what it is doing, or why it failed */
    int64_t created_ms;
    bool built;    /* its resources have all been seen to exist, so its loop can run */
    json_t *sizes; /* read with estate_size() */
    json_t *heads; /* read with estate_heads() */
} Estate;

extern const RowType ESTATE_ROW;

/* An adopted cluster has no estate, and is always running. */
ClusterState estate_state(const Estate *estate);
/* Texts are borrowed from the row, so hold none across a wait. */
bool estate_size(const Estate *estate, const char *name, VmSize *size);
/* An array of Head, the scheduler first. */
GArray *estate_heads(const Estate *estate);
