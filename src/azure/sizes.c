/* sizes.c - a VM size, from a region's list of SKUs */
#include "azure/reply.h"
#include "azure/resource.h"
#include "common/text.h"

static const char *capability(const json_t *sku, const char *name)
{
    JSON_EACH (item, json_at(sku, "capabilities")) {
        if (reply_says(item, "name", name) && json_text_at(item, "value"))
            return json_text_at(item, "value");
    }
    return "";
}

static int capacity(const json_t *sku, const char *name, int scale)
{
    double value = g_ascii_strtod(capability(sku, name), NULL) * scale;

    return value > 0 && value < G_MAXINT ? (int)value : 0;
}

static bool is_barred(const json_t *sku)
{
    JSON_EACH (restriction, json_at(sku, "restrictions")) {
        if (reply_says(restriction, "type", "Location"))
            return true;
    }
    return false;
}

static json_t *size_from(const json_t *sku)
{
    /* A constrained size counts against quota in full, but shows the guest fewer. */
    int billed = capacity(sku, "vCPUs", 1), shown = capacity(sku, "vCPUsAvailable", 1);

    return json_pack(
        "{so so si si si si si sb sb sb so so}", "name", json_text(json_text_at(sku, "name")),
        "family", json_text(json_text_at(sku, "family")), "vcpus", shown ? shown : billed,
        "quota_vcpus", billed, "threads_per_core", MAX(capacity(sku, "vCPUsPerCore", 1), 1),
        "memory_mib", capacity(sku, "MemoryGB", 1024), "gpus", capacity(sku, "GPUs", 1),
        "infiniband", g_ascii_strcasecmp(capability(sku, "RdmaEnabled"), "True") == 0,
        "accelerated_network",
        g_ascii_strcasecmp(capability(sku, "AcceleratedNetworkingEnabled"), "True") == 0,
        "premium_disks", g_ascii_strcasecmp(capability(sku, "PremiumIO"), "False") != 0,
        "generations", json_text(capability(sku, "HyperVGenerations")), "architecture",
        json_text(capability(sku, "CpuArchitectureType")));
}

json_t *azure_size_among(const json_t *skus, const char *size, const char *region, Error **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    JSON_EACH (sku, skus) {
        if (!reply_says(sku, "resourceType", "virtualMachines") || !json_text_at(sku, "name"))
            continue;
        if (!reply_says(sku, "name", size)) {
            g_ptr_array_add(names, (void *)json_text_at(sku, "name"));
        } else if (is_barred(sku)) {
            error_set(err, ERR_INVALID, "Choose another size or region, or ask Azure for access.",
                      "size %s is not open to this subscription in %s", size, region);
            return NULL;
        } else {
            return size_from(sku);
        }
    }
    g_ptr_array_add(names, NULL);

    const char *nearest = text_nearest(size, (const char *const *)names->pdata);
    g_autofree char *guess = nearest ? g_strdup_printf("Did you mean %s?", nearest) : NULL;

    error_set(err, ERR_INVALID, guess ? guess : "`az vm list-skus` lists those that it has.",
              "%s has no VM size %s", region, size);
    return NULL;
}
