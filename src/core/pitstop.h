/* pitstop.h - taking one node out of service, changing it, and proving it before it goes back
 *
 *   closing → baseline → (rehearsing) → queued → applying → booting → checking → registering
 *           → probing → (ready) → opening → opened
 *
 * A failure goes to saving-logs. From there an upgrade turns round and restores the old image,
 * from `queued` on. A repair, whose action is a reboot, a reimage or none, climbs to the next.
 * Anything else is held, closed, for a person. A removal goes from `closing` to `leaving`, and ends
 * when its node has been powered down.
 *
 * A disk is wiped again only after the guest has shown that it still has it, or in order to
 * restore it. Every step can be repeated after a crash.
 */
#pragma once

#include "core/closure.h"
#include "core/probe.h"

/* Checks that we make from outside the guest. The first six cannot be waived. */
#define CHECK_IDENTITY "identity"
#define CHECK_IMAGE "image"
#define CHECK_DISK "disk"
#define CHECK_BOOT "boot"
#define CHECK_CLOUD "cloud"
#define CHECK_RELEASE "slurm-release"
#define CHECK_REGISTRATION "slurm-registration"
#define CHECK_PROBE "probe-job"
#define CHECK_PAIR "pair-job"
#define CHECK_GROUP "group-job"

typedef enum {
    STEP_CLOSING,     /* waiting until it is closed and empty */
    STEP_BASELINE,    /* asking the guest who it is and how it is */
    STEP_REHEARSING,  /* a probe job on the old disk, so that a failure later means something */
    STEP_QUEUED,      /* waiting for its scale set's queue */
    STEP_APPLYING,    /* in the queue's hands */
    STEP_BOOTING,     /* waiting for a fresh disk with the right image */
    STEP_CHECKING,    /* the agent's checks */
    STEP_REGISTERING, /* waiting for the scheduler to see it as it was */
    STEP_PROBING,     /* a real job, while users are still kept out */
    STEP_READY,       /* waiting at the gate */
    STEP_SAVING_LOGS,
    STEP_LEAVING, /* in its berth's hands */
    STEP_HELD,
    STEP_OPENING,
    STEP_OPENED, /* in service; making sure that the scheduler does not forget so */
} Step;

typedef enum {
    PURPOSE_UPGRADE,
    PURPOSE_RESTORE,
    PURPOSE_VERIFY,
    PURPOSE_REPAIR,
    PURPOSE_REMOVE
} Purpose;

typedef enum {
    ORDER_NONE,
    ORDER_WITHDRAW, /* reopen it, unless it has been touched */
    ORDER_RESTORE,  /* bring it back to `fallback`, from wherever it is */
    ORDER_VERIFY,   /* give a held node another chance, as it is */
} Order;

typedef enum {
    OUTCOME_NONE,
    OUTCOME_VERIFIED, /* on `image` */
    OUTCOME_WITHDRAWN,
    OUTCOME_SKIPPED, /* untouched, because something was wrong with it beforehand */
    OUTCOME_HELD,
    OUTCOME_GONE,
} StopOutcome;

typedef enum { FAULT_NONE, FAULT_IMAGE, FAULT_NODE, FAULT_CLOUD, FAULT_UNKNOWN } Fault;

extern const char *const STEP_NAMES[], *const PURPOSE_NAMES[], *const OUTCOME_NAMES[],
                                                                   *const FAULT_NAMES[];

/* Either may be NULL. */
typedef struct {
    Machine *machine;
    const Node *node;
} Place;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by meaning */
struct PitStop {
    Row row;
    char *node, *vm_id, *set, *pool;
    Purpose purpose;
    char *image;    /* to end up on */
    char *fallback; /* to restore if that fails, or NULL */
    char *kernel;   /* a glob that the image's kernel must match, or NULL */
    char **waivers;
    bool rehearse;
    bool suspect;  /* it runs an unproven image, so it is never reopened untouched */
    bool gated;    /* stay closed at `ready` until this is cleared */
    bool detained; /* likewise, and for other reasons than a job across two nodes */
    bool unplaced; /* it has no place in the budget yet, and stays at `closing` */
    Order order;

    /* Of a repair. */
    Remedy remedy, last_remedy; /* the rung that it is on, and the highest that it may climb to */
    char **rungs;               /* that have been sent to the cloud */
    char *complaint;            /* for the reason of its drain */
    bool faulty;   /* closed whatever the budget says, and charged to it only while worked on */
    bool waits;    /* at `closing`, until the repair lets it go on */
    bool drained;  /* held, untouched, at a person's wish: see drain.h */
    bool in_line;  /* for nothing but a place in the budget */
    bool removing; /* its VM is to be deleted */
    bool removed;  /* it has been */
    bool regrow;   /* and its scale set owes it a new one */
    char *boot;    /* the guest's, when the fault was found or the reboot asked for */
    Blame blame;   /* these three: of the last check that failed */
    Remedy called_for;
    char *category;

    Step step;
    char *why; /* what it is doing or waiting for */
    int64_t started_ms, since_ms, deadline_ms, ended_ms;
    int64_t emptied_ms;  /* when its baseline began, until it is sent; or 0 */
    int64_t troubled_ms; /* since when something has been wrong that may yet pass */
    int64_t silent_ms;   /* since when no visit has been answered */
    int64_t missing_ms;  /* the first listing that lacked the VM */
    Closure closure;
    Probe probe;

    /* As it was before. */
    char *resources;
    char **mounts;
    char *first_disk;
    int64_t daemon_started_ms;
    bool awaits_new_daemon; /* the scheduler must see another than that one */

    /* The wipe. */
    char *disk;       /* the last that the guest showed */
    char *disk_image; /* what it said that it ran when that disk was new to us */
    bool touched;     /* a request that could change it has been, or may have been, sent */
    bool wipe_owed;   /* the guest must show another disk than `disk` */
    bool was_touched, was_owed; /* those two before the last request, in case it is refused */
    bool reimaging;             /* the last request was a reimage */
    bool reimaged;              /* applying the model has once not been enough */
    int attempt;                /* requests whose outcome the cloud told us */
    int requests;               /* all of them */
    int64_t acted_ms;           /* when the last one ended, or went out of sight */
    char *cloud_failure;
    bool model_was_stale, model_is_latest; /* latestModelApplied before and after */

    /* The verdict. */
    StopOutcome outcome;
    char *unprobed;               /* whose mark kept the probe job from running, or NULL */
    char *failed_check, *failure; /* on the new image */
    char *hold_check, *hold;      /* what left it held */
    bool failure_heard;           /* by the rollout */
    Fault fault;
    char **logs;
    json_t *before, *at_failure, *after;

    /* Not stored: see pitstop_place(). */
    Place place;
    int64_t placed_at;
};

extern const RowType PIT_STOP_ROW;

/* Adds a pit stop to the world. The machine has a node, and is in no other. */
PitStop *pitstop_begin(Pass *pass, const Machine *machine, int64_t parent, Purpose purpose,
                       const char *image, const char *fallback);
void pitstop_enlist(PitStop *stop, World *world);

/* Its VM and the node that has its name, which are looked up once for each observation. */
Place pitstop_place(const PitStop *stop, const World *world);

void pitstop_next(PitStop *stop, Pass *pass);

/* Validation has failed: turn round, or hold. */
void pitstop_fail(PitStop *stop, Pass *pass, const char *check, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Makes it a repair's, from `closing` on. It is new, held, or another's and untouched. */
void pitstop_turn_to_repair(PitStop *stop, Pass *pass, int64_t parent, Remedy remedy,
                            Remedy last_remedy);
/* Makes a repair's, which is waiting or held, a rollback's. */
void pitstop_turn_to_restore(PitStop *stop, Pass *pass, int64_t parent, const char *image);
/* Makes one that is at `closing`, or held, a scale-down's. */
void pitstop_turn_to_removal(PitStop *stop, Pass *pass, int64_t parent);
/* Its VM has gone, and this one has the node's name: verifies that, with no gap in the closure. */
void pitstop_move(PitStop *stop, Pass *pass, const Machine *machine);
/* Its VM has gone for good: removes our marks. */
void pitstop_lose(PitStop *stop, Pass *pass, const char *why);
/* Why a reimage or a new VM might bring another image than the machine has, or NULL. */
char *pitstop_image_doubt(const World *world, const Machine *machine);

/* Whether it is closed by us, and so charged to its pool's budget unless it still runs jobs. */
bool pitstop_uses_budget(const PitStop *stop);
/* Whether it can still be reopened as it was. */
bool pitstop_can_withdraw(const PitStop *stop);
/* Whether it waits at the gate, with somebody else's mark keeping test jobs off it. */
bool pitstop_is_parked(const PitStop *stop);
/* Whether it has yet to be reopened or held. */
bool pitstop_is_working(const PitStop *stop);

/* For the scale set's queue. The first is the last word on whether a disk may be wiped. */
bool pitstop_may_wipe(const PitStop *stop, const Pass *pass);
void pitstop_request_sent(PitStop *stop, Pass *pass, bool reimage);
void pitstop_request_refused(PitStop *stop, Pass *pass);
void pitstop_request_ended(PitStop *stop, Pass *pass, int64_t when_ms, bool outcome_known,
                           const char *failure);
