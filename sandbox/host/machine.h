/* machine.h - one virtual machine, run as a systemd container
 *
 * Its disk is the upper folder of an overlay: a restart keeps it and a new image replaces it.
 * Its hardware, with its faults, outlives its disks. Stopping is a power cut. A guest that
 * reboots itself comes back; one that powers itself off stays off.
 */
#pragma once

#include "cloud/cloud.h"
#include "host/disks.h"
#include "host/hardware.h"

/* All but the last are the demo cluster's. */
typedef enum { ROLE_SCHEDULER, ROLE_NODE, ROLE_CLOUD_INIT_NODE, ROLE_ORDERED } MachineRole;

typedef struct {
    const char *vm_id;
    const char *name; /* as Slurm knows it, or else the cloud */
    const char *computer_name;
    const char *address;
    int prefix_length;
    MachineRole role;
    Devices devices;
} MachineSpec;

typedef struct Machine Machine;

/* Off, and with no disk. Copies the spec; borrows the history for life. */
Machine *machine_new(struct event_base *loop, const MachineSpec *spec, json_t *history);
/* Records the deletion of a stopped machine and deletes its disk. It must still be freed. */
void machine_delete(Machine *machine);
void machine_free(Machine *machine);

/* For the next new disk of a ROLE_ORDERED machine. If it cannot be met, the next start fails. */
void machine_take_order(Machine *machine, const MachineOrder *order, Disks *disks);

/* These keep the Hypervisor's contract, one call at a time. */
void machine_start(Machine *machine, const char *version, MachineFn *done, void *arg);
void machine_stop(Machine *machine, MachineFn *done, void *arg);
char *machine_console(const Machine *machine);

const MachineSpec *machine_spec(const Machine *machine);
/* The spec's name, or the last that an ordered machine's guest gave itself. Looks at the disk, and
 * puts a first new name into the history too. Borrowed until the next call. */
const char *machine_name(Machine *machine);
/* The image that its disk was made from, or NULL. */
const char *machine_version(const Machine *machine);
/* Also true while it is about to boot. */
bool machine_is_on(const Machine *machine);
/* The process id of the guest's systemd, or 0 while there is none. */
int machine_init_pid(const Machine *machine);
/* Adds to the history that somebody broke it, or mended it. The argument may be NULL. */
void machine_record_fault(Machine *machine, const char *kind, const char *argument);
/* Borrowed. */
Hardware *machine_hardware(const Machine *machine);
