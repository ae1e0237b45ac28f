/* agents.h - the static agents that we have to give, one for each CPU architecture
 *
 * They are read once, at the start, so that a package's upgrade cannot change what a running
 * daemon sends. An agent's architecture is what its ELF header says, whatever its file is called.
 */
#pragma once

#include "common/error.h"

typedef struct {
    const char *machine; /* as `uname -m` has it */
    GBytes *program;
    char *hash; /* SHA-256 */
} Agent;

/* Of Agent: pitcrew-agent in the programs' folder, which must be there, and then each
 * ../lib/pitcrew/pitcrew-agent-MACHINE. NULL stands for the folder of the running program. */
GPtrArray *agents_load(const char *folder, Error **err);

/* The one for a machine. `host` is for the error, which says how to get what is lacking. */
const Agent *agents_choose(const GPtrArray *agents, const char *machine, const char *host,
                           Error **err);
