#include "slurm/node_news.h"

#include <inttypes.h>

#include "common/clock.h"
#include "slurm/script_parts.h"

/* What slurmctld/node_mgr.c logs at its default level, info. */
#define CHANGES                                                                                    \
    "(update_node|drain_nodes): node |Setting node |not responding|now responding|"                \
    "returned to service|unexpectedly rebooted"

char *node_news_listener(const char *bin, int64_t life_ms)
{
    g_autofree char *prefix = script_path_prefix(bin);

    return g_strdup_printf("PATH=%s$PATH; "
                           "log=$(scontrol show config | sed -n 's/^SlurmctldLogFile *= *//p'); "
                           "[ -f \"$log\" ] || exit; tail -n 0 -F -s 0.2 --pid=$$ -- \"$log\" | "
                           "LC_ALL=C sed -nuE '/" CHANGES "/s/.*/" NODE_NEWS "/p' & "
                           "timeout %" PRId64 " cat >/dev/null",
                           prefix, life_ms / SECOND_MS);
}
