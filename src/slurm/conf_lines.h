/* conf_lines.h - the lines that a site adds to a slurm.conf of our making */
#pragma once

#include <stdbool.h>

#include "common/error.h"

enum { CONF_MOST_BYTES = 256 << 10 };

typedef struct {
    char *key, *value; /* as spelled; quotes stay on a value */
    int line;
} ConfSetting;

/* ConfSetting, in order, read as Slurm's parse_config.c does. A line that describes one thing, such
 * as a partition, is one setting whose value is all the rest. `source` names the text in errors. */
GPtrArray *conf_settings(const char *text, const char *source, Error **err);

/* Appends the text's first line, less its comment and the blanks at its end. True if the next line
 * continues it. */
bool conf_join_line(GString *joined, const char *line);

/* The value that counts, or NULL. Keys are compared without regard to case. */
const char *conf_value(const GPtrArray *settings, const char *key);

/* The text with `line` in place of whatever set the same keys, or at its end; or without the key.
 * Comments and other lines stay as they are. The text may be NULL. For g_free(). */
char *conf_with_line(const char *text, const char *line, Error **err);
char *conf_without_key(const char *text, const char *key, Error **err);
