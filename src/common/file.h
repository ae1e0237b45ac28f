/* file.h - files that people hand us */
#pragma once

#include "common/error.h"

/* The text as UTF-8 with LF line ends, whether it was saved with a byte order mark, as UTF-16,
 * as Windows-1252 or with CRLF. "-" is standard input. Refuses more than max_bytes at once. */
char *file_read_text(const char *path, size_t max_bytes, Error **err);
/* The same, for a path that the daemon may read. It refuses a pipe or a device, either of which
 * could keep it waiting for ever. */
char *file_read_regular(const char *path, size_t max_bytes, Error **err);
