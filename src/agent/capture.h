/* capture.h - a file that a person saved and hands to the agent
 *
 * Not common/file.h: that converts with iconv, whose modules a static program cannot load, and it
 * refuses the runs of NUL that a log has where its machine crashed.
 */
#pragma once

#include "common/error.h"

/* Readers keep each line apart, which takes many times the memory of a short one. */
enum { CAPTURE_MOST_LINES = 5000000 };

/* The text as UTF-8 with LF line ends, without byte order marks, colour codes or NULs, and with
 * plain spaces for no-break ones. It may have been saved as UTF-16 or UTF-32. "-" is standard
 * input. Refuses more than max_bytes at once. */
char *capture_read(const char *path, size_t max_bytes, Error **err);

/* The same, from bytes. */
char *capture_decode(const char *bytes, size_t length);
