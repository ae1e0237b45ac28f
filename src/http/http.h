/* http.h - HTTP requests on the event loop
 *
 * Certificates are verified, redirects are not followed, and a reply is limited in size and time.
 * Nothing here puts a URL's path or query into an error, since either may be a secret.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

enum { HTTP_REPLY_LIMIT_MB = 32 };

typedef struct {
    const char *method, *url;
    const char *const *headers; /* "Name: value", or NULL */
    const char *body;           /* or NULL */
    const char *secret;         /* blanked out of a refusal that repeats it, or NULL */
    bool secret_host;           /* so no error may name it */
    bool once;                  /* it must not reach the server twice */
    bool no_proxy;
    const char *pin; /* "sha256//BASE64": trust this public key alone, whoever signed it; or NULL */
    size_t text_tail; /* if set, keep only this many last bytes, without NULs, of any size */
} HttpRequest;

typedef struct {
    /* No whole reply came. No remedy; ERR_DENIED is for a certificate, ERR_FAILED for size. */
    Error *err;
    bool never_left; /* with err: not a byte of the request was sent */
    int status;
    GHashTable *headers; /* by lower-case name */
    GString *body;
} HttpReply;

typedef struct Http Http;
typedef struct Transfer Transfer;
typedef void HttpFn(const HttpReply *reply, void *arg);

/* Trusts only `ca_file`, or the system's authorities if that is NULL. The caller must ignore
 * SIGPIPE. */
Http *http_new(struct event_base *loop, const char *ca_file, int64_t timeout_ms);
/* For requests from now on. */
void http_configure(Http *http, const char *ca_file, int64_t timeout_ms);
/* Every transfer must have ended or been cancelled. */
void http_free(Http *http);

/* Copies the request. `done` runs once, from the loop, and then the handle is gone. */
Transfer *http_send(Http *http, const HttpRequest *request, HttpFn *done, void *arg);
/* `done` will not run. */
void http_cancel(Transfer *transfer);

/* The reply's Retry-After, given in seconds or as a date, up to an hour; 0 without one. */
int64_t http_retry_after_ms(const HttpReply *reply);
