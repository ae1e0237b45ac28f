/* operation.h - long-running operations
 *
 * An operation ends when its last part does, and never before operation-time has passed. A
 * preempted one ends at once for whoever polls it, but its work goes on: the caller cannot tell
 * from the status what was done. Operations belong to the cloud and last as long as it does.
 */
#pragma once

#include "cloud/records.h"

struct Operation {
    char *name;
    int64_t started_ms, ended_ms;
    const char *status; /* InProgress, Succeeded, Failed or Canceled */
    json_t *error;      /* or NULL */
    int parts;          /* that have yet to end */
    json_t *failures;   /* of parts */
    struct event *timer;
};

/* `latest` is where its subject keeps its operation. One that is running there is preempted. */
Operation *operation_start(Cloud *cloud, Operation **latest);
void operation_free(Operation *operation);

/* These three accept NULL, which stands for work that nobody can poll. */
bool operation_is_running(const Operation *operation);
void operation_add_part(Operation *operation);
/* `failure` is borrowed, and NULL on success. */
void operation_end_part(Operation *operation, const char *instance_id, const json_t *failure);
