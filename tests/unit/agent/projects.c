#include "agent/jetpack.h"
#include "support/kit.h"

#define DIGITS_60 "000000000000000000000000000000000000000000000000000000000000"
#define SPEC(spec, number)                                                                         \
    "{'name': 'p', 'spec': '" spec "', 'version': '1.0." number "', 'archive': '" DIGITS_60        \
    "000" number "'}"
#define PROJECTS(specs) "'projects': [" specs "]"
#define SCRIPTS(spec) "/project/specs/" spec "/cluster-init/scripts/"
#define SIGN "echo $CYCLECLOUD_SPEC_NAME/${0##*/} >>$CYCLECLOUD_HOME/order"
#define ORDER JETPACK_HOME "/order"

static void pack(const Fake *fake, const char *number)
{
    g_autofree char *archive =
        g_strconcat(fake->node.root, ARCHIVES_DIR "/" DIGITS_60 "000", number, NULL);
    g_autofree char *folder = node_path(&fake->node, "/project");

    fake_write(fake, ARCHIVES_DIR "/.keep", "");

    g_autofree char *said =
        node_ask(&fake->node, ARGV("tar", "-czf", archive, "-C", folder, "."), NULL);

    g_assert_nonnull(said);
}

static void test_runs_specs_in_order_and_scripts_lexically_once(void)
{
    static const char kit[] = PROJECTS(SPEC("z", "1") "," SPEC("a", "1"));
    g_autoptr(Fake) fake = fake_new();

    fake_write(fake, SCRIPTS("z") "9.sh", SIGN);
    fake_write(fake, SCRIPTS("z") "10.sh", "#!/bin/sh\n" SIGN);
    fake_write(fake, SCRIPTS("z") "README.txt", SIGN);
    fake_write(fake, SCRIPTS("a") "a b.sh", "[[ 1 ]] && " SIGN);
    fake_write(fake, SCRIPTS("a") "B.sh",
               SIGN "; cat ../files/f; env | grep -E '^CYCLECLOUD_(PR|SP)' | sort");
    fake_write(fake, SCRIPTS("a") "../files/f", "a file\n");
    fake_write(fake, SCRIPTS("a") "../tests/t.sh", SIGN);
    pack(fake, "1");
    expect_stage(fake, stage_projects, kit, "*; unpack p/z 1.0.1; unpack p/a 1.0.1; run p/z/*");
    expect_file(fake, ORDER, "z/10.sh\nz/9.sh\na/B.sh\na/a b.sh\n");
    expect_file(fake, JETPACK_HOME "/logs/cluster-init/p/a/scripts/B.sh.out",
                "a file\nCYCLECLOUD_PROJECT_NAME=p\nCYCLECLOUD_PROJECT_PATH=*/mnt/cluster-init/p\n"
                "CYCLECLOUD_PROJECT_VERSION=1.0.1\nCYCLECLOUD_SPEC_NAME=a\nCYCLECLOUD_SPEC_PATH=*/"
                "mnt/cluster-init/p/a\n");
    expect_stage(fake, stage_projects, kit, "");
    expect_stage(fake, stage_projects, PROJECTS(SPEC("a", "1")) ", 'test_projects': true",
                 "run p/a/tests/t.sh");

    /* A new temporary disk, and then a new OS disk. */
    fake_remove(fake, "/mnt");
    expect_stage(fake, stage_projects, kit, "unpack p/z 1.0.1; unpack p/a 1.0.1");
    fake_remove(fake, SETUP_DIR);
    pack(fake, "1");
    expect_stage(fake, stage_projects, kit, "*run p/z/scripts/10.sh*run p/a/scripts/a b.sh");
}

static void test_a_failure_stops_later_scripts_until_it_is_mended(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_write(fake, SCRIPTS("a") "1.sh", SIGN);
    fake_write(fake, SCRIPTS("a") "2.sh", "seq 100000; echo no licence >&2; exit 7");
    fake_write(fake, SCRIPTS("a") "3.sh", SIGN);
    pack(fake, "1");
    expect_stage(
        fake, stage_projects, PROJECTS(SPEC("a", "1")),
        "*FAILED: p/a/scripts/2.sh exited with status 7 | 99982 | * | 100000 | no licence");
    expect_file(fake, ORDER, "a/1.sh\n");
    expect_stage(fake, stage_projects, PROJECTS(SPEC("b", "1")), "*FAILED: there is no spec p/b");

    fake_write(fake, SCRIPTS("a") "2.sh", SIGN);
    pack(fake, "2");
    expect_stage(fake, stage_projects, PROJECTS(SPEC("a", "2")),
                 "unpack p/a 1.0.2; run p/a/scripts/2.sh; run p/a/scripts/3.sh");
    expect_file(fake, ARCHIVES_DIR "/" DIGITS_60 "0001", NULL);
}

static void expect_jetpack(const Fake *fake, char *const *words, const char *glob)
{
    g_autoptr(Error) err = NULL;
    g_autofree char *output = jetpack(&fake->node, words, &err);

    expect_text(output ? output : err->cause, glob);
}

static void test_jetpack(void)
{
    static const char members[] = PROJECTS(SPEC(
        "a",
        "1")) ", 'config': {'a.on': 'true', 'a.off': false, 'a.n': 3, 'a.v': '22.10', 'a': 'lost'}";
    g_autoptr(Fake) fake = fake_new();
    g_autofree char *kit = kit_text_with(members), *folder = node_path(&fake->node, "/etc");

    fake_write(fake, SCRIPTS("a") "README.txt", "");
    fake_write(fake, "/project/blobs/b.tgz", "blob");
    fake_write(fake, KIT_FILE, kit);
    pack(fake, "1");
    expect_stage(fake, stage_projects, members, "*unpack p/a 1.0.1");

    expect_jetpack(fake, LIST("config", "a.on"), "True\n");
    expect_jetpack(fake, LIST("config", "a.off", "True"), "False\n");
    expect_jetpack(fake, LIST("config", "a.on", "--json"), "true\n");
    expect_jetpack(fake, LIST("config", "a.n"), "3\n");
    expect_jetpack(fake, LIST("config", "a.v"), "22.10\n");
    expect_jetpack(fake, LIST("config", "slurm.role"), "execute\n");
    expect_jetpack(fake, LIST("config", "cyclecloud.cluster"), "{*\"name\": \"lab\"*}\n");
    expect_jetpack(fake, LIST("config", "nothing", "-1"), "-1\n");
    expect_jetpack(fake, LIST("config", "nothing", ""), "\n");
    expect_jetpack(fake, LIST("config", "nothing"), "jetpack has no setting nothing");

    expect_jetpack(fake, LIST("download", "b.tgz", folder, "--project", "p"), "");
    expect_file(fake, "/etc/b.tgz", "blob");
    expect_jetpack(fake, LIST("download", "--project=q", "b.tgz"), "the project q has no blob*");
    expect_jetpack(fake, LIST("download", "b.tgz"), "*needs --project*");

    expect_jetpack(fake, LIST("log", "a\nb", "--level", "warn", "--priority", "high"), "");
    expect_file(fake, JETPACK_HOME "/logs/jetpack.log", "*Z warn a b\n");
    expect_jetpack(fake, LIST("converge"), "*has no command \"converge\"");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/projects/runs-specs-in-order-and-scripts-lexically-once",
                    test_runs_specs_in_order_and_scripts_lexically_once);
    g_test_add_func("/projects/a-failure-stops-later-scripts-until-it-is-mended",
                    test_a_failure_stops_later_scripts_until_it_is_mended);
    g_test_add_func("/projects/jetpack", test_jetpack);
    return g_test_run();
}
