#include "web/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/listener.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"

enum { FAREWELL_MS = 1000, MOST_FAREWELLS = 64, MOST_UNREAD_BYTES = 1024 };
enum { MOST_WRITTEN_AT_ONCE = 1 << 20 };

struct Server {
    struct event_base *loop;
    struct evhttp *http;
    SSL_CTX *tls;
    Limits limits;
    RequestFn *handle;
    void *arg;
    GQueue arrivals; /* bufferevents that evhttp has just been given */
    struct event *greeting;
    GHashTable *connections; /* evhttp_connection → Connection */
    unsigned farewells;      /* how many of them are being refused */
};

typedef struct {
    Server *server;
    struct evhttp_connection *http;
    struct event *deadline;
    bool refused;
    Http *stream;
    GDestroyNotify stream_ended;
    void *stream_arg;
} Connection;

static void allow(Connection *connection, int64_t duration_ms)
{
    struct timeval duration = duration_timeval(duration_ms);

    evtimer_add(connection->deadline, &duration);
}

static void discard(struct bufferevent *channel, void *arg G_GNUC_UNUSED)
{
    struct evbuffer *input = bufferevent_get_input(channel);

    evbuffer_drain(input, evbuffer_get_length(input));
}

static void on_farewell_over(struct bufferevent *channel G_GNUC_UNUSED, short what, void *arg)
{
    if (!(what & BEV_EVENT_CONNECTED))
        evhttp_connection_free(arg);
}

/* There is no request to reply to. It goes on reading for a moment, because closing with unread
 * input would reset the connection, and the client would lose the reason. */
static void refuse(Connection *connection, const char *status, const Error *why)
{
    struct bufferevent *channel = evhttp_connection_get_bufferevent(connection->http);
    g_autoptr(json_t) failure = error_to_json(why);
    g_autofree char *body = json_format(failure, false);

    if (connection->server->farewells >= MOST_FAREWELLS) {
        evhttp_connection_free(connection->http);
        return;
    }
    connection->refused = true;
    connection->server->farewells++;
    bufferevent_setcb(channel, discard, NULL, on_farewell_over, connection->http);
    evbuffer_add_printf(bufferevent_get_output(channel),
                        "HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
                        "Connection: close\r\n\r\n%s",
                        status, strlen(body), body);
    allow(connection, FAREWELL_MS);
    bufferevent_enable(channel, EV_READ | EV_WRITE);
}

static void on_deadline(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Connection *connection = arg;
    g_autofree char *limit = duration_format(connection->server->limits.request_ms);
    g_autoptr(Error) late = error_new(ERR_TRANSIENT, NULL, "no whole request came in %s", limit);

    if (connection->refused)
        evhttp_connection_free(connection->http);
    else
        refuse(connection, "408 Request Timeout", late);
}

static void on_closed(struct evhttp_connection *http, void *arg)
{
    g_autofree Connection *connection = arg;

    g_hash_table_remove(connection->server->connections, http);
    connection->server->farewells -= connection->refused;
    event_free(connection->deadline);
    if (!connection->stream)
        return;
    connection->stream_ended(connection->stream_arg);
    /* After a failure evhttp leaves an unfinished reply to us. */
    if (!evhttp_request_get_connection(connection->stream))
        evhttp_request_free(connection->stream);
}

static void admit(Server *server, struct evhttp_connection *http)
{
    const Limits *limits = &server->limits;
    struct bufferevent *channel = evhttp_connection_get_bufferevent(http);
    struct timeval stall = duration_timeval(limits->stall_ms);
    Connection *connection = g_new0(Connection, 1);

    *connection = (Connection){server, http, evtimer_new(server->loop, on_deadline, connection)};
    g_hash_table_insert(server->connections, http, connection);
    evhttp_connection_set_closecb(http, on_closed, connection);
    /* By default it is 16 KiB for each turn of the loop, however long a turn takes. */
    bufferevent_set_max_single_write(channel, MOST_WRITTEN_AT_ONCE);
    bufferevent_set_timeouts(channel, NULL, &stall);
    bufferevent_setwatermark(channel, EV_READ, 0, limits->header_bytes + limits->body_bytes);
    allow(connection, limits->request_ms);
    if (g_hash_table_size(server->connections) - server->farewells > limits->connections) {
        g_autoptr(Error) full =
            error_new(ERR_TRANSIENT, "Try again shortly.", "the daemon already has %u connections",
                      limits->connections);

        refuse(connection, "503 Service Unavailable", full);
    }
}

/* libevent 2.1 announces no connection until it has a whole request. But by now evhttp has made
 * the connection its bufferevent's argument, and has yet to read from it. */
static void greet(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Server *server = arg;

    for (struct bufferevent *channel = NULL; (channel = g_queue_pop_head(&server->arrivals));) {
        void *http = NULL;

        bufferevent_getcb(channel, NULL, NULL, NULL, &http);
        if (http)
            admit(server, http);
        bufferevent_decref(channel);
    }
}

static struct bufferevent *channel_new(struct event_base *loop, void *arg)
{
    Server *server = arg;
    SSL *ssl = server->tls ? SSL_new(server->tls) : NULL;
    struct bufferevent *channel = NULL;

    if (ssl)
        channel = bufferevent_openssl_socket_new(loop, -1, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                                 BEV_OPT_CLOSE_ON_FREE);
    else if (!server->tls)
        channel = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    /* Given NULL, evhttp would go on in plain text. */
    if (!channel)
        g_error("there is no memory for a connection");
    bufferevent_incref(channel);
    g_queue_push_tail(&server->arrivals, channel);
    event_active(server->greeting, 0, 0);
    return channel;
}

static Connection *connection_of(const Server *server, Http *http)
{
    return g_hash_table_lookup(server->connections, evhttp_request_get_connection(http));
}

static void on_replied(Http *http G_GNUC_UNUSED, void *arg)
{
    Connection *connection = arg;

    allow(connection, connection->server->limits.request_ms);
}

static void on_request(Http *http, void *arg)
{
    Server *server = arg;
    Connection *connection = connection_of(server, http);

    evtimer_del(connection->deadline);
    evhttp_request_set_on_complete_cb(http, on_replied, connection);
    server->handle(http, server->arg);
}

Server *server_new(struct event_base *loop, int fd, SSL_CTX *tls, const Limits *limits,
                   RequestFn *handle, void *arg)
{
    Server *server = g_new0(Server, 1);

    *server = (Server){.loop = loop,
                       .http = evhttp_new(loop),
                       .tls = tls,
                       .limits = *limits,
                       .handle = handle,
                       .arg = arg,
                       .greeting = event_new(loop, -1, 0, greet, server),
                       .connections = g_hash_table_new(NULL, NULL)};
    evhttp_set_max_headers_size(server->http, (ev_ssize_t)limits->header_bytes);
    evhttp_set_max_body_size(server->http, (ev_ssize_t)limits->body_bytes);
    evhttp_set_bevcb(server->http, channel_new, server);
    evhttp_set_gencb(server->http, on_request, server);
    evhttp_bind_listener(server->http,
                         evconnlistener_new(loop, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    return server;
}

void server_free(Server *server)
{
    if (!server)
        return;
    greet(-1, 0, server);
    evhttp_free(server->http);
    event_free(server->greeting);
    g_hash_table_unref(server->connections);
    g_free(server);
}

static struct bufferevent *channel_of(Http *http)
{
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(http));
}

void server_begin_stream(Server *server, Http *http, GDestroyNotify ended, void *arg)
{
    Connection *connection = connection_of(server, http);

    connection->stream = http;
    connection->stream_ended = ended;
    connection->stream_arg = arg;
    evhttp_send_reply_start(http, HTTP_OK, NULL);
    /* Only by reading do we hear at once that the client has gone. */
    bufferevent_setwatermark(channel_of(http), EV_READ, 0, MOST_UNREAD_BYTES);
    bufferevent_enable(channel_of(http), EV_READ);
}

size_t server_backlog(Http *http)
{
    return evbuffer_get_length(bufferevent_get_output(channel_of(http)));
}

void server_hang_up(Http *http)
{
    evhttp_connection_free(evhttp_request_get_connection(http));
}

const char *http_header(Http *http, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(http), name);
}

int http_socket(Http *http)
{
    return bufferevent_getfd(channel_of(http));
}
