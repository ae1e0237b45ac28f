/* canvass.h - running one thing on many nodes, from a task, and tallying where it went wrong */
#pragma once

#include "daemon/tally.h"
#include "daemon/task.h"
#include "ssh/ssh.h"

typedef struct {
    Tally *failed;    /* it ran there, and did not exit with 0 */
    Tally *unreached; /* it did not run to its end */
    int asked, pending;
    Tasks *tasks;
} Canvass;

Canvass canvass_begin(void);
void canvass_clear(Canvass *canvass);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Canvass, canvass_clear)

/* Gives the argument for one call whose callback is canvass_hear. */
void *canvass_ask(Canvass *canvass, const char *node);
SshFn canvass_hear;
void canvass_await(const Canvass *canvass);
