/* home.h - the folder that holds the daemon's state and socket */
#pragma once

#include <stdbool.h>

#include "common/error.h"

#define HOME_SOCKET "pitcrew.sock"
/* As in packaging/pitcrew.service.in. Not /var/lib/pitcrew, where the agent keeps what root runs:
 * the daemon's host may be a scheduler. */
#define HOME_OF_SERVICE "/var/lib/pitcrew-daemon"

/* PITCREW_HOME made absolute; without it, /var/lib/pitcrew for root and
 * ~/.local/state/pitcrew for others. */
char *home_path(void);

/* Where a client looks: home_path() if PITCREW_HOME is set or a daemon has its socket there, and
 * otherwise the system service's folder, if there is one. */
char *home_of_daemon(void);

/* Lets the group's members use a socket, if they can reach its folder. */
bool home_share_socket(const char *path, const char *group, Error **err);

/* A path to a socket in `directory` that fits a sockaddr_un however deep the folder is. It is
 * good in this process only, and may hold a descriptor until exit. */
char *home_socket_path(const char *directory, const char *name);
