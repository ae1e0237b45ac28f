/* The routes. Those under /cloud and /jetpack are the stand-in's own, for its CLI and its agent. */
#include "cyclecloud/parts.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"

typedef json_t *Answer(StandIn *server, const Request *request, Error **err);

static json_t *get_status(StandIn *server, const Request *request, Error **err G_GNUC_UNUSED)
{
    json_t *status = definition_status(server);
    g_autoptr(json_t) nodes = nodes_list(server);

    if (text_equal(request_query(request, "nodes"), "true"))
        json_object_update(status, nodes);
    return status;
}

static json_t *get_nodes(StandIn *server, const Request *request G_GNUC_UNUSED,
                         Error **err G_GNUC_UNUSED)
{
    return nodes_list(server);
}

static json_t *act_on_nodes(StandIn *server, const Request *request, Error **err)
{
    g_autoptr(json_t) order = json_parse(request->body->str, request->body->len, "the body", err);
    bool creates = g_str_has_suffix(request->path, "/create");

    return order ? (creates ? nodes_create : nodes_terminate)(server, order, err) : NULL;
}

static json_t *export_parameters(StandIn *server, const Request *request G_GNUC_UNUSED,
                                 Error **err G_GNUC_UNUSED)
{
    return json_incref(server->parameters);
}

static json_t *import_cluster(StandIn *server, const Request *request, Error **err)
{
    g_autoptr(GHashTable) form = form_parse(request->body->str);
    const char *template = g_hash_table_lookup(form, "cluster");
    const char *section = g_hash_table_lookup(form, "template");
    const char *text = g_hash_table_lookup(form, "parameters");

    if (!template || !text || !text_equal(g_hash_table_lookup(form, "force"), "true")) {
        error_set(err, ERR_INVALID, NULL, "Cluster " CLUSTER " exists; use --force to replace it");
        return NULL;
    }
    g_autoptr(json_t) parameters = json_parse(text, strlen(text), "the parameters", err);
    const char *override = g_hash_table_lookup(form, "override");
    g_auto(GStrv) pair = g_strsplit(override ? override : "", "=", 2);

    if (g_strv_length(pair) == 2)
        json_object_set_new(parameters, pair[0], json_text(pair[1]));
    if (!parameters ||
        !definition_import(server, template, section ? section : CLUSTER, parameters, err))
        return NULL;
    return json_pack("{ss}", "imported", CLUSTER);
}

/* A node asks who it is, and with a POST says that it has been set up. */
static json_t *meet_jetpack(StandIn *server, const Request *request, Error **err)
{
    json_t *node = node_at(server, request->peer);

    if (!node)
        error_set(err, ERR_NOT_FOUND, NULL, "No node has the address %s", request->peer);
    else if (request_is(request, "POST") && text_equal(json_text_at(node, "Status"), "Preparing"))
        json_object_set_new(node, "Status", json_string("Ready"));
    return json_incref(node);
}

static const struct {
    const char *method, *path;
    Answer *answer;
    int status;
} ROUTES[] = {
    {"GET", "/clusters/" CLUSTER "/status", get_status, 200},
    {"GET", "/clusters/" CLUSTER "/nodes", get_nodes, 200},
    {"POST", "/clusters/" CLUSTER "/nodes/create", act_on_nodes, 202},
    {"POST", "/clusters/" CLUSTER "/nodes/shutdown", act_on_nodes, 202},
    {"POST", "/clusters/" CLUSTER "/nodes/terminate", act_on_nodes, 202},
    {"GET", "/cloud/api/export_parameters/" CLUSTER, export_parameters, 200},
    {"POST", "/cloud/api/import_cluster/" CLUSTER, import_cluster, 200},
    {"GET", "/jetpack/node", meet_jetpack, 200},
    {"POST", "/jetpack/node", meet_jetpack, 200},
};

static bool signs_in_as(const Request *request, const char *user, const char *password)
{
    g_autofree char *pair = g_strconcat(user, ":", password, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    g_autofree char *expected = g_strconcat("Basic ", encoded, NULL);

    return text_equal(request_header(request, "Authorization"), expected);
}

/* Tests judge by this file what was changed, and by whom. */
static void record(const StandIn *server, const Request *request, const char *user)
{
    g_autofree char *path = g_build_filename(server->folder, "calls.log", NULL);
    FILE *log = request_is(request, "GET") ? NULL : fopen(path, "ae");

    if (log) {
        fprintf(log, "%s %s %d\n", user, request->path, request->status);
        fclose(log);
    }
}

static void answer(StandIn *server, Request *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ROUTES); i++) {
        if (!request_is(request, ROUTES[i].method) || !text_equal(request->path, ROUTES[i].path))
            continue;

        g_autoptr(Error) err = NULL;
        json_t *reply = ROUTES[i].answer(server, request, &err);

        if (reply)
            reply_json(request, ROUTES[i].status, reply);
        else
            reply_text(request, err->kind == ERR_NOT_FOUND ? 404 : 409, "text/plain", err->cause);
        return;
    }
    reply_text(request, 404, "text/plain", "Not found");
}

void standin_serve(Request *request, void *arg)
{
    StandIn *server = arg;
    bool is_admin = signs_in_as(request, ADMIN, server->admin_password);

    if (!is_admin && !signs_in_as(request, NODE_ACCOUNT, server->node_password)) {
        reply_header(request, "WWW-Authenticate", "Basic realm=\"CycleCloud\"");
        reply_text(request, 401, "text/plain", "Unauthorized");
        return;
    }
    nodes_follow_cloud(server);
    answer(server, request);
    record(server, request, is_admin ? ADMIN : NODE_ACCOUNT);
}
