#include "notify/post.h"

#include <string.h>

#include "common/file.h"
#include "common/json.h"

enum { URL_FILE_BYTES = 16 * 1024, REPLY_BYTES = 2048 };

#define WRITE_THE_URL "Write the webhook's URL there, and nothing else."

/* Stricter than any URL parser, so that none can read another host out of what passes. */
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define PORT_AND_PATH "(:\\d{1,5})?([/?][!#-\\[\\]-~]*)?\\z"
#define LOOPBACK_URL "^https?://(localhost|127(\\." OCTET "){3}|\\[::1\\])" PORT_AND_PATH
#define HTTPS_URL "^https://([\\w.~%:-]+@)?([a-z0-9][\\w.-]*|\\[[0-9a-f:]+\\])" PORT_AND_PATH

static bool matches(const char *pattern, const char *text)
{
    return text && g_str_is_ascii(text) && g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

/* As it was copied from a script or an e-mail. */
static char *unwrap(char *text)
{
    size_t length = strlen(g_strstrip(text));

    if (length >= 2 && strchr("\"'<", text[0]) &&
        text[length - 1] == (text[0] == '<' ? '>' : text[0]))
        return g_strndup(text + 1, length - 2);
    return g_strdup(text);
}

char *post_read_url(const char *url_file, Error **err)
{
    g_autofree char *text = file_read_regular(url_file, URL_FILE_BYTES, err);
    g_autofree char *url = text ? unwrap(text) : NULL;

    if (!url || matches(HTTPS_URL, url) || matches(LOOPBACK_URL, url))
        return g_steal_pointer(&url);
    if (!*url)
        error_set(err, ERR_INVALID, WRITE_THE_URL, "%s is empty", url_file);
    else if (strchr(url, '\n'))
        error_set(err, ERR_INVALID, WRITE_THE_URL, "%s has more than one line", url_file);
    else if (matches("^http://", url))
        error_set(err, ERR_INVALID, "Use an https URL. Plain http is for loopback only.",
                  "the URL in %s would be sent unencrypted", url_file);
    else
        error_set(err, ERR_INVALID, WRITE_THE_URL,
                  "%s does not hold an https URL alone, in ASCII and without spaces", url_file);
    return NULL;
}

Transfer *post_send(Http *http, const char *url, const char *body, HttpFn *done, void *arg)
{
    static const char *const headers[] = {"Content-Type: application/json; charset=utf-8", NULL};
    HttpRequest request = {
        .method = "POST",
        .url = url,
        .headers = headers,
        .body = body,
        .secret_host = true,
        .once = true,
        .no_proxy = matches(LOOPBACK_URL, url),
        .text_tail = REPLY_BYTES,
    };

    return http_send(http, &request, done, arg);
}

/* Slack answers with one word, and Teams with a code in JSON. Anything longer may repeat the URL.
 */
static char *refusal_code(const HttpReply *reply, const char *url)
{
    g_autoptr(json_t) body = json_parse(reply->body->str, reply->body->len, "the reply", NULL);
    const char *code = body ? json_text_at(body, "error.code") : reply->body->str;

    if (!matches("^[a-z_]{3,40}\\z", code) || strcasestr(url, code))
        return g_strdup("");
    return g_strconcat(" ", code, NULL);
}

Error *post_error(const HttpReply *reply, const char *url)
{
    int status = reply->status;

    if (reply->err)
        return error_new(ERR_TRANSIENT,
                         reply->err->kind == ERR_DENIED
                             ? "Add the authority that signs for it to this host's trusted ones."
                             : "Check the URL, and this host's DNS, route and proxy settings.",
                         "no reply came: %s", reply->err->cause);
    if (status / 100 == 2)
        return NULL;

    g_autofree char *code = refusal_code(reply, url);
    bool passing = status >= 500 || status == 408 || status == 429;
    const char *remedy = passing         ? "Try again later."
                         : status < 400  ? "Redirects are not followed. Give the final URL."
                         : status == 400 ? "Check that `format` is the one that the service takes."
                                         : "Check that the webhook still exists, and its URL.";

    return error_new(passing ? ERR_TRANSIENT : ERR_FAILED, remedy, "the server answered %d%s",
                     status, code);
}
