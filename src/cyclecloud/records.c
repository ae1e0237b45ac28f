#include "cyclecloud/records.h"

#include <string.h>

#include "common/text.h"

static bool same_word(const char *a, const char *b)
{
    return a && b && g_ascii_strcasecmp(a, b) == 0;
}

json_t *record_get(const json_t *record, const char *path)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)record, key, value) {
        size_t length = strlen(key);

        if (g_ascii_strncasecmp(path, key, length) != 0)
            continue;

        json_t *found = path[length] == '.' ? record_get(value, path + length + 1)
                        : path[length]      ? NULL
                                            : value;

        if (found && !json_is_null(found))
            return found;
    }
    return NULL;
}

const char *record_text(const json_t *record, const char *path)
{
    const char *text = json_string_value(record_get(record, path));

    return text && *text ? text : NULL;
}

static json_t *find(const json_t *list, const char *key, const char *text)
{
    JSON_EACH (item, list) {
        if (same_word(record_text(item, key), text))
            return item;
    }
    return NULL;
}

json_t *status_array(const json_t *status, const char *name)
{
    return find(json_at(status, "nodearrays"), "name", name);
}

char *attributes_image(const json_t *attributes)
{
    const char *id = record_text(attributes, "ImageId");
    const char *publisher = record_text(attributes, "Azure.Publisher");
    const char *offer = record_text(attributes, "Azure.Offer");
    const char *sku = record_text(attributes, "Azure.Sku");
    const char *version = record_text(attributes, "Azure.ImageVersion");

    if (id)
        return g_strdup(id);
    if (publisher && offer && sku)
        return g_strjoin(":", publisher, offer, sku, version ? version : "latest", NULL);
    return g_strdup(record_text(attributes, "ImageName"));
}

int array_room(const json_t *array)
{
    int64_t room = -1;

    JSON_EACH (bucket, json_at(array, "buckets")) {
        if (json_at(bucket, "availableCount"))
            room = MAX(room, json_int_at(bucket, "availableCount"));
    }
    return (int)MIN(room, G_MAXINT);
}

json_t *status_node_named(const json_t *status, const char *name)
{
    return find(json_at(status, "nodes"), "Name", name);
}

/* A node that is on its way out may still show an address that another now has. */
json_t *status_node_at(const json_t *status, const char *address)
{
    json_t *found = NULL;

    JSON_EACH (node, json_at(status, "nodes")) {
        if (same_word(record_text(node, "PrivateIp"), address) && !node_has_vm(found))
            found = node;
    }
    return found;
}

json_t *status_scheduler(const json_t *status)
{
    const json_t *nodes = json_at(status, "nodes");
    json_t *node = find(nodes, "Name", "scheduler");

    if (!node)
        node = find(nodes, "Configuration.slurm.role", "scheduler");
    return node ? node : find(nodes, "Name", "master");
}

bool node_is_of_array(const json_t *node, const char *array)
{
    return same_word(record_text(node, "Template"), array);
}

bool node_has_vm(const json_t *node)
{
    const char *target = record_text(node, "TargetState");

    return record_text(node, "PrivateIp") && (!target || same_word(target, "Started"));
}

const char *tags_array(const json_t *tags, const char *cluster)
{
    g_autofree char *middle = g_strdup_printf("/clusters/%s/nodearrays/", cluster);
    g_autofree char *end = g_strconcat("/clusters/", cluster, NULL);
    const char *array = record_text(tags, "CycleCloudNodeArray");
    const char *whole = record_text(tags, "CycleCloudCluster");

    if (array) {
        const char *found = strcasestr(array, middle);

        return found ? found + strlen(middle) : NULL;
    }
    if (whole)
        return same_word(strcasestr(whole, end), end) ? "" : NULL;

    /* All that there is before 8.2. Some servers add "(OWNER@SITE:ID)". */
    const char *name = record_text(tags, "ClusterName");
    g_autofree char *bare = name ? g_strndup(name, strcspn(name, "(")) : NULL;

    return same_word(bare, cluster) ? "" : NULL;
}

json_t *order_one_more(const json_t *status, const char *array, const char *prefix, int number)
{
    g_autofree char *format = g_strconcat(prefix, "%d", NULL);
    json_t *set = json_pack("{so si ss si}", "nodearray", json_text(array), "count", 1,
                            "nameFormat", format, "nameOffset", number);

    JSON_EACH (node, json_at(status, "nodes")) {
        if (!node_is_of_array(node, array) || !node_has_vm(node))
            continue;
        if (record_text(node, "MachineType"))
            json_object_set_new(set, "definition",
                                json_pack("{sO}", "machineType", record_get(node, "MachineType")));
        if (record_text(node, "PlacementGroupId"))
            json_object_set(set, "placementGroupId", record_get(node, "PlacementGroupId"));
        break;
    }
    return json_pack("{so s[o]}", "requestId", json_textf("%s%d", prefix, number), "sets", set);
}

bool reply_added(const json_t *reply, Error **err)
{
    const json_t *set = json_array_get(json_at(reply, "sets"), 0);
    const char *message = record_text(set, "message");

    if (json_int_at(set, "added") > 0)
        return true;
    error_set(err, ERR_FAILED, NULL, "CycleCloud added no node: %s",
              message ? message : "it gave no reason");
    return false;
}

bool reply_terminated(const json_t *reply, unsigned count, Error **err)
{
    const char *why = "it does not know the node";
    unsigned accepted = 0;

    JSON_EACH (node, json_at(reply, "nodes")) {
        if (same_word(record_text(node, "status"), "OK"))
            accepted++;
        else
            why = record_text(node, "error") ? record_text(node, "error") : "it gave no reason";
    }
    if (accepted >= count)
        return true;
    error_set(err, accepted ? ERR_UNKNOWN : ERR_FAILED, NULL,
              "CycleCloud would not terminate a node: %s", why);
    return false;
}
