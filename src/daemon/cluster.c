#include "daemon/cluster.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/act.h"
#include "daemon/builder.h"
#include "daemon/cost.h"
#include "daemon/heads.h"
#include "daemon/observe.h"
#include "daemon/owner.h"
#include "spec/definition.h"
#include "store/upkeep.h"

#define SURVEY_KEEPS_MS (2 * MINUTE_MS)

enum { LONGEST_EVENT = 1000, SHORTEST_TICK_MS = 100, LONGEST_TICK_MS = 1000 };
enum { REST_PER_WORK = 4, LONGEST_REST_MS = 100 };
enum { LEISURE_PER_MACHINE_US = 400, LONGEST_LEISURE_MS = 2000 };

static void store_effect(Cluster *cluster, const Effect *effect, int64_t now_ms)
{
    const char *name = cluster->spec->name;
    Store *store = cluster->daemon->store;

    messenger_hear(cluster->messenger, effect, now_ms);
    if (effect->kind == DO_NOTE) {
        g_autofree char *text = text_line(effect->text, LONGEST_EVENT);

        store_add_event(store, name, now_ms, effect->name, effect->node, text);
        log_info("%s: %s %s: %s", name, effect->node ? effect->node : "-", effect->name, text);
    } else if (effect->kind == DO_PIN_KEY && effect->text) {
        store_put_host_key(store, name, effect->vm_id, effect->text);
        g_hash_table_insert(cluster->host_keys, g_strdup(effect->vm_id), g_strdup(effect->text));
    }
}

void cluster_store_effects(Cluster *cluster, const Pass *pass)
{
    EACH (const Effect, effect, pass->effects)
        store_effect(cluster, effect, pass->now_ms);
}

/* True if there was anything to record. */
static bool record(Cluster *cluster, const Pass *pass)
{
    g_autoptr(GPtrArray) rows = world_changed_rows(cluster->world);
    bool needed = rows->len > 0 || cluster->newly_met->len > 0;

    EACH (const Effect, effect, pass->effects)
        needed |= effect->kind == DO_NOTE || effect->kind == DO_PIN_KEY || effect->kind == DO_TELL;
    if (!needed)
        return false;

    store_begin(cluster->daemon->store);
    EACH (const Row, row, rows)
        store_put_row(cluster->daemon->store, cluster->spec->name, row);
    EACH (const char, machine, cluster->newly_met)
        store_put_host_key(cluster->daemon->store, cluster->spec->name, machine,
                           g_hash_table_lookup(cluster->host_keys, machine));
    cluster_store_effects(cluster, pass);
    daemon_commit(cluster->daemon);
    g_ptr_array_set_size(cluster->newly_met, 0);
    world_mark_saved(cluster->world, rows);
    return true;
}

Pass *cluster_begin(Cluster *cluster)
{
    return pass_new(cluster->world, daemon_now_ms());
}

/* True if it changed anything. */
static bool commit(Cluster *cluster, Pass *pass)
{
    bool changed = record(cluster, pass);

    EACH (const Effect, effect, pass->effects)
        act(cluster, effect);
    pass_free(pass);
    return changed;
}

void cluster_commit(Cluster *cluster, Pass *pass)
{
    if (commit(cluster, pass))
        cluster_wake(cluster);
}

void cluster_save(Cluster *cluster, const char *kind, const char *text)
{
    Pass *pass = cluster_begin(cluster);

    if (kind)
        pass_note(pass, kind, NULL, "%s", text);
    cluster_commit(cluster, pass);
}

bool cluster_is_resting(const Cluster *cluster)
{
    return cluster->world->estate && !cluster->world->estate->built;
}

static bool is_routine(const Pass *pass)
{
    EACH (const Effect, effect, pass->effects) {
        if (effect->kind != DO_CHECK_UP)
            return false;
    }
    return !world_is_busy(pass->world) && pass->world->casualties->len == 0;
}

static void decide(Cluster *cluster)
{
    Pass *pass = cluster_begin(cluster);
    int64_t began_us = g_get_monotonic_time();

    EACH (const SetWatch, watch, cluster->watches) {
        SetView *set = watch->view;

        set->can_write =
            set->update && !watch->held && azure_write_delay_ms(cluster->azure, set->id) == 0;
    }
    pass_run(pass);
    cluster->decided_us = g_get_monotonic_time();
    cluster->work_us = cluster->decided_us - began_us;
    if (!is_routine(pass))
        cluster_commit(cluster, pass);
    else if (commit(cluster, pass))
        cluster_nudge(cluster);
}

/* Every pass reads every machine, so a large cluster with nothing under way has fewer of them. */
static int64_t leisure_ms(const World *world)
{
    return MIN(world->machines->len * LEISURE_PER_MACHINE_US / 1000, LONGEST_LEISURE_MS);
}

static void on_alarm(void *arg)
{
    Cluster *cluster = arg;
    World *world = cluster->world;
    int64_t quickest_ms = MIN(world->timing.slurm_poll_ms, world->timing.guest_poll_ms) / 2;

    alarm_within(cluster->alarm, world_is_busy(world)
                                     ? CLAMP(quickest_ms, SHORTEST_TICK_MS, LONGEST_TICK_MS)
                                     : MAX(leisure_ms(world), LONGEST_TICK_MS));
    if (daemon_now_ms() - cluster->survey_ms >= SURVEY_KEEPS_MS)
        g_clear_pointer(&cluster->survey, g_hash_table_unref);
    if (!cluster->doubt) {
        cost_tick(cluster);
        builder_tick(cluster);
        heads_tick(cluster);
    }
    kits_tend(cluster);
    owner_watch(cluster);
    if (!cluster->passive && !cluster_is_resting(cluster))
        decide(cluster);
    else if (cluster->newly_met->len > 0)
        cluster_save(cluster, NULL, NULL);
    if (!cluster_is_resting(cluster))
        observe(cluster);
}

static void wake_after_rest(Cluster *cluster, int64_t rest_ms)
{
    if (cluster->closing)
        return;
    cluster->revision = ++cluster->daemon->revision;
    alarm_within(cluster->alarm, rest_ms - (g_get_monotonic_time() - cluster->decided_us) / 1000);
    tasks_wake(cluster->daemon->tasks);
}

/* Each of a large cluster's many answers wakes the loop, so passes leave time for other work. */
void cluster_wake(Cluster *cluster)
{
    wake_after_rest(cluster, MIN(REST_PER_WORK * cluster->work_us / 1000, LONGEST_REST_MS));
}

void cluster_nudge(Cluster *cluster)
{
    if (world_is_busy(cluster->world))
        cluster_wake(cluster);
    else
        wake_after_rest(cluster, leisure_ms(cluster->world));
}

void cluster_meet_host(Cluster *cluster, const char *machine, const char *key)
{
    if (!key || g_hash_table_contains(cluster->host_keys, machine))
        return;
    g_hash_table_insert(cluster->host_keys, g_strdup(machine), g_strdup(key));
    if (cluster->trial)
        return;
    g_ptr_array_add(cluster->newly_met, g_strdup(machine));
    cluster_wake(cluster);
}

SetWatch *cluster_watch(const Cluster *cluster, const char *set_id)
{
    EACH (SetWatch, watch, cluster->watches) {
        if (set_has_id(watch->view, set_id))
            return watch;
    }
    return NULL;
}

char *cluster_key_path(const Daemon *daemon, const char *name)
{
    return g_build_filename(daemon->home, "keys", name, NULL);
}

void cluster_find_scheduler(Cluster *cluster)
{
    g_autoptr(GArray) heads = estate_heads(cluster->world->estate);
    const Head *first = heads->len > 0 ? &g_array_index(heads, Head, 0) : NULL;

    /* Between two VMs the address stays, as it belongs to the interface. */
    if (first && first->scheduler && first->address &&
        !text_equal(first->address, cluster->spec->scheduler_host))
        text_set(&cluster->spec->scheduler_host, first->address);
}

/* Brings the world into line with the spec. */
static void lay_out(Cluster *cluster)
{
    const Spec *spec = cluster->spec;
    World *world = cluster->world;

    world->timing = spec->timing;
    world->policy = spec->repair;
    for (unsigned i = cluster->watches->len; i-- > 0;) {
        SetView *view = ((SetWatch *)cluster->watches->pdata[i])->view;

        if (!spec_pool(spec, view->pool)) {
            g_ptr_array_remove_index(cluster->watches, i);
            g_ptr_array_remove(world->sets, view);
        }
    }
    EACH (const PoolSpec, pool, spec->pools) {
        for (char **id = pool->scale_sets; *id; id++) {
            SetWatch *watch = cluster_watch(cluster, *id);

            if (!watch) {
                watch = g_new0(SetWatch, 1);
                watch->cluster = cluster;
                watch->view = world_add_set(world, *id, pool->name, pool->partition);
                g_ptr_array_add(cluster->watches, watch);
            }
            watch->view->budget = pool->max_unavailable;
            if (pool->managed)
                world_scale_set(watch->view, &pool->managed->scale);
        }
    }
}

static char *hash_of(const json_t *definition)
{
    g_autofree char *text = json_format(definition, false);

    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static SshSettings ssh_settings(const Spec *spec)
{
    return (SshSettings){spec->ssh.user, spec->ssh.key_file, spec->ssh.port, spec->ssh.jump_host,
                         spec->ssh.fan_out};
}

/* What is undelivered is in the store, where the new one finds it. */
static void reopen_messenger(Cluster *cluster)
{
    g_autoptr(Error) err = NULL;
    Messenger *messenger = messenger_open(cluster->daemon, cluster->spec, cluster->world, &err);

    if (!messenger) {
        log_warning("%s: its webhooks stay as they were: %s", cluster->spec->name, err->cause);
        return;
    }
    messenger_close(cluster->messenger);
    cluster->messenger = messenger;
}

static bool differ_in(const json_t *a, const json_t *b, const char *section)
{
    return json_at(a, section) ? !json_equal(json_at(a, section), json_at(b, section))
                               : json_at(b, section) != NULL;
}

/* Everything that has taken settings from the spec is brought into line with it here. */
static void follow_spec(Cluster *cluster, const json_t *past_definition)
{
    SshSettings ssh = ssh_settings(cluster->spec);

    lay_out(cluster);
    ssh_set(cluster->ssh, &ssh);
    if (differ_in(cluster->definition, past_definition, "azure"))
        azure_follow_access(cluster->azure);
    if (differ_in(cluster->definition, past_definition, "notify"))
        reopen_messenger(cluster);
}

void cluster_redefine(Cluster *cluster, json_t *definition, Spec *spec)
{
    Spec past = *cluster->spec;
    g_autoptr(json_t) past_definition = g_steal_pointer(&cluster->definition);

    text_set(&spec->ssh.key_file, past.ssh.key_file);
    text_set(&spec->scheduler_host, past.scheduler_host);
    *cluster->spec = *spec;
    *spec = past;
    g_ptr_array_add(cluster->past_specs, spec);
    cluster->definition = json_incref(definition);
    g_free(cluster->spec_hash);
    cluster->spec_hash = hash_of(definition);
    follow_spec(cluster, past_definition);
    cluster_wake(cluster);
}

/* Takes the spec. */
static Cluster *cluster_new(Daemon *daemon, Spec *spec)
{
    Cluster *cluster = g_new0(Cluster, 1);
    SshSettings ssh = ssh_settings(spec);

    cluster->daemon = daemon;
    cluster->spec = spec;
    cluster->past_specs = g_ptr_array_new_with_free_func((GDestroyNotify)spec_free);
    cluster->world = world_new();
    cluster->world->owner_makes_vms = spec->cyclecloud.cluster != NULL;
    cluster->world->own_boot_id = g_strdup(daemon->boot_id);
    cluster->azure = azure_new(daemon->loop, &spec->azure);
    cluster->ssh = ssh_new(daemon->loop, &ssh, daemon->ssh_directory);
    cluster->host_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    cluster->newly_met = g_ptr_array_new_with_free_func(g_free);
    cluster->alarm = alarm_new(daemon->loop, on_alarm, cluster);
    cluster->watches = g_ptr_array_new_with_free_func(g_free);
    lay_out(cluster);
    return cluster;
}

/* Takes up whatever the store has under its name. */
static bool resume(Cluster *cluster, Error **err)
{
    Daemon *daemon = cluster->daemon;
    const Spec *spec = cluster->spec;

    if (!store_load_host_keys(daemon->store, spec->name, cluster->host_keys, err))
        return false;
    if (!cluster->trial &&
        (!store_load_world(daemon->store, spec->name, cluster->world, err) ||
         !(cluster->cost = cost_open(cluster, err)) ||
         !(cluster->messenger = messenger_open(daemon, spec, cluster->world, err))))
        return false;
    if (!cluster->trial &&
        !store_value(daemon->store, spec->name, STORE_DOUBT, &cluster->doubt, err))
        return false;
    cluster->passive |= cluster->doubt != NULL;
    if (spec->managed && !cluster->world->estate) {
        error_set(err, ERR_FAILED, "Run `pitcrew restore` with the latest backup.",
                  "the record of cluster %s is incomplete", spec->name);
        return false;
    }
    if (spec->managed)
        cluster_find_scheduler(cluster);
    cluster_wake(cluster);
    if (!(cluster->spool = spool_open(cluster, err)))
        return false;
    cluster->kits = kits_open(cluster);
    return true;
}

Cluster *cluster_open(Daemon *daemon, const char *text, const char *path, bool trial, Error **err)
{
    g_autoptr(Spec) spec = spec_parse(text, path, err);

    if (spec && spec->managed)
        error_set(err, ERR_INVALID, "Use `pitcrew cluster create`.",
                  "%s describes a cluster to make, not one to adopt", path);
    if (!spec || spec->managed)
        return NULL;

    g_autoptr(Cluster) cluster = cluster_new(daemon, g_steal_pointer(&spec));

    cluster->spec_hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    cluster->trial = cluster->passive = trial;
    return resume(cluster, err) ? g_steal_pointer(&cluster) : NULL;
}

Cluster *cluster_open_managed(Daemon *daemon, const char *name, int version, Error **err)
{
    g_autoptr(json_t) definition = store_definition(daemon->store, name, version, err);
    Spec *spec = definition ? definition_spec(definition, err) : NULL;
    g_autofree char *key_path = cluster_key_path(daemon, name);

    if (!spec)
        return NULL;
    text_set(&spec->ssh.key_file, key_path);

    g_autoptr(Cluster) cluster = cluster_new(daemon, spec);

    cluster->spec_hash = hash_of(definition);
    cluster->definition = g_steal_pointer(&definition);
    cluster->version = version;
    cluster->builder = builder_new();
    return resume(cluster, err) ? g_steal_pointer(&cluster) : NULL;
}

void cluster_close(Cluster *cluster)
{
    if (!cluster)
        return;
    cluster->closing = true;
    ssh_free(cluster->ssh);
    kits_close(cluster->kits);
    spool_close(cluster->spool);
    azure_free(cluster->azure);
    messenger_close(cluster->messenger);
    cost_close(cluster->cost);
    alarm_free(cluster->alarm);
    job_inquiry_free(cluster->next_inquiry);
    error_free(cluster->jobs_error);
    slurm_exchange_free(cluster->unsent);
    g_clear_pointer(&cluster->survey, g_hash_table_unref);
    g_free(cluster->survey_plan);
    g_free(cluster->doubt);
    g_ptr_array_unref(cluster->watches);
    g_ptr_array_unref(cluster->newly_met);
    g_hash_table_unref(cluster->host_keys);
    world_free(cluster->world);
    g_free(cluster->spec_hash);
    builder_free(cluster->builder);
    json_decref(cluster->definition);
    g_ptr_array_unref(cluster->past_specs);
    spec_free(cluster->spec);
    g_free(cluster);
}

void cluster_await_users(Cluster *cluster, int but)
{
    cluster->leaving = true;
    tasks_wake(cluster->daemon->tasks);
    while (cluster->users > but)
        task_wait();
}
