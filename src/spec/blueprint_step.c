/* blueprint_step.c - what to do about one resource */
#include "spec/blueprint.h"

#include <string.h>

#include "common/text.h"

#define STATE "properties.provisioningState"
#define NAT "properties.natGateway.id"

static bool says(const json_t *root, const char *path, const char *word)
{
    const char *text = json_text_at(root, path);

    return g_ascii_strcasecmp(text ? text : "", word ? word : "") == 0;
}

bool resource_is_for_keeps(ResourceKind kind)
{
    return kind == RESOURCE_DISK || kind == RESOURCE_GROUP;
}

bool resource_is_ours(ResourceKind kind, const json_t *bearer, const char *cluster_id)
{
    const char *name = json_text_at(bearer, "name");

    if (kind == RESOURCE_PEERING)
        return name && strstr(name, cluster_id);
    return text_equal(json_text_at(bearer, "tags." TAG_ID), cluster_id);
}

typedef enum { OF_TAGS, OF_SETTINGS, OF_WHOLE } ShapePart;

static bool differs_in(const Resource *resource, const json_t *found, ShapePart part)
{
    const char *wanted = json_text_at(resource->body, "tags." TAG_SHAPE);
    const char *written = json_text_at(found, "tags." TAG_SHAPE);
    size_t start = (size_t)part * (SHAPE_PART + 1);

    return !written || strlen(written) != strlen(wanted) ||
           strncmp(wanted + start, written + start, SHAPE_PART) != 0;
}

bool subnet_has_our_gateway(const Resource *subnet, const json_t *found)
{
    return json_at(found, NAT) && says(found, NAT, subnet->gateway);
}

static bool is_stale(const Resource *resource, const json_t *found)
{
    if (resource->kind == RESOURCE_SUBNET)
        return (json_at(resource->body, NAT) != NULL) != subnet_has_our_gateway(resource, found);
    return resource->kind != RESOURCE_PEERING &&
           (differs_in(resource, found, OF_TAGS) || differs_in(resource, found, OF_SETTINGS));
}

Verdict resource_judge(const Resource *resource, const Sighting *sighting)
{
    const json_t *found = sighting->found;
    bool machines = resource->kind >= RESOURCE_SCHEDULER && resource->kind <= RESOURCE_POOL_SET;
    bool failed = says(found, STATE, "Failed") || says(found, STATE, "Canceled");
    bool settled = failed || says(found, STATE, "Succeeded") || !json_at(found, STATE);

    if (!found)
        return resource->kind == RESOURCE_DISK && sighting->made ? VERDICT_LOST : VERDICT_MAKE;
    if (!sighting->ours) /* A group that the site has made is used as it is. */
        return resource->kind == RESOURCE_GROUP ? VERDICT_DONE : VERDICT_FOREIGN;
    if (says(found, STATE, "Deleting"))
        return VERDICT_WAIT;

    bool outmoded = machines && !sighting->built && differs_in(resource, found, OF_WHOLE);

    /* From then on a set's state tells of its instances, which are not the builder's. */
    if (sighting->made && !outmoded && !is_stale(resource, found))
        return VERDICT_DONE;
    if (!settled)
        return VERDICT_WAIT;
    if (outmoded || (failed && !sighting->made && machines))
        return VERDICT_SCRAP;
    if (failed && !sighting->made)
        return VERDICT_MAKE;
    return is_stale(resource, found) ? VERDICT_REVISE : VERDICT_DONE;
}

Verdict resource_judge_end(ResourceKind kind, const Sighting *sighting)
{
    const json_t *found = sighting->found;
    size_t tenants = json_array_size(json_at(found, "properties.subnets")) +
                     json_array_size(json_at(found, "properties.virtualNetworkPeerings"));

    if (!found || !sighting->ours)
        return VERDICT_DONE;
    if (kind == RESOURCE_NETWORK && tenants > 0)
        return VERDICT_FOREIGN;
    /* A set may be busy with its instances for ever, and a deletion overrides that. */
    if (says(found, STATE, "Deleting") ||
        (kind != RESOURCE_POOL_SET &&
         (says(found, STATE, "Creating") || says(found, STATE, "Updating"))))
        return VERDICT_WAIT;
    return VERDICT_SCRAP;
}

/* Azure's tag names are alike in any case. */
static bool is_our_tag(char *const *our_tags, const char *name)
{
    for (char *const *ours = our_tags; ours && *ours; ours++) {
        if (g_ascii_strcasecmp(*ours, name) == 0)
            return true;
    }
    return false;
}

static json_t *merged_tags(const Resource *resource, const json_t *found, char *const *our_tags)
{
    json_t *tags = json_deep_copy(json_at(resource->body, "tags")), *value = NULL;
    const char *name = NULL;

    json_object_foreach (json_at(found, "tags"), name, value) {
        if (!json_object_get(tags, name) && !is_our_tag(our_tags, name))
            json_object_set(tags, name, value);
    }
    return tags;
}

static void keep_subnet_settings(json_t *properties, const json_t *found)
{
    static const char *const KEPT[] = {"routeTable",
                                       "serviceEndpoints",
                                       "serviceEndpointPolicies",
                                       "networkSecurityGroup",
                                       "privateEndpointNetworkPolicies",
                                       "defaultOutboundAccess",
                                       NULL};

    for (const char *const *key = KEPT; *key; key++) {
        json_t *value = json_at(json_at(found, "properties"), *key);

        if (value)
            json_object_set(properties, *key, value);
    }
}

static void keep_rules(json_t *rules, const json_t *found)
{
    JSON_EACH (rule, json_at(found, "properties.securityRules")) {
        if (!says(rule, "name", "pitcrew-ssh"))
            json_array_append(rules, rule);
    }
}

/* A PUT of a set would send its capacity, and so undo the scaling of that moment. */
json_t *resource_revise(const Resource *resource, const json_t *found, char *const *our_tags,
                        const char **method)
{
    bool whole = resource->kind == RESOURCE_SUBNET || resource->kind == RESOURCE_SECURITY_GROUP;
    json_t *body = whole ? json_deep_copy(resource->body) : json_object();

    *method = whole ? "PUT" : "PATCH";
    if (resource->kind == RESOURCE_SUBNET) {
        keep_subnet_settings(json_at(body, "properties"), found);
        if (json_at(found, NAT) && !json_at(body, NAT) && !subnet_has_our_gateway(resource, found))
            json_object_set(json_at(body, "properties"), "natGateway",
                            json_at(found, "properties.natGateway"));
        return body;
    }
    json_object_set_new(body, "tags", merged_tags(resource, found, our_tags));
    if (whole)
        keep_rules(json_at(body, "properties.securityRules"), found);
    else if (resource->settings && differs_in(resource, found, OF_SETTINGS))
        json_object_set_new(body, "properties", json_deep_copy(resource->settings));
    return body;
}
