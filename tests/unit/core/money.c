#include "core/money.h"

#include "common/clock.h"

static void assert_text(char *got, const char *want)
{
    g_assert_cmpstr(got, ==, want);
    g_free(got);
}

static void test_reading(void)
{
    static const struct {
        const char *text;
        Money want;
    } CASES[] = {
        {"0", 0},
        {"27.197", 27197000},
        {"0.1", 100000},
        {"007.50", 7500000},
        {"0.0000004999", 0},
        {"0.0000005", 1},
        {"0.9999995", MONEY_UNIT},
        {"1.5E-05", 15},
        {"5e-7", 1},
        {"5e-8", 0},
        {"1e-999", 0},
        {"12e+2", 1200 * MONEY_UNIT},
        {"9223372036854.775807", INT64_MAX},
        {"9223372036854.775808", MONEY_UNKNOWN},
        {"1e999", MONEY_UNKNOWN},
        {"-1", MONEY_UNKNOWN},
        {"1\n", MONEY_UNKNOWN},
        {"NaN", MONEY_UNKNOWN},
        {"", MONEY_UNKNOWN},
        {NULL, MONEY_UNKNOWN},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        g_assert_cmpint(money_read(CASES[i].text), ==, CASES[i].want);
}

static void test_refusals(void)
{
    static const char *const TEXTS[] = {
        NULL,  "",      "1,250",     "12,5",          "$9",  "-1", ".5",
        "1e3", "9 USD", "0.1234567", "1234567890123", "\xff"};

    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        g_autoptr(Error) err = NULL;
        Money amount = 7;

        g_assert_false(money_parse(TEXTS[i], &amount, &err));
        g_assert_cmpint(err->kind, ==, ERR_INVALID);
        g_assert_cmpint(amount, ==, 7);
    }
}

static void test_printing(void)
{
    g_autoptr(json_t) known = money_json(96000);
    g_autoptr(json_t) unknown = money_json(MONEY_UNKNOWN);

    assert_text(money_format(0), "0.00");
    assert_text(money_format(12500000), "12.50");
    assert_text(money_format(-18432), "-0.018432");
    assert_text(money_format(MONEY_UNKNOWN), "unknown");
    assert_text(money_brief(27195000), "27.20");
    assert_text(money_brief(18432), "0.0184");
    assert_text(money_brief(999999), "1.00");
    assert_text(money_brief(-3), "0.00");
    g_assert_cmpstr(json_string_value(known), ==, "0.096");
    g_assert_true(json_is_null(unknown));
}

static void test_arithmetic(void)
{
    g_assert_cmpint(money_add(money_read("0.1"), money_read("0.2")), ==, money_read("0.3"));
    /* A thousand of the dearest VMs, for ten years. */
    assert_text(money_format(money_for(money_read("98.32"), 3650 * DAY_MS * 1000)),
                "8612832000.00");
    g_assert_cmpint(money_for(1, HOUR_MS / 2), ==, 1);
    g_assert_cmpint(money_for(1, HOUR_MS / 2 - 1), ==, 0);

    g_assert_cmpint(money_add(1, MONEY_UNKNOWN), ==, MONEY_UNKNOWN);
    g_assert_cmpint(money_times(MONEY_UNKNOWN, -1), ==, MONEY_UNKNOWN);
    g_assert_cmpint(money_for(MONEY_UNKNOWN, 1), ==, MONEY_UNKNOWN);
    g_assert_cmpint(money_add(INT64_MAX, 1), ==, MONEY_UNKNOWN);
    g_assert_cmpint(money_times(INT64_MAX / 2, -3), ==, MONEY_UNKNOWN);
    g_assert_cmpint(money_for(INT64_MAX, 2 * HOUR_MS), ==, MONEY_UNKNOWN);

    g_assert_cmpint(money_times(MONEY_UNKNOWN, 0), ==, 0);
    g_assert_cmpint(money_for(MONEY_UNKNOWN, 0), ==, 0);
}

static void test_round_trip(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);

    for (int i = 0; i < 2000; i++) {
        uint64_t bits = (uint64_t)g_rand_int(rand) << 32 | g_rand_int(rand);
        Money amount = (Money)(bits >> g_rand_int_range(rand, 1, 64));
        g_autofree char *text = money_format(amount);
        g_autofree char *shifted = g_strdup_printf("%" G_GINT64_FORMAT "E-6", amount);

        g_assert_cmpint(money_read(text), ==, amount);
        g_assert_cmpint(money_read(shifted), ==, amount);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/money/digits-are-read-exactly", test_reading);
    g_test_add_func("/money/a-doubtful-amount-is-refused", test_refusals);
    g_test_add_func("/money/printing", test_printing);
    g_test_add_func("/money/unknown-and-overflow-spread-but-nothing-is-free", test_arithmetic);
    g_test_add_func("/money/any-amount-survives-as-text", test_round_trip);
    return g_test_run();
}
