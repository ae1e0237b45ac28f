/* order.h - what was asked of a machine, as the files that the recipe's boot-machine reads
 *
 * They are admin, authorized_keys, user-data if there is any, a link lunN to each data disk, and
 * the cpuinfo and meminfo that its /proc shows.
 */
#pragma once

#include "cloud/cloud.h"
#include "host/disks.h"

/* Replaces the folder. */
bool order_write(const MachineOrder *order, const char *folder, Disks *disks, Error **err);
