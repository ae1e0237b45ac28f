/* repository.h - Slurm's and munge's packages, served over HTTP inside the sandbox
 *
 * One signed apt repository is at /distribution, which the images take for Debian's, and at /site.
 * A second port is a proxy that knows only PROXIED_HOST, a name that resolves nowhere, and answers
 * for it with the same files: it connects to nothing. Every download is logged.
 */
#pragma once

#include <event2/event.h>

#include "common/error.h"

#define PROXIED_HOST "packages.test"

enum { REPOSITORY_PORT = 8081, PROXY_PORT = 3128 };

typedef struct Repository Repository;

Repository *repository_serve(struct event_base *loop, Error **err);
void repository_free(Repository *repository);
