#include "agent/setup/ensure.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/durable.h"
#include "common/text.h"

#define DISK_REMEDY "Check that the disk is writable and not full."

Account account_find(Run *run, const char *key)
{
    const char *entry = run_ask(run, ARGV("getent", "passwd", "--", key));
    g_auto(GStrv) fields = g_strsplit(entry ? entry : "", ":", -1);

    if (g_strv_length(fields) < 6)
        return (Account){NULL};
    return (Account){run_text(run, "%s", fields[0]), run_text(run, "%s", fields[5]),
                     g_ascii_strtoull(fields[2], NULL, 10), g_ascii_strtoull(fields[3], NULL, 10)};
}

static Account owner_of(Run *run, const char *path, const char *name)
{
    if (!name || g_str_equal(name, "root"))
        return (Account){"root", .uid = geteuid(), .gid = getegid()};

    Account owner = account_find(run, name);

    /* In a dry run, an earlier stage would have made it. */
    if (!owner.name && !run->dry)
        run_fail(run, NULL, NULL, "%s should belong to %s, who has no account", path, name);
    return owner;
}

static bool belongs(const struct stat *status, Account owner, mode_t mode)
{
    return status->st_uid == owner.uid && status->st_gid == owner.gid &&
           (status->st_mode & 07777) == mode;
}

static bool has_content(const char *real, const struct stat *status, const File *file)
{
    g_autofree char *bytes = NULL;
    gsize length = 0;

    return S_ISREG(status->st_mode) && (size_t)status->st_size == file->length &&
           g_file_get_contents(real, &bytes, &length, NULL) && length == file->length &&
           memcmp(bytes, file->content, length) == 0;
}

static void write_file(Run *run, const File *file, Account owner)
{
    if (run->dry || run->failure)
        return;

    const char *real = run_path(run, file->path);
    g_autofree char *folder = g_path_get_dirname(real);

    if (g_mkdir_with_parents(folder, 0755) < 0 ||
        !durable_write(real, file->content, file->length,
                       (Rights){file->mode, owner.uid, owner.gid}))
        run_fail(run, NULL, DISK_REMEDY, "cannot write %s: %s", file->path, strerror(errno));
}

void ensure_file(Run *run, File file)
{
    const char *real = run_path(run, file.path);
    struct stat status;
    bool exists = lstat(real, &status) == 0;

    if (!file.content) {
        if (exists && run_change(run, "remove %s", file.path)) {
            if (file.debt)
                run_owe(run, file.debt);
            memo_remove(run, file.path);
        }
        return;
    }
    file.length = file.length ? file.length : strlen(file.content);
    file.mode = file.mode ? file.mode : 0644;

    Account owner = owner_of(run, file.path, file.owner);
    bool same = exists && has_content(real, &status, &file);

    if (same && belongs(&status, owner, file.mode))
        return;
    if (!file.noted &&
        !run_change(run, "%s %s", same ? "set the owner and mode of" : "write", file.path))
        return;
    if (!same && file.debt)
        run_owe(run, file.debt);
    write_file(run, &file, owner);
}

void ensure_block(Run *run, const char *path, const char *lines, BlockPlace place, const char *debt)
{
    g_autoptr(Error) err = NULL;
    g_autofree char *old = node_read(run->node, path, &err);
    g_autofree char *new = block_set(old, lines, place);
    struct stat status;

    if (!old && err->kind != ERR_NOT_FOUND)
        run_fail(run, NULL, NULL, "%s", err->cause);
    if (g_str_equal(old ? old : "", new))
        return;

    mode_t mode = stat(run_path(run, path), &status) == 0 ? status.st_mode & 07777 : 0;

    ensure_file(run, (File){path, new, .mode = mode, .debt = debt});
}

void ensure_folder(Run *run, const char *path, mode_t mode, const char *owner_name)
{
    const char *real = run_path(run, path);
    struct stat status;
    bool exists = stat(real, &status) == 0;

    if (exists && !mode)
        return;

    Account owner = owner_of(run, path, owner_name);

    mode = mode ? mode : 0755;
    if (exists && belongs(&status, owner, mode))
        return;
    if (!run_change(run, "%s %s", exists ? "set the owner and mode of" : "make", path))
        return;
    if (exists && owner_name && status.st_uid != owner.uid)
        run_tool(run, ARGV("chown", "-hR", run_text(run, "--from=%u", status.st_uid),
                           run_text(run, "%u:%u", owner.uid, owner.gid), real));
    if (g_mkdir_with_parents(real, 0755) < 0 || chown(real, owner.uid, owner.gid) < 0 ||
        chmod(real, mode) < 0)
        run_fail(run, NULL, DISK_REMEDY, "cannot make %s: %s", path, strerror(errno));
}

void memo_write(Run *run, const char *path, const char *text)
{
    write_file(run, &(File){path, text, strlen(text), 0600}, owner_of(run, path, NULL));
}

void memo_write_json(Run *run, const char *path, const json_t *value)
{
    g_autofree char *text = json_format(value, false);

    if (!text_equal(text, memo_read(run, path)))
        memo_write(run, path, text);
}

void memo_remove(Run *run, const char *path)
{
    if (!run->dry && !run->failure && unlink(run_path(run, path)) < 0 && errno != ENOENT)
        run_fail(run, NULL, DISK_REMEDY, "cannot remove %s: %s", path, strerror(errno));
}

const char *memo_read(Run *run, const char *path)
{
    g_autofree char *text = node_read(run->node, path, NULL);

    return text ? run_text(run, "%s", text) : NULL;
}

const char *memo_hash(Run *run, const char *path)
{
    g_autofree char *bytes = NULL;
    gsize length = 0;

    if (!g_file_get_contents(run_path(run, path), &bytes, &length, NULL))
        return NULL;

    g_autofree char *hash = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (guchar *)bytes, length);

    return run_text(run, "%s", hash);
}

json_t *memo_read_json(const Node *node, const char *path)
{
    g_autofree char *real = node_path(node, path);

    return json_load_file(real, 0, NULL);
}

const char *memo_read_tail(Run *run, const char *path)
{
    char tail[8192];
    int fd = open(run_path(run, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return NULL;

    off_t size = lseek(fd, 0, SEEK_END);
    ssize_t count = pread(fd, tail, sizeof tail, MAX(size - (off_t)sizeof tail, 0));

    close(fd);
    for (ssize_t i = 0; i < count; i++)
        tail[i] = tail[i] ? tail[i] : ' ';
    return run_text(run, "%.*s", (int)MAX(count, 0), tail);
}
