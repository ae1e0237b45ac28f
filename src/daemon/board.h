/* board.h - each cluster's status, made once however many ask
 *
 * It is written again when the cluster may have changed, but never so often that this takes more
 * than a tenth of the loop's time. If it differs it is compressed: a large one on a thread, and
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
