#include "daemon/findings.h"

#include <string.h>

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/mapping.h"
#include "core/scale.h"
#include "daemon/act.h"
#include "daemon/observe.h"

void finding_add(json_t *list, const char *remedy, const char *cause_format, ...)
{
    va_list args;

    va_start(args, cause_format);
    g_autofree char *cause = g_strdup_vprintf(cause_format, args);
    va_end(args);
    json_array_append_new(
        list, json_pack("{so so}", "cause", json_text(cause), "remedy", json_text(remedy)));
}

void finding_add_nodes(json_t *list, char **names, const char *remedy, const char *what)
{
    g_autofree char *range = names ? hostlist_compress(names) : NULL;

    if (range)
        finding_add(list, remedy, "%s %s", what, range);
}

bool finding_refuse(const json_t *refusals, Error **err)
{
    const json_t *refusal = json_array_get(refusals, 0);

    if (refusal)
        error_set(err, ERR_UNSAFE, json_text_at(refusal, "remedy"), "%s",
                  json_text_at(refusal, "cause"));
    return !refusal;
}

void findings_of_set(const SetView *set, json_t *refusals, json_t *warnings)
{
    const ScaleSet *model = set->model;
    const char *mode = model->upgrade_mode ? model->upgrade_mode : "not set";

    if (model->flexible) {
        finding_add(refusals,
                    "Only Uniform scale sets can be upgraded in place. Move the nodes to one.",
                    "scale set %s has Flexible orchestration", set->name);
        return;
    }
    if (g_ascii_strcasecmp(mode, "Manual") != 0)
        finding_add(refusals, "Set it with `az vmss update --set upgradePolicy.mode=Manual`.",
                    "the upgrade mode of scale set %s is %s, so a new model would reach nodes that "
                    "are running jobs",
                    set->name, mode);
    if (model->automatic_os_upgrade)
        finding_add(refusals,
                    "Turn off upgradePolicy.automaticOSUpgradePolicy.enableAutomaticOSUpgrade.",
                    "scale set %s upgrades its own OS image, unaware of jobs", set->name);
    if (!model->image)
        finding_add(refusals, NULL, "the model of scale set %s names no image", set->name);
    if (model->automatic_repairs)
        finding_add(
            warnings, "Turn off automaticRepairsPolicy for the length of an upgrade.",
            "scale set %s has automatic repairs, which may replace a VM that is slow to come back",
            set->name);
    if (!model->etag)
        finding_add(warnings, "Let nobody else change it during an upgrade.",
                    "scale set %s has no ETag, so our writes to its model cannot be conditional",
                    set->name);
}

void findings_of_mapping(const World *world, const PoolSpec *pool, json_t *refusals,
                         json_t *warnings)
{
    g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) strays = NULL;
    g_auto(GStrv) orphans = NULL;
    bool ambiguous = false;

    if (!snapshot_partition(world->slurm, pool->partition)) {
        finding_add(refusals, "Set the pool's partition to one that `sinfo --all` shows.",
                    "Slurm has no partition named %s", pool->partition);
        return;
    }
    /* A managed pool's VMs come before their nodes have addresses, and go afterwards. */
    EACH (const Machine, machine, world->machines) {
        g_hash_table_add(mapped, (void *)machine->node);
        if (!text_equal(machine->set->pool, pool->name))
            continue;
        ambiguous |= machine->ambiguity != NULL;
        if (machine->ambiguity)
            finding_add(
                refusals, "Correct NodeAddr and NodeHostname in Slurm, or the names' DNS records.",
                "the mapping from Slurm's nodes to VMs is ambiguous: %s", machine->ambiguity);
        else if (!machine->node && machine->instance->running &&
                 !scale_berth(world, machine->vm_id))
            text_append(&strays, machine_name(machine));
    }
    EACH (const Node, node, ambiguous ? NULL : world->slurm->nodes) {
        if (text_listed(node->partitions, pool->partition) && !node->powered_down &&
            !node->switched_off && !scale_berth_of_node(world, node->name) &&
            !g_hash_table_contains(mapped, node))
            text_append(&orphans, node->name);
    }
    finding_add_nodes(warnings, strays, "They are left alone.", "no Slurm node has the address of");
    finding_add_nodes(warnings, orphans, "If they are in another scale set, add it to the pool.",
                      "no VM of the pool has the address of");
}

void findings_of_power_saving(const World *world, const PoolSpec *pool, char *const *excluded,
                              json_t *refusals)
{
    g_autoptr(GPtrArray) exposed = g_ptr_array_new();

    EACH (const Machine, machine, world->machines) {
        if (text_equal(machine->set->pool, pool->name) && machine->node &&
            !machine->node->stays_up && !text_listed(excluded, machine->node->name))
            g_ptr_array_add(exposed, machine->node->name);
    }
    if (exposed->len == 0)
        return;
    g_ptr_array_add(exposed, NULL);

    g_autofree char *range = hostlist_compress((char **)exposed->pdata);
    g_autofree char *remedy = slurm_power_remedy(world->slurm, range);

    finding_add(refusals, remedy,
                "Slurm's power saving would suspend %s once closed, which gives up the VM", range);
}

void findings_of_probe(const World *world, const PoolSpec *pool, json_t *refusals)
{
    const Partition *partition = snapshot_partition(world->slurm, pool->partition);
    const char *obstacle = partition ? partition->probe_obstacle : NULL;

    if (partition && !obstacle)
        obstacle = g_hash_table_lookup(world->refusals, pool->partition);
    if (obstacle)
        finding_add(
            refusals,
            "Let root run jobs there, give checks.probe_options (an account, say), or waive both "
            "probe-job and pair-job.",
            "no probe job can run in partition %s: %s", pool->partition, obstacle);
}

bool observe_with_probe_trials(Cluster *cluster, Error **err)
{
    EACH (const PoolSpec, pool, cluster->spec->pools) {
        ProbeSettings probe = probe_settings(cluster, pool->partition);

        slurm_try_probe(observe_slurm_writes(cluster), &probe);
    }
    return observe_thoroughly(cluster, err);
}

char **ordinary_accounts(const char *passwd, unsigned own_uid)
{
    enum { NAME, UID = 2, SHELL = 6, FIELDS, FIRST_ORDINARY_UID = 1000, NOBODY = 65534 };
    g_auto(GStrv) lines = g_strsplit(passwd, "\n", -1);
    char **names = NULL;

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) field = g_strsplit(g_strchomp(*line), ":", FIELDS);
        guint64 uid = g_strv_length(field) == FIELDS ? g_ascii_strtoull(field[UID], NULL, 10) : 0;

        if (uid >= FIRST_ORDINARY_UID && uid != NOBODY && uid != own_uid &&
            !g_str_has_suffix(field[SHELL], "/nologin") &&
            !g_str_has_suffix(field[SHELL], "/false"))
            text_append(&names, field[NAME]);
    }
    return names;
}
