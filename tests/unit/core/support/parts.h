/* parts.h - shared by the files that make up the model; not for tests */
#pragma once

#include "sim.h"

#define THEIR_REASON "bad fan"

/* A node that somebody else has made takes jobs until we have seen it and closed it. */
#define ARRIVAL_GRACE_MS (10 * MINUTE_MS)

#define DAEMON_BOOT_ID "boot-of-daemon"
#define SCHEDULER_BOOT_ID "boot-of-scheduler"

/* scheduler.c */
void slurm_tick(Sim *sim);
/* NULL, or why it is refused. */
const char *slurm_write(Sim *sim, const Effect *effect);
Snapshot *slurm_snapshot(Sim *sim);
bool slurm_is_fenced(const Marks *marks);
SimNode *slurm_node_named(const Sim *sim, const char *name);

/* power.c */
void power_lay_out(Sim *sim);
void power_tick(Sim *sim);
const char *power_write(Sim *sim, const Effect *effect);
void power_show(const SimNode *node, Node *shown);
/* Whether the scheduler hears its slurmd. */
bool power_accepts(Sim *sim, SimNode *node);
void power_admit(Sim *sim, SimNode *vm);
/* The refusal, or NULL. *failure is set if the operation is to fail. */
Error *power_grow(Sim *sim, SimSet *set, int capacity, const char **failure);
void judge_removal(Sim *sim, const SimNode *vm);

/* reservations.c */
const char *reservations_write(Sim *sim, const Effect *effect);
void reservations_show(const Sim *sim, Snapshot *snapshot);
void judge_sides(Sim *sim, const SimNode *node);

/* cloud.c */
void cloud_tick(Sim *sim);
ScaleSet *cloud_model(const Sim *sim, const SimSet *set);
GPtrArray *cloud_listing(const Sim *sim, const SimSet *set);
Reply cloud_write(Sim *sim, SimSet *set, const Effect *effect);
Reply cloud_poll(const Sim *sim, const char *ticket);
bool guest_is_up(const Sim *sim, const SimNode *node);
Guest *guest_visit(Sim *sim, SimNode *node, unsigned flags);

/* sickness.c */
/* Whether anything has ever been wrong with it that a repair could be meant for. */
bool node_is_troubled(const SimNode *node);
void node_treat(SimNode *node, Remedy remedy);
void sickness_announce(const Sim *sim, const SimNode *node, json_t *report);
void sickness_check(const Sim *sim, const SimNode *node, json_t *report);
void cloud_restart(Sim *sim, SimNode *node, int64_t done_ms);
int cloud_capacity(const Sim *sim, const SimSet *set);
void cloud_resize(Sim *sim, SimSet *set, int capacity);
Reply cloud_report(Sim *sim, SimNode *node);
JobReport *slurm_inquire(Sim *sim, const Pass *writes);

/* daemon.c */
void daemon_start(Sim *sim);
void daemon_free(Sim *sim);
int64_t daemon_next_ms(const Sim *sim);
void daemon_step(Sim *sim);
bool daemon_sees_all(const Sim *sim);
void daemon_hear_power_call(Sim *sim);
Pass *daemon_begin(Sim *sim);
void daemon_commit(Sim *sim, Pass *pass);

/* storage.c */
typedef struct Storage Storage;
Storage *storage_new(void);
void storage_free(Storage *storage);
void storage_commit(Sim *sim, const GPtrArray *rows);
void storage_load(Sim *sim);

/* judge.c */
void judge_host_key(Sim *sim, const SimNode *node, int key);
void judge_job_end(Sim *sim, const SimNode *node);
void judge_request(Sim *sim, const SimNode *node);
void judge_model_write(Sim *sim, const SimSet *set);
void judge_wipe(Sim *sim, const SimNode *node);
void judge_user_job(Sim *sim, const SimNode *node);
void judge_drain_write(Sim *sim, const SimNode *node);
void judge_note(Sim *sim, const Effect *note);
void judge_tick(Sim *sim);
void judge_rest(Sim *sim);
