/* starter.h - the commented file that a person begins with */
#pragma once

#include "common/error.h"

#include <stdbool.h>

/* `key_file` is the path of the person's public key, or NULL to leave it to them. Without the
 * site's defaults, the file also asks for the way to the cloud. Fails on a bad name. */
char *starter_file(const char *name, const char *key_file, bool has_defaults, Error **err);
