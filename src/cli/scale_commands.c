/* Scaling and draining. */
#include "cli/cli.h"

const Command SCALE_COMMANDS[] = {
    {0},
};
