#include "azure/fault.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"

enum { MOST_ERRORS = 16, CODE_CHARS = 80, MESSAGE_CHARS = 600, DESCRIPTION_CHARS = 1200 };

static void collect(GPtrArray *errors, const json_t *value)
{
    const json_t *wrapped = json_at(value, "error");
    const json_t *error = json_is_object(wrapped) ? wrapped : value;

    if (!json_is_object(error) || errors->len >= MOST_ERRORS)
        return;
    g_ptr_array_add(errors, (void *)error);
    JSON_EACH (detail, json_at(error, "details"))
        collect(errors, detail);
    collect(errors, json_at(error, "innererror"));
}

/* The error and those nested in it, outermost first. */
static GPtrArray *flatten(const json_t *body)
{
    GPtrArray *errors = g_ptr_array_new();

    collect(errors, body);
    return errors;
}

static void describe_one(GString *out, const json_t *error)
{
    g_autofree char *code = text_line(json_text_at(error, "code"), CODE_CHARS);
    g_autofree char *target = text_line(json_text_at(error, "target"), CODE_CHARS);
    g_autofree char *message = text_line(json_text_at(error, "message"), MESSAGE_CHARS);

    /* An operation on VMs repeats its error for each of them. */
    if ((!*code && !*message) || (*message && strstr(out->str, message)))
        return;
    g_string_append_printf(out, "%s%s", out->len ? "; " : "", *code ? code : "error");
    if (*target)
        g_string_append_printf(out, " (%s)", target);
    if (*message)
        g_string_append_printf(out, ": %s", message);
}

char *fault_describe(const json_t *body)
{
    g_autoptr(GPtrArray) errors = flatten(body);
    g_autoptr(GString) out = g_string_new(NULL);

    EACH (const json_t, error, errors)
        describe_one(out, error);
    return out->len ? text_line(out->str, DESCRIPTION_CHARS) : NULL;
}

static bool mentions(const json_t *body, const char *field, const char *words)
{
    g_autoptr(GPtrArray) errors = flatten(body);

    EACH (const json_t, error, errors) {
        const char *text = json_text_at(error, field);

        if (text && strcasestr(text, words))
            return true;
    }
    return false;
}

bool fault_has_code(const json_t *body, const char *code)
{
    g_autoptr(GPtrArray) errors = flatten(body);

    EACH (const json_t, error, errors) {
        if (text_equal(json_text_at(error, "code"), code))
            return true;
    }
    return false;
}

bool fault_is_widespread(const json_t *body)
{
    return mentions(body, "code", "RequestsThrottled") || mentions(body, "target", "Subscription");
}

/* A 409 also stands for quota and for changes that are never allowed. */
static bool is_concurrent_write(const json_t *body)
{
    return !json_is_object(body) || fault_has_code(body, "Conflict") ||
           fault_has_code(body, "OperationPreempted") ||
           mentions(body, "code", "AnotherOperation") || mentions(body, "message", "concurrent");
}

static ErrorKind kind_of(int status, const json_t *body, bool write)
{
    switch (status) {
    case 401:
    case 403:
        return ERR_DENIED;
    case 404:
        return ERR_NOT_FOUND;
    case 409:
        return is_concurrent_write(body) ? ERR_CONFLICT : ERR_FAILED;
    case 412:
        return ERR_CONFLICT;
    case 429:
        return ERR_TRANSIENT;
    default:
        break;
    }
    if (status >= 500 || status == 408)
        return write ? ERR_UNKNOWN : ERR_TRANSIENT;
    /* A redirect is no refusal: a 303 follows work that was done. */
    return write && status < 400 ? ERR_UNKNOWN : ERR_FAILED;
}

static const char *remedy_for(int status, ErrorKind kind, const json_t *body)
{
    if (status < 400)
        return "Redirects are not followed. Set azure.cloud or azure.endpoints to the final "
               "address.";
    if (status == 401)
        return "Check that azure.auth names an identity in the subscription's tenant, and that "
               "the audience fits the endpoint.";
    if (status == 403)
        return "Give the identity the role in docs/azure.md on the resource that Azure names. "
               "A new assignment can take some minutes to apply.";
    if (status == 404)
        return "Check the subscription, the resource group and the name.";
    if (status == 429)
        return "Wait and try again. If other tools use this subscription, lengthen the intervals "
               "in azure.limits.";
    if (kind == ERR_CONFLICT)
        return "Something else is changing the scale set. Try again when it has finished.";
    if (kind == ERR_UNKNOWN)
        return "It may have been carried out. Look at the scale set before trying again.";
    if (kind == ERR_TRANSIENT)
        return "Try again later. If it lasts, see Azure Service Health for the region.";
    if (mentions(body, "message", "quota"))
        return "Ask Azure for more quota in the region, or free some.";
    if (fault_has_code(body, "PropertyChangeNotAllowed") || mentions(body, "message", "Image type"))
        return "Choose an image of the kind that the scale set was made with, or make a new set.";
    return "Put right what Azure describes. The subscription's activity log may say more.";
}

const char *fault_transport_remedy(ErrorKind kind)
{
    if (kind == ERR_FAILED)
        return "Check that azure.endpoints names Azure.";
    if (kind == ERR_DENIED)
        return "Check the endpoint. If a private authority signs for it, set azure.ca_file to that "
               "authority's PEM file.";
    return "Check this host's DNS, route and proxy settings, and the endpoints in the cluster "
           "file.";
}

Error *fault_error(const char *what, int status, const json_t *body, bool write)
{
    g_autofree char *description = fault_describe(body);
    ErrorKind kind = kind_of(status, body, write);

    return error_new(kind, remedy_for(status, kind, body), "cannot %s: Azure answered %d%s%s", what,
                     status, description ? " " : "", description ? description : "");
}
