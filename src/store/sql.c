#include "store/sql.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"

static const char *remedy_for(int code)
{
    switch (code) {
    case SQLITE_FULL:
        return "Free some space on that disk.";
    case SQLITE_BUSY:
        return "End the other program that is writing to it.";
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
        return REMEDY_UNWRITABLE;
    default:
        return "Check the disk: its space, its quota, whether it is mounted read-only, and the "
               "kernel's log.";
    }
}

void sql_fail(Store *store)
{
    int code = sqlite3_errcode(store->db), system = sqlite3_system_errno(store->db);
    bool is_io = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;

    if (store->failure)
        return;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
        sql_damaged(store, "%s", sqlite3_errmsg(store->db));
        return;
    }
    store->failure =
        error_new(ERR_FAILED, remedy_for(is_io && system == ENOSPC ? SQLITE_FULL : code),
                  "cannot use %s: %s%s%s", store->path, sqlite3_errmsg(store->db),
                  is_io && system ? ": " : "", is_io && system ? g_strerror(system) : "");
    /* A reader may have taken it for an absence. */
    if (!store->in_transaction && !store->damage)
        store->damage = error_copy(store->failure);
}

void sql_damaged(Store *store, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *how = g_strdup_vprintf(format, args);
    va_end(args);
    if (!store->failure)
        store->failure =
            error_new(ERR_FAILED, REMEDY_DAMAGED, "%s is damaged: %s", store->path, how);
    if (!store->damage)
        store->damage = error_copy(store->failure);
}

bool sql_exists(const char *path, const char *suffix)
{
    g_autofree char *whole = g_strconcat(path, suffix, NULL);

    return g_file_test(whole, G_FILE_TEST_EXISTS);
}

Store *sql_connect(const char *path, const char *uri_query, int flags)
{
    Store *store = g_new0(Store, 1);
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    g_autofree char *uri = g_strconcat("file:", escaped, "?", uri_query, NULL);

    store->path = g_strdup(path);
    if (sqlite3_open_v2(uri, &store->db, flags | SQLITE_OPEN_URI, NULL) != SQLITE_OK)
        sql_fail(store);
    sqlite3_busy_timeout(store->db, 10 * SECOND_MS);
    return store;
}

void sql_keep_log(Store *store, bool keep)
{
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)keep, NULL);
}

bool sql_report(Store *store, Error **err)
{
    if (!store->failure)
        return true;
    if (err)
        *err = error_copy(store->failure);
    if (!store->in_transaction)
        g_clear_pointer(&store->failure, error_free);
    return false;
}

void sql_execute(Store *store, const char *sql)
{
    if (!store->failure && sqlite3_exec(store->db, sql, NULL, NULL, NULL) != SQLITE_OK)
        sql_fail(store);
}

sqlite3_stmt *sql_prepare(Store *store, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL);
    va_list args;

    va_start(args, types);
    for (int i = 0; types[i] && status == SQLITE_OK; i++) {
        if (types[i] == 's')
            status = sqlite3_bind_text(statement, i + 1, va_arg(args, const char *), -1,
                                       SQLITE_TRANSIENT);
        else
            status = sqlite3_bind_int64(statement, i + 1, va_arg(args, int64_t));
    }
    va_end(args);
    if (status != SQLITE_OK)
        sql_fail(store);
    return statement;
}

bool sql_next(Store *store, sqlite3_stmt *statement)
{
    int status = store->failure ? SQLITE_DONE : sqlite3_step(statement);

    if (status != SQLITE_ROW && status != SQLITE_DONE)
        sql_fail(store);
    return status == SQLITE_ROW;
}

void sql_run(Store *store, sqlite3_stmt *statement)
{
    sql_next(store, statement);
    sqlite3_finalize(statement);
}

int64_t sql_number(Store *store, sqlite3_stmt *statement)
{
    int64_t value = sql_next(store, statement) ? sqlite3_column_int64(statement, 0) : 0;

    sqlite3_finalize(statement);
    return value;
}

const char *sql_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}

json_t *sql_body(Store *store, sqlite3_stmt *statement, int column, int64_t id)
{
    const char *text = sql_text(statement, column);
    json_t *body = json_loads(text ? text : "", JSON_ALLOW_NUL, NULL);

    if (json_is_object(body))
        return body;
    json_decref(body);
    sql_damaged(store, "row %" G_GINT64_FORMAT " of the table operations is not a JSON object", id);
    return NULL;
}
