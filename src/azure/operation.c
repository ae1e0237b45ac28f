/* operation.c - writes to a scale set, and following them to their end
 *
 * A ticket is a word that says how to read the reply, and then the URL to poll. It is stored
 * outside this module, so its host is checked again at every poll.
 */
#include <string.h>

#include "azure/client.h"
#include "azure/fault.h"
#include "azure/reply.h"
#include "azure/url.h"
#include "common/text.h"
#include "core/image_reference.h"

#define STATUS_TICKET "status " /* Azure-AsyncOperation: the body tells */
#define RESULT_TICKET "result " /* Location: the HTTP status tells */

typedef struct {
    Azure *azure;
    AzureTicketFn *done;
    void *arg;
} Write;

static Write *write_new(Azure *azure, AzureTicketFn *done, void *arg)
{
    Write *write = g_new(Write, 1);

    *write = (Write){azure, done, arg};
    return write;
}

static char *ticket_from(const Azure *azure, const HttpReply *reply, const char *header,
                         const char *word)
{
    g_autofree char *url = url_follow(azure->access->resource_manager_url,
                                      g_hash_table_lookup(reply->headers, header));

    return url ? g_strconcat(word, url, NULL) : NULL;
}

char *client_ticket(Azure *azure, const HttpReply *reply)
{
    char *ticket = ticket_from(azure, reply, "azure-asyncoperation", STATUS_TICKET);

    if (!ticket)
        ticket = ticket_from(azure, reply, "location", RESULT_TICKET);
    if (ticket)
        arm_defer_poll(azure->arm, ticket, reply);
    return ticket;
}

static void on_written(const ArmReply *reply, const Error *err, void *arg)
{
    g_autofree Write *write = arg;

    write->done(err ? NULL : client_ticket(write->azure, reply->http), err, write->arg);
}

int64_t azure_write_delay_ms(Azure *azure, const char *set_id)
{
    return arm_write_delay_ms(azure->arm, set_id);
}

/* An empty one would make libcurl drop the header, and with it the condition. */
static bool is_etag(const char *text)
{
    return g_str_is_ascii(text) && g_regex_match_simple("^[!-~][ -~]{0,255}\\z", text, 0, 0);
}

void azure_set_image(Azure *azure, const char *set_id, const char *image, const char *etag,
                     AzureTicketFn *done, void *arg)
{
    Write *write = write_new(azure, done, arg);
    g_autoptr(json_t) reference = image_to_reference(image);

    if (!reference || (etag && !is_etag(etag))) {
        g_autofree char *shown = text_line(reference ? etag : image, 200);
        Error *err = error_new(ERR_INVALID, NULL, "\"%s\" is not %s", shown,
                               reference ? "an ETag" : "an image's URN or ID");

        arm_refuse(azure->arm, err, on_written, write);
        return;
    }

    g_autoptr(json_t) body = json_pack("{s:{s:{s:{s:O}}}}", "properties", "virtualMachineProfile",
                                       "storageProfile", "imageReference", reference);
    SetRequest patch = {
        .verb = "change the image of",
        .query = API_COMPUTE,
        .request = {.method = "PATCH", .lane = LANE_WRITE, .body = body, .if_match = etag},
    };

    client_send(azure, set_id, &patch, on_written, write);
}

void azure_grow(Azure *azure, const char *set_id, int capacity, const char *etag,
                AzureTicketFn *done, void *arg)
{
    Write *write = write_new(azure, done, arg);

    if (capacity < 1 || !etag || !is_etag(etag)) {
        Error *err = error_new(ERR_UNSAFE, "Add the instance yourself.",
                               "refusing to set a scale set's capacity to %d%s: Azure might "
                               "delete VMs of its own choosing",
                               capacity, capacity < 1 ? "" : " without an ETag");

        arm_refuse(azure->arm, err, on_written, write);
        return;
    }

    g_autoptr(json_t) body = json_pack("{s:{s:i}}", "sku", "capacity", capacity);
    SetRequest patch = {
        .verb = "add instances to",
        .query = API_COMPUTE,
        .request = {.method = "PATCH", .lane = LANE_WRITE, .body = body, .if_match = etag},
    };

    client_send(azure, set_id, &patch, on_written, write);
}

static bool names_instances(char *const *instance_ids)
{
    for (char *const *id = instance_ids; id && *id; id++) {
        if (!url_is_instance_id(*id))
            return false;
    }
    return instance_ids && *instance_ids;
}

static void act_on_instances(Write *write, const char *set_id, char *const *instance_ids,
                             const char *verb, const char *path)
{
    if (!names_instances(instance_ids)) {
        Error *err = error_new(ERR_UNSAFE, NULL,
                               "refusing to %s a scale set without naming each by its number: "
                               "Azure might take it to mean all",
                               verb);

        arm_refuse(write->azure->arm, err, on_written, write);
        return;
    }

    g_autoptr(json_t) body = json_pack("{s:o}", "instanceIds", json_strv(instance_ids));
    SetRequest post = {verb, path, API_COMPUTE,
                       .request = {.method = "POST", .lane = LANE_WRITE, .body = body}};

    client_send(write->azure, set_id, &post, on_written, write);
}

void azure_apply_model(Azure *azure, const char *set_id, char *const *instance_ids,
                       AzureTicketFn *done, void *arg)
{
    act_on_instances(write_new(azure, done, arg), set_id, instance_ids,
                     "apply the model to instances of", "/manualupgrade");
}

void azure_reimage(Azure *azure, const char *set_id, char *const *instance_ids, AzureTicketFn *done,
                   void *arg)
{
    act_on_instances(write_new(azure, done, arg), set_id, instance_ids, "reimage instances of",
                     "/reimage");
}

void azure_restart(Azure *azure, const char *set_id, char *const *instance_ids, AzureTicketFn *done,
                   void *arg)
{
    act_on_instances(write_new(azure, done, arg), set_id, instance_ids, "restart instances of",
                     "/restart");
}

void azure_delete(Azure *azure, const char *set_id, char *const *instance_ids, AzureTicketFn *done,
                  void *arg)
{
    act_on_instances(write_new(azure, done, arg), set_id, instance_ids, "delete instances of",
                     "/delete");
}

typedef struct {
    Azure *azure;
    char *ticket;
    AzurePollFn *done;
    void *arg;
} Poll;

static void report_status(const Poll *poll, const ArmReply *reply, const Error *err)
{
    g_autoptr(Error) unreadable = NULL;
    g_autofree char *failure = NULL;
    bool finished = false;

    if (!err)
        reply_operation(reply->body, &finished, &failure, &unreadable);
    poll->done(finished, failure, err ? err : unreadable, poll->arg);
}

/* A Location ends with the reply that the write itself would have had. Only a refusal that a
 * plain GET cannot have earned is taken for the operation's. */
static void report_result(const Poll *poll, const ArmReply *reply, const Error *err)
{
    int status = reply->http ? reply->http->status : 0;
    g_autofree char *why = status == 400 || status == 409 ? fault_describe(reply->body) : NULL;
    g_autofree char *failure = why ? g_strconcat("the operation failed: ", why, NULL) : NULL;

    if (failure)
        poll->done(true, failure, NULL, poll->arg);
    else
        poll->done(!err && status != 202, NULL, err, poll->arg);
}

static void on_polled(const ArmReply *reply, const Error *err, void *arg)
{
    g_autofree Poll *poll = arg;
    g_autofree char *ticket = poll->ticket;

    if (reply->http)
        arm_defer_poll(poll->azure->arm, ticket, reply->http);
    if (g_str_has_prefix(ticket, RESULT_TICKET))
        report_result(poll, reply, err);
    else
        report_status(poll, reply, err);
}

void azure_poll(Azure *azure, const char *ticket, AzurePollFn *done, void *arg)
{
    Poll *poll = g_new(Poll, 1);

    *poll = (Poll){azure, g_strdup(ticket ? ticket : ""), done, arg};
    if (!g_str_has_prefix(poll->ticket, STATUS_TICKET) &&
        !g_str_has_prefix(poll->ticket, RESULT_TICKET)) {
        arm_refuse(azure->arm, error_new(ERR_INVALID, NULL, "the operation's ticket is damaged"),
                   on_polled, poll);
        return;
    }

    ArmRequest request = {
        .what = "follow an operation",
        .url = strchr(poll->ticket, ' ') + 1,
        .lane = LANE_POLL,
        .resource = poll->ticket,
    };

    arm_send(azure->arm, &request, on_polled, poll);
}
