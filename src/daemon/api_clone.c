/* A file for another cluster of the same shape. */
#include "daemon/api.h"

const Route CLONE_ROUTES[] = {
    {0},
};
