#include "daemon/once.h"

#include <string.h>

#include "common/text.h"

/* No cluster has this name, and a key must outlive the cluster that its request deletes. */
#define NO_CLUSTER ""
#define INDEX "requests"

static bool load(Store *store, const char *name, json_t **value, Error **err)
{
    g_autofree char *text = NULL;

    if (!store_value(store, NO_CLUSTER, name, &text, err))
        return false;
    *value = text ? json_parse(text, strlen(text), "a stored request", err) : NULL;
    return !text || *value;
}

static void put(Store *store, const char *name, const json_t *value)
{
    g_autofree char *text = value ? json_format(value, false) : NULL;

    store_put_value(store, NO_CLUSTER, name, text);
}

static bool remember(Daemon *daemon, const char *name, const json_t *record, Error **err)
{
    g_autoptr(json_t) index = NULL;

    if (!load(daemon->store, INDEX, &index, err))
        return false;
    index = index ? index : json_array();
    for (size_t i = json_array_size(index); i-- > 0;) {
        if (text_equal(json_string_value(json_array_get(index, i)), name))
            json_array_remove(index, i);
    }
    json_array_append_new(index, json_text(name));
    store_begin(daemon->store);
    for (; json_array_size(index) > ONCE_KEYS_KEPT; json_array_remove(index, 0))
        put(daemon->store, json_string_value(json_array_get(index, 0)), NULL);
    put(daemon->store, INDEX, index);
    put(daemon->store, name, record);
    daemon_commit(daemon);
    return true;
}

/* A hash of each field. The CLI's real request has more of them than its dry run. */
static json_t *fingerprint(json_t *input)
{
    json_t *hashes = json_object(), *value = NULL;
    const char *field = NULL;

    json_object_foreach (input, field, value) {
        g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
        g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

        if (!text_equal(field, "dry_run"))
            json_object_set_new(hashes, field, json_text(hash));
    }
    return hashes;
}

static json_t *repeat(const json_t *record, const char *path, const Request *request, Error **err)
{
    g_autoptr(json_t) fields = fingerprint(request->input);

    if (request->dry_run)
        json_object_update_missing(fields, json_at(record, "fields"));
    if (!text_equal(json_text_at(record, "path"), path) ||
        !json_equal(fields, json_at(record, "fields"))) {
        error_set(err, ERR_CONFLICT, "Use a new key for a new request.",
                  "that idempotency key was used for another request, to %s",
                  json_text_at(record, "path"));
        return NULL;
    }
    if (!json_at(record, "reply")) {
        error_set(err, ERR_UNKNOWN,
                  "See `pitcrew status` and `pitcrew events`; to ask again, use a new key.",
                  "a request with that idempotency key was begun, and its outcome is unknown");
        return NULL;
    }
    json_t *reply = json_incref(json_at(record, "reply"));

    json_object_set_new(reply, "repeated", json_true());
    return reply;
}

static json_t *handle_first(const char *name, const char *path, Handler *handle, Request *request,
                            Error **err)
{
    Daemon *daemon = request->daemon;
    g_autoptr(json_t) record =
        json_pack("{so so}", "path", json_text(path), "fields", fingerprint(request->input));

    if (!remember(daemon, name, record, err))
        return NULL;

    json_t *reply = handle(request, err);

    if (reply)
        json_object_set(record, "reply", reply);
    store_begin(daemon->store);
    put(daemon->store, name, reply || (*err)->kind == ERR_UNKNOWN ? record : NULL);
    daemon_commit(daemon);
    return reply;
}

json_t *once(const char *key, const char *path, Handler *handle, Request *request, Error **err)
{
    static GSList *under_way;
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    g_autofree char *name = g_strconcat("request ", hash, NULL);
    g_autoptr(json_t) record = NULL;

    if (!*key || strlen(key) > ONCE_LONGEST_KEY) {
        error_set(err, ERR_INVALID, NULL, "an idempotency key has 1 to %d bytes", ONCE_LONGEST_KEY);
        return NULL;
    }
    while (g_slist_find_custom(under_way, name, (GCompareFunc)strcmp))
        task_wait();
    if (!load(request->daemon->store, name, &record, err))
        return NULL;
    if (record)
        return repeat(record, path, request, err);
    if (request->dry_run)
        return handle(request, err);
    under_way = g_slist_prepend(under_way, name);

    json_t *reply = handle_first(name, path, handle, request, err);

    under_way = g_slist_remove(under_way, name);
    tasks_wake(request->daemon->tasks);
    return reply;
}
