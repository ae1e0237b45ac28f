#include "core/folded.h"

static void test_round_trip(void)
{
    static const char *const CASES[][2] = {
        {"pass", "pass"}, {"skip", "pass"}, {"pending", "pending"}, {"fail", "fail"}};

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(json_t) report = json_pack(
            "{ss ss ss s[{ss ss ss sf}]}", "vm_id", "vm", "image", "image", "disk_id", "disk",
            "checks", "name", "nccl", "status", CASES[i][0], "detail", "\"é\\", "value", 180.1);
        g_autoptr(Guest) guest = guest_from_report(report);
        g_autoptr(json_t) plain = guest_evidence(guest);
        g_autoptr(json_t) folded = evidence_folded(guest);
        g_autoptr(json_t) unfolded = evidence_unfold(folded);
        g_autoptr(json_t) again = evidence_unfold(unfolded);

        g_assert_true(json_equal(unfolded, plain) && json_equal(again, plain));
        g_assert_cmpstr(evidence_result(folded), ==, CASES[i][1]);
        g_assert_cmpstr(evidence_result(plain), ==, CASES[i][1]);
    }
    g_assert_null(evidence_unfold(NULL));
    g_assert_cmpstr(evidence_result(NULL), ==, "unknown");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/folded/evidence-loses-nothing", test_round_trip);
    return g_test_run();
}
