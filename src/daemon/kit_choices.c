/* What is settled once for a cluster: its munge key and its people's UIDs. */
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
