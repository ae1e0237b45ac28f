/* front.h - the API's two doors, and who is let in
 *
 * Whoever can open the Unix socket is the daemon's own user, and an admin. Over TCP a request
 * passes the guards, shows a secret, and must have the route's role; only then is its body parsed.
 */
#pragma once

#include "daemon/api.h"
#include "daemon/board.h"
#include "daemon/feed.h"
#include "daemon/timeline.h"
#include "daemon/tipoff.h"
#include "web/keyring.h"

typedef struct {
    Api *api;
    Server *server;
    unsigned at_work;    /* requests that are tasks */
    int64_t by_class[6]; /* requests answered, by the first digit of the status */
} Door;

struct Api {
    Daemon *daemon;
    int socket_fd;
    char *socket_path;
    Listener *listener;
    Door local, remote;
    Keyring *keyring;
    Board *board;
    Feed *feed;
    Tipoffs *tipoffs;
    Timelines *timelines;
    int64_t opened_ms;
};

/* Of the Unix socket. */
extern const Limits LOCAL_LIMITS;

/* api_access.c. None of these waits, and no reply of theirs is stored, since some hold secrets. */
extern const Route ACCESS_ROUTES[];
Keyring *access_load(Store *store, Error **err);

/* metrics.c: in Prometheus's text format. */
GBytes *metrics_text(const Api *api);
