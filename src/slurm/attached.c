#include "slurm/attached.h"

#include <string.h>

#include "common/text.h"

static bool is_host(const char *host, const char *name, const char *address)
{
    size_t length = strlen(name);

    return text_equal(host, address) ||
           (g_ascii_strncasecmp(host, name, length) == 0 && (!host[length] || host[length] == '.'));
}

json_t *slurm_read_attached(const char *output, const char *name, const char *address)
{
    enum { BATCH, ID, USER, HOST, FIELDS };
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    json_t *jobs = json_array();

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) field = g_strsplit(*line, "|", FIELDS);

        if (g_strv_length(field) == FIELDS && text_equal(field[BATCH], "0") &&
            is_host(g_strstrip(field[HOST]), name, address))
            json_array_append_new(
                jobs, json_pack("{so so}", "id",
                                json_text(g_strcanon(field[ID], G_CSET_DIGITS "_+", '?')), "user",
                                json_text(field[USER])));
    }
    return jobs;
}
