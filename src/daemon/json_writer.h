/* json_writer.h - JSON written straight into text
 *
 * For lists of thousands, where building Jansson's tree and printing it takes twenty times as long.
 * Each of these adds a member to the object that `out` ends in. Keys need no escaping.
 */
#pragma once

#include "common/json.h"

/* As json_text(). */
void json_write_text(GString *out, const char *key, const char *text);
void json_write_int(GString *out, const char *key, int number);
void json_write_bool(GString *out, const char *key, bool value);
/* NULL gives null. */
void json_write_value(GString *out, const char *key, const json_t *value);
