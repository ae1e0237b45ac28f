#include "fixture.h"

#include <string.h>

#include "common/text.h"

Template *fixture_read(const char *text, const char *given)
{
    g_autoptr(Error) err = NULL;
    g_autoptr(json_t) parameters = given ? template_read_parameters(given, "p", &err) : NULL;
    Template *template = err ? NULL : template_read(text, "t.txt", parameters, NULL, &err);

    if (!template)
        g_error("%s\n%s", err->cause, text);
    return template;
}

const Block *fixture_node(const Template *template, const char *name)
{
    const Block *cluster = template->blocks->pdata[0];
    const Block *node = block_find(cluster, "node", name);

    return node ? node : block_find(cluster, "nodearray", name);
}

char *fixture_show(const Block *block, const char *key)
{
    const Attribute *attribute = block_attribute(block, key);

    if (!attribute || !attribute->value)
        return g_strdup(attribute && attribute->problem ? "problem" : "undefined");
    return json_is_real(attribute->value) ? datum_text(attribute->value)
                                          : json_format(attribute->value, false);
}

void fixture_assert(const Block *block, const char *key, const char *wanted)
{
    g_autofree char *shown = fixture_show(block, key);

    g_assert_nonnull(block);
    if (!text_equal(shown, wanted))
        g_error("%s of %s is %s, not %s", key, block->name, shown, wanted);
}

void fixture_assert_refused(const char *text, int line, const char *words)
{
    g_autoptr(Error) err = NULL;
    g_autoptr(Template) template = template_read(text, "t.txt", NULL, NULL, &err);
    g_autofree char *place = line ? g_strdup_printf("t.txt:%d: ", line) : g_strdup("t.txt:");

    if (template)
        g_error("accepted: %.300s", text);
    if (!g_str_has_prefix(err->cause, place) || !strstr(err->cause, words) || !err->remedy)
        g_error("wanted %s…%s, and got: %s", place, words, err->cause);
    g_assert_cmpint(err->kind, ==, ERR_INVALID);
}
