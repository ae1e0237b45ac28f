/* CycleCloud's dialect of ClassAd expressions, worked out as they are read.
 *
 * A part that is not `live`, such as the branch that a condition does not take, is read for its
 * syntax alone and is undefined. */
#include "template/scope.h"

#include <string.h>

#include "common/text.h"

#define CHECK_IT "Check its brackets, commas and quotes."

/* The loosest first. Within a level, no sign comes after one that it starts with. */
static const char *const LEVELS[][10] = {
    {"||"},
    {"&&"},
    {"===", "!==", "=?=", "=!=", "==", "!=", "isnt", "is", "in"},
    {"<=", ">=", "<", ">"},
    {"+", "-"},
    {"*", "/", "%"},
};

static void skip_blanks(const char **at)
{
    *at += strspn(*at, " \t\n");
}

static bool take(const char **at, const char *token)
{
    size_t length = strlen(token);

    skip_blanks(at);
    if (g_ascii_strncasecmp(*at, token, length) != 0 ||
        (g_ascii_isalpha(*token) && strspn(*at, NAME_CHARACTERS) != length))
        return false;
    *at += length;
    return true;
}

static bool expect(Scope *scope, const char **at, const char *token)
{
    return take(at, token) || scope_refuse(scope, CHECK_IT, "the expression lacks a \"%s\"", token);
}

static char *read_name(Scope *scope, const char **at)
{
    skip_blanks(at);

    size_t length = strspn(*at, NAME_CHARACTERS);

    if (length == 0) {
        scope_refuse(scope, CHECK_IT, "the expression lacks a value or a name");
        return NULL;
    }
    *at += length;
    return g_strndup(*at - length, length);
}

/* An unknown escape keeps its backslash, as a pattern's \d needs. */
static json_t *read_string(Scope *scope, const char **at)
{
    static const char ESCAPES[] = "nt\\\"'", MEANINGS[] = "\n\t\\\"'";
    g_autoptr(GString) text = g_string_new(NULL);
    const char quote = *(*at)++;

    for (; **at != quote; ++*at) {
        const char *escape = **at == '\\' && (*at)[1] ? strchr(ESCAPES, (*at)[1]) : NULL;

        if (!**at)
            return scope_refuse(scope, CHECK_IT, "a quote is never closed");
        g_string_append_c(text, escape ? MEANINGS[escape - ESCAPES] : **at);
        *at += escape != NULL;
    }
    ++*at;
    return json_text(text->str);
}

static json_t *read_number(Scope *scope, const char **at)
{
    g_autofree char *word = g_strndup(*at, strspn(*at, NAME_CHARACTERS "."));
    g_autoptr(json_t) text = json_text(word);
    double number = 0;

    *at += strlen(word);
    if (!datum_number(text, &number))
        return scope_refuse(scope, "Put text, such as a version, in quotes.",
                            "the expression has a malformed number");
    return strchr(word, '.') ? json_real(number) : json_integer((json_int_t)number);
}

/* Values between commas, up to and with `close`. */
static json_t *read_list(Scope *scope, const char **at, const char *close, bool live)
{
    g_autoptr(json_t) list = json_array();

    while (!take(at, close)) {
        json_t *item = expression_read(scope, at, live);

        if (!item)
            return NULL;
        json_array_append_new(list, item);
        if (!take(at, ","))
            return expect(scope, at, close) ? g_steal_pointer(&list) : NULL;
    }
    return g_steal_pointer(&list);
}

static char *read_key(Scope *scope, const char **at)
{
    skip_blanks(at);
    if (**at != '"' && **at != '\'')
        return read_name(scope, at);

    g_autoptr(json_t) key = read_string(scope, at);

    return datum_text(key);
}

static json_t *read_record(Scope *scope, const char **at, bool live)
{
    g_autoptr(json_t) record = json_object();

    while (!take(at, "]")) {
        g_autofree char *key = read_key(scope, at);
        json_t *value = key && expect(scope, at, "=") ? expression_read(scope, at, live) : NULL;

        if (!value)
            return NULL;
        json_object_set_new(record, key, value);
        if (!take(at, ";") && !take(at, ","))
            return expect(scope, at, "]") ? g_steal_pointer(&record) : NULL;
    }
    return g_steal_pointer(&record);
}

/* The two branches, with `between` between them. An undefined condition takes neither. */
static json_t *read_branches(Scope *scope, const char **at, json_t *condition, const char *between,
                             bool live)
{
    bool yes = false, decided = live && datum_flag(condition, &yes);

    if (live && !decided && !json_is_null(condition))
        return scope_fail(scope, "a condition is neither true nor false");

    g_autoptr(json_t) first = expression_read(scope, at, decided && yes);
    g_autoptr(json_t) second =
        first && expect(scope, at, between) ? expression_read(scope, at, decided && !yes) : NULL;

    if (!second)
        return NULL;
    return decided ? json_incref(yes ? first : second) : json_null();
}

static json_t *read_call(Scope *scope, const char **at, const char *name, bool live)
{
    if (g_ascii_strcasecmp(name, "ifThenElse") == 0) {
        g_autoptr(json_t) condition = expression_read(scope, at, live);
        g_autoptr(json_t) value = condition && expect(scope, at, ",")
                                      ? read_branches(scope, at, condition, ",", live)
                                      : NULL;

        return value && expect(scope, at, ")") ? g_steal_pointer(&value) : NULL;
    }
    g_autoptr(json_t) arguments = read_list(scope, at, ")", live);

    if (!arguments)
        return NULL;
    return live ? scope_admit(scope, function_call(scope, name, arguments)) : json_null();
}

static json_t *read_named(Scope *scope, const char **at, bool live)
{
    bool dollar = take(at, "$");
    g_autofree char *name = read_name(scope, at);

    if (!name)
        return NULL;
    if (!dollar && take(at, "("))
        return read_call(scope, at, name, live);
    if (!live || g_ascii_strcasecmp(name, "undefined") == 0)
        return json_null();

    g_autoptr(json_t) word = datum_from_word(name);

    return json_is_boolean(word) ? g_steal_pointer(&word) : scope_lookup(scope, name);
}

static json_t *read_group(Scope *scope, const char **at, const char *close, bool live)
{
    g_autoptr(json_t) value = expression_read(scope, at, live);

    return value && expect(scope, at, close) ? g_steal_pointer(&value) : NULL;
}

static json_t *read_primary(Scope *scope, const char **at, bool live)
{
    if (take(at, "("))
        return read_group(scope, at, ")", live);
    if (take(at, "${"))
        return read_group(scope, at, "}", live);
    if (take(at, "{"))
        return read_list(scope, at, "}", live);
    if (take(at, "["))
        return read_record(scope, at, live);
    if (**at == '"' || **at == '\'' || **at == '`') /* the last is a duration: `10m` */
        return read_string(scope, at);
    return g_ascii_isdigit(**at) ? read_number(scope, at) : read_named(scope, at, live);
}

/* whole[key] and whole.key */
static json_t *read_selection(Scope *scope, const char **at, bool live)
{
    json_t *value = read_primary(scope, at, live);

    for (bool dotted = false; value && ((dotted = take(at, ".")) || take(at, "["));) {
        g_autoptr(json_t) whole = g_steal_pointer(&value);
        g_autofree char *name = dotted ? read_name(scope, at) : NULL;
        g_autoptr(json_t) key = dotted ? json_string(name) : read_group(scope, at, "]", live);

        if (key)
            value = live ? operator_select(scope, whole, key) : json_null();
    }
    return value;
}

static json_t *read_unary(Scope *scope, const char **at, bool live)
{
    const char *sign = take(at, "!") ? "!" : take(at, "-") ? "-" : take(at, "+") ? "+" : NULL;

    if (!sign)
        return read_selection(scope, at, live);
    if (!scope_descend(scope))
        return NULL;

    g_autoptr(json_t) operand = read_unary(scope, at, live);
    g_autoptr(json_t) zero = json_integer(0);

    scope->depth--;
    if (!operand)
        return NULL;
    return live ? operator_apply(scope, sign, zero, operand) : json_null();
}

static const char *take_sign(const char **at, const char *const *signs)
{
    while (*signs && !take(at, *signs))
        signs++;
    return *signs;
}

static json_t *read_binary(Scope *scope, const char **at, size_t level, bool live)
{
    if (level == G_N_ELEMENTS(LEVELS))
        return read_unary(scope, at, live);

    json_t *value = read_binary(scope, at, level + 1, live);

    for (const char *sign = NULL; value && (sign = take_sign(at, LEVELS[level]));) {
        g_autoptr(json_t) left = g_steal_pointer(&value);
        bool flag = false;
        bool settled = datum_flag(left, &flag) && text_equal(sign, flag ? "||" : "&&");
        g_autoptr(json_t) right = read_binary(scope, at, level + 1, live && !settled);

        if (right && live)
            value = settled ? json_boolean(flag) : operator_apply(scope, sign, left, right);
        else if (right)
            value = json_null();
    }
    return value;
}

json_t *expression_read(Scope *scope, const char **at, bool live)
{
    if (!scope_descend(scope))
        return NULL;

    json_t *value = read_binary(scope, at, 0, live);

    if (value && take(at, "?")) {
        g_autoptr(json_t) condition = value;

        value = read_branches(scope, at, condition, ":", live);
    }
    scope->depth--;
    skip_blanks(at);
    return value;
}
