/* paces.h - one plan's forecast under each pace, side by side */
#pragma once

#include "daemon/plan.h"

/* From a task: {PACE: forecast, or null}. The nodes are not visited again. */
json_t *paces_compare(const Plan *plan);
