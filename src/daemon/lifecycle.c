#include "daemon/lifecycle.h"

#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/log.h"
#include "common/process.h"
#include "common/text.h"
#include "core/rollout.h"
#include "daemon/builder.h"
#include "daemon/progress.h"

#define KEYGEN_TIMEOUT_MS (30 * SECOND_MS)

enum { ID_LENGTH = 8 };

static void remove_key(const Daemon *daemon, const char *name)
{
    g_autofree char *path = cluster_key_path(daemon, name);
    g_autofree char *public_path = g_strconcat(path, ".pub", NULL);

    unlink(path);
    unlink(public_path);
}

/* Gives the public half. A key that is there already was left by a crash, and no machine has it. */
static char *make_key(const Daemon *daemon, const char *name, Error **err)
{
    g_autofree char *path = cluster_key_path(daemon, name), *folder = g_path_get_dirname(path);
    g_autofree char *public_path = g_strconcat(path, ".pub", NULL);
    const char *const make[] = {"ssh-keygen", "-q",      "-t", "ed25519", "-N", "",
                                "-C",         "pitcrew", "-f", path,      NULL};
    const char *const flush[] = {"sync", path, folder, daemon->home, NULL};
    const char *const *const steps[] = {make, flush};
    char *key = NULL;

    remove_key(daemon, name);
    g_mkdir_with_parents(folder, 0700);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(Outcome) outcome =
            process_run(&(Command){.argv = steps[i], .timeout_ms = KEYGEN_TIMEOUT_MS});
        g_autofree char *why = outcome->status == 0 ? NULL : outcome_describe(outcome);

        if (why) {
            error_set(err, ERR_FAILED,
                      "See that OpenSSH's client is installed, and the disk has room.",
                      "cannot make the key %s: %s", path, why);
            return NULL;
        }
    }
    if (!g_file_get_contents(public_path, &key, NULL, NULL))
        error_set(err, ERR_FAILED, NULL, "cannot read %s", public_path);
    return key ? g_strchomp(key) : NULL;
}

static void erase_record(Daemon *daemon, const char *name, const char *farewell)
{
    store_begin(daemon->store);
    store_erase_cluster(daemon->store, name);
    if (farewell)
        store_add_event(daemon->store, name, daemon_now_ms(), "deleted", NULL, farewell);
    daemon_commit(daemon);
    remove_key(daemon, name);
    kits_forget(daemon, name);
}

Cluster *lifecycle_begin(Daemon *daemon, const Preflight *preflight, const char *who,
                         const char *path, Error **err)
{
    const char *name = preflight->spec->name;
    g_autoptr(World) namesake = world_new(); /* an adopted one may have left its history */
    char *public_key =
        store_load_world(daemon->store, name, namesake, err) ? make_key(daemon, name, err) : NULL;

    if (!public_key)
        return NULL;

    g_autofree char *random = g_uuid_string_random();
    g_autofree char *why = g_strconcat("created it from ", path, NULL);
    g_autofree char *note = g_strconcat(who, " ", why, NULL);
    Estate *estate = row_new(&ESTATE_ROW, namesake->last_id + 1, 0);

    estate->id = g_strndup(random, ID_LENGTH);
    estate->created_ms = daemon_now_ms();
    estate->public_key = public_key;
    estate->sizes = json_incref(preflight->sizes);
    store_begin(daemon->store);
    store_put_cluster(daemon->store, name, path, "");
    store_add_definition(daemon->store, name, 1, estate->created_ms, who, why,
                         preflight->definition);
    store_put_row(daemon->store, name, &estate->row);
    store_add_event(daemon->store, name, estate->created_ms, "created", NULL, note);
    daemon_commit(daemon);
    row_free(estate);

    Cluster *cluster = cluster_open_managed(daemon, name, 1, err);

    if (cluster)
        g_ptr_array_add(daemon->clusters, cluster);
    else
        erase_record(daemon, name, NULL);
    return cluster;
}

void lifecycle_terminate(Cluster *cluster, const Termination *order)
{
    World *world = cluster->world;
    Estate *estate = world->estate;
    Pass *pass = cluster_begin(cluster);

    estate->deleting |= order->erase;
    text_set(&estate->ended_by, order->who);
    if (estate->state != CLUSTER_TERMINATED) {
        estate->state = CLUSTER_TERMINATING;
        estate->forced |= order->force;
        builder_retry(cluster);
        row_set_json(&estate->upgrades, NULL);
        if (rollout_is_live(world->rollout))
            rollout_cancel(world->rollout, order->who, pass, NULL);
        pass_note(pass, "terminating", NULL, "%s asked for it; %s", order->who,
                  estate->forced ? "running jobs end with their nodes"
                                 : "running jobs may finish first");
    }
    cluster_commit(cluster, pass);
}

static void erase(void *arg)
{
    Cluster *cluster = arg;
    Daemon *daemon = cluster->daemon;
    g_autofree char *name = g_strdup(cluster->spec->name);
    g_autofree char *farewell =
        g_strdup_printf("%s deleted the cluster of this name", cluster->world->estate->ended_by);

    cluster_await_users(cluster, 0);
    g_ptr_array_remove(daemon->clusters, cluster);
    erase_record(daemon, name, farewell);
    log_info("%s: %s", name, farewell);
    tasks_wake(daemon->tasks);
}

void lifecycle_erase(Cluster *cluster)
{
    cluster->leaving = true;
    task_start(cluster->daemon->tasks, erase, cluster);
}

static void add_remainder(json_t *remains, const char *kind, const char *id, bool costs,
                          json_t *note)
{
    const char *name = g_str_has_prefix(id, "/") ? strrchr(id, '/') + 1 : id;

    json_array_append_new(remains, json_pack("{ss ss ss sb so}", "kind", kind, "name", name, "id",
                                             id, "costs", costs, "note", note));
}

static void add_mounts(json_t *remains, const Recipe *recipe, char ***listed)
{
    EACH (const MountSpec, mount, recipe->mounts) {
        g_autofree char *source = g_strconcat(mount->address, ":", mount->export, NULL);

        if (!mount->address || text_listed(*listed, source))
            continue;
        text_append(listed, source);
        add_remainder(remains, "shared storage", source, true,
                      json_textf("the site's own, mounted as %s", mount->path));
    }
}

json_t *lifecycle_remains(const Cluster *cluster)
{
    const ManagedSpec *managed = cluster->spec->managed;
    const char *disk = RESOURCE_KIND_NAMES[RESOURCE_DISK];
    json_t *remains = json_array();
    g_auto(GStrv) listed = NULL;

    JSON_EACH (entry, cluster->world->estate->resources) {
        const char *kind = json_text_at(entry, "kind"), *id = json_text_at(entry, "id");

        if (text_equal(kind, disk))
            add_remainder(remains, kind, id, true,
                          json_textf("%d GB, with Slurm's records and the shared files",
                                     managed->data_disk_gb));
        else if (text_equal(kind, RESOURCE_KIND_NAMES[RESOURCE_GROUP]))
            add_remainder(remains, kind, id, false, json_text("it holds what is kept"));
        else if (json_at(entry, "kept"))
            add_remainder(remains, kind, id, false, json_incref(json_at(entry, "kept")));
    }
    if (managed->data_disk)
        add_remainder(remains, disk, managed->data_disk, true,
                      json_text("the site's own, with Slurm's records and the shared files"));
    add_mounts(remains, &managed->scheduler, &listed);
    add_mounts(remains, &managed->login, &listed);
    EACH (const PoolSpec, pool, cluster->spec->pools)
        add_mounts(remains, &pool->managed->recipe, &listed);
    return remains;
}

json_t *lifecycle_progress(const Cluster *cluster)
{
    const World *world = cluster->world;
    const Estate *estate = world->estate;
    json_t *upgrade = world->rollout ? progress_to_json(world) : NULL;

    json_object_del(upgrade, "nodes");
    return json_pack("{ss ss so so sb sb si so? so so}", "name", cluster->spec->name, "state",
                     CLUSTER_STATE_NAMES[estate->state], "why", json_text(estate->why), "remedy",
                     json_text(estate->remedy), "done", builder_is_done(cluster), "stalled",
                     estate->stalled || estate->state == CLUSTER_FAILED, "version",
                     cluster->version, "upgrade", upgrade, "upgrades",
                     estate->upgrades ? json_incref(estate->upgrades) : json_array(), "remains",
                     estate->state >= CLUSTER_TERMINATING ? lifecycle_remains(cluster)
                                                          : json_array());
}
