/* output.h - everything that the CLI prints passes through here, and loses any terminal control */
#pragma once

#include "common/json.h"

/* Of standard output; as good as endless if that is not a terminal. */
long terminal_columns(void);

/* A line, folded between words to fit. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* With --json, what is meant for a person goes to standard error. */
void say_aside(void (*show)(const json_t *value), const json_t *value);
void say_json(const json_t *value);
/* Unfolded, so that it can be saved and given back. Either may be NULL. */
void say_text(const char *heading, const char *text);
/* A list of strings, each behind the prefix. */
void say_lines(const char *prefix, const json_t *lines);
/* A list of {"cause","remedy"}, each behind the label. */
void say_findings(const char *label, const json_t *findings);

/* Flushes standard output, and is false if its file has not taken all that was printed. A pipe's
 * reader may leave early. */
bool output_finish(Error **err);

/* The text at the path; "-" if there is none. */
const char *shown(const json_t *object, const char *path);
const char *plural(int64_t count);
/* The time at the path, in the local zone. For g_free(). */
char *local_time(const json_t *object, const char *path, const char *format);

typedef struct Table Table;

/* Headings are separated by tabs. NULL gives a table without them. */
Table *table_new(const char *indent, const char *headings);
void table_row(Table *table, ...) G_GNUC_NULL_TERMINATED;
/* Prints and frees it. */
void table_finish(Table *table);
