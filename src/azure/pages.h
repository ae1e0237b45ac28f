/* pages.h - the pages of one list, as they come
 *
 * A scale set's listing is most often just what it was, and parsing it is most of what an idle
 * daemon does. So a page that is known from last time is parsed only if another turns out to be
 * new. Time stamps are left out of the comparison: Azure renews them at every read, and we read
 * none.
 *
 * Pages wait for the last one as text, which takes a tenth of the memory.
 */
#pragma once

#include "common/json.h"

typedef struct Pages Pages;

/* `known` is an earlier pages_digests(), or NULL. */
Pages *pages_new(json_t *known);
void pages_free(Pages *pages);

/* Whether the text is the next page as it was known. If so it is taken, and *link is its next link,
 * or NULL. */
bool pages_recognise(Pages *pages, const GString *text, const char **link);
/* Takes the page that was not recognised. False if it holds no list. */
bool pages_add(Pages *pages, const GString *text, json_t *body);

/* A new array, or NULL if every page was recognised. */
json_t *pages_items(const Pages *pages);
/* Borrowed. */
json_t *pages_digests(const Pages *pages);
