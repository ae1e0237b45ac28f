#include "host/enclosure.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/home.h"
#include "host/cgroup.h"
#include "host/child.h"
#include "host/control.h"
#include "host/files.h"
#include "host/layout.h"

enum { REPORT_FD = 3, KILL_TIMEOUT_MS = 60000 };

static int window = -1;

bool enclosure_create(Error **err)
{
    g_autofree char *cgroup = cgroup_of_sandbox(err);
    g_autofree char *home = home_path();

    if (!cgroup)
        return false;
    if (cgroup_is_empty(cgroup) && !cgroup_remove(cgroup, err))
        return false;
    if (mkdir(cgroup, 0755) == 0)
        return true;
    if (errno != EEXIST)
        return system_error(err, "create", cgroup);
    error_set(err, ERR_CONFLICT, "Run '" PROGRAM " down' first, or set another PITCREW_HOME.",
              "a sandbox is already running in %s", home);
    return false;
}

bool enclosure_remove(int64_t grace_ms, Error **err)
{
    g_autofree char *cgroup = cgroup_of_sandbox(err);

    if (!cgroup)
        return false;
    if (!cgroup_wait_until_empty(cgroup, grace_ms)) {
        cgroup_kill(cgroup);
        cgroup_wait_until_empty(cgroup, KILL_TIMEOUT_MS);
    }
    return cgroup_remove(cgroup, err);
}

void enclosure_forget_proxies(void)
{
    g_auto(GStrv) names = g_listenv();

    for (char **name = names; *name; name++) {
        g_autofree char *lower = g_ascii_strdown(*name, -1);

        if (g_str_has_suffix(lower, "_proxy"))
            g_unsetenv(*name);
    }
}

void enclosure_report(const Error *failure)
{
    g_autofree char *reply = control_encode(failure ? NULL : json_true(), failure);

    dprintf(REPORT_FD, "%s", reply);
    close(REPORT_FD);
}

G_GNUC_NORETURN static void give_up(const char *action, const char *object)
{
    Error *err = NULL;

    system_error(&err, action, object);
    enclosure_report(err);
    _exit(1);
}

/* Whoever waits for the caller's output to end must not be kept waiting by us. */
static void detach(int report, const char *log)
{
    g_autofree char *home = home_path();

    dup2(report, REPORT_FD);
    fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC);
    if (dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 ||
        dup2(open(log, O_WRONLY | O_CREAT | O_APPEND, 0600), STDOUT_FILENO) < 0 ||
        dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
        give_up("write", log);
    if (syscall(SYS_close_range, REPORT_FD + 1, ~0U, 0) != 0 || setsid() < 0 || chdir("/") != 0)
        give_up("detach", "the supervisor");
    g_setenv("PITCREW_HOME", home, TRUE);
    enclosure_forget_proxies();
    signal(SIGPIPE, SIG_IGN);
}

/* The sandbox sees its own processes, and its own cgroup as the root of a unified hierarchy.
 * Guests then get cgroup version 2 whatever the host has, which newer ones insist on. */
static void mount_own_views(void)
{
    unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;

    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0)
        give_up("separate", "the sandbox's mounts from the host's");
    if (mount("proc", "/proc", "proc", flags, NULL) != 0)
        give_up("mount", "/proc");
    umount2(CGROUP_DIRECTORY, MNT_DETACH);
    if (mount("cgroup2", CGROUP_DIRECTORY, "cgroup2", flags, NULL) != 0)
        give_up("mount", CGROUP_DIRECTORY);
}

static int fork_or_give_up(void)
{
    int pid = fork();

    if (pid < 0)
        give_up("start", "the supervisor");
    return pid;
}

/* Process 1 only reaps orphans, so that the body hears of no children but its own. */
G_GNUC_NORETURN static void be_init(EnclosedFn *body, const void *arg)
{
    mount_own_views();

    int pid = fork_or_give_up();

    if (pid == 0)
        exit(body(arg));
    close(REPORT_FD);
    while (wait(NULL) != pid)
        continue;
    _exit(0);
}

/* A socket stays in the network namespace in which it was made. */
static void open_window(void)
{
    struct sockaddr_in any_port = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};

    window = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (window < 0 || bind(window, (struct sockaddr *)&any_port, sizeof any_port) != 0 ||
        listen(window, SOMAXCONN) != 0)
        give_up("listen on", "the host's loopback");
}

int enclosure_window(void)
{
    return window;
}

G_GNUC_NORETURN static void enclose(const char *cgroup, EnclosedFn *body, const void *arg)
{
    if (!cgroup_join(cgroup, NULL))
        give_up("join", cgroup);
    open_window();
    if (unshare(CLONE_NEWCGROUP | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID) != 0)
        give_up("create", "the sandbox's namespaces");
    if (fork_or_give_up() == 0)
        be_init(body, arg);
    _exit(0);
}

bool enclosure_launch(EnclosedFn *body, const void *arg, const char *log, Error **err)
{
    g_autofree char *cgroup = cgroup_of_sandbox(err);
    int report[2];

    if (!cgroup)
        return false;
    if (pipe(report) != 0)
        return system_error(err, "start", "the supervisor");
    fflush(NULL);

    int pid = fork();

    if (pid == 0) {
        detach(report[1], log);
        enclose(cgroup, body, arg);
    }
    close(report[1]);

    g_autoptr(json_t) ready = control_read_reply(report[0], err);

    close(report[0]);
    if (pid > 0)
        child_wait(pid);
    return ready != NULL;
}
