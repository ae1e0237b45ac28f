#include "daemon/kit.h"

#include "daemon/cluster.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

Kits *kits_open(Cluster *cluster, Error **err)
{
    return g_malloc0(1);
}
void kits_close(Kits *kits)
{
    g_free(kits);
}
void kits_tend(Cluster *cluster)
{
}
bool kits_prepare(Daemon *daemon, const Spec *spec, bool dry_run, json_t *changes, Error **err)
{
    return true;
}
void kits_forget(Daemon *daemon, const char *cluster_name)
{
}
bool kits_heads_ready(const Cluster *cluster, Error **err)
{
    error_set(err, ERR_FAILED, NULL, "this build cannot set up machines yet");
    return false;
}
void kits_retry(Cluster *cluster)
{
}
bool kits_name_is_known(const Cluster *cluster, const Machine *machine)
{
    return !cluster->spec->managed;
}
void kits_spare_head(Cluster *cluster, const char *vm_id, bool spared)
{
}
Guest *kits_visit_head(Cluster *cluster, const char *vm_id, unsigned flags)
{
    g_autoptr(Error) err = NULL;

    kits_heads_ready(cluster, &err);
    return guest_from_error(err);
}
json_t *kits_status(const Cluster *cluster)
{
    return json_array();
}
