/* task.h - a function run in a process of its own, so that it can be given up on
 *
 * A system call on a dead network mount may never return, and a thread stuck in one would keep
 * the agent from exiting. A task is a fork: it sees the caller's memory as it was at the start,
 * and hands back one JSON value. It holds none of the caller's standard streams, so one that is
 * left behind does not keep an SSH session open. Tasks may start tasks.
 */
#pragma once

#include <stdint.h>

#include "common/json.h"

typedef struct Task Task;

/* Returns a new value, or NULL with *err set. */
typedef json_t *TaskFn(const void *arg, Error **err);

/* Never NULL: a failure to start is reported by task_finish(). */
Task *task_start(TaskFn *run, const void *arg, int64_t timeout_ms);

/* Waits for the result until the deadline, which counts from the start, and frees the task.
 * Only the cause of the function's own error survives. */
json_t *task_finish(Task *owned, Error **err);
