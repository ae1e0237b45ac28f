#include "daemon/routes.h"

static void test_new_routes_are_closed(void)
{
    g_assert_cmpint(route_role(&(Route){ROUTE_GET, "/clusters/*/new"}), ==, ROLE_ADMIN);
    g_assert_cmpint(route_role(&(Route){ROUTE_POST, "/clusters/*/status"}), ==, ROLE_ADMIN);
}

static void test_viewers_change_nothing(void)
{
    for (const Route *const *table = ROUTE_TABLES; *table; table++) {
        for (const Route *route = *table; route->path; route++) {
            if (route->method == ROUTE_POST && !g_str_has_prefix(route->path, "/session"))
                g_assert_cmpint(route_role(route), >, ROLE_VIEWER);
        }
    }
}

static void test_no_route_hides_another(void)
{
    for (const Route *const *table = ROUTE_TABLES; *table; table++) {
        for (const Route *route = *table; route->path; route++) {
            g_autofree char *name = NULL;

            g_assert_true(route_find(route->method, route->path, &name) == route);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/policy/new-routes-are-closed", test_new_routes_are_closed);
    g_test_add_func("/policy/viewers-change-nothing", test_viewers_change_nothing);
    g_test_add_func("/policy/no-route-hides-another", test_no_route_hides_another);
    return g_test_run();
}
