#include "daemon/api.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/each.h"
#include "common/home.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "daemon/observe.h"
#include "daemon/once.h"

#define PREFIX "/api/v1"

enum {
    MOST_HEADER_BYTES = 64 << 10,
    MOST_BODY_BYTES = 32 << 20,
    MOST_REQUESTS = 128,
    IDLE_TIMEOUT_S = 60,
    WORK_TIMEOUT_S = 6 * 3600,
    LONGEST_USER = 64,
};

static const Route ROUTES[] = {
    {ROUTE_GET, "/clusters", api_cluster_list},
    {ROUTE_POST, "/clusters", api_cluster_adopt},
    {ROUTE_GET, "/clusters/*", api_cluster_show},
    {ROUTE_GET, "/clusters/*/actions", api_actions},
    {ROUTE_POST, "/clusters/*/release", api_cluster_release, ACTION_RELEASE},
    {ROUTE_GET, "/clusters/*/status", api_status},
    {ROUTE_GET, "/clusters/*/drift", api_drift},
    {ROUTE_GET, "/clusters/*/events", api_events},
    {ROUTE_GET, "/clusters/*/doctor", api_doctor},
    {ROUTE_GET, "/clusters/*/upgrade", api_upgrade_status},
    {ROUTE_GET, "/clusters/*/upgrade/record", api_upgrade_record},
    {ROUTE_POST, "/clusters/*/upgrade/plan", api_upgrade_plan},
    {ROUTE_POST, "/clusters/*/upgrade/start", api_upgrade_start, ACTION_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/pause", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/resume", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/approve", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/rollback", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/upgrade/cancel", api_upgrade_control, ACTION_STEER_UPGRADE},
    {ROUTE_POST, "/clusters/*/nodes/resume", api_node_resume, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/trust", api_node_trust, ACTION_TRUST},
    {ROUTE_POST, "/clusters/*/nodes/check", api_node_check, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/deep-check", api_node_check_deeply, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/reboot", api_node_repair, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/reimage", api_node_repair, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/replace", api_node_repair, ACTION_NODES},
    {ROUTE_POST, "/clusters/*/nodes/cancel", api_node_cancel, ACTION_NODES},
    {ROUTE_GET, "/clusters/*/nodes/history", api_node_history},
    {ROUTE_GET, "/clusters/*/repairs", api_repair_status},
    {ROUTE_GET, "/clusters/*/repairs/requested", api_repairs_requested},
    {ROUTE_POST, "/clusters/*/repairs/reset", api_repair_reset, ACTION_NODES},
    {ROUTE_GET, "/clusters/*/jobs", api_jobs},
    {ROUTE_GET, "/clusters/*/report", api_report},
    {ROUTE_POST, "/clusters/*/notify/test", api_notify_test},
    {ROUTE_GET, "/clusters/*/hooks", api_hooks_status},
    {ROUTE_POST, "/clusters/*/hooks/install", api_hooks_install, ACTION_HOOKS},
    {ROUTE_POST, "/clusters/*/hooks/remove", api_hooks_remove, ACTION_HOOKS},
    {0},
};

static const Route *const TABLES[] = {
    ROUTES,       LIFECYCLE_ROUTES, CLONE_ROUTES, CONFIGURE_ROUTES,  PROJECT_ROUTES,
    SCALE_ROUTES, HEAD_ROUTES,      COST_ROUTES,  CYCLECLOUD_ROUTES, NULL};

static const int STATUS_OF[] = {
    [ERR_FAILED] = 500,   [ERR_INVALID] = 400,   [ERR_NOT_FOUND] = 404, [ERR_DENIED] = 502,
    [ERR_CONFLICT] = 409, [ERR_TRANSIENT] = 503, [ERR_UNKNOWN] = 504,   [ERR_UNSAFE] = 409,
};

struct Api {
    Daemon *daemon;
    struct evhttp *http;
    char *socket_path;
};

typedef struct {
    Daemon *daemon;
    struct evhttp_request *http;
    char *who;
} Call;

static void reply(struct evhttp_request *http, const json_t *body, const Error *err)
{
    g_autoptr(json_t) failure = err ? error_to_json(err) : NULL;
    g_autofree char *text = json_format(err ? failure : body, false);

    evhttp_add_header(evhttp_request_get_output_headers(http), "Content-Type", "application/json");
    evhttp_add_header(evhttp_request_get_output_headers(http), "Connection", "close");
    evbuffer_add_printf(evhttp_request_get_output_buffer(http), "%s\n", text);
    evhttp_send_reply(http, err ? STATUS_OF[err->kind] : HTTP_OK, NULL, NULL);
}

static json_t *read_query(struct evhttp_request *http)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http));
    struct evkeyvalq pairs = {0};
    json_t *input = json_object();

    if (query && evhttp_parse_query_str(query, &pairs) == 0) {
        for (const struct evkeyval *pair = pairs.tqh_first; pair; pair = pair->next.tqe_next)
            json_object_set_new(input, pair->key, json_text(pair->value));
        evhttp_clear_headers(&pairs);
    }
    return input;
}

static json_t *read_input(struct evhttp_request *http, Error **err)
{
    struct evbuffer *buffer = evhttp_request_get_input_buffer(http);
    size_t length = evbuffer_get_length(buffer);

    if (evhttp_request_get_command(http) == EVHTTP_REQ_GET)
        return read_query(http);

    g_autoptr(json_t) body =
        length ? json_parse((const char *)evbuffer_pullup(buffer, -1), length, "the request", err)
               : json_object();
    const json_t *dry_run = json_at(body, "dry_run");

    /* Taking "true" in quotes for false would do what was only to be shown. */
    if (body && (!json_is_object(body) || (dry_run && !json_is_boolean(dry_run)))) {
        error_set(err, ERR_INVALID, NULL,
                  "the request must be an object, and its dry_run true or false");
        return NULL;
    }
    return g_steal_pointer(&body);
}

static Cluster *find_cluster(Daemon *daemon, const char *name, Error **err)
{
    Cluster *cluster = NULL;

    while ((cluster = daemon_cluster(daemon, name)) && cluster->leaving)
        task_wait();
    if (!cluster)
        error_set(err, ERR_NOT_FOUND, "`pitcrew cluster list` shows the clusters.",
                  "there is no cluster named \"%s\"", name);
    return cluster;
}

/* Splits PREFIX/KIND/NAME/REST into NAME and the route's path. */
static const Route *find_route(struct evhttp_request *http, const char *path, char **name)
{
    enum evhttp_cmd_type method = evhttp_request_get_command(http);

    if (!g_str_has_prefix(path, PREFIX "/") ||
        (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_POST))
        return NULL;

    g_auto(GStrv) words = g_strsplit(path + strlen(PREFIX), "/", 4);

    if (words[2]) {
        if (!(*name = g_uri_unescape_string(words[2], NULL)))
            return NULL;
        text_set(&words[2], "*");
    }
    g_autofree char *shape = g_strjoinv("/", words);

    for (const Route *const *table = TABLES; *table; table++) {
        for (const Route *route = *table; route->path; route++) {
            if ((route->method == ROUTE_GET) == (method == EVHTTP_REQ_GET) &&
                text_equal(route->path, shape))
                return route;
        }
    }
    return NULL;
}

static void journal(const Request *request, const Route *route, const char *cluster)
{
    Daemon *daemon = request->daemon;
    g_autofree char *text =
        g_strdup_printf("%s asked for %s%s", request->who, route->path + strlen("/clusters/*/"),
                        json_bool_at(request->input, "force") ? ", by force" : "");

    store_begin(daemon->store);
    store_add_event(daemon->store, cluster, daemon_now_ms(), "asked", NULL, text);
    daemon_commit(daemon);
}

static json_t *carry_out(Request *request, Error **err)
{
    const Route *route = request->route;

    if (!g_str_has_prefix(route->path, "/clusters/*"))
        return route->handle(request, err);
    if (!(request->cluster = find_cluster(request->daemon, request->name, err)) ||
        !request_may(request, route->action, err))
        return NULL;
    if (route->action != ACTION_NONE && route->method == ROUTE_POST && !request->dry_run)
        journal(request, route, request->name);
    request->cluster->users++;

    json_t *result = route->handle(request, err);

    if (request->cluster && --request->cluster->users <= 1 && request->cluster->leaving)
        tasks_wake(request->daemon->tasks);
    return result;
}

static json_t *dispatch(Call *call, Error **err)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(call->http));
    const char *key =
        evhttp_find_header(evhttp_request_get_input_headers(call->http), "Idempotency-Key");
    g_autofree char *name = NULL;
    const Route *route = path ? find_route(call->http, path, &name) : NULL;
    g_autoptr(json_t) input = route ? read_input(call->http, err) : NULL;

    if (!route)
        error_set(err, ERR_NOT_FOUND, NULL, "there is no such route");
    if (!input)
        return NULL;

    /* Whoever can reach the socket is the daemon's own user. */
    Request request = {.daemon = call->daemon,
                       .route = route,
                       .name = name,
                       .verb = strrchr(path, '/') + 1,
                       .input = input,
                       .who = call->who,
                       .role = ROLE_ADMIN,
                       .dry_run = json_bool_at(input, "dry_run")};

    return key && route->method == ROUTE_POST ? once(key, path, carry_out, &request, err)
                                              : carry_out(&request, err);
}

static void serve(void *arg)
{
    g_autofree Call *call = arg;
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) result = dispatch(call, &err);

    reply(call->http, result, err);
    g_free(call->who);
}

/* The kernel says which account is calling. Under sudo the CLI adds whose hands are on it. */
static char *identify(struct evhttp_request *http)
{
    int fd =
        bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(http)));
    const char *claimed =
        evhttp_find_header(evhttp_request_get_input_headers(http), "Pitcrew-Sudo-User");
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);

    const struct passwd *entry = getpwuid(peer.uid);
    g_autofree char *account =
        entry ? g_strdup(entry->pw_name) : g_strdup_printf("uid %u", peer.uid);
    g_autofree char *person = text_line(claimed, LONGEST_USER);

    if (!*person || text_equal(person, account))
        return g_steal_pointer(&account);
    return g_strdup_printf("%s (as %s)", person, account);
}

static void on_request(struct evhttp_request *http, void *arg)
{
    Api *api = arg;

    if (tasks_count(api->daemon->tasks) >= MOST_REQUESTS) {
        g_autoptr(Error) busy = error_new(ERR_TRANSIENT, "Try again shortly.",
                                          "the daemon already has %d requests", MOST_REQUESTS);

        reply(http, NULL, busy);
        return;
    }
    Call *call = g_new(Call, 1);

    *call = (Call){api->daemon, http, identify(http)};
    evhttp_connection_set_timeout(evhttp_request_get_connection(http), WORK_TIMEOUT_S);
    task_start(api->daemon->tasks, serve, call);
}

/* We hold the home's lock, so a socket that is already there is a dead daemon's. */
static int listen_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    unlink(path);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
                    listen(fd, MOST_REQUESTS) != 0)) {
        int problem = errno;

        close(fd);
        errno = problem;
        return -1;
    }
    return fd;
}

Api *api_open(Daemon *daemon, Error **err)
{
    g_autofree char *path = home_socket_path(daemon->home, HOME_SOCKET);
    int fd = listen_at(path);

    if (fd < 0) {
        error_set(err, ERR_FAILED, NULL, "cannot listen on %s/" HOME_SOCKET ": %s", daemon->home,
                  g_strerror(errno));
        return NULL;
    }
    Api *api = g_new(Api, 1);

    *api = (Api){daemon, evhttp_new(daemon->loop), g_steal_pointer(&path)};
    evhttp_set_max_headers_size(api->http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(api->http, MOST_BODY_BYTES);
    evhttp_set_timeout(api->http, IDLE_TIMEOUT_S);
    evhttp_set_gencb(api->http, on_request, api);
    evhttp_accept_socket(api->http, fd);
    return api;
}

void api_close(Api *api)
{
    if (!api)
        return;
    unlink(api->socket_path);
    evhttp_free(api->http);
    g_free(api->socket_path);
    g_free(api);
}

bool request_number(const Request *request, const char *name, int64_t *value, Error **err)
{
    const char *text = json_text_at(request->input, name);

    if (!text || g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, value, NULL))
        return true;
    error_set(err, ERR_INVALID, NULL, "%s must be a whole number, not \"%.40s\"", name, text);
    return false;
}

char **request_nodes(const Request *request, Error **err)
{
    const char *text = json_text_at(request->input, "nodes");
    g_auto(GStrv) names = hostlist_expand(text ? text : "", err);
    g_autofree char *once_each = names ? hostlist_compress(names) : NULL;

    if (once_each && *once_each)
        return hostlist_expand(once_each, err);
    if (names)
        error_set(err, ERR_INVALID, "Give names or a range, such as hpc-[1-4].",
                  "no node was named");
    return NULL;
}

bool request_await_machines(const Request *request, Error **err)
{
    const World *world = request->cluster->world;
    bool seen = world->slurm != NULL;

    EACH (const SetView, set, world->sets)
        seen &= set->instances != NULL;
    return seen || observe_thoroughly(request->cluster, err);
}
