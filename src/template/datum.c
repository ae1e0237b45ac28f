/* Between values and text. */
#include "template/scope.h"

#include <string.h>

#include "common/text.h"

enum { MOST_DIGITS = 15 }; /* that a double always holds */

static char *join(const json_t *list)
{
    GString *joined = g_string_new(NULL);

    JSON_EACH (item, list) {
        g_autofree char *text = datum_text(item);

        if (text)
            g_string_append_printf(joined, "%s%s", joined->len ? "," : "", text);
    }
    return g_string_free(joined, FALSE);
}

char *datum_text(const json_t *value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (!value || json_is_null(value))
        return NULL;
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (json_is_real(value))
        return g_strdup(g_ascii_formatd(digits, sizeof digits, "%.15g", json_real_value(value)));
    return json_is_array(value) ? join(value) : json_format(value, false);
}

static bool read_number(const char *text, double *number)
{
    const char *whole = text + (*text == '-' || *text == '+');
    const char *end = whole + strspn(whole, G_CSET_DIGITS);
    size_t digits = end - whole;

    if (*end == '.') {
        digits += strspn(end + 1, G_CSET_DIGITS);
        end += 1 + strspn(end + 1, G_CSET_DIGITS);
    }
    if (*end || digits == 0 || digits > MOST_DIGITS)
        return false;
    *number = g_ascii_strtod(text, NULL);
    return true;
}

static bool read_flag(const char *text, bool *flag)
{
    if (g_ascii_strcasecmp(text, "true") != 0 && g_ascii_strcasecmp(text, "false") != 0)
        return false;
    *flag = g_ascii_tolower(*text) == 't';
    return true;
}

bool datum_number(const json_t *value, double *number)
{
    const char *text = json_string_value(value);
    bool flag = json_is_true(value);

    if (json_is_number(value))
        *number = json_number_value(value);
    else if (json_is_boolean(value) || (text && read_flag(text, &flag)))
        *number = flag;
    else
        return text && read_number(text, number);
    return true;
}

bool datum_flag(const json_t *value, bool *flag)
{
    double number = 0;

    if (!datum_number(value, &number))
        return false;
    *flag = number != 0;
    return true;
}

json_t *datum_from_word(const char *word)
{
    double number = 0;
    bool flag = false;

    if (read_flag(word, &flag))
        return json_boolean(flag);
    if (!read_number(word, &number))
        return json_text(word);

    g_autoptr(json_t) value =
        strchr(word, '.') ? json_real(number) : json_integer((json_int_t)number);
    g_autofree char *again = datum_text(value);

    return text_equal(again, word) ? g_steal_pointer(&value) : json_text(word);
}
