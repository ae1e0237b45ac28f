#include <event2/http.h>
#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "http/http.h"
#include "support/rig.h"

#define READ "GET " SET "?api-version=2024-11-01"
#define LIST "GET " SET "/virtualMachines?api-version=2024-11-01&$expand=instanceView"
#define NICS "GET " SET "/networkInterfaces?api-version=2018-10-01"
#define VM(id, vm_id) "{'instanceId':'" id "','properties':{'vmId':'" vm_id "'}}"
#define NIC(id, address)                                                                           \
    "{'properties':{'virtualMachine':{'id':'" SET "/virtualMachines/" id                           \
    "'},'ipConfigurations':[{'properties':{'privateIPAddress':'" address "'}}]}}"

static void test_retries(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->manager->script =
        SCRIPT({READ, DROP}, {READ, 200, "{'id':"}, {READ, 429, "", "Retry-After: 1"},
               {READ, 200, SET_REPLY, "ETag: \"9\""});
    assert_ok(rig_get_set(rig, SET));
    g_assert_cmpstr(rig->got.set->etag, ==, "\"9\"");
    g_assert_cmpint(server_seen(rig->manager, 3)->time_ms, >=,
                    server_seen(rig->manager, 2)->time_ms + SECOND_MS);
}

static void test_failures(void)
{
    static const struct {
        Exchange reply;
        unsigned attempts;
        ErrorKind kind;
        const char *error;
    } cases[] = {
        {{READ, 503}, 4, ERR_TRANSIENT, "cannot read scale set hpc: Azure answered 503\n?*"},
        {{READ, 401, "{'error':{'message':'bad token-{n}'}}"}, 2, ERR_DENIED, "*bad [secret]\n*"},
        {{READ, 404, "{'error':{'code':'ResourceNotFound'}}"}, 1, ERR_NOT_FOUND, "*ResourceNot*"},
        {{READ, 429, "", "Retry-After: 1200"}, 1, ERR_TRANSIENT, "*429*azure.limits*"},
        {{READ, 302, "", "Location: {other}/set"}, 1, ERR_FAILED, "*not followed*"},
        {{READ, 200, "<html>"}, 4, ERR_TRANSIENT, "*not JSON*"},
        {{READ, 200, "[]"}, 1, ERR_FAILED, "*does not describe a scale set*"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new();

        rig->manager->fallback = &cases[i].reply;
        assert_error(rig_get_set(rig, SET), cases[i].kind, cases[i].error);
        g_assert_cmpuint(rig->manager->seen->len, ==, cases[i].attempts);
    }
}

static void test_long_throttling(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->access.request_timeout_ms = 2 * SECOND_MS;
    rig->manager->script = SCRIPT({READ, 429, "", "Retry-After: 1200"});
    assert_error(rig_get_set(rig, SET), ERR_TRANSIENT, "*429*");
    assert_error(rig_get_set(rig, SET), ERR_TRANSIENT, "*throttling requests for another 1?m*");
}

static void test_huge_reply(void)
{
    g_autoptr(Rig) rig = rig_new();
    g_autofree char *body = g_strnfill(((size_t)HTTP_REPLY_LIMIT_MB << 20) + 1, ' ');

    rig->manager->script = SCRIPT({READ, 200, body, .verbatim = true});
    assert_error(rig_get_set(rig, SET), ERR_FAILED, "*larger than 32 MB*");
}

static void test_set_ids(void)
{
    static const char *const bad[] = {
        "hpc",
        SET "/",
        SET "?x=1",
        SET "\n",
        SET "/virtualMachines/1",
        SET "\xff",
        NULL,
        GROUP "/virtualMachineScaleSets/..",
    };
    g_autoptr(Rig) rig = rig_new();

    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_error(rig_get_set(rig, bad[i]), ERR_INVALID, "*not the ID of a scale set*");
    rig->manager->script =
        SCRIPT({"GET /subscriptions/s/resourcegroups/%C3%A5%281%29/*", 200, SET_REPLY});
    assert_ok(rig_get_set(rig, "/subscriptions/s/resourcegroups/å(1)/providers/microsoft.compute/"
                               "virtualMachineScaleSets/a"));
}

static void assert_listed(Rig *rig, const char *expected)
{
    g_autoptr(GString) listed = g_string_new(NULL);

    assert_ok(rig_list(rig));
    EACH (const Instance, instance, rig->got.instances)
        g_string_append_printf(listed, "%s=%s ", instance->vm_id,
                               instance->address ? instance->address : "none");
    g_assert_cmpstr(g_strchomp(listed->str), ==, expected);
}

static void test_pages(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->manager->script = SCRIPT(
        {LIST, 200, "{'value':[" VM("0", "A") "],'nextLink':'{self}/2?$skiptoken=a%3D'}"},
        {"GET /2?$skiptoken=a%3D", 200, "{'value':[],'nextLink':'{self}/3'}"}, {"GET /3", 500},
        {"GET /3", 200, "{'value':[" VM("0", "a") "," VM("3", "b") "],'nextLink':null}"},
        {NICS, 200, "{'value':[" NIC("3", "10.0.0.3") "],'nextLink':'{self}/n'}"},
        {"GET /n", 200, "{'value':[" NIC("0", "10.0.0.9") "],'nextLink':''}"});
    assert_listed(rig, "a=10.0.0.9 b=10.0.0.3");
}

static void count_failure(GPtrArray *instances, const Error *err, void *count)
{
    g_assert_true(err && !instances);
    ++*(int *)count;
}

static void await_requests(Rig *rig, unsigned count)
{
    while (rig->manager->seen->len < count)
        rig_turn(rig);
}

static void test_pages_at_once(void)
{
    int ended = 0;
    g_autoptr(Rig) rig = rig_new();

    rig->manager->fallback = &(Exchange){LIST, HANG};
    for (int i = 0; i < 9; i++)
        azure_list_instances(rig_client(rig), SET, count_failure, &ended);
    await_requests(rig, 8);

    /* Other reads pass the ninth. */
    rig->manager->script = SCRIPT({READ, 200, SET_REPLY});
    assert_ok(rig_get_set(rig, SET));
    g_assert_cmpuint(rig->manager->hanging->len, ==, 8);

    evhttp_send_reply(g_ptr_array_remove_index(rig->manager->hanging, 0), 403, "", NULL);
    await_requests(rig, 10);
    g_assert_cmpint(ended, ==, 1);
    g_assert_cmpint(server_seen(rig->manager, 9)->time_ms - server_seen(rig->manager, 0)->time_ms,
                    <, rig->access.request_timeout_ms / 2);
}

static void test_broken_lists(void)
{
    static const char *const cases[][2] = {
        {"{'value':[" VM("0", "a") "],'nextLink':'{other}/2'}", "*next page is on another host*"},
        {"{'value':[],'nextLink':'{self}/again'}", "*longer than 100 pages*"},
        {"{}", "*holds no list*"},
        {"", "*holds no list*"},
        {"{'value':[" VM("*", "a") "]}", "entry 1 *lacks a usable*"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new();

        rig->manager->fallback = &(Exchange){"GET *", 200, cases[i][0]};
        assert_error(rig_list(rig), ERR_FAILED, cases[i][1]);
        g_assert_cmpuint(rig->other->seen->len, ==, 0);
    }
}

static void test_addresses(void)
{
    g_autoptr(Rig) rig = rig_new();

    rig->manager->script = SCRIPT(
        {LIST, 200, "{'value':[" VM("0", "a") "]}"}, {NICS, 200, "{'value':[]}"},
        {LIST, 200, "{'value':[" VM("0", "a") "]}"},
        {NICS, 200, "{'value':[" NIC("0", "10.0.0.4") "]}"},
        {LIST, 200, "{'value':[" VM("0", "a") "]}"}, {LIST, 200, "{'value':[" VM("0", "b") "]}"},
        {NICS, 403}, {LIST, 200, "{'value':[" VM("0", "b") "]}"},
        {NICS, 200, "{'value':[" NIC("0", "10.0.0.5") "]}"});
    assert_listed(rig, "a=none");
    assert_listed(rig, "a=10.0.0.4");
    assert_listed(rig, "a=10.0.0.4");
    assert_error(rig_list(rig), ERR_DENIED, "cannot list the network interfaces of scale set hpc*");
    assert_listed(rig, "b=10.0.0.5");
}

#define RETRIEVE "POST " SET "/virtualMachines/3/retrieveBootDiagnosticsData?api-version=*"
#define BLOB_LINK "{'serialConsoleLogBlobUri':'{other}/log?sig=hunter2'}"

static void test_boot_log(void)
{
    g_autoptr(Rig) rig = rig_new();
    g_autofree char *filler = g_strnfill(1 << 20, '.');
    g_autofree char *console =
        g_strconcat("start", filler, "\x1b[1;31mpanic\x1b[0m\a\xff\r\n", NULL);

    rig->manager->script = SCRIPT({RETRIEVE, 200, BLOB_LINK});
    rig->other->script = SCRIPT({"GET /log?sig=hunter2", 200, console});
    assert_ok(rig_boot_log(rig, "3"));
    g_assert_true(g_str_has_suffix(rig->got.text, "..panic\uFFFD\uFFFD\n"));
    g_assert_cmpuint(strspn(rig->got.text, "."), ==,
                     256 * 1024 - strlen(strrchr(console, '.') + 1));
    g_assert_cmpstr(server_header(rig->manager, 0, "content-length"), ==, "0");
    g_assert_null(server_header(rig->other, 0, "authorization"));
}

static void test_no_boot_log(void)
{
    g_autoptr(Rig) rig = rig_new();
    g_autofree char *plain =
        g_strdup_printf("{'serialConsoleLogBlobUri':'%s/log'}", rig->metadata->url);

    rig->manager->script = SCRIPT({RETRIEVE, 409, "{'error':{'code':'OperationNotAllowed'}}"},
                                  {RETRIEVE, 200, plain}, {RETRIEVE, 200, BLOB_LINK});
    rig->other->script = SCRIPT({"GET *", 403, "{'message':'sig=hunter2 is wrong'}"});
    assert_error(rig_boot_log(rig, "../3"), ERR_INVALID, "*not an instance id*");
    assert_error(rig_boot_log(rig, "3"), ERR_FAILED, "*Enable boot diagnostics*");
    assert_error(rig_boot_log(rig, "3"), ERR_FAILED, "*no HTTPS link*");
    assert_error(rig_boot_log(rig, "3"), ERR_DENIED,
                 "cannot download the boot log: Azure answered 403\n*");
}

#define PERMISSIONS "GET " SET "/providers/Microsoft.Authorization/permissions?api-version=*"

static void test_permissions(void)
{
    static const char *const cases[][2] = {
        {"[{'actions':['*']}]", ""},
        {"[{'actions':['microsoft.compute/*'],'notActions':['*/REIMAGE/action']}]",
         "Microsoft.Compute/virtualMachineScaleSets/reimage/action"},
        {"[{'actions':['*'],'notActions':['*/write']},{'actions':['*/write']}]", ""},
        {"[{'actions':['*/read','*/action'],'dataActions':['*']}]",
         "Microsoft.Compute/virtualMachineScaleSets/write"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Rig) rig = rig_new();
        g_autofree char *body = g_strdup_printf("{'value':%s}", cases[i][0]);

        rig->manager->script = SCRIPT({PERMISSIONS, 200, body});
        assert_ok(rig_missing_actions(rig, FOR_UPGRADES));

        g_autofree char *missing = g_strjoinv(" ", rig->got.missing);

        g_assert_cmpstr(missing, ==, cases[i][1]);
    }
}

static void test_documented_role(void)
{
    g_autoptr(Rig) rig = rig_new();
    g_autofree char *page = NULL;

    g_assert_true(g_file_get_contents(SOURCE_DIR "/docs/azure.md", &page, NULL, NULL));
    rig->manager->script = SCRIPT({PERMISSIONS, 200, "{'value':[]}"});
    assert_ok(rig_missing_actions(rig, FOR_UPGRADES));

    const char *block = strstr(page, "```json\n") + strlen("```json\n");
    g_autoptr(json_t) role = json_parse(block, strcspn(block, "`"), "the role", NULL);
    g_autoptr(json_t) needed = json_strv(rig->got.missing);

    g_assert_true(json_equal(json_at(role, "Actions"), needed));

    static const unsigned purposes[] = {FOR_RESTARTS, FOR_REPLACEMENTS, FOR_REPORTS};

    for (size_t i = 0; i < G_N_ELEMENTS(purposes); i++) {
        rig->manager->fallback = &(Exchange){PERMISSIONS, 200, "{'value':[]}"};
        assert_ok(rig_missing_actions(rig, purposes[i]));
        g_assert_cmpuint(g_strv_length(rig->got.missing), ==, 1);
        g_assert_nonnull(strstr(page, rig->got.missing[0]));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/reads/passing-faults-are-retried", test_retries);
    g_test_add_func("/reads/lasting-faults-are-explained", test_failures);
    g_test_add_func("/reads/long-throttling-is-obeyed-and-reported", test_long_throttling);
    g_test_add_func("/reads/a-huge-reply-is-refused", test_huge_reply);
    g_test_add_func("/reads/ids-are-checked-and-escaped", test_set_ids);
    g_test_add_func("/reads/every-page-is-followed", test_pages);
    g_test_add_func("/reads/a-ninth-page-waits-for-one-of-eight", test_pages_at_once);
    g_test_add_func("/reads/part-of-a-list-never-passes-for-the-whole", test_broken_lists);
    g_test_add_func("/reads/addresses-are-listed-only-for-new-machines", test_addresses);
    g_test_add_func("/reads/a-boot-log-ends-plain-and-needs-no-token", test_boot_log);
    g_test_add_func("/reads/a-boot-log-link-stays-secret", test_no_boot_log);
    g_test_add_func("/reads/permissions-follow-wildcards-and-exceptions", test_permissions);
    g_test_add_func("/reads/the-documented-role-is-what-is-checked", test_documented_role);
    return g_test_run();
}
