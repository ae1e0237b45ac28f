/* Creating, changing and ending a managed cluster. */
#include "daemon/api.h"

const Route LIFECYCLE_ROUTES[] = {
    {0},
};
