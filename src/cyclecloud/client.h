/* client.h - the documented REST API of a CycleCloud server, for one of its clusters
 *
 * A request is sent once. After a failed POST, ERR_UNKNOWN means that it may have happened, and
 * every other kind that it did not. The password goes to the configured host only, and is in no
 * error, even if the server repeats it.
 */
#pragma once

#include <event2/event.h>

#include "common/json.h"
#include "core/cyclecloud_access.h"

typedef struct CycleCloudCall CycleCloudCall;

/* Runs once, from the loop. It owns the reply, or else borrows the error. */
typedef void CycleCloudFn(json_t *reply, const Error *err, void *arg);

/* `path` follows /clusters/NAME/, and a body makes it a POST. Borrows `access` for the call's life.
 * NULL if the password cannot be read. */
CycleCloudCall *cyclecloud_call(struct event_base *loop, const CycleCloudAccess *access,
                                const char *path, const json_t *body, CycleCloudFn *done, void *arg,
                                Error **err);
/* Not from its own callback. If that has yet to run, it never will. */
void cyclecloud_call_free(CycleCloudCall *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CycleCloudCall, cyclecloud_call_free)
