#include "cloud/operation.h"

#include "cloud/words.h"
#include "common/clock.h"

/* Takes the error. */
static void conclude(Operation *operation, const char *status, json_t *error)
{
    operation->status = status;
    operation->error = error;
    operation->ended_ms = clock_now_ms();
}

/* The first failure's code and message, over the details of all. */
static json_t *summarise(json_t *failures)
{
    json_t *error = json_copy(json_array_get(failures, 0));

    json_object_set(error, "details", failures);
    return error;
}

bool operation_is_running(const Operation *operation)
{
    return operation && operation->ended_ms == 0;
}

void operation_add_part(Operation *operation)
{
    if (operation)
        operation->parts++;
}

void operation_end_part(Operation *operation, const char *instance_id, const json_t *failure)
{
    if (!operation_is_running(operation))
        return;
    if (failure) {
        json_t *detail = json_deep_copy(failure);

        json_object_set_new(detail, "target", json_string(instance_id));
        json_array_append_new(operation->failures, detail);
    }
    if (--operation->parts > 0)
        return;
    if (json_array_size(operation->failures) > 0)
        conclude(operation, "Failed", summarise(operation->failures));
    else
        conclude(operation, "Succeeded", NULL);
}

static void on_least_time(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *arg)
{
    operation_end_part(arg, NULL, NULL);
}

Operation *operation_start(Cloud *cloud, Operation **latest)
{
    Operation *operation = g_new(Operation, 1);
    struct timeval least = duration_timeval(cloud->settings.operation_ms);

    if (operation_is_running(*latest))
        conclude(*latest, cloud->settings.preempted_fails ? "Failed" : "Canceled",
                 azure_error("OperationPreempted", "A more recent operation took its place."));
    *operation = (Operation){
        .name = g_uuid_string_random(),
        .started_ms = clock_now_ms(),
        .status = "InProgress",
        .parts = 1,
        .failures = json_array(),
        .timer = evtimer_new(cloud->loop, on_least_time, operation),
    };
    evtimer_add(operation->timer, &least);
    g_hash_table_insert(cloud->operations, operation->name, operation);
    *latest = operation;
    return operation;
}

void operation_free(Operation *operation)
{
    event_free(operation->timer);
    json_decref(operation->error);
    json_decref(operation->failures);
    g_free(operation->name);
    g_free(operation);
}
