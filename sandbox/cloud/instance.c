#include "cloud/instance.h"

#include "cloud/deletion.h"
#include "cloud/events.h"
#include "cloud/jobs.h"
#include "cloud/operation.h"
#include "cloud/order.h"
#include "cloud/scale_set.h"
#include "cloud/words.h"
#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"

static void source_set(Source *source, const json_t *reference, const Image *image)
{
    json_t *copy = json_deep_copy(reference);

    json_decref(source->reference);
    *source = (Source){copy, image};
}

/* The prefix, then the id as six digits of base 36. */
static char *computer_name(const ScaleSet *set, int number)
{
    const char *prefix = json_text_at(set->model, MODEL_PROFILE ".osProfile.computerNamePrefix");
    char digits[7] = {0};

    if (set->lone)
        return g_strdup(json_text_at(set->model, MODEL_PROFILE ".osProfile.computerName"));
    for (int i = 5; i >= 0; i--, number /= 36)
        digits[i] = (G_CSET_DIGITS G_CSET_A_2_Z)[number % 36];
    return g_strconcat(prefix, digits, NULL);
}

Instance *instance_new(ScaleSet *set, int number, const Image *image)
{
    Hypervisor *hypervisor = set->cloud->hypervisor;
    Instance *instance = g_new(Instance, 1);

    *instance = (Instance){
        .set = set,
        .number = number,
        .instance_id = g_strdup_printf("%d", number),
        .id = g_strdup_printf("%s/virtualMachines/%d", set->id, number),
        .name = g_strdup_printf("%s_%d", set->name, number),
        .vm_id = g_uuid_string_random(),
        .computer_name = computer_name(set, number),
        .created_ms = clock_now_ms(),
        .changed_ms = clock_now_ms(),
    };
    if (set->lone) {
        text_set(&instance->id, set->id);
        text_set(&instance->name, set->name);
    }
    instance_take_model(instance, image);
    instance_replace_disk(instance, false);
    if (set->ordered) {
        order_assign_addresses(instance);
        order_place(instance);
    } else {
        instance->address =
            g_strdup(hypervisor->create(hypervisor, instance->vm_id, instance->computer_name));
    }
    return instance;
}

void instance_free(Instance *instance)
{
    jobs_abandon(instance);
    events_end_all(instance);
    json_decref(instance->model);
    json_decref(instance->disk.reference);
    json_decref(instance->metadata.reference);
    json_decref(instance->failure);
    g_free(instance->instance_id);
    g_free(instance->id);
    g_free(instance->name);
    g_free(instance->vm_id);
    g_free(instance->computer_name);
    g_free(instance->address);
    g_free(instance->public_address);
    g_free(instance->disk_name);
    g_free(instance);
}

Instance *instance_find(const Cloud *cloud, long field, const char *text)
{
    EACH (const ScaleSet, set, cloud->sets) {
        EACH (Instance, instance, set->instances) {
            if (same_name(G_STRUCT_MEMBER(char *, instance, field), text))
                return instance;
        }
    }
    return NULL;
}

void instance_delete(Instance *instance)
{
    ScaleSet *set = instance->set;

    if (instance->deleting)
        return;
    set->revision++;
    if (set->lone) {
        operation_start(set->cloud, &set->operation);
        deletion_begin_set(set);
    } else {
        jobs_add(instance, &(Job){.verb = VERB_DELETE});
    }
}

void instance_evict(Instance *instance)
{
    const json_t *model = instance->set->model;

    if (!model_is_spot(model) ||
        same_name(json_text_at(model, MODEL_PROFILE ".evictionPolicy"), "Delete"))
        instance_delete(instance);
    else if (!instance->deleting)
        jobs_add(instance, &(Job){.verb = VERB_DEALLOCATE});
}

json_t *instance_reference(const Instance *instance)
{
    return json_at(instance->model, "profile." PROFILE_IMAGE);
}

bool instance_image_is_stale(const Instance *instance)
{
    const ScaleSet *set = instance->set;

    if (!json_equal(instance_reference(instance), json_at(set->model, MODEL_IMAGE)))
        return true;

    const Image *image = set->cloud->settings.release_outdates ? scale_set_image(set) : NULL;

    return image && image != instance->model_image;
}

bool instance_is_current(const Instance *instance)
{
    g_autoptr(json_t) latest = scale_set_instance_model(instance->set);

    return json_equal(instance->model, latest) && !instance_image_is_stale(instance);
}

void instance_take_model(Instance *instance, const Image *image)
{
    json_decref(instance->model);
    instance->model = scale_set_instance_model(instance->set);
    instance->model_image = image;
    instance->revision++;
}

void instance_claim_model_image(Instance *instance)
{
    source_set(&instance->metadata, instance_reference(instance), instance->model_image);
}

void instance_replace_disk(Instance *instance, bool keep_old_image)
{
    g_autofree char *suffix = random_text(32);

    if (!keep_old_image)
        source_set(&instance->disk, instance_reference(instance), instance->model_image);
    source_set(&instance->metadata, instance->disk.reference, instance->disk.image);
    instance->disks_replaced += instance->disk_name != NULL;
    instance->disk_is_new = true;
    instance->disk_is_dud = false;
    text_setf(&instance->disk_name, "%s_OsDisk_1_%s", instance->name, suffix);
}
