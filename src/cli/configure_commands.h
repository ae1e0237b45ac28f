/* configure_commands.h - changing a managed cluster's definition, and waiting for its machines */
#pragma once

#include "cli/cli.h"

enum { MOST_FILE_BYTES = 1 << 20 };

/* The whole of such a command. Takes the body, which is NULL if it could not be made. */
int configure(const Invocation *call, const char *path, json_t *body, Error **err);

/* `reply` has the change's "version", and gains "machines" and "undone". Gives the exit status. */
int await_machines(const Invocation *call, json_t *reply, bool may_be_undone, Error **err);
