/* Inputs that are larger than a fuzzer makes, and whose cost could grow faster than their size. */
#include "agent/capture.h"
#include "agent/explain.h"
#include "agent/nhc_check.h"
#include "agent/nhc_conf.h"
#include "common/file.h"
#include "fuzz/fuzz.h"
#include "project/ini.h"
#include "spec/definition.h"

/* Each "%d" of the middle, of which there may be one, is its number. */
static char *repeated(const char *head, const char *middle, int count, const char *tail)
{
    GString *text = g_string_new(head);
    bool numbered = strchr(middle, '%');

    for (int i = 0; i < count; i++) {
        if (numbered)
            g_string_append_printf(text, middle, i);
        else
            g_string_append(text, middle);
    }
    return g_string_free(g_string_append(text, tail), FALSE);
}

static const char *path_of(const char *text)
{
    return input_path((Input){text, strlen(text)});
}

static void expect_cause(Error *err, const char *words)
{
    g_assert_nonnull(err);
    if (!strstr(err->cause, words))
        g_error("\"%s\" does not say \"%s\"", err->cause, words);
    error_free(err);
}

static void test_json_depth(void)
{
    g_autofree char *closing = g_strnfill(2048, ']');
    g_autofree char *deepest = repeated("", "[", 2048, closing);
    g_autofree char *deeper = g_strconcat("[", deepest, "]", NULL);
    Error *err = NULL;

    expect_json(json_parse(deepest, strlen(deepest), "it", NULL));
    g_assert_null(json_parse(deeper, strlen(deeper), "it", &err));
    expect_cause(err, "maximum parsing depth");
}

static void test_ini(void)
{
    g_autofree char *section = repeated("[", "s", 257, "]\na = 1\n");
    g_autofree char *lines =
        repeated("[s]\na = 1\n", " x\n", 5000, "b = 2\n y\n[t]\nc =\u00a03\n z");
    g_autoptr(GHashTable) values = ini_parse(lines, "p", NULL);
    Error *err = NULL;

    g_assert_cmpuint(strlen(g_hash_table_lookup(values, "s/a")), ==, 1 + 2 * 5000);
    g_assert_cmpstr(g_hash_table_lookup(values, "s/b"), ==, "2\ny");
    g_assert_cmpstr(g_hash_table_lookup(values, "t/c"), ==, "3\nz");
    g_assert_null(ini_parse(section, "p", &err));
    expect_cause(err, "p:1: cannot read this line: its name is longer than 256 bytes");
}

static void test_named_files(void)
{
    g_autofree char *text =
        repeated("pools:\n", "- {name: p%d, cloud_init_file: a.large}\n", 17, "");
    Error *err = NULL;

    g_assert_null(definition_read((SpecFile){text, "/c"}, (SpecFile){0}, &err));
    expect_cause(err, "/c:18:32: pools.cloud_init_file: the files that are named come to more");
}

static void test_ranges(void)
{
    g_autofree char *seed =
        file_read_text(FUZZ_DIR "/inputs/cluster_file/managed.yaml", SPEC_MAX_BYTES, NULL);
    g_auto(GStrv) halves = g_strsplit(seed, "lab-hpc-2\n", 2);
    g_autofree char *ranges = repeated("[", "\"n[1-200000]\", ", 1000, "]\n");
    g_autofree char *text = g_strjoinv(ranges, halves);
    Error *err = NULL;

    g_assert_null(definition_read((SpecFile){text, "/c"}, (SpecFile){0}, &err));
    expect_cause(err, "come to more than 1000000 names");
}

static void test_lines(void)
{
    g_autofree char *text = g_strnfill(CAPTURE_MOST_LINES + 1, '\n');
    Error *err = NULL;

    g_assert_null(capture_read(path_of(text), EXPLAIN_MAX_BYTES, &err));
    expect_cause(err, "has more than 5000000 lines");
}

/* Frees the text. */
static json_t *explained(char *text)
{
    Expected expected = expected_of(&(CheckSettings){0}, NULL);
    json_t *result = explain(text, &expected);

    g_free(text);
    return result;
}

static void expect_verdict(char *text, const char *verdict)
{
    g_autoptr(json_t) result = explained(text);

    g_assert_cmpstr(json_text_at(result, "verdict"), ==, verdict);
}

static void test_smi_names(void)
{
    const char *xml = "<nvidia_smi_log><gpu id=\"0\"><hw_slowdown>No</hw_slowdown><";

    expect_verdict(repeated(xml, "a", 200, "/></gpu></nvidia_smi_log>"), "healthy");
    expect_verdict(repeated(xml, "a", 201, "/></gpu></nvidia_smi_log>"), "unknown");
    expect_verdict(repeated("gpu_", "a_", 80, "hw_slowdown\nNo\n"), "healthy");
    expect_verdict(repeated("gpu_", "a_", 100, "hw_slowdown\nNo\n"), "unknown");
    /* A field counts whatever stands above it. */
    expect_verdict(repeated("", "a", 1000, "\nHW Slowdown : Active\n"), "hardware");
}

static void test_xid_flood(void)
{
    GString *log = g_string_new(NULL);

    for (int i = 0; i < 300; i++)
        g_string_append_printf(log, "[%d.0] NVRM: Xid (PCI:0001:00:00): %d, a\n", 1000 * i,
                               1000 + i);
    g_string_append(log, "[900000.0] NVRM: Xid (PCI:0001:00:00): 79, a\n");

    g_autoptr(json_t) result = explained(g_string_free(log, FALSE));

    g_assert_cmpstr(json_text_at(result, "action"), ==, "reboot");
}

static bool is_refused(const char *pattern)
{
    NhcCall call = {0};

    nhc_matches(&call, pattern, "hpc-1");

    g_autofree char *problem = call.problem;

    return problem && strstr(problem, "repetitions written out");
}

static void test_nhc_patterns(void)
{
    g_autofree char *brackets = repeated("/", "(", 100000, "/");
    g_autofree char *globs = repeated("", "*(", 9, "a)))))))))");

    g_assert_true(is_refused("/a{999}{999}{999}/"));
    g_assert_true(is_refused("/((a{1,99}b){,99}){99,}/"));
    g_assert_true(is_refused("/a++++++++++++++++++++++++++++++++/"));
    g_assert_true(is_refused(brackets));
    g_assert_true(is_refused(globs));
    g_assert_false(is_refused("/^([0-9]{1,3}\\.){3}[0-9]{1,3}( +[[:alpha:](]+\\(){1,9}.{80}$/"));
}

/* Whether the last line, a command, could run without bash. Frees the text. */
static bool has_environment(char *text)
{
    Node node = {.root = FUZZ_DIR "/node", .timeout_ms = HOUR_MS};
    g_autoptr(NhcConf) conf = nhc_conf_read(&node, path_of(text), NULL);
    const NhcLine *last = conf->lines->pdata[conf->lines->len - 1];

    g_free(text);
    g_assert_nonnull(last->check);
    return last->env;
}

static void test_nhc_environment(void)
{
    const char *command = "* || check_cmd_status true\n";
    g_autofree char *large = repeated("* || V=", "v", 8000, "\n");

    g_assert_true(has_environment(repeated("", "* || export A%d=1\n", 150, command)));
    g_assert_false(has_environment(repeated("", "* || export A%d=1\n", 250, command)));
    g_assert_true(has_environment(repeated(large, "* || export A%d=$V\n", 4, command)));
    g_assert_false(has_environment(repeated(large, "* || export A%d=$V\n", 5, command)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/limits/json-nests-2048-deep", test_json_depth);
    g_test_add_func("/limits/project-ini", test_ini);
    g_test_add_func("/limits/files-that-a-cluster-file-names", test_named_files);
    g_test_add_func("/limits/ranges-in-a-cluster-file", test_ranges);
    g_test_add_func("/limits/lines-of-a-saved-log", test_lines);
    g_test_add_func("/limits/names-in-nvidia-smi", test_smi_names);
    g_test_add_func("/limits/a-flood-of-xids-hides-no-worse-one", test_xid_flood);
    g_test_add_func("/limits/nhc-patterns", test_nhc_patterns);
    g_test_add_func("/limits/nhc-environment", test_nhc_environment);
    return g_test_run();
}
