/* Actions on instances, in the set's form and in the form for one VM. As on Azure, a request that
 * names no instance is aimed at them all. */
#include "cloud/api.h"

#include "cloud/events.h"
#include "cloud/instance.h"
#include "cloud/scale_set.h"
#include "cloud/words.h"
#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"

static bool means_all(const json_t *ids)
{
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (text_equal(json_string_value(json_array_get(ids, i)), "*"))
            return true;
    }
    return json_array_size(ids) == 0;
}

json_t *api_instance_ids(const Call *call)
{
    const json_t *ids = json_at(call->body, "instanceIds");

    if (call_name(call, "vm"))
        return json_pack("[s]", call_name(call, "vm"));
    if (call->verb == VERB_NONE || call_name(call, "lone"))
        return json_array();
    return means_all(ids) ? json_pack("[s]", "*") : json_deep_copy(ids);
}

static bool check_ids(const Call *call)
{
    const json_t *ids = call->instance ? NULL : json_at(call->body, "instanceIds");

    if (ids && !json_is_array(ids))
        return call_refuse(call, 400, "InvalidParameter", "instanceIds must be an array.");
    if (ids && json_array_size(ids) == 0 && call->cloud->settings.empty_ids_refused)
        return call_refuse(call, 400, "InvalidParameter", "instanceIds must not be empty.");
    return true;
}

/* Whether the call may be aimed at this instance by name. */
static bool check_target(const Call *call, const Instance *instance)
{
    if (instance->deleting && call->verb != VERB_DELETE)
        return call_refuse(call, 409, "OperationNotAllowed", "VM '%s' is being deleted.",
                           instance->name);
    if (instance->power == POWER_DEALLOCATED &&
        (call->verb == VERB_RESTART || call->verb == VERB_POWER_OFF))
        return call_refuse(call, 409, "OperationNotAllowed", "VM '%s' is deallocated.",
                           instance->name);
    if (instance->protected_from_actions && call->verb == VERB_UPGRADE &&
        call->cloud->settings.protected_upgrade_refused)
        return call_refuse(call, 409, "OperationNotAllowed",
                           "VM '%s' is protected from scale set actions.", instance->name);
    return true;
}

/* The instances to act on, or NULL having answered. */
static GPtrArray *targets_of(const Call *call)
{
    g_autoptr(json_t) ids = api_instance_ids(call);
    g_autoptr(GPtrArray) targets = g_ptr_array_new();

    if (call_name(call, "lone")) {
        g_ptr_array_add(targets, call->instance);
        return check_target(call, call->instance) ? g_steal_pointer(&targets) : NULL;
    }
    if (means_all(ids)) {
        EACH (Instance, instance, call->set->instances) {
            if (!instance->deleting && !instance->protected_from_actions)
                g_ptr_array_add(targets, instance);
        }
        return g_steal_pointer(&targets);
    }
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        Instance *instance = scale_set_instance(call->set, id);

        if (!instance) {
            call_refuse(call, 400, "InvalidParameter",
                        "The provided instanceId %s is not an active Virtual Machine Scale Set VM "
                        "instanceId.",
                        id ? id : "(not a string)");
            return NULL;
        }
        if (!check_target(call, instance))
            return NULL;
        if (!instance->deleting && !g_ptr_array_find(targets, instance, NULL))
            g_ptr_array_add(targets, instance);
    }
    return g_steal_pointer(&targets);
}

/* Reads a reimage's exactVersion, if it has one, as a version of the set's image. */
static bool read_exact_version(const Call *call, const Image **exact)
{
    const char *version = json_text_at(call->body, "exactVersion");
    const Image *model_image = scale_set_image(call->set);

    if (call->verb != VERB_REIMAGE || !version)
        return true;
    if (model_image) {
        bool gallery = reference_is_gallery(json_at(call->set->model, MODEL_IMAGE));
        g_autoptr(json_t) reference = reference_new(gallery, model_image->family, version);

        *exact = reference_resolve(reference, &call->cloud->settings);
    }
    return *exact || call_refuse(call, 404, "ImageNotFound", "There is no version '%s'.", version);
}

static bool replaces_a_disk(const Call *call, const GPtrArray *targets)
{
    EACH (const Instance, instance, targets) {
        if (verb_replaces_disk(call->verb, instance))
            return true;
    }
    return false;
}

void api_act(const Call *call)
{
    Job job = {.verb = call->verb};

    if (!check_ids(call) || !read_exact_version(call, &job.exact))
        return;

    g_autoptr(GPtrArray) targets = targets_of(call);

    job.operation = targets ? api_start_operation(call) : NULL;
    if (!job.operation)
        return;
    if (replaces_a_disk(call, targets))
        job.fault = faults_take_for_disk(call->cloud);
    if (call->verb == VERB_DELETE || call->cloud->settings.any_write_moves_etag)
        call->set->revision++;
    EACH (Instance, instance, targets)
        jobs_add(instance, &job);
    call->request->status = 202;
}

void api_simulate_eviction(const Call *call)
{
    if (!model_is_spot(call->set->model)) {
        call_refuse(call, 409, "OperationNotAllowed", "Only a Spot VM can be evicted.");
        return;
    }
    events_raise(call->instance, EVENT_EVICTION, 30 * SECOND_MS, instance_evict);
    call->request->status = 204;
}
