#include "cloud/shape.h"

#include <string.h>

#include "cloud/words.h"
#include "common/text.h"

#define LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

typedef struct {
    const Call *call;
    bool partial;
} Check;

static bool check_value(const Check *check, const char *shape, json_t *value, const char *path);

/* What follows the shape that starts here. */
static const char *skip_shape(const char *shape)
{
    int depth = 0;

    if (g_ascii_isalpha(*shape))
        return shape + strspn(shape, LETTERS);
    do {
        g_assert(*shape);
        depth += (strchr("{[(", *shape) != NULL) - (strchr("}])", *shape) != NULL);
        shape++;
    } while (depth > 0);
    return shape;
}

static bool check_object(const Check *check, const char *shape, json_t *object, const char *path)
{
    g_autoptr(json_t) unknown = json_copy(object);

    for (shape++; *(shape += strspn(shape, " ")) != '}';) {
        g_autofree char *name = g_strndup(shape, strspn(shape, LETTERS));
        g_autofree char *inner = g_strconcat(path, *path ? "." : "", name, NULL);
        json_t *member = json_at(object, name);
        bool required = shape[strlen(name)] == '!';

        g_assert(*name);
        shape += strlen(name) + required;
        json_object_del(unknown, name);
        if (!member && required && !check->partial)
            return call_refuse(check->call, 400, "InvalidParameter",
                               "Required parameter '%s' is missing (null).", inner);
        if (*shape != ':')
            continue;
        if (member && !check_value(check, shape + 1, member, inner))
            return false;
        shape = skip_shape(shape + 1);
    }
    if (json_object_size(unknown) == 0)
        return true;
    return call_refuse(check->call, 400, "BadRequest", "Could not find member '%s' on '%s'.",
                       json_object_iter_key(json_object_iter(unknown)), *path ? path : "the body");
}

static bool check_items(const Check *check, const char *shape, const json_t *array,
                        const char *path)
{
    JSON_EACH (item, array) {
        if (!check_value(check, shape + 1, item, path))
            return false;
    }
    return true;
}

static bool is_among(const char *shape, const char *word)
{
    g_autofree char *list = g_strndup(shape + 1, strcspn(shape + 1, ")"));
    g_auto(GStrv) words = g_strsplit(list, "|", -1);

    for (char **known = words; *known; known++) {
        if (same_name(*known, word))
            return true;
    }
    return false;
}

static bool is_of_type(const char *shape, const json_t *value)
{
    return g_str_has_prefix(shape, "any") ||
           (g_str_has_prefix(shape, "text") && json_is_string(value)) ||
           (g_str_has_prefix(shape, "int") && json_is_integer(value)) ||
           (g_str_has_prefix(shape, "number") && json_is_number(value)) ||
           (g_str_has_prefix(shape, "bool") && json_is_boolean(value));
}

static bool check_value(const Check *check, const char *shape, json_t *value, const char *path)
{
    if (*shape == '{' && json_is_object(value))
        return check_object(check, shape, value, path);
    if (*shape == '[' && json_is_array(value))
        return check_items(check, shape, value, path);
    if (*shape == '(' ? is_among(shape, json_string_value(value)) : is_of_type(shape, value))
        return true;
    return call_refuse_value(check->call, path);
}

bool shape_check(const Call *call, const char *shape, bool partial)
{
    if (!call->body)
        return call_refuse(call, 400, "InvalidRequestContent", "The request needs a body.");
    return check_value(&(Check){call, partial}, shape, call->body, "");
}
