#include "host/repository.h"

#include <event2/buffer.h>
#include <event2/http.h>

#include "common/log.h"
#include "common/text.h"
#include "host/files.h"
#include "host/layout.h"

enum { MOST_HEADER_BYTES = 16384, HTTP_BAD_GATEWAY = 502 };

struct Repository {
    struct evhttp *direct, *proxy;
};

/* apt asks for /site/./Packages. NULL if the path is outside the repository. */
static char *file_of(const char *escaped_path)
{
    g_autofree char *path = escaped_path ? g_uri_unescape_string(escaped_path, "/") : NULL;

    if (!path || !(g_str_has_prefix(path, "/distribution/") || g_str_has_prefix(path, "/site/")))
        return NULL;

    g_autofree char *name = g_path_get_basename(path);

    return g_build_filename(RUN_DIRECTORY "/layers/repository", name, NULL);
}

static void on_request(struct evhttp_request *request, void *arg G_GNUC_UNUSED)
{
    g_autofree char *file = file_of(evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));
    g_autofree char *bytes = NULL;
    gsize length = 0;

    if (!file || !g_file_get_contents(file, &bytes, &length, NULL)) {
        evhttp_send_reply(request, HTTP_NOTFOUND, "Not Found", NULL);
        return;
    }
    log_info("served %s", evhttp_request_get_uri(request));
    evbuffer_add(evhttp_request_get_output_buffer(request), bytes, length);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_proxy_request(struct evhttp_request *request, void *arg)
{
    if (text_equal(evhttp_uri_get_host(evhttp_request_get_evhttp_uri(request)), PROXIED_HOST))
        on_request(request, arg);
    else
        evhttp_send_error(request, HTTP_BAD_GATEWAY, "This proxy reaches only " PROXIED_HOST);
}

static struct evhttp *server_new(struct event_base *loop)
{
    struct evhttp *server = evhttp_new(loop);

    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(server, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_default_content_type(server, "application/octet-stream");
    return server;
}

Repository *repository_serve(struct event_base *loop, Error **err)
{
    Repository *repository = g_new(Repository, 1);

    *repository = (Repository){server_new(loop), server_new(loop)};
    evhttp_set_gencb(repository->direct, on_request, NULL);
    evhttp_set_gencb(repository->proxy, on_proxy_request, NULL);
    evhttp_add_server_alias(repository->proxy, PROXIED_HOST);
    if (evhttp_bind_socket(repository->direct, MANAGER_ADDRESS, REPOSITORY_PORT) == 0 &&
        evhttp_bind_socket(repository->proxy, MANAGER_ADDRESS, PROXY_PORT) == 0)
        return repository;
    system_error(err, "serve", "the package repository");
    repository_free(repository);
    return NULL;
}

void repository_free(Repository *repository)
{
    if (!repository)
        return;
    evhttp_free(repository->direct);
    evhttp_free(repository->proxy);
    g_free(repository);
}
