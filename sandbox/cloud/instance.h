/* instance.h - one member of a scale set: its names, its model and its disk
 *
 * Most of these functions change records only. jobs.h does the same to the machine.
 */
#pragma once

#include "cloud/records.h"

/* Has the hypervisor make the machine, which stays off. */
Instance *instance_new(ScaleSet *set, int number, const Image *image);
/* Leaves the machine to the hypervisor. */
void instance_free(Instance *instance);
/* The first instance of any set for which the string at `field`, a G_STRUCT_OFFSET, is `text`. */
Instance *instance_find(const Cloud *cloud, long field, const char *text);

/* These two are somebody else's doing, and start jobs. An evicted VM is deleted, unless it is a
 * Spot VM whose policy is to be deallocated. */
void instance_delete(Instance *instance);
void instance_evict(Instance *instance);

/* The imageReference of its own model. Borrowed. */
json_t *instance_reference(const Instance *instance);
/* latestModelApplied */
bool instance_is_current(const Instance *instance);
/* Whether the image is among what the set's model would change. */
bool instance_image_is_stale(const Instance *instance);
/* `image` is what the set's reference means now. */
void instance_take_model(Instance *instance, const Image *image);

/* Has its metadata name the image of its model, whatever is on the disk. */
void instance_claim_model_image(Instance *instance);
/* Gives it a disk that has never been booted, of its model's image or else of the old disk's.
 * Its metadata then tells the truth. */
void instance_replace_disk(Instance *instance, bool keep_old_image);
