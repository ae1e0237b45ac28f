/* Creating, changing and ending a managed cluster. */
#include "cli/cli.h"

const Command LIFECYCLE_COMMANDS[] = {
    {0},
};
