#include <string.h>

#include "agent/setup/install.h"
#include "support/kit.h"

#define SCHEDULER "'role': 'scheduler'"
#define DISK "/dev/disk/azure/scsi1/lun0"
#define NFS(source) "'mounts': [{'path': '/my data', 'type': 'nfs', 'source': '" source "'}]"
#define BIND "'mounts': [{'path': '/shared', 'type': 'bind', 'source': '/data/shared'}]"
#define CONF(text) "'files': [{'path': '/etc/slurm/slurm.conf', 'content': '" text "'}]"
#define NOTE_CALL "echo \"${0##*/} $*\" >>\"$ROOT/calls\""

static void test_blocks_leave_other_lines_alone(void)
{
    static const char *const pieces[] = {"a b\n", "\n", "# END pitcrew\n", "c\r\n",
                                         "# BEGIN pitcrew: edits between these lines are undone\n"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int i = 0; i < 2000; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        BlockPlace place = g_rand_int_range(random, 0, 2);

        /* Either mark may be there alone, as after a careless edit. */
        for (int count = g_rand_int_range(random, 0, 6); count > 0; count--) {
            int piece = g_rand_int_range(random, 0, 4);

            g_string_append(text, pieces[piece == 2 && i % 2 ? 4 : piece]);
        }
        g_autofree char *once = block_set(text->str, "x\n", place);
        g_autofree char *twice = block_set(once, "y\nz\n", place);
        g_autofree char *inside = block_get(twice), *removed = block_set(twice, "", place);

        g_assert_cmpstr(inside, ==, "y\nz\n");
        g_assert_cmpstr(removed, ==, text->str);
    }
}

static void test_formats_only_a_blank_disk(void)
{
    static const char *const cases[][2] = {
        {"exit 2", "format the blank data disk"},
        {"echo TYPE=ext4", ""},
        {"echo TYPE=xfs", "FAILED: the data disk holds xfs*"},
        {"echo PTTYPE=gpt", "FAILED: the data disk holds a partition table*"},
        {"echo cannot open >&2; exit 2", "FAILED: blkid exited with status 2 | cannot open"},
        {"exit 8", "FAILED: blkid exited with status 8"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Fake) fake = fake_new();

        fake_write(fake, DISK, "");
        fake_tool(fake, "blkid", cases[i][0]);
        fake_tool(fake, "mkfs.ext4", NOTE_CALL);
        expect_stage(fake, stage_disk, SCHEDULER, cases[i][1]);
        expect_file(fake, "/calls", i == 0 ? "mkfs.ext4 *" DISK "\n" : NULL);
    }
}

static Fake *node_that_mounts(void)
{
    Fake *fake = fake_new();

    fake_write(fake, "/etc/fstab", "/dev/root / ext4 defaults 0 1\n");
    fake_tool(fake, "mount.nfs", "");
    fake_tool(fake, "mount",
              "grep -F \"$(echo \"$1\" | sed 's/ /\\\\040/') \" \"$ROOT/etc/fstab\" "
              ">>\"$ROOT/proc/self/mounts\"");
    fake_tool(fake, "umount", "[ ! -e \"$ROOT/busy\" ] && : >\"$ROOT/proc/self/mounts\"");
    return fake;
}

static void test_mends_mounts_and_spares_busy_ones(void)
{
    g_autoptr(Fake) fake = node_that_mounts();

    expect_stage(fake, stage_mounts, NFS("a:/x"),
                 "write /etc/fstab; mount /my data; make /my data");
    expect_file(fake, "/etc/fstab",
                "/dev/root *\na:/x /my\\040data nfs defaults,_netdev,nofail 0 0\n*");
    expect_stage(fake, stage_mounts, NFS("a:/x"), "");

    fake_write(fake, "/proc/self/mounts", "");

    g_autofree char *drift = stage_outcome(fake, stage_mounts, NFS("a:/x"), true);

    expect_text(drift, "mount /my data");
    expect_file(fake, "/proc/self/mounts", "");
    expect_stage(fake, stage_mounts, NFS("a:/x"), "mount /my data");

    fake_write(fake, "/busy", "");
    expect_stage(fake, stage_mounts, NFS("b:/x"), "*FAILED: umount /my data exited*");
    expect_file(fake, "/etc/fstab", "*a:/x*");
    fake_remove(fake, "/busy");
    expect_stage(fake, stage_mounts, NFS("b:/x"),
                 "unmount /my data; write /etc/fstab; mount /my data");
    expect_stage(fake, stage_mounts, "", "unmount /my data; write /etc/fstab");
    expect_file(fake, "/etc/fstab", "/dev/root / ext4 defaults 0 1\n");
}

static void test_refuses_a_rival_mount(void)
{
    g_autoptr(Fake) fake = node_that_mounts();

    fake_write(fake, "/etc/fstab", "z:/z /my\\040data nfs defaults 0 0\n");
    expect_stage(fake, stage_mounts, NFS("a:/x"),
                 "FAILED: /etc/fstab already has a mount at /my data, of z:/z");
}

static void test_binds_again_what_is_not_the_data_disk(void)
{
    static const char kit[] = SCHEDULER ", " BIND;
    g_autoptr(Fake) fake = node_that_mounts();

    fake_write(fake, "/data/shared/home", "");
    fake_write(fake, "/shared/stray", "");
    fake_write(fake, "/proc/self/mounts",
               "/dev/sdc /data ext4 rw 0 0\n/dev/root /shared ext4 rw 0 0\n");
    expect_stage(fake, stage_mounts, kit, "write /etc/fstab; mount /shared");
    expect_file(fake, "/etc/fstab", "*/data/shared /shared none *noauto*");
}

static void test_exports_only_to_its_own_subnet(void)
{
    static const char kit[] = SCHEDULER ", 'address': '10.9.5.4', " BIND;
    g_autoptr(Fake) fake = fake_new();

    fake_tool(fake, "exportfs", "echo /data/shared");
    fake_tool(fake, "systemctl", "echo active");
    fake_tool(fake, "ip", "");
    expect_stage(fake, stage_exports, kit, "FAILED: cannot tell which subnet 10.9.5.4 is in");
    expect_file(fake, "/etc/exports.d/pitcrew.exports", NULL);
    fake_tool(fake, "ip", "echo '2: eth0    inet 10.9.5.4/22 brd 10.9.7.255 scope global eth0'");
    expect_stage(fake, stage_exports, kit, "*write /etc/exports.d/pitcrew.exports");
    expect_file(fake, "/etc/exports.d/pitcrew.exports", "/data/shared 10.9.4.0/22(*)\n");
}

static void vet_users(Run *run)
{
    JSON_EACH (user, json_at(run->kit, "users")) {
        const char *clash = accounts_clash(run, user);

        if (clash)
            run_fail(run, NULL, NULL, "%s", clash);
    }
}

static void test_no_system_account_gets_sudo(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_tool(fake, "getent",
              "case $1:$3 in\n"
              "passwd:postfix) echo postfix:x:89:89::/:/bin/false ;;\n"
              "group:pitcrew-users) echo pitcrew-users:x:900: ;;\n"
              "*) exit 2 ;;\nesac");
    fake_tool(fake, "sshd", "");
    fake_tool(fake, "systemctl", "");
    expect_stage(fake, stage_keys,
                 "'users': [{'name': 'postfix', 'uid': 2000, 'sudo': true}, "
                 "{'name': 'user1', 'uid': 2001, 'sudo': true}]",
                 "*write /etc/ssh/sshd_config");
    expect_file(fake, "/etc/sudoers.d/pitcrew-users", "\"user1\" ALL=(ALL) NOPASSWD: ALL\n");
}

static void test_people_must_not_clash_with_the_image(void)
{
    static const char *const cases[][2] = {
        {"'name': 'user1', 'uid': 2000", ""},
        {"'name': 'ubuntu', 'uid': 2000", ""},
        {"'name': 'user1', 'uid': 1001",
         "FAILED: user1 should have the UID 1001, which is ubuntu's"},
        {"'name': 'postfix', 'uid': 2000", "FAILED: postfix is one of the image's system accounts"},
        {"'name': 'docker', 'uid': 2000", "FAILED: docker is one of the image's system groups"},
    };
    g_autoptr(Fake) fake = fake_new();

    fake_tool(fake, "getent",
              "case $1:$3 in\n"
              "passwd:ubuntu | passwd:1001) echo ubuntu:x:1001:1001::/home/ubuntu:/bin/sh ;;\n"
              "passwd:postfix) echo postfix:x:89:89::/:/bin/false ;;\n"
              "group:docker) echo docker:x:998: ;;\n"
              "*) exit 2 ;;\nesac");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *kit = g_strdup_printf("'users': [{%s}]", cases[i][0]);

        expect_stage(fake, vet_users, kit, cases[i][1]);
    }

    g_autofree char *revoked = stage_outcome(
        fake, stage_accounts, "'users': [{'name': 'docker', 'uid': 2000, 'revoked': true}]", true);

    g_assert_null(strstr(revoked, "docker"));
}

static void apply_files(Run *run)
{
    files_apply(run, json_at(run->kit, "files"));
}

static void test_keeps_files_in_line(void)
{
    static const char once[] = "'files': [{'path': '/etc/site', 'content': 'x', 'once': true}]";
    g_autoptr(Fake) fake = fake_new();

    expect_stage(fake, apply_files, CONF("a"), "write /etc/slurm/slurm.conf");
    expect_file(fake, SETUP_DIR "/owed/" DEBT_RECONFIGURE, "");
    expect_stage(fake, apply_files, CONF("a"), "");
    expect_stage(fake, apply_files, CONF("b"), "write /etc/slurm/slurm.conf");
    expect_file(fake, "/etc/slurm/slurm.conf.edited", NULL);

    fake_write(fake, "/etc/slurm/slurm.conf", "mine");
    expect_stage(fake, apply_files, CONF("b"),
                 "restore /etc/slurm/slurm.conf (*slurm.conf.edited)");
    expect_file(fake, "/etc/slurm/slurm.conf", "b");
    expect_file(fake, "/etc/slurm/slurm.conf.edited", "mine");

    expect_stage(fake, apply_files, once, "write /etc/site; remove /etc/slurm/slurm.conf");
    fake_write(fake, "/etc/site", "mine");
    expect_stage(fake, apply_files, once, "");
    expect_stage(fake, apply_files, "", "");
    expect_file(fake, "/etc/site", "mine");
}

static void test_versions(void)
{
    g_assert_true(version_matches("24.11.5", "24.11"));
    g_assert_true(version_matches("1:24.11.5-4ubuntu1", "24.11.5"));
    g_assert_true(version_matches("22.05.8", NULL));
    g_assert_false(version_matches("24.11.50", "24.11.5"));
    g_assert_false(version_matches("24.05.1", "24.11"));
    g_assert_false(version_matches("24.11", "24.11.5"));
}

static void test_another_version_is_never_replaced(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_tool(fake, "slurmd", "echo slurm-wlm 22.05.8");
    fake_tool(fake, "dnf", NOTE_CALL);
    expect_stage(fake, stage_slurm, "'slurm': {'version': '24.11'}",
                 "FAILED: the machine has Slurm 22.05.8; expected 24.11");
    fake_tool(fake, "slurmd", "echo slurm-wlm 21.08.5");
    expect_stage(fake, stage_slurm, "",
                 "FAILED: the machine has Slurm 21.08.5; expected 22.05 or later");
    expect_file(fake, "/calls", NULL);
}

static void install_for_compute(Run *run)
{
    install_slurm(run, ARGV("slurmd"));
}

static void test_installs_with_dnf(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_tool(fake, "dnf", "echo \"$https_proxy $*\" >\"$ROOT/calls\"");
    expect_stage(fake, install_for_compute, "'slurm': {'source': 'image'}",
                 "FAILED: the image lacks Slurm");
    expect_file(fake, "/calls", NULL);
    expect_stage(fake, install_for_compute,
                 "'slurm': {'source': 'repository', 'version': '24.11', 'proxy': 'http://p:1',"
                 " 'repository': 'https://r.test/el9', 'repository_key': 'KEY'}",
                 "install Slurm; write /etc/pki/*; write /etc/yum.repos.d/*.repo");
    expect_file(fake, "/etc/yum.repos.d/pitcrew-slurm.repo",
                "*baseurl=https://r.test/el9\n*gpgcheck=1\ngpgkey=file:///etc/pki/*");
    expect_file(fake, "/calls",
                "http://p:1 install -y * munge pmix slurm-24.11* slurm-slurmd-24.11*\n");

    fake_tool(fake, "dnf", "echo \"$*\" >\"$ROOT/calls\"; case $* in list*23.02*) exit 1; esac");
    expect_stage(fake, install_for_compute, "'slurm_release': '24.05'", "install Slurm");
    expect_file(fake, "/calls", "* slurm-slurmd-24.05*\n");
    expect_stage(fake, install_for_compute, "'slurm_release': '23.02'", "install Slurm");
    expect_file(fake, "/calls", "* slurm slurm-slurmd\n");
}

static void test_chooses_apt_names_by_version(void)
{
    g_autoptr(Fake) fake = fake_new();

    fake_write(fake, "/etc/debian_version", "");
    fake_tool(fake, "apt-get", NOTE_CALL);
    fake_tool(
        fake, "apt-cache",
        "case $2 in\n"
        "slurm-client) echo \"$2 | 21.08.5-2 | http://u.test jammy/universe amd64 Packages\" ;;\n"
        "slurm-smd-client) echo \"$2 | 24.11.5-1 | http://r.test stable/main amd64 Packages\" "
        ";;\nesac");
    expect_stage(fake, install_for_compute, "'slurm': {'version': '24.11'}", "install Slurm; *");
    expect_file(fake, "/calls", "* munge slurm-smd-client slurm-smd-slurmd\n");
    expect_stage(fake, install_for_compute, "'slurm': {'version': '21.08'}", "install Slurm; *");
    expect_file(fake, "/calls", "* munge slurm-client slurmd\n");
    expect_stage(fake, install_for_compute, "'slurm_release': '23.02'", "install Slurm; *");
    expect_file(fake, "/calls", "* munge slurm-smd-client slurm-smd-slurmd\n");
    expect_stage(fake, install_for_compute, "'slurm_release': '21.08'", "install Slurm; *");
    expect_file(fake, "/calls", "* munge slurm-client slurmd\n");
    expect_file(fake, "/etc/apt/preferences.d/pitcrew-slurm", "*21.08*Pin-Priority: 999\n");
    expect_stage(fake, install_for_compute, "'slurm': {'version': '25.05'}",
                 "*FAILED: no repository offers Slurm 25.05 | slurm-client | 21.08*");
}

static void test_containers_use_the_local_disk(void)
{
    static const char asked[] = "'slurm': {'containers': true, 'source': 'image'}";
    g_autoptr(Fake) fake = fake_new();

    fake_tool(fake, "enroot", "");
    fake_write(fake, "/proc/self/mounts", "/dev/sdb1 /mnt ext4 rw 0 0\na:/x /nvme nfs rw 0 0\n");
    expect_stage(fake, stage_containers, asked, "make /mnt/enroot; *FAILED: the image lacks Pyxis");
    expect_file(fake, "/etc/enroot/enroot.conf", "*ENROOT_DATA_PATH /mnt/enroot/data-$(id -u)\n*");

    fake_write(fake, "/usr/lib64/slurm/spank_pyxis.so", "");
    expect_stage(fake, stage_containers, asked, "write /etc/slurm/plugstack.conf");
    expect_file(fake, "/etc/slurm/plugstack.conf",
                "*\nrequired /usr/lib64/slurm/spank_pyxis.so\n*");
    expect_stage(fake, stage_containers, "", "write /etc/slurm/plugstack.conf");
    expect_file(fake, "/etc/slurm/plugstack.conf", "");

    fake_write(fake, "/etc/slurm/plugstack.conf", "required /opt/spank_pyxis.so\n");
    expect_stage(fake, stage_containers, asked, "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/setup-stages/blocks-leave-other-lines-alone",
                    test_blocks_leave_other_lines_alone);
    g_test_add_func("/setup-stages/formats-only-a-blank-disk", test_formats_only_a_blank_disk);
    g_test_add_func("/setup-stages/mends-mounts-and-spares-busy-ones",
                    test_mends_mounts_and_spares_busy_ones);
    g_test_add_func("/setup-stages/refuses-a-rival-mount", test_refuses_a_rival_mount);
    g_test_add_func("/setup-stages/binds-again-what-is-not-the-data-disk",
                    test_binds_again_what_is_not_the_data_disk);
    g_test_add_func("/setup-stages/exports-only-to-its-own-subnet",
                    test_exports_only_to_its_own_subnet);
    g_test_add_func("/setup-stages/no-system-account-gets-sudo", test_no_system_account_gets_sudo);
    g_test_add_func("/setup-stages/people-must-not-clash-with-the-image",
                    test_people_must_not_clash_with_the_image);
    g_test_add_func("/setup-stages/keeps-files-in-line", test_keeps_files_in_line);
    g_test_add_func("/setup-stages/versions", test_versions);
    g_test_add_func("/setup-stages/another-version-is-never-replaced",
                    test_another_version_is_never_replaced);
    g_test_add_func("/setup-stages/installs-with-dnf", test_installs_with_dnf);
    g_test_add_func("/setup-stages/chooses-apt-names-by-version",
                    test_chooses_apt_names_by_version);
    g_test_add_func("/setup-stages/containers-use-the-local-disk",
                    test_containers_use_the_local_disk);
    return g_test_run();
}
