#include "daemon/task.h"

#include <glib.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdbool.h>

#include "common/clock.h"
#include "daemon/alarm.h"

struct Tasks {
    GQueue all;
    struct event_base *loop;
    Alarm *turn;
};

typedef struct {
    Tasks *tasks;
    TaskFn *run;
    void *arg;
    GThread *thread;
    sem_t may_run, has_stopped;
    bool finished;
} Task;

static _Thread_local Task *current;

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *carry(void *arg)
{
    current = arg;
    await(&current->may_run);
    current->run(current->arg);
    current->finished = true;
    sem_post(&current->has_stopped);
    return NULL;
}

void task_wait(void)
{
    g_assert(current);
    sem_post(&current->has_stopped);
    await(&current->may_run);
}

Tasks *tasks_current(void)
{
    return current->tasks;
}

static void end_pause(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    tasks_wake(arg);
}

void task_pause(int64_t duration_ms)
{
    Tasks *tasks = current->tasks;
    struct event *timer = evtimer_new(tasks->loop, end_pause, tasks);
    struct timeval duration = duration_timeval(duration_ms);

    evtimer_add(timer, &duration);
    while (evtimer_pending(timer, NULL))
        task_wait();
    event_free(timer);
}

static void give_turns(void *arg)
{
    Tasks *tasks = arg;

    for (GList *link = tasks->all.head, *next = NULL; link; link = next) {
        Task *task = link->data;

        sem_post(&task->may_run);
        await(&task->has_stopped);
        next = link->next;
        if (task->finished) {
            g_thread_join(task->thread);
            sem_destroy(&task->may_run);
            sem_destroy(&task->has_stopped);
            g_free(task);
            g_queue_delete_link(&tasks->all, link);
        }
    }
    if (tasks->all.length > 0)
        alarm_within(tasks->turn, SECOND_MS);
}

Tasks *tasks_new(struct event_base *loop)
{
    Tasks *tasks = g_new0(Tasks, 1);

    /* Tasks never run side by side, so a heap for each would only strand what they free. */
    mallopt(M_ARENA_MAX, 1);
    tasks->loop = loop;
    tasks->turn = alarm_new(loop, give_turns, tasks);
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    if (!tasks)
        return;
    g_assert(tasks->all.length == 0);
    alarm_free(tasks->turn);
    g_free(tasks);
}

unsigned tasks_count(const Tasks *tasks)
{
    return tasks->all.length;
}

void tasks_wake(Tasks *tasks)
{
    if (tasks->all.length > 0)
        alarm_within(tasks->turn, 0);
}

void task_start(Tasks *tasks, TaskFn *run, void *arg)
{
    Task *task = g_new0(Task, 1);

    task->tasks = tasks;
    task->run = run;
    task->arg = arg;
    sem_init(&task->may_run, 0, 0);
    sem_init(&task->has_stopped, 0, 0);
    task->thread = g_thread_new("task", carry, task);
    g_queue_push_tail(&tasks->all, task);
    tasks_wake(tasks);
}
