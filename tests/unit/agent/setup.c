/* The protocol of set-up. Its runs here get no further than cloud-init, which the test holds. */
#include <sys/stat.h>

#include "agent/setup.h"
#include "agent/setup/runner.h"
#include "support/kit.h"

#define ABC_HASH "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define ABC_PROJECT                                                                                \
    "'projects': [{'name': 'p', 'spec': 's', 'version': '1', 'archive': '" ABC_HASH "'}]"

static json_t *command(const Fake *fake, const char *verb, const char *operand, const char *text,
                       Error **err)
{
    FILE *input = fmemopen((char *)text, strlen(text), "r");
    json_t *reply = setup_command(&fake->node, verb, operand, input, err);

    fclose(input);
    return reply;
}

static json_t *send_kit(const Fake *fake, const char *verb, const char *members)
{
    g_autofree char *text = kit_text_with(members);

    return command(fake, verb, NULL, text, NULL);
}

static void expect_setup(const Fake *fake, const char *hash, int wait_ms, const char *state,
                         const char *detail)
{
    g_autoptr(json_t) request =
        json_pack("{ss sb si}", "hash", hash, "admit", true, "wait_ms", wait_ms);
    g_autoptr(json_t) report = setup_inspect(&fake->node, request, NULL);

    expect_text(json_text_at(report, "state"), state);
    expect_verdict(setup_verdict(report), g_str_equal(state, "failed") ? CHECK_FAIL : CHECK_PENDING,
                   detail);
    g_assert_false(json_bool_at(report, "admitted"));
}

static Fake *node_in_cloud_init(void)
{
    Fake *fake = fake_new();

    g_mkdir_with_parents(fake->node.state_dir, 0700);
    fake_write(fake, "/run/cloud-init/enabled", "");
    return fake;
}

static void fail_cloud_init(const Fake *fake)
{
    fake_write(fake, "/var/log/cloud-init-output.log", "one\ntwo\nthree\n\033[31mfour\n");
    fake_write(fake, "/run/cloud-init/status.json",
               "{\"v1\": {\"modules-final\": {\"errors\": [\"runcmd\"]}}}");
}

static void test_a_failure_stands_until_a_reboot(void)
{
    g_autoptr(Fake) fake = node_in_cloud_init();

    expect_setup(fake, "one", 0, "wanted", "waiting for*");
    json_decref(send_kit(fake, "start", "'hosts': [{'address': '10.0.0.4', 'names': ['a']}]"));
    expect_setup(fake, "one", 0, "running", "setting up: *");
    expect_setup(fake, "two", 0, "wanted", "waiting for*");
    fail_cloud_init(fake);
    expect_setup(fake, "one", 60000, "failed",
                 "cloud-init failed: *runcmd: two | three | \uFFFD*four");
    expect_file(fake, "/etc/hosts", NULL);

    fake_write(fake, "/proc/sys/kernel/random/boot_id", "another\n");
    expect_setup(fake, "one", 0, "wanted", "waiting for*");
}

static void test_the_newest_kit_wins(void)
{
    g_autoptr(Fake) fake = node_in_cloud_init();

    json_decref(send_kit(fake, "start", ""));
    json_decref(send_kit(fake, "start", "'hash': 'two'"));
    json_decref(send_kit(fake, "start", "'hash': 'three'"));
    fail_cloud_init(fake);
    expect_setup(fake, "three", 60000, "failed", "cloud-init failed*");
}

static void test_a_dead_runner_is_a_failure(void)
{
    g_autoptr(Fake) fake = node_in_cloud_init();

    fake_write(fake, KIT_FILE, "{\"hash\": \"one\"}");
    fake_write(fake, SETUP_DIR "/report.json",
               "{\"hash\": \"one\", \"state\": \"running\", \"boot_id\": \"a-boot-id\"}");
    expect_setup(fake, "one", 0, "failed", "set-up hung or was killed");
}

static void test_a_failed_boot_asks_for_the_kit(void)
{
    g_autoptr(Fake) fake = node_in_cloud_init();
    g_autofree char *kit = kit_text_with("");
    g_autofree char *link = g_build_filename(fake->node.state_dir, "agent", NULL);

    fake_write(fake, KIT_FILE, kit);
    fake_write(fake, SETUP_DIR "/report.json", "{\"hash\": \"one\", \"state\": \"passed\"}");
    fake_tool(fake, "hostname", "exit 1");
    g_assert_false(runner_boot(&fake->node, NULL));
    expect_setup(fake, "one", 0, "wanted", "waiting for*");
    g_assert_true(g_file_test(link, G_FILE_TEST_IS_SYMLINK));
}

static void test_user_data_needs_cloud_init(void)
{
    g_autoptr(Fake) fake = fake_new();

    expect_stage(fake, stage_cloud_init, "'cloud_init': true",
                 "FAILED: *user data, but cloud-init is not in use");
    expect_stage(fake, stage_cloud_init, "", "");
}

static void test_waits_for_whole_archives(void)
{
    g_autoptr(Fake) fake = node_in_cloud_init();
    g_autoptr(json_t) before = send_kit(fake, "start", ABC_PROJECT);
    g_autoptr(Error) damaged = NULL, strange = NULL;
    g_autofree char *kit_path = node_path(&fake->node, KIT_FILE);
    struct stat status;

    expect_json(json_at(before, "missing"), "['" ABC_HASH "']");
    expect_file(fake, KIT_FILE, NULL);
    g_assert_null(command(fake, "store", ABC_HASH, "ab", &damaged));
    expect_text(damaged->cause, "*arrived damaged");
    g_assert_null(command(fake, "store", "../kit.json", "abc", &strange));
    g_assert_cmpint(strange->kind, ==, ERR_INVALID);
    json_decref(command(fake, "store", ABC_HASH, "abc", NULL));
    fail_cloud_init(fake);

    g_autoptr(json_t) after = send_kit(fake, "mend", ABC_PROJECT);

    expect_json(json_at(after, "missing"), "[]");
    expect_text(json_text_at(after, "failure.stage"), "cloud-init");
    g_assert_cmpint(stat(kit_path, &status), ==, 0);
    g_assert_cmpint(status.st_mode & 0777, ==, 0600);
}

static void test_hosts_change_alone(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_write(fake, "/etc/hosts", "127.0.1.1 lab-hpc-1");
    fake_write(fake, KIT_FILE, "{\"name\": \"lab-hpc-1\"}");
    fake_write(fake, CLOUD_INIT_DONE_FILE, "");
    json_decref(command(
        fake, "hosts", NULL,
        "{\"hosts\": [{\"address\": \"10.0.0.4\", \"names\": [\"lab-hpc-1\", \"b\"]}]}", NULL));
    expect_file(fake, "/etc/hosts",
                "# BEGIN*undone\n10.0.0.4 lab-hpc-1 b\n# END pitcrew\n127.0.1.1 lab-hpc-1");
}

static void test_refuses_texts_that_would_escape(void)
{
    static const char *const cases[][2] = {
        {"'name': '-x'", "*name must be a host name"},
        {"'munge_key': 'AAAA'", "*munge_key must be*"},
        {"'hosts': [{'address': '10.0.0.1 x', 'names': ['a']}]", "*hosts?0?.address*"},
        {"'hosts': [{'address': '10.0.0.1', 'names': ['a\\n1.1.1.1 b']}]", "*hosts?0?.names*"},
        {"'address': '*'", "*address*"},
        {"'users': [{'name': 'pitcrew', 'uid': 2000}]", "*users?0?.name*"},
        {"'users': [{'name': '../a', 'uid': 2000}]", "*users?0?.name*"},
        {"'users': [{'name': 'a', 'uid': 0}]", "*users?0?.uid*"},
        {"'users': [{'name': 'a', 'uid': 2000, 'keys': ['k\\nk']}]", "*users?0?.keys*"},
        {"'files': [{'path': '/etc/../x', 'content': ''}]", "*files?0?.path*"},
        {"'files': [{'path': 3, 'content': ''}]", "*files?0?.path*"},
        {"'projects': [{'name': '..', 'spec': 's'}]", "*projects?0?.name*"},
        {"'accounting': {'password': 'a\\nDebugLevel=9'}", "*accounting.password*"},
        {"'mounts': [{'path': '/x', 'type': 'bind', 'source': '/data/slurm'}]", "*clashes*"},
        {"'mounts': [{'path': '/x', 'type': 'bind', 'source': '/data/../etc'}]", "*clashes*"},
        {"'colour': 1", "*unknown key, colour"},
        {"'munge_key': secret", "the kit is not JSON, at byte ???"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = kit_text_with(cases[i][0]);
        g_autoptr(Error) err = NULL;

        g_assert_null(kit_parse(text, strlen(text), &err));
        expect_text(err->cause, cases[i][1]);
    }
}

static void test_any_kit_is_read_or_refused(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    g_autofree char *good = kit_text_with(
        ABC_PROJECT ", 'mounts': [{'path': '/s', 'type': 'bind', 'source': '/data/s'}],"
                    "'users': [{'name': 'a', 'uid': 2000, 'keys': ['k']}]");

    for (int i = 0; i < 3000; i++) {
        g_autofree char *text = mutate(random, good);
        g_autoptr(Error) err = NULL;
        g_autoptr(json_t) kit = kit_parse(text, strlen(text), &err);

        g_assert_true(!kit != !err);
        JSON_EACH (user, json_at(kit, "users"))
            g_assert_null(strpbrk(json_text_at(user, "name"), "/ \n\",:"));
    }
}

static void test_refuses_endless_input(void)
{
    g_autoptr(Fake) fake = fake_new();
    g_autoptr(Error) err = NULL;
    FILE *input = fopen("/dev/zero", "re");

    g_assert_null(setup_command(&fake->node, "hosts", NULL, input, &err));
    g_assert_cmpstr(err->cause, ==, "the list of hosts is larger than 64 MiB");
    fclose(input);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/setup/a-failed-boot-asks-for-the-kit", test_a_failed_boot_asks_for_the_kit);
    g_test_add_func("/setup/a-failure-stands-until-a-reboot", test_a_failure_stands_until_a_reboot);
    g_test_add_func("/setup/the-newest-kit-wins", test_the_newest_kit_wins);
    g_test_add_func("/setup/a-dead-runner-is-a-failure", test_a_dead_runner_is_a_failure);
    g_test_add_func("/setup/user-data-needs-cloud-init", test_user_data_needs_cloud_init);
    g_test_add_func("/setup/waits-for-whole-archives", test_waits_for_whole_archives);
    g_test_add_func("/setup/hosts-change-alone", test_hosts_change_alone);
    g_test_add_func("/setup/refuses-texts-that-would-escape", test_refuses_texts_that_would_escape);
    g_test_add_func("/setup/any-kit-is-read-or-refused", test_any_kit_is_read_or_refused);
    g_test_add_func("/setup/refuses-endless-input", test_refuses_endless_input);
    return g_test_run();
}
