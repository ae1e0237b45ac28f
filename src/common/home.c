#include "common/home.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

char *home_path(void)
{
    const char *chosen = g_getenv("PITCREW_HOME");
    g_autofree char *here = g_get_current_dir();

    if (chosen && *chosen)
        return g_build_filename(g_path_is_absolute(chosen) ? "" : here, chosen, NULL);
    if (geteuid() == 0)
        return g_strdup("/var/lib/pitcrew");
    return g_build_filename(g_get_home_dir(), ".local", "state", "pitcrew", NULL);
}

char *home_of_daemon(void)
{
    const char *chosen = g_getenv("PITCREW_HOME");
    g_autofree char *own = home_path();
    g_autofree char *socket = g_build_filename(own, HOME_SOCKET, NULL);

    if ((chosen && *chosen) || access(socket, F_OK) == 0 || access(HOME_OF_SERVICE, F_OK) != 0)
        return g_steal_pointer(&own);
    return g_strdup(HOME_OF_SERVICE);
}

bool home_share_socket(const char *path, const char *group, Error **err)
{
    const struct group *entry = getgrnam(group);

    if (!entry) {
        error_set(err, ERR_INVALID, "Give --socket-group a group of the daemon's user.",
                  "there is no group \"%s\"", group);
        return false;
    }
    if (chown(path, (uid_t)-1, entry->gr_gid) == 0 && chmod(path, 0660) == 0)
        return true;
    error_set(err, ERR_INVALID, "Give --socket-group a group of the daemon's user.",
              "cannot give the socket to the group %s: %s", group, g_strerror(errno));
    return false;
}

char *home_socket_path(const char *directory, const char *name)
{
    struct sockaddr_un address;
    g_autofree char *path = g_build_filename(directory, name, NULL);

    if (strlen(path) < sizeof address.sun_path)
        return g_steal_pointer(&path);

    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? g_steal_pointer(&path) : g_strdup_printf("/proc/self/fd/%d/%s", fd, name);
}
