/* The loop that brings every head, and every node that has been let in, to its kit. A node that is
 * still booting is left to those who wait for it, whose visits carry the kit too. */
#include "daemon/kit_parts.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/pitstop.h"
#include "core/service.h"
#include "daemon/visit.h"

#define HOSTS_TIMEOUT_MS MINUTE_MS
#define PEER_PATIENCE_MS (30 * SECOND_MS)

enum { SHORTEST_GAP_MS = 200, FAILURES_TO_GIVE_UP_ON = 2 };

Kits *kits_open(Cluster *cluster)
{
    Kits *kits = g_new0(Kits, 1);

    kits->cluster = cluster;
    kits->hosts = g_ptr_array_new();
    kits->hosts_by_vm =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)kit_host_free);
    if (cluster->spec->managed)
        kit_slurm_load(kits);
    return kits;
}

void kits_close(Kits *kits)
{
    if (!kits)
        return;
    g_ptr_array_unref(kits->hosts);
    g_hash_table_unref(kits->hosts_by_vm);
    json_decref(kits->table);
    json_decref(kits->scheduler_table);
    g_free(kits->made_from);
    json_decref(kits->made);
    error_free(kits->error);
    json_decref(kits->wanted);
    json_decref(kits->accepted);
    json_decref(kits->release);
    g_free(kits->site_text);
    g_free(kits->site_problem);
    g_strfreev(kits->empty_nodes);
    g_strfreev(kits->empty_partitions);
    g_free(kits);
}

static void pin_key(Cluster *cluster, const char *machine, const char *key)
{
    if (!machine || !key || text_equal(g_hash_table_lookup(cluster->host_keys, machine), key))
        return;

    Pass *pass = cluster_begin(cluster);

    pass_emit(pass, &(Effect){DO_PIN_KEY, .vm_id = machine, .text = key});
    cluster_commit(cluster, pass);
}

/* The rest of the daemon knows the scheduler by its address. */
static void share_scheduler_key(Kits *kits)
{
    const KitHost *scheduler = kit_scheduler(kits);

    if (scheduler)
        pin_key(kits->cluster, kits->cluster->spec->scheduler_host,
                kit_target(kits, scheduler).host_key);
}

bool kit_is_spared(const Kits *kits, const KitHost *host)
{
    const World *world = kits->cluster->world;

    if (host->role != KIT_COMPUTE)
        return service_has_head(world, host->name);

    const Machine *machine = world_machine(world, host->vm_id);
    const PitStop *stop = world_stop(world, host->vm_id);

    return !machine || !machine->instance->running || (stop && stop->wipe_owed);
}

/* After a start we know of a node only whether we have ever met it. */
bool kit_is_tended(const Kits *kits, const KitHost *host)
{
    return !kit_is_spared(kits, host) &&
           (host->role != KIT_COMPUTE || host->admitted ||
            (host->state == SETUP_UNKNOWN && kit_target(kits, host).host_key));
}

bool kit_scheduler_answers(const Kits *kits)
{
    const KitHost *scheduler = kit_scheduler(kits);

    return kits->accepted && scheduler && !scheduler->absence && !kit_is_spared(kits, scheduler);
}

static void on_visited(Cluster *cluster, const char *vm_id G_GNUC_UNUSED, Guest *guest,
                       void *arg G_GNUC_UNUSED)
{
    guest_free(guest);
    cluster->kits->errands--;
    cluster_wake(cluster);
}

static void start_visit(Kits *kits, const KitHost *host)
{
    Cluster *cluster = kits->cluster;

    kits->errands++;
    if (host->role == KIT_COMPUTE)
        visit(cluster, world_machine(cluster->world, host->vm_id), &(Visit){.flags = WITH_KIT},
              on_visited, NULL);
    else
        visit_head(cluster, host->vm_id, host->address, WITH_KIT, on_visited, NULL);
}

typedef struct {
    Kits *kits;
    char *vm_id;
    int64_t serial;
} Update;

static void on_hosts_sent(const Outcome *outcome, const char *host_key G_GNUC_UNUSED,
                          const Error *err, void *arg)
{
    g_autofree Update *update = arg;
    g_autofree char *vm_id = update->vm_id;
    g_autofree char *why = outcome && outcome->status != 0 ? outcome_describe(outcome) : NULL;
    g_autoptr(Error) failure =
        why ? error_new(ERR_FAILED, NULL, "cannot write /etc/hosts: %s", why) : error_copy(err);
    Kits *kits = update->kits;
    KitHost *host = kit_host(kits, vm_id);

    if (host) {
        host->calls = MAX(host->calls - 1, 0);
        kit_note_absence(kits, host, failure);
    }
    if (host && !failure)
        host->hosts_serial = update->serial;
    kits->errands--;
    cluster_wake(kits->cluster);
}

static void send_hosts(Kits *kits, KitHost *host)
{
    g_autoptr(json_t) body = json_pack("{sO}", "hosts", kit_table(kits, host));
    g_autoptr(GBytes) input = agent_input(body);
    Target target = kit_target(kits, host);
    Update *update = g_new(Update, 1);

    *update = (Update){kits, g_strdup(host->vm_id), kits->serial};
    kits->errands++;
    host->calls++;
    host->sent_serial = kits->serial;
    agent_call(kits->cluster, &target, &(AgentOrder){"setup hosts", input, HOSTS_TIMEOUT_MS},
               on_hosts_sent, update);
}

/* It makes the homes and exports that the others are about to use, and may change their kits. */
static bool scheduler_is_changing(const Kits *kits)
{
    const KitHost *scheduler = kit_scheduler(kits);

    return scheduler && !scheduler->absence && !kit_is_spared(kits, scheduler) &&
           kit_state(kits, scheduler) < SETUP_FAILED;
}

/* Nodes have their health checks, which would show a kit gone stale. Heads have only us. */
static bool needs_visit(const Kits *kits, const KitHost *host, bool held_back)
{
    const Timing *timing = &kits->cluster->spec->timing;
    bool is_head = host->role != KIT_COMPUTE;
    int64_t since_ms = clock_now_ms() - host->asked_ms;
    g_autofree char *hash = kit_hash(kits, host);

    if (!hash || held_back)
        return false;
    if (host->absence || (is_head && since_ms >= timing->idle_poll_ms))
        return true;
    switch (kit_state(kits, host)) {
    case SETUP_UNKNOWN:
        return true;
    case SETUP_WANTED:
        return !text_equal(hash, host->hash) || since_ms >= timing->guest_poll_ms;
    case SETUP_RUNNING:
        return since_ms >= (is_head ? SHORTEST_GAP_MS : timing->guest_poll_ms);
    case SETUP_FAILED:
        return kit_retry_is_due(host);
    case SETUP_PASSED:
        break;
    }
    return false;
}

static void tend_host(Kits *kits, KitHost *host, bool held_back)
{
    const Cluster *cluster = kits->cluster;
    /* The rest of the queue is for visits that somebody waits for. */
    bool has_room =
        host->role != KIT_COMPUTE || kits->errands < (cluster->spec->ssh.fan_out + 1) / 2;

    if (host->calls > 0 || !has_room || clock_now_ms() < host->next_ms ||
        !kit_is_tended(kits, host))
        return;
    if (needs_visit(kits, host, held_back))
        start_visit(kits, host);
    else if (host->hosts_serial < kits->serial && kit_target(kits, host).host_key)
        send_hosts(kits, host);
}

static void find_known_serial(Kits *kits)
{
    int64_t known = kits->serial;

    EACH (const KitHost, host, kits->hosts) {
        if (!host->absence && host->hosts_serial < known && kit_is_tended(kits, host) &&
            kit_target(kits, host).host_key)
            known = host->hosts_serial;
    }
    if (known > kits->known_serial)
        cluster_wake(kits->cluster);
    kits->known_serial = known;
}

void kits_tend(Cluster *cluster)
{
    Kits *kits = cluster->kits;

    if (!cluster->spec->managed || estate_state(cluster->world->estate) == CLUSTER_TERMINATED)
        return;
    kit_list_hosts(kits);
    share_scheduler_key(kits);
    if (cluster->doubt)
        return;
    kit_refresh(kits);
    kit_slurm_tend(kits);
    kit_refresh(kits);

    bool held_back = scheduler_is_changing(kits);

    EACH (KitHost, host, kits->hosts)
        tend_host(kits, host, held_back && host->role != KIT_SCHEDULER);
    find_known_serial(kits);
}

bool kits_name_is_known(const Cluster *cluster, const Machine *machine)
{
    if (!cluster->spec->managed)
        return true;

    const Kits *kits = cluster->kits;
    const KitHost *host = kit_host(kits, machine->vm_id), *scheduler = kit_scheduler(kits);

    return host && scheduler && text_equal(host->name, machine->bound_name) &&
           scheduler->hosts_serial >= host->listed_serial &&
           (kits->known_serial >= host->listed_serial ||
            clock_now_ms() - host->listed_ms >= PEER_PATIENCE_MS);
}

/* Its last failure still stands, until this attempt shows otherwise. */
static bool is_trying_again(const Kits *kits, const KitHost *host)
{
    return host->failures > 0 && kit_state(kits, host) == SETUP_RUNNING;
}

/* Why it is not ready, or NULL. ERR_TRANSIENT while there is hope. */
static Error *obstacle_of(const Kits *kits, const KitHost *host)
{
    const Error *absence = host->absence, *failure = host->failure;
    int64_t patience_ms = kits->cluster->spec->timing.boot_timeout_ms;
    SetupState state = kit_state(kits, host);

    if (kits->error)
        return error_new(kits->error->kind == ERR_TRANSIENT ? ERR_TRANSIENT : ERR_FAILED,
                         kits->error->remedy, "%s", kits->error->cause);
    if (absence)
        return error_new(clock_now_ms() - host->absent_since_ms < patience_ms ? ERR_TRANSIENT
                                                                              : ERR_FAILED,
                         absence->remedy, "it does not answer: %s", absence->cause);
    if (state == SETUP_FAILED)
        return error_new(host->failures < FAILURES_TO_GIVE_UP_ON ? ERR_TRANSIENT : ERR_FAILED,
                         failure->remedy, "its set-up failed: %s", failure->cause);
    if (is_trying_again(kits, host))
        return error_new(ERR_TRANSIENT, failure->remedy,
                         "its set-up failed, and is being tried again: %s", failure->cause);
    if (state == SETUP_PASSED)
        return NULL;
    if (state == SETUP_RUNNING && host->stage)
        return error_new(ERR_TRANSIENT, NULL, "it is at the stage %s", host->stage);
    return error_new(ERR_TRANSIENT, NULL,
                     state == SETUP_RUNNING ? "it is being set up" : "it waits for its set-up");
}

bool kits_heads_ready(const Cluster *cluster, Error **err)
{
    if (!cluster->spec->managed)
        return true;

    Kits *kits = cluster->kits;

    kit_list_hosts(kits);
    kit_refresh(kits);
    if (!kit_scheduler(kits)) {
        error_set(err, ERR_TRANSIENT, NULL, "the scheduler has no address yet");
        return false;
    }
    EACH (const KitHost, host, kits->hosts) {
        g_autoptr(Error) obstacle = host->role == KIT_COMPUTE ? NULL : obstacle_of(kits, host);

        if (obstacle) {
            error_set(err, obstacle->kind, obstacle->remedy, "%s: %s", host->name, obstacle->cause);
            return false;
        }
    }
    if (!kits->accepted)
        error_set(err, ERR_TRANSIENT, NULL, "Slurm is starting");
    return kits->accepted != NULL;
}

void kits_retry(Cluster *cluster)
{
    EACH (KitHost, host, cluster->kits->hosts) {
        host->failures = 0;
        host->retry_ms = 0;
        kit_note_absence(cluster->kits, host, NULL);
    }
    kit_outdate(cluster->kits);
}

static void on_head_visited(Cluster *cluster, const char *vm_id G_GNUC_UNUSED, Guest *guest,
                            void *arg)
{
    *(Guest **)arg = guest;
    cluster_wake(cluster);
}

static Guest *visit_head_once(Cluster *cluster, const char *vm_id, unsigned flags)
{
    kit_list_hosts(cluster->kits);

    const KitHost *host = kit_host(cluster->kits, vm_id);
    g_autoptr(Error) unknown =
        error_new(ERR_NOT_FOUND, NULL, "VM %s is no head with an address", vm_id);
    Guest *guest = NULL;

    if (!host)
        return guest_from_error(unknown);
    visit_head(cluster, vm_id, host->address, flags, on_head_visited, &guest);
    while (!guest)
        task_wait();
    if ((flags & WITH_ANY_HOST_KEY) && text_equal(guest->vm_id, vm_id))
        pin_key(cluster, vm_id, guest->host_key);
    share_scheduler_key(cluster->kits);
    return guest;
}

Guest *kits_visit_head(Cluster *cluster, const char *vm_id, unsigned flags)
{
    int64_t deadline_ms = clock_now_ms() + cluster->spec->timing.boot_timeout_ms;

    for (;; flags &= ~WITH_ANY_HOST_KEY) {
        g_autoptr(Guest) guest = visit_head_once(cluster, vm_id, flags);
        const KitHost *host = kit_host(cluster->kits, vm_id);
        SetupState state = host ? kit_state(cluster->kits, host) : SETUP_UNKNOWN;

        if (!(flags & WITH_CHECKS) || guest->error || !text_equal(guest->vm_id, vm_id) ||
            (state != SETUP_WANTED && state != SETUP_RUNNING) || cluster->leaving ||
            clock_now_ms() >= deadline_ms)
            return g_steal_pointer(&guest);
    }
}

static const char *state_for_people(const Kits *kits, const KitHost *host)
{
    static const char *const NAMES[] = {"waiting", "waiting", "setting up", "failed", "ready"};

    if (host->absence)
        return "unreachable";
    return NAMES[is_trying_again(kits, host) ? SETUP_FAILED : kit_state(kits, host)];
}

json_t *kits_status(const Cluster *cluster)
{
    const Kits *kits = cluster->kits;
    json_t *list = json_array();

    if (estate_state(cluster->world->estate) == CLUSTER_TERMINATED)
        return list;
    EACH (const KitHost, host, kits->hosts) {
        g_autoptr(Error) obstacle = obstacle_of(kits, host);

        json_array_append_new(
            list,
            json_pack("{ss ss ss ss? ss? sb so}", "name", host->name, "role",
                      KIT_ROLE_NAMES[host->role], "state", state_for_people(kits, host), "detail",
                      obstacle ? obstacle->cause : NULL, "remedy",
                      obstacle ? obstacle->remedy : NULL, "in_service", kit_is_tended(kits, host),
                      "stages", host->stages ? json_incref(host->stages) : json_array()));
    }
    return list;
}
