/* Which machines there are, and what each has said of its set-up. */
#include "daemon/kit_parts.h"

#include <string.h>

#include "common/clock.h"
#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"

#define NODE_TABLE_KEY "hosts"
#define NOWHERE "255.255.255.255" /* the kernel refuses to connect to it */
#define WAIT_MS (3 * SECOND_MS)
#define LONGEST_PAUSE_MS (5 * MINUTE_MS)

enum {
    MOST_FAILURES = 5,
    QUICK_TRIES = 30,
    LONGEST_TEXT = 600,
    LONGEST_STAGE = 20,
    LAST_LINES = 5,
    MOST_NOTED = 20
};

const char *const KIT_ROLE_NAMES[] = {"scheduler", "login", "compute"};

void kit_host_free(KitHost *host)
{
    g_free(host->vm_id);
    g_free(host->name);
    g_free(host->address);
    g_free(host->pool);
    g_free(host->hash);
    g_free(host->stage);
    json_decref(host->stages);
    error_free(host->failure);
    error_free(host->absence);
    g_free(host);
}

KitHost *kit_host(const Kits *kits, const char *vm_id)
{
    return g_hash_table_lookup(kits->hosts_by_vm, vm_id);
}

KitHost *kit_scheduler(const Kits *kits)
{
    KitHost *first = each_at(kits->hosts, 0);

    return first && first->role == KIT_SCHEDULER ? first : NULL;
}

Target kit_target(const Kits *kits, const KitHost *host)
{
    return (Target){host->address, g_hash_table_lookup(kits->cluster->host_keys, host->vm_id),
                    host->role != KIT_COMPUTE};
}

/* True if the table of hosts has to change. */
static bool list_host(Kits *kits, const KitHost *found)
{
    if (!found->vm_id || !found->name || !found->address)
        return false;

    KitHost *host = kit_host(kits, found->vm_id);

    if (!host) {
        host = g_new0(KitHost, 1);
        host->vm_id = g_strdup(found->vm_id);
        host->role = found->role;
        host->pool = g_strdup(found->pool);
        g_hash_table_insert(kits->hosts_by_vm, host->vm_id, host);
    }
    host->seen = true;
    g_ptr_array_add(kits->hosts, host);
    if (text_equal(host->name, found->name) && text_equal(host->address, found->address))
        return false;
    text_set(&host->name, found->name);
    text_set(&host->address, found->address);
    host->listed_serial = kits->serial + 1;
    host->listed_ms = clock_now_ms();
    return true;
}

static gboolean is_unseen(void *key G_GNUC_UNUSED, void *host, void *arg G_GNUC_UNUSED)
{
    return !((KitHost *)host)->seen;
}

static bool knows_machines(const World *world)
{
    EACH (const SetView, set, world->sets) {
        if (!set->instances)
            return false;
    }
    return true;
}

static void add_entry(json_t *table, const char *address, const char *name)
{
    json_array_append_new(table, json_pack("{ss s[s]}", "address", address, "names", name));
}

static const char *name_in(const json_t *entry)
{
    return json_string_value(json_array_get(json_at(entry, "names"), 0));
}

static void add_absent(json_t *table, char *const *names, GHashTable *listed)
{
    for (; names && *names; names++) {
        if (g_hash_table_add(listed, g_strdup(*names)))
            add_entry(table, NOWHERE, *names);
    }
}

/* slurmctld also writes to nodes that have no VM yet, as when their job is cancelled. It looks a
 * name up under a lock that every message needs, and Debian's tries an unknown one for ten seconds.
 * A few such nodes would starve the others' pings until Slurm set them down. */
static json_t *with_absent_nodes(json_t *table, const Kits *kits, GHashTable *listed)
{
    json_t *whole = json_copy(table);

    EACH (const PoolSpec, pool, kits->cluster->spec->pools)
        add_absent(whole, pool->managed->scale.names, listed);
    /* For those that are leaving. */
    JSON_EACH (group, json_at(kits->accepted, "conf.nodes")) {
        g_auto(GStrv) names = hostlist_expand(json_text_at(group, "names"), NULL);

        add_absent(whole, names, listed);
    }
    return whole;
}

/* After a start, the nodes are as they were stored until every scale set has been listed: running
 * jobs need their names. */
static void make_table(Kits *kits, bool complete)
{
    Cluster *cluster = kits->cluster;
    g_autoptr(json_t) stored = kit_recall(cluster->daemon, cluster->spec->name, NODE_TABLE_KEY);
    g_autoptr(json_t) nodes = json_array();
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_t *table = json_array();

    EACH (const KitHost, host, kits->hosts) {
        add_entry(host->role == KIT_COMPUTE ? nodes : table, host->address, host->name);
        g_hash_table_add(listed, g_strdup(host->name));
    }
    JSON_EACH (entry, complete ? NULL : stored) {
        if (g_hash_table_add(listed, g_strdup(name_in(entry))))
            json_array_append(nodes, entry);
    }
    if (!json_equal(nodes, stored))
        kit_remember(cluster->daemon, cluster->spec->name, NODE_TABLE_KEY, nodes);
    json_array_extend(table, nodes);
    row_set_json(&kits->table, table);
    row_set_json(&kits->scheduler_table, with_absent_nodes(table, kits, listed));
    kits->table_is_complete = complete;
    kits->table_version = cluster->version;
    kits->serial++;
}

json_t *kit_table(const Kits *kits, const KitHost *host)
{
    return host && host->role == KIT_SCHEDULER ? kits->scheduler_table : kits->table;
}

void kit_list_hosts(Kits *kits)
{
    const World *world = kits->cluster->world;
    g_autoptr(GArray) heads = estate_heads(world->estate);
    bool complete = knows_machines(world);
    bool changed = !kits->table || complete != kits->table_is_complete ||
                   kits->cluster->version != kits->table_version;

    EACH (KitHost, host, kits->hosts)
        host->seen = false;
    g_ptr_array_set_size(kits->hosts, 0);
    for (unsigned i = 0; i < heads->len; i++) {
        const Head *head = &g_array_index(heads, Head, i);

        changed |= list_host(kits, &(KitHost){(char *)head->vm_id, (char *)head->name,
                                              (char *)head->address,
                                              head->scheduler ? KIT_SCHEDULER : KIT_LOGIN});
    }
    EACH (const Machine, machine, world->machines)
        changed |= list_host(kits, &(KitHost){machine->vm_id, machine->bound_name,
                                              machine->instance->address, KIT_COMPUTE,
                                              machine->set->pool});
    changed |= g_hash_table_foreach_remove(kits->hosts_by_vm, is_unseen, NULL) > 0;
    if (changed)
        make_table(kits, complete);
}

SetupState kit_state(const Kits *kits, const KitHost *host)
{
    g_autofree char *hash = kit_hash(kits, host);

    if (host->state == SETUP_UNKNOWN || !hash)
        return SETUP_UNKNOWN;
    return text_equal(hash, host->hash) ? host->state : SETUP_WANTED;
}

bool kit_retry_is_due(const KitHost *host)
{
    return host->failures < MOST_FAILURES && clock_now_ms() >= host->retry_ms;
}

static int64_t pause_ms(const Kits *kits, int doublings)
{
    return MIN(kits->cluster->spec->timing.guest_poll_ms << CLAMP(doublings, 0, 10),
               LONGEST_PAUSE_MS);
}

/* One that is booting is tried at the usual pace for a while. */
void kit_note_absence(Kits *kits, KitHost *host, const Error *err)
{
    int64_t now_ms = clock_now_ms();

    if (err && !host->absence)
        host->absent_since_ms = now_ms;
    error_free(host->absence);
    host->absence = error_copy(err);
    host->absences = err ? host->absences + 1 : 0;
    host->next_ms = err ? now_ms + pause_ms(kits, MIN(host->absences - QUICK_TRIES, 3)) : 0;
}

struct KitQuestion {
    Kits *kits;
    char *vm_id, *hash;
    int64_t serial, asked_ms;
    bool admit;
};

KitQuestion *kit_question_new(Cluster *cluster, const char *vm_id, bool admit)
{
    Kits *kits = cluster->kits;

    if (!cluster->spec->managed || cluster->doubt)
        return NULL;
    if (!kit_host(kits, vm_id))
        kit_list_hosts(kits);
    kit_refresh(kits);

    KitHost *host = kit_host(kits, vm_id);
    g_autofree char *hash = host ? kit_hash(kits, host) : NULL;

    if (!hash)
        return NULL;

    KitQuestion *question = g_new(KitQuestion, 1);

    *question = (KitQuestion){kits, g_strdup(vm_id), g_steal_pointer(&hash), .admit = admit};
    host->calls++;
    return question;
}

json_t *kit_ask(KitQuestion *question)
{
    const Kits *kits = question->kits;
    KitHost *host = kit_host(kits, question->vm_id);
    g_autofree char *hash = host ? kit_hash(kits, host) : NULL;

    if (hash)
        text_set(&question->hash, hash);
    /* Calls that overlap may land in any order, so only the oldest table among them is certain. */
    if (host && host->calls <= 1)
        host->sent_serial = kits->serial;
    question->serial = host ? host->sent_serial : 0;
    question->asked_ms = daemon_now_ms();
    return json_pack("{ss sO sb sI}", "hash", question->hash, "hosts", kit_table(kits, host),
                     "admit", question->admit, "wait_ms", (json_int_t)WAIT_MS);
}

Error *kit_failure(const json_t *failure)
{
    const json_t *lines = json_at(failure, "lines");
    const char *said = json_text_at(failure, "cause"), *script = json_text_at(failure, "script");
    g_autoptr(GString) text = g_string_new(said ? said : "it gave no reason");
    g_autofree char *remedy = text_line(json_text_at(failure, "remedy"), LONGEST_TEXT);
    size_t count = json_array_size(lines), first = count > LAST_LINES ? count - LAST_LINES : 0;

    if (script && !strstr(text->str, script))
        g_string_append_printf(text, " (%s, status %d)", script,
                               (int)json_int_at(failure, "status"));
    for (size_t i = first; i < count; i++) {
        g_autofree char *line =
            text_line(json_string_value(json_array_get(lines, i)), LONGEST_TEXT / 3);

        g_string_append_printf(text, "%s%s", i == first ? ": " : " | ", line);
    }
    g_autofree char *cause = text_line(text->str, 2 * LONGEST_TEXT);

    return error_new(ERR_FAILED, *remedy ? remedy : NULL, "%s", cause);
}

static SetupState state_in(const json_t *report)
{
    static const char *const NAMES[] = {NULL, "wanted", "running", "failed", "passed"};

    for (SetupState state = SETUP_WANTED; state <= SETUP_PASSED; state++) {
        if (text_equal(json_text_at(report, "state"), NAMES[state]))
            return state;
    }
    return SETUP_WANTED;
}

static void take_result(Kits *kits, KitHost *host, const json_t *report, bool is_news)
{
    Pass *pass = cluster_begin(kits->cluster);
    int noted = 0;

    g_clear_pointer(&host->failure, error_free);
    host->rejected = host->state == SETUP_FAILED && json_bool_at(report, "failure.rejected");
    if (host->state == SETUP_FAILED) {
        host->failure = kit_failure(json_at(report, "failure"));
        host->retry_ms = clock_now_ms() + pause_ms(kits, 2 * host->failures++);
    }
    if (host->failure && is_news && (host->admitted || host->role != KIT_COMPUTE))
        pass_note(pass, "setup-failed", host->name, "%s", host->failure->cause);
    JSON_EACH (change, is_news ? json_at(report, "changes") : NULL) {
        const char *text = json_string_value(change);

        if (text && g_str_has_prefix(text, "restore ") && noted++ < MOST_NOTED)
            pass_note(pass, "edited", host->name, "a file was changed by hand; set-up had to %s",
                      text);
    }
    cluster_commit(kits->cluster, pass);
}

bool kit_hear(KitQuestion *question, const json_t *report)
{
    KitHost *host = question ? kit_host(question->kits, question->vm_id) : NULL;

    if (!host || !report || question->asked_ms < host->asked_ms)
        return false;

    Kits *kits = question->kits;
    SetupState before = host->state, state = state_in(report);
    bool same_kit = text_equal(host->hash, question->hash);
    g_autofree char *stage = text_line(json_text_at(report, "stage"), LONGEST_STAGE);

    if (!same_kit || state == SETUP_PASSED)
        host->failures = 0;
    text_set(&host->hash, question->hash);
    text_set(&host->stage, *stage ? stage : NULL);
    host->state = state;
    host->admitted = json_bool_at(report, "admitted");
    host->asked_ms = question->asked_ms;
    host->hosts_serial = question->serial;
    if (state >= SETUP_FAILED && (state != before || !same_kit)) {
        if (host->role == KIT_SCHEDULER && state == SETUP_PASSED)
            kit_slurm_note_version(kits, json_text_at(report, "slurm_version"));
        take_result(kits, host, report, before != SETUP_UNKNOWN);
        return false;
    }
    g_autofree char *hash = kit_hash(kits, host);

    return hash && (state == SETUP_WANTED || (state == SETUP_FAILED && kit_retry_is_due(host)));
}

void kit_question_end(KitQuestion *question, const Guest *guest)
{
    if (!question)
        return;

    KitHost *host = kit_host(question->kits, question->vm_id);
    g_autoptr(Error) stranger =
        error_new(ERR_UNSAFE, NULL, "another VM, %s, answers at its address",
                  guest->vm_id ? guest->vm_id : "");
    bool is_that_vm = text_equal(guest->vm_id, question->vm_id);

    if (host) {
        host->calls = MAX(host->calls - 1, 0);
        kit_note_absence(question->kits, host,
                         guest->error || is_that_vm ? guest->error : stranger);
    }
    if (host && guest->stages->len > 0)
        row_set_json(&host->stages, guest_stages(guest));
    g_free(question->vm_id);
    g_free(question->hash);
    g_free(question);
}
