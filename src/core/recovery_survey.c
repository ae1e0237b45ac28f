/* Telling a person how the world differs from a restored journal. */
#include "core/recovery_parts.h"

#include "common/each.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "core/image.h"
#include "core/rollout.h"
#include "core/scale.h"
#include "core/service.h"

/* Frees the names. */
static void say_of(json_t *sentences, char **names, const char *what)
{
    g_autofree char *range = names ? hostlist_compress(names) : NULL;

    if (range)
        json_append_textf(sentences, "%s: %s", range, what);
    g_strfreev(names);
}

static void survey_estate(const World *world, json_t *changes, json_t *obstacles)
{
    const Estate *estate = world->estate;

    if (json_array_size(estate->upgrades) > 0)
        json_append_textf(changes, "The upgrades that its file had asked for are called off.");
    EACH (const SetView, set, world->sets) {
        if (!set_has_gone(set) && text_listed(estate->leaving_pools, set->pool))
            json_append_textf(changes, "The removal of pool %s is called off.", set->pool);
    }
    if (estate->state >= CLUSTER_TERMINATING)
        json_append_textf(changes, "It was %s, and that stands.",
                          CLUSTER_STATE_NAMES[estate->state]);
    else if (!estate->built)
        json_append_textf(obstacles,
                          "It was still being created. It would be built as it was defined then, "
                          "even if it has since been deleted, and machines that differ would be "
                          "made anew; see in Azure what there is of it.");
}

void recovery_survey_journal(const World *world, json_t *changes, json_t *obstacles)
{
    char **stopped = NULL, **held = NULL;

    if (rollout_is_live(world->rollout))
        json_append_textf(changes,
                          "Upgrade %" G_GINT64_FORMAT " to %s was under way (%s). It is ended, not "
                          "resumed; a new one passes over the nodes that have its image.",
                          world->rollout->row.id, image_version(world->rollout->image),
                          rollout_state(world->rollout));
    if (service_is_live(world->service))
        json_append_textf(changes, "The work \"%s\" was under way. It is ended, not resumed.",
                          SERVICE_KIND_NAMES[world->service->kind]);
    EACH (const PitStop, stop, world->stops)
        text_append(stop_still_holds(world, stop) ? &held : &stopped, stop->node);
    say_of(changes, stopped, "in a pit stop at the time, which is forgotten.");
    say_of(changes, held, "held at the time, and still held.");
    if (world->casualties->len > 0)
        json_append_textf(changes, "No job that had failed by then is requeued or released.");
    if (world->estate)
        survey_estate(world, changes, obstacles);
}

static bool has_a_mark(const World *world, const SetView *set)
{
    bool marked = rollout_lock(world->rollout, set) != NULL;

    EACH (const Machine, machine, world->machines)
        marked |= machine->set == set && machine->node && mark_closure_id(machine->node);
    EACH (const Reservation, reservation, world->slurm->reservations)
        marked |= mark_is_a_rollouts(reservation);
    return marked;
}

static void survey_set(const World *world, const SetView *set, json_t *changes, json_t *obstacles)
{
    const ModelLock *lock = rollout_lock(world->rollout, set);
    const char *image = set->model->image;
    bool in_motion = set->model->updating, proven = image_floats(image), has_vms = false;

    EACH (const Machine, machine, world->machines) {
        bool open = machine->set == set && !(machine->node && mark_closure_id(machine->node));

        in_motion |= machine->set == set && machine->instance->state == INSTANCE_CHANGING;
        has_vms |= machine->set == set;
        proven |= open && image_equal(machine->instance->image, image);
    }
    if (lock && !image_equal(lock->expected, image))
        json_append_textf(changes, "The model of %s named %s, and now names %s. It is left so.",
                          set->name, image_version(lock->expected), image_version(image));
    if (in_motion)
        json_append_textf(obstacles, "Azure is still changing %s; wait until it has done.",
                          set->name);
    if (!proven && has_vms && has_a_mark(world, set) &&
        !(lock && image_equal(lock->fallback, image)))
        json_append_textf(obstacles,
                          "The model of %s names %s, which no open node runs, and new VMs would "
                          "take it unverified; put the model back in Azure.",
                          set->name, image_version(image));
}

static void survey_images(const World *world, json_t *changes)
{
    char **moved = NULL;

    EACH (const Member, member, world->rollout ? world->rollout->members : NULL) {
        const Machine *machine = world_machine(world, member->vm_id);
        bool upgraded = member->state == MEMBER_UPGRADED || member->state == MEMBER_CURRENT;
        const char *known = upgraded ? world->rollout->image : member->old_image;

        if (machine && known && !image_equal(machine->instance->image, known))
            text_append(&moved, machine_name(machine));
    }
    say_of(changes, moved, "on another image than the journal says; `pitcrew status` shows which.");
}

/* A managed node may be on a VM that has yet to get its berth. */
static bool has_vm(const World *world, const Node *node)
{
    EACH (const Machine, machine, world->estate ? world->machines : NULL) {
        if (machine->set->scale && machine_serves(world, machine) == node)
            return true;
    }
    return world_machine_of_node(world, node->name) != NULL;
}

static void survey_marks(const World *world, json_t *changes)
{
    char **closed = NULL, **asleep = NULL, **stranded = NULL, **reservations = NULL;

    EACH (const Node, node, world->slurm->nodes) {
        const Machine *machine = world_machine_of_node(world, node->name);
        const PitStop *stop = machine ? world_stop(world, machine->vm_id) : NULL;

        if (mark_closure_id(node) && !(stop && stop_still_holds(world, stop)))
            text_append(node->powered_down    ? &asleep
                        : has_vm(world, node) ? &closed
                                              : &stranded,
                        node->name);
    }
    EACH (const Reservation, reservation, world->slurm->reservations) {
        if (mark_is_a_rollouts(reservation))
            text_append(&reservations, reservation->name);
    }
    say_of(changes, closed, "closed by Pitcrew. Held until `pitcrew node resume`, which verifies.");
    say_of(changes, asleep, "closed by Pitcrew, and without a VM. Our marks are removed.");
    say_of(changes, stranded,
           "closed by Pitcrew, and its VM cannot be found. Our drain and reservation stay, until "
           "you remove them with scontrol.");
    say_of(changes, reservations, "a reservation of an upgrade, which is removed.");
    if (mark_closes_cluster(world))
        json_append_textf(changes, "The whole cluster is closed by Pitcrew, and stays so until "
                                   "`pitcrew service cancel`.");
}

static bool is_defined(const World *world, const Node *node)
{
    EACH (const SetView, set, world->sets) {
        if (set->scale && text_listed(set->scale->names, node->name))
            return true;
    }
    return false;
}

static void survey_pools(const World *world, json_t *changes, json_t *obstacles)
{
    char **adopted = NULL, **gone = NULL, **undefined = NULL;

    EACH (const Berth, berth, world->berths) {
        if (berth->vm_id && berth->step != BERTH_GONE && !world_machine(world, berth->vm_id))
            text_append(&gone, berth->node);
    }
    EACH (const Machine, machine, world->machines) {
        const Berth *berth = scale_berth(world, machine->vm_id);

        if (!machine->set->scale || (berth && berth_still_stands(world, berth)))
            continue;

        const Node *node = machine_serves(world, machine);

        if (node)
            text_append(&adopted, node->name);
        else
            json_append_textf(changes,
                              "Instance %s of %s serves no node. It is neither used nor deleted.",
                              machine->instance->instance_id, machine->set->name);
    }
    EACH (const Node, node, world->slurm->nodes) {
        if (!node->powered_down && !is_defined(world, node))
            text_append(&undefined, node->name);
    }
    say_of(changes, gone, "the VM that the journal knew has gone.");
    say_of(changes, adopted, "on a VM that the journal did not have in service. It is taken on.");
    say_of(obstacles, undefined,
           "up in Slurm but not in the restored definition, so Slurm would lose them and their "
           "jobs; apply the cluster's present file.");
}

void recovery_survey(const World *world, json_t *changes, json_t *obstacles)
{
    recovery_survey_journal(world, changes, obstacles);
    survey_images(world, changes);
    EACH (const SetView, set, world->sets) {
        if (!set_has_gone(set))
            survey_set(world, set, changes, obstacles);
        else if (!world->estate || !text_listed(world->estate->leaving_pools, set->pool))
            json_append_textf(obstacles,
                              "Scale set %s no longer exists; %s the cluster's present file.",
                              set->name, world->estate ? "apply" : "adopt");
    }
    survey_marks(world, changes);
    if (world->estate)
        survey_pools(world, changes, obstacles);
}

void recovery_survey_heads(const Estate *estate, const HeadTerms *terms, json_t *obstacles)
{
    g_autoptr(GArray) heads = estate_heads(estate);
    int logins = 0;

    for (unsigned i = 0; i < heads->len; i++) {
        const Head *head = &g_array_index(heads, Head, i);
        const char *image = head->scheduler ? terms->scheduler_image : terms->login_image;

        logins += !head->scheduler;
        if (image && head->image && !image_floats(image) && !image_equal(image, head->image))
            json_append_textf(obstacles,
                              "%s runs %s, and would be replaced to get the restored definition's "
                              "%s; apply the cluster's present file.",
                              head->name, image_version(head->image), image_version(image));
    }
    if (logins > terms->login_max)
        json_append_textf(obstacles,
                          "It has %d login nodes, and those beyond the restored definition's %d "
                          "would be deleted; apply the cluster's present file.",
                          logins, terms->login_max);
}
