/* Letting a cluster go. It is forgotten only once every trace of ours has been seen to be gone. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "core/repair.h"
#include "core/rollout.h"
#include "core/shelter.h"
#include "daemon/align.h"
#include "daemon/canvass.h"
#include "daemon/hooks.h"
#include "daemon/observe.h"
#include "daemon/visit.h"

#define HANDED_OVER "failed validation after an image change"

enum { MOST_ROUNDS = 3 };

static bool may_release(const Cluster *cluster, bool force, Error **err)
{
    const World *world = cluster->world;

    if (rollout_is_live(world->rollout)) {
        error_set(err, ERR_UNSAFE, "Let it finish, or cancel it or roll it back.",
                  "an upgrade of %s is under way (%s)", cluster->spec->name,
                  rollout_state(world->rollout));
        return false;
    }
    if (align_is_under_way(cluster)) {
        error_set(err, ERR_UNSAFE, "Wait until it is done.", "a node array is being aligned");
        return false;
    }
    EACH (const Repair, repair, world->repairs) {
        if (repair->stage != STAGE_ENDED && repair->stage != STAGE_HELD) {
            error_set(err, ERR_UNSAFE, "Wait until it is done.", "node %s is being repaired",
                      repair->node);
            return false;
        }
    }
    EACH (const PitStop, stop, world->stops) {
        if (stop->step != STEP_OPENED && !(force && stop->step == STEP_HELD)) {
            error_set(
                err, ERR_UNSAFE,
                stop->step == STEP_HELD
                    ? "Mend it and run `pitcrew node resume`, or use --force to leave it drained."
                    : "Wait until it is done.",
                "node %s is %s", stop->node, stop->step == STEP_HELD ? "held" : "in a pit stop");
            return false;
        }
    }
    return true;
}

/* A held node must stay closed, so its drain is reworded as the site's own. True if there was
 * anything to do. */
static bool hand_over_closures(Cluster *cluster)
{
    Pass *pass = cluster_begin(cluster);

    EACH (PitStop, stop, cluster->world->stops) {
        const Node *node = snapshot_node(cluster->world->slurm, stop->node);

        closure_observe(&stop->closure, node, pass);
        if (stop->step == STEP_HELD && node && !stop->closure.their_reason &&
            !text_equal(node->reason, HANDED_OVER))
            pass_emit(pass, &(Effect){DO_DRAIN, .node = node->name, .name = node->reason,
                                      .text = HANDED_OVER});
        else
            closure_open(&stop->closure, stop->node, false, pass);
    }
    shelter_abandon(pass);

    bool needed = pass->effects->len > 0;

    cluster_commit(cluster, pass);
    return needed;
}

static bool clear_slurm(Cluster *cluster, Error **err)
{
    for (int round = 0; round <= MOST_ROUNDS; round++) {
        if (!observe_thoroughly(cluster, err))
            return false;
        if (!hand_over_closures(cluster))
            return true;
    }
    error_set(err, ERR_FAILED, "Look at `scontrol show reservation` and `sinfo -R`.",
              "Slurm keeps marks of ours");
    return false;
}

/* One that found the agent gone would install it again. */
static bool is_being_visited(const World *world)
{
    EACH (const Machine, machine, world->machines) {
        if (machine->checking_up || machine->visiting)
            return true;
    }
    return false;
}

static void clear_nodes(Cluster *cluster, json_t *left_behind)
{
    g_auto(Canvass) canvass = canvass_begin();

    while (is_being_visited(cluster->world))
        task_wait();
    EACH (const Machine, machine, cluster->world->machines) {
        if (machine->instance->running)
            visit_to_clean_up(cluster, machine, canvass_hear,
                              canvass_ask(&canvass, machine_name(machine)));
        else if (g_hash_table_contains(cluster->host_keys, machine->vm_id))
            tally_add(canvass.unreached, machine_name(machine), "its VM is not running");
    }
    canvass_await(&canvass);
    tally_to_sentences(canvass.unreached, left_behind);
    tally_to_sentences(canvass.failed, left_behind);
}

/* Puts what is done, or would be, at the head of the reply's changes. */
static bool clear_hooks(const Request *request, json_t *reply, Error **err)
{
    HookOrder order = {.dry_run = request->dry_run, .if_any = true, .who = request->who};
    g_autoptr(json_t) done = hooks_change(request->cluster, &order, err);

    if (!done)
        return false;
    json_array_extend(json_at(done, "changes"), json_at(reply, "changes"));
    json_object_set(reply, "changes", json_at(done, "changes"));
    return true;
}

static bool clear(const Request *request, bool force, json_t *reply, Error **err)
{
    Cluster *cluster = request->cluster;
    json_t *left_behind = json_at(reply, "left_behind");
    g_autoptr(Error) trouble = NULL;

    if (clear_slurm(cluster, &trouble)) {
        if (!clear_hooks(request, reply, &trouble))
            json_append_textf(left_behind, "Slurm's hooks: %s", trouble->cause);
        clear_nodes(cluster, left_behind);
    } else {
        json_append_textf(left_behind, "nothing could be checked: %s", trouble->cause);
    }
    if (force || json_array_size(left_behind) == 0)
        return true;
    error_set(
        err, ERR_FAILED,
        "Run this again when that is mended, or use --force to forget the cluster all the same.",
        "cannot confirm that every trace is gone: %s",
        json_string_value(json_array_get(left_behind, 0)));
    return false;
}

static void forget(Request *request)
{
    Daemon *daemon = request->daemon;
    const char *name = request->cluster->spec->name;
    g_autofree char *note = g_strdup_printf("%s released it", request->who);

    store_begin(daemon->store);
    store_drop_cluster(daemon->store, name);
    store_add_event(daemon->store, name, daemon_now_ms(), "released", NULL, note);
    daemon_commit(daemon);
    g_ptr_array_remove(daemon->clusters, g_steal_pointer(&request->cluster));
}

static json_t *describe(const Cluster *cluster)
{
    json_t *changes = json_array();

    json_append_textf(changes, "The agent and its files will be removed from %u nodes.",
                      cluster->world->machines->len);
    EACH (const PitStop, stop, cluster->world->stops) {
        if (stop->step == STEP_HELD)
            json_append_textf(changes, "%s is held; it stays drained, as \"" HANDED_OVER "\".",
                              stop->node);
    }
    for (char **name = cluster->world->shelter ? cluster->world->shelter->nodes : NULL;
         name && *name; name++)
        json_append_textf(changes, "Power saving may take the VM of %s again.", *name);
    json_append_textf(
        changes,
        "Pitcrew will forget cluster %s. Its upgrade records return if it is adopted again.",
        cluster->spec->name);
    return json_pack("{so s[]}", "changes", changes, "left_behind");
}

json_t *api_cluster_release(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    Daemon *daemon = request->daemon;
    bool force = json_bool_at(request->input, "force");

    if (!may_release(cluster, force, err))
        return NULL;

    g_autoptr(json_t) reply = describe(cluster);

    if (request->dry_run) {
        clear_hooks(request, reply, NULL);
        return g_steal_pointer(&reply);
    }
    if (daemon->rearranging) {
        error_set(err, ERR_CONFLICT, "Try again when it has finished.",
                  "a cluster is being adopted or released");
        return NULL;
    }
    daemon->rearranging = true;
    cluster_await_users(cluster, 1);
    cluster->passive = true;

    bool cleared = may_release(cluster, force, err) && clear(request, force, reply, err);

    cluster->leaving = cluster->passive = daemon->rearranging = false;
    if (!cleared)
        return NULL;
    forget(request);
    return g_steal_pointer(&reply);
}
