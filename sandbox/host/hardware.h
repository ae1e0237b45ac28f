/* hardware.h - a machine's devices, and what is wrong with them
 *
 * The guest sees them as the files of one folder, at /run/hardware and bound where Linux and
 * Hyper-V would put them. The image's stand-in programs act on the files in its faults/.
 */
#pragma once

#include "common/json.h"

enum { MOST_GPUS = 8, INFINIBAND_GBITS = 400 };

typedef struct {
    int cpus, gpus;
    int ports; /* of InfiniBand */
} Devices;

typedef struct Hardware Hardware;

/* Nothing is written until it boots or has a fault. */
Hardware *hardware_new(const char *folder, const char *vm_id, Devices devices);
void hardware_free(Hardware *hardware);

/* Each ends the faults that last only so long. A boot begins a new kernel log. */
bool hardware_boot(Hardware *hardware, Error **err);
void hardware_take_new_disk(Hardware *hardware);

/* `fault NODE KIND [ARGUMENT]`. Returns the units through which a running guest will notice,
 * once they are restarted. */
json_t *hardware_fault(Hardware *hardware, const char *kind, const char *argument, Error **err);
/* [{"kind","arguments","about"}] */
json_t *hardware_fault_kinds(void);

const char *hardware_physical_host(const Hardware *hardware);
