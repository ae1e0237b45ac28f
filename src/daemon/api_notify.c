/* Testing the webhooks. */
#include "daemon/api.h"

#include "common/each.h"
#include "common/text.h"
#include "daemon/cluster.h"

json_t *api_notify_test(Request *request, Error **err)
{
    const char *name = json_text_at(request->input, "webhook");
    g_autoptr(json_t) changes = json_array();

    EACH (const Webhook, webhook, request->dry_run ? request->cluster->spec->notify : NULL) {
        if (!name || text_equal(name, webhook->name))
            json_append_textf(changes, "%s would be sent a test message.", webhook->name);
    }
    if (request->dry_run && json_array_size(changes) == 0)
        json_append_textf(changes, "The cluster file has no %swebhook.", name ? "such " : "");
    if (request->dry_run)
        return json_pack("{sO}", "changes", changes);

    json_t *results = messenger_test(request->cluster->messenger, name, request->who, err);

    return results ? json_pack("{so}", "webhooks", results) : NULL;
}
