/* world.h - everything that decisions about one cluster may depend on
 *
 * Observations come and go with the daemon; rows are stored. Every observation carries the time
 * at which it was asked for, so that a decision can insist on one made after some event.
 */
#pragma once

#include "core/cloud.h"
#include "core/estate.h"
#include "core/guest.h"
#include "core/job_report.h"
#include "core/row.h"
#include "core/scheduler.h"
#include "core/settings.h"

typedef struct Berth Berth;
typedef struct Breaker Breaker;
typedef struct Casualty Casualty;
typedef struct GroupCheck GroupCheck;
typedef struct Health Health;
typedef struct PitStop PitStop;
typedef struct Repair Repair;
typedef struct Rollout Rollout;
typedef struct Service Service;
typedef struct SetUpdate SetUpdate;
typedef struct Supply Supply;
typedef struct Shelter Shelter;

/* The fate of the last write to a scale set, or of the last poll of one. */
typedef struct {
    enum { REPLY_NONE, REPLY_AWAITED, REPLY_ARRIVED } state;
    Error *error;
    char *ticket;  /* of an accepted write */
    bool finished; /* the polled operation */
    char *failure; /* why it finished badly */
} Reply;

typedef struct {
    char *id, *pool, *partition;
    const char *name;
    Budget budget;        /* of its pool, unless a rollout has another */
    PoolScale *scale;     /* NULL in an adopted cluster */
    ScaleSet *model;      /* NULL until first seen */
    GPtrArray *instances; /* Instance; likewise */
    int64_t model_asked_ms, listed_ms;
    Error *model_error, *list_error; /* of the latest attempts */
    bool can_write;                  /* the rate limits allow a write at this moment */
    Reply reply;
    SetUpdate *update;  /* the one write that it may have under way */
    int64_t updated_ms; /* when it last had one */
    int64_t events_asked_ms;
    unsigned events_turn; /* which of its machines is asked next */
} SetView;

/* An instance, and what belongs with it. */
typedef struct {
    char *vm_id;
    SetView *set;
    const Instance *instance;
    const Node *node; /* NULL if it has none, or if that is ambiguous */
    Health *health;   /* NULL until it has one */
    char *ambiguity;
    char *bound_name;      /* managed: the node that it is or will be; NULL once it is to go */
    bool name_is_known;    /* that name resolves to it on the cluster's other machines */
    int64_t idle_since_ms; /* 0 unless its node is open and empty */
    bool visiting;         /* a visit or a collection of logs is under way */
    Guest *guest;          /* from the latest visit */
    bool guest_read;       /* by a pass */
    int64_t logs_asked_ms;
    char *logs;       /* where they were saved, or why they were not */
    int64_t woken_ms; /* when it last got a job to keep it from power saving */
    bool checking_up;
    unsigned checkup_flags;
    int64_t events_asked_ms;
    Guest *checkup;   /* until a pass has read it */
    bool events_hint; /* a neighbour says that the cloud has plans for it */
    Reply report;     /* of its host, to the cloud */
} Machine;

typedef struct {
    Timing timing;
    RepairPolicy policy;
    char *own_boot_id;    /* of the daemon's host */
    bool owner_makes_vms; /* and deletes them: CycleCloud */

    Snapshot *slurm;
    Error *slurm_error;       /* of the latest attempt */
    bool slurm_current;       /* we have written nothing since the snapshot was asked for */
    int64_t slurm_sighted_ms; /* since when every attempt has succeeded */
    GHashTable *addresses;    /* host name → address, as the scheduler resolves it */
    GHashTable *refusals;     /* node name → why the scheduler refused our last write to it */
    JobReport *jobs;          /* NULL until first seen */
    bool jobs_current;        /* as slurm_current */
    GPtrArray *sets;          /* SetView */
    GPtrArray *machines;      /* Machine, in order of node name */
    GHashTable *machines_by_id, *machines_by_node;
    int64_t mappings; /* rises whenever pointers to machines and nodes may have ended */

    int64_t last_id;
    Rollout *rollout; /* the latest, even if it has ended */
    GPtrArray *stops; /* PitStop */
    GHashTable *stops_by_vm;
    GPtrArray *healths, *repairs, *casualties;
    GHashTable *healths_by_vm, *casualties_by_run;
    GPtrArray *berths, *supplies;
    GHashTable *berths_by_vm;
    int version;       /* of a managed cluster's definition */
    Breaker *breaker;  /* NULL until a node has had a fault */
    GroupCheck *group; /* under way, or NULL */
    Service *service;  /* the latest, even if it has ended */
    Estate *estate;    /* NULL in an adopted cluster */
    Shelter *shelter;  /* or NULL */
} World;

World *world_new(void);
void world_free(World *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

SetView *world_add_set(World *world, const char *id, const char *pool, const char *partition);
/* Makes it a managed pool's, or changes its bounds. Copies. Nodes that lose their names are closed,
 * and given up when their jobs have ended. */
void world_scale_set(SetView *set, const PoolScale *scale);
/* It has no machines and no update. */
void world_remove_set(World *world, SetView *set);
/* Case does not matter. */
bool set_has_id(const SetView *set, const char *id);
SetView *world_set(const World *world, const char *id);
Machine *world_machine(const World *world, const char *vm_id);
Machine *world_machine_of_node(const World *world, const char *node_name);
PitStop *world_stop(const World *world, const char *vm_id);
/* Its node's name, or failing that its computer name. */
const char *machine_name(const Machine *machine);

/* These take what was observed and map nodes to instances anew. Pointers to the old
 * observation, and to machines that are no longer listed, end here. */
void world_see_slurm(World *world, Snapshot *snapshot);
void world_see_instances(World *world, SetView *set, GPtrArray *instances, int64_t asked_ms);
void world_see_model(SetView *set, ScaleSet *model, int64_t asked_ms);
void world_see_jobs(World *world, JobReport *report);
/* The berth has taken a step, which may give its machine a name or a node, or take them away. */
void world_map_berth(World *world, const Berth *berth);
void reply_clear(Reply *reply);

/* Gives a new row the next id and its place in the world. For rows that no rollout has. */
void world_add_row(World *world, Row *row);
/* Takes a stored row. Parents come before their children. */
bool world_load_row(World *world, const char *kind, int64_t id, int64_t parent, const json_t *body,
                    Error **err);
/* The rows that differ from what was saved; borrowed. */
GPtrArray *world_changed_rows(const World *world);
/* Notes that they are saved, and lets go of those that have retired. */
void world_mark_saved(World *world, GPtrArray *rows);

/* Whether anything is under way, so that observations should be frequent. */
bool world_is_busy(const World *world);
/* How long a snapshot may serve. */
int64_t world_slurm_interval_ms(const World *world);
