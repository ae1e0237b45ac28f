/* A new VM from the owner, for a node whose old one a repair has deleted.
 *
 * Slurm takes a node's new address only as it powers up, and the owner's own ResumeProgram knows
 * the name, size and placement group. So the node is switched off, and then on. */
#include "core/shelter_parts.h"

#include "common/each.h"
#include "common/text.h"
#include "core/repair.h"
#include "core/rollout.h"

static bool model_rests(const World *world, const SetView *set)
{
    const ModelLock *lock = set ? rollout_lock(world->rollout, set) : NULL;

    return !lock || (!set->update && model_lock_is_resting(lock));
}

static void recall(const Repair *repair, const Node *node, Pass *pass)
{
    World *world = pass->world;
    Shelter *shelter = shelter_of(world);
    bool was_off = text_listed(shelter->switched_off, node->name);

    if (text_listed(shelter->switched_on, node->name))
        return;
    if (!was_off && (node->powering_down || node->powered_down)) {
        text_append(&shelter->switched_off, node->name);
        was_off = true;
    }
    if (was_off && !node->powering_down && (node->powering_up || !node->powered_down)) {
        text_append(&shelter->switched_on, node->name);
        pass_note(pass, "replacing", node->name, "its owner is making a new VM");
    } else if (node->powering_down || !node_is_empty(node) ||
               pass->now_ms - shelter->asked_ms < world->timing.slurm_poll_ms) {
        return;
    } else if (was_off ? model_rests(world, world_set(world, repair->set))
                       : !world_machine_of_node(world, node->name)) {
        shelter->asked_ms = pass->now_ms;
        pass_emit(pass, &(Effect){was_off ? DO_SWITCH_ON : DO_SWITCH_OFF, .node = node->name});
    }
}

static void keep_only(char ***names, char *const *wanted)
{
    g_auto(GStrv) all = g_steal_pointer(names);

    for (char **name = all; name && *name; name++) {
        if (text_listed(wanted, *name))
            text_append(names, *name);
    }
}

void recalls_next(Pass *pass)
{
    World *world = pass->world;
    g_auto(GStrv) awaited = NULL;

    EACH (const Repair, repair, world->owner_makes_vms ? world->repairs : NULL) {
        const Node *node = snapshot_node(world->slurm, repair->node);

        if (repair->stage != STAGE_REPLACING || !node)
            continue;
        text_append(&awaited, node->name);
        recall(repair, node, pass);
    }
    if (world->shelter) {
        keep_only(&world->shelter->switched_off, awaited);
        keep_only(&world->shelter->switched_on, awaited);
    }
}
