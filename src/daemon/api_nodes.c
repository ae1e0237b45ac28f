/* What a person can do about one node: let a held one try again, or accept a new host key. */
#include "daemon/api.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/pitstop.h"
#include "daemon/heads.h"
#include "daemon/observe.h"
#include "daemon/plan.h"

static PitStop *held_stop(const World *world, const char *name, Error **err)
{
    EACH (PitStop, stop, world->stops) {
        if (text_equal(stop->node, name) && stop->step == STEP_HELD)
            return stop;
    }
    error_set(err, ERR_UNSAFE, "Pitcrew lifts only its own holds; `pitcrew status` shows them.",
              "node %s is not held", name);
    return NULL;
}

json_t *api_node_resume(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_auto(GStrv) names = request_nodes(request, err);
    g_auto(GStrv) waivers = names ? waivers_read(cluster->spec, request->input, err) : NULL;
    g_autoptr(json_t) changes = json_array();
    g_autoptr(GPtrArray) stops = g_ptr_array_new();

    if (!waivers || !observe_thoroughly(cluster, err))
        return NULL;
    for (char **name = names; *name; name++) {
        PitStop *stop = held_stop(cluster->world, *name, err);
        const Machine *machine = stop ? world_machine(cluster->world, stop->vm_id) : NULL;

        if (!stop)
            return NULL;
        if (text_equal(stop->failed_check, CHECK_PAIR) && !text_listed(waivers, CHECK_PAIR)) {
            error_set(
                err, ERR_UNSAFE,
                "Try `pitcrew upgrade rollback`. Or run such a job yourself, as root in the node's "
                "reservation, and then give --waive " CHECK_PAIR ".",
                "%s failed a job across two nodes, which checks on one node cannot rule out",
                *name);
            return NULL;
        }
        if (text_equal(stop->hold_check, CHECK_GROUP) && !text_listed(waivers, CHECK_GROUP)) {
            error_set(err, ERR_UNSAFE,
                      "Run `pitcrew node check --deep` on it and two healthy nodes, or give "
                      "--waive " CHECK_GROUP ".",
                      "%s failed jobs across nodes, which checks on one node cannot rule out",
                      *name);
            return NULL;
        }
        g_ptr_array_add(stops, stop);
        if (stop->drained && machine && machine->node && !node_is_empty(machine->node))
            json_append_textf(changes, "%s still runs jobs, and will be reopened as it is.", *name);
        else
            json_append_textf(changes,
                              "%s will be checked as it is, on %s, and reopened only if it passes.",
                              *name, image_version(machine ? machine->instance->image : NULL));
    }
    if (!request->dry_run) {
        Pass *pass = cluster_begin(cluster);

        EACH (PitStop, stop, stops) {
            stop->order = ORDER_VERIFY;
            pass_note(pass, "resumed", stop->node, "%s asked for it to be verified again",
                      request->who);
            for (char **check = waivers; *check; check++) {
                text_append(&stop->waivers, *check);
                pass_note(pass, "waived", stop->node, "%s waived the check %s", request->who,
                          *check);
            }
        }
        cluster_commit(cluster, pass);
    }
    return json_pack("{sO so}", "changes", changes, "nodes", json_strv(names));
}

typedef struct {
    Cluster *cluster;
    bool answered;
    char *key;
    Error **err;
} Scan;

static void on_scanned(const Outcome *outcome G_GNUC_UNUSED, const char *host_key, const Error *err,
                       void *arg)
{
    Scan *scan = arg;

    scan->answered = true;
    scan->key = g_strdup(host_key);
    if (!host_key)
        error_set(scan->err, ERR_FAILED, err ? err->remedy : NULL, "%s",
                  err ? err->cause : "it showed no host key");
    cluster_wake(scan->cluster);
}

static char *scan_key(Cluster *cluster, const char *host, Error **err)
{
    Scan scan = {.cluster = cluster, .err = err};

    ssh_run(cluster->ssh, &(SshCall){.host = host, .script = "true", .timeout_ms = 60000},
            on_scanned, &scan);
    while (!scan.answered)
        task_wait();
    return scan.key;
}

/* As `ssh-keygen -l` shows it. */
static char *fingerprint(const char *key)
{
    const char *blank = key ? strchr(key, ' ') : NULL;
    gsize size = 0, digest_size = 32;
    guint8 digest[32];

    if (!blank)
        return g_strdup("none");

    g_autofree guchar *blob = g_base64_decode(blank + 1, &size);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(sum, blob, (gssize)size);
    g_checksum_get_digest(sum, digest, &digest_size);

    g_autofree char *encoded = g_base64_encode(digest, digest_size);

    return g_strdup_printf("SHA256:%.*s", (int)strcspn(encoded, "="), encoded);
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
    g_autofree char *was = fingerprint(g_hash_table_lookup(cluster->host_keys, pin));
    g_autofree char *now = fingerprint(key);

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
