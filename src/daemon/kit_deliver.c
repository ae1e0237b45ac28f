/* Sending a kit, and the archives that the machine turns out to lack. */
#include "daemon/kit_parts.h"

#include "common/clock.h"
#include "common/text.h"
#include "project/locker.h"

#define CALL_TIMEOUT_MS (3 * MINUTE_MS)

enum { SLOWEST_BYTES_PER_MS = 1000 };

typedef struct {
    Cluster *cluster;
    char *vm_id, *address, *host_key, *verb;
    bool is_head;
    json_t *kit;
    int64_t serial; /* of the table of hosts in it */
    char **sent;    /* archives */
    DeliveredFn *done;
    void *arg;
} Delivery;

static void finish(Delivery *delivery, const json_t *report, const Error *err)
{
    delivery->done(report, err, delivery->arg);
    g_free(delivery->vm_id);
    g_free(delivery->address);
    g_free(delivery->host_key);
    g_free(delivery->verb);
    json_decref(delivery->kit);
    g_strfreev(delivery->sent);
    g_free(delivery);
}

static void call(Delivery *delivery, const char *words, GBytes *input, int64_t extra_ms,
                 SshFn *done)
{
    g_autofree char *command = g_strconcat("setup ", words, NULL);

    agent_call(delivery->cluster,
               &(Target){delivery->address, delivery->host_key, delivery->is_head},
               &(AgentOrder){command, input, CALL_TIMEOUT_MS + extra_ms}, done, delivery);
}

static void offer(Delivery *delivery);

static void on_stored(const Outcome *outcome, const char *host_key G_GNUC_UNUSED, const Error *err,
                      void *arg)
{
    if (outcome && outcome->status == 0) {
        offer(arg);
        return;
    }
    g_autofree char *why = outcome ? outcome_describe(outcome) : g_strdup(err->cause);
    g_autoptr(Error) failure =
        error_new(ERR_FAILED, NULL, "cannot send a project's archive: %s", why);

    finish(arg, NULL, failure);
}

/* A machine gets only what its own kit names, and each only once. */
static const json_t *project_to_send(const Delivery *delivery, const json_t *report)
{
    g_auto(GStrv) missing = json_strv_at(report, "missing");

    JSON_EACH (project, json_at(delivery->kit, "projects")) {
        const char *hash = json_text_at(project, "archive");

        if (text_listed(missing, hash) && !text_listed(delivery->sent, hash))
            return project;
    }
    return NULL;
}

static void on_offered(const Outcome *outcome, const char *host_key G_GNUC_UNUSED, const Error *err,
                       void *arg)
{
    Delivery *delivery = arg;
    g_autoptr(Error) failure = error_copy(err);
    g_autoptr(json_t) report = outcome ? agent_reply(outcome, &failure) : NULL;
    bool only_looks = text_equal(delivery->verb, "drift");
    const json_t *project = only_looks ? NULL : project_to_send(delivery, report);
    const char *hash = json_text_at(project, "archive");
    g_autoptr(GBytes) archive = project
                                    ? locker_archive(delivery->cluster->daemon->home,
                                                     json_text_at(project, "name"), hash, &failure)
                                    : NULL;

    if (!archive) {
        KitHost *host = kit_host(delivery->cluster->kits, delivery->vm_id);

        /* Whatever it said before this run began no longer holds. */
        if (host && !failure && !only_looks) {
            host->state = SETUP_RUNNING;
            host->hosts_serial = MIN(host->hosts_serial, delivery->serial);
            host->asked_ms = daemon_now_ms();
        }
        finish(delivery, failure ? NULL : report, failure);
        return;
    }
    g_autofree char *words = g_strconcat("store ", hash, NULL);

    text_append(&delivery->sent, hash);
    call(delivery, words, archive, (int64_t)g_bytes_get_size(archive) / SLOWEST_BYTES_PER_MS,
         on_stored);
}

/* The kit is taken anew each time: an archive may have been long on its way. */
static void offer(Delivery *delivery)
{
    const Cluster *cluster = delivery->cluster;
    const KitHost *host = kit_host(cluster->kits, delivery->vm_id);
    json_t *kit = host ? kit_for(cluster->kits, host) : NULL;

    if (kit) {
        row_set_json(&delivery->kit, kit);
        delivery->serial = cluster->kits->serial;
    }

    g_autoptr(GBytes) input = agent_input(delivery->kit);

    call(delivery, delivery->verb, input,
         text_equal(delivery->verb, "mend") ? cluster->spec->timing.boot_timeout_ms : 0,
         on_offered);
}

void kit_deliver(Cluster *cluster, const char *vm_id, const Target *target, const char *verb,
                 DeliveredFn *done, void *arg)
{
    Delivery *delivery = g_new(Delivery, 1);

    *delivery = (Delivery){.cluster = cluster,
                           .vm_id = g_strdup(vm_id),
                           .address = g_strdup(target->address),
                           .host_key = g_strdup(target->host_key),
                           .verb = g_strdup(verb),
                           .is_head = target->is_head,
                           .done = done,
                           .arg = arg};
    offer(delivery);
}
