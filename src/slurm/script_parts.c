#include "slurm/script_parts.h"

#include <glib.h>
#include <string.h>

char *script_path_prefix(const char *bin)
{
    g_autofree char *quoted = bin ? g_shell_quote(bin) : NULL;

    return quoted ? g_strconcat(quoted, ":", NULL) : g_strdup("");
}

/* Half of a UUID, since every record carries it. */
char *script_mark_new(void)
{
    g_autofree char *random = g_strdelimit(g_uuid_string_random(), "-", 'x');

    return g_strconcat("@", random + strlen("00000000-0000-0000-"), NULL);
}
