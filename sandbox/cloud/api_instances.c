/* Reading a set's instances, and protecting one. */
#include "cloud/api.h"

#include "cloud/documents.h"
#include "cloud/listing.h"
#include "cloud/outside.h"
#include "cloud/scale_set.h"
#include "cloud/words.h"
#include "common/each.h"

static bool wants_view(const Call *call)
{
    return same_name(request_query(call->request, "$expand"), "instanceView");
}

static bool is_current(const json_t *document)
{
    return json_bool_at(document, "properties.latestModelApplied");
}

static bool is_stale(const json_t *document)
{
    return !is_current(document);
}

void api_list_instances(const Call *call)
{
    const char *filter = request_query(call->request, "$filter");
    bool (*keep)(const json_t *) = NULL;

    if (same_name(filter, "properties/latestModelApplied eq true")) {
        keep = is_current;
    } else if (same_name(filter, "properties/latestModelApplied eq false")) {
        keep = is_stale;
    } else if (filter) {
        call_refuse(call, 400, "InvalidParameter", "The filter '%s' is not supported.", filter);
        return;
    }
    call_reply_page(call, listing_instances(call->set, wants_view(call)), keep);
}

void api_list_interfaces(const Call *call)
{
    call_reply_page(call,
                    call->instance ? json_pack("[o]", interface_document(call->instance))
                                   : listing_interfaces(call->set),
                    NULL);
}

void api_list_public_addresses(const Call *call)
{
    json_t *list = json_array();

    EACH (const Instance, instance, call->set->instances) {
        if (instance->public_address)
            json_array_append_new(list, public_address_document(instance));
    }
    call_reply_page(call, list, NULL);
}

void api_get_instance(const Call *call)
{
    reply_json(call->request, 200, instance_document(call->instance, wants_view(call)));
}

void api_get_instance_view(const Call *call)
{
    reply_json(call->request, 200, instance_view_document(call->instance));
}

void api_put_instance(const Call *call)
{
    const json_t *policy = json_at(call->body, "properties.protectionPolicy");
    Instance *instance = call->instance;

    if (!call->body) {
        call_refuse(call, 400, "InvalidRequestContent", "The request needs a body.");
        return;
    }
    if (instance->deleting) {
        call_refuse(call, 409, "OperationNotAllowed", "VM '%s' is being deleted.", instance->name);
        return;
    }
    if (!api_start_operation(call))
        return;
    if (policy) {
        instance->protected_from_scale_in = json_bool_at(policy, "protectFromScaleIn");
        instance->protected_from_actions = json_bool_at(policy, "protectFromScaleSetActions");
    }
    instance->revision++;
    call->set->revision += call->cloud->settings.any_write_moves_etag;
    reply_json(call->request, 200, instance_document(instance, false));
}

void api_retrieve_diagnostics(const Call *call)
{
    if (!json_bool_at(call->instance->model, "profile." PROFILE_DIAGNOSTICS)) {
        call_refuse(call, 409, "OperationNotAllowed", "VM '%s' has no boot diagnostics.",
                    call->instance->name);
        return;
    }
    g_autofree char *url = outside_console_url(call->instance);

    reply_json(call->request, 200, json_pack("{ss}", "serialConsoleLogBlobUri", url));
}
