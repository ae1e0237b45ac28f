/* What autoscaling asks of Slurm. Each write is for many nodes, and can be repeated without harm.
 */
#include "slurm/exchange.h"

#include "common/hostlist.h"

/* As unclaimed(), `among` leaves out the nodes whose reason has changed since the snapshot, and
 * those whose state no longer matches. Setting a node down requeues its job. A resume would flag a
 * powered-down node as not responding. */
const char POWERING[] =
    "among() {\n"
    "    seen=$(sinfo --all --noheader --Node --nodes=\"$1\" \\\n"
    "        -O 'NodeList:0|,StateComplete:0|,Reason:0') || return\n"
    "    nodes=$(say \"$seen\" | expected=$2 wanted=$3 awk -F '|' '\n"
    "        { gist = substr($0, length($1 $2) + 3); gsub(/[^!-~]/, \"\", gist) }\n"
    "        { gist = gist == \"none\" ? \"-\" : \"=\" gist \" \" }\n"
    "        $2 ~ ENVIRON[\"wanted\"] && !met[$1]++ && (index(gist, ENVIRON[\"expected\"]) == 1 "
    "||\n"
    "            \"+\" $2 \"+\" !~ /[+](drain|down|fail)[+]/) { print $1 }' | paste -sd ,)\n"
    "    [ -n \"$nodes\" ] || { say 'their state has just changed'; return 1; }\n"
    "}\n"
    "put() { scontrol update \"NodeName=$nodes\" \"$@\"; }\n"
    "power_down() { among \"$1\" \"$2\" '^(idle|down)' && put State=power_down; }\n"
    "give_up() { among \"$1\" \"$2\" . && put State=down \"Reason=$3\" && put State=power_down; }\n"
    "bar() { among \"$1\" \"$2\" 'power(ed|ing)_down' && put State=drain \"Reason=$3\"; }\n"
    "unbar() { among \"$1\" \"$2\" powered_down && put State=idle && put 'Reason=\" \"'; }\n";

void script_add_power_write(GString *script, const Effect *effect)
{
    static const char *const COMMANDS[] = {[DO_POWER_DOWN] = "power_down ",
                                           [DO_GIVE_UP] = "give_up ",
                                           [DO_BAR] = "bar ",
                                           [DO_UNBAR] = "unbar "};
    g_autofree char *nodes = hostlist_compress(effect->list);

    shell_add_word(script, COMMANDS[effect->kind], nodes);
    script_add_expected_reason(script, effect->name);
    if (effect->text)
        shell_add_word(script, "", effect->text);
}
