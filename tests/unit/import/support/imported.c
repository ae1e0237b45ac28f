#include "imported.h"

#include <string.h>

#include "common/file.h"
#include "spec/definition.h"

Imported imported_from(const char *text, const char *given)
{
    Imported imported = {0};
    Error **err = &imported.refusal;
    g_autoptr(json_t) parameters = template_read_parameters(given ? given : "{}", "p", err);
    g_autoptr(Template) template =
        parameters ? template_read(text, "t.txt", parameters, NULL, err) : NULL;
    const Block *cluster = template ? import_choose(template, NULL, err) : NULL;

    if (!cluster)
        return imported;

    g_autofree char *name = import_name(cluster->name);

    imported.nodes = import_describe(cluster);
    imported.result = import_cluster(template, cluster, (ImportOptions){"t.txt", name}, err);
    if (imported.result)
        imported.spec = definition_preview(
            (SpecFile){json_text_at(imported.result, "text"), "/cluster.yaml"}, NULL, err);
    return imported;
}

void imported_clear(Imported *imported)
{
    json_decref(imported->nodes);
    json_decref(imported->result);
    spec_free(imported->spec);
    error_free(imported->refusal);
}

char *text_with(const char *path, const char *old, const char *new)
{
    g_autofree char *text = file_read_text(path, TEMPLATE_MAX_BYTES, NULL);

    g_assert_nonnull(text);
    if (!old)
        return g_steal_pointer(&text);

    const char *at = strstr(text, old);

    g_assert_nonnull(at);
    return g_strdup_printf("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}
