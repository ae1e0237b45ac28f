/* Who may log in. The daemon's own account and key are no part of this, so nothing here can lock
 * it out. */
#include "daemon/api_configure.h"

#include "common/each.h"
#include "common/text.h"
#include "daemon/amend.h"
#include "daemon/kit_parts.h"
#include "ssh/key.h"

static json_t *describe_keys(char *const *keys)
{
    json_t *list = json_array();

    for (; keys && *keys; keys++) {
        g_autofree char *fingerprint = key_fingerprint(*keys);

        json_array_append_new(list, json_pack("{ss ss ss}", "fingerprint", fingerprint, "comment",
                                              key_comment(*keys), "key", *keys));
    }
    return list;
}

static bool has_key(const json_t *described, const json_t *key)
{
    JSON_EACH (each, described) {
        if (json_equal(json_at(each, "fingerprint"), json_at(key, "fingerprint")))
            return true;
    }
    return false;
}

static void tell_missing(json_t *changes, const char *verb, char *const *keys, char *const *from)
{
    g_autoptr(json_t) these = describe_keys(keys), those = describe_keys(from);

    JSON_EACH (key, these) {
        const char *comment = json_text_at(key, "comment");

        if (!has_key(those, key))
            json_append_textf(changes, "%s the key %s%s%s.", verb, json_text_at(key, "fingerprint"),
                              *comment ? " " : "", comment);
    }
}

static void tell_keys(json_t *changes, char *const *before, char *const *after)
{
    tell_missing(changes, "Let in", after, before);
    tell_missing(changes, "Shut out", before, after);
}

/* Each once, however many of somebody's files had it. */
static json_t *keys_given(const Request *request, Error **err)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) keys = json_array();

    JSON_EACH (key, json_at(request->input, "public_keys")) {
        if (g_hash_table_add(seen, key_fingerprint(json_string_value(key))))
            json_array_append(keys, key);
    }
    if (json_array_size(keys) > 0)
        return g_steal_pointer(&keys);
    error_set(err, ERR_INVALID, "Give at least one public key.",
              "without a key nobody could log in to that account");
    return NULL;
}

json_t *api_keys(Request *request, Error **err)
{
    const ManagedSpec *managed = request->cluster->spec->managed;

    if (!configure_is_ours(request, err))
        return NULL;
    return json_pack("{ss so}", "account", managed->admin, "public_keys",
                     describe_keys(managed->admin_keys));
}

json_t *api_keys_set(Request *request, Error **err)
{
    g_autoptr(json_t) definition = amend_begin(request->cluster);
    json_t *keys = keys_given(request, err);

    if (!keys)
        return NULL;
    definition_set(definition, "admin.keys", keys);

    g_autoptr(Spec) spec = definition_spec(definition, err);

    if (!spec)
        return NULL;

    json_t *changes = json_array();

    tell_keys(changes, request->cluster->spec->managed->admin_keys, spec->managed->admin_keys);
    if (json_array_size(changes) > 0)
        json_append_textf(
            changes,
            "Change admin in the cluster file too, or its next apply brings the old keys back.");
    return configure_amend(request, definition, changes, "replaced the administrators' keys", err);
}

static const UserSpec *find_user(const Spec *spec, const char *name)
{
    EACH (const UserSpec, user, spec->managed->users) {
        if (text_equal(user->name, name))
            return user;
    }
    return NULL;
}

json_t *api_users(Request *request, Error **err)
{
    const Spec *spec = request->cluster->spec;
    g_autoptr(json_t) uids =
        configure_is_ours(request, err) ? kit_choose_uids(request->daemon, spec, err) : NULL;
    const char *name = NULL;
    json_t *uid = NULL;

    if (!uids)
        return NULL;

    json_t *users = json_array();

    json_object_del(uids, spec->managed->admin);
    json_object_foreach (uids, name, uid) {
        const UserSpec *user = find_user(spec, name);
        bool active = user && !user->revoked;

        json_array_append_new(users,
                              json_pack("{ss sO so sb sb so}", "name", name, "uid", uid, "home",
                                        json_textf("%s/%s", spec->managed->homes, name), "revoked",
                                        !active, "sudo", active && user->sudo, "public_keys",
                                        describe_keys(active ? user->keys : NULL)));
    }
    return json_pack("{so}", "users", users);
}

/* By hand, since a name may have the dots that divide a path. */
static json_t *entry_for(json_t *definition, const char *name)
{
    if (!json_at(definition, "users"))
        json_object_set_new(definition, "users", json_array());
    JSON_EACH (entry, json_at(definition, "users")) {
        if (text_equal(json_text_at(entry, "name"), name))
            return entry;
    }
    json_t *entry = json_pack("{ss}", "name", name);

    json_array_append_new(json_at(definition, "users"), entry);
    return entry;
}

static void tell_user(json_t *changes, const Spec *spec, const UserSpec *before,
                      const UserSpec *after, int64_t uid)
{
    bool was_active = before && !before->revoked;

    if (!was_active)
        json_append_textf(changes, "%s %s, with the UID %d and the home %s/%s.",
                          before ? "Reinstate" : "Add", after->name, (int)uid, spec->managed->homes,
                          after->name);
    if (after->sudo != (was_active && before->sudo))
        json_append_textf(changes,
                          after->sudo ? "Give %s sudo on every machine." : "Take sudo from %s.",
                          after->name);
    tell_keys(changes, was_active ? before->keys : NULL, after->keys);
}

/* The cluster as it would be with the request's user. */
typedef struct {
    json_t *definition, *uids;
    Spec *spec;
    const UserSpec *user;
} Enrolment;

static void enrolment_clear(Enrolment *enrolment)
{
    json_decref(enrolment->definition);
    json_decref(enrolment->uids);
    spec_free(enrolment->spec);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Enrolment, enrolment_clear)

static bool enrol(const Request *request, Enrolment *result, Error **err)
{
    const char *name = json_text_at(request->input, "name");
    json_t *keys = keys_given(request, err), *wanted_uid = json_at(request->input, "uid");

    if (!keys)
        return false;
    result->definition = amend_begin(request->cluster);

    json_t *entry = entry_for(result->definition, name ? name : "");

    json_object_set_new(entry, "keys", keys);
    json_object_del(entry, "revoked");
    json_object_del(entry, "sudo");
    if (json_bool_at(request->input, "sudo"))
        json_object_set_new(entry, "sudo", json_true());
    if (wanted_uid)
        json_object_set(entry, "uid", wanted_uid);
    if (!(result->spec = definition_spec(result->definition, err)) ||
        !(result->uids = kit_choose_uids(request->daemon, result->spec, err)))
        return false;
    if (!(result->user = find_user(result->spec, name)))
        error_set(err, ERR_INVALID, NULL, "\"%.40s\" cannot be a user's name", name);
    return result->user != NULL;
}

json_t *api_user_add(Request *request, Error **err)
{
    g_auto(Enrolment) trial = {0};
    g_auto(Enrolment) final = {0};

    /* Twice, since other requests may change the cluster while the scheduler is asked. */
    if (!enrol(request, &trial, err) || !kit_vet_people(request->cluster->kits, trial.uids, err) ||
        !enrol(request, &final, err))
        return NULL;

    const char *name = final.user->name;
    const UserSpec *before = find_user(request->cluster->spec, name);
    g_autofree char *why = g_strdup_printf("%s user %s", before ? "changed" : "added", name);
    json_t *changes = json_array(), *uid = json_object_get(final.uids, name);

    if (!before)
        json_object_set(entry_for(final.definition, name), "uid", uid);
    tell_user(changes, final.spec, before, final.user, json_integer_value(uid));
    return configure_amend(request, final.definition, changes, why, err);
}

static void tell_of_jobs(json_t *changes, const World *world, const char *name)
{
    int count = 0;

    EACH (const Job, job, world->slurm ? world->slurm->jobs : NULL)
        count += text_equal(job->user, name);
    if (count > 0)
        json_append_textf(changes,
                          "Leave %d running job%s alone; `scancel --user %s` would end that.",
                          count, count == 1 ? "" : "s", name);
}

json_t *api_user_revoke(Request *request, Error **err)
{
    const Spec *spec = request->cluster->spec;
    const char *name = json_text_at(request->input, "name");
    const UserSpec *user = find_user(spec, name);

    if (!user) {
        error_set(err, ERR_INVALID,
                  text_equal(name, spec->managed->admin)
                      ? "That is the administrators' account: use `pitcrew keys set`."
                      : "`pitcrew user list` shows them.",
                  "there is no login user named \"%.40s\"", name ? name : "");
        return NULL;
    }
    g_autoptr(json_t) definition = amend_begin(request->cluster);
    g_autofree char *why = g_strconcat("revoked user ", name, NULL);
    json_t *changes = json_array();

    json_object_set_new(entry_for(definition, name), "revoked", json_true());
    if (!user->revoked) {
        json_append_textf(changes, "Shut %s out of every machine. Keep %s/%s and the UID.", name,
                          spec->managed->homes, name);
        tell_of_jobs(changes, request->cluster->world, name);
    }
    return configure_amend(request, definition, changes, why, err);
}
