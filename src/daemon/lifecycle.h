/* lifecycle.h - the beginning and the end of a managed cluster's record
 *
 * These only store what is wanted. The builder brings it about.
 */
#pragma once

#include "daemon/preflight.h"

/* Makes the daemon's key and stores the cluster, as Creating. Does not wait. */
Cluster *lifecycle_begin(Daemon *daemon, const Preflight *preflight, const char *who,
                         const char *path, Error **err);

typedef struct {
    const char *who;
    bool force; /* do not wait for jobs */
    bool erase; /* delete the record afterwards */
} Termination;

/* In any state, and as often as anyone likes. Does not wait. */
void lifecycle_terminate(Cluster *cluster, const Termination *order);

/* For the builder, from the loop: forgets a terminated cluster, once nobody is using it. */
void lifecycle_erase(Cluster *cluster);

/* What outlasts termination, or has: [{"kind","name","id","costs","note"}]. */
json_t *lifecycle_remains(const Cluster *cluster);
/* {"name","state","why","remedy","done","stalled","version","upgrade","upgrades","remains"} */
json_t *lifecycle_progress(const Cluster *cluster);
