/* drain.h - a person's closing of a node, until they say otherwise
 *
 * It is a pit stop that is held from the start. So it is safe from power saving, is mended if Slurm
 * forgets it, and is passed over by upgrades. Like a fault, it takes no place in the budget. A
 * person ends it as any other hold, or by asking for a repair.
 */
#pragma once

#include "core/pass.h"

bool drain_may_begin(const World *world, const Machine *machine, Error **err);
/* Only if it may. `reason` may be NULL. */
void drain_begin(Pass *pass, const Machine *machine, const char *who, const char *reason);
