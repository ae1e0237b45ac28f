#include "common/text.h"

#include <string.h>

static bool is_control(gunichar c)
{
    bool reorders = c == 0x061c || c == 0x200e || c == 0x200f || (c >= 0x202a && c <= 0x202e) ||
                    (c >= 0x2066 && c <= 0x2069);

    return reorders || (g_unichar_iscntrl(c) && c != '\n' && c != '\t');
}

static bool is_printable_ascii(const char *text)
{
    while (g_ascii_isprint(*text))
        text++;
    return !*text;
}

/* The result takes no more room than it needs, since many are kept for each of thousands of nodes.
 */
char *text_printable(const char *text)
{
    if (!text || is_printable_ascii(text))
        return g_strdup(text ? text : "");

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GString) out = g_string_new(NULL);

    for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);

        if (c != '\r' || p[1] != '\n')
            g_string_append_unichar(out, is_control(c) ? 0xfffd : c);
    }
    return g_strdup(out->str);
}

char *text_line(const char *text, size_t max_chars)
{
    g_autofree char *line = g_strstrip(g_strdelimit(text_printable(text), "\n\t", ' '));

    if ((size_t)g_utf8_strlen(line, -1) <= max_chars)
        return g_steal_pointer(&line);
    *g_utf8_offset_to_pointer(line, (glong)MAX(max_chars, 1) - 1) = '\0';
    return g_strconcat(line, "…", NULL);
}

enum { LONGEST_WORD = 64 };

/* Edits between two short words, ignoring case. Swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    size_t d[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};

    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return G_MAXSIZE;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                d[i][j] = i + j;
                continue;
            }
            size_t differs = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            size_t gap = MIN(d[i - 1][j], d[i][j - 1]) + 1;

            d[i][j] = MIN(gap, d[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[rows][columns];
}

const char *text_nearest(const char *word, const char *const *candidates)
{
    const char *nearest = NULL;
    size_t limit = strlen(word) / 3 + 2;

    for (; *candidates; candidates++) {
        size_t distance = edit_distance(word, *candidates);

        if (distance < limit) {
            limit = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

void text_set(char **slot, const char *text)
{
    char *copy = g_strdup(text);

    g_free(*slot);
    *slot = copy;
}

void text_setf(char **slot, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_free(*slot);
    *slot = text;
}

bool text_listed(char *const *list, const char *text)
{
    return list && text && g_strv_contains((const char *const *)list, text);
}

void text_append(char ***list, const char *text)
{
    unsigned count = *list ? g_strv_length(*list) : 0;

    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_strdup(text);
    (*list)[count + 1] = NULL;
}
