/* service.h - restarting a cluster, and moving its scheduler or login nodes to another image
 *
 *   closing → scheduler → login → workers → opening → ended
 *
 * Each kind takes only some of these steps. Jobs need the scheduler, so before it goes one fence
 * closes the whole cluster, outside the budget, and they are waited for.
 * Workers go through pit stops, a budget's worth at a time unless the cluster is closed anyway.
 *
 * The heads are no Slurm nodes, so daemon/heads.h works on them, when this row says that it may.
 */
#pragma once

#include "core/pass.h"

/* The reservation that closes the whole cluster. */
#define CLUSTER_FENCE "pitcrew-cluster"

typedef enum {
    SERVICE_UPGRADE_SCHEDULER,
    SERVICE_UPGRADE_LOGIN,
    SERVICE_RESTART_LOGIN,
    SERVICE_RESTART_WORKERS,
    SERVICE_RESTART_CLUSTER,
} ServiceKind;

typedef enum {
    SERVICE_CLOSING,
    SERVICE_SCHEDULER,
    SERVICE_LOGIN,
    SERVICE_WORKERS,
    SERVICE_OPENING,
    SERVICE_ENDED,
} ServiceStep;

extern const char *const SERVICE_KIND_NAMES[];

struct Service {
    Row row;
    /* What was asked. */
    ServiceKind kind;
    char *asked_by;
    char *image, *old_image; /* of an upgrade */
    char *controller;        /* Slurm's version when it began */
    bool closes;             /* the whole cluster */
    bool blind;              /* Slurm did not answer, and it is to go ahead regardless */
    char **doomed;           /* the only jobs that it may end */

    ServiceStep step;
    char *why; /* what it is doing or waiting for, or how it ended */
    int64_t started_ms, since_ms, ended_ms;
    int64_t fenced_ms; /* since when we have seen the fence stand */
    int64_t blind_ms;  /* since when we have not seen Slurm */
    bool inherits;     /* its fence is that of one that failed */
    bool holds;        /* it has failed, and leaves the fence for a person to lift */
    bool cancelled;
    bool turned;   /* it is putting the old image back */
    char *trouble; /* what turned it round */
    char *failure; /* what it could not put right */

    /* The heads. */
    char **heads;    /* the names of those that are still to do; the first is in hand */
    char **touched;  /* and of those that have been sent a request */
    char *vm_id;     /* that the one in hand had */
    char *mark;      /* the disk or boot that it must no longer show; "" if it never answered */
    int requests;    /* for it */
    int64_t sent_ms; /* when the latest was sent, or ended */
    bool converting; /* another release of Slurm has been let at the scheduler's data */

    /* The workers. */
    char **waiting; /* vmIds of those that are still in another pit stop */
    char **repairs; /* and of those whose reboot has been asked for */
    char **missed;  /* nodes that were not restarted, or did not come back well */
    int restarted;
};

extern const RowType SERVICE_ROW;

/* Adds it to the world, in place of one that has ended, whose fence it takes over. `heads` are the
 * names of those to do. */
Service *service_begin(Pass *pass, ServiceKind kind, bool closes, char *const *heads,
                       const char *who);
void service_next(Service *service, Pass *pass);

/* For the work on the heads: the next step, now that this one is done; and the end of all work. */
void service_advance(Service *service, Pass *pass);
void service_fail(Service *service, Pass *pass, const char *why);
/* Whatever has been begun on a machine is finished or, in an upgrade, undone. If it has ended and
 * holds the cluster, this opens it. */
void service_cancel(Service *service, Pass *pass, const char *who);

/* These accept a NULL service. */
bool service_is_live(const Service *service);
/* Marks its fence as ours, in a snapshot that has just come. */
void service_claim_fence(const Service *service, Snapshot *snapshot);
/* Whether it has emptied the cluster, which then needs no budget and whose checks mean nothing. */
bool service_has_cluster(const Service *service);

/* Whether the head of that name is being replaced or restarted. */
bool service_has_head(const World *world, const char *name);

/* closing, scheduler, login, workers or opening; then done, incomplete, rolled-back, cancelled or
 * failed. */
const char *service_state(const Service *service);
/* "a restart of the workers, which root asked for,". For g_free(). */
char *service_describe(const Service *service);
