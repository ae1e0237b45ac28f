#include "daemon/await.h"

#include "azure/catalog.h"
#include "azure/url.h"
#include "common/clock.h"
#include "common/text.h"
#include "core/image.h"
#include "daemon/answer.h"

typedef struct {
    Answer answer;
    char *ticket;
    bool finished;
} Operation;

static void on_reply(json_t *body, const char *ticket, const Error *err, void *arg)
{
    Operation *operation = arg;

    operation->ticket = g_strdup(ticket);
    answer_give(&operation->answer, err ? NULL : body ? json_incref(body) : json_null(), err);
}

static void on_signed_in(const Error *err, void *arg)
{
    answer_give(arg, err ? NULL : arg, err);
}

bool await_sign_in(Azure *azure, Error **err)
{
    Answer answer = {0};

    azure_sign_in(azure, on_signed_in, &answer);
    return answer_await(&answer, err) != NULL;
}

/* Without a token the delay never ends, so a failure to sign in has to be heard. */
static bool await_turn(Azure *azure, const char *path, Error **err)
{
    for (int64_t delay_ms = 0; (delay_ms = azure_write_delay_ms(azure, path)) > 0;) {
        if (!await_sign_in(azure, err))
            return false;
        task_pause(MIN(delay_ms, SECOND_MS));
    }
    return true;
}

json_t *await_request(Azure *azure, const AzureRequest *request, char **ticket, Error **err)
{
    Operation operation = {0};

    if (request->method && !await_turn(azure, request->path, err))
        return NULL;
    azure_request(azure, request, on_reply, &operation);

    json_t *body = answer_await(&operation.answer, err);

    if (ticket)
        *ticket = operation.ticket;
    else
        g_free(operation.ticket);
    return body;
}

json_t *await_get(Azure *azure, const char *id, Error **err)
{
    g_autofree char *what = g_strconcat("read ", url_last_name(id), NULL);

    return await_request(azure, &(AzureRequest){what, .path = id}, NULL, err);
}

json_t *await_list(Azure *azure, const char *path, const char *query, Error **err)
{
    g_autofree char *what = g_strconcat("list ", url_last_name(path), NULL);

    return await_request(azure, &(AzureRequest){what, .path = path, .query = query, .list = true},
                         NULL, err);
}

static void on_polled(bool finished, const char *failure, const Error *err, void *arg)
{
    Operation *operation = arg;
    g_autoptr(Error) bad_end =
        failure ? error_new(ERR_FAILED,
                            "Put right what Azure describes. The activity log may say more.", "%s",
                            failure)
                : NULL;

    operation->finished = finished;
    answer_give(&operation->answer, err || bad_end ? NULL : arg, err ? err : bad_end);
}

bool await_poll(Azure *azure, const char *ticket, bool *finished, Error **err)
{
    Operation operation = {0};

    azure_poll(azure, ticket, on_polled, &operation);

    bool well = answer_await(&operation.answer, err) != NULL;

    *finished = operation.finished;
    return well;
}

bool await_change(Azure *azure, const AzureRequest *request, int64_t deadline_ms, Error **err)
{
    g_autofree char *ticket = NULL;
    g_autoptr(json_t) reply = await_request(azure, request, &ticket, err);

    for (bool finished = !ticket; !finished;) {
        g_autoptr(Error) failure = NULL;

        if (!await_poll(azure, ticket, &finished, &failure) && finished) {
            error_set(err, ERR_FAILED, failure->remedy, "cannot %s: %s", request->what,
                      failure->cause);
            return false;
        }
        if (!finished && clock_now_ms() >= deadline_ms) {
            error_set(err, ERR_UNKNOWN, "See Azure Service Health for the region.",
                      "Azure has not finished the request to %s in time", request->what);
            return false;
        }
    }
    return reply != NULL;
}

static void on_image(ImageInfo *info, const Error *err, void *arg)
{
    answer_give(arg, info, err);
}

ImageInfo *await_image(Azure *azure, const char *image, const char *location, Error **err)
{
    Answer answer = {0};

    azure_get_image(azure, image, location, on_image, &answer);
    return answer_await(&answer, err);
}

static void on_instances(GPtrArray *instances, const Error *err, void *arg)
{
    answer_give(arg, instances, err);
}

GPtrArray *await_instances(Azure *azure, const char *set_id, Error **err)
{
    Answer answer = {0};

    azure_list_instances(azure, set_id, on_instances, &answer);
    return answer_await(&answer, err);
}

char **await_image_versions(Azure *azure, const char *image, const char *location, Error **err)
{
    if (image_kind(image) == IMAGE_MANAGED || image_kind(image) == IMAGE_INVALID)
        return g_new0(char *, 1);

    g_autofree char *region = catalog_region(location);
    g_autofree char *definition = catalog_path(image, azure_subscription(azure), region);
    g_autofree char *path = g_strconcat(definition, "/versions", NULL);
    g_autoptr(json_t) versions = await_list(azure, path, NULL, err);

    return versions ? catalog_versions(versions, region, false) : NULL;
}

json_t *await_skus(Azure *azure, const char *location, Error **err)
{
    g_autofree char *region = catalog_region(location);
    g_autofree char *query = g_strdup_printf("$filter=location%%20eq%%20'%s'", region);
    g_autofree char *path = g_strdup_printf("/subscriptions/%s/providers/Microsoft.Compute/skus",
                                            azure_subscription(azure));

    return await_list(azure, path, query, err);
}

json_t *await_usages(Azure *azure, const char *location, Error **err)
{
    g_autofree char *region = catalog_region(location);
    g_autofree char *path =
        g_strdup_printf("/subscriptions/%s/providers/Microsoft.Compute/locations/%s/usages",
                        azure_subscription(azure), region);
    g_autoptr(json_t) list = await_list(azure, path, NULL, err);
    json_t *usages = list ? json_object() : NULL;

    JSON_EACH (usage, list) {
        const char *name = json_text_at(usage, "name.value");
        g_autofree char *key = g_ascii_strdown(name ? name : "", -1);

        json_object_set_new(usages, key,
                            json_pack("{sI sI}", "limit", (json_int_t)json_int_at(usage, "limit"),
                                      "used", (json_int_t)json_int_at(usage, "currentValue")));
    }
    return usages;
}
