/* tree.h - the files of a home, beside its database */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/* Adds the paths, relative to `root`, of the plain files at or under `name`. Follows no link below
 * `name` itself. */
bool tree_list(const char *root, const char *name, GPtrArray *paths, Error **err);
/* As much of it as can be. */
void tree_remove(const char *path);
/* Makes the folders above `to`. That `from` is absent is no failure. Only a plain file can go to
 * another filesystem. */
bool tree_move(const char *from, const char *to, Error **err);

/* Sets *err from errno, and is false. */
bool tree_failed(const char *verb, const char *path, Error **err);
