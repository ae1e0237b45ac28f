#include "common/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"

enum { DEFAULT_OUTPUT_LIMIT = 1 << 20, LONGEST_REAP_PAUSE_MS = 200 };

typedef struct {
    int fd;
    struct event *event;
} Pipe;

struct Process {
    struct event_base *loop;
    char **argv, **env, *directory;
    GBytes *input;
    size_t input_sent, output_limit;
    int64_t timeout_ms, reap_pause_ms;
    pid_t pid;
    Pipe in, out, err;
    struct event *deadline, *reaper;
    Outcome *outcome;
    ProcessFn *done;
    void *arg;
};

/* Children that were killed and are yet to be reaped. */
static GSList *abandoned;

static void reap_abandoned(void)
{
    for (GSList *link = abandoned, *next = NULL; link; link = next) {
        next = link->next;
        if (waitpid(GPOINTER_TO_INT(link->data), NULL, WNOHANG) != 0)
            abandoned = g_slist_delete_link(abandoned, link);
    }
}

static void pipe_close(Pipe *pipe)
{
    if (!pipe->event)
        return;
    g_clear_pointer(&pipe->event, event_free);
    close(pipe->fd);
}

void process_cancel(Process *process)
{
    if (process->pid > 0) {
        kill(-process->pid, SIGKILL);
        abandoned = g_slist_prepend(abandoned, GINT_TO_POINTER(process->pid));
    }
    pipe_close(&process->in);
    pipe_close(&process->out);
    pipe_close(&process->err);
    event_free(process->deadline);
    event_free(process->reaper);
    g_strfreev(process->argv);
    g_strfreev(process->env);
    g_free(process->directory);
    g_bytes_unref(process->input);
    outcome_free(process->outcome);
    g_free(process);
}

static void finish(Process *process)
{
    g_autoptr(Outcome) outcome = g_steal_pointer(&process->outcome);
    ProcessFn *done = process->done;
    void *arg = process->arg;

    if (outcome->problem)
        outcome->status = -1;
    process_cancel(process);
    done(outcome, arg);
}

static void drain(Process *process, Pipe *pipe, GString *into)
{
    Outcome *outcome = process->outcome;
    char chunk[16384];

    while (pipe->event && !outcome->problem) {
        ssize_t count = read(pipe->fd, chunk, sizeof chunk);

        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (count <= 0)
            pipe_close(pipe);
        else if (outcome->out->len + outcome->err->len + count > process->output_limit)
            text_setf(&outcome->problem, "%s printed more than %zu bytes", process->argv[0],
                      process->output_limit);
        else
            g_string_append_len(into, chunk, count);
    }
}

/* The end of a child is polled for, because a SIGCHLD handler belongs to one loop only. Its
 * pipes closing is the cue to look at once. */
static void on_activity(evutil_socket_t fd, short what G_GNUC_UNUSED, void *arg)
{
    Process *process = arg;
    int status = 0;
    pid_t reaped = waitpid(process->pid, &status, WNOHANG);

    if (reaped < 0)
        text_setf(&process->outcome->problem, "lost track of %s", process->argv[0]);
    if (reaped != 0) {
        process->pid = 0;
        process->outcome->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    drain(process, &process->out, process->outcome->out);
    drain(process, &process->err, process->outcome->err);
    if (process->pid == 0 || process->outcome->problem) {
        finish(process);
        return;
    }
    process->reap_pause_ms = fd >= 0 ? 1 : MIN(process->reap_pause_ms * 2, LONGEST_REAP_PAUSE_MS);
    struct timeval pause = duration_timeval(process->reap_pause_ms);

    evtimer_add(process->reaper, &pause);
}

static void on_writable(evutil_socket_t fd, short what G_GNUC_UNUSED, void *arg)
{
    Process *process = arg;
    gsize size = 0;
    const char *bytes = g_bytes_get_data(process->input, &size);
    size_t left = size - process->input_sent;
    ssize_t count = left ? write(fd, bytes + process->input_sent, left) : 0;

    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count < 0 || (process->input_sent += count) == size)
        pipe_close(&process->in);
}

static void pipe_watch(Process *process, Pipe *pipe, short what, event_callback_fn callback)
{
    fcntl(pipe->fd, F_SETFL, O_NONBLOCK);
    fcntl(pipe->fd, F_SETFD, FD_CLOEXEC);
    pipe->event = event_new(process->loop, pipe->fd, what | EV_PERSIST, callback, process);
    event_add(pipe->event, NULL);
}

static void child_setup(void *arg G_GNUC_UNUSED)
{
    setsid();
    signal(SIGPIPE, SIG_DFL);
}

#if __GLIBC_PREREQ(2, 34)
static char *find_program(const Process *process)
{
    const char *name = process->argv[0], *path = g_environ_getenv(process->env, "PATH");
    g_auto(GStrv) folders = g_strsplit(path ? path : "", ":", -1);

    if (strchr(name, '/'))
        return g_strdup(name);
    for (char **folder = folders; *folder && **folder == '/'; folder++) {
        g_autofree char *program = g_build_filename(*folder, name, NULL);

        if (access(program, X_OK) == 0)
            return g_steal_pointer(&program);
    }
    return NULL;
}

/* GLib forks, which holds up a daemon with 5,000 nodes for milliseconds each time. This does the
 * same without a copy of our memory map. Anything unusual, and any failure, is left to GLib. */
static bool spawn_quickly(Process *process)
{
    g_autofree char *program = find_program(process);
    Pipe *ours[] = {&process->in, &process->out, &process->err};
    int ends[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    bool started = program != NULL;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t defaults;
    pid_t pid = 0;

    sigemptyset(&defaults);
    sigaddset(&defaults, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++)
        started = started && pipe2(ends[fd], O_CLOEXEC) == 0 &&
                  posix_spawn_file_actions_adddup2(&actions, ends[fd][fd > 0], fd) == 0;
    started = started && posix_spawn_file_actions_addclosefrom_np(&actions, 3) == 0 &&
              (!process->directory ||
               posix_spawn_file_actions_addchdir_np(&actions, process->directory) == 0) &&
              posix_spawn(&pid, program, &actions, &attributes, process->argv, process->env) == 0;
    for (int fd = 0; fd < 3 && ends[fd][0] >= 0; fd++) {
        close(ends[fd][fd > 0]);
        if (started)
            ours[fd]->fd = ends[fd][fd == 0];
        else
            close(ends[fd][fd == 0]);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    process->pid = started ? pid : 0;
    return started;
}
#else
#define spawn_quickly(process) false
#endif

static void spawn(Process *process)
{
    g_autoptr(GError) spawn_error = NULL;
    struct timeval timeout = duration_timeval(process->timeout_ms);

    reap_abandoned();
    if (!spawn_quickly(process) &&
        !g_spawn_async_with_pipes(process->directory, process->argv, process->env,
                                  G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_DO_NOT_REAP_CHILD,
                                  child_setup, NULL, &process->pid, &process->in.fd,
                                  &process->out.fd, &process->err.fd, &spawn_error)) {
        const char *why = strrchr(spawn_error->message, '(');

        text_setf(&process->outcome->problem, "cannot run %s %s", process->argv[0],
                  why ? why : spawn_error->message);
        finish(process);
        return;
    }
    pipe_watch(process, &process->in, EV_WRITE, on_writable);
    pipe_watch(process, &process->out, EV_READ, on_activity);
    pipe_watch(process, &process->err, EV_READ, on_activity);
    evtimer_add(process->deadline, &timeout);
    event_active(process->reaper, EV_TIMEOUT, 0);
}

/* Fires twice: at once, to start the child, and at its deadline. */
static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Process *process = arg;

    if (process->pid == 0) {
        spawn(process);
        return;
    }
    g_autofree char *limit = duration_format(process->timeout_ms);

    text_setf(&process->outcome->problem, "%s did not finish in %s", process->argv[0], limit);
    finish(process);
}

static char **environment_with(const char *const *additions)
{
    char **env = g_get_environ();

    for (; additions && *additions; additions++) {
        g_auto(GStrv) pair = g_strsplit(*additions, "=", 2);

        env = g_environ_setenv(env, pair[0], pair[1], TRUE);
    }
    return env;
}

Process *process_start(struct event_base *loop, const Command *command, ProcessFn *done, void *arg)
{
    Process *process = g_new0(Process, 1);

    g_assert(command->timeout_ms > 0);
    *process = (Process){
        .loop = loop,
        .argv = g_strdupv((char **)command->argv),
        .env = environment_with(command->env),
        .directory = g_strdup(command->directory),
        .input = command->input ? g_bytes_ref(command->input) : g_bytes_new(NULL, 0),
        .output_limit = command->output_limit ? command->output_limit : DEFAULT_OUTPUT_LIMIT,
        .timeout_ms = command->timeout_ms,
        .reap_pause_ms = LONGEST_REAP_PAUSE_MS,
        .deadline = evtimer_new(loop, on_timer, process),
        .reaper = evtimer_new(loop, on_activity, process),
        .outcome = g_new0(Outcome, 1),
        .done = done,
        .arg = arg,
    };
    process->outcome->out = g_string_new(NULL);
    process->outcome->err = g_string_new(NULL);
    event_active(process->deadline, EV_TIMEOUT, 0);
    return process;
}

static void keep_outcome(const Outcome *outcome, void *arg)
{
    *(Outcome *)arg = (Outcome){
        .status = outcome->status,
        .problem = g_strdup(outcome->problem),
        .out = g_string_new_len(outcome->out->str, (gssize)outcome->out->len),
        .err = g_string_new_len(outcome->err->str, (gssize)outcome->err->len),
    };
}

Outcome *process_run(const Command *command)
{
    struct event_base *loop = event_base_new();
    Outcome *outcome = g_new0(Outcome, 1);

    process_start(loop, command, keep_outcome, outcome);
    event_base_dispatch(loop);
    event_base_free(loop);
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    if (!outcome)
        return;
    g_free(outcome->problem);
    g_string_free(outcome->out, TRUE);
    g_string_free(outcome->err, TRUE);
    g_free(outcome);
}

char *outcome_describe(const Outcome *outcome)
{
    enum { SHOWN = 300 };
    const GString *said = outcome->err;

    if (outcome->problem)
        return g_strdup(outcome->problem);

    g_autofree char *tail = text_line(said->str + (MAX(said->len, SHOWN) - SHOWN), SHOWN);

    return *tail ? g_steal_pointer(&tail) : g_strdup_printf("exit status %d", outcome->status);
}
