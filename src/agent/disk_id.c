#include "agent/disk_id.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/durable.h"
#include "agent/node.h"

#define FILE_NAME "disk-id"

static char *create(const char *state_dir, Error **err)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *line = g_strconcat(id, "\n", NULL);
    g_autofree char *path = g_strconcat(state_dir, "/" FILE_NAME, NULL);
    g_autofree char *parent = g_strconcat(state_dir, "/..", NULL);

    /* The state folder may be new, and is durable only once its parent is. */
    if (!durable_sync_folder(parent) || !durable_write_own(path, line)) {
        error_set(err, ERR_FAILED, "Check that the OS disk is writable and not full.",
                  "cannot write %s: %s", path, strerror(errno));
        return NULL;
    }
    return g_steal_pointer(&id);
}

/* A mark that cannot be read is not replaced: the disk would pass for a fresh one. */
static char *load_or_create(const char *state_dir, Error **err)
{
    g_autoptr(Error) read_error = NULL;
    g_autofree char *id = node_read(&(Node){.root = state_dir}, "/" FILE_NAME, &read_error);

    if (!id && read_error->kind == ERR_NOT_FOUND)
        return create(state_dir, err);
    if (!id) {
        error_set(err, ERR_FAILED, NULL, "%s", read_error->cause);
        return NULL;
    }
    if (!g_uuid_string_is_valid(g_strstrip(id))) {
        error_set(err, ERR_FAILED, "Remove the file while no upgrade is under way.",
                  "%s/" FILE_NAME " is damaged", state_dir);
        return NULL;
    }
    return g_steal_pointer(&id);
}

char *disk_id_get(const char *state_dir, bool renew, Error **err)
{
    int dir = g_mkdir_with_parents(state_dir, 0700) == 0
                  ? open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                  : -1;
    char *id = NULL;

    if (dir < 0 || flock(dir, LOCK_EX) < 0)
        error_set(err, ERR_FAILED, "Run the agent as root, or give --state-dir.",
                  "cannot use the state folder %s: %s", state_dir, strerror(errno));
    else
        id = renew ? create(state_dir, err) : load_or_create(state_dir, err);
    if (dir >= 0)
        close(dir);
    return id;
}
