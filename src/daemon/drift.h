/* drift.h - whether a pool's definition, its scale sets' models and its guests name one image
 *
 * Under CycleCloud the definition is the node array's image. Where that cannot be known, it is
 * presumed to be what it was when we last could tell, so that an upgrade leaves drift showing until
 * somebody says otherwise. Both functions are for tasks.
 */
#pragma once

#include "daemon/cluster.h"

/* {"drifted","pools":[{"name","drifted","definition":{"image","source","named","doubt"},"models",
 * "guests","unconfirmed","remedy"}]}. With a NULL survey, Azure's word stands for the guests'. */
json_t *drift_report(Cluster *cluster, GHashTable *survey, Error **err);

/* Tells people once of each way in which a pool has drifted. An upgrade's own drift is no news
 * until it has ended. */
void drift_watch(Cluster *cluster);
