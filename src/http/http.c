#include "http/http.h"

#include <curl/curl.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"

#define CONNECT_TIMEOUT_MS (15 * SECOND_MS)

struct Http {
    struct event_base *loop;
    struct event *timer;
    GHashTable *watchers; /* socket → struct event */
    CURLM *multi;
    char *ca_file;
    int64_t timeout_ms;
};

struct Transfer {
    Http *http;
    CURL *easy;
    struct curl_slist *headers;
    char problem[CURL_ERROR_SIZE];
    char *secret;
    size_t text_tail, received;
    bool too_big;
    HttpReply reply;
    HttpFn *done;
    void *arg;
};

static bool within_limit(Transfer *transfer, size_t length)
{
    transfer->received += length;
    transfer->too_big = transfer->received > (size_t)HTTP_REPLY_LIMIT_MB << 20;
    return !transfer->too_big;
}

static size_t on_header(char *bytes, size_t size, size_t count, void *arg)
{
    Transfer *transfer = arg;
    g_autofree char *line = g_strndup(bytes, size * count);
    char *colon = strchr(line, ':');

    if (g_str_has_prefix(line, "HTTP/")) /* what came before was a proxy's or an interim reply */
        g_hash_table_remove_all(transfer->reply.headers);
    else if (colon)
        g_hash_table_replace(transfer->reply.headers, g_ascii_strdown(line, colon - line),
                             g_strdup(g_strstrip(colon + 1)));
    return within_limit(transfer, size * count) ? size * count : 0;
}

static void keep_tail(GString *text, const char *bytes, size_t length, size_t tail)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i])
            g_string_append_c(text, bytes[i]);
    }
    if (text->len > tail)
        g_string_erase(text, 0, (gssize)(text->len - tail));
}

static size_t on_body(char *bytes, size_t size, size_t count, void *arg)
{
    Transfer *transfer = arg;
    size_t length = size * count;

    if (transfer->text_tail)
        keep_tail(transfer->reply.body, bytes, length, transfer->text_tail);
    else if (within_limit(transfer, length))
        g_string_append_len(transfer->reply.body, bytes, (gssize)length);
    return transfer->too_big ? 0 : length;
}

static bool never_left(Transfer *transfer, CURLcode code)
{
    double ready_after_s = 1;

    switch (code) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_PINNEDPUBKEYNOTMATCH:
        return true;
    case CURLE_OPERATION_TIMEDOUT:
        curl_easy_getinfo(transfer->easy, CURLINFO_PRETRANSFER_TIME, &ready_after_s);
        return ready_after_s == 0;
    default:
        return false;
    }
}

static Error *explain(const Transfer *transfer, CURLcode code)
{
    g_autofree char *why =
        text_line(*transfer->problem ? transfer->problem : curl_easy_strerror(code), 200);

    if (transfer->too_big)
        return error_new(ERR_FAILED, NULL, "the reply is larger than %d MB", HTTP_REPLY_LIMIT_MB);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
        code == CURLE_SSL_PINNEDPUBKEYNOTMATCH)
        return error_new(ERR_DENIED, NULL, "the server's certificate cannot be verified: %s", why);
    return error_new(ERR_TRANSIENT, NULL, "%s", why);
}

static void blank_out(GString *text, const char *secret)
{
    g_auto(GStrv) parts = g_strsplit(text->str, secret, -1);
    g_autofree char *blanked = g_strjoinv("[secret]", parts);

    g_string_assign(text, blanked);
}

static void finish(Transfer *transfer, CURLcode code)
{
    HttpReply *reply = &transfer->reply;
    long status = 0;

    if (code == CURLE_OK) {
        curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
        reply->status = (int)status;
    } else {
        reply->err = explain(transfer, code);
        reply->never_left = never_left(transfer, code);
    }
    if (status >= 300 && transfer->secret)
        blank_out(reply->body, transfer->secret);
    transfer->done(reply, transfer->arg);
    http_cancel(transfer);
}

/* Both a socket and the timer end up here; the timer's descriptor is CURL_SOCKET_TIMEOUT. */
static void on_ready(evutil_socket_t fd, short events, void *arg)
{
    Http *http = arg;
    int action =
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int count = 0;
    const CURLMsg *message = NULL;

    curl_multi_socket_action(http->multi, fd, action, &count);
    while ((message = curl_multi_info_read(http->multi, &count))) {
        char *transfer = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (message->msg == CURLMSG_DONE)
            finish((Transfer *)transfer, message->data.result);
    }
}

static int watch_socket(CURL *easy G_GNUC_UNUSED, curl_socket_t fd, int wanted, void *arg,
                        void *unused G_GNUC_UNUSED)
{
    Http *http = arg;
    short events = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);

    g_hash_table_remove(http->watchers, GINT_TO_POINTER(fd));
    if (wanted == CURL_POLL_REMOVE)
        return 0;

    struct event *watcher = event_new(http->loop, fd, events | EV_PERSIST, on_ready, http);

    g_hash_table_insert(http->watchers, GINT_TO_POINTER(fd), watcher);
    return event_add(watcher, NULL);
}

static int set_timer(CURLM *multi G_GNUC_UNUSED, long delay_ms, void *arg)
{
    Http *http = arg;
    struct timeval delay = duration_timeval(MAX(delay_ms, 0));

    return delay_ms < 0 ? evtimer_del(http->timer) : evtimer_add(http->timer, &delay);
}

void http_configure(Http *http, const char *ca_file, int64_t timeout_ms)
{
    text_set(&http->ca_file, ca_file);
    http->timeout_ms = timeout_ms;
}

Http *http_new(struct event_base *loop, const char *ca_file, int64_t timeout_ms)
{
    Http *http = g_new0(Http, 1);

    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(http->multi = curl_multi_init()))
        g_error("libcurl cannot start");
    http->loop = loop;
    http->timer = evtimer_new(loop, on_ready, http);
    http->watchers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)event_free);
    http_configure(http, ca_file, timeout_ms);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, http);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, http);
    return http;
}

void http_free(Http *http)
{
    if (!http)
        return;
    curl_multi_cleanup(http->multi);
    g_hash_table_unref(http->watchers);
    event_free(http->timer);
    g_free(http->ca_file);
    g_free(http);
    curl_global_cleanup();
}

static void set_connection(CURL *easy, const Http *http, const HttpRequest *request)
{
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)http->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)MIN(http->timeout_ms, CONNECT_TIMEOUT_MS));
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (http->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, http->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    /* A libcurl that cannot pin goes on verifying the chain. */
    if (request->pin && curl_easy_setopt(easy, CURLOPT_PINNEDPUBLICKEY, request->pin) == CURLE_OK) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    if (request->no_proxy)
        curl_easy_setopt(easy, CURLOPT_PROXY, "");

    /* libcurl silently sends a request again when a reused connection dies before any reply,
     * and in several cases over HTTP/2. On a new HTTP/1.1 connection it never does. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->once);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)request->once);
}

static void set_request(Transfer *transfer, const HttpRequest *request)
{
    CURL *easy = transfer->easy;

    transfer->headers = curl_slist_append(NULL, "Expect:"); /* a 417 is another cause to resend */
    for (const char *const *header = request->headers; header && *header; header++)
        transfer->headers = curl_slist_append(transfer->headers, *header);
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "pitcrew/" PITCREW_VERSION);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    if (text_equal(request->method, "GET"))
        return;

    /* An empty body, unlike none, is sent with the "Content-Length: 0" that Azure demands. */
    curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body ? request->body : "");
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
}

Transfer *http_send(Http *http, const HttpRequest *request, HttpFn *done, void *arg)
{
    Transfer *transfer = g_new0(Transfer, 1);
    CURL *easy = curl_easy_init();

    *transfer = (Transfer){
        .http = http,
        .easy = easy,
        .secret = g_strdup(request->secret),
        .text_tail = request->text_tail,
        .reply.headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .reply.body = g_string_new(NULL),
        .done = done,
        .arg = arg,
    };
    set_connection(easy, http, request);
    set_request(transfer, request);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    if (!request->secret_host)
        curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->problem);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    if (curl_multi_add_handle(http->multi, easy) != CURLM_OK)
        g_error("libcurl is out of memory");
    return transfer;
}

void http_cancel(Transfer *transfer)
{
    if (!transfer)
        return;
    curl_multi_remove_handle(transfer->http->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    error_free(transfer->reply.err);
    g_hash_table_unref(transfer->reply.headers);
    g_string_free(transfer->reply.body, TRUE);
    g_free(transfer->secret);
    g_free(transfer);
}

int64_t http_retry_after_ms(const HttpReply *reply)
{
    const char *text = g_hash_table_lookup(reply->headers, "retry-after");
    guint64 seconds = 0;

    if (!text)
        return 0;
    if (g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, &seconds, NULL))
        return (int64_t)MIN(seconds, 3600) * SECOND_MS;

    int64_t until_ms = curl_getdate(text, NULL) * SECOND_MS - clock_now_ms();

    return CLAMP(until_ms, 0, HOUR_MS);
}
