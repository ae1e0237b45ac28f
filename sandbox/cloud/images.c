#include "cloud/images.h"

#include <string.h>

#include "cloud/cloud.h"
#include "cloud/words.h"
#include "common/each.h"
#include "common/text.h"

enum { HPC, NEXT, GEN1, ARM64, BARE };

static const Family FAMILIES[] = {
    [HPC] = {"hpc", "V2", "x64"},       [NEXT] = {"hpc-next", "V2", "x64"},
    [GEN1] = {"hpc-gen1", "V1", "x64"}, [ARM64] = {"hpc-arm64", "V2", "Arm64"},
    [BARE] = {"bare", "V2", "x64"},
};

static const Image IMAGES[] = {
    {&FAMILIES[HPC], "1.0.0"},   {&FAMILIES[HPC], "2.0.0"},
    {&FAMILIES[HPC], "2.1.0"},   {&FAMILIES[HPC], "2.2.0", .never_boots = true},
    {&FAMILIES[HPC], "2.3.0"},   {&FAMILIES[HPC], "2.4.0"},
    {&FAMILIES[HPC], "2.5.0"},   {&FAMILIES[NEXT], "1.5.0"},
    {&FAMILIES[NEXT], "2.0.0"},  {&FAMILIES[GEN1], "2.0.0"},
    {&FAMILIES[ARM64], "2.0.0"}, {&FAMILIES[BARE], "1.0.0"},
    {&FAMILIES[BARE], "2.0.0"},
};

const Family *family_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FAMILIES); i++) {
        if (same_name(FAMILIES[i].name, name))
            return &FAMILIES[i];
    }
    return NULL;
}

bool family_fits(const Family *family)
{
    return text_equal(family->generation, FAMILIES[HPC].generation) &&
           text_equal(family->architecture, FAMILIES[HPC].architecture);
}

char *family_gallery_id(const Family *family)
{
    return g_strconcat(GROUP_ID "/providers/Microsoft.Compute/galleries/" IMAGE_GALLERY "/images/",
                       family->name, NULL);
}

GPtrArray *family_images(const Family *family, const CloudSettings *settings)
{
    GPtrArray *images = g_ptr_array_new();

    for (const Image *image = IMAGES; image < IMAGES + G_N_ELEMENTS(IMAGES); image++) {
        if (image->family == family && !text_equal(image->version, settings->hidden_version) &&
            strverscmp(image->version, settings->latest_version) <= 0)
            g_ptr_array_add(images, (Image *)image);
    }
    return images;
}

GPtrArray *image_versions(void)
{
    GPtrArray *versions = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < G_N_ELEMENTS(IMAGES); i++) {
        if (IMAGES[i].family == &FAMILIES[HPC])
            g_ptr_array_add(versions, g_strdup(IMAGES[i].version));
    }
    return versions;
}

char *image_layer(const Image *image)
{
    return g_strconcat(image->family == &FAMILIES[BARE] ? "bare-" : "", image->version, NULL);
}

const Image *image_first(void)
{
    return &IMAGES[0];
}

json_t *reference_new(bool gallery, const Family *family, const char *version)
{
    g_autofree char *definition = family_gallery_id(family);

    if (!gallery)
        return json_pack("{ss ss ss so}", "publisher", IMAGE_PUBLISHER, "offer", IMAGE_OFFER, "sku",
                         family->name, "version", json_text(version));
    if (same_name(version, "latest"))
        return json_pack("{ss}", "id", definition);
    return json_pack("{so}", "id", json_textf("%s/versions/%s", definition, version));
}

bool reference_is_gallery(const json_t *reference)
{
    return json_text_at(reference, "id") != NULL;
}

const char *reference_version(const json_t *reference)
{
    const char *id = json_text_at(reference, "id");

    if (!id)
        return json_text_at(reference, "version");

    const char *tail = strcasestr(id, "/versions/");

    return tail ? tail + strlen("/versions/") : "latest";
}

char *reference_text(const json_t *reference)
{
    if (reference_is_gallery(reference))
        return g_strdup(json_text_at(reference, "id"));
    return g_strjoin(":", or_empty(json_text_at(reference, "publisher")),
                     or_empty(json_text_at(reference, "offer")),
                     or_empty(json_text_at(reference, "sku")),
                     or_empty(json_text_at(reference, "version")), NULL);
}

static const Family *reference_family(const json_t *reference)
{
    const char *id = json_text_at(reference, "id");

    if (!id) {
        bool ours = same_name(json_text_at(reference, "publisher"), IMAGE_PUBLISHER) &&
                    same_name(json_text_at(reference, "offer"), IMAGE_OFFER);

        return ours ? family_find(json_text_at(reference, "sku")) : NULL;
    }
    const char *tail = strcasestr(id, "/versions/");
    g_autofree char *definition = tail ? g_strndup(id, tail - id) : g_strdup(id);

    for (size_t i = 0; i < G_N_ELEMENTS(FAMILIES); i++) {
        g_autofree char *known = family_gallery_id(&FAMILIES[i]);

        if (same_name(known, definition))
            return &FAMILIES[i];
    }
    return NULL;
}

const Image *reference_resolve(const json_t *reference, const CloudSettings *settings)
{
    g_autoptr(GPtrArray) images = family_images(reference_family(reference), settings);
    const char *version = reference_version(reference);
    bool gallery = reference_is_gallery(reference);
    const Image *newest = NULL;

    EACH (const Image, image, images) {
        if (gallery && text_equal(image->version, settings->unreplicated_version))
            continue;
        if (text_equal(image->version, version))
            return image;
        if (!gallery || !text_equal(image->version, settings->excluded_version))
            newest = image;
    }
    return same_name(version, "latest") ? newest : NULL;
}
