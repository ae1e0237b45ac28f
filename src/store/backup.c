#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/each.h"
#include "common/text.h"
#include "store/sql.h"
#include "store/tree.h"

#define SEAL "\npitcrew backup, sha256 "
#define REMEDY_ANOTHER "Give a whole file from `pitcrew backup`."

enum { HASH_LENGTH = 64, SEAL_LENGTH = sizeof SEAL - 1 + HASH_LENGTH + 1 };
enum { PIECE_BYTES = 1 << 20 };

/* All that the daemon keeps in its home and cannot make again. */
static char *const KEPT[] = {"defaults.yaml", "keys", "munge", "projects",
                             "cyclecloud",    "logs", NULL};

/* Of the first `size` bytes, which also go to `copy` unless that is -1. NULL with errno set. */
static char *hash_of(int fd, int64_t size, int copy)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    guchar block[1 << 16];

    for (int64_t at = 0; at < size;) {
        errno = EIO;

        ssize_t length = pread(fd, block, (size_t)MIN(size - at, (int64_t)sizeof block), at);

        if (length <= 0 || (copy >= 0 && (length = write(copy, block, (size_t)length)) <= 0))
            return NULL;
        g_checksum_update(sum, block, length);
        at += length;
    }
    return g_strdup(g_checksum_get_string(sum));
}

/* The hash that its last line gives, or NULL. */
static char *read_seal(int fd, int64_t *size)
{
    char line[SEAL_LENGTH + 1] = "";

    *size = lseek(fd, 0, SEEK_END) - SEAL_LENGTH;
    if (*size <= 0 || pread(fd, line, SEAL_LENGTH, *size) != SEAL_LENGTH ||
        !g_str_has_prefix(line, SEAL))
        return NULL;
    return g_strndup(line + strlen(SEAL), HASH_LENGTH);
}

static bool seal(int fd, const char *path, Error **err)
{
    int64_t size = lseek(fd, 0, SEEK_END);
    g_autofree char *hash = hash_of(fd, size, -1);

    return (hash && dprintf(fd, SEAL "%s\n", hash) == SEAL_LENGTH && fsync(fd) == 0) ||
           tree_failed("write", path, err);
}

/* In pieces, since SQLite takes no value of a gigabyte. The first is stored even if it is empty. */
static bool pack_file(Store *copy, const char *home, const char *name, Error **err)
{
    g_autofree char *path = g_build_filename(home, name, NULL);
    g_autofree char *bytes = g_malloc(PIECE_BYTES);
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    /* A log may have been pruned since it was listed. */
    if (fd < 0)
        return errno == ENOENT || tree_failed("read", path, err);

    ssize_t length = fstat(fd, &status) == 0 ? read(fd, bytes, PIECE_BYTES) : -1;

    for (int64_t at = 0; length > 0 || (length == 0 && at == 0);) {
        sqlite3_stmt *insert = sql_prepare(copy, "INSERT INTO backup_files VALUES (?, ?, ?, ?)",
                                           "sii", name, at, (int64_t)status.st_mtime);

        if (sqlite3_bind_blob(insert, 4, bytes, (int)length, SQLITE_STATIC) != SQLITE_OK)
            sql_fail(copy);
        sql_run(copy, insert);
        at += MAX(length, 1);
        length = read(fd, bytes, PIECE_BYTES);
    }
    bool packed = length == 0 || tree_failed("read", path, err);

    close(fd);
    return packed;
}

/* After the database, since a file is written before the row that needs it. */
static bool pack_files(Store *copy, const char *home, int64_t now_ms, Error **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *mark = g_strdup_printf("PRAGMA application_id = %d", BACKUP_ID);

    for (char *const *name = KEPT; *name; name++) {
        if (!tree_list(home, *name, names, err))
            return false;
    }
    store_begin(copy);
    sql_execute(copy, mark);
    sql_execute(copy, "CREATE TABLE backup (taken_ms INTEGER, host TEXT, release TEXT);"
                      "CREATE TABLE backup_files (path TEXT, start INTEGER,"
                      " modified_s INTEGER, body BLOB)");
    sql_run(copy, sql_prepare(copy, "INSERT INTO backup VALUES (?, ?, ?)", "iss", now_ms,
                              g_get_host_name(), PITCREW_VERSION));
    EACH (const char, name, names) {
        if (!pack_file(copy, home, name, err))
            return false;
    }
    return store_commit(copy, err);
}

static bool fill(const char *home, const char *draft, int64_t now_ms, Error **err)
{
    g_autofree char *path = g_build_filename(home, STORE_FILE, NULL);
    g_autoptr(Store) store = store_open_to_read(path, err);
    g_autoptr(Store) copy = store ? sql_copy(store, draft, err) : NULL;

    if (!copy)
        return false;
    g_clear_pointer(&store, store_close);
    /* The copy has the same pages, so any damage is the original's. */
    text_set(&copy->path, path);
    if (!store_verify(copy, err))
        return false;
    text_set(&copy->path, draft);
    return pack_files(copy, home, now_ms, err);
}

bool backup_may_write(const char *home, const char *path, Error **err)
{
    g_autofree char *database = g_build_filename(home, STORE_FILE, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    struct stat status;

    if (access(folder, W_OK) != 0)
        return tree_failed("write in", folder, err);
    if (lstat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > 0)) {
        int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        g_autofree char *hash = fd >= 0 ? read_seal(fd, &(int64_t){0}) : NULL;

        if (fd >= 0)
            close(fd);
        if (!hash) {
            error_set(err, ERR_INVALID, "Name a new file, or an earlier backup to replace.",
                      "%s exists, and is no backup", path);
            return false;
        }
    }
    g_autoptr(Store) store = store_open_to_read(database, err);

    return store != NULL;
}

bool backup_write(const char *home, const char *path, int64_t now_ms, Error **err)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);

    if (!backup_may_write(home, path, err))
        return false;

    int fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        return tree_failed("write", path, err);

    bool written =
        fill(home, draft, now_ms, err) && seal(fd, path, err) && tree_move(draft, path, err);

    close(fd);
    unlink(draft);
    return written;
}

static bool is_whole(Backup *backup, const char *path, Error **err)
{
    struct stat status;

    backup->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (backup->fd < 0 || fstat(backup->fd, &status) != 0) {
        error_set(err, ERR_INVALID, REMEDY_ANOTHER, "cannot read %s: %s", path, g_strerror(errno));
        return false;
    }
    if (!S_ISREG(status.st_mode) || !(backup->hash = read_seal(backup->fd, &backup->size))) {
        error_set(err, ERR_INVALID, REMEDY_ANOTHER, "%s is %s", path,
                  S_ISREG(status.st_mode) ? "no backup, or is compressed, or has lost its end"
                                          : "not a plain file");
        return false;
    }
    g_autofree char *hash = hash_of(backup->fd, backup->size, -1);

    if (!hash)
        return tree_failed("read", path, err);
    if (!text_equal(hash, backup->hash))
        error_set(err, ERR_INVALID, "Use another copy of it, or an earlier backup.",
                  "%s has been damaged or altered: its checksum is wrong", path);
    return text_equal(hash, backup->hash);
}

static bool read_label(Backup *backup, Error **err)
{
    Store *store = backup->store;

    if (!sql_knows_format(store, err))
        return false;

    g_autoptr(sqlite3_stmt) label = sql_prepare(
        store,
        "SELECT taken_ms, host, (SELECT count(*) FROM backup_files WHERE start = 0) FROM backup",
        "");

    if (sql_next(store, label)) {
        backup->taken_ms = sqlite3_column_int64(label, 0);
        backup->host = g_strdup(sql_text(label, 1));
        backup->files = sqlite3_column_int64(label, 2);
    }
    return sql_report(store, err);
}

Backup *backup_open(const char *path, Error **err)
{
    g_autoptr(Backup) backup = g_new0(Backup, 1);

    if (!is_whole(backup, path, err))
        return NULL;
    backup->store = sql_connect(path, "immutable=1", SQLITE_OPEN_READONLY);
    if (read_label(backup, err))
        return g_steal_pointer(&backup);
    if (err)
        (*err)->kind = ERR_INVALID;
    return NULL;
}

void backup_close(Backup *backup)
{
    if (!backup)
        return;
    store_close(backup->store);
    if (backup->fd >= 0)
        close(backup->fd);
    g_free(backup->hash);
    g_free(backup->host);
    g_free(backup);
}

static bool stays_inside(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name ? name : "", "/", -1);

    return *parts && text_listed(KEPT, *parts) && !text_listed(parts, "..");
}

static bool unpack_piece(sqlite3_stmt *row, const char *folder, Error **err)
{
    const char *name = sql_text(row, 0);

    if (!stays_inside(name)) {
        error_set(err, ERR_INVALID, REMEDY_ANOTHER,
                  "the backup has a file that no home has: %.200s", name ? name : "");
        return false;
    }
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *above = g_path_get_dirname(path);
    struct timespec modified = {.tv_sec = sqlite3_column_int64(row, 1)};
    const char *bytes = sqlite3_column_blob(row, 2);
    ssize_t left = sqlite3_column_bytes(row, 2), length = 0;
    int how = sqlite3_column_int64(row, 3) == 0 ? O_CREAT | O_EXCL : O_APPEND;
    /* Commands read the site's defaults, and may be run by members of the daemon's group. */
    mode_t mode = text_equal(name, "defaults.yaml") ? 0640 : 0600;
    int fd =
        g_mkdir_with_parents(above, 0700) == 0 ? open(path, O_WRONLY | O_CLOEXEC | how, 0600) : -1;

    for (; fd >= 0 && left > 0 && (length = write(fd, bytes, (size_t)left)) > 0; left -= length)
        bytes += length;

    bool written = (fd >= 0 && left == 0 && fchmod(fd, mode) == 0 &&
                    futimens(fd, (struct timespec[]){modified, modified}) == 0) ||
                   tree_failed("write", path, err);

    if (fd >= 0)
        close(fd);
    return written;
}

static bool unpack_database(const Backup *backup, const char *path, Error **err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    g_autofree char *hash = fd >= 0 ? hash_of(backup->fd, backup->size, fd) : NULL;

    if (!hash)
        tree_failed("write", path, err);
    else if (!text_equal(hash, backup->hash))
        error_set(err, ERR_CONFLICT, "Try again.", "the backup changed while it was being read");
    if (fd >= 0)
        close(fd);
    return text_equal(hash, backup->hash);
}

bool backup_unpack(const Backup *backup, const char *folder, Error **err)
{
    g_autofree char *path = g_build_filename(folder, STORE_FILE, NULL);

    if (!unpack_database(backup, path, err))
        return false;

    g_autoptr(Store) store = sql_connect(path, "", SQLITE_OPEN_READWRITE);
    sqlite3_stmt *files = sql_prepare(
        store, "SELECT path, modified_s, body, start FROM backup_files ORDER BY rowid", "");
    bool unpacked = true;

    while (unpacked && sql_next(store, files))
        unpacked = unpack_piece(files, folder, err);
    sqlite3_finalize(files);
    /* The files are secrets, and the database is to have none. */
    sql_execute(store, "PRAGMA secure_delete = ON; DROP TABLE backup; DROP TABLE backup_files;"
                       "PRAGMA application_id = 0");
    return unpacked && sql_report(store, err);
}
