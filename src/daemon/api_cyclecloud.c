/* Beside CycleCloud. */
#include "daemon/api.h"

const Route CYCLECLOUD_ROUTES[] = {
    {0},
};
