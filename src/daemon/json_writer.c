#include "daemon/json_writer.h"

#include <string.h>

/* One growth of the string for each member, as that is where the time goes. */
static void write_member(GString *out, const char *key, const char *value, size_t length,
                         bool quoted)
{
    size_t start = out->len, key_length = strlen(key);
    bool first = out->str[start - 1] == '{';

    g_string_set_size(out,
                      start + !first + key_length + strlen("\"\":") + length + (quoted ? 2 : 0));

    char *end = out->str + start;

    if (!first)
        *end++ = ',';
    *end++ = '"';
    end = mempcpy(end, key, key_length);
    *end++ = '"';
    *end++ = ':';
    if (quoted)
        *end++ = '"';
    end = mempcpy(end, value, length);
    if (quoted)
        *end = '"';
}

static void write_bare(GString *out, const char *key, const char *value)
{
    write_member(out, key, value, strlen(value), false);
}

void json_write_value(GString *out, const char *key, const json_t *value)
{
    g_autofree char *text = value ? json_format(value, false) : NULL;

    write_bare(out, key, text ? text : "null");
}

void json_write_text(GString *out, const char *key, const char *text)
{
    const char *end = text;

    while (end && *end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (end && !*end) {
        write_member(out, key, text, end - text, true);
        return;
    }
    g_autoptr(json_t) value = text ? json_text(text) : NULL;

    json_write_value(out, key, value);
}

void json_write_int(GString *out, const char *key, int number)
{
    char digits[sizeof "-2147483648"], *end = digits + sizeof digits, *start = end;

    for (int rest = number; rest != 0 || start == end; rest /= 10)
        *--start = (char)('0' + ABS(rest % 10));
    if (number < 0)
        *--start = '-';
    write_member(out, key, start, end - start, false);
}

void json_write_bool(GString *out, const char *key, bool value)
{
    write_bare(out, key, value ? "true" : "false");
}
