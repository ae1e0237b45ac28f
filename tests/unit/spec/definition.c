/* A stored definition: editing, comparing, cloning and writing it. */
#include <string.h>

#include "common/text.h"
#include "support/lab.h"

enum { SEED = 20260709, ROUNDS = 300 };

static json_t *complete(void)
{
    return lab_read(LAB_COMPLETE, NULL, NULL);
}

static const char *text_at(const json_t *definition, const char *path)
{
    return json_string_value(definition_get(definition, path));
}

static void assert_lines(char **lines, const char *wanted)
{
    g_autofree char *joined = g_strjoinv("\n", lines);

    g_assert_cmpstr(joined, ==, wanted);
}

static void test_editing(void)
{
    g_autoptr(json_t) definition = complete();
    g_autoptr(Error) err = NULL;

    g_assert_cmpstr(text_at(definition, "users.user.one.uid"), ==, "2000");
    g_assert_cmpstr(text_at(definition, "config.app.port"), ==, "27000");
    g_assert_null(definition_get(definition, "pools.none.size"));
    definition_set(definition, "pools.hpc.max_nodes", json_integer(9));
    definition_set(definition, "pools.hpc.idle_time", json_string("0:00:30"));
    definition_set(definition, "users.user3.sudo", json_true());
    definition_set(definition, "users.user2", NULL);
    definition_set(definition, "users.nobody.uid", NULL);

    g_autoptr(json_t) tidy = definition_tidy(definition, NULL);

    g_assert_cmpstr(text_at(tidy, "pools.hpc.max_nodes"), ==, "9");
    g_assert_cmpstr(text_at(tidy, "pools.hpc.idle_time"), ==, "30s");
    g_assert_cmpstr(text_at(tidy, "users.user3.sudo"), ==, "true");
    g_assert_cmpuint(json_array_size(json_at(tidy, "users")), ==, 2);

    definition_set(definition, "cloud_init_file", json_string("/etc/passwd"));
    g_assert_null(definition_tidy(definition, &err));
    g_assert_nonnull(strstr(err->cause, "cannot be used here"));
}

static void test_people_are_kept(void)
{
    g_autoptr(json_t) stored = complete();
    g_autoptr(json_t) silent = lab_definition(NULL, "");
    g_autoptr(json_t) listing = lab_definition(NULL, "users: [{name: user.one}, {name: user3}]");

    definition_keep_people(silent, stored);
    definition_keep_people(listing, stored);
    g_assert_true(json_equal(json_at(silent, "users"), json_at(stored, "users")));
    g_assert_cmpstr(text_at(listing, "users.user.one.uid"), ==, "2000");
    g_assert_null(definition_get(listing, "users.user3.uid"));
    g_assert_null(definition_get(listing, "users.user2"));
}

static void test_only_the_file_lifts_a_revocation(void)
{
    g_autoptr(json_t) stored = lab_definition(NULL, "users: [{name: user1, revoked: true}]");
    g_autoptr(json_t) stale = lab_definition(NULL, "users: [{name: user1}]");
    g_autoptr(json_t) meant = lab_definition(NULL, "users: [{name: user1, revoked: false}]");

    definition_keep_people(stale, stored);
    definition_keep_people(meant, stored);
    g_assert_true(json_equal(stale, stored));
    g_assert_false(json_equal(meant, stored));
}

static void test_diff(void)
{
    g_autoptr(json_t) before = complete();
    g_autoptr(json_t) after = complete();
    g_auto(GStrv) none = definition_diff(before, after);

    definition_set(after, "tags.answer", NULL);
    definition_set(after, "cloud_init",
                   json_string("#cloud-config\nruncmd: [a]\npackages: [git]\n"));
    json_object_set_new(json_array_get(json_at(after, "projects"), 0), "version", json_string("2"));
    definition_set(after, "users.user2", NULL);
    definition_set(after, "pools.hpc.max_nodes", json_string("8"));
    definition_set(after, "pools.gpu", json_object());

    g_auto(GStrv) lines = definition_diff(before, after);

    assert_lines(none, "");
    assert_lines(lines, "tags.answer: no → (not set)\n"
                        "cloud_init: changed\n"
                        "  + runcmd: [a]\n"
                        "projects: removed name site, version 1.10\n"
                        "projects: added name site, version 2\n"
                        "users.user2: removed\n"
                        "pools.hpc.max_nodes: 3 → 8\n"
                        "pools.gpu: added");
}

static void test_clone(void)
{
    g_autoptr(json_t) original = complete();
    g_autoptr(json_t) untouched = complete();
    g_auto(GStrv) left_out = NULL;
    g_autoptr(json_t) clone = definition_clone(original, "lab2", &left_out, NULL);
    g_auto(GStrv) changes = definition_diff(original, clone);
    g_autofree char *said = g_strjoinv("\n", left_out);

    g_assert_true(json_equal(original, untouched));
    assert_lines(changes,
                 "name: lab → lab2\n"
                 "network.peers: removed " LAB_GROUP "Microsoft.Network/virtualNetworks/hub\n"
                 "scheduler.data_disk: " LAB_GROUP "Microsoft.Compute/disks/kept → (not set)\n"
                 "pools.hpc.keep_alive: removed lab-hpc-[1,4]\n"
                 "pools.hpc.retired: removed lab-hpc-2\n"
                 "slurm.partitions.debug: removed\n"
                 "slurm.extra: changed\n"
                 "  - SuspendExcNodes=lab-hpc-1");
    g_assert_cmpuint(g_strv_length(left_out), ==, 6);
    g_assert_true(strstr(said, "live state") && strstr(said, "partition debug, which names nodes"));
    g_assert_null(definition_clone(original, "lab", &left_out, NULL));
    g_assert_null(definition_clone(original, "No Good", &left_out, NULL));
}

static char *any_text(GRand *random)
{
    static const char *const PIECES[] = {
        "a", " ",  "\n", "\t",   "#",      ": ",       "- ",     "\"", "'",   "\\",
        "|", "no", "~",  "null", "22.10",  "é",        "8:00",   "{",  "]",   ",",
        "*", "&",  "%",  "---",  "\u2028", "\xc2\x85", "\ufeff", "“",  "0x1", "<<",
    };
    GString *text = g_string_new(NULL);

    for (int count = g_rand_int_range(random, 0, 6); count > 0; count--)
        g_string_append(text, PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
    return g_string_free(text, FALSE);
}

/* No value and no comment can change the file around it. */
static void test_written_reads_back(void)
{
    static const char *const COMMENTED[] = {"", "config", "pools.hpc", "pools.hpc.size",
                                            DEFINITION_FOOT};
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(json_t) definition = lab_definition(NULL, "");
    g_autoptr(json_t) whole = complete();

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GHashTable) comments =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        g_autofree char *value = any_text(random);
        json_t *chosen = round % 50 ? definition : whole;
        g_autoptr(Error) err = NULL;

        definition_set(chosen, round % 2 ? "config.a.b" : "pools.hpc.config.a", json_text(value));
        for (size_t i = 0; i < G_N_ELEMENTS(COMMENTED); i++)
            g_hash_table_insert(comments, (char *)COMMENTED[i], any_text(random));

        g_autofree char *text = definition_to_yaml(chosen, comments);
        g_autoptr(json_t) again = lab_read(text, NULL, &err);

        if (!json_equal(chosen, again))
            g_error("%s\n%s", err ? err->cause : "it reads back otherwise", text);
    }
}

/* The part of JSON Schema that decides keys. */
static void assert_schema_knows(const json_t *schema, json_t *value)
{
    const json_t *properties = json_at(schema, "properties");
    const char *key = NULL;
    json_t *member = NULL;

    JSON_EACH (entry, value)
        assert_schema_knows(json_at(schema, "items"), entry);
    JSON_EACH (required, json_at(schema, "required"))
        g_assert_nonnull(json_object_get(value, json_string_value(required)));
    if (!properties)
        return;
    g_assert_true(json_is_false(json_object_get(schema, "additionalProperties")));
    json_object_foreach (value, key, member) {
        g_assert_nonnull(json_text_at(json_object_get(properties, key), "description"));
        assert_schema_knows(json_object_get(properties, key), member);
    }
}

static void test_json_schema(void)
{
    g_autoptr(json_t) schema = spec_json_schema();
    g_autoptr(json_t) definition = complete();
    const json_t *pool = json_at(schema, "else.properties.pools.items.properties");
    g_auto(GStrv) kinds = json_strv_at(json_array_get(json_at(pool, "kind.anyOf"), 0), "enum");

    assert_schema_knows(json_at(schema, "else"), definition);
    assert_lines(kinds, "hpc\nhtc\ngpu");
    g_assert_cmpint(json_int_at(pool, "max_nodes.maximum"), ==, POOL_MAX_NODES);
    g_assert_nonnull(json_at(schema, "then.properties.scheduler.properties.host"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/spec/definition/editing", test_editing);
    g_test_add_func("/spec/definition/people-are-kept", test_people_are_kept);
    g_test_add_func("/spec/definition/only-the-file-lifts-a-revocation",
                    test_only_the_file_lifts_a_revocation);
    g_test_add_func("/spec/definition/diff", test_diff);
    g_test_add_func("/spec/definition/clone", test_clone);
    g_test_add_func("/spec/definition/written-reads-back", test_written_reads_back);
    g_test_add_func("/spec/definition/json-schema", test_json_schema);
    return g_test_run();
}
