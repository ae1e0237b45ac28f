/* Sections, inheritance, and what is refused. */
#include <string.h>

#include "common/each.h"
#include "support/fixture.h"

static const char FAMILY[] = "[parameter Version]\nDefaultValue = 1.10\n"
                             "[Cluster Demo]\n"
                             "[[ NodeArray child ]]  # before its parents\n"
                             "extends = First, second\n"
                             "Host := undefined\n"
                             "[[[cluster-init own:default:$Version]]]\n"
                             "[[[CONFIGURATION app]]]\n"
                             "Port = 2\n"
                             "[[[volume Boot]]]\n"
                             "Size = 64\n"
                             "[[node first]]\n"
                             "Abstract = true\n"
                             "A = first\nB = first\n"
                             "[[[cluster-init first:default]]]\n"
                             "[[node second]]\n"
                             "B = second\n"
                             "[[node defaults]]\n"
                             "A = usual\nB = usual\nC = usual\nHost = usual\n"
                             "[[[configuration]]]\n"
                             "app.port = 1\napp.name = x\n"
                             "[[[cluster-init usual:default]]]\n"
                             "[[[volume boot]]]\n"
                             "SSD = true\n";

static void test_inheritance(void)
{
    g_autoptr(Template) template = fixture_read(FAMILY, NULL);
    const Block *child = fixture_node(template, "child");
    const Block *settings = block_find(child, "configuration", NULL);
    g_autoptr(GString) projects = g_string_new(NULL);

    g_assert_null(fixture_node(template, "first"));
    g_assert_null(fixture_node(template, "defaults"));
    fixture_assert(fixture_node(template, "second"), "A", "\"usual\"");
    fixture_assert(child, "A", "\"first\""); /* the second parent has it only from the defaults */
    fixture_assert(child, "B", "\"second\"");
    fixture_assert(child, "C", "\"usual\"");
    fixture_assert(child, "Host", "undefined");
    fixture_assert(child, "Abstract", "undefined");
    fixture_assert(settings, "app.port", "2");
    fixture_assert(settings, "app.name", "\"x\"");
    fixture_assert(block_find(fixture_node(template, "second"), "configuration", NULL), "app.port",
                   "1");
    fixture_assert(block_find(child, "volume", "boot"), "Size", "64");
    fixture_assert(block_find(child, "volume", "boot"), "SSD", "true");
    EACH (const Block, block, child->blocks) {
        if (strcmp(block->type, "cluster-init") == 0)
            g_string_append_printf(projects, "%s ", block->name);
    }
    g_assert_cmpstr(projects->str, ==, "usual:default first:default own:default:1.10 ");
}

static void test_images(void)
{
    static const char *const CASES[][2] = {
        {"ImageName = alias", "alias"},
        {"ImageName = alias\nImageId = /id", "/id"},
        {"ImageName = alias\nImageId = $Unset", "alias"},
        {"Azure.Publisher = p\nAzure.Offer = o\nAzure.Sku = 7.60", "p:o:7.60:latest"},
        {"Azure.Publisher = p\nAzure.Offer = o\nAzure.Sku = s\nAzure.ImageVersion = 1", "p:o:s:1"},
        {"Azure.Publisher = p", NULL},
        {"ImageName = \"\"", NULL},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strconcat("[cluster c]\n[[node n]]\n", CASES[i][0], NULL);
        g_autoptr(Template) template = fixture_read(text, NULL);
        g_autofree char *image = node_image(fixture_node(template, "n"));

        g_assert_cmpstr(image, ==, CASES[i][1]);
    }
}

static void test_syntax_errors(void)
{
    static const char *const CASES[][2] = {
        {"[[nodearray hpc]", "2 \"[\" and 1 \"]\""},
        {"[[nodearray hpc", "2 \"[\" and 0 \"]\""},
        {"[[node a]] b", "not a section's heading"},
        {"[[]]", "not a section's heading"},
        {"[[[[volume a]]]]", "level 4 has none of level 3"},
        {"MachineType Standard_F2", "neither a setting nor a heading"},
        {"= 1", "neither a setting nor a heading"},
        {"A = \"open", "never closed"},
        {"A = '''open\n\nB = 1", "never closed"},
        {"A = '''open\nB = '''x'''", "seems to close on line 6"},
        {"A = ${B", "never closed"},
        {"A = ${}", "lacks a value"},
        {"A = ${ifThenElse(B, 1)}", "lacks a \",\""},
        {"A = ${size(B}", "lacks a \")\""},
        {"A = ${B C}", "left over"},
        {"A := 1 +", "lacks a value"},
        {"A := 1.2.3", "malformed number"},
        {"A := false && (1", "lacks a \")\""},
        {"A := noSuchFunction() + [a", "lacks a \"=\""},
        {"Extends = m", "there is no node \"m\""},
        {"Extends = N", "cycle"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text =
            g_strconcat("[cluster c]\nAbout = '''two\nlines'''\n[[node n]]\n", CASES[i][0], NULL);

        fixture_assert_refused(text, 5, CASES[i][1]);
    }
    fixture_assert_refused("", 1, "no [cluster NAME]");
    fixture_assert_refused("\nA = 1\n", 2, "before any section");
    fixture_assert_refused("[cluster c]\n[parameter Unused]\nDefaultValue := (", 3, "lacks");
}

static void test_cycles(void)
{
    fixture_assert_refused("[cluster c]\n[[node a]]\nExtends = b\n[[node b]]\nExtends = c\n"
                           "[[node c]]\nAbstract = true\nExtends = a\n",
                           8, "cycle: c extends a");
    fixture_assert_refused("[cluster c]\nX = $A\n[parameter A]\nDefaultValue = $B\n"
                           "[parameter B]\nDefaultValue = x$A\n",
                           6, "parameter A depends on itself");
}

/* `step` may use its number as %1$d and the next as %2$d. */
static char *repeat(const char *start, const char *step, int count, const char *end)
{
    GString *text = g_string_new(start);

    for (int i = 0; i < count; i++)
        g_string_append_printf(text, step, i, i + 1);
    return g_string_free(g_string_append(text, end), FALSE);
}

static void test_runaways(void)
{
    static const struct {
        const char *start, *step;
        int count;
        const char *end, *words;
    } CASES[] = {
        {"", "[", 100000, "a", "nested more than 16"},
        {"[cluster c]\nX := ", "(", 100000, "", "nested more than 100"},
        {"[cluster c]\nX := ", "!", 100000, "", "nested more than 100"},
        {"[cluster c]\nX = ", "${", 100000, "", "nested more than 100"},
        {"[cluster c]\nX := ", "[a=", 100000, "", "nested more than 100"},
        {"[cluster c]\nX := ", "A?1:", 100000, "", "nested more than 100"},
        {"[cluster c]\n", "[[node n%1$d]]\nExtends = n%2$d\n", 5000, "[[node n5000]]", "than 64"},
        {"[cluster c]\n[[node n0]]\n", "[[node n%2$d]]\nExtends = n%1$d\n", 5000, "", "than 64"},
        {"[cluster c]\n", "[[node n%1$d]]\n", 30000, "", "more than 20000 sections"},
        {"[cluster c]\nX = $P0\n", "[parameter P%1$d]\nDefaultValue = $P%2$d\n", 5000, "",
         "nested more than 100"},
        {"[cluster c]\nX = $P0\n", "[parameter P%1$d]\nDefaultValue = $P%2$d$P%2$d\n", 60,
         "[parameter P60]\nDefaultValue = ha", "larger than 1 MiB"},
        {"[cluster c]\nX = $P0\n", "[parameter P%1$d]\nDefaultValue = $P%2$d, $P%2$d\n", 60, "",
         "larger than 1 MiB"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = repeat(CASES[i].start, CASES[i].step, CASES[i].count, CASES[i].end);

        fixture_assert_refused(text, 0, CASES[i].words);
    }
    g_autofree char *wide = repeat("[cluster c]\n[[node defaults]]\n", "K%1$d = 1\n", 2000, "");
    g_autofree char *many = repeat(wide, "[[node n%1$d]]\n", 2000, "");

    fixture_assert_refused(many, 0, "expands to more than 64 MiB");
}

static void test_long_but_fair(void)
{
    g_autofree char *sum = repeat("[cluster c]\n[[node n]]\nX := 0", "+1", 20000, "");
    g_autofree char *diamonds = repeat("[cluster c]\n[[node n0]]\nX = 1\n",
                                       "[[node n%2$d]]\nExtends = n%1$d, n%1$d\n", 60, "");
    g_autoptr(Template) first = fixture_read(sum, NULL);
    g_autoptr(Template) second = fixture_read(diamonds, NULL);

    fixture_assert(fixture_node(first, "n"), "X", "20000");
    fixture_assert(fixture_node(second, "n60"), "X", "1");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/template/structure/inheritance", test_inheritance);
    g_test_add_func("/template/structure/images", test_images);
    g_test_add_func("/template/structure/syntax-errors", test_syntax_errors);
    g_test_add_func("/template/structure/cycles", test_cycles);
    g_test_add_func("/template/structure/runaways", test_runaways);
    g_test_add_func("/template/structure/long-but-fair", test_long_but_fair);
    return g_test_run();
}
