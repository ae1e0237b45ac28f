#include "slurm/roster.h"

#include <string.h>

#define RUNNING "7@m1user1@m1hpc@m1RUNNING@m11:00:00@m12@m1hpc-[1-2]@m1100@m1160@m1None@m1"
#define PENDING "8_[1-9]@m1user2@m1hpc,all@m1PENDING@m1UNLIMITED@m11@m1@m1100@m1N/A@m1Resources@m1"

static void test_fields(void)
{
    g_autoptr(json_t) jobs = roster_read(RUNNING "a@m1\n" PENDING "b@m1\n", "m1", 9, NULL);
    const json_t *first = json_array_get(jobs, 0), *second = json_array_get(jobs, 1);
    g_autoptr(json_t) some = roster_read(RUNNING "a@m1\n" PENDING "b@m1\n", "m1", 1, NULL);
    g_autoptr(json_t) none = roster_read("", "m1", 9, NULL);

    g_assert_cmpstr(json_text_at(first, "state"), ==, "running");
    g_assert_cmpstr(json_text_at(first, "started"), ==, "1970-01-01T00:02:40.000Z");
    g_assert_true(json_int_at(first, "node_count") == 2 && !json_at(first, "reason"));
    g_assert_cmpstr(json_text_at(second, "id"), ==, "8_[1-9]");
    g_assert_cmpstr(json_text_at(second, "reason"), ==, "Resources");
    g_assert_true(!json_at(second, "nodes") && !json_at(second, "started"));
    g_assert_true(json_array_size(some) == 1 && none && json_array_size(none) == 0);
}

static void test_any_name(void)
{
    static const char BYTES[] = "@m2|\n\033\377 '\"x";
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);

    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) output = g_string_new(RUNNING);

        for (int i = g_rand_int_range(rand, 0, 30); i > 0; i--)
            g_string_append_c(output, BYTES[g_rand_int_range(rand, 0, sizeof BYTES - 1)]);
        g_string_append(output, "@m1\n" PENDING "b@m1\n");

        g_autoptr(json_t) jobs = roster_read(output->str, "m1", 9, NULL);
        const char *name = json_text_at(json_array_get(jobs, 0), "name");

        g_assert_cmpuint(json_array_size(jobs), ==, 2);
        g_assert_cmpstr(json_text_at(json_array_get(jobs, 1), "user"), ==, "user2");
        g_assert_true(!name || !strpbrk(name, "\n\033\377"));
    }
}

static void test_cut_short(void)
{
    const char *whole = RUNNING "a@m1";

    for (size_t length = 1; length < strlen(whole); length++) {
        g_autofree char *part = g_strndup(whole, length);
        g_autoptr(Error) err = NULL;

        g_assert_null(roster_read(part, "m1", 9, &err));
        g_assert_nonnull(err);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/slurm/roster/reads-running-and-waiting-jobs", test_fields);
    g_test_add_func("/slurm/roster/a-name-can-hold-any-byte", test_any_name);
    g_test_add_func("/slurm/roster/refuses-a-list-that-is-cut-short", test_cut_short);
    return g_test_run();
}
