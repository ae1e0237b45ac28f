/* Upgrading and restarting the scheduler and the login nodes. */
#include "cli/cli.h"

const Command HEAD_COMMANDS[] = {
    {0},
};
