/* claim.h - who has a home, and the note that they leave in it
 *
 * The lock is on the folder itself, so it needs no space, and no file's deletion undoes it. The
 * note has a fixed size, so it can be rewritten on a full disk.
 */
#pragma once

#include "common/json.h"

#define CLAIM_NOTE "daemon.note"

/* Makes the folder if need be. Gives a descriptor that holds the lock, or -1; with ERR_CONFLICT if
 * somebody else has it. */
int claim_take(const char *home, Error **err);

typedef struct {
    int64_t pid;
    int64_t serial; /* store_serial(), lately; 0 if there has been no database */
    Error *trouble; /* with the state, that stopped the daemon; or NULL */
} Note;

/* Empty if there is none. */
Note note_read(const char *home);
void note_clear(Note *note);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Note, note_clear)

/* As well as the disk allows. */
void note_write(const char *home, int64_t serial, const Error *trouble);
