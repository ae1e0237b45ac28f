/* The health report: each VM's checks and repairs over a period. */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "daemon/cluster.h"
#include "daemon/health_view.h"
#include "report/report.h"

#define USUAL_PERIOD "7d"

enum { PAGE = 200 };

static void file_under_vm(json_t *by_vm, json_t *repair)
{
    const char *vm_id = json_text_at(repair, "vm_id");

    if (!json_object_get(by_vm, vm_id))
        json_object_set_new(by_vm, vm_id, json_array());
    json_array_insert(json_object_get(by_vm, vm_id), 0, repair);
}

/* vm_id → its repairs that began since then or are still under way, oldest first. */
static json_t *repairs_since(const Request *request, int64_t since_ms, Error **err)
{
    g_autoptr(json_t) by_vm = json_object();
    RowQuery query = {.limit = PAGE};
    int64_t oldest_id = INT64_MAX;

    for (bool more = true; more; query.before_id = oldest_id) {
        g_autoptr(json_t) page = store_rows(request->daemon->store, request->cluster->spec->name,
                                            REPAIR_ROW.kind, &query, err);

        if (!page)
            return NULL;
        more = json_array_size(page) == PAGE;
        JSON_EACH (row, page) {
            if (json_int_at(row, "started_ms") < since_ms) {
                more = false;
                break;
            }
            file_under_vm(by_vm, row);
            oldest_id = json_int_at(row, "id");
        }
    }
    EACH (const Repair, repair, request->cluster->world->repairs) {
        g_autoptr(json_t) row = repair->row.id < oldest_id ? row_as_stored(&repair->row) : NULL;

        if (row)
            file_under_vm(by_vm, row);
    }
    return g_steal_pointer(&by_vm);
}

static json_t *make_report(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    const World *world = cluster->world;
    const char *period = json_text_at(request->input, "since"), *vm_id = NULL;
    int64_t period_ms = 0;

    /* Before the first listing, every VM would seem to have gone. */
    if (!duration_parse(period ? period : USUAL_PERIOD, &period_ms, err) ||
        !request_await_machines(request, err))
        return NULL;

    int64_t now_ms = clock_now_ms();
    g_autoptr(json_t) by_vm = repairs_since(request, now_ms - period_ms, err);

    if (!by_vm)
        return NULL;

    json_t *nodes = json_array(), *repairs = NULL;

    EACH (const Machine, machine, world->machines)
        json_array_append_new(nodes, report_node(machine, health_find(world, machine->vm_id),
                                                 world_stop(world, machine->vm_id),
                                                 json_object_get(by_vm, machine->vm_id)));
    json_object_foreach (by_vm, vm_id, repairs) {
        if (!world_machine(world, vm_id))
            json_array_append_new(nodes, report_node(NULL, NULL, NULL, repairs));
    }
    return json_pack("{ss so so ss so}", "cluster", cluster->spec->name, "time", json_time(now_ms),
                     "since", json_time(now_ms - period_ms), "mode",
                     REPAIR_MODE_NAMES[cluster->spec->repair.mode], "nodes", nodes);
}

json_t *api_report(Request *request, Error **err)
{
    const char *format = json_text_at(request->input, "format");
    bool html = text_equal(format, "html"), csv = text_equal(format, "csv");

    if (format && !html && !csv && !text_equal(format, "json")) {
        error_set(err, ERR_INVALID, "Give html, csv or json.", "\"%.40s\" is not a format", format);
        return NULL;
    }
    g_autoptr(json_t) report = make_report(request, err);

    if (!report || !(html || csv))
        return g_steal_pointer(&report);

    g_autofree char *text = html ? report_html(report) : report_csv(report);

    return json_pack("{ss}", "text", text);
}
