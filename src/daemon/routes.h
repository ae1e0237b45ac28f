/* routes.h - every route, and the way into its handler */
#pragma once

#include "daemon/api.h"

#define API_PREFIX "/api/v1"

/* Ends with NULL. A route without a handler gives no JSON, and is front.c's to answer. */
extern const Route *const *const ROUTE_TABLES;
extern const Route DETAIL_ROUTES[];

/* `path` follows API_PREFIX. *name is what "*" stands for, for g_free(). */
const Route *route_find(RouteMethod method, const char *path, char **name);

/* From a task: finds the cluster, checks that the action is available, journals it and handles it.
 */
Handler route_carry_out;

/* policy.c: the least role that may call it. That is admin, unless something says otherwise. */
Role route_role(const Route *route);
