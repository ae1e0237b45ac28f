#include "cloud/deletion.h"

#include "cloud/jobs.h"
#include "cloud/operation.h"
#include "cloud/resource.h"
#include "cloud/scale_set.h"
#include "cloud/words.h"
#include "common/clock.h"
#include "common/each.h"

enum { SWEEP_INTERVAL_MS = 20 };

static void sweep_soon(Cloud *cloud);

/* Whether the deletion is the only part that the operation has left. */
static bool is_due(const Operation *operation)
{
    return operation->parts == 1;
}

/* Starts on what nothing holds. Returns whether anything in the group is being deleted. */
static bool empty_group(const Resource *group, const char **held)
{
    Cloud *cloud = group->cloud;
    bool busy = false;

    EACH (ScaleSet, set, cloud->sets) {
        if (!id_is_within(set->id, group->id))
            continue;
        busy = true;
        if (!set->deleting) {
            operation_start(cloud, &set->operation);
            deletion_begin_set(set);
        }
    }
    EACH (Resource, resource, cloud->resources) {
        if (resource->type->child || !id_is_within(resource->id, group->id))
            continue;
        if (!resource->deleting && resource_user(resource, NULL)) {
            *held = resource->id;
            continue;
        }
        busy = true;
        if (!resource->deleting) {
            operation_start(cloud, &resource->operation);
            deletion_begin(resource);
        }
    }
    return busy;
}

/* Returns whether it has ended. */
static bool advance(Resource *resource)
{
    Operation *operation = resource->operation;
    const char *held = NULL;

    if ((resource->type == &TYPE_GROUP && empty_group(resource, &held)) || !is_due(operation))
        return false;

    g_autoptr(json_t) failure =
        held ? azure_error("ResourceGroupDeletionBlocked", "%s is in use outside the group.", held)
             : NULL;

    operation_end_part(operation, resource->name, failure);
    if (failure)
        resource->deleting = false;
    else
        resource_remove(resource);
    return true;
}

static void follow_delete_option(Cloud *cloud, const json_t *attachment, const char *option_path,
                                 const char *id_path)
{
    Resource *resource = resource_find(cloud, NULL, json_text_at(attachment, id_path));

    if (resource && same_name(json_text_at(attachment, option_path), "Delete"))
        resource_remove(resource);
}

/* A VM's disks and interfaces stay behind unless it says otherwise. */
static void delete_attachments(Cloud *cloud, const json_t *profile)
{
    follow_delete_option(cloud, json_at(profile, "storageProfile.osDisk"), "deleteOption",
                         "managedDisk.id");
    JSON_EACH (disk, json_at(profile, "storageProfile.dataDisks"))
        follow_delete_option(cloud, disk, "deleteOption", "managedDisk.id");
    JSON_EACH (interface, json_at(profile, "networkProfile.networkInterfaces"))
        follow_delete_option(cloud, interface, "properties.deleteOption", "id");
}

void deletion_end_set(ScaleSet *set)
{
    operation_end_part(set->operation, NULL, NULL);
    delete_attachments(set->cloud, json_at(set->model, MODEL_PROFILE));
    g_ptr_array_remove(set->cloud->sets, set);
}

/* Ending a deletion changes the lists, so a sweep goes no further than that. */
static void on_sweep(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *arg)
{
    Cloud *cloud = arg;

    EACH (ScaleSet, set, cloud->sets) {
        if (!set->deleting)
            continue;
        sweep_soon(cloud);
        if (set->instances->len == 0 && is_due(set->operation)) {
            deletion_end_set(set);
            return;
        }
    }
    EACH (Resource, resource, cloud->resources) {
        if (!resource->deleting)
            continue;
        sweep_soon(cloud);
        if (advance(resource))
            return;
    }
}

static void sweep_soon(Cloud *cloud)
{
    struct timeval interval = duration_timeval(SWEEP_INTERVAL_MS);

    if (!cloud->sweeper)
        cloud->sweeper = evtimer_new(cloud->loop, on_sweep, cloud);
    evtimer_add(cloud->sweeper, &interval);
}

void deletion_begin(Resource *resource)
{
    resource->deleting = true;
    operation_add_part(resource->operation);
    sweep_soon(resource->cloud);
}

void deletion_begin_set(ScaleSet *set)
{
    set->deleting = true;
    operation_add_part(set->operation);
    EACH (Instance, instance, set->instances) {
        if (!instance->deleting)
            jobs_add(instance, &(Job){.verb = VERB_DELETE});
    }
    sweep_soon(set->cloud);
}
