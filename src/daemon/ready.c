/* The protocol is one datagram, as sd_notify(3) describes it. */
#include "daemon/ready.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/log.h"

void ready_announce(void)
{
    static const char MESSAGE[] = "READY=1";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = g_getenv("NOTIFY_SOCKET");

    if (!name ||
        g_strlcpy(address.sun_path, name, sizeof address.sun_path) >= sizeof address.sun_path)
        return;

    socklen_t size = offsetof(struct sockaddr_un, sun_path) + strlen(name);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (*name == '@')
        *address.sun_path = '\0';
    if (fd < 0 || sendto(fd, MESSAGE, strlen(MESSAGE), 0, (struct sockaddr *)&address, size) < 0)
        log_warning("cannot tell systemd that we are ready: %s", g_strerror(errno));
    if (fd >= 0)
        close(fd);
    g_unsetenv("NOTIFY_SOCKET");
}
