#include "store/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

bool tree_failed(const char *verb, const char *path, Error **err)
{
    error_set(err, ERR_FAILED,
              errno == ENOSPC || errno == EDQUOT
                  ? "Free some space on that disk."
                  : "Check the path and its permissions, and that its disk can be written.",
              "cannot %s %s: %s", verb, path, g_strerror(errno));
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the folders */
static bool list(const char *root, const char *name, bool follow, GPtrArray *paths, Error **err)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    struct stat status;

    if ((follow ? stat : lstat)(path, &status) != 0)
        return errno == ENOENT || tree_failed("read", path, err);
    if (S_ISREG(status.st_mode))
        g_ptr_array_add(paths, g_strdup(name));
    if (!S_ISDIR(status.st_mode))
        return true;

    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

    if (!folder)
        return tree_failed("read", path, err);
    for (const char *entry; (entry = g_dir_read_name(folder));) {
        g_autofree char *inner = g_build_filename(name, entry, NULL);

        if (!list(root, inner, false, paths, err))
            return false;
    }
    return true;
}

bool tree_list(const char *root, const char *name, GPtrArray *paths, Error **err)
{
    return list(root, name, true, paths, err);
}

static int remove_one(const char *path, const struct stat *status G_GNUC_UNUSED,
                      int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    remove(path);
    return 0;
}

void tree_remove(const char *path)
{
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static bool sync_folder(const char *path, Error **err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = (fd >= 0 && fsync(fd) == 0) || tree_failed("save", path, err);

    if (fd >= 0)
        close(fd);
    return synced;
}

static bool copy_whole(int from, int to)
{
    ssize_t sent = 0;

    while ((sent = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    return sent == 0 && fsync(to) == 0;
}

/* A crash leaves the file whole in at least one of the two places. */
static bool move_across(const char *from, const char *to, const char *folder, Error **err)
{
    g_autofree char *draft = g_strconcat(to, ".moving", NULL);
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int target =
        source < 0 ? -1 : open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool copied = (target >= 0 && copy_whole(source, target) && rename(draft, to) == 0) ||
                  tree_failed("move", from, err);

    if (source >= 0)
        close(source);
    if (target >= 0)
        close(target);
    if (!copied)
        unlink(draft);
    return copied && sync_folder(folder, err) &&
           (unlink(from) == 0 || tree_failed("remove", from, err));
}

bool tree_move(const char *from, const char *to, Error **err)
{
    g_autofree char *folder = g_path_get_dirname(to);

    if (access(from, F_OK) != 0 && errno == ENOENT)
        return true;
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return tree_failed("make", folder, err);
    if (rename(from, to) == 0)
        return sync_folder(folder, err);
    return errno == EXDEV ? move_across(from, to, folder, err) : tree_failed("move", from, err);
}
