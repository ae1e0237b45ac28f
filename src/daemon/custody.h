/* custody.h - holding the home, and opening its database only if that can be believed */
#pragma once

#include "daemon/daemon.h"

/* Finishes a restore that is staged, and opens the database. After trouble, all of it is read and
 * some is written first. One that is older than the home's note is marked as restored. */
Store *custody_open(const char *home, bool after_trouble, Error **err);
/* Once its clusters have loaded too: if work had stopped, says so in the journal of each. */
bool custody_end_outage(const char *home, Store *store, Error **err);

/* Looks each second for damage and for a staged restore, and keeps the note up to date. */
struct event *custody_watch(Daemon *daemon);

/* Leaves word of the trouble for the CLI and for the next start. */
void custody_note_trouble(const char *home, const Error *trouble);
