#include "kit.h"

#include "agent/setup/runner.h"

#define LEAST_KIT                                                                                  \
    "{'hash': 'one', 'cluster': 'lab', 'role': 'compute', 'name': 'lab-hpc-1',"                    \
    " 'munge_key': 'AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA'%s%s}"

char *kit_text_with(const char *members)
{
    return g_strdelimit(g_strdup_printf(LEAST_KIT, *members ? ", " : "", members), "'", '"');
}

json_t *kit_with(const char *members)
{
    g_autofree char *text = kit_text_with(members);
    g_autoptr(Error) err = NULL;
    json_t *kit = kit_parse(text, strlen(text), &err);

    g_assert_cmpstr(err ? err->cause : NULL, ==, NULL);
    return kit;
}

char *stage_outcome(const Fake *fake, StageFn *stage, const char *members, bool dry)
{
    g_autoptr(json_t) kit = kit_with(members);
    g_autoptr(Run) run = run_new(&fake->node, kit);
    GString *outcome = g_string_new(NULL);

    g_assert_true(runner_prepare(&fake->node, kit, NULL));
    run->dry = dry;
    stage(run);
    JSON_EACH (change, run->changes)
        list_append(outcome, "; ", "%s", json_string_value(change));
    if (run->failure)
        list_append(outcome, "; ", "FAILED: %s", json_text_at(run->failure, "cause"));
    JSON_EACH (line, json_at(run->failure, "lines"))
        list_append(outcome, " | ", "%s", json_string_value(line));
    return g_string_free(outcome, FALSE);
}

void expect_stage(const Fake *fake, StageFn *stage, const char *members, const char *glob)
{
    g_autofree char *outcome = stage_outcome(fake, stage, members, false);

    expect_text(outcome, glob);
}

void expect_file(const Fake *fake, const char *path, const char *glob)
{
    g_autofree char *text = node_read(&fake->node, path, NULL);

    expect_text(text ? text : "(no file)", glob ? glob : "(no file)");
}
