/* The tables of keys as a JSON Schema, for editors. It must accept whatever we do, so it knows keys
 * and shapes, offers the choices, and leaves the text of each value to forms.c. */
#include "spec/draft.h"

/* An editor's YAML takes 22.10 for a number and no for false, where we see text. */
static json_t *scalar(void)
{
    return json_pack("{s[ssss]}", "type", "string", "number", "boolean", "null");
}

/* The first alternative is what editors offer; the second lets other spellings pass. */
static json_t *offering(json_t *usual, json_t *tolerated)
{
    return json_pack("{s[oo]}", "anyOf", usual, tolerated);
}

/* Draft 7's patterns have no flag for letter case. */
static json_t *in_any_case(const char *const *words)
{
    g_autoptr(GString) pattern = g_string_new("^(TODO");

    for (; *words; words++) {
        g_string_append_c(pattern, '|');
        for (const char *p = *words; *p; p++)
            g_string_append_printf(pattern, "[%c%c]", *p,
                                   g_ascii_isalpha(*p) ? g_ascii_toupper(*p) : *p);
    }
    return json_pack("{s[sss] ss+}", "type", "string", "boolean", "null", "pattern", pattern->str,
                     ")$");
}

static json_t *section(const Field *fields, bool with_defaults);

static json_t *shape(const Field *field, bool with_defaults)
{
    switch (field->kind) {
    case FIELD_SECTION:
        return section(field->fields, with_defaults);
    case FIELD_RECORDS:
        return json_pack("{s[ss] so}", "type", "array", "null", "items",
                         section(field->fields, false));
    case FIELD_TABLE:
        return json_pack("{s[ss] so}", "type", "object", "null", "additionalProperties", scalar());
    case FIELD_TEXTS:
    case FIELD_FILE:
    case FIELD_NOTES:
        return offering(scalar(), json_pack("{ss so}", "type", "array", "items", scalar()));
    case FIELD_FLAG:
        return offering(json_pack("{ss}", "type", "boolean"), scalar());
    case FIELD_CHOICE:
        return offering(json_pack("{so}", "enum", json_strv((char **)field->choices)),
                        in_any_case(field->choices));
    case FIELD_NUMBER:
        return json_pack("{s[sss] sI sI ss}", "type", "integer", "string", "null", "minimum",
                         (json_int_t)field->least, "maximum", (json_int_t)field->most, "pattern",
                         "^([0-9]|TODO$)");
    default:
        return scalar();
    }
}

/* With defaults, the site may give any key of a section, but none of an entry in a list. */
static json_t *section(const Field *fields, bool with_defaults)
{
    json_t *schema =
        json_pack("{s[ss] sb s{} s[] s{s{}}}", "type", "object", "null", "additionalProperties",
                  false, "properties", "required", "patternProperties", "^<<$");

    for (const Field *field = fields; field->key; field++) {
        json_t *property = shape(field, with_defaults);
        g_autofree char *advice = field_advice(field);
        g_autofree char *usual =
            field->fallback ? g_strdup_printf(" The default is %s.", field->fallback) : NULL;

        json_object_set_new(property, "description",
                            json_textf("%s%s", advice, usual ? usual : ""));
        json_object_set_new(json_at(schema, "properties"), field->key, property);
        if (field->required && !with_defaults)
            json_array_append_new(json_at(schema, "required"), json_string(field->key));
    }
    return schema;
}

static json_t *whole_file(const Field *fields, bool with_defaults)
{
    json_t *schema = section(fields, with_defaults);

    json_object_set_new(json_at(schema, "patternProperties"), "^x-", json_object());
    return schema;
}

json_t *spec_json_schema(void)
{
    json_t *has_host = json_pack("{s[s] s{s{ss s[s]}}}", "required", "scheduler", "properties",
                                 "scheduler", "type", "object", "required", "host");

    return json_pack("{ss ss ss s[ss] so so so}", "$schema",
                     "http://json-schema.org/draft-07/schema#", "title", "A Pitcrew cluster file",
                     "type", "object", "required", "name", "pools", "if", has_host, "then",
                     whole_file(ADOPTED_KEYS, false), "else", whole_file(MANAGED_KEYS, true));
}
