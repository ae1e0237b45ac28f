/* A CycleCloud template, with its parameters after a form feed. What is imported from it is a file
 * that `pitcrew validate` accepts. */
#include "fuzz/fuzz.h"
#include "import/import.h"
#include "spec/definition.h"

static void try_import(const Template *template, const Block *cluster)
{
    Error *err = NULL;
    g_autofree char *name = import_name(cluster->name);
    g_autoptr(json_t) result =
        import_cluster(template, cluster, (ImportOptions){"t.txt", name}, &err);

    expect_json(import_describe(cluster));
    if (!expect_outcome(result, &err))
        return;

    const char *text = json_text_at(result, "text");
    g_autoptr(Spec) spec = definition_preview((SpecFile){text, "/lab.yaml"}, NULL, &err);

    if (!spec)
        g_error("the imported file is not valid: %s\n%s", err->cause, text);
}

bool fuzz_template(Input input)
{
    Error *err = NULL;
    g_auto(GStrv) halves = input_halves(input);
    g_autoptr(json_t) given = template_read_parameters(halves[1] ? halves[1] : "{}", "p", &err);

    if (!expect_outcome(given, &err))
        return false;

    g_autoptr(Template) template = template_read(halves[0], "t.txt", given, NULL, &err);

    if (!expect_outcome(template, &err))
        return false;

    const Block *cluster = import_choose(template, NULL, &err);

    if (expect_outcome(cluster, &err))
        try_import(template, cluster);
    return true;
}
