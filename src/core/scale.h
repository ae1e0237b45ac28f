/* scale.h - giving a managed pool's nodes their VMs, and taking them away
 *
 *   wanted → ordered → booting → admitting → up → (closing) → stopping → spent → gone
 *
 * Slurm's power saving says which nodes it wants, and everything follows from the flags in its
 * snapshot: its Resume and Suspend programs only wake us. Slurm's idle timer spares every node, so
 * a node is powered down by us or by a person, and never because it is closed.
 *
 * A berth is one VM, from before it is ordered until after it has gone, and the node that it is
 * for. An instance is ours only if it has filled a berth; no other is ever deleted. When a VM
 * cannot be had, its node is set down, which puts its job back into the queue, and the pool's
 * powered-down nodes are barred for a while with the same reason.
 */
#pragma once

#include "core/pass.h"

/* How the reason of a barred node begins. */
#define BAR_REASON "pitcrew: "

typedef enum {
    BERTH_WANTED,    /* waiting for its scale set's queue */
    BERTH_ORDERED,   /* the capacity has been, or may have been, raised for it */
    BERTH_BOOTING,   /* it has a VM, which is being set up and checked */
    BERTH_ADMITTING, /* its slurmd may start */
    BERTH_UP,
    BERTH_CLOSING,  /* the pool no longer has its name, so a pit stop empties it */
    BERTH_STOPPING, /* Slurm has been asked to power it down */
    BERTH_SPENT,    /* its VM is to be deleted, and its name is free */
    BERTH_GONE,     /* remembered for as long as a listing may lag */
} BerthStep;

extern const char *const BERTH_STEP_NAMES[];

struct Berth {
    Row row;
    char *set, *node, *vm_id;
    BerthStep step;
    char *why; /* what it is doing or waiting for */
    int64_t since_ms, troubled_ms;
    int64_t missing_ms; /* the first listing that lacked its VM, or showed it stopped */

    int64_t order;     /* the update that is making or deleting its VM, or 0 */
    int64_t ended_ms;  /* when the latest such update was over, or 0 */
    char *refusal;     /* why it failed */
    bool may_yet_come; /* an earlier attempt was never answered */
    int deletions;
    bool replaces;   /* a VM that a repair has deleted. The repair's pit stop admits it. */
    bool abandoned;  /* its node no longer waits, so whatever comes is deleted */
    bool wants_logs; /* before its VM goes */

    char **doomed_jobs; /* that a person has told us not to wait for */

    /* When it reached each stage of its boot. */
    int64_t wanted_ms, ordered_ms, bound_ms, answered_ms, checked_ms, up_ms;
    json_t *boot; /* {"node","ms","stages":[{"name","ms"}]}, from when its checks have passed */

    int64_t idle_since_ms; /* not stored */
};

/* How a scale set has fared in getting VMs. */
struct Supply {
    Row row;
    char *set;
    char *reason; /* in a few words, for the scheduler; NULL while all is well */
    char *detail; /* in full */
    char *node, *logs;
    json_t *script; /* that failed there, as in guest.h */
    json_t *boot;   /* of the latest node to come up */
    int64_t troubled_ms, retry_ms;
    int setbacks, boot_failures; /* rounds of them, since a node last came up */

    /* A halt ends when a person says so, or one of `version` and `image` changes. */
    bool stopped; /* and not by itself */
    int version;
    char *image;

    char **strangers; /* VMs in the set that we did not order */
};

extern const RowType BERTH_ROW, SUPPLY_ROW;

void scale_next(Pass *pass);

/* These give NULL if there is none. */
Berth *scale_berth(const World *world, const char *vm_id);
Supply *scale_supply(const World *world, const SetView *set);
/* The one that has the node's name at present. */
Berth *scale_berth_of_node(const World *world, const char *node);

bool berth_is_in(const Berth *berth, const SetView *set);
/* Whether its VM has its node's name; and whether that is a node like any other, as well. */
bool berth_is_bound(const Berth *berth);
bool berth_is_in_service(const Berth *berth);

/* Whether the pool's powered-down nodes are barred. Accepts NULL. */
bool supply_is_halted(const Supply *supply, int64_t now_ms);
/* Lifts a halt, and forgets the failures. */
void supply_reset(Supply *supply, Pass *pass, const char *who);

/* The `count` names that the pool can best do without: those without a VM, then those that empty
 * first, and keep-alive nodes last. For g_strfreev(). */
char **scale_choose_leavers(const World *world, const PoolScale *scale, int count);

/* The pool's nodes that are not among `names` and still in service. Until each has had its turn in
 * the budget, Slurm must keep it in its partitions. For g_strfreev(); NULL if there are none. */
char **scale_lingering(const World *world, const char *pool, char *const *names);

/* A repair has deleted this VM: orders another for its node. */
void scale_replace(Pass *pass, const char *vm_id);
/* Whether nodes that a rollout needs as canaries are yet to come. */
bool scale_owes_canaries(const World *world, const char *pool);
/* Whether any VM is coming or going. */
bool scale_is_busy(const World *world);
/* Whether the set has no VM of ours, and awaits none. */
bool scale_is_done(const World *world, const SetView *set);

/* For the scale set's queue. The second is the last word on whether a VM may be deleted. */
bool berth_is_to_go(const Berth *berth, const Pass *pass);
bool berth_may_delete(const Berth *berth, const Pass *pass);
void berth_order_sent(Berth *berth, Pass *pass, int64_t order);
/* No VM will come of it. */
void berth_order_refused(Berth *berth, Pass *pass, const char *refusal);
/* An order or a deletion. `failure` may be NULL. */
void berth_request_ended(Berth *berth, Pass *pass, const char *failure);
