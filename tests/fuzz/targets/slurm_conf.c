/* slurm.conf, as a site's extra lines, as the file that takes our hooks, and for power saving. */
#include "fuzz/fuzz.h"
#include "slurm/conf.h"
#include "slurm/conf_lines.h"
#include "slurm/hook_conf.h"
#include "slurm/power.h"

#define HOOK "/our/hook"

static bool try_settings(const char *text)
{
    Error *err = NULL;
    g_autoptr(GPtrArray) settings = conf_settings(text, "extra", &err);

    if (!expect_outcome(settings, &err))
        return false;
    expect_outcome(conf_check_site_file(text, &err), &err);

    g_autofree char *changed = conf_with_line(text, "MaxJobCount=7", NULL);
    g_autoptr(GPtrArray) after = conf_settings(changed, "extra", NULL);

    g_assert_cmpstr(conf_value(after, "maxjobcount"), ==, "7");
    return true;
}

static bool is_ours(const char *value)
{
    return text_equal(value, HOOK);
}

static void expect_restored(const char *edited, const char *text)
{
    g_autofree char *restored = conf_restore(edited, "slurm.conf", is_ours, NULL);

    g_assert_cmpstr(restored, ==, text);
    g_strfreev(conf_differences(text, edited));
}

/* Our changes can be taken back to the byte. */
static void try_hooks(const char *text)
{
    Error *err = NULL;
    g_autofree char *bare = conf_restore(text, "slurm.conf", is_ours, &err);

    if (!expect_outcome(bare, &err) || !text_equal(bare, text))
        return;

    g_autoptr(GPtrArray) entries = conf_entries(text);
    const ConfEntry *first = each_at(entries, 0);
    g_autofree char *added = conf_add(text, first, "Epilog", HOOK);
    /* Slurm itself refuses a value that runs on after its quotes. */
    bool plain = first && (!*first->tail || g_ascii_isspace(*first->tail));
    g_autofree char *replaced = plain ? conf_replace(text, first, HOOK) : NULL;

    expect_restored(added, text);
    if (replaced)
        expect_restored(replaced, text);
}

static void try_power(const char *text)
{
    g_autoptr(Power) power = power_new();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    Node node = {.name = "hpc-1", .partitions = (char *[]){"hpc", NULL}};

    for (char **line = lines; *line; line++)
        power_read_line(power, *line);
    power_spares(power, &node);
    power_excepts(power, &node);
}

bool fuzz_slurm_conf(Input input)
{
    try_hooks(input.text);
    try_power(input.text);
    return try_settings(input.text);
}
