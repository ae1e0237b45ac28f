/* cluster.h - one cluster's loop: observe, decide, record, act
 *
 * Callbacks only put what they learned into the World and wake the loop.
 */
#pragma once

#include "azure/azure.h"
#include "core/pass.h"
#include "daemon/alarm.h"
#include "daemon/daemon.h"
#include "daemon/kit.h"
#include "daemon/messenger.h"
#include "daemon/spool.h"
#include "slurm/jobs.h"
#include "slurm/slurm.h"
#include "spec/spec.h"
#include "ssh/ssh.h"

/* One thing that is observed again and again, never twice at once. */
typedef struct {
    bool busy, failed;
    int64_t wanted_ms; /* somebody wants one asked for at or after this */
    int64_t asked_ms, answered_ms;
    int64_t settled_ms; /* asked_ms of the latest attempt that has ended */
} Look;

typedef struct {
    Cluster *cluster;
    SetView *view;
    Look model, instances;
    bool held; /* the builder is writing to the set, so its queue may not */
} SetWatch;

typedef struct Builder Builder;
typedef struct Cost Cost;

struct Cluster {
    Daemon *daemon;
    Spec *spec;
    char *spec_hash;
    json_t *definition;    /* NULL if it is adopted; see amend.h */
    int version;           /* of that */
    GPtrArray *past_specs; /* which tasks may still be reading */
    bool trial;            /* being looked over before adoption, so nothing is stored */
    bool passive;          /* observed, but no pass is run */
    char *doubt;           /* why its journal is not believed, or NULL: see doubt.h */
    World *world;
    Azure *azure;
    Ssh *ssh;
    Spool *spool;
    Kits *kits;
    Builder *builder; /* NULL if it is adopted */
    bool servicing;   /* the task of heads.h is running */
    bool owner_busy;  /* the watch of owner.h is running */
    int64_t owner_due_ms;
    Messenger *messenger;  /* NULL on trial */
    Cost *cost;            /* likewise */
    GHashTable *host_keys; /* vmId, or the scheduler's name → key */
    GPtrArray *newly_met;  /* those of its keys that the next commit is to store */

    Alarm *alarm;                /* for the next pass */
    int64_t revision;            /* rises whenever it may have changed */
    int64_t decided_us, work_us; /* when the last pass ended, on the monotonic clock; its length */
    bool closing;
    int users;    /* tasks that hold a pointer to it */
    bool leaving; /* it is being replaced or released, so no more may */

    GPtrArray *watches; /* SetWatch */
    Look slurm;
    SlurmExchange *sent, *unsent; /* the exchange under way, and writes that wait for it */
    bool slurm_refused;           /* some write of the last exchange */
    int64_t resolved_ms;          /* when all host names were last resolved */
    bool resolving_anew;
    int64_t eager_until_ms; /* a job is ending on a closed node */
    Look jobs;
    JobInquiry *inquiry, *next_inquiry; /* as `sent` and `unsent` */
    Error *jobs_error;
    int queue_readers; /* requests that are listing the queue */

    /* The baseline behind the latest plan, which a start soon afterwards need not take again. */
    GHashTable *survey;
    char *survey_plan;
    int64_t survey_ms;
};

/* From a cluster file's text, with whatever the store has under its name. */
Cluster *cluster_open(Daemon *daemon, const char *text, const char *path, bool trial, Error **err);
/* From that version of its stored definition. */
Cluster *cluster_open_managed(Daemon *daemon, const char *name, int version, Error **err);
/* Like a crash, for this cluster alone. */
void cluster_close(Cluster *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_close)

/* Something has changed: a pass follows at once, and waiting tasks get a turn. */
void cluster_wake(Cluster *cluster);
/* The same for routine news that nobody waits for. A large cluster gathers up to a second of it. */
void cluster_nudge(Cluster *cluster);

/* Whether there is no Slurm to look at: it is yet to be built, or has been taken down. */
bool cluster_is_resting(const Cluster *cluster);

/* For amend(). Takes the spec. */
void cluster_redefine(Cluster *cluster, json_t *definition, Spec *spec);
/* Gives spec->scheduler_host the address that the estate has. */
void cluster_find_scheduler(Cluster *cluster);
/* The private key of the daemon's account on a managed cluster's machines. */
char *cluster_key_path(const Daemon *daemon, const char *name);

/* A change from outside the loop is a pass too. The commit stores it, carries out its effects and
 * frees it. */
Pass *cluster_begin(Cluster *cluster);
void cluster_commit(Cluster *cluster, Pass *pass);
/* In a transaction of the caller's own: stores the pass's notes and messages. */
void cluster_store_effects(Cluster *cluster, const Pass *pass);

/* A pass that only stores changed rows, and an event if `kind` is not NULL. */
void cluster_save(Cluster *cluster, const char *kind, const char *text);

/* Pins the key if the machine has none yet. It is stored with the next commit. */
void cluster_meet_host(Cluster *cluster, const char *machine, const char *key);

SetWatch *cluster_watch(const Cluster *cluster, const char *set_id);

/* From a task: sets `leaving`, and waits until it has no more than `but` users. */
void cluster_await_users(Cluster *cluster, int but);
