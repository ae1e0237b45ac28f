/* Both kinds of cluster file, with the site's defaults after a form feed; and a definition as the
 * API takes it. Whatever is accepted can be written out and read back unchanged. */
#include "fuzz/fuzz.h"
#include "spec/definition.h"

#define PATH "/etc/pitcrew/lab.yaml"

static void expect_stable(const json_t *definition)
{
    g_autoptr(Error) err = NULL;
    g_autofree char *yaml = definition_to_yaml(definition, NULL);
    g_autoptr(json_t) again = definition_read((SpecFile){yaml, PATH}, (SpecFile){0}, &err);
    g_autoptr(json_t) empty = json_object();

    if (!json_equal(definition, again))
        g_error("this does not read back the same: %s\n%s", err ? err->cause : "", yaml);
    g_strfreev(definition_diff(empty, definition));
}

static bool try_file(SpecFile file, SpecFile defaults)
{
    Error *err = NULL;
    g_autoptr(Spec) preview = definition_preview(file, NULL, &err);
    bool accepted = expect_outcome(preview, &err);
    g_autoptr(Spec) spec = spec_parse(file.text, file.path, &err);

    accepted |= expect_outcome(spec, &err);

    g_autoptr(json_t) definition = definition_read(file, defaults, &err);

    if (!expect_outcome(definition, &err))
        return accepted;
    expect_stable(definition);
    return true;
}

static bool try_definition(const json_t *given)
{
    Error *err = NULL;
    g_autoptr(json_t) definition = definition_tidy(given, &err);

    if (!expect_outcome(definition, &err))
        return false;
    expect_stable(definition);
    return true;
}

bool fuzz_cluster_file(Input input)
{
    g_auto(GStrv) halves = input_halves(input);
    g_autoptr(json_t) json = json_parse(input.text, input.length, "it", NULL);

    if (json)
        return try_definition(json);
    return try_file((SpecFile){halves[0], PATH}, (SpecFile){halves[1], "/home/defaults.yaml"});
}
