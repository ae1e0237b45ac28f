/* How to log in to each of a cluster's machines. */
#include "daemon/api_configure.h"

#include "common/each.h"
#include "daemon/kit_parts.h"

static void add_place(json_t *places, const Cluster *cluster, const Head *place, KitRole role)
{
    const char *key = place->vm_id ? g_hash_table_lookup(cluster->host_keys, place->vm_id) : NULL;

    if (place->address && place->name)
        json_array_append_new(places,
                              json_pack("{ss ss ss ss? ss?}", "name", place->name, "role",
                                        KIT_ROLE_NAMES[role], "address", place->address,
                                        "public_address", place->public_address, "host_key", key));
}

json_t *api_access(Request *request, Error **err)
{
    const Cluster *cluster = request->cluster;
    const Spec *spec = cluster->spec;
    ClusterState state = estate_state(cluster->world->estate);

    if (state == CLUSTER_TERMINATED) {
        error_set(err, ERR_UNSAFE, NULL, "the cluster is terminated, and has no machines");
        return NULL;
    }
    /* Logging in is most wanted when Slurm does not answer. */
    if (state == CLUSTER_RUNNING && !cluster->world->slurm_error)
        request_await_machines(request, NULL);

    g_autoptr(GArray) heads = spec->managed ? estate_heads(cluster->world->estate) : NULL;
    g_autofree char *scheduler = g_strconcat(spec->name, "-scheduler", NULL);
    json_t *places = json_array();

    for (unsigned i = 0; heads && i < heads->len; i++) {
        const Head *head = &g_array_index(heads, Head, i);

        add_place(places, cluster, head, head->scheduler ? KIT_SCHEDULER : KIT_LOGIN);
    }
    if (!heads)
        add_place(places, cluster,
                  &(Head){.name = scheduler,
                          .vm_id = spec->scheduler_host,
                          .address = spec->scheduler_host},
                  KIT_SCHEDULER);
    EACH (const Machine, machine, cluster->world->machines)
        add_place(places, cluster,
                  &(Head){.name = spec->managed ? machine->bound_name : machine_name(machine),
                          .vm_id = machine->vm_id,
                          .address = machine->instance->address},
                  KIT_COMPUTE);
    return json_pack("{ss ss ss ss si ss? so}", "cluster", spec->name, "account",
                     spec->managed ? spec->managed->admin : spec->ssh.user, "own_account",
                     spec->ssh.user, "own_key_file", spec->ssh.key_file, "port", spec->ssh.port,
                     "jump_host", spec->ssh.jump_host, "machines", places);
}
