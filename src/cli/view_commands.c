/* doctor, status, drift and events. */
#include "cli/cli.h"

#include <stdio.h>

#include "cli/client.h"
#include "cli/output.h"
#include "common/text.h"

static void show_doctor(const json_t *report)
{
    Table *table = table_new("", NULL);

    JSON_EACH (check, json_at(report, "checks")) {
        g_autofree char *status = g_ascii_strup(shown(check, "status"), -1);

        table_row(table, text_equal(status, "OK") ? "ok" : status, shown(check, "name"),
                  shown(check, "detail"), NULL);
        if (json_at(check, "remedy"))
            table_row(table, "", "", shown(check, "remedy"), NULL);
    }
    table_finish(table);
}

int command_doctor(const Invocation *call, Error **err)
{
    g_autoptr(json_t) report = view(call, "/doctor", show_doctor, err);

    return json_bool_at(report, "healthy") ? EXIT_DONE : EXIT_FAILED;
}

int command_status(const Invocation *call, Error **err)
{
    return look(call, "/status?fresh=true", show_cluster_status, err);
}

static void show_drift(const json_t *drift)
{
    JSON_EACH (pool, json_at(drift, "pools")) {
        Table *table = table_new("  ", NULL);

        say("Pool %s: %s", shown(pool, "name"),
            json_bool_at(pool, "drifted") ? "DRIFTED" : "no drift");
        table_row(table, "definition", shown(pool, "definition.source"),
                  shown(pool, "definition.image"), NULL);
        JSON_EACH (model, json_at(pool, "models"))
            table_row(table, "model", shown(model, "scale_set"), shown(model, "image"), NULL);
        JSON_EACH (guests, json_at(pool, "guests"))
            table_row(table, "guests", shown(guests, "nodes"), shown(guests, "image"), NULL);
        table_finish(table);
        if (json_at(pool, "definition.doubt"))
            say("  The definition is not certain: %s.", shown(pool, "definition.doubt"));
        else if (json_at(pool, "definition.named") &&
                 !text_equal(shown(pool, "definition.named"), shown(pool, "definition.image")))
            say("  The array names that as %s.", shown(pool, "definition.named"));
        if (json_at(pool, "remedy"))
            say("  %s", shown(pool, "remedy"));
        JSON_EACH (silent, json_at(pool, "unconfirmed"))
            say("  For %s that is only Azure's word: %s", shown(silent, "nodes"),
                shown(silent, "why"));
    }
}

int command_drift(const Invocation *call, Error **err)
{
    g_autoptr(json_t) drift = view(call, "/drift", show_drift, err);

    return json_bool_at(drift, "drifted") ? EXIT_FAILED : EXIT_DONE;
}

static void show_events(const json_t *events)
{
    JSON_EACH (event, events)
        show_event(event, true);
}

/* With --follow, JSON comes as one event a line. */
int command_events(const Invocation *call, Error **err)
{
    const Options *options = call->options;
    g_autofree char *path = client_query("/events", "limit", options->limit);
    int64_t after = 0;

    if (!options->follow)
        return look(call, path, show_events, err);
    if (!latest_event(call->operands[0], &after, err))
        return EXIT_FAILED;
    for (json_t *events = client_call(call->operands[0], path, NULL, err); events;
         events = next_events(call->operands[0], after, err)) {
        JSON_EACH (event, events) {
            after = MAX(after, json_int_at(event, "id"));
            if (options->json) {
                json_dumpf(event, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
                say("%s", "");
            } else {
                show_event(event, true);
            }
        }
        json_decref(events);
    }
    return EXIT_FAILED;
}
