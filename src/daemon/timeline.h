/* timeline.h - what each node of an upgrade did, and when
 *
 * Steps come from the journal. Jobs are those seen in Slurm's snapshots while the upgrade is under
 * way; they are kept in memory only, so a restart of the daemon forgets the ones that have ended.
 */
#pragma once

#include "daemon/api.h"

typedef struct Timelines Timelines;

Timelines *timelines_new(Daemon *daemon);
void timelines_free(Timelines *timelines);

Handler api_upgrade_timeline;
