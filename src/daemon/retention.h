/* retention.h - a daily sweep of old history and saved logs, in steps too short to be noticed */
#pragma once

#include "daemon/daemon.h"

#define RETENTION_DAYS 730

typedef struct Retention Retention;

/* NULL if `days` is 0, which keeps everything. */
Retention *retention_new(Daemon *daemon, int days);
void retention_free(Retention *retention);
