/* Looking back: failed jobs, and all that has happened to a node. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/casualty.h"
#include "core/pitstop.h"
#include "daemon/cluster.h"
#include "daemon/health_view.h"

enum { USUAL_ROWS = 100, MOST_ROWS = 20000, JOBS_SEARCHED = 10000, MOST_HISTORIES = 1000 };

static json_t *rows_of(const Request *request, const RowType *type, RowQuery query, Error **err)
{
    return store_rows(request->daemon->store, request->cluster->spec->name, type->kind, &query,
                      err);
}

static bool read_limit(const Request *request, int *limit, Error **err)
{
    int64_t wanted = USUAL_ROWS;

    if (!request_number(request, "limit", &wanted, err))
        return false;
    *limit = (int)CLAMP(wanted, 1, MOST_ROWS);
    return true;
}

json_t *api_jobs(Request *request, Error **err)
{
    RowQuery query = {0};
    g_autoptr(json_t) rows =
        read_limit(request, &query.limit, err) ? rows_of(request, &CASUALTY_ROW, query, err) : NULL;
    json_t *jobs = rows ? json_array() : NULL;

    for (size_t i = json_array_size(rows); i > 0; i--)
        json_array_append_new(jobs, casualty_view(json_array_get(rows, i - 1)));
    return jobs;
}

typedef struct {
    const char *name;
    json_t *vms;     /* vm_id → {"vm_id", "host", "present", "lemon"} */
    json_t *entries; /* row id → entry, so that a row that is found twice is there once */
} History;

static void history_free(void *data)
{
    History *history = data;

    json_decref(history->vms);
    json_decref(history->entries);
    g_free(history);
}

/* Takes the view. */
static void add_entry(History *history, const json_t *row, const char *kind, const char *time_key,
                      json_t *view)
{
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, json_int_at(row, "id"));
    json_t *time = json_text(json_text_at(view, time_key));

    json_object_set_new(history->entries, id,
                        json_pack("{so ss so}", "time", time, "kind", kind, kind, view));
}

static bool add_repairs(const Request *request, History *history, const char *field,
                        const char *text, Error **err)
{
    g_autoptr(json_t) rows = rows_of(
        request, &REPAIR_ROW, (RowQuery){.field = field, .text = text, .limit = USUAL_ROWS}, err);

    JSON_EACH (row, rows)
        add_entry(history, row, "repair", "started", repair_view(row));
    return rows != NULL;
}

static bool add_upgrades(const Request *request, History *history, const char *field,
                         const char *text, Error **err)
{
    g_autoptr(json_t) rows = rows_of(
        request, &PIT_STOP_ROW, (RowQuery){.field = field, .text = text, .limit = USUAL_ROWS}, err);

    JSON_EACH (row, rows) {
        const char *purpose = json_text_at(row, "purpose");

        if (text_equal(purpose, PURPOSE_NAMES[PURPOSE_UPGRADE]) ||
            text_equal(purpose, PURPOSE_NAMES[PURPOSE_RESTORE]))
            add_entry(history, row, "upgrade", "started", upgrade_view(row));
    }
    return rows != NULL;
}

static void add_vm(const World *world, History *history, const char *vm_id, const char *host,
                   bool lemon)
{
    if (vm_id && !json_object_get(history->vms, vm_id))
        json_object_set_new(history->vms, vm_id,
                            json_pack("{ss so sb sb}", "vm_id", vm_id, "host", json_text(host),
                                      "present", world_machine(world, vm_id) != NULL, "lemon",
                                      lemon));
}

/* Every VM that has had the name, the present one first. */
static bool find_vms(const Request *request, History *history, Error **err)
{
    const World *world = request->cluster->world;
    const Machine *machine = world_machine_of_node(world, history->name);
    const Health *health = machine ? health_find(world, machine->vm_id) : NULL;
    g_autoptr(json_t) rows =
        rows_of(request, &HEALTH_ROW,
                (RowQuery){.field = "node", .text = history->name, .limit = USUAL_ROWS}, err);

    if (machine)
        add_vm(world, history, machine->vm_id, health ? health->host : NULL,
               health && health->lemon);
    JSON_EACH (row, rows)
        add_vm(world, history, json_text_at(row, "vm_id"), json_text_at(row, "host"),
               json_bool_at(row, "lemon"));
    return rows != NULL;
}

static bool follow_vms(const Request *request, History *history, Error **err)
{
    const char *vm_id = NULL;
    json_t *vm = NULL;

    if (!find_vms(request, history, err) ||
        !add_repairs(request, history, "node", history->name, err) ||
        !add_upgrades(request, history, "node", history->name, err))
        return false;
    json_object_foreach (history->vms, vm_id, vm) {
        const char *host = json_text_at(vm, "host");

        if (!add_repairs(request, history, "vm_id", vm_id, err) ||
            !add_upgrades(request, history, "vm_id", vm_id, err) ||
            (host && !add_repairs(request, history, "host", host, err)))
            return false;
    }
    return true;
}

/* The jobs that a node killed are found however old they are; the others only among the latest. */
static bool add_jobs(const Request *request, GHashTable *histories, char **names, Error **err)
{
    g_autoptr(json_t) rows =
        rows_of(request, &CASUALTY_ROW, (RowQuery){.limit = JOBS_SEARCHED}, err);

    for (char **name = names; rows && *name; name++) {
        g_autoptr(json_t) killed =
            rows_of(request, &CASUALTY_ROW,
                    (RowQuery){.field = "culprit", .text = *name, .limit = USUAL_ROWS}, err);

        if (!killed)
            return false;
        json_array_extend(rows, killed);
    }
    JSON_EACH (row, rows) {
        const char *list = json_text_at(row, "nodes");
        g_auto(GStrv) nodes = list ? hostlist_expand(list, NULL) : NULL;

        for (char **node = nodes; node && *node; node++) {
            History *history = g_hash_table_lookup(histories, *node);

            if (history)
                add_entry(history, row, "job", "time", casualty_view(row));
        }
    }
    return rows != NULL;
}

static int by_time(const void *a, const void *b)
{
    return g_strcmp0(json_text_at(*(json_t *const *)a, "time"),
                     json_text_at(*(json_t *const *)b, "time"));
}

static json_t *history_to_json(const History *history, int limit)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    json_t *vms = json_array(), *entries = json_array(), *value = NULL;
    const char *key = NULL;

    json_object_foreach (history->vms, key, value)
        json_array_append(vms, value);
    json_object_foreach (history->entries, key, value)
        g_ptr_array_add(sorted, value);
    g_ptr_array_sort(sorted, by_time);

    int omitted = MAX((int)sorted->len - limit, 0);

    for (unsigned i = omitted; i < sorted->len; i++)
        json_array_append(entries, sorted->pdata[i]);
    return json_pack("{so so so si}", "name", json_text(history->name), "vms", vms, "entries",
                     entries, "omitted", omitted);
}

json_t *api_node_history(Request *request, Error **err)
{
    g_auto(GStrv) names = request_nodes(request, err);
    g_autoptr(GHashTable) histories =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, history_free);
    int limit = 0;

    if (!names || !read_limit(request, &limit, err))
        return NULL;
    if (g_strv_length(names) > MOST_HISTORIES) {
        error_set(err, ERR_INVALID, "Name fewer, or use `pitcrew report`.",
                  "that is the history of more than %d nodes", MOST_HISTORIES);
        return NULL;
    }
    for (char **name = names; *name; name++) {
        History *history = g_new(History, 1);

        *history = (History){*name, json_object(), json_object()};
        g_hash_table_insert(histories, *name, history);
        if (!follow_vms(request, history, err))
            return NULL;
        if (json_object_size(history->vms) + json_object_size(history->entries) == 0) {
            error_set(err, ERR_INVALID, "`pitcrew status` lists the nodes.",
                      "Pitcrew has never seen a node named %s", *name);
            return NULL;
        }
    }
    if (!add_jobs(request, histories, names, err))
        return NULL;

    json_t *nodes = json_array();

    for (char **name = names; *name; name++)
        json_array_append_new(nodes, history_to_json(g_hash_table_lookup(histories, *name), limit));
    return json_pack("{so}", "nodes", nodes);
}
