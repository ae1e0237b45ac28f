/* Promises that hold for any template, tried on seeded changes to a good one. */
#include <string.h>

#include "common/text.h"
#include "support/imported.h"

enum { SEED = 20260708, ROUNDS = 250 };

static char *damage(GRand *random, const char *text)
{
    static const char *const PIECES[] = {
        "\n", "[",    "]",    "=",         ":=",    "$",     "${",   "}",
        "\"", "'''",  ",",    "#",         ".",     "/",     ": ",   "\t",
        "é",  "\033", "TODO", "undefined", "99999", "$Tags", "- x ", "\u2028",
    };
    GString *damaged = g_string_new(text);

    for (int edits = g_rand_int_range(random, 1, 4); edits > 0; edits--) {
        int at = g_rand_int_range(random, 0, (int)damaged->len - 8);

        /* Mostly into values, where damage gets past the syntax. */
        if (g_rand_int_range(random, 0, 3) > 0 && strstr(damaged->str + at, " = "))
            at = (int)(strstr(damaged->str + at, " = ") - damaged->str) + 3;
        g_string_erase(damaged, at, g_rand_int_range(random, 0, 2));
        g_string_insert(damaged, at, PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
    }
    return g_string_free(damaged, FALSE);
}

/* It gives a valid file, or a refusal that is the template's fault and has its line. */
static void test_damage(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autofree char *site = text_with(SITE, NULL, NULL);
    int accepted = 0;

    for (int round = 0; round < (g_test_thorough() ? 40 * ROUNDS : ROUNDS); round++) {
        g_autofree char *text = damage(random, site);
        g_auto(Imported) imported = imported_from(text, NULL);

        accepted += imported.spec != NULL;
        if (!imported.spec && !g_str_has_prefix(imported.refusal->cause, "t.txt:") &&
            !strstr(imported.refusal->cause, "is not a Slurm cluster") &&
            !strstr(imported.refusal->cause, "has no node array"))
            g_error("%s\n%s", imported.refusal->cause, text);
    }
    g_assert_cmpint(accepted, >, ROUNDS / 4);
}

/* A setting that is added anywhere shows somewhere in the result. */
static void test_nothing_is_dropped(void)
{
    g_autofree char *site = text_with(SITE, NULL, NULL);
    const char *end = strstr(site, "[parameters");

    for (const char *at = strstr(site, "]\n"); at < end; at = strstr(at + 1, "]\n")) {
        g_autofree char *text =
            g_strdup_printf("%.*s]\nAdded = 7%s", (int)(at - site), site, at + 1);
        g_auto(Imported) imported = imported_from(text, NULL);

        if (!strstr(json_text_at(imported.result, "text"), "Added"))
            g_error("dropped after: %.40s", at - 39);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/import/properties/damage", test_damage);
    g_test_add_func("/import/properties/nothing-is-dropped", test_nothing_is_dropped);
    return g_test_run();
}
