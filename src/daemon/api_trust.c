/* Accepting a machine's new host key, on a person's word. */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/text.h"
#include "daemon/answer.h"
#include "daemon/heads.h"
#include "daemon/observe.h"
#include "ssh/key.h"

static void on_scanned(const Outcome *outcome G_GNUC_UNUSED, const char *host_key, const Error *err,
                       void *arg)
{
    g_autoptr(Error) failure = error_new(ERR_FAILED, err ? err->remedy : NULL, "%s",
                                         err ? err->cause : "it showed no host key");

    answer_give(arg, g_strdup(host_key), host_key ? NULL : failure);
}

static char *scan_key(Cluster *cluster, const char *host, Error **err)
{
    Answer answer = {0};

    ssh_run(cluster->ssh, &(SshCall){.host = host, .script = "true", .timeout_ms = MINUTE_MS},
            on_scanned, &answer);
    return answer_await(&answer, err);
}

/* The name that its key is pinned by, and its address; both for g_free(). */
static bool find_host(const Cluster *cluster, const char *name, char **pin, char **address,
                      Error **err)
{
    const Spec *spec = cluster->spec;
    const Machine *machine = world_machine_of_node(cluster->world, name);
    bool scheduler = text_equal(name, "scheduler") || text_equal(name, spec->scheduler_host);
    g_autofree char *head_name =
        scheduler ? g_strconcat(spec->name, "-scheduler", NULL) : g_strdup(name);
    Head head = {.vm_id = spec->scheduler_host, .address = spec->scheduler_host};

    if (machine) {
        head = (Head){.vm_id = machine->vm_id, .address = machine->instance->address};
    } else if (spec->managed ? !heads_find(cluster, head_name, &head) : !scheduler) {
        error_set(err, ERR_INVALID, "Give a machine that `pitcrew status` lists, or \"scheduler\".",
                  "there is no machine named %s", name);
        return false;
    }
    if (!head.vm_id || !head.address) {
        error_set(err, ERR_TRANSIENT, "Try again once it is up.", "%s has no address", name);
        return false;
    }
    *pin = g_strdup(head.vm_id);
    *address = g_strdup(head.address);
    return true;
}

/* The key that the host presents now goes into `keys`, under the name that it is pinned by. */
static bool examine_host(const Request *request, const char *name, json_t *keys, json_t *changes,
                         Error **err)
{
    Cluster *cluster = request->cluster;
    g_autofree char *pin = NULL, *address = NULL;

    if (!find_host(cluster, name, &pin, &address, err))
        return false;

    g_autofree char *key = scan_key(cluster, address, err);
    const char *shown = json_string_value(json_object_get(json_at(request->input, "keys"), pin));
    g_autofree char *was = key_fingerprint(g_hash_table_lookup(cluster->host_keys, pin));
    g_autofree char *now = key_fingerprint(key);

    if (!key)
        return false;
    if (shown && !text_equal(shown, key)) {
        error_set(err, ERR_UNSAFE, NULL, "the host key of %s has changed again since it was shown",
                  name);
        return false;
    }
    json_object_set_new(keys, pin, json_text(key));
    if (text_equal(was, now))
        json_append_textf(changes, "%s: its host key %s has not changed.", name, now);
    else
        json_append_textf(changes, "%s: host key %s in place of %s.", name, now, was);
    return true;
}

json_t *api_node_trust(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_auto(GStrv) names = request_nodes(request, err);
    g_autoptr(json_t) changes = json_array();
    g_autoptr(json_t) keys = json_object();
    const char *pin = NULL;
    json_t *key = NULL;

    if (!names)
        return NULL;
    /* Slurm may be out of sight for the very reason that we are here. */
    observe_thoroughly(cluster, NULL);
    for (char **name = names; *name; name++) {
        if (!examine_host(request, *name, keys, changes, err))
            return NULL;
    }
    if (!request->dry_run) {
        Pass *pass = cluster_begin(cluster);

        json_object_foreach (keys, pin, key)
            pass_emit(pass, &(Effect){DO_PIN_KEY, .vm_id = pin, .text = json_string_value(key)});
        JSON_EACH (change, changes)
            pass_note(pass, "trusted", NULL, "on the word of %s, %s", request->who,
                      json_string_value(change));
        cluster_commit(cluster, pass);
    }
    return json_pack("{sO sO}", "changes", changes, "keys", keys);
}
