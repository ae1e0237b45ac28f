/* imported.h - a template, imported and read back as `pitcrew validate` would */
#pragma once

#include "import/import.h"
#include "spec/spec.h"

typedef struct {
    json_t *nodes, *result;
    Spec *spec; /* NULL, like `result`, if it was refused */
    Error *refusal;
} Imported;

/* `given` is a parameter file's text, or NULL. */
Imported imported_from(const char *text, const char *given);
void imported_clear(Imported *imported);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Imported, imported_clear)

#define SITE SOURCE_DIR "/tests/unit/import/site.txt"

/* The file's text, with the first `old` replaced unless that is NULL. */
char *text_with(const char *path, const char *old, const char *new);
