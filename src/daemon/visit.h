/* visit.h - running the agent on a node
 *
 * In a managed cluster, a visit with checks also brings the machine its kit, if it lacks that, and
 * starts its set-up. So a new VM and a new disk need nothing but to be visited until they pass.
 */
#pragma once

#include "daemon/cluster.h"

enum {
    WITH_DISK_REPORT = 1 << 16,
    WITH_HOOK_SETTINGS = 1 << 18, /* with checks: leave on the node what its Epilog needs */
    WITH_KIT = 1 << 19,           /* even without checks */
    WITHOUT_INSTALLING =
        1 << 17, /* ERR_NOT_FOUND then means SSH and sudo work, but no agent is there */
};

typedef struct {
    unsigned flags;
    const char *image;  /* that it should be running: chooses the cluster file's kernel */
    const char *kernel; /* overrides that */
    char *const *mounts;
} Visit;

/* Takes the guest, which is never NULL. */
typedef void VisitFn(Cluster *cluster, const char *vm_id, Guest *guest, void *arg);
void visit(Cluster *cluster, const Machine *machine, const Visit *request, VisitFn *done,
           void *arg);
/* The same for the scheduler or a login node of a managed cluster. */
void visit_head(Cluster *cluster, const char *vm_id, const char *address, unsigned flags,
                VisitFn *done, void *arg);

/* From a task: visits each VM that is still there, unless we are replacing its disk, and adds its
 * Guest to the table. */
GHashTable *survey_new(void);
void survey_take(Cluster *cluster, GHashTable *guests, char *const *vm_ids, unsigned flags);
/* The same, for every VM that is running. */
void survey_running(Cluster *cluster, GHashTable *guests, unsigned flags);

/* The agent's bundle of logs, as the outcome's output. */
void visit_for_logs(Cluster *cluster, const Machine *machine, unsigned flags, SshFn *done,
                    void *arg);
/* Removes all that we have put on the node. Exit status 0 means that it was seen to be gone. */
void visit_to_clean_up(Cluster *cluster, const Machine *machine, SshFn *done, void *arg);
