#include "web/guard.h"

#include <openssl/x509v3.h>
#include <string.h>

#include "common/text.h"

static bool is_ours(const Listener *listener, const char *name)
{
    int port = 0;
    g_autofree char *own = authority_split(strstr(listener->origin, "//") + 2, &port);

    return g_hostname_is_ip_address(name) || text_equal(name, "localhost") ||
           text_equal(name, own) ||
           (listener->tls && *name != '.' &&
            X509_check_host(SSL_CTX_get0_certificate(listener->tls), name, 0, 0, NULL) == 1);
}

/* Any port will do, because a tunnel's may differ from ours. */
bool guard_host(const Listener *listener, const char *host, Error **err)
{
    int port = 0;
    g_autofree char *name = host ? authority_split(host, &port) : NULL;

    if (name && is_ours(listener, name))
        return true;
    error_set(err, ERR_DENIED, "Use its address, or give `pitcrew serve` that name with --url.",
              "the daemon does not go by the name \"%.100s\"", host ? host : "");
    return false;
}

bool guard_origin(const Listener *listener, const char *host, const char *origin, const char *site,
                  Error **err)
{
    g_autofree char *own = g_strconcat(listener->tls ? "https://" : "http://", host, NULL);

    if ((!origin || text_equal(origin, own) || text_equal(origin, listener->origin)) &&
        (!site || text_equal(site, "same-origin") || text_equal(site, "none")))
        return true;
    error_set(err, ERR_DENIED,
              "Behind a proxy, give `pitcrew serve` the public address with --url.",
              "another site's page may not call the API");
    return false;
}
