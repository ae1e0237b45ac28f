#include "cloud/faults.h"

#include <string.h>

#include "cloud/identity.h"
#include "cloud/scale_set.h"
#include "cloud/words.h"
#include "common/clock.h"
#include "common/each.h"
#include "common/text.h"

enum { MAX_COUNT = 1000000 };

/* A command line, read. */
typedef struct {
    Fault fault;
    ScaleSet *set;
    const char *version;
} Order;

typedef bool CauseFn(Cloud *cloud, const Order *order, Error **err);

static void fault_free(void *arg)
{
    Fault *fault = arg;

    g_free(fault->match);
    g_free(fault);
}

GPtrArray *faults_new(void)
{
    return g_ptr_array_new_with_free_func(fault_free);
}

/* Any fault matches a subject of NULL. Unless told otherwise, a reply is lost only to a write. */
static bool matches(const Fault *fault, const char *subject)
{
    if (!subject)
        return true;
    if (!fault->match)
        return fault->kind != FAULT_LOST_REPLY || !g_str_has_prefix(subject, "GET ");
    return strcasestr(subject, fault->match) != NULL;
}

static const Fault *take(Cloud *cloud, FaultKind kind, const char *subject)
{
    EACH (Fault, fault, cloud->faults) {
        if (fault->kind != kind || fault->count == 0 || !matches(fault, subject))
            continue;
        if (fault->skip > 0) {
            fault->skip--;
            return NULL;
        }
        fault->count--;
        return fault;
    }
    return NULL;
}

bool faults_take(Cloud *cloud, FaultKind kind)
{
    return take(cloud, kind, NULL) != NULL;
}

const Fault *faults_take_for(Cloud *cloud, FaultKind kind, const Request *request)
{
    g_autofree char *line = g_strconcat(request->method, " ", request->path, NULL);

    return take(cloud, kind, line);
}

bool faults_take_on(Cloud *cloud, FaultKind kind, const char *vm_name)
{
    return take(cloud, kind, vm_name) != NULL;
}

FaultKind faults_take_for_disk(Cloud *cloud)
{
    EACH (const Fault, fault, cloud->faults) {
        bool of_disks = fault->kind == FAULT_OPERATION_FAILS ||
                        fault->kind == FAULT_KEEPS_OLD_IMAGE || fault->kind == FAULT_DOES_NOTHING;

        if (of_disks && fault->count > 0)
            return faults_take(cloud, fault->kind) ? fault->kind : FAULT_NONE;
    }
    return FAULT_NONE;
}

static bool arm(Cloud *cloud, const Order *order, G_GNUC_UNUSED Error **err)
{
    Fault *fault = g_new(Fault, 1);

    *fault = order->fault;
    fault->match = g_strdup(fault->match);
    g_ptr_array_add(cloud->faults, fault);
    return true;
}

static bool clear(Cloud *cloud, G_GNUC_UNUSED const Order *order, G_GNUC_UNUSED Error **err)
{
    g_ptr_array_set_size(cloud->faults, 0);
    return true;
}

static bool expire_tokens(Cloud *cloud, G_GNUC_UNUSED const Order *order, G_GNUC_UNUSED Error **err)
{
    identity_expire_tokens(cloud->identity);
    return true;
}

static bool scale_out(G_GNUC_UNUSED Cloud *cloud, const Order *order, Error **err)
{
    const Image *image = scale_set_image(order->set);

    if (!image) {
        error_set(err, ERR_FAILED, "Set hide-image to none, or change the model with set-image.",
                  "the image of %s is not in the catalogue", order->set->name);
        return false;
    }
    if (scale_set_capacity(order->set) + order->fault.count > MAX_CAPACITY ||
        scale_set_room(order->set, order->fault.count) < order->fault.count) {
        error_set(err, ERR_INVALID, "Give a smaller count.",
                  "a set holds at most %d instances, and no more than its subnet does",
                  MAX_CAPACITY);
        return false;
    }
    for (int i = 0; i < order->fault.count; i++)
        scale_set_grow(order->set, image, NULL);
    return true;
}

static bool edit_model(G_GNUC_UNUSED Cloud *cloud, const Order *order, G_GNUC_UNUSED Error **err)
{
    const char *path = MODEL_PROFILE ".storageProfile.osDisk.diskSizeGB";
    json_t *model = json_deep_copy(order->set->model);
    /* The API accepts any number here, and the sum must not overflow. */
    int64_t size_gb = json_int_at(model, path) % G_MAXINT32;

    document_put(model, path, json_integer(size_gb + 34));
    scale_set_write_model(order->set, model, NULL);
    return true;
}

static bool set_image(Cloud *cloud, const Order *order, Error **err)
{
    bool gallery = reference_is_gallery(json_at(order->set->model, MODEL_IMAGE));
    g_autoptr(json_t) reference = reference_new(gallery, image_first()->family, order->version);

    if (!reference_resolve(reference, &cloud->settings)) {
        error_set(err, ERR_INVALID, "Give latest, or a published version such as 2.0.0.",
                  "image \"%.40s\" is not in the catalogue", order->version);
        return false;
    }
    json_t *model = json_deep_copy(order->set->model);

    document_put(model, MODEL_IMAGE, g_steal_pointer(&reference));
    scale_set_write_model(order->set, model, NULL);
    return true;
}

/* `arguments` is both the help and the grammar. */
static const struct {
    const char *name, *arguments;
    CauseFn *cause;
    FaultKind kind;
    const char *about;
} KINDS[] = {
    {"slow", "DURATION [COUNT] [MATCH]", arm, FAULT_SLOW,
     "the request is carried out at once, and its reply is late"},
    {"throttle", "[COUNT] [MATCH]", arm, FAULT_THROTTLE, "429 with Retry-After; nothing is done"},
    {"error", "[COUNT] [MATCH]", arm, FAULT_ERROR, "500 or 503; nothing is done"},
    {"lost-reply", "[COUNT] [MATCH]", arm, FAULT_LOST_REPLY,
     "a write is carried out, and the connection is dropped"},
    {"operation-fails", "[COUNT] [SKIP]", arm, FAULT_OPERATION_FAILS,
     "after SKIP good ones, a disk operation ends Failed and touches nothing"},
    {"keeps-old-image", "[COUNT]", arm, FAULT_KEEPS_OLD_IMAGE,
     "a disk operation succeeds, but the new disk is of the old image"},
    {"does-nothing", "[COUNT]", arm, FAULT_DOES_NOTHING,
     "a disk operation succeeds and metadata agrees, but the machine is untouched"},
    {"stock-out", "[COUNT] [SKIP] [MATCH]", arm, FAULT_STOCK_OUT,
     "after SKIP good ones, a VM ends Failed with AllocationFailed, and stays listed"},
    {"never-boots", "[COUNT] [SKIP] [MATCH]", arm, FAULT_NEVER_BOOTS,
     "after SKIP good ones, a VM with a new disk is said to run, but never starts"},
    {"foreign-link", "", arm, FAULT_FOREIGN_LINK,
     "the next nextLink or operation URL points at another port"},
    {"webhook-error", "[COUNT]", arm, FAULT_WEBHOOK_ERROR, "the webhook answers 500"},
    {"scale-out-on-model-change", "", arm, FAULT_SCALE_OUT_ON_MODEL_CHANGE,
     "an instance is created as soon as a model's image changes"},
    {"scale-out", "[COUNT] [SET]", scale_out, FAULT_NONE, "an autoscaler adds instances"},
    {"edit-model", "[SET]", edit_model, FAULT_NONE, "somebody enlarges the model's OS disk"},
    {"set-image", "VERSION [SET]", set_image, FAULT_NONE, "somebody changes the model's image"},
    {"expire-tokens", "", expire_tokens, FAULT_NONE, "every token issued so far expires"},
    {"clear", "", clear, FAULT_NONE, "disarms every fault"},
};

static bool is_number(const char *word)
{
    return word && *word && strspn(word, "-" G_CSET_DIGITS) == strlen(word);
}

static bool read_number(const char *word, unsigned least, int *number, Error **err)
{
    guint64 value = 0;

    if (!g_ascii_string_to_unsigned(word, 10, least, MAX_COUNT, &value, NULL)) {
        error_set(err, ERR_INVALID, NULL, "\"%.40s\" is not a number from %u to %d", word, least,
                  MAX_COUNT);
        return false;
    }
    *number = (int)value;
    return true;
}

/* No name means the first set. */
static bool read_set(const Cloud *cloud, const char *name, ScaleSet **set, Error **err)
{
    *set = NULL;
    EACH (ScaleSet, candidate, cloud->sets) {
        if (!*set && !candidate->lone && (!name || same_name(candidate->name, name)))
            *set = candidate;
    }
    if (!*set)
        error_set(err, ERR_NOT_FOUND, NULL, "the cloud has no scale set%s%.80s", name ? " " : "",
                  or_empty(name));
    return *set != NULL;
}

/* Reads one argument of the grammar, moving past its word if it has one. */
static bool read_argument(const Cloud *cloud, const char *argument, char *const **cursor,
                          Order *order, Error **err)
{
    const char *word = **cursor;

    if ((text_equal(argument, "[COUNT]") || text_equal(argument, "[SKIP]")) && !is_number(word))
        return true;
    *cursor += word != NULL;
    if (text_equal(argument, "[SET]"))
        return read_set(cloud, word, &order->set, err);
    if (!word) {
        if (*argument != '[')
            error_set(err, ERR_INVALID, NULL, "%s is missing", argument);
        return *argument == '[';
    }
    if (text_equal(argument, "DURATION"))
        return duration_parse(word, &order->fault.delay_ms, err);
    if (text_equal(argument, "[COUNT]"))
        return read_number(word, 1, &order->fault.count, err);
    if (text_equal(argument, "[SKIP]"))
        return read_number(word, 0, &order->fault.skip, err);
    if (text_equal(argument, "VERSION"))
        order->version = word;
    else
        order->fault.match = (char *)word;
    return true;
}

static bool read_order(const Cloud *cloud, const char *grammar, char *const *words, Order *order,
                       Error **err)
{
    g_auto(GStrv) arguments = g_strsplit(grammar, " ", -1);

    for (char **argument = arguments; *argument; argument++) {
        if (!read_argument(cloud, *argument, &words, order, err))
            return false;
    }
    if (*words)
        error_set(err, ERR_INVALID, NULL, "\"%.40s\" is one word too many", *words);
    return !*words;
}

bool cloud_fault(Cloud *cloud, char *const *words, Error **err)
{
    const char *names[G_N_ELEMENTS(KINDS) + 1] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        Order order = {.fault = {.kind = KINDS[i].kind, .count = 1}};

        names[i] = KINDS[i].name;
        if (!text_equal(KINDS[i].name, words[0]))
            continue;
        if (read_order(cloud, KINDS[i].arguments, words + 1, &order, err))
            return KINDS[i].cause(cloud, &order, err);
        if (err && !(*err)->remedy)
            text_setf(&(*err)->remedy, "Write: fault cloud %s%s%s", KINDS[i].name,
                      *KINDS[i].arguments ? " " : "", KINDS[i].arguments);
        return false;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    const char *nearest = words[0] ? text_nearest(words[0], names) : NULL;
    g_autofree char *remedy = nearest ? g_strdup_printf("Did you mean %s?", nearest)
                                      : g_strdup_printf("Give one of: %s.", list);

    error_set(err, ERR_INVALID, remedy, "the cloud has no fault \"%.40s\"", or_empty(words[0]));
    return false;
}

json_t *cloud_fault_kinds(void)
{
    json_t *list = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        json_array_append_new(list, json_pack("{ss ss ss}", "kind", KINDS[i].name, "arguments",
                                              KINDS[i].arguments, "about", KINDS[i].about));
    return list;
}
