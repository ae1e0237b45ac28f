#include "cloud/target.h"

#include <string.h>

#include "cloud/network.h"
#include "cloud/scale_set.h"
#include "cloud/words.h"
#include "common/each.h"

static bool is_change(const Call *call)
{
    return !request_is(call->request, "GET") && !request_is(call->request, "DELETE");
}

/* Whether the call can go on without its resource. Deleting what is absent succeeds. */
static bool check_absent(const Call *call, bool creatable)
{
    if (creatable && request_is(call->request, "PUT"))
        return true;
    if (!request_is(call->request, "DELETE"))
        return call_refuse(call, 404, "ResourceNotFound", "The resource '%s' was not found.",
                           call->id);
    call->request->status = 204;
    return false;
}

static bool find_group(Call *call, const char *name)
{
    g_autofree char *id = g_strconcat(SUBSCRIPTION_ID "/resourceGroups/", name, NULL);
    bool itself = call->type == &TYPE_GROUP;

    call->group = resource_find(call->cloud, &TYPE_GROUP, id);
    if (itself) {
        call->resource = call->group;
        call->id = g_steal_pointer(&id);
    }
    if (!call->group)
        return (itself && request_is(call->request, "PUT")) ||
               call_refuse(call, 404, "ResourceGroupNotFound",
                           "Resource group '%s' could not be found.", name);
    if (call->group->deleting && is_change(call))
        return call_refuse(call, 409, "ResourceGroupBeingDeleted",
                           "Resource group '%s' is being deleted.", name);
    return true;
}

static char *id_in_group(const Call *call, const char *type, const char *name)
{
    return g_strconcat(call->group->id, "/providers/", type, "/", name, NULL);
}

static bool find_parent(Call *call, const char *name)
{
    call->id = id_in_group(call, TYPE_NETWORK.name, name);
    call->parent = resource_find(call->cloud, &TYPE_NETWORK, call->id);
    if (!call->parent)
        return check_absent(call, false);
    g_clear_pointer(&call->id, g_free);
    return true;
}

static bool find_resource(Call *call, const char *name)
{
    const char *type = call->type->name;

    call->id = call->parent ? g_strconcat(call->parent->id, strrchr(type, '/'), "/", name, NULL)
                            : id_in_group(call, type, name);
    call->resource = resource_find(call->cloud, call->type, call->id);
    return call->resource || check_absent(call, true);
}

static bool find_set(Call *call, const char *type, const char *name)
{
    call->id = id_in_group(call, type, name);
    call->set = scale_set_find(call->cloud, call->id);
    if (!call->set)
        return check_absent(call, !call_name(call, "vm"));
    if (call->set->deleting && is_change(call))
        return call_refuse(call, 409, "OperationNotAllowed", "'%s' is being deleted.", name);
    return true;
}

static bool find_lone_vm(Call *call, const char *name)
{
    if (!find_set(call, VM_TYPE, name))
        return false;
    call->instance = call->set ? each_at(call->set->instances, 0) : NULL;
    return true;
}

static bool find_member(Call *call, const char *vm)
{
    if (call->cloud->settings.flexible && (vm || call->verb != VERB_NONE))
        return call_refuse(call, 400, "BadRequest",
                           "The members of a Flexible scale set are reached as ordinary VMs.");
    if (!vm)
        return true;
    call->instance = scale_set_instance(call->set, vm);
    if (call->instance)
        return true;
    if (request_is(call->request, "DELETE"))
        return check_absent(call, false);
    return call_refuse(call, 404, "NotFound", "The scale set has no instance '%s'.", vm);
}

bool target_find(Call *call)
{
    const char *subscription = call_name(call, "subscription");

    if (subscription && !same_name(subscription, CLOUD_SUBSCRIPTION))
        return call_refuse(call, 404, "SubscriptionNotFound",
                           "The subscription '%s' could not be found.", subscription);
    if (call_name(call, "group") && !find_group(call, call_name(call, "group")))
        return false;
    if (call_name(call, "parent") && !find_parent(call, call_name(call, "parent")))
        return false;
    if (call_name(call, "name"))
        return find_resource(call, call_name(call, "name"));
    if (call_name(call, "lone"))
        return find_lone_vm(call, call_name(call, "lone"));
    if (call_name(call, "set"))
        return find_set(call, SET_TYPE, call_name(call, "set")) &&
               find_member(call, call_name(call, "vm"));
    return true;
}
