#include "cli/output.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/each.h"
#include "common/text.h"

enum {
    MOST_COLUMNS = 12,
    LONGEST_CELL = 1000,
    FEWEST_COLUMNS = 20,
    USUAL_COLUMNS = 80,
    FOLD_INDENT = 10
};

static bool aside;

long terminal_columns(void)
{
    struct winsize size = {0};

    if (!isatty(STDOUT_FILENO))
        return G_MAXINT;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_col >= FEWEST_COLUMNS ? size.ws_col : USUAL_COLUMNS;
}

/* A terminal would break a long line in the middle of a word. */
static void print_folded(const char *line, FILE *stream)
{
    for (long room = terminal_columns(); g_utf8_strlen(line, -1) > room;
         room = terminal_columns() - FOLD_INDENT) {
        const char *blank = g_strrstr_len(line, g_utf8_offset_to_pointer(line, room) - line, " ");

        if (!blank || blank <= line + strspn(line, " "))
            break;
        fprintf(stream, "%.*s\n%*s", (int)(blank - line), line, FOLD_INDENT, "");
        line = blank + strspn(blank, " ");
    }
    fprintf(stream, "%s\n", line);
}

void say(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *clean = text_printable(line);

    for (char *rest = clean; rest;)
        print_folded(strsep(&rest, "\n"), aside ? stderr : stdout);
    fflush(stdout);
}

void say_aside(void (*show)(const json_t *value), const json_t *value)
{
    aside = true;
    show(value);
    aside = false;
}

void say_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
    fflush(stdout);
}

void say_text(const char *heading, const char *text)
{
    g_autofree char *clean = text_printable(text);

    if (text && heading)
        printf("\n%s:\n", heading);
    if (text)
        printf("%s\n", g_strchomp(clean));
}

void say_lines(const char *prefix, const json_t *lines)
{
    JSON_EACH (line, lines)
        say("%s%s", prefix, json_string_value(line));
}

void say_findings(const char *label, const json_t *findings)
{
    JSON_EACH (finding, findings) {
        say("%s: %s", label, shown(finding, "cause"));
        if (json_at(finding, "remedy"))
            say("  %s", shown(finding, "remedy"));
    }
}

bool output_finish(Error **err)
{
    fflush(stdout);
    if (!ferror(stdout) || lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0)
        return true;
    error_set(err, ERR_FAILED, "Check that its disk has space. Anything else was done as usual.",
              "cannot write all of standard output");
    return false;
}

const char *shown(const json_t *object, const char *path)
{
    const char *text = json_text_at(object, path);

    return text && *text ? text : "-";
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

typedef char *Cell;

struct Table {
    const char *indent;
    GPtrArray *rows; /* lists of Cell */
};

Table *table_new(const char *indent, const char *headings)
{
    Table *table = g_new(Table, 1);

    *table = (Table){indent, g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev)};
    if (headings)
        g_ptr_array_add(table->rows, g_strsplit(headings, "\t", MOST_COLUMNS));
    return table;
}

void table_row(Table *table, ...)
{
    char **cells = g_new0(char *, MOST_COLUMNS + 1);
    const char *cell = NULL;
    va_list args;

    va_start(args, table);
    for (int i = 0; i < MOST_COLUMNS && (cell = va_arg(args, const char *)); i++)
        cells[i] = text_line(cell, LONGEST_CELL);
    va_end(args);
    g_ptr_array_add(table->rows, cells);
}

void table_finish(Table *table)
{
    long widths[MOST_COLUMNS] = {0};

    EACH (Cell, cells, table->rows) {
        for (int i = 0; cells[i]; i++)
            widths[i] = MAX(widths[i], g_utf8_strlen(cells[i], -1));
    }
    EACH (Cell, cells, table->rows) {
        g_autoptr(GString) line = g_string_new(table->indent);

        for (int i = 0; cells[i]; i++)
            g_string_append_printf(line, "%s%*s", cells[i],
                                   (int)(widths[i] - g_utf8_strlen(cells[i], -1)) + 2, "");
        say("%s", g_strchomp(line->str));
    }
    g_ptr_array_unref(table->rows);
    g_free(table);
}

char *local_time(const json_t *object, const char *path, const char *format)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_iso8601(shown(object, path), NULL);
    g_autoptr(GDateTime) local = utc ? g_date_time_to_local(utc) : NULL;

    return local ? g_date_time_format(local, format) : g_strdup("-");
}
