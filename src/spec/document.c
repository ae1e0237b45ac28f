#include "spec/document.h"

#include <string.h>
#include <yaml.h>

#include "common/each.h"
#include "spec/hints.h"

/* How much a value amounts to with its aliases written out. */
typedef struct {
    size_t values, text_bytes;
} Weight;

typedef struct {
    Value *value;
    Weight weight;
} Anchor;

typedef struct {
    const char *text, *path;
    yaml_parser_t parser;
    Document *document;
    GHashTable *anchors; /* name → Anchor, entered when its value is complete */
    Weight weight;       /* of all that has been read */
} Reader;

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

bool refuse(Error **err, Place place, const char *remedy, const char *cause_format, ...)
{
    va_list args;

    va_start(args, cause_format);
    g_autofree char *cause = g_strdup_vprintf(cause_format, args);
    va_end(args);
    if (place.line == 0)
        error_set(err, ERR_INVALID, remedy, "%s", cause);
    else
        error_set(err, ERR_INVALID, remedy, "%s:%zu:%zu: %s", place.path, place.line, place.column,
                  cause);
    return false;
}

static Place place_of_mark(const Reader *reader, yaml_mark_t mark)
{
    return (Place){reader->path, mark.line + 1, mark.column + 1};
}

static Place place_of_byte(const Reader *reader, size_t offset)
{
    Place place = {reader->path, 1, 1};

    for (const char *p = reader->text; *p && p < reader->text + offset; p++) {
        if (*p == '\n')
            place = (Place){reader->path, place.line + 1, 1};
        else if ((*p & 0xc0) != 0x80)
            place.column++;
    }
    return place;
}

static bool next_event(Reader *reader, yaml_event_t *event, Error **err)
{
    const yaml_parser_t *parser = &reader->parser;

    if (yaml_parser_parse(&reader->parser, event))
        return true;
    if (parser->error == YAML_READER_ERROR)
        return refuse(err, place_of_byte(reader, parser->problem_offset),
                      "Delete the character, and save the file as plain text in UTF-8.", "%s",
                      parser->problem);
    return hint_refuse_syntax(
        &(SyntaxError){reader->text, parser->problem ? parser->problem : "cannot be read",
                       parser->context, place_of_mark(reader, parser->problem_mark),
                       place_of_mark(reader, parser->context_mark)},
        err);
}

static void value_free(void *data)
{
    Value *value = data;

    g_free(value->text);
    g_clear_pointer(&value->items, g_ptr_array_unref);
    g_clear_pointer(&value->keys, g_ptr_array_unref);
    g_free(value);
}

Value *value_new(Document *document, ValueKind kind, Place place, const char *text)
{
    Value *value = g_new(Value, 1);

    *value = (Value){
        .kind = kind,
        .place = place,
        .text = g_strdup(text),
        .items = kind == VALUE_LIST || kind == VALUE_MAP ? g_ptr_array_new() : NULL,
        .keys = kind == VALUE_MAP ? g_ptr_array_new() : NULL,
    };
    g_ptr_array_add(document->values, value);
    return value;
}

static int key_index(const Value *map, const char *key)
{
    for (unsigned i = 0; map && map->keys && i < map->keys->len; i++) {
        if (strcmp(((const Value *)map->keys->pdata[i])->text, key) == 0)
            return (int)i;
    }
    return -1;
}

Value *value_find(const Value *map, const char *key)
{
    int index = key_index(map, key);

    return index < 0 ? NULL : map->items->pdata[index];
}

bool value_is_given(const Value *map, const char *key)
{
    const Value *value = value_find(map, key);

    return value && value->kind != VALUE_NOTHING;
}

const Value *value_get(const Value *map, const char *key)
{
    const Value *value = value_find(map, key);

    return value && value->kind != VALUE_NOTHING && value->kind != VALUE_PENDING ? value : NULL;
}

void value_put(Document *document, Value *map, const char *key, Value *value)
{
    int index = key_index(map, key);

    if (index >= 0) {
        g_ptr_array_remove_index(map->keys, index);
        g_ptr_array_remove_index(map->items, index);
    }
    if (value) {
        g_ptr_array_add(map->keys, value_new(document, VALUE_TEXT, value->place, key));
        g_ptr_array_add(map->items, value);
    }
}

const Value *value_entry(const Value *list, unsigned index)
{
    if (list && list->kind == VALUE_LIST)
        return each_at(list->items, index);
    return index == 0 ? list : NULL;
}

static bool weigh(Reader *reader, Weight more, Place place, Error **err)
{
    reader->weight.values += more.values;
    reader->weight.text_bytes += more.text_bytes;
    if (reader->weight.values <= DOCUMENT_MAX_VALUES &&
        reader->weight.text_bytes <= DOCUMENT_MAX_TEXT_BYTES)
        return true;
    return refuse(err, place, "Make it smaller; an alias counts as much as what it stands for.",
                  "the file has more than %d values or %d MiB of text", DOCUMENT_MAX_VALUES,
                  DOCUMENT_MAX_TEXT_BYTES >> 20);
}

/* `key` is NULL for a list. */
static bool add_entry(Value *parent, Value *key, Value *item, Error **err)
{
    if (parent->items->len == DOCUMENT_MAX_ENTRIES)
        return refuse(err, item->place, "Make it shorter.",
                      "a list or mapping has more than %d entries", DOCUMENT_MAX_ENTRIES);
    if (key)
        g_ptr_array_add(parent->keys, key);
    g_ptr_array_add(parent->items, item);
    return true;
}

/* A mapping's own keys win over merged ones, and an earlier source over a later. */
static bool merge(Value *map, const Value *sources, Error **err)
{
    const Value *source = NULL;

    for (unsigned i = 0; (source = value_entry(sources, i)); i++) {
        if (source->kind != VALUE_MAP)
            return refuse(err, sources->place, "Write <<: *NAME, where &NAME marks a mapping.",
                          "only mappings can be merged with \"<<\"");
        for (unsigned j = 0; j < source->keys->len; j++) {
            Value *key = source->keys->pdata[j];

            if (key_index(map, key->text) < 0 && !add_entry(map, key, source->items->pdata[j], err))
                return false;
        }
    }
    return true;
}

static bool apply_merge_key(Value *map, Error **err)
{
    int index = key_index(map, "<<");

    if (index < 0)
        return true;
    g_ptr_array_remove_index(map->keys, index);
    return merge(map, g_ptr_array_remove_index(map->items, index), err);
}

static bool check_key(const Value *map, const Value *key, Error **err)
{
    if (!key->text)
        return refuse(err, key->place, "Fill in any {{ template }}, or put the text in quotes.",
                      "a list or mapping stands where a key should");

    int earlier = key_index(map, key->text);

    if (earlier < 0)
        return true;

    g_autofree char *shown = hint_quote(key->text);

    return refuse(err, key->place, "Keep one of them. In a list, each entry starts with \"- \".",
                  "the key %s appears twice; the first is on line %zu", shown,
                  ((const Value *)map->keys->pdata[earlier])->place.line);
}

static Value *read_value(Reader *reader, const yaml_event_t *event, int depth, Error **err);

static bool read_entries(Reader *reader, Value *parent, int depth, Error **err)
{
    Value *key = NULL;

    if (depth >= DOCUMENT_MAX_DEPTH)
        return refuse(err, parent->place, "Look for brackets that are never closed.",
                      "values are nested more than %d deep", DOCUMENT_MAX_DEPTH);
    while (true) {
        g_auto(yaml_event_t) event = {0};

        if (!next_event(reader, &event, err))
            return false;
        if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
            return apply_merge_key(parent, err);

        Value *value = read_value(reader, &event, depth + 1, err);

        if (!value)
            return false;
        if (parent->kind == VALUE_MAP && !key) {
            key = value;
            if (!check_key(parent, key, err))
                return false;
        } else if (!add_entry(parent, g_steal_pointer(&key), value, err)) {
            return false;
        }
    }
}

static bool read_scalar(Reader *reader, Value *value, const yaml_event_t *event, Error **err)
{
    static const char *const NOTHING[] = {"", "~", "null", "Null", "NULL", NULL};
    size_t length = event->data.scalar.length;

    value->text = g_strndup((const char *)event->data.scalar.value, length);
    if (strlen(value->text) != length)
        return refuse(err, value->place, "Remove the \\0.", "a value holds a zero byte");
    if (event->data.scalar.plain_implicit && g_strv_contains(NOTHING, value->text))
        value->kind = VALUE_NOTHING;
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !hint_check_bare(value, err))
        return false;
    return weigh(reader, (Weight){0, length}, value->place, err);
}

/* YAML would quietly drop the "!" of `run: ! grep x y`, and so turn the check upside down. */
static bool check_tag(const yaml_char_t *tag, Place place, Error **err)
{
    static const char *const HARMLESS[] = {YAML_STR_TAG, YAML_INT_TAG, YAML_FLOAT_TAG,
                                           YAML_SEQ_TAG, YAML_MAP_TAG, "tag:yaml.org,2002:merge",
                                           NULL};

    if (!tag || g_strv_contains(HARMLESS, (const char *)tag))
        return true;
    return refuse(err, place, "If the \"!\" is part of the value, put the value in quotes.",
                  "\"!\" starts a YAML tag, and a cluster file has none");
}

static Value *read_alias(Reader *reader, const char *name, Place place, Error **err)
{
    const Anchor *anchor = g_hash_table_lookup(reader->anchors, name);

    if (!anchor) {
        refuse(err, place, "Define &NAME above *NAME, or put a pattern like \"*text\" in quotes.",
               "\"*\" starts an alias, but no earlier value has that anchor");
        return NULL;
    }
    return weigh(reader, anchor->weight, place, err) ? anchor->value : NULL;
}

static void remember(Reader *reader, const yaml_char_t *name, Value *value, Weight before)
{
    Anchor *anchor = g_new(Anchor, 1);

    *anchor = (Anchor){
        value,
        {reader->weight.values - before.values, reader->weight.text_bytes - before.text_bytes},
    };
    g_hash_table_insert(reader->anchors, g_strdup((const char *)name), anchor);
}

static Value *read_value(Reader *reader, const yaml_event_t *event, int depth, Error **err)
{
    Place place = place_of_mark(reader, event->start_mark);
    Weight before = reader->weight;
    const yaml_char_t *anchor = NULL, *tag = NULL;
    Value *value = NULL;

    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return read_alias(reader, (const char *)event->data.alias.anchor, place, err);
    case YAML_SCALAR_EVENT:
        value = value_new(reader->document, VALUE_TEXT, place, NULL);
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
        break;
    case YAML_SEQUENCE_START_EVENT:
        value = value_new(reader->document, VALUE_LIST, place, NULL);
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
        break;
    default:
        value = value_new(reader->document, VALUE_MAP, place, NULL);
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    if (!check_tag(tag, place, err) || !weigh(reader, (Weight){1, 0}, place, err))
        return NULL;
    if (value->items ? !read_entries(reader, value, depth, err)
                     : !read_scalar(reader, value, event, err))
        return NULL;
    if (anchor)
        remember(reader, anchor, value, before);
    return value;
}

/* libyaml takes quadratic time over %TAG lines, before it gives us an event to count. */
static bool check_directives(const Reader *reader, Error **err)
{
    const char *found = strstr(reader->text, "%TAG");

    if (!found || !strstr(found + 1, "%TAG"))
        return true;

    g_autoptr(GRegex) line = g_regex_new("(?<![^\\r\\n\\x85\\xa8\\xa9])%TAG", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int offset = 0;

    if (!g_regex_match(line, reader->text, 0, &match))
        return true;
    g_match_info_fetch_pos(match, 0, &offset, NULL);
    return refuse(err, place_of_byte(reader, offset), "Remove the line.",
                  "a cluster file has no %%TAG directives");
}

/* Empty documents, such as the one that a closing "---" opens, are passed over. */
static bool read_stream(Reader *reader, Value **root, Error **err)
{
    *root = value_new(reader->document, VALUE_NOTHING, (Place){reader->path, 1, 1}, NULL);
    while (true) {
        g_auto(yaml_event_t) event = {0};

        if (!next_event(reader, &event, err))
            return false;
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        if (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT)
            continue;

        Value *value = read_value(reader, &event, 0, err);

        if (!value)
            return false;
        if (value->kind == VALUE_NOTHING)
            continue;
        if ((*root)->kind != VALUE_NOTHING)
            return refuse(err, value->place,
                          "Remove the \"---\" above, or give each cluster a file of its own.",
                          "a second YAML document starts here");
        *root = value;
    }
}

Document *document_parse(const char *text, const char *path, Error **err)
{
    g_autoptr(Document) document = g_new0(Document, 1);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Reader reader = {.text = text, .path = path, .document = document, .anchors = anchors};

    document->values = g_ptr_array_new_with_free_func(value_free);
    if (!yaml_parser_initialize(&reader.parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, strlen(text));

    bool read = check_directives(&reader, err) && read_stream(&reader, &document->root, err);

    yaml_parser_delete(&reader.parser);
    return read ? g_steal_pointer(&document) : NULL;
}

static Value *convert(Reader *reader, const json_t *json, int depth, Error **err);

static bool convert_entry(Reader *reader, Value *parent, const char *name, const json_t *json,
                          int depth, Error **err)
{
    Value *key = name ? value_new(reader->document, VALUE_TEXT, parent->place, name) : NULL;
    Value *item = convert(reader, json, depth + 1, err);

    return item && add_entry(parent, key, item, err);
}

static Value *convert(Reader *reader, const json_t *json, int depth, Error **err)
{
    const Place nowhere = {"/"};
    ValueKind kind = json_is_object(json)          ? VALUE_MAP
                     : json_is_array(json)         ? VALUE_LIST
                     : !json || json_is_null(json) ? VALUE_NOTHING
                                                   : VALUE_TEXT;
    Value *value = value_new(reader->document, kind, nowhere, json_string_value(json));
    const char *key = NULL;
    json_t *member = NULL;

    if (depth > DOCUMENT_MAX_DEPTH) {
        refuse(err, nowhere, NULL, "values are nested more than %d deep", DOCUMENT_MAX_DEPTH);
        return NULL;
    }
    if (json_is_boolean(json))
        value->text = g_strdup(json_is_true(json) ? "true" : "false");
    else if (json_is_number(json))
        value->text = g_strdup_printf("%.15g", json_number_value(json));
    JSON_EACH (item, json) {
        if (!convert_entry(reader, value, NULL, item, depth, err))
            return NULL;
    }
    json_object_foreach ((json_t *)json, key, member) {
        if (!convert_entry(reader, value, key, member, depth, err))
            return NULL;
    }
    return weigh(reader, (Weight){1, value->text ? strlen(value->text) : 0}, nowhere, err) ? value
                                                                                           : NULL;
}

Document *document_from_json(const json_t *json, Error **err)
{
    g_autoptr(Document) document = g_new0(Document, 1);

    document->values = g_ptr_array_new_with_free_func(value_free);
    document->root = convert(&(Reader){.document = document}, json, 0, err);
    return document->root ? g_steal_pointer(&document) : NULL;
}

void document_free(Document *document)
{
    if (!document)
        return;
    g_ptr_array_unref(document->values);
    g_free(document);
}
