#include "daemon/amend.h"

json_t *amend_begin(const Cluster *cluster)
{
    return json_deep_copy(cluster->definition);
}

/* What the caller has changed in the estate is stored with it, all or none. */
bool amend(Cluster *cluster, const json_t *definition, const char *who, const char *why,
           Error **err)
{
    g_autoptr(json_t) tidy = definition_tidy(definition, err);

    if (!tidy || json_equal(tidy, cluster->definition))
        return tidy != NULL;

    Spec *spec = definition_spec(tidy, err);

    if (!spec)
        return false;

    Store *store = cluster->daemon->store;
    const char *name = cluster->spec->name;
    int64_t now_ms = daemon_now_ms();
    g_autofree char *note = g_strdup_printf("%s %s (version %d)", who, why, cluster->version + 1);

    store_begin(store);
    store_add_definition(store, name, ++cluster->version, now_ms, who, why, tidy);
    store_put_row(store, name, &cluster->world->estate->row);
    store_add_event(store, name, now_ms, "amended", NULL, note);
    daemon_commit(cluster->daemon);
    row_mark_saved(&cluster->world->estate->row);
    cluster_redefine(cluster, tidy, spec);
    return true;
}

json_t *amend_history(const Cluster *cluster, Error **err)
{
    return store_definitions(cluster->daemon->store, cluster->spec->name, err);
}

json_t *amend_version(const Cluster *cluster, int version, Error **err)
{
    if (version >= 1 && version <= cluster->version)
        return store_definition(cluster->daemon->store, cluster->spec->name, version, err);
    error_set(err, ERR_NOT_FOUND, NULL, "cluster %s has versions 1 to %d, and no version %d",
              cluster->spec->name, cluster->version, version);
    return NULL;
}
