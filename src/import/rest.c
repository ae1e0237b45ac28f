/* Whatever no step has taken. A setting that no rule knows is marked, unless it belongs to the
 * site's own projects: those go to `config`, for `jetpack config` to answer. */
#include "import/importer.h"

#include <fnmatch.h>
#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "spec/hints.h"
#include "spec/managed_forms.h"
#include "spec/schema.h"

typedef enum {
    SET_ASIDE,
    MARK_IF_ON,  /* false asks for nothing */
    MARK_IF_OFF, /* true asks for what Pitcrew does anyway */
    MARK,
} Fate;

typedef struct {
    const char *type, *keys; /* globs between spaces; a node array counts as a node */
    Fate fate;
    const char *why;
} Rule;

#define NO_SERVER "there is no CycleCloud server"
#define OWN_NAMES "Pitcrew names and resolves the machines"

/* The first that matches decides. */
static const Rule RULES[] = {
    {"cluster", "FormLayout Category IconUrl Description", SET_ASIDE, "for CycleCloud's pages"},
    {"cluster", "Autoscale", MARK_IF_OFF, "Pools follow the queue; give one \"nodes\" to fix it."},
    {"cluster", "MaxCount MaxCoreCount", MARK, "Limits are for each pool."},

    {"node",
     "Credentials KeyPairLocation IsReturnProxy ReturnPath.* InstallJetpack DownloadJetpack "
     "AwaitInstallation* JetpackPlatform StageResources Locker ImageOS",
     SET_ASIDE, NO_SERVER},
    {"node", "ComputerName ComputerNamePrefix", SET_ASIDE, OWN_NAMES},
    {"node", "ImageName Image ImageUrl Azure.Publisher Azure.Offer Azure.Sku Azure.ImageVersion",
     SET_ASIDE, "another form of image wins"},
    {"node", "EnableNodeHealthChecks", SET_ASIDE, "Pitcrew has its own health checks"},
    {"node", "Azure.SingleScaleset Azure.Overprovision", SET_ASIDE, "a pool is one scale set"},
    {"node", "TerminateNotificationTimeout MaxPrice", SET_ASIDE, "of no effect alone"},
    {"node", "EnableTerminateNotification", MARK_IF_ON, "Nodes get no notice of their deletion."},
    {"node", "Interruptible", MARK_IF_ON, "Only pools use Spot."},
    {"node", "Zone", MARK, "Pitcrew does not place machines in zones."},
    {"node", "Azure.Identities", MARK, "Machines get no managed identity."},
    {"node", "ImagePlan.*", MARK, "Pitcrew passes no purchase plan; use a copy in a gallery."},
    {"node", "ShutdownPolicy", MARK, "Idle nodes are deleted, not deallocated."},
    {"*", "UsePublicNetwork AssociatePublicIpAddress", MARK_IF_ON,
     "Only login nodes get public addresses, through network.login_from."},

    {"volume", "SSD StorageAccountType Persistent", SET_ASIDE,
     "Pitcrew chooses the disks' type, and keeps the data disk"},
    {"configuration", "cyclecloud.mounts.*.fs_type", SET_ASIDE, "Pitcrew formats the data disk"},
    {"cluster-init", "Optional", SET_ASIDE, NO_SERVER},
    {"*", "run_list", MARK, "Chef is not part of Pitcrew; move the site's recipes to a project."},

    {"configuration",
     "slurm.role slurm.user.* munge.user.* slurm.slurmrestd.user.* slurmrestd.user.* "
     "slurm.install* slurm.autoscale* slurm.insiders slurm.disable_pmc slurm.is_* "
     "slurm.secondary_scheduler_name slurm.use_pcpu autoscale.enabled",
     SET_ASIDE, "Pitcrew sets Slurm up itself"},
    {"configuration", "slurm.node_prefix slurm.use_nodename_as_hostname cyclecloud.hosts.*",
     SET_ASIDE, OWN_NAMES},
    {"configuration", "slurm.enable_healthchecks cyclecloud.healthagent.*", SET_ASIDE,
     "Pitcrew has its own health checks"},
    {"configuration",
     "cyclecloud.converge_on_boot cyclecloud.discoverable cyclecloud.enable_chef "
     "cshared.server.legacy_links_disabled",
     SET_ASIDE, NO_SERVER},
    {"configuration", "slurm.ha_enabled", MARK_IF_ON, "A cluster has one scheduler."},
    {"configuration", "slurm.dynamic_* slurm.feature*", MARK,
     "A pool's nodes have fixed names and no features; jobs choose them by partition."},
    {"configuration", "slurm.accounting.certificate*", MARK,
     "Name the server's certificate in slurm.database.ca_file."},
    {"configuration", "cyclecloud.monitoring.* slurm.imex.enabled", MARK_IF_ON,
     "Set it up from a project."},
    {"configuration", "slurm.* cyclecloud.* cshared.* cuser.*", MARK, NULL},
};

static const Rule *find_rule(const Block *block, const char *key)
{
    for (const Rule *rule = RULES; rule < RULES + G_N_ELEMENTS(RULES); rule++) {
        if (fnmatch(rule->type, block_is_node(block) ? "node" : block->type, 0) != 0)
            continue;

        g_auto(GStrv) globs = g_strsplit(rule->keys, " ", -1);

        for (char **glob = globs; *glob; glob++) {
            if (fnmatch(*glob, key, FNM_CASEFOLD) == 0)
                return rule;
        }
    }
    return NULL;
}

/* jetpack prints a record's members by their dotted keys, and booleans as True and False. */
static void add_config(Machine *machine, const char *key, json_t *value, int line)
{
    const char *name = NULL;
    json_t *member = NULL;

    json_object_foreach (value, name, member) {
        g_autofree char *inner = key_join(key, name);

        add_config(machine, inner, member, line);
    }
    if (json_is_object(value) || json_is_null(value))
        return;

    g_autofree char *text = json_is_boolean(value)
                                ? g_strdup(json_is_true(value) ? "True" : "False")
                            : json_is_array(value) ? json_format(value, false)
                                                   : datum_text(value);
    g_autofree char *why = NULL;
    g_autofree char *fitted_key = form_fit(&FORM_CONFIG_KEY, key, "key", &why);
    g_autofree char *fitted = fitted_key ? form_fit(&FORM_CONFIG_VALUE, text, "value", &why) : NULL;

    if (!fitted) {
        note_mark(machine->importer, machine, line, "%s was left out. %s", key, why);
    } else if (*fitted && !json_is_boolean(value) &&
               (sounds_secret(key) || (json_is_array(value) && sounds_secret(text)))) {
        note_mark(machine->importer, machine, line,
                  "%s may be a secret, and was left out. If it is none, add it to config.", key);
    } else {
        if (!json_at(machine->out, "config"))
            json_object_set_new(machine->out, "config", json_object());
        json_object_set_new(json_at(machine->out, "config"), fitted_key, json_text(fitted));
    }
}

static void settle(Machine *machine, const Block *block, const Attribute *attribute)
{
    Importer *importer = machine->importer;
    const Rule *rule =
        attribute->value || attribute->problem ? find_rule(block, attribute->key) : NULL;
    bool flag = false;

    if (rule && rule->fate == SET_ASIDE) {
        set_aside(importer, rule->why, attribute->key);
        return;
    }
    json_t *value = take_value(machine, block, attribute->key);
    g_autofree char *text = datum_text(value);
    bool is_flag = datum_flag(value, &flag);

    if (!rule && block == machine->settings && attribute->value && !attribute->secret)
        add_config(machine, attribute->key, attribute->value, attribute->line);
    if (!value || (!rule && block == machine->settings))
        return;
    if (rule && is_flag && rule->fate == (flag ? MARK_IF_OFF : MARK_IF_ON)) {
        set_aside(importer, flag ? "what Pitcrew does anyway" : SWITCHED_OFF, attribute->key);
    } else if (!g_ascii_strcasecmp(attribute->key, "ShutdownPolicy") &&
               !g_ascii_strcasecmp(text, "Terminate")) {
        set_aside(importer, "what Pitcrew does anyway", attribute->key);
    } else {
        g_autofree char *shown =
            sounds_secret(attribute->key) ? g_strdup("(not shown)") : hint_quote(text);

        note_mark(importer, block == importer->cluster ? NULL : machine, attribute->line,
                  "%s = %s does not carry over. %s", attribute->key, shown,
                  rule && rule->why ? rule->why : "");
    }
}

static void settle_all(Machine *machine, const Block *block)
{
    EACH (const Attribute, attribute, block->attributes) {
        if (!g_hash_table_contains(machine->taken, attribute))
            settle(machine, block, attribute);
    }
}

static void mark_blocks(Machine *machine, const Block *parent)
{
    EACH (const Block, block, parent->blocks) {
        bool known = parent == machine->node &&
                     (block == machine->settings || text_equal(block->type, "network-interface") ||
                      g_hash_table_contains(machine->taken, block));

        if (!known) {
            note_mark(machine->importer, machine, block->line,
                      "The section %s %s does not carry over.", block->type, block->name);
            continue;
        }
        settle_all(machine, block);
        mark_blocks(machine, block);
    }
}

void import_rest(Machine *machine)
{
    if (machine == machine->importer->machines->pdata[0])
        settle_all(machine, machine->importer->cluster);
    settle_all(machine, machine->node);
    mark_blocks(machine, machine->node);
}
