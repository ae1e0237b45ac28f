/* Runs each fuzz target on its inputs: the seeds, which some parser must accept, and the files
 * named found-*, each of which once broke a promise. */
#include "fuzz/fuzz.h"

#define INPUTS FUZZ_DIR "/inputs"

static void test_inputs(const void *name)
{
    g_autofree char *path = g_build_filename(INPUTS, name, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    TargetFn *target = target_find(name);

    g_assert_true(target != NULL);
    for (const char *entry = NULL; (entry = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, entry, NULL);
        g_autofree char *bytes = NULL;
        size_t length = 0;

        g_test_message("%s", entry);
        g_assert_true(g_file_get_contents(file, &bytes, &length, NULL));
        if (!target_run(target, bytes, length) && !g_str_has_prefix(entry, "found-"))
            g_error("nothing accepts the seed %s", file);
    }
    target_run(target, "", 0);
}

int main(int argc, char **argv)
{
    g_autoptr(GDir) folder = g_dir_open(INPUTS, 0, NULL);
    size_t count = 0;

    g_test_init(&argc, &argv, NULL);
    for (const char *name = NULL; (name = g_dir_read_name(folder)); count++) {
        g_autofree char *path = g_strconcat("/fuzz/", name, NULL);

        g_test_add_data_func_full(path, g_strdup(name), test_inputs, g_free);
    }
    g_assert_cmpuint(count, ==, target_count());
    return g_test_run();
}
