/* backup.h - a home in one file
 *
 * A backup is a copy of the database with two more tables, `backup` and `backup_files`, and after
 * that a line with the SHA-256 of all before it. It is made by reading, beside the daemon.
 */
#pragma once

#include "store/store.h"

typedef struct {
    int fd;
    int64_t size; /* without the last line */
    char *hash;
    Store *store; /* to read */
    int64_t taken_ms, files;
    char *host;
} Backup;

/* Replaces `path` only once the new one is whole, verified and on disk, and only if it is absent or
 * a backup. Nobody else can read it. */
bool backup_write(const char *home, const char *path, int64_t now_ms, Error **err);
/* What that would refuse before it began. */
bool backup_may_write(const char *home, const char *path, Error **err);

/* Refuses one that is incomplete, altered or of a later release, as ERR_INVALID. */
Backup *backup_open(const char *path, Error **err);
void backup_close(Backup *backup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backup, backup_close)

/* Makes a home of it, in a folder that is empty. */
bool backup_unpack(const Backup *backup, const char *folder, Error **err);
