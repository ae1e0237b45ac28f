#include "cloud/manager.h"

#include <string.h>

#include "cloud/api.h"
#include "cloud/identity.h"
#include "cloud/routes.h"
#include "cloud/scale_set.h"
#include "cloud/target.h"
#include "cloud/words.h"

#define BEARER "Bearer "

static bool check_faults(const Call *call)
{
    if (faults_take_for(call->cloud, FAULT_THROTTLE, call->request)) {
        throttle_refuse(call->cloud, call->request);
        return false;
    }
    const Fault *error = faults_take_for(call->cloud, FAULT_ERROR, call->request);

    if (!error)
        return true;
    if (error->count % 2)
        return call_refuse(call, 503, "ServiceUnavailable", "The service is unavailable.");
    return call_refuse(call, 500, "InternalServerError", "The service had an internal error.");
}

static bool check_token(const Call *call)
{
    const char *header = request_header(call->request, "Authorization");
    bool bearer = header && g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) == 0;
    TokenState state =
        bearer ? identity_check(call->cloud->identity, header + strlen(BEARER)) : TOKEN_UNKNOWN;

    if (state == TOKEN_GOOD)
        return true;
    reply_header(call->request, "WWW-Authenticate",
                 "Bearer authorization_uri=\"%s/" CLOUD_TENANT "\", error=\"invalid_token\"",
                 cloud_url(call->cloud));
    if (!bearer)
        return call_refuse(call, 401, "AuthenticationFailed", "The request has no bearer token.");
    if (state == TOKEN_EXPIRED)
        return call_refuse(call, 401, "ExpiredAuthenticationToken", "The token has expired.");
    return call_refuse(call, 401, "InvalidAuthenticationToken", "The token is invalid.");
}

static bool check_version(const Call *call, const Route *route)
{
    const char *version = request_query(call->request, "api-version");
    const char *const *known = route ? route_versions(route) : NULL;

    if (!version)
        return call_refuse(call, 400, "MissingApiVersionParameter",
                           "Every request needs the api-version query parameter.");
    if (!g_regex_match_simple("^\\d{4}-\\d\\d-\\d\\d(-preview)?\\z", version, G_REGEX_RAW, 0))
        return call_refuse(call, 400, "InvalidApiVersionParameter",
                           "The api-version '%s' is invalid.", version);
    if (!known || g_strv_contains(known, version))
        return true;

    g_autofree char *list = g_strjoinv(", ", (char **)known);

    return call_refuse(call, 400, "NoRegisteredProviderFound",
                       "This type of resource has no API version '%s'. The supported api-versions "
                       "are '%s'.",
                       version, list);
}

static bool check_content(const Call *call)
{
    const Request *request = call->request;
    const char *type = or_empty(request_header(request, "Content-Type"));

    if (request_is(request, "POST") && !request_header(request, "Content-Length") &&
        !request_header(request, "Transfer-Encoding"))
        return call_refuse(call, 411, "LengthRequired", "A POST needs a Content-Length.");
    if (request->body->len == 0)
        return true;
    if (!strcasestr(type, "json"))
        return call_refuse(call, 415, "UnsupportedMediaType",
                           "The media type '%s' is not application/json.", type);
    return call->body ||
           call_refuse(call, 400, "InvalidRequestContent", "The body is not a JSON object.");
}

static bool check_permission(const Call *call, const Route *route)
{
    if (!same_name(route->action, call->cloud->settings.denied_action))
        return true;
    return call_refuse(call, 403, "AuthorizationFailed",
                       "The client '" CLOUD_CLIENT_ID "' with object id '" PRINCIPAL_ID
                       "' does not have authorization to perform action '%s' over scope '%s'.",
                       route->action, call->request->path);
}

/* Whose per-resource bucket the call draws from. */
static const char *resource_of(const Call *call)
{
    if (call->instance)
        return call->instance->id;
    return call->id ? call->id : or_empty(call_name(call, "operation"));
}

static void dispatch(Call *call, const Route *route)
{
    Request *request = call->request;

    if (!check_faults(call) || !check_token(call) || !check_version(call, route))
        return;
    if (!route) {
        call_refuse(call, 404, "InvalidResourceType", "The sandbox does not serve %s %s.",
                    request->method, request->path);
        return;
    }
    if (check_content(call) && check_permission(call, route) && target_find(call) &&
        throttle_admit(call->cloud, request, route->policy, resource_of(call)))
        route->handle(call);
}

static void note(const Call *call, const Route *route)
{
    json_t *entry = calls_add(call->cloud, call->request);

    document_put(entry, "instance_ids", api_instance_ids(call));
    if (call->request->lost)
        document_put(entry, "lost", json_true());
    if (route && route->handle == api_write_set) {
        document_put(entry, "image",
                     json_text(reference_version(json_at(call->body, MODEL_IMAGE))));
        if (json_at(call->body, "sku.capacity"))
            json_object_set(entry, "capacity", json_at(call->body, "sku.capacity"));
        document_put(entry, "if_match", json_text(request_header(call->request, "If-Match")));
    }
}

static void serve_resource(Cloud *cloud, Request *request)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(json_t) body = json_parse(request->body->str, request->body->len, "the body", NULL);
    g_autofree char *request_id = g_uuid_string_random();
    const Route *route = route_find(request, names);
    const Fault *slow = faults_take_for(cloud, FAULT_SLOW, request);
    Call call = {
        .cloud = cloud,
        .request = request,
        .names = names,
        .type = route ? route->type : NULL,
        .verb = route ? route->verb : VERB_NONE,
        .body = json_is_object(body) ? body : NULL,
    };

    reply_header(request, "x-ms-request-id", "%s", request_id);
    reply_header(request, "Cache-Control", "no-cache");
    dispatch(&call, route);
    request->delay_ms = slow ? slow->delay_ms : 0;
    request->lost = request->status < 300 && faults_take_for(cloud, FAULT_LOST_REPLY, request);
    note(&call, route);
    g_free(call.id);
}

void manager_serve(Request *request, void *arg)
{
    Cloud *cloud = arg;

    if (g_str_has_suffix(request->path, "/oauth2/v2.0/token"))
        identity_serve_login(cloud->identity, request);
    else
        serve_resource(cloud, request);
}
