/* hints.h - saying what went wrong in the words of the person who typed it
 *
 * Text that has not passed its form reaches a message through hint_quote() only, which holds
 * back anything that may be a secret.
 */
#pragma once

#include "spec/document.h"

#define HINT_NO_STORAGE                                                                            \
    "Creating NetApp Files or Lustre is not part of Pitcrew. Make the file system first, and "     \
    "list it under mounts, with type netapp or lustre and its address."

/* Errs towards yes: keys, tokens, client secrets and URLs that may carry a password. */
bool hint_looks_secret(const char *text);

/* Short, printable and in quotes; or "(not shown)". */
char *hint_quote(const char *text);

/* "a, b or c" */
char *hint_list(const char *const *words);

/* What to say of a key or choice that asks for something that Pitcrew does not do; or NULL. */
const char *hint_foreign(const char *word, bool in_mount);

/* What to say of an image that only CycleCloud can resolve, such as cycle.image.ubuntu22; NULL for
 * any other text, and for NULL. For g_free(). */
char *hint_image_alias(const char *image);

/* Refuses an unquoted scalar that a word processor or a web page has tampered with. */
bool hint_check_bare(const Value *value, Error **err);

typedef struct {
    const char *text;              /* the whole file */
    const char *problem, *context; /* in libyaml's words; the context may be NULL */
    Place place, context_place;
} SyntaxError;

/* Always false. */
bool hint_refuse_syntax(const SyntaxError *syntax, Error **err);
