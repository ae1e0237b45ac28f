/* pace.h - which nodes to close, which to service and which to leave to users
 *
 * The daemon polls, so a busy scheduler refills an open node before we can see it empty. All that
 * we can do is to close a node, to put it under a curfew, to reopen an untouched one, and to
 * service one that is empty. We know time limits and start times, never run times. Both the rollout
 * and the replay decide here.
 *
 * A curfew keeps off the jobs whose limits would outlast it. Each time costs the scheduler a
 * reservation, so nodes share few, and a node keeps its own until it comes or proves too late.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"
#include "core/hours.h"

typedef enum { PACE_BALANCED, PACE_GENTLE, PACE_FAST, PACE_WINDOW } Pace;

/* Ends with NULL. */
extern const char *const PACE_NAMES[];

#define PACE_MAX_WAIT_MS (14 * DAY_MS)
#define PACE_SERVICE_MS (10 * MINUTE_MS)

static inline int64_t pace_service_ms(int64_t given_ms)
{
    return given_ms ? given_ms : PACE_SERVICE_MS;
}

typedef struct {
    Pace pace;
    int budget;
    int unavailable; /* in service or held, and so not among the nodes to decide on */
    int64_t now_ms;
    int64_t began_ms;         /* the waves */
    int64_t max_wait_ms;      /* from then until gentle turns balanced; 0 for PACE_MAX_WAIT_MS */
    int64_t service_ms;       /* of one pit stop; 0 for PACE_SERVICE_MS */
    int64_t deadline_ms;      /* for the last node to be back, or 0 */
    int64_t window_ms;        /* the announced start of a window, or 0 for as soon as can be */
    Hours hours;              /* in which a node may be taken into service */
    int starved_nodes;        /* the width of a waiting job that neither image has room for, or 0 */
    int64_t longest_limit_ms; /* that a new job can have; 0 if there is none, or it is unknown */
    bool window_or_sooner;    /* the window may start early, once every node is empty */
    bool curfews;             /* MOVE_RESTRICT can be carried out */
} PaceRules;

typedef enum {
    MOVE_OPEN,     /* leave it open, or reopen it */
    MOVE_CLOSE,    /* close it, or keep it closed */
    MOVE_SERVICE,  /* it is empty, and has a place in the budget */
    MOVE_RESTRICT, /* leave it open, or reopen it, to jobs that will have ended by `curfew_ms` */
} Move;

/* A node that has yet to be serviced. */
typedef struct {
    bool closed;
    int jobs;
    int cores, busy_cores; /* no cores if that is unknown */
    /* Of the job whose time limit ends last. */
    int64_t empty_by_ms; /* INT64_MAX if it has no limit */
    int64_t ran_ms;      /* so far; 0 if that is unknown */
    uint64_t job;        /* the same on each of that job's nodes; 0 if there is none */
    int64_t planned_ms;  /* when the scheduler plans to start a wide job on it, or 0 */
    int64_t curfew_ms;   /* that it is under, or 0; and part of the answer */
    Move move;           /* the answer */
    int64_t due_ms;      /* also: when the deadline needs it to be empty, or 0 */
} PaceNode;

/* Sets every node's move. Of nodes that are alike, the first are taken first. Returns the time at
 * which the answer may change even if no node does, or INT64_MAX. */
int64_t pace_decide(const PaceRules *rules, PaceNode *nodes, int count);

/* The part of that which a deadline needs while others choose the nodes, as in the canary: it
 * starts from the moves that are set, and only adds curfews and closures to them. */
int64_t pace_keep_deadline(const PaceRules *rules, PaceNode *nodes, int count);

/* The earliest deadline that is certain to be met though every job runs to its limit, with a margin
 * for slow pit stops; INT64_MAX if there is none. `late`, if given, is set for each node to whether
 * its jobs make the rules' deadline, or announced window, impossible. If the result is after the
 * deadline and no node is late, the budget or the hours are the cause. */
int64_t pace_certain_ms(const PaceRules *rules, const PaceNode *nodes, int count, bool *late);

/* The earliest window that time limits and hours allow, or INT64_MAX. */
int64_t pace_window_ms(const PaceRules *rules, const PaceNode *nodes, int count);
