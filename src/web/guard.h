/* guard.h - keeping other sites' pages out
 *
 * No request is authorised by anything that a browser adds by itself, such as a cookie. These are
 * the second line.
 */
#pragma once

#include "web/listener.h"

/* Against DNS rebinding: the Host header must be an address, localhost, the listener's own name or
 * one that its certificate covers. Accepts NULL, and refuses it. */
bool guard_host(const Listener *listener, const char *host, Error **err);

/* Against cross-site requests: what a browser says of the calling page, in Origin and
 * Sec-Fetch-Site, must be our own. Either may be NULL; `host` has passed guard_host(). */
bool guard_origin(const Listener *listener, const char *host, const char *origin, const char *site,
                  Error **err);
