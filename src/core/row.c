#include "core/row.h"

#include <string.h>

#include "common/text.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): Type is a type */
#define SLOT(Type, row, field) (*(Type *)((char *)(row) + (field)->offset))

void *row_new(const RowType *type, int64_t id, int64_t parent)
{
    Row *row = g_malloc0(type->size);

    *row = (Row){.type = type, .id = id, .parent = parent};
    return row;
}

void row_free(void *any_row)
{
    Row *row = any_row;

    if (!row)
        return;
    for (const Field *field = row->type->fields; field->name; field++) {
        if (field->type == FIELD_TEXT)
            g_free(SLOT(char *, row, field));
        else if (field->type == FIELD_LIST)
            g_strfreev(SLOT(char **, row, field));
        else if (field->type == FIELD_JSON)
            json_decref(SLOT(json_t *, row, field));
    }
    row_free(row->saved);
    g_free(row);
}

static bool lists_equal(char *const *a, char *const *b)
{
    if (!a || !b)
        return a == b;
    for (; *a && text_equal(*a, *b); a++)
        b++;
    return !*a && !*b;
}

static bool field_equal(const Row *a, const Row *b, const Field *field)
{
    switch (field->type) {
    case FIELD_TEXT:
        return text_equal(SLOT(char *, a, field), SLOT(char *, b, field));
    case FIELD_LIST:
        return lists_equal(SLOT(char **, a, field), SLOT(char **, b, field));
    case FIELD_INT:
    case FIELD_ENUM:
        return SLOT(int, a, field) == SLOT(int, b, field);
    case FIELD_INT64:
        return SLOT(int64_t, a, field) == SLOT(int64_t, b, field);
    case FIELD_BOOL:
        return SLOT(bool, a, field) == SLOT(bool, b, field);
    case FIELD_JSON:
        return SLOT(json_t *, a, field) == SLOT(json_t *, b, field);
    }
    g_assert_not_reached();
}

bool row_changed(const Row *row)
{
    if (!row->saved || row->saved->retired != row->retired)
        return true;
    for (const Field *field = row->type->fields; field->name; field++) {
        if (!field_equal(row, row->saved, field))
            return true;
    }
    return false;
}

void row_mark_saved(Row *row)
{
    Row *copy = g_malloc(row->type->size);

    g_clear_pointer(&row->saved, row_free);
    memcpy(copy, row, row->type->size);
    for (const Field *field = row->type->fields; field->name; field++) {
        if (field->type == FIELD_TEXT)
            SLOT(char *, copy, field) = g_strdup(SLOT(char *, row, field));
        else if (field->type == FIELD_LIST)
            SLOT(char **, copy, field) = g_strdupv(SLOT(char **, row, field));
        else if (field->type == FIELD_JSON)
            json_incref(SLOT(json_t *, row, field));
    }
    row->saved = copy;
}

static json_t *field_to_json(const Row *row, const Field *field)
{
    switch (field->type) {
    case FIELD_TEXT:
        return json_text(SLOT(char *, row, field));
    case FIELD_LIST:
        return SLOT(char **, row, field) ? json_strv(SLOT(char **, row, field)) : json_null();
    case FIELD_INT:
        return json_integer(SLOT(int, row, field));
    case FIELD_INT64:
        return json_integer(SLOT(int64_t, row, field));
    case FIELD_BOOL:
        return json_boolean(SLOT(bool, row, field));
    case FIELD_ENUM:
        return json_string(field->names[SLOT(int, row, field)]);
    case FIELD_JSON:
        return SLOT(json_t *, row, field) ? json_incref(SLOT(json_t *, row, field)) : json_null();
    }
    g_assert_not_reached();
}

json_t *row_to_json(const Row *row)
{
    json_t *body = json_object();

    for (const Field *field = row->type->fields; field->name; field++)
        json_object_set_new(body, field->name, field_to_json(row, field));
    return body;
}

static bool field_from_json(Row *row, const Field *field, json_t *value)
{
    switch (field->type) {
    case FIELD_TEXT:
        text_set(&SLOT(char *, row, field), json_string_value(value));
        return json_is_string(value);
    case FIELD_LIST: {
        g_autoptr(json_t) holder = json_pack("{sO}", "list", value);

        SLOT(char **, row, field) = json_strv_at(holder, "list");
        return json_is_array(value);
    }
    case FIELD_INT:
        SLOT(int, row, field) = (int)json_integer_value(value);
        return json_is_integer(value);
    case FIELD_INT64:
        SLOT(int64_t, row, field) = json_integer_value(value);
        return json_is_integer(value);
    case FIELD_BOOL:
        SLOT(bool, row, field) = json_is_true(value);
        return json_is_boolean(value);
    case FIELD_ENUM:
        for (int i = 0; field->names[i]; i++) {
            if (text_equal(field->names[i], json_string_value(value))) {
                SLOT(int, row, field) = i;
                return true;
            }
        }
        return false;
    case FIELD_JSON:
        row_set_json(&SLOT(json_t *, row, field), json_incref(value));
        return true;
    }
    g_assert_not_reached();
}

bool row_from_json(Row *row, const json_t *body, Error **err)
{
    for (const Field *field = row->type->fields; field->name; field++) {
        json_t *value = json_object_get(body, field->name);

        if (value && !json_is_null(value) && !field_from_json(row, field, value)) {
            error_set(err, ERR_FAILED, "Run `pitcrew restore` with the latest backup.",
                      "stored %s %" G_GINT64_FORMAT " has an unreadable \"%s\"", row->type->kind,
                      row->id, field->name);
            return false;
        }
    }
    return true;
}

void row_set_json(json_t **field, json_t *value)
{
    json_decref(*field);
    *field = value;
}

void row_set_list(char ***field, char *const *list)
{
    char **copy = g_strdupv((char **)list);

    g_strfreev(*field);
    *field = copy;
}
