/* state_commands.h - pitcrew backup, restore and cluster recover */
#pragma once

#include "cli/cli.h"

extern const Command STATE_COMMANDS[];
