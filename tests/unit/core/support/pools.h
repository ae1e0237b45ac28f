/* pools.h - words for tests of managed pools */
#pragma once

#include "core/scale.h"
#include "repairs.h"

/* A pool whose nodes are all powered down, and which the daemon has seen. */
Sim *managed(Setup setup);
/* Jobs for one node each. They all take the time that was given last. */
void submit(Sim *sim, int count, int64_t duration_ms);
/* Takes the node's name from the pool; or gives it back. Each is a new version of the definition.
 */
void retire(Sim *sim, int number);
void restore(Sim *sim, int number);

int count_vms(const Sim *sim);
/* Those that Slurm has up, with a VM behind them. */
int count_up(const Sim *sim);
bool queue_is_empty(const Sim *sim);
Supply *supply(const Sim *sim);
/* Until every job has run and nothing moves. Then only the VMs that the pool keeps may be left, and
 * no mark of ours. */
void pool_settle(Sim *sim);
/* The same, and a breach ends the test. */
void wind_down(Sim *sim);
