/* preflight.h - what making or changing a managed cluster would take, and what stands in its way
 *
 * It only reads: sizes, images, whose the resources are, permissions, quota and prices.
 */
#pragma once

#include "daemon/cluster.h"

typedef struct {
    json_t *definition; /* with each "latest" replaced by the version that it now means */
    Spec *spec;         /* of that */
    json_t *sizes;      /* as the estate keeps them */
    /* {"name","location","resource_group","resources":[{"kind","name","id","action"}],
     *  "missing_permissions":[{"scope","action"}],"quota":[{"name","least","most","free"}],
     *  "cost","changes","warnings","refusals"}. An action is create, keep, use or delete. */
    json_t *report;
} Preflight;

/* From a task. `cluster` is NULL for one that is yet to be. It fails if the cloud cannot be asked,
 * or has no such size or image; whatever else is wrong is among the report's refusals. */
Preflight *preflight_run(Daemon *daemon, const Cluster *cluster, const json_t *definition,
                         Error **err);
void preflight_free(Preflight *preflight);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Preflight, preflight_free)
