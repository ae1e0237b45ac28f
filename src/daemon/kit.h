/* kit.h - keeping a managed cluster's machines as its definition says
 *
 * A kit is all that one machine should have, in the form that agent/setup.h describes. Nothing is
 * stored of which machine has which: each says so when asked, so after a restart all are asked.
 *
 * Every function accepts an adopted cluster, which has no kits, and then does nothing or agrees.
 */
#pragma once

#include "daemon/daemon.h"
#include "spec/spec.h"

typedef struct Kits Kits;

Kits *kits_open(Cluster *cluster);
/* Only after the cluster's Ssh has been freed. */
void kits_close(Kits *kits);

/* At every tick, in every state: sends its kit to each head and running node that lacks it. The
 * scheduler goes first. Notices by itself that the Spec, the heads or the nodes have changed. */
void kits_tend(Cluster *cluster);

/* From a task, before a definition is stored: uploads the projects that it names by folder, pins
 * those that name no version, chooses its users' UIDs and checks its Slurm configuration. Appends
 * what it does, or would do, to `changes`. */
bool kits_prepare(Daemon *daemon, const Spec *spec, bool dry_run, json_t *changes, Error **err);
/* From a task: stores a project's folder. Gives its record, as in project/locker.h, with
 * "warnings". */
json_t *kits_upload(Daemon *daemon, const char *folder, const char *who, bool dry_run, Error **err);
/* After a cluster is deleted: removes its munge key. */
void kits_forget(Daemon *daemon, const char *cluster_name);

/* Whether every head in the estate is set up, and slurmctld runs. If not, the error names the head:
 * ERR_TRANSIENT with what it is doing, or ERR_FAILED once set-up has failed or it has been out of
 * reach for timing.boot_timeout. A failed set-up is tried five times in all. */
bool kits_heads_ready(const Cluster *cluster, Error **err);
/* After a restore: the Slurm configuration that is stored as accepted may lack nodes that run now,
 * so only the scheduler has a kit until it has been set up again. Durable. */
void kits_distrust(Cluster *cluster);
/* Forgets all failures and tries again at once. */
void kits_retry(Cluster *cluster);

/* Whether a new node's name resolves to its address on the scheduler, the login nodes and the other
 * nodes. A login node or peer that does not answer holds nobody up. */
bool kits_name_is_known(const Cluster *cluster, const Machine *machine);

/* From a task: sends a head its kit, waits until set-up has ended, and runs the checks. Never NULL;
 * Guest.error if it does not answer, as one that is still booting does not. With WITH_ANY_HOST_KEY
 * the key that it presents is pinned, once it has said that it is that VM. WITH_NEW_DISK_ID is as
 * for a node. Without WITH_CHECKS it is only asked who it is. */
Guest *kits_visit_head(Cluster *cluster, const char *vm_id, unsigned flags);

/* [{"name","role","state":"waiting|setting up|ready|failed|unreachable","detail","remedy",
 * "in_service","stages":[{"name","ms"}]}] for
 * the heads and the nodes that run. */
json_t *kits_status(const Cluster *cluster);
