/* Beside CycleCloud. */
#include "cli/cli.h"

const Command CYCLECLOUD_COMMANDS[] = {
    {0},
};
