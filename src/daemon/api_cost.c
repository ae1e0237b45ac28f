/* What a cluster costs, and committed plans. */
#include "daemon/api.h"

const Route COST_ROUTES[] = {
    {0},
};
