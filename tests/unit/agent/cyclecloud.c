#include <utime.h>

#include "support/fake.h"

#define MARKER "/mnt/cluster-init/.run/site/default/10-tools.sh.run"

static const CheckSettings DEEP = {.deep = true};

static Fake *set_up_node(void)
{
    Fake *fake = fake_new();

    fake_write(fake, "/proc/uptime", "600.00 1.00\n");
    fake_write(fake, "/opt/cycle/jetpack/bin/jetpack", "");
    fake_write(fake, MARKER, "");
    fake_write(fake, "/units", "ActiveState=inactive\nInactiveExitTimestampMonotonic=5\n");
    fake_tool(fake, "systemctl", "cat \"$ROOT/units\"");
    fake_tool(fake, "systemd-run", "touch \"$ROOT/converged\"");
    return fake;
}

static void backdate_marker(const Fake *fake)
{
    g_autofree char *path = node_path(&fake->node, MARKER);

    g_assert_cmpint(utime(path, &(struct utimbuf){1, 1}), ==, 0);
}

static void test_waits_for_set_up(void)
{
    g_autoptr(Fake) fake = set_up_node();

    expect_verdict(fake_check(fake, check_cyclecloud, NULL), CHECK_PASS, "set up");
    fake_write(fake, "/units", "ActiveState=inactive\nInactiveExitTimestampMonotonic=0\n");
    expect_verdict(fake_check(fake, check_cyclecloud, NULL), CHECK_PENDING, "*not started slurmd*");
    fake_remove(fake, "/opt/cycle/jetpack/bin/jetpack");
    expect_verdict(fake_check(fake, check_cyclecloud, NULL), CHECK_PENDING, "*not installed*");
}

static void test_runs_skipped_scripts_on_a_closed_node_only(void)
{
    g_autoptr(Fake) fake = set_up_node();

    backdate_marker(fake);
    expect_verdict(fake_check(fake, check_cyclecloud, NULL), CHECK_FAIL, "*earlier disk*");
    fake_process(fake, 70, "jetpack", 'S', "jetpack converge");
    expect_verdict(fake_check(fake, check_cyclecloud, &DEEP), CHECK_PENDING, "jetpack is setting*");
    g_assert_true(node_has(&fake->node, MARKER));
    g_assert_false(node_has(&fake->node, "/converged"));

    fake_process(fake, 70, "jetpack", 'Z', "");
    expect_verdict(fake_check(fake, check_cyclecloud, &DEEP), CHECK_PENDING, "removed 1 *");
    g_assert_false(node_has(&fake->node, MARKER));
    g_assert_true(node_has(&fake->node, "/converged"));

    fake_write(fake, "/units", "ActiveState=failed\n");
    expect_verdict(fake_check(fake, check_cyclecloud, &DEEP), CHECK_FAIL, "jetpack failed*");
}

static void test_keeps_markers_over_a_reboot(void)
{
    g_autoptr(Fake) fake = set_up_node();

    backdate_marker(fake);
    fake_write(fake, "/opt/cycle/jetpack/logs/cluster-init/site/default/scripts/x.out", "");
    expect_verdict(fake_check(fake, check_cyclecloud, &DEEP), CHECK_PASS, "set up");
    g_assert_true(node_has(&fake->node, MARKER));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cyclecloud/waits-for-set-up", test_waits_for_set_up);
    g_test_add_func("/cyclecloud/runs-skipped-scripts-on-a-closed-node-only",
                    test_runs_skipped_scripts_on_a_closed_node_only);
    g_test_add_func("/cyclecloud/keeps-markers-over-a-reboot", test_keeps_markers_over_a_reboot);
    return g_test_run();
}
