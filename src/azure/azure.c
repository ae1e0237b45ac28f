/* azure.c - the client itself, signing in and reading a scale set */
#include "azure/client.h"
#include "azure/reply.h"
#include "azure/url.h"

Azure *azure_new(struct event_base *loop, const CloudAccess *access)
{
    Azure *azure = g_new0(Azure, 1);

    azure->access = access;
    azure->arm = arm_new(loop, access);
    azure->address_books =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)address_book_free);
    azure->rosters =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)roster_free);
    return azure;
}

void azure_follow_access(Azure *azure)
{
    arm_follow_access(azure->arm);
}

void azure_free(Azure *azure)
{
    if (!azure)
        return;
    arm_free(azure->arm);
    g_hash_table_unref(azure->address_books);
    g_hash_table_unref(azure->rosters);
    g_free(azure);
}

void client_send(Azure *azure, const char *set_id, const SetRequest *set_request, ArmFn *done,
                 void *arg)
{
    Error *err = NULL;

    if (!url_check_set_id(set_id, &err)) {
        arm_refuse(azure->arm, err, done, arg);
        return;
    }

    g_autofree char *path = g_strconcat(set_id, set_request->path, NULL);
    g_autofree char *url = url_build(azure->access->resource_manager_url, path, set_request->query);
    g_autofree char *what =
        g_strdup_printf("%s scale set %s", set_request->verb, url_last_name(set_id));
    ArmRequest request = set_request->request;

    request.what = what;
    request.url = url;
    request.resource = set_request->own_limit ? path : set_id;
    arm_send(azure->arm, &request, done, arg);
}

typedef struct {
    AzureDoneFn *done;
    void *arg;
} SignIn;

static void on_signed_in(const ArmReply *reply G_GNUC_UNUSED, const Error *err, void *arg)
{
    g_autofree SignIn *sign_in = arg;

    sign_in->done(err, sign_in->arg);
}

void azure_sign_in(Azure *azure, AzureDoneFn *done, void *arg)
{
    SignIn *sign_in = g_new(SignIn, 1);

    *sign_in = (SignIn){done, arg};
    arm_send(azure->arm, &(ArmRequest){.what = "sign in"}, on_signed_in, sign_in);
}

typedef struct {
    AzureSetFn *done;
    void *arg;
} SetRead;

static void on_set(const ArmReply *reply, const Error *err, void *arg)
{
    g_autofree SetRead *read = arg;
    g_autoptr(Error) unreadable = NULL;
    ScaleSet *set = err ? NULL : reply_scale_set(reply->body, &unreadable);

    if (set && !set->etag)
        set->etag = g_strdup(g_hash_table_lookup(reply->http->headers, "etag"));
    read->done(set, err ? err : unreadable, read->arg);
}

void azure_get_set(Azure *azure, const char *set_id, AzureSetFn *done, void *arg)
{
    SetRead *read = g_new(SetRead, 1);

    *read = (SetRead){done, arg};
    client_send(azure, set_id, &(SetRequest){"read", .query = API_COMPUTE}, on_set, read);
}
