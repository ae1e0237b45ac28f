#include "project/ini.h"

#include <string.h>

#include "common/text.h"

typedef struct {
    GHashTable *values;
    char *section;
    const char *key; /* that a line with a deeper indent than its own continues */
    size_t indent;
} Reader;

static void cut_comment(char *line)
{
    for (char *c = line; *c; c++) {
        if ((*c == '#' || *c == ';') && (c == line || g_ascii_isspace(c[-1]))) {
            *c = '\0';
            return;
        }
    }
}

static char *unquoted(char *value)
{
    size_t length = strlen(g_strstrip(value));
    bool quoted = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;

    return quoted ? g_strndup(value + 1, length - 2) : g_strdup(value);
}

/* Gives what is wrong with the line, or NULL. */
static const char *read_line(Reader *reader, char *line)
{
    size_t indent = strspn(line, " \t");

    cut_comment(line);
    if (!*g_strstrip(line))
        return NULL;

    char *sign = line + strcspn(line, "=:");

    /* These describe CycleCloud's forms, in its templates' syntax, where keys repeat. */
    if (reader->section && g_str_has_prefix(reader->section, "config ") &&
        (*line != '[' || line[1] == '['))
        return NULL;
    if (*line == '[' && g_str_has_suffix(line, "]")) {
        g_free(reader->section);
        reader->section = g_strstrip(g_ascii_strdown(line + 1, (gssize)strlen(line) - 2));
        reader->key = NULL;
        return NULL;
    }
    if (reader->key && indent > reader->indent && *sign != '=') {
        const char *so_far = g_hash_table_lookup(reader->values, reader->key);

        g_hash_table_insert(reader->values, g_strdup(reader->key),
                            g_strconcat(so_far, "\n", line, NULL));
        return NULL;
    }
    if (!*sign || !reader->section)
        return reader->section ? "it is neither [section] nor key = value"
                               : "it comes before the first [section]";

    g_autofree char *name = g_strchomp(g_ascii_strdown(line, sign - line));
    char *key = g_strconcat(reader->section, "/", name, NULL);

    reader->key = key;
    reader->indent = indent;
    return g_hash_table_insert(reader->values, key, unquoted(sign + 1)) ? NULL
                                                                        : "its key is given twice";
}

GHashTable *ini_parse(const char *text, const char *path, Error **err)
{
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    Reader reader = {values};
    const char *problem = NULL;
    int count = 0;

    while (lines[count] && !problem)
        problem = read_line(&reader, lines[count++]);
    g_free(reader.section);
    if (!problem)
        return g_steal_pointer(&values);
    error_set(err, ERR_INVALID, "Begin with [project], and then a line such as name = tools.",
              "%s:%d: cannot read this line: %s", path, count, problem);
    return NULL;
}
