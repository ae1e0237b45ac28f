#include "slurm/power.h"

#include <string.h>

#include "common/hostlist.h"
#include "common/text.h"
#include "slurm/slurm.h"

struct Power {
    bool has_program, unread, can_shelter, suspends, default_suspends;
    bool nodes_suspend;      /* some NodeName line has a SuspendTime, which outranks the others */
    char **hasty_partitions; /* with PowerDownOnIdle */
    GHashTable *partition_suspends; /* where a partition has a SuspendTime of its own */
    GHashTable *spared_nodes;
    char **spared_partitions;
    bool spares_closed_states;
};

Power *power_new(void)
{
    Power *power = g_new0(Power, 1);

    power->partition_suspends = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    power->spared_nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return power;
}

void power_free(Power *power)
{
    if (!power)
        return;
    g_hash_table_unref(power->partition_suspends);
    g_hash_table_unref(power->spared_nodes);
    g_strfreev(power->spared_partitions);
    g_strfreev(power->hasty_partitions);
    g_free(power);
}

char *setting_in(const char *line, const char *key)
{
    size_t length = strlen(key);

    for (const char *word = line + strspn(line, " \t"); *word && *word != '#';) {
        const char *after = g_ascii_strncasecmp(word, key, length) == 0 ? word + length : "";

        after += strspn(after, " \t");
        if (*after == '=') {
            const char *value = after + 1 + strspn(after + 1, " \t\"");

            return g_strndup(value, strcspn(value, " \t\r\"#"));
        }
        word += strcspn(word, " \t#");
        word += strspn(word, " \t");
    }
    return NULL;
}

/* "never" is spelled -1, INFINITE, UNLIMITED or NONE. */
static bool is_a_time(const char *value)
{
    return g_ascii_isdigit(*value);
}

static void spare_list(Power *power, const char *list)
{
    g_auto(GStrv) names = hostlist_expand(list, NULL);

    for (char **name = names; name && *name; name++)
        g_hash_table_add(power->spared_nodes, g_strdup(*name));
}

/* "a[1-4]:2" spares any two of them, which is no promise for one. In 22.05 a count also covers the
 * groups before it. In later versions any count makes every comma divide, even within brackets. */
static void spare_nodes(Power *power, const char *value)
{
    const char *count = strrchr(value, ':');

    g_hash_table_remove_all(power->spared_nodes);
    if (!count) {
        spare_list(power, value);
        return;
    }
    g_auto(GStrv) groups = g_strsplit(count, ",", -1);

    for (char **group = groups + 1; *group; group++)
        spare_list(power, *group);
}

/* While its probe job runs a node is in maintenance but not drained, so it takes both. */
static bool spares_closed_states(const char *value)
{
    g_autofree char *lower = g_ascii_strdown(value, -1);
    g_auto(GStrv) states = g_strsplit(lower, ",", -1);

    return (text_listed(states, "drain") || text_listed(states, "drained")) &&
           (text_listed(states, "maint") || text_listed(states, "maintenance"));
}

static void read_times(Power *power, const char *line)
{
    g_autofree char *time = setting_in(line, "SuspendTime");
    g_autofree char *hasty = setting_in(line, "PowerDownOnIdle");
    g_autofree char *node = setting_in(line, "NodeName");
    g_autofree char *partition = setting_in(line, "PartitionName");

    if (partition && g_ascii_strcasecmp(partition, "DEFAULT") == 0)
        text_set(&partition, "DEFAULT");
    if (partition && hasty && g_ascii_strncasecmp(hasty, "no", 2) != 0 &&
        g_ascii_strcasecmp(hasty, "false") != 0 && !text_equal(hasty, "0"))
        text_append(&power->hasty_partitions, partition);
    if (!time || text_equal(time, "GLOBAL"))
        return;
    if (node)
        power->nodes_suspend |= is_a_time(time);
    else if (!partition)
        power->suspends = is_a_time(time);
    else if (text_equal(partition, "DEFAULT"))
        power->default_suspends |= is_a_time(time);
    else
        g_hash_table_insert(power->partition_suspends, g_steal_pointer(&partition),
                            GINT_TO_POINTER(is_a_time(time)));
}

void power_read_line(Power *power, const char *line)
{
    g_autofree char *program = setting_in(line, "SuspendProgram");
    g_autofree char *nodes = setting_in(line, "SuspendExcNodes");
    g_autofree char *partitions = setting_in(line, "SuspendExcParts");
    g_autofree char *states = setting_in(line, "SuspendExcStates");

    power->unread |= g_str_has_prefix(line, "Unread=");
    power->can_shelter |= text_equal(line, "Shelter=yes");
    read_times(power, line);
    if (program)
        power->has_program = *program && !text_equal(program, "(null)");
    if (nodes)
        spare_nodes(power, nodes);
    if (partitions) {
        g_strfreev(power->spared_partitions);
        power->spared_partitions = g_strsplit(partitions, ",", -1);
    }
    if (states)
        power->spares_closed_states = spares_closed_states(states);
}

bool power_is_known(const Power *power)
{
    return !power->unread;
}

bool power_is_on(const Power *power)
{
    return power->has_program;
}

static bool is_in_any(const Node *node, char *const *partitions)
{
    for (char **partition = node->partitions; partition && *partition; partition++) {
        if (text_listed(partitions, *partition))
            return true;
    }
    return false;
}

/* The longest time that any of its partitions sets for itself counts, and "never" is longest. */
static bool has_suspend_time(const Power *power, const Node *node)
{
    bool suspends = power->suspends || power->default_suspends;

    if (power->nodes_suspend)
        return true;
    for (char **partition = node->partitions; partition && *partition; partition++) {
        void *own = NULL;

        if (!g_hash_table_lookup_extended(power->partition_suspends, *partition, NULL, &own))
            continue;
        if (!own)
            return false;
        suspends = true;
    }
    return suspends;
}

bool power_can_shelter(const Power *power)
{
    return power->can_shelter && !power->unread;
}

bool power_excepts(const Power *power, const Node *node)
{
    return g_hash_table_contains(power->spared_nodes, node->name);
}

/* Any job there, ours too, orders the node down, and no exclusion stops an order. */
bool power_heeds_exception(const Power *power, const Node *node)
{
    return !is_in_any(node, power->hasty_partitions) &&
           !text_listed(power->hasty_partitions, "DEFAULT");
}

bool power_spares(const Power *power, const Node *node)
{
    if (!power->has_program)
        return true;
    if (!power_heeds_exception(power, node))
        return false;
    return power->spares_closed_states || power_excepts(power, node) ||
           is_in_any(node, power->spared_partitions) || !has_suspend_time(power, node);
}

char *slurm_power_remedy(const Snapshot *snapshot, const char *nodes)
{
    bool has_states = g_ascii_strtoll(snapshot->version, NULL, 10) >= 23;

    return g_strdup_printf(
        "Add %s to SuspendExcNodes%s in slurm.conf itself, and run `scontrol "
        "reconfigure`. A change made with `scontrol update` does not last. "
        "Root on scheduler.host must be able to read that file and its includes%s.",
        nodes, has_states ? ", or set SuspendExcStates=drain,maint," : "",
        has_states ? ", and no partition of theirs may have PowerDownOnIdle=YES" : "");
}
