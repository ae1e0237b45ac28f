/* Host ranges: compressing and expanding again gives the same names, in order and once each. */
#include "common/hostlist.h"

#include "fuzz/fuzz.h"

enum { MOST_COMPARED = 2000 };

bool fuzz_hostlist(Input input)
{
    Error *err = NULL;
    g_auto(GStrv) names = hostlist_expand(input.text, &err);

    g_assert_cmpint(hostlist_count(input.text), ==, names ? (int)g_strv_length(names) : -1);
    if (!expect_outcome(names, &err))
        return false;
    g_assert_cmpuint(g_strv_length(names), <=, HOSTLIST_MAX_NAMES);
    if (g_strv_length(names) > MOST_COMPARED)
        return true;

    g_autofree char *compressed = hostlist_compress(names);
    g_auto(GStrv) again = hostlist_expand(compressed, NULL);
    g_autoptr(GHashTable) left = g_hash_table_new(g_str_hash, g_str_equal);

    for (char **name = names; *name; name++)
        g_hash_table_add(left, *name);
    for (char **name = again; *name; name++) {
        g_assert_true(g_hash_table_remove(left, *name));
        g_assert_true(!name[1] || (hostlist_compare(name[0], name[1]) < 0 &&
                                   hostlist_compare(name[1], name[0]) > 0));
    }
    g_assert_cmpuint(g_hash_table_size(left), ==, 0);
    return true;
}
