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
    bool infiniband, accelerated_network;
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
    char *remedy;
    char *id; /* random; its resources bear it */
    int64_t created_ms, ended_ms;
    bool built;    /* its resources exist and its heads have been set up, so its loop can run */
    json_t *sizes; /* read with estate_size() */
    json_t *heads; /* read with estate_heads() */

    char **leaving_pools; /* that are being emptied, to be removed */
    json_t *upgrades;     /* that a file has asked for, in turn: [{"pool","image","who","after"}] */
    char *ended_by;
    bool forced;           /* its termination does not wait for jobs */
    bool deleting;         /* the record goes once it has been terminated */
    bool heads_in_service; /* other work has them in hand, so the builder leaves them be */

    /* The builder's. */
    char *public_key;  /* of the daemon's account on its machines */
    json_t *resources; /* [{"kind","id","made","kept"}]: all that we may have made */
    char **tag_names;  /* that we have ever set, so that others' can be left alone */
    char *drawn;       /* a digest of the blueprint that the cloud was last seen to match */
    char *followed;    /* the upgrade, and its image, that the definition last followed */
    bool stalled;      /* it has given up, until a person asks again */
    int64_t since_ms;  /* when it began to wait for Slurm, or for nodes to go */
    int login_tries;   /* at reaching the least number of login nodes */
    char *step;        /* "make ID" or "delete ID" */
    int attempt;
    int64_t deadline_ms;
    char *ticket;
    char *unanswered; /* a resource that we asked for at sent_ms, and never heard back about */
    int64_t sent_ms;
} Estate;

extern const RowType ESTATE_ROW;

/* An adopted cluster has no estate, and is always running. */
ClusterState estate_state(const Estate *estate);
/* Whether the pool is to give up all its nodes, and start no more. */
bool estate_is_emptying(const Estate *estate, const char *pool);
/* Whether the resource is ours, and has been seen whole. */
bool estate_has_made(const Estate *estate, const char *id);
/* Texts are borrowed from the row, so hold none across a wait. */
bool estate_size(const Estate *estate, const char *name, VmSize *size);
/* An array of Head, the scheduler first. */
GArray *estate_heads(const Estate *estate);
