#include "slurm/jobs.h"

#include <string.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/shell.h"
#include "common/text.h"
#include "slurm/script_parts.h"

enum { LONGEST_TEXT = 400, LONGEST_NAME = 100, LONGEST_PATH = 1000 };
/* One argument of a program may have 128 KiB. */
enum { IDS_AT_ONCE = 2000 };

struct JobInquiry {
    const char *bin;
    char *mark; /* random, since names and paths can hold any byte */
    GString *writes, *watched;
    int watched_count;
};

JobInquiry *job_inquiry_new(const char *bin)
{
    JobInquiry *inquiry = g_new(JobInquiry, 1);

    *inquiry = (JobInquiry){bin, script_mark_new(), g_string_new(NULL), g_string_new(NULL)};
    return inquiry;
}

void job_inquiry_free(JobInquiry *inquiry)
{
    if (!inquiry)
        return;
    g_free(inquiry->mark);
    g_string_free(inquiry->writes, TRUE);
    g_string_free(inquiry->watched, TRUE);
    g_free(inquiry);
}

/* "812", "812_3" or "812+1". Anything else might name many jobs. */
static bool is_job_id(const char *id)
{
    size_t head = strspn(id, G_CSET_DIGITS);
    const char *tail = id + head + 1;

    return head > 0 &&
           (!id[head] || (strchr("_+", id[head]) && *tail && !tail[strspn(tail, G_CSET_DIGITS)]));
}

static void add_keep_awake(GString *script, const Effect *effect, char *const *options)
{
    for (char *const *node = effect->list; node && *node; node++) {
        g_string_append(script, "    awake");
        shell_add_word(script, "", *node);
        shell_add_word(script, "", effect->name);
        for (char *const *option = options; option && *option; option++)
            shell_add_word(script, "", *option);
        g_string_append_c(script, '\n');
    }
}

void job_inquiry_write(JobInquiry *inquiry, const Effect *effect, char *const *options)
{
    GString *script = inquiry->writes;
    g_autofree char *avoided = effect->list ? hostlist_compress(effect->list) : NULL;
    g_autofree char *comment = text_line(effect->text, LONGEST_TEXT);

    if (effect->kind == DO_KEEP_AWAKE) {
        add_keep_awake(script, effect, options);
        return;
    }
    if (!is_job_id(effect->name))
        return;
    if (effect->kind == DO_HOLD_JOB) {
        g_string_append_printf(script, "    try hold %s %u\n", effect->name, effect->flags);
        return;
    }
    g_string_append_printf(script, "    try %s %s",
                           effect->kind == DO_RELEASE_JOB ? "release" : "comment", effect->name);
    shell_add_word(script, "", g_strdelimit(comment, "\"|", ' '));
    shell_add_word(script, "", avoided ? avoided : "");
    g_string_append_c(script, '\n');
}

void job_inquiry_watch(JobInquiry *inquiry, const char *id)
{
    if (is_job_id(id))
        g_string_append_printf(inquiry->watched, "%c%s",
                               inquiry->watched_count++ % IDS_AT_ONCE ? ',' : ' ', id);
}

/* `hold` reads the job once more, so that it can only requeue the run that was meant. A requeued
 * job would wait two minutes but for StartTime; with less than a second, its nodes could take the
 * new run's credential for the revoked one. The owner's own Comment is left alone. */
static const char FUNCTIONS[] =
    "unset SLURM_CLUSTERS $(env | grep -oE '^(SQUEUE|SCONTROL|SBATCH)_[A-Z0-9_]*')\n"
    "export SLURM_TIME_FORMAT=%s TZ=UTC LC_ALL=C\n"
    "try() { said=$(\"$@\" 2>&1) || printf '%s\\n' \"refused|$2|${said:-failed}$mark\"; }\n"
    "show() { squeue --all --noheader --array \"$@\"; }\n"
    "hold() {\n"
    "    case $(show --states=all --jobs=\"$1\" -O 'State:0|,RestartCnt:0') in\n"
    "    FAILED\\|$2 | NODE_FAIL\\|$2 | BOOT_FAIL\\|$2 | RUNNING\\|$2) scontrol requeuehold \"$1\" "
    ";;\n"
    "    esac\n"
    "}\n"
    "comment() {\n"
    "    old=$(show --states=all --jobs=\"$1\" -O 'admin_comment:0') || return\n"
    "    case $old in *\"$2\"*) return ;; '(null)' | '') old= ;; *) old=\"$old; \" ;; esac\n"
    "    scontrol update \"JobId=$1\" \"AdminComment=$old$2\"\n"
    "}\n"
    "release() {\n"
    "    [ -z \"$3\" ] || scontrol update \"JobId=$1\" \"ExcNodeList=$3\"\n"
    "    comment \"$1\" \"$2\"\n"
    "    scontrol update \"JobId=$1\" StartTime=now+2seconds\n"
    "    scontrol release \"$1\"\n"
    "}\n"
    "awake() {\n"
    "    node=$1 partition=$2; shift 2\n"
    "    sbatch --job-name=pitcrew-keep-awake \"--nodelist=$node\" \"--partition=$partition\" \\\n"
    "        --time=1 --deadline=now+3minutes --no-requeue --chdir=/ --output=/dev/null \\\n"
    "        \"$@\" --wrap=true >/dev/null 2>&1\n"
    "}\n"
    "fields=\"JobArrayID:0|,State:0|,exit_code:0|,PriorityLong:0|,BatchFlag:0|,Requeue:0|,"
    "RestartCnt:0|,"
    "StartTime:0|,EndTime:0|,UserName:0|,GroupName:0|,Partition:0|,NodeList:0|,ReqNodes:0|,"
    "ExcNodes:0|,"
    "STDOUT:0$mark|,WorkDir:0$mark|,Name:0$mark\"\n";

/* squeue fails when the one job that it is asked for has been forgotten. Watched jobs go first, so
 * that the second call tells that from a controller that is away. */
GBytes *job_inquiry_script(const JobInquiry *inquiry)
{
    GString *script = g_string_new(NULL);
    g_autofree char *prefix = script_path_prefix(inquiry->bin);

    g_string_append_printf(script, "PATH=%s$PATH\n", prefix);
    g_string_append_printf(script, "mark=%s\n%smain() {\n    echo \"$mark\"\n%s", inquiry->mark,
                           FUNCTIONS, inquiry->writes->str);
    g_string_append_printf(
        script,
        "    for ids in%s; do\n"
        "        { said=$(show --states=all --jobs=$ids -O \"$fields\" 2>&1 >&3); } 3>&1 ||\n"
        "        case $said in *'Invalid job id'*) ;; *) echo \"$said\" >&2; exit 1 ;; esac\n"
        "    done\n",
        inquiry->watched->str);
    g_string_append(script, "    show --states=F,NF,BF,TO,OOM -O \"$fields\" || exit\n"
                            "    echo \"end$mark\"\n"
                            "}\n"
                            "main </dev/null\n");
    return g_string_free_to_bytes(script);
}

static JobPhase phase_of(const char *state, const char *priority)
{
    static char *const FAILURES[] = {"FAILED", "NODE_FAIL", "BOOT_FAIL", NULL};
    static char *const EXHAUSTIONS[] = {"TIMEOUT", "OUT_OF_MEMORY", NULL};
    static char *const ENDS[] = {"COMPLETED", "CANCELLED", "PREEMPTED", "DEADLINE", NULL};

    if (text_listed(FAILURES, state))
        return JOB_FAILED;
    if (text_listed(EXHAUSTIONS, state))
        return JOB_EXHAUSTED;
    if (text_listed(ENDS, state))
        return JOB_OVER;
    if (text_equal(state, "COMPLETING"))
        return JOB_ENDING;
    if (text_equal(state, "PENDING") || g_str_has_prefix(state, "REQUEUE"))
        return text_equal(priority, "0") ? JOB_HELD : JOB_QUEUED;
    return JOB_RUNNING;
}

static int64_t number_in(const char *text)
{
    return (int64_t)MIN(g_ascii_strtoull(text, NULL, 10), G_MAXINT32 * (guint64)2);
}

/* squeue gives a wait status, or from 24.05 on "STATUS:SIGNAL". */
static char *exit_code_of(const char *text)
{
    int status = (int)(number_in(text) & 0xffff);

    if (strchr(text, ':'))
        return text_line(text, LONGEST_NAME);
    return g_strdup_printf("%d:%d", WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                           WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

static char *host_list_of(const char *text)
{
    return g_strdup(text_equal(text, "(null)") || !g_str_is_ascii(text) ? "" : text);
}

/* Fills in those of sbatch's patterns that do not depend on a node or a task. */
static char *log_of(const JobRecord *job, const char *pattern, const char *folder)
{
    g_auto(GStrv) array = g_strsplit(job->id, "_", 2);
    g_autoptr(GString) path = g_string_new(NULL);

    if (!*pattern || text_equal(pattern, "(null)"))
        pattern = array[1] ? "slurm-%A_%a.out" : "slurm-%j.out";
    if (*pattern != '/')
        g_string_printf(path, "%s/", folder);
    for (const char *c = pattern; *c; c++) {
        const char *value = *c != '%'                  ? NULL
                            : c[1] == 'j' && !array[1] ? job->id
                            : c[1] == 'A'              ? array[0]
                            : c[1] == 'a'              ? array[1]
                            : c[1] == 'x'              ? job->name
                            : c[1] == 'u'              ? job->user
                                                       : NULL;

        if (value) {
            g_string_append(path, value);
            c++;
        } else {
            g_string_append_c(path, *c);
        }
    }
    return text_line(path->str, LONGEST_PATH);
}

static void read_job(JobReport *report, const char *record, const char *divider)
{
    enum {
        ID,
        STATE,
        EXIT,
        PRIORITY,
        BATCH,
        REQUEUE,
        RESTARTS,
        START,
        END,
        USER,
        GROUP,
        PARTITION,
        NODES,
        REQUIRED,
        EXCLUDED,
        TEXTS,
        FIELDS
    };
    enum { OUTPUT, FOLDER, NAME, TEXT_COUNT };
    g_auto(GStrv) field = g_strsplit(record, "|", FIELDS);
    g_auto(GStrv) text =
        g_strv_length(field) == FIELDS ? g_strsplit(field[TEXTS], divider, TEXT_COUNT) : NULL;
    JobRecord *job = text && g_strv_length(text) == TEXT_COUNT && is_job_id(field[ID])
                         ? job_report_add(report, field[ID])
                         : NULL;

    if (!job)
        return;

    g_autofree char *state = g_ascii_strdown(field[STATE], -1);
    bool batch = number_in(field[BATCH]) > 0;

    job->name = text_line(text[NAME], LONGEST_NAME);
    job->user = text_line(field[USER], LONGEST_NAME);
    job->group = text_line(field[GROUP], LONGEST_NAME);
    job->partition = text_line(field[PARTITION], LONGEST_NAME);
    job->state = text_line(state, LONGEST_NAME);
    job->exit_code = exit_code_of(field[EXIT]);
    job->nodes = host_list_of(field[NODES]);
    job->required = host_list_of(field[REQUIRED]);
    job->excluded = host_list_of(field[EXCLUDED]);
    job->log = batch ? log_of(job, text[OUTPUT], text[FOLDER]) : NULL;
    job->phase = phase_of(field[STATE], field[PRIORITY]);
    job->requeueable = batch && number_in(field[REQUEUE]) > 0;
    job->restarts = (int)MIN(number_in(field[RESTARTS]), G_MAXUINT16);
    job->start_ms = number_in(field[START]) * SECOND_MS;
    job->end_ms = number_in(field[END]) * SECOND_MS;
}

static void read_refusal(JobReport *report, const char *record)
{
    g_auto(GStrv) field = g_strsplit(record, "|", 3);

    if (g_strv_length(field) == 3)
        g_hash_table_insert(report->refusals, g_strdup(field[1]),
                            text_line(field[2], LONGEST_TEXT));
}

JobReport *job_inquiry_read(const JobInquiry *inquiry, const char *output, Error **err)
{
    g_autoptr(JobReport) report = job_report_new();
    g_autofree char *ending = g_strconcat(inquiry->mark, "\n", NULL);
    g_autofree char *divider = g_strconcat(inquiry->mark, "|", NULL);
    const char *limit = output + strlen(output), *end = NULL;

    /* Whatever a login prints goes before the first mark. */
    for (bool first = true; (end = memmem(output, limit - output, ending, strlen(ending)));
         first = false) {
        g_autofree char *record = g_strndup(output, end - output);

        output = end + strlen(ending);
        if (text_equal(record, "end") && !strstr(output, inquiry->mark))
            return g_steal_pointer(&report);
        if (g_str_has_prefix(record, "refused|"))
            read_refusal(report, record);
        else if (!first)
            read_job(report, record, divider);
    }
    error_set(err, ERR_TRANSIENT, NULL, "Slurm's list of failed jobs was cut short");
    return NULL;
}
