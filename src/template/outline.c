/* Brackets alone set the nesting. Errors quote no line, since one may hold a password. */
#include "template/outline.h"

#include <string.h>

#include "common/each.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\u00a0"

typedef struct {
    const char *path, *rest;
    int line, depth, sections;
    Section *open[OUTLINE_MAX_DEPTH + 1];
} Reader;

bool refuse_line(Error **err, const char *path, int line, const char *remedy,
                 const char *cause_format, ...)
{
    va_list args;

    va_start(args, cause_format);
    g_autofree char *cause = g_strdup_vprintf(cause_format, args);
    va_end(args);
    error_set(err, ERR_INVALID, remedy, "%s:%d: %s", path, line, cause);
    return false;
}

static void entry_free(Entry *entry)
{
    g_free(entry->key);
    g_free(entry->text);
    g_free(entry);
}

static Section *section_new(const char *heading, int line)
{
    Section *section = g_new(Section, 1);
    size_t length = strcspn(heading, BLANKS);

    *section = (Section){
        .type = g_ascii_strdown(heading, (gssize)length),
        .name = g_strstrip(g_strdup(heading + length)),
        .line = line,
        .entries = g_ptr_array_new_with_free_func((GDestroyNotify)entry_free),
        .sections = g_ptr_array_new_with_free_func((GDestroyNotify)section_free),
    };
    return section;
}

void section_free(Section *section)
{
    if (!section)
        return;
    g_free(section->type);
    g_free(section->name);
    g_ptr_array_unref(section->entries);
    g_ptr_array_unref(section->sections);
    g_free(section);
}

const Entry *section_entry(const Section *section, const char *key)
{
    const Entry *found = NULL;

    EACH (const Entry, entry, section->entries) {
        if (g_ascii_strcasecmp(entry->key, key) == 0)
            found = entry;
    }
    return found;
}

static char *next_line(Reader *reader)
{
    const char *start = reader->rest, *end = strchrnul(start, '\n');

    reader->rest = *end ? end + 1 : end;
    reader->line++;
    return g_strndup(start, end - start - (end > start && end[-1] == '\r'));
}

/* A template that was copied from a web page is indented with no-break spaces. */
static char *trim(char *text)
{
    const size_t width = strlen(NO_BREAK_SPACE);
    char *end = text + strlen(text);

    while (g_ascii_isspace(*text) || strncmp(text, NO_BREAK_SPACE, width) == 0)
        text += g_ascii_isspace(*text) ? 1 : width;
    while (end > text && g_ascii_isspace(end[-1]))
        *--end = '\0';
    return text;
}

static bool is_over(const char *rest)
{
    rest += strspn(rest, BLANKS);
    return !*rest || *rest == '#';
}

/* Counts a run of the bracket, which may have blanks in it. */
static size_t count_brackets(char **at, char bracket)
{
    size_t count = 0;

    for (; **at == bracket || g_ascii_isspace(**at); ++*at)
        count += **at == bracket;
    return count;
}

static bool read_header(Reader *reader, char *at, Error **err)
{
    size_t opened = count_brackets(&at, '[');
    g_autofree char *heading = g_strndup(at, strcspn(at, "]"));

    at += strlen(heading);

    size_t closed = count_brackets(&at, ']');

    if (opened > OUTLINE_MAX_DEPTH)
        return refuse_line(err, reader->path, reader->line, "Templates need five levels at most.",
                           "sections are nested more than %d deep", OUTLINE_MAX_DEPTH);
    if (opened != closed)
        return refuse_line(err, reader->path, reader->line, "Close it with as many as open it.",
                           "the heading has %zu \"[\" and %zu \"]\"", opened, closed);
    if (!g_ascii_isalpha(*heading) || !is_over(at))
        return refuse_line(err, reader->path, reader->line,
                           "Write a type and a name on a line of their own: [[nodearray hpc]].",
                           "this is not a section's heading");
    if ((int)opened > reader->depth + 1)
        return refuse_line(err, reader->path, reader->line,
                           "A section has one bracket more than the one that holds it: [cluster], "
                           "[[node]], [[[configuration]]].",
                           "a section of level %zu has none of level %zu around it", opened,
                           opened - 1);
    if (++reader->sections > OUTLINE_MAX_SECTIONS)
        return refuse_line(err, reader->path, reader->line,
                           "Check that this is the file that you meant.",
                           "there are more than %d sections", OUTLINE_MAX_SECTIONS);
    reader->depth = (int)opened;
    reader->open[opened] = section_new(heading, reader->line);
    g_ptr_array_add(reader->open[opened - 1]->sections, reader->open[opened]);
    return true;
}

/* `start` is at the opening quotes. */
static bool read_lines(Reader *reader, Entry *entry, const char *start, Error **err)
{
    g_autofree char *quotes = g_strndup(start, 3);
    g_autofree char *line = g_strdup(start + 3);
    g_autoptr(GString) text = g_string_new(NULL);

    while (!strstr(line, quotes)) {
        if (!*reader->rest)
            return refuse_line(err, reader->path, entry->line, "End the text with the same quotes.",
                               "the %s that opens here is never closed", quotes);
        g_string_append_printf(text, "%s\n", line);
        g_free(line);
        line = next_line(reader);
    }
    const char *end = strstr(line, quotes);

    end += strspn(end, quotes) - 3; /* the text itself may end with a quote */
    if (!is_over(end + 3))
        return refuse_line(err, reader->path, entry->line, "End the text with the same quotes.",
                           "the %s that opens here seems to close on line %d, but text follows it",
                           quotes, reader->line);
    entry->notation = NOTATION_LINES;
    entry->text = g_strdup_printf("%s%.*s", text->str, (int)(end - line), line);
    return true;
}

static bool read_entry(Reader *reader, char *line, Error **err)
{
    char *sign = strchr(line, '=');
    bool computed = sign && sign > line && sign[-1] == ':';

    if (!sign || sign - computed == line)
        return refuse_line(err, reader->path, reader->line,
                           "Write \"Key = value\" or a [section]. Start a comment with #, and put "
                           "text of several lines between ''' and '''.",
                           "the line is neither a setting nor a heading");
    if (reader->depth == 0)
        return refuse_line(err, reader->path, reader->line,
                           "A template starts with [cluster NAME]. Give a parameter file with "
                           "--params.",
                           "a setting comes before any section");

    Entry *entry = g_new0(Entry, 1);
    char *text = sign + 1 + strspn(sign + 1, BLANKS);

    g_ptr_array_add(reader->open[reader->depth]->entries, entry);
    entry->key = g_strchomp(g_strndup(line, sign - computed - line));
    entry->line = reader->line;
    if (g_str_has_prefix(text, "'''") || g_str_has_prefix(text, "\"\"\"")) {
        if (!read_lines(reader, entry, text, err))
            return false;
    } else {
        bool signed_twice = !computed && *text == '=';

        entry->text = g_strdup(trim(text + signed_twice));
        computed |= signed_twice;
    }
    if (computed)
        entry->notation = NOTATION_EXPRESSION;
    return true;
}

Section *outline_read(const char *text, const char *path, Error **err)
{
    g_autoptr(Section) root = section_new("", 0);
    Reader reader = {path, text, .open = {root}};

    if (strncmp(text, "\ufeff", strlen("\ufeff")) == 0)
        reader.rest += strlen("\ufeff");
    while (*reader.rest) {
        g_autofree char *whole = next_line(&reader);
        char *line = trim(whole);

        if (!is_over(line) && !(*line == '[' ? read_header : read_entry)(&reader, line, err))
            return NULL;
    }
    return g_steal_pointer(&root);
}
