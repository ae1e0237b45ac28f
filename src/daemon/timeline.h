/* timeline.h - what each node of an upgrade did, and when
 *
 * Steps come from the journal. Jobs are those seen in Slurm's snapshots while the upgrade is under
 * way; each node's are stored as one value, which the next upgrade overwrites. Neither is kept in
 * memory, where a large cluster's would take hundreds of megabytes.
 */
#pragma once

#include "daemon/api.h"

typedef struct Timelines Timelines;

Timelines *timelines_new(Daemon *daemon);
void timelines_free(Timelines *timelines);

Handler api_upgrade_timeline;
