/* complete.h - what may come next on a command line, for the scripts in packaging/completion */
#pragma once

#include "cli/cli.h"

/* Every option that the command takes, and an empty one. For g_free(). */
typedef GOptionEntry *FlagsFn(const Command *command);

/* `words` follow "pitcrew", and the last is the one being typed. Prints what that may become, one
 * to a line. False means that a file's name goes there, which is left to the shell. */
bool complete(const GPtrArray *commands, FlagsFn *flags_of, char **words);
