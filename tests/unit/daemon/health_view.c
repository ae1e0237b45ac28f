/* The views read stored rows by their fields' names, so these tests start from the real structs. */
#include "daemon/health_view.h"

#include "common/text.h"
#include "core/casualty.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Casualty, row_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Repair, row_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Health, row_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PitStop, row_free)

static json_t *evidence_of(const char *gpu)
{
    return gpu ? json_pack("{s[{ss ss} {ss ss}]}", "checks", "name", "nhc", "status", "skip",
                           "name", "gpu", "status", gpu)
               : NULL;
}

static void test_repair(void)
{
    g_autoptr(Repair) repair = row_new(&REPAIR_ROW, 7, 0);

    repair->blame = BLAME_HARDWARE;
    repair->remedy = REMEDY_REBOOT;
    repair->started_ms = 1000;

    g_autoptr(json_t) row = row_as_stored(&repair->row);
    g_autoptr(json_t) view = repair_view(row);

    g_assert_cmpint(json_int_at(view, "id"), ==, 7);
    g_assert_cmpstr(json_text_at(view, "fault"), ==, "hardware");
    g_assert_cmpstr(json_text_at(view, "action"), ==, "reboot");
    g_assert_cmpstr(json_text_at(view, "stage"), ==, "working");
    g_assert_cmpstr(json_text_at(view, "started"), ==, "1970-01-01T00:00:01.000Z");
    g_assert_true(json_is_null(json_object_get(view, "ended")));
    g_assert_true(json_is_null(json_object_get(view, "result")));
    g_assert_true(json_is_array(json_at(view, "done")));
}

static void test_casualty(void)
{
    g_autoptr(Casualty) casualty = row_new(&CASUALTY_ROW, 1, 0);

    text_set(&casualty->user, "none");
    casualty->blame = BLAME_APPLICATION;
    casualty->since_ms = 2000;

    g_autoptr(json_t) row = row_as_stored(&casualty->row);
    g_autoptr(json_t) view = casualty_view(row);

    g_assert_cmpstr(json_text_at(view, "user"), ==, "none");
    g_assert_cmpstr(json_text_at(view, "fault"), ==, "application");
    g_assert_cmpstr(json_text_at(view, "time"), ==, "1970-01-01T00:00:02.000Z");
}

/* Any repair ended at 100. */
typedef struct {
    const char *name;
    int64_t checked_ms;
    const char *checked; /* the status of its gpu check then */
    bool repaired, gone;
    Stage stage;
    Cure cure;
    const char *verified;
    const char *first, *final;
} Case;

/* clang-format off */
static const Case CASES[] = {
    {"never-checked", .first = "unchecked", .final = "unchecked"},
    {"healthy", 50, "pass", .first = "pass", .final = "pass"},
    {"silent", 50, .first = "unreachable", .final = "unreachable"},
    {"booting", 50, "pending", .first = "pending", .final = "pending"},
    {"with-a-strange-status", 50, "odd", .first = "fail", .final = "fail"},
    {"only-observed", 50, "fail", true, false, STAGE_ENDED, CURE_OBSERVED, NULL, "fail", "fail"},
    {"being-repaired", 50, "fail", true, false, STAGE_WORKING, CURE_NONE, NULL, "fail", "repairing"},
    {"held", 50, "fail", true, false, STAGE_HELD, CURE_NONE, "fail", "fail", "held"},
    {"just-repaired", 50, "fail", true, false, STAGE_ENDED, CURE_REPAIRED, "pass", "fail", "pass"},
    {"sick-again", 150, "fail", true, false, STAGE_ENDED, CURE_REPAIRED, "pass", "fail", "fail"},
    {"silent-since", 150, NULL, true, false, STAGE_ENDED, CURE_REPAIRED, "pass", "fail", "unreachable"},
    {"replaced", 0, NULL, true, true, STAGE_ENDED, CURE_REPLACED, "pass", "fail", "replaced"},
    {"gone", 0, NULL, true, true, STAGE_ENDED, CURE_REPAIRED, "pass", "fail", "gone"},
};
/* clang-format on */

static void test_report(const void *data)
{
    const Case *c = data;
    const Machine machine = {"vm", &(SetView){.pool = "gpu"}, .node = &(Node){.name = "gpu-1"}};
    g_autoptr(Health) health = row_new(&HEALTH_ROW, 1, 0);
    g_autoptr(Repair) repair = row_new(&REPAIR_ROW, 2, 0);

    health->checked_ms = c->checked_ms;
    health->checks = evidence_of(c->checked);
    text_set(&repair->node, "gpu-1");
    repair->stage = c->stage;
    repair->cure = c->cure;
    repair->ended_ms = c->stage == STAGE_ENDED ? 100 : 0;
    repair->first = evidence_of("fail");
    repair->final = evidence_of(c->verified);

    g_autoptr(json_t) repairs = c->repaired ? json_pack("[o]", row_as_stored(&repair->row)) : NULL;
    g_autoptr(json_t) node =
        report_node(c->gone ? NULL : &machine, c->gone ? NULL : health, NULL, repairs);
    const json_t *gpu = json_array_get(json_at(node, "checks"), 1);

    g_assert_cmpstr(json_text_at(node, "name"), ==, "gpu-1");
    g_assert_cmpstr(json_text_at(node, "first_result"), ==, c->first);
    g_assert_cmpstr(json_text_at(node, "final_result"), ==, c->final);
    g_assert_cmpstr(json_text_at(gpu, "first.status"), ==, c->repaired ? "fail" : c->checked);
    g_assert_cmpuint(json_array_size(json_at(node, "checks")), ==, gpu ? 2 : 0);
}

static void test_deep_checks_outlast_routine_ones(void)
{
    g_autoptr(Health) health = row_new(&HEALTH_ROW, 1, 0);
    g_autoptr(Repair) repair = row_new(&REPAIR_ROW, 2, 0);

    repair->cause = CAUSE_REQUEST;
    repair->final = evidence_of("pass");
    health->checked_ms = 150;
    health->checks = evidence_of("skip");

    g_autoptr(json_t) repairs = json_pack("[o]", row_as_stored(&repair->row));
    g_autoptr(json_t) node = report_node(NULL, health, NULL, repairs);

    g_assert_cmpstr(json_text_at(node, "first_result"), ==, "pass");
    g_assert_cmpstr(json_text_at(json_array_get(json_at(node, "checks"), 1), "final.status"), ==,
                    "pass");
}

static void test_held_node(void)
{
    g_autoptr(Health) health = row_new(&HEALTH_ROW, 1, 0);
    g_autoptr(PitStop) stop = row_new(&PIT_STOP_ROW, 2, 0);

    health->checked_ms = 1000;
    health->checks = evidence_of("pass");
    stop->step = STEP_HELD;
    stop->touched = true;
    text_set(&stop->why, "drained by user1");
    g_assert_cmpstr(health_result(health, stop), ==, "pass");

    text_set(&stop->hold_check, CHECK_BOOT);
    text_set(&stop->hold, "it did not answer");
    text_set(&stop->why, "the node is at fault (boot: it did not answer)");

    g_autoptr(json_t) silent = health_evidence(health, stop);

    g_assert_cmpstr(health_result(health, stop), ==, "unreachable");
    g_assert_cmpuint(json_array_size(json_at(silent, "checks")), ==, 1);

    text_set(&stop->hold_check, "gpu");
    stop->after = evidence_of("pending");

    g_autoptr(json_t) failing = health_evidence(health, stop);
    g_autoptr(json_t) node = report_node(
        &(Machine){.vm_id = "vm", .set = &(SetView){0}, .node = &(Node){.name = "gpu-1"}}, health,
        stop, NULL);

    g_assert_cmpstr(health_result(NULL, stop), ==, "fail");
    g_assert_cmpuint(json_array_size(json_at(failing, "checks")), ==, 2);
    g_assert_cmpstr(json_text_at(json_array_get(json_at(failing, "checks"), 0), "status"), ==,
                    "fail");
    g_assert_cmpstr(json_text_at(node, "final_result"), ==, "held");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/health-view/a-repair", test_repair);
    g_test_add_func("/health-view/a-held-node-is-not-healthy", test_held_node);
    g_test_add_func("/health-view/a-failed-job", test_casualty);
    g_test_add_func("/health-view/deep-checks-outlast-routine-ones",
                    test_deep_checks_outlast_routine_ones);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *path = g_strconcat("/health-view/reports-a-node/", CASES[i].name, NULL);

        g_test_add_data_func(path, &CASES[i], test_report);
    }
    return g_test_run();
}
