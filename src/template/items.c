/* What follows a key: items between commas, text with $references in it, or an expression. */
#include "template/scope.h"

#include <string.h>

#include "common/text.h"

#define BLANKS " \t"

/* The name in $Name or ${Name}, or NULL. Sets *end to what follows it. */
static char *plain_reference(const char *at, const char **end)
{
    if (*at != '$')
        return NULL;

    bool braced = at[1] == '{';
    const char *name = at + 1 + braced;
    size_t length = strspn(name, NAME_CHARACTERS);

    if (length == 0 || (braced && name[length] != '}'))
        return NULL;
    *end = name + length + braced;
    return g_strndup(name, length);
}

static bool starts_reference(const char *at)
{
    return at[0] == '$' && (at[1] == '{' || at[1] == '_' || g_ascii_isalnum(at[1]));
}

static json_t *read_reference(Scope *scope, const char **at, bool live)
{
    if ((*at)[1] != '{') {
        g_autofree char *name = plain_reference(*at, at);

        return live ? scope_lookup(scope, name) : json_null();
    }
    *at += strlen("${");

    g_autoptr(json_t) value = expression_read(scope, at, live);

    if (value && **at != '}')
        return scope_refuse(scope, "Check its brackets, commas and quotes.",
                            **at ? "the expression in ${…} has something left over"
                                 : "a ${ is never closed");
    *at += value != NULL;
    return g_steal_pointer(&value);
}

/* Text in the making. Like strcat(), it is undefined if any part is. */
typedef struct {
    GString *text;
    bool undefined;
} Joined;

/* Takes the part. */
static bool join(Scope *scope, Joined *joined, json_t *part)
{
    g_autofree char *text = datum_text(part);

    json_decref(part);
    joined->undefined |= !text;
    g_string_append(joined->text, text ? text : "");
    return part && !scope->refusal;
}

/* Between quotes a dollar often belongs to a script, so only a known parameter counts there; and
 * in a whole script, only one in its own letter case, lest $REGION become the Region. */
static bool names_parameter(const Scope *scope, const char *at, bool script)
{
    const char *end = NULL;
    g_autofree char *name = plain_reference(at, &end);
    const char *spelling = name ? scope_spelling(scope, name) : NULL;

    return script ? spelling && text_equal(spelling, name) : spelling != NULL;
}

/* ${strcat(…)} is no shell's. */
static bool calls_function(const char *at)
{
    size_t length = at[0] == '$' && at[1] == '{' ? strspn(at + 2, NAME_CHARACTERS) : 0;

    return length > 0 && at[2 + length] == '(';
}

static json_t *fill_in(Scope *scope, const char *at, bool script, bool live)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Joined joined = {text};

    while (*at) {
        if (!names_parameter(scope, at, script) && (script || !calls_function(at))) {
            g_string_append_c(text, *at++);
            continue;
        }
        scope->attribute->doubtful |= script && live;
        if (!join(scope, &joined, read_reference(scope, &at, live)))
            return NULL;
    }
    return joined.undefined && !script ? json_null() : json_text(text->str);
}

static bool ends_item(const char *at)
{
    return !*at || *at == ',' || *at == '#';
}

/* The closing quote is the first that ends the item, so others need no backslash. */
static json_t *read_quoted(Scope *scope, const char **at, bool live)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char quote = **at, *p = *at + 1;

    for (; *p && !(*p == quote && ends_item(p + 1 + strspn(p + 1, BLANKS))); p++) {
        p += *p == '\\' && p[1] == quote && p[2];
        g_string_append_c(text, *p);
    }
    if (!*p)
        return scope_refuse(scope, "Close it on the same line, or use ''' for several lines.",
                            "a quote is never closed, or text follows it");
    *at = p + 1 + strspn(p + 1, BLANKS);
    return fill_in(scope, text->str, false, live);
}

static json_t *read_bare(Scope *scope, const char **at, bool live)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Joined joined = {text};
    bool literal = true;

    while (**at && **at != ',' && !(**at == '#' && (!text->len || g_ascii_isspace((*at)[-1])))) {
        if (!starts_reference(*at)) {
            g_string_append_c(text, *(*at)++);
            continue;
        }
        json_t *part = read_reference(scope, at, live);

        if (!part || (literal && !text->len && ends_item(*at + strspn(*at, BLANKS)))) {
            *at += strspn(*at, BLANKS);
            return part; /* a lone reference keeps its type */
        }
        literal = false;
        if (!join(scope, &joined, part))
            return NULL;
    }
    g_strchomp(text->str);
    if (joined.undefined || (literal && g_ascii_strcasecmp(text->str, "undefined") == 0))
        return json_null();
    return literal ? datum_from_word(text->str) : json_text(text->str);
}

static json_t *read_items(Scope *scope, const char *at, bool live)
{
    g_autoptr(json_t) list = json_array();

    do {
        json_t *item = (*at == '"' || *at == '\'' ? read_quoted : read_bare)(scope, &at, live);

        if (!item || (*at != ',' && json_array_size(list) == 0))
            return item;
        json_array_append_new(list, item);
        if (*at == ',')
            at += 1 + strspn(at + 1, BLANKS);
    } while (*at && *at != '#');
    return g_steal_pointer(&list);
}

static json_t *read_expression(Scope *scope, const char *at, bool live)
{
    g_autoptr(json_t) value = expression_read(scope, &at, live);

    if (value && *at && *at != '#')
        return scope_refuse(scope, "Check its brackets and commas, and put text in quotes.",
                            "the expression has something left over");
    return g_steal_pointer(&value);
}

/* $Name, ${Name}, "$Name", or in an expression Name. */
static void find_sole_parameter(Scope *scope, const Entry *entry)
{
    bool bare = entry->notation == NOTATION_EXPRESSION && *entry->text != '$';
    size_t quoted = entry->notation == NOTATION_ITEMS && *entry->text == '"';
    g_autofree char *text = g_strconcat(bare ? "$" : "", entry->text + quoted, NULL);
    const char *end = NULL;
    g_autofree char *name = plain_reference(text, &end);

    if (!name || (quoted && *end++ != '"'))
        return;
    end += strspn(end, BLANKS);
    if (*end && *end != '#')
        return;
    scope->attribute->parameter = g_strdup(scope_spelling(scope, name));
}

json_t *entry_evaluate(Scope *scope, const Entry *entry, bool live)
{
    if (entry->notation == NOTATION_LINES)
        return fill_in(scope, entry->text, true, live);
    if (live)
        find_sole_parameter(scope, entry);
    return (entry->notation == NOTATION_ITEMS ? read_items : read_expression)(scope, entry->text,
                                                                              live);
}
