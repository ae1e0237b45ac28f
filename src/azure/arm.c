#include "azure/arm.h"

#include "azure/fault.h"
#include "azure/pages.h"
#include "azure/token.h"
#include "azure/url.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"

enum { MOST_ATTEMPTS = 4, MOST_PAGES = 100, LIST_LIMIT_MB = 128, MOST_PAGES_AT_ONCE = 8 };

#define TOKEN_WAIT_MS INT64_C(100)
#define LONGEST_POLL_WAIT_MS (10 * MINUTE_MS)
#define NEVER G_MAXINT64

typedef enum { CALL_QUEUED, CALL_NEEDS_TOKEN, CALL_SENT, CALL_ENDED } CallState;

typedef struct {
    Arm *arm;
    ArmFn *done;
    void *arg;
    char *what, *method, *url, *resource, *body, *condition;
    Lane lane;
    size_t text_tail;

    CallState state;
    int64_t queued_at_ms, retry_at_ms;
    int failures;
    bool rejected; /* it has had a 401 */
    char *token;   /* the one last sent */
    Transfer *transfer;
    Error *err; /* why it ended without a reply */

    Pages *pages; /* of a list, so far */
    size_t bytes;
} Call;

struct Arm {
    const CloudAccess *access;
    Http *http;
    Token *token;
    Pace *pace;
    GQueue calls; /* oldest first */
    struct event *timer;
    bool closing;
    bool write_rejected; /* the last write had a 401 */
};

static void wake(Arm *arm, int64_t delay_ms)
{
    struct timeval delay = duration_timeval(delay_ms);

    evtimer_add(arm->timer, &delay);
}

static Call *call_new(Arm *arm, ArmFn *done, void *arg)
{
    Call *call = g_new0(Call, 1);

    *call = (Call){arm, done, arg, .queued_at_ms = pace_now_ms()};
    g_queue_push_tail(&arm->calls, call);
    wake(arm, 0);
    return call;
}

static void call_complete(Call *call, const ArmReply *reply, const Error *err)
{
    g_queue_remove(&call->arm->calls, call);
    call->done(reply, err, call->arg);
    g_free(call->what);
    g_free(call->method);
    g_free(call->url);
    g_free(call->resource);
    g_free(call->body);
    g_free(call->condition);
    g_free(call->token);
    error_free(call->err);
    pages_free(call->pages);
    g_free(call);
}

/* Its callback runs at the end of the next pass, where it cannot disturb a walk of the queue. */
static void call_end(Call *call, Error *err)
{
    call->state = CALL_ENDED;
    call->err = err;
}

static void call_requeue(Call *call, int64_t delay_ms)
{
    call->state = CALL_QUEUED;
    call->queued_at_ms = pace_now_ms();
    call->retry_at_ms = call->queued_at_ms + delay_ms;
    wake(call->arm, 0);
}

/* Queues a read again, unless that is pointless or has been tried enough. */
static bool call_retry(Call *call, const Error *err, int64_t asked_ms)
{
    const CloudAccess *access = call->arm->access;

    if (call->lane == LANE_WRITE || err->kind != ERR_TRANSIENT ||
        ++call->failures >= MOST_ATTEMPTS || asked_ms > access->request_timeout_ms)
        return false;

    int64_t backoff_ms = pace_backoff_ms(access, call->failures);

    call_requeue(call, MAX(backoff_ms, asked_ms));
    return true;
}

static Error *transport_error(const Call *call, const HttpReply *reply)
{
    if (call->lane == LANE_WRITE && !reply->never_left)
        return error_new(ERR_UNKNOWN,
                         "It may have been carried out. Look at the scale set before trying again.",
                         "no reply came to the request to %s: %s", call->what, reply->err->cause);
    return error_new(reply->err->kind, fault_transport_remedy(reply->err->kind), "cannot %s: %s",
                     call->what, reply->err->cause);
}

/* A new token may cure a 401. When a second follows, and not for age, it evidently does not. */
static ErrorKind handle_rejection(Call *call, const json_t *body)
{
    bool *rejected = call->lane == LANE_WRITE ? &call->arm->write_rejected : &call->rejected;
    bool curable = !*rejected || fault_has_code(body, "ExpiredAuthenticationToken");

    *rejected = true;
    token_drop(call->arm->token, call->token);
    return curable ? ERR_TRANSIENT : ERR_DENIED;
}

static void handle_throttling(Call *call, const HttpReply *reply, const json_t *body)
{
    const CloudAccess *access = call->arm->access;
    int64_t wait_ms = http_retry_after_ms(reply);

    if (!wait_ms)
        wait_ms = call->lane == LANE_WRITE ? access->write_interval_ms : access->read_interval_ms;
    pace_hold(call->arm->pace, call->lane, fault_is_widespread(body) ? NULL : call->resource,
              wait_ms, pace_now_ms());
}

static Error *check_reply(Call *call, const HttpReply *reply, const json_t *body)
{
    bool write = call->lane == LANE_WRITE;

    if (reply->err)
        return transport_error(call, reply);
    if (write && reply->status != 401)
        call->arm->write_rejected = false;
    if (reply->status / 100 == 2) {
        if (body || write || call->text_tail || reply->body->len == 0)
            return NULL;
        return error_new(ERR_TRANSIENT, "Check that no proxy answers in Azure's place.",
                         "cannot %s: the reply is not JSON", call->what);
    }

    Error *err = fault_error(call->what, reply->status, body, write);

    if (reply->status == 401 && call->token)
        err->kind = handle_rejection(call, body);
    if (reply->status == 429)
        handle_throttling(call, reply, body);
    return err;
}

/* Gives the next page's URL, or NULL at the end or with an error: part of a list would pass for
 * machines that are gone. */
static char *turn_page(Call *call, const HttpReply *reply, bool has_list, const char *link,
                       Error **err)
{
    g_autofree char *next = url_follow(call->arm->access->resource_manager_url, link);
    const char *remedy = "Check that azure.cloud or azure.endpoints names the host that answers.";

    call->bytes += reply->body->len;
    if (!has_list)
        error_set(err, ERR_FAILED, remedy, "cannot %s: the reply holds no list", call->what);
    else if (!link || !*link)
        return NULL;
    else if (!next)
        error_set(err, ERR_FAILED, remedy, "cannot %s: the next page is on another host",
                  call->what);
    else if (json_array_size(pages_digests(call->pages)) >= MOST_PAGES ||
             call->bytes > (size_t)LIST_LIMIT_MB << 20)
        error_set(err, ERR_FAILED, remedy, "cannot %s: the list is longer than %d pages or %d MB",
                  call->what, MOST_PAGES, LIST_LIMIT_MB);
    else
        return g_steal_pointer(&next);
    return NULL;
}

static void on_reply(const HttpReply *reply, void *arg)
{
    Call *call = arg;
    const char *link = NULL;
    bool known = call->pages && !reply->err && reply->status / 100 == 2 &&
                 pages_recognise(call->pages, reply->body, &link);
    bool is_json = !known && !reply->err && !call->text_tail;
    g_autoptr(json_t) body =
        is_json ? json_parse(reply->body->str, reply->body->len, "the reply", NULL) : NULL;
    g_autoptr(Error) err = known ? NULL : check_reply(call, reply, body);

    call->transfer = NULL;
    if (call->pages)
        wake(call->arm, 0);
    log_debug("azure", "%s: %s", call->what, err ? err->cause : "accepted");
    if (err && call_retry(call, err, http_retry_after_ms(reply)))
        return;

    g_autofree char *next = NULL;

    if (!err && call->pages)
        next = turn_page(call, reply, known || pages_add(call->pages, reply->body, body),
                         known ? link : json_text_at(body, "nextLink"), &err);
    if (next) {
        text_set(&call->url, next);
        call->failures = 0;
        call->rejected = false;
        call_requeue(call, 0);
        return;
    }

    bool listed = call->pages && !err;
    g_autoptr(json_t) items = listed ? pages_items(call->pages) : NULL;
    ArmReply result = {reply->err ? NULL : reply, listed ? items : body,
                       listed ? pages_digests(call->pages) : NULL};

    call_complete(call, &result, err);
}

static void call_transmit(Call *call, const char *token)
{
    g_autofree char *bearer = token ? g_strconcat("Authorization: Bearer ", token, NULL) : NULL;
    const char *const headers[] = {bearer, "Accept: application/json",
                                   "Content-Type: application/json", call->condition, NULL};
    HttpRequest request = {
        .method = call->method,
        .url = call->url,
        .headers = token ? headers : NULL,
        .body = call->body,
        .secret = token,
        .once = call->lane == LANE_WRITE,
        .text_tail = call->text_tail,
    };

    text_set(&call->token, token);
    pace_spend(call->arm->pace, call->lane, call->resource, pace_now_ms());
    call->state = CALL_SENT;
    call->transfer = http_send(call->arm->http, &request, on_reply, call);
}

/* Azure may ask for a pause of many minutes, which somebody should hear of. Polls just wait. */
static int64_t wait_for_turn(Call *call, int64_t now_ms)
{
    Arm *arm = call->arm;
    int64_t wait_ms = pace_wait_ms(arm->pace, call->lane, call->resource, now_ms);
    int64_t held_ms = pace_held_ms(arm->pace, call->lane, call->resource, now_ms);
    int64_t patience_ms = call->queued_at_ms + arm->access->request_timeout_ms - now_ms;

    if (call->lane == LANE_POLL || held_ms == 0)
        return wait_ms;
    if (patience_ms > 0)
        return MIN(wait_ms, patience_ms);

    g_autofree char *left = duration_format(held_ms);

    call_end(call,
             error_new(ERR_TRANSIENT, "Wait and try again.",
                       "cannot %s: Azure is throttling requests for another %s", call->what, left));
    return NEVER;
}

/* Each is a large reply, and dozens of sets may be listed at one moment. */
static int pages_under_way(const Arm *arm)
{
    int count = 0;

    for (const GList *link = arm->calls.head; link; link = link->next)
        count += ((Call *)link->data)->pages && ((Call *)link->data)->state == CALL_SENT;
    return count;
}

/* Sends a queued read if it can go. Gives the time until it is worth another look. */
static int64_t call_advance(Call *call, int64_t now_ms)
{
    if (call->state == CALL_SENT || call->state == CALL_ENDED ||
        (call->pages && pages_under_way(call->arm) >= MOST_PAGES_AT_ONCE))
        return NEVER;
    if (now_ms < call->retry_at_ms)
        return call->retry_at_ms - now_ms;

    int64_t wait_ms = call->url ? wait_for_turn(call, now_ms) : 0;

    if (wait_ms > 0)
        return wait_ms;

    const char *token = call->text_tail ? NULL : token_get(call->arm->token);

    if (!token && !call->text_tail)
        call->state = CALL_NEEDS_TOKEN;
    else if (call->url)
        call_transmit(call, token);
    else
        call_end(call, NULL);
    return NEVER;
}

static void run_pass(Arm *arm)
{
    g_autoptr(GList) ended = NULL;
    int64_t now_ms = pace_now_ms(), next_ms = NEVER;

    for (GList *link = arm->calls.head; link; link = link->next) {
        Call *call = link->data;
        int64_t wait_ms = call_advance(call, now_ms);

        next_ms = MIN(next_ms, wait_ms);
        if (call->state == CALL_ENDED)
            ended = g_list_append(ended, call);
    }
    if (next_ms != NEVER)
        wake(arm, next_ms);
    for (GList *link = ended; link; link = link->next)
        call_complete(link->data, &(ArmReply){0}, ((Call *)link->data)->err);
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short events G_GNUC_UNUSED, void *arg)
{
    run_pass(arg);
}

static void on_token(const Error *err, void *arg)
{
    Arm *arm = arg;

    log_debug("azure", "sign in: %s", err ? err->cause : "accepted");
    for (GList *link = arm->calls.head; err && link; link = link->next) {
        Call *call = link->data;

        if (call->state == CALL_NEEDS_TOKEN && !call_retry(call, err, 0))
            call_end(call, error_copy(err));
    }
    run_pass(arm);
}

Arm *arm_new(struct event_base *loop, const CloudAccess *access)
{
    Arm *arm = g_new0(Arm, 1);

    arm->access = access;
    arm->http = http_new(loop, access->ca_file, access->request_timeout_ms);
    arm->token = token_new(loop, arm->http, access, on_token, arm);
    arm->pace = pace_new(access, pace_now_ms());
    arm->timer = evtimer_new(loop, on_timer, arm);
    return arm;
}

void arm_follow_access(Arm *arm)
{
    http_configure(arm->http, arm->access->ca_file, arm->access->request_timeout_ms);
    pace_retime(arm->pace, arm->access, pace_now_ms());
    token_forget(arm->token);
    wake(arm, 0);
}

void arm_free(Arm *arm)
{
    if (!arm)
        return;
    arm->closing = true;
    for (Call *call = NULL; (call = g_queue_peek_head(&arm->calls));) {
        bool unknown = call->lane == LANE_WRITE && call->state == CALL_SENT;

        http_cancel(call->transfer);
        if (!call->err)
            call->err = error_new(unknown ? ERR_UNKNOWN : ERR_TRANSIENT, NULL,
                                  "stopped while trying to %s", call->what);
        call_complete(call, &(ArmReply){0}, call->err);
    }
    token_free(arm->token);
    http_free(arm->http);
    pace_free(arm->pace);
    event_free(arm->timer);
    g_free(arm);
}

static void write_now(Call *call)
{
    Arm *arm = call->arm;
    const char *token = token_get(arm->token);

    if (token && pace_wait_ms(arm->pace, LANE_WRITE, call->resource, pace_now_ms()) == 0)
        call_transmit(call, token);
    else
        call_end(call, error_new(ERR_TRANSIENT, "Wait and try again.", "cannot %s yet: %s",
                                 call->what, token ? "the rate limit is reached" : "signing in"));
}

void arm_send(Arm *arm, const ArmRequest *request, ArmFn *done, void *arg)
{
    Call *call = call_new(arm, done, arg);

    call->what = g_strdup(request->what);
    call->method = g_strdup(request->method ? request->method : "GET");
    call->url = request->text_tail ? g_strdup(request->url)
                                   : url_follow(arm->access->resource_manager_url, request->url);
    call->lane = request->lane;
    call->resource = g_strdup(request->resource);
    call->body = request->body ? json_format(request->body, false) : NULL;
    call->condition = request->if_match    ? g_strconcat("If-Match: ", request->if_match, NULL)
                      : request->if_absent ? g_strdup("If-None-Match: *")
                                           : NULL;
    call->pages = request->list ? pages_new(request->known) : NULL;
    call->text_tail = request->text_tail;

    if (request->url && !call->url)
        call_end(call, error_new(ERR_INVALID, "Check azure.cloud or azure.endpoints.",
                                 "cannot %s: it is not on %s", call->what,
                                 arm->access->resource_manager_url));
    else if (call->lane == LANE_WRITE && !arm->closing)
        write_now(call);
}

void arm_refuse(Arm *arm, Error *err, ArmFn *done, void *arg)
{
    call_end(call_new(arm, done, arg), err);
}

int64_t arm_write_delay_ms(Arm *arm, const char *resource)
{
    int64_t wait_ms = pace_wait_ms(arm->pace, LANE_WRITE, resource, pace_now_ms());

    return token_get(arm->token) ? wait_ms : MAX(wait_ms, TOKEN_WAIT_MS);
}

void arm_defer_poll(Arm *arm, const char *resource, const HttpReply *reply)
{
    int64_t wait_ms = http_retry_after_ms(reply);

    pace_hold(arm->pace, LANE_POLL, resource, MIN(wait_ms, LONGEST_POLL_WAIT_MS), pace_now_ms());
}
