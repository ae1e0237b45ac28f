/* A cluster's status, for people. */
#include "cli/cli.h"

#include "cli/output.h"
#include "common/clock.h"
#include "common/hostlist.h"
#include "common/text.h"

static const char *health_word(const json_t *node)
{
    if (json_bool_at(node, "drained"))
        return "drained";
    if (text_equal(shown(node, "repair"), "held"))
        return "needs a person";
    return json_at(node, "repair") ? "under repair" : shown(node, "health");
}

static bool sleep_alike(const json_t *node, const json_t *other)
{
    static const char *const KEYS[] = {"power", "pool", "slurm_state", "note"};
    bool alike = text_equal(shown(node, "power"), "off");

    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++)
        alike &= text_equal(shown(node, KEYS[i]), shown(other, KEYS[i]));
    return alike;
}

/* Powered-down neighbours share a line. */
static void show_nodes(const json_t *nodes)
{
    Table *table = table_new("", "NODE\tPOOL\tIMAGE\tSLURM\tJOBS\tHEALTH\tPIT STOP\tNOTE");

    for (size_t i = 0; i < json_array_size(nodes);) {
        const json_t *node = json_array_get(nodes, i);
        g_autofree char *jobs = g_strdup_printf("%d", (int)json_int_at(node, "jobs"));
        g_autofree char *health =
            g_strconcat(health_word(node), json_bool_at(node, "lemon") ? ", lemon" : "", NULL);
        g_auto(GStrv) names = NULL;

        do
            text_append(&names, shown(json_array_get(nodes, i++), "name"));
        while (sleep_alike(node, json_array_get(nodes, i)));

        g_autofree char *range = names[1] ? hostlist_compress(names) : g_strdup(names[0]);

        table_row(table, range, shown(node, "pool"), shown(node, "image"),
                  shown(node, "slurm_state"), jobs, health, shown(node, "pit_stop"),
                  json_text_at(node, "note"), NULL);
    }
    table_finish(table);
}

static char *describe_stages(const json_t *stages)
{
    GString *text = g_string_new(NULL);

    JSON_EACH (stage, stages) {
        g_autofree char *took = duration_format(json_int_at(stage, "ms"));

        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", shown(stage, "name"), took);
    }
    return g_string_free(text, FALSE);
}

static void show_shortage(const json_t *shortage, const char *cluster)
{
    g_autofree char *retry = local_time(shortage, "retry", "%T");

    if (json_at(shortage, "script")) {
        say("  %s failed to boot: %s exited with status %d. Its last lines:",
            shown(shortage, "node"), shown(shortage, "script.name"),
            (int)json_int_at(shortage, "script.status"));
        say_lines("    | ", json_at(shortage, "script.lines"));
    } else {
        say("  Short of nodes: %s", shown(shortage, "detail"));
    }
    if (json_at(shortage, "logs"))
        say("  Logs: %s", shown(shortage, "logs"));
    if (json_bool_at(shortage, "stopped"))
        say("  STOPPED: it starts no more nodes until its definition or image changes, or you run "
            "`pitcrew cluster scale %s --retry`.",
            cluster);
    else
        say("  From %s it tries again whenever a node is wanted.", retry);
}

static void show_pool(const json_t *pool, const char *cluster)
{
    g_autofree char *stages = describe_stages(json_at(pool, "boot.stages"));
    g_autofree char *took = duration_format(json_int_at(pool, "boot.ms"));

    say("Pool %s: %d up, %d starting, %d stopping; keeps %d to %d of %s", shown(pool, "name"),
        (int)json_int_at(pool, "up"), (int)json_int_at(pool, "starting"),
        (int)(json_int_at(pool, "stopping") + json_int_at(pool, "leaving")),
        (int)json_int_at(pool, "min_nodes"), (int)json_int_at(pool, "max_nodes"),
        shown(pool, "size"));
    if (json_at(pool, "boot"))
        say("  Its latest boot took %s: %s", took, stages);
    if (json_at(pool, "shortage"))
        show_shortage(json_at(pool, "shortage"), cluster);
}

/* The heads, and the first few nodes in service on which a change has failed. */
static void show_setup(const json_t *machines, const char *cluster)
{
    enum { MOST_FAILURES = 3 };
    int failures = 0;

    JSON_EACH (machine, machines) {
        const char *detail = json_text_at(machine, "detail");

        if (!text_equal(shown(machine, "role"), "compute") ||
            (json_bool_at(machine, "in_service") && text_equal(shown(machine, "state"), "failed") &&
             ++failures <= MOST_FAILURES))
            say("%s: %s%s%s", shown(machine, "name"), shown(machine, "state"), detail ? "; " : "",
                detail ? detail : "");
    }
    if (failures > MOST_FAILURES)
        say("Set-up has failed on %d nodes in all; `pitcrew cluster setup %s` lists them.",
            failures, cluster);
}

void show_cluster_status(const json_t *status)
{
    say("Cluster %s: %s, Slurm %s", shown(status, "name"), shown(status, "state"),
        shown(status, "slurm_version"));
    if (json_at(status, "why"))
        say("  %s", shown(status, "why"));
    if (json_at(status, "remedy"))
        say("  %s", shown(status, "remedy"));
    if (json_at(status, "upgrade"))
        say("Upgrade to %s: %s (%s)", shown(status, "upgrade.version"),
            shown(status, "upgrade.state"), shown(status, "upgrade.why"));
    if (json_bool_at(status, "service.live"))
        say("Under way: %s (%s)", shown(status, "service.kind"), shown(status, "service.why"));
    if (json_bool_at(status, "breaker.open"))
        show_breaker(json_at(status, "breaker"), shown(status, "name"));
    say_lines("Problem: ", json_at(status, "problems"));
    show_setup(json_at(status, "machines"), shown(status, "name"));
    JSON_EACH (pool, json_at(status, "pools"))
        show_pool(pool, shown(status, "name"));
    say("%s", "");
    show_nodes(json_at(status, "nodes"));
}
