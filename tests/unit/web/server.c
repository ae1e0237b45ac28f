/* The limits in time, made short. Those in size are tested on the daemon itself. */
#include "web/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "web/listener.h"
#include "web/reply.h"

#define REQUEST "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"

enum { PATIENCE_MS = 300 };

typedef struct {
    struct event_base *loop;
    Listener *listener;
    Server *server;
    Http *request; /* the latest, unanswered */
    bool stream_ended;
} Rig;

static void on_request(Http *http, void *rig)
{
    ((Rig *)rig)->request = http;
}

static void set_up(Rig *rig, const void *request_ms)
{
    Limits limits = {8, 1000, 1000, GPOINTER_TO_INT(request_ms), PATIENCE_MS};

    rig->loop = event_base_new();
    rig->listener = listener_open(&(ListenOptions){"127.0.0.1:0"}, NULL);
    rig->server = server_new(rig->loop, rig->listener->fd, NULL, &limits, on_request, rig);
}

static void tear_down(Rig *rig, const void *data G_GNUC_UNUSED)
{
    server_free(rig->server);
    listener_close(rig->listener);
    event_base_free(rig->loop);
}

static void run_for(Rig *rig, int duration_ms)
{
    event_base_loopexit(rig->loop, &(struct timeval){0, (suseconds_t)duration_ms * 1000});
    event_base_dispatch(rig->loop);
}

static int connect_and_send(const Rig *rig, const char *text)
{
    struct sockaddr_in address = {0};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    getsockname(rig->listener->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    g_assert_cmpint(connect(fd, (struct sockaddr *)&address, sizeof address), ==, 0);
    g_assert_cmpint(write(fd, text, strlen(text)), ==, strlen(text));
    return fd;
}

/* All that comes until the server hangs up, while `trickle` is sent again and again. */
static char *hear_out(Rig *rig, int fd, const char *trickle)
{
    GString *heard = g_string_new(NULL);
    char bytes[1000];

    for (ssize_t count = -1; count != 0; run_for(rig, 20)) {
        send(fd, trickle, strlen(trickle), MSG_NOSIGNAL);
        count = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN)
            break;
        g_string_append_len(heard, bytes, MAX(count, 0));
    }
    close(fd);
    return g_string_free(heard, FALSE);
}

static int ask(Rig *rig)
{
    int fd = connect_and_send(rig, REQUEST);

    while (!rig->request)
        run_for(rig, 1);
    return fd;
}

static void test_a_trickle_has_a_deadline(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autofree char *heard = hear_out(rig, connect_and_send(rig, "GET / HTTP/1.1\r\nSlow: "), "a");

    g_assert_true(g_str_has_prefix(heard, "HTTP/1.1 408 "));
    g_assert_nonnull(strstr(heard, "no whole request came in"));
}

static void test_work_has_no_deadline(Rig *rig, const void *data G_GNUC_UNUSED)
{
    int fd = ask(rig);

    for (int i = 0; i < 5; i++)
        run_for(rig, PATIENCE_MS);
    reply_json(rig->request, json_true());

    g_autofree char *heard = hear_out(rig, fd, "");

    g_assert_true(g_str_has_prefix(heard, "HTTP/1.1 200 "));
    g_assert_nonnull(strstr(heard, "true\nHTTP/1.1 408 "));
}

static void test_reply_to_nobody(Rig *rig, const void *data G_GNUC_UNUSED)
{
    close(ask(rig));
    run_for(rig, 20);
    reply_json(g_steal_pointer(&rig->request), json_true());
    run_for(rig, 20);

    int fd = ask(rig);

    g_assert_cmpstr(http_header(rig->request, "Host"), ==, "localhost");
    close(fd);
}

static void on_ended(void *rig)
{
    ((Rig *)rig)->stream_ended = true;
}

static void test_a_stalled_reader_is_dropped(Rig *rig, const void *data G_GNUC_UNUSED)
{
    int fd = ask(rig);
    struct evbuffer *chunk = evbuffer_new();
    bool backed_up = false;

    server_begin_stream(rig->server, rig->request, on_ended, rig);
    for (; !rig->stream_ended; run_for(rig, 5)) {
        backed_up = server_backlog(rig->request) > 0;
        if (!backed_up) {
            evbuffer_add_printf(chunk, "%1000000s", "");
            evhttp_send_reply_chunk(rig->request, chunk);
        }
    }
    g_assert_true(backed_up);
    evbuffer_free(chunk);
    close(fd);
}

int main(int argc, char **argv)
{
    void *hasty = GINT_TO_POINTER(4 * PATIENCE_MS), *patient = GINT_TO_POINTER(600000);

    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_test_add("/server/a-trickle-has-a-deadline", Rig, hasty, set_up,
               test_a_trickle_has_a_deadline, tear_down);
    g_test_add("/server/work-has-no-deadline", Rig, hasty, set_up, test_work_has_no_deadline,
               tear_down);
    g_test_add("/server/reply-to-nobody", Rig, patient, set_up, test_reply_to_nobody, tear_down);
    g_test_add("/server/a-stalled-reader-is-dropped", Rig, patient, set_up,
               test_a_stalled_reader_is_dropped, tear_down);
    return g_test_run();
}
