/* outline.h - a template's lines as a tree of sections, with no value worked out */
#pragma once

#include <stdbool.h>

#include "common/error.h"

enum { OUTLINE_MAX_DEPTH = 16, OUTLINE_MAX_SECTIONS = 20000 };

typedef enum {
    NOTATION_ITEMS,      /* key = a, "b", $c    The text may end with a comment. */
    NOTATION_EXPRESSION, /* key := expression, or key = =expression. Likewise. */
    NOTATION_LINES,      /* key = '''text'''    The text is what the quotes hold. */
} Notation;

typedef struct {
    char *key, *text;
    Notation notation;
    int line;
} Entry;

typedef struct {
    char *type, *name; /* the type is in lower case */
    int line;
    GPtrArray *entries;  /* Entry */
    GPtrArray *sections; /* Section */
} Section;

/* The file as one nameless section. */
Section *outline_read(const char *text, const char *path, Error **err);
void section_free(Section *section);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Section, section_free)

/* The last with that key, or NULL. */
const Entry *section_entry(const Section *section, const char *key);

/* Sets ERR_INVALID with "PATH:LINE: cause", and returns false. */
bool refuse_line(Error **err, const char *path, int line, const char *remedy,
                 const char *cause_format, ...) G_GNUC_PRINTF(5, 6);
