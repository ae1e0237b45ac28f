/* check_cloud_init.c - how cloud-init fared in this boot
 *
 * This reads the files that `cloud-init status` reads. The command itself costs a Python start,
 * and its words and exit statuses differ from one version and distribution to the next.
 */
#include <string.h>

#include "agent/check.h"

#define STATUS_FILE "/run/cloud-init/status.json"

static const char *const STAGES[] = {"init-local", "init", "modules-config", "modules-final"};

static void append_messages(GString *list, const char *stage, const json_t *messages)
{
    JSON_EACH (message, messages) {
        const char *text = json_string_value(message);

        list_append(list, "; ", "%s: %s", stage, text ? text : "an error");
    }
}

static Verdict judge_status(const json_t *status, bool finished)
{
    g_autoptr(GString) errors = g_string_new(NULL);
    g_autoptr(GString) warnings = g_string_new(NULL);
    const char *running = json_text_at(status, "stage");

    for (size_t i = 0; i < G_N_ELEMENTS(STAGES); i++) {
        const json_t *stage = json_object_get(status, STAGES[i]);
        json_t *levels = json_at(stage, "recoverable_errors");

        append_messages(errors, STAGES[i], json_at(stage, "errors"));
        for (void *at = json_object_iter(levels); at; at = json_object_iter_next(levels, at))
            append_messages(warnings, STAGES[i], json_object_iter_value(at));
    }
    if (errors->len > 0)
        return verdict(CHECK_FAIL, "%s", errors->str);
    if (running)
        return verdict(CHECK_PENDING, "running stage %s", running);
    if (!finished)
        return verdict(CHECK_PENDING, "its final stage has not run yet");
    if (warnings->len > 0)
        return verdict(CHECK_PASS, "done, with warnings: %s", warnings->str);
    return verdict(CHECK_PASS, "done");
}

/* Its systemd generator leaves one marker or the other at every boot. */
static Verdict judge_without_status(const Node *node)
{
    if (node_has(node, "/run/cloud-init/disabled") ||
        node_has(node, "/etc/cloud/cloud-init.disabled"))
        return verdict(CHECK_SKIP, "cloud-init is disabled");
    if (node_has(node, "/run/cloud-init/enabled"))
        return verdict(CHECK_PENDING, "enabled, but it has not started yet");
    return verdict(CHECK_SKIP, "cloud-init is not in use");
}

Verdict check_cloud_init(const CheckInput *input)
{
    /* In this order: the result is written after the last status. */
    bool finished = node_has(input->node, "/run/cloud-init/result.json");
    g_autoptr(Error) err = NULL;
    g_autofree char *text = node_read(input->node, STATUS_FILE, &err);

    if (!text && err->kind == ERR_NOT_FOUND)
        return judge_without_status(input->node);

    g_autoptr(json_t) root = text ? json_parse(text, strlen(text), STATUS_FILE, &err) : NULL;
    const json_t *status = json_at(root, "v1");

    if (!root)
        return verdict_doubt("%s", err->cause);
    if (!json_is_object(status))
        return verdict_doubt(STATUS_FILE " is not in the \"v1\" form");
    return judge_status(status, finished);
}
