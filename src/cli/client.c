#include "cli/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/home.h"
#include "common/text.h"
#include "store/claim.h"

#define RESTART_PATIENCE_MS (2 * MINUTE_MS)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)

static const char *idempotency_key;

void client_use_key(const char *key)
{
    idempotency_key = key;
}

static size_t collect(char *bytes, size_t size, size_t count, void *reply)
{
    g_string_append_len(reply, bytes, (gssize)(size * count));
    return size * count;
}

static const char *socket_path(void)
{
    static char *path;

    if (!path) {
        g_autofree char *home = home_of_daemon();

        path = home_socket_path(home, HOME_SOCKET);
    }
    return path;
}

static CURLcode perform(const char *url, const char *body, GString *reply)
{
    g_autoptr(CURL) curl = curl_easy_init();
    g_autofree char *person = text_line(g_getenv("SUDO_USER"), 64);
    g_autofree char *header = g_strconcat("Pitcrew-Sudo-User: ", person, NULL);
    struct curl_slist *headers = curl_slist_append(curl_slist_append(NULL, header), "Expect:");

    /* A plan changes nothing, and comes before the request that the key is for. */
    if (idempotency_key && body && !g_str_has_suffix(url, "/plan")) {
        g_autofree char *key = g_uri_escape_string(idempotency_key, NULL, FALSE);
        g_autofree char *line = g_strconcat("Idempotency-Key: ", key, NULL);

        headers = curl_slist_append(headers, line);
    }
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket_path());
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    if (body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);

    CURLcode code = curl_easy_perform(curl);

    curl_slist_free_all(headers);
    return code;
}

static void take_error(const json_t *error, Error **err)
{
    ErrorKind kind = ERR_FAILED;

    for (int i = 0; ERROR_KIND_NAMES[i]; i++) {
        if (text_equal(ERROR_KIND_NAMES[i], json_text_at(error, "kind")))
            kind = (ErrorKind)i;
    }
    error_set(err, kind, json_text_at(error, "remedy"), "%s", json_text_at(error, "cause"));
}

/* A daemon that its state has stopped leaves word of why, if the disk takes any. */
static bool explain_absence(const char *home, bool unheard, Error **err)
{
    g_auto(Note) note = note_read(home);

    if (note.trouble)
        error_set(err, unheard ? ERR_TRANSIENT : ERR_UNKNOWN, note.trouble->remedy, "%s: %s",
                  unheard ? "no daemon answers, and the last one stopped"
                          : "all work has stopped, during this request",
                  note.trouble->cause);
    else if (access(home, W_OK) != 0 && errno == EROFS)
        error_set(err, unheard ? ERR_TRANSIENT : ERR_UNKNOWN, "Mount its disk for writing.",
                  "no daemon can work in %s: %s", home, g_strerror(EROFS));
    else
        return false;
    return true;
}

json_t *client_request(const char *path, const json_t *body, Error **err)
{
    g_autofree char *url = g_strconcat("http://localhost/api/v1", path, NULL);
    g_autofree char *text = body ? json_format(body, false) : NULL;
    g_autofree char *home = home_of_daemon();
    g_autoptr(GString) reply = g_string_new(NULL);
    CURLcode code = perform(url, text, reply);

    if (code != CURLE_OK && explain_absence(home, code == CURLE_COULDNT_CONNECT, err))
        return NULL;
    if (code == CURLE_COULDNT_CONNECT) {
        error_set(
            err, ERR_TRANSIENT,
            text_equal(home, HOME_OF_SERVICE)
                ? "See `systemctl status pitcrew`. Only root and the group pitcrew may use it."
                : "Start one with `pitcrew serve`, set PITCREW_HOME to its folder, or run "
                  "this as its user.",
            "no daemon answers in %s", home);
        return NULL;
    }
    if (code != CURLE_OK) {
        error_set(err, ERR_UNKNOWN, "See `pitcrew events` for what was done.",
                  "the daemon went away: %s", curl_easy_strerror(code));
        return NULL;
    }
    g_autoptr(json_t) result = json_parse(reply->str, reply->len, "the daemon's reply", err);

    if (json_at(result, "error")) {
        take_error(json_at(result, "error"), err);
        return NULL;
    }
    return g_steal_pointer(&result);
}

json_t *client_call(const char *cluster, const char *path, const json_t *body, Error **err)
{
    g_autofree char *name = g_uri_escape_string(cluster ? cluster : "", NULL, FALSE);
    g_autofree char *whole = g_strconcat("/clusters", cluster ? "/" : "", name, path, NULL);

    return client_request(whole, body, err);
}

char *client_query(const char *path, const char *name, const char *value)
{
    g_autofree char *escaped = value ? g_uri_escape_string(value, NULL, FALSE) : NULL;

    return value ? g_strconcat(path, strchr(path, '?') ? "&" : "?", name, "=", escaped, NULL)
                 : g_strdup(path);
}

json_t *client_get_patiently(const char *cluster, const char *path, Error **err)
{
    for (int64_t until_ms = clock_now_ms() + RESTART_PATIENCE_MS; clock_now_ms() < until_ms;
         g_usleep(200000)) {
        g_autoptr(Error) error = NULL;
        json_t *result = client_call(cluster, path, NULL, &error);

        if (result)
            return result;
        if (error->kind != ERR_TRANSIENT && error->kind != ERR_UNKNOWN)
            break;
    }
    return client_call(cluster, path, NULL, err);
}
