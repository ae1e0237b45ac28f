/* builder.h - making a managed cluster's resources, keeping them in line, and taking them down
 *
 * The builder is a task that runs only while there is work. Each step is stored before its
 * request leaves, and reads the resource first, so after a crash the steps are simply run again.
 */
#pragma once

#include "daemon/cluster.h"
#include "spec/blueprint.h"

Builder *builder_new(void);
void builder_free(Builder *builder);

/* From the loop: starts the task if there is work for it. */
void builder_tick(Cluster *cluster);

/* Has it look at every resource again, and take up whatever it had given up. That is stored with
 * the next commit. */
void builder_retry(Cluster *cluster);

/* Whether the cloud is as it should be: the cluster runs as defined, or has been terminated. */
bool builder_is_done(const Cluster *cluster);

/* From a task: waits until the builder is at rest, and keeps it so until the release. A hold is
 * not stored. To keep it away across a restart, set the estate's `heads_in_service`. */
void builder_hold(Cluster *cluster);
void builder_release(Cluster *cluster);

/* For a task that holds the builder. Both are idempotent, and wait until the cloud has done. The
 * first makes the resource as the definition has it now, or updates it, image included. The
 * scheduler's interface and data disk outlive its VM. */
bool builder_ensure(Cluster *cluster, ResourceKind kind, Error **err);
bool builder_delete(Cluster *cluster, ResourceKind kind, Error **err);

/* From a task: reads the scheduler and the login nodes into the estate. */
bool builder_see_heads(Cluster *cluster, Error **err);

GPtrArray *builder_blueprint(const Cluster *cluster);
/* The id of the first resource of that kind, or NULL. For g_free(). */
char *builder_resource_id(const Cluster *cluster, ResourceKind kind);
