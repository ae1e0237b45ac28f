#include "rig.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>

#include "common/clock.h"

static const Exchange any_token = {"*", 200, "{'access_token':'token-{n}','expires_in':3599}"};

char *rig_file(const Rig *rig, const char *name, const char *text)
{
    char *path = g_build_filename(rig->folder, name, NULL);

    g_assert_true(g_file_set_contents(path, text, -1, NULL));
    return path;
}

Rig *rig_new(void)
{
    Rig *rig = g_new0(Rig, 1);

    signal(SIGPIPE, SIG_IGN);
    g_setenv("no_proxy", "*", TRUE);
    rig->loop = event_base_new();
    rig->folder = g_dir_make_tmp("pitcrew-azure-XXXXXX", NULL);
    rig->manager = scripted_server_new(rig->loop, true);
    rig->login = scripted_server_new(rig->loop, true);
    rig->metadata = scripted_server_new(rig->loop, false);
    rig->other = scripted_server_new(rig->loop, true);
    rig->manager->neighbour = rig->login->neighbour = rig->other;
    rig->login->fallback = rig->metadata->fallback = &any_token;
    rig->access = (CloudAccess){
        .resource_manager_url = rig->manager->url,
        .login_url = rig->login->url,
        .metadata_url = rig->metadata->url,
        .audience = "https://audience.invalid",
        .ca_file = rig_file(rig, "ca.pem", ""),
        .subscription = "sub",
        .list_interval_ms = 1,
        .read_interval_ms = 1,
        .write_interval_ms = 1,
        .poll_interval_ms = 1,
        .request_timeout_ms = MINUTE_MS,
    };
    server_write_certificate(rig->access.ca_file);
    return rig;
}

void result_clear(Result *result)
{
    error_free(result->err);
    scale_set_free(result->set);
    g_clear_pointer(&result->instances, g_ptr_array_unref);
    image_info_free(result->info);
    g_free(result->text);
    g_strfreev(result->missing);
    *result = (Result){0};
}

static void remove_folder(const char *folder)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

    for (const char *name = NULL; (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        g_remove(path);
    }
    g_rmdir(folder);
}

void rig_free(Rig *rig)
{
    azure_free(rig->azure);
    g_assert_cmpint(rig->got.calls, <=, 1);
    result_clear(&rig->got);
    scripted_server_free(rig->manager);
    scripted_server_free(rig->login);
    scripted_server_free(rig->metadata);
    scripted_server_free(rig->other);
    event_base_loop(rig->loop, EVLOOP_NONBLOCK); /* libevent frees connections from the loop */
    event_base_free(rig->loop);
    remove_folder(rig->folder);
    g_free(rig->folder);
    g_free(rig->access.ca_file);
    g_free(rig->access.secret_file);
    g_free(rig->access.token_file);
    g_free(rig);
}

Azure *rig_client(Rig *rig)
{
    if (!rig->azure)
        rig->azure = azure_new(rig->loop, &rig->access);
    return rig->azure;
}

static void do_nothing(evutil_socket_t fd G_GNUC_UNUSED, short events G_GNUC_UNUSED,
                       void *arg G_GNUC_UNUSED)
{
}

void rig_turn(Rig *rig)
{
    struct event *tick = evtimer_new(rig->loop, do_nothing, NULL);
    struct timeval moment = duration_timeval(10);

    evtimer_add(tick, &moment);
    event_base_loop(rig->loop, EVLOOP_ONCE);
    event_free(tick);
}

void rig_await_write(Rig *rig)
{
    while (azure_write_delay_ms(rig_client(rig), SET) > 0)
        rig_turn(rig);
}

static Result *begin(Rig *rig)
{
    g_assert_cmpint(rig->got.calls, <=, 1);
    result_clear(&rig->got);
    return &rig->got;
}

static const Error *await(Rig *rig)
{
    int64_t deadline_us = g_get_monotonic_time() + 120 * G_USEC_PER_SEC;

    g_assert_cmpint(rig->got.calls, ==, 0); /* never before the call has returned */
    while (!rig->got.calls) {
        g_assert_cmpint(g_get_monotonic_time(), <, deadline_us);
        rig_turn(rig);
    }
    return rig->got.err;
}

static void take_error(const Error *err, void *arg)
{
    Result *result = arg;

    result->calls++;
    result->err = error_copy(err);
}

void result_take_set(ScaleSet *set, const Error *err, void *arg)
{
    g_assert_true(!set != !err);
    ((Result *)arg)->set = set;
    take_error(err, arg);
}

static void take_instances(GPtrArray *instances, const Error *err, void *arg)
{
    g_assert_true(!instances != !err);
    ((Result *)arg)->instances = instances;
    take_error(err, arg);
}

static void take_info(ImageInfo *info, const Error *err, void *arg)
{
    g_assert_true(!info != !err);
    ((Result *)arg)->info = info;
    take_error(err, arg);
}

void result_take_text(char *text, const Error *err, void *arg)
{
    g_assert_false(text && err);
    ((Result *)arg)->text = text;
    take_error(err, arg);
}

static void take_poll(bool finished, const char *failure, const Error *err, void *arg)
{
    g_assert_false(finished && err);
    ((Result *)arg)->finished = finished;
    result_take_text(g_strdup(failure), err, arg);
}

static void take_missing(char **missing, const Error *err, void *arg)
{
    g_assert_true(!missing != !err);
    ((Result *)arg)->missing = missing;
    take_error(err, arg);
}

const Error *rig_sign_in(Rig *rig)
{
    azure_sign_in(rig_client(rig), take_error, begin(rig));
    return await(rig);
}

const Error *rig_get_set(Rig *rig, const char *set_id)
{
    azure_get_set(rig_client(rig), set_id, result_take_set, begin(rig));
    return await(rig);
}

const Error *rig_list(Rig *rig)
{
    azure_list_instances(rig_client(rig), SET, take_instances, begin(rig));
    return await(rig);
}

const Error *rig_get_image(Rig *rig, const char *image, const char *location)
{
    azure_get_image(rig_client(rig), image, location, take_info, begin(rig));
    return await(rig);
}

const Error *rig_set_image(Rig *rig, const char *image, const char *etag)
{
    azure_set_image(rig_client(rig), SET, image, etag, result_take_text, begin(rig));
    return await(rig);
}

const Error *rig_apply(Rig *rig, char *const *instance_ids)
{
    azure_apply_model(rig_client(rig), SET, instance_ids, result_take_text, begin(rig));
    return await(rig);
}

const Error *rig_reimage(Rig *rig, char *const *instance_ids)
{
    azure_reimage(rig_client(rig), SET, instance_ids, result_take_text, begin(rig));
    return await(rig);
}

const Error *rig_restart(Rig *rig, char *const *instance_ids)
{
    azure_restart(rig_client(rig), SET, instance_ids, result_take_text, begin(rig));
    return await(rig);
}

const Error *rig_delete(Rig *rig, char *const *instance_ids)
{
    azure_delete(rig_client(rig), SET, instance_ids, result_take_text, begin(rig));
    return await(rig);
}

const Error *rig_grow(Rig *rig, int capacity, const char *etag)
{
    azure_grow(rig_client(rig), SET, capacity, etag, result_take_text, begin(rig));
    return await(rig);
}

const Error *rig_report(Rig *rig, const HostReport *report)
{
    azure_report_host(rig_client(rig), report, take_error, begin(rig));
    return await(rig);
}

const Error *rig_poll(Rig *rig, const char *ticket)
{
    azure_poll(rig_client(rig), ticket, take_poll, begin(rig));
    return await(rig);
}

const Error *rig_boot_log(Rig *rig, const char *instance_id)
{
    azure_boot_log(rig_client(rig), SET, instance_id, result_take_text, begin(rig));
    return await(rig);
}

const Error *rig_missing_actions(Rig *rig, unsigned purposes)
{
    azure_missing_actions_for(rig_client(rig), SET, purposes, take_missing, begin(rig));
    return await(rig);
}

json_t *json_literal(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    g_autoptr(Error) err = NULL;
    json_t *value = json_parse(quoted, strlen(quoted), text, &err);

    assert_ok(err);
    return value;
}

void assert_ok(const Error *err)
{
    g_assert_cmpstr(err ? err->cause : NULL, ==, NULL);
}

void assert_error(const Error *err, ErrorKind kind, const char *glob)
{
    g_autofree char *text = err ? g_strconcat(err->cause, "\n", err->remedy, NULL) : NULL;

    if (!err || err->kind != kind || !g_pattern_match_simple(glob, text))
        g_error("got error %d, \"%s\"; expected %d, \"%s\"", err ? (int)err->kind : -1,
                text ? text : "", kind, glob);
}

void assert_json(const char *text, const char *literal)
{
    g_autoptr(json_t) got = json_parse(text, strlen(text), "the body", NULL);
    g_autoptr(json_t) expected = json_literal(literal);

    if (!json_equal(got, expected))
        g_error("got %s; expected %s", text, literal);
}
