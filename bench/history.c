/* history.c - adds a year of a large cluster's history to a database. bench/start-up uses it.
 *
 *   bench-history DATABASE CLUSTER NODES
 *
 * Each month every node is upgraded. Each day one node in 100 is repaired, and there is a failed
 * job for one in 10. Every node has a record of its health.
 */
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "core/casualty.h"
#include "core/repair.h"
#include "core/rollout.h"
#include "store/store.h"

#define IMAGE "microsoft-dsvm:ubuntu-hpc:2204:22.04.2026010101"
#define SET                                                                                        \
    "/subscriptions/11111111-2222-3333-4444-555555555555/resourceGroups/hpc/providers/"            \
    "Microsoft.Compute/virtualMachineScaleSets/hpc-1"

enum { DAYS = 365, DAYS_PER_UPGRADE = 30, CHECKS = 16, EVENTS_PER_STOP = 12 };

typedef struct {
    Store *store;
    const char *cluster;
    int nodes;
    json_t *evidence;
    int64_t last_id, now_ms, events;
} Year;

static json_t *evidence_new(void)
{
    json_t *checks = json_array();

    for (int i = 0; i < CHECKS; i++)
        json_array_append_new(
            checks, json_pack("{so ss ss}", "name", json_textf("check-%d", i), "status", "passed",
                              "detail", "8 of 8 are present, and all are as they should be"));
    return json_pack("{ss ss so}", "image", IMAGE, "kernel", "5.15.0-1073-azure", "checks", checks);
}

/* Takes the body, and gives it the names of a node. Gives the row's id. */
static int64_t put(Year *year, const RowType *type, int64_t parent, int node, bool retired,
                   json_t *body)
{
    Row *row = row_new(type, ++year->last_id, parent);

    json_object_set_new(body, "vm_id", json_textf("%08d-0000-4000-8000-000000000000", node));
    json_object_set_new(body, "node", json_textf("big-hpc-%d", node));
    json_object_set_new(body, "name", json_textf("big-hpc-%d", node));
    json_object_set_new(body, "set", json_text(SET));
    json_object_set_new(body, "pool", json_text("hpc"));
    json_object_set_new(body, "image", json_text(IMAGE));
    json_object_set_new(body, "started_ms", json_integer(year->now_ms));
    json_object_set_new(body, "ended_ms", json_integer(year->now_ms + HOUR_MS));
    if (!row_from_json(row, body, NULL))
        g_error("a %s no longer has these fields", type->kind);
    row->retired = retired;
    store_put_row(year->store, year->cluster, row);
    row_free(row);
    json_decref(body);
    return year->last_id;
}

static void add_events(Year *year, int node, int count)
{
    g_autofree char *name = g_strdup_printf("big-hpc-%d", node);

    for (int i = 0; i < count; i++, year->events++)
        store_add_event(year->store, year->cluster, year->now_ms, "checking", name,
                        "the guest reports 22.04.2026010101 on a fresh disk; checking it");
}

static void add_stop(Year *year, int64_t parent, int node)
{
    put(year, &PIT_STOP_ROW, parent, node, true,
        json_pack("{ss ss sO sO}", "step", "opened", "outcome", "verified", "before",
                  year->evidence, "after", year->evidence));
    add_events(year, node, EVENTS_PER_STOP);
}

static void add_upgrade(Year *year)
{
    int64_t id = put(year, &ROLLOUT_ROW, 0, 0, false, json_pack("{ss}", "result", "done"));

    for (int node = 1; node <= year->nodes; node++) {
        put(year, &MEMBER_ROW, id, node, false,
            json_pack("{ss ss sO}", "state", "upgraded", "old_image", IMAGE, "baseline",
                      year->evidence));
        add_stop(year, id, node);
    }
}

static void add_day(Year *year, int day)
{
    if (day % DAYS_PER_UPGRADE == DAYS_PER_UPGRADE - 1)
        add_upgrade(year);
    for (int node = 1 + day % 100; node <= year->nodes; node += 100)
        add_stop(year,
                 put(year, &REPAIR_ROW, 0, node, true,
                     json_pack("{sO sO}", "first", year->evidence, "final", year->evidence)),
                 node);
    for (int node = 1 + day % 10; node <= year->nodes; node += 10) {
        put(year, &CASUALTY_ROW, 0, node, true,
            json_pack("{so}", "job", json_textf("%d", (int)year->last_id)));
        add_events(year, node, 1);
    }
    for (int node = 1; day == DAYS - 1 && node <= year->nodes; node++)
        put(year, &HEALTH_ROW, 0, node, false, json_pack("{sO}", "checks", year->evidence));
}

static bool add_year(Year *year, Error **err)
{
    g_autoptr(World) world = world_new();

    if (!year->store || !store_load_world(year->store, year->cluster, world, err))
        return false;
    year->last_id = world->last_id;
    for (int day = 0; day < DAYS; day++, year->now_ms += DAY_MS) {
        store_begin(year->store);
        add_day(year, day);
        if (!store_commit(year->store, err))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: bench-history DATABASE CLUSTER NODES\n", stderr);
        return 2;
    }
    g_autoptr(Error) err = NULL;
    g_autoptr(Store) store = store_open(argv[1], &err);
    g_autoptr(json_t) evidence = evidence_new();
    Year year = {store, argv[2], (int)strtol(argv[3], NULL, 10), evidence,
                 .now_ms = clock_now_ms() - DAYS * DAY_MS};

    if (!add_year(&year, &err)) {
        error_print("bench-history", err);
        return 1;
    }
    printf("%" G_GINT64_FORMAT " rows and %" G_GINT64_FORMAT " events\n", year.last_id,
           year.events);
    return 0;
}
