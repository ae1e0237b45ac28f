/* scheduler.h - one look at the batch scheduler, as plain data */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The scheduler can set a node down under our drain, and keeps our reason. When the drain is lifted
 * this takes its place, and counts as the scheduler's own. */
#define SET_DOWN_REASON "Set down by Slurm while it was drained"

/* A job that holds nodes: running, starting, suspended or completing. */
typedef struct {
    char *id, *user, *name, *state, *nodes;
    char *time_limit; /* as the scheduler spells it */
    int64_t end_ms;   /* the latest that it can end; 0 if nothing bounds it */
    int64_t start_ms; /* 0 if unknown */
    bool requeueable;
} Job;

/* A job for several nodes that waits for nothing but nodes. */
typedef struct {
    char *id, *user;
    int nodes;
    GPtrArray *required; /* the Nodes that it asked for by name; borrowed */
} WideJob;

/* A job that waits for nodes. */
typedef struct {
    char id[32];
    int nodes, cores;
    bool exclusive;   /* it takes whole nodes */
    int64_t limit_ms; /* 0 if it has none */
} QueuedJob;

typedef struct {
    char *name;
    int64_t start_ms;
    bool fences; /* it keeps everybody but root out, indefinitely */
    int64_t end_ms;
    int nodes;
    bool maintenance;
    bool exclusive; /* no ordinary reservation can be made over it */
    bool separates; /* any job may run wholly inside it or wholly outside, without asking */
    bool ours;      /* the rollout's row says so */
} Reservation;

typedef struct {
    char *name, *host_name;
    char *address; /* a literal or a name */
    char **partitions;
    char *state;     /* in the scheduler's words, for people */
    char *resources; /* CPUs, memory, GRES, features and partitions, in one comparable line */
    char *reason;    /* why it is drained or down; never NULL */
    bool drained, down, silent, powered_down;
    bool powering_up, powering_down; /* or about to be */
    bool switched_off;               /* its powering down has begun */
    bool occupied;                   /* it holds a job, whether or not `jobs` shows which */
    bool misregistered;              /* it came back with less than it should have */
    bool unfamiliar;       /* its state has a word that we do not know, or a reboot is pending */
    bool reason_yields;    /* the scheduler's own reason, or one that the site lets us take over */
    bool reworded;         /* it would yield, but has replaced somebody else's: see closure.h */
    bool stays_up;         /* power saving will not take it while it is closed */
    bool needs_shelter;    /* but only once we have excepted it: see shelter.h */
    bool excepted;         /* by name, in the running configuration or in its files */
    int cores, busy_cores; /* no cores if that is unknown */
    int gpus;
    int64_t planned_ms;             /* when the scheduler plans to start a wide job on it, or 0 */
    int64_t daemon_started_ms;      /* when its daemon last started; known for watched nodes only */
    GPtrArray *jobs, *reservations; /* borrowed from the snapshot */
    const Job *last_job;            /* as node_last_job(), once the World has the snapshot */
} Node;

typedef enum { PROBE_ABSENT, PROBE_QUEUED, PROBE_RUNNING, PROBE_PASSED, PROBE_FAILED } ProbeState;

/* One of our own test jobs, finished or not. */
typedef struct {
    char *name, *detail;
    ProbeState state;
} ProbeJob;

typedef struct {
    char *name;
    char *probe_obstacle; /* why root cannot run a job in it, or NULL */
    int64_t longest_ms;   /* of its jobs' time limits; 0 if they need none */
} Partition;

typedef struct {
    int64_t asked_ms, taken_ms; /* everything in it was true at some moment between these */
    char *version;
    char *boot_id; /* of the scheduler's host */
    bool power_saving;
    bool shelters; /* we can except nodes from it, in a way that lasts */
    GPtrArray *nodes, *jobs, *reservations, *probes, *partitions;
    /* These two are known only if the queue was asked for. */
    GPtrArray *wide_jobs; /* the first few, by priority */
    int stranded_jobs;    /* held by the scheduler itself, as fitting nowhere */
    GHashTable *nodes_by_name;
    GHashTable *reservation_names; /* of the first so many, as far as they have been needed */
    unsigned reservations_named;
    GHashTable *probes_by_name; /* likewise */
    unsigned probes_named;
} Snapshot;

Snapshot *snapshot_new(void);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

Node *snapshot_add_node(Snapshot *snapshot, const char *name);
bool snapshot_has_reservation(Snapshot *snapshot, const char *name);
/* These accept a NULL snapshot. */
Node *snapshot_node(const Snapshot *snapshot, const char *name);
const Partition *snapshot_partition(const Snapshot *snapshot, const char *name);
/* Of several with one name, an unfinished one, or else a failed one. */
const ProbeJob *snapshot_probe(Snapshot *snapshot, const char *name);

/* The latest that it can end: INT64_MAX if nothing bounds it. */
int64_t job_ends_by_ms(const Job *job);

bool node_is_empty(const Node *node);
/* The one whose time limit ends last, or NULL. */
const Job *node_last_job(const Node *node);
/* The latest that it can become empty: 0 if it is, INT64_MAX if nothing bounds it. */
int64_t node_empty_by_ms(const Node *node);
/* "job 812 of user1 (time limit 2:00:00) and 1 more": the last job to end. */
char *node_describe_jobs(const Node *node);
const Reservation *node_reservation(const Node *node, const char *name);
/* A reservation, other than the rollout's and `ours`, that holds the node now or will before a pit
 * stop is over. */
const Reservation *node_foreign_reservation(const Node *node, const char *ours, int64_t now_ms);
/* Somebody else's reservation, at any time, that no ordinary one of ours may overlap. */
const Reservation *node_exclusive_reservation(const Node *node);
