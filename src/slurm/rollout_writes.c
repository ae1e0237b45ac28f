/* What a rollout asks of Slurm beside closing nodes: its reservations, and an end to long jobs.
 * Each of these writes can be repeated without harm. */
#include "slurm/exchange.h"

#include "common/clock.h"
#include "common/hostlist.h"

/* The reservation for an image is open to all. Slurm has no word for that, so it denies one user;
 * but where associations are enforced it must name one, and the root account stands for all. It
 * outlasts a year, which is what Slurm takes a job without a limit to need.
 *
 * A reservation cannot be deleted under its jobs, so they are detached first, and a suspended one
 * cannot be. Until it is resumed, FLEX keeps the reservation out of every job's way.
 *
 * Before 24.11.5 the scheduler holds a job that does not fit a magnetic reservation, and lets go
 * when it tries the job outside (job_scheduler.c). In a deep queue it may not get that far. */
const char RESERVING[] =
    "stands() { scontrol show reservation \"$1\" 2>/dev/null | grep -q ^ReservationName=; }\n"
    "strands() {\n"
    "    case $(setting SLURM_VERSION) in 2[23].*|24.0*|24.11.[0-4]) ;; *) return 1 ;; esac\n"
    "}\n"
    "unstrand() {\n"
    "    strands || return 0\n"
    "    for job in $(squeue --all --noheader --array --states=PD -o '%i %Q %r' |\n"
    "        sed -n 's/ 0 BadConstraints$//p'); do scontrol release \"$job\" || :; done\n"
    "}\n"
    "separate() {\n"
    "    if stands \"$1\"; then\n"
    "        scontrol update \"ReservationName=$1\" \"Nodes=$2\" EndTime=now+1000days "
    "Flags+=magnetic &&\n"
    "            scontrol update \"ReservationName=$1\" Flags-=flex && unstrand\n"
    "        return\n"
    "    fi\n"
    "    case $(setting AccountingStorageEnforce) in\n"
    "    *associations*) all=Accounts=root ;;\n"
    "    *) all=Users=-nobody ;;\n"
    "    esac\n"
    "    scontrol create reservation \"ReservationName=$1\" \"Nodes=$2\" StartTime=now \\\n"
    "        EndTime=now+1000days $all Flags=magnetic,ignore_jobs,static_alloc,no_hold_jobs_after\n"
    "}\n"
    "curfew() {\n"
    "    stands \"$1\" && { scontrol update \"ReservationName=$1\" \"Nodes=$2\"; return; }\n"
    "    scontrol create reservation \"ReservationName=$1\" \"Nodes=$2\" \"StartTime=$3\" \\\n"
    "        \"Duration=$4\" Users=root Flags=maint,ignore_jobs,no_hold_jobs_after\n"
    "}\n"
    "unreserve() {\n"
    "    stands \"$1\" || return 0\n"
    "    case $1 in *-image) ;; *) scontrol delete \"ReservationName=$1\"; return ;; esac\n"
    "    {\n"
    "        scontrol update \"ReservationName=$1\" Flags-=magnetic\n"
    "        for job in $(squeue --all --noheader --array \"--reservation=$1\" -o %i); do\n"
    "            scontrol update \"JobId=$job\" Reservation=\n"
    "        done\n"
    "    } >/dev/null 2>&1\n"
    "    scontrol delete \"ReservationName=$1\" && { unstrand; return; }\n"
    "    squeue --all --noheader \"--reservation=$1\" \\\n"
    "        -o 'by job %i of %u (%T, time limit %l)' | head -n 3\n"
    "    scontrol update \"ReservationName=$1\" Flags+=magnetic,flex >/dev/null\n"
    "    return 1\n"
    "}\n";

/* Each takes a job's id and the start of the run that is meant. A remark that we add to the job's
 * comment tells its owner, and tells a repeated write that it has nothing to do. Only `notify`
 * gets the raw id, which elsewhere can mean a whole array.
 *
 * A signal goes to the job's steps, as with sbatch's --signal, since it would kill a batch script
 * that does not expect it; only a job without steps gets it there. A job that dies of the signal is
 * requeued all the same, and one that ends well is left to rest. */
const char EVICTING[] =
    "find_job() {\n"
    "    id=$1\n"
    "    seen=$(squeue --all --noheader --states=all \"--jobs=$1\" \\\n"
    "        -O 'JobID:0|,StartTime:0|,State:0|,Comment:0' 2>&1) ||\n"
    "        case $seen in *'Invalid job id'*) seen= ;; *) say \"$seen\"; return 1 ;; esac\n"
    "    job=${seen%%|*}; seen=${seen#*|}; began=${seen%%|*}; seen=${seen#*|}\n"
    "    state=${seen%%|*}; comment=${seen#*|}\n"
    "    [ \"$began\" = \"$2\" ] || state=ANOTHER\n"
    "    [ \"$comment\" != '(null)' ] || comment=\n"
    "    theirs=${comment%%'[pitcrew: '*}\n"
    "    [ \"$theirs\" = \"$comment\" ] || theirs=${theirs% }\n"
    "}\n"
    "runs() { case $state in RUNNING|SUSPENDED|STOPPED) ;; *) return 1 ;; esac; }\n"
    "comment() { scontrol update \"JobId=$id\" \"Comment=$1\"; }\n"
    "remark() { comment \"${theirs:+$theirs }[pitcrew: $1]\"; }\n"
    "unremark() { [ \"$theirs\" = \"$comment\" ] || comment \"$theirs\" || :; }\n"
    "warn_job() {\n"
    "    find_job \"$1\" \"$2\" || return\n"
    "    runs && [ \"$theirs\" = \"$comment\" ] || return 0\n"
    "    remark \"$3\" && { scontrol notify \"$job\" \"pitcrew: $3\" || :; }\n"
    "}\n"
    "spare_job() {\n"
    "    find_job \"$1\" \"$2\" || return\n"
    "    ! runs || [ \"$theirs\" = \"$comment\" ] ||\n"
    "        scontrol notify \"$job\" 'pitcrew: this job will not be requeued after all'\n"
    "    unremark\n"
    "}\n"
    "signal_job() {\n"
    "    find_job \"$1\" \"$2\" || return\n"
    "    runs || return 0\n"
    "    case $comment in *\"[pitcrew: signal $4,\"*) return ;; esac\n"
    "    whom=--full\n"
    "    ! squeue --noheader --steps \"--jobs=$1\" -o %i | grep -q '[.][0-9]' || whom=\n"
    "    remark \"signal $4, SIG$3, has been sent before a requeue\" || return\n"
    "    scancel $whom \"--signal=$3\" \"$1\" || { comment \"$comment\"; return 1; }\n"
    "}\n"
    "evict_job() {\n"
    "    find_job \"$1\" \"$2\" || return\n"
    "    [ \"$state\" != COMPLETING ] || { say 'it is still ending'; return 1; }\n"
    "    if runs || [ \"$state\" = FAILED ]; then scontrol requeue \"$1\" || return; fi\n"
    "    unremark\n"
    "}\n"
    "end_job() {\n"
    "    find_job \"$1\" \"$2\" || return\n"
    "    runs || [ \"$state\" = CONFIGURING ] || return 0\n"
    "    scontrol requeue \"$1\" 2>/dev/null || scancel \"$1\"\n"
    "}\n";

static void add_reservation(GString *script, const Effect *effect)
{
    g_autofree char *nodes = hostlist_compress(effect->list);

    /* An empty Nodes= would reserve some other node. */
    g_assert(*nodes);
    shell_add_word(script, effect->time_ms ? "curfew " : "separate ", effect->name);
    shell_add_word(script, "", nodes);
    if (!effect->time_ms)
        return;

    g_autofree char *start = clock_format(effect->time_ms);

    g_string_append_printf(script, " %.19s %u", start, effect->flags);
}

static void add_job(GString *script, const char *command, const Effect *effect, const char *text)
{
    shell_add_word(script, command, effect->name);
    g_string_append_printf(script, " %" G_GINT64_FORMAT, effect->time_ms / SECOND_MS);
    if (text)
        shell_add_word(script, "", text);
}

void script_add_rollout_write(GString *script, const Effect *effect)
{
    switch (effect->kind) {
    case DO_RESERVE:
        add_reservation(script, effect);
        break;
    case DO_UNRESERVE:
        shell_add_word(script, "unreserve ", effect->name);
        break;
    case DO_WARN_JOB:
        add_job(script, effect->text ? "warn_job " : "spare_job ", effect, effect->text);
        break;
    case DO_SIGNAL_JOB:
        add_job(script, "signal_job ", effect, effect->text);
        g_string_append_printf(script, " %u", effect->flags);
        break;
    case DO_EVICT_JOB:
        add_job(script, "evict_job ", effect, NULL);
        break;
    case DO_END_JOB:
        add_job(script, "end_job ", effect, NULL);
        break;
    default:
        g_assert_not_reached();
    }
}
