/* ClassAd's operators. Undefined spreads through all but the strict comparisons, and through &&
 * and || only where it could change the answer. Plain comparison of text ignores letter case. */
#include "template/scope.h"

#include <string.h>

#include "common/text.h"

static const double LARGEST = 1e15; /* whole numbers up to it are exact */

static bool is_among(const char *sign, const char *a, const char *b, const char *c)
{
    return text_equal(sign, a) || text_equal(sign, b) || text_equal(sign, c);
}

static json_t *apply_logic(Scope *scope, const char *sign, const json_t *left, const json_t *right)
{
    bool a = false, b = false, has_a = datum_flag(left, &a), has_b = datum_flag(right, &b);
    bool decisive = *sign == '|';

    if ((!has_a && !json_is_null(left)) || (!has_b && !json_is_null(right)))
        return scope_fail(scope, "%s needs true or false", sign);
    if (*sign == '!')
        return has_b ? json_boolean(!b) : json_null();
    if ((has_a && a == decisive) || (has_b && b == decisive))
        return json_boolean(decisive);
    return has_a && has_b ? json_boolean(!decisive) : json_null();
}

/* Leaves *order alone, and is false, if the two have none. */
static bool compare(const json_t *left, const json_t *right, int *order)
{
    double a = 0, b = 0;

    if (json_is_string(left) && json_is_string(right))
        *order = g_ascii_strcasecmp(json_string_value(left), json_string_value(right));
    else if (datum_number(left, &a) && datum_number(right, &b))
        *order = (a > b) - (a < b);
    else
        return false;
    return true;
}

static bool are_alike(json_t *left, json_t *right)
{
    int order = 0;

    return compare(left, right, &order) ? order == 0 : json_equal(left, right);
}

static json_t *apply_order(Scope *scope, const char *sign, const json_t *left, const json_t *right)
{
    int order = 0;

    if (!compare(left, right, &order))
        return scope_fail(scope, "%s needs two numbers or two texts", sign);
    return json_boolean(order == 0 ? sign[1] == '=' : (order < 0) == (*sign == '<'));
}

static json_t *apply_membership(json_t *item, json_t *list)
{
    JSON_EACH (other, list) {
        if (are_alike(item, other))
            return json_true();
    }
    return json_boolean(!json_is_array(list) && are_alike(item, list));
}

static bool is_whole(const json_t *value)
{
    return !json_is_real(value) &&
           !(json_is_string(value) && strchr(json_string_value(value), '.'));
}

static json_t *apply_arithmetic(Scope *scope, char sign, const json_t *left, const json_t *right)
{
    double a = 0, b = 0;

    if (!datum_number(left, &a) || !datum_number(right, &b) || ABS(a) > LARGEST || ABS(b) > LARGEST)
        return scope_fail(scope, "%c needs numbers", sign);
    if ((sign == '/' || sign == '%') && b == 0)
        return scope_fail(scope, "it divides by zero");

    double result = sign == '+' ? a + b : sign == '-' ? a - b : sign == '*' ? a * b : a / b;

    if (ABS(result) > LARGEST)
        return scope_fail(scope, "a number is too large");
    if (sign == '%')
        result = a - b * (double)(json_int_t)result;
    return is_whole(left) && is_whole(right) ? json_integer((json_int_t)result) : json_real(result);
}

json_t *operator_apply(Scope *scope, const char *sign, json_t *left, json_t *right)
{
    if (is_among(sign, "!", "&&", "||"))
        return apply_logic(scope, sign, left, right);
    if (is_among(sign, "is", "===", "=?="))
        return json_boolean(json_equal(left, right));
    if (is_among(sign, "isnt", "!==", "=!="))
        return json_boolean(!json_equal(left, right));
    if (json_is_null(left) || json_is_null(right))
        return json_null();
    if (text_equal(sign, "in"))
        return apply_membership(left, right);
    if (*sign == '=' || *sign == '!')
        return json_boolean(are_alike(left, right) == (*sign == '='));
    if (*sign == '<' || *sign == '>')
        return apply_order(scope, sign, left, right);
    return apply_arithmetic(scope, *sign, left, right);
}

json_t *operator_select(Scope *scope, json_t *whole, json_t *key)
{
    g_autofree char *wanted = datum_text(key);
    const char *name = NULL;
    json_t *member = NULL;

    if (json_is_null(whole) || !wanted)
        return json_null();
    if (json_is_array(whole) && json_is_integer(key)) {
        member = json_array_get(whole, (size_t)json_integer_value(key));
        return member ? json_incref(member) : json_null();
    }
    if (!json_is_object(whole))
        return scope_fail(scope, "it looks into something that is neither a list nor a record");
    json_object_foreach (whole, name, member) {
        if (g_ascii_strcasecmp(name, wanted) == 0)
            return json_incref(member);
    }
    return json_null();
}
