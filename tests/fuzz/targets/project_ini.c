/* A CycleCloud project's project.ini. */
#include "fuzz/fuzz.h"
#include "project/ini.h"

bool fuzz_project_ini(Input input)
{
    Error *err = NULL;
    g_auto(GStrv) halves = input_halves(input);
    g_autoptr(GHashTable) values = ini_parse(halves[0], "project.ini", &err);

    if (!expect_outcome(values, &err))
        return false;

    g_autofree char **keys = (char **)g_hash_table_get_keys_as_array(values, NULL);

    for (char **key = keys; *key; key++) {
        g_assert_nonnull(strchr(*key, '/'));
        g_assert_true(g_utf8_validate(*key, -1, NULL));
        g_assert_true(g_utf8_validate(g_hash_table_lookup(values, *key), -1, NULL));
    }
    return true;
}
