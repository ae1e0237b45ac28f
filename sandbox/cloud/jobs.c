/* A job is a chain of steps. Each one either ends the job or names the next, to be run after a
 * pause or when the hypervisor answers. They are written last step first. */
#include "cloud/jobs.h"

#include "cloud/deletion.h"
#include "cloud/events.h"
#include "cloud/instance.h"
#include "cloud/operation.h"
#include "cloud/order.h"
#include "cloud/scale_set.h"
#include "cloud/words.h"
#include "common/clock.h"

static void begin(Instance *instance);

static const Job *job_of(const Instance *instance)
{
    return instance->jobs.head->data;
}

static const CloudSettings *settings_of(const Instance *instance)
{
    return &instance->set->cloud->settings;
}

/* Takes the failure, which is NULL on success. */
static void end(Instance *instance, json_t *failure)
{
    g_autofree Job *job = g_queue_pop_head(&instance->jobs);

    operation_end_part(job->operation, instance->instance_id, failure);
    json_decref(failure);
    if (job->verb == VERB_RESTART || job->verb == VERB_DEALLOCATE)
        events_end_started(instance);
    instance->changed_ms = clock_now_ms();
    if (!g_queue_is_empty(&instance->jobs))
        begin(instance);
    scale_set_roll(instance->set, NULL);
}

static void succeed(Instance *instance)
{
    end(instance, NULL);
}

/* Ends the job and leaves the instance Failed until it next boots. Takes the failure. */
static void break_down(Instance *instance, json_t *failure)
{
    json_decref(instance->failure);
    instance->failure = failure;
    end(instance, json_incref(failure));
}

static void on_timer(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *arg)
{
    Instance *instance = arg;

    instance->next_step(instance);
}

static void pause_then(Instance *instance, int64_t delay_ms, StepFn *step)
{
    struct timeval delay = duration_timeval(delay_ms);

    if (!instance->timer)
        instance->timer = evtimer_new(instance->set->cloud->loop, on_timer, instance);
    instance->next_step = step;
    evtimer_add(instance->timer, &delay);
}

static void linger_then(Instance *instance, StepFn *step)
{
    pause_then(instance, settings_of(instance)->operation_ms, step);
}

static void on_machine(const char *failure, void *arg)
{
    Instance *instance = arg;

    instance->power = !failure && instance->power == POWER_STARTING ? POWER_RUNNING : POWER_STOPPED;
    /* A deletion goes ahead regardless, as nothing may follow it. The pause takes the next call
     * to the hypervisor out of its own callback. */
    if (failure && job_of(instance)->verb != VERB_DELETE)
        break_down(instance, azure_error("InternalExecutionError", "%s", failure));
    else
        pause_then(instance, 0, instance->next_step);
}

static void stop_then(Instance *instance, StepFn *step)
{
    Hypervisor *hypervisor = instance->set->cloud->hypervisor;

    instance->power = POWER_STOPPING;
    instance->next_step = step;
    hypervisor->stop(hypervisor, instance->vm_id, on_machine, instance);
}

static void time_out(Instance *instance)
{
    break_down(instance,
               azure_error("OSProvisioningTimedOut",
                           "OS provisioning for VM '%s' did not finish in time.", instance->name));
}

static void provision(Instance *instance)
{
    const CloudSettings *settings = settings_of(instance);
    bool hangs =
        instance->disk_is_dud || (instance->disk_is_new && instance->disk.image->never_boots);

    instance->disk_is_new = false;
    if (hangs && !settings->unbootable_succeeds) {
        pause_then(instance, settings->provisioning_timeout_ms, time_out);
        return;
    }
    g_clear_pointer(&instance->failure, json_decref);
    succeed(instance);
}

static void boot(Instance *instance)
{
    Cloud *cloud = instance->set->cloud;
    g_autofree char *layer = instance->disk_is_new ? image_layer(instance->disk.image) : NULL;

    instance->parked = false;
    if (layer && faults_take_on(cloud, FAULT_NEVER_BOOTS, instance->name))
        instance->disk_is_dud = true;
    if (instance->disk_is_dud) {
        instance->power = POWER_RUNNING;
        pause_then(instance, 0, provision);
        return;
    }
    if (layer && instance->set->ordered && instance->disks_replaced > 0)
        order_place(instance);
    instance->power = POWER_STARTING;
    instance->next_step = provision;
    cloud->hypervisor->start(cloud->hypervisor, instance->vm_id, layer, on_machine, instance);
}

static void fail_to_allocate(Instance *instance)
{
    instance->parked = true;
    instance->power = POWER_DEALLOCATED;
    break_down(instance, azure_error("AllocationFailed",
                                     "Allocation failed. We do not have sufficient capacity for "
                                     "the requested VM size in this region."));
}

static void allocate(Instance *instance)
{
    if (faults_take_on(instance->set->cloud, FAULT_STOCK_OUT, instance->name))
        linger_then(instance, fail_to_allocate);
    else
        boot(instance);
}

static void restart(Instance *instance)
{
    stop_then(instance, boot);
}

static void begin_restart(Instance *instance)
{
    bool followed = instance->jobs.length > 1;

    if (instance->set->events_enabled && !job_of(instance)->announced && !followed)
        events_raise(instance, EVENT_USER_REBOOT, settings_of(instance)->restart_notice_ms,
                     restart);
    else
        restart(instance);
}

static void park(Instance *instance)
{
    instance->parked = true;
    if (job_of(instance)->verb == VERB_DEALLOCATE)
        instance->power = POWER_DEALLOCATED;
    succeed(instance);
}

static void destroy(Instance *instance)
{
    ScaleSet *set = instance->set;

    set->cloud->hypervisor->destroy(set->cloud->hypervisor, instance->vm_id);
    operation_end_part(job_of(instance)->operation, instance->instance_id, NULL);
    scale_set_forget(set, instance);
    if (set->lone)
        deletion_end_set(set);
    else
        scale_set_roll(set, NULL);
}

static void fail_for_want_of_image(Instance *instance)
{
    end(instance, azure_error("ImageNotFound", "The image for VM '%s' is no longer available.",
                              instance->name));
}

static void fail_as_told(Instance *instance)
{
    end(instance, azure_error("InternalDiskManagementError",
                              "The OS disk of VM '%s' could not be replaced.", instance->name));
}

static bool takes_set_model(const Instance *instance)
{
    return job_of(instance)->verb == VERB_UPGRADE || settings_of(instance)->reimage_takes_model;
}

/* What the new disk is to be made of, or NULL if that is gone. Latest is resolved anew. */
static const Image *wanted_image(const Instance *instance)
{
    if (job_of(instance)->exact)
        return job_of(instance)->exact;
    if (takes_set_model(instance))
        return scale_set_image(instance->set);
    return reference_resolve(instance_reference(instance), settings_of(instance));
}

/* Brings the instance's model into line with the disk that it is about to get. */
static void settle_model(Instance *instance)
{
    const Image *image = wanted_image(instance);

    if (image && takes_set_model(instance))
        instance_take_model(instance, image);
    else if (image)
        instance->model_image = image;
}

static void swap_disk(Instance *instance)
{
    if (settings_of(instance)->model_taken_late)
        settle_model(instance);
    instance_replace_disk(instance, job_of(instance)->fault == FAULT_KEEPS_OLD_IMAGE);
    if (instance->parked)
        succeed(instance);
    else
        boot(instance);
}

static void await_disk(Instance *instance)
{
    pause_then(instance, settings_of(instance)->reimage_ms, swap_disk);
}

static void begin_new_disk(Instance *instance)
{
    FaultKind fault = job_of(instance)->fault;

    if (fault == FAULT_OPERATION_FAILS) {
        linger_then(instance, fail_as_told);
    } else if (!wanted_image(instance)) {
        linger_then(instance, fail_for_want_of_image);
    } else if (fault == FAULT_DOES_NOTHING) {
        settle_model(instance);
        instance_claim_model_image(instance);
        linger_then(instance, succeed);
    } else {
        /* Azure was recorded saying latestModelApplied of an instance that was still Updating. */
        if (!settings_of(instance)->model_taken_late)
            settle_model(instance);
        if (instance->parked)
            await_disk(instance);
        else
            stop_then(instance, await_disk);
    }
}

/* An upgrade that leaves the machine alone. */
static void begin_model_only(Instance *instance)
{
    bool new_image = instance_image_is_stale(instance);
    const Image *image = new_image ? scale_set_image(instance->set) : instance->model_image;

    if (!image) {
        linger_then(instance, fail_for_want_of_image);
        return;
    }
    instance_take_model(instance, image);
    if (new_image)
        instance_claim_model_image(instance);
    linger_then(instance, succeed);
}

static void begin(Instance *instance)
{
    Verb verb = job_of(instance)->verb;

    switch (verb) {
    case VERB_UPGRADE:
    case VERB_REIMAGE:
        if (verb_replaces_disk(verb, instance))
            begin_new_disk(instance);
        else
            begin_model_only(instance);
        break;
    case VERB_CREATE:
    case VERB_START:
        if (instance->power == POWER_RUNNING)
            linger_then(instance, succeed);
        else if (verb == VERB_CREATE || instance->power == POWER_DEALLOCATED)
            allocate(instance);
        else
            boot(instance);
        break;
    case VERB_RESTART:
        begin_restart(instance);
        break;
    case VERB_POWER_OFF:
    case VERB_DEALLOCATE:
        stop_then(instance, park);
        break;
    case VERB_DELETE:
        stop_then(instance, destroy);
        break;
    case VERB_NONE:
        g_assert_not_reached();
    }
}

void jobs_add(Instance *instance, const Job *job)
{
    Job *copy = g_new(Job, 1);

    g_assert(!instance->deleting);
    *copy = *job;
    instance->deleting = job->verb == VERB_DELETE;
    operation_add_part(job->operation);
    g_queue_push_tail(&instance->jobs, copy);
    if (instance->jobs.length == 1)
        begin(instance);
    else
        events_hurry(instance);
}

Verb jobs_running(const Instance *instance)
{
    return instance->jobs.head ? job_of(instance)->verb : VERB_NONE;
}

void jobs_abandon(Instance *instance)
{
    while (!g_queue_is_empty(&instance->jobs))
        g_free(g_queue_pop_head(&instance->jobs));
    g_clear_pointer(&instance->timer, event_free);
}

bool verb_replaces_disk(Verb verb, const Instance *instance)
{
    const CloudSettings *settings = settings_of(instance);

    if (verb != VERB_UPGRADE)
        return verb == VERB_REIMAGE;
    return instance_image_is_stale(instance) ? !settings->upgrade_is_model_only
                                             : settings->upgrade_replaces_current;
}
