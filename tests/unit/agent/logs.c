#include "agent/logs.h"

#include "support/fake.h"

static void test_order(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_write(fake, "/run/failed", "fabric.service loaded failed failed Fabric\n");
    fake_write(fake, "/run/errors", "an error\n");
    fake_write(fake, NODE_STATE_DIR "/probe-7.out", "probe output");
    fake_write(fake, "/var/log/slurm/slurmd.log", "slurmd speaks\n");
    fake_write(fake, "/var/log/cloud-init-output.log", "cloud-init speaks\n");
    fake_write(fake, "/run/journal", "the last line\n");
    g_autofree char *bundle = logs_collect(&fake->node);

    expect_text(bundle, "*status of fabric.service\n*an error\n*probe-7.out\nprobe output\n"
                        "*slurmd speaks\n*cloud-init speaks\n*/dev/root / ext4*the last line\n");
}

static void test_configured_log(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_write(fake, "/etc/slurm/slurm.conf", "SlurmdLogFile=/srv/log//%n.txt # one a node\n");
    fake_write(fake, "/srv/log/hpc-1.txt", "found it\n");
    g_autofree char *bundle = logs_collect(&fake->node);

    expect_text(bundle, "*hpc-1.txt\nfound it\n*");
}

static void test_bounded(void)
{
    static const char *const paths[] = {
        "/run/errors",
        "/run/journal",
        "/run/cloud-init/status.json",
        "/etc/fstab",
        "/var/log/cloud-init.log",
        "/var/log/cloud-init-output.log",
        "/var/log/slurmd.log",
        "/var/lib/pitcrew/probe-1.out",
    };
    g_autoptr(Fake) fake = fake_new();
    g_autoptr(GString) flood = g_string_new(NULL);

    while (flood->len < 300000)
        g_string_append(flood, "\x1b[2J\xff\xff é\n");
    g_string_append(flood, "the end\n");
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        fake_write(fake, paths[i], flood->str);
    fake_tool(fake, "systemctl", "seq 30000");
    g_autofree char *bundle = logs_collect(&fake->node);

    g_assert_cmpuint(strlen(bundle), >, LOGS_MAX_BYTES / 2);
    g_assert_cmpuint(strlen(bundle), <=, LOGS_MAX_BYTES);
    g_assert_true(g_utf8_validate(bundle, -1, NULL) && !strchr(bundle, '\x1b'));
    g_assert_nonnull(strstr(bundle, "probe-1.out\n[earlier lines left out]\n"));
    g_assert_true(g_str_has_suffix(bundle, "the end\n"));
}

static void test_problems(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_write(fake, "/etc/private", "not a log");
    fake_link(fake, "/var/log/slurm/slurmd.log", "../../../etc/private");
    fake_tool(fake, "systemctl", "echo no bus >&2; exit 1");
    g_autofree char *bundle = logs_collect(&fake->node);

    expect_text(bundle, "*[systemctl failed: no bus]*slurmd.log\n[cannot read it: *Mounts*ext4*");
    g_assert_null(strstr(bundle, "not a log"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/logs/puts-failures-first", test_order);
    g_test_add_func("/logs/finds-slurmds-log-where-it-is-configured", test_configured_log);
    g_test_add_func("/logs/stays-printable-and-under-a-megabyte", test_bounded);
    g_test_add_func("/logs/a-section-that-fails-says-why-and-costs-no-other", test_problems);
    return g_test_run();
}
