/* What `cyclecloud export_parameters` writes, and what `import_cluster -p` takes. */
#include "template/scope.h"

#include <string.h>

#define BLANKS " \t\f"
#define KEEP_ONE "Keep one of them; capitals make no difference."

static json_t *read_json(const char *text, const char *path, Error **err)
{
    json_error_t fault;
    g_autoptr(json_t) object = json_loads(text, JSON_REJECT_DUPLICATES, &fault);

    if (!object) {
        /* Jansson ends with the text near the fault, which may be a password. */
        const char *near = strstr(fault.text, " near ");

        refuse_line(err, path, MAX(fault.line, 1),
                    "Give one JSON object, as `cyclecloud export_parameters` writes it: with each "
                    "name once, no comments and no comma after the last value.",
                    "%.*s", near ? (int)(near - fault.text) : JSON_ERROR_TEXT_LENGTH, fault.text);
        return NULL;
    }
    if (!json_is_object(object)) {
        refuse_line(err, path, 1, "Write {\"Name\": value, …}.", "the file holds a list");
        return NULL;
    }
    return g_steal_pointer(&object);
}

/* Up to one of `stops`, with Java's escapes. A backslash at a line's end continues it. */
static char *read_escaped(const char **at, const char *stops, int *line)
{
    GString *text = g_string_new(NULL);
    const char *p = *at;

    for (; !strchr(stops, *p); p++) {
        if (*p != '\\' || !p[1]) {
            g_string_append_c(text, *p);
        } else if (*++p == '\n') {
            p += strspn(p + 1, BLANKS);
            ++*line;
        } else if (*p == 'u' && strspn(p + 1, G_CSET_DIGITS "abcdefABCDEF") >= 4) {
            g_autofree char *digits = g_strndup(p + 1, 4);

            g_string_append_unichar(text, (gunichar)g_ascii_strtoull(digits, NULL, 16));
            p += 4;
        } else {
            g_string_append_c(text, *p == 'n' ? '\n' : *p == 't' ? '\t' : *p);
        }
    }
    *at = p;
    return g_strchomp(g_string_free(text, FALSE));
}

/* Java would keep the quotes, but nobody who writes them means that. */
static json_t *unquote(const char *value)
{
    size_t length = strlen(value);
    bool quoted =
        length >= 2 && strchr("\"'", *value) && strchr(value + 1, *value) == value + length - 1;
    g_autofree char *text = g_strndup(value + quoted, length - (quoted ? 2 : 0));

    return json_text(text);
}

static json_t *read_properties(const char *at, const char *path, Error **err)
{
    g_autoptr(json_t) object = json_object();

    for (int line = 1; *at; line++, at = strchrnul(at, '\n'), at += *at != '\0') {
        at += strspn(at, BLANKS);
        if (strchr("#!\n", *at))
            continue;

        g_autofree char *name = read_escaped(&at, "=:\n", &line);

        if (!*name || *name == '[' || (*at != '=' && *at != ':')) {
            refuse_line(err, path, line, "Write Name=value on each line, or give a JSON object.",
                        "the line sets no parameter");
            return NULL;
        }
        at += 1 + strspn(at + 1, BLANKS);

        g_autofree char *value = read_escaped(&at, "\n", &line);

        if (json_object_get(object, name) ||
            json_object_set_new(object, name, unquote(value)) != 0) {
            refuse_line(err, path, line, KEEP_ONE, "a name is given twice, or is not text");
            return NULL;
        }
    }
    return g_steal_pointer(&object);
}

json_t *template_read_parameters(const char *text, const char *path, Error **err)
{
    const char first = text[strspn(text, BLANKS "\r\n")];

    if (!first) {
        error_set(err, ERR_INVALID, "Export the parameters again.", "%s is empty", path);
        return NULL;
    }
    bool is_json = first == '{' || g_str_has_suffix(path, ".json");
    g_autoptr(json_t) object = (is_json ? read_json : read_properties)(text, path, err);
    g_autoptr(GHashTable) seen = caseless_table_new(NULL);
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (object, name, value) {
        json_t *earlier = g_hash_table_lookup(seen, name);

        if (earlier && !json_equal(earlier, value)) {
            error_set(err, ERR_INVALID, KEEP_ONE, "%s gives %.80s two values", path, name);
            return NULL;
        }
        g_hash_table_insert(seen, (char *)name, value);
    }
    return g_steal_pointer(&object);
}
