/* sim.h - a cluster on a virtual clock, with the real decisions in charge of it
 *
 * A scheduler, a cloud and guests are modelled with production timings. A stand-in for the daemon
 * observes them, runs passes, stores rows and carries out effects, all with latency. Throughout,
 * a judge holds the safety rules against the model's own state, and fails the test at the first
 * breach. Tests disturb the model by setting its fields. Everything follows from the seed.
 */
#pragma once

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/repair.h"
#include "core/rollout.h"

/* The model compares images by address. */
extern const char OLD_IMAGE[], NEW_IMAGE[], THIRD_IMAGE[];

typedef enum {
    FLAW_NONE,
    FLAW_NO_BOOT,
    FLAW_FAILED_CHECK,
    FLAW_ENDLESS_BOOT, /* a check stays pending */
    FLAW_NO_SLURMD,
    FLAW_LESS_MEMORY,
    FLAW_FAILED_JOB,
    FLAW_FAILED_EPILOG, /* jobs pass, and drain the node */
    FLAW_FAILED_PAIR,   /* only jobs across two nodes fail */
    FLAW_COUNT,
} Flaw;

/* Reasons never to wipe a VM. */
typedef enum {
    QUIRK_NONE,
    QUIRK_POWER_SAVED,
    QUIRK_SHARED_ADDRESS,
    QUIRK_PROTECTED,
    QUIRK_RUNS_DAEMON,
    QUIRK_RUNS_SCHEDULER,
    QUIRK_HIDDEN_JOB,
    QUIRK_OTHER_VM_ANSWERS,
    QUIRK_COUNT,
} Quirk;

/* What becomes of a write to the cloud. */
typedef enum {
    MISHAP_NONE,
    MISHAP_THROTTLED,
    MISHAP_REQUEST_LOST,
    MISHAP_REPLY_LOST,
    MISHAP_DOES_NOTHING, /* and reports success */
    MISHAP_FAILS,
    MISHAP_FAILS_LATE, /* having done its work */
    MISHAP_KEEPS_OLD_IMAGE,
    MISHAP_DENIED,
    MISHAP_COUNT,
} Mishap;

extern const char *const MISHAP_NAMES[];

/* Azure does not document when applying the model replaces the disk. */
typedef enum { WIPES_IF_IMAGE_DIFFERS, WIPES_ALWAYS, WIPES_NEVER } Reading;

typedef struct {
    char id[32];
    const char *image;
    const char *their_image; /* the last that somebody else gave the model */
    bool automatic;          /* its upgrade mode */
    int etag, settings, last_instance;
    int64_t busy_until_ms, next_write_ms;
} SimSet;

typedef struct {
    int serial; /* also its host key */
    int id;     /* the agent's; 0 until it first runs */
    const char *image;
    Flaw flaw;
    bool ours;            /* made by a request of ours */
    bool doubtful;        /* it has hung, or the request was for another image */
    bool unproven;        /* made by somebody else, from an image that was not yet approved */
    bool checked, probed; /* successfully */
    bool admitted;        /* managed: its slurmd may start */
} Disk;

/* What a listing says of a VM. */
typedef struct {
    bool exists, latest_model;
    InstanceState state;
    const char *image;
} Listed;

enum { MOST_FENCES = 3, SIM_CORES = 96 };

typedef enum { POWER_ON, POWER_FALLING, POWER_OFF, POWER_RISING } Power;

/* What the controller must save to remember. */
typedef struct {
    bool drained, down;
    char reason[160];
    char fences[MOST_FENCES][48];
    Power power;
    bool up_asked, down_asked;
    int64_t power_ms;
} Marks;

/* A VM and its scheduler node. In a managed pool it may lack either: see power.c. */
typedef struct {
    int number;
    bool came_unproven;
    bool was_current; /* when the latest rollout began */
    char name[16], vm_id[16], instance_id[16], address[24];
    SimSet *set;
    Listed actual, listed;
    Disk disk, next_disk;
    const char *reported_image; /* by instance metadata */
    int64_t wipe_ms, done_ms, up_ms;
    bool will_fail;
    bool wipe_is_needless; /* nothing that could be seen was wrong with the disk or the VM */
    int wipes;
    int pinned_key;

    Quirk quirk;
    Flaw flaw_on_new, flaw_on_any; /* of the disks that it gets from now on */

    bool joined, silent, misregistered;
    Marks marks, saved_marks;
    int64_t joined_ms, heard_ms, slurmd_started_ms;
    int64_t job_ends_ms; /* of a user's job, or 0 */
    struct SimProbe *probe;
    int64_t busy_ms; /* when it last ran a job, unless it has since been touched or left open */
    int64_t job_started_ms;                      /* or 0 if the scheduler does not say */
    int idle_cores;                              /* beside that job, of SIM_CORES */
    int64_t warned_ms, signalled_ms, evicted_ms; /* that job, by a rollout */
    unsigned signals;
    bool their_drain, their_drain_shown, their_reservation;
    bool claimed; /* somebody else has had a mark on it */

    Remedy cured_by; /* while it is sick */
    int xid;         /* the latest fatal one of this boot, or 0 */
    bool was_sick;
    bool asked_for; /* a person has asked for its repair */
    bool reimage_asked, was_held, was_resumed;
    int64_t preempt_ms; /* when Azure will evict it, or 0 */
    int reboots, reports;

    int64_t made_ms;
    bool ordered;     /* by the daemon */
    bool unallocated; /* Azure had no room for it */
    bool configuring; /* its job waits for it to boot */
    bool unlisted;    /* in no partition */
} SimNode;

/* A job that has failed. */
typedef struct {
    char id[16];
    SimNode *node;
    const char *user;
    JobPhase phase;
    int restarts;
    bool no_requeue, avoids_node;
    int64_t ended_ms;
} SimJob;

/* One of a rollout's. */
typedef struct {
    char name[48];
    int64_t start_ms, end_ms; /* only a curfew has a start */
    uint64_t nodes;           /* a bit for each number */
} SimReservation;

typedef struct {
    unsigned seed;
    int nodes, sets; /* 4 and 1 by default */
    int budget;      /* 2 by default */
    int load;        /* the chance in percent, each second, that an open node gets a job */
    Pace pace;
    int64_t max_wait_ms, service_ms;
    bool asks_approval, separates;
    const char *waiver;
    int64_t soak_ms;
    Flaw flaw; /* of the new image */
    Reading reading;
    int64_t listing_lag_ms, listing_takes_ms;
    int64_t ending_ms; /* for which a job holds its node but is no longer listed */
    bool slurm_24;     /* it rewrites reasons, and takes a node back as soon as it answers */
    RepairPolicy policy;
    int64_t poll_ms; /* of Slurm and guests, in place of the defaults */
    bool stores_each_commit;
    GHashTable *counts; /* if given: what has happened → how often */

    bool managed; /* one set, of up to `nodes` */
    bool spot;
    int min_nodes;
    int64_t idle_ms; /* 5m by default */
} Setup;

typedef struct {
    Setup setup;
    GRand *rand;
    int64_t now_ms, next_second_ms;
    GPtrArray *nodes, *sets, *probes, *operations, *jobs, *reservations;
    int wide_job; /* the width of one that waits */
    int last_serial;

    /* A managed pool. */
    PoolScale scale;
    uint64_t retired; /* a bit for each number */
    int version;
    int queued;
    int64_t job_ms;
    int quota, stock; /* in VMs */
    Flaw boot_flaw;   /* of new VMs */
    int64_t names_lag_until_ms;
    bool hides_power, hides_vms; /* in listings */
    bool calls_go_unheard;       /* of the Resume and Suspend programs */
    int vms_made, resume_timeouts;
    int64_t called_ms, grown_ms; /* the latest such call, and the latest request for more VMs */

    /* Trouble. */
    Mishap disk_mishap, model_mishap;
    int disk_mishaps, model_mishaps; /* how many more writes meet it */
    int64_t slurm_away_until_ms, cloud_away_until_ms;
    int64_t daemon_away_until_ms; /* if it crashes before then */
    int crash_at_commit;          /* counted from 1; or EVERY_COMMIT */
    int crash_in_commit;          /* in which from now, so that nothing of it is stored */
    bool crash_loses_effects, refuses_reservations;
    int lost_replies, late_replies; /* to any kind of call: how many more */
    int late_requests;              /* likewise, of writes to the cloud */
    bool their_reason_is_listed;    /* in take_over_reasons */
    int64_t slurm_late_until_ms;
    int64_t clock_error_ms; /* of the wall clock on the daemon's host */

    struct Daemon *daemon;
    struct Storage *storage;
    World *world; /* the daemon's; a crash replaces it */
    int commits, crashes, disk_requests, checkups, deletions, growths;
    int removals; /* VMs that went while we meant to replace them, whoever was first */

    /* The judge's. */
    GString *journal;
    char *replay;      /* the command that repeats this run, or NULL; freed with it */
    bool all_is_sound; /* so no check may fail */
    bool breached, approved;
    int peak_unavailable;
    int64_t slurm_saved_ms, slurm_forgot_ms;
} Sim;

enum { EVERY_COMMIT = -1 };

Sim *sim_new(Setup setup);
void sim_free(Sim *sim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sim, sim_free)

/* Counted from 1, as in its name. */
SimNode *sim_node(const Sim *sim, int number);
PitStop *sim_stop(const Sim *sim, const SimNode *node);
int sim_count_on(const Sim *sim, const char *image);
int sim_wipes(const Sim *sim);
/* Whether it is in the reservation for an image; and its earliest curfew, or INT64_MAX. */
bool sim_is_set_apart(const Sim *sim, const SimNode *node);
int64_t sim_curfew_ms(const Sim *sim, const SimNode *node);
/* The end of the latest outage of any kind. */
int64_t sim_away_until_ms(const Sim *sim);
int sim_random(Sim *sim, int from, int to);

/* Time passes only in these. A wait that lasts two days is a breach. */
void sim_step(Sim *sim);
void sim_run(Sim *sim, int64_t duration_ms);
bool sim_may_wait(Sim *sim, int64_t since_ms, const char *what);
/* Breaches, saying what everything is waiting for. */
void sim_give_up(Sim *sim, const char *what);
#define SIM_AWAIT(sim, condition)                                                                  \
    for (int64_t since_ms = (sim)->now_ms;                                                         \
         !(condition) && sim_may_wait(sim, since_ms, #condition);)                                 \
    sim_step(sim)
/* The first node whose pit stop is at that step. */
SimNode *sim_await_step(Sim *sim, Step step);
/* Until the rollout has ended or needs a person. Judges what it has left, and gives its state. */
const char *sim_settle(Sim *sim);

/* What a person asks of the daemon. */
typedef bool Command(Rollout *rollout, const char *who, Pass *pass, Error **err);
void sim_upgrade(Sim *sim);
bool sim_command(Sim *sim, Command *command);
void sim_order_verify(Sim *sim, const SimNode *node);
void sim_reset_breaker(Sim *sim);
void sim_crash(Sim *sim, bool loses_effects);
void sim_reboot_host(Sim *sim);

/* What others do. */
void admin_drain(Sim *sim, SimNode *node);
void admin_resume(Sim *sim, SimNode *node);
void admin_reserve(Sim *sim, SimNode *node, bool reserved);
void admin_power_down(Sim *sim, SimNode *node);
/* Adds a VM to a managed pool's set. */
SimNode *power_make_vm(Sim *sim);
void slurm_forget(Sim *sim);
SimNode *cloud_add(Sim *sim, SimSet *set);
void cloud_delete(Sim *sim, SimNode *node);
/* With the notice that a Spot VM gets. */
void cloud_evict(Sim *sim, SimNode *node);
void node_sicken(Sim *sim, SimNode *node, Remedy cured_by);
void node_log_xid(Sim *sim, SimNode *node);
SimJob *job_fail(Sim *sim, SimNode *node, const char *user);
void guest_hang(Sim *sim, SimNode *node, int64_t duration_ms);
/* A NULL image changes some other setting. */
void cloud_change_model(Sim *sim, SimSet *set, const char *image);

void sim_log(Sim *sim, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `what` is copied. */
void sim_count(const Sim *sim, const char *what);

/* The safety rules, numbered as in docs/architecture.md. */
typedef enum {
    RULE_NONE, /* some other promise */
    RULE_JOBS,
    RULE_VERIFIED,
    RULE_VMS,
    RULE_BUDGET,
    RULE_MARKS,
    RULE_CRASHES,
    RULE_ENDS,
    RULE_IDENTITY,
} Rule;

/* Fails the test, with the end of the journal. */
void judge_breach(Sim *sim, Rule rule, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define sim_breach(sim, ...) judge_breach(sim, RULE_NONE, __VA_ARGS__)

#define assert_settles(sim, state) g_assert_cmpstr(sim_settle(sim), ==, state)
