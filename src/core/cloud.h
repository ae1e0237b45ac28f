/* cloud.h - what the cloud says of scale sets, instances and images, as plain data
 *
 * Images are strings, as in image.h. A text that the cloud left out is NULL.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *id, *location, *size;
    char *etag;
    char *upgrade_mode; /* Manual, Automatic or Rolling */
    bool flexible, automatic_os_upgrade, automatic_repairs, overprovision, ephemeral_os_disk, spot;
    int capacity;
    bool updating;        /* a write to the set is still being carried out */
    char *image;          /* as the model names it, which may be "latest" */
    char *settings_hash;  /* of the VM profile and size; not of image, capacity or tags */
    GHashTable *settings; /* "storageProfile.osDisk.diskSizeGB" → "64": see Instance */
} ScaleSet;

typedef enum {
    INSTANCE_READY,
    INSTANCE_CHANGING,
    INSTANCE_FAILED,
    INSTANCE_DELETING
} InstanceState;

typedef struct {
    char *vm_id; /* lower case */
    char *instance_id, *computer_name;
    char *address;    /* the primary private address */
    char *image;      /* of its own model, with "latest" resolved where the cloud says to what */
    char *generation; /* V1 or V2 */
    InstanceState state;
    bool running; /* its power state */
    bool latest_model;
    bool own_model;       /* it follows a model of its own and not the set's */
    bool protected_vm;    /* from scale set actions */
    GHashTable *settings; /* its side of the set's settings, under the same keys; no secrets */
} Instance;

typedef struct {
    char *image;        /* pinned to an exact version */
    char *generation;   /* V1 or V2 */
    char *architecture; /* x64 or Arm64 */
    char *deprecation;  /* the cloud's word when it is anything but active */
    int disk_gb;        /* or 0 */
} ImageInfo;

void scale_set_free(ScaleSet *set);
void instance_free(Instance *instance);
void image_info_free(ImageInfo *info);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScaleSet, scale_set_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Instance, instance_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ImageInfo, image_info_free)

/* What applying the set's model would change on an instance besides its image, a sorted line
 * each: "storageProfile.osDisk.diskSizeGB: 30 → 64". For g_strfreev(). */
char **instance_pending_changes(const Instance *instance, const ScaleSet *set);
