/* Checks and repairs that a person asks for, and where repairs stand. */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/breaker.h"
#include "core/group_check.h"
#include "core/image.h"
#include "core/pitstop.h"
#include "daemon/health_view.h"
#include "daemon/messenger.h"
#include "daemon/observe.h"
#include "daemon/visit.h"

enum { RECENT_REPAIRS = 20, MOST_LOSSES = 10, MOST_JOBS = 10 };

/* Names are reused, so a request may say which VMs its dry run showed. Borrowed until a wait. */
static GPtrArray *find_machines(const Request *request, char **names, Error **err)
{
    g_autoptr(GPtrArray) machines = g_ptr_array_new();

    for (char **name = names; *name; name++) {
        Machine *machine = world_machine_of_node(request->cluster->world, *name);
        const char *shown =
            json_string_value(json_object_get(json_at(request->input, "vms"), *name));

        if (!machine) {
            error_set(err, ERR_INVALID, "`pitcrew status` lists the nodes.",
                      "there is no node named %s with a VM", *name);
            return NULL;
        }
        if (shown && !text_equal(shown, machine->vm_id)) {
            error_set(err, ERR_UNSAFE, "Run the command again, to see the new plan.",
                      "%s has become another VM since the plan was shown", *name);
            return NULL;
        }
        g_ptr_array_add(machines, machine);
    }
    return g_steal_pointer(&machines);
}

static json_t *plan_new(const GPtrArray *machines, char **names)
{
    json_t *vms = json_object();

    EACH (const Machine, machine, machines)
        json_object_set_new(vms, machine->node->name, json_text(machine->vm_id));
    return json_pack("{s[] so so}", "changes", "nodes", json_strv(names), "vms", vms);
}

/* Checks at once */

static const PitStop *working_stop(const World *world, const char *vm_id)
{
    const PitStop *stop = world_stop(world, vm_id);

    return stop && stop->step != STEP_OPENED ? stop : NULL;
}

static json_t *verdict_new(const char *result, const char *note, const json_t *evidence)
{
    json_t *checks = json_at(evidence, "checks");

    return json_pack("{ss so so}", "result", result, "note", json_text(note), "checks",
                     checks ? json_incref(checks) : json_array());
}

/* NULL while the check is still to come. */
static json_t *verdict_on(const Request *request, const char *vm_id, int64_t since_ms)
{
    const World *world = request->cluster->world;
    const Machine *machine = world_machine(world, vm_id);
    const Health *health = health_find(world, vm_id);
    const PitStop *stop = working_stop(world, vm_id);

    if (health && health->checked_ms >= since_ms) {
        const char *result = health_result(health);

        return verdict_new(result, text_equal(result, "fail") ? NULL : health->trouble,
                           health->checks);
    }
    if (!machine)
        return verdict_new("unchecked", "its VM has gone", NULL);
    if (stop && !health_can_check(world, machine)) {
        g_autofree char *note =
            g_strdup_printf("it is in a pit stop (%s): %s", STEP_NAMES[stop->step], stop->why);

        return verdict_new("unchecked", note, NULL);
    }
    /* A pit stop that has reopened its node is about to end. */
    if (!world_stop(world, vm_id) && !health_can_check(world, machine))
        return verdict_new("unchecked", "its VM is off, or Azure is changing it", NULL);
    if (request->cluster->leaving || request->daemon->stopping)
        return verdict_new("unchecked",
                           "the daemon is stopping, or the cluster's settings are changing", NULL);
    if (clock_now_ms() > since_ms + world->timing.check_timeout_ms)
        return verdict_new("unchecked", "its turn did not come within timing.check_timeout", NULL);
    return NULL;
}

static json_t *await_verdicts(const Request *request, json_t *vms, int64_t since_ms)
{
    g_autoptr(json_t) verdicts = json_object();
    json_t *results = json_array(), *vm_id = NULL;
    const char *name = NULL;
    bool healthy = true;

    while (true) {
        json_object_foreach (vms, name, vm_id) {
            json_t *verdict = json_object_get(verdicts, name)
                                  ? NULL
                                  : verdict_on(request, json_string_value(vm_id), since_ms);

            if (verdict)
                json_object_set_new(verdicts, name, verdict);
        }
        if (json_object_size(verdicts) == json_object_size(vms))
            break;
        task_wait();
    }
    json_object_foreach (vms, name, vm_id) {
        const Repair *repair = repair_of(request->cluster->world, json_string_value(vm_id));
        json_t *result = json_pack("{ss sO so}", "name", name, "vm_id", vm_id, "repair",
                                   json_text(repair ? repair->why : NULL));

        json_object_update(result, json_object_get(verdicts, name));
        json_array_append_new(results, result);
        healthy &= text_equal(json_text_at(result, "result"), "pass");
    }
    return json_pack("{sb ss so}", "healthy", healthy, "mode",
                     REPAIR_MODE_NAMES[request->cluster->spec->repair.mode], "nodes", results);
}

json_t *api_node_check(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_auto(GStrv) names = request_nodes(request, err);
    g_autoptr(GPtrArray) machines =
        names && request_await_machines(request, err) ? find_machines(request, names, err) : NULL;
    g_autoptr(json_t) plan = machines ? plan_new(machines, names) : NULL;

    if (!plan || request->dry_run) {
        EACH (const Machine, machine, machines)
            json_append_textf(json_at(plan, "changes"), "%s will be checked, while it stays open.",
                              machine->node->name);
        return g_steal_pointer(&plan);
    }
    Pass *pass = cluster_begin(cluster);
    int64_t since_ms = pass->now_ms;

    EACH (const Machine, machine, machines)
        health_want(health_of(pass, machine), since_ms, true);
    cluster_commit(cluster, pass);
    cluster_wake(cluster);
    return await_verdicts(request, json_at(plan, "vms"), since_ms);
}

/* Pit stops on request */

static void describe_jobs(json_t *changes, const Node *node)
{
    for (unsigned i = 0; i < MIN(node->jobs->len, MOST_JOBS); i++) {
        const Job *job = node->jobs->pdata[i];

        json_append_textf(changes, "  It first waits for job %s of %s (time limit %s).", job->id,
                          job->user, job->time_limit);
    }
    if (node->jobs->len > MOST_JOBS)
        json_append_textf(changes, "  And for %u more.", node->jobs->len - MOST_JOBS);
}

static void describe_losses(json_t *changes, const Guest *guest)
{
    const json_t *disk = guest ? guest->disk : NULL;
    const json_t *places = json_at(disk, "places");
    g_auto(GStrv) packages = json_strv_at(disk, "packages");

    if (!disk)
        json_append_textf(changes, "  Its disk was not examined%s%s.",
                          guest && guest->error ? ": " : "",
                          guest && guest->error ? guest->error->cause : "");
    for (size_t i = 0; i < MIN(json_array_size(places), MOST_LOSSES); i++) {
        const json_t *place = json_array_get(places, i);
        g_autofree char *size = g_format_size(json_int_at(place, "bytes"));

        json_append_textf(changes, "  It loses %s, added under %s since its first boot.", size,
                          json_text_at(place, "path"));
    }
    if (json_array_size(places) > MOST_LOSSES || json_bool_at(disk, "truncated"))
        json_append_textf(changes, "  It may lose more than is listed.");
    if (*packages) {
        g_autofree char *all = g_strjoinv(", ", packages);
        g_autofree char *some = text_line(all, 300);

        json_append_textf(changes, "  It loses packages: %s.", some);
    }
}

static void describe_remedy(json_t *changes, const World *world, const Machine *machine,
                            Remedy remedy, GHashTable *survey)
{
    const char *name = machine->node->name;

    if (remedy == REMEDY_REBOOT)
        json_append_textf(
            changes,
            "%s will be closed, rebooted, verified and reopened. It keeps its VM and its OS disk.",
            name);
    else if (remedy == REMEDY_REIMAGE)
        json_append_textf(changes,
                          "%s will be closed, reimaged with %s, verified and reopened. Its OS disk "
                          "is wiped, with its logs and SSH host keys.",
                          name, image_version(machine->instance->image));
    else if (world->owner_makes_vms)
        json_append_textf(
            changes,
            "%s will be closed, and terminated by CycleCloud with its local disks. Slurm "
            "then powers it up again, on a new VM that Azure may not have.",
            name);
    else
        json_append_textf(changes,
                          "%s will be closed, and its VM deleted with its local disks. Scale set "
                          "%s is then asked for another, which Azure may not have.",
                          name, machine->set->name);
    describe_jobs(changes, machine->node);
    if (g_hash_table_size(survey) > 0)
        describe_losses(changes, g_hash_table_lookup(survey, machine->vm_id));
}

static GPtrArray *find_repairable(const Request *request, char **names, Remedy remedy, Error **err)
{
    g_autoptr(GPtrArray) machines = find_machines(request, names, err);
    g_autoptr(Pass) pass = cluster_begin(request->cluster);
    const CycleCloudAccess *owner = &request->cluster->spec->cyclecloud;

    if (machines && remedy == REMEDY_REPLACE && owner->cluster && !owner->url) {
        error_set(err, ERR_UNSAFE, "Give cyclecloud.url, or terminate the node in CycleCloud.",
                  "only CycleCloud may replace its nodes, and Pitcrew has no access to it");
        return NULL;
    }
    EACH (const Machine, machine, machines) {
        if (!repair_may_request(pass, machine, remedy, err))
            return NULL;
    }
    return g_steal_pointer(&machines);
}

static void survey_disks(Cluster *cluster, const GPtrArray *machines, GHashTable *survey)
{
    g_auto(GStrv) vm_ids = NULL;

    EACH (const Machine, machine, machines)
        text_append(&vm_ids, machine->vm_id);
    survey_take(cluster, survey, vm_ids, WITH_DISK_REPORT);
}

json_t *api_node_repair(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    Remedy remedy = text_equal(request->verb, "reboot")    ? REMEDY_REBOOT
                    : text_equal(request->verb, "reimage") ? REMEDY_REIMAGE
                                                           : REMEDY_REPLACE;
    g_auto(GStrv) names = request_nodes(request, err);
    g_autoptr(GHashTable) survey = survey_new();
    g_autoptr(GPtrArray) machines = names && observe_thoroughly(cluster, err)
                                        ? find_repairable(request, names, remedy, err)
                                        : NULL;

    if (machines && request->dry_run && remedy != REMEDY_REBOOT) {
        survey_disks(cluster, machines, survey);
        g_ptr_array_unref(machines);
        machines = find_repairable(request, names, remedy, err);
    }
    if (!machines)
        return NULL;

    json_t *plan = plan_new(machines, names);

    EACH (const Machine, machine, machines)
        describe_remedy(json_at(plan, "changes"), cluster->world, machine, remedy, survey);
    if (machines->len > 1)
        json_append_textf(json_at(plan, "changes"),
                          "They take turns, within their pool's max_unavailable.");
    if (request->dry_run)
        return plan;

    Pass *pass = cluster_begin(cluster);
    json_t *ids = json_array();

    EACH (const Machine, machine, machines)
        json_array_append_new(
            ids, json_integer(repair_request(pass, machine, remedy, request->who)->row.id));
    cluster_commit(cluster, pass);
    json_object_set_new(plan, "ids", ids);
    return plan;
}

json_t *api_node_check_deeply(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_auto(GStrv) names = request_nodes(request, err);
    g_autoptr(GPtrArray) machines =
        names && observe_thoroughly(cluster, err) ? find_machines(request, names, err) : NULL;
    g_autoptr(Pass) pass = cluster_begin(cluster);

    if (!machines || !group_check_may_begin(pass, machines, err))
        return NULL;

    json_t *plan = plan_new(machines, names), *changes = json_at(plan, "changes");

    EACH (const Machine, machine, machines) {
        json_append_textf(changes,
                          "%s will be closed, checked in depth, and reopened if it passes.",
                          machine->node->name);
        describe_jobs(changes, machine->node);
    }
    if (machines->len > 1)
        json_append_textf(changes, "Those that pass alone stay closed for one job across them all. "
                                   "If that fails, pairs find the guilty.");
    if (!request->dry_run) {
        json_object_set_new(
            plan, "ids",
            json_pack("[I]", (json_int_t)group_check_begin(pass, machines, request->who)->row.id));
        cluster_commit(cluster, g_steal_pointer(&pass));
    }
    return plan;
}

static bool withdraw_each(const Request *request, const GPtrArray *machines, Pass *pass,
                          bool dry_run, Error **err)
{
    EACH (const Machine, machine, machines) {
        Repair *repair = repair_of(pass->world, machine->vm_id);

        if (!repair) {
            error_set(err, ERR_INVALID, "`pitcrew repair status` shows what is under way.",
                      "nothing has been asked of %s", machine->node->name);
            return false;
        }
        if (!repair_withdraw(repair, pass, request->who, dry_run, err))
            return false;
    }
    return true;
}

json_t *api_node_cancel(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_auto(GStrv) names = request_nodes(request, err);
    g_autoptr(GPtrArray) machines =
        names && request_await_machines(request, err) ? find_machines(request, names, err) : NULL;
    g_autoptr(Pass) pass = cluster_begin(cluster);

    if (!machines || !withdraw_each(request, machines, pass, true, err))
        return NULL;

    json_t *plan = plan_new(machines, names), *ids = json_array();

    EACH (const Machine, machine, machines) {
        const Repair *repair = repair_of(cluster->world, machine->vm_id);

        json_append_textf(json_at(plan, "changes"),
                          "%s will be reopened as it is; the %s %s is called off.",
                          machine->node->name, repair->check, repair->detail);
        json_array_append_new(ids, json_integer(repair->row.id));
    }
    json_object_set_new(plan, "ids", ids);
    if (!request->dry_run) {
        withdraw_each(request, machines, pass, false, NULL);
        cluster_commit(cluster, g_steal_pointer(&pass));
    }
    return plan;
}

/* Where repairs stand */

static json_t *repair_now(const World *world, const json_t *row)
{
    json_t *view = repair_view(row);
    const PitStop *stop =
        json_int_at(row, "ended_ms") ? NULL : working_stop(world, json_text_at(row, "vm_id"));

    json_object_set_new(view, "pit_stop", json_text(stop ? STEP_NAMES[stop->step] : NULL));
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

json_t *api_notify_test(Request *request, Error **err)
{
    const char *name = json_text_at(request->input, "webhook");
    g_autoptr(json_t) changes = json_array();

    EACH (const Webhook, webhook, request->dry_run ? request->cluster->spec->notify : NULL) {
        if (!name || text_equal(name, webhook->name))
            json_append_textf(changes, "%s would be sent a test message.", webhook->name);
    }
    if (request->dry_run && json_array_size(changes) == 0)
        json_append_textf(changes, "The cluster file has no %swebhook.", name ? "such " : "");
    if (request->dry_run)
        return json_pack("{sO}", "changes", changes);

    json_t *results = messenger_test(request->cluster->messenger, name, request->who, err);

    return results ? json_pack("{so}", "webhooks", results) : NULL;
}
