/* Scaling, draining and the queue. */
#include "daemon/api.h"

const Route SCALE_ROUTES[] = {
    {0},
};
