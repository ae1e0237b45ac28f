/* standby.h - what the daemon does while its state cannot be used
 *
 * Once a commit has failed, memory is ahead of the disk and nothing in it may be acted on. So the
 * daemon replaces itself with a new start of the same program, which is a crash in all but three
 * things: it keeps its process id, its claim on the home and its Unix socket. It answers every
 * request there with the trouble, and tries the state again and again until that is gone.
 */
#pragma once

#include "daemon/daemon.h"

/* Without trouble it only starts again, as a staged restore needs. */
G_GNUC_NORETURN void standby_enter(Daemon *daemon, const Error *trouble);

/* First of all. True if this start follows standby_enter(), and has its descriptors. */
bool standby_inherit(Daemon *daemon);

/* Only after that. Gives the store once it can be used, or NULL after SIGTERM or SIGINT. */
Store *standby_wait(Daemon *daemon);
