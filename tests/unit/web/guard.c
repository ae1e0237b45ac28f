#include "web/guard.h"

static const Listener LISTENER = {-1, NULL, "https://pitcrew.test"};

static void test_hosts(void)
{
    static const char *const OURS[] = {"localhost", "LocalHost:80",     "127.0.0.1:7465",
                                       "[::1]:1",   "pitcrew.test:443", "192.0.2.1"};
    static const char *const OTHERS[] = {
        "",           "other.test",     "localhost.other.test", "127.0.0.1.other.test",
        "[::1",       "[localhost]",    "localhost:65536",      "localhost:1@other.test",
        "localhost:", "a.pitcrew.test", "localhost other.test", NULL};

    for (size_t i = 0; i < G_N_ELEMENTS(OURS); i++)
        g_assert_true(guard_host(&LISTENER, OURS[i], NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(OTHERS); i++)
        g_assert_false(guard_host(&LISTENER, OTHERS[i], NULL));
}

/* Whatever stands before and after it, a header with another's name in it is not ours. */
static void test_no_spelling_lets_another_in(void)
{
    static const char *const PIECES[] = {"localhost", "127.0.0.1", "[", "]", "::1", ":",
                                         "80",        "@",         ".", "/", " ",   "pitcrew.test"};
    GRand *random = g_rand_new_with_seed(8);

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) host = g_string_new("other.test");

        for (int pieces = g_rand_int_range(random, 0, 6); pieces > 0; pieces--)
            g_string_insert(host, g_rand_boolean(random) ? 0 : -1,
                            PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
        g_assert_false(guard_host(&LISTENER, host->str, NULL));
        g_string_prepend(host, "http://");
        g_assert_false(guard_origin(&LISTENER, "localhost", host->str, NULL, NULL));
    }
    g_rand_free(random);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/guard/hosts", test_hosts);
    g_test_add_func("/guard/no-spelling-lets-another-in", test_no_spelling_lets_another_in);
    return g_test_run();
}
