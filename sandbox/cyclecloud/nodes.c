/* The array's nodes, and the VMs that are made and deleted for them. */
#include "cyclecloud/parts.h"

#include <string.h>

#include "common/text.h"

#define MISMATCH "This node does not match existing scaleset attribute: ImageName"

static void set_text(json_t *node, const char *key, const char *text)
{
    json_object_set_new(node, key, json_text(text));
}

static json_t *find(const json_t *list, const char *key, const char *text)
{
    JSON_EACH (item, text ? list : NULL) {
        if (text_equal(json_text_at(item, key), text))
            return item;
    }
    return NULL;
}

json_t *node_at(const StandIn *server, const char *address)
{
    return find(server->nodes, "PrivateIp", address);
}

static json_t *node_new(const char *name, const char *template, const char *status)
{
    g_autofree char *id = g_uuid_string_random();

    return json_pack("{ss ss ss ss ss ss sb}", "Name", name, "NodeId", id, "ClusterName", CLUSTER,
                     "Template", template, "Status", status, "TargetState", "Started", "KeepAlive",
                     false);
}

static json_t *add_node(StandIn *server, const char *name)
{
    g_autofree char *chosen = g_strdup(name);

    for (int number = 1; !chosen || (!name && find(server->nodes, "Name", chosen)); number++)
        text_setf(&chosen, CLUSTER "-" ARRAY "-%d", number);

    json_t *node = node_new(chosen, ARRAY, "Acquiring");

    json_array_append_new(server->nodes, node);
    return node;
}

const char *standin_name_vm(void *arg, const char *vm_id)
{
    StandIn *server = arg;
    json_t *node = server->waiting ? server->waiting : add_node(server, NULL);

    set_text(node, "VmId", vm_id);
    set_text(node, "Status", "Preparing");
    return json_text_at(node, "Name");
}

static json_t *read_scale_set(const StandIn *server)
{
    g_autoptr(json_t) sets = cloud_scale_sets(server->cloud);

    return json_incref(find(sets, "name", STANDIN_SET));
}

void nodes_follow_cloud(StandIn *server)
{
    g_autoptr(json_t) set = read_scale_set(server);

    for (size_t i = json_array_size(server->nodes); i-- > 0;) {
        json_t *node = json_array_get(server->nodes, i);
        const char *vm_id = json_text_at(node, "VmId");
        const json_t *instance = find(json_at(set, "instances"), "vm_id", vm_id);

        if (instance) {
            set_text(node, "PrivateIp", json_text_at(instance, "address"));
            set_text(node, "Hostname", json_text_at(node, "Name"));
        } else if (vm_id || text_equal(json_text_at(node, "TargetState"), "Terminated")) {
            json_array_remove(server->nodes, i);
        }
    }
}

json_t *nodes_list(const StandIn *server)
{
    json_t *nodes = json_deep_copy(server->nodes);
    json_t *scheduler = node_new("scheduler", "scheduler", "Ready");

    JSON_EACH (node, nodes)
        json_object_del(node, "VmId");
    set_text(scheduler, "NodeId", "scheduler");
    set_text(scheduler, "Hostname", CLUSTER "-scheduler");
    set_text(scheduler, "PrivateIp", server->scheduler_address);
    json_array_insert_new(nodes, 0, scheduler);
    return json_pack("{so}", "nodes", nodes);
}

static const char *version_of(const char *image)
{
    const char *last = strrchr(image, *image == '/' ? '/' : ':');

    return last ? last + 1 : image;
}

/* An empty set is made anew, from the array. Any other must still match it. */
static bool suit_scale_set(StandIn *server, Error **err)
{
    g_autoptr(json_t) set = read_scale_set(server);
    const char *image = json_text_at(server->images, ARRAY);
    bool model_agrees = text_equal(json_text_at(set, "image"), version_of(image));

    if (json_array_size(json_at(set, "instances")) == 0) {
        if (!model_agrees &&
            !cloud_fault(server->cloud,
                         (char *[]){"set-image", (char *)version_of(image), STANDIN_SET, NULL},
                         err))
            return false;
    } else if (!text_equal(image, server->remembered) && (server->strict || !model_agrees)) {
        error_set(err, ERR_CONFLICT, NULL, MISMATCH);
        return false;
    }
    text_set(&server->remembered, image);
    return true;
}

static void acquire(StandIn *server, json_t *node)
{
    g_autoptr(Error) err = NULL;

    server->waiting = node;
    if (!suit_scale_set(server, &err) ||
        !cloud_fault(server->cloud, (char *[]){"scale-out", "1", STANDIN_SET, NULL}, &err)) {
        set_text(node, "Status", "Failed");
        set_text(node, "StatusMessage", err->cause);
    }
    server->waiting = NULL;
}

/* NULL if the order leaves the name to us. */
static char *ordered_name(const json_t *set, int index)
{
    const char *format = json_text_at(set, "nameFormat");
    g_auto(GStrv) parts = format ? g_strsplit(format, "%d", 2) : NULL;
    g_autofree char *number = g_strdup_printf("%d", (int)json_int_at(set, "nameOffset") + index);

    return parts ? g_strjoinv(number, parts) : NULL;
}

static json_t *create_set(StandIn *server, const json_t *set)
{
    int added = 0;

    for (; added < json_int_at(set, "count"); added++) {
        g_autofree char *name = ordered_name(set, added);

        if (!text_equal(json_text_at(set, "nodearray"), ARRAY) ||
            (int)json_array_size(server->nodes) >= server->max_count)
            return json_pack("{si ss}", "added", added, "message",
                             "The node array is at its limit");
        if (find(server->nodes, "Name", name) ||
            (name && !g_regex_match_simple("^[a-z][a-z0-9-]{0,40}$", name, 0, 0)))
            return json_pack("{si ss}", "added", added, "message", "That name is not available");
        acquire(server, add_node(server, name));
    }
    return json_pack("{si}", "added", added);
}

static json_t *operation_with(const char *key, json_t *results)
{
    g_autofree char *id = g_uuid_string_random();

    return json_pack("{ss so}", "operationId", id, key, results);
}

json_t *nodes_create(StandIn *server, const json_t *order, Error **err)
{
    if (json_array_size(json_at(order, "sets")) == 0) {
        error_set(err, ERR_INVALID, NULL, "At least one set of nodes is required");
        return NULL;
    }
    json_t *results = json_array();

    JSON_EACH (set, json_at(order, "sets"))
        json_array_append_new(results, create_set(server, set));
    return operation_with("sets", results);
}

static bool is_selected(const json_t *node, const json_t *order)
{
    static const char *const SELECTORS[][2] = {
        {"names", "Name"},
        {"ids", "NodeId"},
        {"hostnames", "Hostname"},
        {"ip_addresses", "PrivateIp"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(SELECTORS); i++) {
        JSON_EACH (wanted, json_at(order, SELECTORS[i][0])) {
            if (json_equal(wanted, json_at(node, SELECTORS[i][1])))
                return true;
        }
    }
    return false;
}

json_t *nodes_terminate(StandIn *server, const json_t *order, Error **err G_GNUC_UNUSED)
{
    json_t *results = json_array();

    JSON_EACH (node, server->nodes) {
        if (!is_selected(node, order))
            continue;
        if (json_at(node, "VmId") && !text_equal(json_text_at(node, "Status"), "Terminating"))
            cloud_delete_instance(server->cloud, json_text_at(node, "VmId"));
        set_text(node, "TargetState", "Terminated");
        set_text(node, "Status", "Terminating");
        json_array_append_new(results, json_pack("{sO sO ss}", "id", json_at(node, "NodeId"),
                                                 "name", json_at(node, "Name"), "status", "OK"));
    }
    return operation_with("nodes", results);
}
