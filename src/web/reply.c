#include "web/reply.h"

#include <event2/buffer.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/text.h"

enum { GZIP_WINDOW_BITS = 15 + 16, GZIP_MEMORY_LEVEL = 8, SMALLEST_GZIPPED = 1024 };

static const char *const ALWAYS[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

Page *page_new(const char *type, GBytes *bytes)
{
    Page *page = g_new0(Page, 1);
    gsize size = 0;
    const Bytef *data = g_bytes_get_data(bytes, &size);

    page->type = type;
    page->plain = bytes;
    /* Two sums, as cheap as one copy, where a digest would hold up the loop. */
    page->etag = g_strdup_printf("W/\"%zx-%08lx%08lx\"", size, crc32(0, data, (uInt)size),
                                 adler32(1, data, (uInt)size));
    return page;
}

void page_free(Page *page)
{
    if (!page)
        return;
    g_bytes_unref(page->plain);
    g_bytes_unref(page->gzipped);
    g_free(page->etag);
    g_free(page);
}

static GBytes *gzip(GBytes *plain)
{
    gsize size = 0;
    z_stream stream = {.next_in = g_bytes_get_data(plain, &size)};

    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("there is no memory to compress a reply");
    stream.avail_in = (uInt)size;
    stream.avail_out = (uInt)deflateBound(&stream, size);

    Bytef *packed = stream.next_out = g_malloc(stream.avail_out);

    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return g_bytes_new_take(g_realloc(packed, stream.total_out), stream.total_out);
}

void page_compress(Page *page)
{
    if (!page->gzipped)
        page->gzipped = gzip(page->plain);
}

static bool accepts_gzip(Http *http)
{
    const char *header = http_header(http, "Accept-Encoding");
    const char *offer = header ? strstr(header, "gzip") : NULL;
    const char *weight = offer ? strpbrk(offer, ",=") : NULL;

    return offer && (!weight || *weight == ',' || g_ascii_strtod(weight + 1, NULL) > 0);
}

void reply_header(Http *http, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(http), name, value);
}

void reply_begin(Http *http, const char *type)
{
    reply_header(http, "Content-Type", type);
    if (!evhttp_find_header(evhttp_request_get_output_headers(http), "Cache-Control"))
        reply_header(http, "Cache-Control", "no-store");
    for (size_t i = 0; i < G_N_ELEMENTS(ALWAYS); i++)
        reply_header(http, ALWAYS[i][0], ALWAYS[i][1]);
}

static void let_go(const void *data G_GNUC_UNUSED, size_t size G_GNUC_UNUSED, void *bytes)
{
    g_bytes_unref(bytes);
}

/* evhttp would send a body even after HEAD, and the client would take it for the next reply. */
static void send_bytes(Http *http, int status, GBytes *bytes)
{
    gsize size = 0;
    const void *data = g_bytes_get_data(bytes, &size);

    if (size > 0 && evhttp_request_get_command(http) != EVHTTP_REQ_HEAD)
        evbuffer_add_reference(evhttp_request_get_output_buffer(http), data, size, let_go,
                               g_bytes_ref(bytes));
    evhttp_send_reply(http, status, NULL, NULL);
}

void reply_page(Http *http, Page *page)
{
    reply_begin(http, page->type);
    reply_header(http, "ETag", page->etag);
    reply_header(http, "Vary", "Accept-Encoding");
    if (text_equal(http_header(http, "If-None-Match"), page->etag)) {
        evhttp_send_reply(http, HTTP_NOTMODIFIED, NULL, NULL);
    } else if (g_bytes_get_size(page->plain) >= SMALLEST_GZIPPED && accepts_gzip(http)) {
        page_compress(page);
        reply_header(http, "Content-Encoding", "gzip");
        send_bytes(http, HTTP_OK, page->gzipped);
    } else {
        send_bytes(http, HTTP_OK, page->plain);
    }
}

/* Never compressed: its size could give away a secret that stands beside somebody's text. */
static void send_json(Http *http, int status, const json_t *body)
{
    g_autofree char *text = json_format(body, false);
    char *line = g_strconcat(text, "\n", NULL);
    g_autoptr(GBytes) bytes = g_bytes_new_take(line, strlen(line));

    reply_begin(http, "application/json");
    send_bytes(http, status, bytes);
}

void reply_json(Http *http, const json_t *body)
{
    send_json(http, HTTP_OK, body);
}

void reply_error(Http *http, int status, const Error *err)
{
    g_autoptr(json_t) failure = error_to_json(err);

    send_json(http, status, failure);
}
