/* What is in a kit.
 *
 * Only the scheduler is given a Slurm configuration that slurmctld has yet to run with. Every other
 * machine gets the last that it accepted, and so has no kit at all until the scheduler is set up.
 */
#include "daemon/kit_parts.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/file.h"
#include "common/text.h"
#include "slurm/conf.h"
#include "slurm/hook_spool.h"

enum { MOST_SECRET_BYTES = 1 << 20 };

/* What every kit is made from. */
typedef struct {
    Kits *kits;
    const Spec *spec;
    const ManagedSpec *managed;
    const char *scheduler_address, *munge_key;
    json_t *users;
} Stock;

static json_t *user_of(const json_t *uids, const UserSpec *user)
{
    return json_pack("{ss sO so sb sb}", "name", user->name, "uid",
                     json_object_get(uids, user->name), "keys",
                     json_strv(user->revoked ? NULL : user->keys), "sudo",
                     user->sudo && !user->revoked, "revoked", user->revoked);
}

/* Those who have been taken out of the definition stay as revoked, so that their files have an
 * owner on new disks too. */
static json_t *users_of(const ManagedSpec *managed, json_t *uids)
{
    g_autoptr(json_t) former = json_copy(uids);
    json_t *users = json_array(), *uid = NULL;
    const char *name = NULL;

    json_array_append_new(
        users,
        user_of(uids, &(UserSpec){managed->admin, .keys = managed->admin_keys, .sudo = true}));
    json_object_del(former, managed->admin);
    EACH (const UserSpec, user, managed->users) {
        json_array_append_new(users, user_of(uids, user));
        json_object_del(former, user->name);
    }
    json_object_foreach (former, name, uid)
        json_array_append_new(users, user_of(uids, &(UserSpec){(char *)name, .revoked = true}));
    return users;
}

static json_t *mount_of(const Stock *stock, const MountSpec *mount, KitRole role)
{
    const char *server = mount->address ? mount->address : stock->scheduler_address;
    bool lustre = mount->type == MOUNT_LUSTRE;

    if (!mount->address && role == KIT_SCHEDULER)
        return json_pack("{ss ss ss}", "path", mount->path, "type", "bind", "source",
                         mount->export);
    return json_pack(
        "{ss ss so ss?}", "path", mount->path, "type", lustre ? "lustre" : "nfs", "source",
        json_textf("%s%s:%s", server, lustre && !strchr(server, '@') ? "@tcp" : "", mount->export),
        "options", mount->options);
}

static json_t *projects_of(const Stock *stock, const Recipe *recipe, Error **err)
{
    g_autoptr(json_t) projects = json_array();

    EACH (const ProjectRef, ref, recipe->projects) {
        g_autoptr(json_t) record =
            kit_project(stock->kits->cluster->daemon, stock->spec->name, ref, err);

        if (!record)
            return NULL;
        json_array_append_new(projects,
                              json_pack("{sO ss sO sO}", "name", json_at(record, "name"), "spec",
                                        ref->spec, "version", json_at(record, "version"), "archive",
                                        json_at(record, "archive")));
    }
    return g_steal_pointer(&projects);
}

static json_t *config_of(const Stock *stock, const Recipe *recipe, const char *template)
{
    json_t *config = json_pack("{ss ss ss}", "cyclecloud.node.template", template,
                               "azure.metadata.compute.vmSize", recipe->size,
                               "azure.metadata.compute.location", stock->managed->location);
    GHashTableIter each;
    void *key = NULL, *value = NULL;

    g_hash_table_iter_init(&each, recipe->config);
    while (g_hash_table_iter_next(&each, &key, &value))
        json_object_set_new(config, key, json_text(value));
    return config;
}

static json_t *slurm_of(const Spec *spec, const json_t *conf)
{
    static const char *const SOURCES[] = {"image", "distribution", "repository", "packages"};
    const SlurmSpec *slurm = &spec->managed->slurm;

    return json_pack("{ss? ss? ss ss? ss? so ss? sb sO}", "bin", spec->slurm_bin, "version",
                     slurm->version, "source", SOURCES[slurm->source], "repository",
                     slurm->repository, "repository_key", slurm->repository_key, "packages",
                     json_strv(slurm->packages), "proxy", slurm->proxy, "containers",
                     slurm->containers, "restart_key", json_at(conf, "restart_key"));
}

static json_t *files_of(const Stock *stock, const json_t *conf, KitRole role)
{
    g_autofree char *spool = spool_folder(stock->spec->name);
    json_t *files = json_array();

    if (role == KIT_SCHEDULER) {
        json_array_append_new(files, json_pack("{ss sb ss ss}", "path", spool, "directory", true,
                                               "mode", "0700", "owner", "slurm"));
        json_array_append_new(files, json_pack("{so ss sb ss ss}", "path",
                                               json_textf("%s/ended", spool), "content", "", "once",
                                               true, "mode", "0600", "owner", "slurm"));
    }
    json_array_append_new(files, json_pack("{ss so sb}", "path", CONF_SITE, "content",
                                           json_text(stock->kits->site_text), "once",
                                           role == KIT_SCHEDULER));
    json_array_extend(files, json_at(conf, "files"));
    return files;
}

static json_t *kit_of(const Stock *stock, KitRole role, const Recipe *recipe, const char *template,
                      Error **err)
{
    const Kits *kits = stock->kits;
    const json_t *conf = role == KIT_SCHEDULER ? kits->wanted : json_at(kits->accepted, "conf");
    json_t *projects = projects_of(stock, recipe, err);

    if (!projects)
        return NULL;

    json_t *mounts = json_array();

    EACH (const MountSpec, mount, recipe->mounts)
        json_array_append_new(mounts, mount_of(stock, mount, role));
    return json_pack("{ss ss? ss ss sb so ss sO so so so sb so}", "cluster", stock->spec->name,
                     "id", kits->cluster->world->estate->id, "role", KIT_ROLE_NAMES[role],
                     "munge_key", stock->munge_key, "cloud_init", recipe->cloud_init != NULL,
                     "mounts", mounts, "homes", stock->managed->homes, "users", stock->users,
                     "files", files_of(stock, conf, role), "slurm", slurm_of(stock->spec, conf),
                     "projects", projects, "test_projects", recipe->test_projects, "config",
                     config_of(stock, recipe, template));
}

static json_t *database_of(const SlurmSpec *slurm, Error **err)
{
    if (slurm->accounting != ACCOUNTING_MYSQL)
        return slurm->accounting == ACCOUNTING_LOCAL ? json_object() : json_null();

    const char *ca_file = slurm->database_ca_file;
    g_autofree char *password =
        file_read_regular(slurm->database_password_file, MOST_SECRET_BYTES, err);
    g_autofree char *ca =
        password && ca_file ? file_read_regular(ca_file, MOST_SECRET_BYTES, err) : NULL;

    if (!password || (ca_file && !ca))
        return NULL;
    return json_pack("{ss si ss ss ss? ss?}", "host", slurm->database_host, "port",
                     slurm->database_port, "user", slurm->database_user, "password",
                     g_strchomp(password), "name", slurm->database_name, "ca", ca);
}

/* Names a kit for its contents. Accepts NULL. */
static json_t *sealed(json_t *kit)
{
    if (!kit)
        return NULL;

    char *text = json_dumps(kit, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    free(text);
    json_object_set_new(kit, "hash", json_stringn(hash, 32));
    return kit;
}

static json_t *scheduler_kit(const Stock *stock, Error **err)
{
    g_autoptr(json_t) database = database_of(&stock->managed->slurm, err);
    json_t *kit = database
                      ? kit_of(stock, KIT_SCHEDULER, &stock->managed->scheduler, "scheduler", err)
                      : NULL;

    json_object_set(kit, "accounting", database);
    return sealed(kit);
}

static bool make_kits(const Stock *stock, json_t *made, Error **err)
{
    const ManagedSpec *managed = stock->managed;

    if (json_object_set_new(made, "scheduler", scheduler_kit(stock, err)) != 0)
        return false;
    if (!stock->kits->accepted || json_bool_at(stock->kits->accepted, "restored"))
        return true;
    if (managed->login_max > 0 &&
        json_object_set_new(made, "login",
                            sealed(kit_of(stock, KIT_LOGIN, &managed->login, "login", err))) != 0)
        return false;
    EACH (const PoolSpec, pool, stock->spec->pools) {
        json_t *kit = kit_of(stock, KIT_COMPUTE, &pool->managed->recipe, pool->name, err);

        if (json_object_set_new(made, pool->name, sealed(kit)) != 0)
            return false;
    }
    return true;
}

static json_t *make_all(Kits *kits, const char *scheduler_address, Error **err)
{
    Daemon *daemon = kits->cluster->daemon;
    const Spec *spec = kits->cluster->spec;
    g_autofree char *munge_key = kit_munge_key(daemon, spec->name, err);
    g_autoptr(json_t) uids = munge_key ? kit_choose_uids(daemon, spec, err) : NULL;
    json_t *conf = uids ? kit_slurm_conf(kits, spec, err) : NULL;

    if (!conf)
        return NULL;
    kit_remember(daemon, spec->name, KIT_UIDS, uids);
    row_set_json(&kits->wanted, conf);

    g_autoptr(json_t) users = users_of(spec->managed, uids);
    g_autoptr(json_t) made = json_object();
    Stock stock = {kits, spec, spec->managed, scheduler_address, munge_key, users};

    return make_kits(&stock, made, err) ? g_steal_pointer(&made) : NULL;
}

void kit_outdate(Kits *kits)
{
    text_set(&kits->made_from, NULL);
    cluster_wake(kits->cluster);
}

/* Now and then regardless, since a password's file may have changed. */
void kit_refresh(Kits *kits)
{
    const Cluster *cluster = kits->cluster;
    const Timing *timing = &cluster->spec->timing;
    const char *address = cluster->spec->scheduler_host;
    g_autofree char *source = address ? g_strconcat(cluster->spec_hash, address, NULL) : NULL;
    int64_t now_ms = clock_now_ms();

    if (!source || kits->hosts->len == 0 ||
        (text_equal(source, kits->made_from) &&
         now_ms - kits->made_ms < (kits->error ? timing->guest_poll_ms : timing->idle_poll_ms)))
        return;
    text_set(&kits->made_from, source);
    kits->made_ms = now_ms;
    kits->making++;
    g_clear_pointer(&kits->error, error_free);

    json_t *made = make_all(kits, address, &kits->error);

    /* Nodes can still boot with the earlier ones. */
    if (made)
        row_set_json(&kits->made, made);
}

static json_t *shared_kit(const Kits *kits, const KitHost *host)
{
    return json_object_get(kits->made,
                           host->role == KIT_COMPUTE ? host->pool : KIT_ROLE_NAMES[host->role]);
}

char *kit_hash(const Kits *kits, const KitHost *host)
{
    const char *hash = json_string_value(json_object_get(shared_kit(kits, host), "hash"));

    return hash ? g_strconcat(hash, "-", host->name, NULL) : NULL;
}

json_t *kit_for(const Kits *kits, const KitHost *host)
{
    json_t *kit = json_copy(shared_kit(kits, host));
    g_autofree char *hash = kit_hash(kits, host);

    if (!kit)
        return NULL;

    json_t *config = json_pack("{ss}", "ipaddress", host->address);

    json_object_update(config, json_at(kit, "config"));
    json_object_set_new(kit, "config", config);
    json_object_set_new(kit, "hash", json_string(hash));
    json_object_set_new(kit, "name", json_string(host->name));
    json_object_set_new(kit, "address", json_string(host->address));
    json_object_set(kit, "slurm_release", kits->release);
    json_object_set(kit, "hosts", kit_table(kits, host));
    return kit;
}
