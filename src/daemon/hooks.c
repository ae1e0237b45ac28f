/* Installing, inspecting and removing Slurm's hooks: joining slurm/hooks.h to SSH and the spool. */
#include "daemon/hooks.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/rollout.h"
#include "daemon/canvass.h"
#include "daemon/errand.h"
#include "daemon/findings.h"
#include "daemon/kit_parts.h"
#include "daemon/observe.h"
#include "daemon/spool.h"
#include "slurm/conf.h"
#include "slurm/hook_spool.h"
#include "slurm/hooks.h"

#define INSTALL_AGAIN "Run `pitcrew hooks install` again."
#define RECONFIGURE "Run `pitcrew cluster reconfigure`."
#define LISTENER_PATIENCE_MS (15 * SECOND_MS)

/* A HookSite, and what its callbacks need. */
typedef struct {
    Cluster *cluster;
    bool force;
    char *spool;
    HookSite hooks;
} Site;

static char *on_scheduler(const char *script, void *arg, Error **err)
{
    return errand_on_scheduler(((Site *)arg)->cluster, script, err);
}

static bool is_set_up(const Kits *kits, const Machine *machine)
{
    const KitHost *host = machine ? kit_host(kits, machine->vm_id) : NULL;

    return host && kit_is_tended(kits, host) && kit_state(kits, host) == SETUP_PASSED;
}

/* Every node of the cluster gets the Epilog, also one that is in no pool. */
static void ask_nodes(Cluster *cluster, const char *script, Canvass *canvass)
{
    const World *world = cluster->world;

    EACH (const Node, node, world->slurm ? world->slurm->nodes : NULL) {
        const Machine *machine = world_machine_of_node(world, node->name);

        if (node->powered_down || node->down || (machine && !machine->instance->running) ||
            (cluster->spec->managed && !is_set_up(cluster->kits, machine)))
            continue;
        if (!machine || !machine->instance->address) {
            tally_add(canvass->unreached, node->name, "it is in none of the cluster file's pools");
            continue;
        }
        errand_start(cluster,
                     (SshCall){machine->instance->address,
                               g_hash_table_lookup(cluster->host_keys, machine->vm_id),
                               .timeout_ms = MINUTE_MS},
                     script, canvass_hear, canvass_ask(canvass, node->name));
    }
    canvass_await(canvass);
}

static bool refuse_for(Tally *tally, const char *what, const char *remedy, Error **err)
{
    g_autoptr(json_t) sentences = json_array();

    tally_to_sentences(tally, sentences);
    if (json_array_size(sentences) > 0)
        error_set(err, ERR_UNSAFE, remedy, "%s %s", what,
                  json_string_value(json_array_get(sentences, 0)));
    return json_array_size(sentences) > 0;
}

static bool on_nodes(const char *script, void *arg, Error **err)
{
    Site *site = arg;
    g_auto(Canvass) canvass = canvass_begin();

    ask_nodes(site->cluster, script, &canvass);
    if (refuse_for(canvass.failed, "the hooks would not work on",
                   "Slurm drains a node whose Epilog is missing. Nodes must share slurm.conf with "
                   "the scheduler, or be configless; set hooks.directory to a folder that they "
                   "share too. Or go without hooks: Pitcrew then polls.",
                   err))
        return false;
    if (site->force)
        return true;
    if (refuse_for(canvass.unreached, "cannot see whether the Epilog would be found on",
                   "Mend that; or make sure that they share the folder, and give --force.", err))
        return false;
    if (canvass.asked == 0)
        error_set(err, ERR_UNSAFE, "Power one up; or make sure of it yourself, and give --force.",
                  "no node is running that could show that nodes will find the Epilog");
    return canvass.asked > 0;
}

static void site_begin(Site *site, Cluster *cluster, bool force)
{
    const Spec *spec = cluster->spec;

    *site = (Site){cluster, force, spool_folder(spec->name)};
    site->hooks = (HookSite){
        spec->slurm_bin, spec->hooks_directory, site->spool, on_scheduler, on_nodes, site};
}

static void site_clear(Site *site)
{
    g_free(site->spool);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Site, site_clear)

static void await_listener(const Spool *spool)
{
    int64_t since_ms = clock_now_ms();

    while (spool_is_followed(spool) && !spool_is_listening(spool) && !spool_trouble(spool) &&
           clock_now_ms() - since_ms < LISTENER_PATIENCE_MS)
        task_wait();
}

static void conclude_status(const Spool *spool, json_t *status)
{
    json_t *problems = json_at(status, "problems");

    await_listener(spool);
    if (!spool_is_followed(spool))
        finding_add(problems, INSTALL_AGAIN, "this daemon does not follow the spool");
    else if (spool_trouble(spool))
        finding_add(problems, NULL, "the spool cannot be followed: %s", spool_trouble(spool));
    json_object_set_new(status, "following", json_boolean(spool_is_listening(spool)));
    json_object_set_new(status, "intact", json_boolean(json_array_size(problems) == 0));
}

static void find_problems(const HookSite *site, const Spool *spool, json_t *status)
{
    json_t *problems = json_at(status, "problems");
    g_autoptr(Error) err = NULL;
    g_autoptr(HookPlan) plan = hooks_plan(site, true, &err);
    g_autoptr(json_t) changes = plan ? hook_plan_changes(site, plan) : NULL;

    if (json_array_size(changes) > 0)
        finding_add(problems, INSTALL_AGAIN " With --dry-run it shows what differs.",
                    "the hooks' scripts, their spool or Slurm's settings are not as we left them");
    else if (!plan || !hooks_reach_nodes(site, plan, &err))
        finding_add(problems, err->remedy, "%s", err->cause);
    json_object_set_new(status, "epilog", json_text(plan ? plan->epilog : NULL));
    json_object_set_new(status, "epilog_slurmctld",
                        json_text(plan ? plan->controller_epilog : NULL));
    conclude_status(spool, status);
}

static void find_damaged_nodes(Cluster *cluster, const char *script, json_t *problems)
{
    g_auto(Canvass) canvass = canvass_begin();
    g_autoptr(Error) err = NULL;

    ask_nodes(cluster, script, &canvass);
    refuse_for(canvass.failed, "on", RECONFIGURE, &err);
    if (err)
        finding_add(problems, err->remedy, "%s", err->cause);
}

/* Here the hooks are files of every kit, once the scheduler has had one. */
static json_t *managed_status(Cluster *cluster)
{
    const json_t *conf = json_at(cluster->kits->accepted, "conf");
    json_t *problems = json_array();
    json_t *status = json_pack("{sb sb sb ss ss so}", "installed", conf != NULL, "intact", false,
                               "following", false, "epilog", CONF_EPILOG, "epilog_slurmctld",
                               CONF_CONTROLLER_EPILOG, "problems", problems);

    if (!conf)
        return status;

    g_autofree char *for_scheduler = conf_hooks_script(conf, cluster->spec->slurm_bin, true);
    g_autofree char *for_nodes = conf_hooks_script(conf, cluster->spec->slurm_bin, false);
    g_autoptr(Error) err = NULL;

    g_free(errand_on_scheduler(cluster, for_scheduler, &err));
    if (err)
        finding_add(problems, err->remedy ? err->remedy : RECONFIGURE, "%s", err->cause);
    find_damaged_nodes(cluster, for_nodes, problems);
    conclude_status(cluster->spool, status);
    return status;
}

json_t *hooks_status(Cluster *cluster, Error **err)
{
    g_auto(Site) site = {NULL};

    if (cluster->spec->managed)
        return managed_status(cluster);
    site_begin(&site, cluster, true);

    g_autoptr(HookPlan) removal = hooks_plan(&site.hooks, false, err);

    if (!removal)
        return NULL;

    bool installed = removal->found || spool_is_followed(cluster->spool);
    json_t *status = json_pack("{sb sb sb sn sn s[]}", "installed", installed, "intact", false,
                               "following", false, "epilog", "epilog_slurmctld", "problems");

    if (installed)
        find_problems(&site.hooks, cluster->spool, status);
    return status;
}

/* A node between disks cannot be asked what it sees, nor be told to read slurm.conf again. */
static bool is_quiet(const World *world, Error **err)
{
    const char *busy = rollout_is_live(world->rollout) ? "an upgrade" : NULL;

    EACH (const PitStop, stop, busy ? NULL : world->stops) {
        if (stop->step != STEP_OPENED && stop->step != STEP_HELD)
            busy = "a pit stop";
    }
    if (busy)
        error_set(err, ERR_UNSAFE, "Try again when it has ended.",
                  "%s is under way, so Slurm's configuration must stay as it is", busy);
    return !busy;
}

static void warn_of_silent_nodes(const World *world, const HookPlan *plan, json_t *changes)
{
    g_auto(GStrv) silent = NULL;

    EACH (const Node, node, plan->reload && !plan->installing ? world->slurm->nodes : NULL) {
        if (node->silent && !node->powered_down)
            text_append(&silent, node->name);
    }
    g_autofree char *range = silent ? hostlist_compress(silent) : NULL;

    if (range)
        json_append_textf(changes,
                          "Slurm cannot reach %s. Restart slurmd there before it takes a "
                          "job, or it will look for our Epilog.",
                          range);
}

static void note_change(Cluster *cluster, const HookOrder *order)
{
    Pass *pass = cluster_begin(cluster);

    pass_note(pass, "hooks", NULL, "%s %s Slurm's hooks", order->who,
              order->installing ? "installed" : "removed");
    cluster_commit(cluster, pass);
}

json_t *hooks_change(Cluster *cluster, const HookOrder *order, Error **err)
{
    g_auto(Site) site = {NULL};

    site_begin(&site, cluster, order->force);

    bool optional = order->if_any && !spool_is_followed(cluster->spool);
    g_autoptr(HookPlan) plan = hooks_plan(&site.hooks, order->installing, optional ? NULL : err);

    if (!plan)
        return optional ? json_pack("{s[]}", "changes") : NULL;

    json_t *changes = hook_plan_changes(&site.hooks, plan);
    g_autoptr(json_t) reply = json_pack("{so}", "changes", changes);
    bool needed = json_array_size(changes) > 0;

    if (needed && (!observe_thoroughly(cluster, err) || !is_quiet(cluster->world, err)))
        return NULL;
    warn_of_silent_nodes(cluster->world, plan, changes);
    if (order->installing && !needed && !spool_is_followed(cluster->spool))
        json_append_textf(changes, "Follow the spool %s.", site.spool);
    if (order->dry_run)
        return g_steal_pointer(&reply);
    if (needed && !hooks_apply(&site.hooks, plan, err))
        return NULL;
    spool_follow(cluster->spool, order->installing);
    if (needed)
        note_change(cluster, order);
    await_listener(cluster->spool);
    return g_steal_pointer(&reply);
}
