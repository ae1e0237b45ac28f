/* listener.h - where the API is offered over TCP
 *
 * Plain text never leaves the machine: any address but a loopback one needs a certificate.
 */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#include "common/error.h"

#define LISTENER_DEFAULT "127.0.0.1:7465"

/* As `pitcrew serve` was given them. Any may be NULL. */
typedef struct {
    char *address; /* ADDRESS:PORT, fd:N for an inherited socket, or none */
    char *certificate, *key;
    char *url;          /* by which people reach it, if not by its address */
    char *socket_group; /* whose members may use the Unix socket */
} ListenOptions;

typedef struct {
    int fd;       /* -1 if there is to be none */
    SSL_CTX *tls; /* or NULL */
    char *origin; /* "https://host:port", as a browser would spell it; NULL with no fd */
} Listener;

/* With no address it takes the default, or any free port if something else has that. */
Listener *listener_open(const ListenOptions *options, Error **err);
void listener_close(Listener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listener, listener_close)

/* Splits "host", "host:port" or "[v6]:port" into a lower-case host, for g_free(), and a port, which
 * is -1 if absent. NULL if it is none of these. */
char *authority_split(const char *authority, int *port);
