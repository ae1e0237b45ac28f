/* rollout.h - moving a pool to another image
 *
 *   canary → (soak) → approval → waves → ended
 *      └──────┴──────────┴─────────┴───→ rollback → ended
 *
 * A rollout only asks for pit stops, and gives them orders. Until it is approved its image is
 * unproven: the model rests on the old one, and any failure rolls everything back. After that a
 * failure restores its own node and halts the rollout for a person.
 */
#pragma once

#include "core/pace.h"
#include "core/pitstop.h"
#include "core/setqueue.h"

typedef enum {
    MEMBER_WAITING,  /* on its old image */
    MEMBER_UPGRADED, /* on the target, and ours to roll back */
    MEMBER_CURRENT,  /* was on the target before we began */
    MEMBER_ARRIVED,  /* made by somebody else from the unproven image */
    MEMBER_EXCUSED,  /* the plan said that it would be left alone */
    MEMBER_SKIPPED,  /* something was wrong with it when its turn came */
    MEMBER_HELD,
} MemberState;

enum { CANARIES = 2, FIRST_WAVE = 2, WAVE_GROWTH = 4 };

/* One VM's part in a rollout. */
typedef struct {
    Row row;
    char *vm_id, *name, *set;
    char *old_image;
    MemberState state;
    char *note;          /* why it is not upgraded */
    char *disk, *kernel; /* that it was verified on */
    bool canary;
    bool at_large; /* it arrived on the unproven image, and was skipped as it could not be closed */
    bool claimed;  /* by somebody else, when its turn last came */
    int64_t arrived_ms; /* 0 if the plan knew it */
    int64_t stalled_ms; /* since when it has been unfit to start */
    int64_t heard_ms;   /* the end of the last pit stop that is accounted for here */
    int64_t curfew_ms;  /* it takes only jobs that will have ended by then; or 0 */
    json_t *baseline;   /* from the start of the rollout */
} Member;

typedef enum { PHASE_CANARY, PHASE_SOAK, PHASE_APPROVAL, PHASE_WAVES, PHASE_ROLLBACK } Phase;
typedef enum { HALT_NONE, HALT_PAUSED, HALT_FAILED, HALT_CANCELLED } Halt;
typedef enum {
    RESULT_NONE,
    RESULT_DONE,
    RESULT_INCOMPLETE,
    RESULT_ROLLED_BACK,
    RESULT_CANCELLED,
    RESULT_FAILED,
} Result;

struct Rollout {
    Row row;
    /* What was asked. */
    char *pool, *image, *kernel;
    Budget budget;
    Pace pace;
    bool auto_approve;
    bool separates;                  /* no job may start on both images */
    int64_t max_wait_ms, service_ms; /* as in PaceRules */
    int64_t deadline_ms, window_ms;  /* likewise; a window without a time gets one on approval */
    char *hours;                     /* for hours_parse() */
    LongJobs long_jobs;
    int64_t evict_ms; /* when `evictions` are due */
    int64_t soak_ms;
    char **waivers, **excluded;
    char *ticket, *asked_by;
    json_t *plan;

    Phase phase;
    Halt halt;
    Result result;
    bool idle;       /* halted or awaiting approval, with nothing more that it can do */
    char *why;       /* what it is doing or waiting for */
    char *trouble;   /* what halted it or turned it round */
    char *intrusion; /* a change to a model that nobody has yet resumed past */
    int64_t started_ms, since_ms, ended_ms;
    int64_t blind_ms; /* since when Slurm or the cloud has been out of sight */

    Probe pair;
    char **pair_nodes;
    char *approved_by;
    int64_t approved_ms;
    bool paired;  /* a job has run across two nodes on the target */
    bool commits; /* the model rests on the target */
    int wave_size, wave_left;
    int skips;            /* since it started or was resumed */
    bool turned_by_fault; /* and not by a person */
    bool blames_only_nodes;
    bool announced;     /* its window */
    bool window_floats; /* it starts sooner if every node is empty */
    bool deadline_lost;

    char **reservations; /* that it has made or is about to, and has yet to see the end of */
    char *refusal;       /* why one of them is not as it should be */
    char *starved;       /* which job waits because neither image has room for it */
    json_t *evictions;   /* the only jobs that it may end, by id: see rollout_evict.c */

    /* Not stored. */
    GHashTable *requests;       /* reservation's name → what we last asked of Slurm for it */
    GHashTable *evictions_sent; /* job's id → when we last asked Slurm for its present step */
    int starved_nodes;
    bool ending; /* in this pass, nothing but its marks in Slurm keeps it from ending */

    /* What it has cost. */
    int64_t lost_node_ms; /* idle while closed by it; up to losing_since_ms */
    int64_t losing_since_ms;
    int losing; /* thousandths of a node, from then on; 0 once it has ended */
    int peak_unavailable;

    /* Child rows. */
    GPtrArray *members, *locks;
    GHashTable *members_by_vm;
};

extern const RowType ROLLOUT_ROW, MEMBER_ROW;
extern const char *const MEMBER_STATE_NAMES[];

/* Makes it the world's rollout, in place of one that has ended. */
void rollout_install(Rollout *rollout, World *world);
void rollout_add_child(Rollout *rollout, Row *child);
void rollout_free(Rollout *rollout);

/* Takes a row whose "what was asked" is filled in, and enrols the pool as it is now. */
void rollout_begin(Rollout *rollout, Pass *pass);
void rollout_next(Rollout *rollout, Pass *pass);

/* These accept a NULL rollout. */
bool rollout_is_live(const Rollout *rollout);
ModelLock *rollout_lock(const Rollout *rollout, const SetView *set);
Member *rollout_member(const Rollout *rollout, const char *vm_id);
/* Marks the reservations that are its own, in a snapshot that has just come. */
void rollout_claim_reservations(const Rollout *rollout, Snapshot *snapshot);
/* The partition whose waiting jobs it wants to see in snapshots, or NULL. */
const char *rollout_queue(const Rollout *rollout, const World *world);

/* One word for people and scripts: canary, soaking, awaiting-approval, rolling, pausing, paused,
 * stopping, stopped, cancelling, rolling-back; or, once it has ended, done, incomplete,
 * rolled-back, cancelled or failed. */
const char *rollout_state(const Rollout *rollout);

/* For how long nodes have stood idle because of it, until now. */
int64_t rollout_lost_node_ms(const Rollout *rollout, int64_t now_ms);

/* What a rollback would leave the model on: the old image, or one that somebody else has put there.
 */
const char *rollout_fallback(const Rollout *rollout, const ModelLock *lock, const ScaleSet *model);

/* What people may ask. Each changes nothing if it fails, or if `pass` is NULL, which makes it a
 * question. */
bool rollout_pause(Rollout *rollout, const char *who, Pass *pass, Error **err);
bool rollout_approve(Rollout *rollout, const char *who, Pass *pass, Error **err);
bool rollout_cancel(Rollout *rollout, const char *who, Pass *pass, Error **err);
bool rollout_roll_back(Rollout *rollout, const char *who, Pass *pass, Error **err);
bool rollout_resume(Rollout *rollout, const char *who, Pass *pass, Error **err);
void rollout_waive(Rollout *rollout, char *const *checks, const char *who, Pass *pass);
void rollout_allow_mixing(Rollout *rollout, const char *who, Pass *pass);
