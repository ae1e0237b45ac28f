/* align.h - giving a CycleCloud node array the image that its pool runs
 *
 *   importing → adding → testing → removing → aligned
 *       ↓          ↓                   ↓
 *       └──────────┴───→ reverting ←───┘ → reverted
 *
 * Without a test it goes from importing to aligned. Any stage that outlasts its deadline ends it as
 * failed. The record is stored before each request, and every stage looks before it acts, so a new
 * daemon simply takes the next step. The test node has a name that Slurm does not know, so it can
 * never hold a job.
 *
 * The record: {"state","why","pool","array","from","to","edit" (as align_edit(); absent
 * if there is nothing to import or revert),"test","node","folder","failure","started","ended"}.
 */
#pragma once

#include "daemon/cluster.h"

/* Why we cannot import the cluster again, or NULL. */
const char *align_obstacle(const Cluster *cluster);
/* From a task, if there is no obstacle: image_edit_plan(), with the template's "section". `kept`
 * may be NULL. */
json_t *align_edit(Cluster *cluster, const json_t *status, const PoolSpec *pool, const char *image,
                   json_t **kept, Error **err);

/* From a task. The record to be, with "changes", "warnings" and "needless"; or, if a person must do
 * it, "commands". *kept is what to back up, which may hold secrets. */
json_t *align_plan(Cluster *cluster, const PoolSpec *pool, bool test, bool by_hand, json_t **kept,
                   Error **err);
/* Backs up, and stores the record. */
bool align_begin(Cluster *cluster, json_t *plan, const json_t *kept, Error **err);

/* The latest, or NULL. */
json_t *align_record(const Cluster *cluster);
bool align_is_under_way(const Cluster *cluster);
/* From a task. False if none is under way. */
bool align_step(Cluster *cluster);
/* Ends one that is under way as failed, and asks nothing of CycleCloud. No step may be running. */
void align_give_up(Cluster *cluster, const char *cause);
