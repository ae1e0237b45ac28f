#include "core/scheduler.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"

static void job_free(void *item)
{
    Job *job = item;

    g_free(job->id);
    g_free(job->user);
    g_free(job->name);
    g_free(job->state);
    g_free(job->nodes);
    g_free(job->time_limit);
    g_free(job);
}

static void wide_job_free(void *item)
{
    WideJob *job = item;

    g_free(job->id);
    g_free(job->user);
    g_clear_pointer(&job->required, g_ptr_array_unref);
    g_free(job);
}

static void reservation_free(void *item)
{
    Reservation *reservation = item;

    g_free(reservation->name);
    g_free(reservation);
}

static void node_free(void *item)
{
    Node *node = item;

    g_free(node->name);
    g_free(node->host_name);
    g_free(node->address);
    g_strfreev(node->partitions);
    g_free(node->state);
    g_free(node->resources);
    g_free(node->reason);
    g_ptr_array_unref(node->jobs);
    g_ptr_array_unref(node->reservations);
    g_free(node);
}

static void probe_job_free(void *item)
{
    ProbeJob *probe = item;

    g_free(probe->name);
    g_free(probe->detail);
    g_free(probe);
}

static void partition_free(void *item)
{
    Partition *partition = item;

    g_free(partition->name);
    g_free(partition->probe_obstacle);
    g_free(partition);
}

Snapshot *snapshot_new(void)
{
    Snapshot *snapshot = g_new0(Snapshot, 1);

    snapshot->nodes = g_ptr_array_new_with_free_func(node_free);
    snapshot->jobs = g_ptr_array_new_with_free_func(job_free);
    snapshot->reservations = g_ptr_array_new_with_free_func(reservation_free);
    snapshot->probes = g_ptr_array_new_with_free_func(probe_job_free);
    snapshot->partitions = g_ptr_array_new_with_free_func(partition_free);
    snapshot->wide_jobs = g_ptr_array_new_with_free_func(wide_job_free);
    snapshot->nodes_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    snapshot->reservation_names = g_hash_table_new(g_str_hash, g_str_equal);
    snapshot->probes_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return snapshot;
}

void snapshot_free(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    g_hash_table_unref(snapshot->nodes_by_name);
    g_hash_table_unref(snapshot->reservation_names);
    g_hash_table_unref(snapshot->probes_by_name);
    g_ptr_array_unref(snapshot->nodes);
    g_ptr_array_unref(snapshot->jobs);
    g_ptr_array_unref(snapshot->reservations);
    g_ptr_array_unref(snapshot->probes);
    g_ptr_array_unref(snapshot->partitions);
    g_ptr_array_unref(snapshot->wide_jobs);
    g_free(snapshot->version);
    g_free(snapshot->boot_id);
    g_free(snapshot);
}

Node *snapshot_add_node(Snapshot *snapshot, const char *name)
{
    Node *node = g_new0(Node, 1);

    node->name = g_strdup(name);
    node->reason = g_strdup("");
    node->jobs = g_ptr_array_new();
    node->reservations = g_ptr_array_new();
    g_ptr_array_add(snapshot->nodes, node);
    g_hash_table_insert(snapshot->nodes_by_name, node->name, node);
    return node;
}

bool snapshot_has_reservation(Snapshot *snapshot, const char *name)
{
    while (snapshot->reservations_named < snapshot->reservations->len) {
        Reservation *reservation = snapshot->reservations->pdata[snapshot->reservations_named++];

        if (reservation->name)
            g_hash_table_add(snapshot->reservation_names, reservation->name);
    }
    return g_hash_table_contains(snapshot->reservation_names, name);
}

Node *snapshot_node(const Snapshot *snapshot, const char *name)
{
    return snapshot && name ? g_hash_table_lookup(snapshot->nodes_by_name, name) : NULL;
}

const Partition *snapshot_partition(const Snapshot *snapshot, const char *name)
{
    EACH (const Partition, partition, snapshot ? snapshot->partitions : NULL) {
        if (text_equal(partition->name, name))
            return partition;
    }
    return NULL;
}

const ProbeJob *snapshot_probe(Snapshot *snapshot, const char *name)
{
    if (!snapshot || !name)
        return NULL;
    while (snapshot->probes_named < snapshot->probes->len) {
        ProbeJob *probe = snapshot->probes->pdata[snapshot->probes_named++];
        const ProbeJob *found = g_hash_table_lookup(snapshot->probes_by_name, probe->name);

        if (!found || (found->state >= PROBE_PASSED && probe->state != PROBE_PASSED))
            g_hash_table_insert(snapshot->probes_by_name, probe->name, probe);
    }
    return g_hash_table_lookup(snapshot->probes_by_name, name);
}

bool node_is_empty(const Node *node)
{
    return !node->occupied && node->jobs->len == 0;
}

int64_t job_ends_by_ms(const Job *job)
{
    return job->end_ms ? job->end_ms : INT64_MAX;
}

const Job *node_last_job(const Node *node)
{
    const Job *last = node->last_job;

    EACH (const Job, job, last ? NULL : node->jobs) {
        if (!last || job_ends_by_ms(job) > job_ends_by_ms(last))
            last = job;
    }
    return last;
}

int64_t node_empty_by_ms(const Node *node)
{
    const Job *last = node_last_job(node);

    /* Occupied with no job to show for it: one is just starting or just ending. */
    return last ? job_ends_by_ms(last) : node->occupied;
}

char *node_describe_jobs(const Node *node)
{
    const Job *last = node_last_job(node);

    if (!last)
        return g_strdup("a job that is starting or ending");

    GString *text = g_string_new(NULL);

    g_string_printf(text, "job %s of %s (%s, time limit %s)", last->id, last->user, last->state,
                    last->time_limit);
    if (node->jobs->len > 1)
        g_string_append_printf(text, " and %u more", node->jobs->len - 1);
    return g_string_free(text, FALSE);
}

const Reservation *node_reservation(const Node *node, const char *name)
{
    EACH (const Reservation, reservation, node->reservations) {
        if (text_equal(reservation->name, name))
            return reservation;
    }
    return NULL;
}

const Reservation *node_foreign_reservation(const Node *node, const char *ours, int64_t now_ms)
{
    EACH (const Reservation, reservation, node->reservations) {
        if (!reservation->ours && !text_equal(reservation->name, ours) &&
            reservation->start_ms <= now_ms + HOUR_MS)
            return reservation;
    }
    return NULL;
}

const Reservation *node_exclusive_reservation(const Node *node)
{
    EACH (const Reservation, reservation, node->reservations) {
        if (reservation->exclusive && !reservation->ours)
            return reservation;
    }
    return NULL;
}
