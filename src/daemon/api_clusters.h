/* api_clusters.h - a cluster's pools and nodes, as `cluster show` and an adoption give them */
#pragma once

#include "daemon/api.h"

json_t *cluster_to_json(const Cluster *cluster);
