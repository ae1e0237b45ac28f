/* Making the file one that a person would have written: what every machine has is said once. */
#include "import/importer.h"

#include "common/each.h"
#include "common/text.h"
#include "spec/definition.h"
#include "spec/draft.h"
#include "spec/hints.h"

/* The scheduler's entry, the login nodes' and each pool's; borrowed from the file. */
static json_t *list_sections(const json_t *file)
{
    json_t *sections = json_copy(json_at(file, "pools"));

    json_array_insert(sections, 0, json_at(file, "scheduler"));
    json_array_append(sections, json_at(file, "login"));
    return sections;
}

static void drop_if_empty(json_t *section, const char *key)
{
    const json_t *value = json_object_get(section, key);

    if (json_array_size(value) + json_object_size(value) == 0)
        json_object_del(section, key);
}

/* Moves the key from each of the objects to `top`, if all have it alike. A TODO stays with its
 * comment. */
static void lift_value(json_t *top, const json_t *objects, const char *key)
{
    json_t *value = json_object_get(json_array_get(objects, 0), key);

    JSON_EACH (object, objects) {
        if (!json_equal(json_object_get(object, key), value) ||
            text_equal(json_string_value(value), PENDING))
            return;
    }
    json_object_set(top, key, value);
    JSON_EACH (object, objects)
        json_object_del(object, key);
}

static void lift_config(json_t *file, const json_t *sections)
{
    g_autoptr(json_t) tables = json_array();
    g_autoptr(json_t) first = json_copy(json_at(json_array_get(sections, 0), "config"));
    const char *key = NULL;
    json_t *value = NULL;

    JSON_EACH (section, sections)
        json_array_append(tables, json_at(section, "config"));
    if (json_array_size(tables) < json_array_size(sections))
        return;
    json_object_set_new(file, "config", json_object());
    json_object_foreach (first, key, value)
        lift_value(json_at(file, "config"), tables, key);
    drop_if_empty(file, "config");
    JSON_EACH (section, sections)
        drop_if_empty(section, "config");
}

static int position(const json_t *list, json_t *entry)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(json_array_get(list, i), entry))
            return (int)i;
    }
    return -1;
}

static bool is_everywhere(const json_t *sections, const char *key, json_t *entry, bool leading)
{
    JSON_EACH (section, sections) {
        int at = position(json_at(section, key), entry);

        if (at < 0 || (leading && at > 0))
            return false;
    }
    return true;
}

static bool is_mounted(const json_t *file, const json_t *entry)
{
    JSON_EACH (mount, json_at(file, "mounts")) {
        if (json_equal(json_at(mount, "path"), json_at(entry, "path")))
            return true;
    }
    return false;
}

/* The cluster's projects run before a role's own, so only `leading` ones can go up. */
static void lift_entries(json_t *file, const json_t *sections, const char *key, bool leading)
{
    g_autoptr(json_t) first = json_copy(json_at(json_array_get(sections, 0), key));

    JSON_EACH (entry, first) {
        if (!is_everywhere(sections, key, entry, leading) || is_mounted(file, entry))
            continue;
        append_to(file, key, json_incref(entry));
        JSON_EACH (section, sections) {
            json_array_remove(json_at(section, key), position(json_at(section, key), entry));
            drop_if_empty(section, key);
        }
    }
}

static void explain_alias(Importer *importer, const json_t *section, const char *parent)
{
    g_autofree char *advice = hint_image_alias(json_text_at(section, "image"));
    g_autofree char *path = key_join(parent, "image");

    if (!advice)
        return;
    note_comment(importer, path, PENDING ": %s", advice);
    json_append_textf(importer->open, "%s: %s", path, advice);
}

void import_tidy(Importer *importer)
{
    json_t *file = importer->file;
    g_autoptr(json_t) sections = list_sections(file);

    lift_value(file, sections, "image");
    lift_value(file, sections, "os_disk_gb");
    lift_value(file, sections, "cloud_init");
    lift_entries(file, sections, "mounts", false);
    lift_entries(file, sections, "projects", true);
    lift_config(file, sections);
    explain_alias(importer, file, NULL);
    EACH (const Machine, machine, importer->machines)
        explain_alias(importer, machine->out, machine->path);
}
