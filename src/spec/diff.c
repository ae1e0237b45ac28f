/* The difference between two definitions, as lines for people. */
#include "spec/definition.h"

#include <string.h>

#include "common/text.h"
#include "spec/schema.h"

enum { WIDEST_VALUE = 200, MOST_CHANGED_LINES = 200 };

static void add(GPtrArray *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void add(GPtrArray *lines, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(lines, text_printable(line));
}

/* A public key is known by its end, where the comment is; a mount or project by all its values. */
static char *brief(const json_t *value)
{
    const char *text = json_string_value(value), *key = NULL;
    json_t *member = NULL;

    if (text && strstr(text, " AAAA")) {
        const char *body = strstr(text, " AAAA") + 1;
        size_t length = strcspn(body, " ");

        return g_strdup_printf("%.*s…%s", (int)(body - text), text,
                               body + length - MIN(length, 12));
    }
    if (text)
        return *text ? text_line(text, WIDEST_VALUE) : g_strdup("\"\"");
    if (!json_is_object(value))
        return json_format(value, false);

    GString *words = g_string_new(NULL);

    json_object_foreach ((json_t *)value, key, member) {
        g_autofree char *shown = brief(member);

        g_string_append_printf(words, "%s%s %s", words->len ? ", " : "", key, shown);
    }
    return g_string_free(words, FALSE);
}

static char **lines_of(const json_t *text)
{
    g_autofree char *trimmed = g_strchomp(g_strdup(text ? json_string_value(text) : ""));

    return g_strsplit(trimmed, "\n", -1);
}

/* Where two texts part, the nearest pair of lines at which they meet again. */
static void find_meeting(char **before, char **after, size_t *removed, size_t *added)
{
    size_t old_count = g_strv_length(before), new_count = g_strv_length(after);

    for (size_t distance = 1; distance < MOST_CHANGED_LINES; distance++) {
        for (*removed = 0; *removed <= distance && *removed < old_count; ++*removed) {
            *added = distance - *removed;
            if (*added < new_count && text_equal(before[*removed], after[*added]))
                return;
        }
    }
    *removed = old_count;
    *added = new_count;
}

static void diff_texts(GPtrArray *lines, const json_t *before, const json_t *after)
{
    g_auto(GStrv) old_lines = lines_of(before);
    g_auto(GStrv) new_lines = lines_of(after);
    char **old = old_lines, **new = new_lines;

    while (*old || *new) {
        size_t removed = 0, added = 0;

        if (text_equal(*old, *new)) {
            old++;
            new ++;
            continue;
        }
        find_meeting(old, new, &removed, &added);
        for (; removed > 0; removed--)
            add(lines, "  - %s", *old++);
        for (; added > 0; added--)
            add(lines, "  + %s", *new ++);
    }
}

static bool has_lines(const json_t *value)
{
    return json_is_string(value) && strchr(json_string_value(value), '\n');
}

static void diff(GPtrArray *lines, const char *path, const json_t *before, const json_t *after);

static void diff_objects(GPtrArray *lines, const char *path, const json_t *before,
                         const json_t *after)
{
    const char *key = NULL;
    json_t *member = NULL;

    json_object_foreach ((json_t *)after, key, member) {
        g_autofree char *inner = key_join(path, key);

        diff(lines, inner, json_object_get(before, key), member);
    }
    json_object_foreach ((json_t *)before, key, member) {
        g_autofree char *inner = key_join(path, key);

        if (!json_object_get(after, key))
            diff(lines, inner, member, NULL);
    }
}

/* Projects have names too, but one may be listed for each of its specs. */
static const char *identity(const char *path, const json_t *entry)
{
    return g_str_has_suffix(path, "projects") ? NULL : json_text_at(entry, "name");
}

static const json_t *counterpart(const char *path, const json_t *entry, const json_t *list)
{
    const char *name = identity(path, entry);

    JSON_EACH (other, list) {
        if (name ? text_equal(name, identity(path, other)) : json_equal((json_t *)entry, other))
            return other;
    }
    return NULL;
}

static void add_entry(GPtrArray *lines, const char *path, const json_t *entry, const char *verb)
{
    g_autofree char *shown = brief(entry);

    if (identity(path, entry))
        add(lines, "%s.%s: %s", path, identity(path, entry), verb);
    else
        add(lines, "%s: %s %s", path, verb, shown);
}

static void diff_lists(GPtrArray *lines, const char *path, const json_t *before,
                       const json_t *after)
{
    unsigned known = lines->len;

    JSON_EACH (entry, before) {
        if (!counterpart(path, entry, after))
            add_entry(lines, path, entry, "removed");
    }
    JSON_EACH (entry, after) {
        const json_t *old = counterpart(path, entry, before);
        g_autofree char *inner =
            identity(path, entry) ? key_join(path, identity(path, entry)) : NULL;

        if (!old)
            add_entry(lines, path, entry, "added");
        else if (inner)
            diff(lines, inner, old, entry);
    }
    if (lines->len == known && json_array_size(before) + json_array_size(after) > 0)
        add(lines, "%s: in another order", path);
}

static void diff(GPtrArray *lines, const char *path, const json_t *before, const json_t *after)
{
    const json_t *either = after ? after : before;

    if (json_equal((json_t *)before, (json_t *)after) || !either)
        return;
    if (json_is_object(either)) {
        diff_objects(lines, path, before, after);
    } else if (json_is_array(either)) {
        diff_lists(lines, path, before, after);
    } else if ((has_lines(before) || has_lines(after)) && (!before || json_is_string(before)) &&
               (!after || json_is_string(after))) {
        add(lines, "%s: %s", path, !before ? "added" : !after ? "removed" : "changed");
        diff_texts(lines, before, after);
    } else {
        g_autofree char *old = before ? brief(before) : g_strdup("(not set)");
        g_autofree char *new = after ? brief(after) : g_strdup("(not set)");

        add(lines, "%s: %s → %s", path, old, new);
    }
}

char **definition_diff(const json_t *before, const json_t *after)
{
    GPtrArray *lines = g_ptr_array_new();

    diff(lines, NULL, before, after);
    g_ptr_array_add(lines, NULL);
    return (char **)g_ptr_array_free(lines, FALSE);
}
