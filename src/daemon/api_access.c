/* Tokens, links and sessions; and the list of routes, with the role that each needs. */
#include "daemon/front.h"

#include <string.h>

#include "common/log.h"
#include "common/text.h"
#include "daemon/routes.h"

#define NO_CLUSTER ""
#define STORED_AS "credentials"

Keyring *access_load(Store *store, Error **err)
{
    g_autofree char *text = NULL;

    if (!store_value(store, NO_CLUSTER, STORED_AS, &text, err))
        return NULL;

    g_autoptr(json_t) stored =
        text ? json_parse(text, strlen(text), "the stored list of tokens", err) : json_array();

    return stored ? keyring_new(stored) : NULL;
}

static void save(const Request *request)
{
    g_autoptr(json_t) stored = keyring_to_json(request->api->keyring);
    g_autofree char *text = json_format(stored, false);

    store_begin(request->daemon->store);
    store_put_value(request->daemon->store, NO_CLUSTER, STORED_AS, text);
    daemon_commit(request->daemon);
}

/* Its description, with "secret". */
static json_t *issue(const Request *request, const Credential *wanted, Error **err)
{
    Keyring *keyring = request->api->keyring;
    g_autofree char *secret = keyring_issue(keyring, wanted, err);

    if (!secret)
        return NULL;

    json_t *reply = credential_to_json(keyring_find(keyring, secret, 0));

    json_object_set_new(reply, "secret", json_text(secret));
    log_info("made the %s %s, with the role %s, for %s", json_text_at(reply, "kind"),
             json_text_at(reply, "name"), json_text_at(reply, "role"),
             json_text_at(reply, "made_by"));
    return reply;
}

static bool is_for_real(const Request *request, Error **err)
{
    if (request->dry_run)
        error_set(err, ERR_INVALID, NULL, "this changes no cluster, and has no dry run");
    return !request->dry_run;
}

static json_t *list_tokens(Request *request, Error **err G_GNUC_UNUSED)
{
    return keyring_list(request->api->keyring, clock_now_ms());
}

static json_t *create_token(Request *request, Error **err)
{
    const char *name = json_text_at(request->input, "name");
    const char *life = json_text_at(request->input, "expires");
    Credential wanted = {.kind = CREDENTIAL_TOKEN,
                         .name = (char *)(name ? name : ""),
                         .made_by = (char *)request->who,
                         .created_ms = clock_now_ms()};
    int64_t life_ms = 0;

    if (!is_for_real(request, err) ||
        !role_parse(json_text_at(request->input, "role"), &wanted.role, err) ||
        (life && !duration_parse(life, &life_ms, err)))
        return NULL;
    if (json_at(request->input, "expires") && life_ms == 0) {
        error_set(err, ERR_INVALID, "Leave it out for a token that lasts until it is revoked.",
                  "expires must be a duration, such as \"90d\"");
        return NULL;
    }
    wanted.expires_ms = life_ms ? wanted.created_ms + life_ms : 0;

    json_t *reply = issue(request, &wanted, err);

    if (reply)
        save(request);
    return reply;
}

static json_t *revoke_named(const Request *request, const char *name, Error **err)
{
    const Credential *credential = keyring_named(request->api->keyring, name, clock_now_ms());

    if (!is_for_real(request, err))
        return NULL;
    if (!credential) {
        error_set(err, ERR_NOT_FOUND, "`pitcrew token list` shows them.",
                  "there is no token named \"%.80s\"", name);
        return NULL;
    }
    json_t *reply = credential_to_json(credential);

    keyring_revoke(request->api->keyring, name);
    save(request);
    log_info("%s revoked %s", request->who, name);
    return reply;
}

static json_t *revoke_token(Request *request, Error **err)
{
    return revoke_named(request, request->name, err);
}

/* It has no more rights than its source, and ends no later than the token behind that. */
static Credential descendant(const Credential *source, CredentialKind kind, int64_t life_ms,
                             const Keyring *keyring)
{
    bool from_token = source->kind == CREDENTIAL_TOKEN;
    int64_t now_ms = clock_now_ms();
    Credential child = {.kind = kind,
                        .role = source->role,
                        .made_by = from_token ? source->name : source->made_by,
                        .parent = from_token ? source->name : source->parent,
                        .created_ms = now_ms,
                        .expires_ms = now_ms + life_ms};
    const Credential *token = keyring_named(keyring, child.parent, 0);

    if (token && token->expires_ms)
        child.expires_ms = MIN(child.expires_ms, token->expires_ms);
    return child;
}

static json_t *make_link(Request *request, Error **err)
{
    const Api *api = request->api;
    const Credential *caller = keyring_named(api->keyring, request->credential, 0);
    Credential local = {
        .kind = CREDENTIAL_SESSION, .role = request->role, .made_by = (char *)request->who};
    Credential wanted =
        descendant(caller ? caller : &local, CREDENTIAL_LINK, LINK_LIFE_MS, api->keyring);

    if (!api->listener->origin) {
        error_set(err, ERR_UNSAFE, "Start it without `--listen none`.",
                  "the daemon does not listen on TCP, so there is no console");
        return NULL;
    }
    if (!is_for_real(request, err) ||
        (json_at(request->input, "role") &&
         !role_parse(json_text_at(request->input, "role"), &wanted.role, err)))
        return NULL;

    g_autoptr(json_t) link = issue(request, &wanted, err);

    if (!link)
        return NULL;
    save(request);
    /* A browser sends the fragment to nobody, so it is in no proxy's log. */
    return json_pack("{so sO sO}", "url",
                     json_textf("%s/#code=%s", api->listener->origin, json_text_at(link, "secret")),
                     "role", json_at(link, "role"), "expires_at", json_at(link, "expires_at"));
}

static json_t *sign_in(Request *request, Error **err)
{
    Keyring *keyring = request->api->keyring;
    const char *code = json_text_at(request->input, "code");
    const Credential *source =
        keyring_find(keyring, code ? code : json_text_at(request->input, "token"), clock_now_ms());

    if (!source || source->kind != (code ? CREDENTIAL_LINK : CREDENTIAL_TOKEN)) {
        error_set(err, ERR_DENIED, "`pitcrew console` prints a new link.",
                  code ? "the link has been used, or has expired"
                       : "the token is unknown, expired or revoked");
        return NULL;
    }
    g_autofree char *spent = code ? g_strdup(source->name) : NULL;
    Credential wanted = descendant(source, CREDENTIAL_SESSION, SESSION_LIFE_MS, keyring);
    json_t *session = is_for_real(request, err) ? issue(request, &wanted, err) : NULL;

    if (session && spent)
        keyring_revoke(keyring, spent);
    if (session) {
        save(request);
        json_object_set(session, "name", json_at(session, "made_by"));
    }
    return session;
}

static json_t *show_session(Request *request, Error **err G_GNUC_UNUSED)
{
    const Credential *caller = keyring_named(request->api->keyring, request->credential, 0);
    const char *name = !caller                            ? request->who
                       : caller->kind == CREDENTIAL_TOKEN ? caller->name
                                                          : caller->made_by;

    return json_pack("{so ss so ss}", "name", json_text(name), "role", ROLE_NAMES[request->role],
                     "expires_at", json_time(caller ? caller->expires_ms : 0), "version",
                     PITCREW_VERSION);
}

static json_t *sign_out(Request *request, Error **err)
{
    const Credential *caller = keyring_named(request->api->keyring, request->credential, 0);

    if (caller && caller->kind == CREDENTIAL_SESSION)
        return revoke_named(request, request->credential, err);
    error_set(err, ERR_INVALID, "A token is ended with `pitcrew token revoke`.",
              "this request did not come from a session");
    return NULL;
}

static json_t *list_routes(Request *request G_GNUC_UNUSED, Error **err G_GNUC_UNUSED)
{
    json_t *list = json_array();

    for (const Route *const *table = ROUTE_TABLES; *table; table++) {
        for (const Route *route = *table; route->path; route++)
            json_array_append_new(
                list,
                json_pack("{ss ss ss ss?}", "method", route->method == ROUTE_GET ? "GET" : "POST",
                          "path", route->path, "role", ROLE_NAMES[route_role(route)], "action",
                          route->action ? action_name(route->action) : NULL));
    }
    return list;
}

const Route ACCESS_ROUTES[] = {
    {ROUTE_GET, "/routes", list_routes},
    {ROUTE_GET, "/tokens", list_tokens},
    {ROUTE_POST, "/tokens", create_token},
    {ROUTE_POST, "/tokens/*/revoke", revoke_token},
    {ROUTE_POST, "/console", make_link},
    {ROUTE_GET, "/session", show_session},
    {ROUTE_POST, "/session", sign_in},
    {ROUTE_POST, "/session/end", sign_out},
    {0},
};
