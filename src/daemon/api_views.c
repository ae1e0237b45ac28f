/* What has happened: events, and the record of an upgrade. */
#include "daemon/api.h"

#include "common/clock.h"
#include "core/rollout.h"
#include "daemon/cluster.h"
#include "daemon/progress.h"

#define LONGEST_WAIT_MS (30 * SECOND_MS)

enum { USUAL_EVENTS = 100, MOST_EVENTS = 100000 };

json_t *api_events(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    int64_t after = -1, limit = USUAL_EVENTS, wait_ms = 0;

    if (!request_number(request, "after", &after, err) ||
        !request_number(request, "limit", &limit, err) ||
        !request_number(request, "wait_ms", &wait_ms, err))
        return NULL;

    EventQuery query = {.after_id = after, .limit = (int)MIN(limit, MOST_EVENTS)};

    for (int64_t until_ms = clock_now_ms() + MIN(wait_ms, LONGEST_WAIT_MS);; task_wait()) {
        g_autoptr(json_t) events =
            store_events(request->daemon->store, cluster->spec->name, &query, err);

        if (!events || json_array_size(events) > 0 || clock_now_ms() >= until_ms ||
            cluster->leaving || request->daemon->stopping)
            return g_steal_pointer(&events);
    }
}

json_t *api_upgrade_record(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    Store *store = request->daemon->store;
    g_autoptr(World) history = world_new();
    int64_t id = 0;

    if (!request_number(request, "id", &id, err) ||
        !store_load_history(store, cluster->spec->name, id, history, err))
        return NULL;
    if (!history->rollout) {
        error_set(err, ERR_NOT_FOUND, "`pitcrew events` gives the number of each upgrade.",
                  "cluster %s has had no %supgrade", cluster->spec->name, id ? "such " : "");
        return NULL;
    }
    EventQuery query = {.from_ms = history->rollout->started_ms,
                        .until_ms = history->rollout->ended_ms,
                        .limit = G_MAXINT};
    json_t *events = store_events(store, cluster->spec->name, &query, err);
    json_t *record = events ? record_to_json(history, cluster->world) : NULL;

    if (record) {
        json_object_set_new(record, "cluster", json_text(cluster->spec->name));
        json_object_set_new(record, "events", events);
    }
    return record;
}
