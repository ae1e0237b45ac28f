/* named.h - the machines that a request names. Each is borrowed until a wait. */
#pragma once

#include "daemon/api.h"
#include "daemon/cluster.h"

/* Names are reused, so a request's "vms" may say which VMs its dry run showed. */
const Machine *named_machine(const Request *request, const char *name, Error **err);
GPtrArray *named_machines(const Request *request, char **names, Error **err);

/* That of the query's "node", which may also be a VM that has no node. */
const Machine *named_in_query(const Request *request, Error **err);

/* The beginning of a reply about them: {"changes":[],"nodes","vms"}. */
json_t *named_plan(const GPtrArray *machines, char **names);
