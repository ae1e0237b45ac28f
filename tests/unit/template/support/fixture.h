/* fixture.h - reading templates that must be accepted, or must be refused */
#pragma once

#include "template/template.h"

/* `given` is JSON, or NULL. */
Template *fixture_read(const char *text, const char *given);
const Block *fixture_node(const Template *template, const char *name);

/* The attribute's value as compact JSON, "undefined", or "problem". For g_free(). */
char *fixture_show(const Block *block, const char *key);
void fixture_assert(const Block *block, const char *key, const char *wanted);

/* With a remedy, and a cause that starts with the line (any, if that is 0) and has the words. */
void fixture_assert_refused(const char *text, int line, const char *words);
