/* Checking nodes at once, while they stay open. */
#include "daemon/api.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/folded.h"
#include "core/pitstop.h"
#include "daemon/health_view.h"
#include "daemon/named.h"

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
    const PitStop *stop = world_stop(world, vm_id);

    if (health && health->checked_ms >= since_ms) {
        const char *result = health_result(health, NULL);
        g_autoptr(json_t) evidence = evidence_unfold(health->checks);

        return verdict_new(result, text_equal(result, "fail") ? NULL : health->trouble, evidence);
    }
    if (!machine)
        return verdict_new("unchecked", "its VM has gone", NULL);
    if (stop && stop->step != STEP_OPENED && !health_can_check(world, machine)) {
        g_autofree char *note =
            g_strdup_printf("it is in a pit stop (%s): %s", STEP_NAMES[stop->step], stop->why);

        return verdict_new("unchecked", note, NULL);
    }
    /* A pit stop that has reopened its node is about to end. */
    if (!stop && !health_can_check(world, machine))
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
        names && request_await_machines(request, err) ? named_machines(request, names, err) : NULL;
    g_autoptr(json_t) plan = machines ? named_plan(machines, names) : NULL;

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
