/* Parameters, each worked out once and on demand, and the limits on all working out. */
#include "template/scope.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"

enum { MOST_EFFORT = 64 << 20, ITEM_BYTES = 32, MOST_TRACED = 100, LONGEST_NAME = 80 };

typedef struct {
    const char *name;
    const Section *section; /* NULL unless it is declared */
    json_t *given;
    Attribute *result;
    bool busy, used;
} Parameter;

static guint hash_caseless(const void *key)
{
    guint hash = 0;

    for (const char *p = key; *p; p++)
        hash = hash * 131 + (guchar)g_ascii_tolower(*p);
    return hash;
}

static gboolean equal_caseless(const void *a, const void *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

GHashTable *caseless_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_caseless, equal_caseless, NULL, free_value);
}

void attribute_free(Attribute *attribute)
{
    if (!attribute)
        return;
    g_free(attribute->key);
    json_decref(attribute->value);
    g_free(attribute->problem);
    g_strfreev(attribute->parameters);
    g_free(attribute->parameter);
    g_free(attribute);
}

/* Failures and limits */

json_t *scope_refuse(Scope *scope, const char *remedy, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *cause = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *key = text_line(scope->attribute->key, LONGEST_NAME);

    if (!scope->refusal)
        refuse_line(&scope->refusal, scope->path, scope->attribute->line, remedy, "%s: %s", key,
                    cause);
    return NULL;
}

json_t *scope_fail(Scope *scope, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (!scope->attribute->problem)
        scope->attribute->problem = g_strdup_vprintf(format, args);
    va_end(args);
    return NULL;
}

bool scope_descend(Scope *scope)
{
    if (scope->depth >= SCOPE_MAX_DEPTH)
        return scope_refuse(scope, "Simplify it.", "the value is nested more than %d deep",
                            SCOPE_MAX_DEPTH);
    scope->depth++;
    return true;
}

bool scope_spend(Scope *scope, size_t effort, int line)
{
    scope->effort += (int64_t)effort;
    if (scope->effort > MOST_EFFORT && !scope->refusal)
        refuse_line(&scope->refusal, scope->path, line,
                    "Look for values or nodes that repeat one another many times.",
                    "the template expands to more than %d MiB", MOST_EFFORT >> 20);
    return !scope->refusal;
}

/* As if it were written out, since lists share their items. Stops soon after the limit. */
static size_t weigh(json_t *value, size_t bytes, int depth)
{
    const char *key = NULL;
    json_t *member = NULL;

    bytes += ITEM_BYTES + json_string_length(value);
    if (depth > SCOPE_MAX_DEPTH)
        return bytes + SCOPE_MAX_VALUE_BYTES;
    for (size_t i = 0; i < json_array_size(value) && bytes <= SCOPE_MAX_VALUE_BYTES; i++)
        bytes = weigh(json_array_get(value, i), bytes, depth + 1);
    json_object_foreach (value, key, member) {
        if (bytes <= SCOPE_MAX_VALUE_BYTES)
            bytes = weigh(member, bytes + strlen(key), depth + 1);
    }
    return bytes;
}

json_t *scope_admit(Scope *scope, json_t *value)
{
    size_t bytes = value ? weigh(value, 0, 0) : 0;

    if (bytes > SCOPE_MAX_VALUE_BYTES)
        scope_refuse(scope, "Look for parameters that repeat one another many times.",
                     "the value is larger than %d MiB, or nested more than %d deep",
                     SCOPE_MAX_VALUE_BYTES >> 20, SCOPE_MAX_DEPTH);
    if (scope_spend(scope, bytes, scope->attribute->line))
        return value;
    json_decref(value);
    return NULL;
}

/* Values */

static Attribute *attribute_new(const char *key, int line)
{
    Attribute *attribute = g_new0(Attribute, 1);

    attribute->key = g_strdup(key);
    attribute->line = line;
    return attribute;
}

Attribute *scope_evaluate(Scope *scope, const Entry *entry)
{
    Attribute *outer = scope->attribute, *attribute = attribute_new(entry->key, entry->line);

    scope->attribute = attribute;
    /* A problem ends the working out early, and must not hide a syntax error after it. */
    json_decref(entry_evaluate(scope, entry, false));
    if (!scope->refusal)
        attribute->value = scope_admit(scope, entry_evaluate(scope, entry, true));
    if (json_is_null(attribute->value))
        attribute->value = NULL;
    scope->attribute = outer;
    if (scope->refusal)
        g_clear_pointer(&attribute, attribute_free);
    return attribute;
}

static void trace(Attribute *attribute, const char *name)
{
    if (!text_listed(attribute->parameters, name) &&
        (!attribute->parameters || g_strv_length(attribute->parameters) < MOST_TRACED))
        text_append(&attribute->parameters, name);
}

static void take_in(Attribute *attribute, const Attribute *source)
{
    for (char **name = source->parameters; name && *name; name++)
        trace(attribute, *name);
    attribute->secret |= source->secret;
    if (!attribute->problem)
        attribute->problem = g_strdup(source->problem);
}

static bool has_type(const Parameter *parameter, const char *type)
{
    const Entry *entry =
        parameter->section ? section_entry(parameter->section, "ParameterType") : NULL;

    return entry &&
           g_ascii_strncasecmp(entry->text + strspn(entry->text, "\"'"), type, strlen(type)) == 0;
}

/* [[[[record DefaultValue]]]], or one [[[[list DefaultValue]]]] for each record of a list. */
static Attribute *gather_default(Scope *scope, const Section *parameter)
{
    Attribute *result = attribute_new(parameter->name, parameter->line);

    EACH (const Section, section, parameter->sections) {
        if (g_ascii_strcasecmp(section->name, "DefaultValue") != 0)
            continue;

        g_autoptr(json_t) record = json_object();

        EACH (const Entry, entry, section->entries) {
            Attribute *member = scope->refusal ? NULL : scope_evaluate(scope, entry);

            if (member) {
                json_object_set(record, entry->key, member->value);
                take_in(result, member);
            }
            attribute_free(member);
        }
        if (!result->value)
            result->value = text_equal(section->type, "list") ? json_array() : json_object();
        if (json_array_append(result->value, record) != 0)
            json_object_update(result->value, record);
    }
    return result;
}

/* Real parameter files have "false" in quotes. */
static json_t *read_given(const Parameter *parameter)
{
    const char *text = json_string_value(parameter->given);
    bool is_text = has_type(parameter, "String") || has_type(parameter, "Text") ||
                   has_type(parameter, "Password");

    return text && !is_text ? datum_from_word(text) : json_incref(parameter->given);
}

static Attribute *work_out(Scope *scope, const Parameter *parameter)
{
    const Section *section = parameter->section;

    if (parameter->given && !json_is_null(parameter->given)) {
        Attribute *result = attribute_new(parameter->name, 0);

        result->value = read_given(parameter);
        return result;
    }
    if (!section)
        return attribute_new(parameter->name, 0);

    const Entry *usual = section_entry(section, "DefaultValue");

    return usual ? scope_evaluate(scope, usual) : gather_default(scope, section);
}

json_t *scope_lookup(Scope *scope, const char *name)
{
    Parameter *parameter = g_hash_table_lookup(scope->parameters, name);

    if (!parameter)
        return json_null();
    if (parameter->busy)
        return scope_refuse(scope, "Give one of them a value of its own.",
                            "a cycle: parameter %.80s depends on itself", parameter->name);
    if (!parameter->result && scope_descend(scope)) {
        parameter->busy = parameter->used = true;
        parameter->result = work_out(scope, parameter);
        if (parameter->result)
            parameter->result->secret |= has_type(parameter, "Password");
        parameter->busy = false;
        scope->depth--;
    }
    if (!parameter->result || scope->refusal)
        return NULL;
    trace(scope->attribute, parameter->name);
    take_in(scope->attribute, parameter->result);
    if (parameter->result->problem)
        return NULL;
    return parameter->result->value ? scope_admit(scope, json_incref(parameter->result->value))
                                    : json_null();
}

const char *scope_spelling(const Scope *scope, const char *name)
{
    const Parameter *parameter = g_hash_table_lookup(scope->parameters, name);

    return parameter ? parameter->name : NULL;
}

/* Finding the parameters */

static void parameter_free(Parameter *parameter)
{
    json_decref(parameter->given);
    attribute_free(parameter->result);
    g_free(parameter);
}

static Parameter *parameter_get(Scope *scope, const char *name)
{
    Parameter *parameter = g_hash_table_lookup(scope->parameters, name);

    if (!parameter) {
        parameter = g_new0(Parameter, 1);
        parameter->name = name;
        g_hash_table_insert(scope->parameters, (char *)name, parameter);
    }
    return parameter;
}

static void declare(Scope *scope, const Section *parent)
{
    EACH (const Section, section, parent->sections) {
        if (!text_equal(section->type, "parameter")) {
            declare(scope, section);
            continue;
        }
        const Entry *usual = section_entry(section, "DefaultValue");

        parameter_get(scope, section->name)->section = section;
        if (usual && !scope->refusal) {
            scope->attribute = attribute_new(usual->key, usual->line);
            json_decref(entry_evaluate(scope, usual, false));
            g_clear_pointer(&scope->attribute, attribute_free);
        }
    }
}

static void give(Parameter *parameter, json_t *value)
{
    json_decref(parameter->given);
    parameter->given = value;
}

bool scope_open(Scope *scope, const Section *root, const json_t *given, const char *cluster_name)
{
    const char *name = NULL;
    json_t *value = NULL;

    scope->parameters = caseless_table_new((GDestroyNotify)parameter_free);

    Parameter *own_name = parameter_get(scope, "ClusterName");

    own_name->used = true;
    declare(scope, root);
    json_object_foreach ((json_t *)given, name, value)
        give(parameter_get(scope, name), json_incref(value));
    if (cluster_name)
        give(own_name, json_text(cluster_name));
    EACH (const Section, section, root->sections) {
        if (!json_is_string(own_name->given) && text_equal(section->type, "cluster"))
            give(own_name, json_text(section->name));
    }
    return !scope->refusal;
}

static char **to_strv(GPtrArray *names)
{
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

static void list_unset(const Scope *scope, const Section *parent, GPtrArray *names)
{
    EACH (const Section, section, parent->sections) {
        const Parameter *parameter = g_hash_table_lookup(scope->parameters, section->name);

        if (parameter && parameter->section == section && !parameter->given)
            g_ptr_array_add(names, g_strdup(section->name));
        list_unset(scope, section, names);
    }
}

void scope_report(const Scope *scope, const Section *root, const json_t *given, Template *template)
{
    GPtrArray *unset = g_ptr_array_new(), *strangers = g_ptr_array_new();
    GPtrArray *defaulted = g_ptr_array_new();
    const char *name = NULL;
    json_t *value = NULL;

    list_unset(scope, root, unset);
    json_object_foreach ((json_t *)given, name, value) {
        const Parameter *parameter = g_hash_table_lookup(scope->parameters, name);

        if (!json_is_null(value) && !parameter->section && !parameter->used)
            g_ptr_array_add(strangers, g_strdup(name));
        if (json_is_null(value) && parameter->result && parameter->result->value)
            g_ptr_array_add(defaulted, g_strdup(parameter->name));
    }
    template->unset = to_strv(unset);
    template->strangers = to_strv(strangers);
    template->defaulted = to_strv(defaulted);
}

void scope_clear(Scope *scope)
{
    g_clear_pointer(&scope->parameters, g_hash_table_unref);
    error_free(scope->refusal);
}
