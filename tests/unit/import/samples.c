/* Microsoft's own templates, which are kept outside the project, against the tables in their
 * SOURCES.md. */
#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "support/imported.h"

#define SAMPLES SOURCE_DIR "/../shared/samples/cyclecloud/"

typedef struct {
    const char *template, *parameters;
    const char *nodes; /* name, kind, size, image, InitialCount, MaxCount, MaxCoreCount */
    const char *file;  /* role or pool, kind, size, image, most nodes; NULL if it is refused */
} Sample;

#define U22 "cycle.image.ubuntu22"
#define U20 "cycle.image.ubuntu20"

static const Sample ALL[] = {
    {"slurm-4.0.9.txt", NULL,
     "scheduler node Standard_D4ads_v5 " U22 " - - -\n"
     "scheduler-ha nodearray Standard_D4ads_v5 " U22 " false - -\n"
     "login nodearray Standard_D8as_v4 " U22 " 0 10 -\n"
     "hpc nodearray Standard_F2s_v2 " U22 " - 16 -\n"
     "htc nodearray Standard_F2s_v2 " U22 " - 100 -\n"
     "gpu nodearray Standard_NC24rs_v3 " U22 " - 8 -\n"
     "dynamic nodearray Standard_F2s_v2 " U22 " - - 100\n",
     "scheduler - Standard_D4ads_v5 " U22 " 1\n"
     "login - Standard_D8as_v4 " U22 " 10\n"
     "hpc hpc Standard_F2s_v2 " U22 " 16\n"
     "htc htc Standard_F2s_v2 " U22 " 100\n"
     "gpu gpu Standard_NC24rs_v3 " U22 " 8\n"
     "dynamic htc Standard_F2s_v2 " U22 " 50\n"},
    {"slurm-4.0.9.txt", "workspace-initial-params.json",
     "scheduler node  almalinux8 - - -\n"
     "scheduler-ha nodearray  almalinux8 false - -\n"
     "login nodearray  almalinux8 0 1 -\n"
     "hpc nodearray  almalinux8 - 4 -\n"
     "htc nodearray  almalinux8 - 4 -\n"
     "gpu nodearray Standard_NC24rs_v3 almalinux8 - 4 -\n"
     "dynamic nodearray Standard_D2_v4 almalinux8 - - 100\n",
     "scheduler - TODO almalinux8 1\n"
     "login - TODO almalinux8 1\n"
     "hpc hpc TODO almalinux8 4\n"
     "htc htc TODO almalinux8 4\n"
     "gpu gpu Standard_NC24rs_v3 almalinux8 4\n"
     "dynamic htc Standard_D2_v4 almalinux8 50\n"},
    {"slurm-2.7.2.txt", NULL,
     "scheduler node Standard_E4_v4 almalinux8 - - -\n"
     "scheduler-ha nodearray Standard_E4_v4 almalinux8 false - -\n"
     "login nodearray Standard_D8as_v4 almalinux8 0 - -\n"
     "hpc nodearray Standard_F2s_v2 almalinux8 - - 100\n"
     "htc nodearray Standard_F2s_v2 almalinux8 - - 100\n",
     "scheduler - Standard_E4_v4 almalinux8 1\n"
     "login - Standard_D8as_v4 almalinux8 1\n"
     "hpc hpc Standard_F2s_v2 almalinux8 50\n"
     "htc htc Standard_F2s_v2 almalinux8 50\n"},
    {"slurm-beegfs.txt", NULL,
     "scheduler node Standard_E4_v4 " U20 " - - -\n"
     "hpc nodearray Standard_F2s_v2 " U20 " - - 100\n"
     "htc nodearray Standard_F2s_v2 " U20 " - - 100\n",
     "scheduler - Standard_E4_v4 " U20 " 1\n"
     "hpc hpc Standard_F2s_v2 " U20 " 50\n"
     "htc htc Standard_F2s_v2 " U20 " 50\n"},
    {"OpenOnDemand.txt", NULL, "OOD node Standard_D4ads_v5 cycle.image.ubuntu24 - - -\n"},
    {"OpenOnDemand.txt", "OpenOnDemand.json",
     "OOD node Standard_D4as_v4 cycle.image.ubuntu24 - - -\n"},
};

static char *show_nodes(const json_t *nodes)
{
    static const char *const KEYS[] = {"name",          "kind",      "size",          "image",
                                       "initial_count", "max_count", "max_core_count"};
    GString *table = g_string_new(NULL);

    JSON_EACH (node, nodes) {
        for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++) {
            g_autofree char *text = datum_text(json_at(node, KEYS[i]));

            g_string_append_printf(table, "%s%c", text ? text : "-",
                                   i + 1 < G_N_ELEMENTS(KEYS) ? ' ' : '\n');
        }
    }
    return g_string_free(table, FALSE);
}

static void add_row(GString *table, const char *name, const char *kind, const Recipe *recipe,
                    int most)
{
    if (most > 0)
        g_string_append_printf(table, "%s %s %s %s %d\n", name, kind,
                               recipe->size ? recipe->size : "TODO", recipe->image, most);
}

static char *show_file(const Spec *spec)
{
    GString *table = g_string_new(NULL);

    add_row(table, "scheduler", "-", &spec->managed->scheduler, 1);
    add_row(table, "login", "-", &spec->managed->login, spec->managed->login_max);
    EACH (const PoolSpec, pool, spec->pools)
        add_row(table, pool->name, POOL_KIND_NAMES[pool->managed->kind], &pool->managed->recipe,
                pool->managed->scale.max);
    return g_string_free(table, FALSE);
}

static void assert_table(const char *got, const char *wanted, bool any_case)
{
    if (!got || !wanted || !any_case || g_ascii_strcasecmp(got, wanted) != 0)
        g_assert_cmpstr(got, ==, wanted);
}

static void check(const Sample *sample, const char *text, const char *given, bool any_case)
{
    g_auto(Imported) imported = imported_from(text, given);
    g_autofree char *nodes = show_nodes(imported.nodes);
    g_autofree char *file = imported.spec ? show_file(imported.spec) : NULL;

    assert_table(nodes, sample->nodes, any_case);
    assert_table(file, sample->file, any_case);
    g_assert_true(file || strstr(imported.refusal->cause, "is not a Slurm cluster"));
}

static char *read_sample(const char *name)
{
    g_autofree char *path = g_strconcat(SAMPLES, name, NULL);

    return name ? text_with(path, NULL, NULL) : NULL;
}

static void test_samples(void)
{
    if (!g_file_test(SAMPLES, G_FILE_TEST_IS_DIR)) {
        g_test_skip("there is no ../shared/samples/cyclecloud");
        return;
    }
    for (const Sample *sample = ALL; sample < ALL + G_N_ELEMENTS(ALL); sample++) {
        g_autofree char *text = read_sample(sample->template);
        g_autofree char *given = read_sample(sample->parameters);
        g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
        g_autofree char *crlf = g_strjoinv("\r\n", lines);
        g_autofree char *windows = g_strconcat("\ufeff", crlf, NULL);
        g_autofree char *upper = g_ascii_strup(text, -1);
        g_autofree char *lower = g_ascii_strdown(text, -1);

        check(sample, text, given, false);
        check(sample, windows, given, false);
        check(sample, upper, given, true);
        check(sample, lower, given, true);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/import/samples/give-their-values", test_samples);
    return g_test_run();
}
