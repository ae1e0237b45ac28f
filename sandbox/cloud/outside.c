#include "cloud/outside.h"

#include <string.h>

#include "cloud/call.h"
#include "cloud/instance.h"
#include "cloud/prices.h"
#include "cloud/words.h"
#include "common/text.h"

#define CONSOLE_FOLDER "/bootdiagnostics/"
#define CONSOLE_SUFFIX ".serialconsole.log"

char *outside_console_url(const Instance *instance)
{
    const Cloud *cloud = instance->set->cloud;
    g_autofree char *signature = url_signature(cloud, instance->vm_id);

    return g_strdup_printf("%s" CONSOLE_FOLDER "%s" CONSOLE_SUFFIX
                           "?sv=2018-03-28&sr=b&sp=r&sig=%s",
                           server_url(cloud->outside), instance->vm_id, signature);
}

/* Storage's errors are XML. */
static void refuse(Request *request, int status, const char *code)
{
    g_autofree char *body = g_strdup_printf(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?><Error><Code>%s</Code></Error>", code);

    reply_text(request, status, "application/xml", body);
}

static const Instance *console_owner(const Cloud *cloud, const char *path)
{
    if (!g_str_has_prefix(path, CONSOLE_FOLDER) || !g_str_has_suffix(path, CONSOLE_SUFFIX))
        return NULL;

    const char *name = path + strlen(CONSOLE_FOLDER);
    g_autofree char *vm_id = g_strndup(name, strcspn(name, "."));

    return instance_find(cloud, G_STRUCT_OFFSET(Instance, vm_id), vm_id);
}

static void serve_console(const Cloud *cloud, Request *request)
{
    const Instance *instance = console_owner(cloud, request->path);

    if (!instance || !request_is(request, "GET")) {
        refuse(request, 404, "BlobNotFound");
        return;
    }
    g_autofree char *signature = url_signature(cloud, instance->vm_id);

    if (!text_equal(request_query(request, "sig"), signature)) {
        refuse(request, 403, "AuthenticationFailed");
        return;
    }
    g_autofree char *text = cloud->hypervisor->console(cloud->hypervisor, instance->vm_id);

    reply_text(request, 200, "text/plain", or_empty(text));
}

void outside_serve(Request *request, void *arg)
{
    Cloud *cloud = arg;
    bool with_token = request_header(request, "Authorization") != NULL;

    if (with_token)
        refuse(request, 403, "AuthenticationFailed");
    else if (request_is(request, "GET") && text_equal(request->path, PRICES_PATH))
        prices_serve(cloud, request);
    else
        serve_console(cloud, request);

    json_t *entry = calls_add(cloud, request);

    document_put(entry, "outside", json_true());
    if (with_token)
        document_put(entry, "violation",
                     json_string("a token was sent to a host other than Resource Manager"));
}
