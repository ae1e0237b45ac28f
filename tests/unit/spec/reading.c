/* What a valid cluster file comes to. */
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "support/sample.h"

static void assert_list(char **list, const char *joined)
{
    g_assert_nonnull(list);

    g_autofree char *got = g_strjoinv("|", list);

    g_assert_cmpstr(got, ==, joined);
}

static Spec *complete_spec(void)
{
    g_autoptr(Error) err = NULL;
    Spec *spec = spec_parse(SAMPLE_COMPLETE, SAMPLE_PATH, &err);

    g_assert_cmpstr(err ? err->cause : NULL, ==, NULL);
    return spec;
}

static void test_example(void)
{
    const char *path = SOURCE_DIR "/examples/adopt.yaml";
    g_autofree char *text = file_read_text(path, SPEC_MAX_BYTES, NULL);
    g_autoptr(Spec) spec = spec_parse(text, path, NULL);

    g_assert_nonnull(spec);
    g_assert_nonnull(spec_pool(spec, "hpc"));
    g_assert_null(spec_pool(spec, "gpu"));
}

static void test_defaults(void)
{
    g_autoptr(Spec) spec = sample_spec(NULL, "checks:\ntiming:\n  boot_timeout:\n");
    const PoolSpec *pool = spec_pool(spec, "hpc");
    const Timing timing = {5000,    60000,          10000,          6000,           2 * MINUTE_MS,
                           HOUR_MS, 20 * MINUTE_MS, 15 * MINUTE_MS, 10 * MINUTE_MS, 30 * MINUTE_MS};

    g_assert_cmpmem(&spec->timing, sizeof timing, &timing, sizeof timing);
    g_assert_cmpint(spec->azure.list_interval_ms, ==, 6000);
    g_assert_cmpint(spec->azure.read_interval_ms, ==, 5000);
    g_assert_cmpint(spec->azure.write_interval_ms, ==, 15000);
    g_assert_cmpint(spec->azure.poll_interval_ms, ==, 4000);
    g_assert_cmpint(spec->azure.request_timeout_ms, ==, 90000);
    g_assert_cmpint(spec->repair.check_every_ms, ==, -1);
    g_assert_cmpint(spec->ssh.port, ==, 22);
    g_assert_cmpint(spec->ssh.fan_out, ==, 32);
    g_assert_cmpstr(pool->partition, ==, "hpc");
    g_assert_true(pool->max_unavailable.percent && pool->max_unavailable.amount == 25);
    g_assert_true(!pool->image && !spec->slurm_bin && !spec->ssh.jump_host && !spec->azure.ca_file);
}

static void test_empty_lists(void)
{
    g_autoptr(Spec) spec = sample_spec(NULL, "");
    const ChecksSpec *checks = &spec->checks;
    char **lists[] = {
        spec->take_over_reasons, checks->services,           checks->mounts,       checks->dns,
        checks->users,           checks->ignore_boot_errors, checks->probe_options};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        assert_list(lists[i], "");
    g_assert_cmpuint(g_hash_table_size(checks->kernels), ==, 0);
    g_assert_cmpuint(checks->commands->len, ==, 0);
}

static void test_clouds(void)
{
    static const char *const cases[][3] = {
        {"public", "https://management.azure.com", "https://login.microsoftonline.com"},
        {"USGov", "https://management.usgovcloudapi.net", "https://login.microsoftonline.us"},
        {"china", "https://management.chinacloudapi.cn", "https://login.chinacloudapi.cn"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = sample_spec("public", cases[i][0]);

        g_assert_cmpstr(spec->azure.resource_manager_url, ==, cases[i][1]);
        g_assert_cmpstr(spec->azure.audience, ==, cases[i][1]);
        g_assert_cmpstr(spec->azure.login_url, ==, cases[i][2]);
    }
}

static void test_azure_keys(void)
{
    g_autoptr(Spec) spec = complete_spec();
    const CloudAccess *azure = &spec->azure;

    g_assert_cmpstr(azure->resource_manager_url, ==, "https://arm.test:8443");
    g_assert_cmpstr(azure->login_url, ==, "https://login.test/adfs");
    g_assert_cmpstr(azure->audience, ==, "https://audience.test");
    g_assert_cmpstr(azure->metadata_url, ==, "http://127.0.0.1:8080");
    g_assert_cmpstr(azure->ca_file, ==, "/etc/pitcrew/ca.pem");
    g_assert_cmpstr(azure->subscription, ==, SAMPLE_GUID);
    g_assert_cmpint(azure->auth, ==, AUTH_CLIENT_SECRET);
    g_assert_cmpstr(azure->tenant, ==, "example.org");
    g_assert_cmpstr(azure->client_id, ==, SAMPLE_GUID);
    g_assert_cmpstr(azure->secret_file, ==, "/etc/pitcrew/secrets/client");
    g_assert_cmpint(azure->list_interval_ms, ==, 1000);
    g_assert_cmpint(azure->read_interval_ms, ==, 2000);
    g_assert_cmpint(azure->write_interval_ms, ==, 0);
    g_assert_cmpint(azure->poll_interval_ms, ==, 40);
    g_assert_cmpint(azure->request_timeout_ms, ==, 5000);
}

static void test_cluster_keys(void)
{
    g_autoptr(Spec) spec = complete_spec();
    const PoolSpec *hpc = spec_pool(spec, "hpc"), *gpu = spec_pool(spec, "gpu");
    const Timing timing = {1000, 2000, 3000, 4000, 5000, 6000, 7000, 8000, 9000, 10000};

    g_assert_cmpstr(spec->name, ==, "demo");
    g_assert_cmpstr(spec->ssh.user, ==, "user1");
    g_assert_cmpstr(spec->ssh.key_file, ==, "/etc/pitcrew/id");
    g_assert_cmpstr(spec->ssh.jump_host, ==, "user2@[fd00::1]:22");
    g_assert_true(spec->ssh.port == 2222 && spec->ssh.fan_out == 4);
    g_assert_cmpstr(spec->scheduler_host, ==, "10.0.0.4");
    g_assert_cmpstr(spec->slurm_bin, ==, "/opt/slurm/bin");
    assert_list(spec->take_over_reasons, "NHC: *");
    assert_list(hpc->scale_sets, SAMPLE_SETS "a|" SAMPLE_SETS "b");
    assert_list(gpu->scale_sets, "/subscriptions/" SAMPLE_GUID "/resourceGroups/Other/providers/"
                                 "Microsoft.Compute/virtualMachineScaleSets/a");
    g_assert_cmpstr(gpu->image, ==, "publisher:offer:sku:latest");
    g_assert_true(!hpc->max_unavailable.percent && hpc->max_unavailable.amount == 3);
    g_assert_null(hpc->cost_per_hour);
    g_assert_cmpstr(gpu->cost_per_hour, ==, "27.20");
    g_assert_cmpint(spec->service_ms, ==, 11000);
    g_assert_cmpmem(&spec->timing, sizeof timing, &timing, sizeof timing);
}

static void test_check_keys(void)
{
    g_autoptr(Spec) spec = complete_spec();
    const ChecksSpec *checks = &spec->checks;
    const SiteCheck *fabric = checks->commands->pdata[0], *speed = checks->commands->pdata[1];

    assert_list(checks->services, "munge|getty@tty1.service");
    assert_list(checks->mounts, "/shared|/");
    assert_list(checks->dns, "nfs.example.org");
    assert_list(checks->users, "user1|user2@example.org");
    assert_list(checks->ignore_boot_errors, "*ACPI*");
    assert_list(checks->probe_options, "--account=ops|--exclusive");
    g_assert_cmpstr(fabric->name, ==, "fabric");
    g_assert_cmpstr(fabric->run, ==, "ibstat |\n\tgrep “Active”\n");
    g_assert_cmpint(fabric->timeout_ms, ==, MINUTE_MS);
    g_assert_cmpint(speed->timeout_ms, ==, 2 * MINUTE_MS);
    g_assert_cmpstr(checks->probe_job, ==, "hostname");
    g_assert_cmpstr(checks->pair_job, ==, "srun hostname");
}

static void test_hardware_keys(void)
{
    g_autoptr(Spec) spec = spec_parse(SAMPLE_COMPLETE, SAMPLE_PATH, NULL);
    const ChecksSpec *checks = &spec->checks;

    g_assert_cmpint(checks->gpu.count, ==, 0);
    g_assert_cmpstr(checks->gpu.driver, ==, "550.*");
    g_assert_cmpstr(checks->gpu.xids[0], ==, "79 hardware reboot");
    g_assert_cmpstr(checks->gpu.xids[1], ==, "sxid 20034 hardware watch");
    g_assert_cmpstr(checks->gpu.kernel_log, ==, "/var/log/kern.log");
    g_assert_cmpint(checks->infiniband.ports, ==, 8);
    g_assert_cmpint(checks->infiniband.rate, ==, 400);
    g_assert_cmpstr(checks->infiniband.link_layer, ==, "InfiniBand");
    g_assert_cmpstr(checks->nhc_conf, ==, "/etc/nhc/nhc.conf");
    g_assert_cmpstr(checks->nhc_program, ==, "/usr/sbin/nhc");
    g_assert_cmpstr(checks->nccl.program, ==, "all_reduce_perf");
    g_assert_cmpint(checks->nccl.min_bandwidth, ==, 450);
    g_assert_cmpint(checks->nccl.min_bandwidth_across, ==, 300);
    g_assert_cmpstr(checks->container_image, ==, "docker://registry.test#cuda:12");
    g_assert_cmpstr(checks->container_run, ==, "nvidia-smi -L");
    g_assert_cmpstr(checks->mpi_program, ==, "/shared/ring");
    assert_list(checks->mpi_options, "--ntasks-per-node=2");
    g_assert_false(((const SiteCheck *)checks->commands->pdata[0])->deep);
    g_assert_true(((const SiteCheck *)checks->commands->pdata[1])->deep);
}

static void test_policy_keys(void)
{
    g_autoptr(Spec) spec = spec_parse(SAMPLE_COMPLETE, SAMPLE_PATH, NULL);
    const RepairPolicy *repair = &spec->repair;

    g_assert_cmpint(repair->mode, ==, REPAIR_AUTO);
    g_assert_cmpint(repair->check_every_ms, ==, MINUTE_MS);
    g_assert_cmpint(repair->check_gap_ms, ==, 2 * SECOND_MS);
    g_assert_cmpint(repair->events_every_ms, ==, 0);
    g_assert_true(repair->report && repair->replace && repair->requeue_hung_jobs);
    g_assert_cmpint(repair->max_requeues, ==, 0);
    g_assert_true(repair->breaker.amount == 5 && !repair->breaker.percent);
    g_assert_cmpint(repair->memory_ms, ==, 2 * HOUR_MS);
    g_assert_cmpint(repair->lemon_users, ==, 4);
    g_assert_cmpstr(spec->hooks_directory, ==, "/shared/hooks");
    g_assert_true(spec->long_jobs.requeue);
    g_assert_cmpint(spec->long_jobs.notice_ms, ==, 3 * HOUR_MS);
    g_assert_cmpstr(spec->long_jobs.signal, ==, "TERM");
    g_assert_cmpint(spec->long_jobs.grace_ms, ==, MINUTE_MS);
    g_assert_cmpstr(spec->console_url, ==, "https://console.test/pitcrew");
}

static void test_webhooks(void)
{
    g_autoptr(Spec) spec = spec_parse(SAMPLE_COMPLETE, SAMPLE_PATH, NULL);
    const Webhook *plain = spec->notify->pdata[0], *routed = spec->notify->pdata[1];

    g_assert_cmpint(plain->format, ==, WEBHOOK_TEAMS);
    g_assert_true(plain->url_file[0] == '/' &&
                  g_str_has_suffix(plain->url_file, "/secrets/ops.url"));
    g_assert_cmpint(plain->severity, ==, SEVERITY_INFO);
    g_assert_cmpint(plain->jobs, ==, TELL_NODE_FAULTS);
    g_assert_true(!plain->partitions[0] && !plain->groups[0]);
    g_assert_cmpint(plain->group_for_ms, ==, 30 * SECOND_MS);
    g_assert_cmpint(plain->max_per_hour, ==, 60);

    g_assert_cmpint(routed->format, ==, WEBHOOK_SLACK);
    g_assert_cmpint(routed->severity, ==, SEVERITY_CRITICAL);
    g_assert_cmpint(routed->jobs, ==, TELL_ALL_JOBS);
    assert_list(routed->partitions, "gpu");
    g_assert_cmpstr(routed->groups[1], ==, "domain users");
    g_assert_cmpint(routed->group_for_ms, ==, 0);
    g_assert_cmpint(routed->max_per_hour, ==, 7);
}

static void test_harmless_by_default(void)
{
    g_autoptr(Spec) spec = sample_spec(NULL, "");
    const ChecksSpec *checks = &spec->checks;

    g_assert_cmpint(spec->repair.mode, ==, REPAIR_OBSERVE);
    g_assert_false(spec->repair.report || spec->repair.replace || spec->repair.requeue_hung_jobs);
    g_assert_false(spec->long_jobs.requeue);
    g_assert_cmpuint(spec->notify->len, ==, 0);
    g_assert_true(checks->gpu.count == -1 && checks->infiniband.ports == -1 &&
                  checks->infiniband.rate == -1);
    g_assert_true(checks->nccl.min_bandwidth == -1 && checks->nccl.min_bandwidth_across == -1);
}

static void test_yes_and_no(void)
{
    static const char *const words[][2] = {
        {"true", "false"}, {"Yes", "No"}, {"ON", "OFF"},
        {"y", "n"},        {"1", "0"},    {"\"true\"", "'false'"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_autofree char *text = g_strdup_printf("repair: {report: %s, replace: %s, mode: %s}",
                                                words[i][0], words[i][1], i % 2 ? "off" : "false");
        g_autoptr(Spec) spec = sample_spec(NULL, text);

        g_assert_true(spec->repair.report);
        g_assert_false(spec->repair.replace);
        g_assert_cmpint(spec->repair.mode, ==, REPAIR_OFF);
    }
}

static void test_waivable_checks(void)
{
    g_autoptr(Spec) spec = spec_parse(SAMPLE_COMPLETE, SAMPLE_PATH, NULL);
    g_auto(GStrv) names = spec_waivable_checks(spec);

    g_assert_true(text_listed(names, "gpu") && text_listed(names, "fabric"));
    g_assert_false(text_listed(names, "identity") || text_listed(names, "disk"));
}

static void test_scalars_stay_text(void)
{
    g_autoptr(Spec) spec = complete_spec();

    g_assert_cmpstr(spec_pool(spec, "hpc")->image, ==, "2.10");
    g_assert_cmpstr(spec_pool(spec, "hpc")->partition, ==, "no");
    g_assert_cmpstr(g_hash_table_lookup(spec->checks.kernels, "2.10"), ==, "6.8.*");
}

static void test_auth_methods(void)
{
    static const struct {
        const char *text;
        AuthMethod method;
        const char *token_file;
    } cases[] = {
        {"managed-identity\n    client_id: " SAMPLE_GUID, AUTH_MANAGED_IDENTITY},
        {"azure-cli\n    tenant: " SAMPLE_GUID, AUTH_AZURE_CLI},
        {"federated-token\n    tenant: " SAMPLE_GUID "\n    client_id: " SAMPLE_GUID
         "\n    token_file: /tmp/tmp.aB3xQ9zK1p/Token",
         AUTH_FEDERATED_TOKEN, "/tmp/tmp.aB3xQ9zK1p/Token"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Spec) spec = sample_spec("managed-identity", cases[i].text);

        g_assert_cmpint(spec->azure.auth, ==, cases[i].method);
        g_assert_cmpstr(spec->azure.token_file, ==, cases[i].token_file);
    }
}

static void test_merge_keys(void)
{
    g_autoptr(Spec) spec =
        sample_spec("pools:\n", "x-first: &first {image: 1.0.0, partition: all}\n"
                                "x-second: &second {image: 2.0.0, max_unavailable: 2}\n"
                                "pools:\n"
                                "  - {partition: own, <<: [*first, *second], name: &n gpu,\n"
                                "     scale_sets: *n}\n");
    const PoolSpec *pool = spec_pool(spec, "gpu");

    g_assert_cmpstr(pool->partition, ==, "own");
    g_assert_cmpstr(pool->image, ==, "1.0.0");
    g_assert_cmpint(pool->max_unavailable.amount, ==, 2);
    assert_list(pool->scale_sets, SAMPLE_SETS "gpu");
}

static void test_document_marks(void)
{
    g_autoptr(Spec) opened = sample_spec("name: demo", "%YAML 1.1\n---\nname: !!str 007");
    g_autoptr(Spec) closed = sample_spec(NULL, "---\n# nothing more\n");

    g_assert_cmpstr(opened->name, ==, "007");
    g_assert_cmpstr(closed->name, ==, "demo");
}

static void test_long_script(void)
{
    g_autofree char *script = g_strnfill(64 << 10, 'x');
    g_autofree char *checks = g_strconcat("checks:\n  probe_job: ", script, NULL);
    g_autoptr(Spec) spec = sample_spec(NULL, checks);

    g_assert_cmpstr(spec->checks.probe_job, ==, script);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/spec/the-example-is-valid", test_example);
    g_test_add_func("/spec/fills-in-defaults", test_defaults);
    g_test_add_func("/spec/absent-lists-are-empty", test_empty_lists);
    g_test_add_func("/spec/a-cloud-implies-its-endpoints", test_clouds);
    g_test_add_func("/spec/reads-every-azure-key", test_azure_keys);
    g_test_add_func("/spec/reads-every-cluster-key", test_cluster_keys);
    g_test_add_func("/spec/reads-every-check-key", test_check_keys);
    g_test_add_func("/spec/reads-every-hardware-key", test_hardware_keys);
    g_test_add_func("/spec/reads-every-policy-key", test_policy_keys);
    g_test_add_func("/spec/reads-webhooks", test_webhooks);
    g_test_add_func("/spec/only-observes-by-default", test_harmless_by_default);
    g_test_add_func("/spec/reads-yes-and-no-as-people-write-them", test_yes_and_no);
    g_test_add_func("/spec/lists-the-checks-that-can-be-waived", test_waivable_checks);
    g_test_add_func("/spec/scalars-stay-text", test_scalars_stay_text);
    g_test_add_func("/spec/reads-each-way-to-sign-in", test_auth_methods);
    g_test_add_func("/spec/own-keys-win-over-merged-ones", test_merge_keys);
    g_test_add_func("/spec/passes-over-document-marks", test_document_marks);
    g_test_add_func("/spec/keeps-a-script-of-the-longest-size", test_long_script);
    return g_test_run();
}
