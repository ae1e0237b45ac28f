/* What can be done to a cluster. */
#include "cli/cli.h"

#include "cli/output.h"

static void show_actions(const json_t *reply)
{
    Table *table = table_new("", "ACTION\tROLE\tNOW");

    say("%s is %s.\n", json_text_at(reply, "cluster"), json_text_at(reply, "state"));
    JSON_EACH (action, json_at(reply, "actions")) {
        const char *reason = json_text_at(action, "reason");
        g_autofree char *now = reason ? g_strconcat("no: ", reason, NULL) : g_strdup("yes");

        table_row(table, json_text_at(action, "title"), json_text_at(action, "role"), now, NULL);
    }
    table_finish(table);
}

int command_actions(const Invocation *call, Error **err)
{
    return look(call, "/actions", show_actions, err);
}
