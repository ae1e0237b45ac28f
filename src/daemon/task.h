/* task.h - work that reads best from top to bottom, on an event loop
 *
 * A task is a coroutine: it has a stack of its own, and runs only while the loop stands still for
 * it, so it may use anything without locks. Threads carry the stacks, because debuggers and
 * sanitizers understand those.
 *
 * Anything may change during task_wait(). Hold no pointer into an observation across it.
 */
#pragma once

#include <event2/event.h>
#include <stdint.h>

typedef struct Tasks Tasks;
typedef void TaskFn(void *arg);

Tasks *tasks_new(struct event_base *loop);
/* None may be left. */
void tasks_free(Tasks *tasks);
unsigned tasks_count(const Tasks *tasks);

void task_start(Tasks *tasks, TaskFn *run, void *arg);
/* Gives every waiting task a turn, soon. */
void tasks_wake(Tasks *tasks);
/* From a task: lets the loop run until the next wake, or for a second. Use it in a loop that
 * tests a condition. */
void task_wait(void);
/* From a task: lets the loop run for that long. */
void task_pause(int64_t duration_ms);
/* From a task: those that it is one of. */
Tasks *tasks_current(void);
