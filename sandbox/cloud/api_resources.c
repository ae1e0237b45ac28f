/* Reading, writing and deleting groups and the resources of resource.h, and listing everything. */
#include "cloud/api.h"

#include "cloud/deletion.h"
#include "cloud/operation.h"
#include "cloud/resource.h"
#include "cloud/scale_set.h"
#include "cloud/shape.h"
#include "cloud/words.h"
#include "common/each.h"
#include "common/text.h"

void api_get_resource(const Call *call)
{
    reply_json(call->request, 200, resource_document(call->resource));
}

void api_list_resources_of_type(const Call *call)
{
    json_t *list = json_array();

    EACH (const Resource, resource, call->cloud->resources) {
        if (resource->type == call->type && call_covers(call, resource->id) &&
            (!call->parent || id_is_within(resource->id, call->parent->id)))
            json_array_append_new(list, resource_document(resource));
    }
    call_reply_page(call, list, NULL);
}

/* Network takes one write at a time to a resource and its children together. */
static bool check_idle(const Call *call)
{
    const char *root = call->parent ? call->parent->id : call->id;

    if (call->type == &TYPE_GROUP)
        return true;
    EACH (const Resource, resource, call->cloud->resources) {
        if ((same_name(resource->id, root) || id_is_within(resource->id, root)) &&
            operation_is_running(resource->operation))
            return call_refuse(call, 409, "AnotherOperationInProgress",
                               "Another operation on %s is in progress.", resource->id);
    }
    return true;
}

static bool check_etag(const Call *call)
{
    const char *wanted = request_header(call->request, "If-Match");
    g_autoptr(json_t) document = call->resource ? resource_document(call->resource) : NULL;
    const char *etag = json_text_at(document, "etag");

    return !wanted || !etag || text_equal(wanted, "*") || text_equal(wanted, etag) ||
           call_refuse(call, 412, "PreconditionFailed", "If-Match is %s, but the ETag is %s.",
                       wanted, etag);
}

static bool check_group_name(const Call *call)
{
    const char *name = call_name(call, "group");

    return g_regex_match_simple("^[-\\w.()]{0,89}[-\\w()]\\z", name, G_REGEX_RAW, 0) ||
           call_refuse(call, 400, "InvalidResourceGroup", "'%s' cannot name a group.", name);
}

static json_t *proposed_body(const Call *call)
{
    g_autoptr(json_t) kept = json_pack(
        "{sO* sO* sO* sO*}", "tags", json_at(call->body, "tags"), "sku", json_at(call->body, "sku"),
        "zones", json_at(call->body, "zones"), "properties", json_at(call->body, "properties"));

    return json_deep_copy(kept);
}

/* If-None-Match is in the specification of none of these types, so it is ignored. */
void api_put_resource(const Call *call)
{
    const ResourceType *type = call->type;
    bool group = type == &TYPE_GROUP;

    if (!(group ? check_group_name(call) : call_check_name(call, call_name(call, "name"))) ||
        !shape_check(call, type->shape, false) || (!type->child && !call_check_envelope(call)) ||
        !check_etag(call) || !check_idle(call))
        return;

    g_autoptr(json_t) body = proposed_body(call);
    int status = call->resource ? 200 : 201;

    if (type->admit && !type->admit(call, body))
        return;

    Resource *resource = resource_put(call->cloud, type, call->id, g_steal_pointer(&body));

    if (!group)
        api_link_operation(call, operation_start(call->cloud, &resource->operation));
    reply_json(call->request, type == &TYPE_DISK ? 202 : status, resource_document(resource));
}

void api_patch_tags(const Call *call)
{
    Resource *resource = call->resource;

    if (!shape_check(call, "{tags}", true) || !call_check_envelope(call) || !check_idle(call))
        return;
    if (json_at(call->body, "tags"))
        document_put(resource->body, "tags", json_deep_copy(json_at(call->body, "tags")));
    resource->revision++;
    api_get_resource(call);
}

void api_delete_resource(const Call *call)
{
    Resource *resource = call->resource;
    const char *user = resource_user(resource, NULL);

    if (user) {
        call_refuse(call, resource->type->in_use_status, resource->type->in_use_code,
                    "%s is in use by %s and cannot be deleted.", resource->id, user);
        return;
    }
    if (!resource->deleting) {
        if (!check_idle(call))
            return;
        operation_start(call->cloud, &resource->operation);
        deletion_begin(resource);
    }
    api_link_operation(call, resource->operation);
    call->request->status = 202;
}

static json_t *summary(const char *id, const char *name, const char *type, const json_t *body)
{
    const json_t *tags = json_at(body, "tags");

    return json_pack("{ss ss ss ss so}", "id", id, "name", name, "type", type, "location",
                     CLOUD_REGION, "tags", tags ? json_deep_copy(tags) : json_object());
}

json_t *cloud_resources(const Cloud *cloud)
{
    json_t *list = json_array();

    EACH (const Resource, resource, cloud->resources)
        json_array_append_new(
            list, summary(resource->id, resource->name, resource->type->name, resource->body));
    EACH (const ScaleSet, set, cloud->sets)
        json_array_append_new(
            list, summary(set->id, set->name, set->lone ? VM_TYPE : SET_TYPE, set->model));
    return list;
}

typedef struct {
    char *type, *tag, *value; /* NULL or empty where any will do */
} Filter;

static void filter_clear(Filter *filter)
{
    g_free(filter->type);
    g_free(filter->tag);
    g_free(filter->value);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

static bool read_filter(const Call *call, Filter *filter)
{
    const char *text = request_query(call->request, "$filter");
    g_autoptr(GRegex) grammar = g_regex_new("^(?:resourceType eq '([^']+)'|tagName eq '([^']+)'"
                                            "(?: and tagValue eq '([^']+)')?|)\\z",
                                            G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(grammar, or_empty(text), 0, &match))
        return call_refuse(call, 400, "InvalidFilterInQueryString", "Invalid $filter '%s'.", text);
    *filter = (Filter){g_match_info_fetch(match, 1), g_match_info_fetch(match, 2),
                       g_match_info_fetch(match, 3)};
    return true;
}

static bool passes(const Filter *filter, const json_t *item)
{
    const char *key = NULL;
    json_t *value = NULL;

    if (*or_empty(filter->type))
        return same_name(filter->type, json_text_at(item, "type"));
    json_object_foreach (json_at(item, "tags"), key, value) {
        if (same_name(key, filter->tag))
            return !*or_empty(filter->value) || text_equal(json_string_value(value), filter->value);
    }
    return !*or_empty(filter->tag);
}

/* As on Azure, children are not listed, and a filter by tag takes the tags out of the answer. */
void api_list_resources(const Call *call)
{
    g_auto(Filter) filter = {0};

    if (!read_filter(call, &filter))
        return;

    g_autoptr(json_t) all = cloud_resources(call->cloud);
    json_t *list = json_array();

    JSON_EACH (item, all) {
        const char *id = json_text_at(item, "id");
        const Resource *resource = resource_find(call->cloud, NULL, id);

        if (!call_covers(call, id) || !passes(&filter, item) ||
            (resource && (resource->type->child || resource->type == &TYPE_GROUP)))
            continue;
        if (*or_empty(filter.tag))
            json_object_del(item, "tags");
        json_array_append(list, item);
    }
    call_reply_page(call, list, NULL);
}
