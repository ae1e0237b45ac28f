/* sql.h - what the store's files share
 *
 * After a failure every call does nothing, until sql_report() hands the failure on. So a run of
 * statements needs one check, at its end.
 */
#pragma once

#include <sqlite3.h>
#include <sys/types.h>

#include "store/upkeep.h"

#define REMEDY_UNWRITABLE                                                                          \
    "Mount its disk for writing, and give the folder and its files to the daemon's user."

enum { BACKUP_ID = 0x50697442 }; /* a backup's application_id: "PitB" */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

struct Store {
    sqlite3 *db;
    char *path;
    Error *failure; /* the first since the last commit */
    Error *damage;  /* or a failed read. Once it is set, nothing more is committed. */
    bool in_transaction;

    /* The files that it has open, if they are watched. */
    ino_t inode, log_inode;
    off_t size;
    bool moved;
};

/* Never NULL. A failure waits for sql_report(). */
Store *sql_connect(const char *path, const char *uri_query, int flags);
/* Whether closing leaves the write-ahead log alone, and so the database too. */
void sql_keep_log(Store *store, bool keep);
bool sql_exists(const char *path, const char *suffix);
bool sql_knows_format(Store *store, Error **err);

/* Takes note of SQLite's latest error, or of damage that we have found. */
void sql_fail(Store *store);
void sql_damaged(Store *store, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Within a transaction the failure is kept, or the commit would save half of it. */
bool sql_report(Store *store, Error **err);

void sql_execute(Store *store, const char *sql);
/* `types` has an s for each text that follows, and an i for each int64_t. */
sqlite3_stmt *sql_prepare(Store *store, const char *sql, const char *types, ...);
bool sql_next(Store *store, sqlite3_stmt *statement);
/* These take the statement. The second gives the first column of its first row. */
void sql_run(Store *store, sqlite3_stmt *statement);
int64_t sql_number(Store *store, sqlite3_stmt *statement);
const char *sql_text(sqlite3_stmt *statement, int column);
/* Of the operation with that id. NULL if it is damaged. */
json_t *sql_body(Store *store, sqlite3_stmt *statement, int column, int64_t id);

/* upkeep.c. SQLite goes on writing to files that have been deleted, replaced or cut short. */
void sql_remember_files(Store *store);
void sql_check_files(Store *store);
/* A new database that has what this one has at one moment, and needs no log. */
Store *sql_copy(Store *store, const char *path, Error **err);
