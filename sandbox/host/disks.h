/* disks.h - managed disks, as block devices that outlive the machines
 *
 * Each is a loop device over memory, which the kernel takes back once we and every mount have let
 * go of it, however the sandbox ends. RUN_DIRECTORY/disks/ID is a link to the device.
 */
#pragma once

#include "common/error.h"

typedef struct Disks Disks;

Disks *disks_new(void);
void disks_free(Disks *disks);

/* Makes a blank one unless it exists. Returns its link, for g_free(). */
char *disks_provide(Disks *disks, const char *id, Error **err);
/* Harmless if there is none. */
void disks_delete(Disks *disks, const char *id);
