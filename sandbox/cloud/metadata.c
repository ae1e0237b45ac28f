#include "cloud/metadata.h"

#include <string.h>

#include "cloud/events.h"
#include "cloud/identity.h"
#include "cloud/instance.h"
#include "cloud/throttle.h"
#include "cloud/words.h"
#include "common/each.h"
#include "common/text.h"

#define TOKEN_PATH "/metadata/identity/oauth2/token"
#define INSTANCE_PATH "/metadata/instance"
#define EVENTS_PATH "/metadata/scheduledevents"
/* The first api-version that has exactVersion and the ids of shared and community images. */
#define GALLERY_FIELDS_SINCE "2023-07-01"

typedef struct {
    const char *name, *vm_id, *resource_id, *group, *computer_name, *set_name, *size;
    Source source;
} Guest;

static void refuse(Request *request, int status, const char *why)
{
    reply_json(request, status, json_pack("{ss}", "error", why));
}

/* What does not apply is an empty string. */
static json_t *image_reference(const Cloud *cloud, const Source *source, const char *api_version)
{
    static const char *const FIELDS[] = {"id", "offer", "publisher", "sku", "version"};
    bool exact =
        reference_is_gallery(source->reference) && cloud->settings.metadata_has_exact_version;
    json_t *reference = json_object();

    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++)
        document_put(reference, FIELDS[i],
                     json_string(or_empty(json_text_at(source->reference, FIELDS[i]))));
    if (strcmp(api_version, GALLERY_FIELDS_SINCE) >= 0) {
        document_put(reference, "communityGalleryImageId", json_string(""));
        document_put(reference, "sharedGalleryImageId", json_string(""));
        document_put(reference, "exactVersion", json_string(exact ? source->image->version : ""));
    }
    return reference;
}

static json_t *compute_document(const Cloud *cloud, const Guest *guest, const char *api_version)
{
    json_t *reference = image_reference(cloud, &guest->source, api_version);
    bool gallery = reference_is_gallery(guest->source.reference);
    json_t *compute = json_pack(
        "{ss ss ss ss ss ss ss ss ss ss ss ss s{ss}}", "azEnvironment", "AzurePublicCloud",
        "location", CLOUD_REGION, "subscriptionId", CLOUD_SUBSCRIPTION, "resourceGroupName",
        guest->group, "resourceId", guest->resource_id, "name", guest->name, "vmId", guest->vm_id,
        "vmScaleSetName", guest->set_name, "vmSize", guest->size, "osType", "Linux", "customData",
        "", "userData", "", "osProfile", "computerName", guest->computer_name);

    json_object_set(compute, "publisher", json_at(reference, "publisher"));
    json_object_set(compute, "offer", json_at(reference, "offer"));
    json_object_set(compute, "sku", json_at(reference, "sku"));
    /* This one is exact even where the reference says latest. */
    document_put(compute, "version", json_string(gallery ? "" : guest->source.image->version));
    document_put(compute, "storageProfile.imageReference", reference);
    return compute;
}

static json_t *describe_lone_vm(const Cloud *cloud, const LoneVm *vm, const char *api_version)
{
    const Image *image = image_first();
    g_autoptr(json_t) reference = reference_new(false, image->family, image->version);
    g_autofree char *id =
        g_strconcat(GROUP_ID "/providers/Microsoft.Compute/virtualMachines/", vm->name, NULL);
    Guest guest = {vm->name, vm->vm_id, id, CLOUD_GROUP, vm->name, "", VM_SIZE, {reference, image}};

    return compute_document(cloud, &guest, api_version);
}

static const Instance *instance_at(const Cloud *cloud, const char *address)
{
    return instance_find(cloud, G_STRUCT_OFFSET(Instance, address), address);
}

/* NULL if no machine has the address. */
static json_t *describe(const Cloud *cloud, const char *address, const char *api_version)
{
    const Instance *instance = instance_at(cloud, address);

    if (instance) {
        Guest guest = {
            .name = instance->name,
            .vm_id = instance->vm_id,
            .resource_id = instance->id,
            .computer_name = instance->computer_name,
            .group = instance->set->group,
            .set_name = instance->set->lone ? "" : instance->set->name,
            .size = json_text_at(instance->model, "size"),
            .source = instance->metadata,
        };

        return compute_document(cloud, &guest, api_version);
    }
    EACH (const LoneVm, vm, cloud->lone_vms) {
        if (text_equal(vm->address, address))
            return describe_lone_vm(cloud, vm, api_version);
    }
    return NULL;
}

/* The rest of the path walks into the document. Borrowed. */
static json_t *walk(json_t *node, const char *path)
{
    g_auto(GStrv) keys = g_strsplit(path, "/", -1);

    for (char **key = keys; *key; key++) {
        if (**key)
            node = json_object_get(node, *key);
    }
    return node;
}

static void serve_instance(const Cloud *cloud, Request *request)
{
    json_t *compute = describe(cloud, request->peer, request_query(request, "api-version"));
    g_autoptr(json_t) root = compute ? json_pack("{so}", "compute", compute) : NULL;
    json_t *node = walk(root, request->path + strlen(INSTANCE_PATH));

    if (!node)
        refuse(request, 404, root ? "Not found" : "No VM has the caller's address");
    else if (!json_is_string(node))
        reply_json(request, 200, json_incref(node));
    else if (text_equal(request_query(request, "format"), "text"))
        reply_text(request, 200, "text/plain", json_string_value(node));
    else
        refuse(request, 400, "Bad request. A single value needs format=text");
}

void metadata_serve(Request *request, void *arg)
{
    Cloud *cloud = arg;
    bool get = request_is(request, "GET");
    bool get_or_post = get || request_is(request, "POST");
    bool events = get_or_post && text_equal(request->path, EVENTS_PATH);

    if (!same_name(request_header(request, "Metadata"), "true"))
        refuse(request, 400, "Bad request. Required metadata header not specified");
    else if (request_header(request, "X-Forwarded-For"))
        refuse(request, 400, "Bad request. Metadata is not served through a proxy");
    else if ((get || events) && !request_query(request, "api-version"))
        refuse(request, 400, "Bad request. api-version was not specified");
    else if (text_equal(request->path, TOKEN_PATH) && get_or_post)
        identity_serve_managed(cloud->identity, request);
    else if (!events && (!get || !g_str_has_prefix(request->path, INSTANCE_PATH)))
        refuse(request, 404, "Not found");
    else if (!throttle_admit_guest(cloud, request->peer))
        refuse(request, 429, "Too many requests");
    else if (events)
        events_serve(instance_at(cloud, request->peer), request);
    else
        serve_instance(cloud, request);
}
