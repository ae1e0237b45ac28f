/* run.h - one run of set-up, and the verbs that its stages are written in
 *
 * The first failure sticks: after it no verb changes anything, so a stage reads from top to bottom
 * and tests for failure only where it needs a result. In a dry run no verb changes anything either,
 * and each lists what it would have done.
 */
#pragma once

#include "agent/node.h"
#include "agent/setup/kit.h"

/* On the OS disk, and for root alone. */
#define SETUP_DIR NODE_STATE_DIR "/setup"

typedef struct {
    const Node *node;
    const json_t *kit;
    bool dry;
    const char *stage;
    int64_t deadline_us; /* the stage's, on the monotonic clock */
    json_t *changes, *failure;
    char *slurm_version;
    GStringChunk *texts;
} Run;

/* The kit may be NULL. Until a stage begins, the deadline is two minutes away. */
Run *run_new(const Node *node, const json_t *kit);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

/* A text that lasts as long as the run. */
const char *run_text(Run *run, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same, for a path of the node as a program must be given it. */
const char *run_path(Run *run, const char *path);

/* Notes a change. True if it is now to be made. */
bool run_change(Run *run, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `output` is what a program said, of which the last lines are kept. It and remedy may be NULL. */
void run_fail(Run *run, const char *output, const char *remedy, const char *cause_format, ...)
    G_GNUC_PRINTF(4, 5);
/* Gives the failure better lines than it has. */
void run_set_lines(Run *run, const char *output);
/* True if there has been no failure. */
bool run_succeeded(const Run *run, Error **err);

int64_t run_left_ms(const Run *run);
/* Sleeps before another try. False if the stage has no time left for one. */
bool run_pause(const Run *run, int64_t pause_ms);

/* Runs a program, even in a dry run, for no longer than the stage has left. Never NULL. */
Outcome *run_program(const Run *run, Command command);
/* What a program that changes nothing printed, trimmed, or NULL unless it exited with 0. */
const char *run_ask(Run *run, const char *const *argv);
/* Runs a program that changes the machine, and fails the run if it fails. */
void run_tool(Run *run, const char *const *argv);
void run_fail_with(Run *run, const Outcome *outcome, const char *remedy, const char *what);
bool run_has_tool(const char *name);

/* A *debt* is something that a change calls for, such as a restart. It is on disk before the change
 * is, so a run that is cut short leaves it to the next. */
void run_owe(Run *run, const char *debt);
bool run_owes(Run *run, const char *debt);
void run_settle(Run *run, const char *debt);
