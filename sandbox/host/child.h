/* child.h - a program that runs without a deadline and writes to a log
 *
 * It reads nothing, inherits no descriptor, and is killed if its parent dies.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "common/error.h"

typedef struct {
    const char *const *argv; /* argv[0] is looked up in PATH */
    char **env;              /* the whole environment, or NULL for ours */
    const char *directory;   /* or NULL */
    const char *log;         /* appended to */
    const char *cgroup;      /* or NULL for ours */
    bool zero_uptime;        /* it and its descendants see a system that has just booted */
    int keeps_fd;            /* the one descriptor that it does inherit, or 0 */
} ChildSpec;

typedef struct Child Child;
/* `status` is the exit status, or 128 + a signal. The handle is already gone. */
typedef void ChildFn(int status, void *arg);

Child *child_start(struct event_base *loop, const ChildSpec *spec, ChildFn *ended, void *arg,
                   Error **err);
void child_signal(const Child *child, int signal_number);
/* Kills it, waits for it and frees the handle. `ended` will not run. */
void child_kill(Child *child);

/* Runs it to its end and returns its status, or -1 with *err set. */
int child_run(const ChildSpec *spec, Error **err);

/* Waits for any child process of ours, and returns a status as ChildFn has it. */
int child_wait(int pid);
