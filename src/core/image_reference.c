#include "core/image_reference.h"

#include "core/image.h"

static const char *const urn_fields[] = {"publisher", "offer", "sku", "version"};
static const char *const id_fields[] = {
    [IMAGE_GALLERY] = "id",
    [IMAGE_COMMUNITY] = "communityGalleryImageId",
    [IMAGE_SHARED] = "sharedGalleryImageId",
    [IMAGE_MANAGED] = "id",
};

char *image_from_reference(const json_t *reference)
{
    const char *parts[G_N_ELEMENTS(urn_fields) + 1] = {0};

    for (ImageKind kind = IMAGE_GALLERY; kind <= IMAGE_MANAGED; kind++) {
        if (image_kind(json_text_at(reference, id_fields[kind])) == kind)
            return g_strdup(json_text_at(reference, id_fields[kind]));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(urn_fields); i++)
        parts[i] = json_text_at(reference, urn_fields[i]);

    g_autofree char *urn = g_strjoinv(":", (char **)parts);

    return image_kind(urn) == IMAGE_MARKETPLACE ? g_steal_pointer(&urn) : NULL;
}

json_t *image_to_reference(const char *image)
{
    ImageKind kind = image_kind(image);

    if (kind == IMAGE_INVALID)
        return NULL;
    if (kind != IMAGE_MARKETPLACE)
        return json_pack("{s:s}", id_fields[kind], image);

    g_auto(GStrv) parts = g_strsplit(image, ":", -1);
    json_t *reference = json_object();

    for (size_t i = 0; i < G_N_ELEMENTS(urn_fields); i++)
        json_object_set_new(reference, urn_fields[i], json_string(parts[i]));
    return reference;
}
