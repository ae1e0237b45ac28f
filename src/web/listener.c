#include "web/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/util.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_"

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

char *authority_split(const char *authority, int *port)
{
    bool bracketed = *authority == '[';
    const char *start = authority + bracketed;
    size_t length = strspn(start, bracketed ? G_CSET_DIGITS "abcdefABCDEF:." : NAME_CHARACTERS);
    guint64 number = 0;

    if (length == 0 || (bracketed && (start[length] != ']' || !memchr(start, ':', length))))
        return NULL;

    const char *rest = start + length + bracketed;

    if (*rest &&
        (*rest != ':' || !g_ascii_string_to_unsigned(rest + 1, 10, 0, G_MAXUINT16, &number, NULL)))
        return NULL;
    *port = *rest ? (int)number : -1;
    return g_ascii_strdown(start, (gssize)length);
}

static char *origin_new(bool tls, const char *host, int port)
{
    GString *origin = g_string_new(tls ? "https://" : "http://");

    g_string_append_printf(origin, strchr(host, ':') ? "[%s]" : "%s", host);
    if (port >= 0 && port != (tls ? 443 : 80))
        g_string_append_printf(origin, ":%d", port);
    return g_string_free(origin, FALSE);
}

static bool read_address(const char *host, int port, Address *address)
{
    const char *numeric = text_equal(host, "localhost") ? "127.0.0.1" : host;

    *address = (Address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, numeric, &address->v4.sin_addr) == 1)
        return true;
    *address = (Address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    return inet_pton(AF_INET6, numeric, &address->v6.sin6_addr) == 1;
}

static bool is_loopback(const Address *address)
{
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

static bool may_use(const Listener *listener, const Address *address, const char *text, Error **err)
{
    if (listener->tls || is_loopback(address))
        return true;
    error_set(err, ERR_UNSAFE,
              "Give --tls-cert and --tls-key, or stay on loopback and use an SSH tunnel.",
              "%s is not a loopback address, so tokens would cross the network as plain text",
              text);
    return false;
}

static bool bind_to(Listener *listener, const char *text, Error **err)
{
    int port = -1;
    g_autofree char *host = authority_split(text, &port);
    Address address;

    if (!host || port < 0 || !read_address(host, port, &address)) {
        error_set(err, ERR_INVALID,
                  "Give an address and a port, such as " LISTENER_DEFAULT
                  " or [::]:8443; or fd:N; or none.",
                  "--listen is \"%s\"", text);
        return false;
    }
    if (!may_use(listener, &address, text, err))
        return false;

    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || evutil_make_listen_socket_reuseable(fd) != 0 ||
        bind(fd, &address.any, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0) {
        error_set(err, ERR_FAILED, "Give --listen another address or port.",
                  "cannot listen on %s: %s", text, g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    listener->fd = fd;
    return true;
}

static bool inherit(Listener *listener, const char *text, Error **err)
{
    guint64 fd = 0;
    int listening = 0;
    Address address = {0};

    if (!g_ascii_string_to_unsigned(text + strlen("fd:"), 10, 0, G_MAXINT, &fd, NULL) ||
        getsockopt((int)fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof(int)}) !=
            0 ||
        !listening || getsockname((int)fd, &address.any, &(socklen_t){sizeof address}) != 0 ||
        (address.any.sa_family != AF_INET && address.any.sa_family != AF_INET6)) {
        error_set(err, ERR_INVALID, "A systemd socket unit passes its socket as fd:3.",
                  "%s is not a listening TCP socket", text);
        return false;
    }
    listener->fd = (int)fd;
    return may_use(listener, &address, text, err);
}

static bool take_socket(Listener *listener, const char *text, Error **err)
{
    if (text)
        return g_str_has_prefix(text, "fd:") ? inherit(listener, text, err)
                                             : bind_to(listener, text, err);
    if (bind_to(listener, LISTENER_DEFAULT, NULL))
        return true;
    log_warning("cannot listen on " LISTENER_DEFAULT ", so taking another port");
    return bind_to(listener, "127.0.0.1:0", err);
}

/* An encrypted key fails, where OpenSSL would wait at the terminal. */
static int give_no_password(char *buffer, int size G_GNUC_UNUSED, int writing G_GNUC_UNUSED,
                            void *arg G_GNUC_UNUSED)
{
    *buffer = '\0';
    return 0;
}

static bool load_certificate(Listener *listener, const ListenOptions *options, Error **err)
{
    if (!options->certificate && !options->key)
        return true;
    if (!options->certificate || !options->key) {
        error_set(err, ERR_INVALID, "One file may be both.",
                  "--tls-cert and --tls-key go together");
        return false;
    }
    SSL_CTX *tls = listener->tls = SSL_CTX_new(TLS_server_method());

    if (tls) {
        SSL_CTX_set_default_passwd_cb(tls, give_no_password);
        SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);
    }
    if (tls && SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) &&
        SSL_CTX_use_certificate_chain_file(tls, options->certificate) == 1 &&
        SSL_CTX_use_PrivateKey_file(tls, options->key, SSL_FILETYPE_PEM) == 1 &&
        SSL_CTX_check_private_key(tls) == 1)
        return true;

    const char *reason = ERR_reason_error_string(ERR_get_error());

    error_set(err, ERR_INVALID, "Give a PEM certificate chain and its unencrypted PEM key.",
              "cannot use the certificate %s with the key %s: %s", options->certificate,
              options->key, reason ? reason : "a file cannot be read");
    ERR_clear_error();
    return false;
}

static char *own_origin(const Listener *listener)
{
    Address address = {0};
    char host[NI_MAXHOST] = "";

    getsockname(listener->fd, &address.any, &(socklen_t){sizeof address});
    getnameinfo(&address.any, sizeof address, host, sizeof host, NULL, 0, NI_NUMERICHOST);

    bool everywhere = text_equal(host, "0.0.0.0") || text_equal(host, "::");
    g_autofree char *name = g_ascii_strdown(everywhere ? g_get_host_name() : host, -1);

    return origin_new(listener->tls, name, ntohs(address.v4.sin_port));
}

static char *read_url(const char *url, Error **err)
{
    bool tls = g_str_has_prefix(url, "https://");
    g_autofree char *rest =
        g_strdup(tls || g_str_has_prefix(url, "http://") ? strstr(url, "//") + 2 : "");
    int port = -1;
    Address address;

    if (g_str_has_suffix(rest, "/"))
        rest[strlen(rest) - 1] = '\0';

    g_autofree char *host = authority_split(rest, &port);

    if (host && (tls || (read_address(host, 0, &address) && is_loopback(&address))))
        return origin_new(tls, host, port);
    error_set(err, ERR_INVALID,
              "Give https://HOST or https://HOST:PORT, with no path; http:// is for loopback.",
              "--url is \"%s\"", url);
    return NULL;
}

Listener *listener_open(const ListenOptions *options, Error **err)
{
    g_autoptr(Listener) listener = g_new0(Listener, 1);

    listener->fd = -1;
    if (text_equal(options->address, "none"))
        return g_steal_pointer(&listener);
    if ((options->url && !(listener->origin = read_url(options->url, err))) ||
        !load_certificate(listener, options, err) || !take_socket(listener, options->address, err))
        return NULL;
    if (!listener->origin)
        listener->origin = own_origin(listener);
    evutil_make_socket_nonblocking(listener->fd);
    evutil_make_socket_closeonexec(listener->fd);
    setsockopt(listener->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return g_steal_pointer(&listener);
}

void listener_close(Listener *listener)
{
    if (!listener)
        return;
    if (listener->fd >= 0)
        close(listener->fd);
    SSL_CTX_free(listener->tls);
    g_free(listener->origin);
    g_free(listener);
}
