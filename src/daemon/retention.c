#include "daemon/retention.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "store/prune.h"
#include "store/tree.h"

enum { FIRST_PAUSE_MS = 2000, STEP_PAUSE_MS = 100 };

struct Retention {
    Daemon *daemon;
    int days;
    struct event *timer;

    /* Of the sweep under way. */
    Sweep *sweep;
    int64_t before_ms;
    GPtrArray *logs; /* "logs/CLUSTER/NAME", still to be looked at; NULL until their turn */
};

static void prune_log(const Retention *retention, const char *name)
{
    g_autofree char *path = g_build_filename(retention->daemon->home, name, NULL);
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    struct stat status;

    if (g_strv_length(parts) != 3 || stat(path, &status) != 0)
        return;

    int64_t saved_ms = status.st_mtime * SECOND_MS;

    if (saved_ms < retention->before_ms && !sweep_spares(retention->sweep, parts[1], saved_ms))
        unlink(path);
}

/* False once the sweep is over. */
static bool take_step(Retention *retention)
{
    Daemon *daemon = retention->daemon;
    GPtrArray *logs = retention->logs;

    if (logs) {
        for (int i = 0; i < PRUNE_BATCH && logs->len > 0; i++) {
            prune_log(retention, logs->pdata[logs->len - 1]);
            g_ptr_array_remove_index(logs, logs->len - 1);
        }
        return logs->len > 0;
    }
    store_begin(daemon->store);

    bool more = sweep_step(retention->sweep);

    daemon_commit(daemon);
    if (!more) {
        retention->logs = g_ptr_array_new_with_free_func(g_free);
        tree_list(daemon->home, "logs", retention->logs, NULL);
    }
    return true;
}

static void end_sweep(Retention *retention)
{
    g_clear_pointer(&retention->sweep, sweep_free);
    g_clear_pointer(&retention->logs, g_ptr_array_unref);
}

static void wait_for(const Retention *retention, int64_t pause_ms)
{
    struct timeval pause = duration_timeval(pause_ms);

    evtimer_add(retention->timer, &pause);
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Retention *retention = arg;

    if (!retention->sweep) {
        retention->before_ms = daemon_now_ms() - retention->days * DAY_MS;
        retention->sweep = sweep_new(retention->daemon->store, retention->before_ms);
    }
    if (take_step(retention)) {
        wait_for(retention, STEP_PAUSE_MS);
        return;
    }
    log_debug("store", "history from before the last %d days has been pruned", retention->days);
    end_sweep(retention);
    wait_for(retention, DAY_MS);
}

Retention *retention_new(Daemon *daemon, int days)
{
    if (days == 0)
        return NULL;

    Retention *retention = g_new(Retention, 1);

    *retention = (Retention){daemon, days, evtimer_new(daemon->loop, on_timer, retention)};
    wait_for(retention, FIRST_PAUSE_MS);
    return retention;
}

void retention_free(Retention *retention)
{
    if (!retention)
        return;
    end_sweep(retention);
    event_free(retention->timer);
    g_free(retention);
}
