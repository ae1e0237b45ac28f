/* shelter.h - working beside an autoscaler that is not ours
 *
 * On such a cluster Slurm's power saving makes and deletes the VMs. Three things follow:
 *
 * - It would delete a closed node's VM. So a node is excepted from power saving before it is
 *   closed, and until its pit stop has retired. Only exceptions that we made are taken back.
 * - It may make a VM while the model names an unproven image, and have a job waiting for it. So
 *   nodes without a VM stand behind a gate, a fence that they share, before the model is written.
 * - A VM in place of one that a repair has deleted is its to make. We switch the node off and on.
 *
 * As with a closure, each pass states what it wants and mends what it finds.
 */
#pragma once

#include "core/pass.h"

/* Where World.refusals has Slurm's refusal of an exception. */
#define SHELTER_SUBJECT "power saving"

/* There is one for as long as it has anything in it. */
struct Shelter {
    Row row;
    char **nodes; /* that we have excepted, or are about to */
    char *gate;   /* its reservation, from before it is made until it is gone */
    char **switched_off, **switched_on; /* nodes being replaced, that have been seen so */

    /* Not stored. */
    unsigned asked; /* a hash of the exceptions that were last asked for or taken back */
    int64_t asked_ms;
};

extern const RowType SHELTER_ROW;

/* Before the pit stops. */
void shelter_claim_gate(World *world);
/* After everything that can begin a pit stop or an update. */
void shelter_next(Pass *pass);

/* Why the set's model may not name the image yet, or NULL. For g_free(). */
char *shelter_model_obstacle(const Pass *pass, const SetView *set, const char *image);

/* Takes back everything, for a release. */
void shelter_abandon(Pass *pass);
