/* CycleCloud projects. */
#include "cli/cli.h"

const Command PROJECT_COMMANDS[] = {
    {0},
};
