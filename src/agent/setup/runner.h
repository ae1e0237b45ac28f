/* runner.h - going through the stages, and keeping the report
 *
 * Every start forks a runner, which waits its turn and then serves the latest kit, unless another
 * has done so. Each holds a shared lock from before the start returns, so the kernel knows whether
 * set-up is running, and a runner that dies cannot leave it looking so.
 */
#pragma once

#include "agent/node.h"
#include "common/json.h"

/* Makes the state folder, and gives this process the PATH and umask that stages rely on. */
bool runner_prepare(const Node *node, const json_t *kit, Error **err);

/* Stores the kit, and returns as soon as a run of it is certain. */
bool runner_start(const Node *node, const json_t *kit, Error **err);
void runner_wait(const Node *node, int64_t timeout_ms);
/* The report as it stands. Never NULL. */
json_t *runner_report(const Node *node);

/* These run in the caller, and leave the stored report alone. */
json_t *runner_dry_run(const Node *node, const json_t *kit);
bool runner_boot(const Node *node, Error **err);

#define PASSED_FILE NODE_STATE_DIR "/setup/passed"
