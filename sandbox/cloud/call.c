#include "cloud/call.h"

#include <string.h>

#include "cloud/faults.h"
#include "cloud/resource.h"
#include "cloud/words.h"
#include "common/clock.h"

enum { MAX_CALLS = 200000, MAX_TAGS = 50, MAX_TAG_NAME = 512, MAX_TAG_VALUE = 256 };

const char *call_name(const Call *call, const char *name)
{
    return g_hash_table_lookup(call->names, name);
}

bool call_refuse(const Call *call, int status, const char *code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    reply_json(call->request, status, json_pack("{so}", "error", azure_error(code, "%s", message)));
    return false;
}

bool call_refuse_value(const Call *call, const char *path)
{
    return call_refuse(call, 400, "InvalidParameter", "The value of parameter %s is invalid.",
                       path);
}

bool call_refuse_change(const Call *call, const char *property)
{
    return call_refuse(call, 409, "PropertyChangeNotAllowed",
                       "Changing property '%s' is not allowed.", property);
}

bool call_check_region(const Call *call, const char *region)
{
    return same_name(region, CLOUD_REGION) ||
           call_refuse(call, 400, "LocationNotAvailableForResourceType",
                       "The location '%s' is not available. The only one is " CLOUD_REGION ".",
                       region);
}

bool call_check_name(const Call *call, const char *name)
{
    return g_regex_match_simple("^[A-Za-z0-9]([-\\w.]{0,78}\\w)?\\z", name, G_REGEX_RAW, 0) ||
           call_refuse(call, 400, "InvalidResourceName", "'%s' cannot name a resource.", name);
}

static bool check_tags(const Call *call, json_t *tags)
{
    const char *name = NULL;
    json_t *value = NULL;

    if (tags && (!json_is_object(tags) || json_object_size(tags) > MAX_TAGS))
        return call_refuse_value(call, "tags");
    json_object_foreach (tags, name, value) {
        if (!*name || strpbrk(name, "<>%&\\?/") || g_utf8_strlen(name, -1) > MAX_TAG_NAME)
            return call_refuse(call, 400, "InvalidTagNameCharacters", "'%s' cannot name a tag.",
                               name);
        if (!json_is_string(value) || g_utf8_strlen(json_string_value(value), -1) > MAX_TAG_VALUE)
            return call_refuse(call, 400, "InvalidTagValueLength",
                               "Tag '%s' must be text of at most 256 characters.", name);
    }
    return true;
}

bool call_check_envelope(const Call *call)
{
    const char *location = json_text_at(call->body, "location");

    if (!call->body)
        return call_refuse(call, 400, "InvalidRequestContent", "The request needs a body.");
    if (!location && request_is(call->request, "PUT"))
        return call_refuse(call, 400, "LocationRequired", "A PUT needs the location property.");
    if (location && (call->set || call->resource) && !same_name(location, CLOUD_REGION))
        return call_refuse_change(call, "location");
    return (!location || call_check_region(call, location)) &&
           check_tags(call, json_at(call->body, "tags"));
}

bool call_covers(const Call *call, const char *id)
{
    return !call->group || id_is_within(id, call->group->id);
}

const char *call_link_origin(const Call *call)
{
    Cloud *cloud = call->cloud;

    return server_url(faults_take(cloud, FAULT_FOREIGN_LINK) ? cloud->outside : cloud->manager);
}

char *url_signature(const Cloud *cloud, const char *subject)
{
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const unsigned char *)cloud->signing_key,
                                     strlen(cloud->signing_key), subject, -1);
}

/* The same request, for what comes after an id. That holds while items come and go. */
static json_t *next_link(const Call *call, const char *last_id)
{
    static const char *const CARRIED[] = {"api-version", "$expand", "$filter"};
    g_autoptr(GString) link = g_string_new(call_link_origin(call));

    g_string_append_uri_escaped(link, call->request->path, "/", FALSE);
    g_string_append(link, "?$skiptoken=");
    g_string_append_uri_escaped(link, last_id, NULL, FALSE);
    for (size_t i = 0; i < G_N_ELEMENTS(CARRIED); i++) {
        const char *value = request_query(call->request, CARRIED[i]);

        if (value) {
            g_string_append_printf(link, "&%s=", CARRIED[i]);
            g_string_append_uri_escaped(link, value, NULL, FALSE);
        }
    }
    return json_string(link->str);
}

static int by_id(const void *a, const void *b)
{
    return strverscmp(json_text_at(*(json_t *const *)a, "id"),
                      json_text_at(*(json_t *const *)b, "id"));
}

void call_reply_page(const Call *call, json_t *items, bool (*keep)(const json_t *item))
{
    const char *after = request_query(call->request, "$skiptoken");
    unsigned size = call->cloud->settings.page_size;
    g_autoptr(GPtrArray) rest = g_ptr_array_new();
    json_t *page = json_pack("{s[]}", "value");

    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);

        if (!after || strverscmp(json_text_at(item, "id"), after) > 0)
            g_ptr_array_add(rest, item);
    }
    g_ptr_array_sort(rest, by_id);
    for (unsigned i = 0; i < MIN(size, rest->len); i++) {
        if (!keep || keep(rest->pdata[i]))
            json_array_append(json_at(page, "value"), rest->pdata[i]);
    }
    if (rest->len > size)
        document_put(page, "nextLink", next_link(call, json_text_at(rest->pdata[size - 1], "id")));
    reply_json(call->request, 200, page);
    json_decref(items);
}

json_t *calls_add(Cloud *cloud, const Request *request)
{
    int64_t now_ms = clock_now_ms();
    json_t *entry = json_pack("{so sI ss ss si s[]}", "time", json_time(now_ms), "time_ms",
                              (json_int_t)now_ms, "method", request->method, "path", request->path,
                              "status", request->status, "instance_ids");

    if (json_array_size(cloud->calls) == MAX_CALLS)
        json_array_remove(cloud->calls, 0);
    json_array_append_new(cloud->calls, entry);
    return entry;
}
