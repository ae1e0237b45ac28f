#include "azure/token.h"

#include <string.h>

#include "azure/fault.h"
#include "azure/pace.h"
#include "azure/url.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/process.h"
#include "common/text.h"

enum { LONGEST_SECRET = 64 * 1024 };

#define EXPIRY_MARGIN_MS (30 * SECOND_MS)
#define REFRESH_MARGIN_MS (5 * MINUTE_MS)
#define UNSTATED_LIFETIME_MS (5 * MINUTE_MS)

struct Token {
    struct event_base *loop;
    Http *http;
    const CloudAccess *access;
    TokenFn *fetched;
    void *arg;

    char *value;
    int64_t refresh_at_ms, good_until_ms;

    bool fetching; /* through one of the next three */
    struct event *starter;
    Transfer *transfer;
    Process *process;
    int failures;
    int64_t pause_until_ms;
};

static const char *const remedies[] = {
    [AUTH_MANAGED_IDENTITY] =
        "Check that this VM has a managed identity, that azure.auth.client_id "
        "names it if there are several, and azure.metadata_url.",
    [AUTH_CLIENT_SECRET] = "Check tenant, client_id and secret_file under azure.auth. The file "
                           "holds the secret's value, not its ID, and secrets expire.",
    [AUTH_FEDERATED_TOKEN] = "Check tenant, client_id and token_file under azure.auth, and that "
                             "the application has a federated credential for the token's issuer.",
    [AUTH_AZURE_CLI] = "Install the Azure CLI and run `az login` as the user that runs the daemon.",
};

/* The metadata service writes its numbers as strings. Gives 0 for anything else. */
static int64_t seconds_at(const json_t *reply, const char *key)
{
    const char *text = json_text_at(reply, key);
    double seconds = text ? g_ascii_strtod(text, NULL) : json_number_value(json_at(reply, key));

    return seconds > 0 && seconds < 1e12 ? (int64_t)seconds : 0;
}

static int64_t expiry_s(const json_t *reply)
{
    const char *local_time = json_text_at(reply, "expiresOn"); /* all that an older az gives */
    int64_t stated_s = seconds_at(reply, "expires_on");

    if (stated_s || !local_time)
        return stated_s;

    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(local_time, zone);

    return time ? g_date_time_to_unix(time) : 0;
}

static bool fits_header(const char *text)
{
    size_t length = 0;

    while (text && g_ascii_isgraph(text[length]))
        length++;
    return length > 0 && length <= LONGEST_SECRET && !text[length];
}

const char *token_parse(const json_t *reply, int64_t now_ms, int64_t *lifetime_ms)
{
    const char *value = json_text_at(reply, "access_token");
    int64_t expires_on_s = expiry_s(reply), expires_in_s = seconds_at(reply, "expires_in");
    int64_t left_ms = expires_on_s || expires_in_s ? DAY_MS : UNSTATED_LIFETIME_MS;

    if (!value)
        value = json_text_at(reply, "accessToken");
    if (!fits_header(value))
        return NULL;

    /* expires_in counts from when a cached token was issued, and expires_on trusts our clock. */
    if (expires_on_s)
        left_ms = MIN(left_ms, expires_on_s * SECOND_MS - now_ms);
    if (expires_in_s)
        left_ms = MIN(left_ms, expires_in_s * SECOND_MS);
    *lifetime_ms = MAX(left_ms, 0);
    return value;
}

/* Without a remedy of its own, the problem gets the method's. */
static void fail(Token *token, const Error *problem, int64_t retry_after_ms)
{
    const char *remedy = problem->remedy ? problem->remedy : remedies[token->access->auth];
    g_autoptr(Error) err =
        error_new(problem->kind, remedy, "cannot sign in to Azure: %s", problem->cause);
    int64_t backoff_ms = pace_backoff_ms(token->access, ++token->failures);

    token->fetching = false;
    token->pause_until_ms = pace_now_ms() + MAX(backoff_ms, MIN(retry_after_ms, MINUTE_MS));
    token->fetched(err, token->arg);
}

static void accept_reply(Token *token, const GString *text)
{
    g_autoptr(json_t) reply = json_parse(text->str, text->len, "the reply", NULL);
    int64_t lifetime_ms = 0, now_ms = pace_now_ms();
    const char *value = token_parse(reply, clock_now_ms(), &lifetime_ms);

    if (!value) {
        fail(token, &(Error){ERR_FAILED, "the reply holds no access token"}, 0);
        return;
    }

    /* Even one that seems to have expired gets a moment: our clock may be wrong, and Azure is
     * the judge. */
    lifetime_ms = MAX(lifetime_ms, SECOND_MS);
    text_set(&token->value, value);
    token->refresh_at_ms = now_ms + lifetime_ms - MIN(REFRESH_MARGIN_MS, lifetime_ms / 2);
    token->good_until_ms = now_ms + lifetime_ms - MIN(EXPIRY_MARGIN_MS, lifetime_ms / 5);
    token->fetching = false;
    token->failures = 0;
    token->fetched(NULL, token->arg);
}

static void accept_refusal(Token *token, const HttpReply *reply)
{
    g_autoptr(json_t) body = json_parse(reply->body->str, reply->body->len, "the reply", NULL);
    g_autofree char *code = text_line(json_text_at(body, "error"), 80);
    g_autofree char *message = text_line(json_text_at(body, "error_description"), 400);
    g_autofree char *why = g_strdup_printf("the answer was %d%s%s%s%s", reply->status,
                                           *code ? " " : "", code, *message ? ": " : "", message);
    /* The metadata service answers 404 and 410 while it is being updated. */
    bool updating = token->access->auth == AUTH_MANAGED_IDENTITY &&
                    (reply->status == 404 || reply->status == 410);
    bool passing = updating || reply->status == 408 || reply->status == 429 || reply->status >= 500;

    fail(token, &(Error){passing ? ERR_TRANSIENT : ERR_DENIED, why}, http_retry_after_ms(reply));
}

static void on_reply(const HttpReply *reply, void *arg)
{
    Token *token = arg;

    token->transfer = NULL;
    if (reply->err)
        fail(token,
             &(Error){reply->err->kind, reply->err->cause,
                      (char *)fault_transport_remedy(reply->err->kind)},
             0);
    else if (reply->status == 200)
        accept_reply(token, reply->body);
    else
        accept_refusal(token, reply);
}

static void add_field(GString *form, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(form, "&%s=", name);
    g_string_append_uri_escaped(form, value, NULL, FALSE);
}

static void ask_metadata_service(Token *token)
{
    const CloudAccess *access = token->access;
    g_autofree char *resource = g_strconcat(access->audience, "/", NULL);
    g_autoptr(GString) query = g_string_new("api-version=2018-02-01");

    add_field(query, "resource", resource);
    add_field(query, "client_id", access->client_id);

    g_autofree char *url =
        url_build(access->metadata_url, "/metadata/identity/oauth2/token", query->str);
    const char *const headers[] = {"Metadata: true", NULL};
    HttpRequest request = {"GET", url, headers, .no_proxy = true};

    token->transfer = http_send(token->http, &request, on_reply, token);
}

static char *read_secret(const char *path, Error **err)
{
    g_autofree char *text = file_read_regular(path, LONGEST_SECRET, err);

    if (!text)
        return NULL;
    if (!*g_strstrip(text) || strchr(text, '\n')) {
        error_set(err, ERR_INVALID, NULL, "%s %s; expected one line with the secret", path,
                  *text ? "has several lines" : "is empty");
        return NULL;
    }
    return g_steal_pointer(&text);
}

static void ask_login_service(Token *token)
{
    const CloudAccess *access = token->access;
    bool federated = access->auth == AUTH_FEDERATED_TOKEN;
    g_autoptr(Error) err = NULL;
    g_autofree char *secret =
        read_secret(federated ? access->token_file : access->secret_file, &err);

    if (!secret) {
        fail(token, &(Error){ERR_DENIED, err->cause}, 0);
        return;
    }

    g_autofree char *scope = g_strconcat(access->audience, "/.default", NULL);
    g_autofree char *tenant = g_uri_escape_string(access->tenant, NULL, FALSE);
    g_autofree char *url = g_strdup_printf("%s/%s/oauth2/v2.0/token", access->login_url, tenant);
    g_autoptr(GString) form = g_string_new("grant_type=client_credentials");

    add_field(form, "client_id", access->client_id);
    add_field(form, "scope", scope);
    add_field(form, federated ? "client_assertion" : "client_secret", secret);
    if (federated)
        add_field(form, "client_assertion_type",
                  "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");

    HttpRequest request = {"POST", url, .body = form->str, .secret = secret};

    token->transfer = http_send(token->http, &request, on_reply, token);
}

static void on_cli_exit(const Outcome *outcome, void *arg)
{
    Token *token = arg;

    token->process = NULL;
    if (outcome->status == 0) {
        accept_reply(token, outcome->out);
        return;
    }

    /* Its standard output may hold a token, so only the errors are quoted. */
    g_autofree char *said = text_line(outcome->problem ? outcome->problem : outcome->err->str, 400);
    g_autofree char *why = g_strdup_printf("az failed%s%s", *said ? ": " : "", said);

    fail(token, &(Error){outcome->problem ? ERR_TRANSIENT : ERR_DENIED, why}, 0);
}

static void ask_cli(Token *token)
{
    const CloudAccess *access = token->access;
    /* az takes one or the other. */
    const char *option = access->tenant ? "--tenant" : "--subscription";
    const char *value = access->tenant ? access->tenant : access->subscription;
    const char *const argv[] = {"az",   "account",    "get-access-token", "--output",
                                "json", "--resource", access->audience,   value ? option : NULL,
                                value,  NULL};
    Command command = {.argv = argv, .timeout_ms = access->request_timeout_ms};

    token->process = process_start(token->loop, &command, on_cli_exit, token);
}

static void on_start(evutil_socket_t fd G_GNUC_UNUSED, short events G_GNUC_UNUSED, void *arg)
{
    Token *token = arg;

    switch (token->access->auth) {
    case AUTH_MANAGED_IDENTITY:
        ask_metadata_service(token);
        break;
    case AUTH_CLIENT_SECRET:
    case AUTH_FEDERATED_TOKEN:
        ask_login_service(token);
        break;
    case AUTH_AZURE_CLI:
        ask_cli(token);
        break;
    }
}

Token *token_new(struct event_base *loop, Http *http, const CloudAccess *access, TokenFn *fetched,
                 void *arg)
{
    Token *token = g_new0(Token, 1);

    *token = (Token){loop, http, access, fetched, arg};
    token->starter = evtimer_new(loop, on_start, token);
    return token;
}

void token_free(Token *token)
{
    if (!token)
        return;
    g_clear_pointer(&token->process, process_cancel);
    http_cancel(token->transfer);
    event_free(token->starter);
    g_free(token->value);
    g_free(token);
}

const char *token_get(Token *token)
{
    int64_t now_ms = pace_now_ms();

    if (!token->fetching && (!token->value || now_ms >= token->refresh_at_ms)) {
        struct timeval pause = duration_timeval(MAX(token->pause_until_ms - now_ms, 0));

        token->fetching = true;
        evtimer_add(token->starter, &pause);
    }
    return now_ms < token->good_until_ms ? token->value : NULL;
}

void token_drop(Token *token, const char *rejected)
{
    if (text_equal(token->value, rejected))
        text_set(&token->value, NULL);
}

void token_forget(Token *token)
{
    text_set(&token->value, NULL);
}
