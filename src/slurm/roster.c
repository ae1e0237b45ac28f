#include "slurm/roster.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"

enum { ID, USER, PARTITION, STATE, LIMIT, COUNT, NODES, SUBMITTED, STARTED, REASON, NAME, FIELDS };
enum { LONGEST_NAME = 200, LONGEST_RANGE = 4000 };

static const char LETTERS[FIELDS + 1] = "iuPTlDNVSrj";

char *roster_script(const char *mark)
{
    GString *script = g_string_new("SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 "
                                   "squeue --all --noheader --sort=-t,-p,i -o '");

    for (const char *letter = LETTERS; *letter; letter++)
        g_string_append_printf(script, "%%%c@%s", *letter, mark);
    g_string_append_c(script, '\'');
    return g_string_free(script, FALSE);
}

static json_t *text_or_null(const char *field, size_t longest)
{
    g_autofree char *text = text_line(field, longest);

    return json_text(*text ? text : NULL);
}

/* "N/A" is no time. */
static json_t *moment(const char *field)
{
    return json_time((int64_t)MIN(g_ascii_strtoull(field, NULL, 10), G_MAXUINT32) * SECOND_MS);
}

static json_t *read_job(char *const *field)
{
    g_autofree char *state = g_ascii_strdown(field[STATE], -1);
    bool waits = text_equal(state, "pending");

    return json_pack(
        "{so so so so so si so so so so so}", "id", text_or_null(field[ID], LONGEST_RANGE), "user",
        text_or_null(field[USER], LONGEST_NAME), "partition",
        text_or_null(field[PARTITION], LONGEST_NAME), "state", text_or_null(state, LONGEST_NAME),
        "time_limit", text_or_null(field[LIMIT], LONGEST_NAME), "node_count",
        (int)MIN(g_ascii_strtoull(field[COUNT], NULL, 10), G_MAXINT), "nodes",
        text_or_null(field[NODES], LONGEST_RANGE), "submitted", moment(field[SUBMITTED]), "started",
        moment(waits ? "" : field[STARTED]), "reason",
        text_or_null(text_equal(field[REASON], "None") ? "" : field[REASON], LONGEST_NAME), "name",
        text_or_null(field[NAME], LONGEST_NAME));
}

json_t *roster_read(const char *output, const char *mark, size_t most, Error **err)
{
    g_autofree char *end = g_strconcat("@", mark, NULL);
    g_autofree char *copy = g_strdup(output);
    g_autoptr(json_t) jobs = json_array();
    size_t end_length = strlen(end);
    char *field[FIELDS], *start = copy;
    int count = 0;

    for (char *at = copy; json_array_size(jobs) < most && (at = strchr(at, '@')); at++) {
        if (strncmp(at, end, end_length) != 0)
            continue;
        *at = '\0';
        field[count++] = start;
        start = at + end_length;
        if (count == FIELDS) {
            json_array_append_new(jobs, read_job(field));
            count = 0;
        }
    }
    if (json_array_size(jobs) < most && (count > 0 || start[strspn(start, "\n")])) {
        error_set(err, ERR_FAILED, "Run `squeue` on the scheduler.",
                  "Slurm's list of jobs cannot be read after %zu of them", json_array_size(jobs));
        return NULL;
    }
    return g_steal_pointer(&jobs);
}
