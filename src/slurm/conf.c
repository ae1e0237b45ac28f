/* The files' texts. */
#include "slurm/conf_parts.h"

#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "slurm/hook_parts.h"
#include "slurm/hook_spool.h"

#define OURS CONF_FOLDER "/pitcrew/"
#define POWER_PROGRAM OURS "power"
#define HEADING                                                                                    \
    "# Written by Pitcrew, which undoes edits here. Use `pitcrew slurm set`, or " CONF_SITE ".\n"
#define CLOUD_ALLOWANCE_MS (10 * MINUTE_MS)

enum { YEAR_S = 365 * 24 * 3600, LONGEST_TIMEOUT_S = 65533, SHORTEST_SUSPEND_S = 5 };

const char CONF_SITE_TEMPLATE[] =
    "# Your own lines of slurm.conf. Edit this file on the scheduler, and run `scontrol "
    "reconfigure`.\n"
    "# Pitcrew never overwrites it there. It copies it to the other machines, and to a new disk.\n";

/* Names resolve through /etc/hosts and are looked up anew each time, since a node's address changes
 * with its VM. Before 23.11 that takes NoAddrCache, which later controllers only remark on. Before
 * 23.02, sinfo hides nodes that are off without PrivateData=cloud. */
const ConfNeed CONF_NEEDS[] = {
    {"SlurmctldParameters", "cloud_dns"},
    {"CommunicationParameters", "NoAddrCache"},
    {"PrivateData", "cloud"},
    {"DebugFlags", "NO_CONF_HASH"},
    {"GresTypes", "gpu"},
    {NULL},
};

static const char *const CGROUP_KEYS[] = {"Cgroup*",
                                          "Constrain*",
                                          "Allowed*Space",
                                          "Max*Percent",
                                          "Min*Space",
                                          "MemorySwappiness",
                                          "IgnoreSystemd*",
                                          "EnableControllers",
                                          "SystemdTimeout",
                                          "SignalChildrenProcesses",
                                          NULL};
static const char *const RESTART_KEYS[] = {"NodeName",
                                           "*Type",
                                           "*Types",
                                           "*Plugin",
                                           "*Plugins",
                                           "*Port",
                                           "*Host",
                                           "SelectType*",
                                           "Prolog*",
                                           "AccountingStorage*",
                                           "Slurm*Parameters",
                                           "JobContainer*",
                                           "MaxJobCount",
                                           "Topology*",
                                           NULL};
/* As slurm.conf's manual warns of each. */
static const char *const HARMFUL_KEYS[] = {"SelectType", "ProctrackType",     "TaskPlugin",
                                           "SwitchType", "JobAcctGatherType", "JobContainerType"};

static bool is_among(const char *key, const char *const *patterns)
{
    g_autofree char *lower = g_ascii_strdown(key, -1);

    for (; *patterns; patterns++) {
        g_autofree char *pattern = g_ascii_strdown(*patterns, -1);

        if (g_pattern_match_simple(pattern, lower))
            return true;
    }
    return false;
}

bool conf_list_has(const char *list, const char *word)
{
    g_auto(GStrv) words = g_strsplit_set(list ? list : "", ",\"", -1);

    for (char **each = words; *each; each++) {
        if (g_ascii_strcasecmp(*each, word) == 0)
            return true;
    }
    return false;
}

typedef struct {
    GString *text;
    const GPtrArray *extra;
} Page;

/* Unless the site sets that key. */
G_GNUC_PRINTF(3, 4) static void put(Page *page, const char *key, const char *format, ...)
{
    va_list args;

    if (conf_value(page->extra, key))
        return;
    g_string_append_printf(page->text, "%s=", key);
    va_start(args, format);
    g_string_append_vprintf(page->text, format, args);
    va_end(args);
    g_string_append_c(page->text, '\n');
}

static void put_heading(Page *page, const char *heading)
{
    g_string_append_printf(page->text, "\n# %s\n", heading);
}

static void put_extra(Page *page, bool for_cgroups)
{
    EACH (const ConfSetting, setting, page->extra) {
        const char *word = NULL, *value = setting->value;

        if (is_among(setting->key, CGROUP_KEYS) != for_cgroups)
            continue;
        for (const ConfNeed *need = CONF_NEEDS; need->key; need++) {
            if (g_ascii_strcasecmp(need->key, setting->key) == 0 &&
                !conf_list_has(value, need->word))
                word = need->word;
        }
        if (word && *value == '"')
            g_string_append_printf(page->text, "%s=\"%s,%s\n", setting->key, word, value + 1);
        else if (word)
            g_string_append_printf(page->text, "%s=%s,%s\n", setting->key, word, value);
        else
            g_string_append_printf(page->text, "%s=%s\n", setting->key, value);
    }
}

static void put_basics(Page *page, const ConfInput *input)
{
    put(page, "ClusterName", "%s", input->cluster);
    put(page, "SlurmctldHost", "%s", input->scheduler);
    put(page, "SlurmUser", "slurm");
    put(page, "AuthType", "auth/munge");
    put(page, "StateSaveLocation", "/data/slurm/state");
    put(page, "SlurmdSpoolDir", "/var/spool/slurmd");
    put(page, "SlurmctldLogFile", "/var/log/slurm/slurmctld.log");
    put(page, "SlurmdLogFile", "/var/log/slurm/slurmd.log");

    put_heading(page, "Jobs");
    put(page, "SchedulerType", "sched/backfill");
    put(page, "SelectType", "select/cons_tres");
    put(page, "SelectTypeParameters", "CR_Core_Memory");
    put(page, "TopologyPlugin", "topology/tree");
    put(page, "ProctrackType", "proctrack/cgroup");
    put(page, "TaskPlugin", "task/affinity,task/cgroup");
    put(page, "MpiDefault", "none");
    put(page, "PropagateResourceLimitsExcept", "MEMLOCK");
}

static void put_power_saving(Page *page, const ConfInput *input, const json_t *nodes)
{
    const Timing *timing = &input->timing;
    int64_t boot_ms = CLOUD_ALLOWANCE_MS + timing->boot_timeout_ms + timing->check_timeout_ms;
    g_autofree char *all = conf_node_range(nodes, false);

    put_heading(page, "Slurm asks for nodes. Pitcrew, not Slurm's timer, powers idle ones down.");
    put(page, "ResumeProgram", POWER_PROGRAM);
    put(page, "ResumeFailProgram", POWER_PROGRAM);
    put(page, "SuspendProgram", POWER_PROGRAM);
    put(page, "ResumeRate", "0");
    put(page, "SuspendRate", "0");
    put(page, "ResumeTimeout", "%" PRId64, MIN(boot_ms / SECOND_MS, LONGEST_TIMEOUT_S));
    put(page, "SuspendTimeout", "%" PRId64,
        CLAMP(6 * timing->slurm_poll_ms / SECOND_MS, SHORTEST_SUSPEND_S, LONGEST_TIMEOUT_S));
    put(page, "SuspendTime", "%d", YEAR_S);
    if (*all)
        put(page, "SuspendExcNodes", "%s", all);
    put(page, "ReturnToService", "2");
    put(page, "TreeWidth", "65533");
    for (const ConfNeed *need = CONF_NEEDS; need->key; need++)
        put(page, need->key, "%s", need->word);
}

static void put_accounting(Page *page, const ConfInput *input)
{
    const char *tracking = conf_value(page->extra, "ProctrackType");

    if (input->settings->accounting == ACCOUNTING_NONE)
        return;
    put_heading(page, "Accounting");
    put(page, "AccountingStorageType", "accounting_storage/slurmdbd");
    put(page, "AccountingStorageHost", "%s", input->scheduler);
    put(page, "AccountingStorageTRES", "gres/gpu");
    put(page, "AccountingStoreFlags", "job_comment");
    put(page, "JobAcctGatherType", "jobacct_gather/%s",
        !tracking || strstr(tracking, "cgroup") ? "cgroup" : "linux");
}

static void put_hooks(Page *page, const SlurmSpec *settings)
{
    put_heading(page, "Our two epilogs end by running the site's.");
    put(page, "Epilog", CONF_EPILOG);
    put(page, "EpilogSlurmctld", CONF_CONTROLLER_EPILOG);
    if (settings->prolog)
        put(page, "Prolog", OURS "site-prolog");
    if (settings->prolog_slurmctld)
        put(page, "PrologSlurmctld", OURS "site-prolog-slurmctld");
}

static void put_layout(Page *page, const json_t *nodes, const json_t *partitions)
{
    g_autofree char *leaving = conf_node_range(nodes, true);

    put_heading(page, "Nodes and partitions");
    JSON_EACH (group, nodes)
        g_string_append_printf(page->text, "NodeName=%s State=CLOUD %s\n",
                               json_text_at(group, "names"), json_text_at(group, "shape"));
    JSON_EACH (partition, partitions) {
        const char *name = json_text_at(partition, "name");
        const char *options = json_text_at(partition, "options");

        if (json_bool_at(partition, "leaving"))
            g_string_append_printf(page->text, "PartitionName=%s State=DRAIN\n", name);
        else if (json_bool_at(partition, "live"))
            g_string_append_printf(page->text, "PartitionName=%s Nodes=%s%s%s%s\n", name,
                                   json_text_at(partition, "nodes"),
                                   json_bool_at(partition, "default") ? " Default=YES" : "",
                                   *options ? " " : "", options);
    }
    if (*leaving)
        g_string_append_printf(
            page->text, "PartitionName=" CONF_LEAVING " Nodes=%s Hidden=YES State=INACTIVE\n",
            leaving);
}

static char *slurm_conf(const ConfInput *input, const GPtrArray *extra, const json_t *nodes,
                        const json_t *partitions)
{
    Page page = {g_string_new(HEADING), extra};

    put_basics(&page, input);
    put_power_saving(&page, input, nodes);
    put_accounting(&page, input);
    put_hooks(&page, input->settings);
    put_layout(&page, nodes, partitions);
    put_heading(&page, "The site's own");
    put_extra(&page, false);
    g_string_append(page.text, "Include " CONF_SITE "\n");
    return g_string_free(page.text, FALSE);
}

static char *cgroup_conf(const GPtrArray *extra)
{
    Page page = {g_string_new(HEADING), extra};

    put(&page, "ConstrainCores", "yes");
    put(&page, "ConstrainDevices", "yes");
    put(&page, "ConstrainRAMSpace", "yes");
    put_extra(&page, true);
    return g_string_free(page.text, FALSE);
}

static char *gres_conf(const json_t *nodes)
{
    GString *text = g_string_new(HEADING);

    JSON_EACH (group, nodes) {
        if (json_text_at(group, "gpus"))
            g_string_append_printf(text, "NodeName=%s Name=gpu File=%s\n",
                                   json_text_at(group, "names"), json_text_at(group, "gpus"));
    }
    return g_string_free(text, FALSE);
}

/* A pool is one scale set, and so at most one InfiniBand fabric. Slurm keeps a job under one switch
 * if it can; the root, which stands for Ethernet, lets it span pools if it must. */
static char *topology_conf(const json_t *nodes)
{
    GString *text = g_string_new(HEADING);
    g_autofree char *leaving = conf_node_range(nodes, true);
    g_autoptr(GString) switches = g_string_new(NULL);

    JSON_EACH (group, nodes) {
        const char *pool = json_text_at(group, "pool");

        if (!pool)
            continue;
        g_string_append_printf(text, "SwitchName=pool_%s Nodes=%s\n", pool,
                               json_text_at(group, "names"));
        g_string_append_printf(switches, ",pool_%s", pool);
    }
    if (*leaving) {
        g_string_append_printf(text, "SwitchName=leaving Nodes=%s\n", leaving);
        g_string_append(switches, ",leaving");
    }
    if (switches->len > 0)
        g_string_append_printf(text, "SwitchName=ethernet Switches=%s\n", switches->str + 1);
    return g_string_free(text, FALSE);
}

/* Takes the content. */
static void add_file(json_t *files, const char *path, const char *mode, char *content)
{
    json_array_append_new(
        files, json_pack("{ss so ss}", "path", path, "content", json_text(content), "mode", mode));
    g_free(content);
}

/* The site's four are always there: a node whose daemon still names a missing one is drained. */
static void add_scripts(json_t *files, const ConfInput *input)
{
    const SlurmSpec *settings = input->settings;
    const char *const site[][2] = {{OURS "site-prolog", settings->prolog},
                                   {OURS "site-epilog", settings->epilog},
                                   {OURS "site-prolog-slurmctld", settings->prolog_slurmctld},
                                   {OURS "site-epilog-slurmctld", settings->epilog_slurmctld}};
    g_autofree char *spool = spool_folder(input->cluster);

    for (size_t i = 0; i < G_N_ELEMENTS(site); i++)
        add_file(files, site[i][0], "0755", g_strdup(site[i][1] ? site[i][1] : "#!/bin/sh\n"));
    add_file(files, CONF_EPILOG, "0755",
             hook_node_script(input->bin, settings->epilog ? site[1][0] : NULL));
    add_file(files, CONF_CONTROLLER_EPILOG, "0755",
             hook_controller_script(spool, settings->epilog_slurmctld ? site[3][0] : NULL));
    add_file(files, POWER_PROGRAM, "0755", hook_power_script(spool));
}

const char *conf_file(const json_t *conf, const char *path)
{
    JSON_EACH (file, json_at(conf, "files")) {
        if (text_equal(json_text_at(file, "path"), path))
            return json_text_at(file, "content");
    }
    return NULL;
}

static GPtrArray *settings_of(const json_t *conf)
{
    g_auto(GStrv) lines = g_strsplit(conf ? conf_file(conf, CONF_MAIN) : "", "\n", -1);
    GPtrArray *settings = conf_settings(NULL, "", NULL);

    /* By the line, as the whole may be longer than a site's text may be. */
    for (char **line = lines; *line; line++) {
        g_autoptr(GPtrArray) found = conf_settings(*line, "", NULL);

        if (found && found->len == 1) {
            g_ptr_array_add(settings, found->pdata[0]);
            g_ptr_array_set_free_func(found, NULL);
        }
    }
    return settings;
}

static char *restart_key(const json_t *conf)
{
    g_autoptr(GPtrArray) settings = settings_of(conf);
    g_autoptr(GString) all = g_string_new(conf_file(conf, CONF_FOLDER "/cgroup.conf"));

    EACH (const ConfSetting, setting, settings) {
        if (is_among(setting->key, RESTART_KEYS))
            g_string_append_printf(all, "%s=%s\n", setting->key, setting->value);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, all->str, -1);
}

json_t *conf_make(const ConfInput *input)
{
    g_autoptr(GPtrArray) extra = conf_settings(input->settings->extra, "", NULL);
    json_t *files = json_array(), *nodes = conf_nodes(input);
    json_t *partitions = conf_partitions(input, extra);
    json_t *conf =
        json_pack("{so so so}", "files", files, "nodes", nodes, "partitions", partitions);

    add_scripts(files, input);
    add_file(files, CONF_FOLDER "/cgroup.conf", "0644", cgroup_conf(extra));
    add_file(files, CONF_FOLDER "/gres.conf", "0644", gres_conf(nodes));
    add_file(files, CONF_FOLDER "/topology.conf", "0644", topology_conf(nodes));
    add_file(files, CONF_MAIN, "0644", slurm_conf(input, extra, nodes, partitions));

    g_autofree char *key = restart_key(conf);

    json_object_set_new(conf, "restart_key", json_string(key));
    return conf;
}

const char *conf_harmful_change(const json_t *before, const json_t *after)
{
    g_autoptr(GPtrArray) old = settings_of(before), new = settings_of(after);

    for (size_t i = 0; i < G_N_ELEMENTS(HARMFUL_KEYS); i++) {
        if (!text_equal(conf_value(old, HARMFUL_KEYS[i]), conf_value(new, HARMFUL_KEYS[i])))
            return HARMFUL_KEYS[i];
    }
    return NULL;
}
