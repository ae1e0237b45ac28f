/* server.h - a server on loopback that answers from a script, and remembers what it was asked */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdbool.h>

enum { DROP = -1, HANG = -2 }; /* in place of a status: read the request, then never answer */

/* In headers and body, {self} is this server's URL and {other} its neighbour's. */
typedef struct {
    const char *expect; /* a glob for "METHOD /path?query"; NULL ends a script */
    int status;
    const char *body;    /* with ' for ", unless verbatim */
    const char *headers; /* lines of "Name: value" */
    bool verbatim;
} Exchange;

#define SCRIPT(...) ((const Exchange[]){__VA_ARGS__, {0}})

typedef struct {
    char *line, *body;
    GHashTable *headers; /* by lower-case name */
    int client_port;
    int64_t time_ms;
} Seen;

typedef struct Server Server;
struct Server {
    char *url;
    GPtrArray *seen;
    const Exchange *script;   /* what is left of it */
    const Exchange *fallback; /* for requests past its end, with {n} their number; else fatal */
    const Server *neighbour;
    struct evhttp *http;
    GPtrArray *hanging;
};

/* Writes the certificate that every server of this process presents for 127.0.0.1. */
void server_write_certificate(const char *path);

Server *scripted_server_new(struct event_base *loop, bool tls);
/* Fails the test if some of the script is left. */
void scripted_server_free(Server *server);

/* Counts from the end if negative. */
const Seen *server_seen(const Server *server, int index);
const char *server_header(const Server *server, int index, const char *name);
