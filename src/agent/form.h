/* form.h - holding the daemon's JSON to a table of fields
 *
 * An unknown key is refused. A null is the same as a key that is left out.
 */
#pragma once

#include "common/json.h"

typedef bool FitsFn(const json_t *value);

/* Tables end with a NULL key. */
typedef struct Field {
    const char *key;
    FitsFn *fits;
    const char *expected;
    bool required, any_length;
    const struct Field *inner; /* of the object, or of each in the list */
} Field;

typedef struct {
    const char *name, *remedy; /* for errors: "request" */
    size_t max_items;          /* of a list */
} Form;

/* `place` goes before each key in an error: "checks." */
bool form_fits(const Form *form, json_t *object, const char *place, const Field *fields,
               Error **err);

/* A text is never empty, and a path is absolute. */
FitsFn is_text, is_flag, is_object, is_path, is_timeout, is_count, is_texts, is_paths, is_objects;
bool is_list_of(const json_t *value, FitsFn *fits);
