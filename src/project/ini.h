/* ini.h - project.ini, in the dialect of Python's configparser; for src/project only */
#pragma once

#include "common/error.h"

/* "section/key", in lower case → value. `path` places errors. */
GHashTable *ini_parse(const char *text, const char *path, Error **err);
