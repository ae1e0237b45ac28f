/* Showing, asking, doing. */
#include "cli/cli.h"

#include <stdio.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/output.h"
#include "common/text.h"

void show_beforehand(const Options *options, void (*show)(const json_t *preview),
                     const json_t *preview)
{
    if (!options->json)
        show(preview);
    else if (!options->yes && !options->dry_run)
        say_aside(show, preview);
    if (options->dry_run && !options->json)
        say("This was a dry run; nothing was changed.");
}

bool confirm(const Options *options, Error **err)
{
    char answer[16] = "";

    if (options->yes)
        return true;
    fputs("Go ahead? [y/N] ", stderr);

    bool answered = fgets(answer, sizeof answer, stdin) != NULL;

    if (!answered || !isatty(STDIN_FILENO))
        fputc('\n', stderr);
    g_strstrip(answer);
    if (g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0)
        return true;
    if (answered)
        error_set(err, ERR_FAILED, NULL, "nothing was changed");
    else
        error_set(err, ERR_INVALID, "Give --yes to go ahead without being asked.",
                  "nobody answered, so nothing was changed");
    return false;
}

void show_changes(const json_t *preview)
{
    say_lines("", json_at(preview, "changes"));
}

json_t *change(const Invocation *call, const char *cluster, const char *path, json_t *body,
               void (*show)(const json_t *preview), Error **err)
{
    const Options *options = call->options;

    json_object_set_new(body, "dry_run", json_true());

    g_autoptr(json_t) preview = client_call(cluster, path, body, err);

    if (!preview)
        return NULL;
    if (json_bool_at(preview, "repeated")) {
        if (!options->json)
            say("That was already asked for with this key, so it is not done again.");
        return g_steal_pointer(&preview);
    }
    show_beforehand(options, show, preview);
    if (options->dry_run || json_bool_at(preview, "needless"))
        return g_steal_pointer(&preview);
    if (!confirm(options, err))
        return NULL;
    /* Host keys are accepted, VMs acted on and jobs ended as they were shown or not at all. */
    for (const char *const *key = (const char *[]){"vms", "keys", "jobs", NULL}; *key; key++) {
        if (json_at(preview, *key))
            json_object_set(body, *key, json_at(preview, *key));
    }
    if (g_str_has_prefix(path, "/upgrade/") && json_at(preview, "counts"))
        json_object_set(body, "id", json_at(preview, "id"));
    json_object_del(body, "dry_run");
    return client_call(cluster, path, body, err);
}

json_t *change_noting(const Invocation *call, const char *path, json_t *body,
                      void (*show)(const json_t *preview), int64_t *after_event, Error **err)
{
    const char *cluster = call->operands[0];

    return latest_event(cluster, after_event, err) ? change(call, cluster, path, body, show, err)
                                                   : NULL;
}

json_t *waivers_of(const Options *options)
{
    json_t *list = json_array();

    for (char **value = options->waive; value && *value; value++) {
        g_auto(GStrv) names = g_strsplit(*value, ",", -1);

        for (char **name = names; *name; name++)
            json_array_append_new(list, json_text(g_strstrip(*name)));
    }
    return list;
}

json_t *view(const Invocation *call, const char *path, void (*show)(const json_t *reply),
             Error **err)
{
    json_t *reply = client_call(call->operands[0], path, NULL, err);

    if (reply)
        (call->options->json ? say_json : show)(reply);
    return reply;
}

int look(const Invocation *call, const char *path, void (*show)(const json_t *reply), Error **err)
{
    json_decref(view(call, path, show, err));
    return EXIT_DONE;
}
