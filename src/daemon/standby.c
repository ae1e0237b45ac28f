#include "daemon/standby.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/custody.h"
#include "daemon/front.h"
#include "store/restore.h"
#include "store/upkeep.h"
#include "web/reply.h"

/* The disk may not take a word, so the next start is told through its environment. */
#define LEGACY "PITCREW_STANDBY"
#define STOPPED "all work has stopped: "
#define GOES_ON "Nothing needs restarting: work then goes on by itself."

enum { LEAST_PAUSE_MS = 2000, PAUSE_PER_WORK = 10, REAPING_TRIES = 200 };

static char *program;
static Error *inherited;

static void announce(const char *home, const Error *trouble)
{
    log_warning(STOPPED "%s. %s", trouble->cause, trouble->remedy ? trouble->remedy : "");
    custody_note_trouble(home, trouble);
}

/* As a service manager would. Nobody would reap them after the exec. */
static void end_children(void)
{
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);

    for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
        g_autofree char *path = g_strdup_printf("/proc/self/task/%s/children", thread);
        g_autofree char *list = NULL;

        g_file_get_contents(path, &list, NULL, NULL);
        for (char *next = list; next;) {
            pid_t child = (pid_t)strtol(next, &next, 10);

            if (child <= 0)
                break;
            kill(getpgid(child) == child ? -child : child, SIGKILL);
        }
    }
    for (int tries = 0; tries < REAPING_TRIES;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG);

        if (reaped < 0)
            return;
        tries += reaped == 0;
        g_usleep(reaped == 0 ? 5000 : 0);
    }
}

static void start_again(void)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_autofree char *line = NULL;
    gsize length = 0;

    if (!program || !g_file_get_contents("/proc/self/cmdline", &line, &length, NULL))
        return;
    for (char *word = line; word < line + length; word += strlen(word) + 1)
        g_ptr_array_add(words, word);
    g_ptr_array_add(words, NULL);
    execv(program, (char **)words->pdata);
}

void standby_enter(Daemon *daemon, const Error *trouble)
{
    Error *rescued = trouble && daemon->store ? store_rescue(daemon->store) : NULL;
    const char *address = daemon->listening ? daemon->listening->address : NULL;

    trouble = rescued ? rescued : trouble;

    json_t *legacy =
        json_pack("{si si so?}", "claim", daemon->claim_fd, "socket", daemon->socket_fd, "trouble",
                  trouble ? error_to_json(trouble) : NULL);

    if (trouble)
        announce(daemon->home, trouble);
    else
        log_info("starting again, to restore a backup");
    end_children();
    setenv(LEGACY, json_format(legacy, false), true);
    fcntl(daemon->claim_fd, F_SETFD, 0);
    fcntl(daemon->socket_fd, F_SETFD, 0);
    if (address && g_str_has_prefix(address, "fd:"))
        fcntl((int)strtol(address + strlen("fd:"), NULL, 10), F_SETFD, 0);
    start_again();
    log_warning("cannot start again: %s", g_strerror(errno));
    _exit(1);
}

bool standby_inherit(Daemon *daemon)
{
    const char *text = getenv(LEGACY);
    g_autoptr(json_t) legacy = text ? json_loads(text, 0, NULL) : NULL;
    const char *cause = json_text_at(legacy, "trouble.error.cause");

    program = g_file_read_link("/proc/self/exe", NULL);
    unsetenv(LEGACY);
    if (!legacy)
        return false;
    daemon->claim_fd = (int)json_int_at(legacy, "claim");
    daemon->socket_fd = (int)json_int_at(legacy, "socket");
    fcntl(daemon->claim_fd, F_SETFD, FD_CLOEXEC);
    fcntl(daemon->socket_fd, F_SETFD, FD_CLOEXEC);
    if (cause)
        inherited =
            error_new(ERR_FAILED, json_text_at(legacy, "trouble.error.remedy"), "%s", cause);
    return true;
}

typedef struct {
    const char *home;
    struct event_base *loop;
    Error *trouble;
    int64_t due_us; /* of the next try, on the monotonic clock */
    Store *store;
} Vigil;

static void on_request(Http *http, void *arg)
{
    const Error *trouble = ((Vigil *)arg)->trouble;
    g_autofree char *remedy =
        g_strconcat(trouble->remedy ? trouble->remedy : "Mend that.", " " GOES_ON, NULL);
    g_autoptr(Error) reply = error_new(ERR_TRANSIENT, remedy, STOPPED "%s", trouble->cause);

    reply_error(http, HTTP_SERVUNAVAIL, reply);
}

static void try_state(Vigil *vigil)
{
    int64_t began_us = g_get_monotonic_time();
    g_autoptr(Error) err = NULL;

    vigil->store = custody_open(vigil->home, vigil->trouble != NULL, &err);

    int64_t ended_us = g_get_monotonic_time();

    vigil->due_us = ended_us + MAX(LEAST_PAUSE_MS * 1000L, PAUSE_PER_WORK * (ended_us - began_us));
    /* Of a file that has gone, the first word said more: where its contents are. */
    if (!err || (vigil->trouble && (text_equal(err->cause, vigil->trouble->cause) ||
                                    text_equal(err->remedy, REMEDY_MISSING))))
        return;
    announce(vigil->home, err);
    error_free(vigil->trouble);
    vigil->trouble = g_steal_pointer(&err);
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Vigil *vigil = arg;

    if (g_get_monotonic_time() >= vigil->due_us || restore_is_staged(vigil->home))
        try_state(vigil);
    if (vigil->store)
        event_base_loopbreak(vigil->loop);
}

static void on_signal(evutil_socket_t number G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *loop)
{
    event_base_loopbreak(loop);
}

static void keep_vigil(Vigil *vigil, int socket_fd)
{
    struct event *tick = event_new(vigil->loop, -1, EV_PERSIST, on_tick, vigil);
    struct event *terminate = evsignal_new(vigil->loop, SIGTERM, on_signal, vigil->loop);
    struct event *interrupt = evsignal_new(vigil->loop, SIGINT, on_signal, vigil->loop);
    Server *server =
        socket_fd >= 0 ? server_new(vigil->loop, socket_fd, NULL, &LOCAL_LIMITS, on_request, vigil)
                       : NULL;

    event_add(tick, &(struct timeval){.tv_sec = 1});
    event_add(terminate, NULL);
    event_add(interrupt, NULL);
    event_base_dispatch(vigil->loop);
    server_free(server);
    event_free(interrupt);
    event_free(terminate);
    event_free(tick);
    if (vigil->store)
        log_info("the state can be used again");
}

Store *standby_wait(Daemon *daemon)
{
    Vigil vigil = {daemon->home, daemon->loop, g_steal_pointer(&inherited),
                   g_get_monotonic_time() + LEAST_PAUSE_MS * 1000L};

    if (!vigil.trouble)
        try_state(&vigil);
    if (!vigil.store)
        keep_vigil(&vigil, daemon->socket_fd);
    error_free(vigil.trouble);
    return vigil.store;
}
