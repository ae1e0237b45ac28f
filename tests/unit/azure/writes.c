#include <string.h>

#include "common/clock.h"
#include "support/rig.h"

#define UPGRADE "POST " SET "/manualupgrade?api-version=2024-11-01"
#define FAULT(code, message) "{'error':{'code':'" code "','message':'" message "'}}"

static char *const three[] = {"3", NULL};

static const Error *apply(Rig *rig)
{
    rig_await_write(rig);
    return rig_apply(rig, three);
}

static void test_set_image(void)
{
    static const char *const cases[][2] = {
        {"p:o:s:2.0.0", "{'publisher':'p','offer':'o','sku':'s','version':'2.0.0'}"},
        {GROUP "/images/i", "{'id':'" GROUP "/images/i'}"},
        {GROUP "/galleries/g/images/d/versions/1",
         "{'id':'" GROUP "/galleries/g/images/d/versions/1'}"},
        {"/CommunityGalleries/g/Images/d",
         "{'communityGalleryImageId':'/CommunityGalleries/g/Images/d'}"},
        {"/SharedGalleries/g/Images/d", "{'sharedGalleryImageId':'/SharedGalleries/g/Images/d'}"},
    };
    g_autoptr(Rig) rig = rig_new();

    rig->manager->fallback = &(Exchange){"PATCH " SET "?api-version=2024-11-01", 200, SET_REPLY};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *etag = i ? "\"7\"" : NULL;
        g_autofree char *body = g_strdup_printf(
            "{'properties':{'virtualMachineProfile':{'storageProfile':{'imageReference':%s}}}}",
            cases[i][1]);

        rig_await_write(rig);
        assert_ok(rig_set_image(rig, cases[i][0], etag));
        assert_json(server_seen(rig->manager, -1)->body, body);
        g_assert_cmpstr(server_header(rig->manager, -1, "if-match"), ==, etag);
        g_assert_cmpstr(server_header(rig->manager, -1, "content-type"), ==, "application/json");
    }
}

static void test_bad_input(void)
{
    static char *const lists[][3] = {{NULL}, {"*"}, {"1", ""}, {"1", "-2"}, {"1,2"}};
    g_autoptr(Rig) rig = rig_new();

    rig_await_write(rig);
    assert_error(rig_apply(rig, NULL), ERR_UNSAFE, "*mean all*");
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        assert_error(rig_apply(rig, lists[i]), ERR_UNSAFE, "*mean all*");
        assert_error(rig_reimage(rig, lists[i]), ERR_UNSAFE, "*mean all*");
        assert_error(rig_restart(rig, lists[i]), ERR_UNSAFE, "*mean all*");
        assert_error(rig_delete(rig, lists[i]), ERR_UNSAFE, "*mean all*");
    }
    assert_error(rig_grow(rig, 0, "\"7\""), ERR_UNSAFE, "*capacity to 0*");
    assert_error(rig_grow(rig, 5, NULL), ERR_UNSAFE, "*without an ETag*");
    assert_error(rig_grow(rig, 5, ""), ERR_UNSAFE, "*without an ETag*");
    assert_error(rig_set_image(rig, "2.0.0", NULL), ERR_INVALID, "*not an image*");
    assert_error(rig_set_image(rig, "p:o:s:1", "1\r\nX: y"), ERR_INVALID, "*not an ETag*");
    assert_error(rig_set_image(rig, "p:o:s:1", ""), ERR_INVALID, "*not an ETag*");
    g_assert_cmpuint(rig->manager->seen->len, ==, 0);
}

static void test_repairs(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->manager->script = SCRIPT(
        {"GET *", 200, "{'id':'" SET "','location':'westus','sku':{'capacity':4},'properties':{}}"},
        {"POST " SET "/restart?*", 202}, {"POST " SET "/delete?*", 202}, {"PATCH " SET "?*", 412});
    assert_ok(rig_get_set(rig, SET));
    g_assert_cmpint(rig->got.set->capacity, ==, 4);
    assert_ok(rig_restart(rig, three));
    assert_ok(rig_delete(rig, three));
    assert_error(rig_grow(rig, 5, "\"7\""), ERR_CONFLICT, "*412*");
    assert_json(server_seen(rig->manager, 1)->body, "{'instanceIds':['3']}");
    assert_json(server_seen(rig->manager, 2)->body, "{'instanceIds':['3']}");
    assert_json(server_seen(rig->manager, 3)->body, "{'sku':{'capacity':5}}");
    g_assert_cmpstr(server_header(rig->manager, 3, "if-match"), ==, "\"7\"");
}

#define IMPACT                                                                                     \
    "PUT /subscriptions/sub/providers/Microsoft.Impact/workloadImpacts/pitcrew-1?api-version=*"

static const HostReport lost_gpu = {
    "pitcrew-1", SET, "3", "vm-3", "XID79FallenOffBus", "GPU 0\nis lost", "HOST7", 1800000000000};

static void test_report(void)
{
    g_autoptr(Rig) rig = rig_new();
    HostReport report = lost_gpu;

    rig->manager->fallback = &(Exchange){IMPACT, 200, "{}"};
    rig_await_write(rig);
    assert_ok(rig_report(rig, &report));
    assert_json(server_seen(rig->manager, 0)->body,
                "{'properties':{'startDateTime':'2027-01-15T08:00:00.000Z',"
                "'impactCategory':'Resource.Hpc.Unhealthy.XID79FallenOffBus',"
                "'impactDescription':'GPU 0 is lost','impactedResourceId':'" SET
                "/virtualMachines/3',"
                "'additionalProperties':{'PhysicalHostName':'HOST7','VmUniqueId':'vm-3'}}}");
    report.category = "Novel";
    assert_ok(rig_report(rig, &report));
    g_assert_nonnull(strstr(server_seen(rig->manager, 1)->body, "Unhealthy.HpcGenericFailure\""));

    report.host = NULL;
    assert_error(rig_report(rig, &report), ERR_INVALID, "*never gave*");
    report.name = "../other";
    assert_error(rig_report(rig, &report), ERR_INVALID, "*name must be*");
    report.instance_id = "*";
    assert_error(rig_report(rig, &report), ERR_INVALID, "*without naming its VM*");
    g_assert_cmpuint(rig->manager->seen->len, ==, 2);
}

static void test_refused_reports(void)
{
    static const struct {
        Exchange reply;
        ErrorKind kind;
        const char *error;
    } cases[] = {
        {{IMPACT, 409, FAULT("Taken", "")}, ERR_CONFLICT, "*"},
        {{IMPACT, 400, FAULT("BadRequest", "It already exists.")}, ERR_CONFLICT, "*"},
        {{IMPACT, 409, FAULT("MissingSubscriptionRegistration", "")}, ERR_FAILED, "*Set up Guest*"},
        {{IMPACT, 403}, ERR_DENIED, "*Set up Guest*"},
        {{IMPACT, DROP}, ERR_UNKNOWN, "no reply came*"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new();

        rig->manager->fallback = &cases[i].reply;
        rig_await_write(rig);
        assert_error(rig_report(rig, &lost_gpu), cases[i].kind, cases[i].error);
        g_assert_cmpuint(rig->manager->seen->len, ==, 1);
    }
}

static void test_outcomes(void)
{
    static const struct {
        Exchange script[2];
        ErrorKind kind;
        const char *error;
    } cases[] = {
        {{{UPGRADE, 400, FAULT("InvalidParameter", "No 3.")}},
         ERR_FAILED,
         "cannot apply the model to instances of scale set hpc: Azure answered 400 "
         "InvalidParameter: No 3.\n?*"},
        {{{UPGRADE, 403, FAULT("AuthorizationFailed", "")}}, ERR_DENIED, "*role*"},
        {{{UPGRADE, 404}}, ERR_NOT_FOUND, "*404*"},
        {{{UPGRADE, 409, FAULT("Conflict", "")}}, ERR_CONFLICT, "*Something else*"},
        {{{UPGRADE, 409, FAULT("X", "conflict with a concurrent request")}}, ERR_CONFLICT, "*"},
        {{{UPGRADE, 409, FAULT("OperationNotAllowed", "Cores quota")}}, ERR_FAILED, "*more quota*"},
        {{{UPGRADE, 412}}, ERR_CONFLICT, "*412*"},
        {{{UPGRADE, 429}}, ERR_TRANSIENT, "*429*"},
        {{{UPGRADE, 417}}, ERR_FAILED, "*417*"},
        {{{UPGRADE, 408}}, ERR_UNKNOWN, "*may have been carried out*"},
        {{{UPGRADE, 500, "<html>"}}, ERR_UNKNOWN, "*500*"},
        {{{UPGRADE, 503, "", "Retry-After: 1"}}, ERR_UNKNOWN, "*503*"},
        {{{UPGRADE, 307, "", "Location: {other}/again"}}, ERR_UNKNOWN, "*not followed*"},
        {{{UPGRADE, DROP}}, ERR_UNKNOWN, "no reply came*"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new();

        rig->manager->script = cases[i].script;
        assert_error(apply(rig), cases[i].kind, cases[i].error);
    }
}

/* The read leaves an open connection, on which libcurl would try the write and then try again. */
static void test_lost_reply(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->manager->script = SCRIPT({"GET *", 200, SET_REPLY}, {"POST " SET "/reimage?*", DROP},
                                  {"GET *", 200, SET_REPLY});
    assert_ok(rig_get_set(rig, SET));
    assert_error(rig_reimage(rig, three), ERR_UNKNOWN, "no reply came*");
    assert_ok(rig_get_set(rig, SET));
    assert_json(server_seen(rig->manager, 1)->body, "{'instanceIds':['3']}");
    g_assert_cmpint(server_seen(rig->manager, 0)->client_port, ==,
                    server_seen(rig->manager, 2)->client_port);
    g_assert_cmpint(server_seen(rig->manager, 0)->client_port, !=,
                    server_seen(rig->manager, 1)->client_port);
}

static void test_timeout(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->access.request_timeout_ms = 2 * SECOND_MS;
    rig->manager->script = SCRIPT({UPGRADE, HANG});
    assert_error(apply(rig), ERR_UNKNOWN, "no reply came*timed out*");
}

static void test_never_left(void)
{
    g_autoptr(Rig) closed = rig_new();
    g_autoptr(Rig) untrusted = rig_new();
    Server *gone = scripted_server_new(closed->loop, true);
    g_autofree char *url = g_strdup(gone->url);

    scripted_server_free(gone);
    closed->access.resource_manager_url = url;
    assert_error(apply(closed), ERR_TRANSIENT, "cannot apply*onnect*");
    g_clear_pointer(&untrusted->access.ca_file, g_free);
    assert_error(apply(untrusted), ERR_DENIED, "*certificate*ca_file*");
}

static void test_no_queue(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->access.write_interval_ms = HOUR_MS;
    rig->manager->fallback = &(Exchange){UPGRADE, 202};
    assert_error(rig_apply(rig, three), ERR_TRANSIENT, "*signing in*");
    for (int i = 0; i < 3; i++)
        assert_ok(apply(rig));
    g_assert_cmpint(azure_write_delay_ms(rig->azure, SET), >, 50 * MINUTE_MS);
    g_assert_cmpint(azure_write_delay_ms(rig->azure, SET "2"), ==, 0);
    assert_error(rig_apply(rig, three), ERR_TRANSIENT, "*rate limit*");
    g_assert_cmpuint(rig->manager->seen->len, ==, 3);
}

static void test_throttled(void)
{
    g_autoptr(Rig) one = rig_new();
    g_autoptr(Rig) all = rig_new();

    one->manager->script =
        SCRIPT({UPGRADE, 429, "{'code':'OperationNotAllowed'}", "Retry-After: 1200"});
    assert_error(apply(one), ERR_TRANSIENT, "*429 OperationNotAllowed*");
    g_assert_cmpint(azure_write_delay_ms(one->azure, SET), >, 15 * MINUTE_MS);
    g_assert_cmpint(azure_write_delay_ms(one->azure, SET "2"), ==, 0);

    all->manager->script = SCRIPT({UPGRADE, 429, FAULT("SubscriptionRequestsThrottled", ""),
                                   "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT"});
    assert_error(apply(all), ERR_TRANSIENT, "*429*");
    g_assert_cmpint(azure_write_delay_ms(all->azure, SET "2"), >, 50 * MINUTE_MS);
}

static void test_rejected_token(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->manager->script = SCRIPT({UPGRADE, 401}, {UPGRADE, 202}, {UPGRADE, 401}, {UPGRADE, 401});
    assert_error(apply(rig), ERR_TRANSIENT, "*401*");
    assert_ok(apply(rig));
    g_assert_cmpstr(server_header(rig->manager, 1, "authorization"), ==, "Bearer token-2");
    assert_error(apply(rig), ERR_TRANSIENT, "*401*");
    assert_error(apply(rig), ERR_DENIED, "*401*");
}

static void test_stopping(void)
{
    g_autoptr(Rig) rig = rig_new();
    Result written = {0}, queued = {0};

    rig->manager->script = SCRIPT({UPGRADE, HANG});
    rig_await_write(rig);
    azure_apply_model(rig->azure, SET, three, result_take_text, &written);
    while (rig->manager->seen->len == 0)
        rig_turn(rig);
    azure_get_set(rig->azure, SET, result_take_set, &queued);
    g_clear_pointer(&rig->azure, azure_free);
    g_assert_cmpint(written.calls + queued.calls, ==, 2);
    assert_error(written.err, ERR_UNKNOWN, "stopped*");
    assert_error(queued.err, ERR_TRANSIENT, "stopped*");
    result_clear(&written);
    result_clear(&queued);
}

#define ASYNC "Azure-AsyncOperation: {self}/op?s=a%2Bb\nLocation: {self}/result"
#define LOCATION "Azure-AsyncOperation: {other}/op\nLocation: {self}/result"

static void test_polls(void)
{
    static const struct {
        const char *links;
        Exchange poll;
        const char *want; /* a glob for the failure, or a word */
    } cases[] = {
        {ASYNC, {"GET /op?s=a%2Bb", 200, "{'status':'InProgress'}"}, "running"},
        {ASYNC, {"GET /op*", 200, "{'status':'Novel'}"}, "running"},
        {ASYNC, {"GET /op*", 200, "{'status':'succeeded'}"}, "done"},
        {ASYNC, {"GET /op*", 200, "{'status':'Canceled'}"}, "*was canceled: Azure gave no reason"},
        {ASYNC,
         {"GET /op*", 200,
          "{'status':'Failed','error':{'code':'Outer','message':'a\\nb','details':[{'code':'Mid',"
          "'details':[{'code':'AllocationFailed','target':'3','message':'No room.'}]}]}}"},
         "the operation failed: Outer: a b; Mid; AllocationFailed (3): No room."},
        {ASYNC, {"GET /op*", 200, "{}"}, "error"},
        {ASYNC, {"GET /op*", 400, FAULT("Bad", "")}, "error"},
        {LOCATION, {"GET /result", 202}, "running"},
        {LOCATION, {"GET /result", 200}, "done"},
        {LOCATION, {"GET /result", 409, FAULT("OperationPreempted", "")}, "*: OperationPreempted"},
        {LOCATION, {"GET /result", 404, FAULT("NotFound", "")}, "error"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new();
        const Result *got = &rig->got;

        rig->manager->script = SCRIPT({UPGRADE, 202, "", cases[i].links}, cases[i].poll);
        assert_ok(apply(rig));

        g_autofree char *ticket = g_strdup(got->text);

        g_assert_null(strstr(ticket, "token-1"));
        g_clear_pointer(&rig->azure, azure_free); /* a restart */
        rig_poll(rig, ticket);

        const char *outcome = got->err         ? "error"
                              : !got->finished ? "running"
                              : got->text      ? got->text
                                               : "done";

        if (!g_pattern_match_simple(cases[i].want, outcome))
            g_error("got %s; expected %s", outcome, cases[i].want);
    }
}

static void test_poll_waits(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->manager->script = SCRIPT({UPGRADE, 202, "", ASYNC "\nRetry-After: 1"},
                                  {"GET /op*", 200, "{'status':'InProgress'}", "Retry-After: 1"},
                                  {"GET /op*", 200, "{'status':'Succeeded'}"});
    assert_ok(apply(rig));

    g_autofree char *ticket = g_strdup(rig->got.text);

    for (int i = 1; i <= 2; i++) {
        assert_ok(rig_poll(rig, ticket));
        g_assert_cmpint(server_seen(rig->manager, i)->time_ms, >=,
                        server_seen(rig->manager, i - 1)->time_ms + SECOND_MS);
    }
}

static void test_foreign_links(void)
{
    g_autoptr(Rig) rig = rig_new();
    g_autofree char *stored = g_strconcat("status ", rig->other->url, "/op", NULL);

    rig->manager->script =
        SCRIPT({UPGRADE, 202, "", "Azure-AsyncOperation: {other}/op\nLocation: {other}/op"},
               {UPGRADE, 200, "not JSON"});
    for (int i = 0; i < 2; i++) {
        assert_ok(apply(rig));
        g_assert_null(rig->got.text);
    }
    assert_error(rig_poll(rig, stored), ERR_INVALID, "*is not on https://127.0.0.1*");
    assert_error(rig_poll(rig, "nonsense"), ERR_INVALID, "*damaged*");
    g_assert_cmpuint(rig->other->seen->len, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/writes/an-image-change-sends-the-reference-alone", test_set_image);
    g_test_add_func("/writes/bad-input-is-never-sent", test_bad_input);
    g_test_add_func("/writes/repairs-name-their-instances-and-grow-on-a-condition", test_repairs);
    g_test_add_func("/writes/a-report-names-the-vm-its-host-and-a-known-category", test_report);
    g_test_add_func("/writes/only-a-name-in-use-passes-for-a-report-made", test_refused_reports);
    g_test_add_func("/writes/an-error-says-whether-it-may-have-happened", test_outcomes);
    g_test_add_func("/writes/one-whose-reply-is-lost-is-sent-once", test_lost_reply);
    g_test_add_func("/writes/a-timeout-leaves-the-outcome-unknown", test_timeout);
    g_test_add_func("/writes/one-that-never-left-did-not-happen", test_never_left);
    g_test_add_func("/writes/none-waits-in-a-queue", test_no_queue);
    g_test_add_func("/writes/throttling-delays-the-next", test_throttled);
    g_test_add_func("/writes/a-rejected-token-is-replaced-once", test_rejected_token);
    g_test_add_func("/writes/stopping-ends-every-call", test_stopping);
    g_test_add_func("/writes/a-ticket-tells-the-outcome-after-a-restart", test_polls);
    g_test_add_func("/writes/polls-wait-as-asked", test_poll_waits);
    g_test_add_func("/writes/links-to-other-hosts-are-not-polled", test_foreign_links);
    return g_test_run();
}
