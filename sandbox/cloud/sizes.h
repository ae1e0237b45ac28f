/* sizes.h - VM sizes, their prices and the subscription's quota
 *
 * The sizes with two vCPUs are the sandbox's own. The large ones have Azure's figures, and boot
 * too, as containers that only claim them.
 */
#pragma once

#include "cloud/call.h"

typedef struct {
    const char *name, *family;
    int cpus, threads_per_core, memory_gb, gpus;
    bool rdma;
    /* Dollars an hour, as the digits of a JSON number. NULL if the price list lacks it. */
    const char *price, *spot_price;
} Size;

/* Ends with one that has no name. */
extern const Size SIZES[];

/* Ignores case. NULL if there is none. */
const Size *size_find(const char *name);

/* Whether the quota has room for `count` more VMs of a set's model; or else answers. */
bool quota_check(const Call *call, const json_t *model, int count);
/* The items of Compute's list of usages. */
json_t *quota_usages(const Cloud *cloud);
