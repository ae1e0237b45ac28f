#include "azure/resource.h"

#include "azure/client.h"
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
    if (!url_is_resource_path(request->path)) {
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
