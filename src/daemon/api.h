/* api.h - the JSON API, as its handlers see it
 *
 * front.h decides who may use it. Each request is a task, so its handler may wait.
 * A failure is {"error":{"kind","cause","remedy"}}. docs/commands.md lists the routes.
 */
#pragma once

#include "core/actions.h"
#include "daemon/daemon.h"

typedef struct Api Api;

Api *api_open(Daemon *daemon, const ListenOptions *options, Error **err);
void api_close(Api *api);

typedef struct Route Route;

typedef struct {
    Daemon *daemon;
    const Route *route;
    Cluster *cluster; /* that the path names; it stays until the handler returns */
    const char *verb; /* the last word of the path */
    json_t *input;    /* the body, or the query's parameters as strings */
    const char *who;
    bool dry_run;
    Role role;
    const char *name; /* what the path's "*" stands for, or NULL */
    Api *api;
    const char *credential; /* the name of the caller's token or session; NULL on the socket */
} Request;

/* Each gives a reply, or NULL and an error. */
typedef json_t *Handler(Request *request, Error **err);

typedef enum { ROUTE_GET, ROUTE_POST } RouteMethod;

/* A request for an action is refused unless that is available, and who asked is journalled first.
 */
struct Route {
    RouteMethod method;
    const char *path; /* after /api/v1. Its second word may be "*": under /clusters, a cluster. */
    Handler *handle;
    Action action;
};

/* Each ends with an empty one. */
extern const Route LIFECYCLE_ROUTES[], CLONE_ROUTES[], CONFIGURE_ROUTES[], PROJECT_ROUTES[],
    SCALE_ROUTES[], HEAD_ROUTES[], COST_ROUTES[], CYCLECLOUD_ROUTES[];

Handler api_actions, api_images;
Handler api_cluster_list, api_cluster_show, api_cluster_adopt, api_cluster_release;
Handler api_status, api_drift, api_events, api_doctor;
Handler api_upgrade_plan, api_upgrade_start, api_upgrade_status, api_upgrade_control,
    api_upgrade_record;
Handler api_node_resume, api_node_trust;
Handler api_node_check, api_node_check_deeply, api_node_repair, api_node_cancel, api_notify_test;
Handler api_repair_status, api_repairs_requested, api_repair_reset;
Handler api_jobs, api_node_history, api_report;
Handler api_hooks_status, api_hooks_install, api_hooks_remove;

/* Whether the request's cluster offers the action now, to whoever asks. */
bool request_may(const Request *request, Action action, Error **err);
/* A whole number from the query, or the default if it is absent. */
bool request_number(const Request *request, const char *name, int64_t *value, Error **err);
/* The names in the host range "nodes": at least one, each once. For g_strfreev(). */
char **request_nodes(const Request *request, Error **err);
/* Waits until Slurm and every scale set have been seen, as they have not just after a start. */
bool request_await_machines(const Request *request, Error **err);
