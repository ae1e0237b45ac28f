#include <string.h>

#include "common/clock.h"
#include "common/process.h"
#include "project/ini.h"
#include "project/locker.h"

#define SCRIPTS "specs/default/cluster-init/scripts/"

typedef struct {
    char *home, *folder;
} Place;

static void set_up(Place *place, const void *data G_GNUC_UNUSED)
{
    place->home = g_dir_make_tmp("pitcrew-project-XXXXXX", NULL);
    place->folder = g_build_filename(place->home, "tools", NULL);
    g_assert_true(project_init(place->folder, NULL));
}

static char *shell(const Place *place, const char *script)
{
    g_autoptr(Outcome) outcome =
        process_run(&(Command){(const char *[]){"sh", "-ec", script, NULL},
                               .directory = place->folder, .timeout_ms = MINUTE_MS});

    g_assert_cmpstr(outcome->err->str, ==, "");
    g_assert_cmpint(outcome->status, ==, 0);
    return g_strdup(outcome->out->str);
}

static void tear_down(Place *place, const void *data G_GNUC_UNUSED)
{
    g_free(shell(place, "rm -r \"${PWD%/tools}\""));
    g_free(place->home);
    g_free(place->folder);
}

static void test_refusal(Place *place, const void *data)
{
    const char *const *row = data;
    g_autoptr(Error) err = NULL;

    g_free(shell(place, row[1]));
    g_assert_null(project_read(place->folder, &err));
    if (!strstr(err->cause, row[2]))
        g_error("refused as: %s", err->cause);
}

static const char *const REFUSALS[][3] = {
    {"crlf", "printf 'true\\r\\n' >" SCRIPTS "20-b.sh", SCRIPTS "20-b.sh has CRLF line endings"},
    {"mark", "printf '\\357\\273\\277true\\n' >" SCRIPTS "b.sh", "b.sh begins with a byte order"},
    {"utf-16", "printf '\\377\\376t\\0' >" SCRIPTS "b.sh", "b.sh is in UTF-16"},
    {"run-list", "printf '[spec default]\\nrun_list = recipe[a]\\n' >>project.ini",
     "Chef run_list"},
    {"cookbook", "mkdir -p specs/default/chef/a; touch specs/default/chef/a/b.rb", "uses Chef"},
    {"lost-blob", "printf '[blobs]\\nFiles = a.tgz\\n' >>project.ini",
     "\"a.tgz\", which is missing"},
    {"too-large", "truncate -s 3G blobs/huge", "the limit of 2 GiB"},
    {"circle", "ln -s . blobs/again", "folders deep"},
    {"pipe", "mkfifo blobs/pipe", "neither a file nor a folder"},
    {"no-spec", "rm -r specs", "has no spec"},
    {"bad-name", "printf '[project]\\nname = ../x\\n' >project.ini", "cannot be a project's name"},
    {"twice", "echo 'Name = b' >>project.ini", "project.ini:4: cannot read this line"},
};

static void test_as_people_write_it(Place *place, const void *data G_GNUC_UNUSED)
{
    g_free(shell(place, "printf '\\357\\273\\277; ours\\r\\n[Project]\\r\\nName: \"tools\"\\r\\n"
                        "version=2.10 # new\\r\\n[blobs]\\r\\nFiles = a b.tgz,\\r\\n  c.tgz\\r\\n"
                        "[config app.mode]\\r\\n  [[[[list Entries]]]]\\r\\n  Name = a\\r\\n"
                        "  [[[[list Entries]]]]\\r\\n  Name = b\\r\\n"
                        "[spec default]\\r\\nrun_list =\\r\\n' >project.ini\n"
                        "mkdir -p specs/default/chef/roles\n"
                        "touch 'blobs/a b.tgz' blobs/c.tgz " SCRIPTS "README.txt " SCRIPTS "a.py"));

    g_autoptr(Project) project = project_read(place->folder, NULL);

    g_assert_cmpstr(project->name, ==, "tools");
    g_assert_cmpstr(project->version, ==, "2.10");
    g_assert_cmpuint(g_strv_length(project->blobs), ==, 2);
    g_assert_cmpstr(project->warnings[0], ==, SCRIPTS "a.py will not run: only .sh files do.");
    g_assert_null(project->warnings[1]);
}

static json_t *upload(const Place *place, const char *edit, Error **err)
{
    g_free(shell(place, edit));

    g_autoptr(Project) project = project_read(place->folder, NULL);

    return locker_upload(place->home, project, &(Upload){"user1"}, err);
}

static void expect_upload(const Place *place, const char *edit, const char *outcome)
{
    g_autoptr(json_t) record = upload(place, edit, NULL);

    g_assert_cmpstr(json_text_at(record, "outcome"), ==, outcome);
}

static void test_tar_reads_the_archive(Place *place, const void *data G_GNUC_UNUSED)
{
    g_autoptr(json_t) record = upload(place,
                                      "long=blobs/$(printf %0120d 1)/$(printf %0120d 2)\n"
                                      "mkdir -p $long; head -c 100000 /dev/urandom >$long/x\n"
                                      "chmod 700 $long/x; ln -s ../project.ini blobs/linked",
                                      NULL);
    g_autofree char *said =
        shell(place, "mkdir ../out; tar -xf ../projects/tools/*.tar -C ../out\n"
                     "diff -r blobs ../out/blobs; diff -r specs ../out/specs\n"
                     "stat -c %a ../out/blobs/*/*/x; cat ../projects/*/*.tar | sha256sum");
    g_autofree char *expected = g_strdup_printf("700\n%s  -\n", json_text_at(record, "archive"));

    g_assert_cmpstr(said, ==, expected);
}

static void test_a_used_version_cannot_change(Place *place, const void *data G_GNUC_UNUSED)
{
    g_autoptr(Error) err = NULL;

    expect_upload(place, "true", "added");
    expect_upload(place, "echo 1 >blobs/a", "replaced");
    g_assert_true(locker_mark_used(place->home, "tools", "1.0.0", NULL));
    expect_upload(place, "touch -d yesterday blobs/a", "unchanged");
    g_assert_null(upload(place, "echo 2 >blobs/a", &err));
    g_assert_cmpint(err->kind, ==, ERR_UNSAFE);
    expect_upload(place, "sed -i s/1.0.0/1.10.0/ project.ini", "added");
    expect_upload(place, "sed -i s/1.10.0/1.9.0/ project.ini", "added");

    g_autoptr(json_t) latest = locker_find(place->home, "tools", NULL, NULL);
    g_autoptr(json_t) all = locker_list(place->home);
    g_autofree char *archives = shell(place, "ls -A ../projects/tools | grep -vc json");

    g_assert_cmpstr(json_text_at(latest, "version"), ==, "1.10.0");
    g_assert_cmpuint(json_array_size(all), ==, 3);
    g_assert_cmpstr(archives, ==, "2\n");
    g_assert_null(locker_find(place->home, "tools", "../tools/1.0.0", NULL));
}

static void test_any_ini_is_read_or_refused(void)
{
    static const char *const BITS[] = {"[", "]",  "[a]\n", "k", "=",  ":",
                                       " ", "\n", "\n ",   "#", "\"", "\\"};
    g_autoptr(GRand) rand = g_rand_new_with_seed(7);

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new(round % 2 ? "[a]\n" : "");
        g_autoptr(Error) err = NULL;

        for (int i = g_rand_int_range(rand, 0, 12); i > 0; i--)
            g_string_append(text, BITS[g_rand_int_range(rand, 0, G_N_ELEMENTS(BITS))]);

        g_autoptr(GHashTable) values = ini_parse(text->str, "p", &err);

        g_assert_true(!values != !err);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(REFUSALS); i++) {
        g_autofree char *name = g_strconcat("/project/refuses/", REFUSALS[i][0], NULL);

        g_test_add(name, Place, REFUSALS[i], set_up, test_refusal, tear_down);
    }
    g_test_add("/project/as-people-write-it", Place, NULL, set_up, test_as_people_write_it,
               tear_down);
    g_test_add("/project/tar-reads-the-archive", Place, NULL, set_up, test_tar_reads_the_archive,
               tear_down);
    g_test_add("/project/a-used-version-cannot-change", Place, NULL, set_up,
               test_a_used_version_cannot_change, tear_down);
    g_test_add_func("/project/any-ini-is-read-or-refused", test_any_ini_is_read_or_refused);
    return g_test_run();
}
