/* Which actions a cluster offers, and why not the others. */
#include "daemon/api.h"

#include "core/rollout.h"
#include "core/service.h"
#include "daemon/align.h"
#include "daemon/cluster.h"
#include "daemon/cost.h"
#include "daemon/doubt.h"

bool request_may(const Request *request, Action action, Error **err)
{
    const Cluster *cluster = request->cluster;
    const World *world = cluster->world;
    const ManagedSpec *managed = cluster->spec->managed;
    g_autofree char *upgrade =
        rollout_is_live(world->rollout)
            ? g_strdup_printf("upgrade %" G_GINT64_FORMAT ", which %s started,",
                              world->rollout->row.id, world->rollout->asked_by)
            : NULL;
    g_autofree char *service =
        service_is_live(world->service) ? service_describe(world->service) : NULL;
    Standing standing = {.state = estate_state(world->estate),
                         .managed = managed != NULL,
                         .committed = cost_is_committed(cluster),
                         .has_login = managed && managed->login_max > 0,
                         .held = world->service && world->service->holds,
                         .aligning = align_is_under_way(cluster),
                         .upgrade = upgrade,
                         .service = service};

    return action_is_available(action, &standing, request->role, err) &&
           doubt_allows(cluster, action, err);
}

json_t *api_actions(Request *request, Error **err G_GNUC_UNUSED)
{
    json_t *actions = json_array();

    for (Action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        g_autoptr(Error) why = NULL;
        bool available = request_may(request, action, &why);

        json_array_append_new(
            actions, json_pack("{ss ss ss sb sb so so}", "name", action_name(action), "title",
                               action_title(action), "role", ROLE_NAMES[action_role(action)],
                               "destructive", action_is_destructive(action), "available", available,
                               "reason", json_text(why ? why->cause : NULL), "remedy",
                               json_text(why ? why->remedy : NULL)));
    }
    return json_pack("{ss ss so}", "cluster", request->cluster->spec->name, "state",
                     CLUSTER_STATE_NAMES[estate_state(request->cluster->world->estate)], "actions",
                     actions);
}
