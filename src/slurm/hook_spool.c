#include "slurm/hook_spool.h"

#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"

#define BATCH_MARK "@spool "

enum { END, START, ID, RESTARTS, EXIT_CODE, NODES, USER, GROUP, PARTITION, LOG, NAME, FIELDS };
enum { LONGEST_TEXT = 1000 };

char *spool_folder(const char *cluster_name)
{
    return g_strconcat("/var/spool/pitcrew-", cluster_name, NULL);
}

/* A new spool is numbered from the time, so that it lies beyond any cursor into an earlier one.
 * Ids are spelt as squeue spells them. Users choose some of the texts, so each is cut at its first
 * control character. */
static const char WRITER[] =
    "spool=%s\n"
    "\n"
    "keep_failure() (\n"
    "    export PATH=/usr/bin:/bin\n"
    "    cd \"$spool\" && exec 9>>lock || exit\n"
    "    flock -w 2 9\n"
    "    now=$(date +%%s)\n"
    "    line=\"${SLURM_JOB_END_TIME:-$now}\t${SLURM_JOB_START_TIME:-0}\"\n"
    "    id=${SLURM_ARRAY_TASK_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}\n"
    "    id=${id:-${SLURM_HET_JOB_ID:+$SLURM_HET_JOB_ID+$SLURM_HET_JOB_OFFSET}}\n"
    "    for text in \"${id:-$SLURM_JOB_ID}\" \"${SLURM_JOB_RESTART_COUNT:-0}\" \\\n"
    "        \"$SLURM_JOB_EXIT_CODE2\" \"$SLURM_JOB_NODELIST\" \"$SLURM_JOB_USER\" \\\n"
    "        \"$SLURM_JOB_GROUP\" \"$SLURM_JOB_PARTITION\" \"$SLURM_JOB_STDOUT\" \\\n"
    "        \"$SLURM_JOB_NAME\"; do\n"
    "        case $text in *[[:cntrl:]]*) text=${text%%%%[[:cntrl:]]*} ;; esac\n"
    "        line=\"$line\t$text\"\n"
    "    done\n"
    "    set -- failed.*\n"
    "    for file; do :; done\n"
    "    [ -e \"$file\" ] || file=failed.${now}000000\n"
    "    printf '%%s\\n' \"$line\" >>\"$file\" && size=$(stat -c %%s \"$file\") || exit\n"
    "    [ \"$size\" -ge %d ] || exit\n"
    "    true >>\"failed.$((${file#*.} + size))\"\n"
    "    [ $# -lt 16 ] || rm \"$1\"\n"
    ")\n"
    "\n"
    "{\n"
    "    outcome=ok\n"
    "    [ \"${SLURM_JOB_EXIT_CODE:-0}\" = 0 ] || { outcome=failed; keep_failure; }\n"
    "    case $SLURM_JOB_ID in *00) true >\"$spool/ended\" ;; esac\n"
    "    printf '%%s %%s\\n' $outcome \"$SLURM_JOB_NODELIST\" >>\"$spool/ended\"\n"
    "} 2>/dev/null\n";

char *spool_writer(const char *folder)
{
    g_autofree char *quoted = g_shell_quote(folder);

    return g_strdup_printf(WRITER, quoted, SPOOL_FILE_BYTES);
}

/* tail ends by itself when this shell has gone, however that came about. It polls only on file
 * systems where it does not trust inotify. */
char *spool_listener(const char *folder, int64_t life_ms)
{
    g_autofree char *quoted = g_shell_quote(folder);

    return g_strdup_printf("cd %s && size=$(stat -c %%s ended) || exit; echo; echo " SPOOL_LISTENING
                           "; tail -c +$((size + 1)) -f -s 0.1 --pid=$$ ended & "
                           "timeout %" PRId64 " cat >/dev/null; kill $!",
                           quoted, life_ms / SECOND_MS);
}

char *spool_fetcher(const char *folder, int64_t cursor)
{
    g_autofree char *quoted = g_shell_quote(folder);

    return g_strdup_printf(
        "cd %s || exit; at=%" PRId64 "; set -- failed.*; file=$1; "
        "[ -e $file ] || { echo; echo " BATCH_MARK "$at; exit; }; "
        "for later; do [ ${later#*.} -gt $at ] || file=$later; done; skip=$((at - ${file#*.})); "
        "[ $skip -ge 0 ] && [ $skip -le $(stat -c %%s $file) ] || skip=0; "
        "echo; echo " BATCH_MARK
        "$((${file#*.} + skip)); tail -c +$((skip + 1)) $file | head -c %d",
        quoted, cursor, SPOOL_BATCH_BYTES);
}

static bool is_made_of(const char *text, const char *allowed)
{
    return *text && !text[strspn(text, allowed)];
}

static bool is_host_list(const char *text)
{
    return is_made_of(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.,[]");
}

const char *spool_read_end(const char *line, bool *failed)
{
    const char *blank = strchr(line, ' ');

    *failed = g_str_has_prefix(line, "failed ");
    return (*failed || g_str_has_prefix(line, "ok ")) && is_host_list(blank + 1) ? blank + 1 : NULL;
}

static bool read_number(const char *text, int64_t most, int64_t *number)
{
    return g_ascii_string_to_signed(text, 10, 0, most, number, NULL);
}

static JobReport *read_failure(const char *line)
{
    g_auto(GStrv) field = g_strsplit(line, "\t", FIELDS + 1);
    int64_t end_s = 0, start_s = 0, restarts = 0;

    if (g_strv_length(field) != FIELDS || !read_number(field[END], UINT32_MAX, &end_s) ||
        !read_number(field[START], UINT32_MAX, &start_s) ||
        !read_number(field[RESTARTS], UINT16_MAX, &restarts) ||
        !is_made_of(field[ID], G_CSET_DIGITS "_+") ||
        !is_made_of(field[EXIT_CODE], G_CSET_DIGITS ":") || !is_host_list(field[NODES]))
        return NULL;

    JobReport *report = job_report_new();
    JobRecord *job = job_report_add(report, field[ID]);

    job->phase = JOB_FAILED;
    job->restarts = (int)restarts;
    job->start_ms = start_s * SECOND_MS;
    job->end_ms = end_s * SECOND_MS;
    text_set(&job->state, "failed");
    text_set(&job->exit_code, field[EXIT_CODE]);
    text_set(&job->nodes, field[NODES]);
    text_set(&job->required, "");
    text_set(&job->excluded, "");
    job->user = text_line(field[USER], LONGEST_TEXT);
    job->group = text_line(field[GROUP], LONGEST_TEXT);
    job->partition = text_line(field[PARTITION], LONGEST_TEXT);
    job->log = text_line(field[LOG], LONGEST_TEXT);
    job->name = text_line(field[NAME], LONGEST_TEXT);
    return report;
}

SpoolBatch *spool_read_batch(const char *output, size_t length, int64_t cursor)
{
    /* A login script may print first. */
    const char *mark = strstr(output, "\n" BATCH_MARK), *stop = output + length;
    const char *number = mark ? mark + strlen("\n" BATCH_MARK) : "";
    g_autofree char *digits = g_strndup(number, strcspn(number, "\n"));
    int64_t from = 0;

    if (!read_number(digits, INT64_MAX / 2, &from) || number[strlen(digits)] != '\n')
        return NULL;

    SpoolBatch *batch = g_new(SpoolBatch, 1);
    const char *first = number + strlen(digits) + 1, *line = first;

    *batch = (SpoolBatch){g_ptr_array_new_with_free_func((GDestroyNotify)job_report_free),
                          .gap = cursor != 0 && from != cursor};
    for (const char *end = NULL; (end = memchr(line, '\n', stop - line)); line = end + 1) {
        g_autofree char *text = g_strndup(line, end - line);
        JobReport *report = read_failure(text);

        if (report)
            g_ptr_array_add(batch->reports, report);
        batch->unreadable += !report;
    }
    /* A line that fills a batch would otherwise never be got past. */
    batch->cursor = from + ((stop - line >= SPOOL_BATCH_BYTES ? stop : line) - first);
    return batch;
}

void spool_batch_free(SpoolBatch *batch)
{
    if (!batch)
        return;
    g_ptr_array_unref(batch->reports);
    g_free(batch);
}
