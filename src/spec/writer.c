/* A definition as YAML that a person would have written, and that other tools read alike. */
#include "spec/definition.h"

#include <string.h>

#include "common/text.h"
#include "spec/schema.h"

enum { INDENT = 2, WIDTH = 100, SHORT_LIST = 60 };

typedef struct {
    GString *out;
    GHashTable *comments;
} Writer;

static bool fits(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

static bool is_visible(gunichar c)
{
    return (c == ' ' || g_unichar_isgraph(c)) && g_unichar_type(c) != G_UNICODE_LINE_SEPARATOR &&
           g_unichar_type(c) != G_UNICODE_PARAGRAPH_SEPARATOR;
}

/* Whole numbers, true and false may go bare; 22.10, 08:00:00 and no would change their meaning. */
static bool may_go_bare(const char *text)
{
    return fits("^(0|[1-9][0-9]{0,14}|[0-9]+([dhms%][0-9]*)+|[0-9]+(\\.[0-9]+){2,}(/[0-9]+)?)$",
                text) ||
           (fits("^[A-Za-z/][A-Za-z0-9_./=@+:-]*+(?<!:)$", text) &&
            !fits("^(?i:y|n|yes|no|on|off|null)$|^(True|TRUE|False|FALSE)$", text));
}

static void write_scalar(GString *out, const char *text)
{
    if (may_go_bare(text)) {
        g_string_append(out, text);
        return;
    }
    g_string_append_c(out, '"');
    for (const char *p = text; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);

        if (c == '"' || c == '\\' || c == '\n')
            g_string_append_printf(out, "\\%c", c == '\n' ? 'n' : (char)c);
        else if (is_visible(c))
            g_string_append_unichar(out, c);
        else
            g_string_append_printf(out, c > 0xffff ? "\\U%08x" : "\\u%04x", c);
    }
    g_string_append_c(out, '"');
}

static bool may_be_block(const char *text)
{
    for (const char *p = text; *p; p = g_utf8_next_char(p)) {
        if (*p != '\n' && *p != '\t' && !is_visible(g_utf8_get_char(p)))
            return false;
    }
    return strchr(text, '\n') && text[strspn(text, " \t\n")] && !g_str_has_suffix(text, "\n\n");
}

static void write_block(GString *out, const char *text, int indent)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    g_string_append_printf(out, "|%s%s\n", g_ascii_isspace(text[0]) ? "2" : "",
                           g_str_has_suffix(text, "\n") ? "" : "-");
    for (char **line = lines; *line && (**line || line[1]); line++)
        g_string_append_printf(out, "%*s%s\n", **line ? indent : 0, "", *line);
}

static void write_comment_line(GString *out, const char *line, int indent)
{
    size_t room = MAX(WIDTH - indent - 4, SHORT_LIST);
    int hanging = g_str_has_prefix(line, "- ") ? 2 : 0, margin = *line != '\0';

    do {
        size_t length = strnlen(line, room + 1) <= room ? strlen(line) : strcspn(line, " ");

        for (size_t i = length; line[length] && i <= room; i++)
            length = line[i] == ' ' ? i : length;
        g_string_append_printf(out, "%*s#%*s%.*s\n", indent, "", margin, "", (int)length, line);
        margin = 1 + hanging;
        line += length + (line[length] == ' ');
    } while (*line);
}

static void write_comment(const Writer *writer, const char *path, int indent)
{
    const char *comment = writer->comments ? g_hash_table_lookup(writer->comments, path) : NULL;
    g_autofree char *safe = text_printable(comment);

    /* YAML ends a line, and so a comment, at more characters than the newline. */
    for (char *p = safe; *p; p = g_utf8_next_char(p)) {
        if (*p != '\n' && !is_visible(g_utf8_get_char(p)))
            memset(p, ' ', g_utf8_next_char(p) - p);
    }
    g_auto(GStrv) lines = g_strsplit(safe, "\n", -1);

    for (char **line = lines; *line; line++)
        write_comment_line(writer->out, *line, indent);
}

static bool is_short_list(const json_t *list)
{
    size_t width = 0;

    JSON_EACH (entry, list) {
        if (!json_is_string(entry) || strchr(json_string_value(entry), ':'))
            return false;
        width += json_string_length(entry) + strlen(", ");
    }
    return width <= SHORT_LIST;
}

static void write_members(const Writer *writer, const json_t *object, const char *path, int indent,
                          bool in_list);

static void write_list(const Writer *writer, const json_t *list, const char *path, int indent)
{
    GString *out = writer->out;

    if (is_short_list(list)) {
        g_string_append(out, " [");
        JSON_EACH (entry, list) {
            g_string_append(out, out->str[out->len - 1] == '[' ? "" : ", ");
            write_scalar(out, json_string_value(entry));
        }
        g_string_append(out, "]\n");
        return;
    }
    g_string_append_c(out, '\n');
    JSON_EACH (entry, list) {
        const char *name = json_text_at(entry, "name");
        g_autofree char *inner = key_join(path, name ? name : "-");

        write_comment(writer, inner, indent);
        g_string_append_printf(out, "%*s- ", indent, "");
        if (json_is_string(entry)) {
            write_scalar(out, json_string_value(entry));
            g_string_append_c(out, '\n');
        } else if (json_object_size(entry) > 0) {
            write_members(writer, entry, inner, indent + INDENT, true);
        } else {
            g_string_append(out, "{}\n");
        }
    }
}

static void write_value(const Writer *writer, const json_t *value, const char *path, int indent)
{
    GString *out = writer->out;
    g_autofree char *other = json_is_string(value) ? NULL : json_format(value, false);

    if (json_is_array(value)) {
        write_list(writer, value, path, indent);
    } else if (json_object_size(value) > 0) {
        write_members(writer, value, path, indent, false);
    } else if (other) {
        g_string_append_printf(out, " %s\n", other);
    } else if (may_be_block(json_string_value(value))) {
        write_block(g_string_append_c(out, ' '), json_string_value(value), indent);
    } else {
        write_scalar(g_string_append_c(out, ' '), json_string_value(value));
        g_string_append_c(out, '\n');
    }
}

/* In a list, the first member follows the dash. */
static void write_members(const Writer *writer, const json_t *object, const char *path, int indent,
                          bool in_list)
{
    GString *out = writer->out;
    const char *key = NULL;
    json_t *value = NULL;
    bool first = true;

    if (path && !in_list)
        g_string_append_c(out, '\n');
    json_object_foreach ((json_t *)object, key, value) {
        g_autofree char *inner = key_join(path, key);

        if (!path && out->len > 0)
            g_string_append_c(out, '\n');
        if (!first || !in_list) {
            write_comment(writer, inner, indent);
            g_string_append_printf(out, "%*s", indent, "");
        }
        write_scalar(out, key);
        g_string_append_c(out, ':');
        write_value(writer, value, inner, indent + INDENT);
        first = false;
    }
}

char *definition_to_yaml(const json_t *definition, GHashTable *comments)
{
    Writer writer = {g_string_new(NULL), comments};

    write_comment(&writer, "", 0);
    write_members(&writer, definition, NULL, 0, false);
    if (comments && g_hash_table_contains(comments, DEFINITION_FOOT))
        write_comment(&(Writer){g_string_append_c(writer.out, '\n'), comments}, DEFINITION_FOOT, 0);
    return g_string_free(writer.out, FALSE);
}
