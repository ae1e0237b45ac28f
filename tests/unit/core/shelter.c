/* The shelter alone, on a world that each test arranges by hand. */
#include "core/shelter.h"

#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"
#include "core/repair.h"
#include "core/rollout.h"

#define OLD "a:b:c:1.0.0"
#define NEW "a:b:c:2.0.0"

/* n1 has a VM as far as Slurm knows, and n2 has none. */
static World *world_beside(void)
{
    World *world = world_new();
    Snapshot *snapshot = snapshot_new();

    world->timing = (Timing){.slurm_poll_ms = 5 * SECOND_MS, .outcome_grace_ms = MINUTE_MS};
    world->owner_makes_vms = snapshot->power_saving = snapshot->shelters = true;
    for (const char *const *name = (const char *const[]){"n1", "n2", NULL}; *name; name++) {
        Node *node = snapshot_add_node(snapshot, *name);

        text_append(&node->partitions, "hpc");
        node->needs_shelter = node->stays_up = true;
    }
    snapshot_node(snapshot, "n2")->powered_down = true;
    world_add_set(world, "/sets/a", "hpc", "hpc");
    world_see_slurm(world, snapshot);
    world->slurm_current = true;
    return world;
}

/* What a pass asks of Slurm, that long after the last. */
static void expect(World *world, int64_t after_ms, const char *expected)
{
    static const char *const WORDS[] = {
        [DO_SHELTER] = "except",  [DO_UNSHELTER] = "expose", [DO_FENCE] = "fence",
        [DO_UNFENCE] = "unfence", [DO_RESERVE] = "refence",  [DO_SWITCH_OFF] = "off",
        [DO_SWITCH_ON] = "on"};
    g_autoptr(Pass) pass = pass_new(world, world->slurm->taken_ms += after_ms);
    g_autoptr(GString) asked = g_string_new(NULL);

    shelter_next(pass);
    EACH (const Effect, effect, pass->effects) {
        g_autofree char *list =
            effect->list ? g_strjoinv(",", (char **)effect->list) : g_strdup(effect->node);

        if (effect->kind < G_N_ELEMENTS(WORDS) && WORDS[effect->kind])
            g_string_append_printf(asked, "%s %s ", WORDS[effect->kind], list ? list : "");
    }
    g_assert_cmpstr(g_strchomp(asked->str), ==, expected);
}

static PitStop *add_stop(World *world)
{
    PitStop *stop = row_new(&PIT_STOP_ROW, 0, 0);

    stop->node = g_strdup("n1");
    stop->vm_id = g_strdup("vm-1");
    world_add_row(world, &stop->row);
    return stop;
}

static void retire(World *world, PitStop *stop)
{
    stop->row.retired = true;

    g_autoptr(GPtrArray) rows = world_changed_rows(world);

    world_mark_saved(world, rows);
}

static void set_exception(Node *node, bool running, bool filed)
{
    node->excepted = running || filed;
    node->needs_shelter = !(running && filed);
}

static void test_exception(void)
{
    g_autoptr(World) world = world_beside();
    Node *node = snapshot_node(world->slurm, "n1");

    expect(world, HOUR_MS, "");

    PitStop *stop = add_stop(world);

    expect(world, HOUR_MS, "except n1");
    expect(world, SECOND_MS, ""); /* it does not spin on a write that had no effect */
    expect(world, MINUTE_MS, "except n1");
    set_exception(node, true, true);
    expect(world, MINUTE_MS, "");
    set_exception(node, false, false); /* somebody has rewritten the list */
    expect(world, MINUTE_MS, "except n1");
    set_exception(node, true, true);

    retire(world, stop);
    expect(world, MINUTE_MS, "expose n1");
    set_exception(node, false, true);
    expect(world, MINUTE_MS, "expose n1");
    g_assert_false(world->shelter->row.retired);
    set_exception(node, false, false);
    expect(world, MINUTE_MS, "");
    g_assert_true(world->shelter->row.retired);
}

static void test_sites_exception(void)
{
    g_autoptr(World) world = world_beside();
    Node *node = snapshot_node(world->slurm, "n1");
    PitStop *stop = add_stop(world);

    set_exception(node, true, false);
    expect(world, HOUR_MS, "except n1");
    set_exception(node, true, true);
    retire(world, stop);
    expect(world, HOUR_MS, "");
}

static void test_stale_snapshot(void)
{
    g_autoptr(World) world = world_beside();

    add_stop(world);
    world->slurm_current = false;
    expect(world, HOUR_MS, "");
}

static ModelLock *add_canary(World *world)
{
    Rollout *rollout = row_new(&ROLLOUT_ROW, 7, 0);
    ModelLock *lock = row_new(&MODEL_LOCK_ROW, 8, 7);

    rollout->image = g_strdup(NEW);
    lock->set = g_strdup("/sets/a");
    lock->resting = g_strdup(OLD);
    lock->expected = g_strdup(OLD);
    rollout_install(rollout, world);
    rollout_add_child(rollout, &lock->row);
    return lock;
}

static bool model_may_name(World *world, const char *image)
{
    g_autoptr(Pass) pass = pass_new(world, world->slurm->taken_ms);
    g_autofree char *obstacle = shelter_model_obstacle(pass, world->sets->pdata[0], image);

    return !obstacle;
}

static void test_gate(void)
{
    g_autoptr(World) world = world_beside();
    ModelLock *lock = add_canary(world);
    Node *dormant = snapshot_node(world->slurm, "n2");
    Reservation *gate = g_new(Reservation, 1);

    expect(world, HOUR_MS, "");
    text_set(&lock->writing, NEW);
    g_assert_false(model_may_name(world, NEW));
    g_assert_true(model_may_name(world, OLD));
    expect(world, MINUTE_MS, "fence n2");

    *gate = (Reservation){g_strdup(world->shelter->gate), .fences = true, .nodes = 1};
    g_ptr_array_add(world->slurm->reservations, gate);
    g_ptr_array_add(dormant->reservations, gate);
    expect(world, MINUTE_MS, "");
    g_assert_true(model_may_name(world, NEW));
    dormant->powering_up = dormant->occupied = true; /* a job got it before the gate stood */
    g_assert_false(model_may_name(world, NEW));
    snapshot_node(world->slurm, "n1")->powering_down = true;
    expect(world, MINUTE_MS, "refence n1,n2");
    snapshot_node(world->slurm, "n1")->powering_down = false;

    /* It stands until a listing must have shown whatever was made meanwhile. */
    text_set(&lock->writing, NULL);
    lock->changed_ms = world->slurm->taken_ms;
    expect(world, HOUR_MS, "");
    world_see_instances(world, world->sets->pdata[0], g_ptr_array_new(), world->slurm->taken_ms);
    expect(world, MINUTE_MS, "unfence");
}

static void test_recall(void)
{
    g_autoptr(World) world = world_beside();
    ModelLock *lock = add_canary(world);
    Node *node = snapshot_node(world->slurm, "n1");
    Repair *repair = row_new(&REPAIR_ROW, 0, 0);

    world->rollout->approved_ms = 1;
    repair->node = g_strdup("n1");
    repair->vm_id = g_strdup("vm-1");
    repair->set = g_strdup("/sets/a");
    repair->stage = STAGE_REPLACING;
    world_add_row(world, &repair->row);

    expect(world, HOUR_MS, "off n1");
    node->powering_down = true;
    expect(world, MINUTE_MS, "");
    node->powering_down = false;
    node->powered_down = true;
    text_set(&lock->expected, NEW); /* its new VM would get that */
    expect(world, MINUTE_MS, "");
    text_set(&lock->expected, OLD);
    expect(world, MINUTE_MS, "on n1");
    node->powering_up = true;
    expect(world, MINUTE_MS, "");
    node->powering_up = false; /* it has failed; the repair's deadline deals with that */
    expect(world, MINUTE_MS, "");
}

static void test_gate_outlasts_a_late_vm(void)
{
    g_autoptr(World) world = world_beside();
    ModelLock *lock = add_canary(world);
    Member *member = row_new(&MEMBER_ROW, 9, 7);
    Instance *instance = g_new(Instance, 1);
    GPtrArray *instances = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    Reservation *gate = g_new(Reservation, 1);

    text_set(&lock->writing, NEW);
    expect(world, HOUR_MS, "fence n2");
    *gate = (Reservation){g_strdup(world->shelter->gate), .fences = true, .nodes = 1};
    g_ptr_array_add(world->slurm->reservations, gate);
    g_ptr_array_add(snapshot_node(world->slurm, "n2")->reservations, gate);
    text_set(&lock->writing, NULL);

    member->vm_id = g_strdup("vm-2");
    member->state = MEMBER_SKIPPED;
    member->at_large = true;
    rollout_add_child(world->rollout, &member->row);
    *instance = (Instance){.vm_id = g_strdup("vm-2"),
                           .instance_id = g_strdup("2"),
                           .computer_name = g_strdup("late"),
                           .image = g_strdup(NEW)};
    g_ptr_array_add(instances, instance);
    world_see_instances(world, world->sets->pdata[0], instances, world->slurm->taken_ms);
    expect(world, HOUR_MS, "");
    world->rollout->approved_ms = 1;
    expect(world, MINUTE_MS, "unfence");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/shelter/excepts-a-node-for-its-pit-stop", test_exception);
    g_test_add_func("/shelter/leaves-the-sites-exception", test_sites_exception);
    g_test_add_func("/shelter/distrusts-a-stale-snapshot", test_stale_snapshot);
    g_test_add_func("/shelter/gates-nodes-without-a-vm", test_gate);
    g_test_add_func("/shelter/recalls-a-node-once", test_recall);
    g_test_add_func("/shelter/gates-an-unproven-vm-that-is-late", test_gate_outlasts_a_late_vm);
    return g_test_run();
}
