/* Keys, users and Slurm's configuration. */
#include "cli/cli.h"

const Command CONFIGURE_COMMANDS[] = {
    {0},
};
