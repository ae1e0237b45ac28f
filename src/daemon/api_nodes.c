/* Letting a held node try again. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "core/image.h"
#include "core/pitstop.h"
#include "daemon/observe.h"
#include "daemon/plan.h"

static PitStop *held_stop(const World *world, const char *name, Error **err)
{
    EACH (PitStop, stop, world->stops) {
        if (text_equal(stop->node, name) && stop->step == STEP_HELD)
            return stop;
    }
    error_set(err, ERR_UNSAFE, "Pitcrew lifts only its own holds; `pitcrew status` shows them.",
              "node %s is not held", name);
    return NULL;
}

json_t *api_node_resume(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_auto(GStrv) names = request_nodes(request, err);
    g_auto(GStrv) waivers = names ? waivers_read(cluster->spec, request->input, err) : NULL;
    g_autoptr(json_t) changes = json_array();
    g_autoptr(GPtrArray) stops = g_ptr_array_new();

    if (!waivers || !observe_thoroughly(cluster, err))
        return NULL;
    for (char **name = names; *name; name++) {
        PitStop *stop = held_stop(cluster->world, *name, err);
        const Machine *machine = stop ? world_machine(cluster->world, stop->vm_id) : NULL;

        if (!stop)
            return NULL;
        if (text_equal(stop->failed_check, CHECK_PAIR) && !text_listed(waivers, CHECK_PAIR)) {
            error_set(
                err, ERR_UNSAFE,
                "Try `pitcrew upgrade rollback`. Or run such a job yourself, as root in the node's "
                "reservation, and then give --waive " CHECK_PAIR ".",
                "%s failed a job across two nodes, which checks on one node cannot rule out",
                *name);
            return NULL;
        }
        if (text_equal(stop->hold_check, CHECK_GROUP) && !text_listed(waivers, CHECK_GROUP)) {
            error_set(err, ERR_UNSAFE,
                      "Run `pitcrew node check --deep` on it and two healthy nodes, or give "
                      "--waive " CHECK_GROUP ".",
                      "%s failed jobs across nodes, which checks on one node cannot rule out",
                      *name);
            return NULL;
        }
        g_ptr_array_add(stops, stop);
        if (stop->drained && machine && machine->node && !node_is_empty(machine->node))
            json_append_textf(changes, "%s still runs jobs, and will be reopened as it is.", *name);
        else
            json_append_textf(changes,
                              "%s will be checked as it is, on %s, and reopened only if it passes.",
                              *name, image_version(machine ? machine->instance->image : NULL));
    }
    if (!request->dry_run) {
        Pass *pass = cluster_begin(cluster);

        EACH (PitStop, stop, stops) {
            stop->order = ORDER_VERIFY;
            pass_note(pass, "resumed", stop->node, "%s asked for it to be verified again",
                      request->who);
            for (char **check = waivers; *check; check++) {
                text_append(&stop->waivers, *check);
                pass_note(pass, "waived", stop->node, "%s waived the check %s", request->who,
                          *check);
            }
        }
        cluster_commit(cluster, pass);
    }
    return json_pack("{sO so}", "changes", changes, "nodes", json_strv(names));
}
