#include "slurm/node_news.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/shell.h"

/* What slurmctld/node_mgr.c logs at its default level, info. */
#define CHANGES                                                                                    \
    "(update_node|drain_nodes): node |Setting node |not responding|now responding|"                \
    "returned to service|unexpectedly rebooted"

char *node_news_listener(const char *bin, int64_t life_ms)
{
    GString *script = g_string_new(NULL);

    if (bin) {
        shell_add_word(script, "PATH=", bin);
        g_string_append(script, ":$PATH; ");
    }
    g_string_append_printf(script,
                           "log=$(scontrol show config | sed -n 's/^SlurmctldLogFile *= *//p'); "
                           "[ -f \"$log\" ] || exit; tail -n 0 -F -s 0.2 --pid=$$ -- \"$log\" | "
                           "LC_ALL=C sed -nuE '/" CHANGES "/s/.*/" NODE_NEWS "/p' & "
                           "timeout %" PRId64 " cat >/dev/null",
                           life_ms / SECOND_MS);
    return g_string_free(script, false);
}
