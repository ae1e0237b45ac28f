/* shell.h - writing commands for a POSIX shell */
#pragma once

#include <glib.h>

/* Appends a space, the prefix as it is, and the text quoted, so that the two are one word. */
static inline void shell_add_word(GString *command, const char *prefix, const char *text)
{
    g_autofree char *quoted = g_shell_quote(text);

    g_string_append_printf(command, " %s%s", prefix, quoted);
}
