/* Commands that write cluster files. */
#include "cli/cli.h"

const Command FILE_COMMANDS[] = {
    {0},
};
