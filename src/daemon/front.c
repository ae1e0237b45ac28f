#include "daemon/front.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/home.h"
#include "common/log.h"
#include "common/text.h"
#include "console/assets.h"
#include "daemon/once.h"
#include "daemon/routes.h"
#include "web/guard.h"

enum { MOST_AT_WORK = 128, MOST_SIGN_IN_BYTES = 4096, LONGEST_USER = 64 };
enum { UNAUTHORIZED = 401, FORBIDDEN = 403, TOO_LARGE = 413, UNSUPPORTED_TYPE = 415 };

/* Each door has its own, so that nothing on the network can lock the administrator out. Over TCP
 * a body is in memory before its sender is known, so it may be less. */
const Limits LOCAL_LIMITS = {256, 64 << 10, 32 << 20, 30 * SECOND_MS, MINUTE_MS};
static const Limits REMOTE_LIMITS = {256, 16 << 10, 4 << 20, 30 * SECOND_MS, MINUTE_MS};

static const int STATUS_OF[] = {
    [ERR_FAILED] = 500,   [ERR_INVALID] = 400,   [ERR_NOT_FOUND] = 404, [ERR_DENIED] = 502,
    [ERR_CONFLICT] = 409, [ERR_TRANSIENT] = 503, [ERR_UNKNOWN] = 504,   [ERR_UNSAFE] = 409,
};

typedef struct {
    Door *door;
    Http *http;
    const char *path; /* after API_PREFIX */
    const Route *route;
    char *name, *who, *credential;
    Role role;
    json_t *input;
} Call;

static void call_free(Call *call)
{
    g_free(call->name);
    g_free(call->who);
    g_free(call->credential);
    json_decref(call->input);
    g_free(call);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_free)

static void fail(const Call *call, int status, const Error *err)
{
    if (status == UNAUTHORIZED)
        reply_header(call->http, "WWW-Authenticate", "Bearer");
    call->door->by_class[status / 100]++;
    reply_error(call->http, status, err);
}

static bool refuse(const Call *call, int status, Error *taken)
{
    fail(call, status, taken);
    error_free(taken);
    return false;
}

/* The kernel says which account is calling. Under sudo the CLI adds whose hands are on it. */
static char *identify(Http *http)
{
    struct ucred peer = {.uid = (uid_t)-1};

    getsockopt(http_socket(http), SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});

    const struct passwd *entry = getpwuid(peer.uid);
    g_autofree char *account =
        entry ? g_strdup(entry->pw_name) : g_strdup_printf("uid %u", peer.uid);
    g_autofree char *person = text_line(http_header(http, "Pitcrew-Sudo-User"), LONGEST_USER);

    if (!*person || text_equal(person, account))
        return g_steal_pointer(&account);
    return g_strdup_printf("%s (as %s)", person, account);
}

static bool authenticate(Call *call)
{
    const char *header = http_header(call->http, "Authorization");
    const char *secret =
        header && g_ascii_strncasecmp(header, "Bearer ", 7) == 0 ? header + 7 : NULL;
    const Credential *credential = keyring_find(call->door->api->keyring, secret, clock_now_ms());

    if (!credential || credential->kind == CREDENTIAL_LINK)
        return refuse(call, UNAUTHORIZED,
                      error_new(ERR_DENIED,
                                "Send one from `pitcrew token create` as \"Authorization: Bearer "
                                "TOKEN\", or sign in with `pitcrew console`.",
                                secret ? "the token is unknown, expired or revoked"
                                       : "the request has no token"));
    call->role = credential->role;
    call->credential = g_strdup(credential->name);
    call->who = credential->kind == CREDENTIAL_TOKEN
                    ? g_strdup_printf("%s (token)", credential->name)
                    : g_strdup_printf("%s (console)", credential->made_by);
    return true;
}

static void look_up(Call *call)
{
    enum evhttp_cmd_type method = evhttp_request_get_command(call->http);

    if (call->path && (method == EVHTTP_REQ_GET || method == EVHTTP_REQ_POST))
        call->route =
            route_find(method == EVHTTP_REQ_GET ? ROUTE_GET : ROUTE_POST, call->path, &call->name);
}

static bool authorise(const Call *call)
{
    if (!call->route)
        return refuse(call, HTTP_NOTFOUND,
                      error_new(ERR_NOT_FOUND, "GET " API_PREFIX "/routes lists them.",
                                "there is no such route"));
    if (call->role < route_role(call->route))
        return refuse(call, FORBIDDEN,
                      error_new(ERR_DENIED, NULL, "this needs the role %s, and you have %s",
                                ROLE_NAMES[route_role(call->route)], ROLE_NAMES[call->role]));
    return true;
}

static json_t *read_query(Http *http, Error **err)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http));
    struct evkeyvalq pairs = {0};

    if (evhttp_parse_query_str(query ? query : "", &pairs) != 0) {
        error_set(err, ERR_INVALID, NULL, "the query must be NAME=VALUE, joined by &");
        return NULL;
    }
    json_t *input = json_object();

    for (const struct evkeyval *pair = pairs.tqh_first; pair; pair = pair->next.tqe_next)
        json_object_set_new(input, pair->key, json_text(pair->value));
    evhttp_clear_headers(&pairs);
    return input;
}

static size_t body_length(Http *http)
{
    return evbuffer_get_length(evhttp_request_get_input_buffer(http));
}

static bool misspells_dry_run(json_t *body)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (body, key, value) {
        if (!text_equal(key, "dry_run") &&
            g_regex_match_simple("^[-_ ]*dry[-_ ]*run$", key, G_REGEX_CASELESS, 0))
            return true;
    }
    return false;
}

static json_t *read_body(Http *http, Error **err)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http));
    const char *text = (const char *)evbuffer_pullup(evhttp_request_get_input_buffer(http), -1);
    g_autoptr(json_t) body =
        text ? json_parse(text, body_length(http), "the request", err) : json_object();
    const json_t *dry_run = json_at(body, "dry_run");

    /* Passing over any of these would do what was only to be shown. */
    if (body && (!json_is_object(body) || (dry_run && !json_is_boolean(dry_run)) ||
                 misspells_dry_run(body) || (query && *query))) {
        error_set(err, ERR_INVALID, "A POST has no query. A dry run is {\"dry_run\": true}.",
                  "the request must be an object, and its dry_run true or false");
        return NULL;
    }
    return g_steal_pointer(&body);
}

static bool read_input(Call *call)
{
    Error *err = NULL;

    call->input = (call->route->method == ROUTE_GET ? read_query : read_body)(call->http, &err);
    return call->input || refuse(call, HTTP_BADREQUEST, err);
}

static Request request_of(const Call *call)
{
    return (Request){.daemon = call->door->api->daemon,
                     .api = call->door->api,
                     .route = call->route,
                     .name = call->name,
                     .verb = strrchr(call->route->path, '/') + 1,
                     .input = call->input,
                     .who = call->who,
                     .credential = call->credential,
                     .role = call->role,
                     .dry_run = json_bool_at(call->input, "dry_run")};
}

static bool is_sign_in(const Route *route)
{
    return route && route->method == ROUTE_POST && text_equal(route->path, "/session");
}

static void conclude(const Call *call, const json_t *result, const Error *err)
{
    if (err) {
        fail(call,
             err->kind == ERR_DENIED && is_sign_in(call->route) ? UNAUTHORIZED
                                                                : STATUS_OF[err->kind],
             err);
        return;
    }
    call->door->by_class[HTTP_OK / 100]++;
    reply_json(call->http, result);
}

static void work(void *arg)
{
    g_autoptr(Call) call = arg;
    g_autoptr(Error) err = NULL;
    g_autofree char *path = g_strconcat(API_PREFIX, call->path, NULL);
    const char *key = http_header(call->http, "Idempotency-Key");
    Request request = request_of(call);
    g_autoptr(json_t) result = key && call->route->method == ROUTE_POST
                                   ? once(key, path, route_carry_out, &request, &err)
                                   : route_carry_out(&request, &err);

    call->door->at_work--;
    conclude(call, result, err);
}

static bool is_about_access(const Route *route)
{
    for (const Route *other = ACCESS_ROUTES; other->path; other++) {
        if (other == route)
            return true;
    }
    return false;
}

/* False if it takes a task. */
static bool answer_at_once(const Call *call)
{
    Api *api = call->door->api;
    g_autoptr(Error) err = NULL;
    Page *status = call->route->handle == api_status && json_object_size(call->input) == 0
                       ? board_status(api->board, call->name)
                       : NULL;

    if (is_about_access(call->route)) {
        Request request = request_of(call);
        g_autoptr(json_t) result = call->route->handle(&request, &err);

        conclude(call, result, err);
        return true;
    }
    if (status) {
        reply_page(call->http, status);
    } else if (text_equal(call->route->path, "/metrics")) {
        g_autoptr(Page) metrics =
            page_new("text/plain; version=0.0.4; charset=utf-8", metrics_text(api));

        reply_page(call->http, metrics);
    } else if (text_equal(call->route->path, "/stream")) {
        if (feed_join(api->feed, call->door->server, call->http, call->credential, &err))
            tipoffs_begin(api->tipoffs);
    } else {
        return false;
    }
    if (err)
        conclude(call, NULL, err);
    else
        call->door->by_class[HTTP_OK / 100]++;
    return true;
}

static void answer(Call *taken)
{
    g_autoptr(Call) call = taken;
    Door *door = call->door;

    if (!read_input(call) || answer_at_once(call))
        return;
    if (door->at_work >= MOST_AT_WORK) {
        refuse(call, HTTP_SERVUNAVAIL,
               error_new(ERR_TRANSIENT, "Try again shortly.", "the daemon already has %d requests",
                         MOST_AT_WORK));
        return;
    }
    door->at_work++;
    task_start(door->api->daemon->tasks, work, g_steal_pointer(&call));
}

static const char *path_of(Http *http)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http));

    return path ? path : "";
}

static Call *call_new(Door *door, Http *http)
{
    const char *path = path_of(http);
    Call *call = g_new(Call, 1);

    *call = (Call){.door = door, .http = http, .role = ROLE_VIEWER};
    if (g_str_has_prefix(path, API_PREFIX "/"))
        call->path = path + strlen(API_PREFIX);
    else if (text_equal(path, "/metrics"))
        call->path = path;
    look_up(call);
    return call;
}

static void on_local_request(Http *http, void *door)
{
    g_autoptr(Call) call = call_new(door, http);

    call->role = ROLE_ADMIN;
    call->who = identify(http);
    if (authorise(call))
        answer(g_steal_pointer(&call));
}

/* A form can post to another site without asking, but not as JSON. */
static bool has_acceptable_body(const Call *call)
{
    const char *type = http_header(call->http, "Content-Type");

    if (is_sign_in(call->route) && body_length(call->http) > MOST_SIGN_IN_BYTES)
        return refuse(
            call, TOO_LARGE,
            error_new(ERR_INVALID, NULL, "a sign-in has at most %d bytes", MOST_SIGN_IN_BYTES));
    if (call->route->method == ROUTE_POST && !(type && g_str_has_prefix(type, "application/json")))
        return refuse(call, UNSUPPORTED_TYPE,
                      error_new(ERR_INVALID, "Send \"Content-Type: application/json\".",
                                "the request is not marked as JSON"));
    return true;
}

/* The console's files are the same for everybody, and hold nothing of any cluster. Its pages have
 * addresses of their own, and all are index.html. */
static bool send_console(Http *http)
{
    enum evhttp_cmd_type method = evhttp_request_get_command(http);
    const char *path = path_of(http);
    const Asset *asset = console_asset(path);

    if ((method != EVHTTP_REQ_GET && method != EVHTTP_REQ_HEAD) ||
        g_str_has_prefix(path, "/api/") || text_equal(path, "/metrics") ||
        !(asset = asset ? asset : console_asset("/index.html")))
        return false;

    g_autoptr(Page) page = page_new(asset->type, g_bytes_new_static(asset->data, asset->size));

    reply_header(http, "Cache-Control", "no-cache");
    reply_page(http, page);
    return true;
}

static void on_remote_request(Http *http, void *door)
{
    g_autoptr(Call) call = call_new(door, http);
    g_autoptr(Error) err = NULL;
    const Listener *listener = call->door->api->listener;
    const char *host = http_header(http, "Host");

    if (!guard_host(listener, host, &err)) {
        fail(call, FORBIDDEN, err);
        return;
    }
    if (send_console(http))
        return;
    if (!guard_origin(listener, host, http_header(http, "Origin"),
                      http_header(http, "Sec-Fetch-Site"), &err)) {
        fail(call, FORBIDDEN, err);
        return;
    }
    if ((is_sign_in(call->route) || authenticate(call)) && authorise(call) &&
        has_acceptable_body(call))
        answer(g_steal_pointer(&call));
}

/* We hold the home's lock, so a socket that is already there is a dead daemon's. */
static bool open_socket(Api *api, Error **err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    api->socket_path = home_socket_path(api->daemon->home, HOME_SOCKET);
    api->socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    g_strlcpy(address.sun_path, api->socket_path, sizeof address.sun_path);
    unlink(api->socket_path);
    if (api->socket_fd >= 0 &&
        bind(api->socket_fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(api->socket_fd, SOMAXCONN) == 0)
        return true;
    error_set(err, ERR_FAILED, NULL, "cannot listen on %s/" HOME_SOCKET ": %s", api->daemon->home,
              g_strerror(errno));
    return false;
}

Api *api_open(Daemon *daemon, const ListenOptions *options, Error **err)
{
    Api *api = g_new(Api, 1);

    *api = (Api){.daemon = daemon,
                 .socket_fd = -1,
                 .local.api = api,
                 .remote.api = api,
                 .opened_ms = clock_now_ms()};
    if (!(api->listener = listener_open(options, err)) ||
        !(api->keyring = access_load(daemon->store, err)) || !open_socket(api, err) ||
        (options->socket_group &&
         !home_share_socket(api->socket_path, options->socket_group, err))) {
        api_close(api);
        return NULL;
    }
    api->board = board_new(daemon);
    api->timelines = timelines_new(daemon);
    api->feed = feed_new(daemon, api->board, api->keyring);
    api->tipoffs = tipoffs_new(daemon, api->feed);
    api->local.server = server_new(daemon->loop, api->socket_fd, NULL, &LOCAL_LIMITS,
                                   on_local_request, &api->local);
    if (api->listener->fd >= 0) {
        api->remote.server = server_new(daemon->loop, api->listener->fd, api->listener->tls,
                                        &REMOTE_LIMITS, on_remote_request, &api->remote);
        log_info("the console and the API are at %s", api->listener->origin);
    }
    return api;
}

void api_close(Api *api)
{
    if (!api)
        return;
    server_free(api->remote.server);
    server_free(api->local.server);
    tipoffs_free(api->tipoffs);
    feed_free(api->feed);
    timelines_free(api->timelines);
    board_free(api->board);
    keyring_free(api->keyring);
    listener_close(api->listener);
    if (api->socket_fd >= 0) {
        unlink(api->socket_path);
        close(api->socket_fd);
    }
    g_free(api->socket_path);
    g_free(api);
}
