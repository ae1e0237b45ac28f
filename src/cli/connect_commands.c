/* Logging in. */
#include "cli/cli.h"

const Command CONNECT_COMMANDS[] = {
    {0},
};
