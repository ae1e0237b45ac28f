/* block.h - our lines, between two marks, in a text that is not ours
 *
 * The text may be NULL. Results are for g_free().
 */
#pragma once

/* Where a block goes in a text that has none. */
typedef enum { BLOCK_FIRST, BLOCK_LAST } BlockPlace;

/* The block's lines, or "". */
char *block_get(const char *text);
/* The text with these lines as its block. "" removes the block. */
char *block_set(const char *text, const char *lines, BlockPlace place);
