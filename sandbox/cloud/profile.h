/* profile.h - what a VM and a scale set's members are to be like, and Azure's rules for it
 *
 * A model is as ScaleSet.model. Each check answers the call if it fails.
 */
#pragma once

#include "cloud/resource.h"

/* Parts of shapes that VMs and sets share. */
#define SHAPE_OS_PROFILE                                                                           \
    "adminUsername!:text customData:text allowExtensionOperations:bool secrets "                   \
    "requireGuestProvisionSignal:bool linuxConfiguration!:{disablePasswordAuthentication:bool "    \
    "provisionVMAgent:bool patchSettings enableVMAgentPlatformUpdates:bool "                       \
    "ssh!:{publicKeys!:[{path!:text keyData!:text}]}} "
#define SHAPE_IMAGE                                                                                \
    "imageReference!:{id:text publisher:text offer:text sku:text version:text exactVersion "       \
    "communityGalleryImageId:text sharedGalleryImageId:text} "
#define SHAPE_DISK                                                                                 \
    "name:text caching:(None|ReadOnly|ReadWrite) diskSizeGB:int deleteOption:(Delete|Detach) "     \
    "writeAcceleratorEnabled:bool managedDisk:{id:text storageAccountType:" SHAPE_DISK_SKU "} "
#define SHAPE_OS_DISK                                                                              \
    "osDisk!:{" SHAPE_DISK "createOption!:(FromImage) osType:(Linux) "                             \
    "diffDiskSettings:{option:(Local) placement:(CacheDisk|ResourceDisk|NvmeDisk)}} "              \
    "diskControllerType:(SCSI|NVMe) "
#define SHAPE_PROFILE                                                                              \
    "priority:(Regular|Low|Spot) evictionPolicy:(Deallocate|Delete) "                              \
    "billingProfile:{maxPrice:number} userData:text licenseType:text securityProfile "             \
    "scheduledEventsProfile diagnosticsProfile:{bootDiagnostics:{enabled:bool storageUri:text}} "  \
    "timeCreated "
#define SHAPE_MACHINE_ENVELOPE                                                                     \
    SHAPE_ENVELOPE "identity plan:{name:text publisher:text product:text promotionCode:text} "

/* The size, the user, the keys, custom data, the OS disk and Spot. */
bool profile_check(const Call *call, const json_t *model);
/* That the reference names an image that the VMs can boot. */
bool profile_check_image(const Call *call, const json_t *reference);
/* That nothing differs at these paths of the profile. The list ends with NULL. */
bool profile_check_unchanged(const Call *call, const json_t *model, const char *const *paths);
/* If-Match and If-None-Match, of the call's set or of its absence. */
bool profile_check_precondition(const Call *call);
