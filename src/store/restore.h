/* restore.h - putting a backup in the place of a home's state
 *
 * Anybody may stage one; that changes nothing else. Whoever holds the home's claim installs it,
 * before opening the database. Installing can be interrupted anywhere and done again. Nothing is
 * deleted: what is in the way goes into a folder replaced-TIME.
 */
#pragma once

#include "store/backup.h"

/* Every cluster is marked with STORE_DOUBT. The tokens are the backup's only on request, since some
 * may have been revoked; otherwise they will be those of the state that is replaced. Gives the
 * folder that is to have that state, for g_free(). */
char *restore_stage(const char *home, const Backup *backup, bool keep_tokens, int64_t now_ms,
                    Error **err);
bool restore_is_staged(const char *home);
/* Does nothing if none is. */
bool restore_install(const char *home, Error **err);
