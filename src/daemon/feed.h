/* feed.h - server-sent events
 *
 * Nothing is pushed. Each reader has a place in the journal and a note of what it was last told,
 * and a timer brings up to date those that have taken what they were sent. So a slow reader costs
 * one bounded buffer, and the clusters' loops do not know that there are readers.
 */
#pragma once

#include "daemon/board.h"
#include "web/keyring.h"

typedef struct Feed Feed;

Feed *feed_new(Daemon *daemon, Board *board, const Keyring *keyring);
/* After the servers, whose end is that of its readers. */
void feed_free(Feed *feed);

/* Answers the request, or fails and leaves it unanswered. The stream ends with the credential of
 * that name, which is NULL on the Unix socket. */
bool feed_join(Feed *feed, Server *server, Http *http, const char *credential, Error **err);
unsigned feed_readers(const Feed *feed);
