/* The gate: a fence round the nodes that the owner's autoscaler could give an unproven image.
 *
 * Slurm gives a job its nodes before their VMs exist, and starts it as soon as they register. By
 * the time that we saw such a VM it would be too late to close it. */
#include "core/shelter_parts.h"

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/image.h"
#include "core/rollout.h"

enum { ANY_LENGTH_MINUTES = 1 };

static bool is_unproven(const World *world, const char *image)
{
    const Rollout *rollout = world->rollout;

    return !world->estate && rollout_is_live(rollout) && !rollout->approved_ms &&
           image_equal(image, rollout->image);
}

static bool is_dormant(const Node *node)
{
    return node->powered_down || node->powering_down || node->powering_up;
}

static const char *gate_name(const World *world)
{
    return world->shelter ? world->shelter->gate : NULL;
}

static bool is_behind_gate(const World *world, const Node *node)
{
    const Reservation *gate = gate_name(world) ? node_reservation(node, gate_name(world)) : NULL;

    return gate && gate->fences;
}

/* Whether it has the unproven image, and no fence of its own yet. */
static bool awaits_closure(const World *world, const Machine *machine)
{
    const Member *member = rollout_member(world->rollout, machine->vm_id);
    const PitStop *stop = world_stop(world, machine->vm_id);

    return (!member || member->state == MEMBER_ARRIVED || member->at_large) &&
           is_unproven(world, machine->instance->image) && !(stop && stop->closure.fenced_ms);
}

/* Whether the set may make such a VM, or may have made one that we have yet to close. */
static bool is_exposed(Pass *pass, const SetView *set, const ModelLock *lock)
{
    const World *world = pass->world;
    int64_t sure_ms = lock->changed_ms + world->timing.outcome_grace_ms;

    if (!is_unproven(world, world->rollout->image))
        return false;
    if ((set->update && is_unproven(world, set->update->image)) ||
        is_unproven(world, lock->writing) || is_unproven(world, lock->expected))
        return true;
    if (!gate_name(world))
        return false;
    /* A listing can lag behind the instances that it should show. */
    if (pass->now_ms < sure_ms || !pass_has_listing(pass, set, sure_ms))
        return true;
    EACH (const Machine, machine, world->machines) {
        if (machine->set == set && awaits_closure(world, machine))
            return true;
    }
    return false;
}

static bool belongs_behind_gate(const World *world, const Node *node)
{
    const Machine *machine = world_machine_of_node(world, node->name);

    return is_dormant(node) ||
           (is_behind_gate(world, node) && (!machine || awaits_closure(world, machine)));
}

/* NULL if no set is exposed. The sets of one pool have one partition. */
static const char *exposed_partition(Pass *pass)
{
    EACH (const SetView, set, pass->world->sets) {
        const ModelLock *lock = rollout_lock(pass->world->rollout, set);

        if (lock && is_exposed(pass, set, lock))
            return set->partition;
    }
    return NULL;
}

static const Reservation *find_gate(const World *world)
{
    EACH (const Reservation, reservation, gate_name(world) ? world->slurm->reservations : NULL) {
        if (text_equal(reservation->name, gate_name(world)))
            return reservation;
    }
    return NULL;
}

void shelter_claim_gate(World *world)
{
    Reservation *gate = world->slurm ? (Reservation *)find_gate(world) : NULL;

    if (gate)
        gate->ours = true;
}

void gate_remove(Pass *pass)
{
    Shelter *shelter = pass->world->shelter;

    if (find_gate(pass->world)) {
        pass_emit(pass, &(Effect){DO_UNFENCE, .name = shelter->gate});
    } else if (shelter && shelter->gate) {
        g_clear_pointer(&shelter->gate, g_free);
        pass_note(pass, "gate", NULL, "nodes without a VM may take jobs again");
    }
}

static void make_gate(Pass *pass, char *const *names)
{
    Shelter *shelter = shelter_of(pass->world);
    g_autofree char *range = hostlist_compress(names);

    if (!shelter->gate) {
        shelter->gate =
            g_strdup_printf("pitcrew-%" G_GINT64_FORMAT "-gate", pass->world->rollout->row.id);
        pass_note(pass, "gate", NULL,
                  "keeping jobs off %s, where a new VM could get the unproven image", range);
    }
    pass_emit(pass, &(Effect){DO_FENCE, .node = range, .name = shelter->gate});
}

void gate_next(Pass *pass)
{
    World *world = pass->world;
    const char *partition = world->slurm->power_saving ? exposed_partition(pass) : NULL;
    const Reservation *gate = find_gate(world);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    int present = 0;

    EACH (const Node, node, partition ? world->slurm->nodes : NULL) {
        if (text_listed(node->partitions, partition) && belongs_behind_gate(world, node)) {
            g_ptr_array_add(names, node->name);
            present += is_behind_gate(world, node);
        }
    }
    int wanted = (int)names->len;

    g_ptr_array_add(names, NULL);
    /* One that has been edited into something else is made again. */
    if (wanted == 0 || (gate && !gate->fences))
        gate_remove(pass);
    else if (!gate)
        make_gate(pass, (char **)names->pdata);
    else if (present != wanted || gate->nodes != wanted)
        /* For a reservation that stands, this changes the nodes and nothing else. */
        pass_emit(pass, &(Effect){DO_RESERVE, .name = gate->name, .list = (char **)names->pdata,
                                  .time_ms = gate->start_ms, .flags = ANY_LENGTH_MINUTES});
}

char *shelter_model_obstacle(const Pass *pass, const SetView *set, const char *image)
{
    const World *world = pass->world;

    if (!world->slurm || !world->slurm->power_saving || !is_unproven(world, image))
        return NULL;
    if (!pass_sees_slurm(pass))
        return g_strdup("Slurm does not show which nodes have no VM");
    EACH (const Node, node, world->slurm->nodes) {
        if (!is_dormant(node) || !text_listed(node->partitions, set->partition))
            continue;
        if (!is_behind_gate(world, node))
            return g_strdup_printf("Slurm will not keep jobs off %s, which has no VM", node->name);
        if (node->powering_up && !node_is_empty(node))
            return g_strdup_printf("a job is waiting for %s to get its VM", node->name);
    }
    return NULL;
}
