#include "core/release.h"

#include <glib.h>

static void test_rules(void)
{
    static const struct {
        const char *older, *newer;
        bool go_together;
    } CASES[] = {
        {"22.05.8", "23.02.7", true},  {"22.05.8", "23.11.1", true}, {"22.05.8", "24.05.0", false},
        {"22.05.8", "24.11.5", false}, {"23.02.7", "24.05.4", true}, {"23.02.7", "24.11.5", true},
        {"23.02.7", "25.05.1", false}, {"23.11.9", "25.05.1", true}, {"24.05.4", "25.11.5", true},
        {"24.05.4", "26.05.0", false}, {"20.11.9", "22.05.8", true},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *behind = release_forbids_node(CASES[i].older, CASES[i].newer);
        g_autofree char *forward = release_forbids_controller(CASES[i].newer, CASES[i].older);
        g_autofree char *ahead = release_forbids_node(CASES[i].newer, CASES[i].older);
        g_autofree char *backward = release_forbids_controller(CASES[i].older, CASES[i].newer);

        g_assert_cmpint(behind == NULL, ==, CASES[i].go_together);
        g_assert_cmpint(forward == NULL, ==, CASES[i].go_together);
        g_assert_true(ahead && backward);
    }
}

static void test_what_forbids_nothing(void)
{
    static const char *const VERSIONS[] = {NULL,    "",         "24",      "24.",        "24.1",
                                           "x4.11", "124.11.1", "24.11.0", "24.11.9-rc1"};

    for (size_t i = 0; i < G_N_ELEMENTS(VERSIONS); i++) {
        g_assert_null(release_forbids_node(VERSIONS[i], "24.11.5"));
        g_assert_null(release_forbids_node("24.11.5", VERSIONS[i]));
        g_assert_null(release_forbids_controller(VERSIONS[i], "24.11.5"));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/release/the-controller-leads-by-at-most-its-span", test_rules);
    g_test_add_func("/release/one-release-or-an-unknown-one-forbids-nothing",
                    test_what_forbids_nothing);
    return g_test_run();
}
