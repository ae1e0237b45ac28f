/* What a cluster costs, and committed plans. */
#include "cli/cli.h"

const Command COST_COMMANDS[] = {
    {0},
};
