/* observe.h - keeping a cluster's World up to date
 *
 * One Slurm snapshot for the cluster, and one model and one listing for each scale set: when a
 * pass or a task asks, and otherwise at intervals. Writes to Slurm travel with the next snapshot,
 * so a snapshot is current unless writes are waiting for it to end.
 */
#pragma once

#include "daemon/cluster.h"

/* Starts whichever observations are due. */
void observe(Cluster *cluster);

/* The exchange that writes to Slurm are to be added to. */
SlurmExchange *observe_slurm_writes(Cluster *cluster);

/* From a task: waits until everything has been tried once more, but no longer than `patience_ms`.
 * With `thorough`, host names are resolved again too. False if patience ran out. */
bool observe_afresh(Cluster *cluster, bool thorough, int64_t patience_ms);
/* The same, for those who cannot go on without a whole and fresh picture. */
bool observe_thoroughly(Cluster *cluster, Error **err);

/* The first error among the latest observations, or NULL. */
const Error *observe_error(const Cluster *cluster);

/* A hook's word that a job has ended on these nodes. */
void observe_job_ended(Cluster *cluster, const char *nodes, bool failed);

/* Slurm's word that it has begun to power nodes up or down. */
void observe_power_call(Cluster *cluster);

/* For other observers. `done` gets the cluster as its argument. */
void observe_run_on_scheduler(Cluster *cluster, GBytes *script, SshFn *done);
bool look_is_due(const Look *look, int64_t interval_ms, int64_t pause_ms, int64_t now_ms);
void look_begin(Look *look);
void look_end(Cluster *cluster, Look *look, Error **slot, const Error *err);
