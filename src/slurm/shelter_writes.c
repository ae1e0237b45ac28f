/* Excepting nodes from power saving on a cluster that is laid out as CycleCloud's are.
 *
 * An exception made with scontrol is lost at a reconfigure. CycleCloud's azslurmd therefore copies
 * the running list to keep_alive.conf, up to 15 seconds later. We make the same copy at once. */
#include "slurm/exchange.h"

#include "common/hostlist.h"

/* Before 23.02 scontrol cannot change the list. A list in any other file would take its place, or
 * lose its own. */
const char SHELTERING[] =
    "can_shelter() {\n"
    "    case $(setting SLURM_VERSION) in 22.*) return 1 ;; esac\n"
    "    main_conf=$(setting SLURM_CONF)\n"
    "    kept=$(readlink -e \"${main_conf%/*}/keep_alive.conf\") &&\n"
    "        grep -qiE '^\\s*include\\s+(\\S*/)?keep_alive[.]conf' \"$main_conf\" &&\n"
    "        ! grep -qsi --exclude=keep_alive.conf '^[^#]*SuspendExcNodes' \"$main_conf\" \\\n"
    "            \"${main_conf%/*}\"/*.conf &&\n"
    "        ! grep -qi '^[^#]*SuspendExcNodes[^#]*:' \"$kept\"\n"
    "}\n"
    "except() {\n"
    "    can_shelter || { say 'keep_alive.conf no longer has the last word'; return 1; }\n"
    "    scontrol update \"SuspendExcNodes$1=$2\" || return\n"
    "    line=$(scontrol show config | grep '^SuspendExcNodes ') || return\n"
    "    case $line in *'(null)' | *'= ' | *=) line='# SuspendExcNodes =' ;; esac\n"
    "    cp -p \"$kept\" \"$kept.pitcrew\" &&\n"
    "        { sed -E '/^\\s*SuspendExcNodes|^# SuspendExcNodes =$/Id' \"$kept\" | awk 1\n"
    "            printf %s \"$line\"; } >\"$kept.pitcrew\" &&\n"
    "        mv \"$kept.pitcrew\" \"$kept\" || { rm -f \"$kept.pitcrew\"; return 1; }\n"
    "}\n";

void script_add_shelter_write(GString *script, const Effect *effect)
{
    g_autofree char *nodes = effect->list ? hostlist_compress(effect->list) : NULL;

    if (nodes) {
        shell_add_word(script, effect->kind == DO_SHELTER ? "except + " : "except - ", nodes);
        return;
    }
    shell_add_word(script, "scontrol update NodeName=", effect->node);
    g_string_append(script, effect->kind == DO_SWITCH_ON ? " State=power_up" : " State=power_down");
}
