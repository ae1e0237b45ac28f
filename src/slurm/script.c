#include "slurm/exchange.h"

#include <string.h>

#include "common/clock.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "slurm/script_parts.h"

SlurmExchange *slurm_exchange_new(const char *bin, char *const *take_over_reasons)
{
    SlurmExchange *exchange = g_new0(SlurmExchange, 1);

    exchange->bin = bin;
    exchange->take_over_reasons = take_over_reasons;
    exchange->mark = script_mark_new();
    exchange->writes = g_string_new(NULL);
    exchange->watched = g_string_new(NULL);
    exchange->resolved = g_string_new(NULL);
    return exchange;
}

void slurm_exchange_free(SlurmExchange *exchange)
{
    if (!exchange)
        return;
    g_free(exchange->mark);
    g_free(exchange->queue);
    g_string_free(exchange->writes, TRUE);
    g_string_free(exchange->watched, TRUE);
    g_string_free(exchange->resolved, TRUE);
    g_free(exchange);
}

/* Our copy of a reason has been cleaned and perhaps cut, so unclaimed() compares only a gist: "-"
 * for no reason, or "=", the visible ASCII, and a space where the text ends. */
void script_add_expected_reason(GString *script, const char *reason)
{
    g_autoptr(GString) gist = g_string_new(*reason ? "=" : "-");

    for (const char *c = reason; *c; c++) {
        if (g_ascii_isgraph(*c))
            g_string_append_c(gist, *c);
    }
    if (*reason && !g_str_has_suffix(reason, "…"))
        g_string_append_c(gist, ' ');
    shell_add_word(script, "", gist->str);
}

/* The job keeps its output on its first node, and on failure copies the end of it, less Slurm's own
 * remarks, into its own comment, where the next snapshot finds it. */
static char *probe_script(unsigned nodes, const char *site_script)
{
    g_autofree char *site = g_shell_quote(site_script ? site_script : ":");

    return g_strdup_printf(
        "#!/bin/sh\n"
        "out=/var/lib/pitcrew/probe-$SLURM_JOB_ID.out\n"
        "mkdir -p -m 700 /var/lib/pitcrew\n"
        "exec >\"$out\" 2>&1\n"
        "hosts=$(srun --ntasks-per-node=1 uname -n) && echo \"$hosts\" &&\n"
        "    [ \"$(echo \"$hosts\" | wc -l)\" -ge %u ] && sh -ec %s && exec rm \"$out\"\n"
        "status=$?\n"
        "said=$(grep -Ev '^(srun|slurmstepd|\\[)' \"$out\" || cat \"$out\")\n"
        "scontrol update \"JobId=$SLURM_JOB_ID\" \"Comment=$(printf %%s \"$said\" | tail -n 2 | "
        "tail -c 300)\"\n"
        "exit $status\n",
        nodes, site);
}

static void add_probe_options(GString *script, const ProbeSettings *probe)
{
    shell_add_word(script, "--partition=", probe->partition);
    g_string_append_printf(script,
                           " --time=%d --ntasks-per-node=1 --no-requeue --chdir=/"
                           " --output=/dev/null",
                           (int)(probe->timeout_ms / MINUTE_MS) + 1);
    for (char *const *option = probe->options; option && *option; option++)
        shell_add_word(script, "", *option);
}

static void add_submission(GString *script, const Effect *effect, const ProbeSettings *probe)
{
    unsigned count = g_strv_length((char **)effect->list);
    g_autofree char *nodes = g_strjoinv(",", (char **)effect->list);
    g_autofree char *job = probe_script(count, probe->site_script);

    shell_add_word(script, "submit ", job);
    add_probe_options(script, probe);
    shell_add_word(script, "--job-name=", effect->name);
    shell_add_word(script, "--reservation=", effect->text);
    shell_add_word(script, "--nodelist=", nodes);
    g_string_append_printf(script, " --nodes=%u --priority=TOP", count);
}

void slurm_write(SlurmExchange *exchange, const Effect *effect, const ProbeSettings *probe)
{
    GString *script = exchange->writes;

    g_string_append(script, "    try");
    shell_add_word(script, "", effect->node ? effect->node : effect->name);
    switch (effect->kind) {
    case DO_FENCE:
        /* An empty Nodes= would reserve some other node. FLEX lets our job across two nodes
         * reach the second; it lets nobody in. */
        g_assert(effect->node && *effect->node);
        shell_add_word(script, "scontrol create reservation ReservationName=", effect->name);
        shell_add_word(script, "Nodes=", effect->node);
        g_string_append(script,
                        " StartTime=now Duration=infinite Users=root Flags=maint,ignore_jobs,flex");
        break;
    case DO_UNFENCE:
        shell_add_word(script, "scontrol delete ReservationName=", effect->name);
        break;
    case DO_DRAIN:
        shell_add_word(script, "drain ", effect->node);
        script_add_expected_reason(script, effect->name);
        shell_add_word(script, "", effect->text);
        break;
    case DO_UNDRAIN:
        shell_add_word(script, "undrain ", effect->node);
        script_add_expected_reason(script, effect->name);
        shell_add_word(script, "", effect->flags & WITH_REVIVAL ? "resume" : "undrain");
        break;
    case DO_SUBMIT_PROBE:
        add_submission(script, effect, probe);
        break;
    case DO_CANCEL_PROBE:
        shell_add_word(script, "scancel --user=root --name=", effect->name);
        break;
    case DO_SHELTER:
    case DO_UNSHELTER:
    case DO_SWITCH_OFF:
    case DO_SWITCH_ON:
        script_add_shelter_write(script, effect);
        break;
    case DO_POWER_DOWN:
    case DO_GIVE_UP:
    case DO_BAR:
    case DO_UNBAR:
        script_add_power_write(script, effect);
        break;
    default:
        script_add_rollout_write(script, effect);
    }
    g_string_append_c(script, '\n');
}

void slurm_try_probe(SlurmExchange *exchange, const ProbeSettings *probe)
{
    shell_add_word(exchange->writes, "   try ", probe->partition);
    g_string_append(exchange->writes, " rehearse --nodes=1 --wrap=true");
    add_probe_options(exchange->writes, probe);
    g_string_append_c(exchange->writes, '\n');
}

void slurm_watch(SlurmExchange *exchange, const char *node)
{
    g_string_append_printf(exchange->watched, "%s%s", exchange->watched->len ? "," : "", node);
}

void slurm_watch_queue(SlurmExchange *exchange, const char *partition)
{
    text_set(&exchange->queue, partition);
}

void slurm_resolve(SlurmExchange *exchange, const char *host_name)
{
    shell_add_word(exchange->resolved, "", host_name);
}

/* Nothing is printed with echo, which in dash obeys backslashes. */
static const char BASICS[] =
    "unset SLURM_CLUSTERS $(env | grep -oE '^(SINFO|SQUEUE|SCONTROL|SBATCH|SCANCEL)_[A-Z0-9_]*')\n"
    "export SLURM_TIME_FORMAT=%s TZ=UTC LC_ALL=C\n"
    "say() { printf '%s\\n' \"$1\"; }\n"
    "record() { say \"$1$mark\"; }\n"
    "records() { sed \"s/\\$/$mark/\"; }\n"
    "section() { record \"$mark$1\"; }\n"
    "setting() { say \"$config\" | sed -n \"s/^$1 *= //p\"; }\n"
    "try() {\n"
    "    subject=$1; shift\n"
    "    if said=$(\"$@\" 2>&1); then said=; else said=${said:-failed}; fi\n"
    "    record \"$subject|$said\"\n"
    "}\n"
    "rehearse() {\n"
    "    said=$(sbatch --test-only \"$@\" 2>&1) && return\n"
    "    case $said in *'is not available'* | *'node not available'* | *'are busy'*) return 0 ;; "
    "esac\n"
    "    printf %s \"$said\"; return 1\n"
    "}\n"
    "submit() { job=$1; shift; printf '%s' \"$job\" | sbatch \"$@\"; }\n";

/* Slurm has no compare-and-set, so a reason is read once more just before it is written over.
 * After a resume 24.11 goes on showing the old reason, and will not take an empty one. Just after a
 * restart of the controller, a resume can exit 1 and yet work. Once undrained, a node that went
 * down under a job may show as mixed for a moment. */
static const char DRAINS[] =
    "look() {\n"
    "    seen=$(sinfo --all --noheader --Node --nodes=\"$1\" \\\n"
    "        -O \"StateComplete:0|,Reason:0$mark\") || return\n"
    "    case $seen in *\"$mark\"*) ;; *) say 'Slurm does not show it'; return 1 ;; esac\n"
    "    seen=${seen%%\"$mark\"*}; state=+${seen%%|*}+; reason=${seen#*|}\n"
    "}\n"
    "unclaimed() {\n"
    "    look \"$1\" || return\n"
    "    case $state in *+drain+*|*+down+*|*+fail+*) ;; *) return 0 ;; esac\n"
    "    gist=-\n"
    "    [ \"$reason\" = none ] || gist=\"=$(say \"$reason\" | tr -cd '!-~') \"\n"
    "    case $gist in \"$2\"*) ;; *) say 'its reason has just changed'; return 1 ;; esac\n"
    "}\n"
    "drain() {\n"
    "    unclaimed \"$1\" \"$2\" && scontrol update \"NodeName=$1\" State=drain \"Reason=$3\"\n"
    "}\n"
    "undrain() {\n"
    "    unclaimed \"$1\" \"$2\" || return\n"
    "    was=$state; scontrol update \"NodeName=$1\" \"State=$3\"; status=$?\n"
    "    look \"$1\" || return\n"
    "    case $3$state in *+drain+*|resume*+down+*) return $status ;; esac\n"
    "    case $3$was$state in undrain*+down+*) left='" SET_DOWN_REASON
    "' ;; *) left='\" \"' ;; esac\n"
    "    case $reason in pitcrew*) scontrol update \"NodeName=$1\" \"Reason=$left\" ;; esac\n"
    "}\n";

/* Reads slurm.conf as Slurm's parse_config.c does. Comments go before lines are joined. An Include
 * may have %c for the cluster's name, is relative to slurm.conf's folder, and is never a glob. */
static const char CONF[] =
    "conf() {\n"
    "    [ \"$2\" -lt 8 ] && [ -f \"$1\" ] && [ -r \"$1\" ] || { record \"Unread=$1\"; return; }\n"
    "    sed 's/#.*//; s/\\s*$//' \"$1\" | sed -e :a -e '/\\\\$/{N;s/\\\\\\n//;ba' -e '}' |\n"
    "    grep -iE 'suspend|powerdown|^\\s*include\\s' | while read -r word rest; do\n"
    "        case $word in\n"
    "        [Ii][Nn][Cc][Ll][Uu][Dd][Ee]) include \"${rest%%[[:space:]]*}\" $(($2 + 1)) ;;\n"
    "        *) record \"$word $rest\" ;;\n"
    "        esac\n"
    "    done\n"
    "}\n"
    "include() {\n"
    "    case $1 in\n"
    "    *'*'*) ;;\n"
    "    *%c*) include \"${1%%\\%c*}$(setting ClusterName | tr A-Z a-z)${1#*%c}\" \"$2\" ;;\n"
    "    /*) conf \"$1\" \"$2\" ;;\n"
    "    *) conf \"$(dirname \"$(setting SLURM_CONF)\")/$1\" \"$2\" ;;\n"
    "    esac\n"
    "}\n";

/* Of the jobs that wait for nodes alone, the first 200 that are wide and in the partition; and a
 * record without an id for each of the first that Slurm has held as fitting nowhere. */
static const char QUEUE[] =
    "waiting() {\n"
    "    squeue --all --noheader --states=PD --sort=-p,i -o '%i|%u|%D|%S|%Y|%n|%Q|,%P,|%v|%r' |\n"
    "    wanted=,$queue, held=$(strands && say BadConstraints) \\\n"
    "    awk -F '|' -v OFS='|' '\n"
    "        $7 == 0 && $10 == ENVIRON[\"held\"] && stranded++ < 200 { print \"|||||\" }\n"
    "        $7 > 0 && $3 > 1 && index($8, ENVIRON[\"wanted\"]) && $9 ~ "
    "/^(.null.|pitcrew-.*-image)$/ &&\n"
    "        $10 !~ /^(Dependency|BeginTime|Partition|QOS|Assoc|Licenses|JobArrayTaskLimit)/ &&\n"
    "        wide++ < 200 { print $1, $2, $3, $4, $5, $6 }'\n"
    "}\n";

/* Probes are read before nodes, and nodes before jobs. So a finished probe's effect on its node
 * shows, and a node seen closed and then without jobs is truly empty. */
static const char SNAPSHOT[] =
    "    section host; record \"$(cat /proc/sys/kernel/random/boot_id)\"\n"
    "    section config; say \"$config\" | sed -n 's/^\\(Suspend\\w*\\|SLURM_VERSION\\) *= "
    "/\\1=/p' | records\n"
    "    section file; conf \"$(setting SLURM_CONF)\" 0\n"
    "    [ \"$(setting SuspendProgram)\" = '(null)' ] || ! can_shelter || record Shelter=yes\n"
    "    said=$(scontrol --all --oneliner show partition) || exit\n"
    "    section partitions; say \"$said\" | grep ^PartitionName= | records\n"
    "    section probes\n"
    "    squeue --all --noheader --user=root --states=all \\\n"
    "        -O \"JobID:0|,State:0|,exit_code:0|,Name:0|,Reason:0|,Comment:0$mark\" || exit\n"
    "    section nodes\n"
    "    sinfo --all --noheader --Node -O "
    "\"NodeList:0|,PartitionName:0|,StateComplete:0|,NodeAddr:0|,"
    "NodeHost:0|,CPUsState:0|,Memory:0|,Gres:0|,Features:0$mark|,Reason:0$mark\" || exit\n"
    "    section starts\n"
    "    [ -z \"$watched\" ] || scontrol --all --oneliner show node \"$watched\" |\n"
    "        sed -n 's/^NodeName=\\([^ ]*\\) .* SlurmdStartTime=\\([0-9]*\\) .*/\\1|\\2/p' | "
    "records\n"
    "    said=$(scontrol --oneliner show reservation) || exit\n"
    "    section reservations; say \"$said\" | grep ^ReservationName= | records\n"
    "    section jobs\n"
    "    squeue --all --noheader --states=R,S,CG,CF,ST,SI,SO,RS -O \"JobArrayID:0|,State:0|,"
    "UserName:0|,TimeLimit:0|,StartTime:0|,EndTime:0|,NodeList:0|,Requeue:0,BatchFlag:0|,"
    "Name:0$mark\" || exit\n"
    "    section queue; [ -z \"$queue\" ] || waiting | records\n"
    "    section end\n";

/* All of it is in one function, so that a script cut short does nothing. */
GBytes *slurm_script(const SlurmExchange *exchange)
{
    GString *script = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(exchange->watched->str, ",", -1);
    /* As ranges, since Linux limits an argument to 128 kB. */
    g_autofree char *watched = hostlist_compress(names);
    g_autofree char *prefix = script_path_prefix(exchange->bin);

    shell_add_word(script, "mark=", exchange->mark);
    shell_add_word(script, "watched=", watched);
    shell_add_word(script, "queue=", exchange->queue ? exchange->queue : "");
    g_string_append_printf(script, " PATH=%s$PATH", prefix);
    g_string_append_printf(
        script,
        "\n%s%s%s%s%s%s%s%s"
        "main() {\n"
        "    config=$(scontrol show config) || { say \"$config\" >&2; exit 1; }\n"
        "    record ''; section writes\n%s"
        "    section addresses\n"
        "    for name in%s; do\n"
        "        found=$(getent ahostsv4 -- \"$name\"); record \"$name|${found%%%% *}\"\n"
        "    done\n"
        "%s}\n"
        "main </dev/null\n",
        BASICS, DRAINS, POWERING, RESERVING, EVICTING, SHELTERING, CONF, QUEUE,
        exchange->writes->str, exchange->resolved->str, SNAPSHOT);
    return g_string_free_to_bytes(script);
}
