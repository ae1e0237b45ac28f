#include "common/zone.h"

#include "common/clock.h"

static void test_names(void)
{
    static const char *const unknown[] = {"", "Nowhere/Town", "../zoneinfo/UTC", "+15:00"};

    /* First, so that no answer below can depend on its having been looked up. */
    g_assert_nonnull(zone_find(NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(unknown); i++)
        g_assert_null(zone_find(unknown[i]));
    g_assert_cmpint(zone_offset_ms(zone_find("utc"), 0), ==, 0);
    g_assert_cmpint(zone_offset_ms(zone_find("-03:30"), 0), ==, -210 * MINUTE_MS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/zone/knows-only-real-names", test_names);
    return g_test_run();
}
