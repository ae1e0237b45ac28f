/* Keys, users and Slurm's configuration. */
#include "daemon/api.h"

const Route CONFIGURE_ROUTES[] = {
    {0},
};
