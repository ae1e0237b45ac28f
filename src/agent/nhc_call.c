/* nhc_call.c - how a native check reads its arguments */
#include <string.h>
#include <unistd.h>

#include "agent/nhc_check.h"

Verdict nhc_refuse(NhcCall *call, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (!call->problem)
        call->problem = g_strdup_vprintf(format, args);
    va_end(args);
    return (Verdict){CHECK_FAIL};
}

char *nhc_read(NhcCall *call, const char *path)
{
    g_autoptr(Error) err = NULL;
    char *text = node_read(call->input->node, path, &err);

    if (!text)
        nhc_refuse(call, "%s", err->cause);
    return text ? text : g_strdup("");
}

const char *nhc_arg(const NhcCall *call, int index)
{
    return index < call->count ? call->args[index] : "";
}

int nhc_option(NhcCall *call, const char *letters)
{
    g_autofree char *in_order = g_strconcat("+:", letters, NULL);
    int letter = getopt(call->count + 1, call->args - 1, in_order);

    if (letter == '?' || letter == ':')
        nhc_refuse(call, letter == ':' ? "-%c needs a value" : "there is no option -%c", optopt);
    if (letter != -1)
        return letter;
    call->args += optind - 1;
    call->count -= optind - 1;
    return 0;
}

/* `units` are the suffixes for 1, step, step², and so on. */
static int64_t scaled(NhcCall *call, const char *text, size_t length, const char *units, int step)
{
    g_autofree char *digits = g_strndup(text, strspn(text, "0123456789"));
    size_t used = strlen(digits);
    const char *unit = used + 1 == length ? strchr(units, g_ascii_tolower(text[used])) : units;
    int64_t value = 0;
    bool good = unit && used + 1 >= length &&
                g_ascii_string_to_signed(digits, 10, 0, G_MAXINT64, &value, NULL);

    for (; good && unit > units; unit--)
        good = !__builtin_mul_overflow(value, step, &value);
    if (!good)
        nhc_refuse(call, "\"%.40s\" is not a whole number%s", text,
                   *units ? ", bare or with k, M, G or T" : "");
    return good ? value : 0;
}

int64_t nhc_number(NhcCall *call, const char *text, int64_t absent)
{
    return *text ? scaled(call, text, strlen(text), "", 1) : absent;
}

int64_t nhc_size(NhcCall *call, const char *text, int64_t absent)
{
    size_t length = strlen(text);

    if (length == 0)
        return absent;
    return scaled(call, text, length - (g_ascii_tolower(text[length - 1]) == 'b'), "kmgtpe", 1024);
}

int64_t nhc_count(NhcCall *call, const char *text, int64_t absent)
{
    return *text ? scaled(call, text, strlen(text), "_kmgtpe", 1000) : absent;
}

int64_t nhc_percent(NhcCall *call, const char *text)
{
    int64_t percent =
        g_str_has_suffix(text, "%") ? scaled(call, text, strlen(text) - 1, "", 1) : -1;

    return MIN(percent, 10000);
}
