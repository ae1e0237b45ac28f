/* What a site may not add. */
#include "slurm/conf_parts.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"

#define POWER "Pitcrew powers nodes up and down. Set the pool's idle_time, min_nodes or keep_alive."
#define FIXED "Pitcrew sets up the machines for its own value."

typedef struct {
    const char *key, *remedy;
} Ban;

static const Ban EVERYWHERE[] = {
    {"ClusterName", FIXED},
    {"SlurmctldHost", FIXED},
    {"ControlMachine", FIXED},
    {"SlurmUser", FIXED},
    {"SlurmdUser", FIXED},
    {"AuthType", FIXED},
    {"StateSaveLocation", FIXED},
    {"SlurmdSpoolDir", FIXED},
    {"SlurmctldPort", FIXED},
    {"SlurmdPort", FIXED},
    {"AccountingStorageType", "Set slurm.accounting in the cluster file."},
    {"AccountingStorageHost", "Set slurm.accounting in the cluster file."},
    {"NodeName", "Nodes come from the cluster file's pools."},
    {"Include", "Other machines would lack that file. Give its lines instead."},
    {"Prolog", "Give the script itself: `pitcrew slurm set --prolog FILE`."},
    {"Epilog", "Give the script itself: `pitcrew slurm set --epilog FILE`."},
    {"PrologSlurmctld", "Give the script itself: `pitcrew slurm set --prolog-slurmctld FILE`."},
    {"EpilogSlurmctld", "Give the script itself: `pitcrew slurm set --epilog-slurmctld FILE`."},
    {"ResumeProgram", POWER},
    {"ResumeFailProgram", POWER},
    {"SuspendProgram", POWER},
    {"SuspendTime", POWER},
    {"SuspendExcNodes", POWER},
    {NULL},
};

static const Ban IN_EXTRA[] = {
    {"PartitionName", "Use slurm.partitions, or `pitcrew slurm set --partition`."},
    {NULL},
};

static const Ban IN_PARTITIONS[] = {
    {"Nodes", "Give the partition `nodes` or `pools`."},
    {"Default", "Give the partition `default: true`."},
    {"PartitionName", NULL},
    {"PowerDownOnIdle", POWER},
    {NULL},
};

static bool respects(const GPtrArray *settings, const Ban *bans, const char *source, Error **err)
{
    EACH (const ConfSetting, setting, settings) {
        for (const Ban *ban = bans; ban->key; ban++) {
            if (g_ascii_strcasecmp(setting->key, ban->key) != 0)
                continue;
            error_set(err, ERR_INVALID, ban->remedy, "%s, line %d: %s cannot be set here", source,
                      setting->line, ban->key);
            return false;
        }
    }
    return true;
}

static bool check_lines(const char *text, const Ban *bans, const char *source, Error **err)
{
    g_autoptr(GPtrArray) settings = conf_settings(text, source, err);

    return settings && respects(settings, bans, source, err) &&
           respects(settings, EVERYWHERE, source, err);
}

static bool check_partition(const PartitionSpec *partition, Error **err)
{
    g_autofree char *source = g_strdup_printf("the options of partition %s", partition->name);
    g_autofree char *options = partition->options ? g_strjoinv(" ", partition->options) : NULL;

    if (text_equal(partition->name, CONF_LEAVING)) {
        error_set(err, ERR_INVALID, "Choose another name.",
                  "the partition " CONF_LEAVING " is Pitcrew's own");
        return false;
    }
    if (options && strpbrk(options, "\n#\\")) {
        error_set(err, ERR_INVALID, NULL, "%s may hold no line break, \"#\" or \"\\\"", source);
        return false;
    }
    return check_lines(options, IN_PARTITIONS, source, err);
}

static bool check_script(const char *key, const char *script, Error **err)
{
    if (!script || g_str_has_prefix(script, "#!/") || g_str_has_prefix(script, "#! /"))
        return true;
    error_set(err, ERR_INVALID, "Begin it with a line such as #!/bin/bash.",
              "slurm.%s names no interpreter, so Slurm could not run it and would drain each node",
              key);
    return false;
}

bool conf_check(const SlurmSpec *settings, Error **err)
{
    EACH (const PartitionSpec, partition, settings->partitions) {
        if (!check_partition(partition, err))
            return false;
    }
    return check_lines(settings->extra, IN_EXTRA, "slurm.extra", err) &&
           check_script("prolog", settings->prolog, err) &&
           check_script("epilog", settings->epilog, err) &&
           check_script("prolog_slurmctld", settings->prolog_slurmctld, err) &&
           check_script("epilog_slurmctld", settings->epilog_slurmctld, err);
}

bool conf_check_site_file(const char *text, Error **err)
{
    g_autoptr(GPtrArray) settings = conf_settings(text, CONF_SITE, err);

    if (!settings || !respects(settings, EVERYWHERE, CONF_SITE, err))
        return false;
    for (const ConfNeed *need = CONF_NEEDS; need->key; need++) {
        const char *value = conf_value(settings, need->key);

        if (value && !conf_list_has(value, need->word)) {
            error_set(err, ERR_INVALID, "Add it to the list.",
                      CONF_SITE ": %s replaces Pitcrew's, but lacks %s", need->key, need->word);
            return false;
        }
    }
    return true;
}
