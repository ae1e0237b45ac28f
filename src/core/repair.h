/* repair.h - one node's way from a fault, or a person's request, back into service
 *
 *   working ──▶ reporting ──▶ removing ──▶ replacing ──▶ verifying ──▶ ended
 *      │            └────────────┴─────────────┴────────────┴──▶ held
 *      └──▶ ended
 *
 * While it is working, its pit stop climbs from reboot to reimage. The rest is for hardware that
 * neither has cured, and each part of it is opt-in. A repair that may not act, because of the mode
 * or the breaker, only says what it would have done.
 */
#pragma once

#include "core/health.h"
#include "core/probe.h"

typedef enum { CAUSE_FAULT, CAUSE_MAINTENANCE, CAUSE_EVICTION, CAUSE_REQUEST } Cause;

typedef enum {
    STAGE_WORKING,
    STAGE_REPORTING,
    STAGE_REMOVING,
    STAGE_REPLACING,
    STAGE_VERIFYING,
    STAGE_HELD, /* for a person; `pitcrew node resume` gives ORDER_VERIFY to its pit stop */
    STAGE_ENDED,
} Stage;

typedef enum {
    CURE_NONE,
    CURE_REPAIRED, /* verified, and back in service */
    CURE_REPLACED,
    CURE_OBSERVED, /* nothing was done, and `why` says what would have been */
    CURE_WITHDRAWN,
    CURE_GONE, /* its VM */
} Cure;

extern const char *const CAUSE_NAMES[], *const STAGE_NAMES[], *const CURE_NAMES[];

struct Repair {
    Row row; /* its parent is a group check, or 0 */
    char *vm_id, *node, *set, *pool, *host;
    Cause cause;
    char *asked_by; /* of a request */

    /* The finding. */
    char *check, *detail, *category;
    Blame blame;
    Remedy remedy;
    json_t *first, *final; /* guest_evidence() before and after; either may be NULL */

    Stage stage;
    Cure cure;
    char *why;   /* what it is doing or waiting for, or how it ended */
    char **done; /* in order: "reboot", "reimage", "report", "replace" */
    int64_t started_ms, since_ms, ended_ms;
    int64_t calm_ms; /* since when no job has been ending that the message should wait for */
    bool closed;     /* it has had a pit stop */
    bool told;
    char *event;      /* that it waits out */
    int64_t event_ms; /* when that is due */

    char *report; /* its name, from before it is first sent */
    int report_attempts;
    char **siblings; /* the set's VMs before it grew */
    char *new_vm_id;

    Probe trial; /* of a group check: a job that this node leads */
};

extern const RowType REPAIR_ROW;

/* A check has found this. Starts a repair, or says why not. */
void repair_fault(Pass *pass, const Machine *machine, const Check *finding, json_t *evidence);
/* The cloud is about to do this to the VM. */
void repair_event(Pass *pass, const Machine *machine, const CloudEvent *event);

/* Whether a person may ask for REMEDY_REBOOT, REMEDY_REIMAGE or REMEDY_REPLACE, whatever the mode.
 * The node waits for its jobs, and for a place in the budget. It may be a held one. */
bool repair_may_request(const Pass *pass, const Machine *machine, Remedy remedy, Error **err);
/* Only if it may. */
Repair *repair_request(Pass *pass, const Machine *machine, Remedy remedy, const char *who);

void repairs_next(Pass *pass);

/* Calls off a request that has not yet touched its node. */
bool repair_withdraw(Repair *repair, Pass *pass, const char *who, bool dry_run, Error **err);
/* For a group check. */
Repair *repair_request_check(Pass *pass, const Machine *machine, int64_t group, const char *who);

/* Of the set's pool: a live rollout's, or else the cluster file's. */
int repair_budget(const World *world, const SetView *set);
/* Whether that has a place free. */
bool repair_has_room(const World *world, const SetView *set);

/* The one under way, or NULL. */
Repair *repair_of(const World *world, const char *vm_id);
