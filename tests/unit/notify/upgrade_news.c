#include "notify/upgrade_news.h"

#include "common/each.h"
#include "core/rollout_parts.h"
#include "support/sample.h"

static World *world_with_rollout(void)
{
    World *world = world_new();
    Rollout *rollout = row_new(&ROLLOUT_ROW, 1, 0);

    rollout->pool = g_strdup("gpu");
    rollout->image = g_strdup("p:o:s:2.0.0");
    rollout->ticket = g_strdup("CHG7");
    rollout_install(rollout, world);
    world_add_set(world, "/sets/gpu", "gpu", "batch");
    return world;
}

/* Empties the pass. */
static void assert_news(Pass *pass, const char *expected)
{
    g_autoptr(GString) kinds = g_string_new(NULL);

    EACH (const Effect, effect, pass->effects) {
        g_autoptr(json_t) message = upgrade_news(pass->world, effect, pass->now_ms);

        if (message)
            g_string_append_printf(kinds, "%s ", json_text_at(message, "kind"));
    }
    g_assert_cmpstr(g_strchomp(kinds->str), ==, expected);
    g_ptr_array_set_size(pass->effects, 0);
}

static void test_course(void)
{
    g_autoptr(World) world = world_with_rollout();
    g_autoptr(Pass) pass = pass_new(world, START_MS);
    Rollout *rollout = world->rollout;

    rollout_enter(rollout, pass, PHASE_CANARY, "why");
    rollout_enter(rollout, pass, PHASE_SOAK, "why");
    rollout_enter(rollout, pass, PHASE_APPROVAL, "why");
    rollout_prove(rollout, pass, "user1");
    assert_news(pass, "upgrade-started upgrade-awaiting-approval");

    rollout->auto_approve = true;
    rollout_enter(rollout, pass, PHASE_APPROVAL, "why");
    assert_news(pass, "");

    g_assert_true(rollout_pause(rollout, "user1", pass, NULL));
    g_assert_true(rollout_resume(rollout, "user1", pass, NULL));
    rollout_halt(rollout, pass, HALT_FAILED, "why");
    rollout_turn_round(rollout, pass, true, "why");
    assert_news(pass, "upgrade-paused upgrade-resumed upgrade-stopped upgrade-rolling-back");
}

static void test_endings(void)
{
    g_autoptr(World) world = world_with_rollout();

    world->rollout->ended_ms = START_MS;
    for (Result result = RESULT_DONE; result <= RESULT_FAILED; result++) {
        world->rollout->result = result;

        Effect note = {DO_NOTE, .name = rollout_state(world->rollout), .text = "why"};
        g_autoptr(json_t) message = upgrade_news(world, &note, START_MS);

        g_assert_true(g_str_has_suffix(json_text_at(message, "kind"), note.name));
        g_assert_null(upgrade_news(world, &note, START_MS + 1));
    }
}

static void test_held_nodes(void)
{
    g_autoptr(World) world = world_with_rollout();
    Effect note = {DO_NOTE, .node = "gpu-1", .name = STEP_NAMES[STEP_HELD], .text = "no boot"};
    PitStop *stop = row_new(&PIT_STOP_ROW, 3, 2);

    stop->vm_id = g_strdup("vm");
    stop->node = g_strdup("gpu-1");
    stop->step = STEP_HELD;
    pitstop_enlist(stop, world);
    g_assert_null(upgrade_news(world, &note, START_MS));
    stop->row.parent = world->rollout->row.id;

    g_autoptr(json_t) message = upgrade_news(world, &note, START_MS);

    g_assert_cmpstr(json_text_at(message, "title"), ==,
                    "gpu-1 is held by the upgrade of gpu to 2.0.0");
    g_assert_cmpstr(json_text_at(message, "text"), ==, "no boot (ticket CHG7)");
    g_assert_cmpstr(json_text_at(message, "partition"), ==, "batch");
    g_assert_cmpuint(json_array_size(json_at(message, "nodes")), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/upgrade-news/people-hear-of-each-turn-and-no-more", test_course);
    g_test_add_func("/upgrade-news/every-ending-is-told-when-it-happens", test_endings);
    g_test_add_func("/upgrade-news/a-node-that-a-repair-holds-is-not-the-upgrade's",
                    test_held_nodes);
    return g_test_run();
}
