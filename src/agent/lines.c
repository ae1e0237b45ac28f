#include "agent/lines.h"

#include <string.h>

#define LARGEST_FIELD (INT64_C(1) << 48)

char *field_text(const char *text, const char *key, char separator)
{
    for (const char *line = text; line && *line;) {
        const char *end = strchrnul(line, '\n');

        if (strncmp(line, key, strlen(key)) == 0) {
            const char *mark = line + strlen(key);

            mark += strspn(mark, " \t");
            if (*mark == separator)
                return g_strstrip(g_strndup(mark + 1, end - mark - 1));
        }
        line = *end ? end + 1 : end;
    }
    return NULL;
}

int64_t field_number(const char *text, const char *key, char separator)
{
    g_autofree char *value = field_text(text, key, separator);
    int64_t number = value ? g_ascii_strtoll(value, NULL, 10) : 0;

    return CLAMP(number, -LARGEST_FIELD, LARGEST_FIELD);
}

GPtrArray *lines_split(const char *text)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

    for (const char *line = text; line && *line;) {
        const char *end = strchrnul(line, '\n');

        if (end > line)
            g_ptr_array_add(lines, g_strndup(line, end - line));
        line = *end ? end + 1 : end;
    }
    return lines;
}

GPtrArray *words_split(const char *text)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

    for (size_t length = 0; *(text += strspn(text, " \t")); text += length) {
        length = strcspn(text, " \t");
        g_ptr_array_add(words, g_strndup(text, length));
    }
    return words;
}

void words_add(GPtrArray *argv, const char *const *words)
{
    for (; *words; words++)
        g_ptr_array_add(argv, (char *)*words);
}

void list_append(GString *list, const char *separator, const char *format, ...)
{
    va_list args;

    if (list->len > 0)
        g_string_append(list, separator);
    va_start(args, format);
    g_string_append_vprintf(list, format, args);
    va_end(args);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void texts_sort(GPtrArray *texts)
{
    g_ptr_array_sort(texts, compare_texts);
}
