#include "azure/catalog.h"

#include <string.h>

#include "azure/reply.h"
#include "common/text.h"
#include "core/image.h"

enum { LARGEST_DISK_GB = 1 << 20 };

char *catalog_path(const char *image, const char *subscription, const char *region)
{
    ImageKind kind = image_kind(image);
    g_auto(GStrv) parts = g_strsplit(image, kind == IMAGE_MARKETPLACE ? ":" : "/", -1);
    g_autofree char *place = g_strdup_printf(
        "/subscriptions/%s/providers/Microsoft.Compute/locations/%s", subscription, region);

    switch (kind) {
    case IMAGE_MARKETPLACE:
        return g_strdup_printf("%s/publishers/%s/artifacttypes/vmimage/offers/%s/skus/%s", place,
                               parts[0], parts[1], parts[2]);
    case IMAGE_COMMUNITY:
        return g_strdup_printf("%s/communityGalleries/%s/images/%s", place, parts[2], parts[4]);
    case IMAGE_SHARED:
        return g_strdup_printf("%s/sharedGalleries/%s/images/%s", place, parts[2], parts[4]);
    case IMAGE_GALLERY:
        return g_strdup_printf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Compute"
                               "/galleries/%s/images/%s",
                               parts[2], parts[4], parts[8], parts[10]);
    case IMAGE_MANAGED:
        return g_strdup(image);
    case IMAGE_INVALID:
        break;
    }
    return NULL;
}

char *catalog_region(const char *location)
{
    g_autoptr(GString) name = g_string_new(NULL);

    for (const char *c = location; c && *c; c++) {
        if (g_ascii_isalnum(*c))
            g_string_append_c(name, g_ascii_tolower(*c));
        else if (*c != ' ')
            return NULL;
    }
    return name->len ? g_strdup(name->str) : NULL;
}

static bool is_region(const char *location, const char *region)
{
    g_autofree char *name = catalog_region(location);

    return text_equal(name, region);
}

/* The entry of an array whose `key` names the region. */
static const json_t *entry_for(const json_t *entries, const char *key, const char *region)
{
    JSON_EACH (entry, entries) {
        if (is_region(json_text_at(entry, key), region))
            return entry;
    }
    return NULL;
}

const char *catalog_obstacle(const json_t *version, const char *region)
{
    const json_t *properties = json_at(version, "properties");
    const json_t *targets = json_at(properties, "publishingProfile.targetRegions");
    const json_t *replica =
        entry_for(json_at(properties, "replicationStatus.summary"), "region", region);
    const char *home = json_text_at(version, "location");

    if (targets && !entry_for(targets, "name", region))
        return "is not replicated there";
    if (!targets && home && !is_region(home, region))
        return "is in another region";
    if (reply_says(properties, "provisioningState", "Deleting"))
        return "is being deleted";

    /* The version's own state covers all its regions, so this one's comes first. */
    if (replica && reply_says(replica, "state", "Completed"))
        return NULL;
    if (reply_says(replica, "state", "Failed"))
        return "failed to replicate there";
    if (replica || reply_says(properties, "provisioningState", "Creating"))
        return "is still being replicated there";
    if (reply_says(properties, "provisioningState", "Failed"))
        return "failed to be published";
    return NULL;
}

static bool is_excluded_from_latest(const json_t *version, const char *region)
{
    const json_t *publishing = json_at(version, "properties.publishingProfile");
    const json_t *target = entry_for(json_at(publishing, "targetRegions"), "name", region);

    if (json_at(target, "excludeFromLatest"))
        return json_bool_at(target, "excludeFromLatest");
    return json_bool_at(publishing, "excludeFromLatest") ||
           json_bool_at(version, "properties.excludeFromLatest");
}

static bool is_version(const char *name)
{
    return name && g_ascii_isdigit(*name) && strlen(name) <= 64 &&
           !name[strspn(name, G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z ".-_")];
}

static int newest_first(const void *a, const void *b)
{
    return image_version_compare(*(char *const *)b, *(char *const *)a);
}

char **catalog_versions(const json_t *items, const char *region, bool for_latest)
{
    GPtrArray *names = g_ptr_array_new();

    JSON_EACH (version, items) {
        const char *name = json_text_at(version, "name");

        if (is_version(name) && !catalog_obstacle(version, region) &&
            !(for_latest && is_excluded_from_latest(version, region)))
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, newest_first);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

static int disk_gb(const json_t *properties)
{
    static const char *const paths[] = {
        "osDiskImage.sizeInGb",                  /* marketplace */
        "storageProfile.osDiskImage.sizeInGB",   /* gallery */
        "storageProfile.osDiskImage.diskSizeGB", /* community and shared */
        "storageProfile.osDisk.diskSizeGB",      /* managed */
    };
    /* A VHD has a footer of 512 bytes beyond its whole gigabytes. */
    int64_t megabytes = json_int_at(properties, "osDiskImage.sizeInBytes") / (1 << 20);
    int64_t size_gb = (megabytes + 1023) / 1024;

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (json_int_at(properties, paths[i]) > 0)
            size_gb = json_int_at(properties, paths[i]);
    }
    return size_gb > 0 && size_gb <= LARGEST_DISK_GB ? (int)size_gb : 0;
}

static void take_word(char **slot, const json_t *properties, const char *path)
{
    const char *word = json_text_at(properties, path);

    if (!word || !*word)
        return;
    g_free(*slot);
    *slot = text_line(word, 80);
}

void catalog_describe(ImageInfo *info, const json_t *body)
{
    const json_t *properties = json_at(body, "properties");
    int size_gb = disk_gb(properties);

    take_word(&info->generation, properties, "hyperVGeneration");
    take_word(&info->architecture, properties, "architecture");
    if (!reply_says(properties, "imageDeprecationStatus.imageState", "Active"))
        take_word(&info->deprecation, properties, "imageDeprecationStatus.imageState");
    if (size_gb)
        info->disk_gb = size_gb;
}
