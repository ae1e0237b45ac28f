/* pitstop_steps.h - shared by the files that make up the pit stop; for nobody else */
#pragma once

#include "core/pitstop.h"

typedef struct {
    PitStop *stop;
    Pass *pass;
    const Timing *timing;
    Machine *machine;
    const Node *node; /* NULL while the scheduler does not list it */
} Scene;

void stop_enter(PitStop *stop, Pass *pass, Step step, const char *format, ...) G_GNUC_PRINTF(4, 5);
void stop_conclude(PitStop *stop, Pass *pass, StopOutcome outcome, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Whether something observed at that time came after the step's deadline. */
bool scene_overdue(const Scene *scene, int64_t observed_ms);
/* Whether a trouble that was observed at that time has lasted so long. */
bool scene_troubled_for(const Scene *scene, int64_t observed_ms, int64_t duration_ms);
/* Whether the guest has not answered for a while, since one visit may just have been lost. It is to
 * be shown every answer of a step. */
bool scene_stays_silent(const Scene *scene, const Guest *guest);

/* pitstop_prepare.c: up to the wipe */
void step_closing(Scene *scene);
void step_baseline(Scene *scene);
void step_rehearsing(Scene *scene);
void step_queued(Scene *scene);
void step_leaving(Scene *scene);

/* pitstop_verify.c: after it */
void step_booting(Scene *scene);
void step_checking(Scene *scene);
void step_registering(Scene *scene);
void step_probing(Scene *scene);
ProbeState scene_probe(Scene *scene);
/* Whether the last request has had time to show, and the cloud is no longer at work on it. */
bool scene_request_is_spent(Scene *scene, int64_t observed_ms);
/* Queues it once more, or fails it. */
void scene_try_again(Scene *scene, const char *why);

/* pitstop_repair.c */
void stop_begin_repair(Scene *scene);
/* False once the guest is to be judged as any other. */
bool stop_awaits_reboot(Scene *scene, const Guest *guest);
void step_removing(Scene *scene);
/* A check has failed: climbs, or holds. */
void stop_end_repair(Scene *scene);
