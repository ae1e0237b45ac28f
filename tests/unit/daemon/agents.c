#include "daemon/agents.h"

#include <elf.h>
#include <glib/gstdio.h>
#include <string.h>

#define OWN "bin/pitcrew-agent"
#define ARM "lib/pitcrew/pitcrew-agent-aarch64"

typedef struct {
    char *prefix, *bin;
} Installation;

static void install(const Installation *place, const char *name, Elf64_Half machine)
{
    Elf64_Ehdr header = {.e_ident = ELFMAG, .e_machine = machine};
    g_autofree char *path = g_build_filename(place->prefix, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);

    g_mkdir_with_parents(folder, 0700);
    g_assert_true(g_file_set_contents(path, (char *)&header, sizeof header, NULL));
}

static void set_up(Installation *place, const void *data G_GNUC_UNUSED)
{
    place->prefix = g_dir_make_tmp(NULL, NULL);
    place->bin = g_build_filename(place->prefix, "bin", NULL);
    install(place, OWN, EM_X86_64);
}

static void tear_down(Installation *place, const void *data G_GNUC_UNUSED)
{
    const char *const names[] = {OWN, ARM, "lib/pitcrew", "lib", "bin", ""};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(place->prefix, names[i], NULL);

        g_remove(path);
    }
    g_free(place->prefix);
    g_free(place->bin);
}

static void assert_lacking(const Installation *place, const char *machine, const char *remedy)
{
    g_autoptr(GPtrArray) agents = agents_load(place->bin, NULL);
    g_autoptr(Error) err = NULL;

    g_assert_null(agents_choose(agents, machine, "10.0.0.7", &err));
    g_assert_nonnull(strstr(err->cause, "10.0.0.7"));
    g_assert_nonnull(strstr(err->cause, machine));
    g_assert_nonnull(strstr(err->remedy, remedy));
}

static void test_choice(Installation *place, const void *data G_GNUC_UNUSED)
{
    install(place, ARM, EM_AARCH64);

    g_autoptr(GPtrArray) agents = agents_load(place->bin, NULL);
    const Agent *arm = agents_choose(agents, "aarch64", "node", NULL);
    const Agent *own = agents_choose(agents, "x86_64", "node", NULL);

    g_assert_cmpint(((Elf64_Ehdr *)g_bytes_get_data(arm->program, NULL))->e_machine, ==,
                    EM_AARCH64);
    g_assert_cmpint(((Elf64_Ehdr *)g_bytes_get_data(own->program, NULL))->e_machine, ==, EM_X86_64);
    g_assert_cmpstr(arm->hash, !=, own->hash);
}

static void test_lacking(Installation *place, const void *data G_GNUC_UNUSED)
{
    assert_lacking(place, "aarch64", "scripts/setup --package");
    assert_lacking(place, "riscv64", "only for x86_64 and aarch64");
    install(place, ARM, EM_X86_64);
    assert_lacking(place, "aarch64", "scripts/setup --package");
}

static void test_damaged(Installation *place, const void *data G_GNUC_UNUSED)
{
    g_autoptr(Error) err = NULL;

    install(place, ARM, EM_NONE);
    g_assert_null(agents_load(place->bin, &err));
    g_assert_nonnull(strstr(err->cause, ARM));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/agents/each-machine-gets-its-own", Installation, NULL, set_up, test_choice,
               tear_down);
    g_test_add("/agents/a-lacking-one-is-named", Installation, NULL, set_up, test_lacking,
               tear_down);
    g_test_add("/agents/a-damaged-one-is-refused", Installation, NULL, set_up, test_damaged,
               tear_down);
    return g_test_run();
}
