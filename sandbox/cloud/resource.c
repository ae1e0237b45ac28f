#include "cloud/resource.h"

#include <string.h>

#include "cloud/operation.h"
#include "cloud/words.h"
#include "common/each.h"
#include "common/text.h"

const ResourceType TYPE_GROUP = {
    .name = "Microsoft.Resources/resourceGroups",
    .shape = "{id name:text type location:text tags managedBy:text properties:{provisioningState}}",
};

Resource *resource_put(Cloud *cloud, const ResourceType *type, const char *id, json_t *body)
{
    Resource *resource = resource_find(cloud, type, id);

    if (!resource) {
        resource = g_new(Resource, 1);
        *resource = (Resource){cloud, type, g_strdup(id), g_uuid_string_random()};
        resource->name = strrchr(resource->id, '/') + 1;
        g_ptr_array_add(cloud->resources, resource);
    }
    json_decref(resource->body);
    resource->body = body;
    resource->revision++;
    if (type->written)
        type->written(resource);
    return resource;
}

void resource_free(Resource *resource)
{
    json_decref(resource->body);
    g_free(resource->id);
    g_free(resource->guid);
    g_free(resource);
}

void resource_remove(Resource *resource)
{
    Cloud *cloud = resource->cloud;

    for (unsigned i = cloud->resources->len; i-- > 0;) {
        const Resource *other = cloud->resources->pdata[i];

        if (id_is_within(other->id, resource->id))
            g_ptr_array_remove_index(cloud->resources, i);
    }
    if (resource->type == &TYPE_DISK)
        cloud->hypervisor->delete_disk(cloud->hypervisor, resource->guid);
    g_ptr_array_remove(cloud->resources, resource);
}

Resource *resource_find(const Cloud *cloud, const ResourceType *type, const char *id)
{
    EACH (Resource, resource, cloud->resources) {
        if ((!type || resource->type == type) && same_name(resource->id, id))
            return resource;
    }
    return NULL;
}

Resource *resource_root(Resource *resource)
{
    EACH (Resource, other, resource->cloud->resources) {
        if (other->type != &TYPE_GROUP && id_is_within(resource->id, other->id))
            return other;
    }
    return resource;
}

bool id_is_within(const char *id, const char *outer_id)
{
    size_t length = strlen(outer_id);

    return g_ascii_strncasecmp(id, outer_id, length) == 0 && id[length] == '/';
}

/* A network's peers name it without holding it; only its subnets can be held. */
static bool refers_to(json_t *value, const Resource *resource)
{
    const char *id = json_text_at(value, "id");
    const char *key = NULL;
    json_t *member = NULL;

    if (id && (same_name(id, resource->id) || id_is_within(id, resource->id)))
        return true;
    JSON_EACH (item, value) {
        if (refers_to(item, resource))
            return true;
    }
    json_object_foreach (value, key, member) {
        if (!text_equal(key, "remoteVirtualNetwork") && refers_to(member, resource))
            return true;
    }
    return false;
}

const char *resource_user(const Resource *resource, const char *except)
{
    if (!resource->type->in_use_code)
        return NULL;
    EACH (const Resource, other, resource->cloud->resources) {
        if (other != resource && !same_name(other->id, except) && refers_to(other->body, resource))
            return other->id;
    }
    EACH (const ScaleSet, set, resource->cloud->sets) {
        if (!same_name(set->id, except) && refers_to(set->model, resource))
            return set->id;
    }
    return NULL;
}

json_t *resource_document(const Resource *resource)
{
    const ResourceType *type = resource->type;
    json_t *document =
        json_pack("{ss ss ss}", "name", resource->name, "id", resource->id, "type", type->name);
    const char *state = operation_is_running(resource->operation) ? "Updating" : "Succeeded";

    if (!type->child)
        document_put(document, "location", json_string(CLOUD_REGION));
    if (g_str_has_prefix(type->name, "Microsoft.Network/"))
        document_put(document, "etag",
                     json_textf("W/\"%s-%d\"", resource->guid, resource->revision));
    document_merge(document, resource->body);
    document_put(document, "properties.provisioningState",
                 json_string(resource->deleting ? "Deleting" : state));
    if (type->describe)
        type->describe(resource, document);
    return document;
}

json_t *resource_children(const Resource *parent, const ResourceType *type)
{
    json_t *list = json_array();

    EACH (const Resource, resource, parent->cloud->resources) {
        if (resource->type == type && id_is_within(resource->id, parent->id))
            json_array_append_new(list, resource_document(resource));
    }
    return list;
}
