/* Handing out operations' URLs, and answering them. As on Azure they are signed and very long,
 * and one that was cut short or rebuilt is refused. */
#include "cloud/api.h"

#include <inttypes.h>

#include "cloud/operation.h"
#include "cloud/resource.h"
#include "cloud/words.h"
#include "common/clock.h"
#include "common/text.h"

enum { CERTIFICATE_CHARS = 3000 };

/* Stands for the certificate that Azure puts in parameter c. */
static char *padding(const char *signature)
{
    GString *text = g_string_new(NULL);

    while (text->len < CERTIFICATE_CHARS)
        g_string_append(text, signature);
    return g_string_free(text, FALSE);
}

/* Each provider answers for its own operations, and Resource Manager for those on groups. */
static const char *operations_path(const Call *call)
{
    if (call->type == &TYPE_GROUP)
        return SUBSCRIPTION_ID "/operationresults";
    if (call->type == &TYPE_DISK)
        return SUBSCRIPTION_ID "/providers/Microsoft.Compute/locations/" CLOUD_REGION
                               "/DiskOperations";
    if (call->type)
        return SUBSCRIPTION_ID "/providers/Microsoft.Network/locations/" CLOUD_REGION "/operations";
    return SUBSCRIPTION_ID "/providers/Microsoft.Compute/locations/" CLOUD_REGION "/operations";
}

static char *operation_url(const Call *call, const char *origin, const Operation *operation)
{
    g_autofree char *signature = url_signature(call->cloud, operation->name);
    g_autofree char *certificate = padding(signature);

    return g_strdup_printf("%s%s/%s?api-version=%s&t=%" PRId64 "&c=%s&s=%s&h=%s", origin,
                           operations_path(call), operation->name,
                           request_query(call->request, "api-version"), operation->started_ms,
                           certificate, signature, signature);
}

static void advise_delay(const Call *call)
{
    int64_t delay_ms = call->cloud->settings.retry_after_ms;

    if (delay_ms > 0)
        reply_header(call->request, "Retry-After", "%" PRId64,
                     (delay_ms + SECOND_MS - 1) / SECOND_MS);
}

void api_link_operation(const Call *call, const Operation *operation)
{
    g_autofree char *url = operation_url(call, call_link_origin(call), operation);

    if (call->type != &TYPE_GROUP)
        reply_header(call->request, "Azure-AsyncOperation", "%s", url);
    if (call->verb != VERB_NONE || call->type == &TYPE_DISK || request_is(call->request, "DELETE"))
        reply_header(call->request, "Location", "%s&monitor=true", url);
    advise_delay(call);
}

Operation *api_start_operation(const Call *call)
{
    if (call->cloud->settings.overlap_conflicts && operation_is_running(call->set->operation)) {
        call_refuse(call, 409, "Conflict",
                    "The request failed due to conflict with a concurrent request.");
        return NULL;
    }
    api_link_operation(call, operation_start(call->cloud, &call->set->operation));
    return call->set->operation;
}

static bool is_signed(const Call *call, const Operation *operation)
{
    g_autofree char *signature = url_signature(call->cloud, operation->name);
    g_autofree char *certificate = padding(signature);

    return text_equal(request_query(call->request, "c"), certificate) &&
           text_equal(request_query(call->request, "s"), signature) &&
           text_equal(request_query(call->request, "h"), signature);
}

/* Location: 202 until the end, and then what the request would have answered had it waited. */
static void reply_as_monitor(const Call *call, const Operation *operation)
{
    if (operation_is_running(operation)) {
        g_autofree char *url = operation_url(call, cloud_url(call->cloud), operation);

        reply_header(call->request, "Location", "%s&monitor=true", url);
        call->request->status = 202;
    } else if (operation->error) {
        reply_json(call->request, 409, json_pack("{sO}", "error", operation->error));
    } else {
        call->request->status = 200;
    }
}

/* Azure-AsyncOperation: 200, even for a failure. */
static void reply_with_status(const Call *call, const Operation *operation)
{
    reply_json(call->request, 200,
               json_pack("{so so* ss sO* ss}", "startTime", azure_time(operation->started_ms),
                         "endTime", operation->ended_ms ? azure_time(operation->ended_ms) : NULL,
                         "status", operation->status, "error", operation->error, "name",
                         operation->name));
}

void api_poll(const Call *call)
{
    const char *name = call_name(call, "operation");
    const Operation *operation = g_hash_table_lookup(call->cloud->operations, name);

    if (!operation) {
        call_refuse(call, 404, "NotFound", "There is no operation '%s'.", name);
        return;
    }
    if (!is_signed(call, operation)) {
        call_refuse(call, 400, "InvalidAsyncOperationSignature",
                    "The URL is not the one that was given for this operation.");
        return;
    }
    if (operation_is_running(operation))
        advise_delay(call);
    if (same_name(request_query(call->request, "monitor"), "true"))
        reply_as_monitor(call, operation);
    else
        reply_with_status(call, operation);
}
