#include "host/child.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "host/cgroup.h"
#include "host/files.h"
#include "host/layout.h"

struct Child {
    int pid;
    struct event *exit_event;
    ChildFn *ended;
    void *arg;
};

/* A line of timens_offsets, whose nanoseconds may not be negative. */
static char *offset_to_zero(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return g_strdup_printf("%d %lld %ld\n", clock, -(long long)now.tv_sec - 1,
                           999999999 - now.tv_nsec);
}

static bool zero_uptime(Error **err)
{
    g_autofree char *boottime = offset_to_zero(CLOCK_BOOTTIME);
    g_autofree char *monotonic = offset_to_zero(CLOCK_MONOTONIC);
    g_autofree char *offsets = g_strconcat(boottime, monotonic, NULL);

    if (unshare(CLONE_NEWTIME) != 0)
        return system_error(err, "create", "a time namespace");
    return file_write("/proc/self/timens_offsets", offsets, 0644, err);
}

/* Runs between fork and exec. The program has one thread, so it may allocate. */
static void prepare(void *arg)
{
    const ChildSpec *spec = arg;
    int log = open(spec->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    Error *err = NULL;

    if (log >= 0) {
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
    }
    if ((spec->cgroup && !cgroup_join(spec->cgroup, &err)) ||
        (spec->zero_uptime && !zero_uptime(&err))) {
        error_print(PROGRAM, err);
        _exit(1);
    }
    if (spec->keeps_fd)
        fcntl(spec->keeps_fd, F_SETFD, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
}

static int spawn(const ChildSpec *spec, Error **err)
{
    g_autoptr(GError) spawn_error = NULL;
    GPid pid = 0;

    if (!g_spawn_async(spec->directory, (char **)spec->argv, spec->env,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare, (void *)spec, &pid,
                       &spawn_error)) {
        error_set(err, ERR_FAILED, NULL, "cannot run %s: %s", spec->argv[0], spawn_error->message);
        return -1;
    }
    return pid;
}

int child_wait(int pid)
{
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int reap(Child *child)
{
    int status = child_wait(child->pid);
    int pidfd = event_get_fd(child->exit_event);

    event_free(child->exit_event);
    close(pidfd);
    g_free(child);
    return status;
}

static void on_exited(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    Child copy = *(Child *)arg;

    copy.ended(reap(arg), copy.arg);
}

Child *child_start(struct event_base *loop, const ChildSpec *spec, ChildFn *ended, void *arg,
                   Error **err)
{
    int pid = spawn(spec, err);

    if (pid < 0)
        return NULL;

    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

    if (pidfd < 0) {
        system_error(err, "watch", spec->argv[0]);
        kill(pid, SIGKILL);
        child_wait(pid);
        return NULL;
    }
    Child *child = g_new0(Child, 1);

    *child = (Child){pid, event_new(loop, pidfd, EV_READ, on_exited, child), ended, arg};
    event_add(child->exit_event, NULL);
    return child;
}

void child_signal(const Child *child, int signal_number)
{
    kill(child->pid, signal_number);
}

void child_kill(Child *child)
{
    child_signal(child, SIGKILL);
    reap(child);
}

int child_run(const ChildSpec *spec, Error **err)
{
    int pid = spawn(spec, err);

    return pid < 0 ? -1 : child_wait(pid);
}
