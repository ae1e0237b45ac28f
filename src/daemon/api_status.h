/* api_status.h - where a cluster stands */
#pragma once

#include "daemon/cluster.h"

/* As JSON. Nothing in it depends on the clock, so it changes only with the cluster. `stale` says
 * that fresher observations were waited for in vain. */
GBytes *status_text(Cluster *cluster, bool stale);
