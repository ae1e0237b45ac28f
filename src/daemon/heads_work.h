/* heads_work.h - the task that heads.h describes; for heads.c only */
#pragma once

#include "daemon/cluster.h"

void heads_work_if_wanted(Cluster *cluster);
