/* board.h - each cluster's status, made once however many ask
 *
 * It is made again when the cluster's loop has been woken since, but never so often that this takes
 * more than a tenth of the loop's time. A large one is written out and compressed on a thread, and
 * meanwhile the last is served, for at most two seconds.
 */
#pragma once

#include "daemon/daemon.h"
#include "web/reply.h"

typedef struct Board Board;

Board *board_new(Daemon *daemon);
void board_free(Board *board);

/* Good until the next call. NULL if there is no such cluster, or it is being replaced. */
Page *board_status(Board *board, const char *name);
