/* Random expressions, against C's own arithmetic and against three-valued logic. */
#include "support/fixture.h"

enum { SEED = 20260707, ROUNDS = 500, NO = 0, UNKNOWN = 1, YES = 2 };

/* Writes with no more brackets than precedence needs. */
static int64_t write_sum(GRand *random, GString *text, int depth)
{
    int64_t sum = 0;

    for (int terms = g_rand_int_range(random, 1, 4), i = 0; i < terms; i++) {
        bool minus = i > 0 && g_rand_boolean(random);
        int64_t term = g_rand_int_range(random, -9, 10), divisor = g_rand_int_range(random, 1, 5);

        g_string_append_printf(text, "%s%d", i == 0 ? "" : minus ? " - " : "+", (int)term);
        if (depth > 0 && g_rand_boolean(random)) {
            term *= write_sum(random, g_string_append(text, "*("), depth - 1);
            g_string_append_printf(text, ") / %d", (int)divisor);
            term /= divisor;
        }
        sum += minus ? -term : term;
    }
    return sum;
}

/* In this order, "and" is the least and "or" the greatest. */
static int write_logic(GRand *random, GString *text, int depth)
{
    static const char *const WORDS[] = {"False", "Unset", "true"};
    int any = NO, all = YES;

    for (int parts = g_rand_int_range(random, 1, 5); parts > 0; parts--) {
        int value = g_rand_int_range(random, NO, YES + 1);

        if (depth > 0 && g_rand_boolean(random)) {
            value = YES - write_logic(random, g_string_append(text, "!("), depth - 1);
            g_string_append_c(text, ')');
        } else {
            g_string_append(text, WORDS[value]);
        }
        all = MIN(all, value);
        if (parts > 1 && g_rand_boolean(random)) {
            g_string_append(text, " && ");
        } else {
            g_string_append(text, parts > 1 ? "||" : "");
            any = MAX(any, all);
            all = YES;
        }
    }
    return any;
}

static void test_expressions(void)
{
    static const char *const SHOWN[] = {"false", "undefined", "true"};
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new("[cluster c]\n[[node n]]\nSum := ");
        g_autofree char *sum = g_strdup_printf("%" G_GINT64_FORMAT, write_sum(random, text, 3));
        int truth = write_logic(random, g_string_append(text, "\nTruth = ${"), 3);
        g_autoptr(Template) template = fixture_read(g_string_append_c(text, '}')->str, NULL);

        fixture_assert(fixture_node(template, "n"), "Sum", sum);
        fixture_assert(fixture_node(template, "n"), "Truth", SHOWN[truth]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/template/properties/expressions", test_expressions);
    return g_test_run();
}
