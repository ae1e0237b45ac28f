#include "disk.h"

#include <glib.h>
#include <sqlite3.h>

#include "store/tree.h"

static sqlite3_vfs *real_vfs, vfs;
static int countdown;
static bool lasts, failed;

/* A file's methods, followed by those that they stand in for. */
typedef struct {
    sqlite3_io_methods ours;
    const sqlite3_io_methods *real;
} Methods;

static bool fails(void)
{
    bool now = (countdown > 0 && --countdown == 0) || (failed && lasts);

    failed |= now;
    return now;
}

static const sqlite3_io_methods *real(const sqlite3_file *file)
{
    return ((const Methods *)file->pMethods)->real;
}

static int on_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 at)
{
    return fails() ? SQLITE_IOERR_READ : real(file)->xRead(file, bytes, size, at);
}

/* As on a disk that fills up, half of it gets through. */
static int on_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 at)
{
    bool full = fails();
    int status = real(file)->xWrite(file, bytes, full ? size / 2 : size, at);

    return full ? SQLITE_FULL : status;
}

static int on_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return fails() ? SQLITE_IOERR_TRUNCATE : real(file)->xTruncate(file, size);
}

static int on_sync(sqlite3_file *file G_GNUC_UNUSED, int flags G_GNUC_UNUSED)
{
    return fails() ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int on_size(sqlite3_file *file, sqlite3_int64 *size)
{
    return fails() ? SQLITE_IOERR_FSTAT : real(file)->xFileSize(file, size);
}

static int on_open(sqlite3_vfs *self G_GNUC_UNUSED, const char *name, sqlite3_file *file, int flags,
                   int *out_flags)
{
    static Methods known[8];
    Methods *methods = known;

    file->pMethods = NULL;

    int status =
        fails() ? SQLITE_CANTOPEN : real_vfs->xOpen(real_vfs, name, file, flags, out_flags);

    if (!file->pMethods)
        return status;
    while (methods->real && methods->real != file->pMethods)
        methods++;
    *methods = (Methods){*file->pMethods, file->pMethods};
    methods->ours.xRead = on_read;
    methods->ours.xWrite = on_write;
    methods->ours.xTruncate = on_truncate;
    methods->ours.xSync = on_sync;
    methods->ours.xFileSize = on_size;
    file->pMethods = &methods->ours;
    return status;
}

void disk_fail_at(int call, bool lasting)
{
    if (!real_vfs) {
        real_vfs = sqlite3_vfs_find(NULL);
        vfs = *real_vfs;
        vfs.zName = "failing";
        vfs.xOpen = on_open;
        sqlite3_vfs_register(&vfs, true);
    }
    countdown = call;
    lasts = lasting;
    failed = false;
}

bool disk_mend(void)
{
    bool had_failed = failed;

    countdown = 0;
    failed = false;
    return had_failed;
}

char *scratch_new(void)
{
    return g_dir_make_tmp("pitcrew-store-XXXXXX", NULL);
}

void scratch_remove(char *folder)
{
    tree_remove(folder);
    g_free(folder);
}
