/* The functions that Microsoft documents, and those that public templates use. */
#include "template/scope.h"

#include <string.h>

enum { LONGEST_SUBJECT = 1024, PATTERN_EFFORT = 100000 };

typedef struct {
    Scope *scope;
    json_t *arguments;
    char **texts; /* the same, as text; NULL for a function that takes undefined */
} Call;

static json_t *argument(const Call *call, size_t index)
{
    return json_array_get(call->arguments, index);
}

static json_t *call_if_undefined(const Call *call)
{
    return json_incref(argument(call, json_is_null(argument(call, 0))));
}

static json_t *call_is_undefined(const Call *call)
{
    return json_boolean(json_is_null(argument(call, 0)));
}

static json_t *call_strcat(const Call *call)
{
    g_autofree char *joined = g_strjoinv("", call->texts);

    return json_text(joined);
}

static json_t *call_strjoin(const Call *call)
{
    bool listed = json_array_size(call->arguments) == 2 && json_is_array(argument(call, 1));
    const json_t *parts = listed ? argument(call, 1) : call->arguments;
    g_autoptr(GString) joined = g_string_new(NULL);

    for (size_t i = !listed; i < json_array_size(parts) && joined->len <= SCOPE_MAX_VALUE_BYTES;
         i++) {
        g_autofree char *text = datum_text(json_array_get(parts, i));

        if (!text)
            return json_null();
        g_string_append_printf(joined, "%s%s", i > !listed ? call->texts[0] : "", text);
    }
    return json_text(joined->str);
}

static json_t *call_size(const Call *call)
{
    const json_t *whole = argument(call, 0);

    if (json_is_array(whole) || json_is_object(whole))
        return json_integer((json_int_t)MAX(json_array_size(whole), json_object_size(whole)));
    return json_integer(g_utf8_strlen(call->texts[0], -1));
}

static json_t *call_trim(const Call *call)
{
    return json_text(g_strstrip(call->texts[0]));
}

static json_t *call_to_lower(const Call *call)
{
    g_autofree char *text = g_utf8_strdown(call->texts[0], -1);

    return json_text(text);
}

static json_t *call_to_upper(const Call *call)
{
    g_autofree char *text = g_utf8_strup(call->texts[0], -1);

    return json_text(text);
}

static json_t *call_int(const Call *call)
{
    double number = 0;

    if (!datum_number(argument(call, 0), &number) || ABS(number) > G_MAXINT32)
        return scope_fail(call->scope, "int needs a number");
    return json_integer((json_int_t)number);
}

/* From a start to an end, as CycleCloud documents it; ClassAd's own takes a length. */
static json_t *call_substr(const Call *call)
{
    double length = (double)g_utf8_strlen(call->texts[0], -1), start = 0, end = length;

    if (!datum_number(argument(call, 1), &start) ||
        (call->texts[2] && !datum_number(argument(call, 2), &end)))
        return scope_fail(call->scope, "substr needs numbers for positions");
    start = CLAMP(start < 0 ? length + start : start, 0, length);
    end = CLAMP(end < 0 ? length + end : end, start, length);

    g_autofree char *text = g_utf8_substring(call->texts[0], (long)start, (long)end);

    return json_text(text);
}

/* Java's patterns are close enough to PCRE's. The limits keep a pathological one short. */
static GRegex *compile(const Call *call, const char *options)
{
    g_autofree char *pattern = g_strconcat("(*LIMIT_MATCH=10000)", call->texts[0], NULL);
    GRegexCompileFlags flags = 0;

    for (; options && *options; options++) {
        char option = g_ascii_tolower(*options);

        flags |= (option == 'i' ? G_REGEX_CASELESS : 0) | (option == 'm' ? G_REGEX_MULTILINE : 0) |
                 (option == 's' ? G_REGEX_DOTALL : 0) | (option == 'x' ? G_REGEX_EXTENDED : 0);
    }
    if (!scope_spend(call->scope, PATTERN_EFFORT + strlen(call->texts[1]) * LONGEST_SUBJECT * 10,
                     call->scope->attribute->line))
        return NULL;

    GRegex *regex =
        strlen(call->texts[1]) <= LONGEST_SUBJECT ? g_regex_new(pattern, flags, 0, NULL) : NULL;

    if (!regex)
        scope_fail(call->scope, "a pattern is malformed, or its text is over %d bytes",
                   LONGEST_SUBJECT);
    return regex;
}

static json_t *call_regexp(const Call *call)
{
    g_autoptr(GRegex) regex = compile(call, call->texts[2]);
    g_autoptr(GError) failure = NULL;
    bool found = regex && g_regex_match_full(regex, call->texts[1], -1, 0, 0, NULL, &failure);

    return regex && !failure ? json_boolean(found)
                             : scope_fail(call->scope, "a pattern takes too long");
}

/* Java writes a group as $1, and ClassAd as \1. */
static gboolean substitute(const GMatchInfo *match, GString *out, void *replacement)
{
    for (const char *p = replacement; *p && out->len <= SCOPE_MAX_VALUE_BYTES; p++) {
        if ((*p == '$' || *p == '\\') && g_ascii_isdigit(p[1])) {
            g_autofree char *group = g_match_info_fetch(match, *++p - '0');

            g_string_append(out, group ? group : "");
        } else {
            p += *p == '\\' && p[1];
            g_string_append_c(out, *p);
        }
    }
    return out->len > SCOPE_MAX_VALUE_BYTES;
}

static json_t *call_regexps(const Call *call)
{
    g_autoptr(GRegex) regex = compile(call, call->texts[3]);
    g_autofree char *text = regex ? g_regex_replace_eval(regex, call->texts[1], -1, 0, 0,
                                                         substitute, call->texts[2], NULL)
                                  : NULL;

    return text ? json_text(text) : scope_fail(call->scope, "a pattern takes too long");
}

typedef struct {
    const char *name;
    size_t fewest, most;
    json_t *(*run)(const Call *call);
    bool takes_undefined; /* the others then give undefined */
} Function;

static const Function FUNCTIONS[] = {
    {"ifUndefined", 2, 2, call_if_undefined, true},
    {"isUndefined", 1, 1, call_is_undefined, true},
    {"int", 1, 1, call_int},
    {"regexp", 2, 3, call_regexp},
    {"regexps", 3, 4, call_regexps},
    {"size", 1, 1, call_size},
    {"strcat", 0, SIZE_MAX, call_strcat},
    {"string", 1, 1, call_strcat},
    {"strJoin", 1, SIZE_MAX, call_strjoin},
    {"substr", 2, 3, call_substr},
    {"toLower", 1, 1, call_to_lower},
    {"toUpper", 1, 1, call_to_upper},
    {"trim", 1, 1, call_trim},
    {0},
};

json_t *function_call(Scope *scope, const char *name, json_t *arguments)
{
    const Function *function = FUNCTIONS;
    size_t count = json_array_size(arguments);

    while (function->name && g_ascii_strcasecmp(function->name, name) != 0)
        function++;
    if (!function->name)
        return scope_fail(scope, "Pitcrew does not know the function %.80s", name);
    if (count < function->fewest || count > function->most)
        return scope_fail(scope, "%s cannot take %zu arguments", function->name, count);
    if (function->takes_undefined)
        return function->run(&(Call){scope, arguments});

    g_auto(GStrv) texts = g_new0(char *, count + 1);

    for (size_t i = 0; i < count; i++) {
        texts[i] = datum_text(json_array_get(arguments, i));
        if (!texts[i])
            return json_null();
    }
    return function->run(&(Call){scope, arguments, texts});
}
