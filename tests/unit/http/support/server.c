#include "server.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "common/each.h"
#include "common/text.h"

static X509 *self_signed(EVP_PKEY *key)
{
    X509 *certificate = X509_new();
    X509_NAME *name = X509_get_subject_name(certificate);
    X509_EXTENSION *address = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, "IP:127.0.0.1");

    X509_set_version(certificate, 2);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 86400);
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)"test", -1, -1, 0);
    X509_set_issuer_name(certificate, name);
    X509_set_pubkey(certificate, key);
    X509_add_ext(certificate, address, -1);
    X509_EXTENSION_free(address);
    g_assert_cmpint(X509_sign(certificate, key, EVP_sha256()), >, 0);
    return certificate;
}

static SSL_CTX *tls_context(void)
{
    static SSL_CTX *context;

    if (context)
        return context;

    EVP_PKEY_CTX *generator = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    EVP_PKEY *key = NULL;

    EVP_PKEY_keygen_init(generator);
    EVP_PKEY_CTX_set_ec_paramgen_curve_nid(generator, NID_X9_62_prime256v1);
    g_assert_cmpint(EVP_PKEY_keygen(generator, &key), ==, 1);

    X509 *certificate = self_signed(key);

    context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_certificate(context, certificate);
    SSL_CTX_use_PrivateKey(context, key);
    X509_free(certificate);
    EVP_PKEY_free(key);
    EVP_PKEY_CTX_free(generator);
    return context;
}

void server_write_certificate(const char *path)
{
    BIO *file = BIO_new_file(path, "w");

    g_assert_true(PEM_write_bio_X509(file, SSL_CTX_get0_certificate(tls_context())));
    BIO_free(file);
}

static struct bufferevent *accept_tls(struct event_base *loop, void *arg G_GNUC_UNUSED)
{
    return bufferevent_openssl_socket_new(loop, -1, SSL_new(tls_context()),
                                          BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

static void seen_free(void *data)
{
    Seen *seen = data;

    g_free(seen->line);
    g_free(seen->body);
    g_hash_table_unref(seen->headers);
    g_free(seen);
}

static const char *method_of(const struct evhttp_request *request)
{
    enum evhttp_cmd_type command = evhttp_request_get_command(request);

    return command == EVHTTP_REQ_GET    ? "GET"
           : command == EVHTTP_REQ_POST ? "POST"
           : command == EVHTTP_REQ_PUT  ? "PUT"
                                        : "PATCH";
}

static Seen *seen_from(struct evhttp_request *request)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    const struct evkeyval *header = evhttp_request_get_input_headers(request)->tqh_first;
    Seen *seen = g_new0(Seen, 1);
    char *address = NULL;
    ev_uint16_t port = 0;

    evhttp_connection_get_peer(evhttp_request_get_connection(request), &address, &port);
    seen->client_port = port;
    seen->time_ms = g_get_monotonic_time() / 1000;
    seen->line = g_strconcat(method_of(request), " ", evhttp_request_get_uri(request), NULL);
    seen->body = g_malloc0(evbuffer_get_length(body) + 1);
    evbuffer_remove(body, seen->body, evbuffer_get_length(body));
    seen->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (; header; header = header->next.tqe_next)
        g_hash_table_insert(seen->headers, g_ascii_strdown(header->key, -1),
                            g_strdup(header->value));
    return seen;
}

static char *fill_in(const Server *server, const char *text)
{
    g_autofree char *number = g_strdup_printf("%u", server->seen->len);
    const char *const blanks[][2] = {
        {"{self}", server->url},
        {"{other}", server->neighbour ? server->neighbour->url : ""},
        {"{n}", number},
    };
    char *filled = g_strdup(text ? text : "");

    for (size_t i = 0; i < G_N_ELEMENTS(blanks); i++) {
        g_auto(GStrv) parts = g_strsplit(filled, blanks[i][0], -1);

        g_free(filled);
        filled = g_strjoinv(blanks[i][1], parts);
    }
    return filled;
}

static void answer(const Server *server, struct evhttp_request *request, const Exchange *exchange)
{
    g_autofree char *body = fill_in(server, exchange->body);
    g_autofree char *headers = fill_in(server, exchange->headers);
    g_auto(GStrv) lines = g_strsplit(headers, "\n", -1);

    for (char **line = lines; *line && **line; line++) {
        g_auto(GStrv) pair = g_strsplit(*line, ": ", 2);

        evhttp_add_header(evhttp_request_get_output_headers(request), pair[0], pair[1]);
    }
    if (!exchange->verbatim)
        g_strdelimit(body, "'", '"');
    evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    evhttp_send_reply(request, exchange->status, "", NULL);
}

static void on_request(struct evhttp_request *request, void *arg)
{
    Server *server = arg;
    Seen *seen = seen_from(request);
    const Exchange *exchange =
        server->script && server->script->expect ? server->script++ : server->fallback;
    struct bufferevent *connection =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));

    g_ptr_array_add(server->seen, seen);
    if (!exchange || !g_pattern_match_simple(exchange->expect, seen->line))
        g_error("got %s; expected %s", seen->line, exchange ? exchange->expect : "nothing");
    if (exchange->status == DROP)
        shutdown(bufferevent_getfd(connection), SHUT_RDWR);
    if (exchange->status < 0)
        g_ptr_array_add(server->hanging, request);
    else
        answer(server, request, exchange);
}

Server *scripted_server_new(struct event_base *loop, bool tls)
{
    Server *server = g_new0(Server, 1);
    struct sockaddr_in address = {0};
    socklen_t length = sizeof address;

    server->seen = g_ptr_array_new_with_free_func(seen_free);
    server->hanging = g_ptr_array_new();
    server->http = evhttp_new(loop);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT |
                                                 EVHTTP_REQ_PATCH);
    evhttp_set_gencb(server->http, on_request, server);
    if (tls)
        evhttp_set_bevcb(server->http, accept_tls, NULL);

    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(server->http, "127.0.0.1", 0);

    getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &length);
    server->url =
        g_strdup_printf("%s://127.0.0.1:%d", tls ? "https" : "http", ntohs(address.sin_port));
    return server;
}

void scripted_server_free(Server *server)
{
    if (server->script)
        g_assert_cmpstr(server->script->expect, ==, NULL);
    EACH (struct evhttp_request, request, server->hanging)
        evhttp_send_reply(request, 500, "", NULL); /* the only way to release one */
    evhttp_free(server->http);
    g_ptr_array_unref(server->hanging);
    g_ptr_array_unref(server->seen);
    g_free(server->url);
    g_free(server);
}

const Seen *server_seen(const Server *server, int index)
{
    const Seen *seen = each_at(server->seen, index < 0 ? server->seen->len + index : (guint)index);

    g_assert_nonnull(seen);
    return seen;
}

const char *server_header(const Server *server, int index, const char *name)
{
    return g_hash_table_lookup(server_seen(server, index)->headers, name);
}
