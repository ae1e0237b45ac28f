/* scale_set.h - a scale set's one model, and its members
 *
 * Capacity is not stored: it is the number of instances that are not being deleted. Where a
 * function takes an operation, NULL means that somebody other than the API's caller acted.
 */
#pragma once

#include "cloud/records.h"

#define MODEL_PROFILE "properties.virtualMachineProfile"
#define PROFILE_IMAGE "storageProfile.imageReference"
#define PROFILE_DIAGNOSTICS "diagnosticsProfile.bootDiagnostics.enabled"
#define MODEL_IMAGE MODEL_PROFILE "." PROFILE_IMAGE

enum { MAX_CAPACITY = 1000 };

/* Adds an empty set that the API was asked for to the cloud. Takes the model. */
ScaleSet *scale_set_add(Cloud *cloud, const char *id, json_t *model);
/* The same for a set of the demo cluster, on the first image. */
ScaleSet *scale_set_add_demo(Cloud *cloud, const char *name, bool gallery_image);
void scale_set_free(ScaleSet *set);
ScaleSet *scale_set_find(const Cloud *cloud, const char *id);

bool model_is_spot(const json_t *model);
/* The first network interface configuration, and its first IP configuration. Borrowed. */
json_t *model_interface(const json_t *model);
json_t *model_ip_configuration(const json_t *model);

/* Makes the set as if it had always followed one of the settings that describe sets. Other
 * settings are passed over. */
void scale_set_follow_setting(ScaleSet *set, const char *name);

/* Takes the model. Instances follow it as the upgrade policy says. */
void scale_set_write_model(ScaleSet *set, json_t *model, Operation *operation);
/* Starts the upgrades that the policy owes and has room for. */
void scale_set_roll(ScaleSet *set, Operation *operation);

/* What the model would install now, or NULL. */
const Image *scale_set_image(const ScaleSet *set);
/* An Instance.model for the set's model of now. */
json_t *scale_set_instance_model(const ScaleSet *set);

int scale_set_capacity(const ScaleSet *set);
/* How many more instances its subnet has addresses for, up to `wanted`. */
int scale_set_room(const ScaleSet *set, int wanted);
/* Adds an instance on the set's model, with a new disk of `image`. */
void scale_set_grow(ScaleSet *set, const Image *image, Operation *operation);
/* Deletes the unprotected instances with the highest ids, down to `capacity`. */
void scale_set_shrink(ScaleSet *set, int capacity, Operation *operation);
Instance *scale_set_instance(const ScaleSet *set, const char *instance_id);
/* Frees an instance whose machine is gone. */
void scale_set_forget(ScaleSet *set, Instance *instance);
