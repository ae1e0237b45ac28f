/* scope.h - working out values; for this folder only
 *
 * Undefined is JSON's null here, and NULL is failure. A fault in the text or a limit passed sets
 * the scope's `refusal` and ends the reading. A value that merely cannot be worked out sets the
 * attribute's `problem`.
 */
#pragma once

#include "template/outline.h"
#include "template/template.h"

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

enum { SCOPE_MAX_DEPTH = 100, SCOPE_MAX_VALUE_BYTES = 1 << 20 };

typedef struct {
    const char *path;
    GHashTable *parameters; /* by name, in any case */
    Attribute *attribute;   /* the one being worked out */
    int depth;
    int64_t effort; /* roughly, bytes made and copied so far */
    Error *refusal;
} Scope;

/* scope.c */

/* A table whose keys are borrowed, and match in any letter case. */
GHashTable *caseless_table_new(GDestroyNotify free_value);
void attribute_free(Attribute *attribute);

/* Finds the parameters, and refuses any whose default is faulty. Borrows its arguments. */
bool scope_open(Scope *scope, const Section *root, const json_t *given, const char *cluster_name);
void scope_clear(Scope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scope, scope_clear)
/* Fills in the template's lists of parameters. */
void scope_report(const Scope *scope, const Section *root, const json_t *given, Template *template);

/* NULL on a refusal. */
Attribute *scope_evaluate(Scope *scope, const Entry *entry);
/* The parameter's name as it is declared or given, or NULL. */
const char *scope_spelling(const Scope *scope, const char *name);
json_t *scope_lookup(Scope *scope, const char *name);

/* Both give NULL. */
json_t *scope_refuse(Scope *scope, const char *remedy, const char *format, ...) G_GNUC_PRINTF(3, 4);
json_t *scope_fail(Scope *scope, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* These refuse past a limit. scope_admit() takes the value, which may be NULL. */
bool scope_descend(Scope *scope);
bool scope_spend(Scope *scope, size_t effort, int line);
json_t *scope_admit(Scope *scope, json_t *value);

/* items.c. Unless `live`, the text is only checked, and the value is undefined. */
json_t *entry_evaluate(Scope *scope, const Entry *entry, bool live);

/* expression.c. Reads one from *at, and leaves *at after it and any blanks. */
json_t *expression_read(Scope *scope, const char **at, bool live);

/* operators.c. These borrow their operands. */
json_t *operator_apply(Scope *scope, const char *sign, json_t *left, json_t *right);
json_t *operator_select(Scope *scope, json_t *whole, json_t *key);

/* functions.c. `arguments` is an array. */
json_t *function_call(Scope *scope, const char *name, json_t *arguments);

/* datum.c */
/* A word as a boolean, a number or else text. A number that would not be written the same way
 * again, such as the version 1.10, stays text; arithmetic still takes it. */
json_t *datum_from_word(const char *word);
