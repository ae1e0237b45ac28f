#include "notify/post.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "http/support/server.h"

#define URL "https://hooks.invalid/a?sig=B%2Fc&d"
#define PATH "/hook/topsecret"

static char *temporary_file(void)
{
    char *path = NULL;

    close(g_file_open_tmp("pitcrew-post-XXXXXX", &path, NULL));
    return path;
}

/* The URL, or the cause. */
static char *read_url(const char *bytes, gssize length)
{
    g_autofree char *path = temporary_file();
    g_autoptr(Error) err = NULL;

    g_assert_true(g_file_set_contents(path, bytes, length, NULL));

    char *url = post_read_url(path, &err);

    g_unlink(path);
    g_assert_true(!url != !err);
    if (url)
        return url;
    g_assert_nonnull(strstr(err->cause, path));
    g_assert_null(strstr(err->cause, ".invalid"));
    return g_strdup(err->cause);
}

static void test_url_files(void)
{
    static const char *const cases[][2] = {
        {URL, URL},
        {"\xef\xbb\xbf " URL " \r\n\r\n", URL},
        {"\"" URL "\"\n", URL},
        {"<" URL ">", URL},
        {"https://u:p@hooks.invalid:8443", "https://u:p@hooks.invalid:8443"},
        {"http://127.0.0.1:80/a", "http://127.0.0.1:80/a"},
        {"http://localhost/a", "http://localhost/a"},
        {"http://[::1]:1/a", "http://[::1]:1/a"},
        {"\n", "*is empty"},
        {URL "\n" URL, "*more than one line"},
        {"http://hooks.invalid/a", "*unencrypted"},
        {"http://localhost.invalid/a", "*unencrypted"},
        {"http://127.0.0.1@hooks.invalid/", "*unencrypted"},
        {"http://127.0.0.1:80\\@hooks.invalid/", "*unencrypted"},
        {"http://127.0.0.999/", "*unencrypted"},
        {"file:///hooks.invalid", "*does not hold*"},
        {"hooks.invalid/a", "*does not hold*"},
        {"$ curl " URL, "*does not hold*"},
        {URL " # ops", "*does not hold*"},
    };
    gsize length = 0;
    g_autofree char *wide = g_convert(URL "\r\n", -1, "UTF-16", "UTF-8", NULL, &length, NULL);
    g_autofree char *from_wide = read_url(wide, (gssize)length);
    g_autoptr(Error) err = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *got = read_url(cases[i][0], -1);

        if (!g_pattern_match_simple(cases[i][1], got))
            g_error("got %s; expected %s", got, cases[i][1]);
    }
    g_assert_cmpstr(from_wide, ==, URL);
    g_assert_null(post_read_url("/dev/null", &err));
    g_assert_nonnull(strstr(err->cause, "not a file"));
}

typedef struct {
    struct event_base *loop;
    const char *url;
    Error *err;
} Asking;

static void on_reply(const HttpReply *reply, void *arg)
{
    Asking *asking = arg;

    asking->err = post_error(reply, asking->url);
    event_base_loopbreak(asking->loop);
}

static Error *post(struct event_base *loop, const char *origin, const char *ca_file)
{
    g_autofree char *url = g_strconcat(origin, PATH, NULL);
    Http *http = http_new(loop, ca_file, MINUTE_MS);
    Asking asking = {loop, url};

    post_send(http, url, "{}", on_reply, &asking);
    event_base_dispatch(loop);
    http_free(http);
    return asking.err;
}

static void loop_free(struct event_base *loop)
{
    event_base_loop(loop, EVLOOP_NONBLOCK); /* libevent frees connections from the loop */
    event_base_free(loop);
}

static void test_replies(void)
{
    static const struct {
        Exchange reply;
        ErrorKind kind;
        const char *cause; /* NULL for success */
    } cases[] = {
        {{"POST " PATH, 200, "ok"}},
        {{"*", 202}},
        {{"*", 204}},
        {{"*", 307, "", "Location: {self}/elsewhere"}, ERR_FAILED, "the server answered 307"},
        {{"*", 400, "invalid_blocks"}, ERR_FAILED, "the server answered 400 invalid_blocks"},
        {{"*", 401, "{'error':{'code':'AuthorizationFailed','message':'" PATH "'}}"},
         ERR_FAILED,
         "the server answered 401 AuthorizationFailed"},
        {{"*", 404, "Cannot POST " PATH}, ERR_FAILED, "the server answered 404"},
        {{"*", 404, "TopSecret"}, ERR_FAILED, "the server answered 404"},
        {{"*", 429}, ERR_TRANSIENT, "the server answered 429"},
        {{"*", 503, "<html>"}, ERR_TRANSIENT, "the server answered 503"},
        {{"*", DROP}, ERR_TRANSIENT, "no reply came: *"},
    };
    struct event_base *loop = event_base_new();
    Server *server = scripted_server_new(loop, false);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        server->fallback = &cases[i].reply;

        g_autoptr(Error) err = post(loop, server->url, NULL);

        g_assert_cmpuint(server->seen->len, ==, i + 1);
        g_assert_true(!err == !cases[i].cause);
        if (err &&
            (err->kind != cases[i].kind || !g_pattern_match_simple(cases[i].cause, err->cause)))
            g_error("got %s; expected %s", err->cause, cases[i].cause);
    }
    g_assert_cmpstr(server_header(server, 0, "content-type"), ==,
                    "application/json; charset=utf-8");
    scripted_server_free(server);
    loop_free(loop);
}

static void test_connections(void)
{
    static const Exchange welcome = {"POST " PATH, 202};
    struct event_base *loop = event_base_new();
    Server *server = scripted_server_new(loop, true);
    g_autofree char *origin = g_strdup(server->url), *ca_file = temporary_file();

    server->fallback = &welcome;
    server_write_certificate(ca_file);

    g_autoptr(Error) untrusted = post(loop, origin, NULL);

    g_assert_nonnull(strstr(untrusted->cause, "certificate"));
    g_assert_cmpuint(server->seen->len, ==, 0);
    g_assert_null(post(loop, origin, ca_file));
    scripted_server_free(server);

    g_autoptr(Error) closed = post(loop, origin, ca_file);

    g_assert_cmpint(closed->kind, ==, ERR_TRANSIENT);
    g_assert_null(strstr(closed->cause, "127.0.0.1"));
    g_unlink(ca_file);
    loop_free(loop);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    g_test_add_func("/post/a-url-is-https-or-loopback-however-it-was-saved", test_url_files);
    g_test_add_func("/post/any-2xx-is-success-and-no-error-repeats-the-url", test_replies);
    g_test_add_func("/post/certificates-are-verified-and-the-host-stays-secret", test_connections);
    return g_test_run();
}
