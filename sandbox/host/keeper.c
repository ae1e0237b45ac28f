#include "host/keeper.h"

#include <signal.h>

#include "common/clock.h"
#include "common/home.h"
#include "common/log.h"
#include "host/child.h"
#include "host/enclosure.h"
#include "host/files.h"
#include "host/history.h"

enum { RESTART_PAUSE_MS = 500, EXIT_GRACE_MS = 10000 };

struct Keeper {
    struct event_base *loop;
    json_t *history;
    char *program, *log;
    Child *daemon;
    struct event *restart_timer;
    bool ending;
};

static void restart_later(Keeper *keeper)
{
    struct timeval pause = duration_timeval(RESTART_PAUSE_MS);

    evtimer_add(keeper->restart_timer, &pause);
}

static void on_daemon_ended(int status, void *arg)
{
    Keeper *keeper = arg;

    keeper->daemon = NULL;
    if (keeper->ending) {
        log_info("the daemon exited with status %d", status);
        event_base_loopbreak(keeper->loop);
        return;
    }
    history_add(keeper->history, "daemon-died", json_pack("{s:i}", "status", status));
    restart_later(keeper);
}

static void on_restart(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    g_autoptr(Error) err = NULL;

    if (!keeper_start(arg, &err)) {
        log_warning("%s", err->cause);
        restart_later(arg);
    }
}

bool keeper_start(Keeper *keeper, Error **err)
{
    g_autofree char *window = g_strdup_printf("fd:%d", enclosure_window());
    const char *argv[] = {keeper->program, "serve", "--listen", window, NULL};
    ChildSpec spec = {.argv = argv, .log = keeper->log, .keeps_fd = enclosure_window()};

    evtimer_del(keeper->restart_timer);
    if (!keeper->daemon)
        keeper->daemon = child_start(keeper->loop, &spec, on_daemon_ended, keeper, err);
    return keeper->daemon != NULL;
}

void keeper_kill(Keeper *keeper)
{
    evtimer_del(keeper->restart_timer);
    g_clear_pointer(&keeper->daemon, child_kill);
}

void keeper_end_loop(Keeper *keeper)
{
    struct timeval grace = duration_timeval(keeper->daemon ? EXIT_GRACE_MS : 0);

    keeper->ending = true;
    evtimer_del(keeper->restart_timer);
    if (keeper->daemon)
        child_signal(keeper->daemon, SIGTERM);
    event_base_loopexit(keeper->loop, &grace);
}

Keeper *keeper_new(struct event_base *loop, json_t *history)
{
    Keeper *keeper = g_new0(Keeper, 1);
    g_autofree char *home = home_path();

    *keeper = (Keeper){
        .loop = loop,
        .history = history,
        .program = sibling_program("pitcrew"),
        .log = g_build_filename(home, "daemon.log", NULL),
        .restart_timer = evtimer_new(loop, on_restart, keeper),
    };
    return keeper;
}

void keeper_free(Keeper *keeper)
{
    if (!keeper)
        return;
    keeper_kill(keeper);
    event_free(keeper->restart_timer);
    g_free(keeper->program);
    g_free(keeper->log);
    g_free(keeper);
}
