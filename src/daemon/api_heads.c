/* Upgrading and restarting the scheduler and the login nodes. */
#include "daemon/api.h"

const Route HEAD_ROUTES[] = {
    {0},
};
