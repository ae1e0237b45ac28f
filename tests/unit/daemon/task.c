#include <glib.h>
#include <stdbool.h>
#include <unistd.h>

#include "daemon/task.h"

typedef struct {
    struct event_base *loop;
    Tasks *tasks;
    GString *trace;
    bool released;
} Rig;

static void set_up(Rig *rig, const void *data G_GNUC_UNUSED)
{
    rig->loop = event_base_new();
    rig->tasks = tasks_new(rig->loop);
    rig->trace = g_string_new(NULL);
}

static void tear_down(Rig *rig, const void *data G_GNUC_UNUSED)
{
    tasks_free(rig->tasks);
    event_base_free(rig->loop);
    g_string_free(rig->trace, TRUE);
}

/* The loop ends by itself only if finished tasks leave no timer behind. */
static void assert_finishes(Rig *rig, const char *trace)
{
    event_base_dispatch(rig->loop);
    g_assert_cmpuint(tasks_count(rig->tasks), ==, 0);
    g_assert_cmpstr(rig->trace->str, ==, trace);
}

static void two_steps(void *arg)
{
    Rig *rig = arg;

    g_string_append_c(rig->trace, '1');
    tasks_wake(rig->tasks);
    task_wait();
    g_string_append_c(rig->trace, '2');
}

static void test_turns(Rig *rig, const void *data G_GNUC_UNUSED)
{
    for (int i = 0; i < 3; i++)
        task_start(rig->tasks, two_steps, rig);
    g_assert_cmpuint(tasks_count(rig->tasks), ==, 3);
    g_assert_cmpstr(rig->trace->str, ==, "");
    assert_finishes(rig, "111222");
}

static void stir(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    tasks_wake(arg);
}

static void test_storm(Rig *rig, const void *data G_GNUC_UNUSED)
{
    int ends[2];

    g_assert_cmpint(pipe(ends), ==, 0);

    struct event *always = event_new(rig->loop, ends[1], EV_WRITE | EV_PERSIST, stir, rig->tasks);

    event_add(always, NULL);
    task_start(rig->tasks, two_steps, rig);
    for (int i = 0; i < 10; i++)
        event_base_loop(rig->loop, EVLOOP_ONCE);
    g_assert_cmpstr(rig->trace->str, ==, "12");
    event_free(always);
    close(ends[0]);
    close(ends[1]);
}

static void parent(void *arg)
{
    Rig *rig = arg;

    task_start(rig->tasks, two_steps, rig);
    g_string_append_c(rig->trace, 'p');
}

static void test_child(Rig *rig, const void *data G_GNUC_UNUSED)
{
    task_start(rig->tasks, parent, rig);
    assert_finishes(rig, "p12");
}

static void release(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *arg)
{
    ((Rig *)arg)->released = true;
}

static void await_release(Rig *rig, bool eagerly)
{
    event_base_once(rig->loop, -1, EV_TIMEOUT, release, rig, &(struct timeval){.tv_usec = 5000});
    while (!rig->released) {
        if (eagerly)
            tasks_wake(rig->tasks);
        task_wait();
    }
    g_string_append(rig->trace, "done");
}

static void eager(void *arg)
{
    await_release(arg, true);
}

static void patient(void *arg)
{
    await_release(arg, false);
}

static void test_no_starving(Rig *rig, const void *data G_GNUC_UNUSED)
{
    task_start(rig->tasks, eager, rig);
    assert_finishes(rig, "done");
}

static void test_unwoken(Rig *rig, const void *data G_GNUC_UNUSED)
{
    task_start(rig->tasks, patient, rig);
    assert_finishes(rig, "done");
}

static void add(const char *path, void (*test)(Rig *, const void *))
{
    g_test_add(path, Rig, NULL, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("/task/tasks take turns, and only from the loop", test_turns);
    add("/task/a task can start another", test_child);
    add("/task/a busy task does not starve the loop", test_no_starving);
    add("/task/a task that nobody wakes still gets a turn", test_unwoken);
    g_test_add("/task/a task runs though every poll wakes it", Rig, NULL, set_up, test_storm,
               tear_down);
    return g_test_run();
}
