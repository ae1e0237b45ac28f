/* recovery_parts.h - what the world says of a restored journal */
#pragma once

#include "core/recovery.h"

/* Our marks, known by their form alone. The first gives the id of the pit stop that has closed the
 * node, or 0. */
int64_t mark_closure_id(const Node *node);
bool mark_is_a_rollouts(const Reservation *reservation);
bool mark_closes_cluster(const World *world);

/* The only rows that may stay: a hold asks for nothing but to stay closed, and a berth that is up
 * for nothing at all. */
bool stop_still_holds(const World *world, const PitStop *stop);
bool berth_still_stands(const World *world, const Berth *berth);
/* The node of its managed pool that it serves, or NULL. */
const Node *machine_serves(const World *world, const Machine *machine);
/* The cloud has said that there is no such scale set. */
bool set_has_gone(const SetView *set);
