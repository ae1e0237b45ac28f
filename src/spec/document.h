/* document.h - a YAML text as a tree that remembers where each value stood
 *
 * Scalars stay text, so version 2.10 is not 2.1 and a partition may be called "no". Aliases and
 * merge keys are resolved here, and count towards the limits as if they had been written out:
 * a walk over the tree is always short and has no cycle.
 */
#pragma once

#include <stdbool.h>

#include "common/json.h"

enum {
    DOCUMENT_MAX_DEPTH = 32,
    DOCUMENT_MAX_ENTRIES = 1000, /* in one list or mapping */
    DOCUMENT_MAX_VALUES = 50000,
    DOCUMENT_MAX_TEXT_BYTES = 4 << 20,
};

typedef struct {
    const char *path;
    size_t line, column; /* from 1, in characters; 0 for a value that came from no file */
} Place;

typedef enum {
    VALUE_NOTHING,
    VALUE_TEXT,
    VALUE_LIST,
    VALUE_MAP,
    VALUE_PENDING, /* to be filled in later: it reads as absent, but is not missed */
} ValueKind;

typedef struct {
    ValueKind kind;
    Place place;
    char *text;       /* of a scalar */
    GPtrArray *items; /* Value: a list's entries or a mapping's values */
    GPtrArray *keys;  /* Value: a mapping's keys, which are distinct scalars */
} Value;

typedef struct {
    Value *root;
    GPtrArray *values;  /* owns every Value */
    size_t named_bytes; /* read so far from the files that it names */
} Document;

/* Borrows `path` for its life. */
Document *document_parse(const char *text, const char *path, Error **err);
/* Numbers and booleans become text. */
Document *document_from_json(const json_t *json, Error **err);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* A mapping's value; NULL if the key is absent or was left empty, or `map` is no mapping. */
const Value *value_get(const Value *map, const char *key);

/* Whether the key has a value, or will have. */
bool value_is_given(const Value *map, const char *key);

static inline bool value_is_pending(const Value *map, const char *key)
{
    return value_is_given(map, key) && !value_get(map, key);
}

/* For changing a tree. A new value lives as long as the document; `text` is copied. */
Value *value_new(Document *document, ValueKind kind, Place place, const char *text);
/* As value_get(), but of any kind. */
Value *value_find(const Value *map, const char *key);
/* Replaces or adds the key; a NULL value removes it. */
void value_put(Document *document, Value *map, const char *key, Value *value);

/* Where one value may stand for a list of one. NULL past the end, or if `list` is NULL. */
const Value *value_entry(const Value *list, unsigned index);

/* Sets ERR_INVALID with "PATH:LINE:COLUMN: cause", and returns false. */
bool refuse(Error **err, Place place, const char *remedy, const char *cause_format, ...)
    G_GNUC_PRINTF(4, 5);
