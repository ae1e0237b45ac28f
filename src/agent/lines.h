/* lines.h - taking what tools print apart, and putting lists together */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The trimmed value of the first line that reads KEY, optional blanks, separator, VALUE. NULL if
 * there is none, or no text. */
char *field_text(const char *text, const char *key, char separator);
/* The number that the value begins with, or 0. It is cut to ±2⁴⁸, which is years in microseconds,
 * so that sums and percentages of it cannot overflow. */
int64_t field_number(const char *text, const char *key, char separator);

/* Splits at newlines. Unlike g_strsplit() it takes NULL, and gives no empty lines. */
GPtrArray *lines_split(const char *text);
/* Splits at runs of blanks. */
GPtrArray *words_split(const char *text);
/* Adds to an argument vector, without copying. */
void words_add(GPtrArray *argv, const char *const *words);
/* Adds an item to a list that people will read. */
void list_append(GString *list, const char *separator, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Sorts a GPtrArray of texts as strcmp() does. */
void texts_sort(GPtrArray *texts);
