/* enclosure.h - the cgroup and the namespaces that hold a sandbox
 *
 * The network namespace has no route out. When the first process of the PID namespace ends, the
 * kernel kills the rest, and the mounts and the network go with them. So however a sandbox
 * dies, only empty cgroups are left, and enclosure_remove() needs no record to find them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* Claims this PITCREW_HOME. Fails with ERR_CONFLICT if a sandbox is running there. */
bool enclosure_create(Error **err);

/* Returns the exit status. Once it is ready, or has failed, it calls enclosure_report(). */
typedef int EnclosedFn(const void *arg);

/* Runs `body` in the background, inside, holding none of the caller's descriptors and with its
 * output in `log`. Returns when it has reported. */
bool enclosure_launch(EnclosedFn *body, const void *arg, const char *log, Error **err);
/* NULL reports success. */
void enclosure_report(const Error *failure);

/* Inside: a socket that listens on a free port of the host's loopback, for the console. */
int enclosure_window(void);

/* Gives the processes `grace_ms` to end, then kills them. Harmless when there is no sandbox. */
bool enclosure_remove(int64_t grace_ms, Error **err);

/* Unsets the proxy variables, which name hosts that cannot be reached from inside. */
void enclosure_forget_proxies(void);
