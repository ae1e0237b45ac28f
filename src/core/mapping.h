/* mapping.h - which scheduler node is which VM
 *
 * The address decides, since that is where the scheduler sends jobs. Names can only contradict
 * it: when they do, or when two nodes claim one VM, the machine gets no node and an `ambiguity`.
 *
 * In a managed pool we gave each VM its name, so its berth says.
 */
#pragma once

#include "core/world.h"

void mapping_join(World *world);
void mapping_follow_berth(const World *world, Machine *machine);

/* The literal address that the scheduler reaches the node at, or NULL. */
const char *mapping_address(const World *world, const Node *node);
