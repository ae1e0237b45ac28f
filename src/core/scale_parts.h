/* scale_parts.h - shared by the files that make up autoscaling; for nobody else */
#pragma once

#include "core/pitstop.h"
#include "core/scale.h"

/* One managed scale set, in one pass. */
typedef struct {
    Pass *pass;
    World *world;
    SetView *set;
    Supply *supply;
    GPtrArray *berths; /* borrowed, oldest first */
    GHashTable *names; /* that its nodes may have; none while it is being emptied */
} Yard;

/* scale.c */
/* Powered down, or past the point at which the scheduler would give it a job. */
bool node_is_off(const Node *node);
/* Out of service for a reason that is neither ours nor the scheduler's own. */
bool node_is_claimed(const Node *node);
/* Adds the node to a write of this kind, so that a thousand take one command. */
void yard_write(Yard *yard, EffectKind kind, const Node *node, const char *text);
/* Sets it down and powers it down, unless somebody else has closed it. */
void yard_give_up(Yard *yard, const Node *node, const char *reason);
/* The pit stop that keeps this node closed, whatever has become of its VM; or NULL. */
PitStop *yard_stop(const Yard *yard, const char *node);

/* scale_berth.c */
Berth *berth_new(Pass *pass, const SetView *set, const char *node);
void berth_enter(Berth *berth, Pass *pass, BerthStep step, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* Frees its name, and gives up whatever VM it has or will get. */
void berth_let_go(Berth *berth, Pass *pass, const char *why);
/* Whether listings have shown, for long enough, that its VM has gone or is not running. */
bool berth_has_lost_vm(Berth *berth, Yard *yard);
const char *yard_loss(const Yard *yard, const Berth *berth);
/* True if it has lost its VM, and so been let go. */
bool berth_mourn(Berth *berth, Yard *yard, const Node *node);
void berth_next(Berth *berth, Yard *yard);

/* scale_down.c */
void berth_close(Berth *berth, Yard *yard, const Node *node);
void berth_stop(Berth *berth, Yard *yard, const Node *node);

/* scale_boot.c */
/* Gives new instances to the berths that were ordered, and takes note of any others. */
void boot_bind(Yard *yard);
void boot_next(Berth *berth, Yard *yard);

/* scale_supply.c */
Supply *supply_of(Pass *pass, const SetView *set);
void supply_next(Yard *yard);
/* Each halts the pool for a while, and then the berth is let go. */
void supply_fall_short(Supply *supply, Pass *pass, Berth *berth, const char *refusal);
void supply_lose(Supply *supply, Pass *pass, Berth *berth, const char *reason);
void supply_fail_boot(Supply *supply, Pass *pass, Berth *berth, const char *check,
                      const char *detail);
void supply_succeed(Supply *supply, Pass *pass, const Berth *berth);
