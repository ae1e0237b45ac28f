#include "agent/form.h"

#include "common/clock.h"

bool is_text(const json_t *value)
{
    return json_string_length(value) > 0;
}

bool is_flag(const json_t *value)
{
    return json_is_boolean(value);
}

bool is_object(const json_t *value)
{
    return json_is_object(value);
}

bool is_path(const json_t *value)
{
    return is_text(value) && *json_string_value(value) == '/';
}

bool is_timeout(const json_t *value)
{
    return json_integer_value(value) > 0 && json_integer_value(value) <= 365 * DAY_MS;
}

bool is_count(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
           json_integer_value(value) <= G_MAXINT;
}

bool is_list_of(const json_t *value, bool (*fits)(const json_t *))
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!fits(json_array_get(value, i)))
            return false;
    }
    return json_is_array(value);
}

bool is_texts(const json_t *value)
{
    return is_list_of(value, is_text);
}

bool is_paths(const json_t *value)
{
    return is_list_of(value, is_path);
}

bool is_objects(const json_t *value)
{
    return is_list_of(value, is_object);
}

static bool keys_are_known(const Form *form, json_t *object, const char *place, const Field *fields,
                           Error **err)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        const Field *field = fields;

        while (field->key && !g_str_equal(field->key, key))
            field++;
        if (!field->key) {
            error_set(err, ERR_INVALID, form->remedy, "the %s has an unknown key, %s%.60s",
                      form->name, place, key);
            return false;
        }
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes only as deep as the tables */
bool form_fits(const Form *form, json_t *object, const char *place, const Field *fields,
               Error **err)
{
    if (!keys_are_known(form, object, place, fields, err))
        return false;
    for (const Field *field = fields; field->key; field++) {
        json_t *value = json_at(object, field->key);
        bool is_list = json_is_array(value);
        size_t count = is_list ? json_array_size(value) : value != NULL;

        if (value ? !field->fits(value) : field->required) {
            error_set(err, ERR_INVALID, form->remedy, "the %s's %s%s must be %s", form->name, place,
                      field->key, field->expected);
            return false;
        }
        if (count > form->max_items && !field->any_length) {
            error_set(err, ERR_INVALID, "Shorten the list.",
                      "the %s's %s%s has more than %zu entries", form->name, place, field->key,
                      form->max_items);
            return false;
        }
        for (size_t i = 0; field->inner && i < count; i++) {
            g_autofree char *inside = is_list ? g_strdup_printf("%s%s[%zu].", place, field->key, i)
                                              : g_strdup_printf("%s%s.", place, field->key);

            if (!form_fits(form, is_list ? json_array_get(value, i) : value, inside, field->inner,
                           err))
                return false;
        }
    }
    return true;
}
