/* tipoff.h - an early look at Slurm when its log says that a node has changed
 *
 * The log is followed only while somebody reads the event stream. A line is a hint and no more:
 * what is shown comes from the snapshot. After a short burst, hints add at most one look in each
 * `slurm_poll`, so however busy the log is, slurmctld is asked at most twice as often.
 */
#pragma once

#include "daemon/feed.h"

typedef struct Tipoffs Tipoffs;

Tipoffs *tipoffs_new(Daemon *daemon, const Feed *feed);
void tipoffs_free(Tipoffs *tipoffs);

/* The feed has a new reader. */
void tipoffs_begin(Tipoffs *tipoffs);
