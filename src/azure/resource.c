#include "azure/resource.h"

#include "azure/client.h"
#include "azure/reply.h"
#include "azure/url.h"
#include "common/text.h"

/* The first that matches the end of the path, from its last provider on. */
static const struct {
    const char *pattern, *version;
} VERSIONS[] = {
    {"/providers/microsoft.authorization/*", API_AUTHORIZATION},
    {"/providers/microsoft.network/*", "api-version=2024-05-01"},
    {"/providers/microsoft.compute/disks/*", "api-version=2024-03-02"},
    {"/providers/microsoft.compute/skus", "api-version=2021-07-01"},
    {"/providers/microsoft.compute/galleries/*", API_GALLERY},
    {"/providers/microsoft.compute/locations/*galleries/*", API_GALLERY},
    {"/providers/microsoft.compute/virtualmachinescalesets/*/networkinterfaces", API_NETWORK},
    {"/providers/microsoft.compute/virtualmachinescalesets/*/publicipaddresses", API_NETWORK},
    {"/providers/microsoft.compute/*", API_COMPUTE},
};

static const char *version_for(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    const char *provider = g_strrstr(lower, "/providers/");

    for (size_t i = 0; provider && i < G_N_ELEMENTS(VERSIONS); i++) {
        if (g_pattern_match_simple(VERSIONS[i].pattern, provider))
            return VERSIONS[i].version;
    }
    return "api-version=2022-09-01"; /* Resource Manager's own, for groups */
}

/* An empty name, or one of dots, would make it the path of something larger. */
static bool is_path(const char *path)
{
    return path && g_utf8_validate(path, -1, NULL) &&
           g_regex_match_simple("^/subscriptions(/(?!\\.+(/|\\z))[\\w.()-]+)+\\z", path,
                                G_REGEX_CASELESS, 0);
}

typedef struct {
    Azure *azure;
    bool write;
    AzureReplyFn *done;
    void *arg;
} Asking;

static void on_reply(const ArmReply *reply, const Error *err, void *arg)
{
    g_autofree Asking *asking = arg;
    g_autofree char *ticket =
        asking->write && !err ? client_ticket(asking->azure, reply->http) : NULL;

    asking->done(err ? NULL : reply->body, ticket, err, asking->arg);
}

void azure_request(Azure *azure, const AzureRequest *request, AzureReplyFn *done, void *arg)
{
    Asking *asking = g_new(Asking, 1);

    *asking = (Asking){azure, request->method != NULL, done, arg};
    if (!is_path(request->path)) {
        g_autofree char *shown = text_line(request->path, 200);

        arm_refuse(azure->arm, error_new(ERR_INVALID, NULL, "\"%s\" is not a resource's id", shown),
                   on_reply, asking);
        return;
    }

    g_autofree char *query = g_strjoin("&", version_for(request->path), request->query, NULL);
    g_autofree char *url = url_build(azure->access->resource_manager_url, request->path, query);

    arm_send(azure->arm,
             &(ArmRequest){.what = request->what,
                           .method = request->method,
                           .url = url,
                           .lane = request->method ? LANE_WRITE : LANE_READ,
                           .resource = request->path,
                           .body = request->body,
                           .if_match = request->if_match,
                           .if_absent = request->if_absent,
                           .list = request->list},
             on_reply, asking);
}

const char *azure_subscription(const Azure *azure)
{
    return azure->access->subscription;
}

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
