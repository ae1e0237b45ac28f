/* Resource SKUs and usages. */
#include "cloud/api.h"

#include <string.h>

#include "cloud/sizes.h"
#include "cloud/words.h"

/* Every value is a string. Takes it. */
static void add_capability(json_t *list, const char *name, json_t *value)
{
    json_array_append_new(list, json_pack("{ss so}", "name", name, "value", value));
}

static json_t *capabilities(const Size *size)
{
    json_t *list = json_array();

    add_capability(list, "vCPUs", json_textf("%d", size->cpus));
    add_capability(list, "vCPUsAvailable", json_textf("%d", size->cpus));
    add_capability(list, "vCPUsPerCore", json_textf("%d", size->threads_per_core));
    add_capability(list, "MemoryGB", json_textf("%d", size->memory_gb));
    add_capability(list, "HyperVGenerations", json_string("V2"));
    add_capability(list, "CpuArchitectureType", json_string("x64"));
    add_capability(list, "LowPriorityCapable", json_string("True"));
    add_capability(list, "PremiumIO", json_string("True"));
    add_capability(list, "AcceleratedNetworkingEnabled", json_string("True"));
    add_capability(list, "RdmaEnabled", json_string(size->rdma ? "True" : "False"));
    if (size->gpus > 0)
        add_capability(list, "GPUs", json_textf("%d", size->gpus));
    return list;
}

static json_t *sku_document(const char *type, const char *name)
{
    return json_pack("{ss ss s[s] s[{ss s[]}] s[]}", "resourceType", type, "name", name,
                     "locations", CLOUD_REGION, "locationInfo", "location", CLOUD_REGION, "zones",
                     "restrictions");
}

void api_list_skus(const Call *call)
{
    const char *filter = request_query(call->request, "$filter");
    bool here = !filter || same_name(filter, "location eq '" CLOUD_REGION "'");
    json_t *list = json_array();

    if (here)
        json_array_append_new(list, sku_document("disks", "Premium_LRS"));
    for (const Size *size = SIZES; here && size->name; size++) {
        json_t *sku = sku_document("virtualMachines", size->name);

        document_put(sku, "tier", json_string("Standard"));
        document_put(sku, "size", json_string(size->name + strlen("Standard_")));
        document_put(sku, "family", json_string(size->family));
        document_put(sku, "capabilities", capabilities(size));
        json_array_append_new(list, sku);
    }
    reply_json(call->request, 200, json_pack("{so}", "value", list));
}

void api_list_usages(const Call *call)
{
    if (call_check_region(call, call_name(call, "region")))
        reply_json(call->request, 200, json_pack("{so}", "value", quota_usages(call->cloud)));
}
