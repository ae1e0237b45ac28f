#include "daemon/json_writer.h"

static char *random_text(GRand *random)
{
    static const char *const PIECES[] = {"a",    "node-1", " ", "\"",   "\\", "\n",
                                         "\x01", "\x7f",   "é", "\xff", "{",  "</script>"};
    GString *text = g_string_new(NULL);

    for (int left = g_rand_int_range(random, 0, 4); left > 0; left--)
        g_string_append(text, PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
    return g_string_free(text, FALSE);
}

static void test_as_jansson(void)
{
    static const int NUMBERS[] = {0, 7, 10, -1, G_MAXINT, G_MININT};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 2000; round++) {
        g_autofree char *text = random_text(random);
        int number = NUMBERS[round % G_N_ELEMENTS(NUMBERS)];
        g_autoptr(json_t) list = json_pack("[{}i]", round);
        g_autoptr(json_t) tree =
            json_pack("{so sn si sb sO sn}", "text", json_text(text), "none", "number", number,
                      "odd", round % 2, "list", list, "null");
        g_autofree char *expected = json_format(tree, false);
        g_autoptr(GString) out = g_string_new("{");

        json_write_text(out, "text", text);
        json_write_text(out, "none", NULL);
        json_write_int(out, "number", number);
        json_write_bool(out, "odd", round % 2);
        json_write_value(out, "list", list);
        json_write_value(out, "null", NULL);
        g_assert_cmpstr(g_string_append_c(out, '}')->str, ==, expected);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/json-writer/writes-what-jansson-would", test_as_jansson);
    return g_test_run();
}
