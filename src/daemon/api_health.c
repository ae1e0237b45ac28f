/* Where repairs stand, and the breaker. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/group_check.h"
#include "core/pitstop.h"
#include "daemon/cluster.h"
#include "daemon/health_view.h"
#include "daemon/messenger.h"

enum { RECENT_REPAIRS = 20 };

static json_t *repair_now(const World *world, const json_t *row)
{
    json_t *view = repair_view(row);
    const PitStop *stop =
        json_int_at(row, "ended_ms") ? NULL : world_stop(world, json_text_at(row, "vm_id"));

    json_object_set_new(
        view, "pit_stop",
        json_text(stop && stop->step != STEP_OPENED ? STEP_NAMES[stop->step] : NULL));
    return view;
}

static json_t *group_view(const json_t *row)
{
    g_auto(GStrv) guilty = json_strv_at(row, "guilty");

    return json_pack("{sI so so so so}", "id", (json_int_t)json_int_at(row, "id"), "why",
                     json_text(json_text_at(row, "why")), "failure",
                     json_text(json_text_at(row, "failure")), "guilty", json_strv(guilty), "ended",
                     json_time(json_int_at(row, "ended_ms")));
}

/* The id is a repair's, or a group check's. */
static bool add_requested(const Request *request, int64_t id, json_t *reply, Error **err)
{
    Store *store = request->daemon->store;
    const char *name = request->cluster->spec->name;
    g_autoptr(json_t) groups =
        store_rows(store, name, GROUP_CHECK_ROW.kind, &(RowQuery){.id = id, .limit = 1}, err);
    RowQuery query = json_array_size(groups) ? (RowQuery){.parent = id, .limit = G_MAXINT}
                                             : (RowQuery){.id = id, .limit = 1};
    g_autoptr(json_t) rows = groups ? store_rows(store, name, REPAIR_ROW.kind, &query, err) : NULL;

    if (rows && json_array_size(groups) + json_array_size(rows) == 0) {
        error_set(err, ERR_NOT_FOUND, NULL, "there is no repair or deep check %" G_GINT64_FORMAT,
                  id);
        return false;
    }
    JSON_EACH (group, groups)
        json_object_set_new(reply, "group", group_view(group));
    for (size_t i = json_array_size(rows); i > 0; i--) {
        const json_t *row = json_array_get(rows, i - 1);
        json_t *view = repair_now(request->cluster->world, row);
        json_t *checks = json_at(row, "final.checks");

        json_object_set_new(view, "checks", checks ? json_incref(checks) : json_array());
        json_array_append_new(json_at(reply, "repairs"), view);
    }
    return rows != NULL;
}

json_t *api_repairs_requested(Request *request, Error **err)
{
    const char *list = json_text_at(request->input, "ids");
    g_auto(GStrv) ids = g_strsplit(list ? list : "", ",", -1);
    g_autoptr(json_t) reply = json_pack("{s[] sn}", "repairs", "group");

    for (char **text = ids; *text; text++) {
        gint64 id = 0;

        if (!g_ascii_string_to_signed(*text, 10, 1, G_MAXINT64, &id, NULL)) {
            error_set(err, ERR_INVALID, NULL, "ids must be numbers with commas between them");
            return NULL;
        }
        if (!add_requested(request, id, reply, err))
            return NULL;
    }
    return g_steal_pointer(&reply);
}

static void add_troubles(const World *world, json_t *reply)
{
    EACH (const Machine, machine, world->machines) {
        const Health *health = health_find(world, machine->vm_id);
        json_t *users = health && health->lemon ? json_array() : NULL, *time = NULL;
        const char *user = NULL;

        if (health && health->trouble && !repair_of(world, machine->vm_id))
            json_array_append_new(json_at(reply, "sick"),
                                  json_pack("{so ss so so}", "node",
                                            json_text(machine_name(machine)), "vm_id",
                                            machine->vm_id, "trouble", json_text(health->trouble),
                                            "since", json_time(health->troubled_ms)));
        if (!users)
            continue;
        json_object_foreach (health->victims, user, time)
            json_array_append_new(users, json_text(user));
        json_array_append_new(json_at(reply, "lemons"),
                              json_pack("{so ss so so}", "node", json_text(machine_name(machine)),
                                        "vm_id", machine->vm_id, "host", json_text(health->host),
                                        "users", users));
    }
}

json_t *api_repair_status(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    const World *world = cluster->world;
    const RepairPolicy *policy = &cluster->spec->repair;

    request_await_machines(request, NULL);

    g_autoptr(json_t) rows =
        store_rows(request->daemon->store, cluster->spec->name, REPAIR_ROW.kind,
                   &(RowQuery){.limit = RECENT_REPAIRS + (int)world->repairs->len}, err);
    g_autoptr(json_t) group = world->group ? row_as_stored(&world->group->row) : NULL;

    if (!rows)
        return NULL;

    json_t *reply = json_pack(
        "{ss ss sb sb so s[] s[] s[] s[] s[] so so}", "cluster", cluster->spec->name, "mode",
        REPAIR_MODE_NAMES[policy->mode], "report", policy->report, "replace", policy->replace,
        "breaker", breaker_view(world), "repairs", "observed", "ended", "sick", "lemons", "group",
        group ? group_view(group) : json_null(), "messages", messenger_status(cluster->messenger));

    EACH (const Repair, repair, world->repairs) {
        g_autoptr(json_t) row = repair->stage != STAGE_ENDED ? row_as_stored(&repair->row) : NULL;

        if (row)
            json_array_append_new(json_at(reply, "repairs"), repair_now(world, row));
    }
    JSON_EACH (row, rows) {
        bool observed = text_equal(json_text_at(row, "cure"), CURE_NAMES[CURE_OBSERVED]);

        if (text_equal(json_text_at(row, "stage"), STAGE_NAMES[STAGE_ENDED]))
            json_array_insert_new(json_at(reply, observed ? "observed" : "ended"), 0,
                                  repair_view(row));
    }
    add_troubles(world, reply);
    return reply;
}

json_t *api_repair_reset(Request *request, Error **err G_GNUC_UNUSED)
{
    Cluster *cluster = request->cluster;
    bool open = breaker_is_open(cluster->world);
    json_t *changes = json_array();

    if (open) {
        json_append_textf(changes, "The breaker opened because %s.", cluster->world->breaker->why);
        json_append_textf(changes, "It will be closed, and every finding forgotten. Only a node "
                                   "that fails a new check is then repaired.");
    } else {
        json_append_textf(changes, "The breaker is not open, so there is nothing to reset.");
    }
    if (open && !request->dry_run) {
        Pass *pass = cluster_begin(cluster);

        breaker_reset(pass, request->who);
        cluster_commit(cluster, pass);
    }
    return json_pack("{so sb}", "changes", changes, "needless", !open);
}
