/* Pit stops that a person asks for: reboots, reimages, replacements and deep checks. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "core/group_check.h"
#include "core/image.h"
#include "core/repair.h"
#include "daemon/named.h"
#include "daemon/observe.h"
#include "daemon/visit.h"

enum { MOST_LOSSES = 10, MOST_JOBS = 10 };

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
    g_autoptr(GPtrArray) machines = named_machines(request, names, err);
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

    json_t *plan = named_plan(machines, names);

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
        names && observe_thoroughly(cluster, err) ? named_machines(request, names, err) : NULL;
    g_autoptr(Pass) pass = cluster_begin(cluster);

    if (!machines || !group_check_may_begin(pass, machines, err))
        return NULL;

    json_t *plan = named_plan(machines, names), *changes = json_at(plan, "changes");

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
        names && request_await_machines(request, err) ? named_machines(request, names, err) : NULL;
    g_autoptr(Pass) pass = cluster_begin(cluster);

    if (!machines || !withdraw_each(request, machines, pass, true, err))
        return NULL;

    json_t *plan = named_plan(machines, names), *ids = json_array();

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
