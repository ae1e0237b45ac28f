#include "daemon/messenger.h"

#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/alarm.h"
#include "notify/format.h"
#include "notify/outbox.h"
#include "notify/page.h"
#include "notify/post.h"
#include "notify/upgrade_news.h"

#define REQUEST_TIMEOUT_MS (20 * SECOND_MS)
#define NAMES_KEY "webhooks" /* those that may have an outbox in the store */

static const char *const FORMAT_NAMES[] = {
    [WEBHOOK_JSON] = "json", [WEBHOOK_TEAMS] = "teams", [WEBHOOK_SLACK] = "slack"};

typedef struct {
    Messenger *messenger;
    const Webhook *webhook;
    Outbox *outbox;
    Transfer *transfer; /* of the attempt under way, or NULL */
    char *url;          /* likewise */
} Channel;

struct Messenger {
    Daemon *daemon;
    const Spec *spec;
    const World *world;
    GPtrArray *channels;
    Http *http;
    Alarm *alarm;
    int testers; /* tasks in messenger_test(). If it is closed meanwhile, the last frees it. */
    bool closed;
};

static char *outbox_key(const char *name)
{
    return g_strconcat("outbox ", name, NULL);
}

static Outbox *load_outbox(const Messenger *messenger, const char *name, Error **err)
{
    g_autofree char *key = outbox_key(name);
    g_autofree char *text = NULL;
    g_autoptr(Outbox) outbox = outbox_new();

    if (!store_value(messenger->daemon->store, messenger->spec->name, key, &text, err))
        return NULL;

    g_autoptr(json_t) body =
        text ? json_parse(text, strlen(text), "a stored outbox", err) : json_object();

    return body && row_from_json(&outbox->row, body, err) ? g_steal_pointer(&outbox) : NULL;
}

/* NULL removes it. */
static void put_outbox(const Messenger *messenger, const char *name, const Outbox *outbox)
{
    g_autofree char *key = outbox_key(name);
    g_autoptr(json_t) body = outbox ? row_to_json(&outbox->row) : NULL;
    g_autofree char *text = body ? json_format(body, false) : NULL;

    store_put_value(messenger->daemon->store, messenger->spec->name, key, text);
}

static void put_loss(const Messenger *messenger, const char *name, const json_t *letter,
                     const char *why)
{
    const char *cluster = messenger->spec->name;
    g_autofree char *title = page_title(letter, cluster);
    g_autofree char *text =
        g_strdup_printf("gave up telling webhook %s \"%s\": %s", name, title, why);

    store_add_event(messenger->daemon->store, cluster, daemon_now_ms(), "undelivered", NULL, text);
    log_warning("%s: %s", cluster, text);
}

/* NULL, with an error, if there is no URL to send it to. */
static Transfer *send_letter(const Channel *channel, const json_t *letter, char **url, HttpFn *done,
                             void *arg, Error **err)
{
    const Messenger *messenger = channel->messenger;
    Sender sender = {messenger->spec->name, messenger->spec->console_url};

    if (!(*url = post_read_url(channel->webhook->url_file, err)))
        return NULL;

    g_autofree char *body = format_letter(letter, channel->webhook->format, &sender);

    return post_send(messenger->http, *url, body, done, arg);
}

static void end_attempt(Channel *channel, const Error *err, int64_t retry_after_ms)
{
    Messenger *messenger = channel->messenger;
    const char *name = channel->webhook->name;
    g_autoptr(json_t) lost = NULL;

    if (err)
        lost = outbox_fail(channel->outbox, err, retry_after_ms, daemon_now_ms());
    else
        outbox_succeed(channel->outbox, daemon_now_ms());
    if (err && channel->outbox->attempts == 1)
        log_warning("%s: webhook %s: %s. %s", messenger->spec->name, name, err->cause, err->remedy);

    store_begin(messenger->daemon->store);
    put_outbox(messenger, name, channel->outbox);
    if (lost)
        put_loss(messenger, name, lost, err->cause);
    daemon_commit(messenger->daemon);
    alarm_within(messenger->alarm, 0);
}

static void on_reply(const HttpReply *reply, void *arg)
{
    Channel *channel = arg;
    g_autofree char *url = g_steal_pointer(&channel->url);
    g_autoptr(Error) err = post_error(reply, url);

    channel->transfer = NULL;
    end_attempt(channel, err, http_retry_after_ms(reply));
}

static void begin_attempt(Channel *channel, int64_t now_ms)
{
    Messenger *messenger = channel->messenger;
    const json_t *letter = outbox_begin_attempt(channel->outbox, channel->webhook, now_ms);
    g_autoptr(Error) err = NULL;

    store_begin(messenger->daemon->store);
    put_outbox(messenger, channel->webhook->name, channel->outbox);
    daemon_commit(messenger->daemon);
    channel->transfer = send_letter(channel, letter, &channel->url, on_reply, channel, &err);
    if (err)
        end_attempt(channel, err, 0);
}

static void on_alarm(void *arg)
{
    Messenger *messenger = arg;
    int64_t now_ms = daemon_now_ms(), next_ms = OUTBOX_NEVER;

    EACH (Channel, channel, messenger->closed ? NULL : messenger->channels) {
        if (!channel->transfer && outbox_due_ms(channel->outbox, channel->webhook) <= now_ms)
            begin_attempt(channel, now_ms);
        if (!channel->transfer)
            next_ms = MIN(next_ms, outbox_due_ms(channel->outbox, channel->webhook));
    }
    /* An alarm does not follow the clock when that is set. */
    if (next_ms != OUTBOX_NEVER)
        alarm_within(messenger->alarm, MIN(next_ms - now_ms, MINUTE_MS));
}

void messenger_hear(Messenger *messenger, const Effect *effect, int64_t now_ms)
{
    g_autoptr(json_t) message = effect->kind == DO_TELL ? json_incref(effect->body)
                                : effect->kind == DO_NOTE
                                    ? upgrade_news(messenger->world, effect, now_ms)
                                    : NULL;

    EACH (Channel, channel, message ? messenger->channels : NULL) {
        if (outbox_add(channel->outbox, channel->webhook, message, now_ms)) {
            put_outbox(messenger, channel->webhook->name, channel->outbox);
            alarm_within(messenger->alarm, 0);
        }
    }
}

static void drop_outbox(const Messenger *messenger, const char *name)
{
    g_autoptr(Outbox) outbox = load_outbox(messenger, name, NULL);

    if (outbox && outbox->sealed)
        put_loss(messenger, name, outbox->sealed, "it has left the cluster file");
    if (outbox && outbox->gathering)
        put_loss(messenger, name, outbox->gathering, "it has left the cluster file");
    put_outbox(messenger, name, NULL);
}

/* Otherwise a webhook that one day came back would be told old news. */
static bool drop_departed(const Messenger *messenger, Error **err)
{
    Store *store = messenger->daemon->store;
    g_auto(GStrv) names = g_new0(char *, 1);
    g_autofree char *stored = NULL;

    EACH (const Channel, channel, messenger->channels)
        text_append(&names, channel->webhook->name);
    if (!store_value(store, messenger->spec->name, NAMES_KEY, &stored, err))
        return false;

    g_autofree char *joined = g_strjoinv(" ", names);
    g_auto(GStrv) former = g_strsplit(stored ? stored : "", " ", -1);

    if (text_equal(joined, stored ? stored : ""))
        return true;
    store_begin(store);
    for (char **name = former; *name; name++) {
        if (!text_listed(names, *name))
            drop_outbox(messenger, *name);
    }
    store_put_value(store, messenger->spec->name, NAMES_KEY, joined);
    daemon_commit(messenger->daemon);
    return true;
}

static void channel_free(void *data)
{
    Channel *channel = data;

    outbox_free(channel->outbox);
    g_free(channel->url);
    g_free(channel);
}

Messenger *messenger_open(Daemon *daemon, const Spec *spec, const World *world, Error **err)
{
    g_autoptr(Messenger) messenger = g_new0(Messenger, 1);

    *messenger = (Messenger){
        .daemon = daemon,
        .spec = spec,
        .world = world,
        .channels = g_ptr_array_new_with_free_func(channel_free),
        .http = http_new(daemon->loop, NULL, REQUEST_TIMEOUT_MS),
        .alarm = alarm_new(daemon->loop, on_alarm, messenger),
    };
    EACH (const Webhook, webhook, spec->notify) {
        Channel *channel = g_new(Channel, 1);

        *channel = (Channel){messenger, webhook, load_outbox(messenger, webhook->name, err)};
        g_ptr_array_add(messenger->channels, channel);
        if (!channel->outbox)
            return NULL;
    }
    if (!drop_departed(messenger, err))
        return NULL;
    alarm_within(messenger->alarm, 0);
    return g_steal_pointer(&messenger);
}

void messenger_close(Messenger *messenger)
{
    if (!messenger)
        return;
    messenger->closed = true;
    EACH (Channel, channel, messenger->channels)
        http_cancel(g_steal_pointer(&channel->transfer));
    if (messenger->testers > 0)
        return;
    g_ptr_array_unref(messenger->channels);
    http_free(messenger->http);
    alarm_free(messenger->alarm);
    g_free(messenger);
}

json_t *messenger_status(const Messenger *messenger)
{
    json_t *list = json_array();

    EACH (const Channel, channel, messenger->channels) {
        const Outbox *outbox = channel->outbox;
        int64_t due_ms = outbox_due_ms(outbox, channel->webhook), now_ms = clock_now_ms();

        json_array_append_new(
            list, json_pack("{ss ss sI so so so so sI}", "name", channel->webhook->name, "format",
                            FORMAT_NAMES[channel->webhook->format], "queued",
                            (json_int_t)outbox_count(outbox), "next_attempt",
                            json_time(due_ms == OUTBOX_NEVER ? 0 : MAX(due_ms, now_ms)),
                            "last_success", json_time(outbox->success_ms), "last_failure",
                            json_time(outbox->failure_ms), "last_error", json_text(outbox->error),
                            "given_up", (json_int_t)outbox->given_up));
    }
    return list;
}

typedef struct {
    Tasks *tasks;
    char *url;
    bool answered;
    Error *err;
} Trial;

static void on_trial_reply(const HttpReply *reply, void *arg)
{
    Trial *trial = arg;

    trial->err = post_error(reply, trial->url);
    trial->answered = true;
    tasks_wake(trial->tasks);
}

static json_t *test_letter(const Channel *channel, const char *who)
{
    int64_t now_ms = daemon_now_ms();
    g_autoptr(json_t) message =
        json_pack("{ss ss ss so so}", "kind", "test", "severity", "info", "title", "a test message",
                  "text", json_textf("%s is testing the webhook %s.", who, channel->webhook->name),
                  "time", json_time(now_ms));
    g_autoptr(json_t) notice = notice_for(&(Webhook){0}, message);
    json_t *letter = letter_new();

    letter_add(letter, notice);
    letter_seal(letter, now_ms);
    return letter;
}

static json_t *test_channel(Channel *channel, const char *who)
{
    g_autoptr(json_t) letter = test_letter(channel, who);
    Trial trial = {channel->messenger->daemon->tasks};

    if (send_letter(channel, letter, &trial.url, on_trial_reply, &trial, &trial.err)) {
        while (!trial.answered)
            task_wait();
    }
    g_free(trial.url);

    g_autoptr(Error) err = trial.err;

    /* It has been mended, so what is stuck need not wait out its back-off. */
    if (!err && channel->outbox->sealed) {
        channel->outbox->next_attempt_ms = daemon_now_ms() + SECOND_MS;
        alarm_within(channel->messenger->alarm, 0);
    }
    return json_pack("{ss ss sb so so}", "name", channel->webhook->name, "format",
                     FORMAT_NAMES[channel->webhook->format], "delivered", !err, "error",
                     json_text(err ? err->cause : NULL), "remedy",
                     json_text(err ? err->remedy : NULL));
}

json_t *messenger_test(Messenger *messenger, const char *name, const char *who, Error **err)
{
    g_autoptr(json_t) results = json_array();
    const char *cluster = messenger->spec->name;

    messenger->testers++;
    EACH (Channel, channel, messenger->channels) {
        if (!name || text_equal(channel->webhook->name, name))
            json_array_append_new(results, test_channel(channel, who));
    }
    if (--messenger->testers == 0 && messenger->closed)
        messenger_close(messenger);
    if (json_array_size(results) > 0)
        return g_steal_pointer(&results);
    error_set(err, ERR_NOT_FOUND,
              "List it under `notify` in the cluster file, and adopt that again.",
              "cluster %s has no webhook%s%s", cluster, name ? " named " : "", name ? name : "");
    return NULL;
}
