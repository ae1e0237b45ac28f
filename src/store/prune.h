/* prune.h - forgetting old history, a little at a time
 *
 * What goes is events and retired rows, with the host keys of VMs that those rows saw go. What
 * stays is the record of every upgrade: its rows, and all its cluster's events while it lasted.
 * So does each cluster's highest id, and everything that is no history: definitions and ledgers.
 */
#pragma once

#include "store/store.h"

enum { PRUNE_BATCH = 500 };

typedef struct Sweep Sweep;

/* For all that was written before that time. */
Sweep *sweep_new(Store *store, int64_t before_ms);
void sweep_free(Sweep *sweep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sweep, sweep_free)

/* In a transaction: looks at up to PRUNE_BATCH entries. False once there are no more. */
bool sweep_step(Sweep *sweep);

/* Whether an upgrade of the cluster was under way then, or whether that cannot be told. */
bool sweep_spares(Sweep *sweep, const char *cluster, int64_t time_ms);
