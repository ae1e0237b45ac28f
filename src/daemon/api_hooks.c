/* The routes that install, inspect and remove Slurm's hooks. */
#include "daemon/api.h"

#include "common/clock.h"
#include "daemon/hooks.h"
#include "daemon/observe.h"

static json_t *change(Request *request, bool installing, Error **err)
{
    Daemon *daemon = request->daemon;
    HookOrder order = {installing, request->dry_run, json_bool_at(request->input, "force"),
                       .who = request->who};

    if (daemon->rearranging) {
        error_set(err, ERR_CONFLICT, "Try again when it has finished.",
                  "a cluster is being adopted or released, or its hooks changed");
        return NULL;
    }
    daemon->rearranging = true;

    json_t *reply = hooks_change(request->cluster, &order, err);

    daemon->rearranging = false;
    return reply;
}

json_t *api_hooks_install(Request *request, Error **err)
{
    return change(request, true, err);
}

json_t *api_hooks_remove(Request *request, Error **err)
{
    return change(request, false, err);
}

json_t *api_hooks_status(Request *request, Error **err)
{
    /* Without a scheduler, its address may be anybody's. */
    if (cluster_is_resting(request->cluster) && !observe_thoroughly(request->cluster, err))
        return NULL;
    observe_afresh(request->cluster, false, MINUTE_MS);
    return hooks_status(request->cluster, err);
}
