/* images.h - the catalogue
 *
 * A family is both a marketplace sku and a gallery image definition. Images are constants, so
 * they compare by address.
 */
#pragma once

#include "cloud/settings.h"

#define IMAGE_PUBLISHER "pitcrew"
#define IMAGE_OFFER "sandbox"
#define IMAGE_GALLERY "site"

enum { IMAGE_GB = 30 };

typedef struct {
    const char *name, *generation, *architecture;
} Family;

typedef struct {
    const Family *family;
    const char *version;
    bool never_boots;
} Image;

/* Ignores case. NULL if there is none. */
const Family *family_find(const char *name);
/* Whether the sandbox's VMs, which are all V2 and x64, can boot it. */
bool family_fits(const Family *family);
/* The gallery image definition's resource id, for g_free(). */
char *family_gallery_id(const Family *family);
/* Those of its images that the settings leave in the catalogue, oldest first. */
GPtrArray *family_images(const Family *family, const CloudSettings *settings);

/* Every version of the main family, as strings for g_free(). */
GPtrArray *image_versions(void);
/* What the hypervisor calls it, for g_free(). */
char *image_layer(const Image *image);
/* What new sets start on. */
const Image *image_first(void);

/* A reference is a model's imageReference. */
json_t *reference_new(bool gallery, const Family *family, const char *version);
bool reference_is_gallery(const json_t *reference);
/* Borrowed. It is "latest" for a gallery id that names none, and NULL for no reference. */
const char *reference_version(const json_t *reference);
/* A URN or a resource id, for g_free(). */
char *reference_text(const json_t *reference);
/* What would be installed from it now, or NULL. */
const Image *reference_resolve(const json_t *reference, const CloudSettings *settings);
