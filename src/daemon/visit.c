#include "daemon/visit.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/health.h"
#include "core/pitstop.h"
#include "daemon/agent_call.h"
#include "daemon/check_request.h"
#include "daemon/kit_parts.h"
#include "daemon/releases.h"

#define VISIT_TIMEOUT_MS (3 * MINUTE_MS)

static const char *pinned_key(const Cluster *cluster, const char *vm_id, unsigned flags)
{
    return flags & WITH_ANY_HOST_KEY ? NULL : g_hash_table_lookup(cluster->host_keys, vm_id);
}

void visit_for_logs(Cluster *cluster, const Machine *machine, unsigned flags, SshFn *done,
                    void *arg)
{
    agent_call(
        cluster, &(Target){machine->instance->address, pinned_key(cluster, machine->vm_id, flags)},
        &(AgentOrder){"logs", NULL, VISIT_TIMEOUT_MS, flags & WITHOUT_INSTALLING}, done, arg);
}

/* By name, since on the daemon's own host the folder may also hold its state. */
void visit_to_clean_up(Cluster *cluster, const Machine *machine, SshFn *done, void *arg)
{
    const char *address = machine->instance->address;

    ssh_run(cluster->ssh,
            &(SshCall){.host = address ? address : "no address",
                       .host_key = pinned_key(cluster, machine->vm_id, 0),
                       .script =
                           "rm -rf /run/pitcrew-agent; cd " AGENT_HOME " 2>/dev/null || exit 0; "
                           "rm -f agent agent-* agent.* disk-id* probe-*.out settings.json*; "
                           "[ -e state.db ] || rmdir " AGENT_HOME,
                       .timeout_ms = VISIT_TIMEOUT_MS},
            done, arg);
}

typedef struct {
    Cluster *cluster;
    char *vm_id, *address, *host_key;
    bool is_head;
    unsigned flags;
    json_t *body;
    int64_t asked_ms, timeout_ms;
    KitQuestion *question; /* NULL unless the visit carries a kit */
    bool delivered;
    VisitFn *done;
    void *arg;
} Inspection;

static void conclude(Inspection *inspection, Guest *guest, const char *host_key)
{
    guest->asked_ms = inspection->asked_ms;
    guest->host_key = g_strdup(host_key);
    kit_question_end(inspection->question, guest);
    inspection->done(inspection->cluster, inspection->vm_id, guest, inspection->arg);
    g_free(inspection->vm_id);
    g_free(inspection->address);
    g_free(inspection->host_key);
    json_decref(inspection->body);
    g_free(inspection);
}

static Target target_of(const Inspection *inspection)
{
    return (Target){inspection->address, inspection->host_key, inspection->is_head};
}

static void inspect(Inspection *inspection);

static void on_delivered(const json_t *report G_GNUC_UNUSED, const Error *err, void *arg)
{
    Inspection *inspection = arg;

    if (err)
        conclude(inspection, guest_from_error(err), inspection->host_key);
    else
        inspect(inspection);
}

static Guest *guest_of(const json_t *report, unsigned flags)
{
    g_autoptr(Error) unchecked = error_new(ERR_FAILED, NULL, "the agent ran no checks");

    if ((flags & WITH_CHECKS) && json_array_size(json_at(report, "checks")) == 0)
        return guest_from_error(unchecked);
    return guest_from_report(report);
}

/* A kit holds secrets, so it goes only to a host that has said it is that VM. */
static void on_report(const Outcome *outcome, const char *host_key, const Error *err, void *arg)
{
    Inspection *inspection = arg;
    g_autoptr(Error) unread = NULL;
    g_autoptr(json_t) report = outcome ? agent_reply(outcome, &unread) : NULL;
    g_autoptr(Guest) guest =
        report ? guest_of(report, inspection->flags) : guest_from_error(err ? err : unread);
    bool is_that_vm = text_equal(guest->vm_id, inspection->vm_id);

    if (is_that_vm) {
        cluster_meet_host(inspection->cluster, inspection->vm_id, host_key);
        releases_note(inspection->cluster, guest);
    }
    if (!is_that_vm || !host_key || !kit_hear(inspection->question, json_at(report, "setup")) ||
        inspection->delivered) {
        conclude(inspection, g_steal_pointer(&guest), host_key);
        return;
    }
    text_set(&inspection->host_key, host_key);
    inspection->delivered = true;

    Target target = target_of(inspection);

    kit_deliver(inspection->cluster, inspection->vm_id, &target, "start", on_delivered, inspection);
}

static void inspect(Inspection *inspection)
{
    Target target = target_of(inspection);

    if (inspection->question)
        json_object_set_new(inspection->body, "setup", kit_ask(inspection->question));

    g_autoptr(GBytes) input = agent_input(inspection->body);

    agent_call(inspection->cluster, &target,
               &(AgentOrder){"inspect", input, inspection->timeout_ms,
                             inspection->flags & WITHOUT_INSTALLING},
               on_report, inspection);
}

static Inspection *inspection_new(Cluster *cluster, const char *vm_id, const char *address,
                                  unsigned flags, VisitFn *done, void *arg)
{
    Inspection *inspection = g_new(Inspection, 1);
    /* A pit stop's node is fenced, so its slurmd may start. */
    bool admit =
        (flags & WITH_ADMISSION) || ((flags & WITH_CHECKS) && world_stop(cluster->world, vm_id));
    bool with_kit =
        (flags & (WITH_CHECKS | WITH_ADMISSION | WITH_KIT)) && !(flags & WITHOUT_INSTALLING);

    *inspection = (Inspection){
        .cluster = cluster,
        .vm_id = g_strdup(vm_id),
        .address = g_strdup(address),
        .host_key = g_strdup(pinned_key(cluster, vm_id, flags)),
        .flags = flags,
        .body = json_pack("{ss sb sb sb sb}", "metadata_url", cluster->spec->azure.metadata_url,
                          "renew_disk_id", !!(flags & WITH_NEW_DISK_ID), "disk_report",
                          !!(flags & WITH_DISK_REPORT), "scheduled_events", !!(flags & WITH_EVENTS),
                          "approve_events", !!(flags & WITH_EVENT_APPROVAL)),
        .asked_ms = daemon_now_ms(),
        .timeout_ms = VISIT_TIMEOUT_MS,
        .question = with_kit ? kit_question_new(cluster, vm_id, admit) : NULL,
        .done = done,
        .arg = arg,
    };
    return inspection;
}

void visit(Cluster *cluster, const Machine *machine, const Visit *request, VisitFn *done, void *arg)
{
    unsigned flags = request->flags;
    Inspection *inspection =
        inspection_new(cluster, machine->vm_id, machine->instance->address, flags, done, arg);
    json_t *body = inspection->body;
    const Health *health = health_find(cluster->world, machine->vm_id);

    if (flags & WITH_CHECKS)
        json_object_set_new(
            body, "checks",
            check_request(&cluster->spec->checks, request, &inspection->timeout_ms));
    if ((flags & WITH_CHECKS) && (flags & WITH_HOOK_SETTINGS))
        json_object_set_new(
            body, "hook",
            json_pack("{sb}", "drain", health_lets_hook_drain(cluster->world, machine)));
    json_object_set_new(body, "kernel_cursor", json_text(health ? health->kernel_cursor : NULL));
    inspect(inspection);
}

/* The rest of the cluster file's checks describe compute nodes. */
void visit_head(Cluster *cluster, const char *vm_id, const char *address, unsigned flags,
                VisitFn *done, void *arg)
{
    const ChecksSpec *checks = &cluster->spec->checks;
    Inspection *inspection = inspection_new(cluster, vm_id, address, flags, done, arg);

    inspection->is_head = true;
    if (flags & WITH_CHECKS)
        json_object_set_new(inspection->body, "checks",
                            json_pack("{so so so}", "dns", json_strv(checks->dns), "users",
                                      json_strv(checks->users), "ignore_boot_errors",
                                      json_strv(checks->ignore_boot_errors)));
    inspect(inspection);
}

typedef struct {
    GHashTable *guests;
    int pending;
} Survey;

/* A new disk gets its kit again, so what the kit keeps here is no loss. */
static void overlook_kit(json_t *disk)
{
    static char *const KIT_PLACES[] = {"/etc/slurm", "/etc/munge", NULL};
    json_t *places = json_object_get(disk, "places");

    for (size_t i = json_array_size(places); i-- > 0;) {
        if (text_listed(KIT_PLACES, json_text_at(json_array_get(places, i), "path")))
            json_array_remove(places, i);
    }
}

static void on_surveyed(Cluster *cluster, const char *vm_id, Guest *guest, void *arg)
{
    Survey *survey = arg;

    if (cluster->spec->managed)
        overlook_kit(guest->disk);
    g_hash_table_insert(survey->guests, g_strdup(vm_id), guest);
    if (--survey->pending <= cluster->spec->ssh.fan_out)
        tasks_wake(cluster->daemon->tasks);
}

GHashTable *survey_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)guest_free);
}

void survey_take(Cluster *cluster, GHashTable *guests, char *const *vm_ids, unsigned flags)
{
    enum { DISKS_SAMPLED = 16 };
    g_auto(GStrv) kept = g_strdupv((char **)vm_ids);
    Survey survey = {guests, 0};
    int visits = 0;

    for (char **vm_id = kept; vm_id && *vm_id; vm_id++) {
        /* Thousands of waiting calls would take memory, and hold up every other visit. */
        while (survey.pending >= 2 * cluster->spec->ssh.fan_out)
            task_wait();

        const Machine *machine = world_machine(cluster->world, *vm_id);
        const PitStop *stop = world_stop(cluster->world, *vm_id);

        if (!machine || (stop && stop->wipe_owed))
            continue;
        /* Walking a disk is not free, and nodes of one pool are much alike. */
        if (visits++ == DISKS_SAMPLED)
            flags &= ~WITH_DISK_REPORT;
        survey.pending++;
        visit(cluster, machine, &(Visit){.flags = flags, .image = machine->instance->image},
              on_surveyed, &survey);
    }
    while (survey.pending > 0)
        task_wait();
    /* The host keys that it has met. */
    if (cluster->newly_met->len > 0)
        cluster_save(cluster, NULL, NULL);
}

void survey_running(Cluster *cluster, GHashTable *guests, unsigned flags)
{
    g_autoptr(GPtrArray) vm_ids = g_ptr_array_new();

    EACH (const Machine, machine, cluster->world->machines) {
        if (machine->instance->running)
            g_ptr_array_add(vm_ids, machine->vm_id);
    }
    g_ptr_array_add(vm_ids, NULL);
    survey_take(cluster, guests, (char **)vm_ids->pdata, flags);
}
