/* The CycleCloud projects that clusters may name. */
#include "daemon/api.h"

#include "common/log.h"
#include "common/text.h"
#include "daemon/kit.h"
#include "project/locker.h"

static json_t *api_projects(Request *request, Error **err G_GNUC_UNUSED)
{
    return json_pack("{so}", "projects", locker_list(request->daemon->home));
}

static json_t *api_project_upload(Request *request, Error **err)
{
    const char *folder = json_text_at(request->input, "folder");

    if (!action_is_available(ACTION_PROJECTS, &(Standing){.managed = true}, request->role, err))
        return NULL;
    if (!folder || !g_path_is_absolute(folder)) {
        error_set(err, ERR_INVALID, NULL, "`folder` must be an absolute path on the daemon's host");
        return NULL;
    }
    json_t *record = kits_upload(request->daemon, folder, request->who, request->dry_run, err);

    if (record && !request->dry_run && !text_equal(json_text_at(record, "outcome"), "unchanged"))
        log_info("%s uploaded version %s of the project %s", request->who,
                 json_text_at(record, "version"), json_text_at(record, "name"));
    return record;
}

const Route PROJECT_ROUTES[] = {
    {ROUTE_GET, "/projects", api_projects},
    {ROUTE_POST, "/projects", api_project_upload, ACTION_PROJECTS},
    {0},
};
