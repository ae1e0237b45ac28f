/* The jobs that wait. Only a forecast wants them, so they are no part of a snapshot. */
#include "slurm/exchange.h"

#include <string.h>

#include "common/clock.h"
#include "slurm/script_parts.h"

#define LABEL "queued|"

GBytes *slurm_queue_script(const char *bin, const char *partition, int most)
{
    g_autofree char *prefix = script_path_prefix(bin);
    g_autofree char *quoted_partition = g_shell_quote(partition);
    GString *script = g_string_new(NULL);

    /* Held jobs, and those that wait for a time or another job, may not start for weeks. */
    g_string_append_printf(
        script,
        "PATH=%s$PATH\n"
        "unset SLURM_CLUSTERS $(env | grep -oE '^SQUEUE_[A-Z0-9_]*')\n"
        "said=$(LC_ALL=C squeue --all --noheader --array --states=PD --partition=%s --sort=-p,i "
        "-o '" LABEL "%%i|%%D|%%C|%%h|%%l|%%r' </dev/null) || exit\n"
        "printf '%%s\\n' \"$said\" | grep -viE '[|](.*held|Dependency|BeginTime|Partition|BadCon)' "
        "| head -n %d\n",
        prefix, quoted_partition, most);
    return g_string_free_to_bytes(script);
}

int64_t time_limit_ms(const char *text)
{
    const char *dash = strchr(text, '-');
    g_auto(GStrv) parts = g_strsplit(dash ? dash + 1 : text, ":", 3);
    guint64 days = dash ? g_ascii_strtoull(text, NULL, 10) : 0, seconds = 0;

    for (char **part = parts; *part; part++)
        seconds = 60 * seconds + MIN(g_ascii_strtoull(*part, NULL, 10), G_MAXUINT16);
    return days >= 365 ? 0 : (int64_t)days * DAY_MS + (int64_t)seconds * SECOND_MS;
}

static int count_in(const char *text)
{
    return (int)MIN(g_ascii_strtoull(text, NULL, 10), 100000000);
}

GArray *slurm_read_queue(const char *output)
{
    enum { ID = 1, NODES, CORES, SHARING, LIMIT, REASON, FIELDS };
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    GArray *queue = g_array_new(false, false, sizeof(QueuedJob));

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) field = g_strsplit(*line, "|", FIELDS);

        if (!g_str_has_prefix(*line, LABEL) || g_strv_length(field) != FIELDS)
            continue;

        QueuedJob job = {.nodes = count_in(field[NODES]),
                         .cores = count_in(field[CORES]),
                         .exclusive = strcmp(field[SHARING], "NO") == 0,
                         .limit_ms = time_limit_ms(field[LIMIT])};

        g_strlcpy(job.id, g_strcanon(field[ID], G_CSET_DIGITS "_+", '?'), sizeof job.id);
        if (job.nodes > 0 && job.cores > 0)
            g_array_append_val(queue, job);
    }
    return queue;
}
