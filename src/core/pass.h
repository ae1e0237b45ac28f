/* pass.h - one round of decisions
 *
 * A pass reads the world's observations, advances its rows and lists effects. It does no I/O and
 * reads no clock, so the same world and time always give the same result. The caller stores the
 * changed rows, and only then carries out the effects. An effect that is lost is asked for again
 * by a later pass, or found out by observation; none is repeated blindly.
 */
#pragma once

#include "core/world.h"

typedef enum {
    /* Stored together with the rows. */
    DO_NOTE,    /* name: the kind of event; node; text */
    DO_PIN_KEY, /* vm_id; text: its host key */
    DO_TELL,    /* body: a message for people, as in message.h */
    /* Asking twice before the answer comes is harmless. */
    DO_LOOK_AT_SLURM,
    DO_LOOK_AT_JOBS,
    DO_READ_MODEL,     /* set */
    DO_LIST_INSTANCES, /* set */
    /* On a node; the answer goes to its Machine. */
    DO_VISIT,     /* vm_id; flags; image and text: whose kernel, or which; list: mounts */
    DO_SAVE_LOGS, /* vm_id; flags; name: for the file */
    DO_CHECK_UP,  /* vm_id; flags; image: a visit that is no part of a pit stop */
    /* To the scheduler. `name` of a drain is the reason that it must still have. */
    DO_FENCE,        /* node; name */
    DO_UNFENCE,      /* node; name */
    DO_DRAIN,        /* node; name; text: the new reason */
    DO_UNDRAIN,      /* node; name; flags */
    DO_SUBMIT_PROBE, /* node; name; set; text: the fence to run in; list: nodes; flags */
    DO_CANCEL_PROBE, /* node; name */
    DO_RESERVE,      /* name; list: nodes; time_ms and flags: a curfew's start and minutes */
    DO_UNRESERVE,    /* name */
    DO_WARN_JOB,     /* name: its id; time_ms: its start; text, or NULL to take it back */
    DO_SIGNAL_JOB,   /* name; time_ms; text: the signal; flags: its serial number */
    DO_EVICT_JOB,    /* name; time_ms. It goes back into the queue. */
    DO_END_JOB,      /* name; time_ms. The same if it allows that; otherwise it is cancelled. */
    DO_SHELTER,      /* list: nodes to except from power saving; name: for a refusal */
    DO_UNSHELTER,    /* likewise */
    DO_SWITCH_OFF,   /* node: by the owner's SuspendProgram */
    DO_SWITCH_ON,    /* node: by its ResumeProgram */
    /* For many nodes at once. list: the nodes; name: the reason that they must still have. */
    DO_POWER_DOWN,
    DO_GIVE_UP, /* text: the reason. Sets them down, whatever they run, and powers them down. */
    DO_BAR,     /* text: the reason. Drains nodes that are powered down. */
    DO_UNBAR,
    /* These travel with the next JobReport. */
    DO_HOLD_JOB,    /* name: its id; flags: the restarts that it must still have. Requeues it. */
    DO_RELEASE_JOB, /* name: its id; list: nodes to keep it off; text: a comment for its owner */
    DO_COMMENT_JOB, /* name: its id; text */
    DO_KEEP_AWAKE,  /* list: nodes; name: their partition */
    /* To the cloud, about a VM; the answer goes to its Machine. */
    DO_REPORT_HOST, /* vm_id; name: of the report; time_ms; body: category, description, host */
    /* To the cloud; the answer goes to the set's Reply. */
    DO_SET_IMAGE,   /* set; image; text: the ETag */
    DO_APPLY_MODEL, /* set; list: instance ids */
    DO_REIMAGE,     /* set; list: instance ids */
    DO_RESTART,     /* set; list: instance ids */
    DO_DELETE,      /* set; list: instance ids */
    DO_GROW,        /* set; flags: the new capacity; text: the ETag */
    DO_POLL,        /* set; text: the ticket */
} EffectKind;

enum {
    WITH_CHECKS = 1 << 0,
    WITH_NEW_DISK_ID = 1 << 1,
    WITH_ANY_HOST_KEY = 1 << 2, /* we have just replaced its disk, or may have */
    WITH_REVIVAL = 1 << 3,      /* also bring it back from "down" */
    WITH_SITE_SCRIPT = 1 << 4,
    WITH_DEEP_CHECKS = 1 << 5,    /* those that need the node to themselves */
    WITH_EVENTS = 1 << 6,         /* that the cloud has scheduled */
    WITH_EVENT_APPROVAL = 1 << 7, /* let those of this VM begin */
    WITH_ADMISSION = 1 << 8,      /* a managed node that has been set up may start its slurmd */
};

typedef struct {
    EffectKind kind;
    const char *node, *vm_id, *set, *image, *name, *text;
    char *const *list;
    unsigned flags;
    int64_t time_ms;
    json_t *body;
} Effect;

typedef struct {
    World *world;
    int64_t now_ms;
    GPtrArray *effects; /* Effect */
} Pass;

Pass *pass_new(World *world, int64_t now_ms);
void pass_free(Pass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pass, pass_free)

void pass_run(Pass *pass);

/* For the modules that decide. Everything is copied. */
void pass_emit(Pass *pass, const Effect *effect);
void pass_note(Pass *pass, const char *kind, const char *node, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Whether the snapshot can be decided on: recent, and later than all our writes. */
bool pass_sees_slurm(const Pass *pass);
/* The same, and so fresh that a disk can be wiped on its word. */
bool pass_sees_slurm_now(const Pass *pass);
/* After an outage, nodes get a while to be seen again before they are blamed. */
bool pass_may_blame(const Pass *pass, int64_t observed_ms);
/* Whether the observation was asked for at or after the time. If not, these ask for one. */
bool pass_has_model(Pass *pass, const SetView *set, int64_t since_ms);
bool pass_has_listing(Pass *pass, const SetView *set, int64_t since_ms);

/* The answer to a visit made since `since_ms`, or NULL while there is none. Visits go on, at the
 * guest polling interval, for as long as this is called. */
const Guest *pass_visit(Pass *pass, Machine *machine, int64_t since_ms, const Effect *visit);
