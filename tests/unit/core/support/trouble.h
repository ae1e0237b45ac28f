/* trouble.h - everything that can befall a simulated cluster, at random
 *
 * Each draws on the model's own generator, and counts what it did.
 */
#pragma once

#include "sim.h"

/* Something that says nothing against any image or node. */
void trouble_annoy(Sim *sim);
/* Anything at all. */
void trouble_disturb(Sim *sim);
/* Ends what would last for ever: shortages, flaws of new disks, and mishaps that lie in wait. */
void trouble_cease(Sim *sim);

/* Whether `pitcrew upgrade start` makes sense now. */
bool trouble_may_upgrade(const Sim *sim);

/* The name under which that kind is counted; NULL past the last. */
const char *trouble_name(unsigned index);
