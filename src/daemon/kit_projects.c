/* Uploading a cluster's projects and pinning their versions, before its definition is stored. */
#include "daemon/kit_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "project/locker.h"
#include "slurm/conf.h"

#define PINS "projects"

/* A folder begins with "/", and no name does. */
static const char *pin_key(const ProjectRef *ref)
{
    return ref->folder ? ref->folder : ref->name;
}

json_t *kit_project(Daemon *daemon, const char *cluster, const ProjectRef *ref, Error **err)
{
    g_autoptr(json_t) pins = ref->version ? NULL : kit_recall(daemon, cluster, PINS);
    const json_t *pin = json_object_get(pins, pin_key(ref));

    if (ref->version)
        return locker_find(daemon->home, ref->name, ref->version, err);
    if (pin)
        return locker_find(daemon->home, json_text_at(pin, "name"), json_text_at(pin, "version"),
                           err);
    error_set(err, ERR_FAILED, "Apply the cluster's file again.",
              "no version of the project %s was settled on", pin_key(ref));
    return NULL;
}

static void breathe(void *daemon)
{
    tasks_wake(((Daemon *)daemon)->tasks);
    task_wait();
}

json_t *kits_upload(Daemon *daemon, const char *folder, const char *who, bool dry_run, Error **err)
{
    g_autoptr(Project) project = project_read(folder, err);
    json_t *record = project ? locker_upload(daemon->home, project,
                                             &(Upload){who, dry_run, breathe, daemon}, err)
                             : NULL;

    if (record)
        json_object_set_new(record, "warnings", json_strv(project->warnings));
    return record;
}

typedef struct {
    Daemon *daemon;
    const Spec *spec;
    bool dry_run;
    json_t *changes, *pins, *uploads;
} Preparation;

static json_t *find_project(Preparation *work, const ProjectRef *ref, Error **err)
{
    json_t *record = ref->folder ? json_object_get(work->uploads, ref->folder) : NULL;

    if (!ref->folder)
        return locker_find(work->daemon->home, ref->name, ref->version, err);
    if (record)
        return json_incref(record);
    if (!(record = kits_upload(work->daemon, ref->folder, work->spec->name, work->dry_run, err)))
        return NULL;
    json_object_set(work->uploads, ref->folder, record);
    if (text_equal(json_text_at(record, "outcome"), "unchanged"))
        return record;
    json_append_textf(work->changes, "Upload %s as version %s of the project %s.", ref->folder,
                      json_text_at(record, "version"), json_text_at(record, "name"));
    JSON_EACH (warning, json_at(record, "warnings"))
        json_array_append(work->changes, warning);
    return record;
}

static bool settle_project(Preparation *work, const ProjectRef *ref, Error **err)
{
    g_autoptr(json_t) record = find_project(work, ref, err);
    g_auto(GStrv) specs = json_strv_at(record, "specs");
    g_autofree char *known = g_strjoinv(", ", specs);
    const char *name = json_text_at(record, "name"), *version = json_text_at(record, "version");
    const char *pinned = json_text_at(json_object_get(work->pins, pin_key(ref)), "version");

    if (!record)
        return false;
    if (!text_listed(specs, ref->spec)) {
        error_set(err, ERR_INVALID, "Name one of those as `spec`.",
                  "version %s of the project %s has no spec %s, only %s", version, name, ref->spec,
                  known);
        return false;
    }
    if (!ref->version && pinned && !text_equal(pinned, version))
        json_append_textf(work->changes, "Move the project %s from version %s to %s.", name, pinned,
                          version);
    if (!ref->version)
        json_object_set_new(work->pins, pin_key(ref),
                            json_pack("{ss ss}", "name", name, "version", version));
    return work->dry_run || locker_mark_used(work->daemon->home, name, version, err);
}

static bool settle_recipe(Preparation *work, const Recipe *recipe, Error **err)
{
    EACH (const ProjectRef, ref, recipe->projects) {
        if (!settle_project(work, ref, err))
            return false;
    }
    return true;
}

bool kits_prepare(Daemon *daemon, const Spec *spec, bool dry_run, json_t *changes, Error **err)
{
    const ManagedSpec *managed = spec->managed;

    if (!managed)
        return true;

    Cluster *running = daemon_cluster(daemon, spec->name);
    g_autoptr(json_t) uids = kit_choose_uids(daemon, spec, err);
    g_autoptr(json_t) pins = kit_recall(daemon, spec->name, PINS);
    g_autoptr(json_t) uploads = json_object();

    pins = pins ? pins : json_object();

    Preparation work = {daemon, spec, dry_run, changes, pins, uploads};

    if (!uids || !conf_check(&managed->slurm, err) ||
        (running &&
         (!kit_vet_people(running->kits, uids, err) || !kit_slurm_try(running->kits, spec, err))) ||
        !settle_recipe(&work, &managed->scheduler, err) ||
        (managed->login_max > 0 && !settle_recipe(&work, &managed->login, err)))
        return false;
    EACH (const PoolSpec, pool, spec->pools) {
        if (!settle_recipe(&work, &pool->managed->recipe, err))
            return false;
    }
    if (!dry_run)
        kit_remember(daemon, spec->name, PINS, pins);
    if (!dry_run && running)
        kit_outdate(running->kits);
    return true;
}
