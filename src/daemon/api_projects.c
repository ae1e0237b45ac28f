/* CycleCloud projects. */
#include "daemon/api.h"

const Route PROJECT_ROUTES[] = {
    {0},
};
