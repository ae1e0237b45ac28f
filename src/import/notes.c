/* Taking a template's settings, and keeping account of what does not carry over. */
#include "import/importer.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/definition.h"
#include "spec/hints.h"
#include "spec/schema.h"

enum { LONGEST_NOTE = 560, LONGEST_NAME = 100, MOST_NAMED = 12 };

/* Notes */

#define FORMATTED(text, format)                                                                    \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    g_autofree char *(text) = g_strdup_vprintf(format, args);                                      \
    va_end(args)

static void add_to_set(json_t *sets, const char *name, const char *member)
{
    if (!json_object_get(sets, name))
        json_object_set_new(sets, name, json_object());
    json_object_set_new(json_object_get(sets, name), member, json_true());
}

void note_mark(Importer *importer, const Machine *machine, int line, const char *format, ...)
{
    FORMATTED(text, format);
    g_autofree char *placed = line ? g_strdup_printf("line %d: %s", line, text) : g_strdup(text);
    g_autofree char *note = text_line(placed, LONGEST_NOTE);

    add_to_set(importer->marks, note, machine ? machine->path : "");
}

void set_aside(Importer *importer, const char *reason, const char *what)
{
    g_autofree char *name = text_line(what, LONGEST_NAME);

    add_to_set(importer->set_aside, reason, name);
}

void note_comment(Importer *importer, const char *path, const char *format, ...)
{
    FORMATTED(text, format);
    const char *earlier = g_hash_table_lookup(importer->comments, path);

    g_hash_table_insert(importer->comments, g_strdup(path),
                        earlier ? g_strjoin("\n", earlier, text, NULL) : g_strdup(text));
}

void leave_open(Importer *importer, const char *path, const char *format, ...)
{
    FORMATTED(text, format);
    g_autofree char *reason = text_line(text, LONGEST_NOTE);

    definition_set(importer->file, path, json_string(PENDING));
    note_comment(importer, path, "%s", reason);
    json_append_textf(importer->open, "%s: %s", path, reason);
}

static char *join_keys(json_t *set, size_t most)
{
    GString *list = g_string_new(NULL);
    const char *key = NULL;
    json_t *value = NULL;
    size_t count = 0;

    json_object_foreach (set, key, value) {
        if (++count <= most)
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", key);
    }
    if (count > most)
        g_string_append_printf(list, " and %zu more", count - most);
    return g_string_free(list, FALSE);
}

/* A note about one machine goes beside it, and one about several goes to the top. */
static void place_mark(Importer *importer, const char *note, json_t *paths, json_t *lines)
{
    size_t count = json_object_size(paths);
    g_autofree char *whose = join_keys(paths, MOST_NAMED);
    bool general = !*whose || (count > 1 && count == importer->machines->len);
    g_autofree char *line = general ? g_strdup(note) : g_strdup_printf("%s: %s", whose, note);

    json_array_append_new(lines, json_text(line));
    if (!general && count == 1)
        append_to(definition_get(importer->file, whose), "todo", json_text(note));
    else
        append_to(importer->file, "todo", json_text(line));
}

json_t *notes_finish(Importer *importer)
{
    json_t *marks = json_copy(importer->open), *aside = json_array(), *set = NULL;
    const char *key = NULL;

    json_object_foreach (importer->marks, key, set)
        place_mark(importer, key, set, marks);
    json_object_foreach (importer->set_aside, key, set) {
        g_autofree char *list = join_keys(set, SIZE_MAX);

        json_append_textf(aside, "%s: %s", key, list);
    }
    return json_pack("{so so}", "marks", marks, "set_aside", aside);
}

/* Taking */

int block_line(const Block *block, const char *key)
{
    const Attribute *attribute = block_attribute(block, key);

    return attribute ? attribute->line : 0;
}

static bool is_empty(const json_t *value)
{
    const char *text = json_string_value(value);

    if (text)
        return !text[strspn(text, " \t\r\n")];
    return !value || (json_is_array(value) && json_array_size(value) == 0) ||
           (json_is_object(value) && json_object_size(value) == 0);
}

json_t *take_value(Machine *machine, const Block *block, const char *key)
{
    const Attribute *attribute = block_attribute(block, key);

    if (!attribute)
        return NULL;
    g_hash_table_add(machine->taken, (Attribute *)attribute);
    if (attribute->problem)
        note_mark(machine->importer, machine, attribute->line, "%s could not be worked out: %s.",
                  attribute->key, attribute->problem);
    if (is_empty(attribute->value))
        return NULL;
    if (attribute->secret)
        note_mark(machine->importer, machine, attribute->line,
                  "%s holds a password, and was left out: a cluster file is stored and shown.",
                  attribute->key);
    return attribute->secret ? NULL : attribute->value;
}

char *take_text(Machine *machine, const Block *block, const char *key)
{
    return datum_text(take_value(machine, block, key));
}

static void mark_kind(Machine *machine, const Block *block, const char *key, const char *kind)
{
    g_autofree char *text = datum_text(block_value(block, key));
    g_autofree char *shown = hint_quote(text);

    note_mark(machine->importer, machine, block_line(block, key),
              "%s is %s, not %s, and was left out.", key, shown, kind);
}

bool take_flag(Machine *machine, const Block *block, const char *key, bool otherwise)
{
    const json_t *value = take_value(machine, block, key);

    if (value && !datum_flag(value, &otherwise))
        mark_kind(machine, block, key, "true or false");
    return otherwise;
}

int take_count(Machine *machine, const Block *block, const char *key, int otherwise)
{
    const json_t *value = take_value(machine, block, key);
    double number = 0;

    if (datum_number(value, &number) && number >= 0)
        return (int)MIN(number, G_MAXINT32 / 2);
    if (value)
        mark_kind(machine, block, key, "a count");
    return otherwise;
}

char *take_common(Importer *importer, bool configuration, const char *key)
{
    char *first = NULL;

    EACH (Machine, machine, importer->machines) {
        const Block *block = configuration ? machine->settings : machine->node;
        g_autofree char *text = take_text(machine, block, key);

        if (text && !first) {
            first = g_steal_pointer(&text);
        } else if (text && g_ascii_strcasecmp(text, first) != 0) {
            g_autofree char *shown = hint_quote(text);

            note_mark(importer, machine, block_line(block, key),
                      "%s is %s here, but a cluster has only one.", key, shown);
        }
    }
    return first;
}

/* Writing */

char *form_fit(const Form *form, const char *text, const char *key, char **why)
{
    const Value value = {VALUE_TEXT, .text = (char *)text};
    g_autoptr(Error) misfit = NULL;
    char *fitted = text ? form_read(form, &value, key, &misfit) : NULL;

    if (misfit)
        *why = g_strdup_printf("The template's %s. %s", misfit->cause,
                               misfit->remedy ? misfit->remedy : "");
    else if (!text)
        *why = g_strdup_printf("The template gives no %s. %s", key, form_advice(form));
    return fitted;
}

void put_text(Importer *importer, const char *path, const Form *form, const char *text,
              const char *key)
{
    g_autofree char *why = NULL;
    g_autofree char *fitted = form_fit(form, text, key, &why);

    if (fitted)
        definition_set(importer->file, path, json_text(fitted));
    else
        leave_open(importer, path, "%s", why);
}

void machine_put(Machine *machine, const char *name, const Form *form, const char *text,
                 const char *key)
{
    g_autofree char *path = key_join(machine->path, name);

    put_text(machine->importer, path, form, text, key);
}

void put_number(json_t *object, const char *key, int number)
{
    json_object_set_new(object, key, json_textf("%d", number));
}

void append_to(json_t *object, const char *key, json_t *entry)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    json_array_append_new(json_object_get(object, key), entry);
}

bool sounds_secret(const char *name)
{
    return g_regex_match_simple("passw|secret|token|credential|connection_?string|bindpw|"
                                "(api|access|account|private|[._])key|[._]pass|"
                                "(^|[._])(key|pass|pwd|sas)$",
                                name, G_REGEX_CASELESS, 0);
}
