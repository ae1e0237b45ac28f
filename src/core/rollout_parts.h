/* rollout_parts.h - shared by the files that make up the rollout; for nobody else */
#pragma once

#include "core/rollout.h"

/* rollout.c */
void rollout_enter(Rollout *rollout, Pass *pass, Phase phase, const char *why);
void rollout_halt(Rollout *rollout, Pass *pass, Halt halt, const char *trouble);
void rollout_turn_round(Rollout *rollout, Pass *pass, bool by_fault, const char *trouble);
void rollout_prove(Rollout *rollout, Pass *pass, const char *who);
bool rollout_owns(const Rollout *rollout, const PitStop *stop);
/* How many of its pit stops have yet to be reopened or held. */
int rollout_working(const Rollout *rollout, const World *world);

/* rollout_members.c */
void members_enrol(Rollout *rollout, Pass *pass);
void members_follow(Rollout *rollout, Pass *pass);
/* Gives skipped members another turn. */
void members_reconsider(Rollout *rollout, const World *world);
void members_close_arrivals(Rollout *rollout, Pass *pass);
/* Names those that could not be closed, now that nobody will try again. */
void members_tell_of_unproven(const Rollout *rollout, Pass *pass);
int members_in_state(const Rollout *rollout, const World *world, MemberState state);

typedef struct {
    int started;
    int remaining; /* could start now or later, and have not */
} Admission;

/* Starts up to `most` pit stops, with no more nodes closed than the budget, for members that are in
 * `state`. If `most` is INT_MAX, the pace decides instead. */
Admission members_admit(Rollout *rollout, Pass *pass, MemberState state, int most);

/* rollout_pace.c */
/* Gives closed nodes their places or reopens them, and returns a move for each of these open
 * machines, for g_free(). *overdrawn is how many more places are taken than there are. */
PaceNode *rollout_pace(Rollout *rollout, Pass *pass, const GPtrArray *candidates, int *overdrawn);
/* Reopens what the pace had closed, for when it no longer decides. */
void rollout_drop_unplaced(Rollout *rollout, const World *world);
/* Whether the hours let a canary or a growing wave begin. If not, reopens what still waits. */
bool rollout_keep_hours(Rollout *rollout, Pass *pass);
/* Watches the deadline; and until the pace decides, sets the curfews that it or a window needs. */
void rollout_look_ahead(Rollout *rollout, Pass *pass);
void rollout_account(Rollout *rollout, Pass *pass);

/* rollout_canary.c */
void canary_run_pair(Rollout *rollout, Pass *pass);
void canary_next(Rollout *rollout, Pass *pass);
void canary_soak(Rollout *rollout, Pass *pass);

/* rollout_reserve.c */
void reservations_keep(Rollout *rollout, Pass *pass);

/* rollout_evict.c */
void evictions_next(Rollout *rollout, Pass *pass);
bool evictions_are_over(const Rollout *rollout);
/* As job_ends_by_ms(), but sooner if the job is to be requeued. */
int64_t evictions_end_ms(const Rollout *rollout, const Job *job, int64_t now_ms);
