/* The life of a managed cluster's Slurm configuration.
 *
 * A change is tried on the scheduler alone. If slurmctld runs with it, it is stored as accepted and
 * goes out to the other machines. If not, the agent puts the old files back and we put the old
 * settings back into the definition. The agent remembers its verdict, so a crash loses neither.
 */
#include "daemon/kit_parts.h"

#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/scale.h"
#include "daemon/amend.h"
#include "daemon/errand.h"
#include "daemon/observe.h"
#include "slurm/conf.h"

#define SITE_KEY "site.conf"
#define RELEASE_KEY "slurm-release"

static const char *const SECTION_KEYS[] = {"slurm.extra",
                                           "slurm.partitions",
                                           "slurm.prolog",
                                           "slurm.epilog",
                                           "slurm.prolog_slurmctld",
                                           "slurm.epilog_slurmctld",
                                           NULL};

void kit_slurm_load(Kits *kits)
{
    Daemon *daemon = kits->cluster->daemon;
    const char *name = kits->cluster->spec->name;
    g_autoptr(json_t) site = kit_recall(daemon, name, SITE_KEY);

    kits->accepted = kit_recall(daemon, name, KIT_ACCEPTED);
    kits->release = kit_recall(daemon, name, RELEASE_KEY);
    kits->site_text = g_strdup(site ? json_text_at(site, "text") : CONF_SITE_TEMPLATE);
}

/* Otherwise a node would install whatever is newest on the day that it boots, and a controller
 * refuses a node that is ahead of it. */
void kit_slurm_note_version(Kits *kits, const char *version)
{
    if (!version || !g_regex_match_simple("^[0-9]{2}\\.[0-9]{2}", version, 0, 0))
        return;
    row_set_json(&kits->release, json_stringn(version, strlen("24.11")));
    kit_remember(kits->cluster->daemon, kits->cluster->spec->name, RELEASE_KEY, kits->release);
}

static char **slurm_names(const Kits *kits, const PoolSpec *pool)
{
    char *const *own = pool->managed->scale.names;
    g_auto(GStrv) lingering = scale_lingering(kits->cluster->world, pool->name, own);
    char **names = g_strdupv((char **)own);

    for (char **name = lingering; name && *name; name++)
        text_append(&names, *name);
    return names;
}

/* A pool whose size the cloud has yet to be asked about is a guess, which only a trial may use. */
static json_t *make_conf(const Kits *kits, const Spec *spec, bool may_guess, Error **err)
{
    g_autofree ConfPool *pools = g_new0(ConfPool, spec->pools->len);
    g_autofree char *scheduler = g_strconcat(spec->name, "-scheduler", NULL);
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    size_t count = 0;

    EACH (const PoolSpec, pool, spec->pools) {
        const ManagedPool *managed = pool->managed;
        VmSize size = {.vcpus = 1, .memory_mib = 2048};

        if (!estate_size(kits->cluster->world->estate, managed->recipe.size, &size) && !may_guess) {
            error_set(err, ERR_TRANSIENT, NULL, "the cloud has not yet said what %s is",
                      managed->recipe.size);
            return NULL;
        }
        char **names = slurm_names(kits, pool);

        g_ptr_array_add(lists, names);
        pools[count++] = (ConfPool){pool->name, names, size, managed->is_default};
    }
    if (!conf_check(&spec->managed->slurm, err))
        return NULL;
    return conf_make(&(ConfInput){
        spec->name, scheduler, spec->slurm_bin, pools, count, &spec->managed->slurm, spec->timing,
        json_at(kits->accepted, "conf"), kits->empty_nodes, kits->empty_partitions});
}

json_t *kit_slurm_conf(const Kits *kits, const Spec *spec, Error **err)
{
    return make_conf(kits, spec, false, err);
}

json_t *kit_slurm_section(const json_t *definition)
{
    json_t *section = json_object();

    for (const char *const *key = SECTION_KEYS; *key; key++)
        definition_set(section, *key, json_deep_copy(definition_get(definition, *key)));
    return section;
}

void kit_slurm_put_section(json_t *definition, const json_t *section)
{
    for (const char *const *key = SECTION_KEYS; *key; key++)
        definition_set(definition, *key, json_deep_copy(definition_get(section, *key)));
}

static void accept_conf(Kits *kits)
{
    Cluster *cluster = kits->cluster;

    if (kits->accepted_making == kits->making)
        return;
    kits->accepted_making = kits->making;

    g_autoptr(json_t) now = json_pack("{sO so}", "conf", kits->wanted, "section",
                                      kit_slurm_section(cluster->definition));

    if (json_equal(now, kits->accepted))
        return;
    kit_remember(cluster->daemon, cluster->spec->name, KIT_ACCEPTED, now);
    row_set_json(&kits->accepted, g_steal_pointer(&now));
    kits->accepted_ms = daemon_now_ms();
    g_clear_pointer(&kits->empty_nodes, g_strfreev);
    g_clear_pointer(&kits->empty_partitions, g_strfreev);
    cluster_save(cluster, "slurm", "slurmctld runs with its new configuration");
    kit_outdate(kits);
}

void kits_distrust(Cluster *cluster)
{
    Kits *kits = cluster->kits;

    if (!kits->accepted)
        return;
    json_object_set_new(kits->accepted, "restored", json_true());
    kit_remember(cluster->daemon, cluster->spec->name, KIT_ACCEPTED, kits->accepted);
    row_set_json(&kits->made, NULL);
    kit_outdate(kits);
}

/* Where the site's settings are as before, something else is to blame, and the failure stands. */
static void undo(Kits *kits, const Error *failure)
{
    Cluster *cluster = kits->cluster;
    const json_t *before = json_at(kits->accepted, "section");
    g_autoptr(json_t) section = kit_slurm_section(cluster->definition);

    if (!before || json_equal(before, section))
        return;

    g_autoptr(json_t) definition = amend_begin(cluster);

    kit_slurm_put_section(definition, before);

    g_autoptr(json_t) valid = definition_tidy(definition, NULL);
    g_autoptr(json_t) record =
        json_pack("{si ss}", "version", cluster->version, "cause", failure->cause);
    g_autofree char *why = g_strdup_printf("undid the Slurm settings of version %d: %s",
                                           cluster->version, failure->cause);

    if (!valid)
        return;
    kit_remember(cluster->daemon, cluster->spec->name, KIT_UNDONE, record);
    amend(cluster, definition, "pitcrew", why, NULL);
}

static bool is_bound(const World *world, const char *name)
{
    EACH (const Machine, machine, world->machines) {
        if (text_equal(machine->bound_name, name))
            return true;
    }
    return false;
}

static void find_empty_nodes(Kits *kits)
{
    const World *world = kits->cluster->world;

    if (!world->slurm || world->slurm->asked_ms <= kits->accepted_ms || !kits->table_is_complete)
        return;
    EACH (const Node, node, world->slurm->nodes) {
        if (text_listed(node->partitions, CONF_LEAVING) && node_is_empty(node) &&
            !is_bound(world, node->name) && !text_listed(kits->empty_nodes, node->name)) {
            text_append(&kits->empty_nodes, node->name);
            kit_outdate(kits);
        }
    }
}

static char **leaving_partitions(const Kits *kits)
{
    char **names = NULL;

    JSON_EACH (partition, json_at(kits->accepted, "conf.partitions")) {
        if (json_bool_at(partition, "leaving"))
            text_append(&names, json_text_at(partition, "name"));
    }
    return names;
}

static void take_site_text(Kits *kits, const ConfSurvey *survey)
{
    Cluster *cluster = kits->cluster;
    g_autoptr(Error) flaw = NULL;

    if (text_equal(survey->site_text, kits->site_text)) {
        text_set(&kits->site_problem, NULL);
    } else if (survey->complaint || !conf_check_site_file(survey->site_text, &flaw)) {
        g_autofree char *problem =
            g_strdup_printf("the edit of " CONF_SITE " on the scheduler is not passed on: %s",
                            flaw ? flaw->cause : survey->complaint);

        if (!text_equal(problem, kits->site_problem))
            cluster_save(cluster, "edited", problem);
        text_set(&kits->site_problem, problem);
    } else {
        g_autoptr(json_t) site = json_pack("{ss}", "text", survey->site_text);

        kit_remember(cluster->daemon, cluster->spec->name, SITE_KEY, site);
        text_set(&kits->site_text, survey->site_text);
        text_set(&kits->site_problem, NULL);
        cluster_save(cluster, "edited",
                     CONF_SITE " was edited on the scheduler, and goes to every machine");
        kit_outdate(kits);
    }
}

static void on_survey(const Outcome *outcome, const char *host_key G_GNUC_UNUSED,
                      const Error *err G_GNUC_UNUSED, void *arg)
{
    Kits *kits = ((Cluster *)arg)->kits;
    g_autoptr(ConfSurvey) survey =
        outcome && outcome->status == 0 ? conf_survey_read(outcome->out->str) : NULL;
    g_auto(GStrv) leaving = leaving_partitions(kits);

    kits->surveying = false;
    kits->surveyed_ms = kits->survey_asked_ms;
    cluster_wake(kits->cluster);
    if (!survey)
        return;
    take_site_text(kits, survey);
    if (!survey->busy_partitions || kits->survey_asked_ms <= kits->accepted_ms)
        return;
    for (char **name = leaving; name && *name; name++) {
        if (!text_listed(survey->busy_partitions, *name) &&
            !text_listed(kits->empty_partitions, *name)) {
            text_append(&kits->empty_partitions, *name);
            kit_outdate(kits);
        }
    }
}

static void start_survey(Kits *kits)
{
    g_auto(GStrv) leaving = leaving_partitions(kits);
    char *text = conf_survey_script(kits->cluster->spec->slurm_bin, leaving != NULL);
    g_autoptr(GBytes) script = g_bytes_new_take(text, strlen(text));

    kits->surveying = true;
    kits->survey_asked_ms = daemon_now_ms();
    observe_run_on_scheduler(kits->cluster, script, on_survey);
}

/* The configuration changes as each node that lingers has its turn. */
static void follow_lingering(Kits *kits)
{
    const Cluster *cluster = kits->cluster;
    unsigned count = 0;

    EACH (const PoolSpec, pool, cluster->spec->pools) {
        g_auto(GStrv) names =
            scale_lingering(cluster->world, pool->name, pool->managed->scale.names);

        count += names ? g_strv_length(names) : 0;
    }
    if (count != kits->lingering)
        kit_outdate(kits);
    kits->lingering = count;
}

void kit_slurm_tend(Kits *kits)
{
    const KitHost *scheduler = kit_scheduler(kits);
    SetupState state = scheduler && !kits->error ? kit_state(kits, scheduler) : SETUP_UNKNOWN;

    follow_lingering(kits);
    if (state == SETUP_FAILED && scheduler->rejected)
        undo(kits, scheduler->failure);
    if (state != SETUP_PASSED || scheduler->absence || kit_is_spared(kits, scheduler))
        return;
    accept_conf(kits);
    find_empty_nodes(kits);
    if (!kits->surveying &&
        (kits->survey_asked_ms <= kits->accepted_ms ||
         clock_now_ms() - kits->survey_asked_ms >= kits->cluster->spec->timing.idle_poll_ms))
        start_survey(kits);
}

void kit_slurm_survey_now(Kits *kits)
{
    int64_t since_ms = daemon_now_ms();

    while (kit_scheduler_answers(kits) && kits->surveyed_ms < since_ms) {
        if (!kits->surveying)
            start_survey(kits);
        task_wait();
    }
}

static bool spares_jobs(Cluster *cluster, const char *key, Error **err)
{
    if (!observe_thoroughly(cluster, err))
        return false;

    unsigned jobs = cluster->world->slurm->jobs->len;

    if (jobs > 0)
        error_set(err, ERR_UNSAFE, "Change it when the cluster is idle.",
                  "running jobs would not survive a change of %s, and there %s %u", key,
                  jobs == 1 ? "is" : "are", jobs);
    return jobs == 0;
}

bool kit_slurm_try(Kits *kits, const Spec *spec, Error **err)
{
    Cluster *cluster = kits->cluster;

    if (!kits->accepted)
        return true;

    g_autoptr(json_t) before = json_incref(json_at(kits->accepted, "conf"));
    g_autoptr(json_t) conf = make_conf(kits, spec, true, err);
    const char *harmful = conf ? conf_harmful_change(before, conf) : NULL;

    if (!conf || (harmful && !spares_jobs(cluster, harmful, err)))
        return false;
    if (json_equal(json_at(before, "files"), json_at(conf, "files")) ||
        !kit_scheduler_answers(kits))
        return true;

    g_autofree char *script = conf_trial_script(conf);
    g_autofree char *said = errand_on_scheduler(cluster, script, err);

    return said && conf_trial_read(said, err);
}
