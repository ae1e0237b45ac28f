#include "cyclecloud/client.h"

#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "http/http.h"

#define TIMEOUT_MS MINUTE_MS

enum { LONGEST_PASSWORD = 4096, LONGEST_REFUSAL = 300 };

struct CycleCloudCall {
    const CycleCloudAccess *access;
    Http *http;
    Transfer *transfer; /* until it has ended */
    char *password;
    bool writes;
    CycleCloudFn *done;
    void *arg;
};

static char *read_password(const char *path, Error **err)
{
    g_autofree char *text = file_read_regular(path, LONGEST_PASSWORD, err);

    if (!text)
        return NULL;
    if (!*g_strstrip(text) || strchr(text, '\n')) {
        error_set(err, ERR_INVALID, "Put CycleCloud's password in it, alone on one line.", "%s %s",
                  path, *text ? "has several lines" : "is empty");
        return NULL;
    }
    return g_steal_pointer(&text);
}

static Error *explain_silence(const CycleCloudCall *call, const HttpReply *reply)
{
    const CycleCloudAccess *access = call->access;
    const char *remedy = "Check cyclecloud.url, and that this host can reach it.";

    if (reply->err->kind == ERR_DENIED)
        remedy = access->pin ? "If the server has a new key, give its pin."
                             : "For a self-signed server, give its certificate as the CA file, or "
                               "pin its key; docs/cyclecloud.md shows how.";
    return error_new(call->writes && !reply->never_left ? ERR_UNKNOWN : reply->err->kind, remedy,
                     "cannot reach CycleCloud at %s: %s", access->url, reply->err->cause);
}

static Error *explain_refusal(const CycleCloudCall *call, const HttpReply *reply)
{
    const CycleCloudAccess *access = call->access;
    g_auto(GStrv) parts = g_strsplit(reply->body->str, call->password, -1);
    g_autofree char *blanked = g_strjoinv("[secret]", parts);
    g_autofree char *said = text_line(blanked, LONGEST_REFUSAL);
    int status = reply->status;

    if (status == 401)
        return error_new(ERR_DENIED, "Check the user and the password file.",
                         "CycleCloud does not accept the password of %s", access->user);
    if (status == 403)
        return error_new(ERR_DENIED, "Give that user the right to manage the cluster.",
                         "CycleCloud does not let %s do that to cluster %s", access->user,
                         access->cluster);
    if (status == 404)
        return error_new(ERR_NOT_FOUND, "Give the name as CycleCloud's own pages show it.",
                         "CycleCloud at %s has no cluster \"%s\"", access->url, access->cluster);
    if (status < 400)
        return error_new(ERR_FAILED, "Give the address at which the server itself answers.",
                         "CycleCloud at %s redirects, and the password does not follow",
                         access->url);
    return error_new(status < 500   ? (status == 429 ? ERR_TRANSIENT : ERR_FAILED)
                     : call->writes ? ERR_UNKNOWN
                                    : ERR_TRANSIENT,
                     NULL, "CycleCloud answered with status %d: %s", status, said);
}

static json_t *read_reply(const CycleCloudCall *call, const HttpReply *reply, Error **err)
{
    if (reply->err || reply->status >= 300) {
        *err = (reply->err ? explain_silence : explain_refusal)(call, reply);
        return NULL;
    }
    g_autoptr(json_t) body = json_parse(reply->body->str, reply->body->len, "the reply", NULL);

    if (json_is_object(body))
        return g_steal_pointer(&body);
    error_set(err, call->writes ? ERR_UNKNOWN : ERR_FAILED,
              "Check that it is a CycleCloud server, and that no sign-in page stands before it.",
              "%s did not answer with a JSON object", call->access->url);
    return NULL;
}

static void on_reply(const HttpReply *reply, void *arg)
{
    CycleCloudCall *call = arg;
    g_autoptr(Error) err = NULL;
    json_t *body = read_reply(call, reply, &err);

    call->transfer = NULL;
    call->done(body, err, call->arg);
}

CycleCloudCall *cyclecloud_call(struct event_base *loop, const CycleCloudAccess *access,
                                const char *path, const json_t *body, CycleCloudFn *done, void *arg,
                                Error **err)
{
    char *password = read_password(access->password_file, err);

    if (!password)
        return NULL;

    g_autofree char *account = g_strconcat(access->user, ":", password, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)account, strlen(account));
    g_autofree char *authorization = g_strconcat("Authorization: Basic ", encoded, NULL);
    g_autofree char *cluster = g_uri_escape_string(access->cluster, NULL, FALSE);
    g_autofree char *url = g_strdup_printf("%s/clusters/%s/%s", access->url, cluster, path);
    g_autofree char *text = body ? json_format(body, false) : NULL;
    const char *headers[] = {authorization, "Accept: application/json",
                             body ? "Content-Type: application/json" : NULL, NULL};
    CycleCloudCall *call = g_new(CycleCloudCall, 1);

    *call = (CycleCloudCall){
        access, http_new(loop, access->ca_file, TIMEOUT_MS), NULL, password, body != NULL, done,
        arg};
    call->transfer =
        http_send(call->http,
                  &(HttpRequest){body ? "POST" : "GET", url, headers, text, .secret = encoded,
                                 .once = body != NULL, .pin = access->pin},
                  on_reply, call);
    return call;
}

void cyclecloud_call_free(CycleCloudCall *call)
{
    if (!call)
        return;
    g_clear_pointer(&call->transfer, http_cancel);
    http_free(call->http);
    g_free(call->password);
    g_free(call);
}
