/* recovery.h - going on from a journal that the world has left behind
 *
 * After a restore the rows may say that a disk is about to be wiped, that a model is locked or that
 * a pool has two VMs, and none of it need be so. No such intent is ever taken up again. Instead:
 *
 * - Whatever was under way is ended where it stands.
 * - A node that bears a closure of ours, known or not, is held with that closure until a person
 *   resumes it, which verifies it. Our other reservations and our test jobs go.
 * - A VM that serves one of a managed pool's nodes gets a berth. No other is used or deleted.
 *
 * Both passes can be repeated. For a managed cluster, World.addresses must have been filled.
 */
#pragma once

#include "core/pass.h"

/* Whether Slurm has been seen, and every scale set either seen or found not to exist. */
bool recovery_sees_all(const World *world);
/* Then appends sentences: what the two passes would do, and what makes it unsafe to go on. */
void recovery_survey(const World *world, json_t *changes, json_t *obstacles);
/* The same, as far as the journal alone can tell. */
void recovery_survey_journal(const World *world, json_t *changes, json_t *obstacles);

/* What a managed cluster's restored definition says of its heads. */
typedef struct {
    const char *scheduler_image, *login_image;
    int login_max;
} HeadTerms;

/* Appends an obstacle for each head that would be replaced or deleted to meet them. */
void recovery_survey_heads(const Estate *estate, const HeadTerms *terms, json_t *obstacles);

void recovery_forget(Pass *pass);
/* Once that has been stored. True if it has asked Slurm for something. */
bool recovery_take_over(Pass *pass, const char *who);

/* The highest row id that a mark in Slurm bears. */
int64_t recovery_highest_id(const World *world);
