#include "agent/setup/block.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define BLOCK_BEGIN "# BEGIN pitcrew: edits between these lines are undone\n"
#define BLOCK_END "# END pitcrew\n"

/* Finds the block, marks included. A beginning that has lost its end is not one: what follows it
 * may be anybody's. */
static bool block_find(const char *text, const char **begin, const char **end)
{
    const char *last = text ? strstr(text, BLOCK_BEGIN) : NULL;

    last = last ? strstr(last, BLOCK_END) : NULL;
    if (!last)
        return false;
    *begin = g_strrstr_len(text, last - text, BLOCK_BEGIN);
    *end = last + strlen(BLOCK_END);
    return true;
}

char *block_get(const char *text)
{
    const char *begin = NULL, *end = NULL;

    if (!block_find(text, &begin, &end))
        return g_strdup("");
    begin += strlen(BLOCK_BEGIN);
    return g_strndup(begin, end - strlen(BLOCK_END) - begin);
}

char *block_set(const char *text, const char *lines, BlockPlace place)
{
    g_autofree char *block =
        *lines ? g_strconcat(BLOCK_BEGIN, lines, BLOCK_END, NULL) : g_strdup("");
    GString *result = g_string_new(text);
    const char *begin = NULL, *end = NULL;

    if (block_find(text, &begin, &end)) {
        g_string_erase(result, begin - text, end - begin);
        g_string_insert(result, begin - text, block);
    } else if (place == BLOCK_FIRST) {
        g_string_prepend(result, block);
    } else if (*block) {
        if (result->len > 0 && result->str[result->len - 1] != '\n')
            g_string_append_c(result, '\n');
        g_string_append(result, block);
    }
    return g_string_free(result, FALSE);
}
