/* configure_commands.h - waiting for a stored change to reach the machines */
#pragma once

#include "cli/cli.h"

/* `reply` has the change's "version", and gains "machines" and "undone". Gives the exit status. */
int await_machines(const Invocation *call, json_t *reply, bool may_be_undone, Error **err);
