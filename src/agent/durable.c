#include "agent/durable.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_all(int fd, const char *bytes, size_t length)
{
    for (ssize_t count = 0; length > 0; bytes += count, length -= count) {
        if ((count = write(fd, bytes, length)) < 0)
            return false;
    }
    return true;
}

bool durable_sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;

    if (fd >= 0)
        close(fd);
    return synced;
}

static bool replace(const char *path, char *draft, const char *bytes, size_t length, Rights rights)
{
    g_autofree char *folder = g_path_get_dirname(path);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);

    if (fd < 0)
        return false;

    bool replaced = write_all(fd, bytes, length) && fchown(fd, rights.uid, rights.gid) == 0 &&
                    fchmod(fd, rights.mode) == 0 && fsync(fd) == 0 && rename(draft, path) == 0 &&
                    durable_sync_folder(folder);
    int problem = errno;

    close(fd);
    if (!replaced)
        unlink(draft);
    errno = problem;
    return replaced;
}

bool durable_write(const char *path, const char *bytes, size_t length, Rights rights)
{
    g_autofree char *folder = g_path_get_dirname(path);
    /* Programs that read every file in a folder pass over a name like this. */
    g_autofree char *draft = g_strconcat(folder, "/.pitcrew.XXXXXX", NULL);

    return replace(path, draft, bytes, length, rights);
}

bool durable_write_own(const char *path, const char *text)
{
    /* Releasing a cluster removes our files by the beginnings of their names, and so this too. */
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);

    return replace(path, draft, text, strlen(text), (Rights){0600, geteuid(), getegid()});
}
