#include "daemon/timeline.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"
#include "core/rollout.h"
#include "daemon/cluster.h"

enum {
    MOST_JOBS_PER_NODE = 100,
    MOST_ENTRIES_PER_NODE = 1000,
    MOST_NODES = 500,
    LONGEST_JOB_NAME = 100
};

struct Timelines {
    Daemon *daemon;
    struct event *timer;
    GHashTable *by_cluster; /* name → Timeline */
};

typedef struct {
    int64_t started_ms; /* tells one upgrade from the next */
    int64_t snapshot_ms;
    GHashTable *running; /* node's name → the ids of its jobs, as the store last heard them */
} Timeline;

static void timeline_free(void *arg)
{
    g_autofree Timeline *timeline = arg;

    g_hash_table_unref(timeline->running);
}

static Timeline *timeline_of(Timelines *timelines, const Cluster *cluster)
{
    Timeline *timeline = g_hash_table_lookup(timelines->by_cluster, cluster->spec->name);
    int64_t started_ms = cluster->world->rollout->started_ms;

    if (!timeline || timeline->started_ms != started_ms) {
        timeline = g_new(Timeline, 1);
        *timeline = (Timeline){
            started_ms, .running = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
        g_hash_table_insert(timelines->by_cluster, g_strdup(cluster->spec->name), timeline);
    }
    return timeline;
}

static char *key_of(const char *node)
{
    return g_strconcat("timeline/", node, NULL);
}

/* A new array, as the API shows it. What cannot be read is only missing from a chart. */
static json_t *load_jobs(const Cluster *cluster, const char *node)
{
    g_autofree char *key = key_of(node), *text = NULL;

    store_value(cluster->daemon->store, cluster->spec->name, key, &text, NULL);

    g_autoptr(json_t) stored = text ? json_parse(text, strlen(text), key, NULL) : NULL;
    json_t *spans = json_at(stored, "jobs");

    return spans && json_int_at(stored, "upgrade_ms") == cluster->world->rollout->started_ms
               ? json_incref(spans)
               : json_array();
}

static void store_jobs(const Cluster *cluster, const char *node, json_t *spans)
{
    g_autofree char *key = key_of(node);
    g_autoptr(json_t) value = json_pack(
        "{sI sO}", "upgrade_ms", (json_int_t)cluster->world->rollout->started_ms, "jobs", spans);
    g_autofree char *text = json_format(value, false);

    store_put_value(cluster->daemon->store, cluster->spec->name, key, text);
}

/* False if it has the jobs that it had when this was last asked. */
static bool has_other_jobs(Timeline *timeline, const Node *node)
{
    g_autoptr(GString) ids = g_string_new(NULL);

    EACH (const Job, job, node->jobs)
        g_string_append_c(g_string_append(ids, job->id), ' ');
    if (text_equal(ids->str, g_hash_table_lookup(timeline->running, node->name)))
        return false;
    g_hash_table_insert(timeline->running, g_strdup(node->name), g_strdup(ids->str));
    return true;
}

/* True if a job has begun or ended. */
static bool see_jobs(json_t *spans, const Node *node, int64_t now_ms)
{
    g_autoptr(GPtrArray) unseen = g_ptr_array_new();
    bool changed = false;

    EACH (Job, job, node->jobs)
        g_ptr_array_add(unseen, job);
    JSON_EACH (span, spans) {
        bool goes_on = false;

        if (json_at(span, "ended"))
            continue;
        EACH (Job, job, node->jobs) {
            if (text_equal(job->id, json_text_at(span, "id")))
                goes_on = g_ptr_array_remove(unseen, job);
        }
        if (!goes_on)
            json_object_set_new(span, "ended", json_time(now_ms));
        changed |= !goes_on;
    }
    while (json_array_size(spans) >= MOST_JOBS_PER_NODE && unseen->len > 0 &&
           json_at(json_array_get(spans, 0), "ended"))
        json_array_remove(spans, 0);
    EACH (const Job, job, unseen) {
        g_autofree char *name = text_line(job->name, LONGEST_JOB_NAME);

        if (json_array_size(spans) >= MOST_JOBS_PER_NODE)
            break;
        changed = true;
        json_array_append_new(spans, json_pack("{so so ss so sn}", "id", json_text(job->id), "user",
                                               json_text(job->user), "name", name, "started",
                                               json_time(job->start_ms ? job->start_ms : now_ms),
                                               "ended"));
    }
    return changed;
}

static void see_snapshot(Timeline *timeline, const Cluster *cluster)
{
    const World *world = cluster->world;
    g_autoptr(GPtrArray) changed = g_ptr_array_new();

    if (!world->slurm || world->slurm->taken_ms == timeline->snapshot_ms)
        return;
    timeline->snapshot_ms = world->slurm->taken_ms;
    EACH (const Member, member, world->rollout->members) {
        const Node *node = snapshot_node(world->slurm, member->name);

        if (node && has_other_jobs(timeline, node))
            g_ptr_array_add(changed, (Node *)node);
    }
    if (changed->len == 0)
        return;
    store_begin(cluster->daemon->store);
    EACH (const Node, node, changed) {
        g_autoptr(json_t) spans = load_jobs(cluster, node->name);

        if (see_jobs(spans, node, timeline->snapshot_ms))
            store_jobs(cluster, node->name, spans);
    }
    daemon_commit(cluster->daemon);
}

static gboolean is_gone(void *name, void *timeline G_GNUC_UNUSED, void *daemon)
{
    return !daemon_cluster(daemon, name);
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Timelines *timelines = arg;

    g_hash_table_foreach_remove(timelines->by_cluster, is_gone, timelines->daemon);
    EACH (const Cluster, cluster, timelines->daemon->clusters) {
        if (!cluster->leaving && rollout_is_live(cluster->world->rollout))
            see_snapshot(timeline_of(timelines, cluster), cluster);
    }
}

static json_t *load_steps(const Cluster *cluster, const char *node, Error **err)
{
    EventQuery query = {.after_id = -1,
                        .from_ms = cluster->world->rollout->started_ms,
                        .until_ms = cluster->world->rollout->ended_ms,
                        .limit = MOST_ENTRIES_PER_NODE,
                        .node = node};
    g_autoptr(json_t) entries =
        store_events(cluster->daemon->store, cluster->spec->name, &query, err);
    json_t *steps = entries ? json_array() : NULL;

    JSON_EACH (entry, entries) {
        const char *kind = json_text_at(entry, "kind");

        if (text_listed((char *const *)STEP_NAMES, kind))
            json_array_append_new(steps, json_pack("{ss sO sO?}", "step", kind, "time",
                                                   json_at(entry, "time"), "text",
                                                   json_at(entry, "text")));
    }
    return steps;
}

json_t *api_upgrade_timeline(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    int64_t offset = 0, limit = MOST_NODES;

    if (!request_number(request, "offset", &offset, err) ||
        !request_number(request, "limit", &limit, err))
        return NULL;
    if (!cluster->world->rollout) {
        error_set(err, ERR_NOT_FOUND, NULL, "cluster %s has had no upgrade", cluster->spec->name);
        return NULL;
    }
    g_auto(GStrv) only = NULL;

    if (json_at(request->input, "nodes") && !(only = request_nodes(request, err)))
        return NULL;

    const Rollout *rollout = cluster->world->rollout;
    g_autoptr(json_t) nodes = json_array();

    for (int64_t i = offset;
         i < rollout->members->len && (int64_t)json_array_size(nodes) < MIN(limit, MOST_NODES);
         i++) {
        const char *name = ((const Member *)rollout->members->pdata[i])->name;

        if (only && !text_listed(only, name))
            continue;

        json_t *steps = load_steps(cluster, name, err);

        if (!steps)
            return NULL;
        json_array_append_new(nodes, json_pack("{ss so so}", "name", name, "steps", steps, "jobs",
                                               load_jobs(cluster, name)));
    }
    return json_pack("{so so si sO}", "from", json_time(rollout->started_ms), "until",
                     json_time(rollout->ended_ms), "total", (int)rollout->members->len, "nodes",
                     nodes);
}

Timelines *timelines_new(Daemon *daemon)
{
    Timelines *timelines = g_new(Timelines, 1);

    *timelines = (Timelines){daemon, event_new(daemon->loop, -1, EV_PERSIST, on_tick, timelines),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, timeline_free)};
    event_add(timelines->timer, &(struct timeval){.tv_sec = 1});
    return timelines;
}

void timelines_free(Timelines *timelines)
{
    if (!timelines)
        return;
    event_free(timelines->timer);
    g_hash_table_unref(timelines->by_cluster);
    g_free(timelines);
}
