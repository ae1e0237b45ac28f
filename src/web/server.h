/* server.h - libevent's HTTP server, within limits
 *
 * Nothing here waits for a client. A connection that is one too many, or that takes too long over
 * its request, is told so and closed; one that stops reading its reply is closed.
 */
#pragma once

#include <event2/event.h>
#include <event2/http.h>
#include <openssl/ssl.h>

#include "common/error.h"

typedef struct Server Server;
typedef struct evhttp_request Http;

typedef struct {
    unsigned connections;
    size_t header_bytes, body_bytes;
    int64_t request_ms; /* for a whole request, from connecting or from the last reply */
    int64_t stall_ms;   /* for which a reply may make no headway */
} Limits;

/* Must reply, now or later. The request stays good until then, even if its client has gone. */
typedef void RequestFn(Http *http, void *arg);

/* Borrows the listening socket and `tls`, which may be NULL. */
Server *server_new(struct event_base *loop, int fd, SSL_CTX *tls, const Limits *limits,
                   RequestFn *handle, void *arg);
void server_free(Server *server);

/* A reply without an end, whose headers are set. `ended` runs once, when the connection closes for
 * any reason, and the request is then gone. */
void server_begin_stream(Server *server, Http *http, GDestroyNotify ended, void *arg);
/* How much of it the kernel has not yet taken. */
size_t server_backlog(Http *http);
void server_hang_up(Http *http);

/* NULL if it is absent. */
const char *http_header(Http *http, const char *name);
int http_socket(Http *http);
