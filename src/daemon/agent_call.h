/* agent_call.h - running one of the agent's commands on a machine
 *
 * The agent's file is named for its hash, so "missing" and "out of date" are one case: the
 * one for the machine's architecture is sent, checked and renamed into place, and the call is
 * made again.
 */
#pragma once

#include "daemon/cluster.h"

#define AGENT_HOME "/var/lib/pitcrew"

typedef struct {
    const char *address;  /* NULL fails like any other machine that is away */
    const char *host_key; /* or NULL to accept any */
    bool is_head;         /* there are few of those, so they keep a connection and skip the queue */
} Target;

typedef struct {
    const char *command;
    GBytes *input;
    int64_t timeout_ms;
    bool without_installing;
} AgentOrder;

void agent_call(Cluster *cluster, const Target *target, const AgentOrder *order, SshFn *done,
                void *arg);
/* The JSON that the agent printed. ERR_NOT_FOUND if it is not installed. */
json_t *agent_reply(const Outcome *outcome, Error **err);
GBytes *agent_input(const json_t *body);
