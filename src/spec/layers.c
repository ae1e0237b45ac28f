#include "spec/layers.h"

#include <string.h>

#include "common/each.h"
#include "common/file.h"
#include "common/text.h"
#include "spec/draft.h"
#include "spec/hints.h"
#include "spec/managed_forms.h"

enum { LARGEST_FILE = 256 << 10, LONGEST_NOTE = 600 };

static bool is_mark(const Value *value)
{
    return value && value->kind == VALUE_TEXT && text_equal(value->text, "TODO");
}

static bool is_map(const Value *value)
{
    return value && value->kind == VALUE_MAP;
}

/* Files */

static char *read_named_file(Document *document, const Value *named, const char *key, Error **err)
{
    g_autoptr(Error) problem = NULL;

    if (named->kind != VALUE_TEXT) {
        refuse(err, named->place, form_advice(&FORM_FILE), "%s is not a file's path", key);
        return NULL;
    }
    g_autofree char *path = form_read(&FORM_FILE, named, key, err);
    g_autofree char *text = path ? file_read_regular(path, LARGEST_FILE, &problem) : NULL;

    if (problem)
        refuse(err, named->place,
               problem->remedy ? problem->remedy : "A relative path starts at this file's folder.",
               "%s: %s", key, problem->cause);
    document->named_bytes += text ? strlen(text) : 0;
    if (document->named_bytes <= DOCUMENT_MAX_TEXT_BYTES)
        return g_steal_pointer(&text);
    refuse(err, named->place, "Move large files into a project.",
           "%s: the files that are named come to more than %d MiB", key,
           DOCUMENT_MAX_TEXT_BYTES >> 20);
    return NULL;
}

/* An error in a key is placed where its file is named. */
static bool add_lines(Document *document, Value *list, const Value *named, const char *key,
                      Error **err)
{
    g_autofree char *text =
        is_mark(named) ? g_strdup(named->text) : read_named_file(document, named, key, err);

    if (!text)
        return false;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    unsigned before = list->items->len;

    for (char **line = lines; *line && list->items->len <= DOCUMENT_MAX_ENTRIES; line++) {
        if (*g_strstrip(*line) && **line != '#')
            g_ptr_array_add(list->items, value_new(document, VALUE_TEXT, named->place, *line));
    }
    if (list->items->len > DOCUMENT_MAX_ENTRIES)
        return refuse(err, named->place, "Check that this is the file that you meant.",
                      "%s gives more than %d keys", key, DOCUMENT_MAX_ENTRIES);
    return list->items->len > before ||
           refuse(err, named->place, "Give a .pub file.", "%s: the file holds no key", key);
}

static bool inline_lines(Document *document, Value *map, const Field *field, const char *key,
                         Error **err)
{
    const Value *named = value_get(map, field->key), *entry = NULL;
    Value *list = value_new(document, VALUE_LIST, named->place, NULL);

    for (unsigned i = 0; (entry = value_entry(value_get(map, field->into), i)); i++)
        g_ptr_array_add(list->items, (Value *)entry);
    for (unsigned i = 0; (entry = value_entry(named, i)); i++) {
        if (!add_lines(document, list, entry, key, err))
            return false;
    }
    value_put(document, map, field->into, list);
    return true;
}

static bool inline_text(Document *document, Value *map, const Field *field, const char *key,
                        Error **err)
{
    const Value *named = value_get(map, field->key);

    if (value_get(map, field->into))
        return refuse(err, named->place, "Keep one of the two.", "%s stands beside %s", key,
                      field->into);

    g_autofree char *text =
        is_mark(named) ? g_strdup(named->text) : read_named_file(document, named, key, err);

    if (text)
        value_put(document, map, field->into, value_new(document, VALUE_TEXT, named->place, text));
    return text;
}

static bool inline_files(Document *document, Value *map, const Field *fields, const char *parent,
                         Error **err)
{
    for (const Field *field = fields; is_map(map) && field->key; field++) {
        g_autofree char *key = key_join(parent, field->key);
        const Value *value = value_get(map, field->key), *entry = NULL;

        for (unsigned i = 0; field->fields && (entry = value_entry(value, i)); i++) {
            if (!inline_files(document, (Value *)entry, field->fields, key, err))
                return false;
        }
        if (!value || field->kind != FIELD_FILE)
            continue;
        if (!(field_find(fields, field->into)->kind == FIELD_TEXTS ? inline_lines : inline_text)(
                document, map, field, key, err))
            return false;
        value_put(document, map, field->key, NULL);
    }
    return true;
}

bool layers_inline_files(Document *document, Error **err)
{
    return inline_files(document, document->root, MANAGED_KEYS, NULL, err);
}

/* Defaults */

/* Whether the file has said otherwise through another key. */
static bool is_overruled(const Value *own, const char *key)
{
    static const char *const RIVALS[][2] = {
        {"cloud", "endpoints"}, {"subnet", "address_space"}, {"subnet", "nat"},
        {"subnet", "bastion"},  {"subnet", "peers"},         {"nodes", "min_nodes"},
        {"nodes", "max_nodes"}, {"repository", "packages"},  {"repository_key", "packages"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(RIVALS); i++) {
        for (int side = 0; side < 2; side++) {
            if (text_equal(key, RIVALS[i][side]) && value_get(own, RIVALS[i][!side]))
                return true;
        }
    }
    return false;
}

static char *setting_of(const char *line)
{
    return g_strstrip(g_ascii_strdown(line, (gssize)strcspn(line, "=")));
}

/* The site's lines of slurm.conf, but for the settings that the cluster's own lines give. */
static Value *merge_lines(Document *document, const Value *own, const Value *usual)
{
    g_auto(GStrv) own_lines = g_strsplit(own->text, "\n", -1);
    g_auto(GStrv) usual_lines = g_strsplit(usual->text, "\n", -1);
    g_autoptr(GHashTable) given = seen_new();
    g_autoptr(GString) text = g_string_new(NULL);

    for (char **line = own_lines; *line; line++)
        g_hash_table_add(given, setting_of(*line));
    for (char **line = usual_lines; *line; line++) {
        g_autofree char *setting = setting_of(*line);

        if (*setting && !g_hash_table_contains(given, setting))
            g_string_append_printf(text, "%s\n", *line);
    }
    return value_new(document, VALUE_TEXT, own->place, g_string_append(text, own->text)->str);
}

static bool has_lines(const Value *value)
{
    return value && value->kind == VALUE_TEXT && !is_mark(value);
}

/* Makes a new mapping, since an alias may share either of the two. */
static Value *merge(Document *document, const char *name, const Value *own, const Value *defaults)
{
    Value *merged = value_new(document, VALUE_MAP, own->place, NULL);

    for (unsigned i = 0; i < own->keys->len; i++) {
        Value *key = own->keys->pdata[i], *value = own->items->pdata[i];
        const Value *usual = value_get(defaults, key->text);

        if (value->kind == VALUE_NOTHING && usual)
            continue;
        if (is_map(value) && is_map(usual) && !text_equal(key->text, "auth"))
            value = merge(document, key->text, value, usual);
        if (text_equal(name, "slurm") && text_equal(key->text, "extra") && has_lines(value) &&
            has_lines(usual))
            value = merge_lines(document, value, usual);
        g_ptr_array_add(merged->keys, key);
        g_ptr_array_add(merged->items, value);
    }
    for (unsigned i = 0; i < defaults->keys->len; i++) {
        Value *key = defaults->keys->pdata[i];

        if (value_find(merged, key->text) || is_overruled(own, key->text))
            continue;
        g_ptr_array_add(merged->keys, key);
        g_ptr_array_add(merged->items, defaults->items->pdata[i]);
    }
    return merged;
}

bool layers_merge(Document *document, const Document *defaults, Error **err)
{
    const Value *usual = defaults->root;
    const char *own = value_get(usual, "name")    ? "name"
                      : value_get(usual, "pools") ? "pools"
                                                  : NULL;

    if (usual->kind == VALUE_NOTHING || !is_map(document->root))
        return true;
    if (!is_map(usual))
        return refuse(err, usual->place, "Write it like a cluster file.",
                      "the site's defaults are not a mapping of keys");
    if (own)
        return refuse(err, value_get(usual, own)->place, "Move it to the cluster's own file.",
                      "%s cannot have a default", own);
    document->root = merge(document, NULL, document->root, usual);
    return true;
}

/* Marks */

static void add_mark(char ***marks, Place place, const char *key, const char *note)
{
    g_autoptr(Error) mark = NULL;
    g_autofree char *line = text_line(note, LONGEST_NOTE);

    if (note)
        refuse(&mark, place, NULL, "%s: %s", key, line);
    else
        refuse(&mark, place, NULL, "%s is still TODO", key);
    text_append(marks, mark->cause);
}

static void take_notes(Document *document, Value *map, const char *field_key, const char *key,
                       char ***marks)
{
    const Value *notes = value_get(map, field_key), *note = NULL;

    for (unsigned i = 0; (note = value_entry(notes, i)); i++)
        add_mark(marks, note->place, key, note->text ? note->text : "(a note that needs quotes)");
    value_put(document, map, field_key, NULL);
}

/* A list with a TODO in it is pending as a whole. */
static void take_value(Document *document, Value *map, const char *name, const char *key,
                       char ***marks)
{
    const Value *value = value_get(map, name), *entry = NULL;

    for (unsigned i = 0; (entry = value_entry(value, i)); i++) {
        if (is_mark(entry)) {
            add_mark(marks, entry->place, key, NULL);
            value_put(document, map, name, value_new(document, VALUE_PENDING, entry->place, NULL));
            return;
        }
    }
}

/* It stays in the tree, so that a preview shows it. */
static void mark_alias(const Value *image, const char *key, char ***marks)
{
    g_autofree char *advice = image ? hint_image_alias(image->text) : NULL;

    if (advice)
        add_mark(marks, image->place, key, advice);
}

static void take_table(Document *document, Value *table, const char *parent, char ***marks)
{
    for (unsigned left = is_map(table) ? table->keys->len : 0; left > 0; left--) {
        const Value *name = table->keys->pdata[left - 1];
        g_autofree char *shown = text_line(name->text, LONGEST_NOTE);
        g_autofree char *key = key_join(parent, shown);

        take_value(document, table, name->text, key, marks);
    }
}

static void take_marks(Document *document, Value *map, const Field *fields, const char *parent,
                       char ***marks)
{
    for (const Field *field = fields; is_map(map) && field->key; field++) {
        g_autofree char *key = key_join(parent, field->key);
        const Value *entry = NULL;

        if (field->form == &FORM_WHOLE_IMAGE)
            mark_alias(value_get(map, field->key), key, marks);
        if (field->kind == FIELD_NOTES)
            take_notes(document, map, field->key, key, marks);
        else if (field->kind == FIELD_TABLE)
            take_table(document, value_find(map, field->key), key, marks);
        else if (!field->fields && !(field->required && text_equal(field->key, "name")))
            take_value(document, map, field->key, key, marks);
        for (unsigned i = 0; field->fields && (entry = value_entry(value_get(map, field->key), i));
             i++) {
            const Value *name = field->kind == FIELD_RECORDS ? value_get(entry, "name") : NULL;
            g_autofree char *shown =
                name && name->text ? text_line(name->text, LONGEST_NOTE) : NULL;
            g_autofree char *within = shown ? key_join(key, shown) : g_strdup(key);

            take_marks(document, (Value *)entry, field->fields, within, marks);
        }
    }
}

void layers_take_marks(Document *document, char ***marks)
{
    take_marks(document, document->root, MANAGED_KEYS, NULL, marks);
}

void layers_excuse_access(Document *document, char ***marks)
{
    static const char *const KEYS[] = {"location", "cloud", "subscription", "metadata_url", "auth"};
    Value *root = document->root;
    g_autoptr(GString) missing = g_string_new(NULL);

    if (!is_map(root))
        return;
    if (!value_get(root, "azure"))
        value_put(document, root, "azure", value_new(document, VALUE_MAP, root->place, NULL));

    Value *azure = value_find(root, "azure");

    for (size_t i = 0; is_map(azure) && i < G_N_ELEMENTS(KEYS); i++) {
        if (value_is_given(azure, KEYS[i]) || is_overruled(azure, KEYS[i]))
            continue;
        value_put(document, azure, KEYS[i], value_new(document, VALUE_PENDING, azure->place, NULL));
        g_string_append_printf(missing, "%sazure.%s", missing->len ? ", " : "", KEYS[i]);
    }
    if (missing->len)
        text_append(
            marks, g_string_append(
                       missing,
                       " must still come from this file or from defaults.yaml in the daemon's home")
                       ->str);
}
