#include "host/time_server.h"

#include <arpa/inet.h>
#include <unistd.h>

#include "host/files.h"
#include "host/layout.h"

#define SECONDS_FROM_1900_TO_1970 UINT64_C(2208988800)

enum { NTP_PORT = 123, MODE_CLIENT = 3, MODE_SERVER = 4, MODE_MASK = 007, VERSION_MASK = 070 };

/* RFC 5905, figure 8. */
typedef struct {
    uint8_t flags, stratum;
    int8_t poll, precision;
    uint32_t root_delay, root_dispersion;
    char reference_id[4];
    uint64_t reference, origin, received, transmitted;
} Packet;

struct TimeServer {
    int fd;
    struct event *readable;
};

static uint64_t timestamp_now(void)
{
    uint64_t now_us = (uint64_t)g_get_real_time();

    return GUINT64_TO_BE((now_us / G_USEC_PER_SEC + SECONDS_FROM_1900_TO_1970) << 32 |
                         (now_us % G_USEC_PER_SEC << 32) / G_USEC_PER_SEC);
}

static void on_readable(evutil_socket_t fd, short what G_GNUC_UNUSED, void *arg G_GNUC_UNUSED)
{
    struct sockaddr_in client;
    socklen_t length = sizeof client;
    Packet asked;

    if (recvfrom(fd, &asked, sizeof asked, 0, (struct sockaddr *)&client, &length) !=
            sizeof asked ||
        (asked.flags & MODE_MASK) != MODE_CLIENT)
        return;

    uint64_t now = timestamp_now();
    Packet answer = {.flags = (asked.flags & VERSION_MASK) | MODE_SERVER,
                     .stratum = 1,
                     .poll = asked.poll,
                     .precision = -10,
                     .reference_id = {'H', 'O', 'S', 'T'},
                     .reference = now,
                     .origin = asked.transmitted,
                     .received = now,
                     .transmitted = now};

    sendto(fd, &answer, sizeof answer, 0, (struct sockaddr *)&client, length);
}

TimeServer *time_server_open(struct event_base *loop, Error **err)
{
    struct sockaddr_in address = {AF_INET, htons(NTP_PORT), {inet_addr(MANAGER_ADDRESS)}};
    TimeServer *server = g_new0(TimeServer, 1);

    server->fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server->fd < 0 || bind(server->fd, (struct sockaddr *)&address, sizeof address) < 0) {
        system_error(err, "serve", "the time");
        time_server_close(server);
        return NULL;
    }
    server->readable = event_new(loop, server->fd, EV_READ | EV_PERSIST, on_readable, NULL);
    event_add(server->readable, NULL);
    return server;
}

void time_server_close(TimeServer *server)
{
    if (!server)
        return;
    g_clear_pointer(&server->readable, event_free);
    if (server->fd >= 0)
        close(server->fd);
    g_free(server);
}
