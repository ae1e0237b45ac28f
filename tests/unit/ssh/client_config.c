/* Judged by what `ssh -G` makes of the text. */
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/process.h"
#include "common/text.h"
#include "ssh/client_config.h"
#include "ssh/key.h"

#define KEY "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

static json_t *machine(const char *name, const char *role, const char *address, const char *key)
{
    return json_pack("{ss ss ss ss?}", "name", name, "role", role, "address", address, "host_key",
                     key);
}

static json_t *access_with(bool has_login, const char *jump_host)
{
    json_t *machines = json_pack("[oooo]", machine("lab-scheduler", "scheduler", "10.0.0.4", KEY),
                                 machine("lab-hpc-1", "compute", "10.0.0.6", KEY),
                                 machine("lab-hpc-2", "compute", "10.0.0.7", NULL),
                                 machine("lab-hpc-3", "compute", "a\n ProxyCommand x", KEY));
    g_autoptr(json_t) login = machine("lab-login-1", "login", "10.0.0.5", KEY);

    json_object_set_new(login, "public_address", json_string("192.0.2.1"));
    if (has_login)
        json_array_append(machines, login);
    return json_pack("{ss si ss? so}", "cluster", "lab", "port", 22, "jump_host", jump_host,
                     "machines", machines);
}

static void expect(const json_t *access, const char *host, const char *address, const char *jump)
{
    g_autofree char *text =
        client_config_text(access, &(ClientSettings){"user1", NULL, "/a b/keys"}, NULL);
    g_autofree char *path = NULL;

    close(g_file_open_tmp("pitcrew-config-XXXXXX", &path, NULL));
    g_assert_true(g_file_set_contents(path, text, -1, NULL));

    g_autoptr(Outcome) outcome = process_run(
        &(Command){(const char *[]){"ssh", "-G", "-F", path, host, NULL}, .timeout_ms = MINUTE_MS});
    g_auto(GStrv) lines = g_strsplit(outcome->out->str, "\n", -1);
    g_autofree char *to = g_strconcat("hostname ", address, NULL),
                    *via = g_strconcat("proxyjump ", jump, NULL);

    g_unlink(path);
    g_assert_true(text_listed(lines, to));
    g_assert_true(jump ? text_listed(lines, via) : !strstr(outcome->out->str, "proxyjump"));
    g_assert_true(text_listed(lines, "stricthostkeychecking true"));
    g_assert_true(text_listed(lines, "user user1"));
    g_assert_null(strstr(text, "ProxyCommand"));
}

static void test_routes(void)
{
    g_autoptr(json_t) open = access_with(true, NULL), guarded = access_with(true, "me@gate:2222");
    g_autoptr(json_t) small = access_with(false, "gate");

    expect(open, "lab", "192.0.2.1", NULL);
    expect(open, "lab-hpc-1", "10.0.0.6", "lab-login-1");
    expect(guarded, "lab", "10.0.0.5", "me@gate:2222");
    expect(guarded, "lab-scheduler", "10.0.0.4", "lab-login-1");
    expect(small, "lab", "10.0.0.4", "gate");
    expect(small, "lab-hpc-1", "10.0.0.6", "gate");
}

static void test_names(void)
{
    g_autoptr(json_t) access = access_with(true, NULL);
    static const char *const CASES[][2] = {
        {NULL, "lab-login-1"},  {"login", "lab-login-1"},   {"scheduler", "lab-scheduler"},
        {"hpc-1", "lab-hpc-1"}, {"lab-hpc-1", "lab-hpc-1"}, {"lab-hpc-2", NULL},
        {"lab-hpc-9", NULL},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        g_assert_cmpstr(json_text_at(client_config_machine(access, CASES[i][0], NULL), "name"), ==,
                        CASES[i][1]);
    g_assert_null(client_config_text(access, &(ClientSettings){"a\nHost *", NULL, "/keys"}, NULL));
}

static void test_fingerprint(void)
{
    g_autoptr(GBytes) key =
        g_bytes_new_static(KEY " user1 at home\n", strlen(KEY " user1 at home\n"));
    g_autoptr(Outcome) outcome = process_run(&(Command){
        (const char *[]){"ssh-keygen", "-lf", "-", NULL}, .input = key, .timeout_ms = MINUTE_MS});
    g_autofree char *fingerprint = key_fingerprint(KEY " user1 at home");

    g_assert_nonnull(strstr(outcome->out->str, fingerprint));
    g_assert_cmpstr(key_comment(KEY " user1 at home"), ==, "user1 at home");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/client-config/routes", test_routes);
    g_test_add_func("/client-config/names", test_names);
    g_test_add_func("/client-config/fingerprint", test_fingerprint);
    return g_test_run();
}
