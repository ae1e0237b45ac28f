#include "cloud/sizes.h"

#include "cloud/scale_set.h"
#include "cloud/words.h"
#include "common/each.h"
#include "common/text.h"

#define REGIONAL "cores"
#define SPOT "lowPriorityCores"

const Size SIZES[] = {
    {"Standard_D2s_v5", "standardDSv5Family", 2, 1, 4, 0, false, "0.096", "0.018432"},
    {"Standard_F2s_v2", "standardFSv2Family", 2, 1, 4, 0, false, "0.0846", "0.01692"},
    {"Standard_HB2rs_sandbox", "standardHBSandboxFamily", 2, 1, 4, 0, true, "0.36", "0.072"},
    {"Standard_NC2s_sandbox", "standardNCSandboxFamily", 2, 1, 4, 1, false, "0.9", "0.18"},
    {"Standard_D4s_v5", "standardDSv5Family", 4, 2, 16, 0, false, "0.192", "0.036864"},
    {"Standard_D8s_v5", "standardDSv5Family", 8, 2, 32, 0, false, "0.384", "0.073728"},
    {"Standard_F72s_v2", "standardFSv2Family", 72, 2, 144, 0, false, "3.045", "0.609"},
    {"Standard_HB120rs_v3", "standardHBv3Family", 120, 1, 456, 0, true, "3.6", "0.72"},
    {"Standard_HB176rs_v4", "standardHBv4Family", 176, 1, 768, 0, true, "7.2", "1.44"},
    {"Standard_NC24ads_A100_v4", "StandardNCADSA100v4Family", 24, 1, 220, 1, false, "3.673",
     "0.7346"},
    {"Standard_ND96asr_v4", "Standard NDASv4_A100 Family", 96, 1, 900, 8, true, "27.197", "5.4394"},
    {"Standard_ND96isr_H100_v5", "standardNDSH100v5Family", 96, 1, 1900, 8, true},
    {0},
};

const Size *size_find(const char *name)
{
    for (const Size *size = SIZES; size->name; size++) {
        if (same_name(size->name, name))
            return size;
    }
    return NULL;
}

/* Spot VMs count against their own quota alone. Deallocated and failed VMs count too. */
static int cores_used(const Cloud *cloud, const char *quota)
{
    int cores = 0;

    EACH (const ScaleSet, set, cloud->sets) {
        const Size *size = size_find(json_text_at(set->model, "sku.name"));

        if (size && (model_is_spot(set->model)
                         ? text_equal(quota, SPOT)
                         : text_equal(quota, REGIONAL) || text_equal(quota, size->family)))
            cores += size->cpus * (int)set->instances->len;
    }
    return cores;
}

static int cores_allowed(const Cloud *cloud, const char *quota)
{
    if (text_equal(quota, SPOT))
        return cloud->settings.spot_quota;
    return text_equal(quota, REGIONAL) ? cloud->settings.regional_quota
                                       : cloud->settings.family_quota;
}

static bool check_one(const Call *call, const char *quota, const char *words, int more)
{
    int used = cores_used(call->cloud, quota);
    int limit = cores_allowed(call->cloud, quota);

    return used + more <= limit ||
           call_refuse(call, 409, "OperationNotAllowed",
                       "Operation could not be completed as it results in exceeding approved %s "
                       "quota. Additional details - Deployment Model: Resource Manager, "
                       "Location: " CLOUD_REGION ", Current Limit: %d, Current Usage: %d, "
                       "Additional Required: %d, (Minimum) New Limit Required: %d.",
                       words, limit, used, more, used + more);
}

bool quota_check(const Call *call, const json_t *model, int count)
{
    const Size *size = size_find(json_text_at(model, "sku.name"));

    if (!size || count <= 0)
        return true;
    if (model_is_spot(model))
        return check_one(call, SPOT, "LowPriorityCores", count * size->cpus);

    g_autofree char *family = g_strconcat(size->family, " Cores", NULL);

    return check_one(call, size->family, family, count * size->cpus) &&
           check_one(call, REGIONAL, "Total Regional Cores", count * size->cpus);
}

static json_t *usage(const Cloud *cloud, const char *quota, const char *words)
{
    return json_pack("{si ss si s{ss ss}}", "limit", cores_allowed(cloud, quota), "unit", "Count",
                     "currentValue", cores_used(cloud, quota), "name", "value", quota,
                     "localizedValue", words);
}

json_t *quota_usages(const Cloud *cloud)
{
    g_autoptr(GHashTable) families = g_hash_table_new(g_str_hash, g_str_equal);
    json_t *list = json_pack("[o o]", usage(cloud, REGIONAL, "Total Regional vCPUs"),
                             usage(cloud, SPOT, "Total Regional Low-priority vCPUs"));

    for (const Size *size = SIZES; size->name; size++) {
        g_autofree char *words = g_strconcat(size->family, " vCPUs", NULL);

        if (g_hash_table_add(families, (char *)size->family))
            json_array_append_new(list, usage(cloud, size->family, words));
    }
    return list;
}
