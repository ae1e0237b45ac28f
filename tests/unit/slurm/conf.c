#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/process.h"
#include "common/text.h"
#include "slurm/conf.h"
#include "slurm/conf_lines.h"
#include "slurm/power.h"

typedef struct {
    const char *hpc, *gpu; /* host ranges; NULL for no such pool */
    const char *extra, *prolog;
    PartitionSpec *partition;
    AccountingKind accounting;
    const json_t *earlier;
    const char *empty; /* nodes and partitions, with commas */
} Case;

static json_t *make(Case with)
{
    g_auto(GStrv) hpc = hostlist_expand(with.hpc ? with.hpc : "lab-hpc-[1-4]", NULL);
    g_auto(GStrv) gpu = with.gpu ? hostlist_expand(with.gpu, NULL) : NULL;
    g_auto(GStrv) empty = g_strsplit(with.empty ? with.empty : "", ",", -1);
    g_autoptr(GPtrArray) partitions = g_ptr_array_new();
    ConfPool pools[] = {{"hpc", hpc, {"Standard_HB120rs_v3", NULL, 120, 1, 466944}, true},
                        {"gpu", gpu, {"Standard_NC48ads_A100_v4", NULL, 48, 2, 4096, 2}}};
    SlurmSpec settings = {.extra = (char *)with.extra,
                          .prolog = (char *)with.prolog,
                          .partitions = partitions,
                          .accounting = with.accounting};

    if (with.partition)
        g_ptr_array_add(partitions, with.partition);
    g_assert_true(conf_check(&settings, NULL));
    return conf_make(&(ConfInput){"lab",
                                  "lab-scheduler",
                                  NULL,
                                  pools,
                                  gpu ? 2 : 1,
                                  &settings,
                                  {.slurm_poll_ms = 5000, .boot_timeout_ms = 20 * MINUTE_MS},
                                  with.earlier,
                                  empty,
                                  empty});
}

static bool has_line(const json_t *conf, const char *file, const char *line)
{
    g_autofree char *path = g_build_filename(CONF_FOLDER, file, NULL);
    g_auto(GStrv) lines = g_strsplit(conf_file(conf, path), "\n", -1);

    return text_listed(lines, line);
}

static bool mentions(const json_t *conf, const char *text)
{
    return strstr(conf_file(conf, CONF_MAIN), text) != NULL;
}

static void test_nodes_follow_from_sizes(void)
{
    g_autoptr(json_t) conf = make((Case){.gpu = "lab-gpu-[1-2]"});

    g_assert_true(has_line(conf, "slurm.conf",
                           "NodeName=lab-hpc-[1-4] State=CLOUD CPUs=120 ThreadsPerCore=1 "
                           "RealMemory=443599 Features=hpc"));
    g_assert_true(has_line(conf, "slurm.conf",
                           "NodeName=lab-gpu-[1-2] State=CLOUD CPUs=48 ThreadsPerCore=2 "
                           "RealMemory=3072 Features=gpu Gres=gpu:2"));
    g_assert_true(has_line(conf, "slurm.conf",
                           "PartitionName=hpc Nodes=lab-hpc-[1-4] Default=YES DefMemPerCPU=3696"));
    g_assert_true(has_line(conf, "slurm.conf",
                           "PartitionName=all Nodes=lab-gpu-[1-2],lab-hpc-[1-4] DefMemPerCPU=64"));
    g_assert_true(
        has_line(conf, "gres.conf", "NodeName=lab-gpu-[1-2] Name=gpu File=/dev/nvidia[0,1]"));
    g_assert_true(has_line(conf, "topology.conf", "SwitchName=pool_hpc Nodes=lab-hpc-[1-4]"));
    g_assert_true(
        has_line(conf, "topology.conf", "SwitchName=ethernet Switches=pool_hpc,pool_gpu"));
}

static void test_power_saving_spares_every_node(void)
{
    g_autoptr(json_t) before = make((Case){.gpu = "lab-gpu-1"});
    g_autoptr(json_t) conf = make((Case){.earlier = before});
    g_auto(GStrv) lines = g_strsplit(conf_file(conf, CONF_MAIN), "\n", -1);
    Power *power = power_new();

    for (char **line = lines; *line; line++)
        power_read_line(power, *line);
    g_assert_true(power_is_on(power));
    g_assert_true(power_spares(power, &(Node){.name = "lab-hpc-4"}));
    g_assert_true(power_spares(power, &(Node){.name = "lab-gpu-1"}));
    g_assert_false(power_spares(power, &(Node){.name = "lab-hpc-5"}));
    power_free(power);
}

static void test_extra_lines_override(void)
{
    g_autoptr(json_t) usual = make((Case){.accounting = ACCOUNTING_LOCAL});
    g_autoptr(json_t) conf = make((Case){
        .accounting = ACCOUNTING_LOCAL,
        .extra = "proctracktype = proctrack/linuxproc # no cgroups\nCgroupPlugin=cgroup/v1 "
                 "ConstrainCores=no\nSlurmctldParameters=\\\nenable_stepmgr\nDefMemPerCPU=10"});

    g_assert_true(has_line(usual, "slurm.conf", "ProctrackType=proctrack/cgroup"));
    g_assert_true(has_line(usual, "slurm.conf", "JobAcctGatherType=jobacct_gather/cgroup"));
    g_assert_true(has_line(conf, "slurm.conf", "proctracktype=proctrack/linuxproc"));
    g_assert_false(mentions(conf, "ProctrackType"));
    g_assert_true(has_line(conf, "slurm.conf", "JobAcctGatherType=jobacct_gather/linux"));
    g_assert_true(has_line(conf, "slurm.conf", "SlurmctldParameters=cloud_dns,enable_stepmgr"));
    g_assert_true(has_line(conf, "slurm.conf", "PartitionName=all Nodes=lab-hpc-[1-4]"));
    g_assert_false(mentions(conf, "CgroupPlugin"));
    g_assert_true(has_line(conf, "cgroup.conf", "CgroupPlugin=cgroup/v1"));
    g_assert_false(has_line(conf, "cgroup.conf", "ConstrainCores=yes"));
    g_assert_cmpstr(conf_harmful_change(usual, conf), ==, "ProctrackType");
}

static void test_restarts_only_when_needed(void)
{
    g_autoptr(json_t) usual = make((Case){0});
    const struct {
        Case with;
        bool restarts;
    } cases[] = {
        {{.extra = "MinJobAge=600"}, false},
        {{.partition = &(PartitionSpec){"short", .nodes = "lab-hpc-1"}}, false},
        {{.hpc = "lab-hpc-[1-5]"}, true},
        {{.extra = "PriorityType=priority/multifactor"}, true},
        {{.prolog = "#!/bin/sh\n"}, true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) conf = make(cases[i].with);

        g_assert_cmpint(!json_equal(json_at(usual, "restart_key"), json_at(conf, "restart_key")),
                        ==, cases[i].restarts);
        g_assert_null(conf_harmful_change(usual, conf));
    }
}

static void test_leaving_takes_two_steps(void)
{
    PartitionSpec last = {"last", .nodes = "lab-hpc-4"};
    g_autoptr(json_t) first = make((Case){.partition = &last});
    /* What was seen empty while it was still open proves nothing. */
    g_autoptr(json_t) second = make(
        (Case){"lab-hpc-[1-2]", .partition = &last, .earlier = first, .empty = "lab-hpc-4,last"});
    g_autoptr(json_t) third = make(
        (Case){"lab-hpc-[1-2]", .partition = &last, .earlier = second, .empty = "lab-hpc-4,last"});

    g_assert_true(has_line(second, "slurm.conf", "PartitionName=last State=DRAIN"));
    g_assert_true(mentions(second, "PartitionName=pitcrew-leaving Nodes=lab-hpc-[3-4] Hidden=YES"));
    g_assert_true(mentions(second, "PartitionName=hpc Nodes=lab-hpc-[1-2] "));
    g_assert_false(mentions(third, "PartitionName=last"));
    g_assert_false(mentions(third, "lab-hpc-4"));
    g_assert_true(mentions(third, "NodeName=lab-hpc-3 State=CLOUD CPUs=120"));
    g_assert_false(json_bool_at(json_array_get(json_at(third, "partitions"), 2), "live"));
}

static char **defined_nodes(const json_t *conf)
{
    char **names = NULL;

    JSON_EACH (group, json_at(conf, "nodes")) {
        g_auto(GStrv) more = hostlist_expand(json_text_at(group, "names"), NULL);

        for (char **name = more; *name; name++) {
            g_assert_false(text_listed(names, *name));
            text_append(&names, *name);
        }
    }
    return names;
}

static void test_no_node_vanishes_unseen(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(5);
    g_autoptr(json_t) earlier = make((Case){0});

    for (int round = 0; round < 300; round++) {
        g_autofree char *hpc = g_strdup_printf("lab-hpc-[%d-%d]", g_rand_int_range(rand, 1, 4),
                                               g_rand_int_range(rand, 4, 9));
        g_autofree char *empty = g_strdup_printf("lab-hpc-%d", g_rand_int_range(rand, 1, 9));
        Case with = {hpc, g_rand_boolean(rand) ? "lab-gpu-1" : NULL, .earlier = earlier,
                     .empty = empty};
        json_t *conf = make(with);
        g_autoptr(json_t) again = make((Case){with.hpc, with.gpu, .earlier = conf});
        g_auto(GStrv) before = defined_nodes(earlier), after = defined_nodes(conf);

        for (char **name = before; *name; name++)
            g_assert_true(text_listed(after, *name) || text_equal(*name, empty));
        g_assert_true(json_equal(conf, again));
        row_set_json(&earlier, conf);
    }
}

static void test_refusals(void)
{
    static const char *const CASES[][2] = {
        {"MinJobAge=1\nsuspendtime=300", "slurm.extra, line 2: SuspendTime cannot be set here"},
        {"MinJobAge=1 Epilog=/x", "slurm.extra, line 1: Epilog cannot be set here"},
        {"include /etc/x", "slurm.extra, line 1: Include cannot be set here"},
        {"PartitionName=a Nodes=b", "slurm.extra, line 1: PartitionName cannot be set here"},
        {"\n$ MinJobAge=1", "slurm.extra, line 2: \"$ MinJobAge=1\" is not a setting"},
        {"MailProg=/my mail", "slurm.extra, line 1: \"mail\" is not a setting"},
        {"MailProg=\"/my mail", "slurm.extra, line 1: \"MailProg=\"/my mail\" is not a setting"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Error) err = NULL;

        g_assert_false(conf_check(&(SlurmSpec){.extra = (char *)CASES[i][0]}, &err));
        g_assert_cmpstr(err->cause, ==, CASES[i][1]);
    }
    g_assert_false(conf_check(&(SlurmSpec){.epilog = "echo done\n"}, NULL));
    g_assert_true(conf_check_site_file("PartitionName=a Nodes=b\nPrivateData=jobs,cloud", NULL));
    g_assert_false(conf_check_site_file("PrivateData=jobs", NULL));
    g_assert_true(conf_check_site_file(CONF_SITE_TEMPLATE, NULL));
}

static void test_editing_lines(void)
{
    const char *text = "# ours\nMinJobAge=1 KillWait=2\nMaxArraySize=3 # why\n";
    g_autofree char *replaced = conf_with_line(text, "minjobage=5", NULL);
    g_autofree char *added = conf_with_line(NULL, "KillWait=9", NULL);
    g_autofree char *removed = conf_without_key(text, "MaxArraySize", NULL);
    g_autofree char *after_backslash = conf_with_line("A=b\\", "KillWait=9", NULL);

    g_assert_cmpstr(after_backslash, ==, "A=b\\\n\nKillWait=9\n");
    g_assert_cmpstr(replaced, ==, "# ours\nKillWait=2\nminjobage=5\nMaxArraySize=3 # why\n");
    g_assert_cmpstr(added, ==, "KillWait=9\n");
    g_assert_cmpstr(removed, ==, "# ours\nMinJobAge=1 KillWait=2\n");
    g_assert_null(conf_without_key(text, "Other", NULL));
    g_assert_null(conf_with_line(text, "A=b\\", NULL));
    g_assert_null(conf_with_line(text, "A=b \\ # why", NULL));
}

/* Whatever is accepted, the lines that we write for it set nothing else and swallow no other. */
static void test_extra_stays_in_its_lines(void)
{
    static const char *const BITS[] = {"A", "=",  "=",           " ", "\n", "\\",
                                       "#", "\"", "SuspendTime", "1", "B=2"};
    g_autoptr(GRand) rand = g_rand_new_with_seed(6);
    int accepted = 0;

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new("A=");

        for (int i = g_rand_int_range(rand, 0, 8); i > 0; i--)
            g_string_append(text, BITS[g_rand_int_range(rand, 0, G_N_ELEMENTS(BITS))]);
        if (!conf_check(&(SlurmSpec){.extra = text->str}, NULL) || accepted++ > 600)
            continue;

        g_autoptr(json_t) conf = make((Case){.extra = text->str});
        g_autoptr(GPtrArray) settings = conf_settings(conf_file(conf, CONF_MAIN), "", NULL);

        g_assert_cmpstr(conf_value(settings, "SuspendTime"), ==, "31536000");
        g_assert_cmpstr(conf_value(settings, "Include"), ==, CONF_SITE);
    }
    g_assert_cmpint(accepted, >, 600);
}

static void test_trial_finds_a_broken_script(void)
{
    g_autoptr(json_t) conf = make((Case){.prolog = "#!/bin/sh\nif true; then 'x\n"});
    g_autofree char *trial = conf_trial_script(conf);
    g_autofree char *script = g_strconcat("scontrol() { :; }\n", trial, NULL);
    g_autoptr(Outcome) outcome = process_run(
        &(Command){(const char *[]){"sh", "-c", script, NULL}, .timeout_ms = MINUTE_MS});
    g_autoptr(Error) err = NULL;

    g_assert_false(conf_trial_read(outcome->out->str, &err));
    g_assert_nonnull(strstr(err->cause, "site-prolog"));
}

static void test_own_partitions_take_options(void)
{
    char *options[] = {"MaxTime=60", NULL};
    g_autoptr(json_t) conf = make((Case){.partition = &(PartitionSpec){"hpc", .options = options}});

    g_assert_true(
        has_line(conf, "slurm.conf",
                 "PartitionName=hpc Nodes=lab-hpc-[1-4] Default=YES DefMemPerCPU=3696 MaxTime=60"));
    g_assert_cmpuint(json_array_size(json_at(conf, "partitions")), ==, 2);
}

static void test_survey(void)
{
    g_autoptr(ConfSurvey) good = conf_survey_read("motd\n@survey\nQT0xCg==\n\nhpc,short,\n");
    g_autoptr(ConfSurvey) bad = conf_survey_read("\n@survey\n\nscontrol: error: no key A\t\n?\n");

    g_assert_cmpstr(good->site_text, ==, "A=1\n");
    g_assert_null(good->complaint);
    g_assert_true(text_listed(good->busy_partitions, "short"));
    g_assert_cmpstr(bad->complaint, ==, "no key A");
    g_assert_null(bad->busy_partitions);
    g_assert_null(conf_survey_read("\n@survey\nQT0xCg==\n\nhpc"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/conf/nodes-follow-from-sizes", test_nodes_follow_from_sizes);
    g_test_add_func("/conf/power-saving-spares-every-node", test_power_saving_spares_every_node);
    g_test_add_func("/conf/extra-lines-override", test_extra_lines_override);
    g_test_add_func("/conf/restarts-only-when-needed", test_restarts_only_when_needed);
    g_test_add_func("/conf/leaving-takes-two-steps", test_leaving_takes_two_steps);
    g_test_add_func("/conf/no-node-vanishes-unseen", test_no_node_vanishes_unseen);
    g_test_add_func("/conf/refusals", test_refusals);
    g_test_add_func("/conf/editing-lines", test_editing_lines);
    g_test_add_func("/conf/extra-stays-in-its-lines", test_extra_stays_in_its_lines);
    g_test_add_func("/conf/trial-finds-a-broken-script", test_trial_finds_a_broken_script);
    g_test_add_func("/conf/own-partitions-take-options", test_own_partitions_take_options);
    g_test_add_func("/conf/survey", test_survey);
    return g_test_run();
}
