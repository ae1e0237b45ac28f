/* The checks, with their options and their readers of /proc, systemd, the journal and package
 * lists. The input is a line of nhc.conf, or none for the built-in checks. After it, between form
 * feeds, is what the files and programs say, in the order in which they are asked. */
#include <unistd.h>

#include "agent/facts.h"
#include "agent/nhc_check.h"
#include "agent/packages.h"
#include "fuzz/fuzz.h"

static char **answers; /* NULL while another target runs */
static unsigned asked;

static const char *next_answer(void)
{
    return answers[asked++ % g_strv_length(answers)];
}

/* The linker sends the agent's reads and runs here instead. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
char *__real_node_read(const Node *node, const char *path, Error **err);
char *__wrap_node_read(const Node *node, const char *path, Error **err);
Outcome *__wrap_process_run(const Command *command);

char *__wrap_node_read(const Node *node, const char *path, Error **err)
{
    return answers ? g_strdup(next_answer()) : __real_node_read(node, path, err);
}

Outcome *__wrap_process_run(const Command *command G_GNUC_UNUSED)
{
    Outcome *outcome = g_new(Outcome, 1);

    g_assert_nonnull(answers);
    *outcome = (Outcome){.out = g_string_new(next_answer()), .err = g_string_new(NULL)};
    return outcome;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Consumes it, and says whether it is a pass. */
static bool expect_verdict(Verdict found)
{
    g_assert_nonnull(found.detail);
    expect_line(found.detail);
    g_assert_cmpint(g_utf8_strlen(found.detail, -1), <=, CHECK_DETAIL_CHARS);
    g_free(found.detail);
    g_free(found.cursor);
    return found.status == CHECK_PASS;
}

static bool try_nhc_line(const CheckInput *input, const char *text)
{
    const NhcCheck *check = nhc_check_find(text);

    /* These keep state in files. */
    if (!check || check->weight == NHC_DEEP || check->run == nhc_ib_flapping)
        return false;

    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    Verdict gpus = {0};
    NhcCall call = {input,          &(NhcLine){0},   words + 1, (int)g_strv_length(words) - 1,
                    check->variant, NODE_TIMEOUT_MS, &gpus};

    optind = 0;
    Verdict found = check->run(&call);
    g_autofree char *problem = call.problem;

    g_free(gpus.detail);
    if (!problem && !call.for_site)
        return expect_verdict(found);
    g_free(found.detail);
    g_free(found.cursor);
    return false;
}

static bool try_built_in(CheckInput input)
{
    static CheckFn *const checks[] = {check_systemd,   check_boot_errors, check_cloud_init,
                                      check_time_sync, check_services,    check_kernel,
                                      check_cpu,       check_memory};
    g_autoptr(Boot) boot = boot_read(input.node);
    unsigned first = asked;
    Error *err = NULL;
    bool passed = false;

    input.boot = boot;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        asked = first;
        passed |= expect_verdict(checks[i](&input));
    }
    asked = first;

    json_t *facts = facts_read(input.node, NULL);
    g_autofree char *version = facts_slurm_version(input.node);

    if (facts)
        expect_json(facts);
    expect_line(version);
    asked = first;

    g_autoptr(GPtrArray) packages = packages_since(input.node, 0, &err);

    expect_outcome(packages, &err);
    return passed;
}

bool fuzz_node_checks(Input input)
{
    g_auto(GStrv) parts = g_strsplit(input.text, "\f", -1);

    if (g_strv_length(parts) < 2 || !g_utf8_validate(parts[0], -1, NULL))
        return false;
    answers = parts + 1;
    asked = 0;

    /* One in two has rpm's database, and the other dpkg's log. */
    Node node = {input.length % 2 ? FUZZ_DIR "/node" : FUZZ_DIR "/rpm-node", NULL, NODE_TIMEOUT_MS};
    CheckInput given = {&node, &(Boot){"running"}, &(CheckSettings){.kernel = "6.*"},
                        "Standard_ND96isr_H100_v5"};
    bool passed = *parts[0] ? try_nhc_line(&given, parts[0]) : try_built_in(given);

    answers = NULL;
    return passed;
}
