/* What is settled once for a cluster: its munge key, its people's UIDs and its projects' versions.
 */
#include "daemon/kit_parts.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/each.h"
#include "common/text.h"
#include "daemon/standby.h"
#include "project/locker.h"
#include "slurm/conf.h"

#define PINS "projects"

enum { MUNGE_KEY_BYTES = 128, FIRST_UID = 20000, UID_COUNT = 40000 };

json_t *kit_recall(Daemon *daemon, const char *cluster, const char *key)
{
    g_autofree char *text = NULL;
    g_autoptr(Error) err = NULL;

    /* To go on as if nothing were stored would choose everything anew. */
    if (!store_value(daemon->store, cluster, key, &text, &err))
        standby_enter(daemon, err);
    return text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
}

void kit_remember(Daemon *daemon, const char *cluster, const char *key, const json_t *value)
{
    g_autoptr(json_t) stored = kit_recall(daemon, cluster, key);

    if (json_equal(stored, value))
        return;

    g_autofree char *text = json_format(value, false);

    store_begin(daemon->store);
    store_put_value(daemon->store, cluster, key, text);
    daemon_commit(daemon);
}

static char *munge_key_path(const Daemon *daemon, const char *cluster)
{
    return g_strconcat(daemon->home, "/munge/", cluster, ".key", NULL);
}

static bool make_munge_key(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path), *draft = g_strconcat(path, ".new", NULL);
    char key[MUNGE_KEY_BYTES];
    int fd = g_mkdir_with_parents(folder, 0700) == 0
                 ? open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
                 : -1;
    bool made = fd >= 0 && getrandom(key, sizeof key, 0) == sizeof key &&
                write(fd, key, sizeof key) == sizeof key && fsync(fd) == 0 &&
                g_rename(draft, path) == 0 && syncfs(fd) == 0;

    if (fd >= 0)
        close(fd);
    return made;
}

/* Another key would cut the running machines off from the controller, so one that was lost is never
 * replaced. */
char *kit_munge_key(Daemon *daemon, const char *cluster, Error **err)
{
    g_autofree char *path = munge_key_path(daemon, cluster), *key = NULL;
    g_autoptr(json_t) in_use = kit_recall(daemon, cluster, KIT_ACCEPTED);
    gsize length = 0;

    if ((in_use || g_file_test(path, G_FILE_TEST_EXISTS) || make_munge_key(path)) &&
        g_file_get_contents(path, &key, &length, NULL))
        return g_base64_encode((guchar *)key, length);
    error_set(err, ERR_FAILED,
              in_use ? "Copy /etc/munge/munge.key there from the scheduler." : NULL,
              "cannot keep the cluster's munge key in %s: %s", path, g_strerror(errno));
    return NULL;
}

void kits_forget(Daemon *daemon, const char *cluster_name)
{
    g_autofree char *path = munge_key_path(daemon, cluster_name);

    g_unlink(path);
}

static const char *holder_of(json_t *uids, int64_t wanted)
{
    const char *name = NULL;
    json_t *uid = NULL;

    json_object_foreach (uids, name, uid) {
        if (json_integer_value(uid) == wanted)
            return name;
    }
    return NULL;
}

static bool is_reserved(int uid)
{
    return uid == DAEMON_UID || uid == SLURM_UID || uid == MUNGE_UID || uid == NOBODY_UID;
}

static bool claim_uid(json_t *uids, const UserSpec *user, Error **err)
{
    int64_t had = json_integer_value(json_object_get(uids, user->name));
    const char *holder = holder_of(uids, user->uid);

    if (had && had != user->uid)
        error_set(err, ERR_INVALID, "Leave the UID out, or give the person another name.",
                  "%s has the UID %d, which their files bear, so it cannot become %d", user->name,
                  (int)had, user->uid);
    else if (is_reserved(user->uid))
        error_set(err, ERR_INVALID, "Choose another, or leave it out.",
                  "%s cannot have the UID %d, which every machine has given to Pitcrew, Slurm, "
                  "munge or nobody",
                  user->name, user->uid);
    else if (!had && holder)
        error_set(err, ERR_INVALID, "Choose another, or leave it out.",
                  "the UID %d has been given to %s, so %s would own their files", user->uid, holder,
                  user->name);
    else
        return json_object_set_new(uids, user->name, json_integer(user->uid)) == 0;
    return false;
}

/* It follows from the name unless that one is taken, so clusters that share homes mostly agree. */
static void choose_uid(json_t *uids, const char *name)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);

    digest[8] = '\0';
    for (uint64_t n = g_ascii_strtoull(digest, NULL, 16) % UID_COUNT; !json_object_get(uids, name);
         n++) {
        if (!holder_of(uids, FIRST_UID + (int64_t)n))
            json_object_set_new(uids, name, json_integer(FIRST_UID + (int64_t)n));
    }
}

json_t *kit_choose_uids(Daemon *daemon, const Spec *spec, Error **err)
{
    g_autoptr(json_t) uids = kit_recall(daemon, spec->name, KIT_UIDS);

    uids = uids ? uids : json_object();
    EACH (const UserSpec, user, spec->managed->users) {
        if (user->uid && !claim_uid(uids, user, err))
            return NULL;
    }
    choose_uid(uids, spec->managed->admin);
    EACH (const UserSpec, user, spec->managed->users)
        choose_uid(uids, user->name);
    return g_steal_pointer(&uids);
}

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
