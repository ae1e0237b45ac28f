/* schema.h - filling a struct from a mapping, as a table describes it
 *
 * A key that is left empty counts as absent. Top-level keys that start with "x-" are passed
 * over, so that anchors have somewhere to live.
 */
#pragma once

#include <stdint.h>

#include "spec/forms.h"

typedef enum {
    FIELD_TEXT,     /* char *, of `form` */
    FIELD_TEXTS,    /* char **, of `form`; one text stands for a list of one */
    FIELD_TABLE,    /* GHashTable * from `table`'s keys to text of `form` */
    FIELD_FLAG,     /* bool */
    FIELD_NUMBER,   /* int, from `least` to `most`; -1 if it is absent and has no default */
    FIELD_DURATION, /* int64_t milliseconds, from `least` to `most` */
    FIELD_BUDGET,   /* Budget */
    FIELD_CHOICE,   /* an enum: the index into `choices` */
    FIELD_SECTION,  /* a mapping of `fields`, which go into the same struct */
    FIELD_RECORDS,  /* GPtrArray * of structs of `size`, each a mapping of `fields` */
    FIELD_FILE,     /* paths whose contents layers.c has moved `into` another key before we read */
    FIELD_NOTES,    /* things to do, which layers.c has taken out before we read */
} FieldKind;

typedef struct {
    const Form *key_form;
    const char *what, *advice;
} TableForm;

/* A table ends with an empty row. */
typedef struct Field Field;
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that rows read best */
struct Field {
    const char *key;
    FieldKind kind;
    size_t offset;
    const Form *form;
    bool required;
    const char *fallback; /* the default, as it would be written */
    int64_t least, most;
    const char *unit; /* of a number, which may be written after it */
    const char *const *choices;
    const Field *fields;
    size_t size;
    const TableForm *table;
    const char *into;
    const char *or_word; /* that may stand for a duration, which is then -1 */
};

/* The target starts zeroed, and needs schema_clear() even after a failure. */
bool schema_read(const Field *fields, const Value *root, void *target, Error **err);
void schema_clear(const Field *fields, void *target);

/* What schema_read() has accepted, with keys in the table's order and each value as text in its
 * usual spelling. */
json_t *schema_export(const Field *fields, const Value *map);

const Field *field_find(const Field *fields, const char *key);
/* A sentence that says what the field takes. */
char *field_advice(const Field *field);
/* "parent.key", or the key alone if `parent` is NULL. */
char *key_join(const char *parent, const char *key);
