#include "project/ini.h"

#include <string.h>

#include "common/text.h"

/* Every key holds a copy of it. */
enum { LONGEST_SECTION = 256 };

typedef struct {
    GHashTable *values;
    char *section;
    const char *key; /* that a line with a deeper indent than its own continues */
    size_t indent;
    GString *more; /* the lines that have continued it */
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

static void end_value(Reader *reader)
{
    if (reader->more->len > 0) {
        const char *first = g_hash_table_lookup(reader->values, reader->key);

        g_hash_table_insert(reader->values, g_strdup(reader->key),
                            g_strconcat(first, reader->more->str, NULL));
    }
    g_string_truncate(reader->more, 0);
    reader->key = NULL;
}

/* Gives what is wrong with the line, or NULL. */
static const char *read_line(Reader *reader, char *line)
{
    /* A line that was copied from a web page may have no-break spaces, of two bytes each. */
    for (char *c = line; *c; c++) {
        if (c[0] == '\xc2' && c[1] == '\xa0')
            c[0] = c[1] = ' ';
    }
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
        end_value(reader);
        return strlen(reader->section) > LONGEST_SECTION ? "its name is longer than 256 bytes"
                                                         : NULL;
    }
    if (reader->key && indent > reader->indent && *sign != '=') {
        g_string_append(g_string_append_c(reader->more, '\n'), line);
        return NULL;
    }
    if (!*sign || !reader->section)
        return reader->section ? "it is neither [section] nor key = value"
                               : "it comes before the first [section]";

    g_autofree char *name = g_strchomp(g_ascii_strdown(line, sign - line));
    char *key = g_strconcat(reader->section, "/", name, NULL);

    end_value(reader);
    reader->key = key;
    reader->indent = indent;
    return g_hash_table_insert(reader->values, key, unquoted(sign + 1)) ? NULL
                                                                        : "its key is given twice";
}

GHashTable *ini_parse(const char *text, const char *path, Error **err)
{
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) more = g_string_new(NULL);
    Reader reader = {values, .more = more};
    const char *problem = NULL;
    int count = 0;

    while (lines[count] && !problem)
        problem = read_line(&reader, lines[count++]);
    end_value(&reader);
    g_free(reader.section);
    if (!problem)
        return g_steal_pointer(&values);
    error_set(err, ERR_INVALID, "Begin with [project], and then a line such as name = tools.",
              "%s:%d: cannot read this line: %s", path, count, problem);
    return NULL;
}
