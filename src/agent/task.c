#include "agent/task.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

/* A task that has begun to answer is done with anything that can hang. */
#define REST_OF_ANSWER_MS (5 * SECOND_MS)

struct Task {
    pid_t pid;
    int fd, start_errno;
    int64_t started_us, timeout_ms;
};

static void leave_standard_streams(void)
{
    int null = open("/dev/null", O_RDWR);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
}

/* The answer is one line. The end of the pipe cannot mark its end, because a stuck task of this
 * task would hold the pipe open. */
G_GNUC_NORETURN static void run_and_answer(TaskFn *run, const void *arg, int fd)
{
    Error *err = NULL;

    leave_standard_streams();
    json_t *value = run(arg, &err);
    json_t *answer = value ? json_pack("{so}", "value", value)
                           : json_pack("{so}", "error", json_text(err->cause));

    dprintf(fd, "%s\n", json_format(answer, false));
    _exit(0);
}

Task *task_start(TaskFn *run, const void *arg, int64_t timeout_ms)
{
    Task *task = g_new0(Task, 1);
    int ends[2];

    *task = (Task){.started_us = g_get_monotonic_time(), .timeout_ms = timeout_ms};
    if (pipe2(ends, O_CLOEXEC) < 0) {
        task->start_errno = errno;
        return task;
    }
    task->fd = ends[0];
    task->pid = fork();
    if (task->pid == 0) {
        close(ends[0]);
        run_and_answer(run, arg, ends[1]);
    }
    if (task->pid < 0) {
        task->start_errno = errno;
        close(ends[0]);
    }
    close(ends[1]);
    return task;
}

static GString *read_answer(const Task *task, Error **err)
{
    g_autoptr(GString) line = g_string_new(NULL);
    char chunk[16384];

    while (line->len == 0 || line->str[line->len - 1] != '\n') {
        int64_t left_ms = task->timeout_ms - (g_get_monotonic_time() - task->started_us) / 1000;
        struct pollfd watch = {.fd = task->fd, .events = POLLIN};
        int ready = poll(&watch, 1, line->len ? REST_OF_ANSWER_MS : CLAMP(left_ms, 0, G_MAXINT));

        if (ready == 0) {
            g_autofree char *limit = duration_format(task->timeout_ms);

            error_set(err, ERR_FAILED, NULL, "no answer in %s", limit);
            return NULL;
        }
        ssize_t count = ready < 0 ? -1 : read(task->fd, chunk, sizeof chunk);

        if (count > 0) {
            g_string_append_len(line, chunk, count);
        } else if (count == 0 || errno != EINTR) {
            error_set(err, ERR_FAILED, NULL, "the agent's subprocess died without an answer");
            return NULL;
        }
    }
    return g_steal_pointer(&line);
}

json_t *task_finish(Task *owned, Error **err)
{
    g_autofree Task *task = owned;

    if (task->start_errno) {
        error_set(err, ERR_FAILED, NULL, "cannot start a subprocess: %s",
                  strerror(task->start_errno));
        return NULL;
    }
    g_autoptr(GString) line = read_answer(task, err);

    close(task->fd);
    kill(task->pid, SIGKILL);
    waitpid(task->pid, NULL, line ? 0 : WNOHANG);
    if (!line)
        return NULL;

    g_autoptr(json_t) answer = json_parse(line->str, line->len, "a subprocess's answer", err);
    json_t *value = json_object_get(answer, "value");

    if (answer && !value)
        error_set(err, ERR_FAILED, NULL, "%s", json_text_at(answer, "error"));
    return json_incref(value);
}
