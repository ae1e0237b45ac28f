#include "daemon/messenger.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>

#include "http/support/server.h"
#include "notify/support/sample.h"

#define SECRET "/hook/T0PSECRET"
#define POST "POST " SECRET

typedef struct {
    char *folder, *database;
    Daemon daemon;
    Webhook webhook;
    Spec spec;
    World *world;
    Server *server;
    Messenger *messenger;
    json_t *results; /* of a test message */
} Rig;

static void write_url(const Rig *rig, const char *path)
{
    g_autofree char *url = g_strconcat(rig->server->url, path, "\n", NULL);

    g_assert_true(g_file_set_contents(rig->webhook.url_file, url, -1, NULL));
}

static void restart(Rig *rig)
{
    messenger_close(rig->messenger);
    store_close(rig->daemon.store);
    rig->daemon.store = store_open(rig->database, NULL);
    rig->messenger = messenger_open(&rig->daemon, &rig->spec, rig->world, NULL);
    g_assert_nonnull(rig->messenger);
}

static void set_up(Rig *rig, const void *data G_GNUC_UNUSED)
{
    rig->folder = g_dir_make_tmp("pitcrew-messenger-XXXXXX", NULL);
    rig->database = g_build_filename(rig->folder, "state.db", NULL);
    rig->daemon.loop = event_base_new();
    rig->daemon.tasks = tasks_new(rig->daemon.loop);
    rig->webhook = WEBHOOK;
    rig->webhook.group_for_ms = 0;
    rig->webhook.url_file = g_build_filename(rig->folder, "url", NULL);
    rig->spec = (Spec){.name = "demo", .notify = g_ptr_array_new()};
    g_ptr_array_add(rig->spec.notify, &rig->webhook);
    rig->world = world_new();
    rig->server = scripted_server_new(rig->daemon.loop, false);
    write_url(rig, SECRET);
    restart(rig);
}

static void tear_down(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;

    messenger_close(rig->messenger);
    store_close(rig->daemon.store);
    g_assert_true(g_file_get_contents(rig->database, &bytes, &size, NULL));
    g_assert_null(memmem(bytes, size, "T0PSECRET", strlen("T0PSECRET")));
    scripted_server_free(rig->server);
    tasks_free(rig->daemon.tasks);
    event_base_loop(rig->daemon.loop, EVLOOP_NONBLOCK);
    event_base_free(rig->daemon.loop);
    world_free(rig->world);
    json_decref(rig->results);
    g_ptr_array_unref(rig->spec.notify);
    g_unlink(rig->webhook.url_file);
    g_unlink(rig->database);
    g_assert_cmpint(g_rmdir(rig->folder), ==, 0);
    g_free(rig->webhook.url_file);
    g_free(rig->database);
    g_free(rig->folder);
}

/* Takes the message. */
static void hear(Rig *rig, json_t *message)
{
    messenger_hear(rig->messenger, &(Effect){DO_TELL, .body = message}, daemon_now_ms());
    json_decref(message);
}

static void tell(Rig *rig)
{
    store_begin(rig->daemon.store);
    hear(rig, sample_message("node-fault", "critical"));
    daemon_commit(&rig->daemon);
}

static json_t *status_of(const Rig *rig)
{
    g_autoptr(json_t) list = messenger_status(rig->messenger);

    return json_incref(json_array_get(list, 0));
}

static bool is_empty(const Rig *rig)
{
    g_autoptr(json_t) status = status_of(rig);

    return json_int_at(status, "queued") == 0;
}

static bool has_failed(const Rig *rig)
{
    g_autoptr(json_t) status = status_of(rig);

    return json_at(status, "last_error") != NULL;
}

static bool was_asked(const Rig *rig)
{
    return rig->server->seen->len > 0;
}

static bool is_idle(const Rig *rig)
{
    return tasks_count(rig->daemon.tasks) == 0;
}

static void await(Rig *rig, bool (*condition)(const Rig *))
{
    int64_t deadline_ms = clock_now_ms() + MINUTE_MS;

    while (!condition(rig)) {
        g_assert_cmpint(clock_now_ms(), <, deadline_ms);
        event_base_loopexit(rig->daemon.loop, &(struct timeval){.tv_usec = 10000});
        event_base_dispatch(rig->daemon.loop);
    }
}

static void assert_event(const Rig *rig, const char *text)
{
    g_autoptr(json_t) events =
        store_events(rig->daemon.store, "demo", &(EventQuery){.limit = 9}, NULL);

    g_assert_cmpuint(json_array_size(events), ==, 1);
    g_assert_cmpstr(json_text_at(json_array_get(events, 0), "text"), ==, text);
}

static void test_restarts(Rig *rig, const void *data G_GNUC_UNUSED)
{
    rig->server->script = SCRIPT({POST, HANG}, {POST, 202});
    tell(rig);
    restart(rig);
    await(rig, was_asked);
    restart(rig);
    await(rig, is_empty);
    g_assert_cmpstr(server_seen(rig->server, 0)->body, ==, server_seen(rig->server, 1)->body);
    g_assert_nonnull(strstr(server_seen(rig->server, 1)->body, "hpc-3 has lost a GPU"));
    restart(rig);

    g_autoptr(json_t) status = status_of(rig);

    g_assert_true(is_empty(rig));
    g_assert_nonnull(json_at(status, "last_success"));
    g_assert_null(json_at(status, "next_attempt"));
    rig->server->script = NULL;
}

static void test_uncommitted(Rig *rig, const void *data G_GNUC_UNUSED)
{
    store_begin(rig->daemon.store);
    hear(rig, sample_message("node-fault", "critical"));
    restart(rig);
    g_assert_true(is_empty(rig));
}

static void try_webhooks(void *arg)
{
    Rig *rig = arg;
    g_autoptr(Error) err = NULL;

    g_assert_null(messenger_test(rig->messenger, "nobody", "user1", &err));
    g_assert_cmpstr(err->cause, ==, "cluster demo has no webhook named nobody");
    json_decref(rig->results);
    rig->results = messenger_test(rig->messenger, NULL, "user1", NULL);
}

static const json_t *test_result(Rig *rig)
{
    task_start(rig->daemon.tasks, try_webhooks, rig);
    await(rig, is_idle);
    return json_array_get(rig->results, 0);
}

static void replace_messenger(void *rig)
{
    restart(rig);
}

/* As when a file with other webhooks is applied. */
static void test_replaced(Rig *rig, const void *data G_GNUC_UNUSED)
{
    static const Exchange welcome = {POST, 200};

    rig->server->fallback = &welcome;
    task_start(rig->daemon.tasks, try_webhooks, rig);
    task_start(rig->daemon.tasks, replace_messenger, rig);
    await(rig, is_idle);
    g_assert_true(json_bool_at(json_array_get(rig->results, 0), "delivered"));
}

static void test_retry_after(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_autofree char *soonest = clock_format(clock_now_ms() + 20 * MINUTE_MS);

    rig->server->script = SCRIPT({POST, 429, "rate_limited", "Retry-After: 1200"},
                                 {"POST /new", 200, "ok"}, {"POST /new", 200, "ok"});
    tell(rig);
    await(rig, has_failed);
    restart(rig);

    g_autoptr(json_t) status = status_of(rig);

    g_assert_cmpstr(json_text_at(status, "last_error"), ==, "the server answered 429 rate_limited");
    g_assert_cmpstr(json_text_at(status, "next_attempt"), >=, soonest);

    write_url(rig, "/new");
    g_assert_true(json_bool_at(test_result(rig), "delivered"));
    g_assert_nonnull(strstr(server_seen(rig->server, 1)->body, "user1 is testing"));
    await(rig, is_empty);
    g_assert_cmpuint(rig->server->seen->len, ==, 3);
    rig->server->script = NULL;
}

/* Stands for minutes of refusals. */
static void use_up_attempts(Rig *rig)
{
    g_autofree char *stored = NULL;

    g_assert_true(store_value(rig->daemon.store, "demo", "outbox ops", &stored, NULL));

    g_autoptr(json_t) outbox = json_parse(stored, strlen(stored), "the outbox", NULL);

    json_object_set_new(outbox, "refusals", json_integer(OUTBOX_MOST_REFUSALS - 1));
    json_object_set_new(outbox, "next_attempt_ms", json_integer(0));

    g_autofree char *changed = json_format(outbox, false);

    store_begin(rig->daemon.store);
    store_put_value(rig->daemon.store, "demo", "outbox ops", changed);
    daemon_commit(&rig->daemon);
    restart(rig);
}

static void test_giving_up(Rig *rig, const void *data G_GNUC_UNUSED)
{
    static const Exchange refusal = {POST, 404, "Cannot " POST};

    rig->server->fallback = &refusal;
    tell(rig);
    await(rig, has_failed);
    use_up_attempts(rig);
    await(rig, is_empty);
    g_assert_cmpuint(rig->server->seen->len, ==, 2);
    assert_event(
        rig, "gave up telling webhook ops \"demo: hpc-3 has lost a GPU\": the server answered 404");
}

static void test_no_url(Rig *rig, const void *data G_GNUC_UNUSED)
{
    g_unlink(rig->webhook.url_file);
    tell(rig);
    await(rig, has_failed);
    g_assert_false(is_empty(rig));
    g_assert_nonnull(strstr(json_text_at(test_result(rig), "error"), rig->webhook.url_file));
}

static void test_departure(Rig *rig, const void *data G_GNUC_UNUSED)
{
    tell(rig);
    g_ptr_array_set_size(rig->spec.notify, 0);
    restart(rig);
    assert_event(
        rig,
        "gave up telling webhook ops \"demo: hpc-3 has lost a GPU\": it has left the cluster file");
    g_ptr_array_add(rig->spec.notify, &rig->webhook);
    restart(rig);
    g_assert_true(is_empty(rig));
}

static void test_array(Rig *rig, const void *data G_GNUC_UNUSED)
{
    static const Exchange welcome = {POST, 200};

    rig->server->fallback = &welcome;
    store_begin(rig->daemon.store);
    for (int task = 0; task < 1000; task++)
        hear(rig, sample_failed_job(task));
    daemon_commit(&rig->daemon);
    restart(rig);
    await(rig, is_empty);
    g_assert_cmpuint(rig->server->seen->len, ==, 1);
    g_assert_nonnull(strstr(server_seen(rig->server, 0)->body, "1000 jobs of user1 failed alike"));
}

static void add(const char *path, void (*test)(Rig *, const void *))
{
    g_test_add(path, Rig, NULL, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    signal(SIGPIPE, SIG_IGN);
    add("/messenger/a message outlives restarts before and during its delivery", test_restarts);
    add("/messenger/a pass that was never committed tells nothing", test_uncommitted);
    add("/messenger/Retry-After holds until a test shows the webhook mended", test_retry_after);
    add("/messenger/a test message outlasts a change of the webhooks", test_replaced);
    add("/messenger/what is given up on becomes an event", test_giving_up);
    add("/messenger/a message waits for a missing URL", test_no_url);
    add("/messenger/a removed webhook's queue is given up", test_departure);
    add("/messenger/an array's failures arrive as one", test_array);
    return g_test_run();
}
