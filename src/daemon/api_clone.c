/* A file for another cluster of the same shape. */
#include "daemon/api.h"

#include "daemon/cluster.h"
#include "spec/definition.h"

static char *heading(const char *original, char *const *left_out)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "A cluster shaped like %s. Left out:", original);
    for (; *left_out; left_out++)
        g_string_append_printf(text, "\n- %s", *left_out);
    return g_string_free(text, FALSE);
}

static json_t *api_clone(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    const char *name = json_text_at(request->input, "name");
    g_auto(GStrv) left_out = NULL;

    if (!request_may(request, ACTION_CLONE, err))
        return NULL;
    if (!name) {
        error_set(err, ERR_INVALID, "Give it as \"name\".", "the clone needs a name");
        return NULL;
    }
    if (daemon_cluster(request->daemon, name)) {
        error_set(err, ERR_INVALID, "Choose another name for the new cluster.",
                  "there is already a cluster %s", name);
        return NULL;
    }
    g_autoptr(json_t) clone = definition_clone(cluster->definition, name, &left_out, err);

    if (!clone)
        return NULL;

    g_autoptr(GHashTable) comments = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

    g_hash_table_insert(comments, "", heading(cluster->spec->name, left_out));

    g_autofree char *text = definition_to_yaml(clone, comments);

    return json_pack("{sO sO so so}", "name", json_at(clone, "name"), "definition", clone, "text",
                     json_text(text), "left_out", json_strv(left_out));
}

const Route CLONE_ROUTES[] = {
    {ROUTE_GET, "/clusters/*/clone", api_clone},
    {0},
};
